//! How a frame holds a value of each type.

use mliri_ir::{DataLayout, Type, TypeKind};
use mliri_semantics::{Number, Word};

use super::Expectation;
use crate::stop::{Result, Stop};
use crate::value::{MemRef, Pointer, Shape, Tensor, Value, provenance, static_shape};

/// The longest vector or array that takes slots.
pub const MAX_LANES: usize = 32;
/// The width of the one integer type that takes two slots.
pub const WIDE: u32 = 128;
/// The most scalars and aggregates in a type that takes slots.
const MAX_PARTS: usize = 80;

/// The slots of a memref. Its sizes follow, then its strides.
pub mod memref_slot {
    pub const ALLOCATED: usize = 0;
    pub const BASE: usize = 1;
    /// Its `meta` is that of an undefined pointer if the byte offset of some element could
    /// overflow. So an instruction tests one bit, and then needs no checked arithmetic.
    pub const OFFSET: usize = 2;
    pub const SIZES: usize = 3;
}

/// Whether an element lies so far from the base that its offset in bytes could overflow, for
/// elements of up to 2¹⁶ bytes.
fn may_overflow(memref: &MemRef) -> bool {
    let mut reach = memref.offset.unsigned_abs();
    for (size, stride) in memref.sizes.iter().zip(&memref.strides) {
        reach = reach.saturating_add(size.unsigned_abs().saturating_mul(stride.unsigned_abs()));
    }
    reach >= 1 << 47
}

/// A value that lies in consecutive slots. Any other lies in the frame's array of shared values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Number {
        width: u32,
    },
    /// An integer of 128 bits, low half first. Both halves hold its poison.
    Wide,
    Pointer,
    /// A vector or array of rank 0 or 1, with its lanes one after another.
    Lanes {
        shape: Shape,
        len: usize,
        lane: Box<Form>,
    },
    /// A struct, a tuple or a complex number.
    Fields(Vec<Form>),
    /// A ranked memref, in the slots that [`memref_slot`] names.
    MemRef {
        rank: usize,
    },
}

impl Form {
    /// `None` for a type whose values are shared.
    pub fn of(ty: &Type, layout: &DataLayout) -> Option<Self> {
        let is_wide = matches!(ty.kind(), TypeKind::Integer { width: WIDE, .. });
        if is_wide {
            Some(Self::Wide)
        } else {
            Self::within(ty, layout, &mut { MAX_PARTS })
        }
    }

    /// `parts` is how many more scalars and aggregates the whole type may have.
    fn within(ty: &Type, layout: &DataLayout, parts: &mut usize) -> Option<Self> {
        *parts = parts.checked_sub(1)?;
        if let Some(width) = ty.bit_width() {
            return (width <= 64).then_some(Self::Number { width });
        }
        match ty.kind() {
            TypeKind::Pointer { .. } | TypeKind::Function { .. } => Some(Self::Pointer),
            TypeKind::Dialect(_) if ty.is_address() => Some(Self::Pointer),
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => {
                let shape = static_shape(ty, layout).filter(|shape| shape.len() <= 1)?;
                let len = Some(shape.iter().product()).filter(|&len| len <= MAX_LANES)?;
                let before = *parts;
                let lane = Box::new(Self::within(element, layout, parts)?);
                *parts = before.checked_sub((before - *parts) * len)?;
                Some(Self::Lanes { shape, len, lane })
            }
            TypeKind::Complex(part) => {
                Some(Self::Fields(vec![Self::within(part, layout, parts)?; 2]))
            }
            TypeKind::MemRef { shape, .. } => {
                let rank = shape.as_ref()?.len();
                *parts = parts.checked_sub(memref_slot::SIZES + 2 * rank)?;
                Some(Self::MemRef { rank })
            }
            _ => ty
                .fields()?
                .iter()
                .map(|ty| Self::within(ty, layout, parts))
                .collect::<Option<_>>()
                .map(Self::Fields),
        }
    }

    /// How many slots a value takes.
    #[inline]
    pub fn slots(&self) -> usize {
        match self {
            Self::Number { .. } | Self::Pointer => 1,
            Self::Wide => 2,
            Self::Lanes { len, lane, .. } => len * lane.slots(),
            Self::Fields(fields) => fields.iter().map(Self::slots).sum(),
            Self::MemRef { rank } => memref_slot::SIZES + 2 * rank,
        }
    }

    /// The slots of the part at a position in nested arrays and structs, from the first slot of the
    /// whole.
    pub fn part(&self, position: &[i64]) -> Option<std::ops::Range<usize>> {
        let mut form = self;
        let mut first = 0;
        for &index in position {
            let index = usize::try_from(index).ok()?;
            (form, first) = match form {
                Self::Lanes { len, lane, .. } if index < *len => {
                    (&**lane, first + index * lane.slots())
                }
                Self::Fields(all) => (
                    all.get(index)?,
                    first + all[..index].iter().map(Self::slots).sum::<usize>(),
                ),
                _ => return None,
            };
        }
        Some(first..first + form.slots())
    }

    /// What holds of each slot of a value that is defined throughout.
    pub fn expectations(&self) -> Option<Vec<Expectation>> {
        match self {
            Self::Number { .. } => Some(vec![Expectation::NUMBER]),
            Self::Pointer => Some(vec![Expectation::POINTER]),
            Self::Wide => Some(vec![Expectation::NUMBER; 2]),
            Self::Lanes { len, lane, .. } => Some(lane.expectations()?.repeat(*len)),
            Self::Fields(fields) => Some(
                fields
                    .iter()
                    .map(Self::expectations)
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            ),
            Self::MemRef { .. } => None,
        }
    }

    /// Reads the value that starts at the first slot.
    #[inline]
    pub fn read(&self, slots: &[Word]) -> Value {
        match self {
            Self::Number { width } => Number::from_word(*width, slots[0]).into(),
            Self::Pointer => Pointer(slots[0]).into(),
            _ => self.read_aggregate(slots),
        }
    }

    fn read_aggregate(&self, slots: &[Word]) -> Value {
        let mut next = 0;
        let mut part = |form: &Self| {
            next += form.slots();
            form.read(&slots[next - form.slots()..])
        };
        match self {
            Self::Lanes { shape, len, lane } => match **lane {
                Self::Number { width } => Tensor::from_words(shape, width, &slots[..*len]).into(),
                _ => Tensor::from_boxed(shape, (0..*len).map(|_| part(lane)).collect()).into(),
            },
            Self::Wide => {
                let [low, high] = [slots[0], slots[1]];
                if low.is_defined() && high.is_defined() {
                    let bits = u128::from(high.bits) << 64 | u128::from(low.bits);
                    return Number::from_u128(WIDE, bits).into();
                }
                Number::from_word(64, low)
                    .concat(&Number::from_word(64, high))
                    .into()
            }
            Self::Fields(fields) => Value::from_fields(fields.iter().map(part).collect()),
            Self::MemRef { rank } => {
                let numbers = |first| {
                    slots[first..][..*rank]
                        .iter()
                        .map(|word: &Word| word.bits as i64)
                        .collect()
                };
                Value::from(MemRef {
                    allocated: Pointer(slots[memref_slot::ALLOCATED]),
                    base: Pointer(slots[memref_slot::BASE]),
                    offset: slots[memref_slot::OFFSET].bits as i64,
                    sizes: numbers(memref_slot::SIZES),
                    strides: numbers(memref_slot::SIZES + rank),
                })
            }
            Self::Number { .. } | Self::Pointer => self.read(slots),
        }
    }

    /// Writes a value from the first slot on.
    #[inline]
    pub fn write(&self, value: &Value, slots: &mut [Word]) -> Result<()> {
        match (self, value) {
            (Self::Number { width }, Value::Number(number)) if number.width() == *width => {
                slots[0] = number.word().unwrap_or_default();
            }
            (Self::Pointer, Value::Pointer(pointer)) => slots[0] = pointer.0,
            _ => self.write_aggregate(value, slots)?,
        }
        Ok(())
    }

    fn write_aggregate(&self, value: &Value, slots: &mut [Word]) -> Result<()> {
        let mut next = 0;
        let mut part = |form: &Self, value: &Value| {
            next += form.slots();
            form.write(value, &mut slots[next - form.slots()..])
        };
        match (self, value) {
            (Self::Lanes { shape, lane, .. }, Value::Tensor(tensor))
                if tensor.shape() == &shape[..] =>
            {
                tensor.iter().try_for_each(|value| part(lane, &value))
            }
            (Self::Wide, Value::Number(number)) if number.width() == WIDE => {
                slots[0] = number.extract(0, 64).word().unwrap_or_default();
                slots[1] = number.extract(64, 64).word().unwrap_or_default();
                Ok(())
            }
            (Self::Fields(forms), Value::Fields(values)) if forms.len() == values.len() => forms
                .iter()
                .zip(values.iter())
                .try_for_each(|(form, value)| part(form, value)),
            (Self::MemRef { rank }, Value::MemRef(memref)) if memref.sizes.len() == *rank => {
                slots[memref_slot::ALLOCATED] = memref.allocated.0;
                slots[memref_slot::BASE] = memref.base.0;
                let numbers = std::iter::once(&memref.offset)
                    .chain(&memref.sizes)
                    .chain(&memref.strides);
                let targets = &mut slots[memref_slot::OFFSET..self.slots()];
                for (slot, &number) in targets.iter_mut().zip(numbers) {
                    *slot = Word::defined(number as u64);
                }
                if may_overflow(memref) {
                    slots[memref_slot::OFFSET].meta = provenance::NOT_DEFINED;
                }
                Ok(())
            }
            _ => Err(Stop::invalid(
                "a value does not have the type that the IR declares for it",
            )),
        }
    }
}
