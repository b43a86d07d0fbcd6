//! The instruction that tells a thread where it is.

use super::link::Linker;
use super::{Context, Exit, Linked, Rest, Window, attempt, decline};
use crate::instruction::{Instruction, Slot};
use crate::stop::{Attempt, Declined, decline_unless};

pub(super) fn link(linker: &mut Linker<'_>, to: Slot) -> Linked {
    Linked::new(coordinate, [linker.slot(to)])
}

fn coordinate<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, context: &Context<'_, 'p>) -> Attempt<u64> {
        let Instruction::Coordinate {
            coordinate,
            axis,
            bounds: [low, end],
            ..
        } = *context.instruction(rest)?
        else {
            return Err(Declined);
        };
        let position = context.threads.position().ok_or(Declined)?;
        let value = position.coordinate(coordinate, axis.into());
        decline_unless((low..end).contains(&value))?;
        Ok(value.into())
    }
    attempt((rest, window, context), decline, |linked, context| {
        let [result, ..] = linked.slots;
        window.give(result, Some(work(rest, context)?))
    })
}
