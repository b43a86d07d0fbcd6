//! Making masks.

use mliri_kit::shape::{Indices, sizes_of};
use mliri_kit::slice::{Placement, copy_box};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use smallvec::SmallVec;

use super::{integers, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.create_mask", CreateMask::prepare, CreateMask::run);
    ops.define(
        "vector.constant_mask",
        ConstantMask::prepare,
        ConstantMask::run,
    );
}

/// A lane is set if its indices are below the bounds in every dimension. If a bound is poison or
/// undef, so is every lane.
pub(super) struct CreateMask {
    pub bounds: Operands,
    pub shape: Shape,
}

impl CreateMask {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            bounds: op.variadic("sizes")?,
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let values = cx.read_each(self.bounds)?;
        let numbers: SmallVec<[&Number; 4]> =
            values.iter().map(Value::number).collect::<Result<_>>()?;
        let bounds: Option<Indices> = numbers.iter().map(|bound| bound.to_i64()).collect();
        let Some(bounds) = bounds else {
            let lane = Number::indeterminate(1, &numbers);
            return Flow::result(Tensor::splat(&self.shape, lane.into()));
        };
        Flow::result(mask_below(&self.shape, &bounds)?)
    }
}

/// As `vector.create_mask`, but the bound of a scalable dimension is multiplied by vscale.
pub(super) struct ConstantMask {
    pub bounds: Indices,
    pub shape: Shape,
}

impl ConstantMask {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let shape = result_shape(op)?;
        let declared = op.result_type()?.static_shape().unwrap_or_default();
        let mut bounds = integers(op, "mask_dim_sizes")?;
        for ((bound, &extent), unscaled) in bounds.iter_mut().zip(&shape).zip(declared) {
            *bound *= (extent as u64 / unscaled.max(1)) as i64;
        }
        Ok(Self { bounds, shape })
    }

    fn run(&self, _: &mut OpContext<'_>) -> Step {
        Flow::result(mask_below(&self.shape, &self.bounds)?)
    }
}

/// The lanes below `bounds` in every dimension are set. A mask of rank 0 has one bound.
pub(super) fn mask_below(shape: &[usize], bounds: &[i64]) -> Result<Tensor> {
    let extents = sizes_of(if shape.is_empty() { &[1] } else { shape });
    let clamp = |(&bound, &extent): (&i64, &i64)| bound.clamp(0, extent);
    let sizes: Indices = bounds.iter().zip(&extents).map(clamp).collect();
    let all_set = Tensor::splat(shape, Value::bool(true));
    if sizes == extents {
        return Ok(all_set);
    }
    let mut mask = Tensor::splat(shape, Value::bool(false));
    let place = Placement::row_major(&extents);
    copy_box(&mut mask, &place, &all_set, &place, &sizes)?;
    Ok(mask)
}
