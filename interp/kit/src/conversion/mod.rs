//! Values across a type conversion. `unrealized_conversion_cast` has no meaning of its own: it
//! stands between the type that a value had and the one that a conversion gave it, so it runs as
//! that conversion is documented in "LLVM IR Target".

mod fast;
mod values;
mod vectors;

use mliri_ir::{Op, OpId, Type};
use mliri_machine::program::Signature;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

pub use self::fast::add_fast_paths;
pub use self::values::convert;
use self::values::convert_list;
pub use self::vectors::Scalars;

fn types<'m>(values: impl Iterator<Item = mliri_ir::Value<'m>>) -> Vec<&'m Type> {
    values.map(mliri_ir::Value::ty).collect()
}

fn show_types(types: &[&Type]) -> String {
    types
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// The general function of the cast.
pub fn unrealized_conversion_cast(cx: &mut OpContext<'_>) -> Step {
    let from = types(cx.op().operands());
    let to = types(cx.op().results());
    let values = cx.consume_all()?;
    if let Some(results) = convert_list(cx, &values, &from, &to)? {
        return Ok(Flow::Next(results));
    }
    let from = show_types(&from);
    let to = show_types(&to);
    Err(Stop::unsupported(format!(
        "a conversion from ({from}) to ({to})"
    )))
}

/// Fits the running call, whose arguments have the types `given`, to a function of the other
/// convention: a `func.func` that lowered code calls through its address, or the reverse.
pub fn cross_conventions(
    cx: &mut OpContext<'_>,
    function: Op<'_>,
    given: &[&Type],
    arguments: &mut Values,
) -> Result<()> {
    let Some(signature) = Signature::of(function) else {
        return Ok(());
    };
    let function = function.id();
    let parameters: Vec<_> = signature.parameters.iter().collect();
    *arguments = pass(cx, function, arguments, given, &parameters)?;
    let results = signature.results;
    cx.then(move |cx, values| {
        let expected = types(cx.op().results());
        if expected.is_empty() {
            return Flow::done();
        }
        let returned: Vec<_> = results.iter().collect();
        Ok(Flow::Next(pass(
            cx, function, &values, &returned, &expected,
        )?))
    });
    Ok(())
}

/// Converts the arguments or results of a call. Undefined behaviour if no conversion relates the
/// types.
fn pass(
    cx: &mut OpContext<'_>,
    function: OpId,
    values: &[Value],
    from: &[&Type],
    to: &[&Type],
) -> Result<Values> {
    if let Some(converted) = convert_list(cx, values, from, to)? {
        return Ok(converted);
    }
    let from = show_types(from);
    let to = show_types(to);
    let stop = Stop::ub(
        Ub::CallMismatch,
        format!("the call passes ({from}) as ({to})"),
    );
    Err(stop.with_note(function, "the function is defined here"))
}
