//! The ops that only compute indices.

use mliri_ir::AffineOperator::{Add, Mul};
use mliri_kit::maps::{self, Input, MapError};
use mliri_kit::mixed_list::{Entry, MixedList};
use mliri_kit::shape::Indices;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Number};

use super::AppliedMap;
use crate::narrow_index;

pub(super) fn register(ops: &mut Ops) {
    // The map of `affine.apply` has one result, which is also its least.
    ops.define("affine.apply", prepare_map, |map, cx| {
        extreme(map, i64::min, cx)
    });
    ops.define("affine.min", prepare_map, |map, cx| {
        extreme(map, i64::min, cx)
    });
    ops.define("affine.max", prepare_map, |map, cx| {
        extreme(map, i64::max, cx)
    });
    ops.define(
        "affine.delinearize_index",
        Delinearize::prepare,
        Delinearize::run,
    );
    ops.define("affine.linearize_index", Linearize::prepare, Linearize::run);
}

pub(super) fn prepare_map(op: OpView<'_>) -> Result<AppliedMap> {
    AppliedMap::prepare(op, "map", "inputs")
}

/// The least or greatest of the map's results. It is poison if one of them overflows.
fn extreme(applied: &AppliedMap, pick: fn(i64, i64) -> i64, cx: &mut OpContext<'_>) -> Step {
    let inputs = maps::inputs(cx, applied.inputs)?;
    let results = match maps::apply_at_width(&applied.map, &inputs, applied.width) {
        Ok(results) => results,
        Err(error) => return Flow::result(error.deferred(&cx.env)?),
    };
    match results.into_iter().reduce(pick) {
        Some(result) => Flow::result(Value::index(result)),
        None => Err(Stop::invalid("the map is empty")),
    }
}

fn prepare_basis(op: OpView<'_>) -> Result<MixedList> {
    MixedList::prepare(op, "static_basis", op.variadic("basis")?, "the basis")
}

/// The elements of a basis. One that is poison or undef does harm only where it is used.
fn read_basis(cx: &OpContext<'_>, basis: &MixedList) -> Result<Vec<Result<i64, MapError>>> {
    let element = |entry: &Entry| match *entry {
        Entry::Static(element) => Ok(Ok(element)),
        Entry::Dynamic(operand) => Ok(cx.read(operand)?.number()?.index()),
    };
    basis.entries().iter().map(element).collect()
}

/// The digits of an index in a mixed radix. "A dynamic basis element being 0 or negative causes
/// undefined behavior." An outer bound may be used "to enable conclusions about the total size" of
/// the index, so the results are poison if the index is not within it.
struct Delinearize {
    linear: Operand,
    basis: MixedList,
}

impl Delinearize {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            linear: op.named("linear")?,
            basis: prepare_basis(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let basis = read_basis(cx, &self.basis)?.into_iter();
        let basis = basis.collect::<Result<Indices, _>>()?;
        if let Some(element) = basis.iter().find(|&&element| element <= 0) {
            let message = format!("the basis has the element {element}, which is not positive");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let result_count = cx.op().result_ids().len();
        let (outer_bound, inner_basis) =
            basis.split_at((basis.len() + 1).saturating_sub(result_count));
        let is_beyond =
            |indices: &Indices| outer_bound.iter().any(|&it| !(0..it).contains(&indices[0]));
        match delinearize(cx.read(self.linear)?.number()?, inner_basis) {
            Ok(indices) if is_beyond(&indices) => {
                let poison = Number::poison(64, cx.env.poison(Cause::BeyondOuterBound));
                Flow::results(std::iter::repeat_n(poison.into(), result_count))
            }
            Ok(indices) => Flow::results(indices.into_iter().map(Value::index)),
            Err(error) => {
                let result = error.deferred(&cx.env)?;
                Flow::results(std::iter::repeat_n(result.into(), result_count))
            }
        }
    }
}

/// The basis is positive and has no outer bound. Its product must not overflow.
fn delinearize(linear: &Number, basis: &[i64]) -> Result<Indices, MapError> {
    basis
        .iter()
        .try_fold(1, |product, &element| maps::combine(Mul, product, element))?;
    let mut rest = linear.index()?;
    let mut indices = Indices::new();
    for &element in basis.iter().rev() {
        indices.push(rest.rem_euclid(element));
        rest = rest.div_euclid(element);
    }
    indices.push(rest);
    indices.reverse();
    Ok(indices)
}

/// The index that has these digits in a mixed radix. "Undefined behavior occurs if the
/// linearization computation overflows in the signed sense."
struct Linearize {
    indices: Operands,
    basis: MixedList,
    /// The result is poison unless each index is within its element of the basis.
    is_disjoint: bool,
}

impl Linearize {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            indices: op.variadic("indices")?,
            basis: prepare_basis(op)?,
            is_disjoint: op.has_attr("disjoint"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let indices = maps::inputs(cx, self.indices)?;
        let basis = read_basis(cx, &self.basis)?;
        match self.linearize(&indices, &basis) {
            Ok(Some(linear)) => {
                let width = narrow_index::width_at(cx.view());
                Flow::result(Value::index(maps::within(width, linear)?))
            }
            Ok(None) => Flow::result(Number::poison(64, cx.env.poison(Cause::IndexOutsideBasis))),
            Err(error @ MapError::Input(_)) => Flow::result(error.deferred(&cx.env)?),
            Err(error) => Err(error.into()),
        }
    }

    /// `None` if the indices break the promise of `disjoint`.
    fn linearize(
        &self,
        indices: &[Number],
        basis: &[Result<i64, MapError>],
    ) -> Result<Option<i64>, MapError> {
        let mut linear = 0;
        let mut is_within_basis = true;
        let mut bounds = basis.iter().rev();
        // A stride that overflows does harm only if another index is multiplied by it.
        let mut stride = Ok(1);
        for (position, index) in indices.iter().enumerate().rev() {
            let index = index.index()?;
            let term = maps::combine(Mul, index, stride?)?;
            linear = maps::combine(Add, linear, term)?;
            let is_outermost = position == 0;
            if let Some(&bound) = bounds.next()
                && (!is_outermost || self.is_disjoint)
            {
                let bound = bound?;
                is_within_basis &= index < bound && (index >= 0 || is_outermost && bound >= 0);
                stride = maps::combine(Mul, stride?, bound);
            }
        }
        Ok((is_within_basis || !self.is_disjoint).then_some(linear))
    }
}
