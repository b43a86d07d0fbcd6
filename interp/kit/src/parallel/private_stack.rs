//! A stack of which each iteration has a copy, although it was allocated before the loop.

use mliri_machine::memory::{Kind, Request};
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_machine::{OpContext, Owned};

/// One stack allocation, and a copy of what it held before the loop.
#[derive(Clone, Copy)]
struct Saved {
    original: Pointer,
    copy: Pointer,
    size: u64,
}

/// The iterations run one after another, so they can share the allocations if each finds them as
/// they were before the loop.
#[derive(Clone, Default)]
pub(super) struct PrivateStack(Vec<Saved>);

impl PrivateStack {
    /// Copies the stack allocations of the running frame.
    pub fn save(cx: &mut OpContext<'_>) -> Result<Self> {
        let mut saved = Vec::new();
        for owned in cx.owned().to_vec() {
            let Owned::Allocation(id) = owned else {
                continue;
            };
            let extent = cx.memory.extent(Pointer::new(0, id));
            let Some(extent) = extent.filter(|extent| extent.kind == Kind::Stack) else {
                continue;
            };
            let size = extent.size;
            let original = Pointer::new(extent.base, id);
            let copy = cx.memory.allocate(Request::new(Kind::Stack, size, 1))?;
            cx.memory.copy(copy, original, size)?;
            saved.push(Saved {
                original,
                copy,
                size,
            });
        }
        Ok(Self(saved))
    }

    /// Undoes what an iteration has written.
    pub fn restore(&self, cx: &mut OpContext<'_>) -> Result<()> {
        for saved in &self.0 {
            cx.memory.copy(saved.original, saved.copy, saved.size)?;
        }
        Ok(())
    }

    pub fn release(&mut self, cx: &mut OpContext<'_>) {
        for copy in self.0.drain(..).filter_map(|saved| saved.copy.allocation()) {
            cx.memory.release(copy);
        }
    }
}
