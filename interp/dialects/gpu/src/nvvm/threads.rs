//! Special registers, and what the lanes of a warp do together.

use mliri_ir::Op;
use mliri_kit::grid::define_coordinate;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Instruction;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::int::BinaryOp;

use crate::attributes::{case, flag};
use crate::hardware::registers::Register;
use crate::hardware::warp::{self, Match, Redux, Shuffle, Vote};
use crate::operands::{give, give_integer, number, pointer, unsigned};

pub(super) fn register(ops: &mut Ops) {
    for (name, register) in Register::all() {
        let name = format!("nvvm.read.ptx.sreg.{name}");
        if let Register::Coordinate(coordinate, axis) = register {
            define_coordinate(ops, &name, coordinate, move |_| Some(axis));
        } else {
            ops.add(&name, move |cx| read(cx, register));
        }
    }
    ops.define(
        "nvvm.shfl.sync",
        prepare_shuffle,
        |&(mode, operands), cx| shuffle(mode, operands, cx),
    )
    .decode(decode_shuffle);
    define_with_kind(ops, "nvvm.vote.sync", Vote::from_name, vote);
    define_with_kind(ops, "nvvm.vote.ballot.sync", Vote::from_name, vote);
    define_with_kind(ops, "nvvm.match.sync", Match::from_name, matching);
    ops.define(
        "nvvm.redux.sync",
        prepare_reduction,
        |&(redux, operands), cx| reduce(redux, operands, cx),
    );
    ops.define("nvvm.elect.sync", |op| op.optional("mask"), elect);
    ops.define_on("nvvm.mapa", ["address", "rank"], map_shared);
    ops.add("nvvm.exit", exit);
    ops.add("nvvm.breakpoint", |_| {
        Err(Stop::trap("a breakpoint, with no debugger to take it"))
    });
    ops.add("nvvm.nanosleep", sleep);
    // A kernel starts after those before it have ended, and registers never run out.
    for name in [
        "nvvm.pmevent",
        "nvvm.setmaxregister",
        "nvvm.griddepcontrol",
        "nvvm.griddepcontrol.wait",
        "nvvm.griddepcontrol.launch.dependents",
    ] {
        ops.inert(name);
    }
}

/// Defines an op that has a `kind`, and whose operands are a member mask and a value.
fn define_with_kind<K: Copy + Send + Sync + 'static>(
    ops: &mut Ops,
    name: &str,
    kind: fn(&str) -> Option<K>,
    rule: fn(K, [Operand; 2], &mut OpContext<'_>) -> Step,
) {
    ops.define(
        name,
        move |op| Ok((case(op, "kind", kind)?, op.all_named(["mask", "value"])?)),
        move |&(kind, operands), cx| rule(kind, operands, cx),
    );
}

pub(super) fn read(cx: &mut OpContext<'_>, register: Register) -> Step {
    let value = register.read(cx)?;
    give_integer(cx, value)
}

/// The lanes that take part in a collective, with one bit for each.
pub(super) fn member_mask(cx: &OpContext<'_>, mask: Operand) -> Result<u32> {
    Ok(unsigned(cx, mask, "the mask")? as u32)
}

/// Gives the value, and the predicate too if the op's result is a struct.
fn give_with_predicate(cx: &mut OpContext<'_>, value: Number, predicate: Number) -> Step {
    let is_pair = cx
        .op()
        .results()
        .any(|result| result.ty().fields().is_some());
    if is_pair {
        give(cx, &[value, predicate])
    } else {
        give(cx, &[value])
    }
}

fn give_number(cx: &mut OpContext<'_>, result: Number) -> Step {
    give(cx, &[result])
}

fn prepare_shuffle(op: OpView<'_>) -> Result<(Shuffle, [Operand; 4])> {
    let mode = case(op, "kind", Shuffle::from_name)?;
    Ok((mode, op.all_named(["mask", "value", "offset", "clamp"])?))
}

/// `shfl.sync`: gives the value of the source lane, and whether that lane is in range.
pub(super) fn shuffle(
    mode: Shuffle,
    [mask, value, offset, clamp]: [Operand; 4],
    cx: &mut OpContext<'_>,
) -> Step {
    let mask = member_mask(cx, mask)?;
    let value = number(cx, value)?;
    let offset = unsigned(cx, offset, "the offset")? as u32;
    let clamp = unsigned(cx, clamp, "the clamp")? as u32;
    let answer = |cx: &mut OpContext<'_>, (value, is_in_range)| {
        give_with_predicate(cx, value, Number::from_bool(is_in_range))
    };
    warp::shuffle(cx, mode, mask, value, [offset, clamp], answer)
}

fn decode_shuffle<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let (mode, operands) = prepare_shuffle(op)?;
    let mut result_slots = decoder.slots(op.result(0))?;
    let results = (result_slots.next().ok_or(Declined)?, result_slots.next());
    let [mask, value, offset, clamp] = operands.map(|operand| decoder.slot(op.value_of(operand)));
    decoder.emit(Instruction::Shuffle {
        results,
        value: value?,
        operands: [mask?, offset?, clamp?],
        rule: mode.rule(),
    });
    Ok(())
}

/// `vote.sync`: combines one predicate of each lane.
pub(super) fn vote(kind: Vote, [mask, predicate]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let mask = member_mask(cx, mask)?;
    warp::vote(cx, kind, mask, number(cx, predicate)?, give_number)
}

/// `match.sync`: gives the lanes that have the same value, and whether there are any.
pub(super) fn matching(kind: Match, [mask, value]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let mask = member_mask(cx, mask)?;
    let answer = |cx: &mut OpContext<'_>, lanes: Number| {
        let is_matched = warp::is_matched(&lanes);
        give_with_predicate(cx, lanes, is_matched)
    };
    warp::matching(cx, kind, mask, number(cx, value)?, answer)
}

/// The operation of `redux.sync` that has this name. The modifiers are those of one on floats.
pub(super) fn reduction(name: &str, is_absolute: bool, keeps_nan: bool) -> Option<Redux> {
    Some(Redux::Integers(match name {
        "add" => BinaryOp::Add,
        "and" => BinaryOp::And,
        "or" => BinaryOp::Or,
        "xor" => BinaryOp::Xor,
        "min" => BinaryOp::SMin,
        "max" => BinaryOp::SMax,
        "umin" => BinaryOp::UMin,
        "umax" => BinaryOp::UMax,
        "fmin" | "fmax" => {
            return Some(Redux::Floats {
                is_maximum: name == "fmax",
                is_absolute,
                keeps_nan,
            });
        }
        _ => return None,
    }))
}

fn prepare_reduction(op: OpView<'_>) -> Result<(Redux, [Operand; 2])> {
    let named = |name: &str| reduction(name, flag(op, "abs"), flag(op, "nan"));
    Ok((case(op, "kind", named)?, op.all_named(["mask", "value"])?))
}

/// `redux.sync`: every lane of the mask gets the reduction of their values.
pub(super) fn reduce(redux: Redux, [mask, value]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let mask = member_mask(cx, mask)?;
    warp::reduce(cx, redux, mask, number(cx, value)?, give_number)
}

/// `elect.sync`: the result is true in one lane of the mask, which is the whole warp by default.
fn elect(&mask: &Option<Operand>, cx: &mut OpContext<'_>) -> Step {
    let mask = mask.map_or(Ok(u32::MAX), |mask| member_mask(cx, mask))?;
    let lane = cx.position()?.lane();
    warp::elect(cx, mask, move |cx: &mut OpContext<'_>, leader| {
        give(cx, &[Number::from_bool(leader == lane)])
    })
}

/// `mapa`: gives the same place in the shared memory of another block of the cluster.
pub(super) fn map_shared([address, rank]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let address = pointer(cx, address)?;
    let rank = unsigned(cx, rank, "the rank")? as u32;
    Flow::result(cx.map_shared(address, rank)?)
}

pub(super) fn exit(cx: &mut OpContext<'_>) -> Step {
    // Only a thread of a grid has a position, and only such a thread can exit.
    cx.position()?;
    cx.exit_thread(Values::new())
}

/// No time passes, but the other threads get a turn.
pub(super) fn sleep(cx: &mut OpContext<'_>) -> Step {
    cx.give_way();
    Flow::done()
}
