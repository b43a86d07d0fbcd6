//! The rules that span many accesses. Each is a [`Check`]: it sees an [`Access`] that is in bounds,
//! and may refuse it.

mod access;
pub mod atomicity;
pub mod invariants;
pub mod log;
pub mod promises;
pub mod races;
pub mod watchers;

use mliri_semantics::Poison;

pub(crate) use self::access::Column;
pub use self::access::{Access, Accessor};
use self::invariants::{InvariantBytes, Invariants};
use self::log::AccessLog;
use self::promises::Promises;
use self::races::RaceDetector;
use self::watchers::Watchers;
use crate::allocation::ShadowState;
use crate::stop::{Attempt, Result};
use crate::value::Tag;

/// A rule about accesses. Only [`Self::check`] finds faults. The other two functions are for fast
/// paths, and let through just the accesses that are plainly fine.
pub(crate) trait Check {
    /// What the check keeps in each allocation. It ends with the allocation.
    type Shadow;

    /// Judges an access exactly, and records it. `contents` are the allocation's bytes before the
    /// access. Gives the poison that a read yields in place of those bytes, if it does.
    fn check(
        &mut self,
        access: &Access,
        shadow: &mut Self::Shadow,
        contents: &[u8],
    ) -> Result<Option<Poison>>;

    /// Records an access that is plainly fine, and declines any other. An access that was admitted
    /// may still be shown to [`Self::check`], which must then let it pass.
    fn admit(&mut self, access: &Access, shadow: &mut Self::Shadow) -> Attempt;

    /// As [`Self::admit`] for each access of a column in turn. Gives how many it has admitted.
    fn admit_column(&mut self, column: &Column<'_>, shadow: &mut Self::Shadow) -> usize;
}

/// Every check, in the order in which they see an access.
#[derive(Clone, Default)]
pub(crate) struct Checks {
    pub log: AccessLog,
    /// The fast paths never ask this or the next, since an access that concerns one matches no key.
    pub promises: Promises,
    pub invariants: Invariants,
    pub watchers: Watchers,
    pub races: RaceDetector,
    pub reader: Reader,
}

/// Whose accesses the checks are being shown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Reader {
    #[default]
    Program,
    /// The run must not notice a debugger, so only the log sees its accesses.
    Debugger,
}

/// What the checks keep in one allocation.
#[derive(Clone, Default)]
pub(crate) struct Shadows {
    /// The promises that restrict other pointers to the allocation than their own, oldest first.
    pub exclusive: Vec<Tag>,
    pub invariant: InvariantBytes,
    pub watchers: <Watchers as Check>::Shadow,
    pub races: <RaceDetector as Check>::Shadow,
}

impl Shadows {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.is_watched() && !self.are_writes_watched() && self.races.is_none()
    }
}

impl ShadowState for Shadows {
    #[inline(always)]
    fn is_watched(&self) -> bool {
        !self.watchers.is_empty() || !self.exclusive.is_empty()
    }

    #[inline(always)]
    fn are_writes_watched(&self) -> bool {
        !self.invariant.is_empty()
    }
}

impl Checks {
    /// Whether some check wants the accesses to every allocation.
    #[inline]
    pub fn see_all_memory(&self) -> bool {
        self.races.is_on() || self.log.is_on() || self.watchers.see_all_memory()
    }

    /// Whether no check but the race detector wants the accesses to an allocation.
    #[inline(always)]
    pub fn leave_to_race_detector(&self, shadows: &Shadows) -> bool {
        !self.log.is_on() && self.watchers.ignore(&shadows.watchers)
    }
}

impl Check for Checks {
    type Shadow = Shadows;

    #[inline]
    fn check(
        &mut self,
        access: &Access,
        shadows: &mut Shadows,
        contents: &[u8],
    ) -> Result<Option<Poison>> {
        self.log.check(access, &mut (), contents)?;
        if self.reader == Reader::Debugger {
            return Ok(None);
        }
        let mut watched = None;
        if access.pointer.tag() != Tag::NONE || !shadows.exclusive.is_empty() {
            watched = self.promises.check(access, &shadows.exclusive)?;
        }
        watched = watched.or(self
            .watchers
            .check(access, &mut shadows.watchers, contents)?);
        if shadows.are_writes_watched() {
            self.invariants.note(access, &shadows.invariant, contents);
        }
        if !self.races.is_on() {
            return Ok(watched);
        }
        let raced = self.races.check(access, &mut shadows.races, contents)?;
        Ok(watched.or(raced))
    }

    #[inline(always)]
    fn admit(&mut self, access: &Access, shadows: &mut Shadows) -> Attempt {
        self.log.admit(access, &mut ())?;
        self.watchers.admit(access, &mut shadows.watchers)?;
        self.races.admit(access, &mut shadows.races)
    }

    #[inline(always)]
    fn admit_column(&mut self, column: &Column<'_>, shadows: &mut Shadows) -> usize {
        // These two admit all of a column or none of it.
        if self.log.admit_column(column, &mut ()) == 0
            || self.watchers.admit_column(column, &mut shadows.watchers) == 0
        {
            return 0;
        }
        self.races.admit_column(column, &mut shadows.races)
    }
}
