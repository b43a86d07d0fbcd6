//! Sequential loops.

use mliri_kit::allocation_scope::AllocationScope;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::int::{self, OverflowOp, Predicate};

pub(super) fn register(ops: &mut Ops) {
    ops.add("scf.for", |cx| {
        let defined = |index, what| {
            let value = cx.operand(index)?;
            value.require_defined(what)?;
            value.number().cloned()
        };
        let lower = defined(0, "the lower bound")?;
        let upper = defined(1, "the upper bound")?;
        let step = defined(2, "the step")?;
        let counter = Counter::new(cx, lower, upper, step)?;
        let carried = cx.take_range(3..cx.op().operand_ids().len())?;
        counter.run(cx, carried)
    });
    ops.add("scf.while", |cx| {
        let initial = cx.take_all()?;
        test_condition(cx, initial)
    });
    ops.add("scf.condition", |cx| {
        cx.operand(0)?.require_defined("the loop's condition")?;
        Ok(Flow::Yield(cx.take_all()?))
    });
}

fn test_condition(cx: &mut OpContext<'_>, carried: Values) -> Step {
    cx.then(|cx, mut forwarded| {
        if forwarded.is_empty() || !forwarded.remove(0).to_bool("the loop's condition")? {
            return Ok(Flow::Next(forwarded));
        }
        cx.then(test_condition);
        Flow::enter(cx.op().region(1), forwarded)
    });
    Flow::enter(cx.op().region(0), carried)
}

pub(super) fn step_not_positive(step: impl std::fmt::Display) -> Stop {
    Stop::ub(
        Ub::Precondition,
        format!("the loop's step is {step}, and must be positive"),
    )
}

/// The induction variable of an `scf.for` or `affine.for`, of any width.
#[derive(Clone)]
pub(crate) struct Counter {
    /// `None` once it has passed the greatest number of its type, and so the upper bound too.
    next: Option<Number>,
    upper: Number,
    step: Number,
    is_unsigned: bool,
    scope: AllocationScope,
}

impl Counter {
    /// The numbers are defined. The step must be positive, also if the range is empty.
    pub fn new(cx: &mut OpContext<'_>, lower: Number, upper: Number, step: Number) -> Result<Self> {
        let is_unsigned = cx.op().has_attr("unsignedCmp");
        let scope = AllocationScope::open(cx);
        let counter = Self {
            next: Some(lower),
            upper,
            step,
            is_unsigned,
            scope,
        };
        if !counter.is_less(&Number::zero(counter.step.width()), &counter.step, cx) {
            return Err(step_not_positive(
                counter.step.to_bigint().unwrap_or_default(),
            ));
        }
        Ok(counter)
    }

    fn is_less(&self, a: &Number, b: &Number, cx: &mut OpContext<'_>) -> bool {
        let less = if self.is_unsigned {
            Predicate::Ult
        } else {
            Predicate::Slt
        };
        int::compare(less, a, b, &mut cx.env).to_bool() == Some(true)
    }

    /// Runs the iterations that are left.
    pub fn run(mut self, cx: &mut OpContext<'_>, mut carried: Values) -> Step {
        self.scope.end_iteration(cx);
        let Some(current) = self
            .next
            .take()
            .filter(|next| self.is_less(next, &self.upper, cx))
        else {
            return Ok(Flow::Next(carried));
        };
        let add = if self.is_unsigned {
            OverflowOp::UAdd
        } else {
            OverflowOp::SAdd
        };
        let (next, overflowed) = int::with_overflow(add, &current, &self.step, &mut cx.env);
        self.next = (overflowed.to_bool() == Some(false)).then_some(next);
        carried.insert(0, current.into());
        cx.then(move |cx, yielded| self.run(cx, yielded));
        Flow::enter(cx.op().region(0), carried)
    }
}
