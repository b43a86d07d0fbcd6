//! What the IR alone says about a structured op.

use mliri_ir::{AffineExpr, AffineMap, AffineOperator, Block, Op, Region, TypeKind, ValueId};
use mliri_kit::shape::Indices;
use mliri_machine::instruction::Primitive;
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::program::Program;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, require};
use mliri_semantics::float::{BinaryOp, Format};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::dataflow::{Dataflow, indexed_loop};

/// An index that is a constant plus a multiple of each loop's.
#[derive(Clone)]
pub(super) struct Linear {
    pub constant: i64,
    pub factors: Indices,
}

impl Linear {
    fn of(index: &AffineExpr, loops: usize) -> Option<Self> {
        let mut linear = Self {
            constant: 0,
            factors: smallvec![0; loops],
        };
        linear.add(index, 1).ok()?;
        Some(linear)
    }

    /// Adds `factor * index`. `None` if that is not linear, or overflows.
    fn add(&mut self, index: &AffineExpr, factor: i64) -> Attempt {
        let (total, term) = match index {
            AffineExpr::Constant(value) => (
                &mut self.constant,
                value.checked_mul(factor).ok_or(Declined)?,
            ),
            AffineExpr::Dim(axis) => (
                self.factors.get_mut(*axis as usize).ok_or(Declined)?,
                factor,
            ),
            AffineExpr::Binary(AffineOperator::Add, left, right) => {
                self.add(left, factor)?;
                return self.add(right, factor);
            }
            AffineExpr::Binary(AffineOperator::Mul, left, right) => {
                let AffineExpr::Constant(scale) = **right else {
                    return Err(Declined);
                };
                return self.add(left, scale.checked_mul(factor).ok_or(Declined)?);
            }
            _ => return Err(Declined),
        };
        *total = total.checked_add(term).ok_or(Declined)?;
        Ok(())
    }
}

/// How the loops reach one operand.
pub(super) struct Access {
    pub map: AffineMap,
    /// The index of each dimension, where it is linear.
    pub linear: Vec<Option<Linear>>,
    /// Whether the body uses its argument for this operand.
    pub is_read: bool,
}

impl Access {
    /// For each dimension, the loop that is its index, if one is.
    pub fn plain_loops(&self) -> impl Iterator<Item = Option<usize>> + Clone {
        self.map.results.iter().map(|index| match index {
            AffineExpr::Dim(axis) => Some(*axis as usize),
            _ => None,
        })
    }

    pub fn has_plain_loop(&self, axis: usize) -> bool {
        self.plain_loops().any(|indexed| indexed == Some(axis))
    }

    /// Whether each dimension has a loop to itself, so that the nest reaches every element.
    pub fn is_projection(&self) -> bool {
        (0..self.map.dims as usize)
            .filter(|&axis| self.has_plain_loop(axis))
            .count()
            == self.map.results.len()
    }

    /// Whether the nest reaches every element exactly once.
    pub fn is_permutation(&self) -> bool {
        self.map.results.len() == self.map.dims as usize && self.is_projection()
    }

    /// Whether the nest reaches every element, and some loop comes back to the same one.
    pub fn is_reduced(&self) -> bool {
        self.is_projection() && !self.is_permutation()
    }

    /// Whether no index depends on this loop.
    fn ignores(&self, axis: usize) -> bool {
        self.linear
            .iter()
            .all(|index| index.as_ref().is_some_and(|index| index.factors[axis] == 0))
    }
}

/// The ops that give one result in whatever order they combine their terms.
const EXACT_REDUCTIONS: [&str; 13] = [
    "arith.maximumf",
    "arith.minimumf",
    "arith.maxnumf",
    "arith.minnumf",
    "arith.maxsi",
    "arith.minsi",
    "arith.maxui",
    "arith.minui",
    "arith.addi",
    "arith.muli",
    "arith.andi",
    "arith.ori",
    "arith.xori",
];

/// An op of the body that adds a float term to an output, or multiplies the output by one.
#[derive(Clone, Copy)]
pub(super) struct Accumulation {
    pub op: BinaryOp,
    pub format: Format,
}

impl Accumulation {
    fn of(op: Op<'_>, program: &Program) -> Option<Self> {
        if op.name() == "complex.add"
            && let TypeKind::Complex(part) = op.result(0).ty().kind()
        {
            let format = part.float_format()?;
            return Some(Self {
                op: BinaryOp::Add,
                format,
            });
        }
        let Primitive::Float { op, format, .. } = program.operation(op)?.as_primitive()? else {
            return None;
        };
        matches!(op, BinaryOp::Add | BinaryOp::Mul).then_some(Self { op, format })
    }
}

pub(super) struct Plan {
    /// How many loops the nest has.
    pub loops: usize,
    /// The inputs, then the outputs.
    pub operands: Operands,
    /// One for each operand.
    pub accesses: Vec<Access>,
    /// How many of the operands are inputs.
    pub inputs: usize,
    /// The result and the loop of each `linalg.index`.
    pub indices: Vec<(ValueId, usize)>,
    /// An entry for each output if the body only reduces them all, and otherwise no entry. It is
    /// `None` for a reduction that does not round, such as a maximum.
    pub accumulations: Vec<Option<Accumulation>>,
    /// The loops of a float sum or product, whose order is free and shows in the result.
    pub rounding_loops: Vec<usize>,
    pub dataflow: Option<Dataflow>,
    /// The steps that one point takes: the number of ops in the body's block.
    pub cost: u64,
}

impl Plan {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let no_nest = || Stop::invalid("the op has no loop nest");
        let maps = op.indexing_maps().ok_or_else(no_nest)?;
        let body = op.region(0).entry().ok_or_else(no_nest)?;
        let terminator = body.terminator().ok_or_else(no_nest)?;
        let loops = maps.first().map_or(0, |map| map.dims as usize);
        let uses = count_uses(body);

        let mut accesses = Vec::new();
        for (map, argument) in maps.into_iter().zip(body.argument_ids()) {
            let linear = map.results.iter().map(|index| Linear::of(index, loops));
            accesses.push(Access {
                linear: linear.collect(),
                map,
                is_read: uses.contains_key(argument),
            });
        }
        let inputs = accesses.len() - terminator.operands().len();
        let (operands, _) = op.all_operands().split_at(accesses.len());

        let outputs = &body.argument_ids()[inputs..];
        let accumulations =
            accumulations(outputs, terminator, &uses, op.program()).unwrap_or_default();
        let is_reduced = |axis| accesses[inputs..].iter().all(|output| output.ignores(axis));
        let rounds = accumulations.iter().any(Option::is_some);
        let rounding_loops = (0..loops)
            .filter(|&axis| rounds && is_reduced(axis))
            .collect();
        let indices = body.ops().filter_map(|op| {
            let axis = indexed_loop(op)?;
            Some((op.result(0).id(), axis))
        });
        Ok(Self {
            loops,
            operands,
            accesses,
            inputs,
            indices: indices.collect(),
            accumulations,
            rounding_loops,
            dataflow: Dataflow::of(body, op.program()),
            cost: body.ops().len() as u64,
        })
    }

    pub fn outputs(&self) -> &[Access] {
        &self.accesses[self.inputs..]
    }
}

/// How often the ops of the body, and those in their regions, use each value.
fn count_uses(body: Block<'_>) -> FxHashMap<ValueId, usize> {
    let mut uses = FxHashMap::default();
    let mut unvisited = body.ops().collect::<Vec<_>>();
    while let Some(op) = unvisited.pop() {
        for &operand in op.operand_ids() {
            *uses.entry(operand).or_default() += 1;
        }
        unvisited.extend(op.regions().flat_map(Region::blocks).flat_map(Block::ops));
    }
    uses
}

/// The op that accumulates into each output, if the body does nothing else with any of them.
fn accumulations(
    outputs: &[ValueId],
    terminator: Op<'_>,
    uses: &FxHashMap<ValueId, usize>,
    program: &Program,
) -> Option<Vec<Option<Accumulation>>> {
    let is_used_once = |value: ValueId| uses.get(&value) == Some(&1);
    let accumulation = |(&output, yielded): (&ValueId, mliri_ir::Value<'_>)| {
        let op = yielded.defining_op()?;
        require(op.operand_ids().contains(&output))?;
        require(is_used_once(output) && is_used_once(yielded.id()))?;
        if EXACT_REDUCTIONS.contains(&op.name()) {
            return Some(None);
        }
        Accumulation::of(op, program).map(Some)
    };
    outputs
        .iter()
        .zip(terminator.operands())
        .map(accumulation)
        .collect()
}
