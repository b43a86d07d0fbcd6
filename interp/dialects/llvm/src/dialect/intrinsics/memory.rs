//! Intrinsics on pointers, and the names of those that other modules run as ops.

use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::memory::{Action, layout_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::value::{Fill, Pointer};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Flags};
use mliri_semantics::{Choice, Number, Word};

use super::signature::immediate;
use super::table::{add, add_with_op, alias, op_name};
use super::{fill_for, fill_result};
use crate::dialect::{address_space, argument_alignment};

pub(super) fn register(ops: &mut Ops) {
    for (name, signature) in [
        ("llvm.memcpy", "p p i # ->"),
        ("llvm.memcpy.inline", "p p i # ->"),
        ("llvm.memmove", "p p i # ->"),
        ("llvm.memset", "p c i # ->"),
        ("llvm.memset.inline", "p c i # ->"),
        ("llvm.lifetime.start", "p -> | # p ->"),
        ("llvm.lifetime.end", "p -> | # p ->"),
        ("llvm.stacksave", "-> p"),
        ("llvm.stackrestore", "p ->"),
    ] {
        alias(ops, name, signature, &op_name(name));
    }
    for (name, signature) in [
        ("llvm.va_start", "p ->"),
        ("llvm.va_end", "p ->"),
        ("llvm.va_copy", "p p ->"),
    ] {
        alias(ops, name, signature, &op_name(name).replace('_', ""));
    }
    add_with_op(ops, "llvm.ptrmask", "P I -> P", mask_pointer);
    add(
        ops,
        "llvm.experimental.memset.pattern",
        "p _ i # ->",
        fill_with_pattern,
    );
    add(ops, "llvm.objectsize", "p # # # -> i", object_size);
    add(ops, "llvm.load.relative", "p i -> p", |cx| {
        let base = cx.operand(0)?.pointer()?;
        let offset = cx.operand(1)?.to_i64("the offset")?;
        let distance = Number::from_word(32, cx.memory.load_word(base.offset(offset), 32, 4)?);
        let Some(distance) = distance.to_i64() else {
            return fill_result(cx, fill_for(&distance.into()));
        };
        // The sum is the address of another object.
        Flow::result(cx.memory.pointer_from_bits(base.offset(distance).to_bits()))
    });
}

/// The result keeps the pointer's provenance, and the bits of its address above the mask.
fn mask_pointer(cx: &mut OpContext<'_>) -> Step {
    let width = cx
        .layout()
        .index_width(address_space(cx.operand_type(0)))
        .min(64);
    if lane_width(cx.operand_type(1))? != width {
        return Err(Stop::invalid(format!(
            "the mask must have the {width} bits of the pointer's index type"
        )));
    }
    let [pointers, masks] = lanewise::operands(cx)?;
    Flow::result(lanewise::map([&pointers, &masks], &mut |[
        pointer,
        mask,
    ]| {
        let pointer = pointer.pointer()?;
        let mask = mask.number()?;
        let mask = if width < 64 {
            mask.concat(&Number::from_i64(64 - width, -1))
        } else {
            mask.clone()
        };
        let address = Number::from_word(64, pointer.to_bits());
        let masked = int::binary(BinaryOp::And, Flags::NONE, &address, &mask, &mut cx.env)?;
        Ok(match masked.to_u64() {
            Some(address) if pointer.is_defined() => pointer.with_address(address),
            _ => Pointer::from_bits(masked.word().unwrap_or(Word::undef(64))),
        }
        .into())
    })?)
}

fn fill_with_pattern(cx: &mut OpContext<'_>) -> Step {
    let start = cx.operand(0)?.pointer()?;
    let pattern = cx.operand(1)?;
    let ty = cx.operand_type(1);
    let count = cx.operand(2)?.to_u64("the number of copies")?;
    let layout = layout_of(ty, cx.layout())?;
    if count == 0 || layout.size == 0 {
        return Flow::done();
    }
    let size = (count - 1)
        .saturating_mul(layout.stride)
        .saturating_add(layout.size);
    cx.memory.probe(
        start,
        size,
        argument_alignment(cx.op(), 0).unwrap_or(1),
        Action::Write,
    )?;
    for copy in 0..count {
        cx.store(
            start.offset((copy * layout.stride) as i64),
            &pattern,
            ty,
            Some(1),
        )?;
    }
    Flow::done()
}

/// A compiler may always answer that it does not know, which is the plain choice. The other is the
/// true size.
fn object_size(cx: &mut OpContext<'_>) -> Step {
    let pointer = cx.operand(0)?.pointer()?;
    let width = lane_width(cx.result_type(0))?;
    let is_null_known =
        immediate(cx.op(), 2, "nullunknown")? == 0 && address_space(cx.operand_type(0)) == 0;
    if pointer.is_null() && is_null_known {
        return fill_result(cx, Fill::Zero);
    }
    let unknown = Number::from_i64(
        width,
        if immediate(cx.op(), 1, "min")? == 0 {
            -1
        } else {
            0
        },
    );
    let rest = cx.memory.extent(pointer).map(|extent| {
        extent
            .size
            .saturating_sub(pointer.address().wrapping_sub(extent.base))
    });
    let exact = rest.and_then(|rest| {
        Some(Number::from_u64(width, rest)).filter(|size| size.to_u64() == Some(rest))
    });
    Flow::result(cx.env.chooser.either(
        Choice::Unspecified,
        unknown.clone(),
        exact.unwrap_or(unknown),
    ))
}
