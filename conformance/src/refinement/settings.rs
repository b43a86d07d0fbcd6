//! What to compare, and on which arguments.

use std::sync::Arc;
use std::time::Duration;

use mliri_interp::{Launch, Options};
use mliri_ir::{Module, ParseOptions};

use super::{Assumption, Given};

/// For each function.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(20);

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// How programs are compared. The default finds the function and its arguments by itself.
#[derive(Clone, Default)]
pub struct Settings {
    pub(crate) entry: Option<String>,
    pub(crate) given: Option<Arc<dyn Given>>,
    pub(crate) inputs: Option<u64>,
    pub(crate) schedules: u64,
    pub(crate) options: Options,
    pub(crate) launch: Option<Launch>,
    pub(crate) assumptions: Vec<Assumption>,
    time_limit: Option<Duration>,
    pub(crate) is_one_of_many: bool,
    pub(crate) quiets_nans: bool,
    pub(crate) is_mosaic: bool,
    pub(crate) parse_options: ParseOptions,
    listener: Option<Listener>,
}

impl Settings {
    /// Compares only the function with this name.
    #[must_use]
    pub fn with_entry(self, name: impl Into<String>) -> Self {
        Self {
            entry: Some(name.into()),
            ..self
        }
    }

    /// Compares on this one input. A function that has fewer parameters takes the leading
    /// arguments.
    #[must_use]
    pub fn with_arguments(self, given: impl Given + 'static) -> Self {
        Self {
            given: Some(Arc::new(given)),
            ..self
        }
    }

    /// Generates up to this many inputs for each function, and fewer if they are slow to run.
    #[must_use]
    pub fn with_inputs(self, count: u64) -> Self {
        Self {
            inputs: Some(count.max(1)),
            ..self
        }
    }

    /// Runs threads under up to this many seeds, where otherwise the program after has only the
    /// plain schedule.
    #[must_use]
    pub fn with_schedules(self, schedules: u64) -> Self {
        Self { schedules, ..self }
    }

    /// How to read the text of a pipeline's stages, which may need the release of its compiler.
    #[must_use]
    pub fn with_parse_options(self, parse_options: ParseOptions) -> Self {
        Self {
            parse_options,
            ..self
        }
    }

    /// Reads a stage. [`UnknownRelease`](mliri_ir::ErrorKind::UnknownRelease) is for the user to
    /// mend, and is no gap in a pipeline.
    pub fn parse(&self, text: &str) -> std::result::Result<Module, mliri_ir::Error> {
        self.parse_options.parse(text.to_owned())
    }

    /// Generates only inputs of which this is true.
    #[must_use]
    pub fn assuming(mut self, assumption: Assumption) -> Self {
        self.assumptions.push(assumption);
        self
    }

    /// Generates only separate, roomy and well-aligned buffers, and no poison.
    #[must_use]
    pub fn with_ordinary_callers(self) -> Self {
        self.assuming(Assumption::Ordinary)
    }

    /// Begins no further input of a function after this long.
    #[must_use]
    pub fn with_time_limit(self, limit: Duration) -> Self {
        Self {
            time_limit: Some(limit),
            ..self
        }
    }

    pub(crate) fn time_limit(&self) -> Duration {
        self.time_limit.unwrap_or(DEFAULT_TIME_LIMIT)
    }

    /// No generated argument is a signalling NaN. LLVM may treat one as quiet, so what it shows
    /// need not show natively.
    #[must_use]
    pub fn with_quiet_nans(self) -> Self {
        Self {
            quiets_nans: true,
            ..self
        }
    }

    /// The function and the input of a mismatch, unless arguments are given already.
    #[must_use]
    pub fn on_input_of(self, mismatch: &super::Mismatch) -> Self {
        let is_settled = self.given.is_some() || mismatch.arguments.is_empty();
        let settings = self.with_entry(&mismatch.function);
        if is_settled {
            settings
        } else {
            settings.with_arguments(mismatch.input.clone())
        }
    }

    /// The limits of each run, and the seed of the generated inputs.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Launches the function as a kernel.
    #[must_use]
    pub fn with_launch(self, launch: Launch) -> Self {
        Self {
            launch: Some(launch),
            ..self
        }
    }

    /// Calls the function as JAX calls a Mosaic GPU module. The arguments are its buffers.
    #[must_use]
    pub fn with_mosaic_launcher(self) -> Self {
        Self {
            is_mosaic: true,
            ..self
        }
    }

    /// Calls `listener` now and then with a few words on the work under way.
    #[must_use]
    pub fn with_progress(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            listener: Some(Arc::new(listener)),
            ..self
        }
    }

    pub fn options(&self) -> Options {
        self.options
    }

    pub fn parse_options(&self) -> &ParseOptions {
        &self.parse_options
    }

    /// Whether the one input is given, so that none is generated.
    pub fn has_arguments(&self) -> bool {
        self.given.is_some()
    }

    pub(crate) fn tell(&self, status: impl FnOnce() -> String) {
        if let Some(listener) = &self.listener {
            listener(&status());
        }
    }

    /// For one of thousands of functions, which tells no progress and has no least budget of steps.
    pub(crate) fn for_one_of_many(&self, default_inputs: u64, default_limit: Duration) -> Self {
        Self {
            inputs: self.inputs.or(Some(default_inputs)),
            time_limit: self.time_limit.or(Some(default_limit)),
            is_one_of_many: true,
            listener: None,
            ..self.clone()
        }
    }

    /// For one part of a larger job, whose progress is told after `context`.
    pub(crate) fn within(&self, context: String, default_inputs: u64) -> Self {
        self.tell(|| context.clone());
        let outer = self.clone();
        let inner = self
            .clone()
            .with_inputs(self.inputs.unwrap_or(default_inputs));
        inner.with_progress(move |status| outer.tell(|| format!("{context}: {status}")))
    }
}
