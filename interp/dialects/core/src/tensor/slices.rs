//! Taking slices out of tensors, putting them in, and joining tensors.

use mliri_kit::shape::{Indices, check_same_shape, check_shape, sizes_of};
use mliri_kit::slice::Slice;
use mliri_kit::slice_lists::SliceLists;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Shape;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::{add_sizes, blank_result};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tensor.extract_slice",
        ExtractSlice::prepare,
        ExtractSlice::run,
    );
    ops.define(
        "tensor.insert_slice",
        InsertSlice::prepare,
        InsertSlice::run,
    );
    ops.add("tensor.parallel_insert_slice", |cx| {
        let message = format!(
            "`{}` must be in an `scf.forall.in_parallel`",
            cx.op().name()
        );
        Err(Stop::invalid(message))
    });
    ops.define("tensor.concat", Concat::prepare, Concat::run);
}

/// The elements of a slice, which must lie within the source. The result type may leave out
/// dimensions of size 1.
pub(super) struct ExtractSlice {
    pub source: Operand,
    pub slice: SliceLists,
    pub kept_axes: Vec<usize>,
}

impl ExtractSlice {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let slice = SliceLists::prepare(op)?;
        Ok(Self {
            source: op.named("source")?,
            kept_axes: slice.kept_axes(op.result_type()?, |_, _| true),
            slice,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let slice = self.slice.read(cx)?;
        let mut result = slice.extract(cx.read(self.source)?.tensor()?)?;
        let shape: Shape = self
            .kept_axes
            .iter()
            .map(|&axis| slice.sizes[axis] as usize)
            .collect();
        result.reshape(&shape)?;
        Flow::result(result)
    }
}

/// The destination, with the source in place of a slice that must lie within it.
pub(super) struct InsertSlice {
    pub source: Operand,
    pub dest: Operand,
    pub slice: SliceLists,
}

impl InsertSlice {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            dest: op.named("dest")?,
            slice: SliceLists::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let slice = self.slice.read(cx)?;
        let source = cx.read(self.source)?;
        let mut result = cx.consume(self.dest)?;
        slice.insert(source.tensor()?, result.tensor_mut()?)?;
        Flow::result(result)
    }
}

/// The inputs, one after another along an axis. Their other sizes must agree.
struct Concat {
    inputs: Operands,
    axis: usize,
}

impl Concat {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            inputs: op.variadic("inputs")?,
            axis: op.required("dim")?.as_u64().unwrap_or(0) as usize,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let axis = self.axis;
        let inputs = cx.consume_each(self.inputs)?;
        let mut sizes = sizes_of(inputs[0].tensor()?.shape());
        let mut slices = Vec::with_capacity(inputs.len());
        let mut offsets: Indices = smallvec![0; sizes.len()];
        for input in &inputs {
            let input_sizes = sizes_of(input.tensor()?.shape());
            sizes[axis] = input_sizes[axis];
            check_same_shape(&input_sizes, &sizes)?;
            slices.push(Slice::dense(offsets.clone(), input_sizes));
            offsets[axis] = add_sizes(offsets[axis], sizes[axis])?;
        }
        sizes[axis] = offsets[axis];
        check_shape(cx.result_type(0), &sizes)?;
        let mut result = blank_result(cx, &sizes)?;
        for (slice, input) in slices.iter().zip(&inputs) {
            slice.insert(input.tensor()?, &mut result)?;
        }
        Flow::result(result)
    }
}
