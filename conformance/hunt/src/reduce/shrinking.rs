//! The search for a smaller program that shows the same fault.

use std::collections::HashSet;

use mliri_conformance::{Argument, Comparison, FailureKind, Mismatch, Settings, Verdict, refines};
use mliri_interp::{BuiltIn, Program};
use mliri_ir::Module;

use super::edits::{Edited, Editor, sweep};
use super::llvm_ir::edits_of_line;
use super::simplifications::{Intricacy, simplifications};
use super::trace::Trace;
use super::{Fault, Reducer, Symptom};
use crate::language::{KERNEL_INPUTS, KERNEL_STEPS, Language};
use crate::rewriting::{load, written_ops};

/// The inputs to try when the one that showed the fault no longer does.
const FRESH_INPUTS: u64 = 64;
/// An edit can make a loop endless, so a candidate may take only so many times the steps of the
/// program before it.
const SLOWDOWN: u64 = 1_000;
const STEP_LIMITS: [u64; 2] = [1 << 18, 1 << 32];

/// Each edit that is kept makes this less, so the search ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    ops: usize,
    computations: usize,
    values: usize,
    flags: usize,
    intricacy: Intricacy,
}

impl Size {
    fn of(module: &Module) -> Self {
        let ops = written_ops(module);
        let source = module.source();
        Self {
            ops: ops.len(),
            computations: ops
                .iter()
                .filter(|op| !op.name().ends_with("constant"))
                .count(),
            values: module.value_count() + ops.iter().map(|op| op.operands().len()).sum::<usize>(),
            flags: source.matches("overflow<").count() + source.matches("fastmath<").count(),
            intricacy: Intricacy::of(module),
        }
    }
}

struct Candidate {
    program: Program,
    /// The input that showed the fault, if this program can take it.
    arguments: Option<Vec<Argument>>,
}

impl Candidate {
    fn text(&self) -> &str {
        self.program.module().source()
    }
}

fn parameter_names<'p>(
    program: &'p Program,
    function: &str,
) -> Option<impl Iterator<Item = &'p str>> {
    Some(
        program
            .entry(Some(function))
            .ok()?
            .regions()
            .next()?
            .entry()?
            .arguments()
            .map(|op| op.name()),
    )
}

/// How many edits have their programs compiled in one run of the compiler.
fn batch_size(fault: &Fault) -> usize {
    match Language::of(&fault.program) {
        Language::Mlir => 32,
        // A kernel takes about as long to compile as its compiler takes to start.
        Language::Triton => 8,
        Language::LlvmIr => 1,
    }
}

fn step_limit(trace: &Trace) -> u64 {
    trace.steps.map_or(u64::MAX, |steps| steps * SLOWDOWN)
}

/// The arguments of the mismatch, if the program's function still has their types.
fn fitting_arguments(program: &Program, found: &Mismatch) -> Option<Vec<Argument>> {
    let signature = Program::signature(program.entry(Some(&found.function)).ok()?)?;
    let types = found.arguments.iter().map(|argument| &argument.ty);
    types
        .eq(&signature.parameters)
        .then(|| found.arguments.clone())
}

impl Reducer<'_> {
    /// A simpler shape or type may let more ops go, so the two searches take turns.
    pub(super) fn shrink_program(&self, fault: &mut Fault) {
        self.reprint(fault);
        self.remove_ops(fault);
        while self.simplify(fault) {
            while self.simplify(fault) {}
            self.remove_ops(fault);
        }
        fault.is_minimal = !(self.should_stop)();
    }

    /// Goes through the lines from the last to the first, until none can be changed.
    pub(super) fn shrink_llvm_ir(&self, fault: &mut Fault) {
        let mut has_advanced = true;
        while std::mem::take(&mut has_advanced) && !(self.should_stop)() {
            // No edit of one line can remove a block.
            let tidied = self.compiler.run(&fault.program, &["-passes=simplifycfg"]);
            let line_count = fault.program.lines().count();
            let shorter = tidied.ok().filter(|text| text.lines().count() < line_count);
            let limit = self.step_limit_of(fault);
            has_advanced |= self.keep_first(shorter.and_then(|it| self.load(&it)), fault, limit);

            for line in (0..fault.program.lines().count()).rev() {
                let earlier = fault.program.split_inclusive('\n').take(line);
                let start = earlier.map(str::len).sum();
                if start < fault.program.len() && !(self.should_stop)() {
                    let texts = edits_of_line(&fault.program, start);
                    let programs = texts.iter().filter_map(|text| self.load(text));
                    has_advanced |= self.keep_first(programs, fault, limit);
                }
            }
        }
        fault.is_minimal = !(self.should_stop)();
    }

    /// Whether it has kept a simplification.
    fn simplify(&self, fault: &mut Fault) -> bool {
        let Some(program) = self.load(&fault.program).filter(|_| !(self.should_stop)()) else {
            return false;
        };
        let size = Size::of(program.module());
        let limit = self.step_limit_of(fault);
        let texts = simplifications(program.module());
        let programs = texts.iter().filter_map(|text| self.load(text));
        let smaller = programs.filter(|it| Size::of(it.module()) < size);
        self.keep_first(smaller, fault, limit)
    }

    fn step_limit_of(&self, fault: &Fault) -> u64 {
        let run = self.load(&fault.program).zip(fault.mismatch());
        let trace = run.and_then(|(program, found)| Trace::of(&program, found, &self.settings));
        step_limit(&trace.unwrap_or_default())
    }

    fn load(&self, text: &str) -> Option<Program> {
        load(text, self.settings.parse_options(), self.target)
    }

    /// Whether one of the programs shows the fault, and has taken its program's place.
    fn keep_first(
        &self,
        programs: impl IntoIterator<Item = Program>,
        fault: &mut Fault,
        limit: u64,
    ) -> bool {
        let candidate = |program: Program| {
            let arguments = fault
                .mismatch()
                .and_then(|found| fitting_arguments(&program, found));
            Candidate { program, arguments }
        };
        let candidates: Vec<_> = programs.into_iter().map(candidate).collect();
        let mut batches = candidates.chunks(batch_size(fault));
        let Some((_, simpler)) = batches.find_map(|it| self.first_faulty(it, fault, limit)) else {
            return false;
        };
        *fault = simpler;
        (self.listener)(fault);
        true
    }

    fn remove_ops(&self, fault: &mut Fault) {
        let mut start = 0;
        let mut has_advanced = false;
        let mut tried = HashSet::new();
        'program: while let Some(program) = self.load(&fault.program) {
            let trace = fault
                .mismatch()
                .and_then(|found| Trace::of(&program, found, &self.settings))
                .unwrap_or_default();
            let module = program.module();
            let limit = step_limit(&trace);
            let editor = Editor::new(module, &trace);
            let swept = sweep(module, !self.settings.has_arguments());
            // While dead code is needed for the fault, an edit must leave it.
            let sweeps = swept == module.source();
            let edits = editor.edits();
            loop {
                if (self.should_stop)() {
                    return;
                }
                let batch = edits
                    .iter()
                    .skip(start)
                    .take(batch_size(fault))
                    .filter_map(|&edit| editor.apply(edit));
                let batch = batch.chain([Edited {
                    text: swept.clone(),
                    ..Edited::default()
                }]);
                let batch = batch
                    .filter_map(|edited| self.prepare(edited, sweeps, &program, fault.mismatch()));
                let mut batch: Vec<_> = batch
                    .filter(|candidate| Size::of(candidate.program.module()) < Size::of(module))
                    .collect();
                batch.sort_by_cached_key(|candidate| Size::of(candidate.program.module()));
                batch.retain(|candidate| {
                    tried.insert(candidate.text().split_whitespace().collect::<String>())
                });
                if let Some((position, smaller)) = self.first_faulty(&batch, fault, limit) {
                    for untried in &batch[position..] {
                        tried.remove(&untried.text().split_whitespace().collect::<String>());
                    }
                    *fault = smaller;
                    has_advanced = start > 0;
                    (self.listener)(fault);
                    continue 'program;
                }
                start += batch_size(fault);
                if start >= edits.len() {
                    if !std::mem::take(&mut has_advanced) {
                        break 'program;
                    }
                    start = 0;
                }
            }
        }
    }

    /// Takes the compiler's own printing of the program, if that keeps the fault. Edits rely on its
    /// custom form.
    pub(super) fn reprint(&self, fault: &mut Fault) {
        let printed = self
            .compiler
            .run(&fault.program, &["--allow-unregistered-dialect"])
            .ok();
        let Some(program) = printed.and_then(|text| {
            load(
                &format!("{}\n", text.trim_end()),
                self.settings.parse_options(),
                self.target,
            )
        }) else {
            return;
        };
        let candidate = Candidate {
            program,
            arguments: fault.mismatch().map(|found| found.arguments.clone()),
        };
        if let Some((_, same)) = self.first_faulty(&[candidate], fault, u64::MAX) {
            *fault = same;
        }
    }

    fn prepare(
        &self,
        edited: Edited,
        sweeps: bool,
        old: &Program,
        found: Option<&Mismatch>,
    ) -> Option<Candidate> {
        let mut module = self.settings.parse_options().parse(edited.text).ok()?;
        if sweeps {
            module = self
                .settings
                .parse_options()
                .parse(sweep(&module, !self.settings.has_arguments()))
                .unwrap_or(module);
        }
        let program = Program::new(module, self.target).ok()?;
        let arguments = found.and_then(|found| {
            let promoted = edited
                .promoted
                .iter()
                .map(|(name, argument)| (name.as_str(), argument));
            let known: Vec<_> = parameter_names(old, &found.function)?
                .zip(&found.arguments)
                .chain(promoted)
                .collect();
            let look_up = |name| {
                known
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map(|&(_, argument)| argument.clone())
            };
            parameter_names(&program, &found.function)?
                .map(look_up)
                .collect()
        });
        Some(Candidate { program, arguments })
    }

    fn first_faulty(
        &self,
        batch: &[Candidate],
        fault: &Fault,
        limit: u64,
    ) -> Option<(usize, Fault)> {
        let texts: Vec<_> = batch.iter().map(Candidate::text).collect();
        let outputs = match (&self.toolchain, &fault.symptom) {
            (Some(_), _) => Vec::new(),
            (_, Symptom::Failure(_)) => self.compiler.run_many(&texts, &fault.flags, 1),
            _ => self.compiler.run_many(&texts, &fault.flags, 4),
        };
        let judge = |position: usize, candidate: &Candidate| {
            let symptom = match (&fault.symptom, &self.toolchain) {
                (Symptom::Failure(old), _) => {
                    let failure = outputs[position].as_ref()?.as_ref().err()?;
                    Some(failure)
                        .filter(|new| new.kind == old.kind && new.kind != FailureKind::Refusal)?;
                    Symptom::Failure(old.clone())
                }
                (Symptom::Mismatch(old), Some(toolchain)) => {
                    self.compare(candidate, old, limit, |settings| {
                        toolchain.check(&candidate.program, settings).ok()
                    })?
                }
                (Symptom::Mismatch(old), None) => {
                    let after = load(
                        outputs[position].as_ref()?.as_ref().ok()?,
                        self.settings.parse_options(),
                        self.target,
                    )?;
                    self.compare(candidate, old, limit, |settings| {
                        refines(&candidate.program, &after, settings).ok()
                    })?
                }
            };
            let output = outputs
                .get(position)
                .and_then(|output| output.clone()?.ok());
            let smaller = Fault {
                program: candidate.text().into(),
                output,
                symptom,
                ..fault.clone()
            };
            if self.skips_bisection(fault) {
                Some(smaller)
            } else {
                self.recheck(&smaller.program, &fault.flags, fault)
            }
        };
        let mut waiting = batch
            .iter()
            .enumerate()
            .take_while(|_| !(self.should_stop)());
        waiting.find_map(|(position, candidate)| Some((position, judge(position, candidate)?)))
    }

    /// The same kind of mismatch: on the old input if the candidate takes it, and else on a few
    /// others.
    fn compare(
        &self,
        candidate: &Candidate,
        old: &Mismatch,
        limit: u64,
        check: impl Fn(&Settings) -> Option<Comparison>,
    ) -> Option<Symptom> {
        let mut options = self.settings.options();
        // A kernel of Triton's takes few steps until it is lowered to threads.
        let (least, inputs) = match Language::of(candidate.text()) {
            Language::Triton => (KERNEL_STEPS, KERNEL_INPUTS),
            _ => (STEP_LIMITS[0], FRESH_INPUTS),
        };
        options.max_steps = options.max_steps.min(limit.clamp(least, STEP_LIMITS[1]));
        let settings = self
            .settings
            .clone()
            .with_inputs(inputs)
            .with_options(options);
        let carried = candidate
            .arguments
            .clone()
            .filter(|arguments| !arguments.is_empty() && !settings.has_arguments());
        let carried = carried.map(|arguments| {
            settings
                .clone()
                .with_entry(&old.function)
                .with_arguments(arguments)
        });
        let fresh = (carried.is_none() || self.toolchain.is_none()).then_some(settings);
        carried
            .into_iter()
            .chain(fresh)
            .find_map(|settings| match check(&settings)?.verdict {
                Verdict::Mismatch(new) if new.rung.is_like(old.rung) => {
                    Some(Symptom::Mismatch(new))
                }
                _ => None,
            })
    }
}
