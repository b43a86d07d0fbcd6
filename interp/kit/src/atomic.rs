//! What an atomic read-modify-write stores, after LangRef's `atomicrmw`.

use mliri_ir::{Op, Type};
use mliri_machine::OpContext;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{AtomicUpdate, Form, Instruction, Primitive, Slot};
use mliri_machine::stop::{Attempt, Declined, Result, decline_unless};
use mliri_machine::threads::Atomic;
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::float::{FastMath, Format};
use mliri_semantics::int::{self, BinaryOp as Int, Flags, Predicate};
use mliri_semantics::{Env, Number, select};

use crate::combining::Combiner;
use crate::lanewise::map_numbers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Combine(Combiner),
    Nand,
    /// `uinc_wrap`, and PTX's `inc`.
    IncrementWrapping,
    /// `udec_wrap`, and PTX's `dec`.
    DecrementWrapping,
    /// `usub_cond`.
    SubtractIfEnough,
}

impl Update {
    /// The value to store. `format` is that of the operands, if they are floats.
    pub fn apply(
        self,
        format: Option<Format>,
        old: &Number,
        operand: &Number,
        env: &mut Env,
    ) -> Result<Number> {
        let literal = |value| Number::from_i64(old.width(), value);
        let compute = |op, lhs: &Number, rhs: &Number, env: &mut Env| {
            int::binary(op, Flags::NONE, lhs, rhs, env)
        };
        match self {
            Self::Combine(combiner) => combiner.apply(format, old, operand, env),
            Self::Nand => {
                let both = compute(Int::And, old, operand, env)?;
                Ok(compute(Int::Xor, &both, &literal(-1), env)?)
            }
            Self::IncrementWrapping => {
                let next = compute(Int::Add, old, &literal(1), env)?;
                let wraps = int::compare(Predicate::Uge, old, operand, env);
                Ok(select(&wraps, &literal(0), &next))
            }
            Self::DecrementWrapping => {
                // Below 0 lies the greatest number, which is no less than the operand.
                let next = compute(Int::Sub, old, &literal(1), env)?;
                let wraps = int::compare(Predicate::Uge, &next, operand, env);
                Ok(select(&wraps, operand, &next))
            }
            Self::SubtractIfEnough => {
                let rest = compute(Int::Sub, old, operand, env)?;
                let is_enough = int::compare(Predicate::Uge, old, operand, env);
                Ok(select(&is_enough, &rest, old))
            }
        }
    }

    /// Emits the instruction for an op whose result is the old value.
    pub fn decode<'p>(
        self,
        decoder: &mut Decoder<'p>,
        op: Op<'p>,
        [pointer, operand]: [Slot; 2],
        atomic: Atomic,
    ) -> Attempt {
        let result = op.result(0);
        let Self::Combine(combiner) = self else {
            return Err(Declined);
        };
        let Form::Number {
            width: width @ (32 | 64),
        } = decoder.form(result)?
        else {
            return Err(Declined);
        };
        let operation = match (combiner, result.ty().float_format()) {
            (Combiner::Assign, _) => None,
            (Combiner::Int(op), None) => Some(Primitive::Int {
                op,
                width,
                flags: Flags::NONE,
            }),
            (Combiner::Float(op), Some(format)) => Some(Primitive::Float {
                op,
                format,
                flags: FastMath::NONE,
            }),
            _ => return Err(Declined),
        };
        let size = (width / 8) as u8;
        let is_used = decoder.users(result).next().is_some();
        let to = if is_used {
            Some(decoder.slot(result)?)
        } else {
            None
        };
        decline_unless(atomic.align <= Some(size.into()))?;
        let index = decoder.tables().updates.len() as u32;
        decoder.tables().updates.push(AtomicUpdate {
            to,
            pointer,
            operand,
            size,
            operation,
            atomic,
        });
        decoder.emit(Instruction::Update(index));
        Ok(())
    }

    /// Updates a number, a pointer or a vector in memory. Gives its old value.
    pub fn perform(
        self,
        cx: &mut OpContext<'_>,
        pointer: Pointer,
        operand: &Value,
        ty: &Type,
        atomic: Atomic,
    ) -> Result<Value> {
        cx.atomic_update(pointer, ty, atomic, |old, env| match self {
            Self::Combine(Combiner::Assign) => Ok(operand.clone()),
            _ => map_numbers([old, operand], |[old, operand]| {
                self.apply(ty.lane().float_format(), old, operand, env)
            }),
        })
    }
}
