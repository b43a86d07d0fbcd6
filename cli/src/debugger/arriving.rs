//! What the debugger says when a move has ended.

use mliri_interp::{Arrival, BuiltIn, Call, Ending, Event, Program, values_in_scope};
use mliri_ir::OpId;

use super::Debugger;
use super::breakpoints::Sighting;
use crate::results;
use crate::spelling::{access_text, assignments, is_inline_constant, text_of};
use crate::words::counted;

impl Debugger<'_> {
    /// Shows the results of the op that the move started at, if that has finished.
    pub(super) fn show_results(&mut self, started_at: Call) {
        let op = self.op(started_at.op);
        let (Ok(call), Some(&first)) = (self.call(), op.result_ids().first()) else {
            return;
        };
        let is_in_scope = |op| values_in_scope(op).iter().any(|value| value.id() == first);
        if call.activation != started_at.activation
            || is_inline_constant(op)
            || !is_in_scope(self.op(call.op))
        {
            return;
        }
        let values: Vec<_> = op
            .results()
            .filter_map(|result| Some((result, self.timeline.value_in(call, result.id())?)))
            .collect();
        let values = values.iter().map(|(result, value)| (*result, value));
        let text = assignments(values, self.machine());
        self.say(format!("       {text}"));
    }

    /// Says why and where the run stands. The function is named unless it is that of `from`.
    pub(super) fn arrive(&mut self, arrival: &Arrival, from: Option<Call>) {
        self.follow_running_thread();
        self.tell_of_undone_edits();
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

    pub(super) fn tell_of_undone_edits(&mut self) {
        let known = std::mem::replace(&mut self.edit_count, self.timeline.edit_count());
        if let undone @ 1.. = known - self.edit_count {
            self.say(format!(
                "Going back has undone {}.",
                counted(undone, "`set` command")
            ));
        }
    }

    pub(super) fn watch_report(&mut self, event: &Event) -> Option<String> {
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

    pub(super) fn show_ending(&mut self, ending: &Ending) {
        let types = Program::signature(self.entry)
            .map(|signature| signature.results)
            .unwrap_or_default();
        let how = match ending {
            Ending::Exited(status) => format!("exited with status {status}"),
            Ending::Returned(values) if !values.is_empty() => {
                let mut spelled = Vec::new();
                for (value, ty) in values.iter().zip(&types) {
                    let text = self
                        .machine()
                        .inspect(|machine| results::summary(value, ty, Some(machine)));
                    spelled.push(format!("{text} : {ty}"));
                }
                format!("returned {}", spelled.join(", "))
            }
            _ => "returned".into(),
        };
        self.say(format!(
            "The program {how}, after {} ops.",
            self.timeline.now()
        ));
    }
}
