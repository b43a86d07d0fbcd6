//! Accesses to elements of memrefs on the block tier.

use mliri_ir::{Op, TypeKind, Value};
use mliri_kit::memref::allocation::AllocationPlan;
use mliri_kit::memref::layout::irregular_map;
use mliri_kit::memref::view::element_size;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Form, Instruction, Slot, memref_slot};
use mliri_machine::memory::Kind;
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_semantics::Word;

use super::access::{AtomicRmw, Load, Store};
use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    ops.def("memref.load").decode(load);
    ops.def("memref.store").decode(store);
    ops.def("memref.atomic_rmw").decode(atomic_rmw);
    ops.def("memref.dim").decode(dim);
    ops.def("memref.alloca").decode(alloca);
}

/// For a static shape and the plain layout, where only the two pointers are not constants.
fn alloca<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let memref = op.result(0);
    let TypeKind::MemRef { layout: None, .. } = memref.ty().kind() else {
        return Err(Declined);
    };
    let shape = memref.ty().static_shape().ok_or(Declined)?;
    let sizes = Vec::from_iter(shape.into_iter().map(|size| size as i64));
    let layout = decoder.program.layout();
    let plan = AllocationPlan::new(memref.ty(), &sizes, &[], Kind::Stack, alignment(op), layout)?;
    let form = decoder.form(memref)?;
    let mut words = vec![Word::default(); form.slots()];
    form.write(&plan.memref.into(), &mut words)?;
    let pointer = decoder.scratch(1)?;
    let mut fields = vec![pointer; memref_slot::OFFSET];
    for &word in &words[memref_slot::OFFSET..] {
        fields.push(decoder.constant(word)?);
    }
    let requests = &mut decoder.tables().requests;
    let request = requests.len() as u32;
    requests.push(plan.request);
    decoder.emit(Instruction::Allocate {
        to: pointer,
        request,
        dormant: false,
    });
    decoder.gather(memref, fields)
}

fn load<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let Load {
        element,
        align,
        is_invariant,
    } = Load::prepare(op)?;
    decline_unless(align.is_none() && !is_invariant)?;
    let indices = slots_of(decoder, op, element.indices)?;
    let memref = op.value_of(element.memref);
    access_element(decoder, Direction::Load, op.result(0), memref, &indices)
}

fn store<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let Store {
        value,
        element,
        align,
    } = Store::prepare(op)?;
    decline_unless(align.is_none())?;
    let indices = slots_of(decoder, op, element.indices)?;
    let memref = op.value_of(element.memref);
    access_element(
        decoder,
        Direction::Store,
        op.value_of(value),
        memref,
        &indices,
    )
}

fn atomic_rmw<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let plan = AtomicRmw::prepare(op)?;
    let indices = slots_of(decoder, op, plan.element.indices)?;
    let address = emit_address(decoder, op.value_of(plan.element.memref), &indices, 1)?;
    let value = decoder.slot(op.value_of(plan.value))?;
    plan.update
        .decode(decoder, *op, [address, value], plan.atomic)
}

/// The size of a constant dimension is one of the memref's slots.
fn dim<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let [source, index] = op.all_named(["source", "index"])?;
    let memref = op.value_of(source);
    let Form::MemRef { rank } = decoder.form(memref)? else {
        return Err(Declined);
    };
    let axis = usize::try_from(decoder.literal(op.value_of(index)).ok_or(Declined)?)?;
    decline_unless(axis < rank)?;
    let first = decoder.slot(memref)?;
    decoder.expect(first + memref_slot::BASE as Slot, Expectation::POINTER);
    decoder.gather(op.result(0), [first + (memref_slot::SIZES + axis) as Slot])
}

pub(crate) fn slots_of<'p>(
    decoder: &mut Decoder<'p>,
    op: OpView<'p>,
    operands: Operands,
) -> Attempt<Vec<Slot>> {
    operands
        .iter()
        .map(|operand| decoder.slot(op.value_of(operand)))
        .collect()
}

/// Loads into or stores from `value`, which is an element, or a vector of those along the last
/// dimension.
pub(crate) fn access_element<'p>(
    decoder: &mut Decoder<'p>,
    direction: Direction,
    value: Value<'p>,
    memref: Value<'p>,
    indices: &[Slot],
) -> Attempt {
    let element = memref.ty().element().ok_or(Declined)?;
    let mut count = 1;
    if value.ty() != element {
        let size = element_size(memref.ty(), decoder.program.layout())?;
        let has_no_padding = 8 * size == u64::from(element.bit_width().ok_or(Declined)?);
        let lane_count = decoder.slots(value)?.len();
        decline_unless(
            has_no_padding && !indices.is_empty() && value.ty().element() == Some(element),
        )?;
        count = lane_count.try_into()?;
    }
    let address = emit_address(decoder, memref, indices, count)?;
    decoder.access(direction, value, (address, None), 1)
}

/// Gives the slot that gets the address of the first of `count` elements.
fn emit_address<'p>(
    decoder: &mut Decoder<'p>,
    memref: Value<'p>,
    given: &[Slot],
    count: u8,
) -> Attempt<Slot> {
    let rank = given.len();
    let is_strided = irregular_map(memref.ty())?.is_none();
    decline_unless(is_strided && decoder.form(memref)? == Form::MemRef { rank })?;
    let size = element_size(memref.ty(), decoder.program.layout())?;
    let size = size.try_into()?;
    let to = decoder.scratch(1)?;
    let memref = decoder.slot(memref)?;
    let mut indices = [0; _];
    indices
        .get_mut(..rank)
        .ok_or(Declined)?
        .copy_from_slice(given);
    decoder.emit(Instruction::Element {
        to,
        memref,
        indices,
        rank: rank as u8,
        size,
        count,
    });
    Ok(to)
}
