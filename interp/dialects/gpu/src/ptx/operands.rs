//! The operands of an instruction, and reading them.

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::Number;

use crate::hardware::register_bits;
use crate::hardware::registers::Register;

#[derive(Clone)]
pub(super) enum Operand {
    Register(usize),
    Special(Register),
    Integer(u64),
    /// A literal as an `f32`, and as an `f64`.
    Real(Number, Number),
    /// `_`.
    Sink,
    Not(Box<Operand>),
    /// `{a, b}`, or the two destinations `a|b`.
    Vector(Vec<Operand>),
    /// `[base + offset]`, or `[map, {coordinates}]`.
    Address {
        base: Box<Operand>,
        offset: Box<Operand>,
        coordinates: Vec<Operand>,
    },
}

impl Operand {
    /// A scalar is a vector of one.
    pub fn parts(&self) -> &[Self] {
        if let Self::Vector(parts) = self {
            parts
        } else {
            std::slice::from_ref(self)
        }
    }
}

pub(super) fn as_pointer(cx: &mut OpContext<'_>, register: &Value) -> Result<Pointer> {
    match register {
        Value::Pointer(pointer) => Ok(*pointer),
        _ => {
            let address = register.number()?.extract(0, 64).word().unwrap_or_default();
            Ok(cx.memory.pointer_from_bits(address))
        }
    }
}

fn malformed() -> Stop {
    Stop::invalid("an instruction of inline PTX lacks an operand, or has one of the wrong kind")
}

/// An instruction's operands, by position, with the registers as they are before it.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    list: &'a [Operand],
    registers: &'a [Value],
}

impl<'a> Operands<'a> {
    pub fn new(list: &'a [Operand], registers: &'a [Value]) -> Self {
        Self { list, registers }
    }

    pub fn len(self) -> usize {
        self.list.len()
    }

    pub fn get(self, index: usize) -> Result<&'a Operand> {
        self.list.get(index).ok_or_else(malformed)
    }

    fn read(self, cx: &mut OpContext<'_>, operand: &Operand, width: u32) -> Result<Number> {
        Ok(match operand {
            Operand::Register(register) => {
                register_bits(&self.registers[*register])?.extract(0, width)
            }
            Operand::Special(register) => {
                Number::from_u64(64, register.read(cx)?).extract(0, width)
            }
            Operand::Integer(value) => Number::from_u64(64, *value).extract(0, width),
            Operand::Real(single, _) if width == 32 => single.clone(),
            Operand::Real(_, double) if width == 64 => double.clone(),
            Operand::Not(inner) => {
                let bit = self.read(cx, inner, 1)?;
                let inverted = match bit.to_bool() {
                    Some(is_set) => Number::from_bool(!is_set),
                    None => bit,
                };
                inverted.extract(0, width)
            }
            // The parts of a vector share the width, as in `mov`.
            Operand::Vector(parts) if width.is_multiple_of(parts.len() as u32) => {
                let part_width = width / parts.len() as u32;
                let mut whole = Number::zero(0);
                for part in parts {
                    whole = whole.concat(&self.read(cx, part, part_width)?);
                }
                whole
            }
            _ => return Err(malformed()),
        })
    }

    pub fn number(self, cx: &mut OpContext<'_>, index: usize, width: u32) -> Result<Number> {
        self.read(cx, self.get(index)?, width)
    }

    /// The operands that follow the destination, each at its width, so that a pattern can name
    /// them.
    #[inline]
    pub fn sources<const N: usize>(
        self,
        cx: &mut OpContext<'_>,
        widths: [u32; N],
    ) -> Result<[Number; N]> {
        let mut sources = widths.map(|_| Number::zero(0));
        for (index, source) in sources.iter_mut().enumerate() {
            *source = self.number(cx, index + 1, widths[index])?;
        }
        Ok(sources)
    }

    /// Each part of a vector, at this width.
    pub fn numbers(self, cx: &mut OpContext<'_>, index: usize, width: u32) -> Result<Vec<Number>> {
        self.get(index)?
            .parts()
            .iter()
            .map(|part| self.read(cx, part, width))
            .collect()
    }

    /// The pointer that a register holds, if it still has its provenance.
    pub fn pointer(self, index: usize) -> Option<Pointer> {
        let Operand::Register(register) = self.list.get(index)? else {
            return None;
        };
        if let Value::Pointer(pointer) = self.registers[*register] {
            Some(pointer)
        } else {
            None
        }
    }

    /// As [`Self::number`], but a pointer stays one.
    pub fn value(self, cx: &mut OpContext<'_>, index: usize, width: u32) -> Result<Value> {
        let fits = |pointer: Pointer| width == 64 || (width == 32 && pointer.address() >> 32 == 0);
        match self.pointer(index) {
            Some(pointer) if fits(pointer) => Ok(pointer.into()),
            _ => self.number(cx, index, width).map(Value::from),
        }
    }

    /// A number that steers the instruction, and so must be well defined.
    pub fn control(self, cx: &mut OpContext<'_>, index: usize, width: u32) -> Result<u64> {
        Value::from(self.number(cx, index, width)?).to_u64("an operand of the PTX instruction")
    }

    /// As [`Self::control`], for 32 bits that may be left out.
    pub fn optional(self, cx: &mut OpContext<'_>, index: usize) -> Result<Option<u64>> {
        if index >= self.len() {
            return Ok(None);
        }
        self.control(cx, index, 32).map(Some)
    }

    /// Whether the operand is a register that holds one bit.
    pub fn is_predicate(self, index: usize) -> bool {
        let Some(&Operand::Register(register)) = self.list.get(index) else {
            return false;
        };
        matches!(&self.registers[register], Value::Number(number) if number.width() == 1)
    }

    pub fn holds(self, cx: &mut OpContext<'_>, guard: &Operand) -> Result<bool> {
        Value::from(self.read(cx, guard, 1)?).to_bool("the predicate of the PTX instruction")
    }

    fn signed(self, cx: &mut OpContext<'_>, operand: &Operand, what: &str) -> Result<i64> {
        Value::from(self.read(cx, operand, 32)?).to_i64(what)
    }

    pub fn address(self, cx: &mut OpContext<'_>, index: usize) -> Result<Pointer> {
        let Operand::Address { base, offset, .. } = self.get(index)? else {
            return Err(malformed());
        };
        let base = Self::new(std::slice::from_ref(base), self.registers).value(cx, 0, 64)?;
        let base = as_pointer(cx, &base)?;
        Ok(base.offset(self.signed(cx, offset, "the offset")?))
    }

    pub fn coordinates(self, cx: &mut OpContext<'_>, index: usize) -> Result<Vec<i64>> {
        let Operand::Address { coordinates, .. } = self.get(index)? else {
            return Err(malformed());
        };
        coordinates
            .iter()
            .map(|coordinate| self.signed(cx, coordinate, "a coordinate"))
            .collect()
    }
}
