//! Elements as the numbers that they stand for. TOSA and `quant` state their rules on integers
//! without bounds and on real numbers, and so does the code for them.

mod float;
mod integer;

use std::cell::RefCell;

use mliri_ir::Type;
use mliri_kit::lanewise::{map_numbers, map_words};
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_semantics::{Chooser, Number, Signedness};

pub use self::float::Float;
pub use self::integer::Integer;
use crate::tensors::Element;

/// A type of elements that have at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numeric {
    Integer(Integer),
    Float(Float),
}

impl Numeric {
    /// Of a scalar type, or of the lanes of a tensor type. A quantized type counts as its storage.
    pub fn of(ty: &Type) -> Result<Self> {
        let element = match ty.lane().as_quantized() {
            Some(quantized) => Element::of(&quantized.storage_type())?,
            None => Element::of(ty)?,
        };
        match element {
            Element::Bool => Ok(Self::Integer(Integer::BOOL)),
            Element::Int(width @ 1..=64, signedness) => Ok(Self::Integer(Integer {
                width,
                is_signed: signedness == Signedness::Signed,
            })),
            Element::Float(format) if format.width() <= 64 => Ok(Self::Float(Float::new(format))),
            _ => Err(Stop::unsupported(format!("arithmetic on the type {ty}"))),
        }
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Integer(integer) => integer.width,
            Self::Float(float) => float.format.width(),
        }
    }

    pub fn integer(self) -> Result<Integer> {
        match self {
            Self::Integer(integer) => Ok(integer),
            Self::Float(_) => Err(Stop::invalid("the op needs integers here, and has floats")),
        }
    }

    pub fn float(self) -> Result<Float> {
        match self {
            Self::Float(float) => Ok(float),
            Self::Integer(_) => Err(Stop::invalid("the op needs floats here, and has integers")),
        }
    }

    /// An element with these bits.
    pub fn element(self, bits: u64) -> Value {
        Number::from_u64(self.width(), bits).into()
    }
}

/// Applies `rule` to the bits of corresponding lanes of scalars, or of tensors of one shape. It
/// gives `width` bits. A lane is poison or undef if that lane of an operand is.
pub fn map_bits<const N: usize>(
    cx: &mut OpContext<'_>,
    operands: [&Value; N],
    width: u32,
    rule: impl Fn([u64; N], &mut Chooser) -> Result<u64>,
) -> Result<Value> {
    let chooser = RefCell::new(&mut cx.env.chooser);
    let apply = |bits| rule(bits, &mut chooser.borrow_mut());
    if let Some(result) = map_words(operands, width, |bits| apply(bits).ok()) {
        return Ok(result);
    }
    map_numbers(operands, |lanes| {
        if !lanes.iter().all(|lane| lane.is_defined()) {
            return Ok(Number::indeterminate(width, &lanes));
        }
        let bits = apply(lanes.map(|lane| lane.to_u64().unwrap_or_default()))?;
        Ok(Number::from_u64(width, bits))
    })
}
