//! Preparing an op once, to run it many times.
//!
//! An op's `prepare` function reads its operands and attributes by the names in its row, and gives
//! a *plan* of any type. Its `run` function gets that plan on each execution, and looks up nothing.

use std::ops::{Deref, Range};

use mliri_ir::{Attr, DataLayout, Op, Type};

use crate::engine::program::Program;
use crate::stop::{Result, Stop};

/// One operand of the op that a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand(u32);

impl Operand {
    /// Its position among all the operands of the op.
    pub fn position(self) -> usize {
        self.0 as usize
    }
}

/// Consecutive operands of the op that a plan is for, such as its indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operands {
    start: u32,
    end: u32,
}

impl Operands {
    pub(crate) fn at(positions: Range<usize>) -> Self {
        Self {
            start: positions.start as u32,
            end: positions.end as u32,
        }
    }

    pub fn len(self) -> usize {
        self.positions().len()
    }

    pub fn is_empty(self) -> bool {
        self.positions().is_empty()
    }

    pub fn positions(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Operand> + DoubleEndedIterator + Clone {
        (self.start..self.end).map(Operand)
    }

    pub fn get(self, index: usize) -> Option<Operand> {
        self.iter().nth(index)
    }

    /// The first `count` of them, or all if there are fewer, and the rest.
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let middle = self.start + count.min(self.len()) as u32;
        (
            Self {
                end: middle,
                ..self
            },
            Self {
                start: middle,
                ..self
            },
        )
    }

    /// The first `N` of them, so that a pattern can name each.
    pub fn first<const N: usize>(self) -> Result<[Operand; N]> {
        if self.len() < N {
            return Err(Stop::invalid(format!(
                "the op needs {N} operands, and has {}",
                self.len()
            )));
        }
        Ok(std::array::from_fn(|index| {
            Operand(self.start + index as u32)
        }))
    }
}

/// An op that is being prepared.
#[derive(Clone, Copy)]
pub struct OpView<'p> {
    op: Op<'p>,
    program: &'p Program,
}

impl<'p> Deref for OpView<'p> {
    type Target = Op<'p>;

    fn deref(&self) -> &Op<'p> {
        &self.op
    }
}

impl<'p> OpView<'p> {
    pub fn new(op: Op<'p>, program: &'p Program) -> Self {
        Self { op, program }
    }

    pub fn program(self) -> &'p Program {
        self.program
    }

    pub fn layout(self) -> &'p DataLayout {
        self.program.layout()
    }

    /// The operands that the row writes as `name*`.
    pub fn variadic(self, name: &str) -> Result<Operands> {
        let positions = self
            .op
            .operands_named(name)
            .ok_or_else(|| self.lacks("operand", name))?;
        Ok(Operands::at(positions))
    }

    /// The operand that the row writes as `name?`.
    pub fn optional(self, name: &str) -> Result<Option<Operand>> {
        Ok(self.variadic(name)?.get(0))
    }

    /// The operand that the row writes as `name`.
    pub fn named(self, name: &str) -> Result<Operand> {
        self.optional(name)?
            .ok_or_else(|| self.lacks("operand", name))
    }

    /// As [`Self::named`], for each of these names.
    pub fn all_named<const N: usize>(self, names: [&str; N]) -> Result<[Operand; N]> {
        let mut operands = [Operand(0); N];
        for (operand, name) in operands.iter_mut().zip(names) {
            *operand = self.named(name)?;
        }
        Ok(operands)
    }

    /// For a meaning that several dialects share, whose rows name the operands differently.
    pub fn all_operands(self) -> Operands {
        Operands::at(0..self.op.operand_ids().len())
    }

    pub fn value_of(self, operand: Operand) -> mliri_ir::Value<'p> {
        self.op.operand(operand.position())
    }

    pub fn type_of(self, operand: Operand) -> &'p Type {
        self.value_of(operand).ty()
    }

    /// The type of an op's only result, or of its first.
    pub fn result_type(self) -> Result<&'p Type> {
        let first = self.op.results().next();
        first
            .map(|result| result.ty())
            .ok_or_else(|| Stop::invalid("the op needs a result"))
    }

    /// An attribute that the op must have.
    pub fn required(self, name: &str) -> Result<&'p Attr> {
        self.op
            .attr(name)
            .ok_or_else(|| self.lacks("attribute", name))
    }

    #[cold]
    fn lacks(self, kind: &str, name: &str) -> Stop {
        Stop::invalid(format!("`{}` needs the {kind} `{name}`", self.op.name()))
    }
}
