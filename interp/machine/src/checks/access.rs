//! An access, as every check sees it.

use mliri_ir::OpId;

use super::atomicity::Atomicity;
use crate::allocation::Extent;
use crate::stop::Action;
use crate::value::{AllocationId, Pointer};

/// Who makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accessor {
    /// The running thread, by its number in vector clocks.
    pub(crate) thread: u32,
    /// The asynchronous operation that makes the access for that thread, if one does.
    pub(crate) agent: Option<u32>,
}

/// An access that is in bounds, and is about to happen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Access {
    pub accessor: Accessor,
    pub op: OpId,
    pub action: Action,
    pub atomicity: Atomicity,
    /// With its tag, which tells the promises that were made of it.
    pub pointer: Pointer,
    pub allocation: AllocationId,
    pub extent: Extent,
    /// Whether the allocation is constant.
    pub is_constant: bool,
    /// Of the first byte, in the allocation.
    pub offset: u64,
    pub size: u64,
}

/// The accesses that one op makes to one allocation, for some threads of the running block in
/// lockstep. They differ only in their thread and their offset.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub op: OpId,
    pub action: Action,
    pub atomicity: Atomicity,
    pub allocation: AllocationId,
    pub extent: Extent,
    pub is_constant: bool,
    /// Of each access. It is a power of two.
    pub size: usize,
    /// By their numbers in the block.
    pub threads: &'a [u16],
    pub offsets: &'a [u64],
}

impl Column<'_> {
    /// The logarithm of the alignment that all of the offsets have.
    #[inline(always)]
    pub fn alignment_shift(&self) -> u32 {
        let all_bits = self.offsets.iter().fold(0, |all, offset| all | offset);
        all_bits.trailing_zeros()
    }
}
