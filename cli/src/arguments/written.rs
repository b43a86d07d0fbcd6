//! `--arg` for a comparison, which calls each program in its own way.

use mliri_conformance::{Given, Input};
use mliri_interp::invocation::{Invocation, Launcher};
use mliri_interp::{Program, Result};
use mliri_ir::{Op, Type};

use super::Request;

/// The words of each `--arg`.
pub(crate) struct Written {
    texts: Vec<String>,
    /// For one file.
    max_bytes: u64,
}

impl Written {
    pub(crate) fn new(texts: Vec<String>, max_bytes: u64) -> Self {
        Self { texts, max_bytes }
    }
}

impl Given for Written {
    fn count(&self) -> usize {
        self.texts.len()
    }

    fn input(&self, function: Op<'_>, types: &[Type], program: &Program) -> Result<Input> {
        let invocation = Invocation::new(function, Launcher::Call);
        let request = Request::bind(program, invocation, &self.texts, types, self.max_bytes)?;
        Input::of(request.invocation, types, program)
    }
}
