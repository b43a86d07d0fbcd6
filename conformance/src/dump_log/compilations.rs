//! Where in a log one compilation ends and the next begins.
//!
//! Nothing marks that place. Passes that repeat from the start suggest it, but a single pipeline
//! may repeat its passes too, so that alone leaves the question open.

use rustc_hash::FxHashSet;

use super::Link;
use super::dumps::{Dump, Moment};
use super::extent;

/// What lit prints when it starts a command.
const COMMAND_MARKS: [&str; 2] = ["RUN: at line", "# executed command:"];

/// For each dump, whether it comes from the same compilation as the one before it.
pub(super) fn links(dumps: &[Dump<'_>]) -> Vec<Link> {
    let mut links = vec![Link::Continues; dumps.len()];
    let repetitions = repetitions(dumps);
    for (index, pair) in (1..).zip(dumps.windows(2)) {
        let [previous, dump] = pair else { continue };
        let repeats = repetitions.binary_search(&index).is_ok();
        let follows_output = extent::last_module(previous.aftermath).is_some();
        // Between a dump after one pass and a dump before the next, only unlogged passes can run.
        let is_discontinuous = !previous.is_before()
            && dump.is_before()
            && previous.is_module()
            && dump.is_module()
            && previous.text != dump.text;
        let has_several_passes = previous.header.pass != dump.header.pass;
        let is_certain = COMMAND_MARKS
            .iter()
            .any(|mark| previous.aftermath.contains(mark))
            || is_raised(previous, dump)
            || repeats && (follows_output || is_discontinuous && has_several_passes);
        if is_certain {
            links[index] = Link::Restarts;
        } else if repeats || follows_output || is_discontinuous {
            links[index] = Link::MayRestart;
        } else if have_other_functions(previous, dump) {
            links[index] = Link::Reshapes;
        }
    }
    links
}

/// Whether a module that was lowered to the LLVM dialect is followed by one that is not.
fn is_raised(previous: &Dump<'_>, dump: &Dump<'_>) -> bool {
    let is_high_level = |text: &str| text.contains("func.func ") || text.contains("tt.func ");
    previous.is_module()
        && dump.is_module()
        && previous.text.contains("llvm.func ")
        && !is_high_level(previous.text)
        && is_high_level(dump.text)
}

/// Whether two modules share a public function, and one has another that the other lacks. Few
/// passes add or delete one, but for the wrappers of the C interface.
fn have_other_functions(one: &Dump<'_>, other: &Dump<'_>) -> bool {
    let has_stranger = |module: &str, other: &str| {
        let known: FxHashSet<_> = names_after("@", other).collect();
        let public =
            names_after("func.func @", module).filter(|name| !name.starts_with("_mlir_ciface_"));
        let (shared, strangers): (Vec<_>, Vec<_>) = public.partition(|name| known.contains(name));
        !shared.is_empty() && !strangers.is_empty()
    };
    one.is_module()
        && other.is_module()
        && one.text != other.text
        && (has_stranger(one.text, other.text) || has_stranger(other.text, one.text))
}

fn names_after<'t>(opening: &'static str, text: &'t str) -> impl Iterator<Item = &'t str> {
    let rests = text.split(opening).skip(1);
    rests.filter_map(|rest| rest.split(['(', ' ', '\n']).next())
}

/// If the log runs one list of passes several times, the dumps at which it starts again.
fn repetitions(dumps: &[Dump<'_>]) -> Vec<usize> {
    let (positions, passes): (Vec<_>, Vec<_>) = pass_sequence(dumps).unzip();
    let count = passes.len();
    let mut periods = (1..=count / 2).filter(|&period| count.is_multiple_of(period));
    match periods.find(|&period| passes[period..] == passes[..count - period]) {
        Some(period) => positions.into_iter().step_by(period).skip(1).collect(),
        None => Vec::new(),
    }
}

/// The passes with the positions of their dumps. A nested pipeline counts once, however many
/// functions it runs on.
fn pass_sequence<'a>(dumps: &[Dump<'a>]) -> impl Iterator<Item = (usize, (Moment, &'a str))> {
    let mut first_target = None;
    dumps
        .iter()
        .enumerate()
        .filter_map(move |(position, dump)| {
            let target = dump.target();
            first_target = target.and(first_target.or(target));
            (target == first_target).then_some((position, (dump.header.moment, dump.header.pass)))
        })
}
