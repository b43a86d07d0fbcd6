//! What one call of a function has accessed, for rules that keep some of its ops apart from others,
//! as LLVM's alias scopes do.
//!
//! A [`Ledger`] has numbered sets of addresses. An access has a [`Claim`], which says the sets that
//! it enters and those that it must not touch. The dialect clears a set where its rule begins anew.

use std::ops::Range;

use mliri_ir::OpId;

use super::Memory;
use crate::allocation::ranges::{ByteSet, Run};
use crate::value::Value;

/// Names the ledger of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LedgerId(u32);

/// How an op's access bears on a ledger. The numbers are those of sets.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub entered: Vec<u32>,
    pub rivals: Vec<u32>,
}

/// An access touches a set that it must not.
#[derive(Clone, Copy, Debug)]
pub struct Clash {
    pub set: u32,
    pub earlier: Run,
}

#[derive(Clone, Default)]
pub struct Ledger {
    /// A set past the end of this list is empty.
    sets: Vec<ByteSet>,
    /// Values that a rule compares with later ones, by number, with the ops that saw them.
    values: Vec<Option<(OpId, Value)>>,
}

impl Ledger {
    #[inline]
    pub fn set(&self, number: u32) -> Option<&ByteSet> {
        self.sets.get(number as usize)
    }

    #[inline]
    pub fn set_mut(&mut self, number: u32) -> &mut ByteSet {
        element_mut(&mut self.sets, number)
    }

    pub fn value_mut(&mut self, number: u32) -> &mut Option<(OpId, Value)> {
        element_mut(&mut self.values, number)
    }

    /// Enters an access to these addresses, unless it clashes with an earlier one.
    #[inline]
    pub fn enter(&mut self, claim: &Claim, addresses: Range<u64>, op: OpId) -> Result<(), Clash> {
        for &set in &claim.rivals {
            if let Some(earlier) = self.set(set).and_then(|set| set.overlapping(&addresses)) {
                return Err(Clash { set, earlier });
            }
        }
        for &set in &claim.entered {
            self.set_mut(set).insert(addresses.clone(), op);
        }
        Ok(())
    }
}

#[inline]
fn element_mut<T: Default>(list: &mut Vec<T>, number: u32) -> &mut T {
    let index = number as usize;
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

#[derive(Clone, Default)]
pub(super) struct Ledgers {
    all: Vec<Ledger>,
    unused: Vec<LedgerId>,
}

impl Memory {
    pub(crate) fn open_ledger(&mut self) -> LedgerId {
        let ledgers = &mut self.ledgers;
        ledgers.unused.pop().unwrap_or_else(|| {
            ledgers.all.push(Ledger::default());
            LedgerId(ledgers.all.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn ledger(&mut self, id: LedgerId) -> &mut Ledger {
        &mut self.ledgers.all[id.0 as usize]
    }

    pub(crate) fn close_ledger(&mut self, id: LedgerId) {
        let ledger = self.ledger(id);
        ledger.sets.clear();
        ledger.values.clear();
        self.ledgers.unused.push(id);
    }
}
