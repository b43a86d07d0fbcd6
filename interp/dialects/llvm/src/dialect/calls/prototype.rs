//! The types and the calling convention of a function, or of a call.

use mliri_ir::{Attr, Op, Type, TypeKind, Value};

#[derive(Default)]
pub(super) struct Prototype {
    /// For a call, these are the types of all its arguments.
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
    pub is_variadic: bool,
    pub convention: Box<str>,
}

pub(super) fn convention(op: Op<'_>) -> &str {
    op.attr("CConv").and_then(Attr::keyword).unwrap_or("ccc")
}

/// The arguments of a call. The function pointer of an indirect call is not among them.
pub(super) fn arguments(call: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    let all = 0..call.operand_ids().len();
    let positions = call.operands_named("callee_operands").unwrap_or(all);
    let is_indirect = !call.has_attr("callee");
    positions
        .skip(usize::from(is_indirect))
        .map(move |position| call.operand(position))
}

impl Prototype {
    pub fn of_call(call: Op<'_>) -> Self {
        Self {
            parameters: arguments(call).map(|value| value.ty().clone()).collect(),
            result: call.results().next().map(|value| value.ty().clone()),
            is_variadic: false,
            convention: convention(call).into(),
        }
    }

    /// The prototype of a function of any dialect. Other symbols have none.
    pub fn of_function(function: Op<'_>) -> Option<Self> {
        let (parameters, result, is_variadic) =
            match function.attr("function_type")?.as_type()?.kind() {
                TypeKind::LlvmFunction {
                    parameters,
                    result,
                    variadic,
                } => (&parameters[..], result.as_ref(), *variadic),
                TypeKind::Function { inputs, results } => (&inputs[..], results.first(), false),
                _ => return None,
            };
        Some(Self {
            parameters: parameters.to_vec(),
            result: result.cloned(),
            is_variadic,
            convention: convention(function).into(),
        })
    }

    /// Whether a call passes what this function takes, and expects what it returns.
    pub fn accepts(&self, call: &Self) -> bool {
        let has_arguments = if self.is_variadic {
            call.parameters.starts_with(&self.parameters)
        } else {
            call.parameters == self.parameters
        };
        has_arguments && call.result == self.result && call.convention == self.convention
    }
}
