//! `vector.gather` and `vector.scatter`: an access in which each lane has an index of its own.

use mliri_kit::select::select;
use mliri_kit::shape::{Indices, index_operands};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

use super::alignment;
use super::base::{Base, Strip};
use super::masking::Masks;

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.gather", Gather::prepare, Gather::run);
    ops.define("vector.scatter", Scatter::prepare, Scatter::run);
}

/// The element of each lane is at `start`, with the lane's index added in the last dimension.
struct IndexedAccess {
    base: Operand,
    start: Operands,
    lane_indices: Operand,
    masks: Masks,
    align: Option<u64>,
}

impl IndexedAccess {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            base: op.named("base")?,
            start: op.variadic("offsets")?,
            lane_indices: op.named("indices")?,
            masks: Masks::prepare(op, op.optional("mask")?)?,
            align: alignment(op),
        })
    }

    /// Visits the element of each enabled lane, which must be in bounds. The vectorizer of linalg
    /// gives linear positions, so an index may carry from the last dimension into those before it.
    fn for_each_lane(
        &self,
        cx: &mut OpContext<'_>,
        base: &mut Base,
        mut visit: impl FnMut(&mut OpContext<'_>, &mut Base, &Strip<'_>) -> Result<()>,
    ) -> Result<()> {
        let start = index_operands(cx, self.start, "the index")?;
        let lane_indices = cx.read(self.lane_indices)?;
        let enabled = self.masks.enabled(cx)?;
        let lane_indices = lane_indices.tensor()?.spread_out()?;
        let Some(last_axis) = start.len().checked_sub(1) else {
            return Err(Stop::unsupported("a gather or scatter on a base of rank 0"));
        };
        for lane in (0..lane_indices.len()).filter(|&lane| enabled.contains(lane)) {
            let index = lane_indices
                .get(lane)
                .to_i64("the index of an enabled lane")?;
            let mut indices = start.clone();
            indices[last_axis] = indices[last_axis].saturating_add(index);
            let indices = base.carried(&indices).unwrap_or(indices);
            let strip = Strip {
                start: &indices,
                axis: None,
                lanes: lane..lane + 1,
            };
            base.check_bounds(&strip)?;
            base.check_alignment(&indices, self.align)?;
            visit(cx, base, &strip)?;
        }
        Ok(())
    }
}

/// Reads the enabled lanes. The others are those of `pass_thru`.
struct Gather {
    access: IndexedAccess,
    pass_thru: Operand,
}

impl Gather {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            access: IndexedAccess::prepare(op)?,
            pass_thru: op.named("pass_thru")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Self { access, pass_thru } = self;
        let mut base = Base::of_operand(cx, access.base)?;
        let mut vector = cx.consume(*pass_thru)?;
        let lanes = vector.tensor_mut()?;
        access.for_each_lane(cx, &mut base, |cx, base, strip| base.read(cx, strip, lanes))?;
        let enclosing = &access.masks.enclosing;
        match (enclosing.mask(cx)?, enclosing.passthru(cx)?) {
            (Some(mask), Some(passthru)) => Flow::result(select(&mask, &vector, &passthru)?),
            _ => Flow::result(vector),
        }
    }
}

/// Writes the enabled lanes. Two of them with the same index are undefined behaviour.
struct Scatter {
    access: IndexedAccess,
    value: Operand,
}

impl Scatter {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            access: IndexedAccess::prepare(op)?,
            value: op.named("value")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut base = Base::of_operand(cx, self.access.base)?;
        let vector = cx.read(self.value)?;
        let mut writers = FxHashMap::default();
        self.access
            .for_each_lane(cx, &mut base, |cx, base, strip| {
                let lane = strip.lanes.start;
                if let Some(other) = writers.insert(Indices::from(strip.start), lane) {
                    let message = format!("the lanes {other} and {lane} have the same index");
                    return Err(Stop::ub(Ub::Precondition, message));
                }
                base.write(cx, strip, vector.tensor()?)
            })?;
        base.written()
    }
}
