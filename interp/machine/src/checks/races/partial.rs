//! Synchronisation that orders only some accesses.
//!
//! A *restricted release* gets a number, as an asynchronous operation does, and clocks pass that
//! number on in place of what was released. So nothing pays for it until two accesses conflict. The
//! later one then looks among the restricted releases that it follows.

use mliri_ir::OpId;

use super::RaceDetector;
use super::clock::{FIRST_AGENT, Span, VectorClock};
use super::shadow::Epoch;
use crate::allocation::Kind;
use crate::checks::atomicity::Scope;
use crate::stop::{Result, Stop};

/// The accesses that a restricted release orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Only {
    Reads,
    SharedMemory,
    GlobalMemory,
    AccessesOf(OpId),
}

#[derive(Clone)]
pub(crate) struct RestrictedRelease {
    number: u32,
    only: Only,
    past: VectorClock,
}

impl RestrictedRelease {
    fn orders(&self, earlier: Epoch, memory: Kind) -> bool {
        let applies = match self.only {
            Only::Reads => !earlier.writes(),
            Only::SharedMemory => memory == Kind::Shared,
            Only::GlobalMemory => memory != Kind::Shared,
            Only::AccessesOf(op) => earlier.op() == op,
        };
        applies && self.past.covers(earlier.thread, earlier.time)
    }
}

impl RaceDetector {
    /// A new number for an asynchronous operation, and the clock that covers just that.
    pub(crate) fn new_agent(&mut self) -> Result<(u32, VectorClock)> {
        let agent = FIRST_AGENT + self.agents;
        if agent == u32::MAX {
            return Err(Stop::limit(format!(
                "more than {} asynchronous operations in one kernel",
                self.agents
            )));
        }
        self.agents += 1;
        let mut clock = VectorClock::default();
        clock.add(&[Span::new(agent..agent + 1, u32::MAX)]);
        Ok((agent, clock))
    }

    /// The part of `past` that `only` names. Asynchronous operations that were complete stay so.
    pub(crate) fn restrict(&mut self, past: VectorClock, only: Only) -> Result<VectorClock> {
        if past.is_empty() {
            return Ok(past);
        }
        let (number, mut clock) = self.new_agent()?;
        clock.join(&past.without(Span::new(0..FIRST_AGENT, u32::MAX)));
        self.restricted_releases
            .push(RestrictedRelease { number, only, past });
        Ok(clock)
    }

    /// Whether a restricted release that `clock` covers orders an earlier access to some memory.
    pub(crate) fn orders_in_part(&self, clock: &VectorClock, earlier: Epoch, memory: Kind) -> bool {
        let mut newest_first = self.restricted_releases.iter().rev();
        newest_first
            .any(|release| clock.covers(release.number, 1) && release.orders(earlier, memory))
    }

    /// Whether a lane of the running thread's warp has made this read before they exchanged values.
    /// An exchange orders no write, but a load has its value by then, and MLIR's own lowering of
    /// `gpu.all_reduce` relies on that.
    pub(crate) fn precedes_exchange(&self, earlier: Epoch) -> bool {
        let warp = self.thread_table.domain(self.current.thread, Scope::Warp);
        !earlier.writes()
            && earlier.time <= self.current.last_exchange
            && warp.contains(&earlier.thread)
    }
}
