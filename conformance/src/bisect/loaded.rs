//! A stage that is ready to run.

use std::sync::Arc;

use mliri_interp::{BuiltIn, Program, Reason, Stop, Target};
use mliri_ir::{ErrorKind, Module};

use super::{Gap, InputFault};
use crate::dump_log::Stage;
use crate::refinement::symbols::{Symbols, Version};
use crate::refinement::{KnownRuns, Settings, Transformation};

pub(super) struct Loaded {
    /// Its position among the stages.
    pub index: usize,
    pub module: Arc<Module>,
    /// As [`Stage::lacks_promises`].
    pub lacks_promises: bool,
    pub known_runs: KnownRuns,
    program: Program,
    symbols: Symbols,
}

impl Loaded {
    /// The gap is `Invalid` only if the user must say which release printed the stage.
    pub fn new(
        stage: &Stage,
        index: usize,
        target: Target,
        settings: &Settings,
    ) -> Result<Arc<Self>, Gap> {
        let gap = |stop, line| Gap {
            stage: index,
            function: None,
            stop,
            line,
            is_bridged: true,
        };
        if let Some(defect) = &stage.defect {
            return Err(gap(Stop::unsupported(defect), None));
        }
        let module = settings.parse(&stage.text).map_err(|error| {
            let reason = match error.kind {
                ErrorKind::Limit => Reason::Limit,
                ErrorKind::UnknownRelease => Reason::Invalid,
                _ => Reason::Unsupported,
            };
            gap(
                Stop::new(reason, error.message),
                error.position.map(|at| at.line),
            )
        })?;
        let module = Arc::new(module);
        let program = Program::new(Arc::clone(&module), target)
            .map_err(|stop| gap(Stop::unsupported(stop.message()), None))?;
        let symbols = Symbols::of(&program);
        Ok(Arc::new(Self {
            index,
            module,
            lacks_promises: stage.lacks_promises,
            known_runs: KnownRuns::default(),
            program,
            symbols,
        }))
    }

    pub fn version(&self) -> Version<'_> {
        Version {
            program: &self.program,
            symbols: &self.symbols,
        }
    }

    /// What has become of the stage `before` in this one.
    pub fn since<'a>(&'a self, before: &'a Self, origin: &'a Self) -> Transformation<'a> {
        Transformation::new(origin.version(), before.version(), self.version())
            .sharing([&before.known_runs, &self.known_runs])
    }

    /// The op of `stop`, if it has one, is an op of this stage.
    pub fn gap(&self, function: Option<&str>, stop: Stop) -> Gap {
        Gap {
            stage: self.index,
            function: function.map(str::to_owned),
            line: stop.op().map(|op| self.module.op(op).position().line),
            stop,
            is_bridged: true,
        }
    }

    pub fn fault(&self, function: &str, stop: Stop) -> InputFault {
        InputFault {
            stage: self.index,
            module: Arc::clone(&self.module),
            function: function.to_owned(),
            stop,
        }
    }
}
