//! Hunting for miscompilations. `docs/fuzzing.md` gives the method.
//!
//! A campaign is a sequence of rounds. The programs and pipelines of a round follow from its number
//! and the seed.

mod passes;
mod pipelines;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use mliri_conformance::{
    Comparison, Compiler, Failure, FailureKind, Settings, Toolchain, Verdict, refines,
};
use mliri_interp::{Launch, Options, Program, Target};
use mliri_ir::ParseOptions;

use self::pipelines::Pipelines;
use crate::generator::{Theme, generate_program, is_mostly_defined, mutate};
use crate::language::{KERNEL_INPUTS, KERNEL_STEPS, Language};
use crate::reduce::{Fault, Reducer, Symptom, pass_of};
use crate::rewriting::{load, written_ops};

const PROGRAMS_PER_ROUND: usize = 24;
/// Native code takes three processes for each program.
const NATIVE_PROGRAMS_PER_ROUND: usize = 2;
const INPUTS: u64 = 48;
const MAX_STEPS: u64 = 1 << 18;

/// What tells one fault from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub pass: String,
    /// The compiler crashes or hangs.
    pub is_failure: bool,
    /// See [`Fault::op_names`].
    pub ops: BTreeSet<String>,
}

impl Signature {
    fn of(fault: &Fault) -> Self {
        Self {
            pass: fault.pass.clone(),
            is_failure: fault.mismatch().is_none(),
            ops: fault.op_names(),
        }
    }

    /// A crash says too little to be told from another in the same pass.
    fn explains(&self, other: &Self) -> bool {
        self.pass == other.pass
            && self.is_failure == other.is_failure
            && (self.is_failure || self.ops.is_subset(&other.ops))
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    pub programs: u64,
    /// The programs that are defined on at least half of a sample of inputs.
    pub defined: u64,
    /// The names of their ops.
    pub ops: BTreeSet<String>,
    /// How often a program went through a pipeline, or was compiled.
    pub compilations: u64,
    /// Those that the compiler refused.
    pub refused: u64,
    /// Those whose output could not be judged.
    pub inconclusive: u64,
    /// Those that showed a fault that was known.
    pub duplicates: u64,
}

pub struct Campaign {
    compiler: Compiler,
    seed: u64,
    language: Language,
    pipelines: Pipelines,
    themes: Vec<Theme>,
    toolchain: Option<Toolchain>,
    corpus: Vec<String>,
    parse_options: ParseOptions,
    known: Mutex<Vec<Signature>>,
    statistics: Mutex<Statistics>,
}

/// How a round talks to whoever runs it.
pub trait Observer {
    /// Whether to start no more work.
    fn is_late(&self) -> bool;
    /// Whether to give up a reduction too.
    fn must_stop(&self) -> bool;
    /// A fault that was not known, reduced.
    fn found(&self, fault: &Fault);
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// StableHLO is for the compilers that read it, and is all that a pipeline for it gets.
fn themes_for(compiler: &Compiler, language: Language, pipeline: &[String]) -> Vec<Theme> {
    match language {
        Language::LlvmIr => return vec![Theme::LlvmIr],
        Language::Triton => return vec![Theme::Triton],
        Language::Mlir => {}
    }
    if pipeline.iter().any(|flag| flag.contains("stablehlo")) {
        return vec![Theme::StableHlo];
    }
    let sample = "%0 = stablehlo.constant dense<0> : tensor<i32>";
    let reads_it = compiler.run(sample, &[] as &[&str]).is_ok();
    let extra = reads_it.then_some(Theme::StableHlo);
    Theme::UPSTREAM.into_iter().chain(extra).collect()
}

impl Campaign {
    /// With no flags in `pipeline`, it draws pipelines from the compiler's passes.
    ///
    /// # Errors
    /// If the compiler does not start, or refuses the flags.
    pub fn new(compiler: Compiler, pipeline: Vec<String>, seed: u64) -> Result<Self, Failure> {
        let language = Language::read_by(&compiler);
        let (known, statistics) = Default::default();
        Ok(Self {
            themes: themes_for(&compiler, language, &pipeline),
            pipelines: Pipelines::new(&compiler, language, pipeline)?,
            compiler,
            seed,
            language,
            toolchain: None,
            corpus: Vec::new(),
            parse_options: ParseOptions::default(),
            known,
            statistics,
        })
    }

    /// Checks native code too.
    #[must_use]
    pub fn with_native(self, toolchain: Toolchain) -> Self {
        Self {
            toolchain: Some(toolchain),
            ..self
        }
    }

    /// Mutates these programs, instead of generating any.
    #[must_use]
    pub fn with_corpus(self, corpus: Vec<String>) -> Self {
        Self { corpus, ..self }
    }

    /// How to read the corpus and what the compiler prints.
    #[must_use]
    pub fn with_parse_options(self, parse_options: ParseOptions) -> Self {
        Self {
            parse_options,
            ..self
        }
    }

    /// Takes these faults as found already.
    #[must_use]
    pub fn with_known(self, known: Vec<Signature>) -> Self {
        Self {
            known: Mutex::new(known),
            ..self
        }
    }

    /// That of the programs which the compiler gets.
    pub fn language(&self) -> Language {
        self.language
    }

    pub fn statistics(&self) -> Statistics {
        locked(&self.statistics).clone()
    }

    fn settings(&self) -> Settings {
        let mut options = Options::default();
        options.max_steps = match self.language {
            Language::Triton => KERNEL_STEPS,
            _ => MAX_STEPS,
        };
        let settings = Settings::default()
            .with_options(options)
            .with_parse_options(self.parse_options.clone())
            .with_inputs(INPUTS)
            .with_quiet_nans();
        match self.language {
            Language::Mlir => settings.with_ordinary_callers(),
            // LLVM's passes must also be right for poison, and for pointers that alias.
            Language::LlvmIr => settings,
            Language::Triton => settings
                .with_ordinary_callers()
                .with_inputs(KERNEL_INPUTS)
                .with_launch(Launch::default()),
        }
    }

    /// Whether the round was finished. Rounds may run at once, and in any order.
    pub fn run_round(&self, round: u64, observer: &dyn Observer) -> bool {
        let mut rng =
            Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ Rng::with_seed(!round).u64(..));
        // Each stretch of rounds has every theme once, and each shard meets them all.
        let count = self.themes.len() as u64;
        let mut themes = self.themes.clone();
        Rng::with_seed(self.seed ^ (round / count)).shuffle(&mut themes);
        let theme = themes[(round % count) as usize];
        let programs = self.programs(theme, &mut rng);
        let texts: Vec<_> = programs
            .iter()
            .map(|program| program.module().source())
            .collect();
        let ops = programs
            .iter()
            .flat_map(|program| written_ops(program.module()))
            .map(|op| op.name().to_owned())
            .collect();
        let pipelines =
            self.pipelines
                .draw(&ops, self.corpus.is_empty().then_some(theme), &mut rng);
        locked(&self.statistics).ops.extend(ops);
        let must_stop = || observer.must_stop();
        let mut reducer =
            Reducer::new(&self.compiler, Target::default(), self.settings()).with_stop(&must_stop);
        reducer.stands_alone = false;
        for flags in pipelines {
            if observer.is_late() {
                return false;
            }
            for (program, output) in programs
                .iter()
                .zip(self.compiler.run_many(&texts, &flags, 3))
            {
                // Ctrl-C reaches the compiler too, and looks like a crash.
                if observer.is_late() {
                    return false;
                }
                if output.is_some_and(|output| self.is_suspect(program, output, &flags)) {
                    let fault = reducer.diagnose(program.module().source(), &flags);
                    fault
                        .into_iter()
                        .for_each(|fault| self.pursue(fault, &reducer, observer));
                }
            }
        }
        reducer.toolchain = self.toolchain.as_ref();
        for (toolchain, program) in self
            .toolchain
            .iter()
            .cycle()
            .zip(&programs)
            .take(NATIVE_PROGRAMS_PER_ROUND)
        {
            if observer.is_late() {
                return false;
            }
            locked(&self.statistics).compilations += 1;
            if let Some(symptom) = self.symptom_of(toolchain.check(program, &self.settings()).ok())
            {
                // A pass of the lowering says more than "native".
                let text = program.module().source();
                let by_passes = Reducer {
                    toolchain: None,
                    ..reducer.clone()
                };
                match by_passes.diagnose(text, &toolchain.lowering(program)) {
                    Ok(fault) => self.pursue(fault, &by_passes, observer),
                    Err(_) => {
                        self.pursue(Fault::new(text, &[], "native", symptom), &reducer, observer)
                    }
                }
            }
        }
        !observer.must_stop()
    }

    /// The defined ones, as the compiler prints them.
    fn programs(&self, theme: Theme, rng: &mut Rng) -> Vec<Program> {
        let draw = |_| match rng.choice(&self.corpus) {
            Some(original) => mutate(original, rng.u64(..)),
            None => generate_program(theme, rng.u64(..)),
        };
        let texts: Vec<_> = (0..PROGRAMS_PER_ROUND).map(draw).collect();
        let printed = self.compiler.run_many(
            &texts.iter().map(String::as_str).collect::<Vec<_>>(),
            &[],
            1,
        );
        let programs = printed
            .into_iter()
            .filter_map(|text| load(&text?.ok()?, &self.parse_options, Target::default()));
        let programs: Vec<_> = programs.filter(is_mostly_defined).collect();
        let mut statistics = locked(&self.statistics);
        statistics.programs += texts.len() as u64;
        statistics.defined += programs.len() as u64;
        programs
    }

    /// Whether the output shows a fault that is worth a bisection.
    fn is_suspect(
        &self,
        program: &Program,
        output: Result<String, Failure>,
        flags: &[String],
    ) -> bool {
        locked(&self.statistics).compilations += 1;
        let is_failure = match output {
            Ok(text) if text == program.module().source() || !self.differs(program, &text) => {
                return false;
            }
            Ok(_) => false,
            Err(failure) if matches!(failure.kind, FailureKind::Crash | FailureKind::Hang) => true,
            Err(_) => {
                locked(&self.statistics).refused += 1;
                return false;
            }
        };
        let ops: BTreeSet<_> = program
            .module()
            .op_names()
            .iter()
            .map(|name| name.to_string())
            .collect();
        let mut passes = flags.iter().map(|flag| pass_of(flag).to_owned());
        !passes.any(|pass| {
            self.is_duplicate(&Signature {
                pass,
                is_failure,
                ops: ops.clone(),
            })
        })
    }

    fn differs(&self, program: &Program, output: &str) -> bool {
        let compare = |after| refines(program, &after, &self.settings()).ok();
        self.symptom_of(load(output, &self.parse_options, Target::default()).and_then(compare))
            .is_some()
    }

    fn symptom_of(&self, comparison: Option<Comparison>) -> Option<Symptom> {
        match comparison.unwrap_or_default().verdict {
            Verdict::Mismatch(mismatch) => return Some(Symptom::Mismatch(mismatch)),
            Verdict::Refines => {}
            _ => locked(&self.statistics).inconclusive += 1,
        }
        None
    }

    fn is_duplicate(&self, signature: &Signature) -> bool {
        let is_known = locked(&self.known)
            .iter()
            .any(|known| known.explains(signature));
        locked(&self.statistics).duplicates += u64::from(is_known);
        is_known
    }

    fn pursue(&self, fault: Fault, reducer: &Reducer<'_>, observer: &dyn Observer) {
        let fault = reducer.isolate(fault);
        if observer.must_stop() || self.is_duplicate(&Signature::of(&fault)) {
            return;
        }
        let is_hang = fault.kind() == "hang";
        // Each step of reducing a hang would take the whole time limit.
        let fault = if is_hang {
            fault
        } else {
            reducer.reduce(fault)
        };
        let signature = Signature::of(&fault);
        let mut known = locked(&self.known);
        if !known.iter().any(|known| known.explains(&signature)) {
            known.push(signature);
            observer.found(&fault);
        }
    }
}
