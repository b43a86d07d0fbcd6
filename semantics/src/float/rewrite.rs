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
            let a = self.format.read(a)?;
            let b = self.format.read(b)?;
            let exact = exact_binary(op, self.format, self.mode.rounding, a, b)?;
            self.number(exact)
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

    /// A term of a sum, with its sign.
    fn signed(self, term: Term<'_>) -> Option<Number> {
        match term.role {
            Role::Direct => Some(term.number.clone()),
            Role::Inverted => self.number(self.format.read(term.number)?.negated()),
        }
    }

    /// `x * y + addend`, rounded once.
    fn fused(self, x: Term<'_>, y: &Number, addend: Term<'_>) -> Option<Number> {
        self.fma(&self.signed(x)?, y, &self.signed(addend)?)
    }

    /// `(first op second) op last`. Not all three terms are inverted.
    fn regrouped(self, group: Group, [first, second, last]: [Term<'_>; 3]) -> Option<Number> {
        let (role, pair) = self.combined(group, first, second)?;
        let (_, all) = self.combined(group, role.of(&pair), last)?;
        Some(all)
    }

    /// Two terms as one, which is inverted only if both are.
    fn combined(self, group: Group, a: Term<'_>, b: Term<'_>) -> Option<(Role, Number)> {
        use Role::{Direct, Inverted};
        let (role, op, operands) = match (a.role, b.role) {
            (Direct, Inverted) => (Direct, group.inverse, [a, b]),
            (Inverted, Direct) => (Direct, group.inverse, [b, a]),
            (shared, _) => (shared, group.op, [a, b]),
        };
        let [lhs, rhs] = operands.map(|term| term.number);
        Some((role, self.binary(op, lhs, rhs)?))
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
    let Some(group) = Group::of(op) else {
        return plain;
    };
    let terms = group.terms(op, operands);
    let mut fused = SmallVec::<[Number; 2]>::new();
    let mut regrouped = SmallVec::<[Number; 4]>::new();
    for (side, producer) in producers.into_iter().enumerate() {
        let Some(producer) = producer else {
            continue;
        };
        let shared = fastmath.intersection(producer.fastmath);
        let role = terms[side].role;
        let other = terms[1 - side];
        let is_product_in_sum = group == Group::SUMS && producer.op == BinaryOp::Mul;
        if shared.contains(FastMath::CONTRACT) && is_product_in_sum {
            let [x, y] = producer.operands;
            fused.extend(rewriter.fused(role.of(x), y, other));
        }
        if shared.contains(FastMath::REASSOC) && Group::of(producer.op) == Some(group) {
            let inner_terms = group.terms(producer.op, producer.operands);
            let [x, y] = inner_terms.map(|term| term.within(role));
            regrouped.extend(rewriter.regrouped(group, [x, other, y]));
            regrouped.extend(rewriter.regrouped(group, [y, other, x]));
        }
    }
    let result = rewriter.choose(Choice::Fusion, plain, fused, env);
    rewriter.choose(Choice::Reassociation, result, regrouped, env)
}

/// An operation and its inverse.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Group {
    op: BinaryOp,
    inverse: BinaryOp,
}

impl Group {
    const SUMS: Self = Self {
        op: BinaryOp::Add,
        inverse: BinaryOp::Sub,
    };
    const PRODUCTS: Self = Self {
        op: BinaryOp::Mul,
        inverse: BinaryOp::Div,
    };

    fn of(op: BinaryOp) -> Option<Self> {
        [Self::SUMS, Self::PRODUCTS]
            .into_iter()
            .find(|group| op == group.op || op == group.inverse)
    }

    /// The operands of `op`, which belongs to this group.
    fn terms(self, op: BinaryOp, [lhs, rhs]: [&Number; 2]) -> [Term<'_>; 2] {
        let rhs_role = if op == self.inverse {
            Role::Inverted
        } else {
            Role::Direct
        };
        [Role::Direct.of(lhs), rhs_role.of(rhs)]
    }
}

/// How a term enters a sum, or a factor a product.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It is added, or multiplied by.
    Direct,
    /// It is subtracted, or divided by.
    Inverted,
}

impl Role {
    fn of(self, number: &Number) -> Term<'_> {
        Term { role: self, number }
    }
}

/// A term of a sum, or a factor of a product.
#[derive(Clone, Copy)]
struct Term<'a> {
    role: Role,
    number: &'a Number,
}

impl Term<'_> {
    /// The term once the parentheses around it, which have the role `outer`, are removed.
    fn within(self, outer: Role) -> Self {
        let role = if self.role == outer {
            Role::Direct
        } else {
            Role::Inverted
        };
        role.of(self.number)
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
        return reduce_unordered(terms.to_vec(), env, step);
    }
    let first = apply_fastmath(format, fastmath, first, env);
    let rest = terms[1..].iter().cloned();
    Some(rest.fold(first, |result, term| step(result, term, env)))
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
        // The last two terms can be combined in only one way.
        let is_free = terms.len() > 2;
        let mut take_term = || {
            let alternatives = if is_free { terms.len() as u64 } else { 1 };
            let skipped = env.chooser.choose(Choice::Reassociation, alternatives);
            terms.swap_remove(terms.len() - 1 - skipped as usize)
        };
        let a = take_term();
        let b = take_term();
        terms.push(step(a, b, env));
    }
    terms.pop()
}
