//! The undefined behaviour that the machine itself finds, as data, and the words for it. A rule of
//! one op is worded by that op's dialect.

use std::fmt;

use mliri_ir::OpId;
use mliri_semantics::Poison;
use mliri_semantics::int::Undefined;

use super::{AccessFault, Stop, ThreadName, Ub};

/// How many groups of waiting threads a report lists.
pub(crate) const LISTED_WAITERS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Memory or the race detector refuses an access.
    Access(AccessFault),
    InvalidFree(InvalidFree),
    /// The source and the target of a copy of `size` bytes lie `distance` bytes apart.
    Overlap {
        size: u64,
        distance: u64,
    },
    /// `what` had to be well defined, and was poison or, without `poison`, had undef bits.
    NotDefined {
        what: String,
        poison: Option<Poison>,
    },
    /// A write changes bytes that `promiser` has declared invariant.
    InvariantChanged {
        promiser: Option<OpId>,
    },
    Division(Undefined),
    /// A call through a pointer that is null, or is not that of a function.
    NoFunction {
        address: u64,
    },
    /// A call, return or branch passes another number of values than its target takes.
    ValueCount {
        given: usize,
        expected: usize,
    },
    /// An address that is mapped to another block of the cluster is not in shared memory.
    NotShared,
    /// A cluster of `blocks` blocks is asked for one that it lacks.
    NoSuchRank {
        rank: u32,
        blocks: u32,
    },
    /// The thread does not exist, or was joined or detached before.
    NotJoinable(Disposal),
    /// A lane runs a collective with a mask that leaves it out.
    LaneNotInMask {
        collective: &'static str,
        lane: u32,
        mask: u64,
    },
    Divergence(Divergence),
    /// A thread waits at the cluster's barrier, and has not arrived there.
    WaitWithoutArrival,
    /// No thread can run. There is at least one group, and the likeliest cause comes first.
    Deadlock(Vec<Waiters>),
}

/// Why a pointer cannot be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidFree {
    AlreadyFreed,
    Unallocated {
        address: u64,
    },
    /// The pointer is this many bytes past the start of its allocation.
    Interior {
        offset: i64,
    },
    OtherAllocator,
    /// No allocator made it. `allocation` is its kind, such as "global".
    NotOnHeap {
        allocation: &'static str,
    },
}

/// What is done with a thread once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposal {
    Join,
    Detach,
}

/// How the threads of a collective fail to meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Divergence {
    /// They must all run one op, but `other` waits at `other_op`.
    DifferentOps {
        collective: &'static str,
        other: ThreadName,
        other_op: OpId,
    },
    /// They meet at ops that ask for different things of the meeting.
    DifferentKinds,
    EndedEarly {
        collective: &'static str,
        thread: ThreadName,
    },
    /// A thread arrives at the cluster's barrier again before it has waited.
    ArrivedTwice,
}

/// Threads that wait at one op for one thing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiters {
    pub first: ThreadName,
    pub count: usize,
    pub op: OpId,
    /// In the words of the op that waits.
    pub awaited: String,
    pub is_barrier: bool,
}

fn all_at_barriers(groups: &[Waiters]) -> bool {
    groups.iter().all(|group| group.is_barrier)
}

impl Fault {
    pub fn kind(&self) -> Ub {
        match self {
            Self::Access(fault) => fault.kind(),
            Self::InvalidFree(_) => Ub::InvalidFree,
            Self::Overlap { .. } => Ub::Overlap,
            Self::NotDefined { .. } => Ub::PoisonUse,
            Self::InvariantChanged { .. } => Ub::ConstantWrite,
            Self::Division(_) => Ub::Division,
            Self::NoFunction { address: 0 } => Ub::Null,
            Self::NoFunction { .. } | Self::ValueCount { .. } => Ub::CallMismatch,
            Self::NotShared
            | Self::NoSuchRank { .. }
            | Self::NotJoinable(_)
            | Self::LaneNotInMask { .. } => Ub::Precondition,
            Self::Divergence(_) => Ub::BarrierDivergence,
            Self::Deadlock(groups) if all_at_barriers(groups) => Ub::BarrierDivergence,
            Self::WaitWithoutArrival | Self::Deadlock(_) => Ub::Deadlock,
        }
    }

    /// Adds the notes that follow from the fault's own data.
    pub(super) fn explain(&self, mut stop: Stop) -> Stop {
        match self {
            Self::NotDefined { poison, .. } => poison.iter().copied().fold(stop, Stop::with_origin),
            Self::InvariantChanged {
                promiser: Some(promiser),
            } => stop.with_note(*promiser, "it is invariant from here"),
            Self::Division(undefined) => {
                undefined.poison().into_iter().fold(stop, Stop::with_origin)
            }
            Self::Divergence(Divergence::DifferentOps {
                other, other_op, ..
            }) => stop.with_note(*other_op, format!("{other} waits here")),
            Self::Deadlock(groups) => {
                // The headline has the first group.
                for group in groups.iter().take(LISTED_WAITERS).skip(1) {
                    stop = stop.with_note(group.op, group.to_string());
                }
                let unlisted = groups.iter().skip(LISTED_WAITERS);
                match unlisted.map(|group| group.count).sum::<usize>() {
                    0 => stop,
                    count => stop.with_note(None, format!("{count} more threads wait")),
                }
            }
            _ => stop,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Access(fault) => fault.fmt(f),
            Self::InvalidFree(fault) => fault.fmt(f),
            Self::Overlap { size, distance } => write!(
                f,
                "the source and target of a copy of {size} bytes are {distance} apart"
            ),
            Self::NotDefined { what, poison } => match poison {
                Some(_) => write!(f, "{what} is poison"),
                None => write!(f, "{what} is uninitialised (undef)"),
            },
            Self::InvariantChanged { .. } => f.write_str("a write changes invariant memory"),
            Self::Division(undefined) => undefined.fmt(f),
            Self::NoFunction { address: 0 } => f.write_str("a call through a null pointer"),
            Self::NoFunction { address } => write!(
                f,
                "a call of the address {address:#x}, where no function is"
            ),
            Self::ValueCount { given, expected } => {
                write!(f, "{given} values are passed where {expected} are expected")
            }
            Self::NotShared => f.write_str("the address to map is not in shared memory"),
            Self::NoSuchRank { rank, blocks } => {
                write!(f, "a cluster of {blocks} blocks has none of rank {rank}")
            }
            Self::NotJoinable(disposal) => {
                let done = match disposal {
                    Disposal::Join => "joined",
                    Disposal::Detach => "detached",
                };
                write!(
                    f,
                    "the thread to be {done} does not exist, or was joined or detached before"
                )
            }
            Self::LaneNotInMask {
                collective,
                lane,
                mask,
            } => write!(
                f,
                "lane {lane} runs {collective} with the mask {mask:#010x}, which leaves it out"
            ),
            Self::Divergence(divergence) => divergence.fmt(f),
            Self::WaitWithoutArrival => {
                f.write_str("a thread waits at the cluster's barrier without having arrived")
            }
            Self::Deadlock(groups) => {
                f.write_str(if all_at_barriers(groups) {
                    "a barrier is never reached by all"
                } else {
                    "no thread can run"
                })?;
                groups
                    .first()
                    .map_or(Ok(()), |first| write!(f, ": {first}"))
            }
        }
    }
}

impl fmt::Display for InvalidFree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyFreed => f.write_str("this memory was already freed"),
            Self::Unallocated { address } => write!(f, "no live allocation starts at {address:#x}"),
            Self::Interior { offset } => write!(
                f,
                "the pointer to free is at offset {offset} of its allocation"
            ),
            Self::OtherAllocator => {
                f.write_str("this memory came from another allocator than the one that frees it")
            }
            Self::NotOnHeap { allocation } => write!(f, "a {allocation} cannot be freed"),
        }
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DifferentOps { collective, .. } => write!(
                f,
                "threads that must run the same {collective} are at different ones"
            ),
            Self::DifferentKinds => f.write_str("threads meet at ops of different kinds"),
            Self::EndedEarly { collective, thread } => {
                write!(f, "{thread} has ended without reaching this {collective}")
            }
            Self::ArrivedTwice => {
                f.write_str("a thread arrives at the cluster's barrier twice without waiting")
            }
        }
    }
}

impl fmt::Display for Waiters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, awaited, .. } = self;
        match self.count.saturating_sub(1) {
            0 => write!(f, "{first} waits for {awaited}"),
            1 => write!(f, "{first} and 1 other wait for {awaited}"),
            others => write!(f, "{first} and {others} others wait for {awaited}"),
        }
    }
}
