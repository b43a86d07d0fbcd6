//! The bytes that a nest runs on. It stores only to copies, so one that declines midway has changed
//! nothing.

use std::ops::{Deref, Range};

use super::inputs::{Relocation, Source};
use super::nest::{Buffer, Counters, Nest, Touch, TouchKind, touches};
use crate::allocation::Action;
use crate::host::zeroed;
use crate::memory::{DeclaredTypes, Memory};
use crate::stop::{Attempt, decline_unless};
use crate::value::{Lane, Tensor, with_lane_type};

/// What a nest does to one buffer.
#[derive(Clone, Default)]
pub struct Footprint {
    /// From the first address that it accesses to the last. For a tensor, all of them.
    pub addresses: Range<i64>,
    pub effect: Effect,
    /// Whether it stores to every byte.
    is_covered: bool,
    pub types: DeclaredTypes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Effect {
    #[default]
    Reads,
    Updates,
    /// It stores to every byte and loads none, so what they held does not matter.
    Overwrites,
}

impl Footprint {
    pub fn len(&self) -> usize {
        (self.addresses.end - self.addresses.start) as usize
    }

    fn of(buffer: &Buffer, accesses: &[Touch], counters: &Counters) -> Self {
        let reached = |touch: &Touch| match (buffer, touch.kind) {
            (Buffer::Tensor { tensor, .. }, _) => {
                0..tensor.len() as i64 * i64::from(touch.place.size)
            }
            (Buffer::Memory { addresses, .. }, TouchKind::Gather) => addresses.clone(),
            (Buffer::Memory { .. }, _) => {
                counters.bytes_reached(touch.place.address, touch.place.size)
            }
        };
        let start = accesses.iter().map(|touch| reached(touch).start).min();
        let end = accesses.iter().map(|touch| reached(touch).end).max();
        let addresses = start.unwrap_or(0)..end.unwrap_or(0);
        let is_store = |touch: &Touch| touch.kind == TouchKind::Store;
        let stores: Vec<_> = accesses.iter().copied().filter(is_store).collect();
        let is_covered = !stores.is_empty()
            && adjacent_bytes(&stores, counters) == Some(addresses.end - addresses.start);
        let effect = if stores.is_empty() {
            Effect::Reads
        } else if is_covered && stores.len() == accesses.len() {
            Effect::Overwrites
        } else {
            Effect::Updates
        };
        Self {
            addresses,
            effect,
            is_covered,
            types: DeclaredTypes::default(),
        }
    }
}

/// How many bytes some accesses cover, if they plainly leave no gap. They must be in the order of
/// their addresses.
///
/// A run of adjacent bytes grows by each loop, and each group of accesses, that moves by its
/// length.
fn adjacent_bytes(accesses: &[Touch], counters: &Counters) -> Option<i64> {
    let first = accesses[0].place;
    let is_alike = |touch: &Touch| {
        touch.place.address.terms == first.address.terms && touch.place.size == first.size
    };
    let mut starts: Vec<_> = accesses
        .iter()
        .map(|touch| touch.place.address.constant)
        .collect();
    let mut terms: Vec<_> = counters.terms(first.address.terms).collect();
    let mut run = accesses
        .iter()
        .all(is_alike)
        .then_some(i64::from(first.size))?;
    while starts.len() > 1 || !terms.is_empty() {
        if let Some(position) = terms.iter().position(|term| term.factor.abs() == run) {
            run *= counters.count(terms.swap_remove(position).counter) as i64;
            continue;
        }
        let mut groups = starts.chunk_by(|one, next| one + run == *next).peekable();
        let len = groups
            .peek()
            .map(|group| group.len())
            .filter(|&len| len > 1)?;
        starts = groups
            .map(|group| (group.len() == len).then_some(group[0]))
            .collect::<Option<_>>()?;
        run *= len as i64;
    }
    Some(run)
}

/// For each buffer.
pub fn footprints(nest: &Nest) -> Vec<Footprint> {
    let mut footprints = vec![Footprint::default(); nest.buffers.len()];
    let mut accesses = Vec::new();
    touches(&nest.body, &mut accesses);
    accesses.sort_by_key(|touch| (touch.place.buffer, touch.place.address.constant));
    for of_buffer in accesses.chunk_by(|one, other| one.place.buffer == other.place.buffer) {
        let buffer = of_buffer[0].place.buffer.0;
        footprints[buffer] = Footprint::of(&nest.buffers[buffer], of_buffer, &nest.counters);
    }
    footprints
}

/// Bytes that are copied when they are first written.
pub enum Bytes<'a> {
    Borrowed(&'a [u8]),
    /// The words are aligned for any lane, so that a tensor can take them over.
    Owned {
        words: Vec<u64>,
        len: usize,
    },
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned { words, len } => &bytemuck::cast_slice(words)[..*len],
        }
    }
}

impl Bytes<'_> {
    fn zeros(len: usize) -> Attempt<Self> {
        let words = zeroed(len.div_ceil(8))?;
        Ok(Self::Owned { words, len })
    }

    #[inline]
    pub fn to_mut(&mut self) -> &mut [u8] {
        if let Self::Borrowed(bytes) = *self {
            let mut words = vec![0; bytes.len().div_ceil(8)];
            bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
            let len = bytes.len();
            *self = Self::Owned { words, len };
        }
        match self {
            Self::Owned { words, len } => &mut bytemuck::cast_slice_mut(words)[..*len],
            Self::Borrowed(_) => unreachable!("they were just copied"),
        }
    }

    /// It is `None` unless they are a copy.
    fn into_copy(self) -> Option<Bytes<'static>> {
        match self {
            Self::Borrowed(_) => None,
            Self::Owned { words, len } => Some(Bytes::Owned { words, len }),
        }
    }
}

/// The footprint of one buffer.
pub struct Staged<'a> {
    /// The address by which the nest knows the first byte.
    pub origin: i64,
    pub bytes: Bytes<'a>,
    /// A mask beside `bytes`. It is absent if every bit is defined.
    pub defined: Option<Bytes<'a>>,
}

fn is_all_ones(mask: &[u8]) -> bool {
    let is_full = |chunk: &[u8]| chunk.iter().fold(!0, |all, byte| all & byte) == !0;
    mask.chunks(1 << 10).all(is_full)
}

impl<'a> Staged<'a> {
    pub fn new(source: &'a Source, footprint: &Footprint, memory: &'a Memory) -> Attempt<Self> {
        let (bytes, defined) = match source {
            _ if footprint.effect == Effect::Overwrites || footprint.addresses.is_empty() => {
                if let Source::Memory(relocation) = source {
                    // A load of what the nest itself has stored may have been simplified away.
                    let span = memory.quick_span(relocation.meta, Action::Read)?;
                    decline_unless(span.admits(&(0..0), &footprint.types))?;
                }
                (Bytes::zeros(footprint.len())?, None)
            }
            Source::Tensor(tensor, width) => with_lane_type!(*width, L => of_tensor::<L>(tensor)?),
            Source::Memory(relocation) => of_memory(memory, *relocation, footprint)?,
        };
        Ok(Self {
            origin: footprint.addresses.start,
            bytes,
            defined,
        })
    }

    /// It is `None` unless the nest has stored to it.
    pub fn into_written(self, footprint: &Footprint) -> Option<Staged<'static>> {
        Some(Staged {
            origin: self.origin,
            bytes: self
                .bytes
                .into_copy()
                .filter(|_| footprint.effect != Effect::Reads)?,
            defined: self.defined.and_then(Bytes::into_copy),
        })
    }

    /// What the nest has made of `original`.
    pub fn into_tensor(self, original: &Tensor, width: u32) -> Attempt<Tensor> {
        let Bytes::Owned { words, len } = self.bytes else {
            return Ok(original.clone());
        };
        let mut tensor = Tensor::from_storage(original.shape(), width, words)?;
        if let Some(mask) = self.defined.as_deref().filter(|mask| !is_all_ones(mask)) {
            let of_lanes = mask.iter().step_by(len / tensor.len());
            for (position, _) in of_lanes.enumerate().filter(|&(_, &mask)| mask == 0) {
                tensor.set(position, original.get(position))?;
            }
        }
        Ok(tensor)
    }
}

/// Some bytes, and their mask unless all are defined.
type Contents<'a> = (Bytes<'a>, Option<Bytes<'a>>);

fn of_memory<'a>(
    memory: &'a Memory,
    relocation: Relocation,
    footprint: &Footprint,
) -> Attempt<Contents<'a>> {
    let span = memory.quick_span(relocation.meta, Action::Read)?;
    let start = (footprint.addresses.start + relocation.shift - span.addresses()?.start) as usize;
    let offsets = start..start + footprint.len();
    // The whole footprint is written back, also where the nest has stored nothing.
    let has_gaps = footprint.effect != Effect::Reads && !footprint.is_covered;
    decline_unless(!has_gaps || span.has_only_numbers(&offsets, footprint.types.writer()))?;
    decline_unless(span.admits(&offsets, &footprint.types))?;
    let mask = span.defined.get(offsets.clone());
    let mask = mask.filter(|mask| !is_all_ones(mask));
    Ok((
        Bytes::Borrowed(&span.bytes[offsets]),
        mask.map(Bytes::Borrowed),
    ))
}

fn of_tensor<L: Lane>(tensor: &Tensor) -> Attempt<Contents<'_>> {
    if let Some(lanes) = tensor.packed::<L>() {
        return Ok((Bytes::Borrowed(bytemuck::cast_slice(lanes)), None));
    }
    let len = tensor.len() * size_of::<L>();
    let mut bytes = Bytes::zeros(len)?;
    let lanes: &mut [L] = bytemuck::cast_slice_mut(bytes.to_mut());
    if let Some(splat) = tensor.as_splat() {
        let Some(bits) = splat.number()?.to_u64() else {
            return Ok((bytes, Some(Bytes::zeros(len)?)));
        };
        lanes.fill(L::truncate(bits));
        return Ok((bytes, None));
    }
    let mut mask = Bytes::zeros(len)?;
    let masks: &mut [L] = bytemuck::cast_slice_mut(mask.to_mut());
    for ((lane, mask), value) in lanes.iter_mut().zip(masks).zip(tensor.iter()) {
        if let Some(bits) = value.number()?.to_u64() {
            *lane = L::truncate(bits);
            *mask = L::truncate(!0);
        }
    }
    Ok((bytes, Some(mask)))
}
