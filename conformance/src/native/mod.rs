//! Whether the code that MLIR and LLVM make of a program refines it.

mod driver;
mod lowering;
mod records;

use std::path::{Path, PathBuf};
use std::process::Command;

use mliri_interp::{BuiltIn, Program, Reason, Stop, Target, Ub, Value};
use mliri_ir::Op;

use self::records::Record;
use crate::compiler::{Compiler, Failure, FailureKind};
use crate::process::{self, Finished, Workshop};
use crate::refinement::execution::{End, Observation, Runner, Subject};
use crate::refinement::interface::Interface;
use crate::refinement::judge::{self, Evidence, Judgement, Trial};
use crate::refinement::search::{Pace, weight};
use crate::refinement::{Comparison, Inputs, Settings, Side, Verdict, entry_points};

const DEFAULT_INPUTS: u64 = 10_000;
/// A process is forked for each input of a program that keeps state.
const FORKED_INPUTS: u64 = 200;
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

/// An input on which the program is defined, and what it does.
struct Expectation {
    input: Vec<Value>,
    run: Observation,
}

impl Toolchain {
    /// Looks for the runner beside the compiler, then on the search path. It gets the compiler's
    /// time limit.
    pub fn find(compiler: Compiler) -> Result<Self, Failure> {
        const NAMES: [&str; 2] = ["mlir-runner", "mlir-cpu-runner"];
        let named = compiler.path().canonicalize().ok();
        let own = named.or_else(|| {
            process::find(compiler.path().to_str()?)?
                .canonicalize()
                .ok()
        });
        let beside = own
            .iter()
            .flat_map(|own| NAMES.map(|name| own.with_file_name(name)))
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
                "there is no `mlir-runner` beside the compiler or on PATH: install MLIR's tools (on Debian and Ubuntu, \
                 `apt install mlir-22-tools`), or name with --opt an `mlir-opt` that has one beside it",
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
                        .is_some_and(|own| own.to_string_lossy().starts_with(&stem))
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

    /// Compiles the program at `-O0` and `-O3`, and runs it in a child process on each input on
    /// which it is defined. Functions and arguments are chosen as by [`refines`](crate::refines),
    /// with 10,000 inputs and no poison.
    ///
    /// The code runs with the caller's rights. The `place` of a mismatch names the level, and its
    /// `op` is absent.
    ///
    /// # Errors
    /// If there is no such function, or the given arguments do not fit it. A tool that fails is a
    /// doubt.
    pub fn check(&self, program: &Program, settings: &Settings) -> Result<Comparison, Stop> {
        let functions = entry_points(program, settings)?;
        let has_state = driver::has_state(program.module());
        let settings = settings.within(
            "native".into(),
            if has_state {
                FORKED_INPUTS
            } else {
                DEFAULT_INPUTS
            },
        );
        let mut total = Comparison::default();
        let mut lowered = None;
        for function in functions {
            let check = || self.check_function(program, function, &mut lowered, &settings);
            match mliri_ir::with_stack_for(program.module().depth(), check) {
                Ok(comparison) => total.absorb(comparison),
                Err(stop) if stop.reason() == Reason::Invalid => return Err(stop),
                Err(stop) => total.doubt(Program::name(function), None, stop),
            }
            if matches!(total.verdict, Verdict::Mismatch(_)) {
                break;
            }
        }
        Ok(total)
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

    fn check_function(
        &self,
        program: &Program,
        function: Op<'_>,
        lowered: &mut Option<Result<Program, Stop>>,
        settings: &Settings,
    ) -> Result<Comparison, Stop> {
        if settings.launch.is_some() || settings.is_mosaic {
            return Err(Stop::unsupported("launching a kernel as native code"));
        }
        let interface = Interface::new(program, function, settings)?;
        let subject = Subject::new(program, function, &interface, settings)?;
        let inputs = Inputs::new(&interface, &[program], settings, false)?;
        let mut comparison = Comparison::of(interface.name);
        let (expected, is_whole) = expectations(&subject, &inputs, settings, &mut comparison);
        if expected.is_empty() {
            return Ok(comparison);
        }
        let lowered = lowered
            .get_or_insert_with(|| self.lower(program))
            .as_ref()
            .map_err(Stop::clone)?;
        let entry = lowered
            .entry(Some(interface.name))
            .map_err(|stop| Stop::unsupported(stop.message()))?;
        let mut compiled = Subject::new(lowered, entry, &interface, settings)?;
        // An answer does not hold them.
        compiled.globals.fill_with(|| None);
        let (text, layout) = driver::generate(
            &compiled,
            expected.len() > 1 && driver::has_state(lowered.module()),
        )?;
        let records = expected
            .iter()
            .map(|own| layout.record(&compiled, &own.input))
            .collect::<Result<Vec<_>, _>>()?;
        let mut judgements: Vec<_> = expected
            .iter()
            .map(|_| Judgement::Refines {
                is_approximate: false,
            })
            .collect();
        let mut runner = Runner::new(&subject);
        for level in LEVELS {
            settings.tell(|| format!("@{}, compiling and running at {level}", interface.name));
            let mut runs = self
                .execute(&text, level, &layout, &compiled, &records)?
                .into_iter();
            for (Expectation { input, run }, so_far) in expected.iter().zip(&mut judgements) {
                let native = runs.next().unwrap_or_else(|| {
                    stopped(Stop::limit("native code ended at an earlier input"))
                });
                match judge::weigh(&mut runner, input, [run, &native], &mut 0) {
                    Judgement::Differs(differences) => {
                        let before = runner.observe(input, u64::MAX).0;
                        let evidence = Evidence {
                            before,
                            after: native,
                            differences,
                            options: subject.options,
                        };
                        let mut mismatch = evidence.mismatch(&subject, input);
                        mismatch.place += &format!(", at {level}");
                        comparison.verdict = Verdict::Mismatch(Box::new(mismatch));
                        return Ok(comparison);
                    }
                    Judgement::Refines {
                        is_approximate: false,
                    } => {}
                    other => *so_far = other,
                }
            }
        }
        for judgement in judgements {
            Trial::new(judgement).record(interface.name, &mut comparison);
        }
        comparison.is_exhaustive = is_whole && comparison.doubt.is_none();
        Ok(comparison)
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
        let run = || {
            let workshop = Workshop::new()?;
            workshop.write(
                driver::INPUT_FILE,
                records
                    .iter()
                    .map(|record| &record.bytes[..])
                    .collect::<Vec<_>>()
                    .concat(),
            )?;
            let mut command = Command::new(&self.runner);
            command
                .current_dir(workshop.folder())
                .arg(workshop.write("program.mlir", text)?);
            command.args([level, "-e", driver::ENTRY, "-entry-point-result=void"]);
            command.args(
                self.libraries
                    .iter()
                    .map(|path| format!("-shared-libs={}", path.display())),
            );
            let finished = workshop.run(&mut command, "", self.compiler.time_limit())?;
            Ok::<_, std::io::Error>((
                finished,
                std::fs::read(workshop.folder().join(driver::OUTPUT_FILE)).ok(),
            ))
        };
        let cannot_run =
            |error| Stop::unsupported(format!("cannot run {}: {error}", self.runner.display()));
        let (finished, answers) = run().map_err(cannot_run)?;
        let failure = Failure::of(&self.runner, &finished, self.compiler.time_limit());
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

/// The inputs to run natively, and whether they are all the defined ones. The others are counted in
/// `comparison`.
fn expectations(
    subject: &Subject<'_>,
    inputs: &Inputs<'_>,
    settings: &Settings,
    comparison: &mut Comparison,
) -> (Vec<Expectation>, bool) {
    let mut runner = Runner::new(subject);
    let mut pace = Pace::new(inputs);
    let mut expected = Vec::new();
    let name = subject.interface.name;
    while let Some(batch) = pace.next_batch() {
        settings.tell(|| format!("@{name}, input {} of {}", batch.start + 1, inputs.len()));
        for index in batch {
            let (input, run) = match inputs.get(index) {
                Ok(input) => (
                    input.clone(),
                    runner.observe(&input, pace.patience().before).0,
                ),
                Err(stop) => (Vec::new(), stopped(stop)),
            };
            // Such an input would end the process that the others share.
            let is_final =
                run.stop().is_some() || matches!(run.end, End::Exited(_)) && !inputs.is_given();
            let aborts = || {
                Judgement::Inconclusive(
                    Some(Side::Before),
                    Stop::unsupported("the program aborts or exits"),
                )
            };
            let dismissal = judge::dismiss(&run).or_else(|| is_final.then(aborts));
            let is_dismissed = dismissal.is_some();
            let judgement = dismissal.unwrap_or(Judgement::Refines {
                is_approximate: false,
            });
            let trial = Trial {
                steps: [run.steps, 0],
                ..Trial::new(judgement)
            };
            pace.charge(&trial, weight(subject.interface, &input));
            if is_dismissed {
                trial.record(name, comparison);
            } else {
                expected.push(Expectation { input, run });
            }
        }
    }
    (
        expected,
        inputs.is_exhaustive() && pace.done() == inputs.len(),
    )
}
