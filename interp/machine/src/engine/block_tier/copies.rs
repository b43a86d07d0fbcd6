//! Instructions that copy slots, or the bits in them.

use mliri_semantics::{Word, int};

use super::link::Linker;
use super::{At, Context, Exit, Linked, Rest, Slots, attempt, decline};
use crate::instruction::{Instruction, Run};

pub(super) fn link(l: &mut Linker<'_>, instruction: &Instruction) -> Linked {
    match *instruction {
        Instruction::Move(one) => match l.immediate(one.a) {
            Some(bits) => Linked::new(set, [l.at(one.to)]).with(bits, [0; 2]),
            None => Linked::new(copy, [l.at(one.to), l.at(one.a)]),
        },
        Instruction::Moves(run) => match *run.of(&l.tables.moves) {
            [first, second] => Linked::new(
                copy_two,
                [first.to, first.a, second.to, second.a].map(|slot| l.at(slot)),
            ),
            ref all => l
                .reading(copy_many, all.iter().map(|one| one.a))
                .with(0, [run.start, run.end]),
        },
        Instruction::Select {
            to,
            condition,
            a,
            b,
        } => Linked::new(select, [to, condition, a, b].map(|slot| l.at(slot))),
        Instruction::SelectLanes {
            to,
            conditions,
            a,
            b,
            lanes,
        } => Linked::new(
            select_lanes,
            [to, conditions, a, b].map(|slot| l.lanes(slot, lanes)),
        )
        .with(lanes.into(), [0; 2]),
        Instruction::ExtractLane {
            to,
            vector,
            index,
            lanes,
        } => Linked::new(
            extract_lane,
            [l.at(to), l.lanes(vector, lanes), l.at(index)],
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
            [l.at(to), l.lanes(vector, lanes), l.at(index), l.at(lane)],
        )
        .with(lanes.into(), [0; 2]),
        Instruction::Repack {
            slots,
            lanes,
            widths,
        } => Linked::new(repack, [l.at(slots.to), l.lanes(slots.a, lanes)])
            .with(lanes.into(), widths.map(u32::from)),
        _ => Linked::new(decline, []),
    }
}

fn set<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        s.set(own.at[0], Word::defined(own.wide));
        Some(())
    })
}

fn copy<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        s.copy(own.at[0], (s, own.at[1]));
        Some(())
    })
}

fn copy_two<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        s.copy(own.at[0], (s, own.at[1]));
        s.copy(own.at[2], (s, own.at[3]));
        Some(())
    })
}

fn copy_many<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt(
        (rest, s, c),
        decline,
        |&Linked {
             narrow: [start, end],
             ..
         },
         c| {
            for one in (Run { start, end }).of(&c.tables().moves) {
                s.copy(one.to, (s, one.a));
            }
            Some(())
        },
    )
}

fn select<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        let chosen =
            std::hint::select_unpredictable(s.defined(own.at[1])? != 0, own.at[2].0, own.at[3].0);
        s.copy(own.at[0], (s, At(chosen)));
        Some(())
    })
}

fn select_lanes<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt(
        (rest, s, c),
        decline,
        |&Linked {
             at: [to, conditions, a, b],
             wide: lanes,
             ..
         },
         _| {
            (0..lanes as u8).try_for_each(|lane| s.defined((conditions, lane)).map(|_| ()))?;
            for lane in 0..lanes as u8 {
                s.copy(
                    (to, lane),
                    (
                        s,
                        (
                            if s.get((conditions, lane)).bits != 0 {
                                a
                            } else {
                                b
                            },
                            lane,
                        ),
                    ),
                );
            }
            Some(())
        },
    )
}

#[inline(always)]
fn chosen_lane(own: &Linked, s: Slots<'_>) -> Option<u8> {
    s.defined(own.at[2])
        .filter(|&index| index < own.wide)
        .map(|index| index as u8)
}

fn extract_lane<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        chosen_lane(own, s).map(|lane| s.copy(own.at[0], (s, (own.at[1], lane))))
    })
}

fn insert_lane<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        let chosen = chosen_lane(own, s)?;
        let word = s.get(own.at[3]);
        (0..own.wide as u8).for_each(|lane| s.copy((own.at[0], lane), (s, (own.at[1], lane))));
        s.set((own.at[0], chosen), word);
        Some(())
    })
}

/// Values of two types never share slots, so the result can be written as it comes.
fn repack<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt(
        (rest, s, c),
        decline,
        |&Linked {
             at: [to, source, ..],
             wide: lanes,
             narrow: [from, width],
             ..
         },
         _| {
            let mut pending = 0u128;
            let mut count = 0;
            let mut next = 0u8;
            for lane in 0..lanes as u8 {
                pending |= u128::from(s.defined((source, lane))?) << count;
                count += from;
                while count >= width {
                    s.set((to, next), Word::defined(pending as u64 & int::mask(width)));
                    pending = pending >> width;
                    count = count - width;
                    next = next + 1;
                }
            }
            Some(())
        },
    )
}
