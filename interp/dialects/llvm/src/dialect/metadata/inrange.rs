//! LangRef, `getelementptr`: under `inrange`, it is undefined to access anything outside the range
//! through the result.

use std::ops::Range;

use mliri_ir::OpId;
use mliri_machine::Flow;
use mliri_machine::memory::{Access, Promise, Route};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_semantics::Poison;

use crate::dialect::attributes::integers_attr;

/// In bytes from the result.
#[derive(Clone, Copy)]
struct Bounds([i64; 2]);

impl Bounds {
    fn of(op: OpView<'_>) -> Option<Self> {
        integers_attr(*op, "llvm.inrange").try_into().ok().map(Self)
    }
}

#[derive(Clone)]
struct InRange {
    promiser: OpId,
    addresses: Range<u64>,
}

impl Promise for InRange {
    fn check(&mut self, access: &Access, _: Route) -> Result<Option<Poison>> {
        let address = access.pointer.address();
        if self.addresses.start <= address && address + access.size <= self.addresses.end {
            return Ok(None);
        }
        let message = format!("a {} outside the pointer's `inrange`", access.action.noun());
        Err(Stop::ub(Ub::OutOfBounds, message).with_note(self.promiser, "the range is given here"))
    }
}

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.getelementptr")
        .around(|cx, general| {
            let Some(Bounds(offsets)) = *cx.prepared(|op| Ok(Bounds::of(op)))? else {
                return general(cx);
            };
            cx.collect_tags(&[]);
            let mut flow = general(cx)?;
            if let Flow::Next(results) = &mut flow
                && let [Value::Pointer(result)] = &mut results[..]
            {
                let [start, end] = offsets.map(|it| result.address().saturating_add_signed(it));
                let promise = InRange {
                    promiser: cx.op().id(),
                    addresses: start..end,
                };
                *result = cx.memory.restrict(*result, promise)?;
            }
            Ok(flow)
        })
        .decode_unless(|op| Bounds::of(op).is_some());
}
