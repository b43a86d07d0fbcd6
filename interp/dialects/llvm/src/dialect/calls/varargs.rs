//! Variadic arguments, as the System V ABI for x86-64 lays them out.
//!
//! Compilers expand `va_arg` themselves, so the `va_list` must be the real one. Every argument goes
//! into the overflow area and the registers are marked as used up, so reading one argument too many
//! is out of bounds.

use mliri_ir::{Type, TypeKind};
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Owned, Step};
use mliri_semantics::Number;

use super::site::CallSite;
use crate::dialect::intrinsics::call_only;

const LIST_SIZE: u64 = 24;
/// The offsets of a `va_list`'s two pointers, after `gp_offset` and `fp_offset`.
const OVERFLOW_AREA: i64 = 8;
const REGISTER_AREA: i64 = 16;
/// `gp_offset` and `fp_offset` when all 6 general and 8 vector registers are used.
const EXHAUSTED: [u8; 8] = [48, 0, 0, 0, 176, 0, 0, 0];
/// Each argument in the overflow area takes a multiple of this many bytes.
const EIGHTBYTE: u64 = 8;

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.intr.vastart", lists, start)
        .partial("targets other than x86-64 System V");
    ops.define("llvm.intr.vacopy", lists, copy);
    ops.define("llvm.intr.vaend", lists, end);
    ops.define("llvm.va_arg", lists, next_argument);
    call_only("llvm.va_start", "p ->").same_as(ops, "llvm.intr.vastart");
    call_only("llvm.va_copy", "p p ->").same_as(ops, "llvm.intr.vacopy");
    call_only("llvm.va_end", "p ->").same_as(ops, "llvm.intr.vaend");
}

/// The op's `va_list` operands. A module that names no target is taken for x86-64.
fn lists<const N: usize>(op: OpView<'_>) -> Result<[Operand; N]> {
    let mut ancestors = std::iter::successors(Some(*op), |op| op.parent());
    let triple = ancestors.find_map(|op| op.attr("llvm.target_triple")?.as_str());
    let triple = triple.unwrap_or_default();
    let is_system_v = triple.starts_with("x86_64") && !triple.contains("windows");
    if !triple.is_empty() && !is_system_v {
        return Err(Stop::unsupported(format!(
            "the `va_list` of the target `{triple}`"
        )));
    }
    op.all_operands().first()
}

/// LangRef, `llvm.va_start`: makes the list point to the function's first variadic argument.
fn start(&[list]: &[Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let list = cx.read(list)?.pointer()?;
    let area = cx.owned().iter().find_map(|owned| match owned {
        Owned::Varargs(area) => Some(*area),
        _ => None,
    });
    let area = area.ok_or_else(|| Stop::invalid("`vastart` in a function that is not variadic"))?;
    let memory = &mut cx.memory;
    memory.write_bytes(list, &EXHAUSTED)?;
    memory.store_pointer(list.offset(OVERFLOW_AREA), 1, area)?;
    memory.store_pointer(list.offset(REGISTER_AREA), 1, Pointer::NULL)?;
    Flow::done()
}

/// LangRef, `llvm.va_copy`: makes the target point to the same argument as the source.
fn copy(&[target, source]: &[Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let target = cx.read(target)?.pointer()?;
    let source = cx.read(source)?.pointer()?;
    cx.memory.copy(target, source, LIST_SIZE)?;
    Flow::done()
}

/// LangRef, `llvm.va_end`: destroys the list. It becomes undef, so that a later use is reported.
fn end(&[list]: &[Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let list = cx.read(list)?.pointer()?;
    cx.memory.fill(list, LIST_SIZE, &Number::undef(8))?;
    Flow::done()
}

/// LangRef, `va_arg`: loads the argument that the list points to, and advances the list.
fn next_argument(&[list]: &[Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let cursor = cx.read(list)?.pointer()?.offset(OVERFLOW_AREA);
    let next = cx.memory.load_pointer(cursor, 1)?;
    let next = next.defined("the `va_list`")?;
    let ty = cx.result_type(0);
    let layout = layout_of(ty, cx.layout())?;
    let aligned = next
        .address()
        .checked_next_multiple_of(layout.align.max(EIGHTBYTE));
    let argument = next.with_address(aligned.unwrap_or(0));
    let value = cx.load(argument, ty, Some(1))?;
    let after = argument.offset(layout.stride.next_multiple_of(EIGHTBYTE) as i64);
    cx.memory.store_pointer(cursor, 1, after)?;
    Flow::result(value)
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

/// How an argument gets into the overflow area.
enum Passing {
    Stored(Type),
    /// The argument is `byval`, so the bytes that it points to are copied.
    Copied {
        size: u64,
    },
}

/// Makes the overflow area for all but the first `fixed` arguments.
pub(super) fn lay_out(
    cx: &mut OpContext<'_>,
    arguments: &[Value],
    fixed: usize,
    site: Option<&CallSite>,
) -> Result<Pointer> {
    let round_up = |size: u64, align| size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    let mut entries = Vec::new();
    let mut area_size = 0;
    let mut area_align = 2 * EIGHTBYTE;
    for (index, argument) in arguments.iter().enumerate().skip(fixed) {
        let byval = site.and_then(|site| site.contract.parameter(index).byval.as_ref());
        let declared = site.and_then(|site| site.prototype.parameters.get(index));
        let ty = match byval.map(|byval| &byval.ty).or(declared) {
            Some(ty) => ty.clone(),
            None => type_of(argument)?,
        };
        let layout = layout_of(&ty, cx.layout())?;
        let promised_align = byval.and_then(|byval| byval.align);
        let align = promised_align.unwrap_or(layout.align).max(EIGHTBYTE);
        let offset = round_up(area_size, align);
        area_size = offset.saturating_add(layout.stride);
        area_align = area_align.max(align);
        let passing = match byval {
            Some(_) => Passing::Copied { size: layout.size },
            None => Passing::Stored(ty),
        };
        entries.push((argument, offset, passing));
    }
    let request = Request::new(Kind::Stack, round_up(area_size, EIGHTBYTE), area_align);
    let area = cx.memory.allocate(request)?;
    for (argument, offset, passing) in entries {
        let place = area.offset(offset as i64);
        match passing {
            Passing::Stored(ty) => cx.store(place, argument, &ty, Some(1))?,
            Passing::Copied { size } => cx.memory.copy(place, argument.pointer()?, size)?,
        }
    }
    Ok(area)
}
