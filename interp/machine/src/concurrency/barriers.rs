//! The barriers of PTX at which a thread may arrive without waiting: counted ones, and the
//! cluster's.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::clock::Clock;
use super::geometry::WARP_SIZE;
use super::meeting::{Meeting, Party};
use super::waiting::{Signal, Wait};
use crate::machine::{Flow, Machine, Step};
use crate::stop::{Result, Stop, Ub};
use crate::value::{Value, Values};

const NAMED_BARRIERS: u32 = 16;

/// PTX's `barrier.sync`, `barrier.red` or `barrier.arrive`.
#[derive(Clone, Copy, Debug)]
pub struct NamedBarrier {
    pub id: u32,
    /// How many threads take part; with none, the whole block.
    pub threads: Option<u32>,
    pub waits: bool,
    pub is_aligned: bool,
    /// For a reduction.
    pub vote: Option<bool>,
}

/// What a barrier's reduction asks of the votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    All,
    Any,
    Count,
}

impl Question {
    /// By PTX's name.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "and" => Self::All,
            "or" => Self::Any,
            "popc" => Self::Count,
            _ => return None,
        })
    }
}

/// Of the threads that voted at a barrier.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    ayes: u32,
    voters: u32,
}

impl Tally {
    pub fn verdict(self, question: Question) -> u32 {
        match question {
            Question::All => (self.ayes == self.voters).into(),
            Question::Any => (self.ayes > 0).into(),
            Question::Count => self.ayes,
        }
    }

    fn of<'v>(votes: impl Iterator<Item = &'v Values>) -> Self {
        let count = |tally: Self, vote: &Value| Self {
            ayes: tally.ayes + u32::from(*vote == Value::bool(true)),
            voters: tally.voters + 1,
        };
        votes.flatten().fold(Self::default(), count)
    }
}

/// One use of a counted barrier.
#[derive(Clone, Default)]
struct Round {
    threads: u32,
    arrived: u32,
    past: Clock,
    tally: Tally,
    /// The warps that wait, and have yet to see that the round is over.
    waiters: u32,
}

#[derive(Clone, Default)]
struct Counted {
    /// The round that is under way at each barrier.
    current: [u64; NAMED_BARRIERS as usize],
    rounds: FxHashMap<(u32, u64), Round>,
}

#[derive(Clone, Default)]
pub(super) struct ClusterBarrier {
    phase: u64,
    /// Of the threads that have not ended.
    arrived: u32,
    past: Clock,
    /// Of the last phase. No later one can end before each thread has waited for that.
    completed: Clock,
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

fn barrier_wait(
    signal: Signal,
    awaited: impl Fn(&mut Machine<'_>) -> String + Send + Sync + 'static,
) -> Wait {
    let mut wait = Wait::new(signal, awaited);
    wait.is_barrier = true;
    wait
}

impl Machine<'_> {
    /// Goes on with the tally, which means something only to a thread that voted and waited.
    pub fn named_barrier(
        &mut self,
        barrier: NamedBarrier,
        then: impl FnOnce(&mut Machine<'_>, Tally) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        let NamedBarrier {
            id,
            threads,
            waits,
            is_aligned,
            vote,
        } = barrier;
        if id >= NAMED_BARRIERS {
            return Err(Stop::ub(
                Ub::Precondition,
                format!("barrier {id} does not exist: a block has {NAMED_BARRIERS}"),
            ));
        }
        let meeting = move |party| {
            let meeting = Meeting::new("barrier", party).tagged(id.into());
            if is_aligned {
                meeting.aligned()
            } else {
                meeting
            }
        };
        let votes = vote.map(Value::bool).into_iter().collect();
        let Some(threads) = threads else {
            if !waits {
                return Err(Stop::ub(
                    Ub::Precondition,
                    "arriving at a barrier needs a count of threads",
                ));
            }
            if vote.is_none() {
                self.then(move |m, _| then(m, Tally::default()));
                return self.barrier(meeting(Party::Block));
            }
            return self.meet(meeting(Party::Block), votes, move |m, all| {
                then(
                    m,
                    *all.derive(|| Ok(Tally::of(all.iter().map(|(_, vote)| vote))))?,
                )
            });
        };
        if threads == 0 || !threads.is_multiple_of(WARP_SIZE) {
            let rule = format!(
                "the count of a barrier must be a positive multiple of {WARP_SIZE}, and is {threads}"
            );
            return Err(Stop::ub(Ub::Precondition, rule));
        }
        // A barrier counts whole warps. The first lane acts for its warp, and then tells the
        // others.
        self.meet(meeting(Party::Lanes(!0)), votes, move |m, lanes| {
            let is_first = lanes.iter().next().map(|(lane, _)| lane) == Some(m.position()?.lane());
            let round = is_first.then(|| {
                m.count_warp(
                    barrier,
                    threads,
                    Tally::of(lanes.iter().map(|(_, vote)| vote)),
                )
            });
            let round = round.transpose()?;
            if !waits {
                return then(m, Tally::default());
            }
            m.then(move |m, tally| {
                m.meet(
                    Meeting::new("counted barrier", Party::Lanes(!0)),
                    tally,
                    move |m, lanes| {
                        let tally = lanes
                            .iter()
                            .find_map(|(_, values)| values.first()?.opaque().ok().copied());
                        then(m, tally.unwrap_or_default())
                    },
                )
            });
            round.map_or_else(Flow::done, |round| m.await_round(id, round))
        })
    }

    fn round_signal(&self, id: u32) -> Signal {
        Signal::named(
            "a counted barrier",
            u64::from(self.memory.races.block.first) << 32 | u64::from(id),
        )
    }

    /// Gives the round in which the running warp has arrived.
    fn count_warp(&mut self, barrier: NamedBarrier, threads: u32, tally: Tally) -> Result<u64> {
        let id = barrier.id;
        let past = self.release();
        let counted = self.block_state::<Counted>(None)?;
        let number = counted.current[id as usize];
        let round = counted.rounds.entry((id, number)).or_insert_with(|| Round {
            threads,
            ..Round::default()
        });
        if round.threads != threads {
            let rule = format!(
                "barrier {id} is used for {threads} threads while it counts to {}",
                round.threads
            );
            return Err(Stop::ub(Ub::BarrierDivergence, rule));
        }
        round.past.join(&past);
        (round.arrived, round.waiters) = (
            round.arrived + WARP_SIZE,
            round.waiters + u32::from(barrier.waits),
        );
        round.tally = Tally {
            ayes: round.tally.ayes + tally.ayes,
            voters: round.tally.voters + tally.voters,
        };
        if round.arrived == threads {
            counted.current[id as usize] += 1;
            counted
                .rounds
                .retain(|_, round| round.arrived < round.threads || round.waiters > 0);
            self.wake_all(self.round_signal(id));
        }
        Ok(number)
    }

    fn await_round(&mut self, id: u32, number: u64) -> Step {
        let awaited = move |m: &mut Machine<'_>| {
            let round = m
                .block_state::<Counted>(None)
                .ok()
                .and_then(|counted| counted.rounds.get(&(id, number)));
            round.map_or(String::new(), |round| {
                format!(
                    "{} more threads at barrier {id}",
                    round.threads - round.arrived
                )
            })
        };
        self.wait_until(barrier_wait(self.round_signal(id), awaited), move |m, _| {
            let rounds = &mut m.block_state::<Counted>(None)?.rounds;
            let Some(round) = rounds
                .get_mut(&(id, number))
                .filter(|round| round.arrived == round.threads)
            else {
                return Ok(None);
            };
            round.waiters -= 1;
            let past = round.past.clone();
            let tally = round.tally;
            m.acquire(&past);
            Ok(Some(Flow::Next(smallvec![Value::from_opaque(tally)])))
        })
    }

    fn cluster_signal(&self) -> Signal {
        Signal::named("the cluster's barrier", self.threads.running.team.into())
    }

    /// PTX's `barrier.cluster.arrive`. Without `releases` it orders only what a fence has.
    pub fn cluster_arrive(&mut self, releases: bool) -> Result<()> {
        self.require_grid()?;
        let phase = self.threads.team().cluster.barrier.phase;
        if self.thread_state::<Arrived>().0.replace(phase).is_some() {
            return Err(Stop::ub(
                Ub::BarrierDivergence,
                "a thread arrives at the cluster's barrier twice without waiting",
            ));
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

    /// PTX's `barrier.cluster.wait`. Threads that have ended are not waited for.
    pub fn cluster_wait(&mut self) -> Step {
        self.require_grid()?;
        let unannounced = || {
            Stop::ub(
                Ub::Deadlock,
                "a thread waits at the cluster's barrier without having arrived",
            )
        };
        let phase = self
            .thread_state::<Arrived>()
            .0
            .take()
            .ok_or_else(unannounced)?;
        let awaited = |m: &mut Machine<'_>| {
            format!(
                "{} more threads at the cluster's barrier",
                m.absent_from_cluster_barrier()
            )
        };
        self.wait_until(barrier_wait(self.cluster_signal(), awaited), move |m, _| {
            let barrier = &m.threads.team().cluster.barrier;
            let Some(past) = (barrier.phase > phase).then(|| barrier.completed.clone()) else {
                return Ok(None);
            };
            m.acquire(&past);
            Flow::done().map(Some)
        })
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
