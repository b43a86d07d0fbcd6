//! The loops that apply a primitive to whole columns of defined numbers. A column holds one value
//! of each thread of a block, each lane of a tensor, or each point of a structured op.

use mliri_semantics::float::{self, FastMath, Format, UnaryOp};
use mliri_semantics::{Choice, Chooser};

use super::rules::{self, Compiled, Rule};
use super::{Primitive, padded};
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
            each_row(&[a, b], results, |[a, b, _]| R::apply(a, b, parameters))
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
                each_row(&operands, results, |row| {
                    Primitive::Select.evaluate(row, None)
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
    is_unary: bool,
}

impl<L: Lane> ColumnLoop<L> {
    pub fn of(primitive: Primitive) -> Option<Self> {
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
            is_unary: primitive.arity() == 1,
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
        let operands = if self.is_unary { [a; 3] } else { [a, b, c] };
        (self.run)(operands, results, self.parameters, plain)
    }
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
    for (result, &operand) in results.iter_mut().zip(operands) {
        *result = L::truncate(op.estimate_f32(bits(operand)).into());
    }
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
