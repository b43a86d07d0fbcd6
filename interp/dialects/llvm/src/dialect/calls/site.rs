//! The caller's side of a call: `llvm.call` and `llvm.invoke`.

use mliri_ir::{Attr, Op, OpId};
use mliri_kit::flags::fastmath;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::program::has_body;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Owned, Step};
use mliri_semantics::float::FastMath;

use super::abi::Abi;
use super::contract::Contract;
use super::doubts::Doubts;
use super::function::{self, Caller, Function};
use super::prototype::Prototype;
use super::tail::{self, Tail};
use super::values::{ValuePromises, apply_fastmath, apply_to_arguments, require_known_attributes};
use super::{indirect, mismatch};
use crate::dialect::attributes::array_attr;
use crate::dialect::metadata::CallClaims;

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// A direct call of an `llvm.func` that has the call's types and ABI, and promises as much.
    Matching(OpId),
    /// Any other direct call.
    Symbol(OpId),
    Pointer(Operand),
}

/// The plan of a call.
pub(super) struct CallSite {
    pub target: Target,
    pub arguments: Operands,
    pub prototype: Prototype,
    pub abi: Abi,
    pub contract: Contract,
    pub tail: Tail,
    pub claims: Option<CallClaims>,
    /// The only functions that the call may reach, if it names them.
    pub callees: Option<Vec<OpId>>,
    pub argument_promises: Vec<ValuePromises>,
    pub result_promises: ValuePromises,
    /// The fast-math flags that can change a value. They concern the arguments and the result.
    pub flags: FastMath,
    /// Whether there is more to do once the callee returns than to take its results.
    has_epilogue: bool,
}

/// The tag of an operand bundle that changes what a call does. The others only carry data to the
/// code generator.
fn unknown_bundle(call: Op<'_>) -> Option<&str> {
    let mut tags = array_attr(call, "op_bundle_tags")
        .iter()
        .filter_map(Attr::as_str);
    tags.find(|&tag| matches!(tag, "preallocated" | "ptrauth" | "clang.arc.attachedcall"))
}

fn listed_callees(call: Op<'_>) -> Option<Vec<OpId>> {
    let symbols = call.attr("llvm.callees")?.as_array()?;
    let resolve = |symbol: &Attr| Some(call.resolve(symbol.as_symbol()?)?.id());
    Some(symbols.iter().filter_map(resolve).collect())
}

/// How the running call op goes on with these results.
pub(crate) fn normal_return(cx: &OpContext<'_>, results: Values) -> Flow {
    if cx.op().name() == "llvm.invoke" {
        Flow::Branch {
            successor: 0,
            results,
        }
    } else {
        Flow::Next(results)
    }
}

impl CallSite {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        if let Some(tag) = unknown_bundle(*op) {
            return Err(Stop::unsupported(format!(
                "a call with the operand bundle `{tag}`"
            )));
        }
        require_known_attributes(*op)?;
        let undefined = || Stop::invalid("the callee is not defined");
        let prototype = Prototype::of_call(*op);
        let contract = Contract::of(*op);
        let abi = Abi::of(*op, op.layout());
        let operands = op.variadic("callee_operands")?;
        let (target, arguments) = if op.has_attr("callee") {
            let callee = op.resolve_attr("callee").ok_or_else(undefined)?;
            let is_matched_by = |declared: &Function| {
                let count = declared.prototype.parameters.len();
                declared.prototype.accepts(&prototype)
                    && abi.check_call(*op, callee, &declared.abi, count).is_ok()
                    && !contract.exceeds(&declared.contract)
            };
            let matches = callee.name() == "llvm.func"
                && Function::of(callee, op.program()).is_ok_and(is_matched_by);
            let target = if matches {
                Target::Matching
            } else {
                Target::Symbol
            };
            (target(callee.id()), operands)
        } else {
            let (pointer, arguments) = operands.split_at(1);
            let [pointer] = pointer.first().map_err(|_| undefined())?;
            (Target::Pointer(pointer), arguments)
        };
        let result_promises = ValuePromises::of_result(*op, &prototype);
        let flags = fastmath(*op).intersection(FastMath::NNAN | FastMath::NINF | FastMath::NSZ);
        let checks_result = !flags.is_empty() || !result_promises.is_empty();
        Ok(Self {
            target,
            arguments,
            argument_promises: ValuePromises::of_parameters(*op, &prototype, op.layout()),
            prototype,
            abi,
            contract,
            tail: Tail::of(*op, op.program()),
            claims: CallClaims::of(op),
            callees: listed_callees(*op),
            result_promises,
            flags,
            has_epilogue: checks_result || op.name() == "llvm.invoke",
        })
    }

    /// LangRef, `call`: control passes to the function, with the arguments as the call's attributes
    /// leave them.
    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let callee = match self.target {
            Target::Matching(callee) | Target::Symbol(callee) => cx.program().module().op(callee),
            Target::Pointer(pointer) => {
                let pointer = cx.read(pointer)?.pointer()?;
                match cx.function_at(pointer) {
                    Ok(callee) => callee,
                    Err(_) if cx.is_foreign(pointer) => {
                        let arguments = self.take_arguments(cx)?;
                        let results = cx.call_foreign(pointer, arguments)?;
                        let results = self.check_results(cx, results)?;
                        return Ok(normal_return(cx, results));
                    }
                    Err(no_function) => {
                        let method = indirect::library_method(cx, pointer).ok_or(no_function)?;
                        let results = method(cx, &cx.read_each(self.arguments)?)?;
                        return Ok(normal_return(cx, results));
                    }
                }
            }
        };
        self.require_listed(callee)?;
        let arguments = self.take_arguments(cx)?;
        if self.has_epilogue {
            cx.then(|cx, results| {
                let results = cx.plan::<Self>()?.check_results(cx, results)?;
                Ok(normal_return(cx, results))
            });
        }
        if let Some(claims) = &self.claims {
            claims.watch(cx);
        }
        match self.target {
            Target::Matching(_) => function::enter(cx, callee, arguments, self.caller(None)),
            Target::Symbol(_) | Target::Pointer(_) => self.call_any(cx, callee, arguments),
        }
    }

    /// LangRef, `callees` metadata: to reach a function that is not in the list is undefined.
    fn require_listed(&self, callee: Op<'_>) -> Result<()> {
        match &self.callees {
            Some(listed) if !listed.contains(&callee.id()) => {
                let name = callee.symbol_name().unwrap_or_default();
                let message = format!("the call reaches `{name}`, which its `!callees` leave out");
                Err(Stop::ub(Ub::Attribute, message))
            }
            _ => Ok(()),
        }
    }

    fn take_arguments(&self, cx: &mut OpContext<'_>) -> Result<Values> {
        let mut arguments = cx.consume_each(self.arguments)?;
        if !self.flags.is_empty() {
            for (argument, ty) in arguments.iter_mut().zip(&self.prototype.parameters) {
                apply_fastmath(cx, self.flags, argument, ty)?;
            }
        }
        apply_to_arguments(cx, &self.argument_promises, &mut arguments)?;
        Ok(arguments)
    }

    pub fn check_results(&self, cx: &mut OpContext<'_>, mut results: Values) -> Result<Values> {
        if let (Some(result), Some(ty)) = (results.first_mut(), &self.prototype.result) {
            apply_fastmath(cx, self.flags, result, ty)?;
            let what = || "the result of the call".into();
            self.result_promises.apply(cx, result, what)?;
        }
        Ok(results)
    }

    /// Calls a symbol that may differ from the call in any way.
    fn call_any<'p>(&self, cx: &mut OpContext<'p>, callee: Op<'p>, mut arguments: Values) -> Step {
        if indirect::stands_for_another(callee) {
            return indirect::with_target(cx, callee, |cx, target| {
                let target = cx.program().module().op(target);
                cx.plan::<Self>()?.call_any(cx, target, arguments)
            });
        }
        if cx.program().def(callee).is_none() {
            // The machine says why it cannot run this function.
            return cx.call(callee, arguments);
        }
        mismatch::reconcile(cx, &self.prototype, callee, &mut arguments)?;
        if callee.name() != "llvm.func" {
            return cx.call(callee, arguments);
        }
        let declared = Function::of(callee, cx.program())?;
        // The library is called as its C prototype says, however the program declares it.
        if has_body(callee) {
            let count = declared.prototype.parameters.len();
            self.abi.check_call(cx.op(), callee, &declared.abi, count)?;
        }
        let mut doubts = None;
        if self.contract.exceeds(&declared.contract) {
            doubts = Doubts::of(cx.op(), &self.contract, callee, cx.program());
        }
        function::enter(cx, callee, arguments, self.caller(doubts.as_ref()))
    }

    fn caller<'a>(&'a self, doubts: Option<&'a Doubts>) -> Caller<'a> {
        Caller {
            site: Some(self),
            doubts,
        }
    }

    /// Starts the checks that begin once the arguments have been copied.
    pub fn watch_callee(&self, cx: &mut OpContext<'_>, owned_by_call: &mut Vec<Owned>) {
        if self.tail.is_doubtful {
            tail::guard_stack(cx, self.tail, owned_by_call);
        }
    }
}
