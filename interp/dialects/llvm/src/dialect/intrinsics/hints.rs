//! Intrinsics that speak to the optimiser or the debugger, and the traps.

use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Choice;

use super::signature::immediate;
use super::table::{add, add_with_op, alias};

pub(super) fn register(ops: &mut Ops) {
    for name in [
        "dbg.declare",
        "dbg.label",
        "dbg.value",
        "experimental.noalias.scope.decl",
        "prefetch",
        "var.annotation",
    ] {
        ops.inert(&format!("llvm.intr.{name}"));
    }
    alias(ops, "llvm.assume", "b ->", "llvm.intr.assume");
    alias(ops, "llvm.prefetch", "p # # # ->", "llvm.intr.prefetch");
    alias(
        ops,
        "llvm.var.annotation",
        "p p p i p ->",
        "llvm.intr.var.annotation",
    );
    for (name, signature) in [
        ("llvm.donothing", "->"),
        ("llvm.sideeffect", "->"),
        ("llvm.fake.use", "... ->"),
        ("llvm.pcmarker", "i ->"),
        ("llvm.pseudoprobe", "i i i i ->"),
        ("llvm.clear_cache", "p p ->"),
    ] {
        add(ops, name, signature, |_| Flow::done());
    }

    for (name, signature) in [
        ("llvm.expect", "I I -> I"),
        ("llvm.expect.with.probability", "I I f? -> I"),
        ("llvm.ssa.copy", "T -> T"),
        ("llvm.launder.invariant.group", "P -> P"),
        ("llvm.strip.invariant.group", "P -> P"),
        ("llvm.annotation", "I p p i -> I"),
        ("llvm.ptr.annotation", "P p p i p -> P"),
    ] {
        add_with_op(ops, name, signature, first_argument)
            .decode(|d, op| d.copy(op.operand(0), op.result(0)));
    }
    add(ops, "llvm.arithmetic.fence", "F -> F", first_argument);
    add(
        ops,
        "llvm.preserve.union.access.index",
        "P # -> P",
        first_argument,
    );

    add_with_op(ops, "llvm.is.constant", "_ -> b", is_constant);
    // The program must be right with either answer. The plain one is what LLVM lowers them to.
    for (name, signature) in [
        ("llvm.experimental.widenable.condition", "-> b"),
        ("llvm.allow.ubsan.check", "# -> b"),
    ] {
        add(ops, name, signature, |cx| {
            Flow::result(Value::bool(cx.env.chooser.either(
                Choice::Unspecified,
                true,
                false,
            )))
        });
    }
    add(ops, "llvm.experimental.guard", "b ... ->", |cx| {
        if cx.operand(0)?.to_bool("the guard's condition")? {
            return Flow::done();
        }
        Err(Stop::unsupported("deoptimisation after a guard has failed"))
    });

    add_with_op(ops, "llvm.trap", "->", |_| {
        Err(Stop::trap("the program reached `llvm.trap`"))
    });
    add_with_op(ops, "llvm.debugtrap", "->", |_| {
        Err(Stop::trap("the program reached `llvm.debugtrap`"))
    });
    add_with_op(ops, "llvm.ubsantrap", "# ->", |cx| {
        let kind = immediate(cx.op(), 0, "failureKind")?;
        Err(Stop::trap(format!(
            "the program reached `llvm.ubsantrap`, for a check of kind {kind}"
        )))
    });
}

fn first_argument(cx: &mut OpContext<'_>) -> Step {
    Flow::result(cx.operand(0)?)
}

/// LangRef: true for a manifest constant. For most other values it depends on what the optimiser
/// finds out.
fn is_constant(cx: &mut OpContext<'_>) -> Step {
    let source = cx.op().operand(0).defining_op();
    Flow::result(Value::bool(
        match source.map_or("", |source| source.name()) {
            "llvm.mlir.constant" | "llvm.mlir.zero" | "arith.constant" => true,
            "llvm.mlir.addressof" | "llvm.alloca" => false,
            _ if source.is_some_and(|source| source.has_attr("volatile_")) => false,
            _ => cx.env.chooser.either(Choice::Unspecified, false, true),
        },
    ))
}
