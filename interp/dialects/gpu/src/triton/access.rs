//! The memory that the lanes of a tensor access. Lanes at consecutive addresses are one access.

use std::ops::Range;

use mliri_ir::Type;
use mliri_kit::shape::indices_at;
use mliri_machine::OpContext;
use mliri_machine::memory::{Action, Span};
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::Atomic;
use mliri_machine::value::{
    Addresses, AllocationId, Fill, Pointer, Shape, Tensor, Value, lane_count,
};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::pointers::size_of_element;
use super::{lanes_of, overflow};
use crate::hardware::register_bits;

/// The lanes that an op accesses, and where.
pub(super) struct Places<'t> {
    shape: Shape,
    element: &'t Type,
    /// The bytes in one element.
    size: u64,
    spans: Vec<Span>,
    /// The operand of the running op that the addresses come from, if one has them.
    pointers: Option<Operand>,
}

/// The bytes that an op has accessed.
#[derive(Clone)]
pub(super) struct Footprint {
    /// The bytes in one element.
    size: u64,
    spans: Vec<Span>,
}

impl Footprint {
    /// Each run of adjacent bytes, with its allocation.
    pub fn runs(&self) -> impl Iterator<Item = (Option<AllocationId>, Range<u64>)> {
        let spans = self.spans.iter();
        spans.map(|span| (span.start.allocation(), span.bytes(self.size)))
    }

    /// Each lane, with its bytes.
    pub fn lanes(&self) -> impl Iterator<Item = (usize, Range<u64>)> {
        self.spans.iter().flat_map(|span| {
            let addresses = span.bytes(self.size).step_by(self.size as usize);
            let bytes = addresses.map(|address| address..address.saturating_add(self.size));
            span.lanes.clone().zip(bytes)
        })
    }
}

/// Names the lane that a fault is about.
pub(super) fn in_lane(stop: Stop, shape: &[usize], lane: usize) -> Stop {
    if shape.is_empty() {
        stop
    } else {
        stop.with_note(None, format!("in lane {:?}", indices_at(shape, lane)))
    }
}

/// One byte for each lane, which must be well defined.
pub(super) fn enabled_lanes(mask: &Value, what: &str) -> Result<Vec<u8>> {
    let mask = lanes_of(mask);
    if let Some(lanes) = mask.spread_out()?.packed::<u8>() {
        return Ok(lanes.to_vec());
    }
    let bit = |lane| {
        mask.get(lane)
            .to_bool(what)
            .map(u8::from)
            .map_err(|stop| in_lane(stop, mask.shape(), lane))
    };
    (0..mask.len()).map(bit).collect()
}

/// As [`enabled_lanes`], for an operand that the op may lack. `None` enables all lanes.
pub(super) fn read_mask(cx: &OpContext<'_>, mask: Option<Operand>) -> Result<Option<Vec<u8>>> {
    let Some(mask) = mask else { return Ok(None) };
    let mask = cx.read(mask)?;
    let lane = mask.tensor().ok().and_then(Tensor::as_splat);
    if lane.is_some_and(|lane| lane.to_bool("the mask").unwrap_or(false)) {
        return Ok(None);
    }
    enabled_lanes(&mask, "the mask").map(Some)
}

/// The ranges of lanes in which every byte of the mask is set.
fn enabled_ranges(mask: Option<&[u8]>, len: usize) -> Vec<Range<usize>> {
    let Some(mask) = mask.filter(|mask| mask.contains(&0)) else {
        return std::iter::once(0..len).collect();
    };
    let mut ranges = Vec::new();
    let mut start = 0;
    for alike in mask.chunk_by(PartialEq::eq) {
        if alike[0] != 0 {
            ranges.push(start..start + alike.len());
        }
        start += alike.len();
    }
    ranges
}

fn spans_of_adjacent(addresses: &Addresses, enabled: Vec<Range<usize>>, size: u64) -> Vec<Span> {
    let run_ends = addresses.run_ends(size);
    let mut spans = Vec::with_capacity(run_ends.len());
    let mut run = 0;
    for mut lanes in enabled {
        while !lanes.is_empty() {
            while run_ends[run] <= lanes.start {
                run += 1;
            }
            let end = run_ends[run].min(lanes.end);
            spans.push(Span {
                start: addresses.get(lanes.start),
                lanes: lanes.start..end,
            });
            lanes.start = end;
        }
    }
    spans
}

fn spans_of_one_lane(pointers: &Tensor, enabled: Vec<Range<usize>>) -> Result<Vec<Span>> {
    let span = |lane: usize| {
        Ok(Span {
            start: pointers.get(lane).pointer()?,
            lanes: lane..lane + 1,
        })
    };
    enabled.into_iter().flatten().map(span).collect()
}

impl<'t> Places<'t> {
    pub fn new(pointers: &Tensor, mask: Option<&[u8]>, element: &'t Type) -> Result<Self> {
        let size = size_of_element(element);
        let enabled = enabled_ranges(mask, pointers.len());
        let spans = match pointers.addresses() {
            Some(addresses) => spans_of_adjacent(&addresses, enabled, size),
            None => spans_of_one_lane(pointers, enabled)?,
        };
        Ok(Self::of_spans(pointers.shape().into(), element, spans))
    }

    /// Of a tile whose elements lie in row-major order from `start` on.
    pub fn dense(start: Pointer, shape: Shape, element: &'t Type) -> Self {
        let lanes = 0..lane_count(&shape);
        Self::of_spans(shape, element, vec![Span { start, lanes }])
    }

    fn of_spans(shape: Shape, element: &'t Type, spans: Vec<Span>) -> Self {
        Self {
            shape,
            element,
            size: size_of_element(element),
            spans,
            pointers: None,
        }
    }

    /// The places of an operand that is a pointer or a tensor of them.
    pub fn masked(
        cx: &OpContext<'_>,
        pointers: Operand,
        mask: Option<Operand>,
        element: &'t Type,
    ) -> Result<Self> {
        let mask = read_mask(cx, mask)?;
        Ok(Self {
            pointers: Some(pointers),
            ..Self::new(&lanes_of(&cx.read(pointers)?), mask.as_deref(), element)?
        })
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn footprint(&self) -> Footprint {
        Footprint {
            size: self.size,
            spans: self.spans.clone(),
        }
    }

    /// The enabled lanes whose addresses may not follow that of the lane before.
    pub fn first_lanes(&self) -> impl Iterator<Item = usize> {
        self.spans.iter().map(|span| span.lanes.start)
    }

    /// The pointer of a lane, if it is enabled.
    pub fn pointer(&self, lane: usize) -> Option<Pointer> {
        let span = self
            .spans
            .get(self.spans.partition_point(|span| span.lanes.end <= lane))?;
        let step = lane.checked_sub(span.lanes.start)?;
        Some(span.start.offset(step as i64 * self.size as i64))
    }

    /// Whether memory already has this value for a lane. No check sees the read.
    pub fn holds(&self, cx: &mut OpContext<'_>, lane: usize, value: &Value) -> bool {
        let bits = register_bits(value).ok().and_then(|bits| bits.to_u64());
        let bytes = self
            .pointer(lane)
            .and_then(|pointer| cx.memory.peek(pointer).ok());
        bits.zip(bytes).is_some_and(|(bits, bytes)| {
            bytes.starts_with(&bits.to_le_bytes()[..self.size.min(8) as usize])
        })
    }

    fn lanes_of_span(&self, span: &Span) -> impl Iterator<Item = (usize, Pointer)> + use<> {
        let Span { start, lanes } = span.clone();
        let size = self.size as i64;
        lanes
            .zip(0..)
            .map(move |(lane, step)| (lane, start.offset(step * size)))
    }

    fn lanes(&self) -> impl Iterator<Item = (usize, Pointer)> {
        self.spans.iter().flat_map(|span| self.lanes_of_span(span))
    }

    /// Visits each enabled lane, and names the one that fails.
    pub fn for_each(&self, mut visit: impl FnMut(usize, Pointer) -> Result<()>) -> Result<()> {
        self.lanes().try_for_each(|(lane, pointer)| {
            visit(lane, pointer).map_err(|stop| in_lane(stop, &self.shape, lane))
        })
    }

    /// The width of the elements, if memory holds them as a packed tensor does.
    fn packed_width(&self) -> Option<u32> {
        self.element
            .bit_width()
            .filter(|&width| u64::from(width) == 8 * self.size)
    }

    /// Makes one access for each span. A fault names the first lane that would fail alone.
    fn for_each_span(
        &self,
        cx: &mut OpContext<'_>,
        action: Action,
        mut access: impl FnMut(&mut OpContext<'_>, Pointer, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        for span in &self.spans {
            if !span.start.address().is_multiple_of(self.size) {
                self.probe_lanes(cx, span, action)?;
            }
            if let Err(stop) = access(cx, span.start, span.lanes.clone()) {
                self.probe_lanes(cx, span, action)?;
                return Err(stop);
            }
        }
        Ok(())
    }

    /// Checks the bounds and the alignment of each lane, and accesses none.
    fn probe_lanes(&self, cx: &mut OpContext<'_>, span: &Span, action: Action) -> Result<()> {
        self.lanes_of_span(span).try_for_each(|(lane, pointer)| {
            let probed = cx.memory.probe(pointer, self.size, self.size, action);
            probed.map_err(|stop| match self.pointers {
                Some(pointers) => {
                    let stop = in_lane(stop, &self.shape, lane);
                    overflow::explain(cx, stop, cx.view().value_of(pointers), lane)
                }
                None => in_lane(stop, &self.shape, lane),
            })
        })
    }

    /// The lanes that are not enabled come from `other`, and without it are undefined.
    pub fn load(&self, cx: &mut OpContext<'_>, other: Option<&Tensor>) -> Result<Tensor> {
        let other = self.before_load(cx, other)?;
        match self.packed_width() {
            Some(width) => self.load_spans(cx, width, &other),
            None => self.load_each_lane(cx, other),
        }
    }

    /// As [`Self::load`], with an atomic load for each lane.
    pub fn load_atomically(
        &self,
        cx: &mut OpContext<'_>,
        other: Option<&Tensor>,
        atomic: Atomic,
    ) -> Result<Tensor> {
        let mut loaded = self.before_load(cx, other)?;
        self.for_each(|lane, pointer| {
            loaded.set(lane, cx.atomic_load(pointer, self.element, atomic)?)
        })?;
        Ok(loaded)
    }

    fn before_load(&self, cx: &OpContext<'_>, other: Option<&Tensor>) -> Result<Tensor> {
        if let Some(other) = other {
            return Ok(other.clone());
        }
        let undef = Value::filled(self.element, Fill::Undef, cx.layout())?;
        Ok(Tensor::splat(&self.shape, undef))
    }

    fn load_each_lane(&self, cx: &mut OpContext<'_>, mut loaded: Tensor) -> Result<Tensor> {
        self.for_each(|lane, pointer| {
            let value = match self.element.bit_width() {
                Some(width) => {
                    let word = cx.memory.load_word(pointer, width, self.size)?;
                    Number::from_word(width, word).into()
                }
                None => cx.memory.load_pointer(pointer, self.size)?.into(),
            };
            loaded.set(lane, value)
        })?;
        Ok(loaded)
    }

    fn load_spans(&self, cx: &mut OpContext<'_>, width: u32, other: &Tensor) -> Result<Tensor> {
        // Spans are copied in bulk only into a packed tensor, which holds no undefined lane.
        let has_gaps = self.gaps(other.len()).any(|gap| !gap.is_empty());
        let starts_as_other = has_gaps && other.as_splat().is_some_and(Value::is_defined);
        let mut loaded = if starts_as_other {
            other.clone()
        } else {
            Tensor::zeros(&self.shape, width)?
        };
        loaded.spread()?;
        if cx
            .memory
            .admitted_load_spans(&self.spans, &mut loaded)
            .is_err()
        {
            self.load_each_span(cx, width, &mut loaded)?;
        }
        if has_gaps && !starts_as_other {
            for lane in self.gaps(loaded.len()).flatten() {
                loaded.set(lane, other.get(lane))?;
            }
        }
        Ok(loaded)
    }

    fn load_each_span(
        &self,
        cx: &mut OpContext<'_>,
        width: u32,
        loaded: &mut Tensor,
    ) -> Result<()> {
        self.for_each_span(cx, Action::Read, |cx, pointer, lanes| {
            cx.memory
                .load_lanes(pointer, width, loaded, lanes.clone())?;
            if loaded.packed_width().is_some() || loaded.get(lanes.start).is_defined() {
                return Ok(());
            }
            // A race spoils all of one access, and only some of its lanes may have one.
            lanes.zip(0..).try_for_each(|(lane, step)| {
                let pointer = pointer.offset(step * self.size as i64);
                cx.memory.load_lanes(pointer, width, loaded, lane..lane + 1)
            })
        })
    }

    /// The ranges of lanes before, between and after the spans.
    fn gaps(&self, lane_count: usize) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(0).chain(self.spans.iter().map(|span| span.lanes.end));
        let ends = self
            .spans
            .iter()
            .map(|span| span.lanes.start)
            .chain([lane_count]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    pub fn store(&self, cx: &mut OpContext<'_>, values: &Tensor) -> Result<()> {
        let values = values.spread_out()?;
        if let Some(width) = self.packed_width() {
            return self.for_each_span(cx, Action::Write, |cx, pointer, lanes| {
                cx.memory.store_lanes(pointer, width, &values, lanes)
            });
        }
        self.for_each(|lane, pointer| match values.get(lane) {
            Value::Number(number) => {
                let word = number.word().unwrap_or_default();
                cx.memory
                    .store_word(pointer, number.width(), self.size, word)
            }
            stored => cx
                .memory
                .store_pointer(pointer, self.size, stored.pointer()?),
        })
    }

    fn has_overlapping_spans(&self) -> bool {
        let mut ranges: Vec<_> = self
            .spans
            .iter()
            .map(|span| span.bytes(self.size))
            .collect();
        ranges.sort_unstable_by_key(|range| (range.start, range.end));
        ranges.windows(2).any(|pair| pair[0].end > pair[1].start)
    }

    /// Reports two lanes that store different values to one address. Which of them wins depends on
    /// the layout.
    pub fn collision(&self, values: &Tensor) -> Option<Stop> {
        if !self.has_overlapping_spans() {
            return None;
        }
        let mut writers = FxHashMap::default();
        let colliding = self.lanes().find_map(|(lane, pointer)| {
            let earlier = writers.insert(pointer.address(), lane)?;
            (values.get(earlier) != values.get(lane)).then_some([earlier, lane])
        })?;
        let [first, second] = colliding.map(|lane| indices_at(&self.shape, lane));
        let message =
            format!("lanes {first:?} and {second:?} store different values to one address");
        Some(Stop::ub(Ub::DataRace, message))
    }
}
