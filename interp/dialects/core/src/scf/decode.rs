//! Structured control flow on the block tier: regions run inline, between branches.
//!
//! An op that carries a tensor stays general, and the ops in its regions are decoded all the same.

use mliri_ir::{Block, Op, Value};
use mliri_kit::lanewise::word_width;
use mliri_machine::code::{Decoder, Transfer};
use mliri_machine::instruction::{Expectation, Pair, Slot, Test, Unary};
use mliri_machine::registry::Ops;
use mliri_semantics::int;

pub(super) fn register(ops: &mut Ops) {
    ops.def("scf.if").decode(conditional);
    ops.def("scf.while").decode(while_loop);
    ops.def("scf.for").decode(|d, op| {
        let [lower, upper, step] = [
            d.slot(op.operand(0))?,
            d.slot(op.operand(1))?,
            d.slot(op.operand(2))?,
        ];
        let width = word_width(op.operand(0))?;
        let is_unsigned = op.has_attr("unsignedCmp");
        let greatest = int::mask(u32::from(width) - u32::from(!is_unsigned));
        d.expect(lower, Expectation::NUMBER);
        d.expect(upper, Expectation::NUMBER);
        d.expect(
            step,
            Expectation {
                low: 1,
                span: greatest.checked_sub(1)?,
                ..Expectation::NUMBER
            },
        );
        let test = if is_unsigned { Test::Below } else { Test::Less };
        counted_loop(
            d,
            op,
            Range {
                lower,
                upper,
                step,
                width,
                test,
            },
            3,
        )
    });
}

/// The slots of a loop's defined bounds and positive step.
pub(crate) struct Range {
    pub lower: Slot,
    pub upper: Slot,
    pub step: Slot,
    pub width: u8,
    /// Whether the counter is before the upper bound.
    pub test: Test,
}

/// A region's only block, and its terminator, if that is one that the machine knows.
fn body<'p>(d: &Decoder<'p>, op: Op<'p>, region: usize) -> Option<(Block<'p>, Op<'p>)> {
    let block = op
        .region(region)
        .entry()
        .filter(|block| block.region().blocks().len() == 1)?;
    Some((
        block,
        block
            .terminator()
            .filter(|&terminator| d.program.def(terminator).is_some())?,
    ))
}

/// `scf.for` or `affine.for`, whose operands from `first_carried` on are the initial values.
pub(crate) fn counted_loop<'p>(
    d: &mut Decoder<'p>,
    op: Op<'p>,
    range: Range,
    first_carried: usize,
) -> Option<()> {
    let (block, terminator) = body(d, op, 0)?;
    // Each iteration would have to release what it allocated.
    if d.holds(op, "memref.alloca") {
        return None;
    }
    let counter = d.slot(block.arguments().next()?)?;
    let carried = || block.arguments().skip(1);
    let start = d.transfer_slots(vec![Unary {
        to: counter,
        a: range.lower,
    }])?;
    let enter = d.transfer(op.operands().skip(first_carried), carried())?;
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

fn conditional<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let condition = d.slot(op.operand(0))?;
    let end = d.label();
    let mut arms: Vec<(Block<'p>, Transfer, _)> = Vec::new();
    for region in (0..2).filter(|&region| op.region(region).entry().is_some()) {
        let (block, terminator) = body(d, op, region)?;
        arms.push((
            block,
            d.transfer(terminator.operands(), op.results())?,
            d.label(),
        ));
    }
    let then = arms
        .first()
        .filter(|(block, ..)| block.region() == op.region(0))?
        .2;
    d.branch(
        op.operand(0),
        condition,
        then,
        arms.get(1).map_or(end, |&(.., label)| label),
    );
    for (block, results, label) in arms {
        d.bind(label);
        d.inline(block);
        d.jump(&results, end);
    }
    d.bind(end);
    Some(())
}

fn while_loop<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let (before, test) = body(d, op, 0)?;
    let (after, terminator) = body(d, op, 1)?;
    let (condition, forwarded): (Value<'p>, _) =
        (test.operands().next()?, || test.operands().skip(1));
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
