//! Where a variadic function finds its further arguments.

use mliri_ir::{Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::Number;
use mliri_semantics::float::{self, FastMath, Format};

use crate::dialect::calls::take_from_stack;
use crate::platform::{Platform, VaListKind, VariadicAbi};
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

/// A `va_list` that `va_start` has made, so that all its arguments are in memory.
struct VaList {
    list: Pointer,
    abi: VariadicAbi,
}

impl VaList {
    fn next(&self, cx: &mut OpContext<'_>, kind: TypeKind) -> Result<Value> {
        take_from_stack(cx, self.abi, self.list, &Type::new(kind))
    }
}

impl Varargs for VaList {
    fn next_integer(&mut self, cx: &mut OpContext<'_>, width: u32) -> Result<Number> {
        self.next(cx, Type::integer(width).kind().clone())?
            .number()
            .cloned()
    }

    fn next_float(&mut self, cx: &mut OpContext<'_>, format: Format) -> Result<Number> {
        self.next(cx, TypeKind::Float(format))?.number().cloned()
    }

    fn next_pointer(&mut self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        self.next(cx, TypeKind::Pointer { space: 0 })?.pointer()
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
                let abi = Platform::of(cx.layout()).variadic_abi()?;
                let owned_before = cx.owned().len();
                let list = match abi.list {
                    VaListKind::SystemV | VaListKind::Aapcs64 => arguments.take(cx)?,
                    // Such a list is passed by value.
                    VaListKind::Pointer => {
                        let Unchecked(next) = arguments.take(cx)?;
                        let list = cx.allocate_on_stack(abi.list_size(), abi.slot_size, 0)?;
                        cx.memory.store_pointer(list, 1, next)?;
                        list
                    }
                };
                let result = run(cx, &mut VaList { list, abi });
                cx.release_owned(owned_before);
                result
            }
        }
    }
}
