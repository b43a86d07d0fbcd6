//! Transfers of elements from one memref to another. The elements are copied at once, but until a
//! `dma_wait` on its tag a transfer races with any access to its target, and any write to its
//! source.

use std::ops::Range;

use mliri_ir::{OpId, Type};
use mliri_kit::memref::view::{View, numbered_space};
use mliri_kit::shape::index_operands;
use mliri_machine::memory::{Access, ByteSet, Watcher, WatcherId};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step, meter};
use rustc_hash::FxHashMap;

use super::access::Element;
use super::overlap::overlap;

pub(super) fn register(ops: &mut Ops) {
    ops.define("memref.dma_start", DmaStart::prepare, DmaStart::run);
    ops.define("memref.dma_wait", prepare_wait, wait);
}

/// Transfers elements. The tag is not written, but its indices must be in bounds.
struct DmaStart {
    source: Element,
    target: Element,
    tag: Element,
    transfer: Transfer,
}

impl DmaStart {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let (source, rest) = split_element(op, op.all_operands())?;
        let (target, rest) = split_element(op, rest)?;
        let (count, rest) = rest.split_at(1);
        let (tag, stride) = split_element(op, rest)?;
        let [count] = count.first()?;
        Ok(Self {
            source,
            target,
            tag,
            transfer: Transfer { count, stride },
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = End::at(cx, &self.source)?;
        let target = End::at(cx, &self.target)?;
        let tag = End::at(cx, &self.tag)?;
        self.transfer.start(cx, &source, &target, &tag)?;
        Flow::done()
    }
}

/// The memref that comes first with its indices, and the operands after them.
fn split_element(op: OpView<'_>, operands: Operands) -> Result<(Element, Operands)> {
    let [memref] = operands.first()?;
    let rank = op.type_of(memref).ranked_shape().unwrap_or_default().len();
    let (_, rest) = operands.split_at(1);
    let (indices, rest) = rest.split_at(rank);
    Ok((Element { memref, indices }, rest))
}

fn prepare_wait(op: OpView<'_>) -> Result<Element> {
    Ok(Element {
        memref: op.named("tag")?,
        indices: op.variadic("indices")?,
    })
}

fn wait(tag: &Element, cx: &mut OpContext<'_>) -> Step {
    let tag = End::at(cx, tag)?;
    complete_transfers(cx, &tag);
    Flow::done()
}

/// The watchers of the transfers that have not been waited for, by the addresses of their tags.
#[derive(Clone, Default)]
struct InFlight(FxHashMap<u64, Vec<WatcherId>>);

pub(crate) fn complete_transfers(cx: &mut OpContext<'_>, tag: &End) {
    let watchers = cx.state::<InFlight>().0.remove(&tag.address.address());
    for watcher in watchers.into_iter().flatten() {
        cx.memory.unwatch(watcher);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Source,
    Target,
}

/// Guards one side of a transfer that is in flight.
#[derive(Clone)]
struct Guard {
    start: OpId,
    side: Side,
    addresses: ByteSet,
}

impl Guard {
    fn post(cx: &mut OpContext<'_>, side: Side, end: &End, ranges: &[Range<u64>], tag: &End) {
        let Some(allocation) = cx.memory.resolve(end.address).allocation() else {
            return;
        };
        let start = cx.op().id();
        let mut addresses = ByteSet::default();
        for range in ranges {
            addresses.insert(range.clone(), start);
        }
        let watcher = cx.memory.watch(
            Some(allocation),
            Self {
                start,
                side,
                addresses,
            },
        );
        let in_flight = cx.state::<InFlight>().0.entry(tag.address.address());
        in_flight.or_default().push(watcher);
    }
}

impl Watcher for Guard {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let address = access.pointer.address();
        let conflicts = self.side == Side::Target || access.action.writes();
        if !conflicts
            || self
                .addresses
                .overlapping(&(address..address + access.size))
                .is_none()
        {
            return Ok(());
        }
        let side = match self.side {
            Side::Source => "source",
            Side::Target => "target",
        };
        let noun = access.action.noun();
        let message =
            format!("a {noun} of the {side} of a transfer that no `dma_wait` has awaited");
        Err(Stop::ub(Ub::DataRace, message).with_note(self.start, "the transfer starts here"))
    }
}

/// An element of a memref, from which a transfer goes on through memory.
pub(crate) struct End {
    address: Pointer,
    element_size: u64,
    space: u32,
}

impl End {
    /// Undefined behaviour unless the indices are in bounds.
    pub fn new(view: &View, ty: &Type, indices: &[i64]) -> Result<Self> {
        Ok(Self {
            address: view.address(indices)?,
            element_size: view.element_size(),
            space: numbered_space(ty),
        })
    }

    fn at(cx: &OpContext<'_>, element: &Element) -> Result<Self> {
        let view = View::of_operand(cx, element.memref)?;
        let indices = index_operands(cx, element.indices, "the index")?;
        Self::new(&view, cx.type_of(element.memref), &indices)
    }

    fn after(&self, elements: i64) -> Pointer {
        self.address
            .offset(elements.saturating_mul(self.element_size as i64))
    }
}

/// The operands that say which elements a DMA moves.
pub(crate) struct Transfer {
    pub count: Operand,
    /// Either none, or a stride and the number of elements in a chunk. The end in the
    /// lower-numbered memory space then has a chunk at every stride.
    pub stride: Operands,
}

impl Transfer {
    /// "If the source and destination locations overlap the behavior is not defined."
    pub fn start(
        &self,
        cx: &mut OpContext<'_>,
        source: &End,
        target: &End,
        tag: &End,
    ) -> Result<()> {
        let stride = index_operands(cx, self.stride, "the stride")?;
        let count = cx.read(self.count)?.to_i64("the number of elements")?;
        let chunk_len = stride.last().copied().unwrap_or(count.max(1));
        let stride = stride.first().copied().unwrap_or(count);
        if count < 0 || chunk_len <= 0 {
            let message = format!("a transfer of {count} elements, {chunk_len} at a time");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        if source.space == target.space && count > chunk_len && stride != chunk_len {
            return Err(Stop::unsupported(
                "a strided transfer within one memory space, where neither end is the slower",
            ));
        }
        let mut read = Vec::new();
        let mut written = Vec::new();
        for (chunk, done) in (0..count).step_by(chunk_len as usize).enumerate() {
            meter::tick(chunk)?;
            let strided = (chunk as i64).saturating_mul(stride);
            let from = source.after(if source.space < target.space {
                strided
            } else {
                done
            });
            let to = target.after(if target.space < source.space {
                strided
            } else {
                done
            });
            let size = (chunk_len.min(count - done) as u64).saturating_mul(source.element_size);
            cx.memory.copy(to, from, size)?;
            read.push(from.address()..from.address() + size);
            written.push(to.address()..to.address() + size);
        }
        Guard::post(cx, Side::Source, source, &read, tag);
        Guard::post(cx, Side::Target, target, &written, tag);
        if overlap(read, written) {
            return Err(Stop::ub(
                Ub::Overlap,
                "the source and target of the transfer overlap",
            ));
        }
        Ok(())
    }
}
