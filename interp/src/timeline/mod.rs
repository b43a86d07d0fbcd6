//! Moving through a run in both directions. A run is deterministic, so going back is a replay from
//! a checkpoint.
//!
//! A time is a count of steps, and stands for the settled machine that has taken so many.

mod bodies;
mod edits;
mod explanation;
mod history;
mod iterations;
mod landmarks;
mod lanes;
mod origins;
mod part;
mod scope;
mod slicer;
mod windows;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mliri_machine::{Event, Machine, Output};

use self::windows::{Window, Windows};

pub use bodies::has_element_body;
pub use explanation::{Effect, Explanation, Link, Subject};
pub use history::History;
pub use landmarks::{Landmark, Runs};
pub use lanes::{LaneValue, WarpQuery, WarpStep};
pub use part::Part;
pub use scope::values_in_scope;
pub use slicer::Use;

/// Where a move is to end. A closure is a goal that looks only at the machine.
pub trait Goal<'p> {
    /// Asked between ops.
    fn is_at(&mut self, machine: &mut Machine<'p>) -> bool;

    /// Events make a move several times slower.
    fn needs_events(&self) -> bool {
        false
    }

    /// A move forward ends after such a step, and a move backward before it.
    fn is_met_by(&mut self, _event: &Event) -> bool {
        false
    }
}

impl<'p, F: FnMut(&mut Machine<'p>) -> bool> Goal<'p> for F {
    fn is_at(&mut self, machine: &mut Machine<'p>) -> bool {
        self(machine)
    }
}

/// Why a move ended.
#[derive(Clone, Debug)]
pub enum Arrival {
    AtGoal,
    ByEvent(Box<Event>),
    /// The end of the run, or going backward its start.
    AtEdge,
    Interrupted,
}

/// A run on the stepping tier, with its past.
pub struct Timeline<'p> {
    machine: Machine<'p>,
    history: History<'p>,
    interrupted: Arc<AtomicBool>,
    /// No search looks at a later time.
    horizon: u64,
}

impl<'p> Timeline<'p> {
    /// `machine` has its entry point and has not run. Every move and search ends early while
    /// `interrupted` is set.
    pub fn new(mut machine: Machine<'p>, interrupted: Arc<AtomicBool>) -> Self {
        let history = History::new(&machine);
        machine.settle();
        Self {
            machine,
            history,
            interrupted,
            horizon: u64::MAX,
        }
    }

    /// A run that has been followed as far as `machine`, with the checkpoints of `history`.
    pub fn of_past(history: History<'p>, machine: Machine<'p>) -> Self {
        let horizon = machine.steps();
        Self {
            machine,
            history,
            interrupted: Arc::default(),
            horizon,
        }
    }

    /// A copy of the run as it was at this time.
    pub fn machine_at(&mut self, time: u64) -> Machine<'p> {
        self.history.machine_at(time)
    }

    /// To look at, not to run.
    pub fn machine(&mut self) -> &mut Machine<'p> {
        &mut self.machine
    }

    pub fn now(&self) -> u64 {
        self.machine.steps()
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// To a time that the run has reached before. Nothing is printed on the way, and later edits
    /// are undone.
    pub fn go_to(&mut self, time: u64) {
        self.history.undo_edits_from(time.saturating_add(1));
        self.machine = self.history.machine_at(time);
    }

    /// Takes at least one step, unless the run is over. `print` gets the program's output, and says
    /// whether to go on.
    pub fn forward(
        &mut self,
        goal: &mut impl Goal<'p>,
        mut print: impl FnMut(Output) -> bool,
    ) -> Arrival {
        self.history.resume();
        while !self.machine.is_over() {
            let met = step_toward(&mut self.machine, goal);
            let goes_on = !(self.machine.has_output() || self.machine.is_over())
                || print(self.machine.take_output());
            self.history.pass(&self.machine);
            match met {
                _ if self.machine.is_over() => break,
                Some(event) => return Arrival::ByEvent(event),
                None if goal.is_at(&mut self.machine) => return Arrival::AtGoal,
                None if !goes_on || self.is_interrupted() => return Arrival::Interrupted,
                None => {}
            }
        }
        Arrival::AtEdge
    }

    /// To the latest earlier time that meets the goal. An interrupted move goes nowhere.
    pub fn backward(&mut self, goal: &mut impl Goal<'p>) -> Arrival {
        let (time, arrival) = self.search_back(goal);
        if !matches!(arrival, Arrival::Interrupted) {
            self.go_to(time);
        }
        arrival
    }

    /// The time to which [`Self::backward`] would go, and why.
    pub fn search_back(&mut self, goal: &mut impl Goal<'p>) -> (u64, Arrival) {
        let mut windows = Windows::before(self.now(), 1 << 22);
        while let Some(Window { mut machine, end }) = windows.next(&mut self.history) {
            let mut latest = None;
            while machine.steps() < end && !machine.is_over() {
                if self.is_interrupted() {
                    return (self.now(), Arrival::Interrupted);
                }
                let time = machine.steps();
                if goal.is_at(&mut machine) {
                    latest = Some((time, Arrival::AtGoal));
                }
                latest = step_toward(&mut machine, goal)
                    .map(|event| (time, Arrival::ByEvent(event)))
                    .or(latest);
                self.history.prepare_for_step(&mut machine);
            }
            if let Some(found) = latest {
                return found;
            }
        }
        (0, Arrival::AtEdge)
    }
}

/// Gives the step's event if it meets the goal.
#[inline]
fn step_toward<'p>(machine: &mut Machine<'p>, goal: &mut impl Goal<'p>) -> Option<Box<Event>> {
    if goal.needs_events() {
        return machine
            .step_observed()
            .filter(|event| goal.is_met_by(event))
            .map(Box::new);
    }
    machine.step();
    None
}
