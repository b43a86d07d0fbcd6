//! Commands from standard input, for one run or for the two of a mismatch.

use std::sync::atomic::Ordering;

use mliri_interp::values_in_scope;

use super::prompt::Prompt;
use super::{Answer, Debugger, commands};
use crate::report::{Conclusion, Outcome, Report};
use crate::spelling::name_of;

/// Whoever takes the commands.
pub(super) trait Listener<'p> {
    /// The run that commands are about.
    fn chosen(&mut self) -> &mut Debugger<'p>;

    fn obey(&mut self, line: &str) -> Answer;
}

impl<'p> Listener<'p> for Debugger<'p> {
    fn chosen(&mut self) -> &mut Self {
        self
    }

    fn obey(&mut self, line: &str) -> Answer {
        commands::obey(self, line)
    }
}

impl Debugger<'_> {
    /// Opens at the entry point's first op.
    pub(crate) fn converse(&mut self) -> Conclusion {
        self.go_to_entry();
        converse(self)
    }
}

pub(super) fn converse<'p>(listener: &mut impl Listener<'p>) -> Conclusion {
    let mut prompt = Prompt::new(listener.chosen().machine().program());
    loop {
        let debugger = listener.chosen();
        if let Some(failure) = debugger.screen.failure.take() {
            return Err(failure);
        }
        if prompt.completes()
            && let Ok(call) = debugger.call()
        {
            let in_scope = values_in_scope(debugger.op(call.op));
            prompt.set_values(in_scope.into_iter().map(name_of).collect());
        }
        let line = match debugger.is_done {
            true => None,
            false => prompt.read(&mut debugger.screen)?,
        };
        let Some(line) = line else {
            return Ok(Report::new(Outcome::Ok).with("steps", debugger.timeline.now()));
        };
        debugger.screen.interrupted.store(false, Ordering::Relaxed);
        if let Err(complaint) = listener.obey(&line) {
            listener.chosen().say(complaint);
        }
    }
}
