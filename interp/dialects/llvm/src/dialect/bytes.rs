//! The intrinsics that copy and fill ranges of bytes.

use mliri_ir::Attr;
use mliri_machine::memory::{Action, Memory, layout_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::calls::ArgumentRights;
use super::intrinsics::{Call, call_only};
use super::metadata::Metadata;

pub(super) fn register(ops: &mut Ops) {
    for name in ["memcpy", "memcpy.inline"] {
        ops.define(&format!("llvm.intr.{name}"), CopyBytes::prepare, memcpy);
    }
    ops.define("llvm.intr.memmove", CopyBytes::prepare, memmove);
    for name in ["memset", "memset.inline"] {
        ops.define(&format!("llvm.intr.{name}"), FillBytes::prepare, memset);
    }
    for (name, signature) in [
        ("memcpy", "p p i # ->"),
        ("memcpy.inline", "p p i # ->"),
        ("memmove", "p p i # ->"),
        ("memset", "p c i # ->"),
        ("memset.inline", "p c i # ->"),
    ] {
        call_only(format!("llvm.{name}"), signature).same_as(ops, &format!("llvm.intr.{name}"));
    }
    call_only("llvm.experimental.memset.pattern", "p _ i # ->").define(
        ops,
        FillPattern::prepare,
        FillPattern::run,
    );
}

/// A pointer to a range of bytes, with the alignment that its `align` attribute promises.
#[derive(Clone, Copy)]
pub(super) struct RangeStart {
    pub pointer: Operand,
    pub align: u64,
    pub rights: ArgumentRights,
}

impl RangeStart {
    fn take(call: &mut Call<'_>) -> Result<Self> {
        let pointer = call.argument()?;
        let align = call.promised_alignment(pointer).unwrap_or(1);
        let rights = ArgumentRights::of(call.op(), pointer);
        Ok(Self {
            pointer,
            align,
            rights,
        })
    }

    /// The promises hold only of a range that is not empty.
    fn read(self, cx: &mut OpContext<'_>, size: u64, action: Action) -> Result<Pointer> {
        let pointer = cx.read(self.pointer)?.pointer()?;
        if size == 0 {
            return Ok(pointer);
        }
        if pointer.address() % self.align != 0 {
            cx.memory.probe(pointer, size, self.align, action)?;
        }
        self.rights.require(action)?;
        Ok(pointer)
    }
}

/// The number of bytes. The ops `memcpy.inline` and `memset.inline` have it as an attribute.
pub(super) enum Length {
    Literal(Value),
    Operand(Operand),
}

impl Length {
    fn take(call: &mut Call<'_>) -> Result<Self> {
        Ok(match call.attr("len").and_then(Attr::as_number) {
            Some(literal) => Self::Literal(literal.clone().into()),
            None => Self::Operand(call.argument()?),
        })
    }

    fn read(&self, cx: &OpContext<'_>) -> Result<u64> {
        let length = match self {
            Self::Literal(literal) => literal,
            Self::Operand(operand) => &cx.read(*operand)?,
        };
        length.to_u64("the number of bytes")
    }
}

pub(super) struct CopyBytes {
    pub target: RangeStart,
    pub source: RangeStart,
    pub length: Length,
    pub metadata: Metadata,
}

impl CopyBytes {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let call = &mut Call::new(op)?;
        Ok(Self {
            target: RangeStart::take(call)?,
            source: RangeStart::take(call)?,
            length: Length::take(call)?,
            metadata: Metadata::of(op)?,
        })
    }

    fn run(
        &self,
        cx: &mut OpContext<'_>,
        copy: fn(&mut Memory, Pointer, Pointer, u64) -> Result<()>,
    ) -> Step {
        let size = self.length.read(cx)?;
        let target = self.target.read(cx, size, Action::Write)?;
        let source = self.source.read(cx, size, Action::Read)?;
        self.metadata.check_copy(cx, source, size)?;
        copy(&mut cx.memory, target, source, size)?;
        self.metadata.check_write(cx, target, size)?;
        Flow::done()
    }
}

/// LangRef, `llvm.memcpy`: copies bytes between ranges that are equal or do not overlap.
fn memcpy(plan: &CopyBytes, cx: &mut OpContext<'_>) -> Step {
    plan.run(cx, Memory::copy_disjoint)
}

/// LangRef, `llvm.memmove`: copies bytes between ranges that may overlap.
fn memmove(plan: &CopyBytes, cx: &mut OpContext<'_>) -> Step {
    plan.run(cx, Memory::copy)
}

pub(super) struct FillBytes {
    pub target: RangeStart,
    pub byte: Operand,
    pub length: Length,
    pub metadata: Metadata,
}

impl FillBytes {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let call = &mut Call::new(op)?;
        Ok(Self {
            target: RangeStart::take(call)?,
            byte: call.argument()?,
            length: Length::take(call)?,
            metadata: Metadata::of(op)?,
        })
    }
}

/// LangRef, `llvm.memset`: sets each byte of a range to one value.
fn memset(plan: &FillBytes, cx: &mut OpContext<'_>) -> Step {
    let size = plan.length.read(cx)?;
    let target = plan.target.read(cx, size, Action::Write)?;
    let byte = cx.read(plan.byte)?;
    cx.memory.fill(target, size, byte.number()?)?;
    plan.metadata.check_write(cx, target, size)?;
    Flow::done()
}

/// LangRef, `llvm.experimental.memset.pattern`: stores `count` copies of a value, as the elements
/// of an array.
struct FillPattern {
    target: RangeStart,
    pattern: Operand,
    count: Operand,
}

impl FillPattern {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        Ok(Self {
            target: RangeStart::take(call)?,
            pattern: call.argument()?,
            count: call.argument()?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let start = cx.read(self.target.pointer)?.pointer()?;
        let pattern = cx.read(self.pattern)?;
        let count = cx.read(self.count)?.to_u64("the number of copies")?;
        let ty = cx.type_of(self.pattern);
        let element = layout_of(ty, cx.layout())?;
        if count == 0 || element.size == 0 {
            return Flow::done();
        }
        let last_offset = (count - 1).saturating_mul(element.stride);
        let size = last_offset.saturating_add(element.size);
        cx.memory
            .probe(start, size, self.target.align, Action::Write)?;
        for index in 0..count {
            let address = start.offset((index * element.stride) as i64);
            cx.store(address, &pattern, ty, Some(1))?;
        }
        Flow::done()
    }
}
