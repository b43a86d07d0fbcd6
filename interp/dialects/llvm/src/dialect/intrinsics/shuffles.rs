//! Intrinsics that move the lanes of vectors, fixed and scalable alike.

use mliri_ir::{Type, TypeKind};
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Cause;

use super::mask::{Mask, MaskArguments, disabled, explicit_length};
use super::{Call, call_only, give_filled, give_lanes, give_struct, result_shape, with_op};

pub(super) fn register(ops: &mut Ops) {
    with_op("llvm.vector.repeat", "V -> W").define_on(ops, |[vector], cx| {
        let vector = cx.read(vector)?;
        let vector = vector.tensor()?;
        give_lanes(cx, |_, lane| Ok(vector.get(lane % vector.len())))
    });
    with_op("llvm.vector.extract", "V # -> W").define(ops, Extract::prepare, Extract::run);
    with_op("llvm.vector.insert", "V W # -> V").define(ops, Insert::prepare, Insert::run);
    for factor in 2..=8 {
        let intrinsic = if factor == 2 { with_op } else { call_only };
        let parts = "V ".repeat(factor);
        let name = format!("llvm.vector.interleave{factor}");
        intrinsic(name, &format!("{parts}-> W")).define(ops, prepare_interleave, interleave);
        let name = format!("llvm.vector.deinterleave{factor}");
        intrinsic(name, &format!("W -> {parts}")).define(
            ops,
            Deinterleave::prepare,
            Deinterleave::run,
        );
    }
    for (name, origin) in [
        ("llvm.vector.splice.left", Origin::Start),
        ("llvm.vector.splice.right", Origin::End),
        ("llvm.vector.splice", Origin::BySign),
    ] {
        call_only(name, "V V # -> V").define(
            ops,
            move |call| Splice::prepare(call, origin),
            Splice::run,
        );
    }
    call_only("llvm.experimental.vp.splice", "V V # M l l -> V").define(
        ops,
        PredicatedSplice::prepare,
        PredicatedSplice::run,
    );
    call_only("llvm.vector.reverse", "V -> V").define_on(ops, reverse);
    call_only("llvm.experimental.vp.reverse", "V M l -> V").define(
        ops,
        |call| Ok((call.argument()?, MaskArguments::predicated(call)?)),
        reverse_enabled,
    );
    call_only("llvm.experimental.vector.compress", "V M V -> V").define_on(ops, compress);
}

/// Takes the position of a subvector, which counts in units of `vscale` if the subvector is
/// scalable. Gives its first lane, or `None` if it does not lie within the whole.
fn take_first_lane(call: &mut Call<'_>, part: &Type, whole: &Type) -> Result<Option<usize>> {
    let mut first = call.immediate("pos")? as usize;
    if matches!(part.kind(), TypeKind::Vector { scalable, .. } if scalable.contains(&true)) {
        first = first.saturating_mul(call.layout().vscale() as usize);
    }
    let end = first.saturating_add(call.lane_count(part));
    Ok((end <= call.lane_count(whole)).then_some(first))
}

fn give_out_of_range(cx: &OpContext<'_>) -> Step {
    give_filled(cx, Fill::Poison(cx.env.poison(Cause::LaneOutOfRange)))
}

/// LangRef, `llvm.vector.extract`: consecutive lanes of a vector, or poison if they overrun it.
struct Extract {
    whole: Operand,
    first_lane: Option<usize>,
}

impl Extract {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let whole = call.argument()?;
        let first_lane = take_first_lane(call, call.result_type()?, call.type_of(whole))?;
        Ok(Self { whole, first_lane })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Some(first) = self.first_lane else {
            return give_out_of_range(cx);
        };
        let whole = cx.read(self.whole)?;
        let shape = result_shape(cx);
        Flow::result(whole.tensor()?.gather(&shape, |lane| first + lane)?)
    }
}

/// LangRef, `llvm.vector.insert`: replaces consecutive lanes, or gives poison if they overrun the
/// vector.
struct Insert {
    whole: Operand,
    part: Operand,
    first_lane: Option<usize>,
}

impl Insert {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let [whole, part] = call.arguments()?;
        let first_lane = take_first_lane(call, call.type_of(part), call.type_of(whole))?;
        Ok(Self {
            whole,
            part,
            first_lane,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Some(first) = self.first_lane else {
            return give_out_of_range(cx);
        };
        let part = cx.read(self.part)?;
        let mut whole = cx.consume(self.whole)?;
        let lanes = whole.tensor_mut()?;
        for (lane, value) in part.tensor()?.iter().enumerate() {
            lanes.set(first + lane, value)?;
        }
        Flow::result(whole)
    }
}

fn require_factor(part_lanes: usize, factor: usize, whole_lanes: usize) -> Result<()> {
    if part_lanes.checked_mul(factor) == Some(whole_lanes) {
        return Ok(());
    }
    Err(Stop::invalid(format!(
        "{factor} vectors of {part_lanes} lanes do not make one of {whole_lanes}"
    )))
}

fn prepare_interleave(call: &mut Call<'_>) -> Result<Operands> {
    let parts = call.rest();
    let part_lanes = call.lane_count(call.next_type()?);
    let whole_lanes = call.lane_count(call.result_type()?);
    require_factor(part_lanes, parts.len(), whole_lanes)?;
    Ok(parts)
}

/// LangRef, `llvm.vector.interleaveN`: the first lane of each vector, then the second of each, and
/// so on.
fn interleave(&parts: &Operands, cx: &mut OpContext<'_>) -> Step {
    let parts = cx.read_each(parts)?;
    let factor = parts.len();
    give_lanes(cx, |_, lane| {
        Ok(parts[lane % factor].tensor()?.get(lane / factor))
    })
}

/// LangRef, `llvm.vector.deinterleaveN`: deals the lanes out to `N` vectors in turn.
struct Deinterleave {
    whole: Operand,
    factor: usize,
    part_lanes: usize,
}

impl Deinterleave {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let whole = call.argument()?;
        let parts = call.result_type()?.fields().unwrap_or_default();
        let factor = parts.len();
        let part_lanes = parts.first().map_or(0, |part| call.lane_count(part));
        require_factor(part_lanes, factor, call.lane_count(call.type_of(whole)))?;
        Ok(Self {
            whole,
            factor,
            part_lanes,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let whole = cx.read(self.whole)?;
        let mut parts = Vec::with_capacity(self.factor);
        for first in 0..self.factor {
            let source = |lane| first + lane * self.factor;
            parts.push(whole.tensor()?.gather(&[self.part_lanes], source)?.into());
        }
        give_struct(parts)
    }
}

/// The end of the first vector from which the offset of a splice counts.
#[derive(Clone, Copy)]
enum Origin {
    Start,
    End,
    /// A negative offset counts back from the end.
    BySign,
}

impl Origin {
    fn first_lane(self, offset: i64, lanes: i64) -> i64 {
        match self {
            Self::End => lanes.saturating_sub(offset),
            Self::BySign if offset < 0 => lanes + offset,
            Self::Start | Self::BySign => offset,
        }
    }
}

/// LangRef, `llvm.vector.splice`: a window, as long as one of them, on two vectors end to end.
struct Splice {
    first: Operand,
    second: Operand,
    /// The lane of the first vector at which the window starts.
    start: usize,
}

impl Splice {
    fn prepare(call: &mut Call<'_>, origin: Origin) -> Result<Self> {
        let [first, second] = call.arguments()?;
        let offset = call.signed_immediate()?;
        let lanes = call.lane_count(call.type_of(first)) as i64;
        let start = origin.first_lane(offset, lanes);
        if !(0..=lanes).contains(&start) {
            return Err(Stop::invalid(format!(
                "the offset {offset} is outside the vector"
            )));
        }
        Ok(Self {
            first,
            second,
            start: start as usize,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let first = cx.read(self.first)?;
        let first = first.tensor()?;
        let second = cx.read(self.second)?;
        let second = second.tensor()?;
        give_lanes(cx, |_, lane| {
            let position = self.start + lane;
            Ok(match position.checked_sub(first.len()) {
                None => first.get(position),
                Some(position) => second.get(position),
            })
        })
    }
}

/// LangRef, `llvm.experimental.vp.splice`: as [`Splice`], where each vector ends at an explicit
/// length. The result is as long as the second.
struct PredicatedSplice {
    first: Operand,
    second: Operand,
    offset: i64,
    mask: Operand,
    first_length: Operand,
    second_length: Operand,
}

impl PredicatedSplice {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        Ok(Self {
            first: call.argument()?,
            second: call.argument()?,
            offset: call.signed_immediate()?,
            mask: call.argument()?,
            first_length: call.argument()?,
            second_length: call.argument()?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let first = cx.read(self.first)?;
        let second = cx.read(self.second)?;
        let mask = Mask::read(cx, self.mask)?;
        let first_length = explicit_length(cx, self.first_length, mask.length)?;
        let second_length = explicit_length(cx, self.second_length, mask.length)?;
        let offset = self.offset;
        let lanes = first_length as i64;
        if !(-lanes..lanes).contains(&offset) {
            let message = format!(
                "the offset {offset} is outside the {lanes} enabled lanes of the first vector"
            );
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let start = Origin::BySign.first_lane(offset, lanes) as usize;
        let lane_type = cx.result_type(0).lane();
        let poison = disabled(cx, lane_type)?;
        let undef = Value::filled(lane_type, Fill::Undef, cx.layout())?;
        give_lanes(cx, |_, lane| {
            let position = start + lane;
            mask.guard(lane, poison.clone(), || {
                Ok(match position.checked_sub(first_length) {
                    _ if lane >= second_length => undef.clone(),
                    None => first.tensor()?.get(position),
                    Some(position) => second.tensor()?.get(position),
                })
            })
        })
    }
}

/// LangRef, `llvm.vector.reverse`: the lanes in the opposite order.
fn reverse([vector]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let vector = cx.read(vector)?;
    let vector = vector.tensor()?;
    Flow::result(vector.gather(vector.shape(), |lane| vector.len() - 1 - lane)?)
}

/// LangRef, `llvm.experimental.vp.reverse`: reverses the lanes below the explicit vector length.
fn reverse_enabled(&(vector, mask): &(Operand, MaskArguments), cx: &mut OpContext<'_>) -> Step {
    let vector = cx.read(vector)?;
    let mask = mask.read(cx)?;
    let poison = disabled(cx, cx.result_type(0).lane())?;
    give_lanes(cx, |_, lane| {
        mask.guard(lane, poison.clone(), || {
            Ok(vector.tensor()?.get(mask.length - 1 - lane))
        })
    })
}

/// LangRef, `llvm.experimental.vector.compress`: the enabled lanes move to the front, and the
/// pass-through vector gives the rest.
fn compress([vector, mask, pass_through]: [Operand; 3], cx: &mut OpContext<'_>) -> Step {
    let vector = cx.read(vector)?;
    let mut result = cx.read(pass_through)?;
    let lanes = match Mask::read(cx, mask)?.enabled_lanes() {
        Ok(lanes) => lanes,
        Err(fill) => return give_filled(cx, fill),
    };
    for (position, lane) in lanes.into_iter().enumerate() {
        let value = vector.tensor()?.get(lane);
        result.tensor_mut()?.set(position, value)?;
    }
    Flow::result(result)
}
