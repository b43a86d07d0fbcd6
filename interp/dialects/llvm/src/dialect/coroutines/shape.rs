//! What a function's intrinsics say about it as a coroutine, and the layout of its memory.

use mliri_ir::{Attr, DataLayout, Op, OpId, Value, ValueId};
use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use rustc_hash::FxHashMap;

use crate::dialect::attributes::{alignment, constant_value, type_attr};
use crate::dialect::operands::{leading_operands, operand_named};

pub(super) const POINTER_SIZE: u64 = 8;
/// A coroutine's memory starts with a function pointer for each [`Entry`].
pub(super) const HEADER_SIZE: u64 = 2 * POINTER_SIZE;

/// A way into a suspended coroutine. The number is what `llvm.coro.suspend` then gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    Resume = 0,
    Destroy = 1,
}

impl Entry {
    /// The address of its function pointer.
    pub fn field(self, handle: Pointer) -> Pointer {
        handle.offset(POINTER_SIZE as i64 * self as i64)
    }
}

/// The promise follows the header, at its own alignment.
pub(super) fn promise_offset(align: u64) -> u64 {
    HEADER_SIZE.next_multiple_of(align.clamp(1, 1 << 32))
}

/// Whether the op is the intrinsic `llvm.NAME`, on any route.
pub(super) fn is_intrinsic(op: Op<'_>, name: &str) -> bool {
    let found = match op.name() {
        "llvm.call_intrinsic" => op
            .attr("intrin")
            .and_then(|intrinsic| intrinsic.as_str()?.strip_prefix("llvm.")),
        "llvm.call" => op
            .attr("callee")
            .and_then(|callee| callee.as_symbol()?.last()?.strip_prefix("llvm.")),
        op_name => op_name
            .strip_prefix("llvm.intr.")
            .or(op_name.strip_prefix("async.")),
    };
    found == Some(name)
}

pub(crate) fn starts_coroutine(op: Op<'_>) -> bool {
    is_intrinsic(op, "coro.id")
}

pub(super) fn constant_integer(value: Value<'_>) -> Option<u64> {
    constant_value(value).and_then(Attr::as_u64)
}

/// The stack object through which a coroutine and its callers exchange values.
#[derive(Clone, Copy)]
pub(super) struct Promise {
    pub pointer: ValueId,
    pub size: u64,
    align: u64,
}

impl Promise {
    /// The `alloca` that `coro.id` names, if it names one.
    fn of(id: Op<'_>, layout: &DataLayout) -> Result<Option<Self>> {
        let source = leading_operands(id).and_then(|[_align, promise]| promise.defining_op());
        let Some(alloca) = source.filter(|op| op.name() == "llvm.alloca") else {
            return Ok(None);
        };
        let element = layout_of(type_attr(alloca, "elem_type")?, layout)?;
        let count = operand_named(alloca, "count").and_then(constant_integer);
        Ok(Some(Self {
            pointer: alloca.result(0).id(),
            size: element.stride.saturating_mul(count.unwrap_or(1)),
            align: alignment(alloca).unwrap_or(element.align),
        }))
    }
}

pub(super) struct Shape {
    /// The result of `coro.id`.
    pub id: ValueId,
    /// The result of `coro.begin`.
    pub handle: Option<ValueId>,
    pub promise: Option<Promise>,
    /// The alignment of the coroutine's memory.
    pub align: u64,
    /// The `coro.suspend` that uses each token of `coro.save`.
    pub suspends: FxHashMap<ValueId, OpId>,
}

impl Shape {
    /// The shape of the running function.
    pub fn of<'p>(cx: &OpContext<'p>) -> Result<&'p Self> {
        let function = cx.function();
        let read = || Self::read(function, cx.layout());
        let shape = cx.program().cached(function, read)?;
        shape.as_ref().map_err(Stop::clone)
    }

    fn read(function: Op<'_>, layout: &DataLayout) -> Result<Self> {
        let uses_of = |name| {
            let ops = function.region(0).blocks().flat_map(|block| block.ops());
            ops.filter(move |&op| is_intrinsic(op, name))
        };
        let Some(id) = uses_of("coro.id").find(|op| !op.result_ids().is_empty()) else {
            return Err(Stop::unsupported("a coroutine that has no `coro.id`"));
        };
        let promise = Promise::of(id, layout)?;
        let with_token = |suspend: Op<'_>| Some((*suspend.operand_ids().first()?, suspend.id()));
        Ok(Self {
            id: id.result(0).id(),
            handle: uses_of("coro.begin").find_map(|op| op.result_ids().first().copied()),
            promise,
            align: promise.map_or(1, |promise| promise.align).max(POINTER_SIZE),
            suspends: uses_of("coro.suspend").filter_map(with_token).collect(),
        })
    }

    /// The size of the coroutine's memory.
    pub fn size(&self) -> u64 {
        let promise_size = self.promise.map_or(0, |promise| promise.size);
        promise_offset(self.align).saturating_add(promise_size.next_multiple_of(self.align))
    }
}

/// The memory that the running function needs as a coroutine.
pub(crate) fn frame_request(cx: &OpContext<'_>) -> Result<Request> {
    let shape = Shape::of(cx)?;
    Ok(Request::new(Kind::Heap, shape.size(), shape.align))
}
