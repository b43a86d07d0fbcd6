//! The conditions of breakpoints: comparisons joined by `&&`.

use std::cmp::Ordering;

use mliri_interp::{Indeterminate, ThreadPlace, Value};
use mliri_ir::Type;
use mliri_semantics::float;

use super::Answer;
use super::expression::integer;

type Relation = fn(Option<Ordering>) -> bool;

/// Longer spellings come first.
const RELATIONS: [(&str, Relation); 6] = [
    ("==", |order| order == Some(Ordering::Equal)),
    ("!=", |order| order != Some(Ordering::Equal)),
    ("<=", |order| order.is_some_and(Ordering::is_le)),
    (">=", |order| order.is_some_and(Ordering::is_ge)),
    ("<", |order| order == Some(Ordering::Less)),
    (">", |order| order == Some(Ordering::Greater)),
];

#[derive(Clone, Copy)]
enum Scalar {
    /// With its other reading, as unsigned.
    Integer(i128, i128),
    Float(f64),
    /// A float of the program that is no wider than `f32`, to which a literal is rounded.
    Single(f32),
    Poison,
    Undef,
    Incomparable,
}

impl Scalar {
    fn whole(value: impl Into<i128> + Copy) -> Self {
        Self::Integer(value.into(), value.into())
    }

    /// An aggregate counts as its first poison or undef element.
    fn of(value: &Value, ty: &Type) -> Self {
        match (
            value.first_indeterminate().map(Indeterminate::poison),
            value,
            ty.float_format(),
        ) {
            (Some(Some(_)), ..) => Self::Poison,
            (Some(None), ..) => Self::Undef,
            (_, Value::Pointer(pointer), _) => Self::whole(pointer.address()),
            (_, Value::Number(number), Some(format)) => match float::to_f64(format, number) {
                Some(real) if format.width() <= 32 => Self::Single(real as f32),
                real => real.map_or(Self::Incomparable, Self::Float),
            },
            (_, Value::Number(number), None) => {
                let signed = number.to_bigint().and_then(|own| own.try_into().ok());
                let unsigned = number.to_u128();
                let unsigned = unsigned.map(|own| own as i128);
                let signed = if number.width() == 1 {
                    unsigned
                } else {
                    signed
                };
                signed.map_or(Self::Incomparable, |signed| {
                    Self::Integer(signed, unsigned.unwrap_or(signed))
                })
            }
            _ => Self::Incomparable,
        }
    }

    fn real(self) -> Option<f64> {
        match self {
            Self::Integer(value, _) => Some(value as f64),
            Self::Float(value) => Some(value),
            Self::Single(value) => Some(value.into()),
            _ => None,
        }
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Poison, Self::Poison) | (Self::Undef, Self::Undef) => Some(Ordering::Equal),
            (Self::Integer(a, x), Self::Integer(b, y)) => {
                Some(if x == y { Ordering::Equal } else { a.cmp(&b) })
            }
            (Self::Single(_), _) | (_, Self::Single(_)) => {
                (self.real()? as f32).partial_cmp(&(other.real()? as f32))
            }
            _ => self.real()?.partial_cmp(&other.real()?),
        }
    }
}

enum Term {
    Named(String),
    Literal(Scalar),
    OfThread(fn(&ThreadPlace, usize) -> Option<u32>, usize),
}

impl Term {
    fn parse(text: &str) -> Answer<Self> {
        let (word, axis) = text.split_once('.').unwrap_or((text, ""));
        let axis = ["x", "y", "z", ""].into_iter().position(|own| own == axis);
        Ok(match (word, axis) {
            _ if text.starts_with('%') && !text.contains([' ', '=', '[']) => {
                Self::Named(text.into())
            }
            ("thread", Some(3)) => Self::OfThread(|place, _| Some(place.index), 0),
            ("thread", Some(axis)) => {
                Self::OfThread(|place, axis| Some(place.coordinates[axis]), axis)
            }
            ("block", Some(axis)) => {
                Self::OfThread(|place, axis| Some(place.block?[axis]), axis % 3)
            }
            ("warp", Some(3)) => Self::OfThread(|place, _| Some(place.warp_and_lane()?.0), 0),
            ("lane", Some(3)) => Self::OfThread(|place, _| Some(place.warp_and_lane()?.1), 0),
            ("poison", Some(3)) => Self::Literal(Scalar::Poison),
            ("undef", Some(3)) => Self::Literal(Scalar::Undef),
            ("true", Some(3)) => Self::Literal(Scalar::whole(1)),
            ("false" | "null", Some(3)) => Self::Literal(Scalar::whole(0)),
            _ => {
                let number = integer(text)
                    .map(Scalar::whole)
                    .or_else(|| text.parse().ok().map(Scalar::Float));
                let complaint = || {
                    format!(
                        "Expected a %name, a number, poison, undef, thread, block, warp or lane, and got `{text}`."
                    )
                };
                Self::Literal(number.ok_or_else(complaint)?)
            }
        })
    }
}

/// With no comparison it always holds.
#[derive(Default)]
pub(super) struct Condition(Vec<([Term; 2], Relation)>);

impl Condition {
    /// A term on its own is compared with zero.
    pub fn parse(text: &str) -> Answer<Self> {
        let comparison = |text: &str| {
            let split = RELATIONS
                .into_iter()
                .find_map(|(sign, holds)| Some((text.split_once(sign)?, holds)));
            let ((left, right), holds) = split.unwrap_or(((text, "0"), RELATIONS[1].1));
            Ok((
                [Term::parse(left.trim())?, Term::parse(right.trim())?],
                holds,
            ))
        };
        text.split("&&")
            .map(comparison)
            .collect::<Answer<_>>()
            .map(Self)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let terms = self.0.iter().flat_map(|(terms, _)| terms);
        terms.filter_map(|term| {
            if let Term::Named(name) = term {
                Some(name.as_str())
            } else {
                None
            }
        })
    }

    /// False where a name has no value.
    pub fn holds<'t>(
        &self,
        place: &ThreadPlace,
        mut look_up: impl FnMut(&str) -> Option<(Value, &'t Type)>,
    ) -> bool {
        let mut evaluate = |term: &Term| match term {
            Term::Named(name) => look_up(name).map(|(value, ty)| Scalar::of(&value, ty)),
            Term::Literal(scalar) => Some(*scalar),
            Term::OfThread(ask, axis) => ask(place, *axis).map(Scalar::whole),
        };
        self.0.iter().all(|([left, right], holds)| {
            evaluate(left)
                .zip(evaluate(right))
                .is_some_and(|(a, b)| holds(a.compare(b)))
        })
    }
}
