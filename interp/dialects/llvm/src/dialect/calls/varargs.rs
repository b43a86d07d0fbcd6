//! Variadic arguments, as the target's ABI lays them out.
//!
//! Compilers expand `va_arg` themselves, so the `va_list` must be the real one. Every argument goes
//! into the area on the stack and the registers are marked as used up, so reading one argument too
//! many is out of bounds.

use mliri_ir::{DataLayout, Type, TypeKind};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Form, VariadicArea};
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Result, Stop, decline_unless};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Owned, Step};
use mliri_semantics::Number;

use super::site::CallSite;
use crate::dialect::intrinsics::call_only;
use crate::platform::{Platform, VaListKind, VariadicAbi};

/// System V's `gp_offset` and `fp_offset` when all 6 general and 8 vector registers are used. In
/// the other forms of list, zeros say so.
const EXHAUSTED: [u8; 8] = [48, 0, 0, 0, 176, 0, 0, 0];

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.intr.vastart", Lists::prepare, start)
        .partial("Windows, big-endian targets, and others than x86, Arm, RISC-V and WebAssembly");
    ops.define("llvm.intr.vacopy", Lists::prepare, copy);
    ops.define("llvm.intr.vaend", Lists::prepare, end);
    ops.define("llvm.va_arg", Lists::prepare, next_argument);
    call_only("llvm.va_start", "p ->").same_as(ops, "llvm.intr.vastart");
    call_only("llvm.va_copy", "p p ->").same_as(ops, "llvm.intr.vacopy");
    call_only("llvm.va_end", "p ->").same_as(ops, "llvm.intr.vaend");
}

/// The plan of an op on `N` lists.
struct Lists<const N: usize> {
    lists: [Operand; N],
    abi: VariadicAbi,
}

impl<const N: usize> Lists<N> {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            lists: op.all_operands().first()?,
            abi: Platform::of(op.layout()).variadic_abi()?,
        })
    }

    fn read(&self, cx: &OpContext<'_>, index: usize) -> Result<Pointer> {
        cx.read(self.lists[index])?.pointer()
    }
}

/// LangRef, `llvm.va_start`: makes the list point to the function's first variadic argument.
fn start(plan: &Lists<1>, cx: &mut OpContext<'_>) -> Step {
    let list = plan.read(cx, 0)?;
    let area = cx.owned().iter().find_map(|owned| match owned {
        Owned::Varargs(area) => Some(*area),
        _ => None,
    });
    let area = area.ok_or_else(|| Stop::invalid("`vastart` in a function that is not variadic"))?;
    let memory = &mut cx.memory;
    memory.fill(list, plan.abi.list_size(), &Number::from_u64(8, 0))?;
    if plan.abi.list == VaListKind::SystemV {
        memory.write_bytes(list, &EXHAUSTED)?;
    }
    memory.store_pointer(list.offset(plan.abi.stack_field()), 1, area)?;
    Flow::done()
}

/// LangRef, `llvm.va_copy`: makes the target point to the same argument as the source.
fn copy(plan: &Lists<2>, cx: &mut OpContext<'_>) -> Step {
    let target = plan.read(cx, 0)?;
    let source = plan.read(cx, 1)?;
    cx.memory.copy(target, source, plan.abi.list_size())?;
    Flow::done()
}

/// LangRef, `llvm.va_end`: destroys the list. It becomes undef, so that a later use is reported.
fn end(plan: &Lists<1>, cx: &mut OpContext<'_>) -> Step {
    let list = plan.read(cx, 0)?;
    cx.memory
        .fill(list, plan.abi.list_size(), &Number::undef(8))?;
    Flow::done()
}

/// LangRef, `va_arg`: loads the argument that the list points to, and advances the list.
fn next_argument(plan: &Lists<1>, cx: &mut OpContext<'_>) -> Step {
    let list = plan.read(cx, 0)?;
    Flow::result(take_from_stack(cx, plan.abi, list, cx.result_type(0))?)
}

/// Loads the next of the arguments that are in memory, and advances the list.
pub(crate) fn take_from_stack(
    cx: &mut OpContext<'_>,
    abi: VariadicAbi,
    list: Pointer,
    ty: &Type,
) -> Result<Value> {
    let cursor = list.offset(abi.stack_field());
    let next = cx.memory.load_pointer(cursor, 1)?;
    let next = next.defined("the `va_list`")?;
    let layout = layout_of(ty, cx.layout())?;
    let aligned = next
        .address()
        .checked_next_multiple_of(abi.align_of(layout.align));
    let argument = next.with_address(aligned.unwrap_or(0));
    let value = cx.load(argument, ty, Some(1))?;
    let after = argument.offset(layout.stride.next_multiple_of(abi.slot_size) as i64);
    cx.memory.store_pointer(cursor, 1, after)?;
    Ok(value)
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

/// How an argument gets into the area on the stack.
enum Passing {
    Stored(Type),
    /// The argument is `byval`, so the bytes that it points to are copied.
    Copied {
        size: u64,
    },
}

/// The area on the stack, as its arguments are added one by one.
struct Area {
    /// With no known ABI the function cannot start a list, so any layout will do.
    abi: Option<VariadicAbi>,
    size: u64,
    align: u64,
}

impl Area {
    fn new(layout: &DataLayout) -> Self {
        let abi = Platform::of(layout).variadic_abi().ok();
        let mut area = Self {
            abi,
            size: 0,
            align: 0,
        };
        area.align = 2 * area.slot_size();
        area
    }

    fn slot_size(&self) -> u64 {
        self.abi.map_or(1, |abi| abi.slot_size)
    }

    fn size_aligned_to(&self, align: u64) -> u64 {
        self.size
            .checked_next_multiple_of(align)
            .unwrap_or(u64::MAX)
    }

    /// Gives the offset of one more argument.
    fn add(&mut self, stride: u64, align: u64) -> u64 {
        let align = self.abi.map_or(1, |abi| abi.align_of(align));
        let offset = self.size_aligned_to(align);
        self.size = offset.saturating_add(stride);
        self.align = self.align.max(align);
        offset
    }

    fn request(&self) -> Request {
        Request::new(
            Kind::Stack,
            self.size_aligned_to(self.slot_size()),
            self.align,
        )
    }
}

/// Makes the area on the stack for all but the first `fixed` arguments.
pub(super) fn lay_out(
    cx: &mut OpContext<'_>,
    arguments: &[Value],
    fixed: usize,
    site: Option<&CallSite>,
) -> Result<Pointer> {
    let mut area = Area::new(cx.layout());
    let mut entries = Vec::new();
    for (index, argument) in arguments.iter().enumerate().skip(fixed) {
        let byval = site.and_then(|site| site.contract.parameter(index).byval.as_ref());
        let declared = site.and_then(|site| site.prototype.parameters.get(index));
        let ty = match byval.map(|byval| &byval.ty).or(declared) {
            Some(ty) => ty.clone(),
            None => type_of(argument)?,
        };
        let layout = layout_of(&ty, cx.layout())?;
        let promised_align = byval.and_then(|byval| byval.align);
        let offset = area.add(layout.stride, promised_align.unwrap_or(layout.align));
        let passing = match byval {
            Some(_) => Passing::Copied { size: layout.size },
            None => Passing::Stored(ty),
        };
        entries.push((argument, offset, passing));
    }
    let start = cx.memory.allocate(area.request())?;
    for (argument, offset, passing) in entries {
        let place = start.offset(offset as i64);
        match passing {
            Passing::Stored(ty) => cx.store(place, argument, &ty, Some(1))?,
            Passing::Copied { size } => cx.memory.copy(place, argument.pointer()?, size)?,
        }
    }
    Ok(start)
}

/// As [`lay_out`], for the block tier. It declines all but numbers and pointers of up to 64 bits.
pub(super) fn area_of<'p>(
    decoder: &mut Decoder<'p>,
    call: OpView<'p>,
    site: &CallSite,
    fixed: usize,
) -> Attempt<VariadicArea> {
    let mut area = Area::new(call.layout());
    let mut arguments = Vec::new();
    for (index, argument) in site.arguments.iter().enumerate().skip(fixed) {
        let value = call.value_of(argument);
        let form = decoder.form(value)?;
        let layout = layout_of(value.ty(), call.layout())?;
        let is_word = matches!(form, Form::Number { width: 1.. })
            || form == Form::Pointer && layout.size == 8;
        decline_unless(is_word && site.contract.parameter(index).byval.is_none())?;
        let offset = area.add(layout.stride, layout.align);
        arguments.push((decoder.slot(value)?, offset, form));
    }
    Ok(VariadicArea {
        request: area.request(),
        arguments,
    })
}
