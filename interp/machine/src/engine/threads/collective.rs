//! Threads of one block that wait for each other, and may exchange values: barriers, shuffles,
//! votes, matrix products.
//!
//! A collective orders the accesses of those who meet, unless it only exchanges values.

use std::any::Any;
use std::sync::OnceLock;

use mliri_ir::OpId;
use smallvec::SmallVec;

use super::grid::Block;
use super::scheduler::{Status, ThreadEntry, ThreadIndex};
use crate::checks::races::clock::{Span, VectorClock};
use crate::engine::machine::{OpContext, Step};
use crate::geometry::{LaneMask, SubgroupSize};
use crate::memory::Effect;
use crate::stop::{Divergence, Fault, Result, Stop, ThreadName};
use crate::value::{Value, Values};

/// Who meets. The running thread is one of them, and they are numbered from the first of its block,
/// group or warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Participants {
    Block,
    /// A group of this many warps that starts at a multiple of that, such as a warpgroup of 4.
    Warps(u32),
    /// A mask of lanes. Those that the warp does not have are ignored.
    Lanes(LaneMask),
    /// The lanes that have reached this op when no other can.
    Converged,
}

/// Where the clocks of the thread that ran last are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastThread {
    /// The race detector still has them.
    Running,
    Parked,
}

/// Who must be at the same op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Agreement {
    None,
    Warp,
    All,
}

/// By default threads may meet at different ops, and those that have ended are not waited for, as
/// in PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collective {
    name: &'static str,
    tag: u64,
    participants: Participants,
    agreement: Agreement,
    needs_all: bool,
    orders_memory: bool,
}

impl Collective {
    /// Threads meet if they bring the same name, tag and participants. Reports use the name.
    #[inline]
    pub const fn new(name: &'static str, participants: Participants) -> Self {
        Self {
            name,
            tag: 0,
            participants,
            agreement: Agreement::None,
            needs_all: false,
            orders_memory: true,
        }
    }

    #[inline]
    pub const fn tagged(self, tag: u64) -> Self {
        Self { tag, ..self }
    }

    /// It is a shuffle, a vote or their like, which makes no write visible to the others.
    #[inline]
    pub const fn exchanging_only(self) -> Self {
        Self {
            orders_memory: false,
            ..self
        }
    }

    /// The lanes of one warp must be at the same op, as under PTX's `.aligned`.
    #[inline]
    pub const fn aligned(self) -> Self {
        Self {
            agreement: Agreement::Warp,
            ..self
        }
    }

    /// All must be at the same op, and none may have ended.
    #[inline]
    pub const fn uniform(self) -> Self {
        Self {
            agreement: Agreement::All,
            needs_all: true,
            ..self
        }
    }
}

/// What each thread brought, by its number in the participants.
pub struct Contributions {
    values: Vec<Option<Values>>,
    derived: OnceLock<Result<Box<dyn Any + Send + Sync>>>,
}

impl Contributions {
    /// Absent for a thread that is not there.
    pub fn get(&self, number: u32) -> Option<&Values> {
        self.values.get(number as usize)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Values)> {
        (0..)
            .zip(&self.values)
            .filter_map(|(number, values)| Some((number, values.as_ref()?)))
    }

    /// What the first thread that asks works out for all of them. They must ask for the same type.
    pub fn derive<T: Any + Send + Sync>(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let derived = self
            .derived
            .get_or_init(|| Ok(Box::new(make()?)))
            .as_ref()
            .map_err(Stop::clone)?;
        derived
            .downcast_ref()
            .ok_or_else(|| Fault::Divergence(Divergence::DifferentKinds).into())
    }
}

/// A collective at which some threads wait.
#[derive(Clone)]
pub(super) struct PendingCollective {
    collective: Collective,
    subgroup: SubgroupSize,
    /// The first warp that takes part, and the lanes of each that have arrived with the op of the
    /// first of them.
    first_warp: u32,
    warps: SmallVec<[(LaneMask, OpId); 8]>,
    arrived: u32,
    expected: u32,
    /// The first thread to arrive, and its op.
    first: (u32, OpId),
    values: Vec<Option<Values>>,
}

impl PendingCollective {
    fn mask(&self) -> LaneMask {
        if let Participants::Lanes(mask) = self.collective.participants {
            mask
        } else {
            !0
        }
    }

    /// Whether the thread with this number in the block belongs to the participants, and whether it
    /// has arrived.
    fn attendance(&self, index: u32) -> Option<bool> {
        let &(arrived, _) = self
            .warps
            .get(self.subgroup.warp_of(index).checked_sub(self.first_warp)? as usize)?;
        let lane = 1 << self.subgroup.lane_of(index);
        (self.mask() & lane != 0).then_some(arrived & lane != 0)
    }

    /// By their numbers in the block.
    #[inline]
    fn for_each_present(&self, mut visit: impl FnMut(u32)) {
        for (&(mut lanes, _), warp) in self.warps.iter().zip(self.first_warp..) {
            while lanes != 0 {
                visit(self.subgroup.first_of(warp) + lanes.trailing_zeros());
                lanes &= lanes - 1;
            }
        }
    }
}

impl OpContext<'_> {
    /// Waits for the participants. The op then goes on with no results.
    #[inline]
    pub fn barrier(&mut self, collective: Collective) -> Step {
        self.memory.note_effect(Effect::Synchronisation)?;
        self.arrive(collective, None)
    }

    /// Brings values, waits for the participants, and goes on with what all have brought.
    pub fn collective(
        &mut self,
        collective: Collective,
        values: Values,
        then: impl FnOnce(&mut OpContext<'_>, &Contributions) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        self.then(move |cx, contributions| then(cx, contributions[0].opaque()?));
        self.arrive(collective, Some(values))
    }

    #[inline(always)]
    fn block(&mut self) -> &mut Block {
        let rank = self.threads.current().rank;
        &mut self.threads.team().cluster.blocks[rank as usize]
    }

    fn arrive(&mut self, mut collective: Collective, values: Option<Values>) -> Step {
        self.require_grid()?;
        let op = self.memory.op;
        let &mut ThreadEntry { index, spawned, .. } = self.threads.current();
        if spawned.is_some() {
            return Err(Stop::unsupported(format!(
                "{} in a thread that a kernel has spawned",
                collective.name
            )));
        }
        let subgroup = self.program().subgroup_size();
        let warp = subgroup.warp_of(index);
        let lane = subgroup.lane_of(index);
        let first_warp = match collective.participants {
            Participants::Block => 0,
            Participants::Warps(count) => warp - warp % count,
            Participants::Lanes(mask) if mask >> lane & 1 == 0 => {
                let collective = collective.name;
                return Err(Fault::LaneNotInMask {
                    collective,
                    lane,
                    mask,
                }
                .into());
            }
            Participants::Lanes(_) => warp,
            Participants::Converged => {
                collective.tag = op.0.into();
                warp
            }
        };
        let is_it = |open: &PendingCollective| {
            let pending = &open.collective;
            open.first_warp == first_warp
                && pending.participants == collective.participants
                && pending.tag == collective.tag
                && (std::ptr::eq(pending.name, collective.name) || pending.name == collective.name)
        };
        let position = match self.block().collectives.iter().rposition(is_it) {
            Some(position) => position,
            None => self.open(collective, first_warp, (index, op))?,
        };
        let open = &mut self.block().collectives[position];
        let (lanes, warp_op) = &mut open.warps[(warp - first_warp) as usize];
        let other = match collective.agreement {
            Agreement::All => Some(open.first),
            Agreement::Warp if *lanes != 0 => {
                Some((subgroup.first_of(warp) + lanes.trailing_zeros(), *warp_op))
            }
            _ => None,
        };
        if let Some((other, other_op)) = other.filter(|&(_, other_op)| other_op != op) {
            let divergence = Divergence::DifferentOps {
                collective: collective.name,
                other: self.name_in_block(other),
                other_op,
            };
            return Err(Fault::Divergence(divergence).into());
        }
        *lanes |= 1 << lane;
        *warp_op = op;
        open.arrived += 1;
        if values.is_some() {
            open.values
                .resize(open.warps.len() * subgroup.lanes() as usize, None);
            open.values[(index - subgroup.first_of(first_warp)) as usize] = values;
        }
        let is_complete = open.arrived == open.expected;
        let flow = self.suspend(Status::Collective);
        if is_complete {
            let ThreadEntry { rank, .. } = *self.threads.current();
            self.close(
                self.threads.running.team,
                rank,
                position,
                LastThread::Running,
            );
        }
        flow
    }

    #[inline(never)]
    fn open(
        &mut self,
        collective: Collective,
        first_warp: u32,
        first: (u32, OpId),
    ) -> Result<usize> {
        let subgroup = self.program().subgroup_size();
        let block = self.block();
        let count = match collective.participants {
            Participants::Block => block.lanes.len(),
            Participants::Warps(count) => {
                (count as usize).min(block.lanes.len() - first_warp as usize)
            }
            Participants::Lanes(_) | Participants::Converged => 1,
        };
        let warps = SmallVec::from_elem((0, first.1), count);
        let mut open = PendingCollective {
            collective,
            subgroup,
            first_warp,
            warps,
            arrived: 0,
            expected: 0,
            first,
            values: Vec::new(),
        };
        let size = block.barrier.end - block.barrier.first;
        let mask = open.mask();
        for warp in first_warp..first_warp + count as u32 {
            let live = block.lanes[warp as usize];
            let all = subgroup.mask_of(warp, size);
            let ended = all & mask & !live;
            if collective.needs_all && ended != 0 {
                return Err(self.ended_early(
                    &collective,
                    subgroup.first_of(warp) + ended.trailing_zeros(),
                ));
            }
            open.expected += (live & mask).count_ones();
        }
        block.collectives.push(open);
        Ok(block.collectives.len() - 1)
    }

    fn ended_early(&mut self, collective: &Collective, index: u32) -> Stop {
        let thread = self.name_in_block(index);
        let collective = collective.name;
        Fault::Divergence(Divergence::EndedEarly { collective, thread }).into()
    }

    /// Another thread of the running block.
    fn name_in_block(&mut self, index: u32) -> ThreadName {
        let thread = self.block().barrier.first + index;
        self.memory.checks.races.thread_table.name(thread)
    }

    /// Lets those who have arrived go on, in order.
    #[inline(never)]
    fn close(&mut self, team: u32, rank: u32, position: usize, last: LastThread) {
        let threads = &mut self.threads;
        let current = &mut self.memory.checks.races.current;
        if last == LastThread::Running {
            std::mem::swap(&mut threads.current().clocks, current);
        }
        let super::scheduler::Team {
            members, cluster, ..
        } = &mut threads.teams[team as usize];
        let size = cluster.launch.block_threads();
        let block = &mut cluster.blocks[rank as usize];
        let mut open = block.collectives.remove(position);
        let members = &mut members[(rank * size) as usize..][..size as usize];
        let mut time = 0;
        let mut clock = VectorClock::default();
        let orders_memory = open.collective.orders_memory;
        if !orders_memory {
            open.for_each_present(|index| time = time.max(members[index as usize].clocks.time));
        } else if open.collective.participants == Participants::Block {
            time = members
                .iter()
                .fold(0, |time, member| time.max(member.clocks.time));
            block.barrier.time = time;
            clock = VectorClock::union(
                members
                    .iter()
                    .map(|member| member.clocks.clock.without(block.barrier)),
            );
        } else {
            let mut spans = SmallVec::<[Span; 4]>::new();
            open.for_each_present(|index| {
                let clocks = &members[index as usize].clocks;
                time = time.max(clocks.time);
                clock.join(&clocks.clock);
                let thread = block.barrier.first + index;
                match spans.last_mut() {
                    Some(last) if last.end == thread => last.end += 1,
                    _ => spans.push(Span::new(thread..thread + 1, 0)),
                }
            });
            spans.iter_mut().for_each(|span| span.time = time);
            clock.add(&spans);
        }
        let values = std::mem::take(&mut open.values);
        let contributions = (!values.is_empty()).then(|| {
            Value::from_opaque(Contributions {
                values,
                derived: OnceLock::new(),
            })
        });
        open.for_each_present(|index| {
            let member = &mut members[index as usize];
            member.clocks.time = time.saturating_add(1);
            if orders_memory {
                member.clocks.clock = clock.clone();
            } else {
                member.clocks.last_exchange = time;
            }
            member.status = Status::Woken(contributions.clone());
            threads.ready.push_back(ThreadIndex {
                team,
                index: rank * size + index,
            });
        });
        if last == LastThread::Running {
            std::mem::swap(&mut threads.current().clocks, current);
        }
    }

    /// The running thread, with this number in its block, is about to end.
    pub(super) fn excuse_from_collectives(&mut self, rank: u32, index: u32) -> Result<()> {
        for position in (0..self.block().collectives.len()).rev() {
            let open = &mut self.block().collectives[position];
            if open.attendance(index).is_none() {
                continue;
            }
            open.expected -= 1;
            let PendingCollective {
                collective,
                first: (waiter, op),
                arrived,
                expected,
                ..
            } = *open;
            if collective.needs_all {
                let waiter = format!("{} waits at it", self.name_in_block(waiter));
                return Err(self
                    .ended_early(&collective, index)
                    .at(op)
                    .with_note(None, waiter));
            }
            if arrived == expected {
                self.close(
                    self.threads.running.team,
                    rank,
                    position,
                    LastThread::Running,
                );
            }
        }
        Ok(())
    }

    /// Closes the collective of converged lanes that is earliest in the program. False if there is
    /// none.
    pub(super) fn close_open_ended_collective(&mut self, last: LastThread) -> bool {
        let teams = self.threads.teams.iter().zip(0..);
        let blocks = teams.flat_map(|(group, team)| {
            group
                .cluster
                .blocks
                .iter()
                .zip(0..)
                .map(move |(block, rank)| (block, team, rank))
        });
        let collectives = blocks.flat_map(|(block, team, rank)| {
            let converged = block
                .collectives
                .iter()
                .enumerate()
                .filter(|(_, open)| open.collective.participants == Participants::Converged);
            converged.map(move |(position, open)| (open.first.1, team, rank, position))
        });
        collectives
            .min()
            .map(|(_, team, rank, position)| self.close(team, rank, position, last))
            .is_some()
    }

    /// What the running thread waits for, if that is a collective.
    pub(super) fn describe_collective(&mut self) -> String {
        let index = self.threads.current().index;
        let subgroup = self.program().subgroup_size();
        let block = self.block();
        let Some(open) = block
            .collectives
            .iter()
            .find(|open| open.attendance(index) == Some(true))
        else {
            return String::new();
        };
        let is_live = |index: u32| {
            block.lanes[subgroup.warp_of(index) as usize] >> subgroup.lane_of(index) & 1 != 0
        };
        let mut threads = 0..block.barrier.end - block.barrier.first;
        let absent = threads
            .find(|&index| open.attendance(index) == Some(false) && is_live(index))
            .unwrap_or(index);
        let name = open.collective.name;
        let missing = open.expected - open.arrived;
        format!(
            "{missing} more at a {name}, among them {}",
            self.name_in_block(absent)
        )
    }
}
