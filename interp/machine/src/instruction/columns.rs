//! The loops that apply a primitive to whole columns of defined numbers. A column holds one value
//! of each thread of a block, each lane of a tensor, or each point of a structured op.

use mliri_semantics::float::{self, BinaryOp, FastMath, Format, UnaryOp};
use mliri_semantics::{Choice, Chooser};

use super::primitive::LOOSE;
use super::rules::{self, Compiled, Rule};
use super::{Primitive, padded};
use crate::host::vectorised;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Lane;

/// A column for each operand, at least as long as the column of results. Those that an operation
/// does not take are ignored.
pub type Columns<'a, L = u64> = [&'a [L]; 3];

type LoopFunction<L> = fn(Columns<'_, L>, &mut [L], [u32; 2], Option<&mut Chooser>) -> Attempt;

/// A loop that is compiled for one rule.
struct Loop<L>(LoopFunction<L>);

impl<L: Lane> Compiled for Loop<L> {
    fn of<R: Rule>() -> Self {
        Self(|[a, b, _], results, parameters, _| {
            each_row_widely([a, b, a], results, |[a, b, _]| R::apply(a, b, parameters))
        })
    }
}

impl<L: Lane> Loop<L> {
    /// For a primitive that is no [`Rule`], because it has three operands or makes a choice.
    fn of_other(primitive: Primitive) -> Option<Self> {
        macro_rules! estimating {
            ($op:expr) => {
                |[a, ..], results, _, plain| estimate($op, a, results, plain)
            };
        }
        Some(Self(match primitive {
            Primitive::Select => |operands, results, _, _| {
                each_row_widely(operands, results, |row| {
                    Primitive::Select.evaluate(row, None)
                })
            },
            Primitive::Fma {
                format: Format::F32,
                flags: FastMath::NONE,
            } => |operands, results, _, _| {
                each_row_widely(operands, results, |[a, b, c]| {
                    float::fma_word(Format::F32, a, b, c)
                })
            },
            Primitive::MultiplyAdd {
                format: Format::F32,
                flags: FastMath::NONE,
            } => |operands, results, _, plain| {
                decline_unless(plain.is_some())?;
                each_row_widely(operands, results, |[a, b, c]| {
                    let product = float::binary_word(BinaryOp::Mul, Format::F32, a, b)?;
                    float::binary_word(BinaryOp::Add, Format::F32, product, c)
                })
            },
            Primitive::FloatUnary {
                op,
                format: Format::F32,
                flags: FastMath::NONE,
            } => match op {
                UnaryOp::Exp => estimating!(UnaryOp::Exp),
                UnaryOp::Tanh => estimating!(UnaryOp::Tanh),
                UnaryOp::Rsqrt => estimating!(UnaryOp::Rsqrt),
                _ => return None,
            },
            _ => return None,
        }))
    }
}

/// The loop of a common primitive, for columns whose operands and results all fit the type `L`.
pub struct ColumnLoop<L> {
    run: LoopFunction<L>,
    parameters: [u32; 2],
    arity: usize,
    /// The flags of an operation on `f32`, which `run` does not know of.
    flags: FastMath,
}

impl<L: Lane> ColumnLoop<L> {
    pub fn of(mut primitive: Primitive) -> Option<Self> {
        let flags = match &mut primitive {
            Primitive::Float { format, flags, .. }
            | Primitive::FloatUnary { format, flags, .. }
            | Primitive::Fma { format, flags }
                if *format == Format::F32 =>
            {
                std::mem::replace(flags, FastMath::NONE)
            }
            _ => FastMath::NONE,
        };
        let (Loop(run), parameters) = if let Some(compiled) = rules::scalar(primitive) {
            (compiled, [0; 2])
        } else if let Some(compiled) = rules::unary(primitive) {
            compiled
        } else if let Some((compiled, width)) = rules::at_any_width(primitive) {
            (compiled, [width, 0])
        } else {
            (Loop::of_other(primitive)?, [0; 2])
        };
        Some(Self {
            run,
            parameters,
            arity: primitive.arity(),
            flags,
        })
    }

    /// As [`Primitive::evaluate_columns`].
    #[inline]
    pub fn run(
        &self,
        [a, b, c]: Columns<'_, L>,
        results: &mut [L],
        plain: Option<&mut Chooser>,
    ) -> Attempt {
        let operands = if self.arity == 1 { [a; 3] } else { [a, b, c] };
        decline_unless(plain.is_some() || !self.flags.intersects(LOOSE))?;
        (self.run)(operands, results, self.parameters, plain)?;
        if LOOSE.contains(self.flags) {
            return Ok(());
        }
        let is_unaffected = |column: &[L]| is_unaffected(self.flags, &column[..results.len()]);
        let mut operands = operands[..self.arity].iter().copied();
        decline_unless(operands.all(is_unaffected) && is_unaffected(results))
    }
}

/// Whether `nnan`, `ninf` and `nsz` leave every `f32` of a column alone.
fn is_unaffected<L: Lane>(flags: FastMath, column: &[L]) -> bool {
    column.iter().fold(true, |all, &lane| {
        all & float::fastmath_ignores_word(Format::F32, flags, lane.into())
    })
}

/// An approximate function of each `f32`. The rule gives the few results that have no estimate.
#[inline(always)]
fn estimate<L: Lane>(
    op: UnaryOp,
    operands: &[L],
    results: &mut [L],
    plain: Option<&mut Chooser>,
) -> Attempt {
    const BLOCK: usize = 16;
    let chooser = plain
        .filter(|chooser| chooser.seed() == 0)
        .ok_or(Declined)?;
    let bits = |lane: L| Into::<u64>::into(lane) as u32;
    each_row_widely(
        [operands; 3],
        results,
        #[inline(always)]
        |[operand, ..]| Some(op.estimate_f32(operand as u32).into()),
    )?;
    let mut estimated = results.len();
    for (results, operands) in results.chunks_mut(BLOCK).zip(operands.chunks(BLOCK)) {
        if !results
            .iter()
            .fold(false, |any, &result| any | (bits(result) == 0))
        {
            continue;
        }
        for (result, &operand) in results.iter_mut().zip(operands) {
            if bits(*result) == 0 {
                let by_rule = float::approximate_word(op, Format::F32, operand.into(), chooser);
                *result = L::truncate(by_rule.ok_or(Declined)?);
                estimated -= 1;
            }
        }
    }
    for _ in 0..estimated {
        chooser.choose(Choice::Approximation, 3);
    }
    Ok(())
}

/// Sets each result to `function` of its row of the operands, which is [`padded`]. It declines if
/// any row does. The loop has no early exit, so that the host's compiler can vectorise it.
#[inline(always)]
pub fn each_row<L: Lane>(
    operands: &[&[L]],
    results: &mut [L],
    mut function: impl FnMut([u64; 3]) -> Option<u64>,
) -> Attempt {
    let count = results.len();
    let [a, b, c] = padded(operands);
    let [a, b, c] = [&a[..count], &b[..count], &c[..count]];
    let mut is_plain = true;
    for row in 0..count {
        let result = function([a[row].into(), b[row].into(), c[row].into()]);
        results[row] = L::truncate(result.unwrap_or(0));
        is_plain &= result.is_some();
    }
    decline_unless(is_plain)
}

/// As [`each_row`], with the host's widest vectors. The loop is compiled twice, so this is for the
/// common operations.
#[inline(always)]
fn each_row_widely<L: Lane>(
    operands: Columns<'_, L>,
    results: &mut [L],
    function: impl FnMut([u64; 3]) -> Option<u64>,
) -> Attempt {
    vectorised(
        #[inline(always)]
        move || each_row(&operands, results, function),
    )
}

impl Primitive {
    /// [`Self::evaluate`] for each row of the columns. It declines if any row does.
    pub fn evaluate_columns(
        self,
        operands: Columns<'_>,
        results: &mut [u64],
        mut plain: Option<&mut Chooser>,
    ) -> Attempt {
        if let Some(compiled) = ColumnLoop::of(self) {
            return compiled.run(operands, results, plain);
        }
        // The arms are alike, but each loop is compiled with the knowledge of its variant.
        macro_rules! loop_for_each {
            ($($variant:ident)*) => {
                match self {
                    $(Self::$variant { .. } => each_row(
                        &operands[..self.arity()],
                        results,
                        #[inline(always)]
                        |row| self.evaluate(row, plain.as_deref_mut()),
                    ),)*
                }
            };
        }
        loop_for_each!(
            Int IntUnary IntCompare Overflows Wrapped IntCast FunnelShift Float FloatUnary
            FloatCompare Fma MultiplyAdd Convert FromInt ToInt Select Identity
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_under_fast_math_gives_what_each_row_would() {
        let format = Format::F32;
        let numbers = [1.5, -3.1, 0.0, -0.0, 3e38, 1e-44, f32::INFINITY, f32::NAN];
        let words = numbers.map(|number| u64::from(number.to_bits()));
        let rows = (0..512).map(|row| [row / 64, row / 8 % 8, row % 8].map(|at| words[at]));
        let sets = [
            FastMath::NONE,
            FastMath::CONTRACT,
            FastMath::NINF,
            FastMath::NSZ,
            FastMath::NNAN.union(FastMath::AFN),
        ];
        let primitives = sets.into_iter().flat_map(|flags| {
            let binary = |op| Primitive::Float { op, format, flags };
            let unary = |op| Primitive::FloatUnary { op, format, flags };
            [
                binary(BinaryOp::Mul),
                binary(BinaryOp::Maximum),
                unary(UnaryOp::Neg),
                unary(UnaryOp::Exp),
                Primitive::Fma { format, flags },
                Primitive::MultiplyAdd { format, flags },
            ]
        });
        for primitive in primitives {
            for (row, is_plain) in rows.clone().flat_map(|row| [(row, false), (row, true)]) {
                let mut chooser = is_plain.then(Chooser::default);
                let padded_row = padded(&row[..primitive.arity()]);
                let expected = primitive.evaluate(padded_row, chooser.as_mut());
                let columns = row.each_ref().map(std::slice::from_ref);
                let mut results = [0];
                let attempt = primitive.evaluate_columns(columns, &mut results, chooser.as_mut());
                let actual = attempt.ok().map(|()| results[0]);
                assert_eq!(actual, expected, "{primitive:?} of {row:x?}");
            }
        }
    }
}
