//! Putting into words why and where a machine stopped.

use mliri_interp::{Program, Reason, Stop};
use mliri_ir::{Module, Op, OpId};

use crate::diagnostic::Diagnostic;
use crate::excerpt::Excerpt;
use crate::origin::origin;

/// Of a deep call stack, this many entries are shown from each end.
const STACK_ENDS: usize = 8;

/// A module, and what messages call its file.
#[derive(Clone, Copy)]
pub struct SourceFile<'a> {
    pub name: &'a str,
    pub module: &'a Module,
}

impl SourceFile<'_> {
    /// The message at its op, then the history of the fault and the call stack.
    pub fn diagnostic(&self, stop: &Stop) -> Diagnostic {
        let history = stop
            .notes()
            .iter()
            .map(|note| self.remark(&note.text, note.op));
        let frames: Vec<OpId> = stop
            .op()
            .into_iter()
            .chain(stop.callers().iter().copied())
            .collect();
        self.remark(stop.message(), stop.op())
            .notes(history)
            .notes(self.call_stack(&frames))
    }

    /// A message that points at an op.
    pub fn remark(&self, text: &str, op: Option<OpId>) -> Diagnostic {
        // The root is blamed for what comes from outside the program, and underlining it would say
        // nothing.
        let op = op
            .map(|op| self.module.op(op))
            .filter(|op| op.parent().is_some() || !op.attributes().is_empty());
        Diagnostic::new(text).at(op.map(|op| Excerpt::of_op(self.name, op)))
    }

    /// `frames` has the current op of each, innermost first. One frame needs no stack.
    pub fn call_stack(&self, frames: &[OpId]) -> Option<Diagnostic> {
        frames.get(1)?;
        let runs: Vec<&[OpId]> = frames.chunk_by(|a, b| a == b).collect();
        let (inner, rest) = runs.split_at(runs.len().min(STACK_ENDS));
        let (hidden, outer) = rest.split_at(rest.len().saturating_sub(STACK_ENDS));
        let describe = |run: &&[OpId]| match run.len() {
            1 => self.whereabouts(run[0]),
            times => format!("{}, {times} times", self.whereabouts(run[0])),
        };
        let mut lines = vec!["the call stack, innermost first".to_owned()];
        lines.extend(inner.iter().map(describe));
        if !hidden.is_empty() {
            lines.push(format!(
                "... {} more calls ...",
                hidden.iter().map(|run| run.len()).sum::<usize>()
            ));
        }
        lines.extend(outer.iter().map(describe));
        Some(Diagnostic::new(lines.join("\n")))
    }

    /// `@function at file:line:column (from original.c:line:column)`.
    pub fn whereabouts(&self, op: OpId) -> String {
        let op = self.module.op(op);
        let symbol = function_name(op);
        let position = op.position();
        let origin = origin(op)
            .map(|origin| format!(" (from {origin})"))
            .unwrap_or_default();
        format!(
            "@{symbol} at {}:{}:{}{origin}",
            self.name, position.line, position.column
        )
    }
}

/// The name of the function, shader or global that an op lies in.
pub fn function_name(op: Op<'_>) -> &str {
    let around = std::iter::successors(Some(op), |op| op.parent());
    let mut names = around
        .filter(|op| op.symbol_name().is_some() || op.name() == "dxsa.module")
        .map(Program::name);
    names.next().unwrap_or_default()
}

/// What stands before the message of a run that stopped for this reason.
pub fn opening_words(reason: Reason) -> &'static str {
    match reason {
        Reason::Undefined(_) => "undefined behaviour: ",
        Reason::Trap => "trap: ",
        Reason::Limit => "limit reached: ",
        Reason::Unsupported => "unsupported: ",
        _ => "",
    }
}
