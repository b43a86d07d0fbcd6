//! Rules that follow values from op to op, and so must see every op that a thread runs.

use mliri_ir::Module;

use super::general::cannot_run;
use super::{OpContext, Step};
use crate::stop::Result;

/// A rule that sees each op before it runs. A program that needs one gets no instructions, so a
/// monitor first tries to settle its rule from the code.
pub struct Monitor {
    /// Whether some run of the module may break the rule.
    pub is_needed: fn(&Module) -> bool,
    /// It does not see constants.
    pub before_op: fn(&mut OpContext<'_>) -> Result<()>,
}

/// Shows the running op to the program's monitors, and then runs its general function.
pub(crate) fn run_monitored(cx: &mut OpContext<'_>) -> Step {
    for monitor in &cx.program().monitors {
        (monitor.before_op)(cx)?;
    }
    match cx.site.def {
        Some(def) => (def.run)(cx),
        None => Err(cannot_run(cx.op())),
    }
}
