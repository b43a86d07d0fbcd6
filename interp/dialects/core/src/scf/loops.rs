//! Sequential loops.

use mliri_kit::allocation_scope::AllocationScope;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Values;
use mliri_machine::{Flow, Machine, Step};
use mliri_semantics::Number;
use mliri_semantics::int::{self, OverflowOp, Predicate};

pub(super) fn register(ops: &mut Ops) {
    ops.add("scf.for", |m| {
        let defined = |index, what| {
            let value = m.operand(index)?;
            value.require_defined(what)?;
            value.number().cloned()
        };
        let lower = defined(0, "the lower bound")?;
        let upper = defined(1, "the upper bound")?;
        let step = defined(2, "the step")?;
        let counter = Counter::new(m, lower, upper, step)?;
        let carried = m.take_range(3..m.op().operand_ids().len())?;
        counter.run(m, carried)
    });
    ops.add("scf.while", |m| {
        let initial = m.take_all()?;
        test_condition(m, initial)
    });
    ops.add("scf.condition", |m| {
        m.operand(0)?.require_defined("the loop's condition")?;
        Ok(Flow::Yield(m.take_all()?))
    });
}

fn test_condition(m: &mut Machine<'_>, carried: Values) -> Step {
    m.then(|m, mut forwarded| {
        if forwarded.is_empty() || !forwarded.remove(0).to_bool("the loop's condition")? {
            return Ok(Flow::Next(forwarded));
        }
        m.then(test_condition);
        Flow::enter(m.op().region(1), forwarded)
    });
    Flow::enter(m.op().region(0), carried)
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
    pub fn new(m: &mut Machine<'_>, lower: Number, upper: Number, step: Number) -> Result<Self> {
        let is_unsigned = m.op().has_attr("unsignedCmp");
        let scope = AllocationScope::open(m);
        let counter = Self {
            next: Some(lower),
            upper,
            step,
            is_unsigned,
            scope,
        };
        if !counter.is_less(&Number::zero(counter.step.width()), &counter.step, m) {
            return Err(step_not_positive(
                counter.step.to_bigint().unwrap_or_default(),
            ));
        }
        Ok(counter)
    }

    fn is_less(&self, a: &Number, b: &Number, m: &mut Machine<'_>) -> bool {
        let less = if self.is_unsigned {
            Predicate::Ult
        } else {
            Predicate::Slt
        };
        int::compare(less, a, b, &mut m.env).to_bool() == Some(true)
    }

    /// Runs the iterations that are left.
    pub fn run(mut self, m: &mut Machine<'_>, mut carried: Values) -> Step {
        self.scope.end_iteration(m);
        let Some(current) = self
            .next
            .take()
            .filter(|next| self.is_less(next, &self.upper, m))
        else {
            return Ok(Flow::Next(carried));
        };
        let add = if self.is_unsigned {
            OverflowOp::UAdd
        } else {
            OverflowOp::SAdd
        };
        let (next, overflowed) = int::with_overflow(add, &current, &self.step, &mut m.env);
        self.next = (overflowed.to_bool() == Some(false)).then_some(next);
        carried.insert(0, current.into());
        m.then(move |m, yielded| self.run(m, yielded));
        Flow::enter(m.op().region(0), carried)
    }
}
