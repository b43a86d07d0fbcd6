//! Emitting the instructions that compute an [`Operation`].

use mliri_ir::{Op, Value};
use smallvec::SmallVec;

use super::Decoder;
use crate::instruction::{Form, Instruction, Operation, Primitive, Role, Slot, padded};
use crate::stop::{Attempt, Declined, decline_unless};

impl<'p> Decoder<'p> {
    /// The op's first result is the operation of its first operands, lane by lane.
    pub fn compute(&mut self, op: Op<'p>, operation: Operation) -> Attempt {
        decline_unless(op.operands().len() >= operation.arity())?;
        if let Some(primitive) = operation.as_primitive()
            && primitive.wide_sides().is_some()
        {
            return self.compute_wide(op, primitive);
        }
        let lanes = self.word_lanes(op.result(0))?;
        let to = self.slot(op.result(0))?;
        let mut operands = SmallVec::<[Slot; 3]>::new();
        for operand in op.operands().take(operation.arity()) {
            decline_unless(self.word_lanes(operand)? == lanes)?;
            operands.push(self.slot(operand)?);
        }
        let operands = padded(&operands);
        let instruction = match operation {
            Operation::Primitive(primitive) => {
                Instruction::computing(primitive, to, operands, lanes, Role::WholeOp)
            }
            Operation::Custom(custom) => {
                let customs = &mut self.tables().customs;
                customs.push(custom);
                Instruction::ComputeCustom {
                    to,
                    operands,
                    custom: customs.len() as u32 - 1,
                    lanes,
                }
            }
        };
        self.emit(instruction);
        Ok(())
    }

    /// One step of an op's work, on one lane. The operands are [`padded`].
    pub fn compute_slot(&mut self, to: Slot, operands: [Slot; 3], primitive: Primitive) {
        self.emit(Instruction::computing(
            primitive,
            to,
            operands,
            1,
            Role::Step,
        ));
    }

    fn compute_wide(&mut self, op: Op<'p>, operation: Primitive) -> Attempt {
        let mut scalar_slot = |value| {
            decline_unless(matches!(
                self.form(value)?,
                Form::Wide | Form::Number { width: 1.. }
            ))?;
            self.slot(value)
        };
        let to = scalar_slot(op.result(0))?;
        let first = scalar_slot(op.operand(0))?;
        let last = scalar_slot(op.operand(operation.arity() - 1))?;
        self.emit(Instruction::ComputeWide {
            to,
            operands: [first, last],
            operation,
        });
        Ok(())
    }

    /// How many lanes the value has, if each is a number in one slot.
    fn word_lanes(&self, value: Value<'p>) -> Attempt<u8> {
        match self.form(value)? {
            Form::Number { width: 1.. } => Ok(1),
            Form::Lanes { len, lane, .. } if matches!(*lane, Form::Number { width: 1.. }) => {
                Ok(len.try_into()?)
            }
            _ => Err(Declined),
        }
    }
}
