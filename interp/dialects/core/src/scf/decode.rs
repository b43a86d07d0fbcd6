//! Structured control flow on the block tier: regions run inline, between branches.
//!
//! An op that carries a tensor stays general, and the ops in its regions are decoded all the same.

use mliri_ir::{Block, Op};
use mliri_kit::lanewise::word_width;
use mliri_machine::code::{Decoder, Transfer};
use mliri_machine::instruction::{Expectation, Pair, Slot, Test, Unary};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::require;
use mliri_semantics::int;

use super::loops::{For, Signedness};

pub(super) fn register(ops: &mut Ops) {
    ops.def("scf.if").decode(conditional);
    ops.def("scf.while").decode(while_loop);
    ops.def("scf.for").decode(for_loop);
}

fn for_loop<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let plan = For::prepare(op).ok()?;
    let lower = d.slot(op.value_of(plan.lower))?;
    let upper = d.slot(op.value_of(plan.upper))?;
    let step = d.slot(op.value_of(plan.step))?;
    let width = word_width(op.value_of(plan.lower))?;
    let (test, greatest) = match plan.signedness {
        Signedness::Signed => (Test::Less, int::mask(u32::from(width) - 1)),
        Signedness::Unsigned => (Test::Below, int::mask(u32::from(width))),
    };
    let positive = Expectation {
        low: 1,
        span: greatest.checked_sub(1)?,
        ..Expectation::NUMBER
    };
    d.expect(lower, Expectation::NUMBER);
    d.expect(upper, Expectation::NUMBER);
    d.expect(step, positive);
    let range = LoopRange {
        lower,
        upper,
        step,
        width,
        test,
    };
    counted_loop(d, op, range, plan.inits)
}

/// The slots of a loop's defined bounds and positive step.
pub(crate) struct LoopRange {
    pub lower: Slot,
    pub upper: Slot,
    pub step: Slot,
    pub width: u8,
    /// The test for whether the counter is before the upper bound.
    pub test: Test,
}

/// A region's only block, and its terminator, if that is one that the machine knows.
fn body<'p>(d: &Decoder<'p>, op: Op<'p>, region: usize) -> Option<(Block<'p>, Op<'p>)> {
    let region = op.region(region);
    require(region.blocks().len() == 1)?;
    let block = region.entry()?;
    let terminator = block.terminator()?;
    require(d.program.def(terminator).is_some())?;
    Some((block, terminator))
}

/// Emits an `scf.for` or `affine.for`, whose carried values start as `inits`.
pub(crate) fn counted_loop<'p>(
    d: &mut Decoder<'p>,
    op: OpView<'p>,
    range: LoopRange,
    inits: Operands,
) -> Option<()> {
    let inits = inits.iter().map(|init| op.value_of(init));
    let (block, terminator) = body(d, *op, 0)?;
    // Each iteration would have to release what it allocated.
    require(!d.holds(*op, "memref.alloca"))?;
    let counter = d.slot(block.arguments().next()?)?;
    let carried = || block.arguments().skip(1);
    let start = d.transfer_slots(vec![Unary {
        to: counter,
        a: range.lower,
    }])?;
    let enter = d.transfer(inits, carried())?;
    let repeat = d.transfer(terminator.operands(), carried())?;
    let leave = d.transfer(carried(), op.results())?;
    let top = d.label();
    let end = d.label();
    let pair = Pair {
        a: counter,
        b: range.upper,
        width: range.width,
    };
    d.emit_transfer(&start);
    d.emit_transfer(&enter);
    d.branch_on(range.test, pair, top, end);
    d.bind(top);
    d.inline(block);
    d.emit_transfer(&repeat);
    d.iterate(pair, range.step, top, end);
    d.bind(end);
    d.emit_transfer(&leave);
    Some(())
}

/// A region of an `scf.if`.
struct Arm<'p> {
    block: Block<'p>,
    /// Copies what the block yields to the op's results.
    results: Transfer,
}

impl<'p> Arm<'p> {
    fn new(d: &mut Decoder<'p>, op: Op<'p>, region: usize) -> Option<Self> {
        let (block, terminator) = body(d, op, region)?;
        Some(Self {
            block,
            results: d.transfer(terminator.operands(), op.results())?,
        })
    }
}

fn conditional<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let condition = op.operands().next()?;
    let slot = d.slot(condition)?;
    let end = d.label();
    let then_arm = Arm::new(d, op, 0)?;
    let else_arm = match op.region(1).entry() {
        Some(_) => Some(Arm::new(d, op, 1)?),
        None => None,
    };
    let if_true = d.label();
    let if_false = if else_arm.is_some() { d.label() } else { end };
    d.branch(condition, slot, if_true, if_false);
    for (arm, label) in [(Some(then_arm), if_true), (else_arm, if_false)] {
        if let Some(Arm { block, results }) = arm {
            d.bind(label);
            d.inline(block);
            d.jump(&results, end);
        }
    }
    d.bind(end);
    Some(())
}

fn while_loop<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let (before, test) = body(d, op, 0)?;
    let (after, terminator) = body(d, op, 1)?;
    let condition = test.operands().next()?;
    let forwarded = || test.operands().skip(1);
    let enter = d.transfer(op.operands(), before.arguments())?;
    let slot = d.slot(condition)?;
    let go_on = d.transfer(forwarded(), after.arguments())?;
    let leave = d.transfer(forwarded(), op.results())?;
    let repeat = d.transfer(terminator.operands(), before.arguments())?;
    let [top, middle, end] = [d.label(), d.label(), d.label()];
    d.jump(&enter, top);
    d.bind(top);
    d.inline(before);
    d.branch(condition, slot, middle, end);
    d.bind(middle);
    d.emit_transfer(&go_on);
    d.inline(after);
    d.jump(&repeat, top);
    d.bind(end);
    d.emit_transfer(&leave);
    Some(())
}
