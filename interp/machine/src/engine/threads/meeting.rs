//! Threads of one block that wait for each other, and may exchange values: barriers, shuffles,
//! votes, matrix products.
//!
//! Every meeting orders the accesses of those who meet. PTX promises that only of barriers, but
//! compilers rely on it of shuffles too, and hardware keeps it.

use std::any::Any;
use std::sync::OnceLock;

use mliri_ir::OpId;
use smallvec::SmallVec;

use super::grid::Block;
use super::scheduler::{Member, Seat, Status};
use crate::checks::races::clock::{Clock, Span};
use crate::engine::machine::{Machine, Step};
use crate::geometry::{LaneMask, SubgroupSize};
use crate::stop::{Result, Stop, Ub};
use crate::value::{Value, Values};

/// Who meets. The running thread is one of them, and they are numbered from the first of its block,
/// group or warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    Block,
    /// A group of this many warps that starts at a multiple of that, such as a warpgroup of 4.
    Warps(u32),
    /// A mask of lanes. Those that the warp does not have are ignored.
    Lanes(LaneMask),
    /// The lanes that have reached this op when no other can.
    Converged,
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
pub struct Meeting {
    name: &'static str,
    tag: u64,
    party: Party,
    agreement: Agreement,
    needs_all: bool,
}

impl Meeting {
    /// Threads meet if they bring the same name, tag and party. Reports use the name.
    #[inline]
    pub const fn new(name: &'static str, party: Party) -> Self {
        Self {
            name,
            tag: 0,
            party,
            agreement: Agreement::None,
            needs_all: false,
        }
    }

    #[inline]
    pub const fn tagged(self, tag: u64) -> Self {
        Self { tag, ..self }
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

/// What each thread brought, by its number in the party.
pub struct Gathered {
    values: Vec<Option<Values>>,
    derived: OnceLock<Result<Box<dyn Any + Send + Sync>>>,
}

impl Gathered {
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
        derived.downcast_ref().ok_or_else(|| {
            Stop::ub(
                Ub::BarrierDivergence,
                "threads meet at ops of different kinds",
            )
        })
    }
}

/// A meeting at which some threads wait.
#[derive(Clone)]
pub(super) struct Open {
    meeting: Meeting,
    subgroup: SubgroupSize,
    /// The party's first warp, and the lanes of each that have arrived with the op of the first of
    /// them.
    first_warp: u32,
    warps: SmallVec<[(LaneMask, OpId); 8]>,
    arrived: u32,
    expected: u32,
    /// The first thread to arrive, and its op.
    first: (u32, OpId),
    values: Vec<Option<Values>>,
}

impl Open {
    fn mask(&self) -> LaneMask {
        if let Party::Lanes(mask) = self.meeting.party {
            mask
        } else {
            !0
        }
    }

    /// Whether the thread with this number in the block belongs to the party, and whether it has
    /// arrived.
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

impl Machine<'_> {
    /// Waits for the party. The op then goes on with no results.
    #[inline]
    pub fn barrier(&mut self, meeting: Meeting) -> Step {
        self.arrive(meeting, None)
    }

    /// Brings values, waits for the party, and goes on with what all have brought.
    pub fn meet(
        &mut self,
        meeting: Meeting,
        values: Values,
        then: impl FnOnce(&mut Machine<'_>, &Gathered) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        self.then(move |m, gathered| then(m, gathered[0].opaque()?));
        self.arrive(meeting, Some(values))
    }

    #[inline(always)]
    fn block(&mut self) -> &mut Block {
        let rank = self.threads.own().rank;
        &mut self.threads.team().cluster.blocks[rank as usize]
    }

    fn arrive(&mut self, mut meeting: Meeting, values: Option<Values>) -> Step {
        self.require_grid()?;
        let op = self.memory.op;
        let &mut Member { index, spawned, .. } = self.threads.own();
        if spawned.is_some() {
            return Err(Stop::unsupported(format!(
                "{} in a thread that a kernel has spawned",
                meeting.name
            )));
        }
        let subgroup = self.program().subgroup_size();
        let warp = subgroup.warp_of(index);
        let lane = subgroup.lane_of(index);
        let first_warp = match meeting.party {
            Party::Block => 0,
            Party::Warps(count) => warp - warp % count,
            Party::Lanes(mask) if mask >> lane & 1 == 0 => {
                return Err(Stop::ub(
                    Ub::Precondition,
                    format!(
                        "lane {lane} runs {} with the mask {mask:#010x}, which leaves it out",
                        meeting.name
                    ),
                ));
            }
            Party::Lanes(_) => warp,
            Party::Converged => {
                meeting.tag = op.0.into();
                warp
            }
        };
        let is_it = |open: &Open| {
            let own = &open.meeting;
            open.first_warp == first_warp
                && own.party == meeting.party
                && own.tag == meeting.tag
                && (std::ptr::eq(own.name, meeting.name) || own.name == meeting.name)
        };
        let position = match self.block().meetings.iter().rposition(is_it) {
            Some(position) => position,
            None => self.open(meeting, first_warp, (index, op))?,
        };
        let open = &mut self.block().meetings[position];
        let (lanes, warp_op) = &mut open.warps[(warp - first_warp) as usize];
        let other = match meeting.agreement {
            Agreement::All => Some(open.first),
            Agreement::Warp if *lanes != 0 => {
                Some((subgroup.first_of(warp) + lanes.trailing_zeros(), *warp_op))
            }
            _ => None,
        };
        if let Some((other, other_op)) = other.filter(|&(_, other_op)| other_op != op) {
            let stop = Stop::ub(
                Ub::BarrierDivergence,
                format!(
                    "threads that must run the same {} are at different ones",
                    meeting.name
                ),
            );
            return Err(stop.with_note(
                other_op,
                format!("{} waits here", self.describe_neighbour(other)),
            ));
        }
        *lanes = *lanes | 1 << lane;
        *warp_op = op;
        open.arrived = open.arrived + 1;
        if values.is_some() {
            open.values
                .resize(open.warps.len() * subgroup.lanes() as usize, None);
            open.values[(index - subgroup.first_of(first_warp)) as usize] = values;
        }
        let is_complete = open.arrived == open.expected;
        let flow = self.suspend(Status::Meeting);
        if is_complete {
            let Member { rank, .. } = *self.threads.own();
            self.close(self.threads.running.team, rank, position, true);
        }
        flow
    }

    #[inline(never)]
    fn open(&mut self, meeting: Meeting, first_warp: u32, first: (u32, OpId)) -> Result<usize> {
        let subgroup = self.program().subgroup_size();
        let block = self.block();
        let count = match meeting.party {
            Party::Block => block.lanes.len(),
            Party::Warps(count) => (count as usize).min(block.lanes.len() - first_warp as usize),
            Party::Lanes(_) | Party::Converged => 1,
        };
        let warps = SmallVec::from_elem((0, first.1), count);
        let mut open = Open {
            meeting,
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
            if meeting.needs_all && ended != 0 {
                return Err(
                    self.ended_early(&meeting, subgroup.first_of(warp) + ended.trailing_zeros())
                );
            }
            open.expected += (live & mask).count_ones();
        }
        block.meetings.push(open);
        Ok(block.meetings.len() - 1)
    }

    fn ended_early(&mut self, meeting: &Meeting, index: u32) -> Stop {
        let thread = self.describe_neighbour(index);
        let name = meeting.name;
        Stop::ub(
            Ub::BarrierDivergence,
            format!("{thread} has ended without reaching this {name}"),
        )
    }

    /// Another thread of the running block.
    fn describe_neighbour(&mut self, index: u32) -> String {
        let thread = self.block().barrier.first + index;
        self.memory.races.roster.describe(thread)
    }

    /// Lets those who have arrived go on, in order. `is_running` says whether the detector has some
    /// thread's vantage.
    #[inline(never)]
    fn close(&mut self, team: u32, rank: u32, position: usize, is_running: bool) {
        let threads = &mut self.threads;
        let own = &mut self.memory.races.own;
        if is_running {
            std::mem::swap(&mut threads.own().vantage, own);
        }
        let super::scheduler::Team {
            members, cluster, ..
        } = &mut threads.teams[team as usize];
        let size = cluster.launch.block_threads();
        let block = &mut cluster.blocks[rank as usize];
        let mut open = block.meetings.remove(position);
        let members = &mut members[(rank * size) as usize..][..size as usize];
        let mut time = 0;
        let mut clock = Clock::default();
        if open.meeting.party == Party::Block {
            time = members
                .iter()
                .fold(0, |time, member| time.max(member.vantage.time));
            block.barrier.time = time;
            clock = Clock::union(
                members
                    .iter()
                    .map(|member| member.vantage.clock.without(block.barrier)),
            );
        } else {
            let mut spans = SmallVec::<[Span; 4]>::new();
            open.for_each_present(|index| {
                let vantage = &members[index as usize].vantage;
                time = time.max(vantage.time);
                clock.join(&vantage.clock);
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
        let gathered = (!values.is_empty()).then(|| {
            Value::from_opaque(Gathered {
                values,
                derived: OnceLock::new(),
            })
        });
        open.for_each_present(|index| {
            let member = &mut members[index as usize];
            member.vantage.time = time.saturating_add(1);
            member.vantage.clock = clock.clone();
            member.status = Status::Woken(gathered.clone());
            threads.ready.push_back(Seat {
                team,
                index: rank * size + index,
            });
        });
        if is_running {
            std::mem::swap(&mut threads.own().vantage, own);
        }
    }

    /// The running thread, with this number in its block, is about to end.
    pub(super) fn excuse_from_meetings(&mut self, rank: u32, index: u32) -> Result<()> {
        for position in (0..self.block().meetings.len()).rev() {
            let open = &mut self.block().meetings[position];
            if open.attendance(index).is_none() {
                continue;
            }
            open.expected -= 1;
            let Open {
                meeting,
                first: (waiter, op),
                arrived,
                expected,
                ..
            } = *open;
            if meeting.needs_all {
                let waiter = format!("{} waits at it", self.describe_neighbour(waiter));
                return Err(self
                    .ended_early(&meeting, index)
                    .at(op)
                    .with_note(None, waiter));
            }
            if arrived == expected {
                self.close(self.threads.running.team, rank, position, true);
            }
        }
        Ok(())
    }

    /// Closes the meeting of converged lanes that is earliest in the program. False if there is
    /// none.
    pub(super) fn close_open_ended_meeting(&mut self, is_running: bool) -> bool {
        let teams = self.threads.teams.iter().zip(0..);
        let blocks = teams.flat_map(|(own, team)| {
            own.cluster
                .blocks
                .iter()
                .zip(0..)
                .map(move |(block, rank)| (block, team, rank))
        });
        let meetings = blocks.flat_map(|(block, team, rank)| {
            let converged = block
                .meetings
                .iter()
                .enumerate()
                .filter(|(_, open)| open.meeting.party == Party::Converged);
            converged.map(move |(position, open)| (open.first.1, team, rank, position))
        });
        meetings
            .min()
            .map(|(_, team, rank, position)| self.close(team, rank, position, is_running))
            .is_some()
    }

    /// What the running thread waits for, if that is a meeting.
    pub(super) fn describe_meeting(&mut self) -> String {
        let index = self.threads.own().index;
        let subgroup = self.program().subgroup_size();
        let block = self.block();
        let Some(open) = block
            .meetings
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
        let name = open.meeting.name;
        let missing = open.expected - open.arrived;
        format!(
            "{missing} more at a {name}, among them {}",
            self.describe_neighbour(absent)
        )
    }
}
