//! Where a variadic function finds its further arguments.

use mliri_ir::{Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_semantics::Number;
use mliri_semantics::float::{self, FastMath, Format};

use super::{load_integer, store_integer};
use crate::runtime::native::{Arguments, Unchecked};

/// Each may be poison or undef.
pub trait Varargs {
    fn next_integer(&mut self, cx: &mut OpContext<'_>, width: u32) -> Result<Number>;
    fn next_float(&mut self, cx: &mut OpContext<'_>, format: Format) -> Result<Number>;
    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer>;
}

impl Varargs for Arguments<'_> {
    fn next_integer(&mut self, _: &mut OpContext<'_>, width: u32) -> Result<Number> {
        self.integer(width)
    }

    fn next_float(&mut self, _: &mut OpContext<'_>, format: Format) -> Result<Number> {
        self.float(format).cloned()
    }

    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        self.take(cx).map(|Unchecked(pointer)| pointer)
    }
}

/// The address of a `va_list` of the x86-64 System V ABI, section 3.5.7.
struct VaList(Pointer);

/// A class of registers in the save area.
struct Registers {
    /// Where in the `va_list` the offset of the next one is.
    counter: i64,
    size: u64,
    end: u64,
}

impl VaList {
    const GENERAL: Registers = Registers {
        counter: 0,
        size: 8,
        end: 48,
    };
    const VECTOR: Registers = Registers {
        counter: 4,
        size: 16,
        end: 176,
    };
    const OVERFLOW_AREA: i64 = 8;
    const SAVE_AREA: i64 = 16;

    fn next_in(&self, cx: &mut OpContext<'_>, registers: Registers) -> Result<Pointer> {
        let counter = self.0.offset(registers.counter);
        let offset = load_integer(cx, counter, 32, "the `va_list`")?;
        if offset + registers.size > registers.end {
            return self.next_on_stack(cx, 8);
        }
        store_integer(cx, counter, 32, offset + registers.size)?;
        Ok(cx
            .memory
            .load_pointer(self.0.offset(Self::SAVE_AREA), 8)?
            .offset(offset as i64))
    }

    /// A slot is aligned to its size.
    fn next_on_stack(&self, cx: &mut OpContext<'_>, size: u64) -> Result<Pointer> {
        let field = self.0.offset(Self::OVERFLOW_AREA);
        let area = cx.memory.load_pointer(field, 8)?.defined("the `va_list`")?;
        let slot = area.offset((area.address().wrapping_neg() % size) as i64);
        cx.memory
            .store_pointer(field, 8, slot.offset(size as i64))?;
        Ok(slot)
    }
}

impl Varargs for VaList {
    fn next_integer(&mut self, cx: &mut OpContext<'_>, width: u32) -> Result<Number> {
        let slot = self.next_in(cx, Self::GENERAL)?;
        Ok(Number::from_word(
            width,
            cx.memory.load_word(slot, width, 1)?,
        ))
    }

    fn next_float(&mut self, cx: &mut OpContext<'_>, format: Format) -> Result<Number> {
        let slot = if format == Format::F80 {
            self.next_on_stack(cx, 16)
        } else {
            self.next_in(cx, Self::VECTOR)
        }?;
        cx.load(slot, &Type::new(TypeKind::Float(format)), Some(1))?
            .number()
            .cloned()
    }

    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        let slot = self.next_in(cx, Self::GENERAL)?;
        cx.memory.load_pointer(slot, 1)
    }
}

/// On a GPU a `va_list` is the address of the arguments, each aligned to its size.
struct Buffer(Pointer);

impl Buffer {
    fn advance(&mut self, size: u64) -> Pointer {
        let at = self
            .0
            .with_address(self.0.address().wrapping_add(size - 1) & !(size - 1));
        self.0 = at.offset(size as i64);
        at
    }
}

impl Varargs for Buffer {
    fn next_integer(&mut self, cx: &mut OpContext<'_>, width: u32) -> Result<Number> {
        Ok(Number::from_word(
            width,
            cx.memory
                .load_word(self.advance((width / 8).into()), width, 1)?,
        ))
    }

    fn next_float(&mut self, cx: &mut OpContext<'_>, format: Format) -> Result<Number> {
        let double = self.next_integer(cx, 64)?;
        Ok(float::convert(
            Format::F64,
            format,
            FastMath::NONE,
            &double,
            &mut cx.env,
        ))
    }

    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        cx.memory.load_pointer(self.advance(8), 1)
    }
}

/// How the further arguments come: `printf` or `vprintf`.
#[derive(Clone, Copy)]
pub(super) enum Passing {
    Direct,
    InList,
}

impl Passing {
    /// With the prefix that each gives to a function's name.
    pub const ALL: [(Self, &str); 2] = [(Self::Direct, ""), (Self::InList, "v")];

    pub fn with_rest<T>(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        run: impl FnOnce(&mut OpContext<'_>, &mut dyn Varargs) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Direct => run(cx, arguments),
            Self::InList if cx.is_on_grid() => {
                let Unchecked(start) = arguments.take(cx)?;
                run(cx, &mut Buffer(start))
            }
            Self::InList => {
                let mut list = VaList(arguments.take(cx)?);
                run(cx, &mut list)
            }
        }
    }
}
