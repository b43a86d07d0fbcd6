//! One run of an op in every lane of a warp. Lanes run one after another, so the answer lies partly
//! in the past and partly in the future.

use std::ops::ControlFlow;

use mliri_ir::{Definition, OpId, ValueId};
use mliri_machine::threads::{ThreadId, ThreadPlace};
use mliri_machine::value::Value;
use mliri_machine::{Activation, Call, Machine};
use rustc_hash::{FxHashMap, FxHashSet};

use super::iterations::{Iteration, Iterations};
use super::{Timeline, Windows};

/// How far from the time in question the start of a block, and the other lanes, are sought.
const REACH: u64 = 1 << 24;

/// The run of `op` that belongs to where `call` stands at `time`.
#[derive(Clone, Copy)]
pub struct WarpQuery {
    pub time: u64,
    pub call: Call,
    pub op: OpId,
}

/// One run of an op by a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarpStep {
    /// How many kernels had begun, since a later one may use the same threads.
    launch: u32,
    first_thread: u32,
    iteration: Iteration,
}

/// An operand or a result of a [`WarpStep`] in one lane, or an argument of the block that it
/// begins.
pub struct LaneValue<'a> {
    pub step: WarpStep,
    pub lane: usize,
    pub value: ValueId,
    pub content: &'a Value,
}

/// A replay that knows the iteration of each thread that starts in it.
struct Replay<'p> {
    machine: Machine<'p>,
    iterations: Iterations<'p>,
    launch: u32,
    is_in_launch: bool,
    /// The thread of the last step.
    last_thread: Option<ThreadId>,
}

impl<'p> Replay<'p> {
    fn new(machine: Machine<'p>) -> Self {
        Self {
            iterations: Iterations::new(machine.program().module()),
            machine,
            launch: 0,
            is_in_launch: false,
            last_thread: None,
        }
    }

    /// To be called once before each step. Gives the call that takes it.
    fn arrive(&mut self) -> Option<Call> {
        let call = self.machine.current_call();
        let call = call.filter(|_| !self.machine.is_over())?;
        if self.machine.has_grid() && !self.is_in_launch {
            self.launch += 1;
            self.iterations = Iterations::new(self.machine.program().module());
        }
        self.is_in_launch = self.machine.has_grid();
        let thread = call.activation.thread;
        if self.last_thread.replace(thread) == Some(thread) || !self.iterations.has_arrived(call) {
            self.iterations.arrive(call);
        }
        Some(call)
    }

    fn step_of(&mut self, activation: Activation, op: OpId) -> Option<WarpStep> {
        Some(WarpStep {
            launch: self.launch,
            first_thread: self.machine.place_of(activation.thread).warp()?.start,
            iteration: self.iterations.of(activation, op)?,
        })
    }

    fn answer(&mut self, query: &WarpQuery) -> Option<WarpStep> {
        // A thread that was preempted has come to an op that it has not begun.
        let innermost = self.machine.calls(query.call.activation.thread).next()?;
        if !self.iterations.has_arrived(innermost) {
            self.iterations.arrive(innermost);
        }
        self.step_of(query.call.activation, query.op)
    }
}

impl<'p> Timeline<'p> {
    /// The value in each lane of the warp of `call`, in the iteration that `call` is in. A lane
    /// that does not define it there has none. `None` if the lanes could not be followed.
    pub fn across_warp(&mut self, call: Call, value: ValueId) -> Option<Vec<Option<Value>>> {
        let module = self.machine.program().module();
        let op = match module.value(value).definition() {
            Definition::Result { op, .. } => op,
            Definition::Argument { block, .. } => module.block(block).ops().next()?.id(),
        };
        let warp = self.machine.place_of(call.activation.thread).warp()?;
        let mut lanes = vec![None; warp.len()];
        let time = self.now();
        let steps = self.follow_warps(&[WarpQuery { time, call, op }], |seen, _| {
            if seen.value == value {
                lanes[seen.lane] = Some(seen.content.clone());
            }
        });
        steps[0].map(|_| lanes)
    }

    /// Shows `visit` the values of each lane in the steps that the queries mean, and gives those
    /// steps. The queries are in order of time. One has no answer if its thread is in no warp, if
    /// the lanes lie too far apart, or if the search is interrupted.
    pub fn follow_warps(
        &mut self,
        queries: &[WarpQuery],
        visit: impl FnMut(LaneValue<'_>, &mut Machine<'p>),
    ) -> Vec<Option<WarpStep>> {
        let mut steps = vec![None; queries.len()];
        let threads = queries.iter().map(|query| query.call.activation.thread);
        let threads: FxHashSet<_> = threads.collect();
        let Some(start) = queries
            .first()
            .and_then(|it| self.time_before(&threads, it.time))
        else {
            return steps;
        };
        let mut replay = Replay::new(self.history.machine_at(start));
        let mut unanswered = queries.iter().zip(&mut steps).peekable();
        while unanswered.peek().is_some() && !self.is_interrupted() {
            let is_over = replay.arrive().is_none();
            let now = replay.machine.steps();
            while let Some((query, step)) = unanswered.next_if(|(it, _)| it.time <= now || is_over)
            {
                *step = replay.answer(query);
            }
            replay.machine.step();
            self.history.prepare_for_step(&mut replay.machine);
        }

        let search = Search {
            steps: steps.iter().flatten().copied().collect(),
            ops: queries.iter().map(|query| query.op).collect(),
            last_time: queries.last().map_or(0, |query| query.time),
        };
        if self.visit_lanes(start, search, &threads, visit).is_break() {
            steps.fill(None);
        }
        steps
    }

    /// A time up to `latest` at which the block of none of the threads is on the grid.
    fn time_before(&mut self, threads: &FxHashSet<ThreadId>, latest: u64) -> Option<u64> {
        let mut windows = Windows::before(latest, REACH / 16);
        let mut machine = self.history.machine_at(latest);
        while machine.steps() > 0 && threads.iter().any(|&thread| machine.is_resident(thread)) {
            if windows.covered() > REACH || self.is_interrupted() {
                return None;
            }
            machine = windows.next(&mut self.history)?.machine;
        }
        Some(machine.steps())
    }

    /// Breaks if it has to give up while some lane may still take one of the steps.
    fn visit_lanes(
        &mut self,
        start: u64,
        search: Search,
        threads: &FxHashSet<ThreadId>,
        mut visit: impl FnMut(LaneValue<'_>, &mut Machine<'p>),
    ) -> ControlFlow<()> {
        let module = self.machine.program().module();
        let mut replay = Replay::new(self.history.machine_at(start));
        let mut lanes_seen = FxHashMap::<WarpStep, usize>::default();
        let mut unfinished = search.steps.len();
        // A call or a shuffle gets its results in a later step.
        let mut awaited = FxHashMap::<(Activation, ValueId), (WarpStep, usize)>::default();
        let mut next_look = search.last_time;
        let mut show = |step, lane, value, content: &Value, machine: &mut Machine<'p>| {
            let seen = LaneValue {
                step,
                lane,
                value,
                content,
            };
            visit(seen, machine);
        };
        while (unfinished > 0 || !awaited.is_empty())
            && let Some(call) = replay.arrive()
        {
            let now = replay.machine.steps();
            if now > self.horizon.min(search.last_time + REACH) || self.is_interrupted() {
                return ControlFlow::Break(());
            }
            if now > next_look {
                let machine = &replay.machine;
                if !threads.iter().any(|&thread| machine.is_resident(thread)) {
                    break;
                }
                next_look = now + threads.len() as u64;
            }
            let is_sought = search.ops.contains(&call.op);
            let step = is_sought.then(|| replay.step_of(call.activation, call.op));
            let machine = &mut replay.machine;
            if let Some(step) = step.flatten().filter(|step| search.steps.contains(step)) {
                let (lane, width) = lane_and_width(machine.place_of(call.activation.thread));
                let seen = lanes_seen.entry(step).or_default();
                *seen += 1;
                unfinished -= usize::from(*seen == width);
                let op = module.op(call.op);
                let begun = op.block().filter(|block| block.ops().next() == Some(op));
                let arguments = begun.map_or(&[][..], |block| block.argument_ids());
                for &value in arguments.iter().chain(op.operand_ids()) {
                    if let Some(content) = &machine.value_in(call, value) {
                        show(step, lane, value, content, machine);
                    }
                }
                let results = op.result_ids().iter();
                awaited.extend(results.map(|&result| ((call.activation, result), (step, lane))));
            }
            if awaited.is_empty() {
                machine.step();
            } else if let Some(event) = machine.step_observed() {
                for assignment in &event.defined {
                    let value = assignment.value;
                    if let Some((step, lane)) = awaited.remove(&(assignment.activation, value)) {
                        let content = &assignment.content;
                        show(step, lane, value, content, machine);
                    }
                }
            }
            self.history.prepare_for_step(machine);
        }
        ControlFlow::Continue(())
    }
}

/// The steps whose lanes are wanted.
struct Search {
    steps: FxHashSet<WarpStep>,
    ops: FxHashSet<OpId>,
    /// That of the last query.
    last_time: u64,
}

/// The thread's lane, and how many lanes its warp has.
fn lane_and_width(thread: ThreadPlace) -> (usize, usize) {
    let warp = thread.warp().unwrap_or_default();
    ((thread.id.0 - warp.start) as usize, warp.len())
}
