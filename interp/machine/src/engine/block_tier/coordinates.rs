//! The instruction that tells a thread where it is.

use super::link::Linker;
use super::{Context, Exit, Linked, Rest, Slots, attempt, decline};
use crate::instruction::{Instruction, Slot};

pub(super) fn link(l: &mut Linker<'_>, to: Slot) -> Linked {
    Linked::new(coordinate, [l.at(to)])
}

fn coordinate<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, c: &Context<'_, 'p>) -> Option<u64> {
        let Instruction::Coordinate {
            coordinate,
            axis,
            bounds: [low, end],
            ..
        } = *c.instruction(rest)?
        else {
            return None;
        };
        Some(c.threads.position()?.coordinate(coordinate, axis.into()))
            .filter(|value| (low..end).contains(value))
            .map(u64::from)
    }
    attempt((rest, s, c), decline, |own, c| {
        s.give(own.at[0], work(rest, c))
    })
}
