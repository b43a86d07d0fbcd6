//! Atomic loads and stores, and the op that loads until it sees a value.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Atomic, Ordering};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step, meter};

use super::access::Places;
use super::atomics::{atomic, each_lane};
use super::{extents, lanes_of, value_of};
use crate::operands::optional_unsigned;

/// The machine has no clock, so this much of a poll's timeout passes with each attempt.
const NANOSECONDS_PER_ATTEMPT: u64 = 1000;

pub(super) fn register(ops: &mut Ops) {
    ops.define("tt.atomic_load", Access::prepare, Access::load);
    ops.define(
        "tt.atomic_store",
        |op| Ok((Access::prepare(op)?, op.named("value")?)),
        |(access, values), cx| access.store(cx, *values),
    );
    ops.define("tt.atomic_poll", Poll::prepare, Poll::run);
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
        each_lane(cx, self.pointers, self.mask, None, |cx, _, pointer| {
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

/// Loads each lane until it has the expected value, and gives which lanes had.
struct Poll {
    pointers: Operand,
    expected: Operand,
    timeout: Option<Operand>,
    atomic: Atomic,
}

impl Poll {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            pointers: op.named("ptr")?,
            expected: op.named("expected")?,
            timeout: op.optional("timeout")?,
            atomic: atomic(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let lane_count = extents(cx.result_type(0)).iter().product();
        let timeout = optional_unsigned(cx, self.timeout, "the timeout")?;
        let retries = timeout.map_or(u64::MAX, |timeout| timeout / NANOSECONDS_PER_ATTEMPT);
        self.attempt(cx, vec![true; lane_count], retries)
    }

    /// Loads the lanes that are still awaited, and lets the other programs run if any remain.
    fn attempt(&self, cx: &mut OpContext<'_>, mut awaited: Vec<bool>, retries: u64) -> Step {
        meter::spend(awaited.len())?;
        self.load_awaited(cx, &mut awaited)?;
        if retries == 0 || !awaited.contains(&true) {
            let ty = cx.result_type(0);
            let seen = Tensor::from_fn(&extents(ty), |lane| Ok(Value::bool(!awaited[lane])))?;
            return Flow::result(value_of(seen, ty));
        }
        cx.then(move |cx, _| cx.plan::<Self>()?.attempt(cx, awaited, retries - 1));
        cx.spin()
    }

    /// The loads are relaxed. Only one that succeeds is followed by the op's fence.
    fn load_awaited(&self, cx: &mut OpContext<'_>, awaited: &mut [bool]) -> Result<()> {
        let element = cx.type_of(self.expected).lane();
        let expected = cx.read(self.expected)?;
        let expected = lanes_of(&expected);
        let relaxed = Atomic::new(Ordering::Relaxed, self.atomic.scope);
        let places = Places::masked(cx, self.pointers, None, element)?;
        places.for_each(|lane, pointer| {
            if !awaited[lane] {
                return Ok(());
            }
            let loaded = cx.atomic_load(pointer, element, relaxed)?;
            let wanted = expected.get(lane).to_i64("the expected value")?;
            awaited[lane] = loaded.to_i64("the polled value")? != wanted;
            if !awaited[lane] && self.atomic.ordering.acquires() {
                cx.fence(Ordering::Acquire, self.atomic.scope);
            }
            Ok(())
        })
    }
}
