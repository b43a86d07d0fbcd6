//! The accesses of threads that a location's three epochs have no room for. With these, no race is
//! missed.
//!
//! A crowd is emptied by the next plain write, which has been judged against all of it.

use super::shadow::Epoch;

/// Below this many runs, a list is not searched for those that later ones have replaced.
const LEAST_COMPACTED: usize = 16;

/// Accesses that differ only in their threads, which are consecutive. Tasks that do the same work
/// make one run.
#[derive(Clone, Copy)]
struct Run {
    first: Epoch,
    count: u32,
}

impl Run {
    fn epochs(self) -> impl Iterator<Item = Epoch> {
        (0..self.count).map(move |step| self.first.by(self.first.thread + step))
    }
}

/// Accesses of one kind: they all read or all write, with one scope.
#[derive(Clone)]
struct Group {
    /// There is at least one.
    runs: Vec<Run>,
    /// The length of the list at which it is next compacted.
    next_compaction: usize,
    /// The latest thread that all of these were found to happen before.
    seen_by: Option<u32>,
}

impl Group {
    fn kind(&self) -> Epoch {
        self.runs[0].first
    }

    fn push(&mut self, epoch: Epoch) {
        match self.runs.last_mut() {
            Some(last) if last.first.by(last.first.thread + last.count) == epoch => last.count += 1,
            _ => self.runs.push(Run {
                first: epoch,
                count: 1,
            }),
        }
    }

    /// Keeps only each thread's latest access.
    fn compact(&mut self) {
        let mut epochs = Vec::from_iter(self.runs.drain(..).flat_map(Run::epochs));
        epochs.sort_unstable_by_key(|epoch| (epoch.thread, std::cmp::Reverse(epoch.time)));
        epochs.dedup_by_key(|epoch| epoch.thread);
        self.next_compaction = (2 * epochs.len()).max(LEAST_COMPACTED);
        epochs.into_iter().for_each(|epoch| self.push(epoch));
    }
}

#[derive(Clone, Default)]
pub(super) struct Crowd(Vec<Group>);

impl Crowd {
    pub fn add(&mut self, epoch: Epoch) {
        let known = self.0.iter().position(|group| group.kind().is_like(epoch));
        let position = known.unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push(Group {
                runs: Vec::with_capacity(1),
                next_compaction: LEAST_COMPACTED,
                seen_by: None,
            });
            self.0.len() - 1
        });
        let group = &mut self.0[position];
        group.push(epoch);
        group.seen_by = None;
        if group.runs.len() >= group.next_compaction {
            group.compact();
        }
    }

    /// An access that does not happen before `access`, and whose kind conflicts with its.
    pub fn rival_of(&mut self, access: Epoch, is_ordered: impl Fn(Epoch) -> bool) -> Option<Epoch> {
        for group in &mut self.0 {
            if !group.kind().may_conflict_with(access) || group.seen_by == Some(access.thread) {
                continue;
            }
            let mut epochs = group.runs.iter().flat_map(|run| run.epochs());
            if let Some(rival) = epochs.find(|&epoch| !is_ordered(epoch)) {
                return Some(rival);
            }
            group.seen_by = Some(access.thread);
        }
        None
    }
}
