//! A walk over the values that a run holds: how large they are, and what they point to.

use std::sync::Arc;

use mliri_semantics::Word;
use rustc_hash::FxHashSet;

use super::{AllocationId, Pointer, Tag, Value};

#[derive(Default)]
pub struct Survey {
    /// Of everything visited. What several values share counts once.
    pub bytes: u64,
    /// The allocations to which nothing visited so far points.
    pub unreached: FxHashSet<AllocationId>,
    /// The tags of the pointers visited so far, if they are wanted.
    pub tags: Option<FxHashSet<Tag>>,
    /// The addresses of the shared parts that have been counted.
    counted: FxHashSet<usize>,
}

impl Survey {
    /// Finds out which of these allocations nothing points to.
    pub fn looking_for(allocations: impl Iterator<Item = AllocationId>) -> Self {
        Self {
            unreached: allocations.collect(),
            ..Self::default()
        }
    }

    pub fn for_tags() -> Self {
        Self {
            tags: Some(FxHashSet::default()),
            ..Self::default()
        }
    }

    pub fn visit_pointer(&mut self, pointer: Pointer) {
        if let Some(tags) = self.tags.as_mut().filter(|_| pointer.tag() != Tag::NONE) {
            tags.insert(pointer.tag());
        }
        if let Some(id) = pointer.allocation() {
            self.unreached.remove(&id);
        }
    }

    /// A slot does not know its type, so each is taken for a pointer. That can only keep an
    /// allocation for longer.
    pub fn visit_frames(&mut self, slots: &[Word], shared: &[Option<Value>]) {
        self.bytes += (size_of_val(slots) + size_of_val(shared)) as u64;
        if !self.unreached.is_empty() || self.tags.is_some() {
            for &slot in slots {
                self.visit_pointer(Pointer(slot));
            }
        }
        for value in shared.iter().flatten() {
            self.visit(value);
        }
    }

    pub fn visit(&mut self, value: &Value) {
        match value {
            Value::Number(number) if number.width() > 64 => {
                self.bytes += u64::from(number.width() / 8);
            }
            Value::Pointer(pointer) => self.visit_pointer(*pointer),
            Value::MemRef(memref) => self.visit_pointer(memref.base),
            Value::Fields(fields) if self.is_new(fields) => {
                self.bytes += size_of_val(&fields[..]) as u64;
                fields.iter().for_each(|field| self.visit(field));
            }
            Value::Tensor(tensor) if self.is_new(tensor) => {
                self.bytes += tensor.size_in_bytes() as u64;
                tensor.for_each_part(|part| self.visit(part));
            }
            _ => {}
        }
    }

    fn is_new<T>(&mut self, part: &Arc<T>) -> bool {
        Arc::strong_count(part) == 1 || self.counted.insert(Arc::as_ptr(part).addr())
    }
}
