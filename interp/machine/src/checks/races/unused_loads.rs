//! Loads that race, which is a fault only if their value is used.
//!
//! A load that comes after the store gives poison. One that came before it has already given its
//! bytes, so it becomes a *suspect*. A kernel or a program that has suspects is run again, and
//! there they give poison too.
//!
//! A value that breaks a hint to the compiler waits for its use in the same way.

use std::collections::BTreeMap;

use mliri_ir::OpId;
use mliri_semantics::{Cause, Poison};

use super::RaceDetector;
use super::shadow::Epoch;
use crate::allocation::{Action, Extent, Kind};
use crate::checks::Access;
use crate::stop::{Result, Stop};

/// What finds a load again in a second run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Suspect {
    op: OpId,
    thread: u32,
    /// Absent on the grid, where a thread's times depend on whether it runs in lockstep.
    time: Option<u32>,
    address: u64,
}

/// For each, the load's epoch and the store that races with it.
pub(crate) type Suspects = BTreeMap<Suspect, (Epoch, Access)>;

#[derive(Clone, Default)]
pub(crate) struct AllSuspects {
    pub of_kernel: Suspects,
    pub of_cpu: Suspects,
    /// In a second run, those of the first.
    pub foreseen: Suspects,
}

fn defers_a_fault(poison: &Poison) -> bool {
    matches!(poison.cause, Cause::RacingLoad | Cause::BrokenHint)
}

impl RaceDetector {
    /// What the load gives. If that is used, `race` is reported.
    pub(crate) fn poison_for(&mut self, load: OpId, race: Stop) -> Poison {
        self.defer(load, Cause::RacingLoad, race)
    }

    /// Poison from `op`, a use of which is reported as `fault`.
    pub(crate) fn defer(&mut self, op: OpId, cause: Cause, fault: Stop) -> Poison {
        self.racing_loads.insert(op, fault);
        Poison { cause, op: op.0 }
    }

    pub(super) fn suspect(&mut self, load: Epoch, store: &Access, offset: usize) {
        let suspect = self.suspect_at(load, store.extent.base + offset as u64);
        if self.private_from.is_some() {
            self.suspects.of_kernel.insert(suspect, (load, *store));
        } else if self.suspects.foreseen.remove(&suspect).is_none() {
            // A second run forgets the suspect here, since its thread may yet acquire the store.
            self.suspects.of_cpu.insert(suspect, (load, *store));
        }
    }

    fn suspect_at(&self, load: Epoch, address: u64) -> Suspect {
        Suspect {
            op: load.op(),
            thread: load.thread,
            time: self.private_from.is_none().then_some(load.time),
            address,
        }
    }

    /// It grows whenever the running kernel gives a reason to run it again.
    pub(crate) fn count_doubts(&self) -> usize {
        self.suspects.of_kernel.len() + self.forgetting.doubted.len()
    }

    /// In a second run, the poison of a load that was a suspect in the first.
    #[cold]
    pub(super) fn foresee_race(&mut self, access: &Access) -> Option<Poison> {
        if access.action != Action::Read {
            return None;
        }
        let start = access.extent.base + access.offset;
        let key = |address| self.suspect_at(self.epoch(access), address);
        let mut suspects = self
            .suspects
            .foreseen
            .range(key(start)..key(start + access.size));
        let (&Suspect { address, .. }, &(load, store)) = suspects.next()?;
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
        let is_faulty = poison.as_ref().is_some_and(defers_a_fault);
        if is_faulty && outlasts_block && self.private_from.is_some() {
            return Err(Stop::not_defined("the stored value", poison));
        }
        Ok(())
    }

    /// The fault that was deferred, if `stop` is a use of its poison.
    pub(crate) fn race_behind(&self, stop: &Stop) -> Option<Stop> {
        let poison = stop.origin().filter(defers_a_fault)?;
        let race = self.racing_loads.get(&OpId(poison.op))?.clone();
        Some(race.with_note(stop.op(), "the value is used here"))
    }
}
