//! The callee's side of a call: entering a function that has LLVM's attributes, and returning from
//! it.

use mliri_ir::{Attr, Op};
use mliri_machine::memory::Effect;
use mliri_machine::plan::OpView;
use mliri_machine::program::{Program, has_body};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Owned, Step};

use super::abi::Abi;
use super::contract::{Contract, llvm_attr, passes_through};
use super::doubts::Doubts;
use super::prototype::Prototype;
use super::site::CallSite;
use super::values::{ValuePromises, apply_to_arguments, require_known_attributes};
use super::{library, tail, termination, varargs};
use crate::dialect::operands::enclosing_function;

/// What a function's attributes ask of each call, read once.
pub(super) struct Function {
    pub prototype: Prototype,
    pub abi: Abi,
    pub parameter_promises: Vec<ValuePromises>,
    pub result_promises: ValuePromises,
    pub contract: Contract,
    doubts: Option<Doubts>,
    /// Why no call of the function can go ahead, if none can.
    refusal: Option<Stop>,
    /// This and the next two are only set for a function that has no body.
    has_doubtful_result: bool,
    halts: bool,
    synchronises: bool,
}

/// LangRef, `vscale_range`. An upper bound of 0 is none.
fn check_vscale(function: Op<'_>, program: &Program) -> Result<()> {
    let bound = |name| {
        llvm_attr(function, "vscale_range")?
            .get(name)
            .and_then(Attr::as_u64)
    };
    let least = bound("minRange").unwrap_or(1);
    let most = bound("maxRange")
        .filter(|&most| most != 0)
        .unwrap_or(u64::MAX);
    let vscale = program.layout().vscale();
    if (least..=most).contains(&vscale.into()) {
        return Ok(());
    }
    let message = format!("`vscale` is {vscale}, outside the function's `vscale_range`");
    let advice = format!("`--vscale {least}` lies in it");
    Err(Stop::ub(Ub::Attribute, message).with_note(function.id(), advice))
}

impl Function {
    pub fn of<'p>(op: Op<'_>, program: &'p Program) -> Result<&'p Self> {
        program.cached(op, || {
            let prototype = Prototype::of_function(op).unwrap_or_default();
            let contract = Contract::of(op);
            let result_promises = ValuePromises::of_result(op, &prototype);
            let library_name = op.symbol_name().filter(|_| !has_body(op));
            Self {
                abi: Abi::of(op, program.layout()),
                parameter_promises: ValuePromises::of_parameters(op, &prototype, program.layout()),
                has_doubtful_result: library_name.is_some() && !result_promises.is_empty(),
                result_promises,
                doubts: Doubts::of(op, &contract, op, program),
                refusal: require_known_attributes(op)
                    .and_then(|()| check_vscale(op, program))
                    .err(),
                halts: library_name.is_some_and(library::halts),
                synchronises: library_name.is_some_and(library::synchronises),
                prototype,
                contract,
            }
        })
    }

    /// Whether a call takes no more than passing or copying the arguments and testing their values.
    pub fn is_plain(&self) -> bool {
        self.doubts.is_none() && self.refusal.is_none()
    }

    /// Applies its return attributes.
    pub fn check_results(&self, cx: &mut OpContext<'_>, results: &mut Values) -> Result<()> {
        if let [result] = &mut results[..] {
            let what = || "the function's result".into();
            self.result_promises.apply(cx, result, what)?;
        }
        Ok(())
    }

    /// The checks on entry that concern no argument.
    fn check_entry(&self, cx: &mut OpContext<'_>, op: Op<'_>) -> Result<()> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        if self.halts {
            termination::require_may_halt(cx, Some(op))?;
        }
        if self.synchronises && cx.memory.is_shared_by_threads() {
            cx.memory.note_effect(Effect::Synchronisation)?;
        }
        Ok(())
    }
}

/// The op that makes a call, if it is one of the LLVM dialect.
#[derive(Clone, Copy, Default)]
pub(super) struct Caller<'a> {
    pub site: Option<&'a CallSite>,
    /// Of what the call promises and its callee does not declare.
    pub doubts: Option<&'a Doubts>,
}

pub(super) fn enter<'p>(
    cx: &mut OpContext<'p>,
    op: Op<'p>,
    mut arguments: Values,
    caller: Caller<'_>,
) -> Step {
    let function = Function::of(op, cx.program())?;
    apply_to_arguments(cx, &function.parameter_promises, &mut arguments)
        .map_err(|stop| stop.with_note(op.id(), "the function is declared here"))?;
    function.check_entry(cx, op)?;
    let mut owned = begin_promises(cx, op, function, &mut arguments, caller)?;
    if !has_body(op) {
        if function.has_doubtful_result {
            expect_result(cx, op);
        }
        // The library runs in the caller's frame.
        if !owned.is_empty() {
            let kept = cx.owned().len();
            cx.then(move |cx, results| {
                cx.release_owned(kept);
                Ok(Flow::Next(results))
            });
        }
        return cx.call_plainly(op, arguments, owned);
    }
    let is_result_awaited = function
        .doubts
        .iter()
        .chain(caller.doubts)
        .any(Doubts::await_result);
    if caller.site.is_some_and(|site| site.tail.is_mandatory) && !is_result_awaited {
        tail::drop_redundant_frame(cx, &mut owned);
    }
    // Besides the variadic arguments, this drops those that `main` or a constructor has no use for.
    arguments.truncate(function.prototype.parameters.len());
    cx.call_plainly(op, arguments, owned)
}

/// Applies the return attributes of a declared function to what the running call gives.
fn expect_result(cx: &mut OpContext<'_>, declaration: Op<'_>) {
    let declaration = declaration.id();
    cx.then(move |cx, mut results| {
        let function = Function::of(cx.program().module().op(declaration), cx.program())?;
        function.check_results(cx, &mut results)?;
        Ok(Flow::Next(results))
    });
}

/// Copies the arguments that are passed in memory, and then starts the checks that last as long as
/// the call. Gives what ends with it.
fn begin_promises(
    cx: &mut OpContext<'_>,
    op: Op<'_>,
    function: &Function,
    arguments: &mut Values,
    caller: Caller<'_>,
) -> Result<Vec<Owned>> {
    let mut owned = Vec::new();
    // LangRef, `byval`: a copy belongs to the caller, so it is older than the callee's promises.
    for (parameter, argument) in function.contract.parameters.iter().zip(&mut *arguments) {
        if let Some(byval) = parameter.byval.as_ref().filter(|_| has_body(op)) {
            byval.pass(cx, argument, &mut owned)?;
        }
    }
    let fixed = function.prototype.parameters.len();
    let is_passed = |index: usize| {
        index < fixed
            || caller
                .site
                .is_none_or(|site| site.contract.parameter(index).byval.is_none())
    };
    let mut watchers = Vec::new();
    let all_doubts = caller.doubts.into_iter().chain(&function.doubts);
    for doubts in all_doubts.clone() {
        doubts.bind_arguments(cx, op, arguments, is_passed, &mut owned)?;
    }
    for doubts in all_doubts {
        watchers.extend(doubts.watcher(cx, arguments));
    }
    if function.prototype.is_variadic && has_body(op) {
        let area = varargs::lay_out(cx, arguments, fixed, caller.site)?;
        owned.push(Owned::Varargs(area));
    }
    for (sight, watcher) in watchers {
        owned.push(Owned::Watcher(cx.memory.watch_thread(sight, watcher)));
    }
    if let Some(site) = caller.site {
        site.watch_callee(cx, &mut owned);
    }
    Ok(owned)
}

/// LangRef, `ret`: returns to the caller. The value must keep the function's return attributes.
pub(super) struct Return {
    pub promises: ValuePromises,
    pub is_forbidden: bool,
}

impl Return {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let function = enclosing_function(*op)?;
        let prototype = Prototype::of_function(function).unwrap_or_default();
        Ok(Self {
            promises: ValuePromises::of_result(function, &prototype),
            is_forbidden: passes_through(function, "noreturn"),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.is_forbidden {
            return Err(Stop::ub(Ub::Attribute, "a `noreturn` function returns"));
        }
        let mut results = cx.consume_all()?;
        if let Some(result) = results.first_mut() {
            let what = || "the function's result".into();
            self.promises.apply(cx, result, what)?;
        }
        Ok(Flow::Return(results))
    }
}
