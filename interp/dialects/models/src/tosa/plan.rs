//! How an op is defined, and the two ways in which it can break the specification.

use std::fmt::Arguments;

use mliri_ir::Type;
use mliri_kit::shape::{check_shape, sizes_of};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

/// The specification's `REQUIRE`, with the rule in words.
macro_rules! require {
    ($condition:expr, $($rule:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let kind = mliri_machine::stop::Ub::Precondition;
            return Err($crate::tosa::plan::unpredictable(kind, format_args!($($rule)+)));
        }
    };
}

/// The specification's `ERROR_IF`, with what is wrong in words.
macro_rules! error_if {
    ($condition:expr, $($fault:tt)+) => {
        if $condition {
            return Err($crate::tosa::plan::illegal(format_args!($($fault)+)));
        }
    };
}

pub(super) use {error_if, require};

#[cold]
pub(super) fn unpredictable(kind: Ub, rule: Arguments<'_>) -> Stop {
    Stop::ub(kind, format!("a REQUIRE of TOSA is broken: {rule}"))
}

#[cold]
pub(super) fn illegal(fault: Arguments<'_>) -> Stop {
    let message = format!("an ERROR_IF of TOSA holds: {fault}");
    Stop::ub(Ub::Precondition, message)
}

type Compute = dyn Fn(&mut OpContext<'_>) -> Result<Values> + Send + Sync;

/// Computes an op's results. It holds what `prepare` has read of the op.
pub(super) struct Plan(Box<Compute>);

impl Plan {
    pub fn new<V: Into<Value>>(
        compute: impl Fn(&mut OpContext<'_>) -> Result<V> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::of_several(move |cx| Ok(smallvec![compute(cx)?.into()]))
    }

    pub fn of_several(
        compute: impl Fn(&mut OpContext<'_>) -> Result<Values> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self(Box::new(compute)))
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let results = (self.0)(cx)?;
        if results.len() != cx.op().results().len() {
            return Err(Stop::invalid("the op has the wrong number of results"));
        }
        for (result, declared) in results.iter().zip(cx.op().results()) {
            check_type(result, declared.ty())?;
        }
        Ok(Flow::Next(results))
    }
}

/// An op works out the type of its result from its operands, and the declared one must admit that.
pub(super) fn check_type(value: &Value, ty: &Type) -> Result<()> {
    let tensor = value.tensor()?;
    check_shape(ty, &sizes_of(tensor.shape()))?;
    if let Some(Value::Number(lane)) = tensor.iter().next()
        && ty.element().is_some()
        && ty.lane().bit_width() != Some(lane.width())
    {
        let width = lane.width();
        let message = format!("the op gives elements of {width} bits, which make no {ty}");
        return Err(Stop::invalid(message));
    }
    Ok(())
}

/// Defines the op `tosa.{name}`.
pub(super) fn define(
    ops: &mut Ops,
    name: &str,
    prepare: impl Fn(OpView<'_>) -> Result<Plan> + Copy + Send + Sync + 'static,
) {
    ops.define(&format!("tosa.{name}"), prepare, Plan::run);
}
