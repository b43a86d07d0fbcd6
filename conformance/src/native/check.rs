//! Comparing the functions of a program with what its compiled code does.

use mliri_interp::{Program, Reason, Result, Stop};

use super::{LEVELS, Toolchain, driver, stopped};
use crate::refinement::execution::{End, Observation, Runner, Subject};
use crate::refinement::globals::{self, Global};
use crate::refinement::interface::Interface;
use crate::refinement::judge::{self, Evidence, Judgement, Trial};
use crate::refinement::pace::{Pace, weight};
use crate::refinement::record::Record;
use crate::refinement::symbols::{DefinitionIndex, Symbols, Version};
use crate::refinement::{
    Comparison, Doubt, Exemption, Input, Inputs, Mismatch, Question, Settings, Side, Verdict,
};

const DEFAULT_INPUTS: u64 = 10_000;
/// A process is forked for each input of a program that keeps state.
const FORKED_INPUTS: u64 = 200;

/// An input on which the program is defined, and what it does.
struct Expectation {
    position: u64,
    input: Input,
    run: Observation,
    /// The worst judgement of the compiled code so far.
    judgement: Judgement,
}

/// The program in the LLVM dialect.
struct Lowered {
    program: Program,
    symbols: Symbols,
}

struct NativeCheck<'p> {
    toolchain: &'p Toolchain,
    source: Version<'p>,
    settings: Settings,
    /// Made when a function first needs it.
    lowered: std::sync::OnceLock<Result<Lowered>>,
}

impl Toolchain {
    /// Compiles the program at `-O0` and `-O3`, and runs it in a child process on each input on
    /// which it is defined. Functions and arguments are chosen as by [`refines`](crate::refines),
    /// with 10,000 inputs of ordinary callers.
    ///
    /// The code runs with the caller's rights. The `place` of a mismatch names the level, and its
    /// `op` is absent.
    ///
    /// # Errors
    /// If there is no such function, or the given arguments do not fit it. A tool that fails is a
    /// doubt.
    pub fn check(&self, program: &Program, settings: &Settings) -> Result<Comparison> {
        let symbols = Symbols::of(program);
        let source = Version {
            program,
            symbols: &symbols,
        };
        let question = Question::about(source, settings)?;
        let has_state = driver::has_state(program.module());
        let inputs = if has_state {
            FORKED_INPUTS
        } else {
            DEFAULT_INPUTS
        };
        let check = NativeCheck {
            toolchain: self,
            source,
            settings: settings
                .within("native".into(), inputs)
                .with_ordinary_callers(),
            lowered: std::sync::OnceLock::new(),
        };
        let mut total = Comparison::default();
        for name in &question.functions {
            match mliri_ir::with_stack_for(program.module().depth(), || check.function(name)) {
                Ok(comparison) => total.absorb(comparison),
                Err(stop) if stop.reason() == Reason::Invalid => return Err(stop),
                Err(stop) => total.add_doubt(Doubt::new(name, None, stop)),
            }
            if matches!(total.verdict, Verdict::Mismatch(_)) {
                return Ok(total);
            }
        }
        for name in &question.beside_main {
            total.omit(name, Exemption::BesideMain);
        }
        for &definition in &question.shadowed {
            total.add_doubt(Doubt::shadowed(Program::name(source.op(definition))));
        }
        Ok(total)
    }
}

impl NativeCheck<'_> {
    fn lowered(&self) -> Result<Version<'_>> {
        let lowered = self.lowered.get_or_init(|| {
            let program = self.toolchain.lower(self.source.program)?;
            Ok(Lowered {
                symbols: Symbols::of(&program),
                program,
            })
        });
        let Lowered { program, symbols } = lowered.as_ref().map_err(Stop::clone)?;
        Ok(Version { program, symbols })
    }

    fn function(&self, name: &str) -> Result<Comparison> {
        let Self {
            source, settings, ..
        } = self;
        if settings.launch.is_some() || settings.is_mosaic {
            return Err(Stop::unsupported("launching a kernel as native code"));
        }
        let function = source
            .symbols
            .function(name)
            .ok_or_else(|| Doubt::gone(name).stop)?;
        let program = source.slice([function])?;
        let mut interface = Interface::new(&program, source.op(function), settings)?;
        // The host has a math library of its own.
        interface.rules.replaces_approximations = true;
        let mut watched = Vec::new();
        let mut memories = Vec::new();
        let mut skipped_global = None;
        for index in source.symbols.needed_by([function]) {
            let op = source.op(index);
            if !(globals::is_variable(op) && globals::is_public(op)) {
                continue;
            }
            match Global::new(op, program.layout()).and_then(require_no_pointer) {
                Ok(global) => {
                    memories.push(global.memory_in(&program, Some(op))?);
                    interface.watch(global);
                    watched.push(index);
                }
                Err(stop) => _ = skipped_global.get_or_insert(stop),
            }
        }
        let subject = Subject::new(&program, source.op(function), &interface, settings)?;
        let subject = subject.with_globals(memories);
        let inputs = Inputs::new(&interface, &[&program], settings)?;

        let mut record = Record::default();
        let mut expected = expectations(&subject, &inputs, settings, &mut record);
        if !expected.is_empty()
            && let Some(mismatch) = self.compare(&subject, &watched, &mut expected)?
        {
            return Ok(Comparison::of(name, record.tally()).with_mismatch(mismatch));
        }
        for Expectation {
            position,
            run,
            judgement,
            ..
        } in expected
        {
            let trial = Trial {
                steps: [run.steps, 0],
                after_runs_on: matches!(judgement, Judgement::Inconclusive(Some(Side::After), _)),
                ..Trial::new(judgement)
            };
            record.add(position, trial);
        }
        let mut comparison = record.conclude(&[&subject], &inputs, |_| None);
        comparison.is_exhaustive &= !driver::has_state(source.program.module());
        if let (Verdict::Refines, Some(stop)) = (&comparison.verdict, skipped_global) {
            comparison.add_doubt(Doubt::new(name, None, stop));
        }
        Ok(comparison)
    }

    /// Runs the compiled function at each level, and updates the judgements.
    fn compare<'p>(
        &self,
        subject: &'p Subject<'p>,
        watched: &[DefinitionIndex],
        expected: &mut [Expectation],
    ) -> Result<Option<Mismatch>> {
        let interface = subject.interface;
        let lowered = self.lowered()?;
        let function = lowered.symbols.function(interface.name);
        let function = function.ok_or_else(|| Doubt::gone(interface.name).stop)?;
        let memories = interface
            .globals
            .iter()
            .zip(watched)
            .map(|(global, &index)| {
                let op = lowered
                    .counterpart(self.source, index)
                    .map(|found| lowered.op(found));
                global.memory_in(lowered.program, op)
            });
        let compiled = Subject::new(
            lowered.program,
            lowered.op(function),
            interface,
            &self.settings,
        )?;
        let compiled = compiled.with_globals(memories.collect::<Result<_>>()?);

        let forks = expected.len() > 1 && driver::has_state(lowered.program.module());
        let (text, layout) = driver::generate(&compiled, forks)?;
        let records = expected
            .iter()
            .map(|call| layout.record(&compiled, &call.input));
        let records = records.collect::<Result<Vec<_>>>()?;
        let mut runner = Runner::new(subject);
        for level in LEVELS {
            self.settings
                .tell(|| format!("@{}, compiling and running at {level}", interface.name));
            let runs = self
                .toolchain
                .execute(&text, level, &layout, &compiled, &records)?;
            let mut runs = runs.into_iter();
            for Expectation {
                input,
                run,
                judgement,
                ..
            } in &mut *expected
            {
                let native = runs.next().unwrap_or_else(|| {
                    stopped(Stop::limit("native code ended at an earlier input"))
                });
                match judge::weigh(&mut runner, input, [run, &native], &mut 0) {
                    Judgement::Differs(differences) => {
                        let evidence = Evidence {
                            before: runner.observe(input, u64::MAX).0,
                            after: native,
                            differences,
                            options: subject.options,
                        };
                        let mut mismatch = evidence.mismatch(subject, input);
                        mismatch.place += &format!(", at {level}");
                        return Ok(Some(mismatch));
                    }
                    Judgement::Refines {
                        is_approximate: false,
                    } => {}
                    _ if matches!(judgement, Judgement::Inconclusive(..)) => {}
                    worse => *judgement = worse,
                }
            }
        }
        Ok(None)
    }
}

/// An address in native code says nothing of the object that it points into.
fn require_no_pointer(global: Global<'_>) -> Result<Global<'_>> {
    if global.holds_pointer() {
        let name = global.name;
        return Err(Stop::unsupported(format!(
            "comparing the pointer that native code leaves in the public global @{name}"
        )));
    }
    Ok(global)
}

/// The inputs to run natively. The others are added to `record`.
fn expectations<'p>(
    subject: &'p Subject<'p>,
    inputs: &Inputs<'_>,
    settings: &Settings,
    record: &mut Record,
) -> Vec<Expectation> {
    const REFINES: Judgement = Judgement::Refines {
        is_approximate: false,
    };
    let mut runner = Runner::new(subject);
    let mut pace = Pace::new(inputs, subject.program);
    let mut expected = Vec::new();
    let name = subject.interface.name;
    while let Some(batch) = pace.next_batch() {
        settings.tell(|| format!("@{name}, input {} of {}", batch.start + 1, inputs.len()));
        for position in batch {
            let (input, run) = match inputs.get(position) {
                Ok(input) => {
                    let (run, _) = runner.observe(&input, pace.patience().before);
                    (input, run)
                }
                Err(stop) => (Input::default(), stopped(stop)),
            };
            // Such an input would end the process that the others share.
            let is_final =
                run.stop().is_some() || matches!(run.end, End::Exited(_)) && !inputs.is_given();
            let dismissal = judge::dismiss(&run).or_else(|| {
                let stop = || Stop::trap("the program aborts or exits");
                is_final.then(|| Judgement::Inconclusive(Some(Side::Before), stop()))
            });
            let is_dismissed = dismissal.is_some();
            let trial = Trial {
                steps: [run.steps, 0],
                ..Trial::new(dismissal.unwrap_or(REFINES))
            };
            pace.charge(&trial, weight(subject.interface, &input));
            if is_dismissed {
                record.add(position, trial);
            } else {
                expected.push(Expectation {
                    position,
                    input,
                    run,
                    judgement: REFINES,
                });
            }
        }
    }
    expected
}
