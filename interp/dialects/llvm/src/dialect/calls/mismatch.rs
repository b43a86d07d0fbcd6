//! Calls whose types differ from the callee's. LangRef makes a significant mismatch undefined and
//! leaves the rest to the target, so what x86-64 passes in the same register is accepted, with a
//! warning.

use mliri_ir::{Op, Type, TypeKind};
use mliri_kit::conversion::cross_conventions;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext};
use mliri_semantics::Number;

use super::prototype::Prototype;

/// Makes the running call fit the function, or reports that it cannot.
pub(super) fn reconcile(
    cx: &mut OpContext<'_>,
    call: &Prototype,
    function: Op<'_>,
    arguments: &mut Values,
) -> Result<()> {
    let program = cx.program();
    let declared = program.cached(function, || Prototype::of_function(function))?;
    let Some(declared) = declared.as_ref().filter(|declared| !declared.accepts(call)) else {
        return Ok(());
    };
    if function.name() == "func.func" {
        let given = Vec::from_iter(&call.parameters);
        return cross_conventions(cx, function, &given, arguments);
    }
    let name = function.symbol_name().unwrap_or_default();
    if is_noop_coroutine(name) && call.result.is_none() {
        arguments.clear();
        return Ok(());
    }
    let mismatch = Mismatch {
        call,
        declared,
        function,
        name,
    };
    mismatch.check_convention()?;
    mismatch.fit_count(cx, arguments)?;
    mismatch.fit_arguments(cx, arguments)?;
    mismatch.fit_result(cx)
}

/// libstdc++ fills the frame of `std::noop_coroutine()` with an empty `void ()` of the C
/// convention, and LLVM calls what a frame holds as a `fastcc void (ptr)`. The program has no part
/// in that.
fn is_noop_coroutine(name: &str) -> bool {
    name.starts_with("_ZNSt") && name.ends_with("7__frame22__dummy_resume_destroyEv")
}

/// A call, and a function that it does not match.
struct Mismatch<'a> {
    call: &'a Prototype,
    declared: &'a Prototype,
    function: Op<'a>,
    name: &'a str,
}

impl Mismatch<'_> {
    fn fault(&self, message: String) -> Stop {
        let note = format!("`{}` is declared here", self.name);
        Stop::ub(Ub::CallMismatch, message).with_note(self.function.id(), note)
    }

    /// Two types that share a register are worth a warning, and any others are undefined.
    fn report(&self, cx: &mut OpContext<'_>, types: [&Type; 2], message: String) -> Result<()> {
        if types.into_iter().all(is_in_general_register) {
            cx.warn(self.fault(message))
        } else {
            Err(self.fault(message))
        }
    }

    fn check_convention(&self) -> Result<()> {
        let name = self.name;
        let used = &self.call.convention;
        let declared = &self.declared.convention;
        if used == declared {
            return Ok(());
        }
        Err(self.fault(format!(
            "the call uses the convention `{used}`, but `{name}` has `{declared}`"
        )))
    }

    /// A missing argument is undefined. One too many does no harm, and is dropped.
    fn fit_count(&self, cx: &mut OpContext<'_>, arguments: &mut Values) -> Result<()> {
        let name = self.name;
        let given = arguments.len();
        let taken = self.declared.parameters.len();
        let fault = || {
            self.fault(format!(
                "the call passes {given} arguments, but `{name}` takes {taken}"
            ))
        };
        if given < taken {
            return Err(fault());
        }
        if given > taken && !self.declared.is_variadic {
            cx.warn(fault())?;
            arguments.truncate(taken);
        }
        Ok(())
    }

    fn fit_arguments(&self, cx: &mut OpContext<'_>, arguments: &mut Values) -> Result<()> {
        let name = self.name;
        let types = self.call.parameters.iter().zip(&self.declared.parameters);
        for (index, (given, taken)) in types.enumerate() {
            if is_alike(given, taken) {
                continue;
            }
            let ordinal = index + 1;
            let message =
                format!("argument {ordinal} has the type {given}, but `{name}` takes {taken}");
            self.report(cx, [given, taken], message)?;
            arguments[index] = reinterpret(cx, arguments[index].clone(), taken);
        }
        Ok(())
    }

    fn fit_result(&self, cx: &mut OpContext<'_>) -> Result<()> {
        let name = self.name;
        match (&self.call.result, &self.declared.result) {
            (None, _) => cx.then(|_, _| Flow::done()),
            (Some(expected), Some(returned)) if is_alike(expected, returned) => {}
            (Some(expected), Some(returned)) => {
                let message =
                    format!("the call expects {expected}, but `{name}` returns {returned}");
                self.report(cx, [expected, returned], message)?;
                cx.then(|cx, results| {
                    let ty = cx.result_type(0);
                    Flow::results(results.into_iter().map(|value| reinterpret(cx, value, ty)))
                });
            }
            // C calls a function that has no prototype as if it returned `int`.
            (Some(expected), None) => {
                if *cx.prepared(|call| Ok(ResultUse::of(*call)))? == ResultUse::Used {
                    return Err(self.fault(format!(
                        "the call expects {expected}, but `{name}` returns nothing"
                    )));
                }
                cx.then(|cx, _| {
                    Flow::result(Value::filled(cx.result_type(0), Fill::Undef, cx.layout())?)
                });
            }
        }
        Ok(())
    }
}

fn is_in_general_register(ty: &Type) -> bool {
    ty.is_pointer() || matches!(ty.kind(), TypeKind::Integer { width: ..=64, .. })
}

/// Whether two types differ at most in the names of structs.
fn is_alike(one: &Type, other: &Type) -> bool {
    match (one.kind(), other.kind()) {
        _ if one == other => true,
        (TypeKind::Struct(_), TypeKind::Struct(_)) => one.fields() == other.fields(),
        _ => false,
    }
}

/// What a register that holds the value reads as at another type. Bits that were not written are
/// undef.
fn reinterpret(cx: &mut OpContext<'_>, value: Value, to: &Type) -> Value {
    let width = to.bit_width().unwrap_or(64);
    let written = match value {
        Value::Pointer(pointer) if !to.is_pointer() => Number::from_word(64, pointer.to_bits()),
        Value::Number(number) if to.is_pointer() || number.width() != width => number,
        same => return same,
    };
    let read = match width.checked_sub(written.width()) {
        Some(missing @ 1..) => written.concat(&Number::undef(missing)),
        _ => written.extract(0, width),
    };
    match read.word().filter(|_| to.is_pointer()) {
        Some(address) => cx.memory.pointer_from_bits(address).into(),
        None => read.into(),
    }
}

#[derive(PartialEq, Eq)]
enum ResultUse {
    Used,
    Unused,
}

impl ResultUse {
    fn of(call: Op<'_>) -> Self {
        let blocks = call.block().into_iter().flat_map(|it| it.region().blocks());
        let ops = blocks.flat_map(|block| block.ops());
        let mut operands = ops.flat_map(|op| op.operand_ids());
        if operands.any(|operand| call.result_ids().contains(operand)) {
            Self::Used
        } else {
            Self::Unused
        }
    }
}
