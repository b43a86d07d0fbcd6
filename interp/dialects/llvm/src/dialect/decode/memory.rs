//! Stack objects, loads and stores.
//!
//! A stack object of one scalar that is only ever loaded and stored whole lives in the slot of its
//! `alloca`'s result. Nothing can observe its address, and no access to it can fail.

use mliri_ir::{Op, Type, Value};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Form, Instruction, Slot};
use mliri_machine::memory::{Kind, Request, TypeTag};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::Pointer;
use mliri_semantics::Word;

use crate::dialect::attributes::{alignment, type_attr};
use crate::dialect::calls::{ResultPromises, checks};
use crate::dialect::memory::{Load, Store};
use crate::dialect::metadata::Metadata;
use crate::dialect::operands::operand_named;
use crate::dialect::stack::{StackObject, marked_object};

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.alloca").decode(alloca);
    ops.def("llvm.load").decode(access);
    ops.def("llvm.store").decode(access);
    ops.def("llvm.intr.lifetime.start")
        .decode(|decoder, op| marker(decoder, op, Instruction::StartLifetime));
    ops.def("llvm.intr.lifetime.end")
        .decode(|decoder, op| marker(decoder, op, Instruction::EndLifetime));
}

fn marker<'p>(
    decoder: &mut Decoder<'p>,
    op: Op<'p>,
    instruction: fn(Slot) -> Instruction,
) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let object = marked_object(op)?;
    let slot = decoder.slot(op.value_of(object))?;
    decoder.emit(instruction(slot));
    Ok(())
}

/// A load or a store that only moves bytes.
struct PlainAccess<'p> {
    direction: Direction,
    value: Value<'p>,
    pointer: Value<'p>,
    align: u64,
    metadata: Metadata,
    promises: ResultPromises,
    /// Whether it loads an integer whose last byte has spare bits, which must be looked at.
    has_spare_bits: bool,
}

impl<'p> PlainAccess<'p> {
    /// `None` for any other op.
    fn of(decoder: &Decoder<'p>, op: Op<'p>) -> Option<Self> {
        let view = OpView::new(op, decoder.program);
        let mut has_spare_bits = false;
        let mut promises = ResultPromises(None);
        let (direction, value, address, metadata) = match op.name() {
            "llvm.load" => {
                let load = Load::prepare(view).ok().filter(Load::is_plain)?;
                has_spare_bits = load.odd_width.is_some();
                promises = load.promises;
                (Direction::Load, op.result(0), load.address, load.metadata)
            }
            "llvm.store" => {
                let store = Store::prepare(view).ok().filter(Store::is_plain)?;
                (
                    Direction::Store,
                    view.value_of(store.value),
                    store.address,
                    store.metadata,
                )
            }
            _ => return None,
        };
        Some(Self {
            direction,
            value,
            pointer: view.value_of(address),
            align: alignment_or_natural(decoder, op, value.ty())?,
            metadata: Some(metadata).filter(Metadata::has_instructions)?,
            promises,
            has_spare_bits,
        })
    }
}

fn alignment_or_natural(decoder: &Decoder<'_>, op: Op<'_>, ty: &Type) -> Option<u64> {
    alignment(op).or_else(|| Some(decoder.program.layout().layout(ty)?.align))
}

fn access<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let PlainAccess {
        direction,
        value,
        pointer,
        align,
        metadata,
        promises,
        has_spare_bits,
    } = PlainAccess::of(decoder, op).ok_or(Declined)?;
    if lives_in_slot(decoder, pointer) {
        return match direction {
            Direction::Load => decoder.copy(pointer, value),
            Direction::Store => decoder.copy(value, pointer),
        };
    }
    decline_unless(!has_spare_bits)?;
    let expectations = match &promises.0 {
        Some(promises) => checks(decoder, value, promises)?.collect(),
        None => Vec::new(),
    };
    let base = decoder.slot(pointer)?;
    let size = decoder
        .program
        .layout()
        .layout(value.ty())
        .ok_or(Declined)?
        .size;
    metadata.decode_claim(decoder, base, size.try_into()?, direction.action());
    decoder.access(direction, value, (base, Some(pointer)), align)?;
    if metadata.tag != TypeTag::UNTYPED {
        decoder.declare_type(metadata.tag);
    }
    for (slot, expectation) in expectations {
        decoder.expect_or(slot, expectation, Load::check_result_in_frame);
    }
    Ok(())
}

/// What the slot of a stack object holds at first, if it is of a type that can live there.
fn undefined(decoder: &Decoder<'_>, ty: &Type) -> Option<Word> {
    match Form::of(ty, decoder.program.layout())? {
        Form::Number { width: width @ 1.. } => Some(Word::undef(width)),
        Form::Pointer if decoder.is_wide_pointer(ty) => Some(Pointer::UNDEF.0),
        _ => None,
    }
}

/// Whether the pointer is to a stack object that needs no memory.
fn lives_in_slot<'p>(decoder: &mut Decoder<'p>, pointer: Value<'p>) -> bool {
    let Some(alloca) = pointer.defining_op() else {
        return false;
    };
    alloca.name() == "llvm.alloca"
        && decoder.verdict(pointer, |decoder| {
            lasts_until_return(decoder, alloca) && is_private_scalar(decoder, alloca)
        })
}

/// `stackrestore` ends what was allocated after a `stacksave`, which a call may spell too.
fn lasts_until_return<'p>(decoder: &mut Decoder<'p>, alloca: Op<'p>) -> bool {
    const MAY_SAVE_STACK: [&str; 3] = ["llvm.intr.stacksave", "llvm.call", "llvm.call_intrinsic"];
    let is_in_entry = alloca
        .block()
        .is_some_and(|block| block.region().entry() == Some(block));
    is_in_entry
        && !MAY_SAVE_STACK
            .into_iter()
            .any(|name| decoder.follows(alloca, name))
}

/// Whether the object is one scalar, which its own function only loads and stores whole.
fn is_private_scalar<'p>(decoder: &Decoder<'p>, alloca: Op<'p>) -> bool {
    let pointer = alloca.result(0);
    let Ok(ty) = type_attr(alloca, "elem_type") else {
        return false;
    };
    let Some(align) = alignment_or_natural(decoder, alloca, ty) else {
        return false;
    };
    let count = operand_named(alloca, "count").and_then(|count| decoder.literal(count));
    let fits_slot = count == Some(1)
        && undefined(decoder, ty).is_some()
        && decoder.is_wide_pointer(pointer.ty())
        && align.is_power_of_two()
        && align <= u32::MAX.into();
    // A slot has no record of types or claims, so there must be nothing to learn from one.
    let accesses = decoder
        .users(pointer)
        .filter_map(|user| PlainAccess::of(decoder, user));
    let mut tags = accesses
        .map(|it| it.metadata.tag)
        .filter(|&it| it != TypeTag::UNTYPED);
    let has_one_type = tags.next().is_none_or(|first| tags.all(|tag| tag == first));
    let keeps_it_private = |user: Op<'p>| match PlainAccess::of(decoder, user) {
        Some(access) => {
            access.value.ty() == ty
                && access.value != pointer
                && access.align <= align
                && !access.metadata.has_claims()
                && !access.promises.is_promised()
        }
        None => user.name() == "llvm.intr.dbg.declare",
    };
    decoder.has_private_slots()
        && fits_slot
        && has_one_type
        && decoder
            .users(pointer)
            .all(|user| user.parent() == alloca.parent() && keeps_it_private(user))
}

fn alloca<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let object = StackObject::of(OpView::new(op, decoder.program))?;
    let count = decoder
        .literal(operand_named(op, "count").ok_or(Declined)?)
        .ok_or(Declined)?
        .try_into()?;
    let size = object.size(count);
    let align = object.align(count);
    let pointer = op.result(0);
    let to = decoder.slot(pointer)?;
    if lives_in_slot(decoder, pointer) {
        let ty = type_attr(op, "elem_type")?;
        decoder.emit(Instruction::AllocateInSlot {
            to,
            undefined: undefined(decoder, ty).ok_or(Declined)?.meta,
            size: size as u32,
            align: align as u32,
        });
        return Ok(());
    }
    let pointer_width = decoder.program.layout().pointer_width(object.address_space);
    let requests = &mut decoder.tables().requests;
    let request = requests.len() as u32;
    requests.push(Request::new(Kind::Stack, size, align).pointer_width(pointer_width));
    let dormant = decoder
        .users(pointer)
        .any(|user| user.name() == "llvm.intr.lifetime.start");
    decoder.emit(Instruction::Allocate {
        to,
        request,
        dormant,
    });
    Ok(())
}
