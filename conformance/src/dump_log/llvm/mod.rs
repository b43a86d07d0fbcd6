//! The stages of a pipeline of LLVM, from what `-print-after-all`, `-print-before-all` or
//! `-print-changed` wrote.
//!
//! A dump shows the module, some functions, or nothing that can be used, such as the blocks of one
//! loop. A pass stays *unseen* until a dump shows what it ran on, and then shares that stage with
//! any other unseen pass.

mod dumps;
mod pass_names;
mod splice;

use self::dumps::{Content, Dump, Moment};
pub(crate) use self::dumps::{has_dumps, other_lines, running_pass, start_of_header};
use self::splice::{Function, Patchwork};
use super::ending::{self, Breakdown, BreakdownKind};
use super::{Author, Link, Log, Stage};

/// Each stage holds a whole module. Past this many bytes in all, a stage joins several dumps of
/// functions.
const MAX_STAGE_BYTES: usize = 1 << 30;

/// The passes on a part of the call graph that also change functions outside it.
const FAR_REACHING: [&str; 4] = [
    "argpromotion",
    "attributor-cgscc",
    "coro-split",
    "openmp-opt-cgscc",
];

const NO_MODULE: &str = "the log shows no module around it, so name that with --input";

const NO_CHANGES: &str = "the log shows its changes only as a diff or in part; print them with \
                          `-print-changed -print-module-scope`";

/// A pass that has run, and whose work no dump has shown.
struct Unseen {
    pass: String,
    /// `None` if it may have changed anything.
    function: Option<String>,
}

#[derive(Default)]
struct Reader {
    log: Log,
    unseen: Vec<Unseen>,
    /// The last module that was shown whole, with the functions that were shown since.
    patchwork: Option<Patchwork>,
    /// The passes whose functions are in the patchwork, and in no stage yet.
    unstaged: Vec<String>,
    /// How many passes on functions make one stage.
    passes_per_stage: usize,
}

/// As [`read_log`](super::read_log). `output` is the module that the compiler gave in the end.
pub(crate) fn read(log: &str, input: Option<&str>, output: Option<&str>) -> Log {
    let dumps = dumps::split(log);
    let modules = dumps.iter().filter_map(Dump::module);
    let largest = modules.chain(input).map(str::len).max().unwrap_or(0);
    let is_partial = |dump: &&Dump<'_>| matches!(dump.content, Content::Functions(_));
    let partial_bytes = dumps.iter().filter(is_partial).count() * largest;
    let mut reader = Reader {
        passes_per_stage: partial_bytes.div_ceil(MAX_STAGE_BYTES).max(1),
        ..Reader::default()
    };
    if let Some(input) = input.filter(|input| !is_superseded(input, dumps.first())) {
        reader.show_module(input, Stage::default());
    }
    let is_before_only = dumps.iter().all(|dump| dump.moment == Moment::Before);
    for dump in dumps.iter().filter(|dump| dump.is_complete) {
        reader.take(dump, is_before_only);
    }
    let last_printed = dumps.last().and_then(Dump::following_module);
    if let Some(output) = output.or(last_printed) {
        let stage = Stage {
            author: Author::Compiler,
            ..Stage::default()
        };
        reader.show_module(output, stage);
    }
    reader.log.breakdown = dumps.last().and_then(breakdown_at);
    reader.finish()
}

/// Whether the first dump shows the input with the data layout that the compiler has given to it.
fn is_superseded(input: &str, first: Option<&Dump<'_>>) -> bool {
    const LAYOUT: &str = "target datalayout";
    let start = first.filter(|dump| dump.moment != Moment::After);
    let module = start.and_then(Dump::module);
    module.is_some_and(|module| module.contains(LAYOUT) && !input.contains(LAYOUT))
}

fn breakdown_at(last: &Dump<'_>) -> Option<Breakdown> {
    let crash = ending::crash_line(last.aftermath);
    let (kind, pass) = match running_pass(last.aftermath) {
        Some(pass) => (BreakdownKind::Crashed, Some(pass)),
        None if !last.is_complete => (BreakdownKind::CutAtEnd, Some(last.pass.clone())),
        None => (crash.map(|_| BreakdownKind::Suspicious)?, None),
    };
    Some(Breakdown {
        kind,
        pass,
        evidence: crash.map(|line| format!("{:.300}", line.trim())),
    })
}

impl Reader {
    fn take(&mut self, dump: &Dump<'_>, is_before_only: bool) {
        if let Content::Unchanged = dump.content {
            self.log.idle_dumps += 1;
            return;
        }
        if dump.moment == Moment::After {
            self.note_pass(dump);
        }
        let stage = Stage {
            dump: Some(dump.number),
            is_dump_before: dump.moment != Moment::After,
            ..Stage::default()
        };
        match &dump.content {
            Content::Module(text) if dump.moment == Moment::Start && self.has_run() => {
                self.start_again(text, stage);
            }
            Content::Module(text) => self.show_module(text, stage),
            Content::Functions(texts) => self.show_functions(texts, stage),
            Content::Unchanged | Content::Unusable => {}
        }
        if dump.moment == Moment::Before && is_before_only {
            self.note_pass(dump);
        }
    }

    fn has_run(&self) -> bool {
        self.log.stages.iter().any(|stage| stage.dump.is_some())
    }

    fn note_pass(&mut self, dump: &Dump<'_>) {
        self.unseen.push(Unseen {
            pass: dump.pass.clone(),
            function: dump.function.map(str::to_owned),
        });
    }

    /// Takes the module with which another compilation starts.
    fn start_again(&mut self, text: &str, stage: Stage) {
        self.stage_patchwork(Stage::default());
        let unseen = self.unseen.drain(..);
        self.log.last_passes.extend(unseen.map(|it| it.pass));
        self.patchwork = Some(Patchwork::new(text));
        self.log.stages.push(Stage {
            text: text.to_owned(),
            link: Link::Restarts,
            ..stage
        });
    }

    fn show_module(&mut self, text: &str, mut stage: Stage) {
        let unseen = std::mem::take(&mut self.unseen);
        let mut passes = std::mem::take(&mut self.unstaged);
        passes.extend(unseen.iter().map(|it| it.pass.clone()));
        let previous = self.log.stages.last();
        if previous.is_some_and(|previous| without_name(&previous.text) == without_name(text)) {
            self.log.idle_dumps += passes.len();
            return;
        }
        if let Some(previous) = previous.filter(|previous| previous.dump.is_some())
            && stage.dump.is_some()
            && name_of(&previous.text).is_some_and(|name| name_of(text) != Some(name))
        {
            stage.link = Link::Restarts;
        } else if passes.is_empty() && previous.is_some_and(|previous| previous.lacks_promises) {
            // It shows all that the last passes did, of which their dumps showed a part.
            let stages = self.log.stages.iter().rev();
            let partial = stages.take_while(|stage| stage.lacks_promises);
            passes.extend(partial.flat_map(Stage::passes).map(str::to_owned));
        } else if passes.is_empty() && previous.is_some() && stage.author == Author::Input {
            stage.link = Link::MayRestart;
        }
        if let [only] = &unseen[..] {
            stage.target.clone_from(&only.function);
        }
        stage.text = text.to_owned();
        self.patchwork = Some(Patchwork::new(text));
        self.log.stages.push(made_by(passes, stage));
    }

    fn show_functions(&mut self, texts: &[&str], mut stage: Stage) {
        // A pass on the module may have changed functions that no dump has shown since.
        if self.unseen.iter().any(|it| it.function.is_none()) {
            return;
        }
        let functions: Vec<_> = texts.iter().map(|text| Function::of_dump(text)).collect();
        let is_shown = |unseen: &Unseen| {
            let mut names = functions.iter().map(Function::name);
            names.any(|name| Some(name) == unseen.function.as_deref())
        };
        let Some(patchwork) = &mut self.patchwork else {
            let passes = self.unseen.drain(..).map(|it| it.pass).collect();
            stage.defect = Some(NO_MODULE.into());
            self.log.stages.push(made_by(passes, stage));
            return;
        };
        let is_changed = functions.iter().any(|it| !patchwork.has(it));
        let is_far_reaching = |it: &&mut Unseen| FAR_REACHING.contains(&it.pass.as_str());
        if let Some(unseen) = self.unseen.iter_mut().find(is_far_reaching)
            && is_changed
        {
            unseen.function = None;
            return;
        }
        let shown = self.unseen.extract_if(.., |unseen| is_shown(unseen));
        let passes: Vec<_> = shown.map(|it| it.pass).collect();
        if !is_changed {
            self.log.idle_dumps += passes.len();
            return;
        }
        if let [only] = &functions[..]
            && self.passes_per_stage == 1
        {
            stage.target = Some(only.name().to_owned());
        }
        functions.into_iter().for_each(|it| patchwork.replace(it));
        // With no pass, it is the dump before one, and differs only in how it is printed.
        self.unstaged.extend(passes);
        if self.unstaged.len() >= self.passes_per_stage {
            self.stage_patchwork(stage);
        }
    }

    fn stage_patchwork(&mut self, mut stage: Stage) {
        let Some(patchwork) = self
            .patchwork
            .as_ref()
            .filter(|_| !self.unstaged.is_empty())
        else {
            return;
        };
        match patchwork.text() {
            Ok(text) => stage.text = text,
            Err(defect) => stage.defect = Some(defect),
        }
        stage.lacks_promises = patchwork.lacks_promises();
        let passes = std::mem::take(&mut self.unstaged);
        self.log.stages.push(made_by(passes, stage));
    }

    fn finish(mut self) -> Log {
        self.stage_patchwork(Stage::default());
        let passes: Vec<_> = self.unseen.into_iter().map(|it| it.pass).collect();
        // A log that tells which passes change nothing has told that these change something.
        if self.log.idle_dumps > 0 && !passes.is_empty() {
            let stage = Stage {
                defect: Some(NO_CHANGES.into()),
                ..Stage::default()
            };
            self.log.stages.push(made_by(passes, stage));
        } else {
            self.log.last_passes.extend(passes);
        }
        self.log
    }
}

/// The stage, with these passes as its authors if there are any.
fn made_by(passes: Vec<String>, mut stage: Stage) -> Stage {
    for pass in passes {
        if stage.pass().is_none() {
            stage.author = Author::Pass(pass);
        } else if stage.passes().all(|known| known != pass) {
            stage.other_passes.push(pass);
        }
    }
    stage
}

/// The comment with which LLVM starts a module.
fn name_of(module: &str) -> Option<&str> {
    let first_line = module.lines().next()?;
    first_line
        .starts_with(dumps::MODULE_START)
        .then_some(first_line)
}

fn without_name(module: &str) -> &str {
    module[name_of(module).map_or(0, str::len)..].trim()
}
