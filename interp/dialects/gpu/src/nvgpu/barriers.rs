//! `nvgpu.mbarrier.*`: the ops on groups of mbarriers.

use mliri_ir::Attr;
use mliri_kit::shape::check_bounds;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::Scope;
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::parameter;
use crate::hardware::mbarrier::{self, Arrival, Phase, Semantics};
use crate::operands::{give_integer, is_enabled, unsigned};

pub(super) fn register(ops: &mut Ops) {
    ops.define("nvgpu.mbarrier.create", group_size, create);
    ops.define("nvgpu.mbarrier.get", Barrier::prepare, |barrier, cx| {
        give_integer(cx, barrier.address(cx)?.address())
    });
    define_predicated(ops, "nvgpu.mbarrier.init", |cx, barrier, count| {
        mbarrier::init(cx, barrier.address(cx)?, unsigned(cx, count, "the count")?)
    });
    define_predicated(
        ops,
        "nvgpu.mbarrier.arrive.expect_tx",
        |cx, barrier, count| {
            let bytes = unsigned(cx, count, "the count of bytes")?;
            let arrival = Arrival::expecting(bytes);
            mbarrier::arrive(cx, barrier.address(cx)?, arrival).map(drop)
        },
    );
    ops.define("nvgpu.mbarrier.arrive", Barrier::prepare, |barrier, cx| {
        arrive(cx, barrier, Arrival::ONE)
    });
    define_with(
        ops,
        "nvgpu.mbarrier.arrive.nocomplete",
        "count",
        |cx, barrier, count| {
            let count = unsigned(cx, count, "the count")?;
            let arrival = Arrival {
                count,
                may_complete: false,
                ..Arrival::ONE
            };
            arrive(cx, barrier, arrival)
        },
    );
    define_with(
        ops,
        "nvgpu.mbarrier.test.wait",
        "state",
        |cx, barrier, state| {
            let address = barrier.address(cx)?;
            let phase = Phase::State(*cx.read(state)?.opaque()?);
            let answer = |_: &mut OpContext<'_>, has_ended| Flow::result(Value::bool(has_ended));
            mbarrier::test(cx, address, phase, Semantics::SUFFICIENT, answer)
        },
    );
    define_with(
        ops,
        "nvgpu.mbarrier.try_wait.parity",
        "parity",
        |cx, barrier, parity| {
            let address = barrier.address(cx)?;
            let is_odd = unsigned(cx, parity, "the parity")? == 1;
            mbarrier::wait(cx, address, Phase::Parity(is_odd), Scope::Cluster)
        },
    );
}

/// What an `!nvgpu.mbarrier.group` holds.
struct Group {
    start: Pointer,
    count: i64,
}

/// The operands that select one mbarrier of a group.
#[derive(Clone, Copy)]
pub(super) struct Barrier {
    group: Operand,
    index: Operand,
}

impl Barrier {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let [group, index] = op.all_named(["barriers", "index"])?;
        Ok(Self { group, index })
    }

    pub fn address(&self, cx: &OpContext<'_>) -> Result<Pointer> {
        let index = cx.read(self.index)?.to_i64("the index of the mbarrier")?;
        let &Group { start, count } = cx.read(self.group)?.opaque()?;
        check_bounds(&[index], [count].into_iter())?;
        Ok(start.offset(index * mbarrier::SIZE as i64))
    }
}

/// Defines an op on an mbarrier and on the operand of this name.
fn define_with(
    ops: &mut Ops,
    name: &str,
    operand_name: &'static str,
    rule: fn(&mut OpContext<'_>, &Barrier, Operand) -> Step,
) {
    ops.define(
        name,
        move |op| Ok((Barrier::prepare(op)?, op.named(operand_name)?)),
        move |(barrier, operand), cx| rule(cx, barrier, *operand),
    );
}

/// Defines an op on an mbarrier and a count, which does nothing if its predicate is false.
fn define_predicated(
    ops: &mut Ops,
    name: &str,
    rule: fn(&mut OpContext<'_>, &Barrier, Operand) -> Result<()>,
) {
    ops.define(
        name,
        |op| {
            Ok((
                Barrier::prepare(op)?,
                op.named("count")?,
                op.optional("predicate")?,
            ))
        },
        move |&(barrier, count, predicate), cx| {
            if is_enabled(cx, predicate)? {
                rule(cx, &barrier, count)?;
            }
            Flow::done()
        },
    );
}

fn group_size(op: OpView<'_>) -> Result<u64> {
    let count = parameter(op.result_type()?, "num_barriers");
    Ok(count.and_then(Attr::as_u64).unwrap_or(1))
}

/// All the threads of a block get the same group, which is not yet initialised.
fn create(&count: &u64, cx: &mut OpContext<'_>) -> Step {
    let size = count.saturating_mul(mbarrier::SIZE);
    let start = cx.shared_memory((cx.op().id(), 0), size, mbarrier::SIZE)?;
    Flow::result(Value::from_opaque(Group {
        start,
        count: count as i64,
    }))
}

/// Gives the state of the barrier before the arrival.
fn arrive(cx: &mut OpContext<'_>, barrier: &Barrier, arrival: Arrival) -> Step {
    let state = mbarrier::arrive(cx, barrier.address(cx)?, arrival)?;
    Flow::result(Value::from_opaque(state))
}
