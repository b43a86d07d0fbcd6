//! Every way in which a run ends other than by returning.

mod access_fault;
mod attempt;
mod fault;
mod thread_name;

use std::fmt;

use mliri_ir::OpId;
use mliri_semantics::Poison;
use mliri_semantics::int::Undefined;

pub use self::access_fault::{AccessFault, Action, Manner, Racer, Violation};
pub use self::attempt::{Attempt, Declined, decline_unless};
pub(crate) use self::fault::LISTED_WAITERS;
pub use self::fault::{Disposal, Divergence, Fault, InvalidFree, Waiters};
pub use self::thread_name::ThreadName;

pub type Result<T, E = Stop> = std::result::Result<T, E>;

/// The `op` of poison that no op made, such as an argument's.
pub const NO_OP: u32 = u32::MAX;

/// The kind of rule that a program broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ub {
    OutOfBounds,
    UseAfterFree,
    Null,
    Misaligned,
    InvalidFree,
    ConstantWrite,
    Division,
    PoisonUse,
    Unreachable,
    Assume,
    Attribute,
    Noalias,
    CallMismatch,
    Overlap,
    Precondition,
    DataRace,
    BarrierDivergence,
    Deadlock,
}

impl Ub {
    /// Its `kind` in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::UseAfterFree => "use-after-free",
            Self::Null => "null",
            Self::Misaligned => "misaligned",
            Self::InvalidFree => "invalid-free",
            Self::ConstantWrite => "constant-write",
            Self::Division => "division",
            Self::PoisonUse => "poison-use",
            Self::Unreachable => "unreachable",
            Self::Assume => "assume",
            Self::Attribute => "attribute",
            Self::Noalias => "noalias",
            Self::CallMismatch => "call-mismatch",
            Self::Overlap => "overlap",
            Self::Precondition => "precondition",
            Self::DataRace => "data-race",
            Self::BarrierDivergence => "barrier-divergence",
            Self::Deadlock => "deadlock",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    Undefined(Ub),
    /// A defined abort.
    Trap,
    /// Valid input that we cannot run.
    Unsupported,
    Limit,
    /// Input that has no meaning.
    Invalid,
    /// The flag of `Options::cancel` was set.
    Cancelled,
}

/// One event in the history of a fault, such as "freed here".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    pub op: Option<OpId>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    reason: Reason,
    message: String,
    op: Option<OpId>,
    notes: Vec<Note>,
    callers: Vec<OpId>,
    origin: Option<Poison>,
    fault: Option<Fault>,
    /// The thread that stopped, in a concurrent program.
    thread: Option<ThreadName>,
}

/// Why and where a run stopped. Boxed, so that a `Result` is no larger than its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop(Box<Details>);

impl Stop {
    #[cold]
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            reason,
            message: message.into(),
            op: None,
            notes: Vec::new(),
            callers: Vec::new(),
            origin: None,
            fault: None,
            thread: None,
        }))
    }

    /// For a rule of one op, which its dialect words. The machine's own are [`Fault`]s.
    pub fn ub(kind: Ub, message: impl Into<String>) -> Self {
        Self::new(Reason::Undefined(kind), message)
    }

    pub fn trap(message: impl Into<String>) -> Self {
        Self::new(Reason::Trap, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(Reason::Unsupported, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(Reason::Limit, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Reason::Invalid, message)
    }

    /// `what` had to be well defined, and was poison or, without `poison`, had undef bits.
    #[cold]
    pub fn not_defined(what: &str, poison: Option<Poison>) -> Self {
        let what = what.to_owned();
        Fault::NotDefined { what, poison }.into()
    }

    pub fn with_origin(mut self, poison: Poison) -> Self {
        self.0.origin = Some(poison);
        let op = (poison.op != NO_OP).then_some(OpId(poison.op));
        let place = if op.is_some() {
            "was made here"
        } else {
            "came from"
        };
        self.with_note(
            op,
            format!("the poison {place}: {}", poison.cause.describe()),
        )
    }

    pub fn with_note(mut self, op: impl Into<Option<OpId>>, text: impl Into<String>) -> Self {
        self.0.notes.push(Note {
            op: op.into(),
            text: text.into(),
        });
        self
    }

    /// Blames `op` instead of the op that is running, unless one is blamed already.
    pub fn at(mut self, op: OpId) -> Self {
        self.0.op.get_or_insert(op);
        self
    }

    pub(crate) fn called_from(mut self, callers: Vec<OpId>) -> Self {
        self.0.callers = callers;
        self
    }

    pub fn origin(&self) -> Option<Poison> {
        self.0.origin
    }

    pub(crate) fn in_thread(mut self, thread: ThreadName) -> Self {
        self.0.thread = Some(thread);
        self.with_note(None, format!("in {thread}"))
    }

    /// Present if the machine itself found undefined behaviour, and not the rule of some op.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }

    /// Present if memory or the race detector refused an access.
    pub fn access_fault(&self) -> Option<&AccessFault> {
        match self.fault()? {
            Fault::Access(fault) => Some(fault),
            _ => None,
        }
    }

    /// The thread that stopped, if others were running, and then the other thread of a race.
    pub fn threads(&self) -> Vec<ThreadName> {
        match self.access_fault().map(|fault| fault.violation) {
            Some(Violation::Race { later, earlier, .. }) => vec![later.thread, earlier.thread],
            _ => self.0.thread.into_iter().collect(),
        }
    }

    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn op(&self) -> Option<OpId> {
        self.0.op
    }

    pub(crate) fn without_notes_at(mut self, op: OpId) -> Self {
        self.0.notes.retain(|note| note.op != Some(op));
        self
    }

    pub fn notes(&self) -> &[Note] {
        &self.0.notes
    }

    /// The calls that led to the op, innermost first.
    pub fn callers(&self) -> &[OpId] {
        &self.0.callers
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Stop {}

impl From<Fault> for Stop {
    #[cold]
    fn from(fault: Fault) -> Self {
        let mut stop = fault.explain(Self::ub(fault.kind(), fault.to_string()));
        stop.0.fault = Some(fault);
        stop
    }
}

impl From<AccessFault> for Stop {
    fn from(fault: AccessFault) -> Self {
        Fault::Access(fault).into()
    }
}

impl From<Undefined> for Stop {
    fn from(undefined: Undefined) -> Self {
        Fault::Division(undefined).into()
    }
}

/// A guard for `?`, in a function that gives an `Option` of some value.
#[inline(always)]
pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
