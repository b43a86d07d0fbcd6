//! Some of the elements of a tensor, a vector, an array or a struct.

use std::fmt;
use std::ops::Range;

use mliri_kit::shape::indices_at;
use mliri_machine::value::{Pointer, Shape, Tensor, Value, lane_count};

/// A box of elements, as a range of indices for each dimension. A struct has one dimension, whose
/// elements are its fields, and a scalar has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Part(pub Vec<Range<usize>>);

/// `None` for a value that holds no elements itself, as a number or a memref.
pub(super) fn shape_of(value: &Value) -> Option<Shape> {
    match value {
        Value::Tensor(tensor) => Some(tensor.shape().into()),
        Value::Fields(fields) => Some([fields.len()][..].into()),
        _ => None,
    }
}

/// The element at a row-major position. A scalar is its own only element.
pub(super) fn element_of(value: &Value, position: usize) -> Value {
    match value {
        Value::Tensor(tensor) => tensor.get(position),
        Value::Fields(fields) => fields[position].clone(),
        _ => value.clone(),
    }
}

/// The pointer that a value is, is based on or begins with.
pub(super) fn first_pointer(value: &Value) -> Option<Pointer> {
    match value {
        Value::Pointer(pointer) => Some(*pointer),
        Value::MemRef(memref) => Some(memref.base),
        Value::Tensor(tensor) => first_pointer(&tensor.iter().next()?),
        _ => None,
    }
}

impl Part {
    pub fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&size| 0..size).collect())
    }

    /// The one element at a row-major position.
    pub fn at(shape: &[usize], position: usize) -> Self {
        let indices = indices_at(shape, position).into_iter();
        let ranges = indices.map(|index| index as usize..index as usize + 1);
        Self(ranges.collect())
    }

    pub fn sizes(&self) -> Shape {
        self.0.iter().map(Range::len).collect()
    }

    pub fn count(&self) -> usize {
        lane_count(&self.sizes())
    }

    /// The row-major position of each of its elements in a value of this shape.
    pub fn positions(&self, shape: &[usize]) -> impl Iterator<Item = usize> {
        let sizes = self.sizes();
        (0..self.count()).map(move |number| {
            let offsets = indices_at(&sizes, number);
            let axes = self.0.iter().zip(shape).zip(offsets);
            axes.fold(0, |position, ((range, size), offset)| {
                position * size + range.start + offset as usize
            })
        })
    }

    /// The smallest box that holds both.
    pub(super) fn joined_with(&self, other: &Self) -> Self {
        let join = |(one, other): (&Range<usize>, &Range<usize>)| {
            one.start.min(other.start)..one.end.max(other.end)
        };
        Self(self.0.iter().zip(&other.0).map(join).collect())
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let mut axes = self.0.iter().zip(&other.0);
        axes.all(|(one, other)| one.start < other.end && other.start < one.end)
    }

    /// Its elements of `value`, without the dimensions in which it has one index. `None` if there
    /// are too many for one value.
    pub fn select_from(&self, value: &Value) -> Option<Value> {
        let shape = shape_of(value)?;
        let mut positions = self.positions(&shape);
        let mut sizes = self.sizes();
        sizes.retain(|size| *size != 1);
        let mut next = || element_of(value, positions.next().unwrap_or_default());
        match value {
            _ if sizes.is_empty() => Some(next()),
            Value::Tensor(_) => Some(Tensor::from_fn(&sizes, |_| Ok(next())).ok()?.into()),
            _ => None,
        }
    }
}

/// `[2, 0:16]`, or nothing if there is no dimension.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        let spell = |range: &Range<usize>| match range.len() {
            1 => range.start.to_string(),
            _ => format!("{}:{}", range.start, range.end),
        };
        let ranges: Vec<_> = self.0.iter().map(spell).collect();
        write!(f, "[{}]", ranges.join(", "))
    }
}
