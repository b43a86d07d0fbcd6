//! Intrinsics that compute with pointers, or ask what they point to.

use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Pointer};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Flags};
use mliri_semantics::{Choice, Env, Number, Word};

use super::{Call, call_only, fill_for, give_filled, with_op};
use crate::dialect::attributes::address_space;

pub(super) fn register(ops: &mut Ops) {
    with_op("llvm.ptrmask", "P I -> P").define(ops, prepare_pointer_mask, mask_pointers);
    call_only("llvm.objectsize", "p # # # -> i").define(ops, ObjectSize::prepare, ObjectSize::run);
    call_only("llvm.load.relative", "p i -> p").define_on(ops, load_relative);
}

fn prepare_pointer_mask(call: &mut Call<'_>) -> Result<[Operand; 2]> {
    let [pointer, mask] = call.arguments()?;
    let space = address_space(call.type_of(pointer));
    let width = call.layout().index_width(space).min(64);
    if lane_width(call.type_of(mask))? != width {
        return Err(Stop::invalid(format!(
            "the mask must have the {width} bits of the pointer's index type"
        )));
    }
    Ok([pointer, mask])
}

fn mask_pointers(&[pointers, masks]: &[Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let pointers = cx.read(pointers)?;
    let masks = cx.read(masks)?;
    let masked = lanewise::map([&pointers, &masks], &mut |[pointer, mask]| {
        Ok(mask_pointer(pointer.pointer()?, mask.number()?, &mut cx.env)?.into())
    })?;
    Flow::result(masked)
}

/// LangRef, `llvm.ptrmask`: the address is ANDed with the mask. The result keeps the pointer's
/// provenance, and the bits of its address above the mask.
fn mask_pointer(pointer: Pointer, mask: &Number, env: &mut Env) -> Result<Pointer> {
    let mask = match 64 - mask.width() {
        0 => mask.clone(),
        missing => mask.concat(&Number::from_i64(missing, -1)),
    };
    let address = Number::from_word(64, pointer.to_bits());
    let masked = int::binary(BinaryOp::And, Flags::NONE, &address, &mask, env)?;
    Ok(match masked.to_u64() {
        Some(address) if pointer.is_defined() => pointer.with_address(address),
        _ => Pointer::from_bits(masked.word().unwrap_or(Word::undef(64))),
    })
}

/// LangRef, `llvm.objectsize`: how many bytes of its object lie at and after the pointer. A
/// compiler may always answer that it does not know, which is the plain choice.
struct ObjectSize {
    pointer: Operand,
    /// The answer that stands for an unknown size: 0 for a lower bound, and -1 for an upper one.
    unknown: Number,
    is_null_empty: bool,
}

impl ObjectSize {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let pointer = call.argument()?;
        let is_lower_bound = call.flag("min")?;
        let is_null_unknown = call.flag("nullunknown")?;
        let width = lane_width(call.result_type()?)?;
        Ok(Self {
            pointer,
            unknown: Number::from_i64(width, if is_lower_bound { 0 } else { -1 }),
            is_null_empty: !is_null_unknown && address_space(call.type_of(pointer)) == 0,
        })
    }

    /// The true size, if the pointer has an object and the size fits the result.
    fn exact(&self, cx: &mut OpContext<'_>, pointer: Pointer) -> Option<Number> {
        let extent = cx.memory.extent(pointer)?;
        let offset = pointer.address().wrapping_sub(extent.base);
        let bytes = extent.size.saturating_sub(offset);
        let size = Number::from_u64(self.unknown.width(), bytes);
        (size.to_u64() == Some(bytes)).then_some(size)
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointer = cx.read(self.pointer)?.pointer()?;
        if pointer.is_null() && self.is_null_empty {
            return give_filled(cx, Fill::Zero);
        }
        let unknown = self.unknown.clone();
        let exact = self.exact(cx, pointer).unwrap_or(unknown.clone());
        Flow::result(cx.env.chooser.either(Choice::Unspecified, unknown, exact))
    }
}

/// LangRef, `llvm.load.relative`: loads an `i32` from `base + offset`, and adds `base` to it.
fn load_relative([base, offset]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let base = cx.read(base)?.pointer()?;
    let offset = cx.read(offset)?.to_i64("the offset")?;
    let distance = Number::from_word(32, cx.memory.load_word(base.offset(offset), 32, 4)?);
    let Some(distance) = distance.to_i64() else {
        return give_filled(cx, fill_for(&distance.into()));
    };
    // The sum is the address of another object, so it does not keep the provenance of `base`.
    Flow::result(cx.memory.pointer_from_bits(base.offset(distance).to_bits()))
}
