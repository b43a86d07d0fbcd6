//! Applying the ledger of lockstep to the clocks of its threads.

use crate::checks::races::clock::{Clock, Span};
use crate::checks::races::ledger::{Entry, Event, Ledger};
use crate::checks::races::ordering::Vantage;
use crate::engine::machine::Machine;

impl Machine<'_> {
    /// Gives the locations their histories, and the threads in lockstep their clocks.
    #[inline]
    pub fn settle_ledger(&mut self) {
        let ledger = &self.memory.races.histories.ledger;
        if ledger.ended_size + ledger.running_size > 0 {
            self.settle_entries();
        }
    }

    #[cold]
    fn settle_entries(&mut self) {
        let Ledger { ended, running, .. } = std::mem::take(&mut self.memory.races.histories.ledger);
        let own = std::mem::take(&mut self.memory.races.own);
        let block = self.memory.races.block;
        ended.iter().for_each(|entries| drop(self.replay(entries)));
        let mut vantages = self.replay(&running).into_iter().map(|vantage| Vantage {
            time: own.time,
            ..vantage
        });
        self.memory.races.own = vantages.next().unwrap_or_else(|| own.clone());
        self.memory.races.block = block;
        let others = self.threads.team().members.iter_mut().skip(1);
        others
            .zip(vantages)
            .for_each(|(member, vantage)| member.vantage = vantage);
    }

    /// Gives the points of view that the entries of one block lead to.
    fn replay(&mut self, entries: &[Entry]) -> Vec<Vantage> {
        let threads = entries
            .first()
            .map_or(0..0, |entry| entry.block.first..entry.block.end);
        let mut vantages: Vec<_> = threads
            .map(|thread| Vantage::new(thread, 1, Clock::default()))
            .collect();
        for &Entry {
            ref event,
            block,
            time,
        } in entries
        {
            self.memory.races.block = block;
            match *event {
                Event::Updates(ref updates) => {
                    let ty = self.program().module().op(updates.op).result(0).ty();
                    for (&thread, &offset) in updates.threads.iter().zip(&updates.offsets) {
                        let vantage = &mut vantages[usize::from(thread)];
                        self.memory.races.own = Vantage {
                            time,
                            ..std::mem::take(vantage)
                        };
                        self.synchronise_update(
                            (updates.allocation, offset),
                            updates.width as u64,
                            ty,
                            updates.atomic,
                        );
                        *vantage = std::mem::take(&mut self.memory.races.own);
                    }
                }
                Event::Warps(warps) => {
                    let size = self.program().subgroup_size().lanes();
                    let all = vantages.chunks_mut(size as usize).enumerate();
                    for (_, lanes) in all.filter(|(warp, _)| warps >> warp & 1 != 0) {
                        let mut clock = Clock::union(lanes.iter().map(|lane| lane.clock.clone()));
                        clock.add(&[Span::new(lanes[0].thread..lanes[0].thread + size, time)]);
                        lanes.iter_mut().for_each(|lane| lane.clock = clock.clone());
                    }
                }
                Event::Barrier => {
                    let clock =
                        Clock::union(vantages.iter().map(|vantage| vantage.clock.without(block)));
                    vantages
                        .iter_mut()
                        .for_each(|vantage| vantage.clock = clock.clone());
                }
            }
        }
        vantages
    }
}
