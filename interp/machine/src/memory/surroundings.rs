//! What code outside the program may do with its memory. A comparison stands in for that code.

use super::{Kind, Memory};
use crate::allocation::State;
use crate::checks::Reader;
use crate::stop::{Action, Reason, Result, Ub};
use crate::value::{AllocationId, Pointer, Tag};

impl Memory {
    /// Makes a buffer of the caller's heap memory, which the program may free.
    pub fn hand_over(&mut self, id: AllocationId) {
        self.alter(id, |entry| entry.extent.kind = Kind::Heap);
    }

    /// Gives writable bytes to a global that another module defines.
    pub fn define_external(&mut self, global: Pointer) -> Result<()> {
        if let Some(id) = global.allocation() {
            self.alter(id, |entry| {
                entry.state = State::Live;
                entry.constant = false;
            });
        }
        self.commit(global, true)
    }

    /// Lets `look` read memory without any rule, such as `noalias`, seeing it.
    pub fn unobserved<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.checks.reader, Reader::Debugger);
        let seen = look(self);
        self.checks.reader = outer;
        seen
    }

    /// Whether a promise forbids the program to read through the pointer, as `nocapture` does once
    /// its call has ended.
    pub fn is_revoked(&mut self, pointer: Pointer) -> bool {
        if pointer.tag() == Tag::NONE {
            return false;
        }
        let outer = std::mem::replace(&mut self.checks.reader, Reader::Program);
        let read = self.locate(pointer, 1, 1, Action::Read);
        self.checks.reader = outer;
        read.is_err_and(|stop| stop.reason() == Reason::Undefined(Ub::Attribute))
    }

    /// The offsets at which an allocation holds a pointer that has provenance.
    pub fn stored_pointers(&self, id: AllocationId) -> Vec<u64> {
        self.entry(id)
            .map_or_else(Vec::new, |entry| entry.pointer_offsets())
    }
}
