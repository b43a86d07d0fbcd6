//! Vectors that have no slots, and ops on vectors that have no instructions, in loops that run as
//! lanes. A mask must depend on the counters alone, so that each piece of a loop knows it.

mod accesses;
mod moves;
mod reductions;

use mliri_machine::lanes::{Tile, Tracer};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, decline_unless};

use super::masking::EnclosingMask;

pub(super) fn register(ops: &mut Ops) {
    accesses::register(ops);
    moves::register(ops);
    reductions::register(ops);
}

/// Whether each lane of a mask is set.
fn bits_of(mask: &Tile) -> Attempt<Vec<bool>> {
    mask.lanes
        .iter()
        .map(|bit| Ok(bit.literal()? != 0))
        .collect()
}

impl EnclosingMask {
    /// It is `None` if there is no mask. A passthru declines.
    fn trace(&self, t: &mut Tracer<'_, '_>) -> Attempt<Option<Vec<bool>>> {
        decline_unless(self.passthru.is_none())?;
        let Some(mask) = self.mask else {
            return Ok(None);
        };
        let mask = t.value(mask)?;
        bits_of(&t.tile_of(&mask)?).map(Some)
    }
}
