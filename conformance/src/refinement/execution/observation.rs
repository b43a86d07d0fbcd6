//! All that the caller of a function can observe of one run.

use std::hash::BuildHasher;

use mliri_interp::{NO_OP, Reason, Shape, Stop, Value, lane_count};
use mliri_semantics::{Cause, Number, Poison};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::refinement::events::Event;
use crate::refinement::leaves::{Leaf, Pattern};

/// What memory that has been freed is taken to hold, and a pointer to it is taken to be.
pub(crate) const FREED: Poison = Poison {
    cause: Cause::Unknown,
    op: NO_OP,
};

#[derive(Clone, Debug)]
pub(crate) enum End {
    Returned,
    Exited(i32),
    Stopped(Stop),
}

/// Where a caller, or code outside the program, starts to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Root {
    /// One of the values that an event is given.
    Operand {
        event: u32,
        position: u32,
    },
    /// One of the objects that an event can reach without being given them.
    Reachable {
        event: u32,
        object: u32,
    },
    Result(usize),
    /// One of the input's buffers.
    Buffer(usize),
    /// One of the interface's globals.
    Global(usize),
}

impl Root {
    pub fn event(self) -> Option<usize> {
        match self {
            Self::Operand { event, .. } | Self::Reachable { event, .. } => Some(event as usize),
            _ => None,
        }
    }
}

/// Names the same thing in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub root: Root,
    /// Zero for the root itself, and else a hash of the pointers that lead here from it.
    path: u64,
}

impl From<Root> for Place {
    fn from(root: Root) -> Self {
        Self { root, path: 0 }
    }
}

impl Place {
    /// The memory behind the pointer that has this position here.
    pub fn behind(self, position: u64) -> Self {
        let path = FxBuildHasher.hash_one((self.path, position)) | 1;
        Self { path, ..self }
    }

    /// Whether it is memory behind a pointer. Each side is free to make that longer.
    pub fn is_indirect(self) -> bool {
        self.path != 0
    }
}

#[derive(Clone)]
pub(super) enum Scalars {
    Few(SmallVec<[Number; 1]>),
    /// A tensor of numbers.
    Lanes(Value),
    /// A buffer that the function has freed.
    Freed,
}

/// What one place holds.
#[derive(Clone)]
pub(crate) struct Part {
    pub place: Place,
    /// Empty unless it is a tensor or memory.
    pub shape: Shape,
    /// The leaves that repeat in it.
    pub pattern: Pattern,
    pub(super) scalars: Scalars,
}

impl Part {
    pub fn has_shape_of(&self, other: &Self) -> bool {
        self.shape == other.shape && self.len() == other.len()
    }

    pub fn len(&self) -> usize {
        match &self.scalars {
            Scalars::Few(numbers) => numbers.len(),
            Scalars::Lanes(_) => lane_count(&self.shape),
            Scalars::Freed => lane_count(&self.shape) * self.pattern.len(),
        }
    }

    pub fn leaf(&self, index: usize) -> Leaf {
        self.pattern[index % self.pattern.len()]
    }

    pub fn get(&self, index: usize) -> Number {
        match &self.scalars {
            Scalars::Few(numbers) => numbers[index].clone(),
            Scalars::Lanes(lanes) => match lanes.tensor().map(|lanes| lanes.get(index)) {
                Ok(Value::Number(number)) => number,
                _ => Number::undef(1),
            },
            Scalars::Freed => Number::poison(self.leaf(index).width(), FREED),
        }
    }

    pub fn is_freed(&self) -> bool {
        matches!(self.scalars, Scalars::Freed)
    }

    /// Whether the two are the same to the last bit. It may say no of parts that are.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (&self.scalars, &other.scalars) {
            (Scalars::Few(ours), Scalars::Few(theirs)) => {
                ours == theirs && self.shape == other.shape
            }
            (Scalars::Lanes(ours), Scalars::Lanes(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

pub(crate) type Parts = SmallVec<[Part; 1]>;

#[derive(Clone)]
pub(crate) struct Observation {
    pub end: End,
    /// In order of place. Only those of events are there unless the function returned.
    pub parts: Parts,
    pub events: Vec<Event>,
    pub output: Vec<u8>,
    /// Of printing poison or undef, among others.
    pub warnings: Vec<Stop>,
    pub steps: u64,
}

impl Observation {
    pub fn new(end: End) -> Self {
        Self {
            end,
            parts: SmallVec::new(),
            events: Vec::new(),
            output: Vec::new(),
            warnings: Vec::new(),
            steps: 0,
        }
    }

    pub fn part(&self, place: Place) -> Option<&Part> {
        let found = self.parts.binary_search_by_key(&place, |part| part.place);
        found.ok().map(|position| &self.parts[position])
    }

    /// The leaf and the number at an index of a place, if the run has that.
    pub fn scalar(&self, place: Place, index: usize) -> Option<(Leaf, Number)> {
        let part = self.part(place).filter(|part| index < part.len())?;
        Some((part.leaf(index), part.get(index)))
    }

    pub fn stop(&self) -> Option<&Stop> {
        if let End::Stopped(stop) = &self.end {
            Some(stop)
        } else {
            None
        }
    }

    pub fn is_undefined(&self) -> bool {
        self.stop()
            .is_some_and(|stop| matches!(stop.reason(), Reason::Undefined(_)))
    }

    /// The stop, if it says nothing about the program's meaning.
    pub fn obstacle(&self) -> Option<&Stop> {
        self.stop()
            .filter(|stop| !matches!(stop.reason(), Reason::Undefined(_) | Reason::Trap))
    }
}
