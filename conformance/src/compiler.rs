//! `mlir-opt` or LLVM's `opt`, or any program that takes the same flags, as a child process. Which
//! of the two it is taken for depends on the language of its input.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use mliri_ir::is_llvm_ir;

use crate::dump_log::{self, Author, Log, Stage, llvm};
use crate::process::{self, Finished, Workshop};

const DUMP_FLAGS: [&str; 3] = [
    "--mlir-print-ir-before-all",
    "--mlir-print-ir-after-all",
    "--mlir-disable-threading",
];
const WHOLE_MODULE_FLAG: &str = "--mlir-print-ir-module-scope";
/// With this flag the dumps go into files, where they would be missed.
const TREE_FLAG: &str = "mlir-print-ir-tree-dir";
/// Printing the whole module for each function takes quadratic time, so it stops at this many.
const MAX_FUNCTIONS_IN_SCOPE: usize = 64;
/// For LLVM IR it stops where the number of functions times the bytes of the module is this.
const MAX_LLVM_SCOPE: usize = 4 << 20;
/// The first release of LLVM that is supported.
const OLDEST_LLVM: u32 = 19;
const SHOWN_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The tool was not found, or could not be started.
    Unavailable,
    /// It ended with an error of its own: a bad flag, or IR that a pass refuses or breaks.
    Refusal,
    Crash,
    /// It was killed at the time limit, or after writing 1 GiB.
    Hang,
}

/// Why a tool gave no result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The start of what it wrote to standard error, without dumps of IR or of the stack.
    pub diagnostics: String,
    /// The pass that was running, if that is known.
    pub pass: Option<String>,
}

impl Failure {
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Unavailable,
            message: message.into(),
            diagnostics: String::new(),
            pass: None,
        }
    }

    /// `None` if the tool succeeded.
    pub(crate) fn of(tool: &Path, finished: &Finished, time_limit: Duration) -> Option<Self> {
        let (kind, event) = match finished.status {
            Some(status) if status.success() => return None,
            // A shell between us and the tool turns a signal into a status above 128.
            Some(status) if status.code().is_some_and(|code| (1..=128).contains(&code)) => {
                (FailureKind::Refusal, "failed".into())
            }
            Some(status) => (FailureKind::Crash, format!("crashed ({status})")),
            None => (
                FailureKind::Hang,
                format!("did not finish within {} s", time_limit.as_secs_f64()),
            ),
        };
        let starts_stack_trace =
            |line: &str| line.starts_with("PLEASE submit") || line.starts_with("Stack dump");
        let other_lines: Vec<_> = match llvm::has_dumps(&finished.stderr) {
            true => llvm::other_lines(&finished.stderr).collect(),
            false => dump_log::other_lines(&finished.stderr).collect(),
        };
        let lines: Vec<_> = other_lines
            .into_iter()
            .take_while(|line| !starts_stack_trace(line))
            .take(SHOWN_LINES)
            .collect();
        let diagnostics = lines
            .iter()
            .map(|line| format!("{line:.300}").replace('\t', " "))
            .collect::<Vec<_>>()
            .join("\n");
        Some(Self {
            kind,
            message: format!("{} {event}", tool.display()),
            diagnostics,
            pass: None,
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.pass
            .iter()
            .try_for_each(|pass| write!(f, " in the pass `{pass}`"))
    }
}

impl std::error::Error for Failure {}

#[derive(Clone, Debug)]
pub struct Compiler {
    path: PathBuf,
    time_limit: Duration,
}

impl Compiler {
    /// With a time limit of one minute for each run.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            time_limit: Duration::from_secs(60),
        }
    }

    /// `mlir-opt` on the search path, else the newest `mlir-opt-N`.
    pub fn find() -> Result<Self, Failure> {
        process::find("mlir-opt").map(Self::new).ok_or_else(|| {
            Failure::unavailable(
                "there is no `mlir-opt` or `mlir-opt-N` on PATH: install MLIR's tools (on Debian \
                 and Ubuntu, `apt install mlir-22-tools`), or name the compiler with --opt",
            )
        })
    }

    /// The installed compiler for the language of `text`: as [`Self::find`], or LLVM's `opt`.
    pub fn find_for(text: &str) -> Result<Self, Failure> {
        if is_llvm_ir(text) {
            Self::of_llvm("opt")
        } else {
            Self::find()
        }
    }

    /// The tool `name` of LLVM on the search path, else the newest `name-N`. That is also taken
    /// where the plain name is a distribution's old release.
    pub fn of_llvm(name: &str) -> Result<Self, Failure> {
        let found = process::find(name).map(Self::new);
        let release = found.as_ref().and_then(Self::release);
        let is_too_old = release.is_some_and(|release| release < OLDEST_LLVM);
        let newer = is_too_old.then(|| process::find_numbered(name)).flatten();
        newer.map(Self::new).or(found).ok_or_else(|| {
            Failure::unavailable(format!(
                "there is no `{name}` or `{name}-N` on PATH: install LLVM's tools (on Debian and \
                 Ubuntu, `apt install llvm-22`)"
            ))
        })
    }

    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn time_limit(&self) -> Duration {
        self.time_limit
    }

    /// The module that the flags make of `text`.
    pub fn run(&self, text: &str, flags: &[impl AsRef<OsStr>]) -> Result<String, Failure> {
        let as_text = is_llvm_ir(text).then_some("-S");
        let finished = self.start(text, flags, as_text.as_slice())?;
        match Failure::of(&self.path, &finished, self.time_limit) {
            Some(failure) => Err(failure),
            None => Ok(String::from_utf8_lossy(&finished.stdout).into_owned()),
        }
    }

    /// `text`, then the module after each pass and the final output, as far as the compiler got;
    /// and why it got no further.
    pub fn stages(&self, text: &str, flags: &[impl AsRef<OsStr>]) -> (Log, Option<Failure>) {
        if is_llvm_ir(text) {
            return self.stages_of_llvm(text, flags);
        }
        let mut dump_flags = DUMP_FLAGS.to_vec();
        if needs_module_scope(text) {
            dump_flags.push(WHOLE_MODULE_FLAG);
        }
        let finished = match self.start(text, &without_tree_flag(flags), &dump_flags) {
            Ok(finished) => finished,
            Err(failure) => return (Log::default(), Some(failure)),
        };
        let stdout = String::from_utf8_lossy(&finished.stdout);
        // A wrapper may have sent both streams to one place.
        let (dumps, output) = match (
            dump_log::has_dumps(&stdout),
            dump_log::has_dumps(&finished.stderr),
        ) {
            (true, false) => (&*stdout, dump_log::after_dumps(&stdout)),
            (false, true) if stdout.is_empty() => {
                (&*finished.stderr, dump_log::after_dumps(&finished.stderr))
            }
            _ => (&*finished.stderr, &*stdout),
        };
        let mut log = dump_log::read_compilation(dumps, text);
        if let Some(mut failure) = Failure::of(&self.path, &finished, self.time_limit) {
            let breakdown = log.breakdown.take().and_then(|breakdown| breakdown.pass);
            failure.pass = breakdown.or(log.last_passes.pop());
            return (log, Some(failure));
        }
        add_output(&mut log, output);
        (log, None)
    }

    fn stages_of_llvm(&self, text: &str, flags: &[impl AsRef<OsStr>]) -> (Log, Option<Failure>) {
        let mut dump_flags = vec!["-S", "-print-changed"];
        if text.matches("define ").count() * text.len() <= MAX_LLVM_SCOPE {
            dump_flags.push("-print-module-scope");
        }
        let finished = match self.start(text, flags, &dump_flags) {
            Ok(finished) => finished,
            Err(failure) => return (Log::default(), Some(failure)),
        };
        let stdout = String::from_utf8_lossy(&finished.stdout);
        // A wrapper may have sent both streams to one place.
        let (dumps, output) = match llvm::has_dumps(&stdout) {
            true => (&*stdout, None),
            false => (&*finished.stderr, Some(&*stdout)),
        };
        let mut failure = Failure::of(&self.path, &finished, self.time_limit);
        let output = output.filter(|output| failure.is_none() && is_llvm_ir(output));
        let mut log = llvm::read(dumps, Some(text), output);
        log.breakdown = None;
        match &mut failure {
            Some(failure) => failure.pass = llvm::running_pass(dumps),
            None if output.is_some() || llvm::has_dumps(dumps) => {}
            None => log.stages.push(lacking_output()),
        }
        (log, failure)
    }

    pub(crate) fn start(
        &self,
        text: &str,
        flags: &[impl AsRef<OsStr>],
        more: &[&str],
    ) -> Result<Finished, Failure> {
        let is_given = |added: &&&str| {
            flags
                .iter()
                .any(|flag| name_of_flag(&flag.as_ref().to_string_lossy()) == name_of_flag(added))
        };
        let mut command = Command::new(&self.path);
        command
            .args(flags)
            .args(more.iter().filter(|added| !is_given(added)));
        let finished =
            Workshop::new().and_then(|workshop| workshop.run(&mut command, text, self.time_limit));
        finished.map_err(|error| {
            Failure::unavailable(format!("cannot run {}: {error}", self.path.display()))
        })
    }
}

/// Without its dashes and its value.
fn name_of_flag(flag: &str) -> &str {
    let name = flag.trim_start_matches('-');
    name.split_once('=').map_or(name, |(name, _)| name)
}

/// Whether dumps of single functions would not do, or would save little.
fn needs_module_scope(text: &str) -> bool {
    let function_count = text.matches("func ").count() + text.matches("func\"(").count();
    // The numbers of `distinct` attributes start anew in each dump, and a dump does not say which
    // of several modules its function is in.
    let is_ambiguous = text.contains("distinct[") || text.contains("gpu.");
    function_count <= MAX_FUNCTIONS_IN_SCOPE || is_ambiguous || text.matches("module").count() > 1
}

fn without_tree_flag(flags: &[impl AsRef<OsStr>]) -> Vec<&OsStr> {
    let mut kept = Vec::new();
    let mut flags = flags.iter().map(AsRef::as_ref);
    while let Some(flag) = flags.next() {
        match flag
            .to_string_lossy()
            .trim_start_matches('-')
            .strip_prefix(TREE_FLAG)
        {
            Some("") => _ = flags.next(),
            Some(_) => {}
            None => kept.push(flag),
        }
    }
    kept
}

fn lacking_output() -> Stage {
    Stage {
        author: Author::Compiler,
        defect: Some("the compiler printed neither a dump nor a module".into()),
        ..Stage::default()
    }
}

/// Makes what a compiler has printed in the end the last stage, unless a dump shows the same.
fn add_output(log: &mut Log, output: &str) {
    let has_dumps = log.stages.len() > 1 || log.idle_dumps > 0;
    let mut stage = Stage {
        author: Author::Compiler,
        ..Stage::default()
    };
    match dump_log::last_module(output) {
        Some(module) if log.stages.last().is_some_and(|last| last.text == module) => {}
        Some(module) => {
            // A pass with a dump before and none after has made the output.
            if let Some(pass) = log.last_passes.pop() {
                stage.author = Author::Pass(pass);
                stage.other_passes = std::mem::take(&mut log.last_passes);
            }
            stage.text = module.to_owned();
            log.stages.push(stage);
        }
        // It has gone into a file, or is not text, and the dumps are all that there is to judge.
        None if has_dumps => return,
        None => log.stages.push(lacking_output()),
    }
    // The compiler has ended well, and its output stands for that of the last pass.
    log.breakdown = None;
    log.last_passes.clear();
}
