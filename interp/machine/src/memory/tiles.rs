//! The fast path for a load of a tile, whose rows lie apart in one allocation.

use std::ops::Range;

use super::Memory;
use super::admitted::keyed;
use crate::allocation::Action;
use crate::checks::atomicity::Atomicity;
use crate::checks::{Access, Accessor, Reader};
use crate::meter;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::{Pointer, Tensor, with_lane_type};

/// Lanes of a tensor that lie at consecutive addresses.
#[derive(Clone)]
pub struct Span {
    /// The pointer of the first lane.
    pub start: Pointer,
    pub lanes: Range<usize>,
}

impl Span {
    /// Its addresses, if each lane has `size` bytes.
    #[inline]
    pub fn bytes(&self, size: u64) -> Range<u64> {
        let start = self.start.address();
        start..start.saturating_add(self.lanes.len() as u64 * size)
    }
}

impl Memory {
    /// As [`Self::load_lanes`] for each span, where the lanes are aligned numbers of whole bytes.
    /// If it declines, the race detector may have recorded some of the spans.
    pub fn admitted_load_spans(&mut self, spans: &[Span], tensor: &mut Tensor) -> Attempt {
        let is_plain = self.atomicity == Atomicity::Plain && self.checks.reader == Reader::Program;
        decline_unless(is_plain && meter::allows_shortcuts())?;
        let width = tensor.packed_width().ok_or(Declined)?;
        let size = u64::from(width / 8);
        let pointer = spans.first().ok_or(Declined)?.start;
        let entry = keyed(&mut self.table, pointer.0.meta, Action::Read)?;
        decline_unless(self.checks.leave_to_race_detector(&entry.shadows))?;
        decline_unless(matches!(width, 8 | 16 | 32 | 64) && entry.holds_packed(width))?;

        let target: &mut [u8] = with_lane_type!(width, L => bytemuck::cast_slice_mut(tensor.packed_mut::<L>().ok_or(Declined)?));
        let base = entry.extent.base;
        let offsets_of = |span: &Span| {
            let Range { start, end } = span.bytes(size);
            start.wrapping_sub(base) as usize..end.wrapping_sub(base) as usize
        };
        // The bits that the bounds of any span have, which tell how finely they divide memory.
        let mut bounds = 0;
        for span in spans {
            let is_aligned = span.start.address() & (size - 1) == 0;
            decline_unless(span.start.0.meta == pointer.0.meta && is_aligned)?;
            let offsets = offsets_of(span);
            let source = entry.bytes.get(offsets.clone()).ok_or(Declined)?;
            decline_unless(entry.is_defined(&offsets))?;
            target[span.lanes.start * size as usize..][..source.len()].copy_from_slice(source);
            bounds |= offsets.start;
            if offsets.end < entry.bytes.len() {
                bounds |= offsets.end;
            }
        }

        let first = offsets_of(&spans[0]);
        let access = Access {
            accessor: Accessor {
                thread: self.checks.races.current.thread,
                agent: self.agent,
            },
            op: self.op,
            action: Action::Read,
            atomicity: Atomicity::Plain,
            pointer,
            allocation: entry.id,
            extent: entry.extent,
            is_constant: entry.constant,
            offset: first.start as u64,
            size: first.len() as u64,
        };
        let ranges = spans.iter().map(offsets_of);
        let shadow = &mut entry.shadows.races;
        self.checks
            .races
            .admit_reads(&access, bounds, ranges, shadow)
    }
}
