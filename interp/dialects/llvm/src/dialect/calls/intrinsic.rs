//! The attributes of the arguments and the result of an intrinsic, where an op stands for its call.

use mliri_ir::{Op, Value};
use mliri_machine::code::Decoder;
use mliri_machine::memory::Action;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::{General, OpDef};
use mliri_machine::stop::{Attempt, Declined, Result, Stop, Ub};
use mliri_machine::value::{self, Fill};
use mliri_machine::{Flow, OpContext, Step};

use super::contract::{Contract, Rights};
use super::decode::checks;
use super::prototype::Prototype;
use super::tail::{self, Tail};
use super::values::ValuePromises;
use crate::dialect::intrinsics::Call;

struct IntrinsicPromises {
    /// Only the arguments of which something is promised.
    arguments: Vec<(Operand, ValuePromises)>,
    result: ValuePromises,
    tail: Option<Tail>,
}

impl IntrinsicPromises {
    /// `None` if it makes none. An `llvm.call` checks its own, and the intrinsics that access
    /// memory check the alignment of their pointers.
    fn of(op: OpView<'_>) -> Option<Self> {
        let tail = tail::of_memory_intrinsic(*op, op.program());
        let has_attributes = op.has_attr("arg_attrs") || op.has_attr("res_attrs");
        if op.name() == "llvm.call" || !has_attributes && tail.is_none() {
            return None;
        }
        let operands = Call::new(op).ok()?.rest();
        let prototype = Prototype {
            parameters: Vec::from_iter(operands.iter().map(|it| op.type_of(it).clone())),
            result: op.result_type().ok().cloned(),
            ..Prototype::default()
        };
        let mut promised = ValuePromises::of_parameters(*op, &prototype, op.layout());
        for promises in promised.iter_mut().filter(|promises| !promises.noundef) {
            promises.align = None;
        }
        let arguments = operands.iter().zip(promised);
        let arguments = Vec::from_iter(arguments.filter(|(_, promises)| !promises.is_empty()));
        let result = ValuePromises::of_result(*op, &prototype);
        let promises_any = !arguments.is_empty() || !result.is_empty() || tail.is_some();
        promises_any.then_some(Self {
            arguments,
            result,
            tail,
        })
    }

    /// The arguments are judged after the intrinsic has run, because its own report of a bad
    /// pointer says more. One that a promise turns into poison makes the result poison.
    fn run(&self, cx: &mut OpContext<'_>, general: General<'_>) -> Step {
        let arguments = self.arguments.iter().map(|&(operand, _)| cx.read(operand));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        if !self.result.is_empty() {
            cx.then(|cx, mut results| {
                if let (Some(plan), Some(result)) =
                    (cx.plan::<Option<Self>>()?, results.first_mut())
                {
                    plan.result
                        .apply(cx, result, || "the result of the call".into())?;
                }
                Ok(Flow::Next(results))
            });
        }
        let mut flow = self.run_guarded(cx, general)?;
        for ((operand, promises), mut argument) in self.arguments.iter().zip(arguments) {
            let was_defined = argument.is_defined();
            promises.apply(cx, &mut argument, || {
                format!("argument {}", operand.position() + 1)
            })?;
            if let Err(stop) = argument.require_defined("the argument")
                && let (Some(poison), true) = (stop.origin(), was_defined)
                && let Flow::Next(results) = &mut flow
                && let Some(result) = results.first_mut()
            {
                *result =
                    value::Value::filled(cx.result_type(0), Fill::Poison(poison), cx.layout())?;
            }
        }
        Ok(flow)
    }

    fn run_guarded(&self, cx: &mut OpContext<'_>, general: General<'_>) -> Step {
        let Some(tail) = self.tail else {
            return general(cx);
        };
        let kept = cx.owned().len();
        let mut guards = Vec::new();
        tail::guard_stack(cx, tail, &mut guards);
        cx.adopt(guards);
        let flow = general(cx);
        cx.release_owned(kept);
        flow
    }

    /// Emits the tests under which the arguments keep their promises. Declines if there are others.
    fn decode<'p>(&self, decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt {
        if !self.result.is_empty() || self.tail.is_some() {
            return Err(Declined);
        }
        for (operand, promises) in &self.arguments {
            let argument: Value<'p> = op.value_of(*operand);
            for (slot, expectation) in checks(decoder, argument, promises)? {
                decoder.expect(slot, expectation);
            }
        }
        Ok(())
    }
}

/// Makes an op that has been defined check its `arg_attrs` and `res_attrs`.
pub(crate) fn check_attributes(def: &mut OpDef) {
    def.around(
        move |cx, general| match cx.prepared(|op| Ok(IntrinsicPromises::of(op)))? {
            Some(promises) => promises.run(cx, general),
            None => general(cx),
        },
    );
    if let Some(decode) = def.decode.take() {
        def.decode(move |decoder, op| {
            let view = OpView::new(op, decoder.program);
            if let Some(promises) = IntrinsicPromises::of(view) {
                promises.decode(decoder, view)?;
            }
            decode(decoder, op)
        });
    }
}

/// What an op's attributes let it do through one of its arguments.
#[derive(Clone, Copy)]
pub(crate) struct ArgumentRights {
    rights: Rights,
    index: usize,
}

impl ArgumentRights {
    pub fn of(op: Op<'_>, argument: Operand) -> Self {
        let index = argument.position();
        let rights = Contract::of(op).parameter(index).terms.rights;
        Self { rights, index }
    }

    pub fn allow(self, action: Action) -> bool {
        self.rights.allow(action)
    }

    pub fn require(self, action: Action) -> Result<()> {
        if self.rights.allow(action) {
            return Ok(());
        }
        let attribute = if self.rights.is_empty() {
            "readnone"
        } else {
            "readonly"
        };
        let message = format!(
            "a {} through argument {}, which is `{attribute}`",
            action.noun(),
            self.index + 1
        );
        Err(Stop::ub(Ub::Attribute, message))
    }
}
