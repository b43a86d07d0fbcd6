//! What a comparison finds.

use mliri_interp::Stop;
use mliri_ir::OpId;

use super::{Argument, Input};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// Another call of a declared function, unknown op or volatile access, or other operands.
    OtherEvent,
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
    pub fn is_like(self, other: Self) -> bool {
        let class = |rung: Self| match rung {
            Self::OtherEvent => Self::OtherValue,
            _ => rung.min(Self::OtherValue),
        };
        class(self) == class(other)
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::NewUb => ("new-ub", "has new undefined behaviour"),
            Self::OtherEnding => ("other-ending", "ends in another way"),
            Self::OtherEvent => ("other-event", "does something else that is seen outside"),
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
    /// Whether the arguments are all that it takes to show it again.
    pub is_shown_by_arguments: bool,
    /// What an unusual caller must do to show it, in clauses such as "%a and %b overlap". It is
    /// empty if an ordinary one shows it.
    pub needs: Vec<String>,
    /// What differs, such as "3 of the 16 elements of argument 1, first [0, 2]".
    pub place: String,
    pub before: String,
    pub after: String,
    /// The op of the program after that made the wrong value, or that stopped the run.
    pub op: Option<OpId>,
    /// What stopped the program after, with its history.
    pub stop: Option<Stop>,
    /// The op that made the wrong result, if `op` is an earlier one whose value diverges first.
    pub last_op: Option<OpId>,
    pub(crate) input: Input,
}

/// Why a function, or one of its inputs, could not be judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Doubt {
    pub function: String,
    /// The program that the ops of `stop` belong to, if the cause lies in one.
    pub side: Option<Side>,
    pub stop: Stop,
}

impl Doubt {
    pub(crate) fn new(function: &str, side: Option<Side>, stop: Stop) -> Self {
        Self {
            function: function.to_owned(),
            side,
            stop,
        }
    }

    pub(crate) fn gone(function: &str) -> Self {
        let stop = Stop::unsupported(format!("the function @{function} is gone"));
        Self::new(function, Some(Side::After), stop)
    }

    pub(crate) fn shadowed(function: &str) -> Self {
        let message =
            format!("several modules define @{function}, and only one of those can be called");
        Self::new(function, None, Stop::unsupported(message))
    }
}

/// Why a function or a global lies outside the question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Exemption {
    /// It is public, but only `main` is compared.
    BesideMain,
    /// It has undefined behaviour on every input tried, so anything refines it.
    AlwaysUndefined,
    /// It cannot be run, but it is the same on both sides, with all that it uses.
    Unchanged,
    /// It cannot be judged alone, and is a kernel or a helper that serves other functions.
    ThroughCallers,
    /// It is gone, and no other module could have needed it.
    Discarded,
    /// It is a public constant that is gone. No call could have changed it.
    DeletedConstant,
}

impl Exemption {
    /// Its `reason` in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::BesideMain => "beside-main",
            Self::AlwaysUndefined => "always-undefined",
            Self::Unchanged => "unchanged",
            Self::ThroughCallers => "through-callers",
            Self::Discarded => "discarded",
            Self::DeletedConstant => "deleted-constant",
        }
    }

    /// Words to follow the names of one or more symbols.
    pub fn describe(self) -> &'static str {
        match self {
            Self::BesideMain => "beside @main",
            Self::AlwaysUndefined => "undefined on every input tried",
            Self::Unchanged => "unchanged, and not runnable",
            Self::ThroughCallers => "judged only through callers",
            Self::Discarded => "private, and deleted",
            Self::DeletedConstant => "constant, and deleted",
        }
    }
}

/// A function or a global that the verdict says nothing of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omission {
    pub symbol: String,
    pub reason: Exemption,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Verdict {
    /// Each function was judged on at least one input, and on all the code that any input reached.
    Refines,
    Mismatch(Box<Mismatch>),
    /// The program before has undefined behaviour on every input tried. This is the first.
    Undefined(Stop),
    /// No mismatch was found, but something was not judged. The comparison's `doubts` say what.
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
    /// How many of them are the same on both sides, and so ran on one input only.
    pub unchanged: usize,
    /// Every input and every choice was tried.
    pub is_exhaustive: bool,
    /// What rules out [`Verdict::Refines`], function by function.
    pub doubts: Vec<Doubt>,
    /// The first input that could not be judged, but reached only code that judged inputs reach.
    pub excused: Option<Doubt>,
    pub omissions: Vec<Omission>,
    /// Absent if no run was short enough to follow.
    pub reach: Option<Reach>,
}

/// How much of the code of both sides the judged inputs are known to have run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    pub reached: usize,
    pub ops: usize,
}

impl Comparison {
    pub(crate) fn of(function: &str, tally: Tally) -> Self {
        Self {
            functions: vec![function.to_owned()],
            tally,
            ..Self::default()
        }
    }

    /// Of a function that could not be run at all.
    pub(crate) fn in_doubt(doubt: Doubt) -> Self {
        Self {
            doubts: vec![doubt],
            ..Self::default()
        }
    }

    pub fn mismatch(&self) -> Option<&Mismatch> {
        match &self.verdict {
            Verdict::Mismatch(mismatch) => Some(mismatch),
            _ => None,
        }
    }

    pub(crate) fn with_mismatch(mut self, mismatch: Mismatch) -> Self {
        self.verdict = Verdict::Mismatch(Box::new(mismatch));
        self.doubts.clear();
        self.is_exhaustive = false;
        self
    }

    pub(crate) fn add_doubt(&mut self, doubt: Doubt) {
        self.verdict = Verdict::Inconclusive;
        self.is_exhaustive = false;
        self.doubts.push(doubt);
    }

    pub(crate) fn omit(&mut self, symbol: &str, reason: Exemption) {
        self.is_exhaustive = false;
        self.omissions.push(Omission {
            symbol: symbol.to_owned(),
            reason,
        });
    }

    /// Adds the comparison of another function.
    pub(crate) fn absorb(&mut self, other: Self) {
        let is_first =
            self.functions.is_empty() && self.doubts.is_empty() && self.omissions.is_empty();
        self.is_exhaustive = other.is_exhaustive && (is_first || self.is_exhaustive);
        if matches!(other.verdict, Verdict::Undefined(_)) {
            for function in &other.functions {
                self.omit(function, Exemption::AlwaysUndefined);
            }
        }
        self.functions.extend(other.functions);
        self.unchanged += other.unchanged;
        self.tally.add(other.tally);
        if let Some(reach) = other.reach {
            let total = self.reach.get_or_insert_default();
            total.reached += reach.reached;
            total.ops += reach.ops;
        }
        self.doubts.extend(other.doubts);
        self.omissions.extend(other.omissions);
        self.excused = self.excused.take().or(other.excused);
        self.verdict = match (std::mem::take(&mut self.verdict), other.verdict) {
            (_, mismatch @ Verdict::Mismatch(_)) => mismatch,
            _ if !self.doubts.is_empty() => Verdict::Inconclusive,
            (Verdict::Refines, _) | (_, Verdict::Refines) => Verdict::Refines,
            (undefined @ Verdict::Undefined(_), _) | (_, undefined) => undefined,
        };
    }
}
