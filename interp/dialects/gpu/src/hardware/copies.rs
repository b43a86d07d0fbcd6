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
    groups::add(
        cx,
        Queue::Copy,
        &Accesses {
            writes,
            ..Accesses::default()
        },
    );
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
}

impl Delivery {
    /// Has `write` fill each target, asynchronously.
    pub(crate) fn complete(
        self,
        cx: &mut OpContext<'_>,
        size: u64,
        mut write: impl FnMut(&mut OpContext<'_>, Pointer) -> Result<()>,
    ) -> Result<()> {
        let places = match self.multicast {
            None => vec![(self.target, self.barrier)],
            Some(mask) => set_bits(mask)
                .map(|rank| {
                    Ok((
                        cx.map_shared(self.target, rank)?,
                        cx.map_shared(self.barrier, rank)?,
                    ))
                })
                .collect::<Result<_>>()?,
        };
        for (target, barrier) in places {
            if cx.shared_rank(target) != cx.shared_rank(barrier) {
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
        (0..size as i64)
            .step_by(step as usize)
            .try_for_each(|offset| {
                let operand = Number::from_word(
                    width,
                    cx.memory
                        .load_word(source.offset(offset), width, step.into())?,
                );
                rule.update(cx, target.offset(offset), &operand)
            })
    })
}

/// A copy from shared to global memory, which joins [`Queue::Bulk`]. Its reads can be waited for
/// apart from its writes, so `write` gets what `read` gave.
pub(crate) fn store<T>(
    cx: &mut OpContext<'_>,
    read: impl FnOnce(&mut OpContext<'_>) -> Result<T>,
    write: impl FnOnce(&mut OpContext<'_>, T) -> Result<()>,
) -> Result<()> {
    let (data, reads) = proxy::read(cx, |cx| read(cx))?;
    let ((), writes) = cx.asynchronously(|cx| write(cx, data))?;
    groups::add(cx, Queue::Bulk, &Accesses { reads, writes });
    Ok(())
}

/// Bytes that are adjacent both in shared and in global memory.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    /// From the copy's address in shared memory.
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

/// A copy to shared memory. The bytes that it fills in count on the mbarrier too, and lie in runs
/// of one [`PIECE`].
pub(crate) fn load_runs(
    cx: &mut OpContext<'_>,
    delivery: Delivery,
    runs: &[Segment],
    filler: Filler,
) -> Result<()> {
    // A NaN in every format. NVIDIA does not document the bits: these are what its devices write.
    const NANS: [[u8; 2]; PIECE as usize / 2] = [0x7FF7_u16.to_le_bytes(); PIECE as usize / 2];
    delivery.complete(cx, runs.iter().map(|run| run.size).sum(), |cx, target| {
        runs.iter().try_for_each(
            |&Segment {
                 offset,
                 global,
                 size,
                 inside,
             }| {
                let shared = target.offset(offset);
                let outside = target.offset(offset + inside as i64);
                match filler {
                    _ if inside == size => {}
                    Filler::Zeros => cx.memory.fill(outside, size - inside, &Number::zero(8))?,
                    Filler::Undef => cx.memory.fill(outside, size - inside, &Number::undef(8))?,
                    Filler::Nan => cx
                        .memory
                        .write_bytes(outside, &NANS.as_flattened()[inside as usize..])?,
                }
                if inside > 0 {
                    cx.memory.copy(shared, global, inside)
                } else {
                    Ok(())
                }
            },
        )
    })
}

/// A [`store`] that drops what lies outside the global array. With a `rule` it is a reduction.
pub(crate) fn store_runs(
    cx: &mut OpContext<'_>,
    source: Pointer,
    runs: &[Segment],
    rule: Option<Rule>,
) -> Result<()> {
    let buffer = cx.memory.allocate(Request::new(
        Kind::Stack,
        runs.iter().map(|run| run.size).sum(),
        PIECE,
    ))?;
    let staged = || {
        runs.iter().scan(buffer, |next, run| {
            Some((run, std::mem::replace(next, next.offset(run.size as i64))))
        })
    };
    store(
        cx,
        |cx| {
            staged().try_for_each(|(run, copy)| {
                cx.memory.copy(copy, source.offset(run.offset), run.size)
            })
        },
        |cx, ()| {
            staged()
                .filter(|(run, _)| run.inside > 0)
                .try_for_each(|(run, copy)| put(cx, run.global, copy, run.inside, rule))
        },
    )?;
    buffer
        .allocation()
        .into_iter()
        .for_each(|id| cx.memory.release(id));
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
    delivery.complete(cx, size, |cx, target| cx.memory.copy(target, source, size))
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
    store_runs(
        cx,
        source,
        &[Segment {
            offset: 0,
            global: target,
            size,
            inside: size,
        }],
        rule.map(Rule::in_global_memory),
    )
}
