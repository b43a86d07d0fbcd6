//! Contractions, outer products and matrix products.

use mliri_ir::{AffineExpr, Attr};
use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{lane_width, map_numbers, map_words};
use mliri_kit::select::select;
use mliri_kit::shape::Indices;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Shape, Value};
use mliri_machine::{Flow, OpContext, Options, Step};
use mliri_semantics::float::{self, FastMath};
use mliri_semantics::{Env, Number, int};
use smallvec::smallvec;

use super::combining::Kind;
use super::masking::EnclosingMask;
use super::rearrange::{broadcast, strides_of, with_strides};
use super::terms::{Accumulator, Space, Steps, Terms, shaped_like};
use super::{integer, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.contract", Contract::prepare, Contract::run);
    ops.define(
        "vector.outerproduct",
        OuterProduct::prepare,
        OuterProduct::run,
    );
    ops.define(
        "vector.matrix_multiply",
        MatrixMultiply::prepare,
        MatrixMultiply::run,
    );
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
fn promote(cx: &mut OpContext<'_>, operand: Operand) -> Result<Value> {
    let from = cx.type_of(operand);
    let to = cx.result_type(0);
    let operand = cx.read(operand)?;
    let env = &mut cx.env;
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

/// Combines the accumulator with a product of two lanes for each enabled point of a loop nest, in
/// any order.
pub(super) struct Contract {
    pub lhs: Indexed,
    pub rhs: Indexed,
    pub acc: Indexed,
    pub loop_count: usize,
    pub kind: Kind,
    accumulator: Accumulator,
    pub enclosing: EnclosingMask,
    pub flags: FastMath,
}

/// An operand of a contraction, and the loop that indexes each of its dimensions.
pub(super) struct Indexed {
    pub operand: Operand,
    pub loops: Vec<usize>,
}

impl Indexed {
    fn prepare(op: OpView<'_>, name: &str, map: &Attr) -> Result<Self> {
        let loop_of = |result: &AffineExpr| match *result {
            AffineExpr::Dim(position) => position as usize,
            _ => 0,
        };
        let results = map.as_affine_map().into_iter().flat_map(|map| &map.results);
        Ok(Self {
            operand: op.named(name)?,
            loops: results.map(loop_of).collect(),
        })
    }

    /// The step of each loop through the operand. The loops that index it get their `extents`.
    pub fn steps(&self, shape: &[usize], extents: &mut [usize]) -> Indices {
        let mut steps: Indices = smallvec![0; extents.len()];
        for ((&position, stride), &extent) in self.loops.iter().zip(strides_of(shape)).zip(shape) {
            steps[position] = stride;
            extents[position] = extent;
        }
        steps
    }
}

impl Contract {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let Some([lhs, rhs, acc]) = op.required("indexing_maps")?.as_array() else {
            return Err(Stop::invalid("a contraction needs three indexing maps"));
        };
        let lhs = Indexed::prepare(op, "lhs", lhs)?;
        let rhs = Indexed::prepare(op, "rhs", rhs)?;
        let acc = Indexed::prepare(op, "acc", acc)?;
        let iterator_types = op.required("iterator_types")?.as_array();
        let loop_count = iterator_types.unwrap_or_default().len();

        // The default lowering makes matrix products of these, which add their accumulator last.
        let reduces_only_last_loop =
            loop_count == acc.loops.len() + 1 && !acc.loops.contains(&(loop_count - 1));
        let is_batch = |position| lhs.loops.contains(position) && rhs.loops.contains(position);
        let is_matrix_product = reduces_only_last_loop && !acc.loops.iter().all(is_batch);
        let accumulator = if is_matrix_product {
            Accumulator::Last
        } else {
            Accumulator::First
        };
        Ok(Self {
            flags: fastmath(*op) | FastMath::REASSOC,
            lhs,
            rhs,
            acc,
            loop_count,
            accumulator,
            kind: Kind::prepare(op)?,
            enclosing: EnclosingMask::prepare(op)?,
        })
    }

    pub fn accumulator(&self, options: &Options) -> Accumulator {
        if options.sums_in_order {
            Accumulator::First
        } else {
            self.accumulator
        }
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mask = self.enclosing.mask(cx)?;
        let lhs = promote(cx, self.lhs.operand)?;
        let rhs = promote(cx, self.rhs.operand)?;
        let acc = promote(cx, self.acc.operand)?;
        let lhs = lhs.tensor()?;
        let rhs = rhs.tensor()?;
        let mut terms = Terms::of_lanes(self.kind, lhs, mask.as_ref())?.times(rhs)?;
        terms.accumulator = self.accumulator(cx.options());
        let mut extents: Shape = smallvec![1; self.loop_count];
        let steps = Steps {
            lhs: &self.lhs.steps(lhs.shape(), &mut extents),
            rhs: &self.rhs.steps(rhs.shape(), &mut extents),
            mask: &match mask {
                Some(_) => strides_of(&extents),
                None => smallvec![0; self.loop_count],
            },
        };
        let space = Space {
            extents: &extents,
            kept: &self.acc.loops,
            steps,
        };
        let result = terms.reduce(&space, Some(acc.clone()), self.flags, &mut cx.env)?;
        Flow::result(shaped_like(&acc, result))
    }
}

/// The product of two matrices that are column-major, as for `llvm.matrix.multiply`.
struct MatrixMultiply {
    lhs: Operand,
    rhs: Operand,
    rows: i64,
    inner: i64,
    columns: i64,
    kind: Kind,
    shape: Shape,
}

impl MatrixMultiply {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            lhs: op.named("lhs")?,
            rhs: op.named("rhs")?,
            rows: integer(op, "lhs_rows")?,
            inner: integer(op, "lhs_columns")?,
            columns: integer(op, "rhs_columns")?,
            kind: Kind::prepare(op)?,
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let lhs = cx.read(self.lhs)?;
        let rhs = cx.read(self.rhs)?;
        let terms = Terms::of_lanes(self.kind, lhs.tensor()?, None)?.times(rhs.tensor()?)?;
        let space = Space {
            extents: &[self.columns, self.rows, self.inner].map(|extent| extent as usize),
            kept: &[0, 1],
            steps: Steps {
                lhs: &[0, 1, self.rows],
                rhs: &[self.inner, 0, 1],
                mask: &[0; 3],
            },
        };
        let mut result = terms.reduce(&space, None, FastMath::REASSOC, &mut cx.env)?;
        result.reshape(&self.shape)?;
        Flow::result(result)
    }
}

/// Each lane of `lhs` times each of `rhs`, combined with the accumulator. A sum of floats is fused.
/// A lane that is masked off keeps the accumulator, or has the product if there is none.
pub(super) struct OuterProduct {
    pub lhs: Operand,
    pub rhs: Operand,
    pub acc: Option<Operand>,
    pub kind: Kind,
    pub shape: Shape,
    pub enclosing: EnclosingMask,
}

impl OuterProduct {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            lhs: op.named("lhs")?,
            rhs: op.named("rhs")?,
            acc: op.optional("acc")?,
            kind: Kind::prepare(op)?,
            shape: result_shape(op)?,
            enclosing: EnclosingMask::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Self {
            kind, ref shape, ..
        } = *self;
        let along_rows = Indices::from(&[1, 0][..shape.len()]);
        let lhs = Value::from(with_strides(
            cx.read(self.lhs)?.tensor()?,
            along_rows,
            shape,
        )?);
        let rhs = Value::from(broadcast(cx.read(self.rhs)?, shape)?);
        let Some(acc) = self.acc else {
            return Flow::result(combine(kind.product(), &lhs, &rhs, &mut cx.env)?);
        };
        let acc = cx.read(acc)?;
        let result = match kind.float_sum() {
            Some(format) => lanewise(
                [&lhs, &rhs, &acc],
                kind.width,
                |[a, b, c]| float::fma_word(format, a, b, c),
                |[a, b, c]| Ok(float::fma(format, FastMath::NONE, a, b, c, &mut cx.env)),
            )?,
            None => {
                let products = combine(kind.product(), &lhs, &rhs, &mut cx.env)?;
                combine(kind, &products, &acc, &mut cx.env)?
            }
        };
        match self.enclosing.mask(cx)? {
            Some(mask) => Flow::result(select(&mask, &result, &acc)?),
            None => Flow::result(result),
        }
    }
}
