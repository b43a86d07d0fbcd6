//! Arrays of vectors that are too large for slots, in loops that run as lanes. Vectors of several
//! dimensions are lowered to those.

use std::ops::Range;

use mliri_ir::Type;
use mliri_kit::conversion::Scalars;
use mliri_machine::lanes::{Tile, Traced, TracedValues, Tracer};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, decline_unless};

use super::attributes::integers_attr;

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.extractvalue").traces(Part::prepare, extract);
    ops.def("llvm.insertvalue").traces(Part::prepare, insert);
}

/// The member of an array that an op names.
struct Part {
    container: Operand,
    /// Its scalars among the array's. It is `None` if the container holds anything but numbers.
    lanes: Option<Range<usize>>,
}

/// How many numbers a type has, if it is made of arrays and vectors of them.
fn count_numbers(ty: &Type, op: OpView<'_>) -> Option<usize> {
    let Scalars { ty, count } = Scalars::of(ty, op.layout());
    (ty.bit_width()? <= 64).then_some(count)
}

impl Part {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let container = op.named("container")?;
        Ok(Self {
            container,
            lanes: Self::lanes(op, op.type_of(container)),
        })
    }

    fn lanes<'p>(op: OpView<'p>, mut ty: &'p Type) -> Option<Range<usize>> {
        let mut lanes = 0..count_numbers(ty, op)?;
        for &index in integers_attr(*op, "position") {
            ty = ty.element()?;
            let len = count_numbers(ty, op)?;
            let first = len
                .checked_mul(index.try_into().ok()?)?
                .checked_add(lanes.start)?;
            lanes = first..first.checked_add(len).filter(|&end| end <= lanes.end)?;
        }
        Some(lanes)
    }
}

fn extract(part: &Part, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let range = part.lanes.clone().ok_or(Declined)?;
    let container = t.tile(part.container)?;
    let lanes = container.lanes.get(range).ok_or(Declined)?;
    Traced::result(Tile::new(&[lanes.len()], lanes))
}

fn insert(part: &Part, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let range = part.lanes.clone().ok_or(Declined)?;
    let value = t.tile(t.op().named("value")?)?;
    let mut lanes = t.tile(part.container)?.lanes.to_vec();
    decline_unless(range.len() == value.lanes.len() && range.end <= lanes.len())?;
    lanes[range].copy_from_slice(&value.lanes);
    Traced::result(Tile::new(&[lanes.len()], lanes))
}
