//! Sequential loops.

use mliri_kit::allocation_scope::AllocationScope;
use mliri_kit::control::step_not_positive;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, OverflowOp, Predicate};
use mliri_semantics::{Env, Number};

pub(super) fn register(ops: &mut Ops) {
    ops.define("scf.for", For::prepare, For::run);
    ops.add("scf.while", |cx| {
        let inits = cx.consume_all()?;
        run_before_region(cx, inits)
    });
    ops.define_on("scf.condition", ["condition"], |[condition], cx| {
        cx.read(condition)?
            .require_defined("the loop's condition")?;
        Ok(Flow::Yield(cx.consume_all()?))
    });
}

/// Runs the body for each number from the lower bound up to, but not including, the upper. A poison
/// or undef bound or step is undefined behaviour.
pub(super) struct For {
    pub lower: Operand,
    pub upper: Operand,
    pub step: Operand,
    pub inits: Operands,
    pub signedness: Signedness,
}

impl For {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let signedness = if op.has_attr("unsignedCmp") {
            Signedness::Unsigned
        } else {
            Signedness::Signed
        };
        Ok(Self {
            lower: op.named("lower")?,
            upper: op.named("upper")?,
            step: op.named("step")?,
            inits: op.variadic("inits")?,
            signedness,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if let Ok(results) = cx.run_as_lanes() {
            return Ok(Flow::Next(results));
        }
        let read_defined = |operand, what| {
            let value = cx.read(operand)?;
            value.require_defined(what)?;
            value.number().cloned()
        };
        let lower = read_defined(self.lower, "the lower bound")?;
        let upper = read_defined(self.upper, "the upper bound")?;
        let step = read_defined(self.step, "the step")?;
        let counter = Counter::new(cx, lower, upper, step, self.signedness)?;
        let carried = cx.consume_each(self.inits)?;
        counter.run(cx, carried)
    }
}

/// `scf.while`: the first region yields a condition and values. If the condition holds, the values
/// go to the second region, and what that yields goes back to the first. Otherwise they are the
/// results.
fn run_before_region(cx: &mut OpContext<'_>, carried: Values) -> Step {
    cx.then(|cx, mut forwarded| {
        if forwarded.is_empty() || !forwarded.remove(0).to_bool("the loop's condition")? {
            return Ok(Flow::Next(forwarded));
        }
        cx.then(run_before_region);
        Flow::enter(cx.op().region(1), forwarded)
    });
    Flow::enter(cx.op().region(0), carried)
}

/// How a loop reads its bounds and step.
#[derive(Clone, Copy)]
pub(crate) enum Signedness {
    Signed,
    Unsigned,
}

impl Signedness {
    fn is_less(self, lhs: &Number, rhs: &Number, env: &mut Env) -> bool {
        let less = match self {
            Self::Signed => Predicate::Slt,
            Self::Unsigned => Predicate::Ult,
        };
        int::compare(less, lhs, rhs, env).to_bool() == Some(true)
    }

    fn checked_add(self, lhs: &Number, rhs: &Number, env: &mut Env) -> Option<Number> {
        let add = match self {
            Self::Signed => OverflowOp::SAdd,
            Self::Unsigned => OverflowOp::UAdd,
        };
        let (sum, overflowed) = int::with_overflow(add, lhs, rhs, env);
        (overflowed.to_bool() == Some(false)).then_some(sum)
    }
}

/// The induction variable of an `scf.for` or `affine.for`, of any width.
#[derive(Clone)]
pub(crate) struct Counter {
    /// `None` once it has passed the greatest number of its type, and so the upper bound too.
    next: Option<Number>,
    upper: Number,
    step: Number,
    signedness: Signedness,
    scope: AllocationScope,
}

impl Counter {
    /// The numbers are defined. The step must be positive, also if the range is empty.
    pub fn new(
        cx: &mut OpContext<'_>,
        lower: Number,
        upper: Number,
        step: Number,
        signedness: Signedness,
    ) -> Result<Self> {
        if !signedness.is_less(&Number::zero(step.width()), &step, &mut cx.env) {
            return Err(step_not_positive(step.to_bigint().unwrap_or_default()));
        }
        Ok(Self {
            next: Some(lower),
            upper,
            step,
            signedness,
            scope: AllocationScope::open(cx),
        })
    }

    /// Runs the iterations that are left.
    pub fn run(mut self, cx: &mut OpContext<'_>, mut carried: Values) -> Step {
        self.scope.end_iteration(cx);
        let current = match self.next.take() {
            Some(next) if self.signedness.is_less(&next, &self.upper, &mut cx.env) => next,
            _ => return Ok(Flow::Next(carried)),
        };
        self.next = self
            .signedness
            .checked_add(&current, &self.step, &mut cx.env);
        carried.insert(0, current.into());
        cx.then(move |cx, yielded| self.run(cx, yielded));
        Flow::enter(cx.op().region(0), carried)
    }
}
