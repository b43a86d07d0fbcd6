//! What the IR alone says about a structured op.

use mliri_ir::{AffineExpr, AffineMap, AffineOperator, Block, Op, Region, ValueId};
use mliri_kit::shape::Indices;
use mliri_machine::program::Program;
use mliri_machine::stop::{Result, Stop};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::dataflow::Dataflow;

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
        linear.add(index, 1).map(|()| linear)
    }

    fn add(&mut self, index: &AffineExpr, factor: i64) -> Option<()> {
        let (total, term) = match index {
            AffineExpr::Constant(value) => (&mut self.constant, value.checked_mul(factor)?),
            AffineExpr::Dim(axis) => (self.factors.get_mut(*axis as usize)?, factor),
            AffineExpr::Binary(AffineOperator::Add, left, right) => {
                return self
                    .add(left, factor)
                    .and_then(|()| self.add(right, factor));
            }
            AffineExpr::Binary(AffineOperator::Mul, left, right) => {
                let AffineExpr::Constant(scale) = **right else {
                    return None;
                };
                return self.add(left, scale.checked_mul(factor)?);
            }
            _ => return None,
        };
        *total = total.checked_add(term)?;
        Some(())
    }
}

/// How the loops reach one operand.
pub(super) struct Access {
    pub map: AffineMap,
    /// For each dimension.
    pub linear: Vec<Option<Linear>>,
    /// Whether the body uses its argument for this operand.
    pub is_read: bool,
}

impl Access {
    /// For each dimension, the loop that is its index, if one is.
    pub fn plain_loops(&self) -> impl Iterator<Item = Option<usize>> + Clone {
        self.map.results.iter().map(|index| {
            if let AffineExpr::Dim(axis) = index {
                Some(*axis as usize)
            } else {
                None
            }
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

    fn ignores(&self, axis: usize) -> bool {
        self.linear
            .iter()
            .all(|index| index.as_ref().is_some_and(|index| index.factors[axis] == 0))
    }
}

pub(super) struct Plan {
    pub loops: usize,
    /// The inputs, then the outputs.
    pub accesses: Vec<Access>,
    pub inputs: usize,
    /// The result and the loop of each `linalg.index`.
    pub indices: Vec<(ValueId, usize)>,
    /// The loops of a float sum or product, whose order is free and shows in the result.
    pub rounding_loops: Vec<usize>,
    pub dataflow: Option<Dataflow>,
    /// The number of ops in the body's block.
    pub cost: u64,
}

impl Plan {
    pub fn of(op: Op<'_>, program: &Program) -> Result<Self> {
        let body = op
            .region(0)
            .entry()
            .and_then(|body| Some((body, body.terminator()?)));
        let (maps, (body, end)) = op
            .indexing_maps()
            .zip(body)
            .ok_or_else(|| Stop::invalid("the op has no loop nest"))?;
        let loops = maps.first().map_or(0, |map| map.dims as usize);
        let uses = count_uses(body);
        let access = |(map, argument): (AffineMap, &ValueId)| {
            let linear = map
                .results
                .iter()
                .map(|index| Linear::of(index, loops))
                .collect();
            Access {
                map,
                linear,
                is_read: uses.contains_key(argument),
            }
        };
        let accesses: Vec<_> = maps
            .into_iter()
            .zip(body.argument_ids())
            .map(access)
            .collect();
        let inputs = accesses.len() - end.operands().len();
        let index = |op: Op<'_>| Some((op.result(0).id(), op.attr("dim")?.as_u64()? as usize));
        let is_reduced =
            |&axis: &usize| accesses[inputs..].iter().all(|output| output.ignores(axis));
        let rounds = accumulates_floats(&body.argument_ids()[inputs..], end, &uses);
        Ok(Self {
            loops,
            inputs,
            indices: body
                .ops()
                .filter(|op| op.name() == "linalg.index")
                .filter_map(index)
                .collect(),
            rounding_loops: (0..loops).filter(|_| rounds).filter(is_reduced).collect(),
            dataflow: Dataflow::of(body, program),
            cost: body.ops().len() as u64,
            accesses,
        })
    }

    pub fn outputs(&self) -> &[Access] {
        &self.accesses[self.inputs..]
    }
}

fn count_uses(body: Block<'_>) -> FxHashMap<ValueId, usize> {
    let mut uses = FxHashMap::default();
    let mut unvisited = body.ops().collect::<Vec<_>>();
    while let Some(op) = unvisited.pop() {
        op.operand_ids()
            .iter()
            .for_each(|&operand| *uses.entry(operand).or_default() += 1);
        unvisited.extend(op.regions().flat_map(Region::blocks).flat_map(Block::ops));
    }
    uses
}

/// Whether all that the body does with each output is to add a float term to it, or to multiply it
/// by one.
fn accumulates_floats(outputs: &[ValueId], end: Op<'_>, uses: &FxHashMap<ValueId, usize>) -> bool {
    let accumulates = |(output, next): (&ValueId, mliri_ir::Value<'_>)| {
        next.defining_op().is_some_and(|op| {
            matches!(op.name(), "arith.addf" | "arith.mulf" | "complex.add")
                && op.operand_ids().contains(output)
                && [output, &next.id()]
                    .iter()
                    .all(|value| uses.get(value) == Some(&1))
        })
    };
    !outputs.is_empty() && outputs.iter().zip(end.operands()).all(accumulates)
}
