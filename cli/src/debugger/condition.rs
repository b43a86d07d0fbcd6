//! The conditions of breakpoints: comparisons joined by `&&`.

use std::cmp::Ordering;

use mliri_interp::{Indeterminate, ThreadPlace, Value};
use mliri_ir::Type;
use mliri_semantics::{Number, float};

use super::Answer;
use super::expression::integer;

/// Whether a comparison holds, given the order of its sides. `None` means that they have no order.
type Relation = fn(Option<Ordering>) -> bool;

const DIFFERS: Relation = |order| order != Some(Ordering::Equal);

/// Longer spellings come first, so that `<=` is not taken for `<`.
const RELATIONS: [(&str, Relation); 6] = [
    ("==", |order| order == Some(Ordering::Equal)),
    ("!=", DIFFERS),
    ("<=", |order| order.is_some_and(Ordering::is_le)),
    (">=", |order| order.is_some_and(Ordering::is_ge)),
    ("<", |order| order == Some(Ordering::Less)),
    (">", |order| order == Some(Ordering::Greater)),
];

/// What a side of a comparison comes to.
#[derive(Clone, Copy)]
enum Scalar {
    /// MLIR's integers have no sign, so one equals a literal by either reading.
    Integer {
        signed: i128,
        unsigned: i128,
    },
    Float(f64),
    /// A float of the program that is no wider than `f32`, to which a literal is rounded.
    Single(f32),
    Poison,
    Undef,
    Incomparable,
}

impl Scalar {
    fn integer(value: impl Into<i128>) -> Self {
        let value = value.into();
        Self::Integer {
            signed: value,
            unsigned: value,
        }
    }

    /// An aggregate counts as its first poison or undef element.
    fn of(value: &Value, ty: &Type) -> Self {
        match (value.first_indeterminate(), value) {
            (Some(Indeterminate::Poison(_)), _) => Self::Poison,
            (Some(Indeterminate::Undef), _) => Self::Undef,
            (None, Value::Pointer(pointer)) => Self::integer(pointer.address()),
            (None, Value::Number(number)) => {
                Self::of_number(number, ty).unwrap_or(Self::Incomparable)
            }
            (None, _) => Self::Incomparable,
        }
    }

    /// `None` if the number is too wide.
    fn of_number(number: &Number, ty: &Type) -> Option<Self> {
        if let Some(format) = ty.float_format() {
            let real = float::to_f64(format, number)?;
            let is_single = format.width() <= 32;
            return Some(if is_single {
                Self::Single(real as f32)
            } else {
                Self::Float(real)
            });
        }
        if number.width() == 1 {
            return number.to_bool().map(Self::integer);
        }
        let signed = number.to_bigint()?.try_into().ok()?;
        let unsigned = number.to_u128().map_or(signed, |bits| bits as i128);
        Some(Self::Integer { signed, unsigned })
    }

    fn to_real(self) -> Option<f64> {
        match self {
            Self::Integer { signed, .. } => Some(signed as f64),
            Self::Float(value) => Some(value),
            Self::Single(value) => Some(value.into()),
            _ => None,
        }
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Poison, Self::Poison) | (Self::Undef, Self::Undef) => Some(Ordering::Equal),
            (
                Self::Integer { unsigned: left, .. },
                Self::Integer {
                    unsigned: right, ..
                },
            ) if left == right => Some(Ordering::Equal),
            (Self::Integer { signed: left, .. }, Self::Integer { signed: right, .. }) => {
                Some(left.cmp(&right))
            }
            (Self::Single(_), _) | (_, Self::Single(_)) => {
                (self.to_real()? as f32).partial_cmp(&(other.to_real()? as f32))
            }
            _ => self.to_real()?.partial_cmp(&other.to_real()?),
        }
    }
}

/// A number that says which thread is running.
#[derive(Clone, Copy)]
enum ThreadProperty {
    Index,
    /// Along this axis.
    Coordinate(usize),
    /// Along this axis.
    BlockCoordinate(usize),
    Warp,
    Lane,
}

impl ThreadProperty {
    fn parse(text: &str) -> Option<Self> {
        let axis = |name| ["x", "y", "z"].into_iter().position(|axis| axis == name);
        match text.split_once('.') {
            Some(("thread", name)) => axis(name).map(Self::Coordinate),
            Some(("block", name)) => axis(name).map(Self::BlockCoordinate),
            _ => match text {
                "thread" => Some(Self::Index),
                "block" => Some(Self::BlockCoordinate(0)),
                "warp" => Some(Self::Warp),
                "lane" => Some(Self::Lane),
                _ => None,
            },
        }
    }

    /// `None` if it is about a grid, and the thread is on none.
    fn of(self, thread: &ThreadPlace) -> Option<u32> {
        match self {
            Self::Index => Some(thread.index),
            Self::Coordinate(axis) => Some(thread.coordinates[axis]),
            Self::BlockCoordinate(axis) => thread.block.map(|block| block[axis]),
            Self::Warp => thread.warp_and_lane().map(|(warp, _)| warp),
            Self::Lane => thread.warp_and_lane().map(|(_, lane)| lane),
        }
    }
}

/// A side of a comparison.
enum Term {
    Named(String),
    Literal(Scalar),
    OfThread(ThreadProperty),
}

impl Term {
    fn parse(text: &str) -> Answer<Self> {
        if text.starts_with('%') && !text.contains([' ', '=', '[']) {
            return Ok(Self::Named(text.into()));
        }
        if let Some(property) = ThreadProperty::parse(text) {
            return Ok(Self::OfThread(property));
        }
        let literal = match text {
            "poison" => Some(Scalar::Poison),
            "undef" => Some(Scalar::Undef),
            "true" => Some(Scalar::integer(1)),
            "false" | "null" => Some(Scalar::integer(0)),
            _ => integer(text)
                .map(Scalar::integer)
                .or_else(|| text.parse().ok().map(Scalar::Float)),
        };
        literal.map(Self::Literal).ok_or_else(|| {
            format!(
                "Expected a %name, a number, poison, undef, thread, block, warp or lane, and got \
                 `{text}`."
            )
        })
    }
}

struct Comparison {
    left: Term,
    relation: Relation,
    right: Term,
}

impl Comparison {
    /// A term that stands alone is compared with zero.
    fn parse(text: &str) -> Answer<Self> {
        let split_at = |(sign, relation)| Some((text.split_once(sign)?, relation));
        let split = RELATIONS.into_iter().find_map(split_at);
        let ((left, right), relation) = split.unwrap_or(((text, "0"), DIFFERS));
        Ok(Self {
            left: Term::parse(left.trim())?,
            relation,
            right: Term::parse(right.trim())?,
        })
    }
}

/// With no comparison it always holds.
#[derive(Default)]
pub(super) struct Condition(Vec<Comparison>);

impl Condition {
    pub fn parse(text: &str) -> Answer<Self> {
        let comparisons = text.split("&&").map(Comparison::parse);
        comparisons.collect::<Answer<_>>().map(Self)
    }

    /// The names of the values that it needs.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let terms = self
            .0
            .iter()
            .flat_map(|comparison| [&comparison.left, &comparison.right]);
        terms.filter_map(|term| match term {
            Term::Named(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// False where a name has no value.
    pub fn holds<'t>(
        &self,
        thread: &ThreadPlace,
        mut look_up: impl FnMut(&str) -> Option<(Value, &'t Type)>,
    ) -> bool {
        let mut evaluate = |term: &Term| match term {
            Term::Named(name) => look_up(name).map(|(value, ty)| Scalar::of(&value, ty)),
            Term::Literal(scalar) => Some(*scalar),
            Term::OfThread(property) => property.of(thread).map(Scalar::integer),
        };
        self.0.iter().all(|comparison| {
            let sides = evaluate(&comparison.left).zip(evaluate(&comparison.right));
            sides.is_some_and(|(left, right)| (comparison.relation)(left.compare(right)))
        })
    }
}
