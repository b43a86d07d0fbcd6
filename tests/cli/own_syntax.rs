//! A user's own ops, in a custom syntax and with regions.

use mliri::{ErrorKind, Loader, Next, Value};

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
        .terminator("toy.yield")
        .op_with_regions("toy.repeat", |op, yielded| {
            let times = op.attribute("times")?.as_int().unwrap_or(0);
            let (count, values) = match yielded {
                None => (0, vec![op.operand(0)?]),
                Some(yielded) => (yielded.count, yielded.values),
            };
            Ok(if i128::from(count) < times {
                enter(0, values)
            } else {
                Next::Results(values)
            })
        })
}

fn enter(region: usize, arguments: Vec<Value>) -> Next {
    Next::Enter { region, arguments }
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
fn regions_run_and_nest() {
    let nested = "%r = toy.repeat 2 times %x : f32 as (%outer: f32) {
        %sum = toy.repeat 3 times %outer : f32 as (%old: f32) {
            %new = arith.addf %old, %x : f32
            toy.yield %new : f32
        }
        toy.yield %sum : f32
    }";
    let never = REPEAT.replace("3 times", "0 times");
    let in_a_hot_loop = format!(
        "%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %end = arith.constant 1000 : index
        %r = scf.for %i = %c0 to %end step %c1 iter_args(%total = %x) -> f32 {{
            {}
            %next = arith.addf %total, %scaled : f32
            scf.yield %next : f32
        }}",
        REPEAT.replace("%r =", "%scaled =")
    );
    for (body, expected) in [
        (REPEAT, 32.0),
        (nested, 28.0),
        (&never, 4.0),
        (&in_a_hot_loop, 32_004.0),
    ] {
        let module = toy().parse(function(body)).unwrap();
        let outcome = module.call("f").arg(4.0).run().unwrap();
        assert_eq!(outcome.results(), [Value::Float(expected)], "{body}");
    }
}

#[test]
fn a_fault_inside_a_region_has_its_line() {
    let body = REPEAT.replace("toy.scale %old by 2.0", "ub.poison");
    let body = body.replace(
        "toy.yield %new",
        "%used = toy.scale %new : f32\ntoy.yield %used",
    );
    let module = toy().parse(function(&body)).unwrap();
    let error = module.call("f").arg(4.0).run().unwrap_err();
    assert_eq!(error.line(), Some(4), "{error}");
}

#[test]
fn a_region_that_cannot_be_entered_is_an_error() {
    const YIELDS: &str = r#"{ "toy.yield"(%x) : (f32) -> () }"#;
    const UNTERMINATED: &str = "{ %y = arith.negf %x : f32 }";
    let two_blocks = r#"{ cf.br ^next ^next: "toy.yield"(%x) : (f32) -> () }"#;
    for (region, next, kind) in [
        (YIELDS, enter(1, vec![]), ErrorKind::Invalid),
        (YIELDS, enter(0, vec![1.0.into()]), ErrorKind::Invalid),
        (UNTERMINATED, enter(0, vec![]), ErrorKind::Invalid),
        ("{}", enter(0, vec![]), ErrorKind::Unsupported),
        (two_blocks, enter(0, vec![]), ErrorKind::Unsupported),
    ] {
        let loader =
            Loader::new()
                .terminator("toy.yield")
                .op_with_regions("toy.once", move |_, yielded| {
                    Ok(yielded.map_or(next.clone(), |yielded| Next::Results(yielded.values)))
                });
        let body = format!(r#"%r = "toy.once"() ({region}) : () -> f32"#);
        let module = loader.parse(function(&body)).unwrap();
        let error = module.call("f").arg(4.0).run().unwrap_err();
        assert_eq!((error.kind(), error.line()), (kind, Some(2)), "{error}");
    }
}

#[test]
fn a_terminator_does_not_end_a_function() {
    let module = Loader::new()
        .terminator("toy.yield")
        .parse(r#"func.func @f() { "toy.yield"() : () -> () }"#)
        .unwrap();
    assert!(module.call("f").run().is_err());
}

#[test]
fn an_op_is_checked_by_its_row() {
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
