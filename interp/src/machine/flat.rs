//! Entry points that are register machines, as shaders are.

use mliri_ir::{Op, Type};
use mliri_semantics::Word;

use super::{Machine, Step};
use crate::concurrency::Launch;
use crate::program::Tier;
use crate::stop::Result;
use crate::value::Values;

/// A symbol whose body is one block with no SSA values to speak of. Its ops keep their state in registers, which lie in
/// its frame, and jump by position. It is decoded alike on both tiers, to one instruction for each op.
pub(crate) struct Flat {
    /// Also says why it cannot run.
    pub interface: fn(Op<'_>) -> Result<Interface>,
    /// How many words its registers take.
    pub registers: fn(Op<'_>) -> u32,
    /// Runs it as the entry point, with a value for each binding.
    pub dispatch: for<'p> fn(&mut Machine<'p>, Op<'p>, Values, Option<Launch>) -> Step,
}

pub(crate) struct Interface {
    pub bindings: Vec<Binding>,
    pub results: Vec<Type>,
}

/// A parameter that is given by name, such as a shader's `u0`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    pub name: String,
    pub ty: Type,
    /// The literal to pass if nothing is given.
    pub default: &'static str,
}

/// For the ops of a [`Flat`] symbol.
impl Machine<'_> {
    /// They hold nothing of use at first.
    #[inline]
    pub(crate) fn registers(&mut self) -> &mut [Word] {
        let (first, end) = (self.thread.frame.slots + self.thread.frame.code.first_register, self.thread.slots_used());
        &mut self.thread.slots[first as usize..end]
    }

    /// Of the running op in its block.
    #[inline]
    pub(crate) fn op_position(&self) -> u32 {
        self.thread.frame.pc
    }

    /// On the block tier, makes the op at this position the running one, unless the run has to pause first. The op
    /// has no results, and the caller runs it.
    #[inline]
    pub(crate) fn try_to_run_at(&mut self, position: u32) -> bool {
        let may = self.program.tier == Tier::Block && self.steps < self.pause_at;
        if may {
            (self.thread.frame.pc, self.steps) = (position, self.steps + 1);
            self.attend();
        }
        may
    }

    /// Whether an op may take a quick path that makes the plain choice without asking.
    #[inline]
    pub(crate) fn takes_shortcuts(&self) -> bool {
        self.program.tier == Tier::Block && self.takes_plain_choices()
    }

    /// When the running op ends, the one after this position is next.
    #[inline]
    pub(crate) fn continue_after(&mut self, position: u32) {
        self.thread.frame.pc = position;
    }
}
