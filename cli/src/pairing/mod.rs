//! The two runs of a mismatch side by side: which steps correspond, and where they part.
//!
//! No pass promises that any step of its output has a counterpart. So all of this is a good guess,
//! and no verdict rests on it.

mod lines;
mod parting;
mod run;
mod steps;

use mliri_conformance::{Mismatch, Settings, Side};
use mliri_interp::{Machine, Program, Stop};
use mliri_ir::Op;

use self::lines::Classes;
use self::run::{Likeness, Run};
pub(crate) use self::steps::Step;
use crate::run_flags::RunFlags;

/// A step that has no counterpart takes that of one of so many steps before it.
const LOOK_BACK: usize = 256;

/// Starts one side of a mismatch, called as the first of `origins` that suits it declares.
pub(crate) fn start<'p>(
    program: &'p Program,
    mismatch: &Mismatch,
    origins: &[Program],
    flags: &RunFlags,
    settings: &Settings,
) -> Result<Machine<'p>, Stop> {
    let mut options = flags.options();
    // The seed of a comparison chooses its inputs, and not how they run.
    options.seed = 0;
    let mut refusal = Stop::unsupported("a call that no program declares");
    for origin in origins {
        let mut machine = Machine::new(program, options);
        match mismatch.start(&mut machine, origin, settings) {
            Ok(()) => return Ok(machine),
            Err(stop) => refusal = stop,
        }
    }
    Err(refusal)
}

/// The function that a side, which has been started, calls.
pub(crate) fn function_of<'p>(program: &'p Program, mismatch: &Mismatch) -> Op<'p> {
    let function = program.entry(Some(&mismatch.function));
    function.unwrap_or(program.module().root())
}

pub(crate) struct Pairing<'p> {
    before: Run<'p>,
    after: Run<'p>,
}

impl<'p> Pairing<'p> {
    /// The machines are about to make the call of the mismatch.
    pub fn new([before, after]: [Machine<'p>; 2], mismatch: &Mismatch) -> Self {
        let functions = [&before, &after].map(|it| function_of(it.program(), mismatch));
        let [old, new] = Classes::of(functions);
        let mut before = Run::new(before, old);
        let mut after = Run::new(after, new);
        let is_by_thread = before.has_kernel() && after.has_kernel();
        before.build_index(is_by_thread);
        after.build_index(is_by_thread);
        Self { before, after }
    }

    /// The run of this side, and then the other.
    fn runs(&self, side: Side) -> [&Run<'p>; 2] {
        match side {
            Side::Before => [&self.before, &self.after],
            Side::After => [&self.after, &self.before],
        }
    }

    /// The numbers of the lines that only this side has.
    pub fn changed_lines(&self, side: Side) -> impl Iterator<Item = u32> {
        self.runs(side)[0].classes.changed()
    }

    /// The step of the other side for the one that this side takes at `time`, or has taken last.
    pub fn counterpart(&self, side: Side, time: u64) -> Option<&Step> {
        let position = self.runs(side)[0].position_at(time)?;
        let mut positions = (0..=position).rev().take(LOOK_BACK);
        positions.find_map(|position| self.match_of(side, position))
    }

    /// The n-th step that has some likeness goes with the n-th of the other run. A likeness that
    /// both runs have equally often is trusted first, and the place alone only then.
    fn match_of(&self, side: Side, position: usize) -> Option<&Step> {
        use Likeness::{Everything, Op, Operands, Outcome, OutcomeAnywhere, Place, Text};
        let [run, other] = self.runs(side);
        let find = |likeness, must_balance: bool| {
            let key = run.key(likeness, &run.steps[position]);
            let own = run.steps_with(key);
            let rivals = other.steps_with(key);
            let rank = own.partition_point(|&(_, it)| it < position);
            let last = rivals.last().filter(|_| other.is_whole);
            let &(_, found) = rivals.get(rank).or(last)?;
            (!must_balance || own.len() == rivals.len()).then(|| &other.steps[found])
        };
        let balanced = [Everything, Operands, Op].map(|it| (it, true));
        let others =
            [Everything, Operands, Op, Text, Outcome, OutcomeAnywhere].map(|it| (it, false));
        let mut attempts = balanced.into_iter().chain(others).chain([(Place, true)]);
        attempts.find_map(|(likeness, must_balance)| find(likeness, must_balance))
    }
}
