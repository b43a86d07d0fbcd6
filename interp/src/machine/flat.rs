//! Entry points that are register machines, as shaders are.

use mliri_ir::{Op, Type};
use mliri_semantics::Word;

use super::{Flow, Machine, Step};
use crate::concurrency::Launch;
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

    pub(crate) fn is_last_op(&self) -> bool {
        self.op().block().and_then(|block| block.ops().next_back()).is_some_and(|last| last.id() == self.site.op)
    }

    /// Ends the running op, which has no results, and goes on after the op at this position.
    #[inline]
    pub(crate) fn continue_after(&mut self, position: u32) -> Step {
        self.thread.frame.pc = position;
        Flow::done()
    }
}
