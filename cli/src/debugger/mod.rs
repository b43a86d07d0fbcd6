//! The debugger: commands about one run. They come from a prompt, or from an editor through `dap`.

mod arriving;
mod breakpoints;
mod changing;
mod commands;
mod condition;
mod conversation;
mod dap;
mod dump;
mod expression;
mod looking;
mod moving;
mod pair;
mod places;
mod prompt;
mod scope;
mod screen;
mod selecting;
mod threads;
mod why;

use std::sync::Arc;

use mliri_interp::{Call, Machine, ThreadId, Timeline};
use mliri_ir::{Op, OpId};

use self::breakpoints::Breakpoints;
pub(crate) use self::dap::{Editor, Launch};
pub(crate) use self::pair::Pair;
pub(crate) use self::screen::Screen;
use crate::files::Input;
use crate::spelling::function_name;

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
    /// How many edits the user knows to be in force.
    edit_count: usize,
    screen: Screen,
    is_done: bool,
}

impl<'p> Debugger<'p> {
    /// `machine` is about to call `entry`.
    pub(crate) fn new(
        input: &'p Input,
        machine: Machine<'p>,
        entry: Op<'p>,
        screen: Screen,
    ) -> Self {
        let thread = machine.running_thread();
        Self {
            input,
            entry,
            timeline: Timeline::new(machine, Arc::clone(&screen.interrupted)),
            breakpoints: Breakpoints::default(),
            thread,
            frame: 0,
            unlisted: None,
            edit_count: 0,
            screen,
            is_done: false,
        }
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
