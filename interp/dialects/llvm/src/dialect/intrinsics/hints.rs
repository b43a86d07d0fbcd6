//! Intrinsics that speak to the optimiser or the debugger, and the traps.

use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Declined, Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Choice;

use super::{Call, call_only, with_op};
use crate::dialect::calls::require_may_halt;
use crate::dialect::operands::leading_operands;

pub(super) fn register(ops: &mut Ops) {
    register_inert(ops);
    register_identities(ops);
    register_questions(ops);
    register_traps(ops);
}

/// These have no effect that a program can observe.
fn register_inert(ops: &mut Ops) {
    for name in [
        "dbg.declare",
        "dbg.label",
        "dbg.value",
        "prefetch",
        "var.annotation",
    ] {
        ops.inert(&format!("llvm.intr.{name}"));
    }
    call_only("llvm.prefetch", "p # # # ->").same_as(ops, "llvm.intr.prefetch");
    call_only("llvm.var.annotation", "p p p i p ->").same_as(ops, "llvm.intr.var.annotation");
    for (name, signature) in [
        ("llvm.donothing", "->"),
        ("llvm.sideeffect", "->"),
        ("llvm.pcmarker", "i ->"),
        ("llvm.pseudoprobe", "i i i i ->"),
        ("llvm.clear_cache", "p p ->"),
    ] {
        call_only(name, signature).inert(ops);
    }
    with_op("llvm.fake.use", "... ->").inert(ops);
    with_op("llvm.coro.dead", "p ->").inert(ops);
    // Only intrinsics take metadata, and none that runs looks at the value.
    ops.add("llvm.mlir.metadata_as_value", |_| {
        Flow::result(Value::from_opaque(()))
    });
}

/// These give their first argument.
fn register_identities(ops: &mut Ops) {
    for (name, signature) in [
        ("llvm.expect", "I I -> I"),
        ("llvm.expect.with.probability", "I I f? -> I"),
        ("llvm.ssa.copy", "T -> T"),
        ("llvm.launder.invariant.group", "P -> P"),
        ("llvm.strip.invariant.group", "P -> P"),
        ("llvm.annotation", "I p p i -> I"),
        ("llvm.ptr.annotation", "P p p i p -> P"),
    ] {
        with_op(name, signature)
            .define_on(ops, identity)
            .decode(|decoder, op| {
                let [value] = leading_operands(op).ok_or(Declined)?;
                decoder.copy(value, op.result(0))
            });
    }
    with_op("llvm.arithmetic.fence", "F -> F").define_on(ops, identity);
    call_only("llvm.preserve.union.access.index", "P # -> P").define_on(ops, identity);
}

fn identity([value]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    Flow::result(cx.read(value)?)
}

/// These ask what the optimiser has found out or decided.
fn register_questions(ops: &mut Ops) {
    with_op("llvm.is.constant", "_ -> b").define(ops, Constness::of, is_constant);
    call_only("llvm.experimental.widenable.condition", "-> b").define_on(ops, either_answer);
    call_only("llvm.allow.ubsan.check", "# -> b").define_on(ops, either_answer);
    call_only("llvm.experimental.guard", "b ... ->").define_on(ops, guard);
}

/// What every compiler can tell of the argument of `llvm.is.constant`.
enum Constness {
    Manifest,
    Never,
    UpToTheOptimiser,
}

impl Constness {
    fn of(call: &mut Call<'_>) -> Result<Self> {
        let argument = call.argument()?;
        let Some(source) = call.value_of(argument).defining_op() else {
            return Ok(Self::UpToTheOptimiser);
        };
        Ok(match source.name() {
            "llvm.mlir.constant" | "llvm.mlir.zero" | "arith.constant" => Self::Manifest,
            "llvm.mlir.addressof" | "llvm.alloca" => Self::Never,
            _ if source.has_attr("volatile_") => Self::Never,
            _ => Self::UpToTheOptimiser,
        })
    }
}

/// LangRef, `llvm.is.constant`: true for a manifest constant. For most other values the answer
/// depends on what the optimiser finds out.
fn is_constant(constness: &Constness, cx: &mut OpContext<'_>) -> Step {
    let answer = match constness {
        Constness::Manifest => true,
        Constness::Never => false,
        Constness::UpToTheOptimiser => cx.env.chooser.either(Choice::Unspecified, false, true),
    };
    Flow::result(Value::bool(answer))
}

/// The program must be right with either answer. The plain one is true, which LLVM lowers these to.
fn either_answer([]: [Operand; 0], cx: &mut OpContext<'_>) -> Step {
    let answer = cx.env.chooser.either(Choice::Unspecified, true, false);
    Flow::result(Value::bool(answer))
}

/// LangRef, `llvm.experimental.guard`: a false condition deoptimises, which needs a language
/// runtime.
fn guard([condition]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    if cx.read(condition)?.to_bool("the guard's condition")? {
        return Flow::done();
    }
    Err(Stop::unsupported("deoptimisation after a guard has failed"))
}

fn register_traps(ops: &mut Ops) {
    for name in ["llvm.trap", "llvm.debugtrap"] {
        with_op(name, "->").define_on(ops, move |[], cx| {
            require_may_halt(cx, None)?;
            Err(Stop::trap(format!("the program reached `{name}`")))
        });
    }
    with_op("llvm.ubsantrap", "# ->").define(
        ops,
        |call| call.immediate("failureKind"),
        |kind, cx| {
            require_may_halt(cx, None)?;
            Err(Stop::trap(format!(
                "the program reached `llvm.ubsantrap`, for a check of kind {kind}"
            )))
        },
    );
}
