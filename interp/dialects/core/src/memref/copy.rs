//! Moving many elements from one memref to another.

use std::ops::Range;

use mliri_ir::Type;
use mliri_kit::memref::buffers::copy;
use mliri_kit::memref::view::{View, numbered_space};
use mliri_kit::shape::{declared_shape, index_operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step, meter};

pub(super) fn register(ops: &mut Ops) {
    ops.add("memref.copy", |cx| {
        let source = View::of_operand(cx, 0)?;
        let target = View::of_operand(cx, 1)?;
        copy(cx, &source, &target)?;
        Flow::done()
    });
    ops.add("memref.dma_start", dma_start);
    ops.add("memref.dma_wait", |cx| {
        End::of_operands(cx, 0).and_then(|_| Flow::done())
    });
}

/// An element of a memref, from which a transfer goes on through memory.
pub(crate) struct End {
    address: Pointer,
    element_size: u64,
    space: u32,
}

impl End {
    pub fn new(view: &View, ty: &Type, indices: &[i64]) -> Result<Self> {
        Ok(Self {
            address: view.address(indices)?,
            element_size: view.element_size(),
            space: numbered_space(ty),
        })
    }

    /// From the memref that is this operand and its indices. Also gives the position of the next
    /// operand.
    fn of_operands(cx: &OpContext<'_>, memref: usize) -> Result<(Self, usize)> {
        let ty = cx.operand_type(memref);
        let next = memref + 1 + declared_shape(ty).map_or(0, <[_]>::len);
        Ok((
            Self::new(
                &View::of_operand(cx, memref)?,
                ty,
                &index_operands(cx, memref + 1..next, "the index")?,
            )?,
            next,
        ))
    }

    fn after(&self, elements: i64) -> Pointer {
        self.address
            .offset(elements.saturating_mul(self.element_size as i64))
    }
}

fn dma_start(cx: &mut OpContext<'_>) -> Step {
    let (source, next) = End::of_operands(cx, 0)?;
    let (target, count) = End::of_operands(cx, next)?;
    let (_tag, next) = End::of_operands(cx, count + 1)?;
    let stride = index_operands(cx, next..cx.op().operand_ids().len(), "the stride")?;
    let count = cx.operand(count)?.to_i64("the number of elements")?;
    transfer(
        cx,
        &source,
        &target,
        count,
        stride.first().copied().zip(stride.last().copied()),
    )?;
    Flow::done()
}

/// A DMA, which is complete at once. With a `(stride, chunk)`, the end in the lower-numbered memory
/// space has a chunk of elements at every stride. "If the source and destination locations overlap
/// the behavior is not defined."
pub(crate) fn transfer(
    cx: &mut OpContext<'_>,
    source: &End,
    target: &End,
    count: i64,
    strided: Option<(i64, i64)>,
) -> Result<()> {
    let (stride, chunk) = strided.unwrap_or((count, count.max(1)));
    if count < 0 || chunk <= 0 {
        return Err(Stop::ub(
            Ub::Precondition,
            format!("a transfer of {count} elements, {chunk} at a time"),
        ));
    }
    if source.space == target.space && count > chunk && stride != chunk {
        return Err(Stop::unsupported(
            "a strided transfer within one memory space, where neither end is the slower",
        ));
    }
    let mut read = Vec::new();
    let mut written = Vec::new();
    for (done, number) in (0..count).step_by(chunk as usize).zip(0i64..) {
        meter::tick(number as usize)?;
        let place = |end: &End, other: &End| {
            end.after(if end.space < other.space {
                number.saturating_mul(stride)
            } else {
                done
            })
        };
        let from = place(source, target);
        let to = place(target, source);
        let size = (chunk.min(count - done) as u64).saturating_mul(source.element_size);
        cx.memory.copy(to, from, size)?;
        read.push(from.address()..from.address() + size);
        written.push(to.address()..to.address() + size);
    }
    if overlap(read, written) {
        return Err(Stop::ub(
            Ub::Overlap,
            "the source and target of the transfer overlap",
        ));
    }
    Ok(())
}

/// Whether two sets of address ranges share a byte.
pub(super) fn overlap(one: Vec<Range<u64>>, other: Vec<Range<u64>>) -> bool {
    let sides = [one, other].into_iter().enumerate();
    let mut all: Vec<_> = sides
        .flat_map(|(side, ranges)| ranges.into_iter().map(move |range| (range, side)))
        .collect();
    all.sort_unstable_by_key(|(range, _)| range.start);
    let mut ends = [0; 2];
    all.into_iter()
        .filter(|(range, _)| !range.is_empty())
        .any(|(range, side)| {
            ends[side] = ends[side].max(range.end);
            range.start < ends[1 - side]
        })
}
