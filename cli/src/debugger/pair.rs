//! `mliri debug BEFORE AFTER`: the two runs of a mismatch, which move together.

use mliri_conformance::{Mismatch, Side};
use mliri_interp::{Arrival, Machine};

use super::conversation::{Listener, converse};
use super::{Answer, Debugger, commands};
use crate::comparing::inline_argument;
use crate::pairing::{Pairing, Step};
use crate::report::Conclusion;
use crate::spelling::assignments;
use crate::words::clipped;

const SIDES: [(Side, &str); 2] = [(Side::Before, "before"), (Side::After, "after")];

pub(crate) struct Pair<'p> {
    /// In the order of [`SIDES`].
    debuggers: [Debugger<'p>; 2],
    /// The position of the one that commands are about.
    chosen: usize,
    pairing: Pairing<'p>,
}

impl<'p> Pair<'p> {
    /// Opens just after the steps at which the runs part. Neither debugger has moved.
    pub(crate) fn converse(mut debuggers: [Debugger<'p>; 2], mismatch: &Mismatch) -> Conclusion {
        let machines = debuggers.each_mut().map(|it| it.machine().clone());
        let mut pair = Self {
            debuggers,
            chosen: 1,
            pairing: Pairing::new(machines, mismatch),
        };
        pair.open(mismatch);
        converse(&mut pair)
    }

    fn open(&mut self, mismatch: &Mismatch) {
        let arguments: Vec<_> = mismatch.arguments.iter().map(inline_argument).collect();
        let call = format!("@{}({})", mismatch.function, clipped(&arguments.join(", ")));
        let Mismatch {
            place,
            before,
            after,
            ..
        } = mismatch;
        let parting = self.pairing.parting(mismatch);
        let finding = match &parting {
            Some(parting) if parting.is_divergence => "The first value that diverges is here.",
            Some(_) => "No single value is to blame. The changed code first runs here.",
            None => "No step of the two runs could be singled out, so both are at their start.",
        };
        let text =
            format!("{call} differs in {place}\nbefore: {before}\nafter:  {after}\n{finding}");
        self.chosen().say(text);
        let steps = parting.map_or([None, None], |it| [it.before, Some(it.after)]);
        for ((debugger, step), (_, name)) in self.debuggers.iter_mut().zip(steps).zip(SIDES) {
            debugger.say(format!("-- {name}"));
            match step {
                Some(step) => debugger.show_step(&step),
                None => debugger.go_to_entry(),
            }
        }
        let advice = "Commands go to the side after; `before`, `after` and `both` choose.";
        self.chosen().say(advice);
    }

    /// Brings the other side to the step that corresponds to the chosen side's.
    fn follow(&mut self) {
        let time = self.chosen().timeline.now();
        let counterpart = self.pairing.counterpart(SIDES[self.chosen].0, time);
        let is_edited = self.debuggers.iter().any(|it| it.timeline.edit_count() > 0);
        let (_, name) = SIDES[1 - self.chosen];
        let other = &mut self.debuggers[1 - self.chosen];
        match counterpart {
            _ if is_edited => other.say(format!("-- {name} stays, since `set` has changed a run")),
            None => other.say(format!("-- {name} stays, since no step of it corresponds")),
            Some(step) => {
                other.say(format!("-- {name}"));
                let from = other.call().ok();
                let arrival = other.go_quietly_to(step.time);
                other.arrive(&arrival, from);
            }
        }
    }
}

impl<'p> Listener<'p> for Pair<'p> {
    fn chosen(&mut self) -> &mut Debugger<'p> {
        &mut self.debuggers[self.chosen]
    }

    fn obey(&mut self, line: &str) -> Answer {
        let (name, command) = commands::name_and_operands(line);
        let side = SIDES.iter().position(|&(_, side)| Some(side) == name);
        if let Some(side) = side.filter(|_| command.is_empty()) {
            self.chosen = side;
            let call = self.chosen().call()?;
            self.chosen().show_function("", call);
            self.chosen().show_op(call.op);
        } else if let Some(side) = side {
            commands::obey(&mut self.debuggers[side], command)?;
        } else if name == Some("both") {
            for (debugger, (_, name)) in self.debuggers.iter_mut().zip(SIDES) {
                debugger.say(format!("-- {name}"));
                commands::obey(debugger, command).unwrap_or_else(|it| debugger.say(it));
            }
        } else {
            let time = self.chosen().timeline.now();
            commands::obey(self.chosen(), line)?;
            if self.chosen().timeline.now() != time {
                self.follow();
            }
        }
        Ok(())
    }
}

impl<'p> Debugger<'p> {
    /// Past breakpoints, and without the program's output.
    fn go_quietly_to(&mut self, time: u64) -> Arrival {
        if time <= self.timeline.now() {
            self.timeline.go_to(time);
            return Arrival::AtGoal;
        }
        let mut goal = |machine: &mut Machine<'p>| machine.steps() >= time;
        self.timeline.forward(&mut goal, |_| true)
    }

    /// Runs to the end of the step, and shows what it did.
    fn show_step(&mut self, step: &Step) {
        self.go_quietly_to(step.time);
        self.follow_running_thread();
        let Ok(call) = self.call() else { return };
        let op = self.op(step.op);
        let operands = self.timeline.values_in(call, op.operand_ids());
        self.show_function("", call);
        self.show_op(step.op);

        self.go_quietly_to(step.end);
        let has_stopped = self.machine().outcome().is_err();
        let mut calls = self.timeline.machine().calls(self.thread);
        let same = calls.find(|it| it.activation == call.activation && !has_stopped);
        drop(calls);
        let results = same.map(|call| self.timeline.values_in(call, op.result_ids()));
        let named = op.results().zip(results.iter().flatten());
        let named = named.chain(op.operands().zip(&operands));
        let known = named.filter_map(|(value, content)| Some((value, content.as_ref()?)));
        let (results, operands): (Vec<_>, _) =
            known.partition(|(it, _)| it.defining_op() == Some(op));
        let lists = [results, operands].map(|list| assignments(list, self.timeline.machine()));
        let labelled = ["gives", "from"].into_iter().zip(lists);
        for (label, list) in labelled.filter(|(_, list)| !list.is_empty()) {
            self.say(format!("       {label:<5} {list}"));
        }
        if same.is_none() {
            self.arrive(&Arrival::AtGoal, None);
        }
    }
}
