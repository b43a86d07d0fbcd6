//! The commands that move through the run, and what is said on arrival.

use std::iter::successors;

use mliri_interp::{
    Arrival, BuiltIn, Call, Ending, Event, Goal, Machine, Program, ThreadId, values_in_scope,
};
use mliri_ir::{Module, OpId};

use super::breakpoints::{Breakpoints, Sighting};
use super::{Answer, Debugger, Screen, count};
use crate::files::Input;
use crate::results;
use crate::spelling::{access_text, assignments, text_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stride {
    Step,
    Next,
    Finish,
    Continue,
}

/// A stride of one thread, which a breakpoint may cut short.
struct Motion<'a> {
    breakpoints: &'a mut Breakpoints,
    module: &'a Module,
    stride: Stride,
    thread: ThreadId,
    is_on_grid: bool,
    depth: usize,
    /// The ops around the one where it starts.
    around: Vec<OpId>,
    /// The other thread that ran last and when, and whether the stride ends in it.
    other: Option<(ThreadId, u64, bool)>,
}

impl Motion<'_> {
    /// Stepping follows its thread, except into a kernel and past the thread's end.
    fn ends_in_other(&mut self, machine: &Machine<'_>) -> bool {
        let running = machine.running_thread();
        let now = machine.steps();
        let known = self
            .other
            .filter(|&(thread, time, _)| thread == running && time + 1 == now);
        let ends = known.map(|(.., ends)| ends).unwrap_or_else(|| {
            let enters_kernel = self.stride == Stride::Step
                && !self.is_on_grid
                && machine.place_of(running).block.is_some();
            enters_kernel || machine.calls(self.thread).next().is_none()
        });
        self.other = Some((running, now, ends));
        ends
    }
}

impl<'p> Goal<'p> for Motion<'_> {
    fn is_at(&mut self, machine: &mut Machine<'p>) -> bool {
        let Some(call) = machine.current_call() else {
            return false;
        };
        let has_arrived = match self.stride {
            Stride::Continue => false,
            _ if call.activation.thread != self.thread => self.ends_in_other(machine),
            Stride::Step => true,
            Stride::Finish => call.depth < self.depth,
            Stride::Next => {
                let is_beside = || {
                    self.module
                        .op(call.op)
                        .parent()
                        .is_some_and(|parent| self.around.contains(&parent.id()))
                };
                call.depth < self.depth || call.depth == self.depth && is_beside()
            }
        };
        has_arrived || self.breakpoints.at(machine).is_some()
    }

    fn needs_events(&self) -> bool {
        self.breakpoints.has_watchpoints()
    }

    fn is_met_by(&mut self, event: &Event) -> bool {
        self.breakpoints.seen_in(event, self.module).is_some()
    }
}

/// Shows what the program prints, for as long as anybody reads it.
pub(super) fn relay<'a>(
    screen: &'a mut Screen,
    input: &'a Input,
) -> impl FnMut(mliri_interp::Output) -> bool {
    |output| {
        screen.write(&output.stdout);
        screen.write(&output.stderr);
        output
            .warnings
            .iter()
            .for_each(|warning| screen.say(&input.diagnostic(warning).plain_warning()));
        screen.failure.is_none()
    }
}

impl<'p> Debugger<'p> {
    pub(super) fn travel(&mut self, direction: Direction, stride: Stride, times: &str) -> Answer {
        let times = count(times, 1)?;
        if direction == Direction::Forward && self.machine().is_over() {
            return Err(
                "The run is over. `reverse-step` goes back, and `run` starts again.".into(),
            );
        }
        let thread = self.thread;
        let frame = self.frame;
        let mut left = self
            .call()
            .ok()
            .filter(|_| times == 1 && stride != Stride::Continue);
        if stride == Stride::Finish {
            left = self.machine().calls(thread).nth(frame + 1);
        }
        let from = self.call().ok();
        let mut arrival = Arrival::AtGoal;
        for _ in 0..times {
            arrival = self.stride(direction, stride);
            self.follow_running_thread();
            let is_cut_short = stride != Stride::Continue
                && self.breakpoints.at(self.timeline.machine()).is_some();
            if is_cut_short || !matches!(arrival, Arrival::AtGoal) {
                break;
            }
        }
        if let Some(left) = left.filter(|_| direction == Direction::Forward) {
            self.show_results(left);
        }
        self.arrive(&arrival, from);
        Ok(())
    }

    fn stride(&mut self, direction: Direction, stride: Stride) -> Arrival {
        let call = self.call().ok();
        let thread = self.thread;
        let module = &*self.input.module;
        let around = successors(call.and_then(|call| module.op(call.op).parent()), |op| {
            op.parent()
        })
        .map(|op| op.id());
        let mut motion = Motion {
            is_on_grid: self.machine().place_of(thread).block.is_some(),
            breakpoints: &mut self.breakpoints,
            module,
            stride: if call.is_none() && stride != Stride::Continue {
                Stride::Step
            } else {
                stride
            },
            thread,
            depth: call.map_or(0, |call| call.depth),
            around: around.collect(),
            other: None,
        };
        match direction {
            Direction::Forward => self
                .timeline
                .forward(&mut motion, relay(&mut self.screen, self.input)),
            Direction::Backward => self.timeline.backward(&mut motion),
        }
    }

    pub(super) fn follow_running_thread(&mut self) {
        self.thread = self.machine().running_thread();
        self.frame = 0;
        self.unlisted = None;
    }

    pub(super) fn rerun(&mut self) -> Answer {
        self.timeline.go_to(0);
        self.follow_running_thread();
        let stays =
            self.machine().is_over() || self.breakpoints.at(self.timeline.machine()).is_some();
        let arrival = if stays {
            Arrival::AtGoal
        } else {
            self.stride(Direction::Forward, Stride::Continue)
        };
        self.arrive(&arrival, None);
        Ok(())
    }

    pub(super) fn restart(&mut self) -> Answer {
        self.timeline.go_to(0);
        self.go_to_entry();
        Ok(())
    }

    /// Past the initialisers and constructors.
    pub(super) fn go_to_entry(&mut self) {
        let entry = self.entry.id();
        self.advance_to(|machine| {
            machine
                .current_call()
                .is_some_and(|call| call.function == entry)
        });
    }

    pub(super) fn go_to_step(&mut self, text: &str) -> Answer {
        let time: u64 = text
            .parse()
            .map_err(|_| "Name a count of ops, as `why`, a trace and `info program` show them.")?;
        if time < self.timeline.now() {
            self.timeline.go_to(time);
        }
        self.advance_to(|machine| machine.steps() >= time);
        Ok(())
    }

    /// Passes breakpoints by.
    fn advance_to(&mut self, mut goal: impl FnMut(&mut Machine<'p>) -> bool) {
        let arrival = match goal(self.machine()) {
            true => Arrival::AtGoal,
            false => self
                .timeline
                .forward(&mut goal, relay(&mut self.screen, self.input)),
        };
        self.arrive(&arrival, None);
    }

    /// Of the op that was left, if it has finished.
    fn show_results(&mut self, left: Call) {
        let (op, Ok(call)) = (self.op(left.op), self.call()) else {
            return;
        };
        let Some(first) = op
            .result_ids()
            .first()
            .filter(|_| call.activation == left.activation)
        else {
            return;
        };
        if values_in_scope(self.op(call.op))
            .iter()
            .any(|value| value.id() == *first)
        {
            let values: Vec<_> = op
                .results()
                .filter_map(|result| Some((result, self.timeline.value_in(call, result.id())?)))
                .collect();
            let text = assignments(
                values.iter().map(|(result, value)| (*result, value)),
                self.machine(),
            );
            self.say(format!("       {text}"));
        }
    }

    /// The function is named unless it is that of `from`.
    pub(super) fn arrive(&mut self, arrival: &Arrival, from: Option<Call>) {
        self.follow_running_thread();
        match self.machine().outcome() {
            Ok(None) => {}
            Ok(Some(ending)) => return self.show_ending(&ending),
            Err(stop) => return self.say(self.input.report(&stop).plain_diagnostic()),
        }
        let cause = match arrival {
            Arrival::ByEvent(event) => self.watch_report(event),
            Arrival::Interrupted => Some("Interrupted, ".into()),
            Arrival::AtEdge => Some("The run starts here, ".into()),
            Arrival::AtGoal => self.breakpoints.at(self.timeline.machine()).map(|number| {
                self.breakpoints.note_stop(number);
                format!("Breakpoint {number}, ")
            }),
        };
        let Ok(call) = self.call() else { return };
        if cause.is_some() || from.is_none_or(|from| from.activation != call.activation) {
            self.show_function(&cause.unwrap_or_default(), call);
        }
        self.show_op(call.op);
    }

    fn watch_report(&mut self, event: &Event) -> Option<String> {
        let module = &*self.input.module;
        let machine = self.timeline.machine();
        let (number, sighting) = self.breakpoints.seen_in(event, module)?;
        let op = module.op(event.op);
        let what = match sighting {
            Sighting::Defined(binding) => {
                assignments([(module.value(binding.value), &binding.content)], machine)
            }
            Sighting::Written(access) => {
                format!(
                    "{}, with {}",
                    access_text(access, machine),
                    assignments(op.operands().zip(&event.operands), machine)
                )
            }
        };
        Some(format!(
            "Watchpoint {number}, line {}: {what}\n",
            op.position().line
        ))
    }

    pub(super) fn show_function(&mut self, opening: &str, call: Call) {
        let place = self.machine().place_of(call.activation.thread);
        let thread = if place.is_main() {
            String::new()
        } else {
            format!(", in {place}")
        };
        self.say(format!("{opening}{}{thread}", self.whereabouts(call.op)));
    }

    pub(super) fn show_op(&mut self, op: OpId) {
        let op = self.op(op);
        self.say(format!("{:>5}  {}", op.position().line, text_of(op)));
    }

    fn show_ending(&mut self, ending: &Ending) {
        let types = Program::signature(self.entry)
            .map(|signature| signature.results)
            .unwrap_or_default();
        let how = match ending {
            Ending::Exited(status) => format!("exited with status {status}"),
            Ending::Returned(values) if !values.is_empty() => {
                let mut spell = |(value, ty)| {
                    format!(
                        "{} : {ty}",
                        self.machine()
                            .inspect(|m| results::summary(value, ty, Some(m)))
                    )
                };
                format!(
                    "returned {}",
                    values
                        .iter()
                        .zip(&types)
                        .map(&mut spell)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            _ => "returned".into(),
        };
        self.say(format!(
            "The program {how}, after {} ops.",
            self.timeline.now()
        ));
    }
}
