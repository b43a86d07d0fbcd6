//! The numbers that MLIR 22 gave to other kinds of `memref.atomic_rmw` and `affine.parallel`.

use mliri_ir::{ErrorKind, ParseOptions, first_difference, parse, print};

use crate::{assert_same, read, refusal};

/// A kind, a type, and its numbers in the generic forms of MLIR 21 and 22.
#[rustfmt::skip]
const KINDS: [(&str, &str, u32, u32); 16] = [
    ("addf", "f32", 0, 0), ("addi", "i32", 1, 1), ("assign", "i32", 2, 3), ("assign", "f32", 2, 3),
    ("maximumf", "f32", 3, 4), ("maxs", "i32", 4, 6), ("maxu", "i32", 5, 7), ("minimumf", "f32", 6, 8),
    ("mins", "i32", 7, 10), ("minu", "i32", 8, 11), ("mulf", "f32", 9, 12), ("muli", "i32", 10, 13),
    ("ori", "i32", 11, 14), ("andi", "i32", 12, 2), ("maxnumf", "f32", 13, 5), ("minnumf", "f32", 14, 9),
];

fn function(ty: &str, body: &str) -> String {
    format!(
        "func.func @f(%x: {ty}, %m: memref<{ty}>, %p: !llvm.ptr, %i: index) {{\n{body}\nreturn }}"
    )
}

fn named(kind: &str, ty: &str) -> String {
    format!(
        r#"memref.atomic_rmw {kind} %x, %m[] : ({ty}, memref<{ty}>) -> {ty}
        affine.parallel () = () to () reduce ("{kind}") -> {ty} {{ affine.yield %x : {ty} }}
        "#
    )
}

fn numbered(number: u32, ty: &str) -> String {
    format!(
        r#""memref.atomic_rmw"(%x, %m) <{{kind = {number}}}> : ({ty}, memref<{ty}>) -> {ty}
        "affine.parallel"() <{{
            lowerBoundsGroups = dense<> : tensor<0xi32>, lowerBoundsMap = affine_map<() -> ()>, steps = [],
            upperBoundsGroups = dense<> : tensor<0xi32>, upperBoundsMap = affine_map<() -> ()>, reductions = [{number}]
        }}> ({{ affine.yield %x : {ty} }}) : () -> {ty}
        "#
    )
}

#[test]
fn the_first_line_states_the_version() {
    for (kind, ty, older, current) in KINDS {
        for (version, number) in [(19, older), (21, older), (22, current)] {
            let text = format!(
                "// mlir-version: {version}\n{}",
                function(ty, &numbered(number, ty))
            );
            assert_same(&text, &function(ty, &named(kind, ty)));
        }
    }
    let misfit = format!(
        "// mlir-version: 22\n{}",
        function("i32", &numbered(12, "i32"))
    );
    assert!(refusal(&misfit).message.contains("'mulf'"));
}

#[test]
fn with_no_evidence_a_number_is_read_rightly_or_refused() {
    let mut refusals = 0;
    for (kind, ty, older, current) in KINDS {
        let custom = function(ty, &named(kind, ty));
        for number in [older, current] {
            let text = function(ty, &numbered(number, ty));
            match parse(text.clone()) {
                Ok(_) => assert_same(&text, &custom),
                Err(error) => {
                    assert_eq!(error.kind, ErrorKind::UnknownRelease);
                    assert!(error.to_string().starts_with("2:1: "), "{error}");
                    assert!(error.message.contains(kind), "{error}");
                    refusals += 1;
                }
            }
        }
    }
    // Six numbers have two meanings each.
    assert_eq!(refusals, 12);
}

#[test]
fn a_compiler_comes_before_the_first_line_and_that_before_a_stated_release() {
    let text = format!(
        "// mlir-version: 19\n{}",
        function("i32", &numbered(7, "i32"))
    );
    let stated = ParseOptions::default().with_release(22);
    let compiled = ParseOptions::default().with_release_of_compiler(|| Some(22));
    for (options, kind) in [(stated, "mins"), (compiled, "maxu")] {
        let module = options.parse(text.clone()).unwrap();
        let expected = read(&function("i32", &named(kind, "i32")));
        assert_eq!(first_difference(&module, &expected), None);
    }
}

#[test]
fn what_only_one_side_prints_settles_the_whole_file() {
    let same = |text: &str| (text.to_owned(), text.to_owned());
    for ((evidence, its_meaning), kind) in [
        ((numbered(4, "i32"), named("maxs", "i32")), "mins"),
        ((numbered(6, "i32"), named("maxs", "i32")), "maxu"),
        (same("vector.splat %x : vector<2xi32>"), "mins"),
        (same("bufferization.to_memref %t : memref<i32> "), "mins"),
        (same("llvm.intr.lifetime.start 4, %p : !llvm.ptr"), "mins"),
        (same("arith.divsi %x, %x exact : i32"), "maxu"),
        (same("llvm.intr.scmp(%x, %x) : (i32, i32) -> i8"), "maxu"),
    ] {
        let file = |op: String, rest: &str| {
            function(
                "i32",
                &format!("%t = tensor.empty() : tensor<i32> {op}{rest}"),
            )
        };
        assert_same(
            &file(numbered(7, "i32"), &evidence),
            &file(named(kind, "i32"), &its_meaning),
        );
    }
}

#[test]
fn evidence_of_both_sides_settles_nothing() {
    let text = function(
        "i32",
        &[4, 6, 7].map(|number| numbered(number, "i32")).concat(),
    );
    assert_eq!(refusal(&text).kind, ErrorKind::UnknownRelease);
}

#[test]
fn a_printed_module_states_its_version() {
    let custom = function(
        "i32",
        &(named("maxu", "i32") + "vector.splat %x : vector<2xi32>"),
    );
    assert_same(&print(&read(&custom)), &custom);
}
