//! Inline assembly. Unless the GPU dialects claim it as PTX, it must have no instructions, as when
//! a program only hides a value or an access from the optimiser.

use mliri_ir::{Attr, Op, Type, TypeKind};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "llvm.inline_asm",
        EmptyAssembly::prepare,
        EmptyAssembly::run,
    )
    .partial("any instructions of a CPU");
}

/// Assembly with no instructions leaves each output's register as its tied input set it.
struct EmptyAssembly {
    /// For each output in a register, the operand that is tied to it.
    tied_inputs: Vec<Operand>,
}

impl EmptyAssembly {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let arguments = op.variadic("arguments")?;
        let positions = tied_inputs(*op)?.into_iter();
        Ok(Self {
            tied_inputs: positions.filter_map(|at| arguments.get(at)).collect(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self.tied_inputs[..] {
            // The importer gives a statement a result of type `void`.
            [] => Flow::results(cx.op().results().map(|_| Value::from_opaque(()))),
            [only] => Flow::result(cx.read(only)?),
            ref several => {
                let fields = several.iter().map(|&input| cx.read(input));
                Flow::result(Value::from_fields(fields.collect::<Result<_>>()?))
            }
        }
    }
}

/// For each output in a register, the position of the operand that is tied to it.
fn tied_inputs(op: Op<'_>) -> Result<Vec<usize>> {
    let code = op.attr("asm_string").and_then(Attr::as_str);
    if !code.is_some_and(|code| code.trim().is_empty()) {
        return Err(Stop::unsupported("inline assembly that is not empty"));
    }
    let constraints = op.attr("constraints").and_then(Attr::as_str);
    let has_output_types = |tied: &Vec<usize>| {
        let input_type = |&position: &usize| Some(op.operands().nth(position)?.ty());
        let outputs = output_types(op, tied.len());
        tied.iter().map(input_type).eq(outputs.iter().map(Some))
    };
    let arbitrary = "empty inline assembly with an output that no input of its type is tied to";
    find_ties(constraints.unwrap_or_default())
        .filter(has_output_types)
        .ok_or_else(|| Stop::unsupported(arbitrary))
}

/// LangRef, "Inline Asm Constraint String": an input that is a number shares the register of that
/// output. An output that is indirect takes an operand, its address, and gives no result.
fn find_ties(constraints: &str) -> Option<Vec<usize>> {
    let mut outputs = Vec::new();
    let mut inputs = Vec::new();
    for (number, constraint) in constraints.split(',').map(str::trim).enumerate() {
        let is_clobber_or_label = constraint.starts_with(['~', '!']);
        if constraint.starts_with('=') && !constraint.contains('*') {
            outputs.push(number);
        } else if !is_clobber_or_label {
            inputs.push(constraint);
        }
    }
    // An input that is tied to an indirect output would be stored there.
    let mut ties = inputs.iter().filter_map(|input| input.parse().ok());
    require(ties.all(|output| outputs.contains(&output)))?;
    let tied_to = |output| inputs.iter().position(|input| input.parse() == Ok(output));
    outputs.into_iter().map(tied_to).collect()
}

/// Whether the assembly has no instructions, and only passes operands on.
pub fn has_no_effect(op: Op<'_>) -> bool {
    tied_inputs(op).is_ok()
}

/// The types of the op's `count` outputs. Several are the fields of one struct.
pub fn output_types(op: Op<'_>, count: usize) -> &[Type] {
    match op.results().next().map(|result| result.ty()) {
        None => &[],
        Some(void) if matches!(void.kind(), TypeKind::Dialect(_)) => &[],
        Some(ty) if count == 1 => std::slice::from_ref(ty),
        Some(ty) => ty.fields().unwrap_or(std::slice::from_ref(ty)),
    }
}
