//! Calls, returns and branches.

use super::{FunctionType, enclosing_function, function_type, integers, referent};
use crate::dialects::checks::{group, items};
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Type};

fn describe(ty: Option<&Type>) -> String {
    ty.map_or("no value".into(), |ty| format!("a value of type {ty}"))
}

pub fn call(op: Op<'_>) -> Verdict {
    const CALLEES: [&str; 3] = ["llvm.func", "llvm.mlir.ifunc", "llvm.mlir.alias"];
    const TYPE_ATTRIBUTES: [&str; 3] = ["function_type", "i_func_type", "alias_type"];
    let mut arguments = group(op, "callee_operands").map(|position| op.operand(position).ty());
    let stated = function_type(op, "var_callee_type");
    ensure!(
        stated.is_none_or(|ty| ty.variadic),
        "needs 'var_callee_type' to be variadic"
    );
    if let Some(symbol) = op.attr("callee") {
        let callee = referent(op, Some(symbol), &CALLEES)?;
        let declared = TYPE_ATTRIBUTES
            .iter()
            .find_map(|name| function_type(callee, name));
        let declared = declared.ok_or("has a callee whose type is not a function type")?;
        check_arguments(op, declared, arguments.clone())?;
    } else {
        ensure!(
            arguments.next().is_some_and(Type::is_pointer),
            "needs a callee, or a pointer as its first operand"
        );
    }
    stated.map_or(Ok(()), |stated| check_arguments(op, stated, arguments))
}

fn check_arguments<'m>(
    op: Op<'m>,
    callee: FunctionType<'m>,
    arguments: impl ExactSizeIterator<Item = &'m Type>,
) -> Verdict {
    let given = arguments.len();
    let taken = callee.parameters.len();
    ensure!(
        given == taken || (callee.variadic && given > taken),
        "passes {given} arguments, but its callee takes {taken}"
    );
    for (index, (given, taken)) in arguments.zip(callee.parameters).enumerate() {
        ensure!(
            given == taken,
            "passes type {given} as argument {index}, but its callee takes type {taken}"
        );
    }
    let result = op.results().next().map(Value::ty);
    ensure!(
        result == callee.result,
        "expects {}, but its callee returns {}",
        describe(result),
        describe(callee.result)
    );
    Ok(())
}

/// The attribute `sizes` must split the group `operands` into `parts` lists.
fn check_segments(op: Op<'_>, sizes: &str, operands: &str, parts: usize) -> Verdict {
    let given = integers(op, sizes);
    let count = group(op, operands).len();
    let fits = given.len() == parts
        && given.iter().all(|&size| size >= 0)
        && given.iter().sum::<i64>() == count as i64;
    ensure!(
        fits,
        "needs '{sizes}' to split {count} operands into {parts} lists"
    );
    Ok(())
}

pub fn bundles(op: Op<'_>) -> Verdict {
    let tags = items(op, "op_bundle_tags").len();
    check_segments(op, "op_bundle_sizes", "bundled", tags)
}

pub fn intrinsic_name(op: Op<'_>) -> Verdict {
    let name = op.attr("intrin").and_then(Attr::as_str);
    ensure!(
        name.is_some_and(|name| name.starts_with("llvm.")),
        "needs the name of an intrinsic, which starts with 'llvm.'"
    );
    Ok(())
}

pub fn invoke(op: Op<'_>) -> Verdict {
    let mut ops = op.successor(1).ops();
    let first = ops.clone().next();
    // The pads of Windows' funclets have no row.
    ensure!(
        first.is_some_and(|first| first.name() == "llvm.landingpad")
            || ops.any(|op| op.traits().is_none()),
        "must unwind to an 'llvm.landingpad'"
    );
    Ok(())
}

pub fn landingpad(op: Op<'_>) -> Verdict {
    ensure!(
        enclosing_function(op).is_none_or(|function| function.has_attr("personality")),
        "needs its function to have a personality"
    );
    ensure!(
        op.has_attr("cleanup") || op.operands().len() > 0,
        "needs a clause or 'cleanup'"
    );
    Ok(())
}

pub fn returns(op: Op<'_>) -> Verdict {
    let Some(function) =
        enclosing_function(op).and_then(|function| function_type(function, "function_type"))
    else {
        return Ok(());
    };
    let given = op.operands().next().map(Value::ty);
    ensure!(
        given == function.result,
        "returns {}, but its function returns {}",
        describe(given),
        describe(function.result)
    );
    Ok(())
}

pub fn switch(op: Op<'_>) -> Verdict {
    let cases = op.successors().len() - 1;
    let ty = op.operand(0).ty();
    let fits = match op.attr("case_values").and_then(Attr::ty) {
        Some(values) => {
            values.element() == Some(ty) && values.static_shape() == Some(vec![cases as u64])
        }
        None => cases == 0,
    };
    ensure!(
        fits,
        "needs one value of type {ty} for each of its {cases} cases"
    );
    check_segments(op, "case_operand_segments", "case_operands", cases)
}

pub fn indirectbr(op: Op<'_>) -> Verdict {
    let targets = op.successors().len();
    check_segments(op, "indbr_operand_segments", "arguments", targets)
}
