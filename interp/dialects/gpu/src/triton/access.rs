//! Masked loads and stores. Lanes at consecutive addresses are one access.

use std::ops::Range;

use mliri_ir::Type;
use mliri_kit::shape::indices_at;
use mliri_machine::memory::Action;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Pointer, Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::pointers::size_of_element;
use super::{grouped_operand, lanes_of, optional_operand, value_of, windows};

pub(super) fn register(ops: &mut Ops) {
    ops.add("tt.load", load);
    ops.add("tt.store", store);
}

/// Lanes at consecutive addresses, and the pointer of the first.
type AdjacentLanes = (Pointer, Range<usize>);

/// The lanes that an op accesses, and where.
pub(super) struct Places<'t> {
    shape: Shape,
    element: &'t Type,
    size: u64,
    runs: Vec<AdjacentLanes>,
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

/// The ranges of lanes in which every byte of the mask is set.
fn enabled_ranges(mask: Option<&[u8]>, len: usize) -> Vec<Range<usize>> {
    let Some(mask) = mask.filter(|mask| mask.contains(&0)) else {
        return std::iter::once(0..len).collect();
    };
    let chunks = mask.chunk_by(PartialEq::eq).scan(0, |next, chunk| {
        let start = std::mem::replace(next, *next + chunk.len());
        Some((chunk[0] != 0).then_some(start..*next))
    });
    chunks.flatten().collect()
}

impl<'t> Places<'t> {
    pub fn new(pointers: &Tensor, mask: Option<&[u8]>, element: &'t Type) -> Result<Self> {
        let size = size_of_element(element);
        let mut runs = Vec::new();
        let packed = pointers.addresses();
        for lanes in enabled_ranges(mask, pointers.len()) {
            let Some((origin, addresses)) = &packed else {
                for lane in lanes {
                    runs.push((pointers.get(lane).pointer()?, lane..lane + 1));
                }
                continue;
            };
            let mut start = lanes.start;
            for run in addresses[lanes].chunk_by(|one, next| one.wrapping_add(size) == *next) {
                runs.push((origin.with_address(run[0]), start..start + run.len()));
                start += run.len();
            }
        }
        Ok(Self {
            shape: pointers.shape().into(),
            element,
            size,
            runs,
        })
    }

    /// Of an operand that is a pointer or a tensor of them.
    pub fn masked(pointers: &Value, mask: Option<Value>, element: &'t Type) -> Result<Self> {
        let mask = mask
            .map(|mask| enabled_lanes(&mask, "the mask"))
            .transpose()?;
        Self::new(&lanes_of(pointers), mask.as_deref(), element)
    }

    fn lanes_of_run(
        &self,
        (pointer, lanes): AdjacentLanes,
    ) -> impl Iterator<Item = (usize, Pointer)> + use<> {
        let size = self.size as i64;
        lanes
            .zip(0..)
            .map(move |(lane, step)| (lane, pointer.offset(step * size)))
    }

    fn lanes(&self) -> impl Iterator<Item = (usize, Pointer)> {
        self.runs
            .iter()
            .flat_map(|run| self.lanes_of_run(run.clone()))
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

    fn for_each_run(
        &self,
        cx: &mut OpContext<'_>,
        action: Action,
        mut access: impl FnMut(&mut OpContext<'_>, Pointer, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        for (pointer, lanes) in &self.runs {
            let is_aligned = pointer.address().is_multiple_of(self.size);
            let aligned = if is_aligned {
                Ok(())
            } else {
                cx.memory.probe(*pointer, self.size, self.size, action)
            };
            if let Err(stop) = aligned.and_then(|()| access(cx, *pointer, lanes.clone())) {
                let first_fault =
                    self.lanes_of_run((*pointer, lanes.clone()))
                        .find_map(|(lane, pointer)| {
                            Some(in_lane(
                                cx.memory
                                    .probe(pointer, self.size, self.size, action)
                                    .err()?,
                                &self.shape,
                                lane,
                            ))
                        });
                return Err(first_fault.unwrap_or(stop));
            }
        }
        Ok(())
    }

    /// The other lanes come from `other`, and without it are undefined.
    pub fn load(&self, cx: &mut OpContext<'_>, other: Option<&Tensor>) -> Result<Tensor> {
        let undef = || {
            Value::filled(self.element, Fill::Undef, cx.layout())
                .map(|lane| Tensor::splat(&self.shape, lane))
        };
        let other = other.map_or_else(undef, |other| Ok(other.clone()))?;
        let Some(width) = self.packed_width() else {
            let mut loaded = other;
            self.for_each(|lane, pointer| {
                let value = match self.element.bit_width() {
                    Some(width) => {
                        Number::from_word(width, cx.memory.load_word(pointer, width, self.size)?)
                            .into()
                    }
                    None => cx.memory.load_pointer(pointer, self.size)?.into(),
                };
                loaded.set(lane, value)
            })?;
            return Ok(loaded);
        };
        let is_padded = other.as_splat().is_some_and(Value::is_defined);
        let mut loaded = if is_padded {
            other.clone()
        } else {
            Tensor::zeros(&self.shape, width)?
        };
        self.for_each_run(cx, Action::Read, |cx, pointer, lanes| {
            cx.memory.load_lanes(pointer, width, &mut loaded, lanes)
        })?;
        if !is_padded {
            let ends = std::iter::once(0).chain(self.runs.iter().map(|(_, lanes)| lanes.end));
            let starts = self
                .runs
                .iter()
                .map(|(_, lanes)| lanes.start)
                .chain([loaded.len()]);
            ends.zip(starts)
                .flat_map(|(end, start)| end..start)
                .try_for_each(|lane| loaded.set(lane, other.get(lane)))?;
        }
        Ok(loaded)
    }

    pub fn store(&self, cx: &mut OpContext<'_>, values: &Tensor) -> Result<()> {
        let values = values.spread_out()?;
        match self.packed_width() {
            Some(width) => self.for_each_run(cx, Action::Write, |cx, pointer, lanes| {
                cx.memory.store_lanes(pointer, width, &values, lanes)
            }),
            None => self.for_each(|lane, pointer| match values.get(lane) {
                Value::Number(number) => cx.memory.store_word(
                    pointer,
                    number.width(),
                    self.size,
                    number.word().unwrap_or_default(),
                ),
                stored => cx
                    .memory
                    .store_pointer(pointer, self.size, stored.pointer()?),
            }),
        }
    }

    /// Two lanes that store different values to one address. Which of them wins depends on the
    /// layout.
    fn collision(&self, values: &Tensor) -> Option<Stop> {
        let bytes = |(pointer, lanes): &AdjacentLanes| {
            (
                pointer.address(),
                pointer
                    .address()
                    .wrapping_add(lanes.len() as u64 * self.size),
            )
        };
        let mut spans: Vec<_> = self.runs.iter().map(bytes).collect();
        spans.sort_unstable();
        if spans.windows(2).all(|pair| pair[0].1 <= pair[1].0) {
            return None;
        }
        let mut writers = FxHashMap::default();
        let (first, second) = self.lanes().find_map(|(lane, pointer)| {
            let earlier = writers.insert(pointer.address(), lane)?;
            (values.get(earlier) != values.get(lane)).then_some((earlier, lane))
        })?;
        let [first, second] = [first, second].map(|lane| indices_at(&self.shape, lane));
        Some(Stop::ub(
            Ub::DataRace,
            format!("lanes {first:?} and {second:?} store different values to one address"),
        ))
    }
}

fn is_block_pointer(ty: &Type) -> bool {
    ty.element().is_none() && !ty.is_address()
}

fn load(cx: &mut OpContext<'_>) -> Step {
    let ty = cx.result_type(0);
    if is_block_pointer(cx.operand_type(0)) {
        return windows::load_block(cx);
    }
    let other = grouped_operand(cx, 2)?;
    let places = Places::masked(&cx.operand(0)?, grouped_operand(cx, 1)?, ty.lane())?;
    Flow::result(value_of(
        places.load(cx, other.as_ref().map(lanes_of).as_deref())?,
        ty,
    ))
}

fn store(cx: &mut OpContext<'_>) -> Step {
    let values = cx.operand(1)?;
    let element = cx.operand_type(1).lane();
    let places = match is_block_pointer(cx.operand_type(0)) {
        true => windows::block_places(cx)?,
        false => Places::masked(&cx.operand(0)?, optional_operand(cx, 2)?, element)?,
    };
    let values = lanes_of(&values);
    places.store(cx, &values)?;
    places
        .collision(&values)
        .map_or(Ok(()), |collision| cx.warn(collision))?;
    Flow::done()
}
