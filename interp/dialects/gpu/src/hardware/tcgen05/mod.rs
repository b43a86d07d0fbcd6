//! Blackwell's matrix unit (PTX ISA, "TensorCore 5th Generation Family Instructions").
//!
//! Products and copies into tensor memory form a pipeline, and only a commit to an mbarrier tells a
//! thread that they are complete. The ISA orders only some pairs of them, and here all those of one
//! block are in order. `tcgen05.fence` is not demanded. So a race can be missed, but none is invented.

pub(crate) mod copy;
pub(crate) mod memory;
pub(crate) mod mma;
pub(crate) mod registers;

use std::ops::Range;

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::VectorClock;
use mliri_machine::value::Pointer;

use super::wgmma::Descriptor;
use super::{mbarrier, proxy, set_bits};

/// `.cta_group`: the blocks for which an instruction acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blocks {
    One,
    Pair,
}

impl Blocks {
    pub fn paired_if(is_pair: bool) -> Self {
        if is_pair { Self::Pair } else { Self::One }
    }

    pub fn ranks(self, cx: &OpContext<'_>) -> Result<Range<u32>> {
        let rank = cx.position()?.rank;
        Ok(match self {
            Self::One => rank..rank + 1,
            Self::Pair => rank & !1..(rank | 1) + 1,
        })
    }
}

/// What a block has issued to the pipeline.
#[derive(Clone, Default)]
struct IssuedByBlock(VectorClock);

/// The same, up to the last operation of one thread.
#[derive(Clone, Default)]
struct IssuedByThread(VectorClock);

/// Runs a product or a copy in the pipeline. It reads shared memory through the async proxy.
pub(crate) fn issue<'p>(
    cx: &mut OpContext<'p>,
    operation: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<()> {
    let IssuedByBlock(mut issued) = cx.block_state::<IssuedByBlock>(None)?.clone();
    let ((), accesses) = cx.following(&issued, |cx| proxy::read(cx, operation))?;
    issued.join(&accesses);
    *cx.thread_state() = IssuedByThread(issued.clone());
    *cx.block_state(None)? = IssuedByBlock(issued);
    Ok(())
}

/// `tcgen05.commit`: an arrival that follows what the running thread has issued. `multicast` has a
/// bit for each block whose mbarrier at this offset gets one.
pub(crate) fn commit(
    cx: &mut OpContext<'_>,
    barrier: Pointer,
    multicast: Option<u32>,
) -> Result<()> {
    let IssuedByThread(issued) = cx.thread_state::<IssuedByThread>().clone();
    let Some(mask) = multicast else {
        return mbarrier::arrive_after(cx, barrier, &issued);
    };
    set_bits(mask).try_for_each(|rank| {
        let barrier = cx.map_shared(barrier, rank)?;
        mbarrier::arrive_after(cx, barrier, &issued)
    })
}

/// A commit and the wait for it, for an op that is synchronous until it is lowered.
pub(crate) fn await_issued(cx: &mut OpContext<'_>) {
    let IssuedByThread(issued) = cx.thread_state::<IssuedByThread>().clone();
    cx.acquire(&issued);
}

/// A shared memory descriptor, in the block `rank`. It is `wgmma`'s, with two more modes.
fn descriptor(
    cx: &mut OpContext<'_>,
    bits: u64,
    is_transposed: bool,
    rank: u32,
) -> Result<Descriptor> {
    const ABSOLUTE_ADDRESS: u64 = 1 << 52;
    const ATOMS_OF_32_BYTES: u64 = 1 << 61;
    if bits & (ABSOLUTE_ADDRESS | ATOMS_OF_32_BYTES) != 0 {
        return Err(Stop::unsupported(
            "a matrix descriptor with an absolute address, or with swizzle atoms of 32 bytes",
        ));
    }
    let descriptor = Descriptor::decode(cx, bits, is_transposed)?;
    Ok(Descriptor {
        start: cx.map_shared(descriptor.start, rank)?,
        ..descriptor
    })
}
