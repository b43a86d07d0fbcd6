//! A `#vector.kind` on elements of one type.

use mliri_ir::Attr;
use mliri_kit::combining::Combiner;
use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath, Format};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Choice, Env, Number};

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub combiner: Combiner,
    /// `None` for integers.
    pub format: Option<Format>,
    pub width: u32,
}

impl Kind {
    /// The op's `kind`, on the elements of its result. An op that has none adds.
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let name = op.attr("kind").and_then(Attr::keyword).unwrap_or("add");
        let ty = op.result_type()?;
        let format = ty.lane().float_format();
        let width = lane_width(ty)?;
        let unknown = || Stop::invalid(format!("`{name}` is no combining kind"));
        let combiner = Combiner::named(name, format.is_some()).ok_or_else(unknown)?;
        Ok(Self {
            combiner,
            format,
            width,
        })
    }

    /// Multiplication of the same elements.
    pub fn product(self) -> Self {
        let combiner = match self.format {
            Some(_) => Combiner::Float(Float::Mul),
            None => Combiner::Int(Int::Mul),
        };
        Self { combiner, ..self }
    }

    pub fn is_sum(self) -> bool {
        matches!(
            self.combiner,
            Combiner::Int(Int::Add) | Combiner::Float(Float::Add)
        )
    }

    /// The format, if this is a sum of floats.
    pub fn float_sum(self) -> Option<Format> {
        self.format.filter(|_| self.is_sum())
    }

    pub fn apply(self, a: &Number, b: &Number, env: &mut Env) -> Result<Number> {
        self.combiner.apply(self.format, a, b, env)
    }

    /// `None` where [`Self::apply`] must decide.
    #[inline]
    pub fn apply_word(self, a: u64, b: u64) -> Option<u64> {
        match self.combiner {
            Combiner::Int(op) if self.width <= 64 => {
                int::binary_word(op, self.width, int::Flags::NONE, a, b)
            }
            Combiner::Float(op) => float::binary_word(op, self.format?, a, b),
            _ => None,
        }
    }

    /// The result of combining nothing, which the documentation leaves open. The lowering gives the
    /// identity, except that it gives finite numbers for `maximumf` and `minimumf`.
    fn of_no_terms(self, env: &mut Env) -> Option<Number> {
        let identity = self.combiner.identity(self.width, self.format)?;
        let lowered = match (self.combiner, identity.to_u64()) {
            // The negative number nearest to zero.
            (Combiner::Float(Float::Maximum), Some(_)) => 1 << (self.width - 1) | 1,
            // The greatest finite number.
            (Combiner::Float(Float::Minimum), Some(infinity)) => infinity.saturating_sub(1),
            _ => return Some(identity),
        };
        Some(env.chooser.either(
            Choice::Unspecified,
            Number::from_u64(self.width, lowered),
            identity,
        ))
    }

    /// Combines the terms from left to right, or under `reassoc` in any order.
    pub fn reduce(self, terms: &[Number], fastmath: FastMath, env: &mut Env) -> Result<Number> {
        let result = match (self.combiner, self.format, terms) {
            (_, _, []) => self.of_no_terms(env),
            (Combiner::Float(op), Some(format), _) => {
                float::reduce(op, format, fastmath, terms, env)
            }
            (_, _, [first, rest @ ..]) => {
                let mut total = first.clone();
                for term in rest {
                    total = self.apply(&total, term, env)?;
                }
                Some(total)
            }
        };
        result.ok_or_else(|| {
            Stop::invalid("the combining kind does not suit the type of the elements")
        })
    }
}
