//! The `scf` dialect.

pub(crate) mod decode;
mod forall;
pub(crate) mod iterations;
pub(crate) mod loops;
mod parallel;
mod races;

use mliri_ir::Attr;
use mliri_kit::control;
use mliri_machine::Flow;
use mliri_machine::registry::Ops;
use mliri_machine::value::Values;

pub fn register(ops: &mut Ops) {
    ops.add("scf.if", |cx| {
        let holds = cx.operand(0)?.to_bool("the condition")?;
        Flow::enter(cx.op().region(if holds { 0 } else { 1 }), Values::new())
    })
    .regions_run_once();
    ops.add("scf.index_switch", |cx| {
        let value = cx.operand(0)?.to_i64("the value to switch on")?;
        let cases = cx
            .op()
            .attr("cases")
            .and_then(Attr::as_dense_array)
            .unwrap_or_default();
        let region = cases
            .iter()
            .position(|&case| case == value)
            .map_or(0, |case| case + 1);
        Flow::enter(cx.op().region(region), Values::new())
    })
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
    ops.keep_no_operands_except(&["scf.parallel", "scf.reduce", "scf.reduce.return"]);
}
