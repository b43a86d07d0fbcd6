//! The loops that apply a primitive to whole columns of defined numbers. A column holds one value
//! of each thread of a block, each lane of a tensor, or each point of a structured op.

use mliri_semantics::Chooser;

use super::rules::{self, Compiled, Rule};
use super::{Primitive, padded};
use crate::stop::require;
use crate::value::Lane;

/// A column for each operand, at least as long as the column of results. Those that an operation
/// does not take are ignored.
pub type Columns<'a, L = u64> = [&'a [L]; 3];

type LoopFunction<L> = fn([&[L]; 2], &mut [L], [u32; 2]) -> Option<()>;

/// A loop that is compiled for one rule.
struct Loop<L>(LoopFunction<L>);

impl<L: Lane> Compiled for Loop<L> {
    fn of<R: Rule>() -> Self {
        Self(|operands, results, parameters| {
            each_row(&operands, results, |[a, b, _]| R::apply(a, b, parameters))
        })
    }
}

/// Sets each result to `function` of its row of the operands, which is [`padded`]. It declines if
/// any row does. The loop has no early exit, so that the host's compiler can vectorise it.
#[inline(always)]
pub fn each_row<L: Lane>(
    operands: &[&[L]],
    results: &mut [L],
    mut function: impl FnMut([u64; 3]) -> Option<u64>,
) -> Option<()> {
    let count = results.len();
    let [a, b, c] = padded(operands);
    let [a, b, c] = [&a[..count], &b[..count], &c[..count]];
    let mut is_plain = true;
    for row in 0..count {
        let result = function([a[row].into(), b[row].into(), c[row].into()]);
        results[row] = L::truncate(result.unwrap_or(0));
        is_plain &= result.is_some();
    }
    require(is_plain)
}

impl Primitive {
    /// [`Self::evaluate`] for each row of the columns. It declines if any row does.
    pub fn evaluate_columns(
        self,
        operands: Columns<'_>,
        results: &mut [u64],
        mut plain: Option<&mut Chooser>,
    ) -> Option<()> {
        let [first, second, _] = operands;
        if let Some(Loop(run)) = rules::scalar(self) {
            return run([first, second], results, [0; 2]);
        }
        if let Some((Loop(run), parameters)) = rules::unary(self) {
            return run([first, first], results, parameters);
        }
        if let Some((Loop(run), width)) = rules::at_any_width(self) {
            return run([first, second], results, [width, 0]);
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

/// A loop that works on two operands of 32 bits as a tensor holds them, with no widening.
pub struct NarrowLoop(Loop<u32>);

impl NarrowLoop {
    /// Only the commonest primitives have one.
    pub fn of(primitive: Primitive) -> Option<Self> {
        rules::vector(primitive).map(Self)
    }

    /// It declines if any lane does.
    pub fn run(&self, operands: [&[u32]; 2], results: &mut [u32]) -> Option<()> {
        let Self(Loop(run)) = self;
        run(operands, results, [0; 2])
    }
}
