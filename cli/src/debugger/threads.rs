//! The commands for threads and kernels.

use mliri_interp::{Activity, Arrival, Machine, ThreadPlace, ThreadState};

use super::moving::relay;
use super::scope::values_of;
use super::{Answer, Debugger};
use crate::flag_values::coordinates;
use crate::spelling::{brief, is_called};

const LANES_IN_ROW: usize = 8;
/// How many elements of its value each lane shows.
const ELEMENTS_OF_LANE: usize = 4;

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

    pub(super) fn show_threads(&mut self) -> Answer {
        let threads = self.machine().thread_states();
        self.list_threads(&threads);
        Ok(())
    }

    pub(super) fn show_waiting_threads(&mut self) -> Answer {
        let mut threads = self.machine().thread_states();
        threads.retain(|thread| matches!(thread.activity, Activity::Waiting(_)));
        if threads.is_empty() {
            self.say("No thread waits.");
        }
        self.list_threads(&threads);
        Ok(())
    }

    fn list_threads(&mut self, threads: &[ThreadState]) {
        let chosen = self.thread;
        let share_a_line = |one: &ThreadState, next: &ThreadState| {
            let are_neighbours =
                one.place.block == next.place.block && one.place.index + 1 == next.place.index;
            let do_the_same = one.activity == next.activity && one.op == next.op;
            are_neighbours && do_the_same && one.place.id != chosen && next.place.id != chosen
        };
        for group in threads.chunk_by(share_a_line) {
            let mark = if group[0].place.id == chosen {
                '*'
            } else {
                ' '
            };
            let mut line = format!("{mark} {}", group_text(group));
            if let Some(op) = group[0].op.map(|op| self.op(op)) {
                line += &format!(", at line {} ({})", op.position().line, op.name());
            }
            self.say(line);
        }
    }

    pub(super) fn switch_thread(&mut self, text: &str) -> Answer {
        let chosen = self.place();
        if text.is_empty() {
            self.say(format!("This is {chosen}."));
            return Ok(());
        }
        if text == "main" {
            return self.switch_to(ThreadPlace::is_main);
        }
        let wanted = coordinates(text).map_err(|expected| format!("`thread`: {expected}."))?;
        self.switch_to(|place| place.block == chosen.block && wanted.select(place))
    }

    pub(super) fn switch_block(&mut self, text: &str) -> Answer {
        let chosen = self.place();
        let wanted = coordinates(text).map_err(|expected| format!("`block`: {expected}."))?;
        // From a CPU thread, the switch is to the block's first thread.
        let index = if chosen.block.is_some() {
            chosen.index
        } else {
            0
        };
        self.switch_to(|place| place.block == Some(wanted.axes) && place.index == index)
    }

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
        self.seek_thread(is_wanted)
    }

    /// Threads run one after another, so one that has no frames now is sought in the future and
    /// then in the past: within the launch, if there is one.
    fn seek_thread(&mut self, is_wanted: impl Fn(&ThreadPlace) -> bool) -> Answer {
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
            let (time, _) = self.timeline.search_back(&mut goal);
            if !runs(&self.timeline.machine_at(time)) {
                return Err("No such thread was found.".into());
            }
            self.timeline.go_to(time);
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
        let (warp, chosen_lane) = place.warp_and_lane().ok_or("This thread is in no warp.")?;
        // Other lanes may define a value that is not in scope for this one.
        let anywhere = values_of(self.op(call.function)).find(|&value| is_called(value, name));
        let value = self
            .named(name)
            .or_else(|complaint| anywhere.ok_or(complaint))?;
        let lanes = self.timeline.across_warp(call, value.id()).ok_or(
            "The search for the other lanes was interrupted, or they run too far from here.",
        )?;
        if lanes.iter().all(Option::is_none) {
            return Err(format!(
                "No lane of this warp defines {name} in this iteration. `print` shows a value from \
                 outside the kernel."
            ));
        }
        let mut cells = Vec::new();
        for (content, lane) in lanes.iter().zip(0..) {
            let text = match content {
                Some(content) => brief(content, value.ty(), self.machine(), ELEMENTS_OF_LANE),
                None => "-".into(),
            };
            cells.push(if lane == chosen_lane {
                format!("[{text}]")
            } else {
                text
            });
        }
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
