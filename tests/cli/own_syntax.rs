//! A user's own ops, in a custom syntax and with regions.

use mliri::{ErrorKind, Loader, Value};

fn toy() -> Loader {
    Loader::new()
        .syntax(
            "toy.scale",
            "(input: float) {by: f32 := 1.0} -> (result = input)",
            "%input (? by #by )? @attrs : !input",
        )
        .syntax(
            "toy.repeat",
            "(init) {times: i64} -> (result = init) &body:1 ends(toy.yield)",
            "#times times %init : !init as @arguments &body",
        )
        .syntax(
            "toy.yield",
            "(value) terminator in(toy.repeat)",
            "%value : !value",
        )
        .op("toy.scale", |op| {
            let factor = op.attribute("by")?.as_float().unwrap_or(f64::NAN);
            Ok(vec![(op.float(0)? * factor).into()])
        })
}

fn function(body: &str) -> String {
    format!("func.func @f(%x: f32) -> f32 {{\n{body}\nreturn %r : f32\n}}")
}

const REPEAT: &str = "%r = toy.repeat 3 times %x : f32 as (%old: f32) {
    %new = toy.scale %old by 2.0 : f32
    toy.yield %new : f32
}";

#[test]
fn the_custom_and_the_generic_form_mean_the_same() {
    for (body, expected) in [
        ("%r = toy.scale %x by 2.5 : f32", 10.0),
        ("%r = toy.scale %x : f32", 4.0),
        (
            r#"%r = "toy.scale"(%x) <{by = 2.5 : f32}> : (f32) -> f32"#,
            10.0,
        ),
    ] {
        let module = toy().parse(function(body)).unwrap();
        let outcome = module.call("f").arg(4.0).run().unwrap();
        assert_eq!(outcome.results(), [Value::Float(expected)], "{body}");
    }
}

#[test]
fn an_op_is_checked_by_its_row() {
    assert!(toy().parse(function(REPEAT)).is_ok());
    for (body, words) in [
        (
            r#"%r = "toy.scale"(%x, %x) : (f32, f32) -> f32"#,
            "needs 1 operands",
        ),
        ("%r = toy.scale %x by : f32", "expected"),
        (
            "%r = toy.repeat 3 times %x : f32 as (%old: f32) {}",
            "'toy.yield' op",
        ),
    ] {
        let error = toy().parse(function(body)).unwrap_err();
        assert_eq!(
            (error.kind(), error.line()),
            (ErrorKind::Invalid, Some(2)),
            "{error}"
        );
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn a_faulty_row_is_refused_even_if_no_file_uses_it() {
    for (name, signature, syntax) in [
        ("toy.a", "(input: nothing)", ""),
        ("toy.a", "(input)", "%other"),
        ("toy.a", "(input)", "@typed"),
        ("toy.a", "(input) -> (result)", "@typed(result)"),
        ("toy.a", "(input)", "@arrow(other)"),
        ("toy.a", "(input)", "(? %input"),
        ("toy.a", "(input)", "é"),
        ("arith.addi", "(input)", "%input"),
        ("toy", "(input)", "%input"),
    ] {
        let error = Loader::new()
            .syntax(name, signature, syntax)
            .parse("")
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.message().contains(name), "{error}");
    }
}
