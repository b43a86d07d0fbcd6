//! Short vectors of one dimension on the block tier.

use mliri_ir::{Op, Value};
use mliri_kit::mixed_list::Entry;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Form, Slot};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::require;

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
            .decode(move |d, op: Op<'_>| hook(d, OpView::new(op, d.program)));
    }
}

type Hook = for<'p> fn(&mut Decoder<'p>, OpView<'p>) -> Option<()>;

fn load<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let Load { access, .. } = Load::prepare(op).ok()?;
    plain_access(d, op, &access, Direction::Load, op.result(0))
}

fn store<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let Store { access, value, .. } = Store::prepare(op, Mode::Plain).ok()?;
    plain_access(d, op, &access, Direction::Store, op.value_of(value))
}

fn plain_access<'p>(
    d: &mut Decoder<'p>,
    op: OpView<'p>,
    access: &Access,
    direction: Direction,
    vector: Value<'p>,
) -> Option<()> {
    require(access.masks.are_absent() && access.align.is_none())?;
    let indices = slots_of(d, op, access.indices)?;
    access_element(d, direction, vector, op.value_of(access.base), &indices)
}

fn transfer_read<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let Read { transfer, .. } = Read::prepare(op).ok()?;
    row_transfer(d, op, &transfer, Direction::Load, op.result(0))
}

fn transfer_write<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let Write { transfer, value } = Write::prepare(op).ok()?;
    row_transfer(d, op, &transfer, Direction::Store, op.value_of(value))
}

/// A transfer along the last dimension of a memref is a plain access while all of its lanes are in
/// bounds.
fn row_transfer<'p>(
    d: &mut Decoder<'p>,
    op: OpView<'p>,
    transfer: &Transfer,
    direction: Direction,
    vector: Value<'p>,
) -> Option<()> {
    let base = op.value_of(transfer.base);
    let is_memref = matches!(d.form(base)?, Form::MemRef { .. });
    require(is_memref && transfer.is_one_row() && transfer.masks.are_absent())?;
    let indices = slots_of(d, op, transfer.indices)?;
    access_element(d, direction, vector, base, &indices)
}

fn broadcast<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let lane = scalar_slot(d, op.value_of(op.named("source").ok()?))?;
    let count = lane_slots(d, op.result(0))?.len();
    d.gather(op.result(0), vec![lane; count])
}

fn from_elements<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let lanes = op.operands().map(|lane| scalar_slot(d, lane));
    let lanes: Vec<_> = lanes.collect::<Option<_>>()?;
    d.gather(op.result(0), lanes)
}

fn extract<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let plan = Extract::prepare(op, Position::of_lists).ok()?;
    let lanes = lane_slots(d, op.value_of(plan.source))?;
    let lane = *lanes.get(static_lane(&plan.position)?)?;
    d.gather(op.result(0), [lane])
}

fn insert<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let plan = Insert::prepare(op, Position::of_lists).ok()?;
    let mut lanes = lane_slots(d, op.value_of(plan.dest))?;
    let lane = lanes.get_mut(static_lane(&plan.position)?)?;
    *lane = scalar_slot(d, op.value_of(plan.value))?;
    d.gather(op.result(0), lanes)
}

fn shuffle<'p>(d: &mut Decoder<'p>, op: OpView<'p>) -> Option<()> {
    let plan = Shuffle::prepare(op).ok()?;
    let mut lanes = lane_slots(d, op.value_of(plan.first))?;
    lanes.extend(lane_slots(d, op.value_of(plan.second))?);
    let pick = |&index: &i64| lanes.get(index as usize).copied();
    let picked: Vec<_> = plan.mask.iter().map(pick).collect::<Option<_>>()?;
    d.gather(op.result(0), picked)
}

fn scalar_slot<'p>(d: &mut Decoder<'p>, value: Value<'p>) -> Option<Slot> {
    require(matches!(d.form(value)?, Form::Number { .. }))?;
    d.slot(value)
}

/// The slots of a vector of numbers.
fn lane_slots<'p>(d: &mut Decoder<'p>, vector: Value<'p>) -> Option<Vec<Slot>> {
    let Form::Lanes { lane, .. } = d.form(vector)? else {
        return None;
    };
    require(matches!(*lane, Form::Number { .. }))?;
    d.slots(vector).map(Vec::from_iter)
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
