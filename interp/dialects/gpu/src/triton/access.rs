//! The memory that the lanes of a tensor access. Lanes at consecutive addresses are one access.

use std::ops::Range;

use mliri_ir::Type;
use mliri_kit::shape::indices_at;
use mliri_machine::OpContext;
use mliri_machine::memory::Action;
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Pointer, Shape, Tensor, Value};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::lanes_of;
use super::pointers::size_of_element;

/// Lanes at consecutive addresses.
#[derive(Clone)]
struct Span {
    /// The pointer of the first lane.
    start: Pointer,
    lanes: Range<usize>,
}

/// The lanes that an op accesses, and where.
pub(super) struct Places<'t> {
    shape: Shape,
    element: &'t Type,
    /// The bytes in one element.
    size: u64,
    spans: Vec<Span>,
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

/// As [`enabled_lanes`], for an operand that the op may lack.
pub(super) fn read_mask(cx: &OpContext<'_>, mask: Option<Operand>) -> Result<Option<Vec<u8>>> {
    mask.map(|mask| enabled_lanes(&cx.read(mask)?, "the mask"))
        .transpose()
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

impl<'t> Places<'t> {
    pub fn new(pointers: &Tensor, mask: Option<&[u8]>, element: &'t Type) -> Result<Self> {
        let size = size_of_element(element);
        let mut spans = Vec::new();
        let packed = pointers.addresses();
        for lanes in enabled_ranges(mask, pointers.len()) {
            let Some((origin, addresses)) = &packed else {
                for lane in lanes {
                    let start = pointers.get(lane).pointer()?;
                    spans.push(Span {
                        start,
                        lanes: lane..lane + 1,
                    });
                }
                continue;
            };
            let mut first = lanes.start;
            for adjacent in addresses[lanes].chunk_by(|one, next| one.wrapping_add(size) == *next) {
                let start = origin.with_address(adjacent[0]);
                spans.push(Span {
                    start,
                    lanes: first..first + adjacent.len(),
                });
                first += adjacent.len();
            }
        }
        Ok(Self {
            shape: pointers.shape().into(),
            element,
            size,
            spans,
        })
    }

    /// The places of an operand that is a pointer or a tensor of them.
    pub fn masked(
        cx: &OpContext<'_>,
        pointers: Operand,
        mask: Option<Operand>,
        element: &'t Type,
    ) -> Result<Self> {
        let mask = read_mask(cx, mask)?;
        Self::new(&lanes_of(&cx.read(pointers)?), mask.as_deref(), element)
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
            probed.map_err(|stop| in_lane(stop, &self.shape, lane))
        })
    }

    /// The lanes that are not enabled come from `other`, and without it are undefined.
    pub fn load(&self, cx: &mut OpContext<'_>, other: Option<&Tensor>) -> Result<Tensor> {
        let other = match other {
            Some(other) => other.clone(),
            None => {
                let undef = Value::filled(self.element, Fill::Undef, cx.layout())?;
                Tensor::splat(&self.shape, undef)
            }
        };
        match self.packed_width() {
            Some(width) => self.load_spans(cx, width, &other),
            None => self.load_each_lane(cx, other),
        }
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
        let starts_as_other = other.as_splat().is_some_and(Value::is_defined);
        let mut loaded = if starts_as_other {
            other.clone()
        } else {
            Tensor::zeros(&self.shape, width)?
        };
        self.for_each_span(cx, Action::Read, |cx, pointer, lanes| {
            cx.memory.load_lanes(pointer, width, &mut loaded, lanes)
        })?;
        if !starts_as_other {
            for lane in self.gaps(loaded.len()).flatten() {
                loaded.set(lane, other.get(lane))?;
            }
        }
        Ok(loaded)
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
        let bytes = |span: &Span| {
            let start = span.start.address();
            start..start.wrapping_add(span.lanes.len() as u64 * self.size)
        };
        let mut ranges: Vec<_> = self.spans.iter().map(bytes).collect();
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
