//! Reading the past from the latest event to the first: for where a value came from, and for values
//! that the machine has let go of.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use mliri_ir::ValueId;
use mliri_machine::value::{Indeterminate, Value};
use mliri_machine::{Call, Event};

use super::edits::Change;
use super::slicer::Slicer;
use super::{Explanation, History, Subject, Timeline, Window, Windows};

/// Bounds on the events that are held at once.
const LONGEST_WINDOW: u64 = 1 << 16;
const WINDOW_BYTES: u64 = 256 << 20;

/// Something that happened in a run.
#[derive(Clone, Copy)]
enum Happening<'a> {
    Step(&'a Event),
    /// It was made at this time.
    Edit(u64, &'a Change),
}

fn weight(event: &Event) -> u64 {
    let defined = event.defined.iter().map(|binding| &binding.content);
    let values = event.operands.iter().chain(defined);
    values.map(Value::weight).sum::<u64>() + size_of_val(&event.accesses[..]) as u64
}

impl<'p> Timeline<'p> {
    /// At most `limit` of the ops that made the subject. `content` is what the subject holds.
    pub fn why(&mut self, subject: Subject<'_>, content: &Value, limit: usize) -> Explanation {
        self.slice(
            self.now(),
            subject,
            content.first_indeterminate(),
            limit.max(1),
        )
    }

    /// As `Machine::value_in`, but a value that is gone is fetched from the past.
    pub fn value_in(&mut self, call: Call, value: ValueId) -> Option<Value> {
        self.values_in(call, &[value]).pop()?
    }

    /// As [`Self::value_in`] for each value, but with one search for all.
    pub fn values_in(&mut self, call: Call, values: &[ValueId]) -> Vec<Option<Value>> {
        let held = values.iter().map(|&it| self.machine.value_in(call, it));
        let mut contents: Vec<_> = held.collect();
        let mut missing: Vec<_> = (0..values.len())
            .filter(|&it| contents[it].is_none())
            .collect();
        if missing.is_empty() {
            return contents;
        }
        // Before a frame was copied, its values were those of another call.
        let mut owner = Some(call.activation);
        self.read_back(self.now(), |happening, _| {
            let mut offer = |activation, value, content: &Value| {
                let is_it = |position: &mut usize| values[*position] == value;
                if owner.is_none_or(|owner| owner == activation) {
                    for position in missing.extract_if(.., is_it) {
                        contents[position] = Some(content.clone());
                    }
                }
            };
            match happening {
                Happening::Step(event) => {
                    for binding in event.defined.iter().rev() {
                        offer(binding.activation, binding.value, &binding.content);
                    }
                    owner.take_if(|owner| event.copies.contains(owner));
                }
                Happening::Edit(
                    _,
                    Change::Value {
                        activation,
                        value,
                        content,
                        ..
                    },
                ) => {
                    offer(*activation, *value, content);
                }
                Happening::Edit(_, Change::Memory(_)) => {}
            }
            if missing.is_empty() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        // No step gives the entry point its arguments.
        if !missing.is_empty() && !self.is_interrupted() {
            let start = self.history.machine_at(0);
            let entry = start
                .current_call()
                .filter(|it| it.function == call.function);
            for position in missing {
                contents[position] = entry.and_then(|it| start.value_in(it, values[position]));
            }
        }
        contents
    }

    /// The ops before `end` that made the subject, or only those that carried `flaw` to it.
    pub(super) fn slice(
        &mut self,
        end: u64,
        subject: Subject<'_>,
        flaw: Option<Indeterminate>,
        limit: usize,
    ) -> Explanation {
        let mut slicer = Slicer::new(self.machine.program().module(), subject, flaw, limit);
        self.read_back(end, |happening, history| {
            match happening {
                Happening::Step(event) => slicer.visit(event, history),
                Happening::Edit(time, change) => slicer.visit_edit(time, change, history),
            }
            if slicer.is_done() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        let mut explanation = slicer.finish();
        explanation.is_cut |= self.is_interrupted();
        explanation
    }

    /// Shows `visit` all that happened before `end`, the latest first.
    fn read_back(
        &mut self,
        end: u64,
        mut visit: impl FnMut(Happening<'_>, &mut History<'p>) -> ControlFlow<()>,
    ) {
        let edits = self.history.edits().iter();
        let mut edits: Vec<_> = edits
            .map(|it| (it.machine.steps(), it.change.clone()))
            .collect();
        let mut read = || {
            let mut windows = Windows::before(end, LONGEST_WINDOW);
            while let Some(window) = windows.next(&mut self.history) {
                let events = self.latest_events(window);
                windows.resume_at(events.front().map_or(0, |first| first.time));
                for event in events.iter().rev() {
                    if self.is_interrupted() {
                        return ControlFlow::Break(());
                    }
                    while let Some((time, change)) = edits.pop_if(|it| it.0 > event.time) {
                        visit(Happening::Edit(time, &change), &mut self.history)?;
                    }
                    visit(Happening::Step(event), &mut self.history)?;
                }
            }
            while let Some((time, change)) = edits.pop() {
                visit(Happening::Edit(time, &change), &mut self.history)?;
            }
            ControlFlow::Continue(())
        };
        _ = read();
    }

    /// As many from the end of the window as fit in memory.
    fn latest_events(&mut self, window: Window<'p>) -> VecDeque<Event> {
        let Window { mut machine, end } = window;
        let mut events = VecDeque::new();
        let mut bytes = 0;
        while machine.steps() < end
            && let Some(event) = machine.step_observed()
        {
            self.history.prepare_for_step(&mut machine);
            bytes += weight(&event);
            events.push_back(event);
            while bytes > WINDOW_BYTES && events.len() > 1 {
                bytes -= events.pop_front().map_or(0, |oldest| weight(&oldest));
            }
            if self.is_interrupted() {
                break;
            }
        }
        events
    }
}
