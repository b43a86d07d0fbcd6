//! The steps that a report is about: the one that made the poison, the other access of a race, the
//! one that freed the memory.
//!
//! A report names ops, and an op may have run many times. The step is found from what else the
//! report knows: the thread, the bytes, the allocation or the poison. Where that does not single
//! one out, the answer says so.

use mliri_ir::OpId;
use mliri_machine::memory::{Access, Action};
use mliri_machine::stop::{Divergence, Fault, Racer, Stop, ThreadName, Violation};
use mliri_machine::value::{Indeterminate, Pointer};
use mliri_machine::{Event, Machine};
use mliri_semantics::Poison;

use super::part::first_pointer;
use super::{Subject, Timeline, Window, Windows};

/// How far back from the last run of an op the run that is meant is sought.
const REACH: u64 = 1 << 26;

/// How an op has run in a whole run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Runs {
    pub count: u64,
    pub last_time: u64,
}

impl Runs {
    /// The last of them, for a report that tells no more than the op.
    pub fn last(self) -> Option<Landmark> {
        match self.count {
            0 => None,
            1 => Some(Landmark::Exact(self.last_time)),
            _ => Some(Landmark::Latest(self.last_time)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landmark {
    /// The step that is meant.
    Exact(u64),
    /// The last run of the op, which may not be the one that is meant.
    Latest(u64),
}

impl Landmark {
    pub fn time(self) -> u64 {
        let (Self::Exact(time) | Self::Latest(time)) = self;
        time
    }
}

/// A step of the op that is being sought.
struct Candidate {
    event: Event,
    /// Whether the allocation that the report is about was live before the step.
    was_live: bool,
}

struct Search<'a, 'p> {
    timeline: &'a mut Timeline<'p>,
    runs: &'a dyn Fn(OpId) -> Runs,
    stop: &'a Stop,
    /// Only earlier steps are sought.
    end: u64,
    /// Into the allocation that the report is about.
    pointer: Option<Pointer>,
}

impl<'p> Timeline<'p> {
    /// The step of a fault or a warning, and then that of each of its notes. An op that has not run
    /// has none. No step after `time` is meant.
    pub fn landmarks(
        &mut self,
        stop: &Stop,
        time: u64,
        runs: &dyn Fn(OpId) -> Runs,
    ) -> Vec<Option<Landmark>> {
        let mut search = Search {
            timeline: self,
            runs,
            stop,
            end: time + 1,
            pointer: None,
        };
        let fault = stop.op().and_then(|op| search.fault(op));
        let exact = fault.as_ref().map(|event| Landmark::Exact(event.time));
        let mut landmarks = vec![exact.or_else(|| search.last_run(stop.op()?))];
        search.pointer = fault.as_ref().and_then(|event| search.pointer_in(event));
        for (number, note) in stop.notes().iter().enumerate() {
            let landmark = note.op.and_then(|op| {
                let exact = search.note(number, op, fault.as_ref());
                exact.map(Landmark::Exact).or_else(|| search.last_run(op))
            });
            landmarks.push(landmark);
        }
        landmarks
    }
}

impl Search<'_, '_> {
    /// The latest step of `op` before `end` that `is_meant` holds for.
    fn latest(
        &mut self,
        op: OpId,
        end: u64,
        is_meant: impl Fn(&Candidate) -> bool,
    ) -> Option<Event> {
        let runs = (self.runs)(op);
        let end = end.min(runs.last_time + 1);
        let mut windows = Windows::before(end, 1 << 22);
        while runs.count > 0 && windows.covered() < REACH {
            let Window { mut machine, end } = windows.next(&mut self.timeline.history)?;
            let mut latest = None;
            while machine.steps() < end && !machine.is_over() {
                if machine.current_call().is_some_and(|call| call.op == op) {
                    let was_live = self.is_live(&mut machine);
                    let event = machine.step_observed()?;
                    latest = Some(Candidate { event, was_live })
                        .filter(&is_meant)
                        .or(latest);
                } else {
                    machine.step();
                }
                self.timeline.history.prepare_for_step(&mut machine);
            }
            if let Some(found) = latest {
                return Some(found.event);
            }
        }
        None
    }

    fn is_live(&self, machine: &mut Machine<'_>) -> bool {
        let extent = self.pointer.and_then(|it| machine.memory().extent(it));
        extent.is_some()
    }

    fn last_run(&mut self, op: OpId) -> Option<Landmark> {
        let last_time = self.latest(op, self.end, |_| true)?.time;
        let count = (self.runs)(op).count;
        Runs { count, last_time }.last()
    }

    /// The two accesses of a race between threads, the later first.
    fn racers(&self) -> Option<[Racer; 2]> {
        match self.stop.access_fault()?.violation {
            Violation::Race { later, earlier, .. } => Some([later, earlier]),
            _ => None,
        }
    }

    /// The step in which `racer` made its access with `op`. An asynchronous access may come later
    /// than its op, which then stands for it.
    fn access_of(&mut self, racer: Racer, op: OpId) -> Option<Event> {
        let fault = *self.stop.access_fault()?;
        let Violation::Race { offset, .. } = fault.violation else {
            return None;
        };
        let races = |access: &Access| {
            let has_byte = (access.offset..access.offset + access.size).contains(&offset);
            let is_alike = access.action.writes() == racer.action.writes();
            has_byte && is_alike && access.extent.touches(fault.address)
        };
        self.latest(op, self.end, |Candidate { event, .. }| {
            event.thread.name() == racer.thread && event.accesses.iter().any(races)
        })
    }

    /// A fault need not be the last step, since a load that races is reported where it is used.
    fn fault(&mut self, op: OpId) -> Option<Event> {
        let thread = match self.stop.fault() {
            Some(Fault::Deadlock(groups)) => groups.first().map(|group| group.first),
            _ => self.stop.threads().first().copied(),
        };
        let racing = self
            .racers()
            .and_then(|[later, _]| self.access_of(later, op));
        racing.or_else(|| {
            self.latest(op, self.end, |it| {
                thread.is_none_or(|name| it.event.thread.name() == name)
            })
        })
    }

    /// A pointer of the faulting step into the allocation that the report is about.
    fn pointer_in(&mut self, fault: &Event) -> Option<Pointer> {
        let address = self.stop.access_fault().map(|fault| match fault.violation {
            Violation::OutOfBounds { offset, .. } => fault.address.wrapping_sub(offset as u64),
            _ => fault.address,
        });
        let accessed = fault.accesses.iter().rev().map(|access| access.pointer);
        let mut pointers = accessed.chain(fault.operands.iter().filter_map(first_pointer));
        let mut machine = self.timeline.history.machine_at(fault.time);
        pointers.find_map(|pointer| {
            let pointer = machine.memory().resolve(pointer);
            let extent = machine.memory().past_extent(pointer)?;
            address
                .is_none_or(|it| extent.touches(it))
                .then_some(pointer)
        })
    }

    /// The time of the note with this number, which is about `op`.
    fn note(&mut self, number: usize, op: OpId, fault: Option<&Event>) -> Option<u64> {
        if let Some([_, earlier]) = self.racers().filter(|_| number == 0) {
            let by_thread = |it: &Candidate| it.event.thread.name() == earlier.thread;
            let access = self.access_of(earlier, op);
            return Some(
                access
                    .or_else(|| self.latest(op, self.end, by_thread))?
                    .time,
            );
        }
        if let Some(waiter) = self.waiter(number, op) {
            return Some(
                self.latest(op, self.end, |it| it.event.thread.name() == waiter)?
                    .time,
            );
        }
        // The last step is the use of a value that raced.
        let runs = (self.runs)(op);
        if self.racers().is_some() && runs.count > 0 && runs.last_time + 1 == self.end {
            return Some(runs.last_time);
        }
        let fault = fault?;
        if let Some(poison) = self.stop.origin().filter(|poison| poison.op == op.0) {
            return self.making_of(poison, fault);
        }
        let noted = &self.stop.notes()[..number];
        let is_first_at_op = noted.iter().all(|note| note.op != Some(op));
        self.change_of_life(op, fault, is_first_at_op)
            .or_else(|| self.conflict(op, fault))
    }

    /// The thread that the note with this number says to be waiting.
    fn waiter(&self, number: usize, op: OpId) -> Option<ThreadName> {
        match self.stop.fault()? {
            Fault::Divergence(Divergence::DifferentOps {
                other, other_op, ..
            }) => (*other_op == op).then_some(*other),
            // The first group is in the headline.
            Fault::Deadlock(groups) => {
                let group = groups.get(number + 1)?;
                (group.op == op).then_some(group.first)
            }
            _ => None,
        }
    }

    fn making_of(&mut self, poison: Poison, fault: &Event) -> Option<u64> {
        let module = self.timeline.machine.program().module();
        let flaw = Indeterminate::Poison(poison);
        let mut operands = module
            .op(fault.op)
            .operand_ids()
            .iter()
            .zip(&fault.operands);
        let carrier = operands.find(|(_, content)| content.contains(flaw));
        let subject = match carrier {
            Some((&value, _)) => Subject::Value(fault.activation, value, None),
            None => Subject::Memory(&fault.accesses),
        };
        let chain = self.timeline.slice(fault.time, subject, Some(flaw), 1);
        let last = chain.links.last().filter(|_| !chain.has_jumped)?;
        // A chain ends at an op with a body if that made such poison at several points.
        let mut around = std::iter::successors(Some(module.op(OpId(poison.op))), |op| op.parent());
        around.any(|op| op.id() == last.op).then_some(last.time)
    }

    /// The step of `op` that made the allocation or ended it. A report tells of the making first.
    fn change_of_life(&mut self, op: OpId, fault: &Event, may_be_making: bool) -> Option<u64> {
        let mut machine = self.timeline.history.machine_at(fault.time);
        let extent = machine.memory().past_extent(self.pointer?)?;
        let is_live = self.is_live(&mut machine);
        let is_making = may_be_making && extent.origin == Some(op);
        let last_while_live = |it: &Candidate| it.was_live;
        let found = match (is_making, is_live) {
            (true, _) => {
                let gives_it = |it: &Candidate| {
                    let mut given = it
                        .event
                        .defined
                        .iter()
                        .filter_map(|it| first_pointer(&it.content));
                    !it.was_live && given.any(|pointer| extent.touches(pointer.address()))
                };
                self.latest(op, fault.time, gives_it)
            }
            (false, false) => self.latest(op, fault.time, last_while_live),
            (false, true) => None,
        };
        Some(found?.time)
    }

    /// The latest earlier access of `op` that conflicts with the one that is refused.
    fn conflict(&mut self, op: OpId, fault: &Event) -> Option<u64> {
        let refused = *fault.accesses.last()?;
        let conflicts = |access: &Access| {
            let overlaps = access.offset < refused.offset + refused.size
                && refused.offset < access.offset + access.size;
            let both_read = access.action == Action::Read && refused.action == Action::Read;
            access.allocation == refused.allocation && overlaps && !both_read
        };
        let end = self.start_of_iteration(fault);
        let found = self.latest(op, end, |it| it.event.accesses.iter().any(conflicts));
        Some(found?.time)
    }

    /// If a note names a parallel loop around the fault, the other access is in another iteration.
    fn start_of_iteration(&mut self, fault: &Event) -> u64 {
        let module = self.timeline.machine.program().module();
        let is_noted = |id| self.stop.notes().iter().any(|note| note.op == Some(id));
        let mut around = std::iter::successors(module.op(fault.op).parent(), |op| op.parent());
        let parallel = around.find(|op| is_noted(op.id()) && op.symbol_name().is_none());
        let first = parallel.and_then(|op| op.children().next());
        let start = first.and_then(|op| self.latest(op.id(), fault.time + 1, |_| true));
        start.map_or(fault.time, |event| event.time)
    }
}
