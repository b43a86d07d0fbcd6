//! The attributes that say how a call may end: `willreturn` and `nounwind`.

use mliri_ir::Op;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, Ub};

use super::contract::passes_through;

/// `op` is a function or a call.
pub(crate) fn is_nounwind(op: Op<'_>) -> bool {
    passes_through(op, "no_unwind") || passes_through(op, "nounwind")
}

/// LangRef, `willreturn`: it is undefined for such a call never to come back. The running op is
/// about to end the program, by a call of `callee` if there is one.
pub(crate) fn require_may_halt(cx: &OpContext<'_>, callee: Option<Op<'_>>) -> Result<()> {
    let will_return =
        |op: &Op<'_>| passes_through(*op, "will_return") || passes_through(*op, "willreturn");
    let module = cx.program().module();
    let under_way = cx.backtrace().chain(cx.active_functions());
    let mut promisers = callee.into_iter().chain(under_way.map(|op| module.op(op)));
    match promisers.find(will_return) {
        Some(promiser) => {
            let stop = Stop::ub(Ub::Attribute, "the program ends in a `willreturn` call");
            Err(stop.with_note(promiser.id(), "it is `willreturn` here"))
        }
        None => Ok(()),
    }
}
