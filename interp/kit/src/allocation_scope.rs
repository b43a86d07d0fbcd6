//! Regions that end the stack allocations made in them.

use mliri_machine::value::Pointer;
use mliri_machine::{OpContext, Owned};

/// The body of a loop with the trait `AutomaticAllocationScope`: what `memref.alloca` gave in it
/// ends with it.
#[derive(Clone, Copy)]
pub struct AllocationScope {
    owned_outside: usize,
}

impl AllocationScope {
    pub fn open(cx: &OpContext<'_>) -> Self {
        Self {
            owned_outside: cx.owned().len(),
        }
    }

    /// An `llvm.alloca` lasts until its function returns, and keeps what lies under it on the
    /// stack.
    pub fn end_iteration(self, cx: &mut OpContext<'_>) {
        let is_scoped = |owned: &&Owned| {
            let Owned::Allocation(id) = **owned else {
                return false;
            };
            let origin = cx
                .memory
                .extent(Pointer::new(0, id))
                .and_then(|extent| extent.origin);
            origin.is_some_and(|op| cx.program().module().op(op).name() == "memref.alloca")
        };
        let scoped = cx
            .owned()
            .iter()
            .skip(self.owned_outside)
            .rev()
            .take_while(is_scoped)
            .count();
        cx.release_owned(cx.owned().len() - scoped);
    }
}
