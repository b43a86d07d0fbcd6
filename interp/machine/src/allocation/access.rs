//! An access, as the checks see it.

use mliri_ir::OpId;

use crate::allocation::Extent;
use crate::stop::Action;
use crate::value::{AllocationId, Pointer};

/// An access that is in bounds, and is about to happen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Access {
    pub action: Action,
    pub pointer: Pointer,
    pub allocation: AllocationId,
    pub extent: Extent,
    pub is_constant: bool,
    pub offset: u64,
    pub size: u64,
    pub op: OpId,
}
