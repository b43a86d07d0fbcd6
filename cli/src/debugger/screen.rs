//! Where the debugger's words and the program's output go, and how the user stops a move.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::diagnostic::printable;
use crate::report::Report;
use crate::{files, interrupt};

/// One of the program's two streams.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Output,
    Error,
}

type Relay = fn(Stream, &[u8]) -> Result<(), Report>;

#[derive(Default)]
pub(crate) struct Screen {
    /// Present if an editor shows the program's output. The debugger's words are then collected.
    relay: Option<Relay>,
    said: String,
    /// Stops the move that is under way.
    pub(super) interrupted: Arc<AtomicBool>,
    /// The program has printed a part of a line, which the debugger must end before it speaks.
    is_inside_line: bool,
    /// The first failure to write, which ends the session.
    pub(super) failure: Option<Report>,
}

impl Screen {
    /// Standard output, which the debugger and the program share. Ctrl-C ends a script as it ends
    /// any command, but at a prompt it only stops a move.
    pub(crate) fn of_terminal() -> Self {
        let is_interactive = std::io::stdin().is_terminal();
        Self {
            interrupted: is_interactive
                .then(interrupt::divert_ctrl_c)
                .unwrap_or_default(),
            ..Self::default()
        }
    }

    /// The same terminal, for another debugger.
    pub(crate) fn twin(&self) -> Self {
        Self {
            interrupted: Arc::clone(&self.interrupted),
            ..Self::default()
        }
    }

    pub(super) fn of_editor(interrupted: Arc<AtomicBool>, relay: Relay) -> Self {
        Self {
            interrupted,
            relay: Some(relay),
            ..Self::default()
        }
    }

    pub(super) fn write(&mut self, stream: Stream, bytes: &[u8]) {
        let Some(&last) = bytes.last().filter(|_| self.failure.is_none()) else {
            return;
        };
        self.is_inside_line = last != b'\n';
        let written = match self.relay {
            Some(relay) => relay(stream, bytes),
            None => files::print(bytes),
        };
        self.failure = written.err();
    }

    pub(super) fn say(&mut self, text: &str) {
        let line = printable(&text.replace('\t', "    ")) + "\n";
        if self.relay.is_some() {
            return self.said.push_str(&line);
        }
        let opening = if self.is_inside_line { "\n" } else { "" };
        self.write(Stream::Output, format!("{opening}{line}").as_bytes());
    }

    /// What has been said to an editor since this was last asked.
    pub(super) fn take_said(&mut self) -> String {
        std::mem::take(&mut self.said)
    }
}
