//! Structured control flow on the block tier: regions run inline, between branches.
//!
//! An op that carries a tensor stays general, and the ops in its regions are decoded all the same.

use mliri_ir::{Block, Op};
use mliri_kit::lanewise::word_width;
use mliri_machine::code::{Decoder, Transfer};
use mliri_machine::instruction::{Expectation, Pair, Slot, Test, Unary};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_semantics::int;

use super::loops::{For, Signedness};

pub(super) fn register(ops: &mut Ops) {
    ops.def("scf.if").decode(conditional);
    ops.def("scf.while").decode(while_loop);
    ops.def("scf.for").decode(for_loop);
}

fn for_loop<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let plan = For::prepare(op)?;
    let lower = decoder.slot(op.value_of(plan.lower))?;
    let upper = decoder.slot(op.value_of(plan.upper))?;
    let step = decoder.slot(op.value_of(plan.step))?;
    let width = word_width(op.value_of(plan.lower)).ok_or(Declined)?;
    let (test, greatest) = match plan.signedness {
        Signedness::Signed => (Test::Less, int::mask(u32::from(width) - 1)),
        Signedness::Unsigned => (Test::Below, int::mask(u32::from(width))),
    };
    let positive = Expectation {
        low: 1,
        span: greatest.checked_sub(1).ok_or(Declined)?,
        ..Expectation::NUMBER
    };
    decoder.expect(lower, Expectation::NUMBER);
    decoder.expect(upper, Expectation::NUMBER);
    decoder.expect(step, positive);
    let range = LoopRange {
        lower,
        upper,
        step,
        width,
        test,
    };
    counted_loop(decoder, op, range, plan.inits)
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
fn body<'p>(decoder: &Decoder<'p>, op: Op<'p>, region: usize) -> Attempt<(Block<'p>, Op<'p>)> {
    let region = op.region(region);
    decline_unless(region.blocks().len() == 1)?;
    let block = region.entry().ok_or(Declined)?;
    let terminator = block.terminator().ok_or(Declined)?;
    decline_unless(decoder.program.def(terminator).is_some())?;
    Ok((block, terminator))
}

/// Emits an `scf.for` or `affine.for`, whose carried values start as `inits`.
pub(crate) fn counted_loop<'p>(
    decoder: &mut Decoder<'p>,
    op: OpView<'p>,
    range: LoopRange,
    inits: Operands,
) -> Attempt {
    let inits = inits.iter().map(|init| op.value_of(init));
    let (block, terminator) = body(decoder, *op, 0)?;
    // Each iteration would have to release what it allocated.
    decline_unless(!decoder.holds(*op, "memref.alloca"))?;
    let counter = decoder.slot(block.arguments().next().ok_or(Declined)?)?;
    let carried = || block.arguments().skip(1);
    let start = decoder.transfer_slots(vec![Unary {
        to: counter,
        a: range.lower,
    }])?;
    let enter = decoder.transfer(inits, carried())?;
    let repeat = decoder.transfer(terminator.operands(), carried())?;
    let leave = decoder.transfer(carried(), op.results())?;
    let top = decoder.label();
    let end = decoder.label();
    let pair = Pair {
        a: counter,
        b: range.upper,
        width: range.width,
    };
    decoder.emit_transfer(&start);
    decoder.emit_transfer(&enter);
    decoder.branch_on(range.test, pair, top, end);
    decoder.bind(top);
    decoder.inline(block);
    decoder.emit_transfer(&repeat);
    decoder.iterate(pair, range.step, top, end);
    decoder.bind(end);
    decoder.emit_transfer(&leave);
    Ok(())
}

/// A region of an `scf.if`.
struct Arm<'p> {
    block: Block<'p>,
    /// Copies what the block yields to the op's results.
    results: Transfer,
}

impl<'p> Arm<'p> {
    fn new(decoder: &mut Decoder<'p>, op: Op<'p>, region: usize) -> Attempt<Self> {
        let (block, terminator) = body(decoder, op, region)?;
        Ok(Self {
            block,
            results: decoder.transfer(terminator.operands(), op.results())?,
        })
    }
}

fn conditional<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let condition = op.operands().next().ok_or(Declined)?;
    let slot = decoder.slot(condition)?;
    let end = decoder.label();
    let then_arm = Arm::new(decoder, op, 0)?;
    let else_arm = match op.region(1).entry() {
        Some(_) => Some(Arm::new(decoder, op, 1)?),
        None => None,
    };
    let if_true = decoder.label();
    let if_false = if else_arm.is_some() {
        decoder.label()
    } else {
        end
    };
    decoder.branch(condition, slot, if_true, if_false);
    for (arm, label) in [(Some(then_arm), if_true), (else_arm, if_false)] {
        if let Some(Arm { block, results }) = arm {
            decoder.bind(label);
            decoder.inline(block);
            decoder.jump(&results, end);
        }
    }
    decoder.bind(end);
    Ok(())
}

fn while_loop<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let (before, test) = body(decoder, op, 0)?;
    let (after, terminator) = body(decoder, op, 1)?;
    let condition = test.operands().next().ok_or(Declined)?;
    let forwarded = || test.operands().skip(1);
    let enter = decoder.transfer(op.operands(), before.arguments())?;
    let slot = decoder.slot(condition)?;
    let go_on = decoder.transfer(forwarded(), after.arguments())?;
    let leave = decoder.transfer(forwarded(), op.results())?;
    let repeat = decoder.transfer(terminator.operands(), before.arguments())?;
    let [top, middle, end] = [decoder.label(), decoder.label(), decoder.label()];
    decoder.jump(&enter, top);
    decoder.bind(top);
    decoder.inline(before);
    decoder.branch(condition, slot, middle, end);
    decoder.bind(middle);
    decoder.emit_transfer(&go_on);
    decoder.inline(after);
    decoder.jump(&repeat, top);
    decoder.bind(end);
    decoder.emit_transfer(&leave);
    Ok(())
}
