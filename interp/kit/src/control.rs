//! Branches and returns.

use mliri_ir::{AttrKind, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Expectation;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use crate::lanewise::lane_width;

pub fn define_branch(ops: &mut Ops, name: &str) {
    ops.add(name, |_| Flow::branch(0))
        .decode(|d, op| d.branch_to(op, 0));
}

/// LangRef, `br`: a poison or undef condition is undefined.
pub fn define_conditional_branch(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        Flow::branch(if cx.operand(0)?.to_bool("the branch condition")? {
            0
        } else {
            1
        })
    })
    .decode(|d, op| {
        let condition = d.slot(op.operand(0))?;
        let labels = d.successor_labels(op)?;
        d.branch(op.operand(0), condition, *labels.first()?, *labels.get(1)?);
        Some(())
    });
}

/// The successor for each of a switch's `case_values`. Successor 0 is the default.
struct Cases(FxHashMap<Number, usize>);

impl Cases {
    fn of(op: Op<'_>) -> Result<Self> {
        let mut cases = FxHashMap::default();
        if let Some(AttrKind::Dense(dense)) = op.attr("case_values").map(|attr| attr.kind()) {
            let width = lane_width(&dense.ty)?;
            let undef = vec![0; width.div_ceil(8) as usize];
            let values = dense.bytes.chunks_exact(undef.len().max(1));
            for (bytes, successor) in values.zip(1..op.successors().len()) {
                cases
                    .entry(Number::from_le_bytes(width, bytes, &undef))
                    .or_insert(successor);
            }
        }
        Ok(Self(cases))
    }
}

pub fn define_switch(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let value = cx.operand(0)?;
        value.require_defined("the value to switch on")?;
        Flow::branch(
            cx.cached(Cases::of)?
                .0
                .get(value.number()?)
                .copied()
                .unwrap_or(0),
        )
    })
    .decode(decode_switch);
}

fn decode_switch<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let value = d.slot(op.operand(0))?;
    let labels = d.successor_labels(op)?;
    let case = |(case, successor): (Number, usize)| Some((case.to_u64()?, *labels.get(successor)?));
    let cases = Cases::of(op)
        .ok()?
        .0
        .into_iter()
        .map(case)
        .collect::<Option<_>>()?;
    d.switch(
        value,
        Expectation::NUMBER.undef_mask,
        cases,
        Some(*labels.first()?),
    );
    Some(())
}

pub fn define_return(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        Ok(Flow::Return(if cx.op().operand_ids().is_empty() {
            Values::new()
        } else {
            cx.take_all()?
        }))
    })
    .decode(|d, op| d.ret(op));
}

/// Hands its operands to the op whose region it ends.
pub fn define_yield(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| Ok(Flow::Yield(cx.take_all()?)));
}

pub fn define_unreachable(ops: &mut Ops, name: &str) {
    ops.add(name, |_| {
        Err(Stop::ub(
            Ub::Unreachable,
            "execution reached a point marked unreachable",
        ))
    });
}

/// The function that an attribute names.
pub fn referenced<'m>(op: Op<'m>, attribute: &str) -> Result<Op<'m>> {
    op.resolve_attr(attribute)
        .ok_or_else(|| Stop::invalid("the function is not defined"))
}

/// The general function of a direct call.
pub fn call(cx: &mut OpContext<'_>) -> Step {
    let callee = *cx.cached(|op| Ok(referenced(op, "callee")?.id()))?;
    let arguments = cx.take_all()?;
    cx.call(cx.program().module().op(callee), arguments)
}

/// Of a thread on which a failed assertion need not end the run.
#[derive(Clone, Default)]
struct FailureHandler(Option<fn(&mut OpContext<'_>, Stop) -> Step>);

/// From now on [`fail`] calls `handler` on the running thread.
pub fn handle_failures(cx: &mut OpContext<'_>, handler: fn(&mut OpContext<'_>, Stop) -> Step) {
    *cx.thread_state() = FailureHandler(Some(handler));
}

/// Ends the run with `trap`, unless the thread handles failures, as an `async` task does.
pub fn fail(cx: &mut OpContext<'_>, trap: Stop) -> Step {
    match cx.thread_state::<FailureHandler>().0 {
        Some(handler) => handler(cx, trap),
        None => Err(trap),
    }
}
