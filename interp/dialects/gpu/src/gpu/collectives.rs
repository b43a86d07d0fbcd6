//! The ops by which the lanes of a subgroup exchange values.

use mliri_ir::Op;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, LaneRule};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result};
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Cause;
use smallvec::smallvec;

use crate::attributes::{keyword, setting};
use crate::hardware::broken;

pub(super) fn register(ops: &mut Ops) {
    ops.define("gpu.shuffle", Shuffle::prepare, Shuffle::run)
        .decode(Shuffle::decode);
    ops.define("gpu.rotate", Rotate::prepare, Rotate::run);
    ops.define(
        "gpu.subgroup_broadcast",
        |op| Ok(op.all_operands()),
        broadcast,
    );
}

/// The value that the source lane brought, or poison if there is no such lane.
fn value_from(cx: &OpContext<'_>, source: Option<&Values>) -> Result<Value> {
    if let Some(value) = source.and_then(|values| values.first()) {
        return Ok(value.clone());
    }
    let poison = Fill::Poison(cx.env.poison(Cause::AbsentLane));
    Value::filled(cx.result_type(0), poison, cx.layout())
}

/// Gives `value` as the lane `source` has it, and whether both that lane and the running one are
/// among the first `width`.
fn exchange(
    cx: &mut OpContext<'_>,
    name: &'static str,
    value: Operand,
    width: i64,
    source: i64,
) -> Step {
    let subgroup_size = cx.program().subgroup_size().lanes();
    if !(0..=subgroup_size.into()).contains(&width) {
        return Err(broken(format!(
            "a width of {width} lanes, in a subgroup of {subgroup_size}"
        )));
    }
    if i64::from(cx.position()?.lane()) >= width {
        return Flow::results([value_from(cx, None)?, Value::bool(false)]);
    }
    let first_lanes = ((1_u128 << width) - 1) as u64;
    let collective = Collective::new(name, Participants::Lanes(first_lanes))
        .aligned()
        .exchanging_only();
    cx.collective(collective, smallvec![cx.read(value)?], move |cx, lanes| {
        let is_valid = (0..width).contains(&source);
        let source = lanes.get(source as u32).filter(|_| is_valid);
        Flow::results([value_from(cx, source)?, Value::bool(is_valid)])
    })
}

#[derive(Clone, Copy)]
enum ShuffleMode {
    Xor,
    Down,
    Up,
    Index,
}

impl ShuffleMode {
    /// The lane from which `lane` reads.
    #[inline]
    fn source(self, lane: u32, offset: i64) -> i64 {
        let lane = i64::from(lane);
        match self {
            Self::Xor => lane ^ offset,
            Self::Down => lane + offset,
            Self::Up => lane - offset,
            Self::Index => offset,
        }
    }

    /// The rule for lockstep. It declines unless the whole subgroup takes part and the source
    /// exists.
    fn lane_rule(self) -> LaneRule {
        #[inline]
        fn rule(
            mode: ShuffleMode,
            lane: u32,
            subgroup_size: u32,
            [offset, width, _]: [u64; 3],
        ) -> Option<(u32, bool)> {
            let source = u32::try_from(mode.source(lane, (offset as i32).into())).ok()?;
            (width == subgroup_size.into() && source < subgroup_size).then_some((source, true))
        }
        match self {
            Self::Xor => |lane, size, operands| rule(Self::Xor, lane, size, operands),
            Self::Down => |lane, size, operands| rule(Self::Down, lane, size, operands),
            Self::Up => |lane, size, operands| rule(Self::Up, lane, size, operands),
            Self::Index => |lane, size, operands| rule(Self::Index, lane, size, operands),
        }
    }
}

/// `gpu.shuffle`: each lane reads the value of the lane that the mode and the offset select.
struct Shuffle {
    value: Operand,
    offset: Operand,
    width: Operand,
    mode: ShuffleMode,
}

impl Shuffle {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let mode = match keyword(op, "mode") {
            "xor" => ShuffleMode::Xor,
            "down" => ShuffleMode::Down,
            "up" => ShuffleMode::Up,
            _ => ShuffleMode::Index,
        };
        let [value, offset, width] = op.all_named(["value", "offset", "width"])?;
        Ok(Self {
            value,
            offset,
            width,
            mode,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let lane = cx.position()?.lane();
        let offset = cx.read(self.offset)?.to_i64("the offset")?;
        let width = cx.read(self.width)?.to_i64("the width")?;
        let source = self.mode.source(lane, offset);
        exchange(cx, "gpu.shuffle", self.value, width, source)
    }

    fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
        let op = OpView::new(op, decoder.program);
        let plan = Self::prepare(op)?;
        let value_slots = decoder.slots(op.value_of(plan.value))?;
        if value_slots.len() != 1 {
            return Err(Declined);
        }
        let offset = decoder.slot(op.value_of(plan.offset))?;
        let width = decoder.slot(op.value_of(plan.width))?;
        let shuffled = decoder.slot(op.result(0))?;
        let is_valid = decoder.slot(op.result(1))?;
        decoder.emit(Instruction::Shuffle {
            results: (shuffled, Some(is_valid)),
            value: value_slots.start,
            // The rule ignores its third operand.
            operands: [offset, width, offset],
            rule: plan.mode.lane_rule(),
        });
        Ok(())
    }
}

/// An amount that is an attribute since MLIR 22, and was an operand before.
#[derive(Clone, Copy)]
enum Amount {
    Constant(i64),
    Dynamic(Operand),
}

impl Amount {
    fn read(self, cx: &OpContext<'_>, what: &str) -> Result<i64> {
        match self {
            Self::Constant(amount) => Ok(amount),
            Self::Dynamic(operand) => cx.read(operand)?.to_i64(what),
        }
    }
}

/// `gpu.rotate`: lane `k` reads the value of lane `(k + offset) % width`.
struct Rotate {
    value: Operand,
    offset: Amount,
    width: Amount,
}

impl Rotate {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [offset, width] = match (setting(op, "offset"), setting(op, "width")) {
            (Some(offset), Some(width)) => [offset, width].map(Amount::Constant),
            _ => op.variadic("amounts")?.first()?.map(Amount::Dynamic),
        };
        let value = op.named("value")?;
        Ok(Self {
            value,
            offset,
            width,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let offset = self.offset.read(cx, "offset")?;
        let width = self.width.read(cx, "width")?;
        if !(width as u64).is_power_of_two() || !(0..width).contains(&offset) {
            return Err(broken(format!(
                "a rotation by {offset} needs a greater width that is a power of two, not {width}"
            )));
        }
        let source = (i64::from(cx.position()?.lane()) + offset) % width;
        exchange(cx, "gpu.rotate", self.value, width, source)
    }
}

/// Gives the value of the lane that the op names, or else of the first active one. "The result is
/// poison if the lane index is invalid, non subgroup-uniform, or if the source lane is not active."
fn broadcast(&value_and_lane: &Operands, cx: &mut OpContext<'_>) -> Step {
    fn named_lane(value_and_lane: &[Value]) -> Option<&Value> {
        match value_and_lane {
            [_, lane] => Some(lane),
            _ => None,
        }
    }
    let operands = cx.read_each(value_and_lane)?;
    let lane = named_lane(&operands).cloned();
    let collective =
        Collective::new("gpu.subgroup_broadcast", Participants::Converged).exchanging_only();
    cx.collective(collective, operands, move |cx, lanes| {
        let is_uniform = || {
            lanes
                .iter()
                .all(|(_, other)| named_lane(other) == lane.as_ref())
        };
        let source = match &lane {
            None => lanes.iter().next().map(|(_, first)| first),
            Some(_) if !is_uniform() => None,
            Some(lane) => {
                let index = lane.number()?.to_u64();
                index.and_then(|index| lanes.get(index as u32))
            }
        };
        Flow::result(value_from(cx, source)?)
    })
}
