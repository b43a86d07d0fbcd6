//! Adding a dialect: fixed-point numbers in an `i16`, whose ops mix freely with the built-in ones.

use mliri::{Context, Error, ErrorKind, Loader, Value};

const PROGRAM: &str = r#"func.func @power(%x: f32, %n: index) -> f32 {
  %c1 = arith.constant 1 : index
  %base = "fixed.from_float"(%x) {fraction = 8} : (f32) -> i16
  %power = scf.for %i = %c1 to %n step %c1 iter_args(%product = %base) -> i16 {
    %next = "fixed.mul"(%product, %base) {fraction = 8} : (i16, i16) -> i16
    scf.yield %next : i16
  }
  %y = "fixed.to_float"(%power) {fraction = 8} : (i16) -> f32
  return %y : f32
}"#;

/// The number that stands for 1.
fn unit(op: &mut Context) -> Result<i128, Error> {
    let bits = op
        .attribute("fraction")?
        .as_int()
        .filter(|bits| (0..16).contains(bits));
    bits.map(|bits| 1 << bits)
        .ok_or_else(|| Error::invalid("`fraction` must be from 0 to 15"))
}

/// What does not fit is poison.
fn fitted(number: i128) -> Vec<Value> {
    vec![i16::try_from(number).map_or(Value::Poison, Value::from)]
}

fn fixed_point() -> Loader {
    Loader::new()
        .op("fixed.from_float", |op| {
            Ok(fitted((op.float(0)? * unit(op)? as f64).round() as i128))
        })
        // `int` makes a poison operand undefined behaviour.
        .op("fixed.to_float", |op| {
            Ok(vec![(op.int(0)? as f64 / unit(op)? as f64).into()])
        })
        // `operand` lets it through, to be passed on.
        .op("fixed.mul", |op| match (op.operand(0)?, op.operand(1)?) {
            (Value::Int(a), Value::Int(b)) => Ok(fitted(a * b / unit(op)?)),
            _ => Ok(vec![Value::Poison]),
        })
}

pub fn main() -> Result<(), Error> {
    let module = fixed_point().parse(PROGRAM)?;

    let cube = module.call("power").arg(1.5).arg(3).run()?;
    println!("1.5 to the 3rd is {:?}", cube.results()[0]);
    assert_eq!(cube.results(), [Value::Float(3.375)]);

    let error = module.call("power").arg(1.5).arg(12).run().unwrap_err();
    println!("1.5 to the 12th: {error}");
    assert_eq!(
        (error.kind(), error.line()),
        (ErrorKind::Undefined, Some(8))
    );
    Ok(())
}
