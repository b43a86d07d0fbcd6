//! Blackwell's matrix unit (PTX ISA, "TensorCore 5th Generation Family Instructions").

mod column_mask;
pub(crate) mod copy;
pub(crate) mod fences;
pub(crate) mod memory;
pub(crate) mod mma;
mod pipeline;
pub(crate) mod registers;

use std::ops::Range;

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};

pub(crate) use self::pipeline::{Class, await_issued, commit, issue, issue_in_order};
use super::wgmma::Descriptor;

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
