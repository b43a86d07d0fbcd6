//! Conflicts between the iterations of parallel loops: "If there are data races, the behavior is
//! undefined."
//!
//! The iterations run one after another, each at a new time. An earlier access is concurrent with
//! the running code if its time belongs to an earlier iteration of a loop that is still running. As
//! in Feng and Leiserson's SP-bags, one write and one read for each location then find every race,
//! provided that a concurrent access is never replaced.
//!
//! Atomic accesses do not conflict with each other, so they have two records of their own.

mod detector;
mod shadow;

use mliri_machine::OpContext;
use mliri_machine::memory::{Action, Sight, WatcherId};
use mliri_machine::stop::Result;

use self::detector::Detector;
pub(super) use self::detector::is_atomic;
use super::Schedule;

/// A thread's detector, which watches memory only while a parallel loop runs.
#[derive(Clone, Default)]
struct ThreadDetector {
    /// Where memory holds the detector, while a loop runs.
    watching: Option<WatcherId>,
    /// The detector itself, between loops.
    idle: Detector,
}

/// A running loop's place in the detector.
#[derive(Clone, Copy)]
pub(super) struct WatchedLoop {
    watcher: WatcherId,
    depth: usize,
}

impl WatchedLoop {
    /// Starts to watch the iterations of the running op.
    pub fn open(cx: &mut OpContext<'_>, schedule: Schedule) -> Self {
        let op = cx.op();
        let state = cx.thread_state::<ThreadDetector>();
        let watcher = match state.watching {
            Some(watcher) => watcher,
            None => {
                let mut detector = std::mem::take(&mut state.idle);
                detector.wake(op.module());
                let watcher = cx.memory.watch_thread(Sight::AllMemory, detector);
                cx.thread_state::<ThreadDetector>().watching = Some(watcher);
                watcher
            }
        };
        let detector = cx.memory.watcher_mut::<Detector>(watcher);
        let depth = detector.map_or(0, |detector| detector.enter_loop(op.id(), schedule));
        Self { watcher, depth }
    }

    /// Begins the iteration that runs after `turn` others.
    pub fn begin_iteration(self, cx: &mut OpContext<'_>, turn: u64) -> Result<()> {
        self.judge_overwrites(cx)?;
        match self.detector(cx) {
            Some(detector) => detector.begin_iteration(self.depth, turn),
            None => Ok(()),
        }
    }

    pub fn close(self, cx: &mut OpContext<'_>) -> Result<()> {
        self.judge_overwrites(cx)?;
        let Some(detector) = self.detector(cx) else {
            return Ok(());
        };
        detector.leave_loop(self.depth);
        if self.depth == 0 {
            let idle = std::mem::take(detector);
            cx.memory.unwatch(self.watcher);
            *cx.thread_state() = ThreadDetector {
                watching: None,
                idle,
            };
        }
        Ok(())
    }

    fn detector<'cx>(self, cx: &'cx mut OpContext<'_>) -> Option<&'cx mut Detector> {
        cx.memory.watcher_mut(self.watcher)
    }

    /// An iteration that has changed what a concurrent one wrote is in a race with it. One that has
    /// written the same bytes gets only a warning.
    fn judge_overwrites(self, cx: &mut OpContext<'_>) -> Result<()> {
        let overwrites = self
            .detector(cx)
            .map(Detector::take_overwrites)
            .unwrap_or_default();
        let harmful = overwrites
            .iter()
            .find(|&(&(allocation, offset), overwrite)| {
                let bytes = cx.memory.contents(allocation).get(offset..);
                !bytes.is_some_and(|bytes| bytes.starts_with(&overwrite.old_bytes))
            });
        let Some((_, overwrite)) = harmful.or(overwrites.first_key_value()) else {
            return Ok(());
        };
        let Some(detector) = self.detector(cx) else {
            return Ok(());
        };
        let race = detector.race(&overwrite.access, overwrite.earlier, Action::Write);
        match harmful {
            Some(_) => Err(race),
            None => cx.warn(race.with_note(None, "both write the same value")),
        }
    }
}
