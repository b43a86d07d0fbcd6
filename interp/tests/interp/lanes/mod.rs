//! Loops that run as lanes must end exactly as they do on the reference tier: with the same values,
//! the same origin for each poison, the same report and the same count of steps.

mod examples;
mod nests;
mod tiles;
mod typed;

use fastrand::Rng;
use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Stop, Target, Tier};

#[derive(Debug, PartialEq)]
struct Report {
    ending: Result<Ending, Stop>,
    warnings: Vec<Stop>,
    /// The block tier counts steps only at branches, so those of a run that stops may differ.
    steps: Option<u64>,
}

/// What the two tiers agree on.
struct Agreed {
    ending: Result<Ending, Stop>,
    /// The share of the block tier's steps that it took as lanes.
    share_as_lanes: f64,
}

fn run_on(tier: Tier, text: &str, options: Options) -> (Report, f64) {
    let module =
        mliri_ir::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    let mut target = Target::default();
    target.tier = tier;
    let program = Program::new(module, target).unwrap();
    let mut machine = Machine::new(&program, options);
    machine.start(program.entry(None).unwrap(), Vec::new());
    let ending = machine.run_to_end();
    let report = Report {
        steps: ending.is_ok().then(|| machine.steps()),
        ending,
        warnings: machine.take_output().warnings,
    };
    (
        report,
        machine.steps_as_lanes() as f64 / machine.steps().max(1) as f64,
    )
}

#[track_caller]
fn run_both(text: &str, options: Options) -> Agreed {
    let (reference, _) = run_on(Tier::Reference, text, options);
    let (block, share_as_lanes) = run_on(Tier::Block, text, options);
    assert!(
        reference == block,
        "the tiers disagree on\n{text}\n{reference:?}\n{block:?}"
    );
    Agreed {
        ending: block.ending,
        share_as_lanes,
    }
}

/// Runs seeded programs on both tiers. `MLIRI_PROGRAMS` asks for more of them.
fn check_programs(aliases: &str, generate: fn(&mut Rng) -> String) {
    let count = std::env::var("MLIRI_PROGRAMS").map_or(150, |count| count.parse().unwrap());
    let mut as_lanes = 0;
    let mut undefined = 0;
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let mut text = generate(&mut rng);
        if rng.bool() {
            text = called_twice(&text);
        }
        let mut options = Options::default();
        options.seed = if rng.u8(..8) == 0 { seed } else { 0 };
        let run = run_both(&format!("{aliases}\n{text}"), options);
        as_lanes += u64::from(run.share_as_lanes > 0.0);
        undefined += u64::from(run.ending.is_err());
    }
    println!("of {count} programs, {as_lanes} used lanes and {undefined} stopped");
    assert!(4 * as_lanes > count, "too few programs ran as lanes");
    assert!(30 * undefined > count, "too few programs had a fault");
}

/// A program that runs the `@main` of another twice, so that the traces of the first call serve the
/// second, which has other allocations and tensors.
fn called_twice(text: &str) -> String {
    let types = text.lines().next().unwrap();
    let types = types.split_once("-> ").unwrap().1.trim_end_matches(" {");
    let list = types.trim_matches(['(', ')']);
    let count = list.split(", ").count();
    let results: Vec<_> = (0..count).map(|index| format!("%second#{index}")).collect();
    format!(
        "{}
        func.func @main() -> {types} {{
          %first:{count} = call @once() : () -> {types}
          %second:{count} = call @once() : () -> {types}
          return {} : {list}
        }}",
        text.replace("@main", "@once"),
        results.join(", ")
    )
}

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// The text of a function's body, as it is being written.
#[derive(Default)]
struct Text {
    lines: String,
    names: usize,
}

impl Text {
    fn line(&mut self, line: impl AsRef<str>) {
        self.lines += line.as_ref();
        self.lines.push('\n');
    }

    /// A name that nothing has yet, after a `%` or a `^`.
    fn name(&mut self, sigil: char) -> String {
        self.names += 1;
        format!("{sigil}v{}", self.names)
    }

    /// Writes an op, and gives the name of its result.
    fn value(&mut self, op: impl AsRef<str>) -> String {
        let name = self.name('%');
        self.line(format!("{name} = {}", op.as_ref()));
        name
    }

    fn index(&mut self, value: i64) -> String {
        self.value(format!("arith.constant {value} : index"))
    }
}

#[test]
fn random_nests_on_memory_end_as_on_the_reference_tier() {
    check_programs("", nests::generate);
}

#[test]
fn random_nests_on_tiles_end_as_on_the_reference_tier() {
    check_programs("", tiles::generate);
}
