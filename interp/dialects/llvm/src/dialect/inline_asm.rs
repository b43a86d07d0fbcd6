//! Inline assembly. Unless the GPU dialects claim it as PTX, it must have no instructions, as when
//! a program only hides a value or an access from the optimiser.

use mliri_ir::{Op, Type, TypeKind};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.inline_asm", run)
        .partial("any instructions of a CPU");
}

/// For each output in a register, the operand that is tied to it.
struct Ties(Vec<usize>);

/// LangRef, "Inline Asm Constraint String": an input that is a number shares the register of that
/// output. An output that is indirect takes an operand, its address, and gives no result.
fn ties(op: Op<'_>) -> Result<Ties> {
    let text = |name| op.attr(name).and_then(|attr| attr.as_str());
    if !text("asm_string").is_some_and(|code| code.trim().is_empty()) {
        return Err(Stop::unsupported("inline assembly that is not empty"));
    }
    let constraints: Vec<_> = text("constraints")
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .collect();
    let gives_result = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
    let operands = constraints
        .iter()
        .filter(|constraint| !gives_result(constraint) && !constraint.starts_with(['~', '!']));
    let outputs = constraints
        .iter()
        .enumerate()
        .filter(|(_, constraint)| gives_result(constraint));
    let tied = outputs.map(|(output, _)| {
        operands
            .clone()
            .position(|constraint| constraint.parse() == Ok(output))
    });
    let tied: Option<Vec<_>> = tied.collect();
    let has_types = |tied: &Vec<usize>| {
        let types = tied
            .iter()
            .map(|&operand| op.operands().nth(operand).map(|operand| operand.ty()));
        types.eq(output_types(op, tied.len()).iter().map(Some))
    };
    let arbitrary = || {
        Stop::unsupported(
            "empty inline assembly with an output that no input of its type is tied to",
        )
    };
    tied.filter(has_types).map(Ties).ok_or_else(arbitrary)
}

/// Whether it has no instructions, and only passes operands on.
pub fn has_no_effect(op: Op<'_>) -> bool {
    ties(op).is_ok()
}

/// The types of its `count` outputs.
pub fn output_types(op: Op<'_>, count: usize) -> &[Type] {
    match op.results().next().map(|result| result.ty()) {
        None => &[],
        Some(ty) if matches!(ty.kind(), TypeKind::Dialect(_)) => &[],
        Some(ty) if count == 1 => std::slice::from_ref(ty),
        Some(ty) => ty.fields().unwrap_or(std::slice::from_ref(ty)),
    }
}

fn run(cx: &mut OpContext<'_>) -> Step {
    match cx.cached(ties)?.0[..] {
        // The importer gives a statement a result of type `void`.
        [] => Flow::results(cx.op().results().map(|_| Value::from_opaque(()))),
        [only] => Flow::result(cx.operand(only)?),
        ref several => Flow::result(Value::from_fields(
            several
                .iter()
                .map(|&at| cx.operand(at))
                .collect::<Result<_>>()?,
        )),
    }
}
