//! A body that is a straight line of plain arithmetic, as a list of the values in it.

use mliri_ir::{Block, Op, OpId, Type, ValueId};
use mliri_machine::program::Program;
use mliri_machine::value::Value;
use mliri_semantics::float::{BinaryOp as Float, Format};
use mliri_semantics::int::BinaryOp as Int;
use rustc_hash::FxHashMap;

use super::scalar::{Kind, Scalar};

pub(super) enum Source {
    /// An element of this operand.
    Operand(usize),
    /// A value from outside the op.
    Captured(ValueId),
    Constant(Value),
    /// The index of this loop.
    Index(usize),
    /// The operands are earlier nodes. The first stands in for those that the op lacks.
    Computed(OpId, Scalar, [usize; 3]),
}

pub(super) struct Node {
    pub source: Source,
    /// `None` unless it is a number of at most 64 bits.
    pub width: Option<u32>,
}

#[derive(Default)]
pub(super) struct Dataflow {
    pub nodes: Vec<Node>,
    /// The node that each output gets.
    pub yielded: Vec<usize>,
    by_value: FxHashMap<ValueId, usize>,
}

/// A body that adds the product of two inputs to its one output.
pub(super) struct Products {
    /// Each is an operand, and perhaps a conversion of it.
    pub factors: [(usize, Option<Scalar>); 2],
    pub width: u32,
    pub format: Option<Format>,
}

pub(super) fn word_width(ty: &Type) -> Option<u32> {
    ty.bit_width().filter(|width| (1..=64).contains(width))
}

fn constant(op: Op<'_>, program: &Program) -> Option<Source> {
    program.def(op)?.constant?(op, program)
        .ok()
        .map(Source::Constant)
}

impl Dataflow {
    pub fn of(body: Block<'_>, program: &Program) -> Option<Self> {
        let mut flow = Self::default();
        for op in body.ops() {
            program.def(op)?;
            let operands: Vec<_> = op
                .operands()
                .map(|operand| flow.node_of(operand, body, program))
                .collect();
            let source = match (op.name(), &operands[..]) {
                ("linalg.yield", _) => {
                    flow.yielded = operands;
                    return Some(flow);
                }
                ("linalg.index", _) => Source::Index(op.attr("dim")?.as_u64()? as usize),
                (_, []) => constant(op, program)?,
                (_, [first, ..]) => {
                    let operands =
                        [0, 1, 2].map(|position| *operands.get(position).unwrap_or(first));
                    Source::Computed(op.id(), Scalar::of(op)?, operands)
                }
            };
            flow.add(op.result(0), source);
        }
        None
    }

    fn add(&mut self, value: mliri_ir::Value<'_>, source: Source) -> usize {
        self.by_value.insert(value.id(), self.nodes.len());
        self.nodes.push(Node {
            source,
            width: word_width(value.ty()),
        });
        self.nodes.len() - 1
    }

    fn node_of(&mut self, value: mliri_ir::Value<'_>, body: Block<'_>, program: &Program) -> usize {
        if let Some(&node) = self.by_value.get(&value.id()) {
            return node;
        }
        let argument = body
            .argument_ids()
            .iter()
            .position(|&argument| argument == value.id())
            .map(Source::Operand);
        let source = argument.or_else(|| constant(value.defining_op()?, program));
        self.add(value, source.unwrap_or(Source::Captured(value.id())))
    }

    fn computed(&self, node: usize) -> Option<(Scalar, [usize; 3])> {
        match self.nodes[node].source {
            Source::Computed(_, scalar, operands) if !scalar.has_flags() => {
                Some((scalar, operands))
            }
            _ => None,
        }
    }

    pub fn operand(&self, node: usize) -> Option<usize> {
        if let Source::Operand(operand) = self.nodes[node].source {
            Some(operand)
        } else {
            None
        }
    }

    /// Where the one output's elements come from, if the body does nothing else.
    pub fn moved(&self) -> Option<&Source> {
        match (&self.nodes[..], &self.yielded[..]) {
            ([only], [_]) => Some(&only.source),
            _ => None,
        }
    }

    pub fn products(&self, output: usize) -> Option<Products> {
        let [sum] = self.yielded[..] else { return None };
        let (add, [a, b, _]) = self.computed(sum)?;
        let (_, product) = [(a, b), (b, a)]
            .into_iter()
            .find(|&(summand, _)| self.operand(summand) == Some(output))?;
        let (multiply, [left, right, _]) = self.computed(product)?;
        let format = match (add.kind, multiply.kind) {
            (Kind::Int(Int::Add), Kind::Int(Int::Mul)) => None,
            (Kind::Float(Float::Add, format), Kind::Float(Float::Mul, _)) => Some(format),
            _ => return None,
        };
        let factor = |node| match self.computed(node) {
            Some((
                cast @ Scalar {
                    kind: Kind::Resize(_) | Kind::Convert(..) | Kind::FromInt(..),
                    ..
                },
                [input, ..],
            )) => Some((self.operand(input)?, Some(cast))),
            _ => Some((self.operand(node)?, None)),
        };
        let factors = [factor(left)?, factor(right)?];
        let is_known =
            |node| [sum, product, left, right].contains(&node) || self.operand(node).is_some();
        let is_all = (0..self.nodes.len()).all(is_known)
            && factors.iter().all(|&(operand, _)| operand != output);
        is_all.then_some(Products {
            factors,
            width: self.nodes[sum].width?,
            format,
        })
    }
}
