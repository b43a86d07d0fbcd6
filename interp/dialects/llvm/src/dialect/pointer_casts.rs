//! The conversions between pointers and integers, and between address spaces.

use mliri_ir::{DataLayout, Type};
use mliri_kit::integer;
use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness::Unsigned;
use mliri_semantics::{Env, Number, Word, int};

use super::attributes::address_space;
use super::calls::ResultPromises;

pub(super) fn register(ops: &mut Ops) {
    for name in ["llvm.ptrtoint", "llvm.ptrtoaddr"] {
        ops.define(name, ToInteger::prepare, ToInteger::run);
    }
    ops.define("llvm.inttoptr", ToPointer::prepare, ToPointer::cast_integer);
    ops.define(
        "llvm.addrspacecast",
        ToPointer::prepare,
        ToPointer::cast_address_space,
    );
}

/// How many bits of its address a pointer of this type has.
pub(super) fn pointer_width(layout: &DataLayout, ty: &Type) -> u32 {
    layout.pointer_width(address_space(ty)).min(64)
}

/// Truncates or zero-extends.
fn resize(number: &Number, width: u32, env: &mut Env) -> Number {
    let cast = integer::resizing(number.width(), width, Unsigned);
    int::cast(cast, width, int::Flags::NONE, number, env)
}

/// LangRef, `ptrtoint`: the address, which has `from` bits, truncated or zero-extended.
pub(super) fn pointer_to_int(pointer: Pointer, from: u32, to: u32, env: &mut Env) -> Number {
    let address = Number::from_word(64, pointer.to_bits()).extract(0, from);
    resize(&address, to, env)
}

/// LangRef, `inttoptr`: the integer, truncated or zero-extended, is the address. The pointer takes
/// the provenance of whatever is there.
pub(super) fn int_to_pointer(number: &Number, width: u32, cx: &mut OpContext<'_>) -> Pointer {
    let address = resize(number, width, &mut cx.env).word();
    cx.memory
        .pointer_from_bits(address.unwrap_or(Word::undef(64)))
}

struct ToInteger {
    pointers: Operand,
    from: u32,
    to: u32,
}

impl ToInteger {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let pointers = op.named("arg")?;
        Ok(Self {
            pointers,
            from: pointer_width(op.layout(), op.type_of(pointers)),
            to: lane_width(op.result_type()?)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointers = cx.read(self.pointers)?;
        let numbers = lanewise::map([&pointers], &mut |[lane]| {
            Ok(pointer_to_int(lane.pointer()?, self.from, self.to, &mut cx.env).into())
        })?;
        Flow::result(numbers)
    }
}

struct ToPointer {
    source: Operand,
    width: u32,
    /// Whether the type has more bits than are kept of a pointer.
    is_wider_than_address: bool,
    promises: ResultPromises,
}

impl ToPointer {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("arg")?,
            width: pointer_width(op.layout(), op.result_type()?),
            is_wider_than_address: op.layout().pointer_width(address_space(op.result_type()?)) > 64,
            promises: ResultPromises::of(*op),
        })
    }

    fn cast_integer(&self, cx: &mut OpContext<'_>) -> Step {
        let numbers = cx.read(self.source)?;
        let mut pointers = lanewise::map([&numbers], &mut |[lane]| {
            let number = lane.number()?;
            if self.is_wider_than_address && number.is_defined() && number.to_u64().is_none() {
                return Err(Stop::unsupported("a pointer whose bits do not fit in 64"));
            }
            Ok(int_to_pointer(number, self.width, cx).into())
        })?;
        self.promises.check(cx, &mut pointers)?;
        Flow::result(pointers)
    }

    /// All address spaces see one memory, so `addrspacecast` keeps the address. Memory in a narrow
    /// space has a low one.
    fn cast_address_space(&self, cx: &mut OpContext<'_>) -> Step {
        let width = self.width;
        let pointers = cx.read(self.source)?;
        let cast = lanewise::map([&pointers], &mut |[lane]| {
            let pointer = lane.pointer()?;
            if pointer.is_defined() && pointer.address() > int::mask(width) {
                return Err(Stop::unsupported(format!(
                    "a cast to a {width}-bit address space of memory that lies outside it"
                )));
            }
            Ok(pointer.into())
        })?;
        Flow::result(cast)
    }
}
