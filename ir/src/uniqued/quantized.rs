//! The type `!quant.uniform`: an integer that stands for `(stored - zero_point) * scale`.

use std::ops::RangeInclusive;

use mliri_semantics::float::Format;

use super::types::{IntegerSign, Type, TypeKind};

/// A value of this type is its stored integer, of 1 to 32 bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QuantizedType {
    pub width: u32,
    pub is_signed: bool,
    /// The integers that may be stored, which may be fewer than the width holds.
    pub range: RangeInclusive<i64>,
    /// The type of the number that the integer stands for.
    pub expressed: Format,
    pub granularity: Granularity,
    /// One for each group of elements that `granularity` makes, in row-major order.
    pub scalings: Vec<Scaling>,
}

/// Which elements of a tensor share a [`Scaling`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Granularity {
    Tensor,
    /// Those that have one index on this axis.
    Axis(usize),
    /// Those of one block.
    Blocks {
        /// Each axis that is divided, with the size of a block on it.
        sizes: Vec<(usize, usize)>,
        /// How many blocks there are along each axis of the tensor.
        counts: Vec<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scaling {
    /// The bits of the scale, so that types can be hashed.
    scale: u64,
    pub zero_point: i64,
}

impl Scaling {
    pub fn new(scale: f64, zero_point: i64) -> Self {
        Self {
            scale: scale.to_bits(),
            zero_point,
        }
    }

    pub fn scale(self) -> f64 {
        f64::from_bits(self.scale)
    }
}

impl QuantizedType {
    /// All that an integer of this width and sign can hold.
    pub fn full_range(width: u32, is_signed: bool) -> RangeInclusive<i64> {
        if is_signed {
            -(1 << (width - 1))..=(1 << (width - 1)) - 1
        } else {
            0..=(1 << width) - 1
        }
    }

    /// The type of the stored integer: signless if it is read as signed, and otherwise unsigned.
    pub fn storage_type(&self) -> Type {
        let sign = if self.is_signed {
            IntegerSign::Signless
        } else {
            IntegerSign::Unsigned
        };
        Type::new(TypeKind::Integer {
            width: self.width,
            sign,
        })
    }

    /// The scaling of the element at these indices. It is `None` if the type has none for it, and
    /// so does not suit the tensor's shape.
    pub fn scaling_at(&self, indices: &[i64]) -> Option<Scaling> {
        let index_on = |axis: usize| usize::try_from(*indices.get(axis)?).ok();
        let group = match &self.granularity {
            Granularity::Tensor => 0,
            Granularity::Axis(axis) => index_on(*axis)?,
            Granularity::Blocks { sizes, counts } => {
                let mut group = 0;
                for (axis, &count) in counts.iter().enumerate() {
                    let block = match sizes.iter().find(|(divided, _)| *divided == axis) {
                        Some((_, size)) => index_on(axis)? / size,
                        None => 0,
                    };
                    group = group * count + (block < count).then_some(block)?;
                }
                group
            }
        };
        self.scalings.get(group).copied()
    }
}

impl Type {
    pub fn as_quantized(&self) -> Option<&QuantizedType> {
        match self.kind() {
            TypeKind::Quantized(quantized) => Some(quantized),
            _ => None,
        }
    }
}
