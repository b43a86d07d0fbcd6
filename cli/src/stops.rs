//! Putting into words why and where a machine stopped.

use mliri_interp::{Reason, Stop};
use mliri_ir::OpId;

use crate::diagnostic::{self, Diagnostic, Excerpt};
use crate::files::Input;
use crate::report::{Outcome, Report};

/// Of a deep call stack, this many entries are shown from each end.
const STACK_ENDS: usize = 8;

impl Input {
    pub(crate) fn report(&self, stop: &Stop) -> Report {
        let outcome = match stop.reason() {
            Reason::Undefined(_) => Outcome::Ub,
            Reason::Trap => Outcome::Trap,
            Reason::Limit => Outcome::Limit,
            Reason::Invalid => Outcome::Invalid,
            Reason::Cancelled => Outcome::Interrupted,
            _ => Outcome::Unsupported,
        };
        let report = Report::failure(outcome, self.diagnostic(stop));
        if let Reason::Undefined(kind) = stop.reason() {
            report.with("kind", kind.name())
        } else {
            report
        }
    }

    /// Prints it and adds it to `warnings`, unless `--strict` makes it the end of the run.
    pub(crate) fn warn(
        &self,
        warning: Stop,
        is_strict: bool,
        warnings: &mut Vec<Stop>,
    ) -> Result<(), Report> {
        if is_strict {
            return Err(self.report(&warning));
        }
        self.diagnostic(&warning).print_warning();
        warnings.push(warning);
        Ok(())
    }

    pub(crate) fn diagnostic(&self, stop: &Stop) -> Diagnostic {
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

    pub(crate) fn remark(&self, text: &str, op: Option<OpId>) -> Diagnostic {
        // The root is blamed for what comes from outside the program, and underlining it would say
        // nothing.
        let op = op
            .map(|op| self.module.op(op))
            .filter(|op| op.parent().is_some() || !op.attributes().is_empty());
        Diagnostic::new(text).at(op.map(|op| Excerpt::of_op(&self.name, op)))
    }

    /// `frames` has the current op of each, innermost first. One frame needs no stack.
    pub(crate) fn call_stack(&self, frames: &[OpId]) -> Option<Diagnostic> {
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
    pub(crate) fn whereabouts(&self, op: OpId) -> String {
        let op = self.module.op(op);
        let symbol = crate::spelling::function_name(op);
        let position = op.position();
        let origin = diagnostic::origin(op)
            .map(|origin| format!(" (from {origin})"))
            .unwrap_or_default();
        format!(
            "@{symbol} at {}:{}:{}{origin}",
            self.name, position.line, position.column
        )
    }
}
