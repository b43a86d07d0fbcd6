//! Refinement of two programs: each rung with its passing twin, and each freedom with a fault that
//! it must not hide.

use mliri_conformance::{
    Argument, Comparison, Mismatch, Rung, Settings, Verdict, generate, refines,
};
use mliri_interp::{BuiltIn, Program, Target, Value};
use mliri_ir::Type;

pub(crate) fn load(text: &str) -> Program {
    Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap()
}

pub(crate) fn compare(before: &str, after: &str) -> Comparison {
    refines(
        &load(before),
        &load(after),
        &Settings::default().with_inputs(2_000),
    )
    .unwrap()
}

#[track_caller]
pub(crate) fn assert_refines(before: &str, after: &str) -> Comparison {
    let comparison = compare(before, after);
    assert!(
        matches!(comparison.verdict, Verdict::Refines),
        "{comparison:#?}"
    );
    comparison
}

#[track_caller]
pub(crate) fn mismatch(before: &str, after: &str, rung: Rung) -> Mismatch {
    match compare(before, after).verdict {
        Verdict::Mismatch(found) if found.rung == rung => *found,
        other => panic!("{other:#?}"),
    }
}

#[track_caller]
pub(crate) fn assert_inconclusive(before: &str, after: &str, words: &str) {
    let comparison = compare(before, after);
    assert!(
        matches!(comparison.verdict, Verdict::Inconclusive),
        "{comparison:#?}"
    );
    assert!(
        comparison.doubts[0].stop.message().contains(words),
        "{comparison:#?}"
    );
}

/// The body leaves its result in `%r`.
pub(crate) fn function(parameters: &str, result: &str, body: &str) -> String {
    format!("func.func @f({parameters}) -> {result} {{\n{body}\nreturn %r : {result}\n}}")
}

fn line_of(text: &str, found: &Mismatch) -> u32 {
    load(text).module().op(found.op.unwrap()).position().line
}

#[test]
fn small_types_are_tried_in_full() {
    let with = |op| {
        function(
            "%x: i4, %y: i4",
            "i4",
            &format!("%r = arith.{op} %x, %y : i4"),
        )
    };
    let comparison = assert_refines(&with("divui"), &with("divui"));
    assert!(comparison.is_exhaustive);
    // The divisor is 0 or poison.
    assert_eq!(
        (comparison.tally.refined, comparison.tally.undefined),
        (17 * 15, 17 * 2)
    );
}

#[test]
fn poison_may_go_but_not_come() {
    let with = |flags| {
        function(
            "%x: i32",
            "i32",
            &format!("%r = arith.addi %x, %x {flags} : i32"),
        )
    };
    assert_refines(&with("overflow<nsw>"), &with(""));
    let found = mismatch(&with(""), &with("overflow<nsw>"), Rung::MorePoison);
    assert_eq!(
        (
            found.after.as_str(),
            line_of(&with("overflow<nsw>"), &found)
        ),
        ("poison", 2)
    );
    let least = found.arguments[0].value.to_i64("").unwrap();
    assert!([1 << 30, -(1 << 30) - 1].contains(&least), "{least}");
}

#[test]
fn undefined_behaviour_may_go_but_not_come() {
    let with = |more| {
        function(
            "%x: i32, %y: i32",
            "i32",
            &format!("{more}\n%r = arith.xori %x, %y : i32"),
        )
    };
    let plain = with("");
    let dividing = with("%q = arith.divui %x, %y : i32");
    assert_refines(&dividing, &plain);
    assert_eq!(
        mismatch(&plain, &dividing, Rung::NewUb).arguments[1].value,
        Value::int(32, 0)
    );
    let always = function(
        "%x: i32",
        "i32",
        "%z = arith.constant 0 : i32\n%r = arith.divui %x, %z : i32",
    );
    assert!(matches!(
        compare(&always, &always).verdict,
        Verdict::Undefined(_)
    ));
}

#[test]
fn the_programs_own_constants_are_tried() {
    let with = |predicate| {
        function(
            "%x: i64",
            "i1",
            &format!(
                "%c = arith.constant 123456789012 : i64\n%r = arith.cmpi {predicate}, %x, %c : i64"
            ),
        )
    };
    let found = mismatch(&with("slt"), &with("sle"), Rung::OtherValue);
    assert_eq!(
        (&found.arguments[0].value, line_of(&with("sle"), &found)),
        (&Value::int(64, 123_456_789_012), 3)
    );
}

#[test]
fn a_frozen_value_may_be_any_but_stays_one() {
    let frozen = |ty, op| {
        function(
            "",
            ty,
            &format!(
                "%p = llvm.mlir.poison : {ty}\n%f = llvm.freeze %p : {ty}\n%c = arith.constant 6 : {ty}\n%r = arith.{op} %f, %c : {ty}"
            ),
        )
    };
    let constant =
        |ty, value: i32| function("", ty, &format!("%r = arith.constant {value} : {ty}"));
    assert_refines(&frozen("i8", "muli"), &constant("i8", 94));
    mismatch(&frozen("i8", "muli"), &constant("i8", 95), Rung::OtherValue);
    assert_inconclusive(&frozen("i64", "addi"), &constant("i64", 95), "frozen");
    // Zero, the plain filling, would hide this.
    mismatch(&constant("i8", 0), &frozen("i8", "muli"), Rung::OtherValue);
}

#[test]
fn floats_are_loose_only_after_a_flag() {
    let sum = |flags, [a, b, c]: [&str; 3]| {
        let body = format!(
            "%s = arith.addf {a}, {b} {flags} : f32\n%r = arith.addf %s, {c} {flags} : f32"
        );
        function("%x: f32, %y: f32, %z: f32", "f32", &body)
    };
    let regrouped = sum("", ["%y", "%z", "%x"]);
    assert_refines(&sum("fastmath<reassoc>", ["%x", "%y", "%z"]), &regrouped);
    mismatch(&sum("", ["%x", "%y", "%z"]), &regrouped, Rung::OtherValue);
    mismatch(
        &sum("fastmath<reassoc>", ["%x", "%y", "%y"]),
        &regrouped,
        Rung::OtherValue,
    );
}

#[test]
fn a_loop_may_be_reordered_under_reassoc() {
    let sum = |flags, index| {
        let body = format!(
            "%zero = arith.constant 0.0 : f32
            %r = affine.for %i = 0 to 12 iter_args(%s = %zero) -> f32 {{
              %e = affine.load %m[{index}] : memref<12xf32>
              %t = arith.addf %s, %e {flags} : f32
              affine.yield %t : f32
            }}"
        );
        function("%m: memref<12xf32>", "f32", &body)
    };
    assert!(
        assert_refines(&sum("fastmath<reassoc>", "%i"), &sum("", "11 - %i"))
            .tally
            .approximate
            > 0
    );
    mismatch(&sum("", "%i"), &sum("", "11 - %i"), Rung::OtherValue);
}

#[test]
fn an_approximate_function_loosens_only_what_depends_on_it() {
    let pair = |exponential, exact| {
        format!(
            "func.func @f() -> (f32, f32) {{
              %one = arith.constant 1.0 : f32
              %a = {exponential} : f32
              %b = arith.constant {exact} : f32
              return %a, %b : f32, f32
            }}"
        )
    };
    let before = pair("math.exp %one", "0x3F800000");
    assert_refines(&before, &pair("arith.constant 0x402DF857", "0x3F800000"));
    mismatch(
        &before,
        &pair("arith.constant 2.8", "0x3F800000"),
        Rung::OtherValue,
    );
    assert_eq!(
        mismatch(
            &before,
            &pair("arith.constant 0x402DF857", "0x3F800001"),
            Rung::OtherValue
        )
        .place,
        "result 1"
    );
}

#[test]
fn the_angle_of_the_origin_may_be_nan() {
    let angle = |y| {
        function(
            "",
            "f32",
            &format!(
                "%x = arith.constant 0.0 : f32\n%y = arith.constant {y} : f32\n%r = math.atan2 %y, %x : f32"
            ),
        )
    };
    let nan = function("", "f32", "%r = arith.constant 0x7FC00000 : f32");
    assert_refines(&angle("0.0"), &nan);
    mismatch(&angle("1.0"), &nan, Rung::OtherValue);
}

#[test]
fn uninitialised_bits_may_be_filled_but_not_appear() {
    let with = |store| {
        function(
            "%x: i32",
            "i32",
            &format!(
                "%m = memref.alloc() : memref<i32>\n{store}\n%r = memref.load %m[] : memref<i32>"
            ),
        )
    };
    let stored = with("memref.store %x, %m[] : memref<i32>");
    assert_refines(&with(""), &stored);
    mismatch(&stored, &with(""), Rung::MoreUndef);
}

#[test]
fn output_compares_by_value_and_without_addresses() {
    let printing = |first, last| {
        format!(
            "func.func private @printMemrefI32(memref<*xi32>)
            func.func @main() {{
              {first}
              %m = memref.alloc() : memref<2xi32>
              %c = arith.constant {last} : i32
              affine.store %c, %m[1] : memref<2xi32>
              %u = memref.cast %m : memref<2xi32> to memref<*xi32>
              call @printMemrefI32(%u) : (memref<*xi32>) -> ()
              return
            }}"
        )
    };
    assert_refines(
        &printing("", 7),
        &printing("%other = memref.alloc() : memref<99xi8>", 7),
    );
    assert_eq!(
        mismatch(&printing("", 7), &printing("", 8), Rung::OtherOutput).place,
        "line 2 of the output"
    );
}

#[test]
fn an_address_is_not_judged() {
    let address = |first| {
        let body = format!(
            "{first}\n%m = memref.alloc() : memref<i8>\n%r = memref.extract_aligned_pointer_as_index %m : memref<i8> -> index"
        );
        function("", "index", &body)
    };
    assert_inconclusive(
        &address(""),
        &address("%other = memref.alloc() : memref<99xi8>"),
        "addresses",
    );
}

const STORE: &str = "func.func @f(%m: memref<4xi32>, %x: i32) {
  affine.store %x, %m[2] : memref<4xi32>
  return
}";

#[test]
fn a_memref_may_become_a_descriptor_or_a_pointer() {
    for parameters in [
        "%p: !llvm.ptr",
        "%a: !llvm.ptr, %p: !llvm.ptr, %o: i64, %n: i64, %s: i64",
    ] {
        let lowered = |index: u32| {
            format!(
                "llvm.func @f({parameters}, %x: i32) {{
                  %q = llvm.getelementptr %p[{index}] : (!llvm.ptr) -> !llvm.ptr, i32
                  llvm.store %x, %q : i32, !llvm.ptr
                  llvm.return
                }}"
            )
        };
        assert_refines(STORE, &lowered(2));
        let found = mismatch(STORE, &lowered(1), Rung::OtherMemory);
        assert!(
            found.place.contains("of the 4 elements of argument 0"),
            "{found:?}"
        );
    }
    assert_inconclusive(
        STORE,
        "llvm.func @f(%x: f64) {\n llvm.return\n}",
        "the change of the type",
    );
}

/// Stores its argument in one element of a global.
fn recording(visibility: &str, index: u32) -> String {
    format!(
        "memref.global {visibility} @seen : memref<2x2xi32> = dense<7>
        func.func @f(%x: i32) {{
          %seen = memref.get_global @seen : memref<2x2xi32>
          affine.store %x, %seen[1, {index}] : memref<2x2xi32>
          return
        }}"
    )
}

#[test]
fn a_global_is_compared_if_other_modules_can_see_it() {
    assert_refines(&recording("", 0), &recording("", 0));
    let found = mismatch(&recording("", 0), &recording("", 1), Rung::OtherMemory);
    assert_eq!(found.place, "2 of the 4 elements of @seen, first [1, 0]");
    assert_refines(&recording("\"private\"", 0), &recording("\"private\"", 1));
    assert_inconclusive(
        &recording("", 0),
        "func.func @f(%x: i32) {\n return\n}",
        "@seen is gone",
    );
}

#[test]
fn a_global_is_followed_through_lowering() {
    let lowered = |index: u32| {
        format!(
            "llvm.mlir.global external @seen(dense<7> : tensor<2x2xi32>) : !llvm.array<2 x array<2 x i32>>
            llvm.func @f(%x: i32) {{
              %seen = llvm.mlir.addressof @seen : !llvm.ptr
              %element = llvm.getelementptr %seen[{index}] : (!llvm.ptr) -> !llvm.ptr, i32
              llvm.store %x, %element : i32, !llvm.ptr
              llvm.return
            }}"
        )
    };
    assert_refines(&recording("", 1), &lowered(3));
    let found = mismatch(&recording("", 1), &lowered(0), Rung::OtherMemory);
    assert_eq!(line_of(&lowered(0), &found), 5);
}

#[test]
fn the_fields_of_a_global_are_compared_and_its_padding_is_not() {
    let storing = |offset: u32| {
        format!(
            "llvm.mlir.global external @pair() : !llvm.struct<(i8, i32)> {{
              %zero = llvm.mlir.zero : !llvm.struct<(i8, i32)>
              llvm.return %zero : !llvm.struct<(i8, i32)>
            }}
            llvm.func @f(%x: i8) {{
              %pair = llvm.mlir.addressof @pair : !llvm.ptr
              %byte = llvm.getelementptr %pair[{offset}] : (!llvm.ptr) -> !llvm.ptr, i8
              llvm.store %x, %byte : i8, !llvm.ptr
              llvm.return
            }}"
        )
    };
    assert_refines(&storing(1), &storing(2));
    mismatch(&storing(1), &storing(4), Rung::OtherMemory);
}

#[test]
fn a_buffer_shrinks_to_the_elements_that_matter() {
    let copying = |index: u32| {
        function(
            "%m: memref<4096xi32>",
            "i32",
            &format!("%r = affine.load %m[{index}] : memref<4096xi32>"),
        )
    };
    let found = mismatch(&copying(5), &copying(3000), Rung::OtherValue);
    let elements = found.arguments[0].value.tensor().unwrap().iter();
    assert_eq!(
        elements
            .filter(|element| *element != Value::int(32, 0))
            .collect::<Vec<_>>(),
        [Value::int(32, 1)]
    );
}

#[test]
fn a_tensor_result_may_become_a_buffer() {
    let before = function(
        "%x: i32",
        "tensor<1xi32>",
        "%r = tensor.from_elements %x : tensor<1xi32>",
    );
    let store = "affine.store %x, %r[0] : memref<1xi32>";
    assert_refines(
        &before,
        &function(
            "%x: i32",
            "memref<1xi32>",
            &format!("%r = memref.alloc() : memref<1xi32>\n{store}"),
        ),
    );
    let out = |body| format!("func.func @f(%x: i32, %r: memref<1xi32>) {{\n{body}\nreturn\n}}");
    assert_refines(&before, &out(store));
    mismatch(&before, &out(""), Rung::MoreUndef);
}

#[test]
fn every_public_function_is_checked_and_no_private_one() {
    let module = |hidden: i32, last: i32| {
        let constant = |head, value| {
            format!(
                "func.func {head}() -> i32 {{\n%r = arith.constant {value} : i32\nreturn %r : i32\n}}"
            )
        };
        [
            constant("private @hidden", hidden),
            constant("@first", 0),
            constant("@last", last),
        ]
        .join("\n")
    };
    assert_eq!(
        assert_refines(&module(1, 1), &module(2, 1)).functions,
        ["first", "last"]
    );
    assert_eq!(
        mismatch(&module(1, 1), &module(1, 2), Rung::OtherValue).function,
        "last"
    );
}

#[test]
fn what_cannot_run_is_named() {
    let before = function("%x: i32", "i32", "%r = arith.addi %x, %x : i32");
    assert_inconclusive(
        &before,
        &function("%x: i32", "i32", "%r = \"my.twice\"(%x) : (i32) -> i32"),
        "my.twice",
    );
}

#[test]
fn given_arguments_are_the_only_input() {
    let with = |op| {
        load(&function(
            "%x: i32",
            "i32",
            &format!("%r = arith.{op} %x, %x : i32"),
        ))
    };
    let at = |value| {
        Settings::default().with_arguments(vec![Argument::new(
            Value::int(32, value),
            Type::integer(32),
        )])
    };
    assert_eq!(
        refines(&with("addi"), &with("muli"), &at(2))
            .unwrap()
            .tally
            .refined,
        1
    );
    assert!(matches!(
        refines(&with("addi"), &with("muli"), &at(3))
            .unwrap()
            .verdict,
        Verdict::Mismatch(_)
    ));
}

#[test]
fn the_result_does_not_depend_on_the_number_of_cores() {
    let with = |op| {
        function(
            "%x: i32, %y: i32",
            "i32",
            &format!("%r = arith.{op} %x, %y : i32"),
        )
    };
    let before = with("addi");
    let after = with("addi").replace("%y : i32\n", "%y overflow<nsw> : i32\n");
    let on = |cores| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(cores)
            .build()
            .unwrap();
        pool.install(|| {
            format!(
                "{:?} {:?}",
                compare(&before, &after),
                compare(&with("divsi"), &with("divsi"))
            )
        })
    };
    assert_eq!(on(1), on(5));
}

#[test]
fn dynamic_shapes_vary_and_mostly_agree() {
    let program = load("func.func @f(%a: tensor<?xf32>, %b: memref<?x3xi8>) {\n return\n}");
    let inputs = generate(
        &program,
        program.entry(None).unwrap(),
        &Settings::default().with_inputs(200).with_ordinary_callers(),
    )
    .unwrap();
    let extents =
        |input: Vec<Argument>| [0, 1].map(|index| input[index].value.tensor().unwrap().shape()[0]);
    let extents: Vec<_> = inputs.map(|input| extents(input.unwrap())).collect();
    let equal = extents.iter().filter(|[a, b]| a == b).count();
    assert!(
        (120..200).contains(&equal) && extents.iter().any(|&[a, _]| a > 8),
        "{extents:?}"
    );
}
