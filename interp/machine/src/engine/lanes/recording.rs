//! A nest that has been traced and scheduled, and how running it changes the machine.

use mliri_ir::Type;
use mliri_semantics::{Number, Word};

use super::execute::{Column, Executor};
use super::inputs::{Binding, Inputs, Source};
use super::nest::NodeId;
use super::schedule::{Schedule, schedule};
use super::staging::{Effect, Footprint, Staged, footprints};
use super::trace::{Bits, Cost, Scalar, Trace, Traced, TracedValues};
use super::{dependence, reroll, simplify, widths};
use crate::engine::machine::OpContext;
use crate::instruction::{Form, Target};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::{Tensor, Value, Values};

/// A run cannot pause inside a nest, so a longer one leaves its outer loops to the block tier.
const MAX_STEPS: u64 = 1 << 37;
/// The most bytes that are copied for a nest to store to.
const MAX_COPIED_BYTES: u64 = 1 << 28;

// Rough costs, in nanoseconds, by which a nest is judged to be worth running as lanes.
const TIME_OF_A_RUN: u64 = 300;
const TIME_OF_A_DISPATCH: u64 = 10;
const NUMBERS_IN_UNIT_TIME: u64 = 4;
const BYTES_COPIED_IN_UNIT_TIME: u64 = 8;
const BYTES_SCANNED_IN_UNIT_TIME: u64 = 64;

/// How the program goes on after a nest.
pub enum Sequel<R> {
    /// The nest was a loop of instructions, which was left for this one.
    Instruction(Target),
    /// The nest was an op, which has these results.
    Results(R),
}

pub struct Recording {
    pub inputs: Inputs,
    schedule: Schedule,
    footprints: Vec<Footprint>,
    copied_bytes: u64,
    /// The nodes whose last values the schedule keeps, in ascending order.
    outputs: Vec<NodeId>,
    /// The slots that the nest leaves something in.
    slots: Vec<(usize, Scalar)>,
    sequel: Sequel<TracedValues>,
    /// Of the iterations one by one.
    pub cost: Cost,
    /// Roughly the nanoseconds that it takes as lanes.
    pub time: u64,
}

impl Recording {
    /// Declines if the trace does not hold for all iterations, or if lanes would be no faster.
    pub fn new(trace: Trace, sequel: Sequel<TracedValues>) -> Attempt<Self> {
        let Trace {
            mut nest,
            cost,
            read_slots,
            mut seen,
            lasting_slots,
        } = trace;
        decline_unless(TIME_OF_A_RUN < cost.time && cost.steps <= MAX_STEPS)?;
        nest.counters.check()?;
        let is_race_free = |pieces: &Vec<_>| dependence::is_independent(&nest.counters, pieces);
        decline_unless(nest.parallel_loops.iter().all(is_race_free))?;

        let results = match &sequel {
            Sequel::Instruction(_) => &[][..],
            Sequel::Results(results) => results,
        };
        for result in results {
            if let Traced::Given(tensor) = result {
                seen.inspect(tensor);
            }
        }
        let of_slots = lasting_slots.iter().map(|(_, scalar)| scalar);
        for scalar in of_slots.chain(results.iter().flat_map(Traced::scalars)) {
            if let Bits::Node(node) = scalar.bits {
                nest.outputs.push(node);
            }
        }
        nest.outputs.sort_unstable();
        nest.outputs.dedup();
        simplify::simplify(&mut nest);

        let mut footprints = footprints(&nest);
        for (buffer, types) in seen.types.drain() {
            footprints[buffer.0].types = types;
        }
        reroll::reroll(&mut nest);
        let mut copied_bytes = 0;
        let mut scanned_bytes = 0;
        for footprint in &footprints {
            match footprint.effect {
                Effect::Reads => scanned_bytes += footprint.len() as u64,
                Effect::Updates | Effect::Overwrites => copied_bytes += footprint.len() as u64,
            }
        }
        let (widths, effort) = widths::choose(&nest);
        let times = [
            TIME_OF_A_RUN,
            effort.dispatches.saturating_mul(TIME_OF_A_DISPATCH),
            effort.numbers / NUMBERS_IN_UNIT_TIME,
            copied_bytes / BYTES_COPIED_IN_UNIT_TIME,
            scanned_bytes / BYTES_SCANNED_IN_UNIT_TIME,
        ];
        let time = times.into_iter().fold(0, u64::saturating_add);
        decline_unless(time < cost.time && copied_bytes <= MAX_COPIED_BYTES)?;
        Ok(Self {
            inputs: Inputs::new(read_slots, seen, &nest),
            schedule: schedule(&nest, &widths),
            footprints,
            copied_bytes,
            outputs: nest.outputs,
            slots: lasting_slots,
            sequel,
            cost,
            time,
        })
    }

    /// Declines if the nest would pass one of the run's limits.
    pub fn check_limits(&self, cx: &OpContext<'_>) -> Attempt {
        let options = cx.options();
        decline_unless(self.cost.steps <= options.max_steps.saturating_sub(cx.steps()))?;
        decline_unless(self.copied_bytes <= options.max_memory / 4)
    }

    pub fn run(
        &self,
        cx: &mut OpContext<'_>,
        binding: &Binding,
        columns: &mut Vec<Column>,
    ) -> Attempt<Sequel<Values>> {
        let buffers = binding.sources.iter().zip(&self.footprints);
        let staged = buffers.map(|(source, footprint)| Staged::new(source, footprint, &cx.memory));
        let mut staged = staged.collect::<Attempt<Vec<_>>>()?;
        let mut env = cx.env.clone();
        let plain = cx.takes_plain_choices().then_some(&mut env);
        let mut outputs = vec![0; self.outputs.len()];
        Executor::new(&self.schedule, &mut staged, columns, plain, &mut outputs).run()?;

        let written = staged.into_iter().zip(&self.footprints);
        let written = written.map(|(staged, footprint)| staged.into_written(footprint));
        let mut outcome = Outcome {
            recording: self,
            binding,
            outputs,
            written: written.collect(),
        };
        let sequel = match &self.sequel {
            Sequel::Instruction(pc) => Sequel::Instruction(*pc),
            Sequel::Results(results) => {
                let results = results.iter().zip(cx.op().results());
                let values = results.map(|(traced, result)| outcome.value(traced, result.ty(), cx));
                Sequel::Results(values.collect::<Attempt<_>>()?)
            }
        };
        outcome.commit(cx)?;
        cx.env = env;
        cx.count_steps(self.cost.steps);
        Ok(sequel)
    }
}

/// What running a nest has made.
struct Outcome<'a> {
    recording: &'a Recording,
    binding: &'a Binding,
    outputs: Vec<u64>,
    /// For each buffer that it has stored to.
    written: Vec<Option<Staged<'static>>>,
}

impl Outcome<'_> {
    fn word(&self, Scalar { bits, meta }: Scalar) -> Word {
        let bits = match bits {
            // No loop is open, so there are no terms.
            Bits::Affine(affine) => affine.constant as u64,
            Bits::Node(node) => {
                self.outputs[self
                    .recording
                    .outputs
                    .partition_point(|&other| other < node)]
            }
        };
        self.binding.relocate(Word { bits, meta })
    }

    fn value(&mut self, traced: &Traced, ty: &Type, cx: &OpContext<'_>) -> Attempt<Value> {
        let words: Vec<_> = traced
            .scalars()
            .iter()
            .map(|&scalar| self.word(scalar))
            .collect();
        match traced {
            Traced::Given(tensor) => Ok(Value::Tensor(tensor.clone())),
            Traced::Updated(updated) => {
                let Source::Tensor(tensor, width) = &self.binding.sources[updated.buffer.0] else {
                    return Err(Declined);
                };
                match self.written[updated.buffer.0].take() {
                    Some(staged) => Ok(staged.into_tensor(tensor, *width)?.into()),
                    None => Ok(Value::Tensor(tensor.clone())),
                }
            }
            _ if let Some(form) = Form::of(ty, cx.layout()) => {
                decline_unless(form.slots() == words.len())?;
                Ok(form.read(&words))
            }
            Traced::Tile(tile) => {
                let width = ty.element().and_then(Type::bit_width).ok_or(Declined)?;
                let lane = |position: usize| Ok(Number::from_word(width, words[position]).into());
                Ok(Tensor::from_fn(&tile.shape, lane)?.into())
            }
            Traced::Scalar(_) => Err(Declined),
        }
    }

    /// Writes memory and the slots.
    fn commit(self, cx: &mut OpContext<'_>) -> Attempt {
        let buffers = self.binding.sources.iter().zip(&self.recording.footprints);
        let stored = buffers
            .zip(&self.written)
            .filter_map(|((source, footprint), staged)| match source {
                Source::Memory(relocation) => {
                    Some((relocation, footprint.types.writer(), staged.as_ref()?))
                }
                Source::Tensor(..) => None,
            });
        // Nothing may fail once a byte has changed.
        for (relocation, tag, _) in stored.clone() {
            cx.memory.prepare_span_for(relocation.meta, tag)?;
        }
        for (relocation, tag, staged) in stored {
            let address = (staged.origin + relocation.shift) as u64;
            let defined = staged.defined.as_deref();
            cx.memory
                .overwrite_span(relocation.meta, address, &staged.bytes, defined, tag);
        }
        let frame = cx.thread.frame_slots_mut();
        for &(slot, scalar) in &self.recording.slots {
            frame[slot] = self.word(scalar);
        }
        Ok(())
    }
}
