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
use mliri_machine::stop::require;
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
        .decode(|d, op| marker(d, op, Instruction::StartLifetime));
    ops.def("llvm.intr.lifetime.end")
        .decode(|d, op| marker(d, op, Instruction::EndLifetime));
}

fn marker<'p>(d: &mut Decoder<'p>, op: Op<'p>, instruction: fn(Slot) -> Instruction) -> Option<()> {
    let op = OpView::new(op, d.program);
    let object = marked_object(op).ok()?;
    let slot = d.slot(op.value_of(object))?;
    d.emit(instruction(slot));
    Some(())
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
    fn of(d: &Decoder<'p>, op: Op<'p>) -> Option<Self> {
        let view = OpView::new(op, d.program);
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
            align: alignment_or_natural(d, op, value.ty())?,
            metadata: Some(metadata).filter(Metadata::has_instructions)?,
            promises,
            has_spare_bits,
        })
    }
}

fn alignment_or_natural(d: &Decoder<'_>, op: Op<'_>, ty: &Type) -> Option<u64> {
    alignment(op).or_else(|| Some(d.program.layout().layout(ty)?.align))
}

fn access<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let PlainAccess {
        direction,
        value,
        pointer,
        align,
        metadata,
        promises,
        has_spare_bits,
    } = PlainAccess::of(d, op)?;
    if lives_in_slot(d, pointer) {
        return match direction {
            Direction::Load => d.copy(pointer, value),
            Direction::Store => d.copy(value, pointer),
        };
    }
    require(!has_spare_bits)?;
    let expectations = match &promises.0 {
        Some(promises) => checks(d, value, promises)?.collect(),
        None => Vec::new(),
    };
    let base = d.slot(pointer)?;
    let size = d.program.layout().layout(value.ty())?.size;
    metadata.decode_claim(d, base, size.try_into().ok()?, direction.action());
    d.access(direction, value, (base, Some(pointer)), align)?;
    if metadata.tag != TypeTag::UNTYPED {
        d.declare_type(metadata.tag);
    }
    for (slot, expectation) in expectations {
        d.expect_or(slot, expectation, Load::check_result_in_frame);
    }
    Some(())
}

/// What the slot of a stack object holds at first, if it is of a type that can live there.
fn undefined(d: &Decoder<'_>, ty: &Type) -> Option<Word> {
    match Form::of(ty, d.program.layout())? {
        Form::Number { width: width @ 1.. } => Some(Word::undef(width)),
        Form::Pointer if d.is_wide_pointer(ty) => Some(Pointer::UNDEF.0),
        _ => None,
    }
}

/// Whether the pointer is to a stack object that needs no memory.
fn lives_in_slot<'p>(d: &mut Decoder<'p>, pointer: Value<'p>) -> bool {
    let Some(alloca) = pointer.defining_op() else {
        return false;
    };
    alloca.name() == "llvm.alloca"
        && d.verdict(pointer, |d| {
            lasts_until_return(d, alloca) && is_private_scalar(d, alloca)
        })
}

/// `stackrestore` ends what was allocated after a `stacksave`, which a call may spell too.
fn lasts_until_return<'p>(d: &mut Decoder<'p>, alloca: Op<'p>) -> bool {
    const MAY_SAVE_STACK: [&str; 3] = ["llvm.intr.stacksave", "llvm.call", "llvm.call_intrinsic"];
    let is_in_entry = alloca
        .block()
        .is_some_and(|block| block.region().entry() == Some(block));
    is_in_entry
        && !MAY_SAVE_STACK
            .into_iter()
            .any(|name| d.follows(alloca, name))
}

/// Whether the object is one scalar, which its own function only loads and stores whole.
fn is_private_scalar<'p>(d: &Decoder<'p>, alloca: Op<'p>) -> bool {
    let pointer = alloca.result(0);
    let Ok(ty) = type_attr(alloca, "elem_type") else {
        return false;
    };
    let Some(align) = alignment_or_natural(d, alloca, ty) else {
        return false;
    };
    let count = operand_named(alloca, "count").and_then(|count| d.literal(count));
    let fits_slot = count == Some(1)
        && undefined(d, ty).is_some()
        && d.is_wide_pointer(pointer.ty())
        && align.is_power_of_two()
        && align <= u32::MAX.into();
    // A slot has no record of types or claims, so there must be nothing to learn from one.
    let accesses = d.users(pointer).filter_map(|user| PlainAccess::of(d, user));
    let mut tags = accesses
        .map(|it| it.metadata.tag)
        .filter(|&it| it != TypeTag::UNTYPED);
    let has_one_type = tags.next().is_none_or(|first| tags.all(|tag| tag == first));
    let keeps_it_private = |user: Op<'p>| match PlainAccess::of(d, user) {
        Some(access) => {
            access.value.ty() == ty
                && access.value != pointer
                && access.align <= align
                && !access.metadata.has_claims()
                && !access.promises.is_promised()
        }
        None => user.name() == "llvm.intr.dbg.declare",
    };
    d.has_private_slots()
        && fits_slot
        && has_one_type
        && d.users(pointer)
            .all(|user| user.parent() == alloca.parent() && keeps_it_private(user))
}

fn alloca<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let object = StackObject::of(OpView::new(op, d.program)).ok()?;
    let count = d.literal(operand_named(op, "count")?)?.try_into().ok()?;
    let size = object.size(count);
    let align = object.align(count);
    let pointer = op.result(0);
    let to = d.slot(pointer)?;
    if lives_in_slot(d, pointer) {
        let ty = type_attr(op, "elem_type").ok()?;
        d.emit(Instruction::AllocateInSlot {
            to,
            undefined: undefined(d, ty)?.meta,
            size: size as u32,
            align: align as u32,
        });
        return Some(());
    }
    let pointer_width = d.program.layout().pointer_width(object.address_space);
    let requests = &mut d.tables().requests;
    let request = requests.len() as u32;
    requests.push(Request::new(Kind::Stack, size, align).pointer_width(pointer_width));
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
