//! Atomic updates, lane by lane. The tables follow the numbering of the enums.

use std::sync::Arc;

use mliri_ir::{IntegerSign, TypeKind};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Atomic, Exchange, Ordering, Scope};
use mliri_machine::value::{Fill, Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::BinaryOp as Float;
use mliri_semantics::int::BinaryOp as Int;

use super::access::Places;
use super::access_log::Accessor;
use super::windows::block_of;
use super::{inner_races, lanes_of, value_of};
use crate::attributes::setting;
use crate::hardware::reduction::{Reduction, Rule};

const ORDERINGS: [Ordering; 4] = [
    Ordering::Relaxed,
    Ordering::Acquire,
    Ordering::Release,
    Ordering::AcqRel,
];
const SCOPES: [Scope; 3] = [Scope::Device, Scope::Block, Scope::System];
const COMBINERS: [Combiner; 10] = [
    Combiner::Int(Int::And),
    Combiner::Int(Int::Or),
    Combiner::Int(Int::Xor),
    Combiner::Int(Int::Add),
    Combiner::Float(Float::Add),
    Combiner::Int(Int::SMax),
    Combiner::Int(Int::SMin),
    Combiner::Int(Int::UMax),
    Combiner::Int(Int::UMin),
    Combiner::Assign,
];

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tt.atomic_rmw",
        ReadModifyWrite::prepare,
        ReadModifyWrite::run,
    );
    ops.define(
        "tt.atomic_cas",
        CompareExchange::prepare,
        CompareExchange::run,
    );
}

/// The entry of the table for an enum attribute that counts from 1.
fn numbered_case<T: Copy>(op: OpView<'_>, name: &str, table: &[T]) -> Result<T> {
    let entry = setting(op, name).and_then(|number| table.get(number as usize - 1));
    let missing = || Stop::invalid(format!("`{}` has no valid `{name}`", op.name()));
    entry.copied().ok_or_else(missing)
}

/// The ordering and the scope that the op's attributes give.
pub(super) fn atomic(op: OpView<'_>) -> Result<Atomic> {
    let ordering = numbered_case(op, "sem", &ORDERINGS)?;
    let scope = numbered_case(op, "scope", &SCOPES)?;
    Ok(Atomic::new(ordering, scope))
}

/// What the op's `atomic_rmw_op` does to the old value.
pub(super) fn combiner(op: OpView<'_>) -> Result<Combiner> {
    numbered_case(op, "atomic_rmw_op", &COMBINERS)
}

/// The result has what `access` gives for each enabled lane. Its other lanes are undefined.
pub(super) fn each_lane(
    cx: &mut OpContext<'_>,
    pointers: Operand,
    mask: Option<Operand>,
    updater: Option<&Arc<Accessor>>,
    mut access: impl FnMut(&mut OpContext<'_>, usize, Pointer) -> Result<Value>,
) -> Step {
    let ty = cx.result_type(0);
    let mut old = lanes_of(&Value::filled(ty, Fill::Undef, cx.layout())?).into_owned();
    let places = Places::masked(cx, pointers, mask, ty.lane())?;
    if let Some(updater) = updater {
        inner_races::check_update(cx, updater, &places)?;
    }
    places.for_each(|lane, pointer| old.set(lane, access(cx, lane, pointer)?))?;
    Flow::result(value_of(old, ty))
}

/// Combines each lane with what its pointer holds, and gives what it held.
struct ReadModifyWrite {
    pointers: Operand,
    values: Operand,
    mask: Option<Operand>,
    combiner: Combiner,
    atomic: Atomic,
    updater: Option<Arc<Accessor>>,
}

impl ReadModifyWrite {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            pointers: op.named("ptr")?,
            values: op.named("val")?,
            mask: op.optional("mask")?,
            combiner: combiner(op)?,
            atomic: atomic(op)?,
            updater: inner_races::updater(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let update = Update::Combine(self.combiner);
        let element = cx.type_of(self.values).lane();
        let values = cx.read(self.values)?;
        let values = lanes_of(&values);
        let updater = self.updater.as_ref();
        each_lane(
            cx,
            self.pointers,
            self.mask,
            updater,
            |cx, lane, pointer| {
                update.perform(cx, pointer, &values.get(lane), element, self.atomic)
            },
        )
    }
}

/// Stores each lane whose pointer holds the expected value, and gives what each held.
struct CompareExchange {
    pointers: Operand,
    expected: Operand,
    desired: Operand,
    atomic: Atomic,
    exchange: Exchange,
    updater: Option<Arc<Accessor>>,
}

impl CompareExchange {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [pointers, expected, desired] = op.all_named(["ptr", "cmp", "val"])?;
        let atomic = atomic(op)?;
        let failure = if atomic.ordering.acquires() {
            Ordering::Acquire
        } else {
            Ordering::Relaxed
        };
        let exchange = Exchange {
            failure,
            is_weak: false,
        };
        Ok(Self {
            pointers,
            expected,
            desired,
            atomic,
            exchange,
            updater: inner_races::updater(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let element = cx.type_of(self.desired).lane();
        let expected = cx.read(self.expected)?;
        let desired = cx.read(self.desired)?;
        let [expected, desired] = [&expected, &desired].map(lanes_of);
        let updater = self.updater.as_ref();
        each_lane(cx, self.pointers, None, updater, |cx, lane, pointer| {
            let values = [&expected.get(lane), &desired.get(lane)];
            let (old, _) =
                cx.compare_exchange(pointer, element, values, self.atomic, self.exchange)?;
            Ok(old)
        })
    }
}

/// The op's `kind` of reduction into its descriptor's tensor, whose element type has the
/// signedness.
pub(super) fn descriptor_reduction(op: OpView<'_>) -> Result<Rule> {
    let element = block_of(op.type_of(op.named("desc")?))?.lane();
    let is_signed = matches!(
        element.kind(),
        TypeKind::Integer {
            sign: IntegerSign::Signed,
            ..
        }
    );
    numbered_case(op, "kind", &Reduction::ALL)?.on_type(element, is_signed)
}

pub(super) fn reduce_into(
    cx: &mut OpContext<'_>,
    rule: Rule,
    places: &Places<'_>,
    values: &Tensor,
) -> Result<()> {
    cx.atomically(Scope::Device, |cx| {
        places.for_each(|lane, pointer| rule.update(cx, pointer, values.get(lane).number()?))
    })
}
