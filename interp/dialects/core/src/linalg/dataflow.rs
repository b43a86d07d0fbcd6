//! A body that is a straight line of scalar ops, as a list of the values in it.
//!
//! Any op that declares an [`Operation`] may be in such a body, so no op is named here.

use mliri_ir::{Block, Op, OpId, Type, ValueId};
use mliri_kit::float::may_be_rewritten;
use mliri_machine::instruction::{Operation, Primitive};
use mliri_machine::program::Program;
use mliri_machine::stop::require;
use mliri_machine::value::Value;
use mliri_semantics::float::{BinaryOp as Float, Format};
use mliri_semantics::int::BinaryOp as Int;
use rustc_hash::FxHashMap;

/// A position in [`Dataflow::nodes`].
pub(super) type NodeId = usize;

/// Where a node's value comes from.
pub(super) enum Source {
    /// An element of the operand at this position.
    Operand(usize),
    /// A value from outside the op.
    Captured(ValueId),
    Constant(Value),
    /// The index of this loop.
    Index(usize),
    Computed(Computation),
}

/// A scalar op of the body.
pub(super) struct Computation {
    /// The op that poison and faults name as their origin.
    pub op: OpId,
    pub operation: Operation,
    /// Earlier nodes, one for each operand of the operation.
    pub inputs: Vec<NodeId>,
}

pub(super) struct Node {
    pub source: Source,
    /// `None` unless it is a number of at most 64 bits.
    pub width: Option<u32>,
}

#[derive(Default)]
pub(super) struct Dataflow {
    /// Each node comes after those that it is computed from.
    pub nodes: Vec<Node>,
    /// The node that each output gets.
    pub yielded: Vec<NodeId>,
    by_value: FxHashMap<ValueId, NodeId>,
}

/// A body that adds the product of two inputs to its one output.
pub(super) struct Products {
    pub factors: [Factor; 2],
    /// The width of the products and the sum.
    pub width: u32,
    /// Their format, if they are floats.
    pub format: Option<Format>,
}

#[derive(Clone, Copy)]
pub(super) struct Factor {
    /// The position of the input whose elements are the factors.
    pub operand: usize,
    /// What brings an element to the type of the sum, if it has another.
    pub conversion: Option<Primitive>,
}

pub(super) fn word_width(ty: &Type) -> Option<u32> {
    ty.bit_width().filter(|width| (1..=64).contains(width))
}

/// The loop whose index an op gives, if it is a `linalg.index`.
pub(super) fn indexed_loop(op: Op<'_>) -> Option<usize> {
    require(op.name() == "linalg.index")?;
    Some(op.attr("dim")?.as_u64()? as usize)
}

fn constant(op: Op<'_>, program: &Program) -> Option<Source> {
    let evaluate = program.def(op)?.constant?;
    evaluate(op, program).ok().map(Source::Constant)
}

impl Computation {
    /// `None` unless the op is one operation on numbers, whatever ops made its operands.
    fn of(op: Op<'_>, inputs: Vec<NodeId>, program: &Program) -> Option<Self> {
        let operation = program.operation(op)?;
        let mut values = op.operands().chain(op.results());
        require(values.all(|value| value.ty().bit_width().is_some()))?;
        require(inputs.len() == operation.arity() && !may_be_rewritten(op))?;
        Some(Self {
            op: op.id(),
            operation,
            inputs,
        })
    }
}

impl Dataflow {
    /// `None` if the body has an op of any other kind.
    pub fn of(body: Block<'_>, program: &Program) -> Option<Self> {
        let mut flow = Self::default();
        for op in body.ops() {
            program.def(op)?;
            let inputs: Vec<_> = op
                .operands()
                .map(|operand| flow.node_of(operand, body, program))
                .collect();
            if op.name() == "linalg.yield" {
                flow.yielded = inputs;
                return Some(flow);
            }
            let source = match indexed_loop(op) {
                Some(axis) => Source::Index(axis),
                None if inputs.is_empty() => constant(op, program)?,
                None => Source::Computed(Computation::of(op, inputs, program)?),
            };
            flow.add(op.result(0), source);
        }
        None
    }

    fn add(&mut self, value: mliri_ir::Value<'_>, source: Source) -> NodeId {
        let node = self.nodes.len();
        self.by_value.insert(value.id(), node);
        self.nodes.push(Node {
            source,
            width: word_width(value.ty()),
        });
        node
    }

    /// A value that no op of the body makes gets its node at its first use.
    fn node_of(
        &mut self,
        value: mliri_ir::Value<'_>,
        body: Block<'_>,
        program: &Program,
    ) -> NodeId {
        if let Some(&node) = self.by_value.get(&value.id()) {
            return node;
        }
        let mut arguments = body.argument_ids().iter();
        let source = match arguments.position(|&argument| argument == value.id()) {
            Some(position) => Source::Operand(position),
            None => value
                .defining_op()
                .and_then(|op| constant(op, program))
                .unwrap_or(Source::Captured(value.id())),
        };
        self.add(value, source)
    }

    /// Whether every value is a number of at most 64 bits.
    pub fn is_of_words(&self) -> bool {
        self.nodes.iter().all(|node| node.width.is_some())
    }

    /// The primitive that computes a node, and its inputs.
    pub fn primitive(&self, node: NodeId) -> Option<(Primitive, &[NodeId])> {
        let Source::Computed(computation) = &self.nodes[node].source else {
            return None;
        };
        Some((computation.operation.as_primitive()?, &computation.inputs))
    }

    /// The position of the operand that a node is an element of.
    pub fn operand(&self, node: NodeId) -> Option<usize> {
        match self.nodes[node].source {
            Source::Operand(operand) => Some(operand),
            _ => None,
        }
    }

    /// Where the one output's elements come from, if the body does nothing else.
    pub fn moved(&self) -> Option<&Source> {
        match (&self.nodes[..], &self.yielded[..]) {
            ([only], [_]) => Some(&only.source),
            _ => None,
        }
    }

    /// Recognises `output + lhs * rhs`, with no flags. `output` is the position of that operand.
    pub fn products(&self, output: usize) -> Option<Products> {
        let [sum] = self.yielded[..] else { return None };
        let (add, &[first, second]) = self.primitive(sum)? else {
            return None;
        };
        let product = match self.operand(first) {
            Some(operand) if operand == output => second,
            _ if self.operand(second) == Some(output) => first,
            _ => return None,
        };
        let (multiply, &[lhs, rhs]) = self.primitive(product)? else {
            return None;
        };
        require(has_no_flags(add) && has_no_flags(multiply))?;
        let format = match (add, multiply) {
            (Primitive::Int { op: Int::Add, .. }, Primitive::Int { op: Int::Mul, .. }) => None,
            (
                Primitive::Float {
                    op: Float::Add,
                    format,
                    ..
                },
                Primitive::Float { op: Float::Mul, .. },
            ) => Some(format),
            _ => return None,
        };
        let factors = [self.factor(lhs)?, self.factor(rhs)?];
        require(factors.iter().all(|factor| factor.operand != output))?;
        // Any other op could be undefined at some point, though nothing uses its result.
        let is_accounted_for =
            |node| [sum, product, lhs, rhs].contains(&node) || self.operand(node).is_some();
        require((0..self.nodes.len()).all(is_accounted_for))?;
        Some(Products {
            factors,
            width: self.nodes[sum].width?,
            format,
        })
    }

    fn factor(&self, node: NodeId) -> Option<Factor> {
        use Primitive::{Convert, FromInt, IntCast};
        let (element, conversion) = match self.primitive(node) {
            Some((cast @ (IntCast { .. } | Convert { .. } | FromInt { .. }), &[input])) => {
                require(has_no_flags(cast))?;
                (input, Some(cast))
            }
            _ => (node, None),
        };
        Some(Factor {
            operand: self.operand(element)?,
            conversion,
        })
    }
}

/// For the primitives that a sum of products may have.
fn has_no_flags(primitive: Primitive) -> bool {
    use Primitive::{Convert, Float, FromInt, Int, IntCast};
    match primitive {
        Int { flags, .. } | IntCast { flags, .. } | FromInt { flags, .. } => flags.is_empty(),
        Float { flags, .. } | Convert { flags, .. } => flags.is_empty(),
        _ => false,
    }
}
