//! A rule for one element, which also applies to whole tensors.

use std::sync::Arc;

use mliri_kit::lanewise;
use mliri_kit::scalar::Scalar;
use mliri_machine::OpContext;
use mliri_machine::instruction::{Operation, padded};
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_semantics::Env;

type ValueFunction = dyn Fn([&Value; 3], &mut Env) -> Result<Value> + Send + Sync;

/// A function of one to three elements.
#[derive(Clone)]
pub enum Rule {
    /// It runs on the packed lanes of tensors.
    OnNumbers(Arc<Scalar>),
    /// For complex elements, which are not packed. The function gets [`padded`] operands.
    OnValues(Arc<ValueFunction>),
    /// The second rule, which has one operand, of what the first gives.
    Chain(Arc<[Rule; 2]>),
}

impl Rule {
    pub fn on_numbers(operation: impl Into<Operation>, result_width: u32) -> Self {
        Self::OnNumbers(Arc::new(Scalar::with_width(operation, result_width)))
    }

    pub fn on_values<const N: usize>(
        rule: impl Fn([&Value; N], &mut Env) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        const { assert!(1 <= N && N <= 3) };
        Self::OnValues(Arc::new(move |operands, env| {
            rule(std::array::from_fn(|position| operands[position]), env)
        }))
    }

    pub fn then(self, next: Self) -> Self {
        Self::Chain(Arc::new([self, next]))
    }

    pub fn operation(&self) -> Option<&Operation> {
        match self {
            Self::OnNumbers(scalar) => Some(scalar.operation()),
            Self::OnValues(_) | Self::Chain(_) => None,
        }
    }

    /// The result for one element of each operand.
    pub fn of_elements(&self, operands: &[&Value], env: &mut Env) -> Result<Value> {
        let [a, b, c] = padded(operands);
        match self {
            Self::OnNumbers(scalar) => {
                let numbers = [a.number()?, b.number()?, c.number()?];
                Ok(scalar.operation().apply(&numbers, env)?.into())
            }
            Self::OnValues(rule) => rule([a, b, c], env),
            Self::Chain(rules) => {
                let first = rules[0].of_elements(operands, env)?;
                rules[1].of_elements(&[&first], env)
            }
        }
    }

    /// The result for each element of tensors. Undefined behaviour unless they have one shape.
    pub fn of_tensors(&self, cx: &mut OpContext<'_>, operands: &[&Value]) -> Result<Value> {
        match (self, operands) {
            (Self::OnNumbers(scalar), &[a]) => scalar.apply(cx, [a]),
            (Self::OnNumbers(scalar), &[a, b]) => scalar.apply(cx, [a, b]),
            (Self::OnNumbers(scalar), _) => scalar.apply(cx, padded(operands)),
            (Self::Chain(rules), _) => {
                let first = rules[0].of_tensors(cx, operands)?;
                rules[1].of_tensors(cx, &[&first])
            }
            (Self::OnValues(rule), _) => {
                lanewise::map(padded(operands), &mut |lanes| rule(lanes, &mut cx.env))
            }
        }
    }
}
