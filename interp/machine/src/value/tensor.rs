//! The lanes of a vector, tensor or array, in row-major order.

use std::borrow::Cow;

use mliri_semantics::{Number, Word};
use smallvec::SmallVec;

use super::lanes::{Lane, Packed, with_lane_type};
use super::{Addresses, Pointer, Value};
use crate::meter;
use crate::stop::{Result, Stop};

pub type Shape = SmallVec<[usize; 4]>;

/// The most lanes that one value may hold apart: numbers up to 64 bits, and anything else. A splat
/// has no limit.
const MAX_PACKED_LANES: usize = 1 << 28;
pub(super) const MAX_BOXED_LANES: usize = 1 << 24;

#[derive(Clone, Debug)]
enum Lanes {
    Splat(Value),
    Packed(Packed),
    Addresses(Addresses),
    Boxed(Vec<Value>),
}

#[derive(Debug)]
pub struct Tensor {
    shape: Shape,
    len: usize,
    lanes: Lanes,
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        meter::note_made(self.size_in_bytes());
        Self {
            shape: self.shape.clone(),
            len: self.len,
            lanes: self.lanes.clone(),
        }
    }
}

/// How many lanes a shape has. It saturates.
pub fn lane_count(shape: &[usize]) -> usize {
    shape
        .iter()
        .fold(1, |count, &extent| count.saturating_mul(extent))
}

fn within(len: usize, limit: usize) -> Result<usize> {
    if len > limit {
        return Err(Stop::limit(format!(
            "a value of {len} elements is over the size limit of {limit}"
        )));
    }
    Ok(len)
}

fn as_word(value: &Value) -> Option<(u32, Word)> {
    let Value::Number(number) = value else {
        return None;
    };
    Some((number.width(), number.word()?))
}

impl Tensor {
    /// Takes no memory until a lane is set.
    pub fn splat(shape: &[usize], lane: Value) -> Self {
        Self {
            shape: shape.into(),
            len: lane_count(shape),
            lanes: Lanes::Splat(lane),
        }
    }

    /// Calls `lane` for each row-major position in turn.
    pub fn from_fn(shape: &[usize], mut lane: impl FnMut(usize) -> Result<Value>) -> Result<Self> {
        let len = within(lane_count(shape), MAX_PACKED_LANES)?;
        if len == 0 {
            return Ok(Self {
                shape: shape.into(),
                len,
                lanes: Lanes::Boxed(Vec::new()),
            });
        }
        let mut tensor = Self::splat(shape, lane(0)?);
        tensor.spread()?;
        for index in 1..len {
            meter::check_at(index)?;
            tensor.set(index, lane(index)?)?;
        }
        Ok(tensor)
    }

    /// Of rank 1.
    pub fn from_values(lanes: &[Value]) -> Result<Self> {
        Self::from_fn(&[lanes.len()], |index| Ok(lanes[index].clone()))
    }

    /// A short vector from its slots.
    pub fn from_words(shape: &[usize], width: u32, words: &[Word]) -> Self {
        Self {
            shape: shape.into(),
            len: words.len(),
            lanes: Lanes::Packed(Packed::from_words(width, words)),
        }
    }

    /// A short vector or array of anything but numbers.
    pub(crate) fn from_boxed(shape: &[usize], lanes: Vec<Value>) -> Self {
        Self {
            shape: shape.into(),
            len: lanes.len(),
            lanes: Lanes::Boxed(lanes),
        }
    }

    /// Pointers with the provenance of `origin`, which is defined.
    pub fn from_addresses(shape: &[usize], origin: Pointer, addresses: Vec<u64>) -> Self {
        Self::of_pointers(shape, Addresses::new(origin, addresses))
    }

    pub fn of_pointers(shape: &[usize], addresses: Addresses) -> Self {
        Self {
            shape: shape.into(),
            len: addresses.count(),
            lanes: Lanes::Addresses(addresses),
        }
    }

    /// The inverse of [`Self::of_pointers`], if the lanes are defined pointers of one
    /// provenance.
    pub fn addresses(&self) -> Option<Addresses> {
        let pointer = |lane: &Value| {
            if let Value::Pointer(pointer) = lane {
                Some(*pointer)
            } else {
                None
            }
        };
        let (origin, addresses) = match &self.lanes {
            Lanes::Addresses(addresses) => return Some(addresses.clone()),
            Lanes::Splat(lane) if self.len <= MAX_BOXED_LANES => {
                (pointer(lane)?, vec![pointer(lane)?.address(); self.len])
            }
            Lanes::Boxed(lanes) => {
                let origin = pointer(lanes.first()?)?;
                let address = |lane| {
                    pointer(lane)
                        .filter(|candidate| candidate.0.meta == origin.0.meta)
                        .map(Pointer::address)
                };
                (origin, lanes.iter().map(address).collect::<Option<_>>()?)
            }
            _ => return None,
        };
        origin
            .is_defined()
            .then(|| Addresses::new(origin, addresses))
    }

    /// Defined zeros of at most 64 bits, to be filled through [`Self::packed_mut`] or
    /// [`Self::set`].
    pub fn zeros(shape: &[usize], width: u32) -> Result<Self> {
        let len = within(lane_count(shape), MAX_PACKED_LANES)?;
        Ok(Self {
            shape: shape.into(),
            len,
            lanes: Lanes::Packed(Packed::zeros(width, len)?),
        })
    }

    /// Defined numbers, whose bytes lie in `storage` as [`Self::packed`] gives them.
    pub(crate) fn from_storage(shape: &[usize], width: u32, storage: Vec<u64>) -> Result<Self> {
        let len = lane_count(shape);
        Ok(Self {
            shape: shape.into(),
            len,
            lanes: Lanes::Packed(Packed::from_storage(width, len, storage)?),
        })
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// What its lanes take, without whatever they hold in turn.
    pub fn size_in_bytes(&self) -> usize {
        match &self.lanes {
            Lanes::Splat(_) => 0,
            Lanes::Packed(packed) => Packed::size_in_bytes(packed.width, self.len),
            Lanes::Addresses(_) => self.len * size_of::<u64>(),
            Lanes::Boxed(lanes) => size_of_val(&lanes[..]),
        }
    }

    /// Visits the values that it holds whole, among which is a pointer of each provenance.
    pub(crate) fn for_each_part(&self, mut visit: impl FnMut(&Value)) {
        match &self.lanes {
            Lanes::Splat(lane) => visit(lane),
            Lanes::Packed(_) => {}
            Lanes::Addresses(addresses) => visit(&addresses.origin().into()),
            Lanes::Boxed(lanes) => lanes.iter().for_each(visit),
        }
    }

    /// The same lanes under another shape, which must have as many.
    pub fn reshape(&mut self, shape: &[usize]) -> Result<()> {
        if lane_count(shape) != self.len {
            return Err(Stop::invalid(format!(
                "{} elements do not fill the shape {shape:?}",
                self.len
            )));
        }
        self.shape = shape.into();
        Ok(())
    }

    /// The lane at a row-major position below `len`.
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        match &self.lanes {
            Lanes::Splat(lane) => lane.clone(),
            Lanes::Packed(packed) => Number::from_word(packed.width, packed.get(index)).into(),
            Lanes::Addresses(addresses) => addresses.get(index).into(),
            Lanes::Boxed(lanes) => lanes[index].clone(),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone {
        (0..self.len).map(|index| self.get(index))
    }

    #[inline]
    pub fn set(&mut self, index: usize, lane: Value) -> Result<()> {
        match (&mut self.lanes, as_word(&lane)) {
            (Lanes::Splat(all), _) if *all == lane => {}
            (Lanes::Splat(_), _) => return self.spread().and_then(|()| self.set(index, lane)),
            (Lanes::Packed(packed), Some((width, word))) if width == packed.width => {
                packed.set(index, word)
            }
            (Lanes::Packed(_), _) => {
                return Err(Stop::invalid("the elements of one value differ in type"));
            }
            (Lanes::Addresses(_), _) => {
                meter::reserve(self.len * size_of::<Value>())?;
                self.lanes = Lanes::Boxed(self.iter().collect());
                return self.set(index, lane);
            }
            (Lanes::Boxed(lanes), _) => lanes[index] = lane,
        }
        Ok(())
    }

    /// Changes a lane in place, so that a nested array or struct is not copied.
    pub fn update(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Value) -> Result<()>,
    ) -> Result<()> {
        if let Lanes::Boxed(lanes) = &mut self.lanes {
            return change(&mut lanes[index]);
        }
        let mut lane = self.get(index);
        change(&mut lane)?;
        self.set(index, lane)
    }

    /// Gives each lane of a splat its own storage.
    pub fn spread(&mut self) -> Result<()> {
        let Lanes::Splat(lane) = &self.lanes else {
            return Ok(());
        };
        self.lanes = match as_word(lane) {
            Some((width, word)) => Lanes::Packed(Packed::filled(
                width,
                within(self.len, MAX_PACKED_LANES)?,
                word,
            )?),
            None => {
                let len = within(self.len, MAX_BOXED_LANES)?;
                meter::reserve(len * size_of::<Value>())?;
                meter::spend(len)?;
                Lanes::Boxed(vec![lane.clone(); len])
            }
        };
        Ok(())
    }

    /// This tensor, or a copy of it that is no splat.
    pub fn spread_out(&self) -> Result<Cow<'_, Self>> {
        let mut tensor = Cow::Borrowed(self);
        if matches!(self.lanes, Lanes::Splat(_)) {
            tensor.to_mut().spread()?;
        }
        Ok(tensor)
    }

    /// A tensor whose lane `i` is this one's lane `source(i)`.
    pub fn gather(&self, shape: &[usize], mut source: impl FnMut(usize) -> usize) -> Result<Self> {
        match &self.lanes {
            Lanes::Splat(lane) => Ok(Self::splat(shape, lane.clone())),
            Lanes::Packed(packed) if packed.is_defined() => with_lane_type!(packed.width, L => {
                let mut result = Self::zeros(shape, packed.width)?;
                let from = packed.lanes::<L>();
                let to = result.packed_mut::<L>().unwrap_or_default();
                to.iter_mut().enumerate().for_each(|(index, lane)| *lane = from[source(index)]);
                Ok(result)
            }),
            Lanes::Addresses(addresses) => {
                let len = within(lane_count(shape), MAX_BOXED_LANES)?;
                Ok(Self::from_addresses(
                    shape,
                    addresses.origin(),
                    (0..len)
                        .map(|index| addresses.get(source(index)).address())
                        .collect(),
                ))
            }
            _ => Self::from_fn(shape, |index| Ok(self.get(source(index)))),
        }
    }

    /// The one lane of a value that was made as a splat and has lanes.
    pub fn as_splat(&self) -> Option<&Value> {
        match &self.lanes {
            Lanes::Splat(lane) if self.len > 0 => Some(lane),
            _ => None,
        }
    }

    /// Whether the lanes are packed numbers, all defined.
    pub fn is_packed(&self) -> bool {
        self.packed_width().is_some()
    }

    /// The width of the lanes, if they are packed numbers, all defined.
    pub fn packed_width(&self) -> Option<u32> {
        match &self.lanes {
            Lanes::Packed(packed) if packed.is_defined() => Some(packed.width),
            _ => None,
        }
    }

    fn is_packed_as<L: Lane>(&self) -> bool {
        self.packed_width()
            .is_some_and(|width| with_lane_type!(width, Own => size_of::<Own>() == size_of::<L>()))
    }

    /// The lanes, if they are all defined and `L` is their type: see `with_lane_type`.
    pub fn packed<L: Lane>(&self) -> Option<&[L]> {
        match &self.lanes {
            Lanes::Packed(packed) if self.is_packed_as::<L>() => Some(packed.lanes()),
            _ => None,
        }
    }

    /// Bits above the lanes' width must stay zero.
    pub fn packed_mut<L: Lane>(&mut self) -> Option<&mut [L]> {
        let matches = self.is_packed_as::<L>();
        match &mut self.lanes {
            Lanes::Packed(packed) if matches => Some(packed.lanes_mut()),
            _ => None,
        }
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        match (self.as_splat(), other.as_splat()) {
            _ if self.shape != other.shape => false,
            (Some(ours), Some(others)) => ours == others,
            _ if let Some(width) = self
                .packed_width()
                .filter(|&width| other.packed_width() == Some(width)) =>
            {
                with_lane_type!(width, L => self.packed::<L>() == other.packed::<L>())
            }
            _ => self.iter().eq(other.iter()),
        }
    }
}

impl Eq for Tensor {}
