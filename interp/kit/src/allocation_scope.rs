//! Regions that end the stack allocations made in them.

use mliri_machine::value::Pointer;
use mliri_machine::{OpContext, Owned};

/// The body of a loop with the trait `AutomaticAllocationScope`: what `memref.alloca` gave in it
/// ends with it.
#[derive(Clone, Copy)]
pub struct AllocationScope {
    /// How many things the frame owned when the scope was opened.
    owned_outside: usize,
}

impl AllocationScope {
    pub fn open(cx: &OpContext<'_>) -> Self {
        Self {
            owned_outside: cx.owned().len(),
        }
    }

    /// Ends what `memref.alloca` has given since the scope was opened. An `llvm.alloca` lasts until
    /// its function returns, and so keeps alive what lies under it on the stack.
    pub fn end_iteration(self, cx: &mut OpContext<'_>) {
        let newest_first = cx.owned().iter().skip(self.owned_outside).rev();
        let scoped_count = newest_first
            .take_while(|owned| is_memref_alloca(cx, owned))
            .count();
        cx.release_owned(cx.owned().len() - scoped_count);
    }
}

fn is_memref_alloca(cx: &OpContext<'_>, owned: &Owned) -> bool {
    let Owned::Allocation(id) = *owned else {
        return false;
    };
    let extent = cx.memory.extent(Pointer::new(0, id));
    let origin = extent.and_then(|extent| extent.origin);
    origin.is_some_and(|op| cx.program().module().op(op).name() == "memref.alloca")
}
