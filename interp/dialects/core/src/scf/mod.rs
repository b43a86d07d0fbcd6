//! The `scf` dialect.

pub(crate) mod decode;
mod forall;
pub(crate) mod iree;
pub(crate) mod loops;
mod parallel;

pub(crate) mod trace;

use mliri_kit::control;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};

pub fn register(ops: &mut Ops) {
    ops.define_on("scf.if", ["condition"], conditional)
        .regions_run_once();
    ops.define("scf.index_switch", IndexSwitch::prepare, IndexSwitch::run)
        .regions_run_once();
    ops.add("scf.execute_region", |cx| {
        Flow::enter(cx.op().region(0), Values::new())
    })
    .regions_run_once();
    control::define_yield(ops, "scf.yield");
    forall::register(ops);
    loops::register(ops);
    parallel::register(ops);
    decode::register(ops);
    trace::register(ops);
    ops.keep_no_operands_except(&["scf.parallel", "scf.reduce", "scf.reduce.return"]);
}

/// Runs the first region if the condition holds, and else the second. A poison or undef condition
/// is undefined behaviour.
fn conditional([condition]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let holds = cx.read(condition)?.to_bool("the condition")?;
    Flow::enter(cx.op().region(if holds { 0 } else { 1 }), Values::new())
}

/// Runs the region of the case that equals the value, or else the default, whose region is first.
struct IndexSwitch {
    value: Operand,
    cases: Vec<i64>,
}

impl IndexSwitch {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let cases = op.required("cases")?.as_dense_array().unwrap_or_default();
        Ok(Self {
            value: op.named("value")?,
            cases: cases.to_vec(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?.to_i64("the value to switch on")?;
        let case = self.cases.iter().position(|&case| case == value);
        let region = case.map_or(0, |case| case + 1);
        Flow::enter(cx.op().region(region), Values::new())
    }
}
