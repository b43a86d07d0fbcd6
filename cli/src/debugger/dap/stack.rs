//! Threads, their calls, and the text that those stand in.

use emmy_dap_types::requests::StackTraceArguments;
use emmy_dap_types::responses::{SourceResponse, StackTraceResponse, ThreadsResponse};
use emmy_dap_types::types::{Source, StackFrame, Thread};
use mliri_interp::{Activity, ThreadId, ThreadState};

use super::super::Answer;
use super::session::Session;
use crate::diagnostic::origin;
use crate::spelling::function_name;

/// How many frames an editor gets that does not say how many it wants.
const DEFAULT_FRAMES: usize = 1000;
/// What an editor asks for to get a text that is not that of the file.
const TEXT_REFERENCE: i32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    pub thread: ThreadId,
    /// Counted from the innermost.
    pub number: usize,
}

/// Some editors take 0 for no thread.
pub(super) fn id_of_thread(thread: ThreadId) -> i64 {
    i64::from(thread.0) + 1
}

pub(super) fn thread_of_id(id: i64) -> ThreadId {
    ThreadId((id as u32).wrapping_sub(1))
}

fn thread_of_state(state: &ThreadState) -> Thread {
    let place = state.place;
    Thread {
        id: id_of_thread(place.id),
        name: match &state.activity {
            Activity::Waiting(awaited) => format!("{place}, waiting for {awaited}"),
            Activity::NotStarted => format!("{place}, not started"),
            _ => place.to_string(),
        },
    }
}

impl Session<'_, '_> {
    pub fn threads(&mut self) -> ThreadsResponse {
        let states = self.debugger.machine().thread_states();
        let present = states
            .iter()
            .filter(|state| state.activity != Activity::Ended);
        ThreadsResponse {
            threads: present.map(thread_of_state).collect(),
        }
    }

    /// The file, or the text that a compiler has made of it if that has other lines.
    pub fn source(&self) -> Source {
        let name = &self.debugger.input.name;
        let is_file = *name == self.launch.program;
        let path = std::path::absolute(name).ok().filter(|_| is_file);
        Source {
            name: name
                .rsplit(std::path::is_separator)
                .next()
                .map(String::from),
            path: path.map(|path| path.display().to_string()),
            source_reference: (!is_file).then_some(TEXT_REFERENCE),
            ..Source::default()
        }
    }

    pub fn text(&self) -> SourceResponse {
        SourceResponse {
            content: self.debugger.input.module.source().into(),
            mime_type: None,
        }
    }

    pub fn stack(&mut self, wanted: &StackTraceArguments) -> StackTraceResponse {
        let thread = thread_of_id(wanted.thread_id);
        let first = wanted.start_frame.unwrap_or(0).max(0) as usize;
        let count = wanted.levels.filter(|&levels| levels > 0);
        let count = count.map_or(DEFAULT_FRAMES, |levels| levels as usize);
        let machine = self.debugger.machine();
        let depth = machine.calls(thread).next().map_or(0, |call| call.depth);
        let calls: Vec<_> = machine
            .calls(thread)
            .enumerate()
            .skip(first)
            .take(count)
            .collect();
        let mut stack_frames = Vec::new();
        for (number, call) in calls {
            let op = self.debugger.op(call.op);
            let origin = origin(op).map(|origin| format!(" (from {origin})"));
            self.frames.push(Frame { thread, number });
            stack_frames.push(StackFrame {
                id: self.frames.len() as i64,
                name: format!("@{}{}", function_name(op), origin.unwrap_or_default()),
                source: Some(self.source()),
                line: i64::from(op.position().line) - 1 + self.numbering.line,
                column: i64::from(op.position().column) - 1 + self.numbering.column,
                ..StackFrame::default()
            });
        }
        StackTraceResponse {
            stack_frames,
            total_frames: Some(depth as i64),
        }
    }

    /// Makes the frame with this id the one that commands are about. Without an id it stays.
    pub fn choose_frame(&mut self, id: Option<i64>) -> Answer<Frame> {
        if let Some(id) = id {
            let frame = self.frames.get((id as usize).wrapping_sub(1));
            self.enter(*frame.ok_or("That frame is gone.")?);
        }
        Ok(Frame {
            thread: self.debugger.thread,
            number: self.debugger.frame,
        })
    }

    pub fn enter(&mut self, frame: Frame) {
        self.debugger.thread = frame.thread;
        self.debugger.frame = frame.number;
    }
}
