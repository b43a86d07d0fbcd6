//! Bytes that were promised to keep their value. A write that leaves them as they are is no fault,
//! so a write is judged once it has been made.
//!
//! Reads of such an allocation stay on the quick path.

use std::ops::Range;

use mliri_ir::OpId;

use super::Access;
use crate::allocation::ranges::ByteSet;
use crate::stop::{Action, Fault, Result};

/// Names the bytes that are invariant for one reason, and so cease to be together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvariantId(pub u64);

impl InvariantId {
    /// They are invariant until their object's lifetime ends.
    pub const LASTING: Self = Self(0);
}

/// The invariant bytes of one allocation, by their offsets.
pub(crate) type InvariantBytes = Vec<(InvariantId, ByteSet)>;

/// Invariant bytes that a write is about to replace.
#[derive(Clone)]
struct Endangered {
    offsets: Range<usize>,
    old_bytes: Vec<u8>,
    promiser: Option<OpId>,
}

#[derive(Clone, Default)]
pub(crate) struct Invariants {
    /// Of the write that is under way.
    endangered: Vec<Endangered>,
    /// How many ids there have been.
    pub issued: u64,
}

impl Invariants {
    /// `contents` are the allocation's bytes before the access.
    pub fn note(&mut self, access: &Access, invariant: &InvariantBytes, contents: &[u8]) {
        self.endangered.clear();
        if access.action != Action::Write {
            return;
        }
        for (_, set) in invariant {
            let mut rest = access.offset..access.offset + access.size;
            while let Some((offsets, promiser)) = set.first_part_of(&rest) {
                rest.start = offsets.end;
                let offsets = offsets.start as usize..offsets.end as usize;
                self.endangered.push(Endangered {
                    old_bytes: contents[offsets.clone()].to_vec(),
                    offsets,
                    promiser,
                });
            }
        }
    }

    #[inline(always)]
    pub fn has_write_to_judge(&self) -> bool {
        !self.endangered.is_empty()
    }

    /// `contents` are the allocation's bytes after the write. A write that is refused is undone, so
    /// that it is refused again if it is made again.
    #[cold]
    pub fn settle(&mut self, contents: &mut [u8]) -> Result<()> {
        let mut verdict = Ok(());
        for bytes in self.endangered.drain(..) {
            let new_bytes = &mut contents[bytes.offsets];
            if *new_bytes != bytes.old_bytes {
                new_bytes.copy_from_slice(&bytes.old_bytes);
                let promiser = bytes.promiser;
                verdict = Err(Fault::InvariantChanged { promiser }.into());
            }
        }
        verdict
    }
}
