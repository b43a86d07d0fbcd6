//! Branches, loops and calls, and the values that are no tensors: tuples, tokens and futures.

use mliri_kit::control::{define_yield, referenced};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::boundary::{check_results, element_of, integer};

pub(super) fn register(ops: &mut Ops) {
    define_yield(ops, "stablehlo.return");
    ops.define_on("stablehlo.if", ["pred"], |[pred], cx| {
        let holds = element_of(&cx.read(pred)?)?.to_bool("the predicate")?;
        enter(cx, if holds { 0 } else { 1 }, Values::new())
    })
    .regions_run_once();
    // An index that names no branch takes the last.
    ops.define_on("stablehlo.case", ["selector"], |[selector], cx| {
        let index = element_of(&cx.read(selector)?)?.to_u64("the index of the branch")?;
        let last = cx.op().regions().len() - 1;
        enter(cx, last.min(index as usize), Values::new())
    })
    .regions_run_once();
    ops.add("stablehlo.while", |cx| {
        let carried = cx.consume_all()?;
        cx.then(check_results);
        test_condition(cx, carried)
    });
    ops.define(
        "stablehlo.composite",
        |op| Ok(referenced(*op, "decomposition")?.id()),
        |&function, cx| {
            let arguments = cx.consume_all()?;
            cx.then(check_results);
            cx.call(cx.program().module().op(function), arguments)
        },
    );
    ops.add("stablehlo.optimization_barrier", |cx| {
        Ok(Flow::Next(cx.consume_all()?))
    });
    ops.add("stablehlo.tuple", |cx| {
        Flow::result(Value::from_fields(cx.consume_all()?.into_vec()))
    });
    ops.define(
        "stablehlo.get_tuple_element",
        |op| Ok((op.named("operand")?, integer(op, "index") as usize)),
        |&(tuple, index), cx| Flow::result(cx.read(tuple)?.fields()?[index].clone()),
    );
    // Ops run in the order of the text, which respects every token.
    ops.add("stablehlo.create_token", |_| Flow::result(token()));
    ops.add("stablehlo.after_all", |_| Flow::result(token()));
    // "A backend may still choose to perform the operation synchronously."
    ops.add("stablehlo.async_start", |cx| {
        let arguments = cx.consume_all()?;
        cx.then(|_, results| Flow::result(Value::from_fields(results.into_vec())));
        Flow::enter(cx.op().region(0), arguments)
    });
    ops.define_on("stablehlo.async_done", ["operand"], |[future], cx| {
        let results = promised(&cx.read(future)?)?;
        check_results(cx, results)
    });
}

pub(super) fn token() -> Value {
    Value::from_fields(Vec::new())
}

fn promised(future: &Value) -> Result<Values> {
    let unknown = |_| Stop::unsupported("a future that no `async_start` made");
    Ok(future.fields().map_err(unknown)?.iter().cloned().collect())
}

fn enter(cx: &mut OpContext<'_>, region: usize, arguments: Values) -> Step {
    cx.then(check_results);
    Flow::enter(cx.op().region(region), arguments)
}

/// One turn of a `while`: the condition, and if it holds the body.
fn test_condition(cx: &mut OpContext<'_>, carried: Values) -> Step {
    let arguments = carried.clone();
    cx.then(move |cx, returned| {
        if !element_of(&returned[0])?.to_bool("the loop's condition")? {
            return Ok(Flow::Next(carried));
        }
        // The condition lets go of its arguments, so that the body can update a tensor in place.
        let condition = cx.op().region(0).entry();
        for (argument, value) in condition
            .iter()
            .flat_map(|block| block.argument_ids())
            .zip(&carried)
        {
            if let Value::Tensor(_) = value {
                cx.set_value_in_frame(*argument, token())?;
            }
        }
        cx.then(test_condition);
        Flow::enter(cx.op().region(1), carried)
    });
    Flow::enter(cx.op().region(0), arguments)
}
