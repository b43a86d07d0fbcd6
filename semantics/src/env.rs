//! What an operation needs besides its operands.

use crate::chooser::Chooser;
use crate::poison::{Cause, Poison};

/// Makes an operation's choices, and stamps the poison that it makes.
#[derive(Clone, Default, Debug)]
pub struct Env {
    pub chooser: Chooser,
    /// The op being run, which new poison names as its origin.
    pub op: u32,
}

impl Env {
    pub fn new(seed: u64) -> Self {
        Self {
            chooser: Chooser::new(seed),
            op: 0,
        }
    }

    /// New poison, made by the current op.
    #[inline]
    pub fn poison(&self, cause: Cause) -> Poison {
        Poison { cause, op: self.op }
    }
}
