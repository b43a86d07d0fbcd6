//! What a trace has assumed about the machine, so that it can serve again when its loop runs again.
//!
//! Every number that it read must be the same. A tensor need only have the same shape, unless the
//! trace looked into it. Pointers may have moved to other allocations, if all that have one
//! provenance have moved alike. The nest then goes on using the old addresses.

use std::ops::Range;
use std::sync::Arc;

use mliri_ir::ValueId;
use mliri_semantics::Word;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::nest::{Affine, Buffer, BufferId, MAX_MAGNITUDE, Nest};
use super::trace::MAX_TILE;
use crate::allocation::Action;
use crate::engine::machine::OpContext;
use crate::memory::DeclaredTypes;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::{Pointer, Shape, Tensor, Value, provenance};

/// What the tracer notes as it goes.
#[derive(Default)]
pub struct Observations {
    /// The tensors that it has read from the frame.
    pub tensors: Vec<(ValueId, Arc<Tensor>)>,
    /// The host's addresses of the tensors on whose lanes the trace depends.
    inspected: FxHashSet<usize>,
    /// The `meta` of each word that must not be taken for a pointer that can move.
    pub fixed: FxHashSet<u64>,
    /// The provenance and the action of each access.
    pub uses: Vec<(BufferId, u64, Action)>,
    /// Each address that must lie in its allocation, and how many bytes must follow it there. It is
    /// `None` if the address depends on data.
    pub in_bounds: Vec<(BufferId, Option<Affine>, u8)>,
    /// The types that the accesses to each buffer declare.
    pub types: FxHashMap<BufferId, DeclaredTypes>,
    /// The bits that the alignment of some access needs clear.
    pub misaligned: i64,
    /// Whether the trace depends on something else of the machine.
    pub is_for_one_run: bool,
}

impl Observations {
    pub fn inspect(&mut self, tensor: &Arc<Tensor>) {
        self.inspected.insert(Arc::as_ptr(tensor).addr());
    }
}

struct TensorInput {
    value: ValueId,
    shape: Shape,
    /// It is present if the trace depends on the lanes.
    contents: Option<Arc<Tensor>>,
    /// The first input that was this very tensor.
    twin: usize,
}

/// Where the bytes of a buffer come from.
enum Origin {
    Memory {
        uses: SmallVec<[(u64, Action); 2]>,
        /// The addresses that the allocation must have.
        reach: Range<i64>,
    },
    /// A position in [`Inputs::tensors`].
    Input(usize, u32),
    Constant(Arc<Tensor>, u32),
}

pub struct Inputs {
    /// The slots that the trace has read, with what they held.
    words: Vec<(usize, Word)>,
    fixed: FxHashSet<u64>,
    tensors: Vec<TensorInput>,
    /// For each buffer.
    origins: Vec<Origin>,
    misaligned: i64,
    /// Whether they may match again, and keep no large tensor alive.
    pub are_worth_keeping: bool,
}

/// How the pointers of one provenance have changed since the trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Relocation {
    pub meta: u64,
    /// What is added to an address.
    pub shift: i64,
}

/// The bytes of a buffer, in one run of a nest.
pub enum Source {
    Memory(Relocation),
    /// With the width of its lanes.
    Tensor(Arc<Tensor>, u32),
}

#[derive(Default)]
pub struct Binding {
    /// For each buffer.
    pub sources: Vec<Source>,
    /// By the `meta` that the trace knows.
    relocations: SmallVec<[(u64, Relocation); 8]>,
}

impl Binding {
    fn known_relocation(&self, meta: u64) -> Option<Relocation> {
        let entry = self.relocations.iter().find(|&&(old, _)| old == meta);
        entry.map(|&(_, relocation)| relocation)
    }

    fn relocation(&self, meta: u64) -> Relocation {
        let unmoved = Relocation { meta, shift: 0 };
        self.known_relocation(meta).unwrap_or(unmoved)
    }

    /// What a word of the trace stands for in this run.
    pub fn relocate(&self, word: Word) -> Word {
        let Relocation { meta, shift } = self.relocation(word.meta);
        let bits = word.bits.wrapping_add_signed(shift);
        Word { bits, meta }
    }
}

impl Inputs {
    /// The nest's counters must have been checked.
    pub fn new(words: Vec<(usize, Word)>, seen: Observations, nest: &Nest) -> Self {
        let position_of = |tensor: &Arc<Tensor>| {
            let mut inputs = seen.tensors.iter();
            inputs.position(|(_, input)| Arc::ptr_eq(input, tensor))
        };
        let input = |(value, tensor): &(ValueId, Arc<Tensor>)| {
            let is_inspected = seen.inspected.contains(&Arc::as_ptr(tensor).addr());
            TensorInput {
                value: *value,
                shape: tensor.shape().into(),
                contents: is_inspected.then(|| tensor.clone()),
                twin: position_of(tensor).unwrap_or_default(),
            }
        };
        let tensors: Vec<_> = seen.tensors.iter().map(input).collect();
        let origin = |(id, buffer): (BufferId, &Buffer)| match buffer {
            Buffer::Tensor { tensor, width } => match position_of(tensor) {
                Some(position) => Origin::Input(position, *width),
                None => Origin::Constant(tensor.clone(), *width),
            },
            Buffer::Memory { addresses, .. } => {
                let uses = seen.uses.iter().filter(|&&(buffer, ..)| buffer == id);
                let in_bounds = seen.in_bounds.iter().filter(|&&(buffer, ..)| buffer == id);
                let reached = in_bounds.map(|&(_, address, size)| match address {
                    Some(address) => nest.counters.bytes_reached(address, size),
                    None => addresses.clone(),
                });
                let hull = |one: Range<i64>, other: Range<i64>| {
                    one.start.min(other.start)..one.end.max(other.end)
                };
                Origin::Memory {
                    uses: uses.map(|&(_, meta, action)| (meta, action)).collect(),
                    reach: reached.reduce(hull).unwrap_or(addresses.clone()),
                }
            }
        };
        let is_small =
            |tensor: &Arc<Tensor>| tensor.as_splat().is_some() || tensor.len() <= MAX_TILE;
        let holds_little = tensors
            .iter()
            .flat_map(|input| &input.contents)
            .all(is_small);
        Self {
            words,
            origins: (0..).map(BufferId).zip(&nest.buffers).map(origin).collect(),
            tensors,
            misaligned: seen.misaligned,
            are_worth_keeping: holds_little && !seen.is_for_one_run,
            fixed: seen.fixed,
        }
    }

    /// Declines unless the running frame and the memory are as the trace has assumed.
    pub fn bind(&self, cx: &OpContext<'_>) -> Attempt<Binding> {
        let mut binding = Binding::default();
        let slots = cx.thread.frame_slots();
        for &(slot, old) in &self.words {
            self.bind_word(old, slots[slot], &mut binding)?;
        }
        let mut tensors: Vec<Arc<Tensor>> = Vec::new();
        for input in &self.tensors {
            let Some(Value::Tensor(tensor)) = cx.thread.read(input.value) else {
                return Err(Declined);
            };
            decline_unless(tensor.shape() == &input.shape[..])?;
            decline_unless(input.contents.as_ref().is_none_or(|old| *old == tensor))?;
            decline_unless(
                tensors
                    .get(input.twin)
                    .is_none_or(|twin| Arc::ptr_eq(twin, &tensor)),
            )?;
            tensors.push(tensor);
        }
        let mut allocations = SmallVec::<[_; 8]>::new();
        for origin in &self.origins {
            let source = match origin {
                Origin::Input(position, width) => {
                    Source::Tensor(tensors[*position].clone(), *width)
                }
                Origin::Constant(tensor, width) => Source::Tensor(tensor.clone(), *width),
                Origin::Memory { uses, reach } => {
                    let relocation = self.bind_memory(uses, reach, &binding, cx)?;
                    // The test for dependences has taken two buffers to be apart.
                    let allocation = Pointer::allocation_in(relocation.meta);
                    decline_unless(!allocations.contains(&allocation))?;
                    allocations.push(allocation);
                    Source::Memory(relocation)
                }
            };
            binding.sources.push(source);
        }
        Ok(binding)
    }

    #[inline]
    fn bind_word(&self, old: Word, new: Word, binding: &mut Binding) -> Attempt {
        let has_provenance =
            |word: Word| word.meta != 0 && word.meta & provenance::NOT_DEFINED == 0;
        if !has_provenance(old) || self.fixed.contains(&old.meta) {
            return decline_unless(old == new);
        }
        let relocation = Relocation {
            meta: new.meta,
            shift: new.bits.wrapping_sub(old.bits) as i64,
        };
        if let Some(known) = binding.known_relocation(old.meta) {
            return decline_unless(known == relocation);
        }
        binding.relocations.push((old.meta, relocation));
        decline_unless(
            has_provenance(new) && relocation.shift.unsigned_abs() < MAX_MAGNITUDE as u64,
        )
    }

    /// Every pointer by which a buffer was accessed must now lead into one allocation in the same
    /// way.
    fn bind_memory(
        &self,
        uses: &[(u64, Action)],
        reach: &Range<i64>,
        binding: &Binding,
        cx: &OpContext<'_>,
    ) -> Attempt<Relocation> {
        let first = binding.relocation(uses[0].0);
        decline_unless(first.shift & self.misaligned == 0)?;
        for &(meta, action) in uses {
            let Relocation { meta, shift } = binding.relocation(meta);
            let is_same_allocation =
                Pointer::allocation_in(meta) == Pointer::allocation_in(first.meta);
            decline_unless(shift == first.shift && is_same_allocation)?;
            let addresses = cx.memory.quick_span(meta, action)?.addresses()?;
            decline_unless(
                addresses.start <= reach.start + shift && reach.end + shift <= addresses.end,
            )?;
        }
        Ok(first)
    }
}
