//! The commands that move through the run.

use std::iter::successors;

use mliri_interp::{Arrival, Event, Goal, Machine, ThreadId};
use mliri_ir::{Module, OpId};

use super::breakpoints::Breakpoints;
use super::screen::{Screen, Stream};
use super::{Answer, Debugger, count};
use crate::files::Input;
use crate::spelling::is_inline_constant;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stride {
    /// One op, into calls and regions.
    Step,
    /// One op, with its calls and regions.
    Next,
    /// Out of the chosen frame.
    Finish,
    /// To a breakpoint, or to an end of the run.
    Continue,
}

/// A stride of one thread, which a breakpoint may cut short.
struct Motion<'a> {
    breakpoints: &'a Breakpoints,
    module: &'a Module,
    stride: Stride,
    thread: ThreadId,
    is_on_grid: bool,
    /// The depth of the call in which it starts.
    depth: usize,
    /// The ops around the one where it starts.
    around: Vec<OpId>,
    /// Spares asking again at each step for as long as one other thread runs.
    last_other: Option<OtherThread>,
}

/// A step that a thread other than that of a [`Motion`] was about to take.
#[derive(Clone, Copy)]
struct OtherThread {
    thread: ThreadId,
    time: u64,
    ends_motion: bool,
}

impl Motion<'_> {
    /// Stepping follows its thread, except into a kernel and past the thread's end.
    fn ends_in_other(&mut self, machine: &Machine<'_>) -> bool {
        let thread = machine.running_thread();
        let time = machine.steps();
        let ends_motion = match self.last_other {
            Some(last) if last.thread == thread && last.time + 1 == time => last.ends_motion,
            _ => {
                let enters_kernel = !self.is_on_grid && machine.place_of(thread).block.is_some();
                let has_ended = machine.calls(self.thread).next().is_none();
                has_ended || enters_kernel && self.stride == Stride::Step
            }
        };
        self.last_other = Some(OtherThread {
            thread,
            time,
            ends_motion,
        });
        ends_motion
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
            _ if is_inline_constant(self.module.op(call.op)) => false,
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
        screen.write(Stream::Output, &output.stdout);
        screen.write(Stream::Error, &output.stderr);
        for warning in &output.warnings {
            screen.say(&input.diagnostic(warning).plain_warning());
        }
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
        let from = self.call().ok();
        // The op whose results are shown afterwards.
        let finished = match stride {
            _ if direction == Direction::Backward => None,
            Stride::Finish => self
                .timeline
                .machine()
                .calls(self.thread)
                .nth(self.frame + 1),
            Stride::Step | Stride::Next if times == 1 => from,
            _ => None,
        };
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
        if let Some(finished) = finished {
            self.show_results(finished);
        }
        self.arrive(&arrival, from);
        Ok(())
    }

    pub(super) fn stride(&mut self, direction: Direction, stride: Stride) -> Arrival {
        let call = self.call().ok();
        let thread = self.thread;
        let module = &*self.input.module;
        let parent = call.and_then(|call| module.op(call.op).parent());
        let around = successors(parent, |op| op.parent()).map(|op| op.id());
        let mut motion = Motion {
            is_on_grid: self.machine().place_of(thread).block.is_some(),
            breakpoints: &self.breakpoints,
            module,
            stride: if call.is_none() && stride != Stride::Continue {
                Stride::Step
            } else {
                stride
            },
            thread,
            depth: call.map_or(0, |call| call.depth),
            around: around.collect(),
            last_other: None,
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
        self.timeline.restart();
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
        self.timeline.restart();
        self.go_to_entry();
        Ok(())
    }

    pub(super) fn go_to_entry(&mut self) {
        let arrival = self.run_to_entry();
        self.arrive(&arrival, None);
    }

    /// Past the initialisers and constructors.
    pub(super) fn run_to_entry(&mut self) -> Arrival {
        let entry = self.entry.id();
        self.advance_to(|machine| {
            machine
                .current_call()
                .is_some_and(|call| call.function == entry)
        })
    }

    pub(super) fn go_to_step(&mut self, text: &str) -> Answer {
        let time: u64 = text
            .parse()
            .map_err(|_| "Name a count of ops, as `why`, a trace and `info program` show them.")?;
        if time < self.timeline.now() {
            self.timeline.go_to(time);
        }
        let arrival = self.advance_to(|machine| machine.steps() >= time);
        self.arrive(&arrival, None);
        Ok(())
    }

    /// Passes breakpoints by.
    fn advance_to(&mut self, mut goal: impl FnMut(&mut Machine<'p>) -> bool) -> Arrival {
        if goal(self.machine()) {
            Arrival::AtGoal
        } else {
            self.timeline
                .forward(&mut goal, relay(&mut self.screen, self.input))
        }
    }
}
