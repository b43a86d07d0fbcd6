//! `scf.forall`, and the updates of its shared tensors.
//!
//! Every iteration sees the shared tensors as they were before the loop.

use mliri_ir::{Definition, Op, OpId};
use mliri_kit::mixed_list::MixedList;
use mliri_kit::parallel::{Axis, Iterations, Order, Workers};
use mliri_kit::shape::indices_at;
use mliri_kit::slice::Slice;
use mliri_kit::slice_lists::SliceLists;
use mliri_machine::host::zeroed;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::iree;

pub(super) fn register(ops: &mut Ops) {
    ops.define("scf.forall", Forall::prepare, Forall::run);
    ops.define(
        "scf.forall.in_parallel",
        InParallel::prepare,
        InParallel::run,
    );
}

/// Runs the body at each point of a loop nest, in any order. The results are the initial tensors,
/// with the updates of all iterations.
pub(super) struct Forall {
    pub lower: MixedList,
    pub upper: MixedList,
    pub step: MixedList,
    pub inits: Operands,
    pub order: Order,
    workers: Workers,
}

impl Forall {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let list = |attribute, operands, what| {
            MixedList::prepare(op, attribute, op.variadic(operands)?, what)
        };
        Ok(Self {
            lower: list("staticLowerBound", "lower", "a lower bound")?,
            upper: list("staticUpperBound", "upper", "an upper bound")?,
            step: list("staticStep", "step", "a step")?,
            inits: op.variadic("inits")?,
            order: Order::of_body(*op),
            workers: iree::workers(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if let Ok(results) = cx.run_as_lanes() {
            return Ok(Flow::Next(results));
        }
        let lower = self.lower.read(cx)?;
        let upper = self.upper.read(cx)?;
        let step = self.step.read(cx)?;
        let mut axes = Vec::new();
        for ((lower, upper), step) in lower.into_iter().zip(upper).zip(step) {
            axes.push(Axis::new(lower, upper, step)?);
        }
        let iterations = Iterations::start(cx, axes, self.order, self.workers)?;
        let inits = cx.consume_each(self.inits)?;
        let running = RunningForall {
            iterations,
            outputs: inits.into_iter().map(SharedOutput::new).collect(),
            writers: Vec::new(),
        };
        running.iterate(cx)
    }
}

/// The loop holds the results, so its terminator yields the updates for it to make.
pub(super) struct InParallel {
    pub inserts: Vec<ParallelInsert>,
}

impl InParallel {
    pub fn prepare(terminator: OpView<'_>) -> Result<Self> {
        let ops = terminator.region(0).blocks().flat_map(|block| block.ops());
        let prepare = |op| {
            let op = OpView::new(op, terminator.program());
            ParallelInsert::prepare(op, *terminator).map_err(|stop| stop.at(op.id()))
        };
        Ok(Self {
            inserts: ops.map(prepare).collect::<Result<_>>()?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut updates = Values::new();
        for insert in &self.inserts {
            let update = insert.read(cx).map_err(|stop| stop.at(insert.op))?;
            updates.push(Value::from_opaque(update));
        }
        Ok(Flow::Yield(updates))
    }
}

/// A `tensor.parallel_insert_slice` in the loop's terminator.
pub(super) struct ParallelInsert {
    pub op: OpId,
    /// Which of the loop's results it updates.
    pub output: usize,
    pub source: Operand,
    pub slice: SliceLists,
    /// See [`iree::scatters_in_place`].
    writes_only_changes: bool,
}

impl ParallelInsert {
    fn prepare(op: OpView<'_>, terminator: Op<'_>) -> Result<Self> {
        if op.name() != "tensor.parallel_insert_slice" || op.unknown_property().is_some() {
            let message = format!("this `{}` as an update of a shared tensor", op.name());
            return Err(Stop::unsupported(message));
        }
        let dest = op.value_of(op.named("dest")?);
        let output = shared_output(dest, terminator).ok_or_else(|| {
            Stop::invalid("the destination must be one of the loop's `shared_outs`")
        })?;
        Ok(Self {
            op: op.id(),
            output,
            source: op.named("source")?,
            slice: SliceLists::prepare(op)?,
            writes_only_changes: terminator.parent().is_some_and(iree::scatters_in_place),
        })
    }

    fn read(&self, cx: &OpContext<'_>) -> Result<Update> {
        let op = OpView::new(cx.program().module().op(self.op), cx.program());
        Ok(Update {
            op: self.op,
            output: self.output,
            slice: self.slice.read_for(cx, *op)?,
            source: cx.value(op.value_of(self.source))?,
            writes_only_changes: self.writes_only_changes,
        })
    }
}

/// Which of the loop's results a value stands for, if it is one of the `shared_outs`. Those are the
/// arguments of the body after the induction variables.
fn shared_output(value: mliri_ir::Value<'_>, terminator: Op<'_>) -> Option<usize> {
    let body = terminator.block()?;
    let Definition::Argument { block, index } = value.definition() else {
        return None;
    };
    if block != body.id() {
        return None;
    }
    let output_count = body.region().op().result_ids().len();
    (index as usize + output_count).checked_sub(body.argument_ids().len())
}

/// What one `tensor.parallel_insert_slice` does in one iteration.
struct Update {
    op: OpId,
    output: usize,
    source: Value,
    slice: Slice,
    writes_only_changes: bool,
}

/// An update that has been made.
#[derive(Clone, Copy)]
struct Writer {
    op: OpId,
    /// How many iterations ran before the one that made it.
    turn: u64,
}

#[derive(Clone)]
struct SharedOutput {
    initial: Value,
    result: Value,
    /// For each element, the number of the first [`Writer`] that wrote it, counting from 1, or else
    /// 0.
    first_writers: Vec<u32>,
}

/// An element that an update writes after another has.
struct Overwrite {
    position: usize,
    first_writer: u32,
    old: Value,
}

impl SharedOutput {
    fn new(initial: Value) -> Self {
        Self {
            result: initial.clone(),
            initial,
            first_writers: Vec::new(),
        }
    }

    /// Makes the update, as the writer with this number.
    fn write(&mut self, update: &Update, writer: u32) -> Result<Vec<Overwrite>> {
        let tensor = self.result.tensor_mut()?;
        tensor.spread()?;
        if self.first_writers.is_empty() {
            self.first_writers = zeroed(tensor.len())?;
        }
        let mut overwrites = Vec::new();
        let mut elements = update.source.tensor()?.iter();
        let mut changes = Vec::new();
        update.slice.for_each_position(tensor.shape(), |position| {
            if update.writes_only_changes {
                let initial = self.initial.tensor()?.get(position);
                let Some(element) = elements.next().filter(|element| *element != initial) else {
                    return Ok(());
                };
                changes.push((position, element));
            }
            let first_writer = self.first_writers[position];
            if first_writer == 0 {
                self.first_writers[position] = writer;
            } else if first_writer != writer {
                overwrites.push(Overwrite {
                    position,
                    first_writer,
                    old: tensor.get(position),
                });
            }
            Ok(())
        })?;
        if !update.writes_only_changes {
            update.slice.insert(update.source.tensor()?, tensor)?;
        }
        for (position, element) in changes {
            tensor.set(position, element)?;
        }
        Ok(overwrites)
    }
}

#[derive(Clone)]
struct RunningForall {
    iterations: Iterations,
    outputs: Vec<SharedOutput>,
    writers: Vec<Writer>,
}

impl RunningForall {
    /// Runs the iterations that are left.
    fn iterate(mut self, cx: &mut OpContext<'_>) -> Step {
        let Some(mut arguments) = self.iterations.next(cx)? else {
            return Flow::results(self.outputs.into_iter().map(|output| output.result));
        };
        arguments.extend(self.outputs.iter().map(|output| output.initial.clone()));
        cx.then(move |cx, updates: Values| {
            for update in &updates {
                let update: &Update = update.opaque()?;
                self.apply(cx, update).map_err(|stop| stop.at(update.op))?;
            }
            self.iterate(cx)
        });
        Flow::enter(cx.op().region(0), arguments)
    }

    /// `tensor.parallel_insert_slice`: an element that several updates write "might contain data
    /// from any of the updates, or even a malformed bit pattern", and the others keep theirs. So it
    /// becomes undef, with a warning. Writes of one value leave that value.
    fn apply(&mut self, cx: &mut OpContext<'_>, update: &Update) -> Result<()> {
        let writer = Writer {
            op: update.op,
            turn: self.iterations.turn(),
        };
        self.writers.push(writer);
        let number = u32::try_from(self.writers.len())
            .map_err(|_| Stop::limit("too many parallel updates to check"))?;
        let overwrites = self.outputs[update.output].write(update, number)?;

        let tensor = self.outputs[update.output].result.tensor_mut()?;
        let mut first_harmful = None;
        for overwrite in &overwrites {
            if tensor.get(overwrite.position) != overwrite.old {
                let element = cx.result_type(update.output).element();
                let element =
                    element.ok_or_else(|| Stop::invalid("the result must be a tensor"))?;
                tensor.set(
                    overwrite.position,
                    Value::filled(element, Fill::Undef, cx.layout())?,
                )?;
                first_harmful.get_or_insert(overwrite);
            }
        }
        let (overwrite, outcome) = match (first_harmful, overwrites.first()) {
            (Some(harmful), _) => (harmful, "the element is undef from here on"),
            (None, Some(harmless)) => (harmless, "both write the same value"),
            (None, None) => return Ok(()),
        };
        let shape = tensor.shape().to_vec();
        cx.warn(
            self.race(writer, overwrite, &shape)
                .with_note(None, outcome),
        )
    }

    fn race(&self, writer: Writer, overwrite: &Overwrite, shape: &[usize]) -> Stop {
        let earlier = self.writers[overwrite.first_writer as usize - 1];
        let this = self.iterations.describe(writer.turn);
        let other = self.iterations.describe(earlier.turn);
        let element = indices_at(shape, overwrite.position);
        let message =
            format!("the updates in {this} and {other} both write the element {element:?}");
        Stop::ub(Ub::DataRace, message)
            .at(writer.op)
            .with_note(earlier.op, format!("the update in {other} is here"))
    }
}
