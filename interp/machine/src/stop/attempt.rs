//! What a fast path gives. It never stops a run: it does its work, or it declines.

use super::Stop;

/// A fast path met something other than its plain case. It has changed nothing that the program
/// could see, and leaves the work and any fault to a general function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declined;

/// The outcome of a fast path.
pub type Attempt<T = ()> = Result<T, Declined>;

#[inline(always)]
pub fn decline_unless(is_plain: bool) -> Attempt {
    if is_plain { Ok(()) } else { Err(Declined) }
}

/// The general function will meet the same stop, and report it.
impl From<Stop> for Declined {
    fn from(_: Stop) -> Self {
        Self
    }
}

/// A number is too large for the field of an instruction.
impl From<std::num::TryFromIntError> for Declined {
    fn from(_: std::num::TryFromIntError) -> Self {
        Self
    }
}
