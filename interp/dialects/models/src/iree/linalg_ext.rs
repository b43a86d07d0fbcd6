//! The ops of `iree_linalg_ext` that a sort, a scatter, a gather and a running sum become.
//!
//! Each takes tensors and gives its outputs as results, or takes memrefs and writes to them.

use mliri_ir::stablehlo::list;
use mliri_ir::{Attr, Op};
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, advance, check_same_shape, for_each_index, position_in, sizes_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use crate::stablehlo::Sort;

pub(super) fn register(ops: &mut Ops) {
    ops.define("iree_linalg_ext.sort", Sort::prepare, sort);
    ops.define("iree_linalg_ext.gather", |_| Ok(()), |(), cx| gather(cx));
    ops.define("iree_linalg_ext.scatter", |_| Ok(()), |(), cx| scatter(cx));
    ops.define("iree_linalg_ext.scan", |_| Ok(()), |(), cx| scan(cx));
}

/// An operand, of which an op touches only the elements that it needs.
#[derive(Clone)]
enum Array {
    Tensor(Value),
    Buffer(View),
}

impl Array {
    fn operands(cx: &mut OpContext<'_>) -> Result<Vec<Self>> {
        let values = cx.consume_all()?;
        let array = |(value, operand): (Value, mliri_ir::Value<'_>)| match value {
            Value::Tensor(_) => Ok(Self::Tensor(value)),
            _ => View::new(&value, operand.ty(), cx.layout()).map(Self::Buffer),
        };
        values
            .into_iter()
            .zip(cx.op().operands())
            .map(array)
            .collect()
    }

    fn sizes(&self) -> Indices {
        match self {
            Self::Tensor(value) => value
                .tensor()
                .map_or(Indices::new(), |tensor| sizes_of(tensor.shape())),
            Self::Buffer(view) => view.sizes().into(),
        }
    }

    fn get(&self, cx: &mut OpContext<'_>, indices: &[i64]) -> Result<Value> {
        match self {
            Self::Tensor(value) => {
                let tensor = value.tensor()?;
                Ok(tensor.get(position_in(tensor.shape(), indices)?))
            }
            Self::Buffer(view) => view.load(cx, indices),
        }
    }

    fn set(&mut self, cx: &mut OpContext<'_>, indices: &[i64], element: Value) -> Result<()> {
        match self {
            Self::Tensor(value) => {
                let tensor = value.tensor_mut()?;
                tensor.set(position_in(tensor.shape(), indices)?, element)
            }
            Self::Buffer(view) => view.store(cx, indices, &element),
        }
    }

    fn into_result(self) -> Option<Value> {
        match self {
            Self::Tensor(value) => Some(value),
            Self::Buffer(_) => None,
        }
    }
}

fn finish(outputs: impl IntoIterator<Item = Array>) -> Step {
    Flow::results(outputs.into_iter().filter_map(Array::into_result))
}

fn dimension(op: Op<'_>) -> usize {
    op.attr("dimension").and_then(Attr::as_u64).unwrap_or(0) as usize
}

/// Without inputs, the outputs are sorted in place.
fn sort(plan: &Sort, cx: &mut OpContext<'_>) -> Step {
    let mut arrays = Array::operands(cx)?;
    let count = cx
        .op()
        .region(0)
        .entry()
        .map_or(0, |body| body.arguments().len() / 2);
    let mut inputs = Values::new();
    for array in &arrays {
        check_same_shape(&arrays[0].sizes(), &array.sizes())?;
    }
    for array in &arrays[..count] {
        inputs.push(match array {
            Array::Tensor(value) => value.clone(),
            Array::Buffer(view) => view.read(cx)?.into(),
        });
    }
    let mut outputs = arrays.split_off(arrays.len() - count);
    cx.then(move |cx, sorted| {
        for (output, sorted) in outputs.iter_mut().zip(&sorted) {
            match output {
                Array::Tensor(value) => value.clone_from(sorted),
                Array::Buffer(view) => view.write(cx, sorted.tensor()?)?,
            }
        }
        finish(outputs)
    });
    plan.run(cx, inputs)
}

/// Where the slices of a gather or a scatter lie in the whole. The first dimensions of the slices
/// are their batch, and the others are the last of the whole.
#[derive(Clone)]
struct Placement {
    starts: Array,
    mask: Option<Array>,
    batch_rank: usize,
    whole_rank: usize,
}

impl Placement {
    /// With the first and the last operand.
    fn of(cx: &mut OpContext<'_>, slices_come_first: bool) -> Result<(Self, [Array; 2])> {
        let arrays = Array::operands(cx)?;
        let ends = [arrays[0].clone(), arrays[arrays.len() - 1].clone()];
        let rank = |is_first: bool| ends[usize::from(!is_first)].sizes().len();
        let whole_rank = rank(!slices_come_first);
        let depth = list(cx.op(), "dimension_map").len();
        let placement = Self {
            starts: arrays[1].clone(),
            mask: (arrays.len() == 4).then(|| arrays[2].clone()),
            batch_rank: rank(slices_come_first) + depth - whole_rank,
            whole_rank,
        };
        Ok((placement, ends))
    }

    /// The indices in the whole of an element of the slices, unless it is masked.
    fn locate(&self, cx: &mut OpContext<'_>, indices: &[i64]) -> Result<Option<Indices>> {
        let (batch, within) = indices.split_at(self.batch_rank);
        if let Some(mask) = &self.mask
            && mask.get(cx, batch)?.to_i64("the mask")? & 1 == 0
        {
            return Ok(None);
        }
        let leading = std::iter::repeat_n(0, self.whole_rank - within.len());
        let mut target: Indices = leading.chain(within.iter().copied()).collect();
        for (&axis, component) in list(cx.op(), "dimension_map").iter().zip(0..) {
            // With one component, the last dimension of the starts may be left out.
            let at = batch.iter().copied().chain([component]);
            let at: Indices = at.take(self.starts.sizes().len()).collect();
            let start = self.starts.get(cx, &at)?.to_i64("the index")?;
            target[axis as usize] = target[axis as usize].saturating_add(start);
        }
        Ok(Some(target))
    }
}

fn gather(cx: &mut OpContext<'_>) -> Step {
    let (placement, [source, mut output]) = Placement::of(cx, false)?;
    for_each_index(&output.sizes(), |indices| {
        let Some(place) = placement.locate(cx, indices)? else {
            return Ok(());
        };
        let element = source.get(cx, &place)?;
        output.set(cx, indices, element)
    })?;
    finish([output])
}

/// The indices of a shape in row-major order, kept between the calls of a region.
#[derive(Clone)]
struct Cursor {
    sizes: Indices,
    next: Option<Indices>,
}

impl Cursor {
    fn new(sizes: Indices) -> Self {
        let next = (!sizes.contains(&0)).then(|| sizes.iter().map(|_| 0).collect());
        Self { sizes, next }
    }
}

impl Iterator for Cursor {
    type Item = Indices;

    fn next(&mut self) -> Option<Indices> {
        let indices = self.next.take()?;
        let mut next = indices.clone();
        self.next = advance(&mut next, &self.sizes).then_some(next);
        Some(indices)
    }
}

fn yielded_element(yielded: Values) -> Result<Value> {
    let element = yielded.into_iter().next();
    element.ok_or_else(|| Stop::invalid("the region must yield an element"))
}

#[derive(Clone)]
struct Scatter {
    placement: Placement,
    updates: Array,
    original: Array,
    cursor: Cursor,
}

fn scatter(cx: &mut OpContext<'_>) -> Step {
    let (placement, [updates, original]) = Placement::of(cx, true)?;
    let state = Scatter {
        placement,
        cursor: Cursor::new(updates.sizes()),
        updates,
        original,
    };
    state.advance(cx)
}

impl Scatter {
    fn advance(mut self, cx: &mut OpContext<'_>) -> Step {
        while let Some(indices) = self.cursor.next() {
            let Some(place) = self.placement.locate(cx, &indices)? else {
                continue;
            };
            let arguments = [
                self.updates.get(cx, &indices)?,
                self.original.get(cx, &place)?,
            ];
            cx.then(move |cx, yielded| {
                self.original.set(cx, &place, yielded_element(yielded)?)?;
                self.advance(cx)
            });
            return Flow::enter(cx.op().region(0), arguments.into_iter().collect());
        }
        finish([self.original])
    }
}

/// An inclusive scan starts from the first input, and an exclusive one from the accumulator. Each
/// result of the region goes to the accumulator too.
#[derive(Clone)]
struct Scan {
    input: Array,
    output: Array,
    accumulator: Array,
    cursor: Cursor,
}

fn scan(cx: &mut OpContext<'_>) -> Step {
    let arrays = Array::operands(cx)?;
    let [input, output, accumulator] = std::array::from_fn(|index| arrays[index].clone());
    drop(arrays);
    check_same_shape(&input.sizes(), &output.sizes())?;
    let state = Scan {
        cursor: Cursor::new(input.sizes()),
        input,
        output,
        accumulator,
    };
    state.advance(cx)
}

impl Scan {
    fn advance(mut self, cx: &mut OpContext<'_>) -> Step {
        let axis = dimension(cx.op());
        let is_inclusive = cx.op().attr("inclusive").and_then(Attr::as_bool) == Some(true);
        while let Some(indices) = self.cursor.next() {
            let mut others = indices.clone();
            if others.remove(axis) == 0 {
                let first = if is_inclusive {
                    self.input.get(cx, &indices)?
                } else {
                    self.accumulator.get(cx, &others)?
                };
                self.output.set(cx, &indices, first)?;
                continue;
            }
            let mut previous = indices.clone();
            previous[axis] -= 1;
            let taken = if is_inclusive { &indices } else { &previous };
            let arguments = [self.output.get(cx, &previous)?, self.input.get(cx, taken)?];
            cx.then(move |cx, yielded| {
                let element = yielded_element(yielded)?;
                self.output.set(cx, &indices, element.clone())?;
                self.accumulator.set(cx, &others, element)?;
                self.advance(cx)
            });
            return Flow::enter(cx.op().region(0), arguments.into_iter().collect());
        }
        finish([self.output, self.accumulator])
    }
}
