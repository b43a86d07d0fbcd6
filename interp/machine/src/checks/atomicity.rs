//! How atomic an access is.

/// What the checks need to know of an access. Its [`Ordering`] concerns only the threads' clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomicity {
    Plain,
    /// It is atomic for the threads in this scope.
    Atomic(Scope),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}

/// The threads with which an atomic access or a fence synchronises. Outside a grid all but `Thread`
/// mean every thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Thread = 1,
    Warp,
    Block,
    Cluster,
    Device,
    System,
}

impl Scope {
    pub(crate) const ALL: [Self; 6] = [
        Self::Thread,
        Self::Warp,
        Self::Block,
        Self::Cluster,
        Self::Device,
        Self::System,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    pub ordering: Ordering,
    pub scope: Scope,
    /// With none, the size of the value.
    pub align: Option<u64>,
}

impl Atomic {
    pub fn new(ordering: Ordering, scope: Scope) -> Self {
        Self {
            ordering,
            scope,
            align: None,
        }
    }
}
