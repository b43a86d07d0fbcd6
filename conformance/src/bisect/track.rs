//! One function on its way through a pipeline.

use std::sync::Arc;

use mliri_interp::Stop;

use super::Bisection;
use super::loaded::Loaded;
use crate::refinement::Doubt;

/// What is known of one function.
pub(super) struct Track {
    pub name: String,
    /// The last stage that is known to refine those before it.
    pub cleared: Arc<Loaded>,
    /// The last stage at which it runs. It is later than `cleared` only across a gap.
    pub latest: Arc<Loaded>,
    /// The gaps since `cleared`, as positions among those of the bisection.
    pub gaps: Vec<usize>,
    /// Why it has never run to its end, if it has not.
    pub obstacle: Option<Stop>,
    /// Whether a pass made it, so that no caller of the input knows it.
    pub is_added: bool,
}

impl Track {
    pub fn new(name: String, stage: &Arc<Loaded>) -> Self {
        Self {
            name,
            cleared: Arc::clone(stage),
            latest: Arc::clone(stage),
            gaps: Vec::new(),
            obstacle: None,
            is_added: false,
        }
    }

    pub fn clear(&mut self, stage: &Arc<Loaded>) {
        self.cleared = Arc::clone(stage);
        self.latest = Arc::clone(stage);
        self.gaps.clear();
    }

    /// Takes note of a doubt, which lies in the stage `earlier` if that is given.
    pub fn fall_behind(
        &mut self,
        doubt: Doubt,
        earlier: Option<Arc<Loaded>>,
        next: &Arc<Loaded>,
        bisection: &mut Bisection,
    ) {
        let at_fault = earlier.as_ref().unwrap_or(next);
        let stop = match doubt.side {
            Some(_) => doubt.stop,
            // Its op could be one of either stage.
            None => Stop::new(doubt.stop.reason(), doubt.stop.message()),
        };
        let gap = at_fault.gap(Some(&self.name), stop);
        let is_known = self
            .gaps
            .iter()
            .any(|&known| bisection.gaps[known].stage == gap.stage);
        if !is_known {
            self.gaps.push(bisection.add_gap(gap));
        }
        // No later stage can be compared with one that does not run.
        if earlier.is_some_and(|earlier| earlier.index == self.cleared.index) {
            bisection.leave_open(self.gaps.drain(..));
            self.clear(next);
            self.obstacle = None;
        }
    }
}
