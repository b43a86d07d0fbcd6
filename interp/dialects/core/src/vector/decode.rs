//! Short vectors of one dimension on the block tier.

use mliri_ir::{AffineExpr, Op, Value};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Form, Slot};
use mliri_machine::registry::Ops;

use crate::memref::decode::{access_element, slots_of};

pub(super) fn register(ops: &mut Ops) {
    ops.def("vector.load")
        .decode(|d, op| access(d, op, Direction::Load, op.result(0), 0));
    ops.def("vector.store")
        .decode(|d, op| access(d, op, Direction::Store, op.operand(0), 1));
    ops.def("vector.transfer_read")
        .decode(|d, op| transfer(d, op, Direction::Load, op.result(0), 0));
    ops.def("vector.transfer_write")
        .decode(|d, op| transfer(d, op, Direction::Store, op.operand(0), 1));
    for name in ["vector.broadcast", "vector.splat"] {
        ops.def(name).decode(|d, op| {
            let lane = scalar(d, op.operand(0))?;
            let count = lanes(d, op.result(0))?.len();
            d.gather(op.result(0), vec![lane; count])
        });
    }
    ops.def("vector.from_elements").decode(|d, op| {
        let lanes = op
            .operands()
            .map(|lane| scalar(d, lane))
            .collect::<Option<Vec<_>>>()?;
        d.gather(op.result(0), lanes)
    });
    ops.def("vector.extract").decode(|d, op| {
        let lane = *lanes(d, op.operand(0))?.get(position(op)?)?;
        d.gather(op.result(0), [lane])
    });
    ops.def("vector.insert").decode(|d, op| {
        let mut lanes = lanes(d, op.operand(1))?;
        *lanes.get_mut(position(op)?)? = scalar(d, op.operand(0))?;
        d.gather(op.result(0), lanes)
    });
    ops.def("vector.shuffle").decode(|d, op| {
        let all = [lanes(d, op.operand(0))?, lanes(d, op.operand(1))?].concat();
        let chosen = op
            .attr("mask")?
            .as_dense_array()?
            .iter()
            .map(|&index| all.get(index as usize).copied());
        d.gather(op.result(0), chosen.collect::<Option<Vec<_>>>()?)
    });
}

fn scalar<'p>(d: &mut Decoder<'p>, value: Value<'p>) -> Option<Slot> {
    matches!(d.form(value)?, Form::Number { .. }).then(|| d.slot(value))?
}

/// Of a vector of numbers.
fn lanes<'p>(d: &mut Decoder<'p>, vector: Value<'p>) -> Option<Vec<Slot>> {
    let Form::Lanes { lane, .. } = d.form(vector)? else {
        return None;
    };
    matches!(*lane, Form::Number { .. }).then(|| d.slots(vector).map(Vec::from_iter))?
}

fn position(op: Op<'_>) -> Option<usize> {
    let &[position] = op.attr("static_position")?.as_dense_array()? else {
        return None;
    };
    position.try_into().ok()
}

/// The operand `memref` is followed by its indices.
fn access<'p>(
    d: &mut Decoder<'p>,
    op: Op<'p>,
    direction: Direction,
    vector: Value<'p>,
    memref: usize,
) -> Option<()> {
    let Form::MemRef { rank } = d.form(op.operand(memref))? else {
        return None;
    };
    let is_masked = op
        .parent()
        .is_some_and(|parent| parent.name() == "vector.mask");
    let indices = slots_of(
        d,
        mliri_machine::plan::OpView::new(op, d.program),
        (memref + 1..memref + 1 + rank).into(),
    )?;
    (!is_masked && !op.has_attr("alignment"))
        .then(|| access_element(d, direction, vector, op.operand(memref), &indices))?
}

/// One that moves along the last dimension is a plain access while all of its lanes are in bounds.
fn transfer<'p>(
    d: &mut Decoder<'p>,
    op: Op<'p>,
    direction: Direction,
    vector: Value<'p>,
    base: usize,
) -> Option<()> {
    let [AffineExpr::Dim(axis)] = op.attr("permutation_map")?.as_affine_map()?.results[..] else {
        return None;
    };
    let is_plain = axis as usize + 1 == op.operand_group(base + 1).len()
        && op.operand_group(super::transfer::MASK).is_empty()
        && op.operand(base).ty().element() == vector.ty().element();
    is_plain.then(|| access(d, op, direction, vector, base))?
}
