//! The sixteen barriers of a block, which count threads, and at which one may arrive without
//! waiting (PTX ISA, `barrier`).

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Collective, Participants, Signal, VectorClock, Wait};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::WARP_SIZE;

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
    past: VectorClock,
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

/// Goes on with the tally, which means something only to a thread that voted and waited.
pub fn arrive(
    cx: &mut OpContext<'_>,
    barrier: NamedBarrier,
    then: impl FnOnce(&mut OpContext<'_>, Tally) -> Step + Clone + Send + Sync + 'static,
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
    let collective = move |participants| {
        let collective = Collective::new("barrier", participants).tagged(id.into());
        if is_aligned {
            collective.aligned()
        } else {
            collective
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
            cx.then(move |cx, _| then(cx, Tally::default()));
            return cx.barrier(collective(Participants::Block));
        }
        return cx.collective(collective(Participants::Block), votes, move |cx, all| {
            then(
                cx,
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
    cx.collective(
        collective(Participants::Lanes(!0)),
        votes,
        move |cx, lanes| {
            let is_first = lanes.iter().next().map(|(lane, _)| lane) == Some(cx.position()?.lane());
            let round = is_first.then(|| {
                count_warp(
                    cx,
                    barrier,
                    threads,
                    Tally::of(lanes.iter().map(|(_, vote)| vote)),
                )
            });
            let round = round.transpose()?;
            if !waits {
                return then(cx, Tally::default());
            }
            cx.then(move |cx, tally| {
                cx.collective(
                    Collective::new("counted barrier", Participants::Lanes(!0)),
                    tally,
                    move |cx, lanes| {
                        let tally = lanes
                            .iter()
                            .find_map(|(_, values)| values.first()?.opaque().ok().copied());
                        then(cx, tally.unwrap_or_default())
                    },
                )
            });
            round.map_or_else(Flow::done, |round| await_round(cx, id, round))
        },
    )
}

fn round_signal(cx: &OpContext<'_>, id: u32) -> Signal {
    Signal::named(
        "a counted barrier",
        u64::from(cx.first_thread_of_block().0) << 32 | u64::from(id),
    )
}

/// Gives the round in which the running warp has arrived.
fn count_warp(
    cx: &mut OpContext<'_>,
    barrier: NamedBarrier,
    threads: u32,
    tally: Tally,
) -> Result<u64> {
    let id = barrier.id;
    let past = cx.release();
    let counted = cx.block_state::<Counted>(None)?;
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
        cx.wake_all(round_signal(cx, id));
    }
    Ok(number)
}

fn await_round(cx: &mut OpContext<'_>, id: u32, number: u64) -> Step {
    let awaited = move |cx: &mut OpContext<'_>| {
        let round = cx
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
    let signal = round_signal(cx, id);
    cx.wait_until(Wait::new(signal, awaited).at_barrier(), move |cx, _| {
        let rounds = &mut cx.block_state::<Counted>(None)?.rounds;
        let Some(round) = rounds
            .get_mut(&(id, number))
            .filter(|round| round.arrived == round.threads)
        else {
            return Ok(None);
        };
        round.waiters -= 1;
        let past = round.past.clone();
        let tally = round.tally;
        cx.acquire(&past);
        Ok(Some(Flow::Next(smallvec![Value::from_opaque(tally)])))
    })
}
