//! Branches and returns.

use mliri_ir::{Attr, AttrKind, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Expectation;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, Ub};

use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use crate::lanewise::lane_width;

/// Goes to its only successor.
pub fn define_branch(ops: &mut Ops, name: &str) {
    ops.add(name, |_| Flow::branch(0))
        .decode(|decoder, op| decoder.branch_to(op, 0));
}

/// LangRef, `br`: goes to the first successor if the condition holds, and else to the second. A
/// poison or undef condition is undefined behaviour.
pub fn define_conditional_branch(ops: &mut Ops, name: &str) {
    ops.define(
        name,
        |op| op.all_operands().first(),
        |&[condition], cx| {
            let holds = cx.read(condition)?.to_bool("the branch condition")?;
            Flow::branch(if holds { 0 } else { 1 })
        },
    )
    .decode(decode_conditional_branch);
}

fn decode_conditional_branch<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let condition = op.operands().next().ok_or(Declined)?;
    let slot = decoder.slot(condition)?;
    let [if_true, if_false] = decoder.successor_labels(op)?[..] else {
        return Err(Declined);
    };
    decoder.branch(condition, slot, if_true, if_false);
    Ok(())
}

/// LangRef, `switch`: goes to the successor of the case that equals the value, or else to the
/// default. A poison or undef value is undefined behaviour.
pub fn define_switch(ops: &mut Ops, name: &str) {
    ops.define(name, Switch::prepare, Switch::run)
        .decode(Switch::decode);
}

struct Switch {
    value: Operand,
    /// The successor for each of the op's `case_values`.
    cases: FxHashMap<Number, usize>,
}

impl Switch {
    const DEFAULT_SUCCESSOR: usize = 0;

    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [value] = op.all_operands().first()?;
        let mut cases = FxHashMap::default();
        if let Some(AttrKind::Dense(dense)) = op.attr("case_values").map(Attr::kind) {
            let width = lane_width(&dense.ty)?;
            let undef_mask = vec![0; width.div_ceil(8) as usize];
            let values = dense.bytes.chunks_exact(undef_mask.len().max(1));
            for (bytes, successor) in values.zip(1..op.successors().len()) {
                let case = Number::from_le_bytes(width, bytes, &undef_mask);
                cases.entry(case).or_insert(successor);
            }
        }
        Ok(Self { value, cases })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        value.require_defined("the value to switch on")?;
        let successor = self.cases.get(value.number()?).copied();
        Flow::branch(successor.unwrap_or(Self::DEFAULT_SUCCESSOR))
    }

    fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
        let view = OpView::new(op, decoder.program);
        let switch = Self::prepare(view)?;
        let value = decoder.slot(view.value_of(switch.value))?;
        let labels = decoder.successor_labels(op)?;
        let label_of = |successor: usize| labels.get(successor).copied().ok_or(Declined);
        let labelled = |(case, successor): (Number, usize)| {
            Ok((case.to_u64().ok_or(Declined)?, label_of(successor)?))
        };
        let cases = switch
            .cases
            .into_iter()
            .map(labelled)
            .collect::<Attempt<_>>()?;
        let default = label_of(Self::DEFAULT_SUCCESSOR)?;
        decoder.switch(value, Expectation::NUMBER.undef_mask, cases, Some(default));
        Ok(())
    }
}

/// Ends the running function, with the op's operands as its results.
pub fn define_return(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| Ok(Flow::Return(passed_values(cx)?)))
        .decode(|decoder, op| decoder.ret(op));
}

/// Hands its operands to the op whose region it ends.
pub fn define_yield(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| Ok(Flow::Yield(passed_values(cx)?)));
}

/// The operands of a terminator. Many have none, and collecting even those takes time.
#[inline]
fn passed_values(cx: &mut OpContext<'_>) -> Result<Values> {
    if cx.op().operand_ids().is_empty() {
        return Ok(Values::new());
    }
    cx.consume_all()
}

/// LangRef, `unreachable`: to execute it is undefined behaviour.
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
    let callee = *cx.prepared(|op| Ok(referenced(*op, "callee")?.id()))?;
    let arguments = cx.consume_all()?;
    cx.call(cx.program().module().op(callee), arguments)
}

/// What a thread does about a failed assertion, if it does not end the run.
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

pub fn step_not_positive(step: impl std::fmt::Display) -> Stop {
    let message = format!("the loop's step is {step}, and must be positive");
    Stop::ub(Ub::Precondition, message)
}
