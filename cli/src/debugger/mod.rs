//! The debugger: a conversation about one run. Everything that it says goes to standard output.

mod arriving;
mod breakpoints;
mod commands;
mod condition;
mod dump;
mod expression;
mod looking;
mod moving;
mod places;
mod prompt;
mod scope;
mod threads;
mod why;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mliri_interp::{Call, Machine, ThreadId, Timeline, values_in_scope};
use mliri_ir::{Op, OpId};

use self::breakpoints::Breakpoints;
use self::prompt::Prompt;
use crate::diagnostic::printable;
use crate::files::{self, Input};
use crate::interrupt;
use crate::report::{Conclusion, Outcome, Report};
use crate::spelling::{function_name, name_of};

/// A command that fails says why, and has changed nothing.
type Answer<T = ()> = Result<T, String>;

pub(crate) struct Debugger<'p> {
    input: &'p Input,
    entry: Op<'p>,
    timeline: Timeline<'p>,
    breakpoints: Breakpoints,
    /// The thread and the frame, counted from the innermost, that commands are about.
    thread: ThreadId,
    frame: usize,
    /// Where a plain `list` goes on.
    unlisted: Option<usize>,
    /// Set by Ctrl-C at a terminal, which stops the move that is under way.
    interrupted: Arc<AtomicBool>,
    screen: Screen,
    is_done: bool,
}

/// Standard output, which the program shares.
#[derive(Default)]
struct Screen {
    /// The program has printed a part of a line, which the debugger must end before it speaks.
    is_inside_line: bool,
    /// The first failure to write, which ends the session.
    failure: Option<Report>,
}

impl Screen {
    fn write(&mut self, bytes: &[u8]) {
        if self.failure.is_none()
            && let Some(&last) = bytes.last()
        {
            self.is_inside_line = last != b'\n';
            self.failure = files::print(bytes).err();
        }
    }

    fn say(&mut self, text: &str) {
        let opening = if self.is_inside_line { "\n" } else { "" };
        self.write(format!("{opening}{}\n", printable(&text.replace('\t', "    "))).as_bytes());
    }
}

impl<'p> Debugger<'p> {
    /// `machine` is about to call `entry`.
    pub(crate) fn new(input: &'p Input, machine: Machine<'p>, entry: Op<'p>) -> Self {
        // Ctrl-C ends a script as it ends any command, but at a prompt it only stops a move.
        let interrupted = if std::io::stdin().is_terminal() {
            interrupt::divert_ctrl_c()
        } else {
            Arc::default()
        };
        let thread = machine.running_thread();
        Self {
            input,
            entry,
            timeline: Timeline::new(machine, Arc::clone(&interrupted)),
            breakpoints: Breakpoints::default(),
            thread,
            frame: 0,
            unlisted: None,
            interrupted,
            screen: Screen::default(),
            is_done: false,
        }
    }

    pub(crate) fn converse(&mut self) -> Conclusion {
        let mut prompt = Prompt::new(self.machine().program());
        self.go_to_entry();
        while !self.is_done && self.screen.failure.is_none() {
            if prompt.completes()
                && let Ok(call) = self.call()
            {
                let in_scope = values_in_scope(self.op(call.op));
                prompt.set_values(in_scope.into_iter().map(name_of).collect());
            }
            let Some(line) = prompt.read(&mut self.screen)? else {
                break;
            };
            self.interrupted.store(false, Ordering::Relaxed);
            if let Err(complaint) = commands::obey(self, &line) {
                self.say(complaint);
            }
        }
        let report = Report::new(Outcome::Ok).with("steps", self.timeline.now());
        self.screen.failure.take().map_or(Ok(report), Err)
    }

    fn say(&mut self, text: impl AsRef<str>) {
        self.screen.say(text.as_ref());
    }

    pub(crate) fn machine(&mut self) -> &mut Machine<'p> {
        self.timeline.machine()
    }

    fn op(&self, id: OpId) -> Op<'p> {
        self.input.module.op(id)
    }

    /// The chosen frame.
    fn call(&mut self) -> Answer<Call> {
        let thread = self.thread;
        let frame = self.frame;
        let call = self.machine().calls(thread).nth(frame);
        call.ok_or_else(|| {
            "No function is running. `reverse-step` goes back, and `run` starts again.".into()
        })
    }

    /// The function of the chosen frame.
    fn function(&mut self) -> Answer<Op<'p>> {
        let call = self.call()?;
        Ok(self.op(call.function))
    }

    /// `@function at file:line`.
    fn whereabouts(&self, op: OpId) -> String {
        let op = self.op(op);
        let origin = crate::diagnostic::origin(op)
            .map(|origin| format!(" (from {origin})"))
            .unwrap_or_default();
        format!(
            "@{} at {}:{}{origin}",
            function_name(op),
            self.input.name,
            op.position().line
        )
    }
}

/// A command's optional count.
fn count(text: &str, default: usize) -> Answer<usize> {
    let parsed = if text.is_empty() {
        Some(default)
    } else {
        text.parse().ok().filter(|&count| count > 0)
    };
    parsed.ok_or_else(|| format!("Expected a positive number, and got `{text}`."))
}

/// A hint to add to a complaint, if a known word is close to the mistyped one.
fn suggestion(typed: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    let max_distance = (typed.len() / 3).clamp(1, 3);
    let distance_to = |word: &str| strsim::damerau_levenshtein(typed, word);
    match known
        .into_iter()
        .min_by_key(|word| distance_to(word.as_ref()))
    {
        Some(word) if distance_to(word.as_ref()) <= max_distance => {
            format!(" Did you mean `{}`?", word.as_ref())
        }
        _ => String::new(),
    }
}
