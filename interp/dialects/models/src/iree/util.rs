//! The `util` dialect: functions, globals and hints.

use mliri_ir::{Attr, Op, OpId};
use mliri_kit::control::{self, referenced};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Survey, Value};
use mliri_machine::{Flow, HoldsValues, OpContext, Step};
use rustc_hash::FxHashMap;

use crate::tensors::constant;

pub(super) fn register(ops: &mut Ops) {
    let code = |_: Op<'_>, _: &Program| Request::new(Kind::Code, 0, 16);
    ops.inert("util.func").symbol(code);
    ops.add("util.call", control::call);
    control::define_return(ops, "util.return");
    ops.add("util.initializer", |cx| {
        cx.add_constructor(0, cx.op().id());
        Flow::done()
    })
    .symbol(code)
    .at_startup();
    ops.inert("util.global");
    ops.define("util.global.load", Load::prepare, Load::run);
    ops.define(
        "util.global.store",
        |op| Ok((op.named("value")?, referenced(*op, "global")?.id())),
        store,
    );
    ops.add("util.optimization_barrier", |cx| {
        Ok(Flow::Next(cx.consume_all()?))
    });
    ops.constant("util.unfoldable_constant", |op, program| {
        constant(op, "value", program)
    });
    ops.add("util.assume.int", assume);
}

/// What has been stored in each global, by the op that defines it.
#[derive(Clone, Default)]
struct Globals(FxHashMap<OpId, Value>);

impl HoldsValues for Globals {
    fn survey(&self, survey: &mut Survey) {
        self.0.values().for_each(|value| survey.visit(value));
    }
}

struct Load {
    global: OpId,
    /// It fails for a value that only the runtime has, such as a parameter in another file.
    initial: Result<Value>,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let global = referenced(*op, "global")?;
        let ty = op.result_type()?;
        let initial = match global.attr("initial_value") {
            Some(value) => Value::from_attr(value, ty, op.module(), op.layout()),
            None => Value::filled(ty, Fill::Zero, op.layout()),
        };
        Ok(Self {
            global: global.id(),
            initial,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match cx.state_with_values::<Globals>().0.get(&self.global) {
            Some(value) => Flow::result(value.clone()),
            None => Flow::result(self.initial.clone()?),
        }
    }
}

fn store(&(value, global): &(Operand, OpId), cx: &mut OpContext<'_>) -> Step {
    let value = cx.consume(value)?;
    cx.state_with_values::<Globals>().0.insert(global, value);
    Flow::done()
}

/// Each operand has a list of assumptions, one for each caller, and must meet one of them.
fn assume(cx: &mut OpContext<'_>) -> Step {
    let lists = cx.view().required("assumptions")?.as_array();
    let values = cx.consume_all()?;
    for (value, list) in values.iter().zip(lists.unwrap_or_default()) {
        let number = value.to_u64("the value of an assumption")?;
        let assumptions = list.as_array().unwrap_or_default();
        if !assumptions.is_empty() && !assumptions.iter().any(|it| meets(number, it)) {
            let message = format!("{number} meets none of the assumptions {list}");
            return Err(Stop::ub(Ub::Assume, message));
        }
    }
    Ok(Flow::Next(values))
}

fn meets(number: u64, assumption: &Attr) -> bool {
    let part = |key| assumption.get(key).and_then(Attr::as_u64);
    part("umin").is_none_or(|least| number >= least)
        && part("umax").is_none_or(|most| number <= most)
        && part("udiv").is_none_or(|divisor| number.is_multiple_of(divisor))
}
