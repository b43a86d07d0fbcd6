//! The instruction that tells a thread where it is.

use super::link::Linker;
use super::{Context, Exit, Linked, Rest, Window, attempt, decline};
use crate::instruction::{Instruction, Slot};

pub(super) fn link(linker: &mut Linker<'_>, to: Slot) -> Linked {
    Linked::new(coordinate, [linker.slot(to)])
}

fn coordinate<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, context: &Context<'_, 'p>) -> Option<u64> {
        let Instruction::Coordinate {
            coordinate,
            axis,
            bounds: [low, end],
            ..
        } = *context.instruction(rest)?
        else {
            return None;
        };
        Some(
            context
                .threads
                .position()?
                .coordinate(coordinate, axis.into()),
        )
        .filter(|value| (low..end).contains(value))
        .map(u64::from)
    }
    attempt((rest, window, context), decline, |linked, context| {
        let [result, ..] = linked.slots;
        window.give(result, work(rest, context))
    })
}
