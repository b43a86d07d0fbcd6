//! Loads that race, which is a fault only if their value is used.
//!
//! A load that comes after the store gives poison. One that came before it has already given its
//! bytes, so it becomes a *suspect*. A kernel that has suspects is run again, and there they give
//! poison too.

use std::collections::BTreeMap;

use mliri_ir::OpId;
use mliri_semantics::{Cause, Poison};

use super::RaceDetector;
use super::shadow::Epoch;
use crate::allocation::{Action, Extent, Kind};
use crate::checks::Access;
use crate::stop::{Result, Stop};

/// By the load, its thread and the address: the load's epoch, and the store that races with it.
pub(crate) type Suspects = BTreeMap<(OpId, u32, u64), (Epoch, Access)>;

impl RaceDetector {
    /// What the load gives. If that is used, `race` is reported.
    pub(crate) fn poison_for(&mut self, load: OpId, race: Stop) -> Poison {
        self.racing_loads.insert(load, race);
        Poison {
            cause: Cause::RacingLoad,
            op: load.0,
        }
    }

    pub(super) fn suspect(&mut self, load: Epoch, store: &Access, offset: usize) {
        let address = store.extent.base + offset as u64;
        self.suspects
            .insert((load.op(), load.thread, address), (load, *store));
    }

    /// In a second run, the poison of a load that was a suspect in the first.
    #[cold]
    pub(super) fn foresee_race(&mut self, access: &Access) -> Option<Poison> {
        if access.action != Action::Read {
            return None;
        }
        let start = access.extent.base + access.offset;
        let key = |address| (access.op, access.accessor.thread, address);
        let mut suspects = self.foreseen.range(key(start)..key(start + access.size));
        let (&(_, _, address), &(load, store)) = suspects.next()?;
        let race = self.race(&store, load, (address - store.extent.base) as usize);
        Some(self.poison_for(access.op, race))
    }

    #[inline]
    pub(crate) fn has_racing_loads(&self) -> bool {
        !self.racing_loads.is_empty()
    }

    /// A kernel uses a value by storing it where it outlasts the block.
    #[cold]
    pub(crate) fn check_stored(&self, poison: Option<Poison>, target: &Extent) -> Result<()> {
        let outlasts_block = target.kind != Kind::Shared && !self.exempts(false, target);
        let is_racy = poison.is_some_and(|poison| poison.cause == Cause::RacingLoad);
        if is_racy && outlasts_block && self.private_from.is_some() {
            return Err(Stop::not_defined("the stored value", poison));
        }
        Ok(())
    }

    /// The race, if `stop` is a use of what a racing load gave.
    pub(crate) fn race_behind(&self, stop: &Stop) -> Option<Stop> {
        let poison = stop
            .origin()
            .filter(|poison| poison.cause == Cause::RacingLoad)?;
        let race = self.racing_loads.get(&OpId(poison.op))?.clone();
        Some(race.with_note(stop.op(), "the value is used here"))
    }
}
