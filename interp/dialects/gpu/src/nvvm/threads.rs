//! Special registers, and what the lanes of a warp do together.

use mliri_kit::grid::define_coordinate;
use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Values;
use mliri_machine::{Flow, Machine, Step};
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
            _ => drop(ops.add(&name, move |m| read(m, register))),
        }
    }
    ops.add("nvvm.shfl.sync", |m| {
        shuffle(m, *m.cached(|op| case(op, "kind", Shuffle::from_name))?)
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
        ops.add(name, |m| vote(m, case(m.op(), "kind", Vote::from_name)?));
    }
    ops.add("nvvm.match.sync", |m| {
        matching(m, keyword(m.op(), "kind") == "all")
    });
    ops.add("nvvm.redux.sync", |m| {
        reduce(m, case(m.op(), "kind", reduction)?)
    })
    .partial("floats, which need Blackwell");
    ops.add("nvvm.elect.sync", |m| {
        let mask = optional(m, 0, "the mask")?.map_or(!0, |mask| mask as u32);
        let lane = m.position()?.lane();
        warp::elect(m, mask, move |m: &mut Machine<'_>, leader| {
            give(m, &[Number::from_bool(leader == lane)])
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

pub(super) fn read(m: &mut Machine<'_>, register: Register) -> Step {
    register.read(m).and_then(|value| give_integer(m, value))
}

pub(super) fn mask(m: &Machine<'_>, index: usize) -> Result<u32> {
    Ok(unsigned(m, index, "the mask")? as u32)
}

fn has_pair(m: &Machine<'_>) -> bool {
    m.op()
        .results()
        .any(|result| result.ty().fields().is_some())
}

pub(super) fn shuffle(m: &mut Machine<'_>, mode: Shuffle) -> Step {
    let mask = mask(m, 0)?;
    let value = number(m, 1)?;
    let lanes = [
        unsigned(m, 2, "the offset")? as u32,
        unsigned(m, 3, "the clamp")? as u32,
    ];
    warp::shuffle(
        m,
        mode,
        mask,
        value,
        lanes,
        |m: &mut Machine<'_>, (value, is_valid)| {
            let count = 1 + usize::from(has_pair(m));
            give(m, &[value, Number::from_bool(is_valid)][..count])
        },
    )
}

pub(super) fn vote(m: &mut Machine<'_>, kind: Vote) -> Step {
    warp::vote(
        m,
        kind,
        mask(m, 0)?,
        number(m, 1)?,
        |m: &mut Machine<'_>, result| give(m, &[result]),
    )
}

pub(super) fn matching(m: &mut Machine<'_>, needs_all: bool) -> Step {
    warp::matching(
        m,
        needs_all,
        mask(m, 0)?,
        number(m, 1)?,
        |m: &mut Machine<'_>, lanes: Number| {
            let agree = lanes.to_u64().map_or_else(
                || lanes.extract(0, 1),
                |lanes| Number::from_bool(lanes != 0),
            );
            let count = 1 + usize::from(has_pair(m));
            give(m, &[lanes, agree][..count])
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

pub(super) fn reduce(m: &mut Machine<'_>, op: BinaryOp) -> Step {
    warp::reduce(
        m,
        op,
        mask(m, 1)?,
        number(m, 0)?,
        |m: &mut Machine<'_>, result| give(m, &[result]),
    )
}

pub(super) fn map_shared(m: &mut Machine<'_>) -> Step {
    Flow::result(m.map_shared(pointer(m, 0)?, unsigned(m, 1, "the rank")? as u32)?)
}

pub(super) fn exit(m: &mut Machine<'_>) -> Step {
    m.position()?;
    m.exit_thread(Values::new())
}

pub(super) fn sleep(m: &mut Machine<'_>) -> Step {
    m.give_way();
    Flow::done()
}
