//! What threads need of memory: turning the race detector on and off, and taking over the accesses
//! that a copy of the machine has made on another core.

use std::ops::Range;

use super::Memory;
use crate::checks::races::AllowanceRule;
use crate::checks::races::shadow::{Epoch, Excerpt, Shadow};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::AllocationId;

/// See [`Memory::fingerprint`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint {
    next_wide_address: u64,
    next_narrow_address: u64,
    used: u64,
    /// How many watchers, tags and invariants there have been.
    promises: u64,
}

/// The race detector's shadows, out of their allocations.
pub(crate) struct RaceShadows(Vec<(AllocationId, Box<Shadow>)>);

impl RaceShadows {
    pub fn excerpts(&self) -> Vec<Excerpt> {
        self.0
            .iter()
            .map(|(id, shadow)| shadow.excerpt(*id))
            .collect()
    }
}

impl Memory {
    pub(crate) fn start_detecting_races(&mut self, rule: AllowanceRule, is_strict: bool) {
        self.checks.races.turn_on(rule, is_strict);
        self.refresh_key_bits();
    }

    /// The running thread is the only one, and `time` is later than any so far.
    pub(crate) fn stop_detecting_races(&mut self, time: u32) {
        self.take_race_shadows();
        self.checks.races.turn_off(time);
        self.refresh_key_bits();
    }

    pub(crate) fn take_race_shadows(&mut self) -> RaceShadows {
        let entries = self.table[..self.checks.races.shadowed_entries].iter_mut();
        let shadows = entries.filter_map(|entry| Some((entry.id, entry.shadows.races.take()?)));
        RaceShadows(shadows.collect())
    }

    /// No allocation has ended since [`Self::take_race_shadows`].
    pub(crate) fn restore_race_shadows(&mut self, shadows: RaceShadows) {
        for (id, shadow) in shadows.0 {
            self.table[id.index()].shadows.races = Some(shadow);
        }
    }

    /// The accesses to an allocation that the race detector remembers.
    pub(crate) fn epochs_of(&self, id: AllocationId) -> impl Iterator<Item = Epoch> {
        let shadow = self.table[id.index()].shadows.races.as_deref();
        shadow.into_iter().flat_map(Shadow::all_epochs)
    }

    /// Whether any live allocation has been accessed atomically.
    pub(crate) fn has_atomics(&self) -> bool {
        let entries = self.table[..self.checks.races.shadowed_entries].iter();
        let mut shadows = entries.filter_map(|entry| entry.shadows.races.as_deref());
        shadows.any(Shadow::has_atomics)
    }

    /// Changes when memory other than shared memory is allocated or freed, or a promise is watched.
    /// `None` while any watcher is there.
    pub(crate) fn fingerprint(&self) -> Option<Fingerprint> {
        let checks = &self.checks;
        (!self.has_watchers()).then(|| Fingerprint {
            next_wide_address: self.wide.unused().start,
            next_narrow_address: self.narrow.unused().start,
            used: self.used,
            promises: checks.watchers.issued + checks.promises.issued + checks.invariants.issued,
        })
    }

    /// Takes over the accesses of a copy of this memory, and the bytes that they wrote. It declines
    /// if they conflict with earlier ones. The numbers of the copy's agents go up by `agents`.
    pub(crate) fn take_over(&mut self, copy: &Self, accesses: &[Excerpt], agents: u32) -> Attempt {
        for excerpt in accesses {
            decline_unless(self.race_shadow(excerpt.allocation)?.admits(excerpt))?;
        }
        for excerpt in accesses {
            self.race_shadow(excerpt.allocation)?
                .absorb(excerpt, agents);
            for range in excerpt.written() {
                self.adopt(excerpt.allocation, range, copy);
            }
        }
        Ok(())
    }

    fn race_shadow(&mut self, id: AllocationId) -> Attempt<&mut Shadow> {
        let entry = self.table.get_mut(id.index()).ok_or(Declined)?;
        decline_unless(entry.is(id))?;
        let shadow = &mut entry.shadows.races;
        Ok(self.checks.races.shadow_in(shadow, id, entry.extent.size))
    }

    /// Takes bytes from the same allocation in a copy of this memory.
    fn adopt(&mut self, id: AllocationId, range: Range<usize>, copy: &Self) {
        let target = &mut self.table[id.index()];
        let source = &copy.table[id.index()];
        let copied = target.copy_from(range.start, source, range.clone());
        if let Err(stop) = copied.and_then(|()| target.copy_types(source, range)) {
            self.make_unavailable(id, stop);
        }
    }
}
