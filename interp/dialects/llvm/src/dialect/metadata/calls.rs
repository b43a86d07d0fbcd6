//! The alias scopes and access groups of a call, which hold for every access of its callee.
//!
//! The accesses are collected while the callee runs, and entered in the caller's ledger once it has
//! returned.

use std::sync::Arc;

use mliri_machine::memory::{Access, Action, ByteSet, Kind, Moment, Sight, Watcher, WatcherId};
use mliri_machine::plan::OpView;
use mliri_machine::stop::Result;
use mliri_machine::{Flow, OpContext, Owned};

use super::rules::{Claims, Rules};

#[derive(Clone)]
pub(crate) struct CallClaims(Arc<Claims>);

/// The addresses that a callee accesses, in memory that is not its own.
#[derive(Clone)]
struct Collector {
    start: Moment,
    spares_stack: bool,
    read: ByteSet,
    written: ByteSet,
}

impl Watcher for Collector {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let is_spared = self.spares_stack && access.extent.kind == Kind::Stack;
        if is_spared || access.is_constant || self.start.precedes(&access.extent) {
            return Ok(());
        }
        let address = access.pointer.address();
        match access.action {
            Action::Read => self.read.insert(address..address + access.size, access.op),
            Action::Write => self
                .written
                .insert(address..address + access.size, access.op),
            Action::Free => {}
        }
        Ok(())
    }
}

impl CallClaims {
    pub fn of(call: OpView<'_>) -> Option<Self> {
        let claims = Rules::binding(*call, call.program())?
            .claims
            .get(&call.id())?;
        Some(Self(Arc::new(claims.clone())))
    }

    /// Watches the call that the running op is about to make.
    pub fn watch(&self, cx: &mut OpContext<'_>) {
        let sights = if self.0.may_clash_off_stack {
            vec![Sight::AllMemory]
        } else {
            let objects = cx.owned().iter().filter_map(|owned| match owned {
                Owned::Allocation(id) => Some(Sight::Allocation(*id)),
                _ => None,
            });
            objects.collect()
        };
        let collector = Collector {
            start: cx.memory.now(),
            spares_stack: self.0.spares_stack,
            read: ByteSet::default(),
            written: ByteSet::default(),
        };
        let watch = |sight| cx.memory.watch_thread(sight, collector.clone());
        let watchers = Vec::from_iter(sights.into_iter().map(watch));
        // If the call unwinds, they end with the caller.
        cx.adopt(watchers.iter().copied().map(Owned::Watcher));
        let claims = self.clone();
        cx.then(move |cx, results| {
            claims.enter(cx, &watchers)?;
            Ok(Flow::Next(results))
        });
    }

    fn enter(&self, cx: &mut OpContext<'_>, watchers: &[WatcherId]) -> Result<()> {
        cx.disown(|owned| matches!(owned, Owned::Watcher(id) if watchers.contains(id)));
        let mut accesses = Vec::new();
        for &id in watchers.iter().rev() {
            if let Some(collector) = cx.memory.watcher_mut::<Collector>(id) {
                accesses.extend(collector.read.ranges().map(|it| (it, Action::Read)));
                accesses.extend(collector.written.ranges().map(|it| (it, Action::Write)));
            }
            cx.memory.unwatch(id);
        }
        for (addresses, action) in accesses {
            self.0.enter(cx, addresses, action)?;
        }
        Ok(())
    }
}
