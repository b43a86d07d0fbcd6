//! What a comparison finds.

use mliri_interp::Stop;
use mliri_ir::OpId;

use super::Argument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// A way to break refinement. Where several apply, the first is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rung {
    /// Undefined behaviour, or a crash of native code.
    NewUb,
    /// One returns where the other traps or exits.
    OtherEnding,
    MorePoison,
    MoreUndef,
    OtherValue,
    OtherMemory,
    OtherOutput,
}

impl Rung {
    /// Its `kind` in a report.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What the function after does, as a predicate.
    pub fn describe(self) -> &'static str {
        self.words().1
    }

    /// Whether one fault may show as either. A wrong number is the same in a result, in memory and
    /// in print.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self.min(Self::OtherValue) == other.min(Self::OtherValue)
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::NewUb => ("new-ub", "has new undefined behaviour"),
            Self::OtherEnding => ("other-ending", "ends in another way"),
            Self::MorePoison => ("more-poison", "gives poison where it gave a value"),
            Self::MoreUndef => (
                "more-undef",
                "gives uninitialised bits where it gave a value",
            ),
            Self::OtherValue => ("other-value", "returns another value"),
            Self::OtherMemory => ("other-memory", "leaves other contents in memory"),
            Self::OtherOutput => ("other-output", "prints other output"),
        }
    }
}

/// An input on which the program after does something that the program before may not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mismatch {
    pub function: String,
    pub rung: Rung,
    /// The smallest that were found.
    pub arguments: Vec<Argument>,
    /// What differs, such as "3 of the 16 elements of argument 1, first [0, 2]".
    pub place: String,
    pub before: String,
    pub after: String,
    /// The op of the program after that made the wrong value, or that stopped the run.
    pub op: Option<OpId>,
    /// What stopped the program after, with its history.
    pub stop: Option<Stop>,
}

/// Why an input could not be judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Doubt {
    pub function: String,
    /// The program that the ops of `stop` belong to, if the cause lies in one.
    pub side: Option<Side>,
    pub stop: Stop,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Verdict {
    /// On every input that could be judged, of which there is at least one.
    Refines,
    Mismatch(Box<Mismatch>),
    /// The program before has undefined behaviour on every input tried. This is the first.
    Undefined(Stop),
    /// No input could be judged. The comparison's `doubt` says why.
    #[default]
    Inconclusive,
}

/// How many inputs ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    pub refined: u64,
    /// Those of `refined` whose floats differ, within what their flags and approximate functions
    /// allow.
    pub approximate: u64,
    /// The program before has undefined behaviour on them.
    pub undefined: u64,
    pub inconclusive: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, other: Self) {
        self.refined += other.refined;
        self.approximate += other.approximate;
        self.undefined += other.undefined;
        self.inconclusive += other.inconclusive;
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    pub verdict: Verdict,
    pub tally: Tally,
    /// Those that were compared.
    pub functions: Vec<String>,
    /// The inputs were all that there are.
    pub is_exhaustive: bool,
    /// The first, if any input was inconclusive.
    pub doubt: Option<Doubt>,
}

impl Comparison {
    pub(crate) fn of(function: &str) -> Self {
        Self {
            functions: vec![function.to_owned()],
            ..Self::default()
        }
    }

    pub(crate) fn doubt(&mut self, function: &str, side: Option<Side>, stop: Stop) {
        self.tally.inconclusive += 1;
        self.is_exhaustive = false;
        self.doubt.get_or_insert_with(|| Doubt {
            function: function.to_owned(),
            side,
            stop,
        });
        if matches!(self.verdict, Verdict::Undefined(_)) {
            self.verdict = Verdict::Inconclusive;
        }
    }

    pub(crate) fn undefined(&mut self, stop: Stop) {
        self.tally.undefined += 1;
        if matches!(self.verdict, Verdict::Inconclusive) && self.doubt.is_none() {
            self.verdict = Verdict::Undefined(stop);
        }
    }

    pub(crate) fn refined(&mut self, is_approximate: bool) {
        self.tally.refined += 1;
        self.tally.approximate += u64::from(is_approximate);
        self.verdict = Verdict::Refines;
    }

    /// Adds the comparison of another function.
    pub(crate) fn absorb(&mut self, other: Self) {
        let is_first = self.functions.is_empty() && self.doubt.is_none();
        self.is_exhaustive = other.is_exhaustive && (is_first || self.is_exhaustive);
        self.functions.extend(other.functions);
        self.tally.add(other.tally);
        self.doubt = self.doubt.take().or(other.doubt);
        self.verdict = match (std::mem::take(&mut self.verdict), other.verdict) {
            (_, mismatch @ Verdict::Mismatch(_)) => mismatch,
            (Verdict::Refines, _) | (_, Verdict::Refines) => Verdict::Refines,
            _ if self.doubt.is_some() => Verdict::Inconclusive,
            (undefined @ Verdict::Undefined(_), _) | (_, undefined) => undefined,
        };
    }
}
