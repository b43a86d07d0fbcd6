//! An interpreter for inline PTX, after the PTX ISA. It knows no dialect, and calls
//! [`crate::hardware`] for whatever an `nvvm` op can do too.
//!
//! [`text`] reads the statements, and each becomes a rule once. An instruction or a modifier that
//! is not known is `unsupported` when it is reached. A register holds a number of any width, or a
//! pointer with its provenance; an instruction reads as many of its low bits as its type says.

mod blackwell;
mod bulk;
mod compare;
mod convert;
mod instruction;
mod integer;
mod matrices;
mod memory;
mod operands;
mod sync;
mod text;

use std::sync::Arc;

use mliri_ir::Type;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Signal, Wait};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use crate::hardware::matrix::pack;
use crate::hardware::{Then, register_bits};
use instruction::{Action, Instruction};
use operands::Operands;

/// After this many jumps the other threads get a turn, in case the loop waits for one of them.
const JUMPS_IN_A_TURN: u32 = 1 << 12;

/// A piece of assembly. Its registers are its outputs, its inputs, and then those that it declares.
pub(crate) struct Assembly {
    instructions: Vec<Instruction>,
    registers: usize,
    outputs: usize,
    /// The register that each input goes in.
    inputs: Vec<usize>,
}

impl Assembly {
    /// `constraints` are those of LangRef's "Inline Asm Constraint String".
    pub fn new(code: &str, constraints: &str) -> Result<Arc<Self>> {
        let mut outputs = 0;
        let mut input_constraints = Vec::new();
        for constraint in constraints.split(',').map(str::trim) {
            // A clobber names nothing that is a register here.
            if constraint.is_empty() || constraint.starts_with('~') {
                continue;
            }
            if constraint.contains(['*', '+', '!']) {
                return Err(Stop::unsupported(format!(
                    "the constraint `{constraint}` of inline PTX"
                )));
            }
            if constraint.starts_with('=') {
                outputs += 1;
            } else {
                input_constraints.push(constraint);
            }
        }
        let mut inputs = Vec::new();
        for (constraint, own_register) in input_constraints.into_iter().zip(outputs..) {
            // A number ties the input to the register of that output.
            let tied = constraint.parse().ok().filter(|&output| output < outputs);
            inputs.push(tied.unwrap_or(own_register));
        }
        let bound = (0..outputs).chain(inputs.iter().copied()).collect();
        let (statements, registers) = text::read(code, bound)?;
        let instructions = (0..statements.len())
            .map(|index| Instruction::new(&statements, index))
            .collect();
        Ok(Arc::new(Self {
            instructions,
            registers,
            outputs,
            inputs,
        }))
    }

    /// For code that stands for many threads at once, and so must not depend on which of them runs
    /// it.
    pub fn alone(self: Arc<Self>) -> Result<Arc<Self>> {
        if self.instructions.iter().any(Instruction::involves_threads) {
            return Err(Stop::unsupported(
                "PTX that involves other threads or a thread's place in its block, before lowering",
            ));
        }
        Ok(self)
    }

    /// Goes on with the registers of the outputs: see [`as_type`].
    pub fn run(
        self: &Arc<Self>,
        cx: &mut OpContext<'_>,
        inputs: &[Value],
        then: impl Then<Vec<Value>>,
    ) -> Step {
        if inputs.len() != self.inputs.len() {
            let needed = self.inputs.len();
            let given = inputs.len();
            return Err(Stop::invalid(format!(
                "the constraints name {needed} inputs, but there are {given}"
            )));
        }
        let mut registers = vec![Value::from(Number::undef(64)); self.registers];
        for (&register, input) in self.inputs.iter().zip(inputs) {
            registers[register] = as_register(input)?;
        }
        let interpretation = Interpretation {
            assembly: self.clone(),
            registers,
            next: 0,
        };
        interpretation.resume(cx, then)
    }
}

/// What an input's register holds. Of a struct, LLVM prints the register of the first field.
fn as_register(input: &Value) -> Result<Value> {
    match input {
        Value::Tensor(_) => Ok(register_bits(input)?.into()),
        Value::Fields(fields) if !fields.is_empty() => as_register(&fields[0]),
        _ => Ok(input.clone()),
    }
}

/// A value of each type, from the registers of as many outputs.
pub(crate) fn as_types<'t>(
    cx: &mut OpContext<'_>,
    registers: &[Value],
    types: impl ExactSizeIterator<Item = &'t Type>,
) -> Result<Vec<Value>> {
    if registers.len() != types.len() {
        let named = registers.len();
        let needed = types.len();
        return Err(Stop::invalid(format!(
            "the constraints name {named} outputs, but there are {needed}"
        )));
    }
    registers
        .iter()
        .zip(types)
        .map(|(register, ty)| as_type(cx, register, ty))
        .collect()
}

/// The value of type `ty` that a register holds.
pub(crate) fn as_type(cx: &mut OpContext<'_>, register: &Value, ty: &Type) -> Result<Value> {
    if ty.is_address() {
        return operands::as_pointer(cx, register).map(Value::from);
    }
    let extents = ty.static_shape().unwrap_or_default();
    let lanes = extents.into_iter().fold(1, u64::saturating_mul);
    let lane_width = ty.lane().bit_width();
    let Some(width @ ..=128) = lane_width.map(|width| lanes.saturating_mul(width.into())) else {
        return Err(Stop::unsupported(format!(
            "a value of type {ty} in a register of PTX"
        )));
    };
    let bits = register_bits(register)?.extract(0, width as u32);
    if ty.element().is_none() {
        Ok(bits.into())
    } else {
        pack(&[bits], ty)
    }
}

/// One thread's way through a piece of assembly, which may be suspended at an instruction.
#[derive(Clone)]
struct Interpretation {
    assembly: Arc<Assembly>,
    registers: Vec<Value>,
    next: usize,
}

impl Interpretation {
    fn resume(mut self, cx: &mut OpContext<'_>, then: impl Then<Vec<Value>>) -> Step {
        let assembly = self.assembly.clone();
        let mut jumps = 0;
        while let Some(instruction) = assembly.instructions.get(self.next) {
            self.next += 1;
            let operands = Operands::new(&instruction.operands, &self.registers);
            if let Some(guard) = &instruction.guard
                && !operands.holds(cx, guard)?
            {
                continue;
            }
            match &instruction.action {
                Action::Now(rule) => {
                    let results = rule(cx, operands)?;
                    instruction.assign(&mut self.registers, results);
                }
                Action::Blocking(rule) => {
                    let registers = self.registers.clone();
                    cx.then(move |cx, results| {
                        let finished = &self.assembly.instructions[self.next - 1];
                        finished.assign(&mut self.registers, results);
                        self.resume(cx, then)
                    });
                    return rule(cx, Operands::new(&instruction.operands, &registers));
                }
                Action::Jump(target) => {
                    self.next = *target;
                    jumps += 1;
                    cx.count_steps(1);
                    if jumps == JUMPS_IN_A_TURN {
                        cx.then(move |cx, _| self.resume(cx, then));
                        return give_way(cx);
                    }
                }
            }
        }
        self.registers.truncate(assembly.outputs);
        then(cx, self.registers)
    }
}

fn give_way(cx: &mut OpContext<'_>) -> Step {
    if cx.steps() > cx.options().max_steps {
        return Err(Stop::limit(format!(
            "the run reached its limit of {} steps",
            cx.options().max_steps
        )));
    }
    if !cx.is_on_grid() {
        return Flow::done();
    }
    let signal = Signal::named("a loop of PTX", 0);
    let wait = Wait::new(signal, |_| "a loop of inline PTX to end".into());
    cx.wait(wait.or_time_out())
}
