//! Stack objects, accesses and copies.
//!
//! A stack object of one scalar that is only ever loaded and stored whole lives in the slot of its
//! `alloca`'s result. Nothing can observe its address, and no access to it can fail.

use mliri_ir::{Op, Type, Value};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Form, Instruction, Slot};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;
use mliri_machine::value::Pointer;
use mliri_semantics::Word;

use crate::dialect::memory::{extent, is_to_constant_bank};
use crate::dialect::{address_space, alignment, argument_alignment, atomics, type_attr};

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.alloca").decode(alloca);
    ops.def("llvm.load")
        .decode(|d, op| access(d, op, Direction::Load, op.result(0), op.operand(0)));
    ops.def("llvm.store")
        .decode(|d, op| access(d, op, Direction::Store, op.operand(0), op.operand(1)));
    ops.def("llvm.intr.lifetime.start")
        .decode(|d, op| marker(d, op, Instruction::StartLifetime));
    ops.def("llvm.intr.lifetime.end")
        .decode(|d, op| marker(d, op, Instruction::EndLifetime));
    for (name, may_overlap) in [("llvm.intr.memcpy", false), ("llvm.intr.memmove", true)] {
        ops.def(name).decode(move |d, op| {
            let target = aligned(d, op, 0)?;
            let source = aligned(d, op, 1)?;
            let size = d.slot(op.operand(2))?;
            d.emit(Instruction::CopyBytes {
                target,
                source,
                size,
                may_overlap,
            });
            Some(())
        });
    }
    ops.def("llvm.intr.memset").decode(|d, op| {
        let target = aligned(d, op, 0)?;
        let byte = d.slot(op.operand(1))?;
        let size = d.slot(op.operand(2))?;
        d.emit(Instruction::FillBytes { target, byte, size });
        Some(())
    });
}

fn marker<'p>(d: &mut Decoder<'p>, op: Op<'p>, instruction: fn(Slot) -> Instruction) -> Option<()> {
    let slot = d.slot(op.operands().find(|operand| operand.ty().is_pointer())?)?;
    d.emit(instruction(slot));
    Some(())
}

/// The slot of a pointer operand, after the check of its `align` attribute.
fn aligned<'p>(d: &mut Decoder<'p>, op: Op<'p>, index: usize) -> Option<Slot> {
    let slot = d.slot(op.operand(index))?;
    if let Some(align @ 2..) = argument_alignment(op, index) {
        d.expect(
            slot,
            Expectation {
                misaligned: align - 1,
                ..Expectation::POINTER
            },
        );
    }
    Some(slot)
}

fn is_plain(access: Op<'_>) -> bool {
    !access.has_attr("dereferenceable") && atomics::is_plain(access) && !is_to_constant_bank(access)
}

fn alignment_of(d: &Decoder<'_>, op: Op<'_>, ty: &Type) -> Option<u64> {
    alignment(op).or_else(|| Some(d.program.layout().layout(ty)?.align))
}

fn access<'p>(
    d: &mut Decoder<'p>,
    op: Op<'p>,
    direction: Direction,
    value: Value<'p>,
    pointer: Value<'p>,
) -> Option<()> {
    if lives_in_slot(d, pointer) {
        return if direction == Direction::Load {
            d.copy(pointer, value)
        } else {
            d.copy(value, pointer)
        };
    }
    let align = alignment_of(d, op, value.ty()).filter(|_| is_plain(op))?;
    let base = d.slot(pointer)?;
    d.access(direction, value, (base, Some(pointer)), align)
}

/// What the slot of a stack object holds at first, if it is of a type that can live there.
fn undefined(d: &Decoder<'_>, ty: &Type) -> Option<Word> {
    match Form::of(ty, d.program.layout())? {
        Form::Number { width: width @ 1.. } => Some(Word::undef(width)),
        Form::Pointer if d.is_wide_pointer(ty) => Some(Pointer::UNDEF.0),
        _ => None,
    }
}

fn lives_in_slot<'p>(d: &mut Decoder<'p>, pointer: Value<'p>) -> bool {
    let Some(alloca) = pointer
        .defining_op()
        .filter(|op| op.name() == "llvm.alloca")
    else {
        return false;
    };
    d.verdict(pointer, |d| {
        let Ok(ty) = type_attr(alloca, "elem_type") else {
            return false;
        };
        // `stackrestore` ends what was allocated after a `stacksave`, which a call may spell too.
        let is_static = alloca
            .block()
            .is_some_and(|block| block.region().entry() == Some(block))
            && !["llvm.intr.stacksave", "llvm.call", "llvm.call_intrinsic"]
                .into_iter()
                .any(|name| d.follows(alloca, name));
        let d = &*d;
        let is_whole = |access: Op<'p>, value: Value<'p>| {
            value.ty() == ty
                && value != pointer
                && is_plain(access)
                && alignment_of(d, access, ty) <= alignment_of(d, alloca, ty)
        };
        let keeps_it_private = |user: Op<'p>| match user.name() {
            "llvm.load" => is_whole(user, user.result(0)),
            "llvm.store" => is_whole(user, user.operand(0)),
            name => name == "llvm.intr.dbg.declare",
        };
        is_static
            && d.has_private_slots()
            && d.literal(alloca.operand(0)) == Some(1)
            && undefined(d, ty).is_some()
            && d.is_wide_pointer(pointer.ty())
            && alignment_of(d, alloca, ty)
                .is_some_and(|align| align.is_power_of_two() && align <= u32::MAX.into())
            && d.users(pointer)
                .all(|user| keeps_it_private(user) && user.parent() == alloca.parent())
    })
}

fn alloca<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let ty = type_attr(op, "elem_type").ok()?;
    let layout = d.program.layout();
    let pointer = op.result(0);
    let (size, align) = extent(
        op,
        layout.layout(ty)?,
        d.literal(op.operand(0))?.try_into().ok()?,
    );
    let to = d.slot(pointer)?;
    if lives_in_slot(d, pointer) {
        d.emit(Instruction::AllocateInSlot {
            to,
            undefined: undefined(d, ty)?.meta,
            size: size as u32,
            align: align as u32,
        });
        return Some(());
    }
    let requests = &mut d.tables().requests;
    requests.push(
        Request::new(Kind::Stack, size, align)
            .pointer_width(layout.pointer_width(address_space(pointer.ty()))),
    );
    let request = requests.len() as u32 - 1;
    let dormant = d
        .users(pointer)
        .any(|user| user.name() == "llvm.intr.lifetime.start");
    d.emit(Instruction::Allocate {
        to,
        request,
        dormant,
    });
    Some(())
}
