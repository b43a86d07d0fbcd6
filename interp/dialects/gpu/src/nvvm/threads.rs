//! Special registers, and what the lanes of a warp do together.

use mliri_kit::grid::define_coordinate;
use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::int::BinaryOp;

use crate::hardware::registers::Register;
use crate::hardware::warp::{self, Shuffle, Vote};
use crate::operands::{case, give, give_integer, keyword, number, optional, pointer, unsigned};

pub(super) fn register(ops: &mut Ops) {
    for (name, register) in Register::all() {
        let name = format!("nvvm.read.ptx.sreg.{name}");
        match register {
            Register::Coordinate(coordinate, axis) => {
                define_coordinate(ops, &name, coordinate, move |_| Some(axis))
            }
            _ => drop(ops.add(&name, move |cx| read(cx, register))),
        }
    }
    ops.add("nvvm.shfl.sync", |cx| {
        shuffle(cx, *cx.cached(|op| case(op, "kind", Shuffle::from_name))?)
    })
    .decode(|d, op| {
        let rule = case(op, "kind", Shuffle::from_name).ok()?.rule();
        let mut slots = d.slots(op.result(0))?;
        let results = (slots.next()?, slots.next());
        let value = d.slot(op.operand(1))?;
        let operands = [
            d.slot(op.operand(0))?,
            d.slot(op.operand(2))?,
            d.slot(op.operand(3))?,
        ];
        d.emit(Instruction::Shuffle {
            results,
            value,
            operands,
            rule,
        });
        Some(())
    });
    for name in ["nvvm.vote.sync", "nvvm.vote.ballot.sync"] {
        ops.add(name, |cx| vote(cx, case(cx.op(), "kind", Vote::from_name)?));
    }
    ops.add("nvvm.match.sync", |cx| {
        matching(cx, keyword(cx.op(), "kind") == "all")
    });
    ops.add("nvvm.redux.sync", |cx| {
        reduce(cx, case(cx.op(), "kind", reduction)?)
    })
    .partial("floats, which need Blackwell");
    ops.add("nvvm.elect.sync", |cx| {
        let mask = optional(cx, 0, "the mask")?.map_or(!0, |mask| mask as u32);
        let lane = cx.position()?.lane();
        warp::elect(cx, mask, move |cx: &mut OpContext<'_>, leader| {
            give(cx, &[Number::from_bool(leader == lane)])
        })
    });
    ops.add("nvvm.mapa", map_shared);
    ops.add("nvvm.exit", exit);
    ops.add("nvvm.breakpoint", |_| {
        Err(Stop::trap("a breakpoint, with no debugger to take it"))
    });
    ops.add("nvvm.nanosleep", sleep);
    // A kernel starts after those before it have ended, and registers never run out.
    for name in [
        "pmevent",
        "setmaxregister",
        "griddepcontrol",
        "griddepcontrol.wait",
        "griddepcontrol.launch.dependents",
    ] {
        ops.inert(&format!("nvvm.{name}"));
    }
}

pub(super) fn read(cx: &mut OpContext<'_>, register: Register) -> Step {
    register.read(cx).and_then(|value| give_integer(cx, value))
}

pub(super) fn mask(cx: &OpContext<'_>, index: usize) -> Result<u32> {
    Ok(unsigned(cx, index, "the mask")? as u32)
}

fn has_pair(cx: &OpContext<'_>) -> bool {
    cx.op()
        .results()
        .any(|result| result.ty().fields().is_some())
}

pub(super) fn shuffle(cx: &mut OpContext<'_>, mode: Shuffle) -> Step {
    let mask = mask(cx, 0)?;
    let value = number(cx, 1)?;
    let lanes = [
        unsigned(cx, 2, "the offset")? as u32,
        unsigned(cx, 3, "the clamp")? as u32,
    ];
    warp::shuffle(
        cx,
        mode,
        mask,
        value,
        lanes,
        |cx: &mut OpContext<'_>, (value, is_valid)| {
            let count = 1 + usize::from(has_pair(cx));
            give(cx, &[value, Number::from_bool(is_valid)][..count])
        },
    )
}

pub(super) fn vote(cx: &mut OpContext<'_>, kind: Vote) -> Step {
    warp::vote(
        cx,
        kind,
        mask(cx, 0)?,
        number(cx, 1)?,
        |cx: &mut OpContext<'_>, result| give(cx, &[result]),
    )
}

pub(super) fn matching(cx: &mut OpContext<'_>, needs_all: bool) -> Step {
    warp::matching(
        cx,
        needs_all,
        mask(cx, 0)?,
        number(cx, 1)?,
        |cx: &mut OpContext<'_>, lanes: Number| {
            let agree = lanes.to_u64().map_or_else(
                || lanes.extract(0, 1),
                |lanes| Number::from_bool(lanes != 0),
            );
            let count = 1 + usize::from(has_pair(cx));
            give(cx, &[lanes, agree][..count])
        },
    )
}

pub(super) fn reduction(name: &str) -> Option<BinaryOp> {
    Some(match name {
        "add" => BinaryOp::Add,
        "and" => BinaryOp::And,
        "or" => BinaryOp::Or,
        "xor" => BinaryOp::Xor,
        "min" => BinaryOp::SMin,
        "max" => BinaryOp::SMax,
        "umin" => BinaryOp::UMin,
        "umax" => BinaryOp::UMax,
        _ => return None,
    })
}

pub(super) fn reduce(cx: &mut OpContext<'_>, op: BinaryOp) -> Step {
    warp::reduce(
        cx,
        op,
        mask(cx, 1)?,
        number(cx, 0)?,
        |cx: &mut OpContext<'_>, result| give(cx, &[result]),
    )
}

pub(super) fn map_shared(cx: &mut OpContext<'_>) -> Step {
    Flow::result(cx.map_shared(pointer(cx, 0)?, unsigned(cx, 1, "the rank")? as u32)?)
}

pub(super) fn exit(cx: &mut OpContext<'_>) -> Step {
    cx.position()?;
    cx.exit_thread(Values::new())
}

pub(super) fn sleep(cx: &mut OpContext<'_>) -> Step {
    cx.give_way();
    Flow::done()
}
