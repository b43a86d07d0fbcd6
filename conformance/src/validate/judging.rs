//! Judging the functions of one test.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mliri_interp::{BuiltIn, Program, Reason, Stop, Target};
use mliri_ir::Op;
use rustc_hash::FxHashMap;

use super::lit::{self, Part};
use super::premises::{self, NEEDS_HUGE_INDEX, Premises};
use super::tools::{Compiled, Tools, without_passes};
use super::watchdog::Watchdog;
use super::{Finding, FunctionVerdict, Skipped, TestReport};
use crate::compiler::{Failure, FailureKind};
use crate::refinement::symbols::{DefinitionIndex, Symbols, Version, is_nested, is_private};
use crate::refinement::{
    Comparison, Doubt, Settings, Side, Transformation, Verdict, ordinary_first,
};

const DEFAULT_INPUTS: u64 = 1_000;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(1);
/// A run that is under way at the time limit is ended at this many times the limit.
const OVERTIME: u32 = 2;
/// Many tests have a recursion that never ends, since nothing was meant to run them.
const MAX_DEPTH: usize = 4_096;

/// A part as a compiler has printed it.
struct Loaded {
    text: Arc<str>,
    program: Program,
    symbols: Symbols,
    /// The functions that have reached a limit on every input. Another RUN line would only wait for
    /// the same again.
    too_slow: RefCell<FxHashMap<DefinitionIndex, Stop>>,
}

impl Loaded {
    fn version(&self) -> Version<'_> {
        Version {
            program: &self.program,
            symbols: &self.symbols,
        }
    }
}

pub(super) struct Examiner<'a> {
    tools: &'a Tools,
    target: Target,
    settings: Settings,
    watchdog: &'a Watchdog,
}

impl<'a> Examiner<'a> {
    pub fn new(
        tools: &'a Tools,
        target: Target,
        settings: &Settings,
        watchdog: &'a Watchdog,
    ) -> Self {
        let mut options = settings.options();
        options.cancel = Some(watchdog.flag);
        options.max_depth = options.max_depth.min(MAX_DEPTH);
        let settings = settings.for_one_of_many(DEFAULT_INPUTS, DEFAULT_TIME_LIMIT);
        Self {
            tools,
            target,
            settings: settings.with_options(options),
            watchdog,
        }
    }

    pub fn test(&self, path: &Path, text: Result<String, String>) -> Result<TestReport, Failure> {
        let mut report = TestReport {
            path: path.to_owned(),
            ..TestReport::default()
        };
        let mut skipped = Vec::new();
        let text = text.unwrap_or_else(|reason| {
            skipped.push(Skipped { line: 1, reason });
            String::new()
        });
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let is_compiler = |tool: &str| self.tools.is_compiler(tool);
        let (recipes, unread) = lit::recipes(&text, folder.unwrap_or(".".as_ref()), &is_compiler);
        skipped.extend(unread.into_iter().map(|line| Skipped {
            line,
            reason: "the RUN line compiles another file, or needs a substitution".into(),
        }));
        let mut originals = FxHashMap::default();
        for recipe in &recipes {
            let parts = lit::parts(&text, recipe.marker.as_deref());
            let texts: Vec<_> = parts.iter().map(|part| part.text).collect();
            let reprint = without_passes(&recipe.calls[0]);
            let key = (reprint.tool.clone(), reprint.flags.clone(), &recipe.marker);
            if let Entry::Vacant(entry) = originals.entry(key.clone()) {
                let printed = self
                    .tools
                    .compile(&[reprint], &texts)?
                    .into_iter()
                    .zip(&parts);
                let load = |(printed, part)| self.original(printed, part, &mut skipped);
                entry.insert(printed.map(load).collect::<Vec<_>>());
            }
            let outputs = self.tools.compile(&recipe.calls, &texts)?;
            for ((part, before), output) in parts.iter().zip(&originals[&key]).zip(outputs) {
                let Some(before) = before else { continue };
                let findings = self.part(part, Premises::of(recipe, part), before, output);
                report
                    .verdicts
                    .extend(
                        findings
                            .into_iter()
                            .map(|(function, finding)| FunctionVerdict {
                                line: part.line_of(&function),
                                function,
                                run_line: recipe.line,
                                finding,
                            }),
                    );
            }
        }
        report.skipped = skipped;
        Ok(report)
    }

    fn load(&self, text: String) -> Result<Loaded, Stop> {
        let text = without_preamble(text);
        let module = self.settings.parse(&text);
        let module = module.map_err(|error| Stop::unsupported(error.message.clone()))?;
        let program = Program::new(module, self.target)?;
        Ok(Loaded {
            text: text.into(),
            symbols: Symbols::of(&program),
            program,
            too_slow: RefCell::default(),
        })
    }

    /// A part that is meant to be refused is left out without a word.
    fn original(
        &self,
        printed: Compiled,
        part: &Part<'_>,
        skipped: &mut Vec<Skipped>,
    ) -> Option<Loaded> {
        let reason = match printed.map(|printed| printed.map(|text| self.load(text))) {
            Some(Ok(Ok(loaded))) => return Some(loaded),
            _ if expects_error(part) => return None,
            Some(Ok(Err(stop))) => format!("mliri cannot read the part: {stop}"),
            Some(Err(_)) | None => "the compiler cannot read the part".into(),
        };
        let line = part.first_line;
        skipped.push(Skipped { line, reason });
        None
    }

    fn part(
        &self,
        part: &Part<'_>,
        premises: Premises,
        before: &Loaded,
        output: Compiled,
    ) -> Vec<(String, Finding)> {
        let functions = before.program.functions();
        let for_all = |finding: Finding| {
            let names = before.program.functions().map(Program::name);
            names
                .map(|name| (name.to_owned(), finding.clone()))
                .collect()
        };
        let after = match output {
            Some(Ok(text)) => self.load(text),
            Some(Err(failure)) if failure.kind == FailureKind::Refusal && expects_error(part) => {
                return Vec::new();
            }
            Some(Err(failure)) => return for_all(Finding::Failed(failure)),
            None => Err(Stop::limit(
                "the compiler has crashed on too many other parts",
            )),
        };
        let after = match after {
            Ok(after) => after,
            Err(stop) => {
                let message = format!("the output cannot be read: {stop}");
                return for_all(Finding::Inconclusive(Stop::unsupported(message)));
            }
        };
        let versions = [before.version(), after.version()];
        let mut transformation = Transformation::new(versions[0], versions[0], versions[1]);
        let judge = |function| {
            let definition = before.symbols.around(function)?;
            let finding =
                self.function(&mut transformation, [before, &after], definition, premises);
            Some((
                Program::name(function).to_owned(),
                premises.excuse(function, finding),
            ))
        };
        functions.filter_map(judge).collect()
    }

    /// Few passes guard against the overflow of an index, and few callers cause one. So a mismatch
    /// that needs a huge index comes last, and counts as one of an unusual caller.
    fn compare(
        &self,
        transformation: &mut Transformation<'_>,
        function: Op<'_>,
        premises: Premises,
    ) -> Result<Comparison, Stop> {
        let name = Program::name(function);
        let mut search = |settings: &Settings| {
            let limit = settings.time_limit().saturating_mul(OVERTIME);
            let compare = |settings: &Settings| {
                (self.watchdog).guard(limit, || transformation.compare(name, settings))
            };
            ordinary_first(settings, compare, Comparison::mismatch)
        };
        let small_indices = premises::with_small_indices(&self.settings, function);
        if premises.has_small_indices {
            return search(&small_indices);
        }
        let mut comparison = search(&self.settings)?;
        if let Verdict::Mismatch(mismatch) = &mut comparison.verdict
            && premises::has_huge_index(mismatch)
        {
            let modest = search(&small_indices)?;
            if modest.mismatch().is_some() {
                return Ok(modest);
            }
            mismatch.needs.push(NEEDS_HUGE_INDEX.into());
        }
        Ok(comparison)
    }

    fn function(
        &self,
        transformation: &mut Transformation<'_>,
        [before, after]: [&Loaded; 2],
        definition: DefinitionIndex,
        premises: Premises,
    ) -> Finding {
        let function = before.version().op(definition);
        let name = Program::name(function);
        let is_shadowed = before.symbols.function(name) != Some(definition);
        if transformation.leaves_alone(definition)
            && (is_shadowed || !transformation.concerns(name))
        {
            return Finding::Unchanged;
        }
        if is_shadowed {
            return Finding::Inconclusive(Doubt::shadowed(name).stop);
        }
        if let Some(stop) = before.too_slow.borrow().get(&definition) {
            return Finding::Inconclusive(stop.clone());
        }
        let comparison = match self.compare(transformation, function, premises) {
            Ok(comparison) => comparison,
            Err(stop) => return Finding::Inconclusive(stop),
        };
        match comparison.verdict {
            Verdict::Refines => Finding::Refines,
            Verdict::Mismatch(_) if is_private(function) || is_nested(function) => {
                Finding::Inconclusive(Stop::unsupported(
                    "it differs, but it is private, so a pass may specialise it for its callers",
                ))
            }
            Verdict::Mismatch(mismatch) => {
                Finding::Mismatch(mismatch, [before, after].map(|it| Arc::clone(&it.text)))
            }
            Verdict::Undefined(stop) => Finding::Undefined(stop),
            Verdict::Inconclusive => {
                let (side, stop) = cause_of(comparison.doubts);
                if comparison.tally.refined == 0
                    && side == Some(Side::Before)
                    && stop.reason() == Reason::Limit
                {
                    before
                        .too_slow
                        .borrow_mut()
                        .insert(definition, stop.clone());
                }
                Finding::Inconclusive(stop)
            }
        }
    }
}

/// Why a comparison is inconclusive, and the side at fault.
fn cause_of(doubts: Vec<Doubt>) -> (Option<Side>, Stop) {
    let too_long = || Stop::limit("a run takes longer than the time limit");
    match doubts.into_iter().next() {
        Some(doubt) if doubt.stop.reason() == Reason::Cancelled => (doubt.side, too_long()),
        Some(doubt) => (doubt.side, doubt.stop),
        None => (None, too_long()),
    }
}

fn expects_error(part: &Part<'_>) -> bool {
    part.text.contains("expected-error")
}

/// A pass for tests may print remarks before the module. That begins with its aliases, if it has
/// any.
fn without_preamble(mut text: String) -> String {
    let module = text.match_indices("\"builtin.module\"(").map(|(at, _)| at);
    let starts_line = |&at: &usize| at == 0 || text[..at].ends_with('\n');
    if let Some(module) = module.filter(starts_line).last() {
        let earlier = text[..module].split_inclusive('\n').rev();
        let aliases = earlier.take_while(|line| line.starts_with(['#', '!']));
        let start = module - aliases.map(str::len).sum::<usize>();
        text.drain(..start);
    }
    text
}
