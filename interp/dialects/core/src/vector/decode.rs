//! Short vectors of one dimension on the block tier.

use mliri_ir::{Op, Value};
use mliri_kit::mixed_list::Entry;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Form, Slot};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};

use super::lanes::{Extract, Insert, Position};
use super::memory::{Access, Load, Mode, Store};
use super::rearrange::Shuffle;
use super::transfer::{Read, Transfer, Write};
use crate::memref::decode::{access_element, slots_of};

pub(super) fn register(ops: &mut Ops) {
    let hooks: [(&str, Hook); 10] = [
        ("vector.load", load),
        ("vector.store", store),
        ("vector.transfer_read", transfer_read),
        ("vector.transfer_write", transfer_write),
        ("vector.broadcast", broadcast),
        ("vector.splat", broadcast),
        ("vector.from_elements", from_elements),
        ("vector.extract", extract),
        ("vector.insert", insert),
        ("vector.shuffle", shuffle),
    ];
    for (name, hook) in hooks {
        ops.def(name)
            .decode(move |decoder, op: Op<'_>| hook(decoder, OpView::new(op, decoder.program)));
    }
}

type Hook = for<'p> fn(&mut Decoder<'p>, OpView<'p>) -> Attempt;

fn load<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let Load { access, .. } = Load::prepare(op)?;
    plain_access(decoder, op, &access, Direction::Load, op.result(0))
}

fn store<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let Store { access, value, .. } = Store::prepare(op, Mode::Plain)?;
    plain_access(decoder, op, &access, Direction::Store, op.value_of(value))
}

fn plain_access<'p>(
    decoder: &mut Decoder<'p>,
    op: OpView<'p>,
    access: &Access,
    direction: Direction,
    vector: Value<'p>,
) -> Attempt {
    decline_unless(access.masks.are_absent() && access.align.is_none())?;
    let indices = slots_of(decoder, op, access.indices)?;
    access_element(
        decoder,
        direction,
        vector,
        op.value_of(access.base),
        &indices,
    )
}

fn transfer_read<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let Read { transfer, .. } = Read::prepare(op)?;
    row_transfer(decoder, op, &transfer, Direction::Load, op.result(0))
}

fn transfer_write<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let Write { transfer, value } = Write::prepare(op)?;
    row_transfer(decoder, op, &transfer, Direction::Store, op.value_of(value))
}

/// A transfer along the last dimension of a memref is a plain access while all of its lanes are in
/// bounds.
fn row_transfer<'p>(
    decoder: &mut Decoder<'p>,
    op: OpView<'p>,
    transfer: &Transfer,
    direction: Direction,
    vector: Value<'p>,
) -> Attempt {
    let base = op.value_of(transfer.base);
    let is_memref = matches!(decoder.form(base)?, Form::MemRef { .. });
    decline_unless(is_memref && transfer.is_one_row() && transfer.masks.are_absent())?;
    let indices = slots_of(decoder, op, transfer.indices)?;
    access_element(decoder, direction, vector, base, &indices)
}

fn broadcast<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let lane = scalar_slot(decoder, op.value_of(op.named("source")?))?;
    let count = lane_slots(decoder, op.result(0))?.len();
    decoder.gather(op.result(0), vec![lane; count])
}

fn from_elements<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let lanes = op.operands().map(|lane| scalar_slot(decoder, lane));
    let lanes: Vec<_> = lanes.collect::<Attempt<_>>()?;
    decoder.gather(op.result(0), lanes)
}

fn extract<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let plan = Extract::prepare(op, Position::of_lists)?;
    let lanes = lane_slots(decoder, op.value_of(plan.source))?;
    let lane = *lanes
        .get(static_lane(&plan.position).ok_or(Declined)?)
        .ok_or(Declined)?;
    decoder.gather(op.result(0), [lane])
}

fn insert<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let plan = Insert::prepare(op, Position::of_lists)?;
    let mut lanes = lane_slots(decoder, op.value_of(plan.dest))?;
    let lane = lanes
        .get_mut(static_lane(&plan.position).ok_or(Declined)?)
        .ok_or(Declined)?;
    *lane = scalar_slot(decoder, op.value_of(plan.value))?;
    decoder.gather(op.result(0), lanes)
}

fn shuffle<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
    let plan = Shuffle::prepare(op)?;
    let mut lanes = lane_slots(decoder, op.value_of(plan.first))?;
    lanes.extend(lane_slots(decoder, op.value_of(plan.second))?);
    let pick = |&index: &i64| lanes.get(index as usize).copied().ok_or(Declined);
    let picked: Vec<_> = plan.mask.iter().map(pick).collect::<Attempt<_>>()?;
    decoder.gather(op.result(0), picked)
}

fn scalar_slot<'p>(decoder: &mut Decoder<'p>, value: Value<'p>) -> Attempt<Slot> {
    decline_unless(matches!(decoder.form(value)?, Form::Number { .. }))?;
    decoder.slot(value)
}

/// The slots of a vector of numbers.
fn lane_slots<'p>(decoder: &mut Decoder<'p>, vector: Value<'p>) -> Attempt<Vec<Slot>> {
    let Form::Lanes { lane, .. } = decoder.form(vector)? else {
        return Err(Declined);
    };
    decline_unless(matches!(*lane, Form::Number { .. }))?;
    decoder.slots(vector).map(Vec::from_iter)
}

/// The position, if it is one index that is known before the op runs.
fn static_lane(position: &Position) -> Option<usize> {
    let Position::Indices(indices) = position else {
        return None;
    };
    let [Entry::Static(lane)] = indices[..] else {
        return None;
    };
    lane.try_into().ok()
}
