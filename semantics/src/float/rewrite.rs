//! The freedoms that span several operations: fusion, reassociation and reciprocals.
//!
//! Each function computes the plain result and those of the rewrites, and asks the chooser only if
//! they differ.

use smallvec::{SmallVec, smallvec};

use super::arithmetic::{exact_binary, quick_binary};
use super::encoding::Value;
use super::operation::Operation;
use super::{BinaryOp, FastMath, Format, FreeProduct, FreeSum, Mode, apply_fastmath, binary, fma};
use crate::{Choice, Env, Number};

/// The operation that made an operand.
#[derive(Clone, Copy, Debug)]
pub struct Producer<'a> {
    pub op: BinaryOp,
    pub fastmath: FastMath,
    pub operands: [&'a Number; 2],
}

/// Computes the steps of a rewritten expression. It makes no choice: every NaN is the preferred
/// one.
#[derive(Clone, Copy)]
struct Rewriter {
    format: Format,
    mode: Mode,
}

impl Rewriter {
    fn operation(self) -> Operation {
        Operation::new(self.format, self.mode.rounding)
    }

    fn number(self, value: Value) -> Option<Number> {
        let bits = self.format.encode(value, self.mode.rounding)?;
        Some(Number::from_u128(self.format.width(), bits))
    }

    fn binary(self, op: BinaryOp, a: &Number, b: &Number) -> Option<Number> {
        quick_binary(op, self.operation(), a, b).or_else(|| {
            self.number(exact_binary(
                op,
                self.format,
                self.mode.rounding,
                self.format.read(a)?,
                self.format.read(b)?,
            )?)
        })
    }

    fn fma(self, a: &Number, b: &Number, c: &Number) -> Option<Number> {
        self.operation()
            .quick([a, b, c], |[a, b, c]| super::fma_word(self.format, a, b, c))
            .or_else(|| {
                let [a, b, c] = [a, b, c].map(|operand| self.format.read(operand));
                self.number(a?.mul_add(b?, c?, self.mode.rounding))
            })
    }

    fn negated_if(self, negate: bool, a: &Number) -> Option<Number> {
        if negate {
            self.number(self.format.read(a)?.negated())
        } else {
            Some(a.clone())
        }
    }

    /// `plain`, or one of the `rewritten` results that keep the promises of the flags.
    fn choose(
        self,
        kind: Choice,
        plain: Number,
        rewritten: impl IntoIterator<Item = Number>,
        env: &mut Env,
    ) -> Number {
        if !plain.is_defined() {
            return plain;
        }
        let is_nan = |number: &Number| self.format.read(number).is_some_and(Value::is_nan);
        let mut results: SmallVec<[Number; 5]> = smallvec![plain];
        for result in rewritten {
            let is_legal = |value| self.mode.fastmath.broken_by(value).is_none();
            let is_known = |known: &Number| *known == result || is_nan(known) && is_nan(&result);
            if !results.iter().any(is_known) && self.format.read(&result).is_some_and(is_legal) {
                results.push(result);
            }
        }
        results.swap_remove(env.chooser.choose(kind, results.len() as u64) as usize)
    }
}

/// `arcp`: the `plain` quotient, or `a * (1 / b)`.
pub(super) fn reciprocal(
    format: Format,
    mode: Mode,
    a: &Number,
    b: &Number,
    plain: Number,
    env: &mut Env,
) -> Number {
    let rewriter = Rewriter { format, mode };
    let inverse = rewriter
        .number(Value::ONE)
        .and_then(|one| rewriter.binary(BinaryOp::Div, &one, b));
    let product = inverse.and_then(|inverse| rewriter.binary(BinaryOp::Mul, a, &inverse));
    rewriter.choose(Choice::Reciprocal, plain, product, env)
}

/// `llvm.fmuladd`: `a * b + c`, fused or not. The plain choice rounds twice.
pub fn fmuladd(
    format: Format,
    mode: impl Into<Mode>,
    a: &Number,
    b: &Number,
    c: &Number,
    env: &mut Env,
) -> Number {
    let mode = mode.into();
    let rewriter = Rewriter { format, mode };
    let contracted = Mode {
        fastmath: mode.fastmath | FastMath::CONTRACT,
        ..mode
    };
    let product = binary(BinaryOp::Mul, format, contracted, a, b, env);
    let unfused = binary(BinaryOp::Add, format, mode, &product, c, env);
    if unfused.as_poison().is_some() {
        // The flags speak of the operands and the result, not of a product that overflows on the
        // way.
        return fma(format, mode, a, b, c, env);
    }
    rewriter.choose(Choice::Fusion, unfused, rewriter.fma(a, b, c), env)
}

/// [`binary`], where `contract` or `reassoc` may rewrite it together with the operations that made
/// its operands.
///
/// A rewrite needs its flag on both operations. `contract` fuses a product into a sum or a
/// difference. `reassoc` regroups the three terms of a sum or a difference, or the three factors of
/// a product or a quotient.
pub fn binary_rewritten(
    op: BinaryOp,
    format: Format,
    fastmath: FastMath,
    operands: [&Number; 2],
    producers: [Option<Producer<'_>>; 2],
    env: &mut Env,
) -> Number {
    let rewriter = Rewriter {
        format,
        mode: fastmath.into(),
    };
    let plain = binary(op, format, fastmath, operands[0], operands[1], env);
    let Some((group, inverts)) = Group::of(op) else {
        return plain;
    };
    let mut fused = SmallVec::<[Number; 2]>::new();
    let mut regrouped = SmallVec::<[Number; 4]>::new();
    for (side, producer) in producers.into_iter().enumerate() {
        let Some(Producer {
            op: inner,
            fastmath: inner_flags,
            operands: [x, y],
        }) = producer
        else {
            continue;
        };
        let shared = fastmath.intersection(inner_flags);
        let is_inverted = inverts && side == 1;
        let other = (inverts && side == 0, operands[1 - side]);
        if shared.contains(FastMath::CONTRACT) && group == Group::SUMS && inner == BinaryOp::Mul {
            let terms = rewriter
                .negated_if(is_inverted, x)
                .zip(rewriter.negated_if(other.0, other.1));
            fused.extend(terms.and_then(|(x, addend)| rewriter.fma(&x, y, &addend)));
        }
        if shared.contains(FastMath::REASSOC)
            && let Some((_, inner_inverts)) = Group::of(inner).filter(|&(inner, _)| inner == group)
        {
            let x = (is_inverted, x);
            let y = (is_inverted != inner_inverts, y);
            for (first, last) in [(x, y), (y, x)] {
                let pair = group.combine(rewriter, first, other);
                let all = pair
                    .and_then(|(inverted, pair)| group.combine(rewriter, (inverted, &pair), last));
                regrouped.extend(all.map(|(_, result)| result));
            }
        }
    }
    let result = rewriter.choose(Choice::Fusion, plain, fused, env);
    rewriter.choose(Choice::Reassociation, result, regrouped, env)
}

/// An operation and its inverse.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Group(BinaryOp, BinaryOp);

/// A term or a factor, and whether it is subtracted or divided by.
type Term<'a> = (bool, &'a Number);

impl Group {
    const SUMS: Self = Self(BinaryOp::Add, BinaryOp::Sub);
    const PRODUCTS: Self = Self(BinaryOp::Mul, BinaryOp::Div);

    /// The group of `op`, and whether `op` inverts its second operand.
    fn of(op: BinaryOp) -> Option<(Self, bool)> {
        [Self::SUMS, Self::PRODUCTS]
            .into_iter()
            .find(|group| op == group.0 || op == group.1)
            .map(|g| (g, op == g.1))
    }

    fn combine(self, rewriter: Rewriter, a: Term<'_>, b: Term<'_>) -> Option<(bool, Number)> {
        let result = match (a.0, b.0) {
            (false, true) => rewriter.binary(self.1, a.1, b.1),
            (true, false) => rewriter.binary(self.1, b.1, a.1),
            _ => rewriter.binary(self.0, a.1, b.1),
        };
        Some((a.0 && b.0, result?))
    }
}

/// A reduction of `terms`, the start value first: from left to right, or under `reassoc` in any
/// order.
///
/// It is `None` if there are no terms.
pub fn reduce(
    op: BinaryOp,
    format: Format,
    fastmath: FastMath,
    terms: &[Number],
    env: &mut Env,
) -> Option<Number> {
    let first = terms.first()?;
    let order_matters = match op {
        _ if !fastmath.contains(FastMath::REASSOC) => false,
        BinaryOp::Add => {
            let mut sum = FreeSum::new(format);
            terms.iter().for_each(|term| sum.add(term));
            if env.chooser.perturbs() {
                let result = sum.perturbed(env);
                return Some(apply_fastmath(format, fastmath, &result, env));
            }
            !sum.is_exact()
        }
        BinaryOp::Mul if env.chooser.perturbs() => {
            let mut product = FreeProduct::new(format);
            terms.iter().for_each(|factor| product.multiply(factor));
            let result = product.perturbed(env);
            return Some(apply_fastmath(format, fastmath, &result, env));
        }
        _ => op == BinaryOp::Mul,
    };
    let step = |a: Number, b: Number, env: &mut Env| binary(op, format, fastmath, &a, &b, env);
    // `minnum` and `maxnum` have no stated order, which shows when a signaling NaN swallows the
    // term that it meets.
    let is_signaling =
        |term| matches!(format.read(term), Some(Value::Nan(nan)) if nan.is_signaling());
    let swallows =
        matches!(op, BinaryOp::MinNum | BinaryOp::MaxNum) && terms.iter().any(is_signaling);
    if swallows || order_matters {
        reduce_unordered(terms.to_vec(), env, step)
    } else {
        let first = apply_fastmath(format, fastmath, first, env);
        Some(
            terms[1..]
                .iter()
                .fold(first, |result, term| step(result, term.clone(), env)),
        )
    }
}

/// Combines `terms` in the order and the grouping that the chooser picks. The plain one is from
/// left to right.
pub fn reduce_unordered<T>(
    mut terms: Vec<T>,
    env: &mut Env,
    mut step: impl FnMut(T, T, &mut Env) -> T,
) -> Option<T> {
    terms.reverse();
    while terms.len() > 1 {
        let is_free = terms.len() > 2;
        let [a, b] = [(); 2].map(|()| {
            let skipped = if is_free {
                env.chooser
                    .choose(Choice::Reassociation, terms.len() as u64)
            } else {
                0
            };
            terms.swap_remove(terms.len() - 1 - skipped as usize)
        });
        terms.push(step(a, b, env));
    }
    terms.pop()
}
