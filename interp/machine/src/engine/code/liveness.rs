//! Where values are live: to let a block's argument share the slot of what is passed to it, and to
//! move a tensor at its last use.

use mliri_ir::{Op, OpId, Value};
use smallvec::SmallVec;

use super::outline::{IdMap, Interval, Outline, defining_block};
use crate::engine::program::Program;
use crate::stop::{Attempt, decline_unless};

/// Sorted and apart.
pub(super) type LiveRange = SmallVec<[Interval; 2]>;

/// Work allowed for each op and block. Past it the answers are cautious, so that decoding stays
/// linear.
const WORK_PER_POINT: usize = 256;

pub(super) struct Liveness<'o, 'p> {
    outline: &'o Outline<'p>,
    /// For each block, the last value that was found to be live at its end.
    live_out: IdMap<Option<u32>>,
    walks: u32,
    work_left: usize,
}

impl<'o, 'p> Liveness<'o, 'p> {
    pub fn new(outline: &'o Outline<'p>) -> Self {
        let points: usize = outline
            .order
            .iter()
            .map(|block| outline.blocks[block.0].ops.len() + 1)
            .sum();
        Self {
            outline,
            live_out: IdMap::like(&outline.blocks),
            walks: 0,
            work_left: points * WORK_PER_POINT,
        }
    }

    /// Declines once the function has used up its share of work.
    fn spend(&mut self, work: usize) -> Attempt {
        self.work_left = self.work_left.saturating_sub(work);
        decline_unless(self.work_left > 0)
    }

    /// A use inside an op's regions keeps the value live to the end of that op.
    pub fn range(&mut self, value: Value<'p>) -> Option<LiveRange> {
        let outline = self.outline;
        let home = defining_block(value)?;
        let birth = outline.birth(value);
        self.walks += 1;
        let mut intervals = LiveRange::new();
        let mut reached: SmallVec<[_; 8]> = smallvec::smallvec![(home.id(), birth)];
        for &user in outline.users.get(value.id().0)? {
            let holder = outline.lift(outline.module.op(user), home.region().id())?;
            let points = outline.points[holder.id().0];
            reached.push((
                holder.block()?.id(),
                if holder.id() == user {
                    points.first
                } else {
                    points.last - 1
                },
            ));
        }
        while let Some((block, last)) = reached.pop() {
            self.spend(1).ok()?;
            if block == home.id() {
                intervals.push(Interval {
                    first: birth,
                    last: last.max(birth),
                });
                continue;
            }
            intervals.push(Interval {
                first: outline.blocks[block.0].points.first,
                last,
            });
            for &predecessor in &outline.blocks[block.0].predecessors {
                if self.live_out[predecessor.0].replace(self.walks) != Some(self.walks) {
                    reached.push((predecessor, outline.blocks[predecessor.0].points.last));
                }
            }
        }
        intervals.sort_unstable();
        intervals.dedup_by(|next, previous| {
            let joins = next.first <= previous.last + 1;
            if joins {
                previous.last = previous.last.max(next.last);
            }
            joins
        });
        Some(intervals)
    }

    /// Both ranges together, unless they share a point.
    pub fn join(&mut self, one: &LiveRange, other: &LiveRange) -> Option<LiveRange> {
        self.spend(one.len() + other.len()).ok()?;
        let mut all: LiveRange = one.iter().chain(other).copied().collect();
        all.sort();
        all.windows(2)
            .all(|pair| pair[0].last < pair[1].first)
            .then_some(all)
    }

    /// The users after which nothing reads the value.
    pub fn last_users(&mut self, program: &Program, value: Value<'p>) -> SmallVec<[OpId; 2]> {
        let outline = self.outline;
        let (Some(range), Some(home)) = (self.range(value), defining_block(value)) else {
            return SmallVec::new();
        };
        let users = &outline.users[value.id().0];
        let mut reads: Vec<u32> = users
            .iter()
            .map(|user| outline.points[user.0].first)
            .collect();
        reads.sort_unstable();
        let is_last = |user: &OpId| {
            let at = outline.points[user.0].first;
            let next_read = reads
                .get(reads.partition_point(|&read| read <= at))
                .copied()
                .unwrap_or(u32::MAX);
            let mut op: Op<'p> = outline.module.op(*user);
            if next_read < outline.points[user.0].last {
                return false;
            }
            while let Some(block) = op.block().filter(|block| block.region() != home.region()) {
                op = block.region().op();
                let runs_once = program.def(op).is_some_and(|def| def.regions_run_once)
                    && block.region().blocks().len() == 1;
                if !runs_once
                    || next_read < outline.blocks[block.id().0].points.last
                    || op.operand_ids().contains(&value.id())
                {
                    return false;
                }
            }
            let after = outline.points[op.id().0].last;
            range
                .get(range.partition_point(|interval| interval.last < after))
                .is_none_or(|next| next.first > after)
        };
        users.iter().copied().filter(is_last).collect()
    }
}
