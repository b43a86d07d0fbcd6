//! The checks of `memory_effects`, `nofree` and `nosync` on a function or a call.

use mliri_ir::OpId;
use mliri_machine::memory::{Access, Action, ByteSet, Effect, Kind, Moment, Watcher};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{AllocationId, Pointer, Tag};
use mliri_semantics::{Cause, Poison};
use rustc_hash::{FxHashMap, FxHashSet};

use super::contract::{Effects, Flags, Rights};
use super::parameters::offsets;

/// The report of an access to `place` that the effects do not allow.
#[cold]
pub(super) fn excluded(access: &Access, place: &str, promiser: OpId) -> Stop {
    let noun = access.action.noun();
    let message = format!("a {noun} of {place}, in a call whose `memory_effects` exclude that");
    let stop = Stop::ub(Ub::Attribute, message).with_note(promiser, "they are promised here");
    access.extent.explain(stop)
}

/// The rules for the accesses that are based on no argument. Those that are have the promise of
/// their argument.
#[derive(Clone)]
pub(super) struct OtherMemory {
    pub effects: Effects,
    /// The tags of the pointers that are based on an argument.
    pub argument_tags: FxHashSet<Tag>,
    /// The allocations that pointers inside aggregate arguments point into. LangRef does not say
    /// whether those are argument memory, so either set of rights will do.
    pub reached_by_aggregates: Vec<AllocationId>,
    /// The bytes that the call has written, where it may write and not read.
    pub written: FxHashMap<AllocationId, ByteSet>,
}

impl OtherMemory {
    fn rights_for(&self, access: &Access) -> Rights {
        if access.is_constant || self.argument_tags.contains(&access.pointer.tag()) {
            return Rights::ALL;
        }
        let mut rights = self.effects.other;
        if access.pointer.is_guessed() || self.reached_by_aggregates.contains(&access.allocation) {
            rights |= self.effects.arguments;
        }
        if access.extent.kind == Kind::External {
            rights |= self.effects.runtime;
        }
        rights
    }
}

/// Watches what the thread does during one call.
#[derive(Clone)]
pub(super) struct CallWatcher {
    /// The function or the call that has the attributes.
    pub promiser: OpId,
    /// Those of `nofree` and `nosync` that are in doubt.
    pub flags: Flags,
    pub may_print: bool,
    pub other_memory: Option<OtherMemory>,
    /// Memory that is allocated after this is the call's own, and it may do anything there.
    pub start: Moment,
}

impl CallWatcher {
    fn breach(&self, message: &str) -> Result<()> {
        Err(Stop::ub(Ub::Attribute, message).with_note(self.promiser, "that is promised here"))
    }
}

impl Watcher for CallWatcher {
    /// LangRef, `memory(...)`.
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let is_own = self.start.precedes(&access.extent);
        let Some(memory) = self.other_memory.as_mut().filter(|_| !is_own) else {
            return Ok(());
        };
        let rights = memory.rights_for(access);
        if !rights.allow(access.action) {
            return Err(excluded(
                access,
                "memory that is no argument's",
                self.promiser,
            ));
        }
        if access.action == Action::Write && memory.effects.other == Rights::WRITE {
            let written = memory.written.entry(access.allocation).or_default();
            written.insert(offsets(access), access.op);
        }
        Ok(())
    }

    fn poison_for(&self, read: &Access) -> Option<Poison> {
        let memory = self.other_memory.as_ref()?;
        let written = memory.written.get(&read.allocation);
        let is_poison = memory.effects.other == Rights::WRITE
            && memory.rights_for(read) == Rights::WRITE
            && !self.start.precedes(&read.extent)
            && !written.is_some_and(|written| written.covers(&offsets(read)));
        is_poison.then_some(Poison {
            cause: Cause::WriteOnly,
            op: self.promiser.0,
        })
    }

    fn check_effect(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Output if !self.may_print => {
                self.breach("the program prints, in a call whose `memory_effects` exclude that")
            }
            Effect::Free(extent)
                if self.flags.contains(Flags::NOFREE) && !self.start.precedes(&extent) =>
            {
                self.breach("a `nofree` call frees memory that was allocated before it")
            }
            Effect::Synchronisation if self.flags.contains(Flags::NOSYNC) => {
                self.breach("a `nosync` call synchronises with other threads")
            }
            _ => Ok(()),
        }
    }

    fn note_tag(&mut self, source: Pointer, tagged: Pointer) {
        if let Some(OtherMemory { argument_tags, .. }) = &mut self.other_memory {
            if argument_tags.contains(&source.tag()) {
                argument_tags.insert(tagged.tag());
            } else {
                argument_tags.remove(&tagged.tag());
            }
        }
    }
}
