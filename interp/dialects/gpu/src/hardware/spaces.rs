//! State spaces (PTX ISA, "State Spaces"). An address here knows its allocation, so the space that
//! an instruction names is only checked against that.

use mliri_machine::OpContext;
use mliri_machine::memory::Kind;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Unseen, Visibility};
use mliri_machine::value::Pointer;
use mliri_semantics::Number;

use super::broken;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    /// `.global`, and `.const`, `.local` and `.param`, which are not told from it.
    Global,
    /// `.shared` or `.shared::cta`.
    Block,
    /// `.shared::cluster`.
    Cluster,
}

impl Space {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "global" | "const" | "local" | "param" => Self::Global,
            "shared" | "shared::cta" => Self::Block,
            "shared::cluster" => Self::Cluster,
            _ => return None,
        })
    }

    /// A pointer into no allocation passes, so that its access is reported for what it is.
    pub fn require(self, cx: &mut OpContext<'_>, address: Pointer) -> Result<()> {
        let address = cx.memory.resolve(address);
        if self == Self::Generic || cx.memory.extent(address).is_none() {
            return Ok(());
        }
        let (named, actual) = match (self, cx.shared_rank(address)) {
            (Self::Global, Some(_)) => ("another space", "shared memory"),
            (Self::Block | Self::Cluster, None) => ("shared memory", "global or private memory"),
            (Self::Block, Some(rank)) if rank != cx.position()?.rank => {
                ("the shared memory of its own block", "that of another")
            }
            _ => return Ok(()),
        };
        Err(broken(format!(
            "the instruction names {named}, but its address is in {actual}"
        )))
    }
}

/// `ld.global.nc`: the loads go through a cache that need not show what the kernel has written.
pub(crate) fn without_coherence<T>(
    cx: &mut OpContext<'_>,
    loads: impl FnOnce(&mut OpContext<'_>) -> Result<T>,
) -> Result<T> {
    let visibility = Visibility {
        concerns: |dependence| dependence.memory != Kind::Shared && !dependence.is_on_asynchronous,
        visible: cx.before_kernel(),
    };
    let (result, stale) = cx.with_visibility(visibility, loads)?;
    let Some(Unseen { op, thread, .. }) = stale.first() else {
        return Ok(result);
    };
    let message = format!("a non-coherent load reads what {thread} has written in this kernel");
    Err(broken(message).with_note(*op, "the write is here"))
}

/// `st.bulk`: sets so many bytes of the running block's shared memory to zero.
pub(crate) fn clear_shared(cx: &mut OpContext<'_>, start: Pointer, size: u64) -> Result<()> {
    const UNIT: u64 = 8;
    if !size.is_multiple_of(UNIT) {
        return Err(broken(format!(
            "the size of st.bulk, {size}, is not a multiple of {UNIT}"
        )));
    }
    Space::Block.require(cx, start)?;
    cx.memory.fill(start, size, &Number::zero(8))
}
