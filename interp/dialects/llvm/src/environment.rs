//! What the code around a program has set up before it calls a function.

use mliri_machine::OpContext;
use mliri_semantics::float::Rounding;

/// A comparison puts this into the state of a machine, to stand in for an unusual caller. Other
/// runs have the default.
#[derive(Clone, Copy)]
pub struct Environment {
    /// The mode of the constrained intrinsics that say `round.dynamic`.
    pub rounding: Rounding,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            rounding: Rounding::NearestEven,
        }
    }
}

impl Environment {
    pub(crate) fn of(cx: &OpContext<'_>) -> Self {
        cx.known_state().copied().unwrap_or_default()
    }
}
