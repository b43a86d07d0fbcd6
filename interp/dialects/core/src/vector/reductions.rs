//! Reductions and scans of the lanes of one vector.

use mliri_kit::flags::fastmath;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Tensor;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, FastMath};
use mliri_semantics::{Choice, Number};

use super::combining::Kind;
use super::masking::EnclosingMask;
use super::rearrange::strides_of;
use super::terms::{Space, Steps, Terms, shaped_like};
use super::{integer, integers};

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.reduction", Reduction::prepare, Reduction::run);
    ops.define(
        "vector.multi_reduction",
        MultiReduction::prepare,
        MultiReduction::run,
    );
    ops.define("vector.scan", Scan::prepare, Scan::run);
}

/// Combines the accumulator, if there is one, and then each enabled lane, from left to right.
pub(super) struct Reduction {
    pub source: Operand,
    pub acc: Option<Operand>,
    pub kind: Kind,
    pub flags: FastMath,
    pub enclosing: EnclosingMask,
}

impl Reduction {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            acc: op.optional("acc")?,
            kind: Kind::prepare(op)?,
            flags: fastmath(*op),
            enclosing: EnclosingMask::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let source = source.tensor()?;
        let mask = self.enclosing.mask(cx)?;
        let acc = self.acc.map(|acc| cx.read(acc)).transpose()?;
        let terms = Terms::of_lanes(self.kind, source, mask.as_ref())?;
        let space = Space {
            extents: &[source.len()],
            kept: &[],
            steps: Steps::all(&[1]),
        };
        let result = terms.reduce(&space, acc, self.flags, &mut cx.env)?.get(0);
        // With no accumulator, the lowering starts a sum from +0, and the folder from its first
        // term.
        if self.acc.is_none()
            && let Some(format) = self.kind.float_sum()
        {
            let negative_zero = float::from_f64(format, -0.0);
            if result.number() == Ok(&negative_zero) {
                let zero = Number::zero(self.kind.width);
                return Flow::result(cx.env.chooser.either(Choice::ZeroSign, zero, negative_zero));
            }
        }
        Flow::result(result)
    }
}

/// Combines the accumulator and the enabled lanes along some dimensions, in any order.
pub(super) struct MultiReduction {
    pub source: Operand,
    pub acc: Operand,
    pub kind: Kind,
    pub flags: FastMath,
    pub kept_axes: Vec<usize>,
    pub enclosing: EnclosingMask,
}

impl MultiReduction {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let source = op.named("source")?;
        let rank = op.type_of(source).static_shape().unwrap_or_default().len();
        let reduced = integers(op, "reduction_dims")?;
        let is_kept = |&axis: &usize| !reduced.contains(&(axis as i64));
        Ok(Self {
            source,
            acc: op.named("acc")?,
            kind: Kind::prepare(op)?,
            flags: fastmath(*op) | FastMath::REASSOC,
            kept_axes: (0..rank).filter(is_kept).collect(),
            enclosing: EnclosingMask::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let source = source.tensor()?;
        let acc = cx.read(self.acc)?;
        let mask = self.enclosing.mask(cx)?;
        let terms = Terms::of_lanes(self.kind, source, mask.as_ref())?;
        let strides = strides_of(source.shape());
        let space = Space {
            extents: source.shape(),
            kept: &self.kept_axes,
            steps: Steps::all(&strides),
        };
        let result = terms.reduce(&space, Some(acc.clone()), self.flags, &mut cx.env)?;
        Flow::result(shaped_like(&acc, result))
    }
}

/// The running totals along one dimension, and then the last of them. An inclusive scan does not
/// use its initial value.
struct Scan {
    source: Operand,
    initial: Operand,
    kind: Kind,
    axis: usize,
    /// Each total includes the lane at its own position.
    is_inclusive: bool,
}

impl Scan {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            initial: op.named("initial")?,
            kind: Kind::prepare(op)?,
            axis: integer(op, "reduction_dim")? as usize,
            is_inclusive: op.required("inclusive")?.as_bool() == Some(true),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let initial = cx.read(self.initial)?;
        let source = source.tensor()?.spread_out()?;
        let initial = initial.tensor()?;
        let len = source.shape()[self.axis];
        let step = strides_of(source.shape())[self.axis] as usize;
        let lag = if self.is_inclusive { 0 } else { step };
        let mut totals = source.clone().into_owned();
        // Each lane of `initial` belongs to one line of the source along the axis.
        let scan_line = |line: usize| {
            let first = line / step * step * len + line % step;
            let mut total = if self.is_inclusive {
                source.get(first)
            } else {
                initial.get(line)
            };
            totals.set(first, total.clone())?;
            for lane in (first + step..first + step * len).step_by(step) {
                let term = source.get(lane - lag);
                let next = self
                    .kind
                    .apply(total.number()?, term.number()?, &mut cx.env)?;
                total = next.into();
                totals.set(lane, total.clone())?;
            }
            Ok(total)
        };
        let last = Tensor::from_fn(initial.shape(), scan_line)?;
        Flow::results([totals.into(), last.into()])
    }
}
