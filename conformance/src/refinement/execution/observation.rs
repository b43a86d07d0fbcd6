//! All that the caller of a function can observe of one run.

use mliri_interp::{Reason, Shape, Stop, Value, lane_count};
use mliri_semantics::Number;
use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub(crate) enum End {
    Returned,
    Exited(i32),
    Stopped(Stop),
}

pub(super) enum Scalars {
    Few(SmallVec<[Number; 1]>),
    /// A tensor of numbers.
    Lanes(Value),
}

/// What one of `Interface::observed` holds.
pub(crate) struct Part {
    /// Empty unless it is a tensor or a buffer.
    pub shape: Shape,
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
        }
    }

    pub fn get(&self, index: usize) -> Number {
        match &self.scalars {
            Scalars::Few(numbers) => numbers[index].clone(),
            Scalars::Lanes(lanes) => match lanes.tensor().map(|lanes| lanes.get(index)) {
                Ok(Value::Number(number)) => number,
                _ => Number::undef(1),
            },
        }
    }
}

pub(crate) struct Observation {
    pub end: End,
    /// Empty unless the function returned.
    pub parts: SmallVec<[Part; 1]>,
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
            output: Vec::new(),
            warnings: Vec::new(),
            steps: 0,
        }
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
