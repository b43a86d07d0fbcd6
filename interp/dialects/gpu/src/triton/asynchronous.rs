//! Asynchronous copies and products, and the waits for them. Each moves its data at once, but races
//! with whatever touches that data before the wait: see [`crate::hardware`].

use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::access::Places;
use super::dot::Multiplication;
use super::local::Buffer;
use super::{count, extents, lanes_of};
use crate::accumulators;
use crate::attributes::flag;
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::proxy;
use crate::operands::{is_enabled, optional, token};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "ttg.async_copy_global_to_local",
        AsyncCopy::prepare,
        AsyncCopy::run,
    );
    ops.add("ttg.async_commit_group", |cx| {
        groups::commit(cx, Queue::Copy);
        Flow::result(token())
    });
    ops.define(
        "ttg.async_wait",
        |op| Ok(count(op, "num")),
        |&pending, cx| {
            groups::wait(cx, Queue::Copy, pending);
            Flow::result(token())
        },
    );
    ops.define(
        "ttng.warp_group_dot",
        WarpGroupDot::prepare,
        WarpGroupDot::run,
    )
    .monitored_by(&accumulators::MONITOR);
    ops.define(
        "ttng.warp_group_dot_wait",
        |op| Ok(count(op, "pendings")),
        |&pending, cx| {
            groups::wait(cx, Queue::Wgmma, pending);
            cx.consume_all().map(Flow::Next)
        },
    );
}

/// A masked load into a shared buffer, which joins the open group of copies.
struct AsyncCopy {
    pointers: Operand,
    buffer: Operand,
    mask: Option<Operand>,
    other: Option<Operand>,
}

impl AsyncCopy {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            pointers: op.named("src")?,
            buffer: op.named("dst")?,
            mask: op.optional("mask")?,
            other: op.optional("other")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let buffer = Buffer::operand(cx, self.buffer)?;
        let other = optional(cx, self.other)?;
        let other = other.as_ref().map(lanes_of);
        let places = Places::masked(cx, self.pointers, self.mask, buffer.tile.lane())?;
        let ((), writes) = cx.asynchronously(|cx| {
            let values = places.load(cx, other.as_deref())?;
            buffer.store(cx, &values)
        })?;
        groups::add(cx, Queue::Copy, &Accesses::writing(writes));
        Flow::result(token())
    }
}

/// `c + a × b` by `wgmma`, as one committed group. `b` is in shared memory, and `a` may be.
struct WarpGroupDot {
    a: Operand,
    b: Operand,
    c: Operand,
    /// Where this is false, the sums start from zero.
    uses_c: Option<Operand>,
    is_async: bool,
    multiplication: Multiplication,
}

impl WarpGroupDot {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [a, b, c] = op.all_named(["a", "b", "c"])?;
        Ok(Self {
            a,
            b,
            c,
            uses_c: op.optional("useC")?,
            is_async: flag(op, "isAsync"),
            multiplication: Multiplication::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [a, b] = self.read_factors(cx)?;
        groups::commit(cx, Queue::Wgmma);
        if !self.is_async {
            groups::wait(cx, Queue::Wgmma, 0);
        }
        let c = if is_enabled(cx, self.uses_c)? {
            cx.read(self.c)?
        } else {
            let ty = cx.type_of(self.c);
            Tensor::splat(&extents(ty), Number::zero(lane_width(ty)?).into()).into()
        };
        Flow::result(self.multiplication.apply(cx, [a, b, c])?)
    }

    /// Shared memory is read through the async proxy, as a part of the open group.
    fn read_factors(&self, cx: &mut OpContext<'_>) -> Result<[Value; 2]> {
        let is_a_shared = cx.type_of(self.a).element().is_none();
        let left = is_a_shared
            .then(|| Buffer::operand(cx, self.a))
            .transpose()?;
        let right = Buffer::operand(cx, self.b)?;
        let (factors, reads) = proxy::asynchronously(cx, |cx| {
            let a = match &left {
                Some(buffer) => buffer.load(cx)?.into(),
                None => cx.read(self.a)?,
            };
            Ok([a, right.load(cx)?.into()])
        })?;
        groups::add(cx, Queue::Wgmma, &Accesses::reading(reads));
        Ok(factors)
    }
}
