//! The accesses of one step, for a debugger or a trace. It is a check that refuses nothing.

use mliri_semantics::Poison;

use super::{Access, Check, Column};
use crate::stop::{Attempt, Result, decline_unless};

/// Past this many, the rest of one op's accesses are dropped.
const MAX_LOGGED: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct AccessLog {
    /// Present while an observer wants every access.
    accesses: Option<Vec<Access>>,
}

impl AccessLog {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.accesses.is_some()
    }

    pub fn start(&mut self) {
        self.accesses = Some(Vec::new());
    }

    /// The accesses since [`Self::start`].
    pub fn end(&mut self) -> Vec<Access> {
        self.accesses.take().unwrap_or_default()
    }
}

/// An access that continues the one before is joined to it.
#[cold]
fn append(accesses: &mut Vec<Access>, access: &Access) {
    let is_continued = |last: &&mut Access| {
        last.action == access.action
            && last.allocation == access.allocation
            && last.offset + last.size == access.offset
    };
    if let Some(last) = accesses.last_mut().filter(is_continued) {
        last.size += access.size;
    } else if accesses.len() < MAX_LOGGED {
        accesses.push(*access);
    }
}

impl Check for AccessLog {
    type Shadow = ();

    #[inline]
    fn check(&mut self, access: &Access, (): &mut (), _: &[u8]) -> Result<Option<Poison>> {
        if let Some(accesses) = &mut self.accesses {
            append(accesses, access);
        }
        Ok(None)
    }

    #[inline(always)]
    fn admit(&mut self, _: &Access, (): &mut ()) -> Attempt {
        decline_unless(!self.is_on())
    }

    #[inline(always)]
    fn admit_column(&mut self, column: &Column<'_>, (): &mut ()) -> usize {
        if self.is_on() {
            0
        } else {
            column.threads.len()
        }
    }
}
