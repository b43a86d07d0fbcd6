//! What is refused, where, and in what words.

use mliri_ir::ErrorKind;

use crate::{assert_same, in_function, read, refusal};

#[track_caller]
fn assert_invalid(text: &str, start: &str, cause: &str) {
    let error = refusal(text);
    let message = error.to_string();
    assert!(
        error.kind == ErrorKind::Invalid && message.starts_with(start) && message.contains(cause),
        "{text}\n{message}"
    );
}

#[test]
fn syntax_errors_point_at_their_token() {
    for (body, column, cause) in [
        ("llvm.add %i %i : i32", 13, "expected ',', found '%i'"),
        ("llvm.add %i, %j : i32", 14, "undefined value '%j'"),
        (
            "llvm.add %i, %f : i32",
            14,
            "has type i32 here, but type f32 earlier",
        ),
        ("%i = llvm.mlir.zero : i32", 1, "redefinition of '%i'"),
        ("llvm.mlir.zero : !nothing", 18, "undefined type alias"),
        ("llvm.mlir.zero : !llvm.ptr<i8>", 28, "typed pointers"),
        ("llvm.mlir.zero : vector<0xi8>", 25, "must be positive"),
        ("llvm.mlir.constant(256 : i8) : i8", 20, "out of range"),
        (
            "llvm.mlir.constant(1 : f32) : f32",
            20,
            "add a decimal point",
        ),
        (
            "llvm.mlir.constant(dense<[1]> : vector<2xi8>) : vector<2xi8>",
            26,
            "shape",
        ),
        ("llvm.icmp \"less\" %i, %i : i32", 11, "one of eq, ne"),
        ("llvm.br ^nowhere\n^next:", 9, "undefined block"),
        ("\"a.b\"() {x = \"\\q\"} : () -> ()", 14, "unknown escape"),
        ("\"a.b\"() {x = \"open} : () -> ()", 14, "closing quote"),
    ] {
        assert_invalid(&in_function(body), &format!("2:{column}: "), cause);
    }
}

/// Each op is valid, and stops being so when the first text in it is replaced by the second.
#[test]
fn ops_must_fit_their_rows() {
    for (op, good, bad, cause) in [
        (
            r#""llvm.add"(%i, %i) : (i32, i32) -> i32"#,
            ", %i) : (i32, ",
            ") : (",
            "needs 2 operands",
        ),
        (
            r#""llvm.add"(%i, %i) : (i32, i32) -> i32"#,
            "-> i32",
            "-> i64",
            "to have type i32",
        ),
        (
            r#""llvm.add"(%i, %i) : (i32, i32) -> i32"#,
            "-> i32",
            "-> ()",
            "needs a result",
        ),
        (
            r#""llvm.add"(%i, %i) : (i32, i32) -> i32"#,
            ") :",
            ") ({}) :",
            "needs 0 regions",
        ),
        (
            "llvm.fadd %f, %f : f32",
            "%f, %f : f32",
            "%i, %i : i32",
            "LLVM float",
        ),
        (
            r#""llvm.icmp"(%i, %i) <{predicate = 9}> : (i32, i32) -> i1"#,
            "9",
            "10",
            "'predicate' to be one of",
        ),
        (
            r#""llvm.icmp"(%i, %i) <{predicate = 9}> : (i32, i32) -> i1"#,
            "predicate = 9",
            "",
            "needs the attribute",
        ),
        (
            r#"llvm.fneg %f {fastmathFlags = "nnan"} : f32"#,
            r#""nnan""#,
            "1",
            "'fastmathFlags' to be one of",
        ),
        ("llvm.trunc %i : i32 to i8", "i8", "i64", "narrower"),
        (
            "llvm.sitofp %v : vector<4xi32> to vector<4xf32>",
            "4xf32",
            "2xf32",
            "same shape",
        ),
        ("llvm.bitcast %i : i32 to f32", "f32", "f64", "same size"),
        (
            "llvm.shufflevector %v, %v [7] : vector<4xi32>",
            "7",
            "8",
            "out of range",
        ),
        (
            "llvm.getelementptr %p[0, 0] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i8)>",
            "0]",
            "1]",
            "out of bounds",
        ),
        (
            "llvm.load %p {alignment = 4} : !llvm.ptr -> i32",
            "4",
            "3",
            "power of 2",
        ),
        (
            "llvm.load %p atomic acquire {alignment = 4} : !llvm.ptr -> i32",
            "acquire",
            "release",
            "ordering",
        ),
        (
            "llvm.atomicrmw fadd %p, %f monotonic : !llvm.ptr, f32",
            "fadd",
            "add",
            "integer type",
        ),
        (
            "llvm.mlir.constant(1.0 : f32) : f32",
            ") : f32",
            ") : f64",
            "cannot give the value",
        ),
        (
            "llvm.mlir.addressof @f : !llvm.ptr",
            "@f",
            "@g",
            "undefined symbol @g",
        ),
        (
            "llvm.call %p() : !llvm.ptr, () -> ()",
            "%p() : !llvm.ptr,",
            "@f() :",
            "its callee takes 4",
        ),
        (
            "llvm.return\n^next:",
            "return",
            "return %i : i32",
            "its function returns no value",
        ),
        (
            "llvm.intr.vector.extract %v[2] : vector<2xi32> from vector<4xi32>",
            "[2]",
            "[4]",
            "out of bounds",
        ),
    ] {
        read(&in_function(op));
        assert_invalid(&in_function(&op.replace(good, bad)), "2:1: 'llvm.", cause);
    }
}

#[test]
fn a_symbol_is_defined_once() {
    assert_invalid(
        "llvm.func @f()\nllvm.func @f()",
        "2:1: ",
        "redefinition of the symbol @f of line 1",
    );
}

#[test]
fn an_unknown_custom_form_is_unsupported() {
    let error = refusal("acme.frob 1");
    assert_eq!(error.kind, ErrorKind::Unsupported);
    assert!(error.message.contains("--mlir-print-op-generic"), "{error}");
}

#[test]
fn an_unknown_property_is_kept_and_named() {
    for (attributes, unknown) in [("<{saturate}>", Some("saturate")), ("{saturate}", None)] {
        let module = read(&in_function(&format!(
            r#""llvm.add"(%i, %i) {attributes} : (i32, i32) -> i32"#
        )));
        let add = module.ops().find(|op| op.name() == "llvm.add").unwrap();
        assert_eq!(
            (add.unknown_property(), add.has_attr("saturate")),
            (unknown, true)
        );
    }
}

#[test]
fn a_property_hides_an_attribute_of_its_name() {
    let add = r#""llvm.add"(%i, %i) <{overflowFlags = 2 : i32}> {overflowFlags = #llvm.overflow<nsw>} : (i32, i32) -> i32"#;
    assert_same(
        &in_function(add),
        &in_function("llvm.add %i, %i overflow<nuw> : i32"),
    );
    assert_invalid(
        r#""a.b"() {x, x} : () -> ()"#,
        "1:9: ",
        "duplicate attribute 'x'",
    );
}

#[test]
fn a_symbol_is_found_only_in_the_nearest_table() {
    let user = in_function(r#""a.b"() ({ llvm.call @g() : () -> () }) : () -> ()"#);
    read(&format!("llvm.func @g()\n{user}"));
    read(&format!("module {{ llvm.func @g()\n{user} }}\nmodule {{}}"));
    assert_invalid(
        &format!("llvm.func @g() module {{ {user} }}"),
        "2:",
        "undefined symbol @g",
    );
}
