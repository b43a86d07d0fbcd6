//! Ops that mliri does not know.

use std::sync::Arc;

use mliri_interp::{Flow, OpContext, Result, Signature, Step, Stop};
use mliri_ir::{Op, Type};

use super::callee::{ResultPromises, Rights, Usage};
use super::log::{Event, Familiarity};
use super::occurrence::{Occurrence, Operand, with_log};
use super::{can_be_event, signature_of_op};
use crate::refinement::convention::Convention;

/// What is the same at each execution of an unknown op.
struct UnknownOp {
    title: Arc<str>,
    familiarity: Familiarity,
    signature: Signature,
}

impl UnknownOp {
    fn prepare(op: Op<'_>) -> Result<Self> {
        let name = op.name();
        if !can_be_event(op) {
            return Err(Stop::unsupported(format!("the op `{name}`")));
        }
        let attributes = op.attributes().iter();
        let attributes: Vec<_> = attributes
            .map(|(key, value)| format!("{} = {value}", &**key))
            .collect();
        let signature = signature_of_op(op);
        let types = signature.parameters.iter().chain(&signature.results);
        let types: Vec<_> = types.map(Type::to_string).collect();
        let title = format!(
            "`{name}` {{{}}} on ({})",
            attributes.join(", "),
            types.join(", ")
        );
        // An attribute may promise something of the results, and so may an op of MLIR's own.
        let familiarity = match attributes.is_empty() && !super::trust::is_of_mlir(name) {
            _ if super::is_unordered(op) => Familiarity::Unordered,
            true => Familiarity::Movable,
            false => Familiarity::Known,
        };
        Ok(Self {
            title: title.replace(" {}", "").into(),
            familiarity,
            signature,
        })
    }
}

pub(super) fn run(cx: &mut OpContext<'_>) -> Step {
    let op = cx.prepared(|op| UnknownOp::prepare(*op))?;
    let signature = &op.signature;
    let convention = Convention::of_callee(&op.title, signature, signature, cx.layout())?;
    let values = cx.consume_all()?;
    let received = convention.receive(&mut &values[..], cx.layout())?;
    let usage = Usage::with_rights(Rights {
        reads: true,
        writes: op.familiarity < Familiarity::Known,
    });
    let typed = received.into_iter().zip(&signature.parameters);
    let operands = typed.map(|(received, declared)| Operand {
        received,
        declared: declared.clone(),
        usage,
    });
    let results: Vec<_> = (signature.results.iter().zip(&convention.results))
        .map(|(ty, result)| (ty, &result.passing, ty))
        .collect();
    let values = with_log(cx, |cx, log| {
        let event = Event {
            title: Arc::clone(&op.title),
            familiarity: if cx.is_on_grid() {
                Familiarity::Unordered
            } else {
                op.familiarity
            },
            has_answered: !results.is_empty(),
            op: cx.op().id(),
        };
        let mut occurrence = Occurrence {
            cx,
            log,
            operands: operands.collect(),
            elsewhere: Rights::NONE,
        };
        let number = occurrence.record(event)?;
        occurrence.answer(number as u64, &results, None, ResultPromises::default())
    })?;
    Flow::results(values)
}
