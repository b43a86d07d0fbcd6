//! The functions on single elements that ops such as `reduce` and `sort` take.
//!
//! A body may hold any op, so the machine has to run it, and the op that calls it cannot simply
//! loop. Such an op is a [`Caller`] instead, which says what to call next. Most bodies are a few
//! elementwise ops in a row, and for those [`Body::serve`] does loop, with no help of the machine.

use std::sync::Arc;

use mliri_ir::{Block, Op, OpId, RegionId, ValueId};
use mliri_machine::instruction::Operation;
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::stop::{Result, require};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::Env;
use mliri_semantics::float::{BinaryOp, Format};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::boundary::{element_of, scalar};
use super::elementwise;
use crate::tensors::{Element, Rule};

/// The ops whose operands may come in any order and grouping, but for the rounding of floats.
const COMBINERS: [&str; 7] = [
    "stablehlo.add",
    "stablehlo.multiply",
    "stablehlo.maximum",
    "stablehlo.minimum",
    "stablehlo.and",
    "stablehlo.or",
    "stablehlo.xor",
];

/// The work of an op, between the calls of its body.
pub(super) trait Caller: Clone + Send + Sync + 'static {
    /// Appends the elements for the next call. False if there is no other call.
    fn next_call(&mut self, arguments: &mut Vec<Value>) -> bool;
    /// Takes the elements that the call returned.
    fn accept(&mut self, returned: &[Value], env: &mut Env) -> Result<()>;
    fn finish(self, cx: &mut OpContext<'_>) -> Step;
}

#[derive(Clone, Copy)]
enum Callee {
    Region(RegionId),
    /// A region of another dialect, which takes and gives elements with no tensor around them.
    BareRegion(RegionId),
    Function(OpId),
}

#[derive(Clone)]
pub(super) struct Body {
    callee: Callee,
    line: Option<Arc<StraightLine>>,
    /// The one operation of a body that is just a sum, a maximum or the like of two numbers.
    pub combiner: Option<Operation>,
    /// For each result, the float addition or multiplication that gives it, if one does.
    pub roundings: Arc<[Option<(BinaryOp, Format)>]>,
}

impl Body {
    pub fn of_region(op: OpView<'_>, index: usize) -> Self {
        let region = op.region(index);
        let mut arguments = region.entry().into_iter().flat_map(Block::arguments);
        let callee = if arguments.any(|argument| argument.ty().ranked_shape().is_none()) {
            Callee::BareRegion(region.id())
        } else {
            Callee::Region(region.id())
        };
        Self::new(callee, region.entry(), op.program())
    }

    pub fn of_function(function: Op<'_>, program: &Program) -> Self {
        let block = function.region(0).entry();
        Self::new(Callee::Function(function.id()), block, program)
    }

    fn new(callee: Callee, block: Option<Block<'_>>, program: &Program) -> Self {
        let line = block.and_then(|block| StraightLine::of(block, program));
        let ending = block.and_then(Block::terminator);
        let returned = ending.iter().flat_map(|ending| ending.operands());
        Self {
            callee,
            combiner: line.as_ref().and_then(|line| line.combiner(program)),
            line: line.map(Arc::new),
            roundings: returned.map(rounding).collect(),
        }
    }

    /// Makes the calls that `caller` asks for, and lets it finish the op.
    pub fn serve(&self, cx: &mut OpContext<'_>, mut caller: impl Caller) -> Step {
        match &self.line {
            Some(line) if meter::allows_shortcuts() => {
                line.serve(cx, &mut caller)?;
                caller.finish(cx)
            }
            _ => serve_by_machine(cx, self.callee, caller),
        }
    }
}

fn rounding(result: mliri_ir::Value<'_>) -> Option<(BinaryOp, Format)> {
    let op = match result.defining_op()?.name() {
        "stablehlo.add" => BinaryOp::Add,
        "stablehlo.multiply" => BinaryOp::Mul,
        _ => return None,
    };
    Some((op, Element::of(result.ty()).ok()?.format()?))
}

fn serve_by_machine(cx: &mut OpContext<'_>, callee: Callee, mut caller: impl Caller) -> Step {
    let mut arguments = Vec::new();
    if !caller.next_call(&mut arguments) {
        return caller.finish(cx);
    }
    cx.then(move |cx, returned| {
        let returned: Values = match callee {
            Callee::BareRegion(_) => returned,
            _ => returned.iter().map(element_of).collect::<Result<_>>()?,
        };
        caller.accept(&returned, &mut cx.env)?;
        serve_by_machine(cx, callee, caller)
    });
    let arguments = match callee {
        Callee::BareRegion(_) => arguments.into_iter().collect(),
        _ => arguments.into_iter().map(scalar).collect(),
    };
    match callee {
        Callee::Region(region) | Callee::BareRegion(region) => {
            Ok(Flow::Enter { region, arguments })
        }
        Callee::Function(function) => cx.call(cx.program().module().op(function), arguments),
    }
}

/// A body of elementwise ops on scalars. Its values are numbered: first the arguments, and then the
/// nodes.
struct StraightLine {
    argument_count: usize,
    nodes: Vec<Node>,
    returned: Vec<usize>,
}

enum Node {
    Constant(Value),
    /// A value from outside the body.
    Captured(ValueId),
    Computed {
        op: OpId,
        rule: Rule,
        inputs: Vec<usize>,
    },
}

impl StraightLine {
    fn of(block: Block<'_>, program: &Program) -> Option<Self> {
        let is_scalar = |value: mliri_ir::Value<'_>| {
            value.ty().ranked_shape() == Some(&[]) && Element::of(value.ty()).is_ok()
        };
        let constant = |op: Op<'_>| {
            let value = (program.def(op)?.constant?)(op, program).ok()?;
            element_of(&value).ok().map(Node::Constant)
        };
        let argument_count = block.argument_ids().len();
        let mut numbers: FxHashMap<_, _> = block.argument_ids().iter().copied().zip(0..).collect();
        let mut nodes = Vec::new();
        for op in block.ops() {
            program.def(op)?;
            require(op.operands().chain(op.results()).all(is_scalar))?;
            let mut inputs = Vec::new();
            for operand in op.operands() {
                inputs.push(*numbers.entry(operand.id()).or_insert_with(|| {
                    let known = operand.defining_op().and_then(constant);
                    nodes.push(known.unwrap_or(Node::Captured(operand.id())));
                    argument_count + nodes.len() - 1
                }));
            }
            if matches!(op.name(), "stablehlo.return" | "func.return") {
                return Some(Self {
                    argument_count,
                    nodes,
                    returned: inputs,
                });
            }
            let node = constant(op).or_else(|| {
                let rule = elementwise::rule_of(op)?;
                let op = op.id();
                Some(Node::Computed { op, rule, inputs })
            })?;
            numbers.insert(op.result(0).id(), argument_count + nodes.len());
            nodes.push(node);
        }
        None
    }

    fn combiner(&self, program: &Program) -> Option<Operation> {
        let [Node::Computed { op, rule, inputs }] = &self.nodes[..] else {
            return None;
        };
        require(self.argument_count == 2 && self.returned == [2])?;
        require(matches!(inputs[..], [0, 1] | [1, 0]))?;
        require(COMBINERS.contains(&program.module().op(*op).name()))?;
        rule.operation().cloned()
    }

    fn serve(&self, cx: &mut OpContext<'_>, caller: &mut impl Caller) -> Result<()> {
        let running_op = cx.env.op;
        let mut values = Vec::new();
        let mut returned = Vec::new();
        let mut calls = 0;
        while caller.next_call(&mut values) {
            meter::tick(calls)?;
            calls += 1;
            for node in &self.nodes {
                let value = node.evaluate(cx, &values)?;
                values.push(value);
            }
            cx.env.op = running_op;
            returned.extend(self.returned.iter().map(|&number| values[number].clone()));
            caller.accept(&returned, &mut cx.env)?;
            values.clear();
            returned.clear();
        }
        Ok(())
    }
}

impl Node {
    #[inline]
    fn evaluate(&self, cx: &mut OpContext<'_>, earlier: &[Value]) -> Result<Value> {
        match self {
            Self::Constant(element) => Ok(element.clone()),
            Self::Captured(id) => element_of(&cx.value(cx.op().module().value(*id))?),
            Self::Computed { op, rule, inputs } => {
                let operands: SmallVec<[_; 3]> =
                    inputs.iter().map(|&input| &earlier[input]).collect();
                cx.env.op = op.0;
                rule.of_elements(&operands, &mut cx.env)
                    .map_err(|stop| stop.at(*op))
            }
        }
    }
}
