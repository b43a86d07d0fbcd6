//! Applying the log of lockstep to the clocks of its threads.

use crate::checks::races::clock::VectorClock;
use crate::checks::races::ordering::ThreadClocks;
use crate::checks::races::sync_log::{Entry, Event, SyncLog};
use crate::engine::machine::OpContext;

impl OpContext<'_> {
    /// Gives the locations their histories, and the threads in lockstep their clocks.
    #[inline]
    pub(crate) fn replay_sync_log(&mut self) {
        let sync_log = &self.memory.checks.races.histories.sync_log;
        if sync_log.ended_size + sync_log.running_size > 0 {
            self.replay_entries();
        }
    }

    #[cold]
    fn replay_entries(&mut self) {
        let SyncLog { ended, running, .. } =
            std::mem::take(&mut self.memory.checks.races.histories.sync_log);
        let leader = std::mem::take(&mut self.memory.checks.races.current);
        let block = self.memory.checks.races.block;
        ended.iter().for_each(|entries| drop(self.replay(entries)));
        let mut all_clocks = self
            .replay(&running)
            .into_iter()
            .map(|clocks| ThreadClocks {
                time: leader.time,
                ..clocks
            });
        self.memory.checks.races.current = all_clocks.next().unwrap_or_else(|| leader.clone());
        self.memory.checks.races.block = block;
        let others = self.threads.team().members.iter_mut().skip(1);
        others
            .zip(all_clocks)
            .for_each(|(member, clocks)| member.clocks = clocks);
    }

    /// Gives the points of view that the entries of one block lead to.
    fn replay(&mut self, entries: &[Entry]) -> Vec<ThreadClocks> {
        let threads = entries
            .first()
            .map_or(0..0, |entry| entry.block.first..entry.block.end);
        let mut all_clocks: Vec<_> = threads
            .map(|thread| ThreadClocks::new(thread, 1, VectorClock::default()))
            .collect();
        for &Entry {
            ref event,
            block,
            time,
        } in entries
        {
            self.memory.checks.races.block = block;
            match *event {
                Event::Updates(ref updates) => {
                    let ty = self.program().module().op(updates.op).result(0).ty();
                    for (&thread, &offset) in updates.threads.iter().zip(&updates.offsets) {
                        let clocks = &mut all_clocks[usize::from(thread)];
                        self.memory.checks.races.current = ThreadClocks {
                            time,
                            ..std::mem::take(clocks)
                        };
                        self.synchronise_update(
                            (updates.allocation, offset),
                            updates.width as u64,
                            ty,
                            updates.atomic,
                        );
                        *clocks = std::mem::take(&mut self.memory.checks.races.current);
                    }
                }
                Event::Warps(warps) => {
                    let size = self.program().subgroup_size().lanes();
                    let all = all_clocks.chunks_mut(size as usize).enumerate();
                    for (_, lanes) in all.filter(|(warp, _)| warps >> warp & 1 != 0) {
                        lanes.iter_mut().for_each(|lane| lane.last_exchange = time);
                    }
                }
                Event::Barrier => {
                    let clock = VectorClock::union(
                        all_clocks.iter().map(|clocks| clocks.clock.without(block)),
                    );
                    all_clocks
                        .iter_mut()
                        .for_each(|clocks| clocks.clock = clock.clone());
                }
            }
        }
        all_clocks
    }
}
