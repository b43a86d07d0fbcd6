//! Variadic arguments, as the System V ABI for x86-64 lays them out.
//!
//! Compilers expand `va_arg` themselves, so the `va_list` must be the real one. Every argument goes
//! into the overflow area and the registers are marked as used up, so reading one argument too many
//! is out of bounds.

use mliri_ir::{Op, Type, TypeKind};
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Owned, Step};

use super::contract::Parameter;
use super::signature::parameter_types;

const LIST_SIZE: u64 = 24;
/// The offsets of a `va_list`'s two pointers, after `gp_offset` and `fp_offset`.
const OVERFLOW_AREA: i64 = 8;
const REGISTER_AREA: i64 = 16;
/// `gp_offset` and `fp_offset` when all 6 general and 8 vector registers are used.
const EXHAUSTED: [u8; 8] = [48, 0, 0, 0, 176, 0, 0, 0];
const SLOT: u64 = 8;

pub(super) fn register(ops: &mut Ops) {
    const MISSING: &str = "targets other than x86-64 System V";
    ops.add("llvm.intr.vastart", start).partial(MISSING);
    ops.add("llvm.intr.vacopy", |cx| {
        let target = list_operand(cx)?;
        let source = cx.operand(1)?.pointer()?;
        cx.memory.copy(target, source, LIST_SIZE)?;
        Flow::done()
    });
    ops.add("llvm.intr.vaend", |cx| {
        let list = list_operand(cx)?;
        cx.memory
            .fill(list, LIST_SIZE, &mliri_semantics::Number::undef(8))?;
        Flow::done()
    });
    ops.add("llvm.va_arg", |cx| {
        let cursor = list_operand(cx)?.offset(OVERFLOW_AREA);
        let ty = cx.result_type(0);
        let next = cx
            .memory
            .load_pointer(cursor, 1)?
            .defined("the `va_list`")?;
        let layout = layout_of(ty, cx.layout())?;
        let slot = next.with_address(
            next.address()
                .checked_next_multiple_of(layout.align.max(SLOT))
                .unwrap_or(0),
        );
        let value = cx.load(slot, ty, Some(1))?;
        cx.memory.store_pointer(
            cursor,
            1,
            slot.offset(layout.stride.next_multiple_of(SLOT) as i64),
        )?;
        Flow::result(value)
    });
}

struct SystemV;

fn list_operand(cx: &OpContext<'_>) -> Result<Pointer> {
    cx.cached(|op| {
        let mut around = std::iter::successors(Some(op), |op| op.parent());
        let triple = around
            .find_map(|op| op.attr("llvm.target_triple")?.as_str())
            .unwrap_or_default();
        match triple.is_empty() || (triple.starts_with("x86_64") && !triple.contains("windows")) {
            true => Ok(SystemV),
            false => Err(Stop::unsupported(format!(
                "the `va_list` of the target `{triple}`"
            ))),
        }
    })?;
    cx.operand(0)?.pointer()
}

fn start(cx: &mut OpContext<'_>) -> Step {
    let list = list_operand(cx)?;
    let area = cx.owned().iter().find_map(|owned| {
        if let Owned::Varargs(area) = owned {
            Some(*area)
        } else {
            None
        }
    });
    let area = area.ok_or_else(|| Stop::invalid("`vastart` in a function that is not variadic"))?;
    cx.memory.write_bytes(list, &EXHAUSTED)?;
    cx.memory
        .store_pointer(list.offset(OVERFLOW_AREA), 1, area)?;
    cx.memory
        .store_pointer(list.offset(REGISTER_AREA), 1, Pointer::NULL)?;
    Flow::done()
}

/// A type that lies in memory as the value's own does.
fn type_of(value: &Value) -> Result<Type> {
    match value {
        Value::Number(number) => Ok(Type::integer(number.width())),
        Value::Pointer(_) => Ok(Type::new(TypeKind::Pointer { space: 0 })),
        _ => Err(Stop::unsupported(
            "an aggregate as a variadic argument of a function that no op calls",
        )),
    }
}

/// Makes the overflow area for all but the first `fixed` arguments.
pub(super) fn lay_out(
    cx: &mut OpContext<'_>,
    arguments: &[Value],
    fixed: usize,
    call: Option<Op<'_>>,
) -> Result<Pointer> {
    let types = call.map(parameter_types).unwrap_or_default();
    let mut slots = Vec::new();
    let mut size = 0u64;
    let mut strictest = 2 * SLOT;
    for (index, argument) in arguments.iter().enumerate().skip(fixed) {
        let byval = call.and_then(|call| Parameter::of(call, index).byval);
        let is_copied = byval.is_some();
        let (ty, align) = match (byval, types.get(index)) {
            (Some(byval), _) => byval,
            (None, Some(&ty)) => (ty.clone(), None),
            (None, None) => (type_of(argument)?, None),
        };
        let layout = layout_of(&ty, cx.layout())?;
        let align = align.unwrap_or(layout.align).max(SLOT);
        let offset = size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        size = offset.saturating_add(layout.stride);
        strictest = strictest.max(align);
        slots.push((
            argument,
            ty,
            offset as i64,
            is_copied.then_some(layout.size),
        ));
    }
    let size = size.checked_next_multiple_of(SLOT).unwrap_or(u64::MAX);
    let area = cx
        .memory
        .allocate(Request::new(Kind::Stack, size, strictest))?;
    for (argument, ty, offset, copied) in slots {
        match copied {
            Some(size) => cx
                .memory
                .copy(area.offset(offset), argument.pointer()?, size)?,
            None => cx.store(area.offset(offset), argument, &ty, Some(1))?,
        }
    }
    Ok(area)
}
