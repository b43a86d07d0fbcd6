//! Every way in which parsing or running fails.

use std::fmt;
use std::sync::Arc;

use mliri_diagnostics::{Diagnostic, SourceFile, opening_words};
use mliri_interp::{Reason, Stop, ThreadName, Ub};

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not parse or verify, or a value does not fit its type.
    Invalid,
    /// The program has undefined behaviour.
    Undefined,
    /// Valid input reached something that is not implemented.
    Unsupported,
    /// A limit on steps, memory or size was reached.
    Limit,
    /// A defined abort, such as a failed assertion.
    Trap,
    /// A [`Canceller`](crate::Canceller) ended the run.
    Cancelled,
}

/// A thread that an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// The coordinates of its block, within a kernel.
    pub block: Option<[u32; 3]>,
    /// In its block. A CPU thread has its number as x, and the main thread is 0.
    pub coordinates: [u32; 3],
}

/// A failure, with its place and history. `Display` shows all of it.
#[derive(Clone)]
pub struct Error {
    stop: Stop,
    line: Option<u32>,
    notes: Vec<String>,
    source: Option<Source>,
    stdout: Box<[u8]>,
}

/// What [`Error::render`] takes its excerpts from.
#[derive(Clone)]
enum Source {
    Module(Arc<mliri_ir::Module>),
    Unparsed(Arc<mliri_ir::Error>),
}

impl Error {
    /// For a supplied op or function whose precondition the program has broken.
    pub fn undefined(message: impl Into<String>) -> Self {
        Self::unplaced(Stop::ub(Ub::Precondition, message))
    }

    /// For a supplied op or function that aborts the program in a defined way.
    pub fn trap(message: impl Into<String>) -> Self {
        Self::unplaced(Stop::trap(message))
    }

    /// For a case that a supplied op or function does not implement.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::unplaced(Stop::unsupported(message))
    }

    /// For a supplied op or function that is used with the wrong operands or attributes.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::unplaced(Stop::invalid(message))
    }

    pub(crate) fn unplaced(stop: Stop) -> Self {
        Self {
            stop,
            line: None,
            notes: Vec::new(),
            source: None,
            stdout: Box::default(),
        }
    }

    pub(crate) fn placed(stop: Stop, module: &mliri_ir::Module) -> Self {
        let line = |op| module.op(op).position().line;
        let note = |note: &mliri_interp::Note| match note.op {
            Some(op) => format!("line {}: {}", line(op), note.text),
            None => note.text.clone(),
        };
        Self {
            line: stop.op().map(line),
            notes: stop.notes().iter().map(note).collect(),
            stop,
            source: None,
            stdout: Box::default(),
        }
    }

    /// As [`Self::placed`], for an error that may outlive the run and still be rendered.
    pub(crate) fn with_source(stop: Stop, module: &Arc<mliri_ir::Module>) -> Self {
        Self {
            source: Some(Source::Module(Arc::clone(module))),
            ..Self::placed(stop, module)
        }
    }

    pub(crate) fn of_parser(error: mliri_ir::Error) -> Self {
        let reason = match error.kind {
            mliri_ir::ErrorKind::Invalid | mliri_ir::ErrorKind::UnknownRelease => Reason::Invalid,
            mliri_ir::ErrorKind::Limit => Reason::Limit,
            mliri_ir::ErrorKind::Unsupported => Reason::Unsupported,
        };
        Self {
            line: error.position.map(|position| position.line),
            stop: Stop::new(reason, &error.message),
            notes: Vec::new(),
            source: Some(Source::Unparsed(Arc::new(error))),
            stdout: Box::default(),
        }
    }

    pub(crate) fn after_printing(self, stdout: Vec<u8>) -> Self {
        let stdout = stdout.into();
        Self { stdout, ..self }
    }

    /// For a run to end with. An error that comes from another run keeps only its words.
    pub(crate) fn into_stop(self) -> Stop {
        if self.line.is_none() && self.notes.is_empty() {
            self.stop
        } else {
            Stop::new(self.stop.reason(), self.to_string())
        }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self.stop.reason() {
            Reason::Undefined(_) => ErrorKind::Undefined,
            Reason::Trap => ErrorKind::Trap,
            Reason::Limit => ErrorKind::Limit,
            Reason::Invalid => ErrorKind::Invalid,
            Reason::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Unsupported,
        }
    }

    /// For undefined behaviour, its `kind` in the command's report, such as `out-of-bounds` or
    /// `data-race`.
    pub fn rule(&self) -> Option<&'static str> {
        if let Reason::Undefined(rule) = self.stop.reason() {
            Some(rule.name())
        } else {
            None
        }
    }

    /// The address of the access, if one to memory was undefined.
    pub fn address(&self) -> Option<u64> {
        self.stop.access_fault().map(|fault| fault.address)
    }

    /// The size in bytes of the access that [`Self::address`] is about.
    pub fn size(&self) -> Option<u64> {
        self.stop.access_fault().map(|fault| fault.size)
    }

    /// In a concurrent program, the thread that failed, and then the other thread of a data race.
    ///
    /// ```
    /// let module = mliri::Module::parse(
    ///     "gpu.module @kernels { gpu.func @main() workgroup(%cell: memref<index, 3>) kernel {
    ///        %thread = gpu.thread_id x
    ///        memref.store %thread, %cell[] : memref<index, 3>
    ///        gpu.return
    ///      } }",
    /// )?;
    /// let race = module.call("main").launch([1, 1, 1], [2, 1, 1]).run().unwrap_err();
    /// let threads: Vec<_> = race.threads().iter().map(|thread| thread.coordinates).collect();
    /// assert_eq!(threads, [[1, 0, 0], [0, 0, 0]]);
    /// assert_eq!(race.size(), Some(8));
    /// # Ok::<(), mliri::Error>(())
    /// ```
    pub fn threads(&self) -> Vec<Thread> {
        let thread = |name| match name {
            ThreadName::Cpu(number) => Thread {
                block: None,
                coordinates: [number, 0, 0],
            },
            ThreadName::Grid { block, thread, .. } => Thread {
                block: Some(block),
                coordinates: thread.unwrap_or_default(),
            },
        };
        self.stop.threads().into_iter().map(thread).collect()
    }

    /// What the program had printed on standard output when [`Call::run`](crate::Call::run) failed.
    pub fn stdout(&self) -> &[u8] {
        &self.stdout
    }

    /// One sentence, without the place. Its words may change between releases.
    pub fn message(&self) -> &str {
        self.stop.message()
    }

    /// The line of the offending op or text, from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The report as the command prints it, without colours: the offending line, the history of the
    /// fault and the call stack. `file` is what it calls the module's text.
    pub fn render(&self, file: &str) -> String {
        self.diagnostic(file)
            .plain_error(opening_words(self.stop.reason()))
    }

    /// As [`Self::render`], for one of [`Outcome::warnings`](crate::Outcome::warnings).
    pub fn render_as_warning(&self, file: &str) -> String {
        self.diagnostic(file).plain_warning()
    }

    /// The message, its place and its notes, as the JSON fields that `--report` has for them.
    pub fn to_json(&self, file: &str) -> String {
        serde_json::Value::from(self.diagnostic(file).to_json()).to_string()
    }

    fn diagnostic(&self, file: &str) -> Diagnostic {
        match &self.source {
            Some(Source::Module(module)) => {
                SourceFile { name: file, module }.diagnostic(&self.stop)
            }
            Some(Source::Unparsed(error)) => Diagnostic::of_parser(file, error),
            None => Diagnostic::new(self.to_string()),
        }
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.stop == other.stop && self.line == other.line && self.notes == other.notes
    }
}

impl Eq for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line
            .map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(self.message())?;
        self.notes
            .iter()
            .try_for_each(|note| write!(f, "\n  {note}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
