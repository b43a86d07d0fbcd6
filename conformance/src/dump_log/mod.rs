//! The stages of a pipeline, from what `--mlir-print-ir-before-all` or `--mlir-print-ir-after-all`
//! wrote. The module [`llvm`] does the same for the logs of LLVM.

mod compilations;
mod dumps;
mod ending;
mod extent;
mod iree;
pub(crate) mod llvm;
mod margin;
mod reader;
mod rounds;
mod splice;

pub(crate) use self::dumps::{after_dumps, has_dumps, other_lines};
pub use self::ending::{Breakdown, BreakdownKind};
pub(crate) use self::extent::last_module;
pub(crate) use self::iree::launcher_of;
pub(crate) use self::splice::Outline;

/// A whole module at one point of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stage {
    pub author: Author,
    /// Other passes whose changes it includes.
    pub other_passes: Vec<String>,
    /// The function or nested module that the pass ran on, if it ran on only one.
    pub target: Option<String>,
    /// The dispatch of IREE that it shows as a kernel, unless it shows the whole program.
    pub dispatch: Option<String>,
    /// A pass that runs pipelines of its own, and whose changes the dump may include.
    pub within: Option<String>,
    /// Which dump of the log shows it, from 1.
    pub dump: Option<usize>,
    /// Whether that is a dump before the next pass.
    pub is_dump_before: bool,
    pub text: String,
    pub(crate) link: Link,
    /// Why the module could not be put together, in which case there is no text.
    pub(crate) defect: Option<String>,
    /// Whether it has a function of LLVM IR whose dump refers to promises that it does not show.
    /// Such a stage can show a fault, but neither its absence nor what later stages may assume.
    pub(crate) lacks_promises: bool,
    /// The dumps of single functions that it joins, in the order of the log. There are none unless
    /// there are several.
    pub(crate) parts: Vec<Part>,
}

/// What made a stage of the one before it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Author {
    /// Nothing did: this is what went into a pipeline.
    #[default]
    Input,
    /// The pass with this flag name.
    Pass(String),
    /// Whatever ran after the last dump: this is the compiler's final output.
    Compiler,
}

impl Stage {
    pub fn pass(&self) -> Option<&str> {
        match &self.author {
            Author::Pass(name) => Some(name),
            Author::Input | Author::Compiler => None,
        }
    }

    /// Each pass whose changes it includes.
    pub fn passes(&self) -> impl Iterator<Item = &str> {
        self.pass()
            .into_iter()
            .chain(self.other_passes.iter().map(String::as_str))
    }

    /// The stage that these dumps of functions make, of which there is at least one.
    pub(crate) fn of_parts(parts: &[Part], text: String) -> Self {
        let first = &parts[0];
        let mut other_passes = Vec::new();
        for part in parts {
            if part.pass != first.pass && !other_passes.contains(&part.pass) {
                other_passes.push(part.pass.clone());
            }
        }
        let is_single = parts.len() == 1;
        Self {
            author: Author::Pass(first.pass.clone()),
            other_passes,
            target: is_single.then(|| first.symbol.clone()),
            within: first.within.clone(),
            dump: Some(first.dump),
            is_dump_before: first.is_dump_before,
            text,
            parts: if is_single {
                Vec::new()
            } else {
                parts.to_vec()
            },
            ..Self::default()
        }
    }
}

/// Whether a stage comes from the same compilation as the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Link {
    #[default]
    Continues,
    /// The log would look the same either way, so a difference does not show a fault.
    MayRestart,
    /// Nothing else suggests a new compilation, but a public function has come or gone. A mismatch
    /// may be one between two programs.
    Reshapes,
    Restarts,
}

/// What a pass made of one function, or of one nested module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub pass: String,
    pub within: Option<String>,
    pub dump: usize,
    pub is_dump_before: bool,
    pub symbol: String,
    pub text: String,
}

/// What a compiler has told of a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Log {
    pub stages: Vec<Stage>,
    /// How many dumps show that their pass changed nothing. They have no stage.
    pub idle_dumps: usize,
    /// The last passes of a log of dumps before, whose output it lacks.
    pub last_passes: Vec<String>,
    /// Whether it goes on into the stages of IREE that schedule the host's work, which are left
    /// out.
    pub has_host_stages: bool,
    /// Why the log is not that of a whole and successful compilation.
    pub breakdown: Option<Breakdown>,
}

/// Reads a log, which may have other text between its dumps and a margin before each line. `input`
/// is what went into the first pass. Gives `None` if there is no dump.
///
/// A dump of one function is put in its place in the module before it.
pub fn read_log(text: &str, input: Option<&str>) -> Option<Log> {
    let text = margin::removed_from(text);
    let (preamble, dumps) = dumps::split(&text);
    if dumps.is_empty() {
        return llvm::has_dumps(&text).then(|| llvm::read(&text, input, None));
    }
    if iree::is_log(&dumps) {
        return Some(iree::read(preamble, &dumps, input));
    }
    let links = compilations::links(&dumps);
    Some(reader::read(preamble, &dumps, &links, input))
}

/// As [`read_log`], for what one run of a compiler has just written. It may have no dumps.
pub(crate) fn read_compilation(text: &str, input: &str) -> Log {
    let text = margin::removed_from(text);
    let (_, dumps) = dumps::split(&text);
    reader::read("", &dumps, &vec![Link::Continues; dumps.len()], Some(input))
}
