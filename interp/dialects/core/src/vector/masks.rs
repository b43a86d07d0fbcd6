//! Making masks, and `vector.mask`.

use mliri_ir::Op;
use mliri_kit::control::define_yield;
use mliri_kit::select::select;
use mliri_kit::shape::{Indices, sizes_of};
use mliri_kit::slice::{Placement, copy_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::{integers, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.create_mask", create_mask);
    ops.add("vector.constant_mask", constant_mask);
    ops.add("vector.mask", mask).regions_run_once();
    define_yield(ops, "vector.yield");
}

/// The lanes below `bounds` in every dimension are set. A mask of rank 0 has one bound.
fn corner(shape: &[usize], bounds: &[i64]) -> Step {
    let whole = if shape.is_empty() {
        sizes_of(&[1])
    } else {
        sizes_of(shape)
    };
    let sizes: Indices = bounds
        .iter()
        .zip(&whole)
        .map(|(&bound, &extent)| bound.clamp(0, extent))
        .collect();
    let set = Tensor::splat(shape, Value::bool(true));
    if sizes == whole {
        return Flow::result(set);
    }
    let mut mask = Tensor::splat(shape, Value::bool(false));
    let place = Placement::row_major(&whole);
    copy_box(&mut mask, &place, &set, &place, &sizes)?;
    Flow::result(mask)
}

fn create_mask(cx: &mut OpContext<'_>) -> Step {
    let shape = result_shape(cx)?;
    let operands = cx.take_all()?;
    let bounds = operands
        .iter()
        .map(Value::number)
        .collect::<Result<smallvec::SmallVec<[_; 4]>>>()?;
    match bounds
        .iter()
        .map(|bound| bound.to_i64())
        .collect::<Option<Indices>>()
    {
        Some(bounds) => corner(&shape, &bounds),
        None => Flow::result(Tensor::splat(
            &shape,
            Number::indeterminate(1, &bounds).into(),
        )),
    }
}

fn constant_mask(cx: &mut OpContext<'_>) -> Step {
    let shape = result_shape(cx)?;
    let mut bounds = integers(cx, "mask_dim_sizes")?;
    let declared = cx.result_type(0).static_shape().unwrap_or_default();
    for ((bound, &extent), least) in bounds.iter_mut().zip(&shape).zip(declared) {
        *bound *= (extent as u64 / least.max(1)) as i64;
    }
    corner(&shape, &bounds)
}

/// The op in the region applies the mask itself: see [`enclosing_mask`].
fn mask(cx: &mut OpContext<'_>) -> Step {
    let region = cx.op().region(0);
    if region.entry().is_some_and(|block| block.ops().len() == 1) && cx.op().operand_ids().len() > 1
    {
        let mask = cx.operand(0)?;
        let passthru = cx.operand(1)?;
        cx.then(move |_, yielded| Flow::result(select(&mask, &yielded[0], &passthru)?));
    }
    Flow::enter(region, Default::default())
}

fn masking_op<'p>(cx: &OpContext<'p>) -> Option<Op<'p>> {
    cx.op()
        .parent()
        .filter(|parent| parent.name() == "vector.mask")
}

/// The mask of the `vector.mask` that holds the running op.
pub(super) fn enclosing_mask(cx: &OpContext<'_>) -> Result<Option<Value>> {
    masking_op(cx)
        .map(|parent| cx.value(parent.operand(0)))
        .transpose()
}

pub(super) fn enclosing_passthru(cx: &OpContext<'_>) -> Result<Option<Value>> {
    masking_op(cx)
        .and_then(|parent| parent.operands().nth(1))
        .map(|passthru| cx.value(passthru))
        .transpose()
}

/// Which lanes of a vector are read or written.
pub(super) struct Enabled(Option<Vec<bool>>);

impl Enabled {
    /// Those that both the op's own mask operand and an enclosing mask set. Each bit decides
    /// whether memory is accessed, so it must be well defined.
    pub fn of_op(cx: &OpContext<'_>, operand: Option<usize>) -> Result<Self> {
        let mut enabled = None::<Vec<bool>>;
        for mask in operand
            .map(|index| cx.operand(index))
            .transpose()?
            .into_iter()
            .chain(enclosing_mask(cx)?)
        {
            mask.require_defined("a lane of the mask")?;
            if mask.tensor()?.as_splat() == Some(&Value::bool(true)) {
                continue;
            }
            let mask = mask.tensor()?.spread_out()?;
            let lanes = enabled
                .get_or_insert_with(|| vec![true; mask.len()])
                .iter_mut();
            match mask.packed::<u8>() {
                Some(bits) => lanes.zip(bits).for_each(|(lane, &bit)| *lane &= bit != 0),
                None => lanes
                    .zip(mask.iter())
                    .for_each(|(lane, bit)| *lane &= bit == Value::bool(true)),
            }
        }
        Ok(Self(enabled))
    }

    pub fn contains(&self, lane: usize) -> bool {
        self.0.as_ref().is_none_or(|lanes| lanes[lane])
    }

    /// The first run of enabled lanes in `from..end`.
    pub fn next_run(&self, from: usize, end: usize) -> Option<std::ops::Range<usize>> {
        let Some(lanes) = &self.0 else {
            return (from < end).then_some(from..end);
        };
        let first = (from..end).find(|&lane| lanes[lane])?;
        Some(first..(first..end).find(|&lane| !lanes[lane]).unwrap_or(end))
    }
}
