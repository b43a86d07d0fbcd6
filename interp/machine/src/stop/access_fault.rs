//! What can be wrong with an access to memory, as data, and the words for it.

use std::fmt;

use super::{ThreadName, Ub};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// Of the whole allocation.
    Free,
}

impl Action {
    /// Freeing conflicts with whatever a write does.
    #[inline(always)]
    pub fn writes(self) -> bool {
        self != Self::Read
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Free => "deallocation",
        }
    }
}

/// An access that is undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessFault {
    pub action: Action,
    pub address: u64,
    /// In bytes.
    pub size: u64,
    pub violation: Violation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// The pointer is null, or is based on null.
    Null,
    /// The address came from an integer, and no allocation is there.
    Unallocated,
    Freed,
    /// The stack object is outside its lifetime markers.
    Dormant,
    OutOfBounds {
        offset: i64,
        /// What kind of allocation it is, such as "heap allocation".
        allocation: &'static str,
        allocation_size: u64,
    },
    Constant,
    Misaligned {
        required: u64,
    },
    Race {
        /// Of the first byte that both access.
        offset: u64,
        allocation: &'static str,
        /// The access that the fault is about.
        later: Racer,
        earlier: Racer,
    },
}

/// One of the two accesses of a data race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Racer {
    pub thread: ThreadName,
    pub action: Action,
    pub manner: Manner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Plain,
    Atomic,
    /// By an operation that the thread started, such as a bulk copy.
    Asynchronous,
}

impl AccessFault {
    pub fn kind(&self) -> Ub {
        match self.violation {
            Violation::Null => Ub::Null,
            Violation::Unallocated | Violation::OutOfBounds { .. } => Ub::OutOfBounds,
            Violation::Freed | Violation::Dormant => Ub::UseAfterFree,
            Violation::Constant => Ub::ConstantWrite,
            Violation::Misaligned { .. } => Ub::Misaligned,
            Violation::Race { .. } => Ub::DataRace,
        }
    }
}

impl fmt::Display for AccessFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, size, .. } = *self;
        let unit = if size == 1 { "byte" } else { "bytes" };
        let access = format!("{} of {size} {unit}", self.action.noun());
        match self.violation {
            Violation::Null if address == 0 => write!(f, "{access} through a null pointer"),
            Violation::Null => write!(f, "{access} at offset {address:#x} from a null pointer"),
            Violation::Unallocated => {
                write!(f, "{access} at {address:#x}, where nothing is allocated")
            }
            Violation::Freed => write!(f, "{access} of memory that is no longer allocated"),
            Violation::Dormant => write!(f, "{access} to a stack object outside its lifetime"),
            Violation::OutOfBounds {
                offset,
                allocation,
                allocation_size,
            } => {
                write!(
                    f,
                    "{access} at offset {offset} of a {allocation} of {allocation_size} bytes"
                )
            }
            Violation::Constant => write!(f, "{access} to a constant"),
            Violation::Misaligned { required } => {
                let actual = 1u64 << address.trailing_zeros();
                write!(
                    f,
                    "{access} needs alignment {required}, but the address has only {actual}"
                )
            }
            Violation::Race {
                offset,
                allocation,
                later,
                earlier,
            } => {
                write!(
                    f,
                    "{later} races with {earlier}, at offset {offset} of a {allocation}"
                )
            }
        }
    }
}

impl fmt::Display for Racer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let manner = match self.manner {
            Manner::Plain => "a",
            Manner::Atomic => "an atomic",
            Manner::Asynchronous => "an asynchronous",
        };
        write!(f, "{manner} {} by {}", self.action.noun(), self.thread)
    }
}
