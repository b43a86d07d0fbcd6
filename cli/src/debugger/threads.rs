//! The commands for threads and kernels.

use mliri_interp::{Activity, Arrival, Machine, ThreadPlace, ThreadState};

use super::expression::values_of;
use super::moving::relay;
use super::{Answer, Debugger};
use crate::run_flags::coordinates;
use crate::spelling::{brief, is_called};

const LANES_IN_ROW: usize = 8;

/// Neighbours in a block that do the same thing share a line.
fn group_text(group: &[ThreadState]) -> String {
    let first = &group[0];
    let last = &group[group.len() - 1];
    let who = match (group.len(), first.place.block) {
        (1, _) => first.place.to_string(),
        (_, Some([x, y, z])) => {
            format!(
                "threads {} to {} of block ({x}, {y}, {z})",
                first.place.index, last.place.index
            )
        }
        (_, None) => format!("threads {} to {}", first.place.index, last.place.index),
    };
    match &first.activity {
        Activity::Running => format!("{who}: running"),
        Activity::NotStarted => format!("{who}: not started"),
        Activity::Ended => format!("{who}: ended"),
        Activity::Waiting(awaited) => format!("{who}: waiting for {awaited}"),
        _ => format!("{who}: ready"),
    }
}

impl<'p> Debugger<'p> {
    fn place(&mut self) -> ThreadPlace {
        self.timeline.machine().place_of(self.thread)
    }

    pub(super) fn show_threads(&mut self, only_waiting: bool) -> Answer {
        let mut census = self.machine().thread_states();
        let chosen = self.thread;
        census.retain(|thread| !only_waiting || matches!(thread.activity, Activity::Waiting(_)));
        if census.is_empty() {
            self.say("No thread waits.");
        }
        let are_alike = |a: &ThreadState, b: &ThreadState| {
            let are_neighbours =
                a.place.block == b.place.block && a.place.index + 1 == b.place.index;
            are_neighbours
                && (&a.activity, a.op) == (&b.activity, b.op)
                && a.place.id != chosen
                && b.place.id != chosen
        };
        for group in census.chunk_by(are_alike) {
            let op = group[0].op.map(|op| self.op(op));
            let place = op
                .map(|op| format!(", at line {} ({})", op.position().line, op.name()))
                .unwrap_or_default();
            self.say(format!(
                "{} {}{place}",
                if group[0].place.id == chosen {
                    '*'
                } else {
                    ' '
                },
                group_text(group)
            ));
        }
        Ok(())
    }

    pub(super) fn switch_thread(&mut self, text: &str) -> Answer {
        let own = self.place();
        if text.is_empty() {
            self.say(format!("This is {own}."));
            return Ok(());
        }
        if text == "main" {
            return self.switch_to(ThreadPlace::is_main);
        }
        let wanted = coordinates(text).map_err(|expected| format!("`thread`: {expected}."))?;
        self.switch_to(|place| place.block == own.block && wanted.name(place))
    }

    pub(super) fn switch_block(&mut self, text: &str) -> Answer {
        let own = self.place();
        let wanted = coordinates(text).map_err(|expected| format!("`block`: {expected}."))?;
        self.switch_to(|place| {
            place.block == Some(wanted.axes) && place.index == own.block.map_or(0, |_| own.index)
        })
    }

    /// Threads run one after another, so one that has no frames now is sought in the past and the
    /// future: within the launch, if there is one.
    fn switch_to(&mut self, is_wanted: impl Fn(&ThreadPlace) -> bool) -> Answer {
        let parked = self
            .machine()
            .thread_states()
            .into_iter()
            .find(|thread| thread.op.is_some() && is_wanted(&thread.place));
        if let Some(thread) = parked {
            self.thread = thread.place.id;
            self.frame = 0;
            self.unlisted = None;
            let call = self.call()?;
            self.show_function("", call);
            self.show_op(call.op);
            return Ok(());
        }
        let now = self.timeline.now();
        let is_in_launch = self.machine().has_grid();
        let runs = |machine: &Machine<'_>| {
            !machine.is_over() && is_wanted(&machine.place_of(machine.running_thread()))
        };
        let mut goal =
            |machine: &mut Machine<'p>| runs(machine) || is_in_launch && !machine.has_grid();
        // The search ahead is silent, since it may find nothing.
        self.timeline.forward(&mut goal, |_| true);
        let ahead = runs(self.machine()).then(|| self.timeline.now());
        self.timeline.go_to(now);
        if let Some(time) = ahead {
            self.timeline.forward(
                &mut |machine: &mut Machine<'p>| machine.steps() >= time,
                relay(&mut self.screen, self.input),
            );
        } else {
            self.timeline.backward(&mut goal);
        }
        if !runs(self.machine()) {
            self.timeline.go_to(now);
            return Err("No such thread was found.".into());
        }
        let (way, end) = if ahead.is_some() {
            ("ahead", "first")
        } else {
            ("back", "last")
        };
        self.say(format!(
            "Going {way} to its {end} op, at step {}.",
            self.timeline.now()
        ));
        self.arrive(&Arrival::AtGoal, None);
        Ok(())
    }

    pub(super) fn lanes(&mut self, name: &str) -> Answer {
        let place = self.place();
        let call = self.call()?;
        let (warp, own) = place.warp_and_lane().ok_or("This thread is in no warp.")?;
        let ahead = values_of(self.op(call.function)).find(|&value| is_called(value, name));
        let value = self
            .named(name)
            .or_else(|complaint| ahead.ok_or(complaint))?;
        let lanes = self
            .timeline
            .across_warp(place, value.id())
            .ok_or("Interrupted.")?;
        if lanes.iter().all(Option::is_none) {
            return Err(format!(
                "No lane of this warp defines {name}. `print` shows a value from outside the kernel."
            ));
        }
        let mut spell = |(lane, content): (usize, &Option<_>)| {
            let text = content.as_ref().map_or("-".into(), |content| {
                brief(content, value.ty(), self.machine(), 4)
            });
            if lane == own as usize {
                format!("[{text}]")
            } else {
                text
            }
        };
        let cells: Vec<String> = lanes.iter().enumerate().map(&mut spell).collect();
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        self.say(format!("{name} in warp {warp}:"));
        for (row, cells) in cells.chunks(LANES_IN_ROW).enumerate() {
            let cells: String = cells
                .iter()
                .map(|cell| format!("  {cell:>width$}"))
                .collect();
            self.say(format!("lane {:>2}:{cells}", row * LANES_IN_ROW));
        }
        Ok(())
    }
}
