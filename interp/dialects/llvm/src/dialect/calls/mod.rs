//! Calls, what their attributes promise, and the other ways in which control leaves a block.

mod assume;
mod contract;
mod decode;
mod footprint;
mod function;
mod indirect;
mod promises;
mod signature;
mod varargs;
mod watchers;

use std::sync::Arc;

use mliri_ir::Op;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::program::has_body;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Owned, Step};
use rustc_hash::FxHashMap;

pub(crate) use contract::passes_through;
use contract::{Contract, Site};
use function::Function;
pub(super) use promises::checked_dereferenceable;
use watchers::Doubts;

pub(super) fn register(ops: &mut Ops) {
    ops.inert("llvm.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(|cx, function, arguments| {
            function::enter(cx, function, arguments, None, Vec::new())
        });
    ops.add("llvm.call", call)
        .returns_twice(|op| returns_twice(op) || super::coroutines::starts_coroutine(op));
    ops.add("llvm.invoke", call).returns_twice(returns_twice);
    ops.add("llvm.return", function::leave);
    assume::register(ops);
    indirect::register(ops);
    varargs::register(ops);
    decode::register(ops);
}

/// A virtual function of a class of the runtime library. It gives the results of the running call.
type Method = Arc<dyn Fn(&mut OpContext<'_>, &[Value]) -> Result<Values> + Send + Sync>;

/// By address. No op defines them, so the machine does not know them as functions.
#[derive(Clone, Default)]
struct LibraryMethods(FxHashMap<u64, Method>);

pub(crate) fn add_library_method(cx: &mut OpContext<'_>, at: Pointer, method: Method) {
    cx.state::<LibraryMethods>().0.insert(at.address(), method);
}

fn library_method(cx: &mut OpContext<'_>, pointer: Pointer) -> Option<Method> {
    let method = cx.state::<LibraryMethods>().0.get(&pointer.address());
    method.filter(|_| pointer.is_defined()).cloned()
}

fn returns_twice(call: Op<'_>) -> bool {
    let is_setjmp = |callee: Op<'_>| {
        callee
            .symbol_name()
            .is_some_and(|name| name.ends_with("setjmp"))
    };
    call.resolve_attr("callee")
        .is_some_and(|callee| is_setjmp(callee) || passes_through(callee, "returns_twice"))
}

fn call(cx: &mut OpContext<'_>) -> Step {
    let site = Site::running(cx)?;
    let callee = match site.callee {
        Some(callee) => cx.program().module().op(callee),
        None => {
            let pointer = cx.operand(0)?.pointer()?;
            match cx.function_at(pointer) {
                Ok(callee) => callee,
                Err(stop) => {
                    let method = library_method(cx, pointer).ok_or(stop)?;
                    let results = method(cx, &cx.operands(site.arguments.clone())?)?;
                    return Ok(normal_return(cx, results));
                }
            }
        }
    };
    let mut arguments = cx.take_range(site.arguments.clone())?;
    if !site.flags.is_empty() {
        for (argument, index) in arguments.iter_mut().zip(site.arguments.clone()) {
            promises::apply_fastmath(cx, site.flags, argument, cx.operand_type(index))?;
        }
    }
    function::apply_promises(cx, &site.promises, &mut arguments)?;
    if site.is_invoke || site.checks_result() {
        cx.then(|cx, results| {
            let results = Site::running(cx)?.checked_results(cx, results)?;
            Ok(normal_return(cx, results))
        });
    }
    if site.agrees && callee.name() == "llvm.func" {
        return function::enter(cx, callee, arguments, Some(cx.op()), Vec::new());
    }
    call_any(cx, callee, arguments)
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

/// Whether the attributes of a call, or of a function, let it write `errno`.
pub(crate) fn may_set_errno(op: Op<'_>) -> bool {
    let effects = contract::Effects::of(op);
    effects.runtime.or(effects.other).write
}

/// The running call, to a symbol that may differ from it in any way.
fn call_any<'p>(cx: &mut OpContext<'p>, callee: Op<'p>, mut arguments: Values) -> Step {
    if indirect::stands_for_another(callee) {
        return indirect::with_target(cx, callee, |cx, target| {
            call_any(cx, cx.program().module().op(target), arguments)
        });
    }
    let call = cx.op();
    let promised = &Site::running(cx)?.contract;
    if !signature::is_same(call, callee) {
        signature::reconcile(cx, callee, &mut arguments)?;
    }
    if callee.name() != "llvm.func" || cx.program().def(callee).is_none() {
        return cx.call(callee, arguments);
    }
    let declared = &Function::of(callee, cx.program())?.contract;
    let mut owned = Vec::new();
    if promised.exceeds(declared) {
        enforce_beyond(cx, (promised, declared), callee, &mut arguments, &mut owned)?;
    }
    function::enter(cx, callee, arguments, Some(call), owned)
}

/// Sets up the checks for what the running call promises and its callee does not declare.
fn enforce_beyond(
    cx: &mut OpContext<'_>,
    (promised, declared): (&Contract, &Contract),
    callee: Op<'_>,
    arguments: &mut Values,
    owned: &mut Vec<Owned>,
) -> Result<()> {
    if promised.noreturn {
        cx.then(|_, _| Err(Stop::ub(Ub::Attribute, "a `noreturn` call returns")));
    }
    function::expect_returned(
        cx,
        promised
            .parameters
            .iter()
            .position(|parameter| parameter.returned)
            .and_then(|at| arguments.get(at)),
    );
    if !has_body(callee) {
        return Ok(());
    }
    let start = cx.memory.now();
    let fixed = signature::parameter_types(callee).len();
    for (index, argument) in arguments.iter_mut().enumerate().take(fixed) {
        if let (Some(byval), None) = (
            &promised.parameter(index).byval,
            &declared.parameter(index).byval,
        ) {
            function::pass_by_value(cx, argument, byval, owned)?;
        }
    }
    // The callee makes its copies under these watchers, which would take them for accesses by its
    // body.
    let copies = promised
        .parameters
        .iter()
        .chain(&declared.parameters)
        .any(|parameter| parameter.byval.is_some());
    if cx.memory.watches_promises() && !copies {
        let doubts = Doubts::of(promised, callee, || {
            function::footprint(callee, cx.program())
        });
        doubts.watch(cx, cx.op().id(), start, arguments, owned);
    }
    Ok(())
}
