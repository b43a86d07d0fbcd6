//! The values of affine expressions, maps and sets. Their inputs are the dimensions, then the
//! symbols.

use mliri_ir::{AffineExpr, AffineMap, AffineOperator, IntegerSet};
use mliri_machine::OpContext;
use mliri_machine::plan::Operands;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_semantics::int::sign_extend;
use mliri_semantics::{Cause, Env, Number, Poison};
use smallvec::SmallVec;

use crate::shape::Indices;

/// Why an expression has no value. As a [`Stop`] it is undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapError {
    /// An input that the expression uses is this poison, or has undef bits.
    Input(Option<Poison>),
    Overflow,
    /// The right side of a `mod`, `floordiv` or `ceildiv`, which must be positive.
    Divisor(i64),
    MissingInput,
}

impl From<MapError> for Stop {
    fn from(error: MapError) -> Self {
        match error {
            MapError::Input(poison) => {
                Self::not_defined("an operand of the affine expression", poison)
            }
            MapError::Overflow => {
                Self::ub(Ub::Precondition, "the affine expression overflows `index`")
            }
            MapError::Divisor(divisor) => Self::ub(
                Ub::Division,
                format!("an affine division or modulo by {divisor}, which is not positive"),
            ),
            MapError::MissingInput => Self::invalid("the affine map has more inputs than operands"),
        }
    }
}

impl MapError {
    /// The result of an op that only computes an index. Where it can, such an op gives poison or
    /// undef, so that only a use of the result is reported.
    pub fn deferred(self, env: &Env) -> Result<Number> {
        match self {
            Self::Input(Some(poison)) => Ok(Number::poison(64, poison)),
            Self::Input(None) => Ok(Number::undef(64)),
            Self::Overflow => Ok(Number::poison(64, env.poison(Cause::AffineOverflow))),
            Self::Divisor(_) | Self::MissingInput => Err(self.into()),
        }
    }
}

/// An input: an `i64`, or an `index` that may be poison or undef.
pub trait Input {
    fn index(&self) -> Result<i64, MapError>;
}

impl Input for i64 {
    #[inline]
    fn index(&self) -> Result<i64, MapError> {
        Ok(*self)
    }
}

impl Input for Number {
    #[inline]
    fn index(&self) -> Result<i64, MapError> {
        self.to_i64()
            .ok_or_else(|| MapError::Input(self.as_poison()))
    }
}

/// Some of the running op's operands, as inputs.
pub fn inputs(cx: &OpContext<'_>, operands: Operands) -> Result<SmallVec<[Number; 4]>> {
    let read = |operand| cx.read(operand)?.number().cloned();
    operands.iter().map(read).collect()
}

/// The value of one expression. The first `dims` inputs are the dimensions.
fn evaluate(
    expr: &AffineExpr,
    dims: u32,
    inputs: &[impl Input],
    width: u32,
) -> Result<i64, MapError> {
    let input = |position: usize| inputs.get(position).ok_or(MapError::MissingInput)?.index();
    match expr {
        AffineExpr::Constant(value) => Ok(*value),
        AffineExpr::Dim(position) => input(*position as usize),
        AffineExpr::Symbol(position) => input(dims as usize + *position as usize),
        AffineExpr::Binary(operator, left, right) => {
            let right = evaluate(right, dims, inputs, width)?;
            let left = evaluate(left, dims, inputs, width)?;
            within(width, combine(*operator, left, right)?)
        }
    }
}

/// The value, unless it overflows an `index` of this many bits.
#[inline]
pub fn within(width: u32, value: i64) -> Result<i64, MapError> {
    let fits = sign_extend(width, value as u64) == value;
    if fits {
        Ok(value)
    } else {
        Err(MapError::Overflow)
    }
}

/// The affine dialect, "Affine Expressions": `mod` is never negative.
#[inline]
pub fn combine(operator: AffineOperator, left: i64, right: i64) -> Result<i64, MapError> {
    match operator {
        AffineOperator::Add => left.checked_add(right).ok_or(MapError::Overflow),
        AffineOperator::Mul => left.checked_mul(right).ok_or(MapError::Overflow),
        _ if right <= 0 => Err(MapError::Divisor(right)),
        AffineOperator::Mod => Ok(left.rem_euclid(right)),
        AffineOperator::FloorDiv => Ok(left.div_euclid(right)),
        AffineOperator::CeilDiv => Ok(left.div_euclid(right) + i64::from(left % right != 0)),
    }
}

/// Each of the map's results.
pub fn apply(map: &AffineMap, inputs: &[impl Input]) -> Result<Indices, MapError> {
    apply_at_width(map, inputs, i64::BITS)
}

/// As [`apply`], for an `index` of this many bits.
pub fn apply_at_width(
    map: &AffineMap,
    inputs: &[impl Input],
    width: u32,
) -> Result<Indices, MapError> {
    map.results
        .iter()
        .map(|result| evaluate(result, map.dims, inputs, width))
        .collect()
}

/// Whether the point lies in the set. One constraint that fails decides, whatever the others are.
pub fn contains(set: &IntegerSet, inputs: &[impl Input], width: u32) -> Result<bool, MapError> {
    let value = |expr| evaluate(expr, set.dims, inputs, width);
    let equalities = set.equalities.iter().map(|expr| Ok(value(expr)? == 0));
    let inequalities = set.inequalities.iter().map(|expr| Ok(value(expr)? >= 0));
    let mut first_error = None;
    for constraint in equalities.chain(inequalities) {
        match constraint {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(true), Err)
}
