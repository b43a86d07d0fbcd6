//! What the user knows of a function's callers, which narrows the inputs that are generated.

use std::fmt;
use std::str::FromStr;

/// One fact about all callers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Assumption {
    /// No caller is unusual in any way.
    Ordinary,
    /// No two buffers overlap, and none is a global.
    Disjoint,
    /// No argument, buffer, global or answer holds poison or undef.
    NoPoison,
    /// No float is a NaN or an infinity.
    Finite,
    /// The numbers of a parameter, or of its buffer, lie between two bounds, which are included.
    Range { parameter: String, bounds: [f64; 2] },
    /// A tensor or memref has these extents, or a pointer has a buffer of this length.
    Shape {
        parameter: String,
        extents: Vec<usize>,
    },
}

const WORDS: [(&str, Assumption); 4] = [
    ("ordinary", Assumption::Ordinary),
    ("disjoint", Assumption::Disjoint),
    ("no-poison", Assumption::NoPoison),
    ("finite", Assumption::Finite),
];

impl Assumption {
    /// The name of the parameter that it concerns, as in `%x` or `arg0`.
    pub fn parameter(&self) -> Option<&str> {
        match self {
            Self::Range { parameter, .. } | Self::Shape { parameter, .. } => Some(parameter),
            _ => None,
        }
    }

    /// Whether it names this parameter: as the text does, or as `arg0`.
    pub(crate) fn is_about(&self, position: usize, name: &str) -> bool {
        self.parameter().is_some_and(|named| {
            let named = named.trim_start_matches('%');
            named == name.trim_start_matches('%') || named == format!("arg{position}")
        })
    }

    fn of_parameter(text: &str) -> Option<Self> {
        let (parameter, fact) = text.split_once('=')?;
        let parameter = parameter.trim().to_owned();
        if let Some((low, high)) = fact.split_once("..") {
            let bounds: [f64; 2] = [low.trim().parse().ok()?, high.trim().parse().ok()?];
            let is_range = bounds.iter().all(|bound| bound.is_finite()) && bounds[0] <= bounds[1];
            return is_range.then_some(Self::Range { parameter, bounds });
        }
        let extents = fact.split('x').map(|extent| extent.trim().parse().ok());
        let extents = extents.collect::<Option<_>>()?;
        Some(Self::Shape { parameter, extents })
    }
}

impl FromStr for Assumption {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let word = WORDS.into_iter().find(|(word, _)| *word == text.trim());
        let word = word.map(|(_, assumption)| assumption);
        word.or_else(|| Self::of_parameter(text)).ok_or(
            "expected `ordinary`, `disjoint`, `no-poison`, `finite`, a range such as `%n=0..64`, \
             or a shape such as `%a=4x8`",
        )
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range { parameter, bounds } => {
                write!(f, "{parameter}={}..{}", bounds[0], bounds[1])
            }
            Self::Shape { parameter, extents } => {
                let extents: Vec<_> = extents.iter().map(usize::to_string).collect();
                write!(f, "{parameter}={}", extents.join("x"))
            }
            _ => {
                let word = WORDS.iter().find(|(_, assumption)| assumption == self);
                f.write_str(word.map_or("", |(word, _)| word))
            }
        }
    }
}
