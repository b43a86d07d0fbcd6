//! Instructions that copy slots, or the bits in them.

use mliri_semantics::{Word, int};

use super::link::Linker;
use super::{Context, Exit, Linked, Rest, SlotRef, Window, attempt, decline};
use crate::instruction::{Instruction, TableRange};
use crate::stop::{Attempt, decline_unless};

pub(super) fn link(linker: &mut Linker<'_>, instruction: &Instruction) -> Linked {
    match *instruction {
        Instruction::Move(one) => match linker.immediate(one.a) {
            Some(bits) => Linked::new(set, [linker.slot(one.to)]).with(bits, [0; 2]),
            None => Linked::new(copy, [linker.slot(one.to), linker.slot(one.a)]),
        },
        Instruction::Moves(run) => match *run.of(&linker.tables.moves) {
            [first, second] => Linked::new(
                copy_two,
                [first.to, first.a, second.to, second.a].map(|slot| linker.slot(slot)),
            ),
            ref all => linker
                .reading(copy_many, all.iter().map(|one| one.a))
                .with(0, [run.start, run.end]),
        },
        Instruction::Select {
            to,
            condition,
            a,
            b,
        } => Linked::new(select, [to, condition, a, b].map(|slot| linker.slot(slot))),
        Instruction::SelectLanes {
            to,
            conditions,
            a,
            b,
            lanes,
        } => Linked::new(
            select_lanes,
            [to, conditions, a, b].map(|slot| linker.lanes(slot, lanes)),
        )
        .with(lanes.into(), [0; 2]),
        Instruction::ExtractLane {
            to,
            vector,
            index,
            lanes,
        } => Linked::new(
            extract_lane,
            [
                linker.slot(to),
                linker.lanes(vector, lanes),
                linker.slot(index),
            ],
        )
        .with(lanes.into(), [0; 2]),
        Instruction::InsertLane {
            to,
            vector,
            lane,
            index,
            lanes,
        } => Linked::new(
            insert_lane,
            [
                linker.slot(to),
                linker.lanes(vector, lanes),
                linker.slot(index),
                linker.slot(lane),
            ],
        )
        .with(lanes.into(), [0; 2]),
        Instruction::Repack {
            slots,
            lanes,
            widths,
        } => Linked::new(
            repack,
            [linker.slot(slots.to), linker.lanes(slots.a, lanes)],
        )
        .with(lanes.into(), widths.map(u32::from)),
        _ => Linked::new(decline, []),
    }
}

fn set<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [to, ..] = linked.slots;
        let bits = linked.immediate;
        window.set(to, Word::defined(bits));
        Ok(())
    })
}

fn copy<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [to, from, ..] = linked.slots;
        window.copy(to, (window, from));
        Ok(())
    })
}

fn copy_two<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [first_to, first_from, second_to, second_from] = linked.slots;
        window.copy(first_to, (window, first_from));
        window.copy(second_to, (window, second_from));
        Ok(())
    })
}

fn copy_many<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let [start, end] = linked.parameters;
        for one in (TableRange { start, end }).of(&context.tables().moves) {
            window.copy(one.to, (window, one.a));
        }
        Ok(())
    })
}

fn select<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, condition, if_true, if_false] = linked.slots;
        let chosen =
            std::hint::select_unpredictable(window.defined(condition)? != 0, if_true.0, if_false.0);
        window.copy(result, (window, SlotRef(chosen)));
        Ok(())
    })
}

fn select_lanes<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, conditions, if_true, if_false] = linked.slots;
        let lanes = linked.immediate as u8;
        for lane in 0..lanes {
            window.defined((conditions, lane))?;
        }
        for lane in 0..lanes {
            let holds = window.get((conditions, lane)).bits != 0;
            let chosen = if holds { if_true } else { if_false };
            window.copy((result, lane), (window, (chosen, lane)));
        }
        Ok(())
    })
}

#[inline(always)]
fn chosen_lane(linked: &Linked, window: Window<'_>) -> Attempt<u8> {
    let [_, _, index, _] = linked.slots;
    let lanes = linked.immediate;
    let lane = window.defined(index)?;
    decline_unless(lane < lanes)?;
    Ok(lane as u8)
}

fn extract_lane<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, vector, ..] = linked.slots;
        chosen_lane(linked, window).map(|lane| window.copy(result, (window, (vector, lane))))
    })
}

fn insert_lane<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, vector, _, inserted] = linked.slots;
        let lanes = linked.immediate;
        let chosen = chosen_lane(linked, window)?;
        let word = window.get(inserted);
        (0..lanes as u8).for_each(|lane| window.copy((result, lane), (window, (vector, lane))));
        window.set((result, chosen), word);
        Ok(())
    })
}

/// Values of two types never share slots, so the result can be written as it comes.
fn repack<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, source, ..] = linked.slots;
        let [source_width, width] = linked.parameters;
        let lanes = linked.immediate as u8;
        let mut pending = 0u128;
        let mut pending_bits = 0;
        let mut next = 0u8;
        for lane in 0..lanes {
            pending |= u128::from(window.defined((source, lane))?) << pending_bits;
            pending_bits += source_width;
            while pending_bits >= width {
                window.set(
                    (result, next),
                    Word::defined(pending as u64 & int::mask(width)),
                );
                pending >>= width;
                pending_bits -= width;
                next += 1;
            }
        }
        Ok(())
    })
}
