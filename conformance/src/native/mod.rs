//! Whether the code that MLIR and LLVM make of a program refines it.

mod check;
mod descent;
mod driver;
mod linking;
mod lowering;
mod records;

use std::path::{Path, PathBuf};
use std::process::Command;

use mliri_interp::{BuiltIn, Program, Stop, Target, Ub};
use mliri_ir::is_llvm_ir;

pub use self::descent::TRANSLATION;
use self::records::Record;
use crate::compiler::{Compiler, Failure, FailureKind};
use crate::process::{self, Finished, Workshop};
use crate::refinement::Mismatch;
use crate::refinement::execution::{End, Observation, Subject};

const LEVELS: [&str; 2] = ["-O0", "-O3"];

const LIBRARIES: [&str; 3] = [
    "mlir_runner_utils",
    "mlir_c_runner_utils",
    "mlir_async_runtime",
];

/// An `mlir-opt` with the `mlir-runner` and the runner libraries of its installation.
#[derive(Clone, Debug)]
pub struct Toolchain {
    compiler: Compiler,
    runner: PathBuf,
    libraries: Vec<PathBuf>,
    lowering: Option<Vec<String>>,
}

impl Toolchain {
    /// Looks for the runner beside the compiler, then on the search path. It gets the compiler's
    /// time limit.
    pub fn find(compiler: Compiler) -> Result<Self, Failure> {
        const NAMES: [&str; 2] = ["mlir-runner", "mlir-cpu-runner"];
        let named = compiler.path().canonicalize().ok();
        let opt = named.or_else(|| {
            process::find(compiler.path().to_str()?)?
                .canonicalize()
                .ok()
        });
        let beside = opt
            .iter()
            .flat_map(|opt| NAMES.map(|name| opt.with_file_name(name)))
            .find(|path| path.is_file());
        let runner = beside.or_else(|| {
            NAMES
                .into_iter()
                .find_map(process::find)?
                .canonicalize()
                .ok()
        });
        let runner = runner.ok_or_else(|| {
            Failure::unavailable(
                "there is no `mlir-runner` beside the compiler or on PATH: install MLIR's tools \
                 (on Debian and Ubuntu, `apt install mlir-22-tools`), or name with --opt an \
                 `mlir-opt` that has one beside it",
            )
        })?;
        let folder = runner
            .parent()
            .and_then(Path::parent)
            .map(|root| root.join("lib"))
            .unwrap_or_default();
        let files: Vec<_> = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path())
            .collect();
        let library = |name: &&str| {
            let stem = format!(
                "{}{name}{}",
                std::env::consts::DLL_PREFIX,
                std::env::consts::DLL_SUFFIX
            );
            files
                .iter()
                .filter(|path| {
                    path.file_name()
                        .is_some_and(|file| file.to_string_lossy().starts_with(&stem))
                })
                .min()
        };
        let libraries = LIBRARIES.iter().filter_map(library).cloned().collect();
        Ok(Self {
            compiler,
            runner,
            libraries,
            lowering: None,
        })
    }

    /// A tool of the runner's installation, or else of the search path.
    fn tool(&self, name: &str) -> Result<Compiler, Stop> {
        let beside = self.runner.with_file_name(name);
        let tool = match beside.is_file() {
            true => Compiler::new(beside),
            false => Compiler::of_llvm(name).map_err(|it| Stop::unsupported(it.to_string()))?,
        };
        Ok(tool.with_time_limit(self.compiler.time_limit()))
    }

    /// LLVM's `opt`. For a program in LLVM IR that is the compiler.
    fn optimiser(&self, program: &Program) -> Result<Compiler, Stop> {
        match is_llvm_ir(program.module().source()) {
            true => Ok(self.compiler.clone()),
            false => self.tool("opt"),
        }
    }

    /// Lowers programs to the LLVM dialect with these flags, instead of the usual passes.
    #[must_use]
    pub fn with_lowering(self, flags: Vec<String>) -> Self {
        Self {
            lowering: Some(flags),
            ..self
        }
    }

    /// The flags that lower a program. There are none if it is in the LLVM dialect already.
    pub fn lowering(&self, program: &Program) -> Vec<String> {
        self.lowering
            .clone()
            .unwrap_or_else(|| lowering::usual(program.module()))
    }

    fn lower(&self, program: &Program) -> Result<Program, Stop> {
        let flags = self.lowering(program);
        let mut text = program.module().source().to_owned();
        if !flags.is_empty() {
            text = self
                .compiler
                .run(&text, &flags)
                .map_err(|failure| as_stop("lowering", &failure))?;
        }
        let unreadable = |reason: &str| {
            Stop::unsupported(format!("the lowered program cannot be read: {reason}"))
        };
        let module = mliri_ir::parse(text).map_err(|error| unreadable(&error.message))?;
        Program::new(module, Target::default()).map_err(|stop| unreadable(stop.message()))
    }

    /// Runs the driver of a file in the LLVM dialect, whose name is still to be added.
    fn mlir_runner(&self, level: &str) -> Command {
        let mut command = Command::new(&self.runner);
        command.args([level, "-e", driver::ENTRY, "-entry-point-result=void"]);
        let library = |path: &PathBuf| format!("-shared-libs={}", path.display());
        command.args(self.libraries.iter().map(library));
        command
    }

    /// One run for each record, up to the one at which the process ended.
    fn execute(
        &self,
        text: &str,
        level: &str,
        layout: &records::Layout,
        compiled: &Subject<'_>,
        records: &[Record],
    ) -> Result<Vec<Observation>, Stop> {
        let is_linked = is_llvm_ir(compiled.program.module().source());
        let (mut command, text) = match is_linked {
            true => (self.lli(level)?, self.link(compiled.program, text, level)?),
            false => (self.mlir_runner(level), text.to_owned()),
        };
        let runner = PathBuf::from(command.get_program());
        let mut run = || {
            let workshop = Workshop::new()?;
            workshop.write(
                driver::INPUT_FILE,
                records
                    .iter()
                    .map(|record| &record.bytes[..])
                    .collect::<Vec<_>>()
                    .concat(),
            )?;
            command
                .current_dir(workshop.folder())
                .arg(workshop.write("program", &text)?);
            let finished = workshop.run(&mut command, "", self.compiler.time_limit())?;
            Ok::<_, std::io::Error>((
                finished,
                std::fs::read(workshop.folder().join(driver::OUTPUT_FILE)).ok(),
            ))
        };
        let cannot_run =
            |error| Stop::unsupported(format!("cannot run {}: {error}", runner.display()));
        let (finished, answers) = run().map_err(cannot_run)?;
        let failure = Failure::of(&runner, &finished, self.compiler.time_limit());
        let Some(answers) = answers else {
            let failure = failure.unwrap_or_else(|| {
                Failure::unavailable("the program ended before its entry point")
            });
            return Err(as_stop(&format!("compiling at {level}"), &failure));
        };
        let mut runs = Vec::new();
        let mut answers = &answers[..];
        let mut printed = 0;
        for record in records {
            let answer = layout.answer(compiled, record, &mut answers);
            let is_last = answer.is_none();
            let (mut run, end) = answer.unwrap_or_else(|| {
                (
                    abrupt_end(&finished, failure.as_ref()),
                    finished.stdout.len(),
                )
            });
            run.output = finished
                .stdout
                .get(printed..end)
                .unwrap_or_default()
                .to_vec();
            printed = end;
            runs.push(run);
            if is_last {
                break;
            }
        }
        Ok(runs)
    }
}

/// The level of optimisation that the place of a native mismatch names.
fn level_of(mismatch: &Mismatch) -> &'static str {
    let [lowest, highest] = LEVELS;
    if mismatch.place.ends_with(lowest) {
        lowest
    } else {
        highest
    }
}

fn stopped(stop: Stop) -> Observation {
    Observation::new(End::Stopped(stop))
}

fn as_stop(activity: &str, failure: &Failure) -> Stop {
    let stop = Stop::unsupported(format!("{activity}: {failure}"));
    if failure.diagnostics.is_empty() {
        stop
    } else {
        stop.with_note(None, failure.diagnostics.clone())
    }
}

/// How the process ended inside a call.
fn abrupt_end(finished: &Finished, failure: Option<&Failure>) -> Observation {
    match (failure, finished.status.and_then(|status| status.code())) {
        (Some(failure), _) if failure.kind == FailureKind::Hang => {
            stopped(Stop::limit(failure.message.clone()))
        }
        (_, Some(status)) => Observation::new(End::Exited(status)),
        _ => {
            let signal = finished
                .status
                .map(|status| status.to_string())
                .unwrap_or_default();
            stopped(Stop::ub(Ub::Precondition, format!("crashes ({signal})")))
        }
    }
}
