//! The address of an element of a memref, from its indices.

use mliri_semantics::Word;

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, Window, attempt, decline};
use crate::instruction::{Slot, memref_slot, starts_of_rows};
use crate::stop::{Declined, decline_unless};
use crate::value::provenance;

/// Its slots are the result, the memref and the indices.
pub(super) fn link(
    linker: &mut Linker<'_>,
    [to, memref]: [Slot; 2],
    indices: &[Slot],
    size: u16,
    count: u8,
) -> Linked {
    macro_rules! by_rank {
        ($($rank:literal)*) => { [$([element::<$rank, false> as Handler, element::<$rank, true>]),*] };
    }
    let run = by_rank!(0 1 2 3 4 5 6)[indices.len()][usize::from(count > 1)];
    let memref = linker.lanes(memref, (memref_slot::SIZES + 2 * indices.len()) as u8);
    let slots = [linker.slot(to), memref]
        .into_iter()
        .chain(indices.iter().map(|&slot| linker.slot(slot)));
    Linked::of_many(run, slots, [size.into(), count.into()])
}

/// It declines if the offset of any element could overflow.
fn element<'a, 'p, const RANK: usize, const IS_ROW: bool>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, memref, ..] = linked.slots;
        let [element_size, row_length] = linked.parameters;
        let field = |position: usize| window.get((memref, position as u8));
        let base = field(memref_slot::BASE);
        let offset = field(memref_slot::OFFSET);
        decline_unless((base.meta | offset.meta) & provenance::NOT_DEFINED == 0)?;
        let mut position = offset.bits;
        for axis in 0..RANK {
            let [extent, stride] =
                [axis, RANK + axis].map(|at| field(memref_slot::SIZES + at).bits);
            let count = if IS_ROW && axis + 1 == RANK {
                row_length
            } else {
                1
            };
            let extent = starts_of_rows(extent, stride, count).ok_or(Declined)?;
            let index = window.defined(linked.nth(2 + axis))?;
            decline_unless(index < extent)?;
            position = position.wrapping_add(index.wrapping_mul(stride));
        }
        window.set(
            result,
            Word {
                bits: base
                    .bits
                    .wrapping_add(position.wrapping_mul(element_size.into())),
                ..base
            },
        );
        Ok(())
    })
}
