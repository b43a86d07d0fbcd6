//! Entry points that are register machines, as shaders are.

use mliri_ir::{Op, OpId, Type, TypeKind};
use mliri_semantics::{Number, Word};

use super::{Call, Machine, OpContext, Step};
use crate::engine::lockstep::{Onward, Role, View};
use crate::engine::program::{Program, Tier};
use crate::geometry::Launch;
use crate::instruction::Slot;
use crate::stop::Result;
use crate::value::{Tensor, Value, Values};

/// A symbol whose body is one block with no SSA values to speak of. Its ops keep their state in
/// registers, which lie in its frame, and jump by position. It is decoded alike on both tiers, to
/// one instruction for each op.
pub struct RegisterCode {
    /// Also says why it cannot run.
    pub interface: fn(Op<'_>) -> Result<Interface>,
    /// How many words its registers take.
    pub registers: fn(Op<'_>) -> u32,
    /// Runs it as the entry point, with a value for each binding.
    pub dispatch: for<'p> fn(&mut OpContext<'p>, Op<'p>, Values, Option<Launch>) -> Step,
    pub places: fn(&Program, Op<'_>, Selection) -> Option<Vec<RegisterPlace>>,
    /// Of the op at a position.
    pub role: fn(&OpContext<'_>, u32) -> Role,
    /// Runs the running op for an active set in lockstep, or declines.
    pub run_together: for<'a> fn(&'a mut OpContext<'_>, View<'a>) -> Option<Onward>,
}

/// Which registers an observer wants.
#[derive(Clone, Copy)]
pub enum Selection {
    All,
    ReadBy(OpId),
    WrittenBy(OpId),
}

/// Where a register lies: a vector of integers, with one lane in each word from `first` on.
pub struct RegisterPlace {
    pub name: String,
    pub first: u32,
    pub shape: Vec<usize>,
    pub width: u32,
}

/// A register and what it holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Register {
    pub name: String,
    pub value: Value,
    pub ty: Type,
}

pub struct Interface {
    pub bindings: Vec<Binding>,
    pub results: Vec<Type>,
}

/// A parameter that is given by name, such as a shader's `u0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub name: String,
    pub ty: Type,
    /// The literal to pass if nothing is given.
    pub default: &'static str,
}

/// For the ops of a [`RegisterCode`] symbol.
impl OpContext<'_> {
    /// They hold nothing of use at first.
    #[inline]
    pub fn registers(&mut self) -> &mut [Word] {
        let first = self.thread.frame.slots + self.thread.frame.code.first_register;
        let end = self.thread.slots_used();
        &mut self.thread.slots[first as usize..end]
    }

    /// In the frame, which in lockstep is small enough for every register to have a slot's number.
    pub fn first_register(&self) -> Slot {
        self.thread.frame.code.first_register as Slot
    }

    /// Of the running op in its block.
    #[inline]
    pub fn op_position(&self) -> u32 {
        self.thread.frame.pc
    }

    /// On the block tier, makes the op at this position the running one, unless the run has to
    /// pause first. The op has no results, and the caller runs it.
    #[inline]
    pub fn try_to_run_at(&mut self, position: u32) -> bool {
        let may = self.program.tier == Tier::Block && self.steps < self.pause_at;
        if may {
            (self.thread.frame.pc, self.steps) = (position, self.steps + 1);
            self.attend();
        }
        may
    }

    /// Whether an op may take a quick path that makes the plain choice without asking.
    #[inline]
    pub fn takes_shortcuts(&self) -> bool {
        self.program.tier == Tier::Block && self.takes_plain_choices()
    }

    /// When the running op ends, the one after this position is next.
    #[inline]
    pub fn continue_after(&mut self, position: u32) {
        self.thread.frame.pc = position;
    }
}

impl Machine<'_> {
    /// Those of a shader, once its first op has run. A function has none.
    pub fn registers_in(&self, call: Call) -> Vec<Register> {
        self.show_registers(call, Selection::All)
            .unwrap_or_default()
    }
}

impl OpContext<'_> {
    pub(super) fn show_registers(&self, call: Call, selection: Selection) -> Option<Vec<Register>> {
        let function = self.program.module().op(call.function);
        let register_code = self.program.def(function)?.register_code?;
        let context = self.context_of(call.activation.thread)?;
        let frame = Some(&context.frame)
            .filter(|frame| frame.code.function == call.function && frame.pc > 0)?;
        let words = &context.slots[(frame.slots + frame.code.first_register) as usize..];
        let show = |RegisterPlace {
                        name,
                        first,
                        shape,
                        width,
                    }| {
            let value = Tensor::from_fn(&shape, |lane| {
                Ok(Number::from_word(width, words[first as usize + lane]).into())
            });
            let scalable = vec![false; shape.len()];
            let shape = shape.into_iter().map(|extent| extent as u64).collect();
            let ty = Type::new(TypeKind::Vector {
                shape,
                scalable,
                element: Type::integer(width),
            });
            Some(Register {
                name,
                value: value.ok()?.into(),
                ty,
            })
        };
        (register_code.places)(self.program, function, selection)?
            .into_iter()
            .map(show)
            .collect()
    }
}
