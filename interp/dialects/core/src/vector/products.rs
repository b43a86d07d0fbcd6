//! Contractions, outer products and matrix products.

use mliri_ir::{AffineExpr, Attr, Type};
use mliri_kit::lanewise::{lane_width, map_numbers, map_words};
use mliri_kit::select::select;
use mliri_kit::shape::Indices;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Shape, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, FastMath};
use mliri_semantics::{Env, Number, int};
use smallvec::smallvec;

use super::combining::Kind;
use super::masks::enclosing_mask;
use super::rearrange::{broadcast, strides_of, with_strides};
use super::terms::{Space, Terms};
use super::{integer, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.contract", contract);
    ops.add("vector.outerproduct", outerproduct);
    ops.add("vector.matrix_multiply", matrix_multiply);
}

/// Applies a rule to each lane, trying its `quick` form first.
fn lanewise<const N: usize>(
    operands: [&Value; N],
    width: u32,
    quick: impl Fn([u64; N]) -> Option<u64>,
    rule: impl FnMut([&Number; N]) -> Result<Number>,
) -> Result<Value> {
    map_words(operands, width, quick).map_or_else(|| map_numbers(operands, rule), Ok)
}

fn combine(kind: Kind, lhs: &Value, rhs: &Value, env: &mut Env) -> Result<Value> {
    lanewise(
        [lhs, rhs],
        kind.width,
        |[a, b]| kind.apply_word(a, b),
        |[a, b]| kind.apply(a, b, env),
    )
}

/// "Operands are promoted to have the same bitwidth as the result", integers by their sign.
fn promote(operand: Value, from: &Type, to: &Type, env: &mut Env) -> Result<Value> {
    let source_width = lane_width(from)?;
    let width = lane_width(to)?;
    let none = int::Flags::NONE;
    match (from.lane().float_format(), to.lane().float_format()) {
        (from, to) if from == to && source_width == width => Ok(operand),
        (Some(from), Some(to)) if source_width < width => lanewise(
            [&operand],
            width,
            |[a]| float::convert_word(from, to, a),
            |[a]| Ok(float::convert(from, to, FastMath::NONE, a, env)),
        ),
        (None, None) if source_width < width => lanewise(
            [&operand],
            width,
            |[a]| int::cast_word(int::Cast::SExt, source_width, width, none, a),
            |[a]| Ok(int::cast(int::Cast::SExt, width, none, a, env)),
        ),
        _ => Err(Stop::unsupported(format!(
            "a contraction of {from} into {to}"
        ))),
    }
}

/// For each operand of a contraction, the iterator of each of its dimensions.
struct Iterators {
    axes: Vec<Vec<usize>>,
    count: usize,
}

impl Iterators {
    fn of_op<'p>(cx: &OpContext<'p>) -> Result<&'p Self> {
        cx.cached(|_| {
            let maps = cx
                .attr("indexing_maps")?
                .as_array()
                .unwrap_or_default()
                .iter()
                .filter_map(Attr::as_affine_map);
            let axis = |result: &AffineExpr| {
                if let AffineExpr::Dim(axis) = result {
                    *axis as usize
                } else {
                    0
                }
            };
            let count = cx.attr("iterator_types")?.as_array().map_or(0, <[_]>::len);
            Ok(Self {
                axes: maps
                    .map(|map| map.results.iter().map(axis).collect())
                    .collect(),
                count,
            })
        })
    }

    /// The step of each iterator through an operand. Its extents go into `extents`.
    fn steps(&self, operand: usize, shape: &[usize], extents: &mut [usize]) -> Indices {
        let mut steps: Indices = smallvec![0; self.count];
        for ((&axis, stride), &extent) in
            self.axes[operand].iter().zip(strides_of(shape)).zip(shape)
        {
            steps[axis] = stride;
            extents[axis] = extent;
        }
        steps
    }

    /// Whether the default lowering makes this of matrix products, which add their accumulator
    /// last.
    fn is_matrix_product(&self) -> bool {
        let is_free = |axis| !self.axes[0].contains(axis) || !self.axes[1].contains(axis);
        let kept = &self.axes[2];
        self.count == kept.len() + 1 && !kept.contains(&kept.len()) && kept.iter().any(is_free)
    }
}

fn contract(cx: &mut OpContext<'_>) -> Step {
    let kind = Kind::of_op(cx)?;
    let iterators = Iterators::of_op(cx)?;
    let mask = enclosing_mask(cx)?;
    let mut promoted = |index| {
        promote(
            cx.operand(index)?,
            cx.operand_type(index),
            cx.result_type(0),
            &mut cx.env,
        )
    };
    let lhs = promoted(0)?;
    let rhs = promoted(1)?;
    let acc = promoted(2)?;
    let lhs = lhs.tensor()?;
    let rhs = rhs.tensor()?;
    let kept = &iterators.axes[2];
    let mut terms = Terms::of_lanes(kind, lhs, mask.as_ref())?.times(rhs)?;
    terms.ends_with_acc = iterators.is_matrix_product();
    let mut extents: Shape = smallvec![1; iterators.count];
    let steps = [
        iterators.steps(0, lhs.shape(), &mut extents),
        iterators.steps(1, rhs.shape(), &mut extents),
    ];
    let mask_steps = if mask.is_some() {
        strides_of(&extents)
    } else {
        smallvec![0; extents.len()]
    };
    let space = Space {
        extents: &extents,
        kept,
        strides: [&steps[0], &steps[1], &mask_steps],
    };
    let result = terms.reduce(&space, Some(acc.clone()), FastMath::REASSOC, &mut cx.env)?;
    Flow::result(if matches!(acc, Value::Tensor(_)) {
        result.into()
    } else {
        result.get(0)
    })
}

/// The matrices are column-major, as for `llvm.matrix.multiply`.
fn matrix_multiply(cx: &mut OpContext<'_>) -> Step {
    let rows = integer(cx, "lhs_rows")?;
    let inner = integer(cx, "lhs_columns")?;
    let columns = integer(cx, "rhs_columns")?;
    let lhs = cx.operand(0)?;
    let rhs = cx.operand(1)?;
    let extents = [columns, rows, inner].map(|extent| extent as usize);
    let terms = Terms::of_lanes(Kind::of_op(cx)?, lhs.tensor()?, None)?.times(rhs.tensor()?)?;
    let space = Space {
        extents: &extents,
        kept: &[0, 1],
        strides: [&[0, 1, rows], &[inner, 0, 1], &[0; 3]],
    };
    let mut result = terms.reduce(&space, None, FastMath::REASSOC, &mut cx.env)?;
    result.reshape(&result_shape(cx)?)?;
    Flow::result(result)
}

/// A sum of floats is fused. A lane that is masked off keeps the accumulator, or has the product if
/// there is none.
fn outerproduct(cx: &mut OpContext<'_>) -> Step {
    let kind = Kind::of_op(cx)?;
    let shape = result_shape(cx)?;
    let lhs: Value = with_strides(
        cx.operand(0)?.tensor()?,
        [1, 0][..shape.len()].into(),
        &shape,
    )?
    .into();
    let rhs: Value = broadcast(cx.operand(1)?, &shape)?.into();
    if cx.op().operand_ids().len() < 3 {
        return Flow::result(combine(kind.product(), &lhs, &rhs, &mut cx.env)?);
    }
    let acc = cx.operand(2)?;
    let result = match kind.float_sum() {
        Some(format) => lanewise(
            [&lhs, &rhs, &acc],
            kind.width,
            |[a, b, c]| float::fma_word(format, a, b, c),
            |[a, b, c]| Ok(float::fma(format, FastMath::NONE, a, b, c, &mut cx.env)),
        )?,
        None => combine(
            kind,
            &combine(kind.product(), &lhs, &rhs, &mut cx.env)?,
            &acc,
            &mut cx.env,
        )?,
    };
    match enclosing_mask(cx)? {
        Some(mask) => Flow::result(select(&mask, &result, &acc)?),
        None => Flow::result(result),
    }
}
