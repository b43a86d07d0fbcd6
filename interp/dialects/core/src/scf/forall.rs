//! `scf.forall`, and the updates of its shared tensors.
//!
//! Every iteration sees the shared tensors as they were before the loop.

use mliri_ir::{Attr, Definition, Op, OpId};
use mliri_kit::shape::{DYNAMIC, Indices, indices_at, mixed_list};
use mliri_kit::slice::Slice;
use mliri_machine::host::zeroed;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::iterations::{Axis, Iterations};

pub(super) fn register(ops: &mut Ops) {
    ops.add("scf.forall", forall);
    // The loop holds the results, so its terminator hands it the updates to make.
    ops.add("scf.forall.in_parallel", |cx| {
        let inserts = cx.op().region(0).blocks().flat_map(|block| block.ops());
        let update = |op: Op<'_>| {
            Update::of(cx, op)
                .map(Value::from_opaque)
                .map_err(|stop| stop.at(op.id()))
        };
        Ok(Flow::Yield(inserts.map(update).collect::<Result<_>>()?))
    });
}

const INSERT: &str = "tensor.parallel_insert_slice";

/// What one `tensor.parallel_insert_slice` does in one iteration.
struct Update {
    op: OpId,
    output: usize,
    source: Value,
    slice: Slice,
}

impl Update {
    /// The running op is the terminator that holds `op`.
    fn of(cx: &OpContext<'_>, op: Op<'_>) -> Result<Self> {
        if op.name() != INSERT || op.unknown_property().is_some() {
            return Err(Stop::unsupported(format!(
                "this `{}` as an update of a shared tensor",
                op.name()
            )));
        }
        let output = match (op.operand(1).definition(), cx.op().block()) {
            (Definition::Argument { block, index }, Some(body)) if block == body.id() => {
                (index as usize + body.region().op().result_ids().len())
                    .checked_sub(body.argument_ids().len())
            }
            _ => None,
        };
        let output = output.ok_or_else(|| {
            Stop::invalid("the destination must be one of the loop's `shared_outs`")
        })?;
        let list = |name, group, what| {
            let mut dynamic = op
                .operand_group(group)
                .map(|index| cx.value(op.operand(index))?.to_i64(what));
            let missing = || Err(Stop::invalid(format!("{what} has no operand")));
            let entry = |&known| {
                if known == DYNAMIC {
                    dynamic.next().unwrap_or_else(missing)
                } else {
                    Ok(known)
                }
            };
            op.attr(name)
                .and_then(Attr::as_dense_array)
                .unwrap_or_default()
                .iter()
                .map(entry)
                .collect::<Result<_>>()
        };
        let slice = Slice {
            offsets: list("static_offsets", 2, "the offset")?,
            sizes: list("static_sizes", 3, "the size")?,
            strides: list("static_strides", 4, "the stride")?,
        };
        Ok(Self {
            op: op.id(),
            output,
            source: cx.value(op.operand(0))?,
            slice,
        })
    }
}

#[derive(Clone)]
struct Output {
    initial: Value,
    result: Value,
    /// For each element 0, or 1 + the position in `Forall::updates` of the update that wrote it.
    writers: Vec<u32>,
}

#[derive(Clone)]
struct Forall {
    iterations: Iterations,
    outputs: Vec<Output>,
    /// The op of each update so far, and the turn of its iteration.
    updates: Vec<(OpId, u64)>,
}

fn forall(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let lower = mixed_list(cx, "staticLowerBound", op.operand_group(0), "a lower bound")?;
    let upper = mixed_list(
        cx,
        "staticUpperBound",
        op.operand_group(1),
        "an upper bound",
    )?;
    let steps: Indices = mixed_list(cx, "staticStep", op.operand_group(2), "a step")?;
    let axes = lower
        .iter()
        .zip(upper)
        .zip(steps)
        .map(|((&lower, upper), step)| Axis::new(lower, upper, step));
    let iterations = Iterations::start(cx, axes.collect::<Result<_>>()?, None)?;
    let output = |initial: Value| Output {
        result: initial.clone(),
        initial,
        writers: Vec::new(),
    };
    let outputs = cx
        .take_range(op.operand_group(3))?
        .into_iter()
        .map(output)
        .collect();
    Forall {
        iterations,
        outputs,
        updates: Vec::new(),
    }
    .run(cx)
}

impl Forall {
    fn run(mut self, cx: &mut OpContext<'_>) -> Step {
        let Some(mut arguments) = self.iterations.next(cx)? else {
            return Flow::results(self.outputs.into_iter().map(|output| output.result));
        };
        arguments.extend(self.outputs.iter().map(|output| output.initial.clone()));
        cx.then(move |cx, updates: Values| {
            for update in &updates {
                let update: &Update = update.opaque()?;
                self.apply(cx, update).map_err(|stop| stop.at(update.op))?;
            }
            self.run(cx)
        });
        Flow::enter(cx.op().region(0), arguments)
    }

    /// `tensor.parallel_insert_slice`: "Conflicting writes result in undefined semantics".
    fn apply(&mut self, cx: &mut OpContext<'_>, update: &Update) -> Result<()> {
        self.updates.push((update.op, self.iterations.begun - 1));
        let number = u32::try_from(self.updates.len())
            .map_err(|_| Stop::limit("too many parallel updates to check"))?;
        let Output {
            result, writers, ..
        } = &mut self.outputs[update.output];
        let tensor = result.tensor_mut()?;
        tensor.spread()?;
        if writers.is_empty() {
            *writers = zeroed(tensor.len())?;
        }
        let mut overwritten = Vec::new();
        update.slice.for_each_position(tensor.shape(), |position| {
            match writers[position] {
                0 => writers[position] = number,
                earlier if earlier != number => {
                    overwritten.push((position, earlier, tensor.get(position)))
                }
                _ => {}
            }
            Ok(())
        })?;
        update.slice.insert(update.source.tensor()?, tensor)?;

        let harmful = overwritten
            .iter()
            .find(|(position, _, old)| tensor.get(*position) != *old);
        let Some(&(position, earlier, _)) = harmful.or(overwritten.first()) else {
            return Ok(());
        };
        let element = indices_at(tensor.shape(), position);
        let (op, turn) = self.updates[earlier as usize - 1];
        let [this, other] =
            [self.iterations.begun - 1, turn].map(|turn| self.iterations.schedule.describe(turn));
        let race = Stop::ub(
            Ub::DataRace,
            format!("the updates in {this} and {other} both write the element {element:?}"),
        )
        .at(update.op)
        .with_note(op, format!("the update in {other} is here"));
        if harmful.is_some() {
            Err(race)
        } else {
            cx.warn(race.with_note(None, "both write the same value"))
        }
    }
}
