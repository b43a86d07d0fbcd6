//! Intrinsics that make the indices and masks with which a vectorised loop is controlled.

use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::int::{self, BinaryOp, Cast, Flags, Predicate};

use super::{Call, call_only, fill_for, give_filled, give_lanes, with_op};

pub(super) fn register(ops: &mut Ops) {
    with_op("llvm.stepvector", "-> K").define(
        ops,
        |call| lane_width(call.result_type()?),
        step_vector,
    );
    call_only("llvm.experimental.stepvector", "-> K").same_as(ops, "llvm.intr.stepvector");
    with_op("llvm.get.active.lane.mask", "i i -> M").define(ops, prepare_bounds, active_lanes);
    for (name, hazard) in [
        ("llvm.loop.dependence.war.mask", Hazard::WriteAfterRead),
        ("llvm.loop.dependence.raw.mask", Hazard::ReadAfterWrite),
    ] {
        call_only(name, "p p # -> M").define(
            ops,
            move |call| DependenceMask::prepare(call, hazard),
            DependenceMask::run,
        );
    }
}

/// LangRef, `llvm.stepvector`: each lane holds its own position.
fn step_vector(&width: &u32, cx: &mut OpContext<'_>) -> Step {
    give_lanes(cx, |_, lane| {
        let position = Number::from_u64(width, lane as u64);
        Ok(position.into())
    })
}

fn prepare_bounds(call: &mut Call<'_>) -> Result<[Operand; 2]> {
    let [base, bound] = call.arguments()?;
    if call.type_of(base) != call.type_of(bound) {
        return Err(Stop::invalid("the base and the bound must have one type"));
    }
    Ok([base, bound])
}

/// LangRef, `llvm.get.active.lane.mask`: `base + lane < bound`, where the sum does not wrap.
fn active_lanes(&[base, bound]: &[Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let base = cx.read(base)?;
    let base = base.number()?;
    let bound = cx.read(bound)?;
    let bound = bound.number()?;
    let remaining = int::binary(BinaryOp::USubSat, Flags::NONE, bound, base, &mut cx.env)?;
    // The position of a lane may not fit the type of the bound.
    let width = remaining.width().max(64);
    let remaining = int::cast(Cast::ZExt, width, Flags::NONE, &remaining, &mut cx.env);
    give_lanes(cx, |cx, lane| {
        let lane = Number::from_u64(width, lane as u64);
        Ok(int::compare(Predicate::Ult, &lane, &remaining, &mut cx.env).into())
    })
}

#[derive(Clone, Copy)]
enum Hazard {
    WriteAfterRead,
    ReadAfterWrite,
}

/// LangRef, `llvm.loop.dependence.*.mask`: the lanes that two vector accesses can process without
/// one lane depending on another.
struct DependenceMask {
    first: Operand,
    second: Operand,
    element_size: u64,
    hazard: Hazard,
}

impl DependenceMask {
    fn prepare(call: &mut Call<'_>, hazard: Hazard) -> Result<Self> {
        let [first, second] = call.arguments()?;
        Ok(Self {
            first,
            second,
            element_size: call.immediate("elementSize")?,
            hazard,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let first = cx.read(self.first)?.pointer()?;
        let second = cx.read(self.second)?.pointer()?;
        for pointer in [first, second] {
            if !pointer.is_defined() {
                let address = Number::from_word(64, pointer.to_bits());
                return give_filled(cx, fill_for(&address.into()));
            }
        }
        let distance = i128::from(second.address()) - i128::from(first.address());
        let gap = match self.hazard {
            Hazard::WriteAfterRead => distance.max(0),
            Hazard::ReadAfterWrite => distance.abs(),
        };
        give_lanes(cx, |_, lane| {
            let offset = i128::from(self.element_size) * lane as i128;
            Ok(Value::bool(gap == 0 || offset < gap))
        })
    }
}
