//! Ops that repeat and reorder the lanes of whole vectors.

use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_kit::slice::{Placement, copy_box, gather_box};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Cause;
use smallvec::smallvec;

use super::{SourceAndShape, integer, integers, result_shape};

pub(super) fn register(ops: &mut Ops) {
    for name in ["vector.broadcast", "vector.splat"] {
        ops.define(name, SourceAndShape::prepare, |plan, cx| {
            Flow::result(broadcast(cx.read(plan.source)?, &plan.shape)?)
        });
    }
    ops.define("vector.shape_cast", SourceAndShape::prepare, shape_cast);
    ops.define("vector.transpose", Transpose::prepare, Transpose::run);
    ops.define(
        "vector.flat_transpose",
        FlatTranspose::prepare,
        FlatTranspose::run,
    );
    ops.define("vector.shuffle", Shuffle::prepare, Shuffle::run);
    ops.define("vector.interleave", Interleave::prepare, Interleave::run);
    ops.define("vector.deinterleave", SourceAndShape::prepare, deinterleave);
}

/// The lanes that these steps through the source reach, one step for each dimension of `shape`.
pub(super) fn with_strides(source: &Tensor, strides: Indices, shape: &[usize]) -> Result<Tensor> {
    gather_box(source, &Placement { offset: 0, strides }, &sizes_of(shape))
}

pub(super) fn strides_of(shape: &[usize]) -> Indices {
    row_major_strides(&sizes_of(shape))
}

/// Repeats the source along the dimensions that it lacks, and along those where its extent is 1.
pub(super) fn broadcast(source: Value, shape: &[usize]) -> Result<Tensor> {
    let Value::Tensor(source) = source else {
        return Ok(Tensor::splat(shape, source));
    };
    with_strides(&source, broadcast_strides(source.shape(), shape), shape)
}

/// The steps through a source that [`broadcast`] takes.
pub(super) fn broadcast_strides(source: &[usize], shape: &[usize]) -> Indices {
    let mut strides: Indices = smallvec![0; shape.len() - source.len()];
    let source_strides = strides_of(source).into_iter().zip(source);
    strides.extend(source_strides.map(|(stride, &extent)| if extent == 1 { 0 } else { stride }));
    strides
}

/// The same lanes in the same order, with another shape.
fn shape_cast(plan: &SourceAndShape, cx: &mut OpContext<'_>) -> Step {
    let mut vector = cx.consume(plan.source)?;
    vector.tensor_mut()?.reshape(&plan.shape)?;
    Flow::result(vector)
}

/// Dimension `i` of the result is dimension `permutation[i]` of the source.
pub(super) struct Transpose {
    pub source: Operand,
    permutation: Indices,
    pub shape: Shape,
}

impl Transpose {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            permutation: integers(op, "permutation")?,
            shape: result_shape(op)?,
        })
    }

    /// The step through the source for each dimension of the result.
    pub fn strides(&self, source: &[usize]) -> Indices {
        let source_strides = strides_of(source);
        let stride_of = |&axis: &i64| source_strides[axis as usize];
        self.permutation.iter().map(stride_of).collect()
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let source = source.tensor()?;
        Flow::result(with_strides(
            source,
            self.strides(source.shape()),
            &self.shape,
        )?)
    }
}

/// Transposes a matrix that is column-major, as for `llvm.matrix.transpose`.
struct FlatTranspose {
    source: Operand,
    rows: usize,
    columns: usize,
    shape: Shape,
}

impl FlatTranspose {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            rows: integer(op, "rows")? as usize,
            columns: integer(op, "columns")? as usize,
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let column_major = smallvec![1, self.rows as i64];
        let mut result = with_strides(source.tensor()?, column_major, &[self.rows, self.columns])?;
        result.reshape(&self.shape)?;
        Flow::result(result)
    }
}

/// The mask picks each row of the result from the rows of the first operand and then the second.
/// A negative entry gives poison.
pub(super) struct Shuffle {
    pub first: Operand,
    pub second: Operand,
    pub mask: Indices,
    shape: Shape,
}

impl Shuffle {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            first: op.named("v1")?,
            second: op.named("v2")?,
            mask: integers(op, "mask")?,
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let first = cx.read(self.first)?;
        let second = cx.read(self.second)?;
        let first = first.tensor()?;
        let second = second.tensor()?;
        let row_len: usize = self.shape[1..].iter().product();
        let poison = Fill::Poison(cx.env.poison(Cause::ShuffleMask));
        let pick = |lane: usize| {
            let Ok(row) = usize::try_from(self.mask[lane / row_len]) else {
                return Value::filled(cx.result_type(0).lane(), poison, cx.layout());
            };
            let picked = row.wrapping_mul(row_len).wrapping_add(lane % row_len);
            Ok(match picked.checked_sub(first.len()) {
                None => first.get(picked),
                Some(in_second) => second.get(in_second),
            })
        };
        Flow::result(Tensor::from_fn(&self.shape, pick)?)
    }
}

/// The even lanes for a parity of 0, and the odd ones for 1.
fn every_other(parity: i64) -> Placement {
    Placement {
        offset: parity,
        strides: smallvec![2],
    }
}

/// The even lanes of the result are those of `lhs`, and the odd ones those of `rhs`.
struct Interleave {
    lhs: Operand,
    rhs: Operand,
    shape: Shape,
}

impl Interleave {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            lhs: op.named("lhs")?,
            rhs: op.named("rhs")?,
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let zero = Value::filled(cx.result_type(0).lane(), Fill::Zero, cx.layout())?;
        let mut result = Tensor::splat(&self.shape, zero);
        let half = [result.len() as i64 / 2];
        let from = Placement::row_major(&half);
        for (parity, operand) in [(0, self.lhs), (1, self.rhs)] {
            let source = cx.read(operand)?;
            let to = every_other(parity);
            copy_box(&mut result, &to, source.tensor()?, &from, &half)?;
        }
        Flow::result(result)
    }
}

/// The even lanes of the source, and then the odd ones.
fn deinterleave(plan: &SourceAndShape, cx: &mut OpContext<'_>) -> Step {
    let source = cx.read(plan.source)?;
    let len = plan.shape.iter().product::<usize>() as i64;
    let half = |parity| -> Result<Value> {
        let mut half = gather_box(source.tensor()?, &every_other(parity), &[len])?;
        half.reshape(&plan.shape)?;
        Ok(half.into())
    };
    Flow::results([half(0)?, half(1)?])
}
