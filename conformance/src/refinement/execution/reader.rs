//! Turning values, and the memory that they reach, into parts that do not depend on where any
//! object lies.

use std::collections::VecDeque;
use std::sync::Arc;

use mliri_interp::{
    AllocationId, Extent, Kind, NO_OP, OpContext, Pointer, Result, Shape, Stop, Tensor, Value,
    lane_count,
};
use mliri_semantics::{Cause, Number, Poison};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::observation::{FREED, Part, Parts, Place, Scalars};
use crate::refinement::leaves::{self, Leaf, Pattern};

/// A splat can have any number of elements, and each is compared.
const MAX_ELEMENTS: usize = 1 << 28;

/// A copy of a `nocapture` argument is of no use once the call has ended.
const UNCAPTURED: Poison = Poison {
    cause: Cause::DeadAfterCall,
    op: NO_OP,
};

/// The objects that both runs know by the same name.
#[derive(Clone, Default)]
pub(crate) struct Objects {
    /// The caller's buffers, in order, and then those that events have returned.
    pub buffers: Vec<AllocationId>,
    /// Those of the interface.
    pub symbols: Option<Arc<[String]>>,
}

impl Objects {
    fn number_of(&self, cx: &OpContext<'_>, pointer: Pointer, extent: Extent) -> u64 {
        let is_it = |&id: &AllocationId| Some(id) == pointer.allocation();
        if let Some(index) = self.buffers.iter().position(is_it) {
            return Leaf::FIRST_BUFFER + index as u64;
        }
        let symbol = || {
            let is_symbol = matches!(extent.kind, Kind::Global | Kind::Code);
            let definition = cx
                .program()
                .module()
                .op(extent.origin.filter(|_| is_symbol)?);
            let name = definition.symbol_name()?;
            let symbols = self.symbols.as_ref()?;
            symbols.binary_search_by(|known| (**known).cmp(name)).ok()
        };
        symbol().map_or(Leaf::OWN_OBJECT, |index| Leaf::FIRST_SYMBOL + index as u64)
    }
}

/// Which pointers lead to memory that is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Following {
    None,
    /// The caller's buffers and the public globals are compared anyway.
    OwnObjects,
    All,
}

pub(crate) struct Reader<'a, 'p> {
    pub cx: &'a mut OpContext<'p>,
    pub objects: &'a Objects,
    pub parts: &'a mut Parts,
    pub following: Following,
}

impl Reader<'_, '_> {
    /// Adds a value that is no tensor, and the memory that it reaches.
    pub fn add_value(&mut self, place: Place, value: &Value, pattern: &Pattern) {
        let scalars = match value {
            Value::Number(number) => Scalars::Few(smallvec![number.clone()]),
            _ => self.flatten(place, value),
        };
        self.parts.push(Part {
            place,
            shape: Shape::new(),
            pattern: pattern.clone(),
            scalars,
        });
    }

    /// Adds a tensor, or the elements of a buffer.
    pub fn add_elements(&mut self, place: Place, value: Value, pattern: &Pattern) -> Result<()> {
        let tensor = value.tensor()?;
        let shape: Shape = tensor.shape().into();
        if lane_count(&shape) > MAX_ELEMENTS {
            let message = format!("a result has more than {MAX_ELEMENTS} elements to compare");
            return Err(Stop::limit(message));
        }
        let first = tensor.iter().next();
        let scalars = match first {
            Some(Value::Number(_)) => Scalars::Lanes(value),
            _ => self.flatten(place, &value),
        };
        self.parts.push(Part {
            place,
            shape,
            pattern: pattern.clone(),
            scalars,
        });
        Ok(())
    }

    pub fn add_freed(&mut self, place: Place, shape: Shape, pattern: &Pattern) {
        self.parts.push(Part {
            place,
            shape,
            pattern: pattern.clone(),
            scalars: Scalars::Freed,
        });
    }

    fn flatten(&mut self, place: Place, value: &Value) -> Scalars {
        let mut numbers = SmallVec::new();
        let mut pending = Vec::new();
        leaves::flatten(value, &mut |leaf| {
            let number = match leaf {
                Value::Number(number) => number.clone(),
                Value::Pointer(pointer) => {
                    pending.push((place.behind(numbers.len() as u64), *pointer));
                    self.locate(*pointer)
                }
                _ => Number::undef(Leaf::Pointer.width()),
            };
            numbers.push(number);
        });
        self.follow(pending, u64::MAX);
        Scalars::Few(numbers)
    }

    /// A pointer as an object and an offset.
    fn locate(&mut self, pointer: Pointer) -> Number {
        let width = Leaf::Pointer.width();
        if let Some(poison) = pointer.as_poison() {
            return Number::poison(width, poison);
        }
        if !pointer.is_defined() {
            return Number::undef(width);
        }
        let pointer = self.cx.memory().resolve(pointer);
        if self.following == Following::OwnObjects && self.is_uncaptured(pointer) {
            return Number::poison(width, UNCAPTURED);
        }
        let (object, base) = match self.cx.memory().extent(pointer) {
            Some(extent) => (
                self.objects.number_of(self.cx, pointer, extent),
                extent.base,
            ),
            None if pointer.allocation().is_some() => return Number::poison(width, FREED),
            None => (Leaf::NO_OBJECT, 0),
        };
        let offset = pointer.address().wrapping_sub(base);
        Number::from_u128(width, u128::from(object) << 64 | u128::from(offset))
    }

    /// Whether it is a copy of a `nocapture` argument. The start of its object is asked, since the
    /// pointer itself may lie past the end.
    fn is_uncaptured(&mut self, pointer: Pointer) -> bool {
        let memory = self.cx.memory();
        memory.extent(pointer).is_some_and(|extent| {
            let distance = extent.base.wrapping_sub(pointer.address());
            memory.is_revoked(pointer.offset(distance as i64))
        })
    }

    /// A pointer in memory as 64 bits that stand for its object and its offset.
    fn locate_in_word(&mut self, pointer: Pointer) -> Number {
        match self.locate(pointer).to_u128() {
            Some(bits) => {
                let object = (bits >> 64) as u64;
                Number::from_u64(64, object.rotate_right(24) ^ bits as u64)
            }
            None => Number::poison(64, FREED),
        }
    }

    /// The pointers that lie in an allocation, each with its own address.
    fn pointers_in(&mut self, inside: Pointer) -> Vec<(Pointer, Pointer)> {
        let memory = self.cx.memory();
        let (Some(id), Some(extent)) = (inside.allocation(), memory.extent(inside)) else {
            return Vec::new();
        };
        let offsets = memory.stored_pointers(id).into_iter();
        let addresses = offsets.map(|offset| Pointer::new(extent.base + offset, id));
        let load = |address| {
            let pointer = memory.unobserved(|memory| memory.load_pointer(address, 1));
            Some((address, pointer.ok()?))
        };
        addresses.filter_map(load).collect()
    }

    /// Adds the memory that is reached from a buffer whose elements are numbers. Gives the pointers
    /// that lie in it all the same, as their addresses and the words to compare in their places.
    pub fn follow_buffer(&mut self, place: Place, start: Pointer) -> Vec<(Pointer, Number)> {
        let stored = self.pointers_in(start);
        let pending = stored.iter().map(|&(address, pointer)| {
            let offset = address.address().wrapping_sub(start.address());
            (place.behind(offset), pointer)
        });
        self.follow(pending.collect(), u64::MAX);
        let words = stored.into_iter();
        words
            .map(|(address, pointer)| (address, self.locate_in_word(pointer)))
            .collect()
    }

    /// Adds up to `limit` bytes behind each pointer at its place, and all that those reach.
    pub fn follow(&mut self, pending: Vec<(Place, Pointer)>, limit: u64) {
        let mut pending = VecDeque::from(pending);
        // For each allocation, the address from which on it has been read.
        let mut covered = FxHashMap::default();
        while let Some((place, pointer)) = pending.pop_front() {
            let pointer = self.cx.memory().resolve(pointer);
            let Some(rest) = self.length_behind(pointer) else {
                continue;
            };
            let end = covered
                .entry(pointer.allocation())
                .or_insert(pointer.address() + rest);
            let length = end.saturating_sub(pointer.address()).min(limit);
            *end = pointer.address().min(*end);
            let Some(Ok(mut bytes)) = (length > 0).then(|| self.bytes_at(pointer, length)) else {
                continue;
            };
            for (address, stored) in self.pointers_in(pointer) {
                let offset = address.address().wrapping_sub(pointer.address());
                if offset >= length {
                    continue;
                }
                let word = self.locate_in_word(stored);
                for byte in 0..u64::from(word.width() / 8).min(length - offset) {
                    _ = bytes.set(
                        (offset + byte) as usize,
                        word.extract(8 * byte as u32, 8).into(),
                    );
                }
                pending.push_back((place.behind(offset), stored));
            }
            self.parts.push(Part {
                place,
                shape: bytes.shape().into(),
                pattern: smallvec![Leaf::Integer(8)],
                scalars: Scalars::Lanes(bytes.into()),
            });
        }
    }

    /// How many bytes of its object follow a pointer, if it is one to follow.
    fn length_behind(&mut self, pointer: Pointer) -> Option<u64> {
        let extent = self.cx.memory().extent(pointer)?;
        let is_followed = match self.following {
            Following::None => false,
            Following::OwnObjects => {
                self.objects.number_of(self.cx, pointer, extent) == Leaf::OWN_OBJECT
            }
            Following::All => true,
        };
        let offset = pointer.address().wrapping_sub(extent.base);
        (is_followed && offset < extent.size).then(|| extent.size - offset)
    }

    /// Memory that cannot be read counts as poison.
    fn bytes_at(&mut self, pointer: Pointer, length: u64) -> Result<Tensor> {
        let shape = [length as usize];
        let mut bytes = Tensor::zeros(&shape, 8)?;
        let memory = self.cx.memory();
        match memory.unobserved(|memory| memory.load_lanes(pointer, 8, &mut bytes, 0..shape[0])) {
            Ok(()) => Ok(bytes),
            Err(_) => Ok(Tensor::splat(&shape, Number::poison(8, FREED).into())),
        }
    }
}
