//! Asynchronous copies of plain bytes (PTX ISA, "Data Movement and Conversion Instructions:
//! Asynchronous copy").

use mliri_machine::OpContext;
use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::stop::Result;
use mliri_machine::threads::Scope;
use mliri_machine::value::Pointer;
use mliri_semantics::Number;

use super::groups::{self, Accesses, Queue};
use super::reduction::{Reduction, Rule};
use super::tensor_map::Element;
use super::{broken, mbarrier, proxy, require_aligned, require_shared, set_bits};

/// Bulk copies move pieces of this many bytes.
pub(crate) const PIECE: u64 = 16;

/// `cp.async`: copies `read` bytes of `size`, and sets the rest to zero. It joins [`Queue::Copy`].
pub(crate) fn copy(
    cx: &mut OpContext<'_>,
    target: Pointer,
    source: Pointer,
    size: u64,
    read: u64,
) -> Result<()> {
    if ![4, 8, 16].contains(&size) || read > size {
        return Err(broken(format!(
            "cp.async copies 4, 8 or 16 bytes and reads no more, not {read} of {size}"
        )));
    }
    require_shared(cx, target, size, "the target of cp.async")?;
    let ((), writes) = cx.asynchronously(|cx| {
        if read > 0 {
            require_aligned(source, size, "the source of cp.async")?;
            cx.memory.copy(target, source, read)?;
        }
        cx.memory
            .fill(target.offset(read as i64), size - read, &Number::zero(8))
    })?;
    groups::add(cx, Queue::Copy, &Accesses::writing(writes));
    Ok(())
}

/// Where a bulk copy to shared memory goes, and the mbarrier on which it counts its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery {
    pub target: Pointer,
    pub barrier: Pointer,
    /// A bit for each block of the cluster that gets the data, and the count, at these same
    /// offsets.
    pub multicast: Option<u32>,
    /// `.cta_group::2`: the mbarrier may also be in the other block of the target's pair.
    pub is_paired: bool,
}

impl Delivery {
    /// To one block, whose own mbarrier counts the bytes.
    pub fn new(target: Pointer, barrier: Pointer) -> Self {
        Self {
            target,
            barrier,
            multicast: None,
            is_paired: false,
        }
    }

    /// The part of a multicast that goes to one block.
    fn to_block(self, cx: &mut OpContext<'_>, rank: u32) -> Result<Self> {
        let barrier_rank = match cx.shared_rank(self.barrier) {
            Some(named) if self.is_paired => rank & !1 | named & 1,
            _ => rank,
        };
        Ok(Self {
            target: cx.map_shared(self.target, rank)?,
            barrier: cx.map_shared(self.barrier, barrier_rank)?,
            multicast: None,
            ..self
        })
    }

    /// Has `write` fill each target asynchronously, and then counts `size` bytes on its mbarrier.
    pub(crate) fn complete(
        self,
        cx: &mut OpContext<'_>,
        size: u64,
        mut write: impl FnMut(&mut OpContext<'_>, Pointer) -> Result<()>,
    ) -> Result<()> {
        let deliveries = match self.multicast {
            None => vec![self],
            Some(mask) => set_bits(mask)
                .map(|rank| self.to_block(cx, rank))
                .collect::<Result<_>>()?,
        };
        for Self {
            target, barrier, ..
        } in deliveries
        {
            let mut group = |pointer| Some(cx.shared_rank(pointer)? >> u32::from(self.is_paired));
            if group(target) != group(barrier) {
                return Err(broken(
                    "the mbarrier of a bulk copy is not in the same block as its target",
                ));
            }
            let ((), accesses) = cx.asynchronously(|cx| {
                mbarrier::touch(cx, barrier)?;
                write(cx, target)
            })?;
            mbarrier::complete_bytes(cx, barrier, size, &accesses)?;
        }
        Ok(())
    }
}

/// Copies bytes, or combines each element with the target's in one atomic step.
fn put(
    cx: &mut OpContext<'_>,
    target: Pointer,
    source: Pointer,
    size: u64,
    rule: Option<Rule>,
) -> Result<()> {
    let Some(rule) = rule else {
        return cx.memory.copy(target, source, size);
    };
    let width = rule.width;
    let step = rule.width / 8;
    cx.atomically(Scope::Device, |cx| {
        for offset in (0..size as i64).step_by(step as usize) {
            let word = cx
                .memory
                .load_word(source.offset(offset), width, step.into())?;
            rule.update(cx, target.offset(offset), &Number::from_word(width, word))?;
        }
        Ok(())
    })
}

/// A copy from shared to global memory, which joins [`Queue::Bulk`]. Its reads can be waited for
/// apart from its writes, so `write` gets what `read` gave.
pub(crate) fn store<T>(
    cx: &mut OpContext<'_>,
    read: impl FnOnce(&mut OpContext<'_>) -> Result<T>,
    write: impl FnOnce(&mut OpContext<'_>, T) -> Result<()>,
) -> Result<()> {
    let (data, reads) = proxy::asynchronously(cx, |cx| read(cx))?;
    let ((), writes) = proxy::asynchronously(cx, |cx| write(cx, data))?;
    groups::add(cx, Queue::Bulk, &Accesses { reads, writes });
    Ok(())
}

/// Bytes that are adjacent both in shared and in global memory.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    /// Where the bytes start, counted from the copy's address in shared memory.
    pub offset: i64,
    pub global: Pointer,
    pub size: u64,
    /// How many of the bytes, from the first on, lie in the global array.
    pub inside: u64,
}

/// What a load gives outside the global array.
#[derive(Clone, Copy)]
pub(crate) enum Filler {
    Zeros,
    Undef,
    Nan,
}

impl Filler {
    /// Fills the part of a segment at `shared` that lies outside the global array.
    fn fill(self, cx: &mut OpContext<'_>, shared: Pointer, segment: &Segment) -> Result<()> {
        // This is a NaN in every format. NVIDIA does not document the bits: they are what its
        // devices write.
        const NANS: [[u8; 2]; PIECE as usize / 2] = [0x7FF7_u16.to_le_bytes(); PIECE as usize / 2];
        let start = shared.offset(segment.inside as i64);
        let size = segment.size - segment.inside;
        match self {
            Self::Zeros => cx.memory.fill(start, size, &Number::zero(8)),
            Self::Undef => cx.memory.fill(start, size, &Number::undef(8)),
            Self::Nan => {
                let nans = &NANS.as_flattened()[segment.inside as usize..];
                cx.memory.write_bytes(start, nans)
            }
        }
    }
}

fn total_size(segments: &[Segment]) -> u64 {
    segments.iter().map(|segment| segment.size).sum()
}

/// A copy to shared memory. The bytes that it fills in count on the mbarrier too, and lie in
/// segments of one [`PIECE`].
pub(crate) fn load_segments(
    cx: &mut OpContext<'_>,
    delivery: Delivery,
    segments: &[Segment],
    filler: Filler,
) -> Result<()> {
    let write = |cx: &mut OpContext<'_>, target: Pointer| {
        for segment in segments {
            let shared = target.offset(segment.offset);
            if segment.inside < segment.size {
                filler.fill(cx, shared, segment)?;
            }
            if segment.inside > 0 {
                cx.memory.copy(shared, segment.global, segment.inside)?;
            }
        }
        Ok(())
    };
    delivery.complete(cx, total_size(segments), |cx, target| {
        proxy::through(cx, |cx| write(cx, target))
    })
}

/// A [`store`] that drops what lies outside the global array. With a `rule` it is a reduction.
pub(crate) fn store_segments(
    cx: &mut OpContext<'_>,
    source: Pointer,
    segments: &[Segment],
    rule: Option<Rule>,
) -> Result<()> {
    // The bytes lie here between their read and their write.
    let staging = cx
        .memory
        .allocate(Request::new(Kind::Stack, total_size(segments), PIECE))?;
    let read = |cx: &mut OpContext<'_>| {
        let mut staged = staging;
        for segment in segments {
            cx.memory
                .copy(staged, source.offset(segment.offset), segment.size)?;
            staged = staged.offset(segment.size as i64);
        }
        Ok(())
    };
    let write = |cx: &mut OpContext<'_>, ()| {
        let mut staged = staging;
        for segment in segments {
            if segment.inside > 0 {
                put(cx, segment.global, staged, segment.inside, rule)?;
            }
            staged = staged.offset(segment.size as i64);
        }
        Ok(())
    };
    store(cx, read, write)?;
    if let Some(allocation) = staging.allocation() {
        cx.memory.release(allocation);
    }
    Ok(())
}

fn check_size(size: u64) -> Result<()> {
    if size.is_multiple_of(PIECE) {
        return Ok(());
    }
    Err(broken(format!(
        "the size of a bulk copy, {size}, is not a multiple of {PIECE}"
    )))
}

/// `cp.async.bulk` to shared memory, from global memory or the running block's.
pub(crate) fn bulk_load(
    cx: &mut OpContext<'_>,
    delivery: Delivery,
    source: Pointer,
    size: u64,
) -> Result<()> {
    check_size(size)?;
    require_shared(cx, delivery.target, PIECE, "the target of a bulk copy")?;
    require_aligned(source, PIECE, "the source of a bulk copy")?;
    delivery.complete(cx, size, |cx, target| {
        proxy::through(cx, |cx| cx.memory.copy(target, source, size))
    })
}

/// `cp.async.bulk`, or `cp.reduce.async.bulk`, from shared to global memory. It joins
/// [`Queue::Bulk`].
pub(crate) fn bulk_store(
    cx: &mut OpContext<'_>,
    target: Pointer,
    source: Pointer,
    size: u64,
    reduction: Option<(Reduction, Element)>,
) -> Result<()> {
    check_size(size)?;
    require_aligned(target, PIECE, "the target of a bulk copy")?;
    require_shared(cx, source, PIECE, "the source of a bulk copy")?;
    let rule = reduction
        .map(|(reduction, element)| reduction.on(element))
        .transpose()?;
    cx.memory.probe(source, size, 1, Action::Read)?;
    let whole = Segment {
        offset: 0,
        global: target,
        size,
        inside: size,
    };
    store_segments(cx, source, &[whole], rule.map(Rule::in_global_memory))
}
