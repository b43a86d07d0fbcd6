//! Shrinking a program and a pipeline while the same pass still breaks the program.
//!
//! A candidate counts only if it is defined on the input that shows the mismatch, so a reduction
//! cannot drift into undefined behaviour.

mod edits;
mod llvm_ir;
mod shrinking;
mod simplifications;
mod trace;

use std::collections::BTreeSet;

use mliri_conformance::{
    Bisection, Compiler, Failure, FailureKind, Mismatch, Settings, Toolchain, bisect,
};
use mliri_interp::{Stop, Target};

use crate::language::Language;
use crate::rewriting::{parse_structure, written_ops};

#[derive(Clone, Debug)]
pub enum Symptom {
    Mismatch(Box<Mismatch>),
    /// The compiler crashes or hangs.
    Failure(Failure),
}

/// A program that a compiler gets wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    pub program: String,
    /// There are none for native code.
    pub flags: Vec<String>,
    /// The flag name of the guilty pass, or `native`.
    pub pass: String,
    /// The passes just before it whose stages could not be judged. Any of them may be guilty
    /// instead.
    pub earlier_suspects: Vec<String>,
    /// What that pass gave.
    pub output: Option<String>,
    pub symptom: Symptom,
    /// A reduction has run to its end.
    pub is_minimal: bool,
    /// What went into the guilty pass.
    pub(crate) entering: String,
}

impl Fault {
    pub(crate) fn new(program: &str, flags: &[String], pass: &str, symptom: Symptom) -> Self {
        let program = program.to_owned();
        let flags = flags.to_vec();
        let pass = pass.to_owned();
        Self {
            entering: program.clone(),
            program,
            flags,
            pass,
            earlier_suspects: Vec::new(),
            output: None,
            symptom,
            is_minimal: false,
        }
    }

    /// Words for the pass or passes that are to blame.
    pub fn accused(&self) -> String {
        match self.earlier_suspects.first() {
            Some(first) => format!("one of the passes from `{first}` to `{}`", self.pass),
            None => format!("`{}`", self.pass),
        }
    }

    pub fn mismatch(&self) -> Option<&Mismatch> {
        if let Symptom::Mismatch(mismatch) = &self.symptom {
            Some(mismatch)
        } else {
            None
        }
    }

    /// The name of the mismatch's rung, or `crash` or `hang`.
    pub fn kind(&self) -> &'static str {
        match &self.symptom {
            Symptom::Mismatch(mismatch) => mismatch.rung.name(),
            Symptom::Failure(failure) if failure.kind == FailureKind::Hang => "hang",
            Symptom::Failure(_) => "crash",
        }
    }

    /// How many ops the text spells out, besides the module.
    pub fn op_count(&self) -> usize {
        parse_structure(&self.program).map_or(0, |module| written_ops(&module).len())
    }

    /// The names of the ops that mark the fault. Nearly any program has constants and returns, and
    /// beside another dialect `arith` mostly serves to show the fault.
    pub fn op_names(&self) -> BTreeSet<String> {
        let is_telling = |name: &&str| {
            !["constant", ".func", ".return", ".yield"]
                .iter()
                .any(|end| name.ends_with(end))
        };
        let Some(module) = parse_structure(&self.program) else {
            return BTreeSet::new();
        };
        let names = written_ops(&module)
            .into_iter()
            .map(|op| op.name())
            .filter(is_telling)
            .map(String::from);
        let (arithmetic, others): (BTreeSet<_>, BTreeSet<_>) =
            names.partition(|name| name.starts_with("arith."));
        if others.is_empty() {
            arithmetic
        } else {
            others
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let rungs = self.mismatch().zip(other.mismatch());
        self.pass == other.pass
            && rungs.map_or(self.kind() == other.kind(), |(found, other)| {
                found.rung.is_like(other.rung)
            })
    }
}

/// Why a program and a pipeline show no fault.
pub enum Acquittal {
    /// The compiler did not start, or refused the flags or the program.
    Refused(Failure),
    /// The settings do not fit the program.
    Misuse(Stop),
    /// Each stage refines the one before or cannot be judged, or the program is undefined.
    Judged(Box<Bisection>),
}

#[derive(Clone)]
pub struct Reducer<'a> {
    pub(crate) compiler: &'a Compiler,
    /// The fault is in its native code.
    pub(crate) toolchain: Option<&'a Toolchain>,
    pub(crate) settings: Settings,
    pub(crate) target: Target,
    /// The result must show its fault to a plain [`bisect`], with no help from the arguments that
    /// were found so far.
    pub(crate) stands_alone: bool,
    pub(crate) should_stop: &'a dyn Fn() -> bool,
    pub(crate) listener: &'a dyn Fn(&Fault),
}

pub(crate) fn pass_of(flag: &str) -> &str {
    flag.trim_start_matches('-')
        .split('=')
        .next()
        .unwrap_or_default()
}

impl<'a> Reducer<'a> {
    pub fn new(compiler: &'a Compiler, target: Target, settings: Settings) -> Self {
        Self {
            compiler,
            toolchain: None,
            settings,
            target,
            stands_alone: true,
            should_stop: &|| false,
            listener: &|_| {},
        }
    }

    /// A reduction ends, with the best so far, soon after `should_stop` holds.
    #[must_use]
    pub fn with_stop(self, should_stop: &'a dyn Fn() -> bool) -> Self {
        Self {
            should_stop,
            ..self
        }
    }

    /// Tells `listener` of each smaller program.
    #[must_use]
    pub fn with_listener(self, listener: &'a dyn Fn(&Fault)) -> Self {
        Self { listener, ..self }
    }

    /// The first pass of the pipeline that miscompiles the program, crashes or hangs.
    pub fn diagnose(&self, program: &str, flags: &[String]) -> Result<Fault, Acquittal> {
        let (log, failure) = self.compiler.stages(program, flags);
        if let Some(failure) = failure.as_ref().filter(|failure| failure.pass.is_none()) {
            return Err(Acquittal::Refused(failure.clone()));
        }
        let bisection =
            bisect(log.stages, self.target, &self.settings).map_err(Acquittal::Misuse)?;
        let stages = &bisection.stages;
        match (bisection.culprit.clone(), failure) {
            (Some(culprit), _) => {
                let after = &stages[culprit.after];
                let mut suspects = culprit.suspects(stages);
                suspects.truncate(suspects.len() - after.passes().count());
                let symptom = Symptom::Mismatch(Box::new(culprit.mismatch));
                let fault = Fault::new(program, flags, after.pass().unwrap_or_default(), symptom);
                Ok(Fault {
                    earlier_suspects: suspects.into_iter().map(String::from).collect(),
                    entering: stages[culprit.before].text.clone(),
                    output: Some(after.text.clone()),
                    ..fault
                })
            }
            (None, Some(failure)) if failure.kind == FailureKind::Refusal => {
                Err(Acquittal::Refused(failure))
            }
            (None, Some(failure)) => {
                let pass = failure.pass.clone().unwrap_or_default();
                let entering = stages
                    .last()
                    .map_or(program, |stage| &stage.text)
                    .to_owned();
                Ok(Fault {
                    entering,
                    ..Fault::new(program, flags, &pass, Symptom::Failure(failure))
                })
            }
            (None, None) => Err(Acquittal::Judged(Box::new(bisection))),
        }
    }

    fn recheck(&self, program: &str, flags: &[String], old: &Fault) -> Option<Fault> {
        let new = self
            .diagnose(program, flags)
            .ok()
            .filter(|new| new.is_like(old))?;
        Some(Fault {
            is_minimal: old.is_minimal,
            ..new
        })
    }

    /// Whether any mismatch of the whole pipeline is one of the guilty pass, on whatever input.
    fn is_isolated(&self, fault: &Fault) -> bool {
        let is_one_pass = matches!(&fault.flags[..], [flag] if pass_of(flag) == fault.pass);
        self.toolchain.is_some() || is_one_pass && !self.stands_alone
    }

    /// Whether a step is kept on the evidence of the pipeline's output alone. To bisect a kernel
    /// takes so long that a campaign does it only once more, at the end.
    fn skips_bisection(&self, fault: &Fault) -> bool {
        let is_kernel = Language::of(&fault.program) == Language::Triton;
        self.is_isolated(fault) || is_kernel && !self.stands_alone
    }

    /// The flags that may run the guilty pass alone, with its options.
    fn lone_flags(fault: &Fault) -> Vec<String> {
        if Language::of(&fault.program) == Language::LlvmIr {
            let lists = fault
                .flags
                .iter()
                .filter_map(|flag| flag.split_once("-passes="));
            let given = lists.flat_map(|(_, list)| list.split(','));
            let given = given.filter(|pass| pass.contains(&fault.pass));
            let passes = given.chain([fault.pass.as_str()]);
            return passes.map(|pass| format!("-passes={pass}")).collect();
        }
        let given = fault
            .flags
            .iter()
            .filter(|flag| pass_of(flag) == fault.pass)
            .cloned();
        let opening = format!("{}{{", fault.pass);
        let options = fault
            .flags
            .iter()
            .flat_map(|flag| flag.split(&opening).skip(1));
        let nested = options
            .filter_map(|rest| Some(format!("--{}={}", fault.pass, rest.split_once('}')?.0)));
        given
            .chain(nested)
            .chain([format!("--{}", fault.pass)])
            .collect()
    }

    /// The guilty pass alone, on what went into it, if that shows the fault too.
    pub(crate) fn isolate(&self, fault: Fault) -> Fault {
        let alone = |flag: String| self.recheck(&fault.entering, &[flag], &fault);
        if self.is_isolated(&fault) {
            fault
        } else {
            Self::lone_flags(&fault)
                .into_iter()
                .find_map(alone)
                .unwrap_or(fault)
        }
    }

    /// The program that results is still broken by the pipeline as it was given, and by the fewer
    /// flags that result.
    pub fn reduce(&self, mut fault: Fault) -> Fault {
        let original = fault.clone();
        let mut reducer = self.clone();
        if fault.mismatch().is_some_and(|found| found.needs.is_empty()) {
            reducer.settings = reducer.settings.with_ordinary_callers();
        }
        let guilty = fault
            .flags
            .iter()
            .enumerate()
            .filter(|(_, flag)| pass_of(flag) == fault.pass);
        let mut leads = guilty
            .map(|(position, _)| &fault.flags[..=position])
            .filter(|lead| lead.len() < fault.flags.len());
        if let Some(shorter) = leads.find_map(|lead| reducer.recheck(&fault.program, lead, &fault))
        {
            fault = shorter;
        }
        match Language::of(&fault.program) {
            Language::LlvmIr => reducer.shrink_llvm_ir(&mut fault),
            _ => reducer.shrink_program(&mut fault),
        }
        let reducer = Self {
            should_stop: &|| false,
            ..reducer
        };
        reducer.reprint(&mut fault);
        if reducer.skips_bisection(&fault) && !reducer.is_isolated(&fault) {
            let is_minimal = fault.is_minimal;
            let blamed = reducer.diagnose(&fault.program, &fault.flags);
            return blamed.map_or(original, |blamed| Fault {
                is_minimal,
                ..blamed
            });
        }
        if fault.is_minimal && reducer.toolchain.is_none() {
            reducer.shrink_pipeline(&mut fault);
        }
        fault
    }

    fn shrink_pipeline(&self, fault: &mut Fault) {
        let mut lone = Self::lone_flags(fault)
            .into_iter()
            .rev()
            .take_while(|flag| fault.flags != [flag.clone()]);
        if let Some(alone) = lone.find_map(|flag| self.recheck(&fault.program, &[flag], fault)) {
            *fault = alone;
        }
        for position in (0..fault.flags.len()).rev() {
            let others = [&fault.flags[..position], &fault.flags[position + 1..]].concat();
            if let Some(fewer) = Some(others)
                .filter(|others| !others.is_empty())
                .and_then(|others| self.recheck(&fault.program, &others, fault))
            {
                *fault = fewer;
            }
        }
    }
}
