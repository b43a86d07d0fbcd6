//! The barrier of a cluster, at which a thread first arrives and later waits.

use super::waiting::{Signal, Wait};
use crate::checks::races::clock::VectorClock;
use crate::engine::machine::{Flow, OpContext, Step};
use crate::stop::{Divergence, Fault, Result};

#[derive(Clone, Default)]
pub(super) struct ClusterBarrier {
    phase: u64,
    /// Of the threads that have not ended.
    arrived: u32,
    past: VectorClock,
    /// Of the last phase. No later one can end before each thread has waited for that.
    completed: VectorClock,
}

impl ClusterBarrier {
    #[inline]
    pub fn is_under_way(&self) -> bool {
        self.arrived > 0
    }
}

/// The phase in which a thread has arrived, until it waits.
#[derive(Clone, Default)]
struct Arrived(Option<u64>);

impl OpContext<'_> {
    fn cluster_signal(&self) -> Signal {
        Signal::named("the cluster's barrier", self.threads.running.team.into())
    }

    /// Without `releases` it orders only what a fence has.
    pub fn cluster_arrive(&mut self, releases: bool) -> Result<()> {
        self.require_grid()?;
        let phase = self.threads.team().cluster.barrier.phase;
        if self.thread_state::<Arrived>().0.replace(phase).is_some() {
            return Err(Fault::Divergence(Divergence::ArrivedTwice).into());
        }
        let past = if releases {
            self.release()
        } else {
            self.fenced()
        };
        let barrier = &mut self.threads.team().cluster.barrier;
        barrier.past.join(&past);
        barrier.arrived += 1;
        self.check_cluster_barrier();
        Ok(())
    }

    /// Threads that have ended are not waited for.
    pub fn cluster_wait(&mut self) -> Step {
        self.require_grid()?;
        let phase = self
            .thread_state::<Arrived>()
            .0
            .take()
            .ok_or(Fault::WaitWithoutArrival)?;
        let awaited = |cx: &mut OpContext<'_>| {
            format!(
                "{} more threads at the cluster's barrier",
                cx.absent_from_cluster_barrier()
            )
        };
        self.wait_until(
            Wait::new(self.cluster_signal(), awaited).at_barrier(),
            move |cx, _| {
                let barrier = &cx.threads.team().cluster.barrier;
                let Some(past) = (barrier.phase > phase).then(|| barrier.completed.clone()) else {
                    return Ok(None);
                };
                cx.acquire(&past);
                Flow::done().map(Some)
            },
        )
    }

    fn absent_from_cluster_barrier(&mut self) -> u32 {
        let cluster = &self.threads.team().cluster;
        cluster
            .blocks
            .iter()
            .map(|block| block.live)
            .sum::<u32>()
            .saturating_sub(cluster.barrier.arrived)
    }

    fn check_cluster_barrier(&mut self) {
        if self.absent_from_cluster_barrier() == 0 {
            let barrier = &mut self.threads.team().cluster.barrier;
            *barrier = ClusterBarrier {
                phase: barrier.phase + 1,
                completed: std::mem::take(&mut barrier.past),
                ..ClusterBarrier::default()
            };
            self.wake_all(self.cluster_signal());
        }
    }

    /// The running thread is about to end, and its block no longer counts it.
    pub(super) fn excuse_from_cluster_barrier(&mut self) {
        let arrived_in = self.thread_state::<Arrived>().0;
        let barrier = &mut self.threads.team().cluster.barrier;
        barrier.arrived -= u32::from(arrived_in == Some(barrier.phase));
        self.check_cluster_barrier();
    }
}
