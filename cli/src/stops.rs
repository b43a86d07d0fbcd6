//! From the stop of a machine to a report or a warning.

use mliri_interp::{Reason, Stop};
use mliri_ir::OpId;

use crate::diagnostic::{Diagnostic, SourceFile};
use crate::files::Input;
use crate::report::{Outcome, Report};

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

    pub(crate) fn source_file(&self) -> SourceFile<'_> {
        SourceFile {
            name: &self.name,
            module: &self.module,
        }
    }

    pub(crate) fn diagnostic(&self, stop: &Stop) -> Diagnostic {
        self.source_file().diagnostic(stop)
    }

    pub(crate) fn remark(&self, text: &str, op: Option<OpId>) -> Diagnostic {
        self.source_file().remark(text, op)
    }
}
