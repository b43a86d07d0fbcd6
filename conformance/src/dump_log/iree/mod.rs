//! The logs of `iree-compile`. `docs/iree.md` says what is judged of them.
//!
//! Up to the end of `flow` such a log is one of a program like any other. The stages of `stream`,
//! `hal` and `vm` that follow schedule the work, and are not judged. Among them lie the dumps of
//! code generation, which are sorted out here into the stages of each dispatch.

mod dispatch;
mod interface;
mod text;
mod workgroups;

use self::dispatch::Dispatches;
pub(crate) use self::dispatch::launcher_of;
use super::dumps::Dump;
use super::ending::Breakdown;
use super::{Log, compilations, reader};

/// It compiles and runs a program of its own, whose dumps come before its own.
const CONSTANT_EVALUATION: &str = "iree-consteval-jit-globals";
/// After this pass the dispatches are only linked and serialized.
const END_OF_CODE_GENERATION: &str = "iree-hal-conversion";

pub(super) fn is_log(dumps: &[Dump<'_>]) -> bool {
    dumps
        .iter()
        .any(|dump| dump.header.pass.starts_with("iree-"))
}

pub(super) fn read(preamble: &str, all: &[Dump<'_>], input: Option<&str>) -> Log {
    let dumps = without_constant_evaluation(all);
    let end_of_flow = dumps.iter().position(is_past_flow);
    let (program, rest) = dumps.split_at(end_of_flow.unwrap_or(dumps.len()));
    // An initializer has no name by which its dump could be put in its place. What a pass does to
    // it shows in the next dump of the module.
    let is_named = |dump: &&Dump<'_>| dump.op_name() != "util.initializer";
    let program: Vec<_> = program.iter().filter(is_named).cloned().collect();
    let mut log = if program.is_empty() {
        Log::default()
    } else {
        reader::read(preamble, &program, &compilations::links(&program), input)
    };

    let mut dispatches = Dispatches::default();
    let is_usable = |dump: &&Dump<'_>| {
        dump.is_complete && !dump.header.has_failed && dump.header.pass != END_OF_CODE_GENERATION
    };
    for dump in rest.iter().take_while(is_usable) {
        dispatches.take(dump);
    }
    log.stages
        .extend(dispatches.into_stages(other_target(&dumps)));
    log.has_host_stages = !rest.is_empty();
    log.breakdown = log.breakdown.or_else(|| breakdown(all));
    log
}

fn without_constant_evaluation<'a>(dumps: &[Dump<'a>]) -> Vec<Dump<'a>> {
    let mut is_inside = false;
    let is_outside = |dump: &&Dump<'a>| {
        let header = text::split_aliases(dump.text).1.lines().next();
        is_inside |= header
            .is_some_and(|line| line.starts_with("module") && line.contains("iree.consteval"));
        is_inside &= dump.header.pass != CONSTANT_EVALUATION;
        !is_inside
    };
    dumps.iter().filter(is_outside).cloned().collect()
}

fn is_past_flow(dump: &Dump<'_>) -> bool {
    let marks = [
        "!stream.resource",
        "!stream.binding",
        "hal.interface.",
        "hal.executable ",
    ];
    marks.iter().any(|mark| dump.text.contains(mark)) || text::is_kernel(dump.text)
}

/// The first backend that the log names, other than that for CPUs.
fn other_target<'a>(dumps: &[Dump<'a>]) -> Option<&'a str> {
    let mut backends = dumps.iter().flat_map(|dump| {
        let rests = ["#hal.executable.target<\"", " target(<\""]
            .map(|opening| dump.text.split(opening).skip(1));
        rests
            .into_iter()
            .flatten()
            .filter_map(|rest| rest.split('"').next())
    });
    backends.find(|&backend| backend != "llvm-cpu")
}

fn breakdown(dumps: &[Dump<'_>]) -> Option<Breakdown> {
    match dumps.iter().position(|dump| dump.header.has_failed) {
        Some(index) => {
            let before = dumps[..index].last().map_or("", |dump| dump.aftermath);
            Some(Breakdown::of_failure(&dumps[index], before))
        }
        None => Breakdown::at_end(dumps.last()?, None),
    }
}
