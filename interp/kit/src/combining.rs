//! The ways in which a reduction or an atomic update combines two numbers.

use mliri_ir::Attr;
use mliri_machine::instruction::Primitive;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath, Format};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Env, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    /// The new value replaces the old.
    Assign,
    Int(Int),
    Float(Float),
}

/// `arith`'s `AtomicRMWKind`, by number.
const ATOMIC_KINDS: [Combiner; 16] = [
    Combiner::Float(Float::Add),
    Combiner::Int(Int::Add),
    Combiner::Int(Int::And),
    Combiner::Assign,
    Combiner::Float(Float::Maximum),
    Combiner::Float(Float::MaxNumEitherZero),
    Combiner::Int(Int::SMax),
    Combiner::Int(Int::UMax),
    Combiner::Float(Float::Minimum),
    Combiner::Float(Float::MinNumEitherZero),
    Combiner::Int(Int::SMin),
    Combiner::Int(Int::UMin),
    Combiner::Float(Float::Mul),
    Combiner::Int(Int::Mul),
    Combiner::Int(Int::Or),
    Combiner::Int(Int::Xor),
];

impl Combiner {
    pub fn of_atomic_kind(kind: &Attr) -> Result<Self> {
        let found = kind
            .as_u64()
            .and_then(|number| ATOMIC_KINDS.get(number as usize));
        found
            .copied()
            .ok_or_else(|| Stop::invalid(format!("{kind} is no kind of reduction")))
    }

    /// As the `vector` and `gpu` dialects name their kinds.
    pub fn named(name: &str, of_floats: bool) -> Option<Self> {
        Some(match name {
            "add" if of_floats => Self::Float(Float::Add),
            "mul" if of_floats => Self::Float(Float::Mul),
            "minnumf" => Self::Float(Float::MinNumEitherZero),
            "maxnumf" => Self::Float(Float::MaxNumEitherZero),
            "minimumf" => Self::Float(Float::Minimum),
            "maximumf" => Self::Float(Float::Maximum),
            "minimumnumf" => Self::Float(Float::MinimumNum),
            "maximumnumf" => Self::Float(Float::MaximumNum),
            "add" => Self::Int(Int::Add),
            "mul" => Self::Int(Int::Mul),
            "minui" => Self::Int(Int::UMin),
            "minsi" => Self::Int(Int::SMin),
            "maxui" => Self::Int(Int::UMax),
            "maxsi" => Self::Int(Int::SMax),
            "and" => Self::Int(Int::And),
            "or" => Self::Int(Int::Or),
            "xor" => Self::Int(Int::Xor),
            _ => return None,
        })
    }

    /// Whether the order of the terms can change the result of a reduction.
    pub fn rounds(self) -> bool {
        matches!(self, Self::Float(Float::Add | Float::Mul))
    }

    /// `format` is the operands', if they are floats.
    pub fn apply(
        self,
        format: Option<Format>,
        old: &Number,
        new: &Number,
        env: &mut Env,
    ) -> Result<Number> {
        match (self, format) {
            (Self::Assign, _) => Ok(new.clone()),
            (Self::Int(op), None) => Ok(int::binary(op, int::Flags::NONE, old, new, env)?),
            (Self::Float(op), Some(format)) => {
                Ok(float::binary(op, format, FastMath::NONE, old, new, env))
            }
            _ => Err(Stop::invalid(
                "the kind of reduction does not suit the type of its operands",
            )),
        }
    }

    /// What it computes on numbers of this width, which are floats if there is a format.
    pub fn primitive(self, width: u32, format: Option<Format>) -> Option<Primitive> {
        match (self, format) {
            (Self::Int(op), None) => Some(Primitive::Int {
                op,
                width,
                flags: int::Flags::NONE,
            }),
            (Self::Float(op), Some(format)) => Some(Primitive::Float {
                op,
                format,
                flags: FastMath::NONE,
            }),
            _ => None,
        }
    }

    /// What a reduction of no terms gives.
    pub fn identity(self, width: u32, format: Option<Format>) -> Option<Number> {
        let signed_limit = |sign: bool| {
            Number::from_i64(width.saturating_sub(1), if sign { 0 } else { -1 })
                .concat(&Number::from_bool(sign))
        };
        Some(match self {
            Self::Assign => return None,
            Self::Int(Int::Mul) => Number::from_u64(width, 1),
            Self::Int(Int::And | Int::UMin) => Number::from_i64(width, -1),
            Self::Int(Int::SMax) => signed_limit(true),
            Self::Int(Int::SMin) => signed_limit(false),
            Self::Int(_) => Number::zero(width),
            Self::Float(Float::Add) => float::from_f64(format?, 0.0),
            Self::Float(Float::Mul) => float::from_f64(format?, 1.0),
            Self::Float(Float::Maximum) => float::from_f64(format?, f64::NEG_INFINITY),
            Self::Float(Float::Minimum) => float::from_f64(format?, f64::INFINITY),
            Self::Float(_) => float::from_f64(format?, f64::NAN),
        })
    }
}
