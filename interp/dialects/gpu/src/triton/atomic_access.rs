//! Atomic loads and stores.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::Atomic;
use mliri_machine::{Flow, OpContext, Step};

use super::access::Places;
use super::atomics::{atomic, each_lane};
use super::lanes_of;

pub(super) fn register(ops: &mut Ops) {
    ops.define("tt.atomic_load", Access::prepare, Access::load);
    ops.define(
        "tt.atomic_store",
        |op| Ok((Access::prepare(op)?, op.named("value")?)),
        |(access, values), cx| access.store(cx, *values),
    );
}

/// One atomic access for each enabled lane.
struct Access {
    pointers: Operand,
    mask: Option<Operand>,
    atomic: Atomic,
}

impl Access {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            pointers: op.named("ptr")?,
            mask: op.optional("mask")?,
            atomic: atomic(op)?,
        })
    }

    fn load(&self, cx: &mut OpContext<'_>) -> Step {
        let element = cx.result_type(0).lane();
        each_lane(cx, self.pointers, self.mask, |cx, _, pointer| {
            cx.atomic_load(pointer, element, self.atomic)
        })
    }

    fn store(&self, cx: &mut OpContext<'_>, values: Operand) -> Step {
        let element = cx.type_of(values).lane();
        let values = cx.read(values)?;
        let values = lanes_of(&values);
        let places = Places::masked(cx, self.pointers, self.mask, element)?;
        places.for_each(|lane, pointer| {
            cx.atomic_store(pointer, &values.get(lane), element, self.atomic)
        })?;
        Flow::done()
    }
}
