//! Asynchronous copies of plain bytes (PTX ISA, "Data Movement and Conversion Instructions: Asynchronous copy").

use mliri_semantics::Number;
use mliri_semantics::float::{BinaryOp as Float, Format};
use mliri_semantics::int::BinaryOp as Int;

use super::convert::{canonical, flushed};
use super::groups::{self, Accesses, Queue};
use super::tensor_map::Element;
use super::{broken, mbarrier, require_aligned, require_shared, set_bits};
use crate::concurrency::Scope;
use crate::dialects::common::atomic::Update;
use crate::dialects::common::combining::Combiner;
use crate::machine::Machine;
use crate::memory::{Kind, Request};
use crate::stop::Result;
use crate::value::Pointer;

/// Bulk copies move pieces of this many bytes.
pub(crate) const PIECE: u64 = 16;

/// `cp.async`: copies `read` bytes of `size`, and sets the rest to zero. It joins [`Queue::Copy`].
pub(crate) fn copy(m: &mut Machine<'_>, target: Pointer, source: Pointer, size: u64, read: u64) -> Result<()> {
    if ![4, 8, 16].contains(&size) || read > size {
        return Err(broken(format!("cp.async copies 4, 8 or 16 bytes and reads no more, not {read} of {size}")));
    }
    require_shared(m, target, size, "the target of cp.async")?;
    let ((), writes) = m.asynchronously(|m| {
        if read > 0 {
            require_aligned(source, size, "the source of cp.async")?;
            m.memory.copy(target, source, read)?;
        }
        m.memory.fill(target.offset(read as i64), size - read, &Number::zero(8))
    })?;
    groups::add(m, Queue::Copy, &Accesses { writes, ..Accesses::default() });
    Ok(())
}

/// Where a bulk copy to shared memory goes, and the mbarrier on which it counts its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery {
    pub target: Pointer,
    pub barrier: Pointer,
    /// A bit for each block of the cluster that gets the data, and the count, at these same offsets.
    pub multicast: Option<u32>,
}

impl Delivery {
    /// Has `write` fill each target, asynchronously.
    pub(crate) fn complete(
        self,
        m: &mut Machine<'_>,
        size: u64,
        mut write: impl FnMut(&mut Machine<'_>, Pointer) -> Result<()>,
    ) -> Result<()> {
        let places = match self.multicast {
            None => vec![(self.target, self.barrier)],
            Some(mask) => set_bits(mask)
                .map(|rank| Ok((m.map_shared(self.target, rank)?, m.map_shared(self.barrier, rank)?)))
                .collect::<Result<_>>()?,
        };
        for (target, barrier) in places {
            if m.shared_rank(target) != m.shared_rank(barrier) {
                return Err(broken("the mbarrier of a bulk copy is not in the same block as its target"));
            }
            let ((), accesses) = m.asynchronously(|m| {
                mbarrier::touch(m, barrier)?;
                write(m, target)
            })?;
            mbarrier::complete_bytes(m, barrier, size, &accesses)?;
        }
        Ok(())
    }
}

/// The operation of `cp.reduce.async.bulk`. Whether `Min` and `Max` are signed depends on the [`Element`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
}

impl Reduction {
    /// By its name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        use Reduction::*;
        let position = ["add", "min", "max", "inc", "dec", "and", "or", "xor"].iter().position(|&own| own == name)?;
        Some([Add, Min, Max, Inc, Dec, And, Or, Xor][position])
    }

    /// The rule for one element, if the hardware has it for that type.
    pub(crate) fn on(self, element: Element) -> Result<Rule> {
        use Element::*;
        let (int, float) = (|op| Update::Combine(Combiner::Int(op)), |op| Update::Combine(Combiner::Float(op)));
        let update = match (self, element) {
            (Self::Add, U32 | S32 | U64) => int(Int::Add),
            (Self::Add, F16 | BF16 | F32 | F64) => float(Float::Add),
            (Self::Min, U32 | U64) => int(Int::UMin),
            (Self::Min, S32 | S64) => int(Int::SMin),
            (Self::Min, F16 | BF16) => float(Float::MinimumNum),
            (Self::Max, U32 | U64) => int(Int::UMax),
            (Self::Max, S32 | S64) => int(Int::SMax),
            (Self::Max, F16 | BF16) => float(Float::MaximumNum),
            (Self::Inc, U32) => Update::IncrementWrapping,
            (Self::Dec, U32) => Update::DecrementWrapping,
            (Self::And, U32 | S32 | U64 | S64) => int(Int::And),
            (Self::Or, U32 | S32 | U64 | S64) => int(Int::Or),
            (Self::Xor, U32 | S32 | U64 | S64) => int(Int::Xor),
            _ => return Err(broken(format!("a bulk copy has no reduction {self:?} on elements of type {element:?}"))),
        };
        Ok(Rule { update, format: element.format(), size: element.size(), flushes: false })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rule {
    update: Update,
    format: Option<Format>,
    size: u64,
    /// Subnormal operands and results count as zeros.
    pub flushes: bool,
}

impl Rule {
    /// Combines one element in memory with `operand`. The caller makes the accesses atomic.
    pub fn update(self, m: &mut Machine<'_>, at: Pointer, operand: &Number) -> Result<()> {
        let Self { update, format, size, flushes } = self;
        let flush =
            |value: Number| format.filter(|_| flushes).into_iter().fold(value, |value, own| flushed(own, value));
        let old = Number::from_word(operand.width(), m.memory.load_word(at, operand.width(), size)?);
        let combined = flush(update.apply(format, &flush(old), &flush(operand.clone()), &mut m.env)?);
        let combined = format.map_or(combined.clone(), |format| canonical(format, combined));
        m.memory.store_word(at, operand.width(), size, combined.word().unwrap_or_default())
    }
}

/// Copies bytes, or combines each element with the target's in one atomic step.
pub(crate) fn put(m: &mut Machine<'_>, target: Pointer, source: Pointer, size: u64, rule: Option<Rule>) -> Result<()> {
    let Some(rule) = rule else { return m.memory.copy(target, source, size) };
    let width = 8 * rule.size as u32;
    m.atomically(Scope::Device, |m| {
        (0..size as i64).step_by(rule.size as usize).try_for_each(|offset| {
            let operand = Number::from_word(width, m.memory.load_word(source.offset(offset), width, rule.size)?);
            rule.update(m, target.offset(offset), &operand)
        })
    })
}

/// A copy from shared to global memory, which joins [`Queue::Bulk`]. Its reads can be waited for apart from its writes,
/// so `read` fills a private buffer of `size` bytes and `write` empties it.
pub(crate) fn store_through_buffer(
    m: &mut Machine<'_>,
    size: u64,
    read: impl FnOnce(&mut Machine<'_>, Pointer) -> Result<()>,
    write: impl FnOnce(&mut Machine<'_>, Pointer) -> Result<()>,
) -> Result<()> {
    let buffer = m.memory.allocate(Request::new(Kind::Stack, size, PIECE))?;
    let ((), reads) = m.read_through_async_proxy(|m| read(m, buffer))?;
    let ((), writes) = m.asynchronously(|m| write(m, buffer))?;
    buffer.allocation().into_iter().for_each(|id| m.memory.release(id));
    groups::add(m, Queue::Bulk, &Accesses { reads, writes });
    Ok(())
}

fn check_size(size: u64) -> Result<()> {
    if size.is_multiple_of(PIECE) {
        return Ok(());
    }
    Err(broken(format!("the size of a bulk copy, {size}, is not a multiple of {PIECE}")))
}

/// `cp.async.bulk` to shared memory, from global memory or the running block's.
pub(crate) fn bulk_load(m: &mut Machine<'_>, delivery: Delivery, source: Pointer, size: u64) -> Result<()> {
    check_size(size)?;
    require_shared(m, delivery.target, PIECE, "the target of a bulk copy")?;
    require_aligned(source, PIECE, "the source of a bulk copy")?;
    delivery.complete(m, size, |m, target| m.memory.copy(target, source, size))
}

/// `cp.async.bulk`, or `cp.reduce.async.bulk`, from shared to global memory. It joins [`Queue::Bulk`].
pub(crate) fn bulk_store(
    m: &mut Machine<'_>,
    target: Pointer,
    source: Pointer,
    size: u64,
    reduction: Option<(Reduction, Element)>,
) -> Result<()> {
    check_size(size)?;
    require_aligned(target, PIECE, "the target of a bulk copy")?;
    require_shared(m, source, PIECE, "the source of a bulk copy")?;
    let rule = reduction.map(|(reduction, element)| reduction.on(element)).transpose()?;
    // PTX ISA, `cp.reduce.async.bulk`: `.add.f32` flushes.
    let rule = rule.map(|rule| Rule { flushes: rule.format == Some(Format::F32), ..rule });
    store_through_buffer(
        m,
        size,
        |m, buffer| m.memory.copy(buffer, source, size),
        |m, buffer| put(m, target, buffer, size, rule),
    )
}
