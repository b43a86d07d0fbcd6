//! The sixteen barriers of a block, which count threads, and at which one may arrive without
//! waiting (PTX ISA, `barrier`).

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{
    Collective, Contributions, Only, Participants, Signal, VectorClock, Wait,
};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Then, WARP_SIZE, broken};

pub const NAMED_BARRIERS: u32 = 16;

/// PTX's `barrier.sync`, `barrier.red` or `barrier.arrive`.
#[derive(Clone, Copy, Debug)]
pub struct NamedBarrier {
    pub id: u32,
    /// How many threads take part; with none, the whole block.
    pub threads: Option<u32>,
    pub waits: bool,
    pub is_aligned: bool,
    /// The thread's predicate, if the barrier is a reduction.
    pub vote: Option<bool>,
    /// Only a barrier that counts its threads can order less than everything.
    pub fenced: Fenced,
}

/// The accesses that a barrier orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fenced {
    Everything,
    Only(Only),
    Nothing,
}

impl Fenced {
    pub fn part_of(self, cx: &mut OpContext<'_>, past: VectorClock) -> Result<VectorClock> {
        match self {
            Self::Everything => Ok(past),
            Self::Only(only) => cx.restrict(past, only),
            Self::Nothing => Ok(VectorClock::default()),
        }
    }
}

/// What a barrier's reduction asks of the votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    All,
    Any,
    Count,
}

impl Question {
    /// The reduction that has this name in PTX.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "and" => Self::All,
            "or" => Self::Any,
            "popc" => Self::Count,
            _ => return None,
        })
    }
}

/// How many threads have voted at a barrier, and how many of them for true.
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

    fn of(threads: &Contributions) -> Self {
        let mut tally = Self::default();
        for vote in threads.iter().flat_map(|(_, vote)| vote) {
            tally.ayes += u32::from(*vote == Value::bool(true));
            tally.voters += 1;
        }
        tally
    }
}

impl NamedBarrier {
    /// The participants meet, and each goes on with all their votes.
    fn meet<F>(self, cx: &mut OpContext<'_>, participants: Participants, then: F) -> Step
    where
        F: FnOnce(&mut OpContext<'_>, &Contributions) -> Step + Clone + Send + Sync + 'static,
    {
        let vote = self.vote.map(Value::bool).into_iter().collect();
        cx.collective(self.collective(participants), vote, then)
    }

    fn collective(self, participants: Participants) -> Collective {
        let collective = Collective::new("barrier", participants).tagged(self.id.into());
        if self.is_aligned {
            collective.aligned()
        } else {
            collective
        }
    }
}

/// One use of a counted barrier.
#[derive(Clone, Default)]
struct Round {
    /// The round is over when so many have arrived.
    threads: u32,
    arrived: u32,
    /// What the arrivals have released.
    past: VectorClock,
    tally: Tally,
    /// The warps that wait, and have yet to see that the round is over.
    waiters: u32,
}

/// The counted barriers of one block.
#[derive(Clone, Default)]
struct Counted {
    /// The round that is under way at each barrier.
    current: [u64; NAMED_BARRIERS as usize],
    /// The rounds that still matter, by barrier and number.
    rounds: FxHashMap<(u32, u64), Round>,
}

/// Goes on with the tally, which means something only to a thread that voted and waited.
pub fn arrive(cx: &mut OpContext<'_>, barrier: NamedBarrier, then: impl Then<Tally>) -> Step {
    let id = barrier.id;
    if id >= NAMED_BARRIERS {
        return Err(broken(format!(
            "barrier {id} does not exist: a block has {NAMED_BARRIERS}"
        )));
    }
    match barrier.threads {
        Some(threads) => arrive_counted(cx, barrier, threads, then),
        None => wait_for_block(cx, barrier, then),
    }
}

fn wait_for_block(cx: &mut OpContext<'_>, barrier: NamedBarrier, then: impl Then<Tally>) -> Step {
    if !barrier.waits {
        return Err(broken("arriving at a barrier needs a count of threads"));
    }
    if barrier.vote.is_none() {
        cx.then(move |cx, _| then(cx, Tally::default()));
        return cx.barrier(barrier.collective(Participants::Block));
    }
    barrier.meet(cx, Participants::Block, move |cx, threads| {
        let tally = threads.derive(|| Ok(Tally::of(threads)))?;
        then(cx, *tally)
    })
}

/// A barrier counts whole warps. The first lane acts for its warp, and then tells the others.
fn arrive_counted(
    cx: &mut OpContext<'_>,
    barrier: NamedBarrier,
    threads: u32,
    then: impl Then<Tally>,
) -> Step {
    if threads == 0 || !threads.is_multiple_of(WARP_SIZE) {
        return Err(broken(format!(
            "the count of a barrier must be a positive multiple of {WARP_SIZE}, and is {threads}"
        )));
    }
    barrier.meet(cx, Participants::Lanes(!0), move |cx, lanes| {
        let first_lane = lanes.iter().next().map(|(lane, _)| lane);
        let mut round = None;
        if first_lane == Some(cx.position()?.lane()) {
            round = Some(count_warp(cx, barrier, threads, Tally::of(lanes))?);
        }
        if !barrier.waits {
            return then(cx, Tally::default());
        }
        cx.then(move |cx, tally| share_tally(cx, tally, then));
        match round {
            Some(round) => await_round(cx, barrier.id, round),
            None => Flow::done(),
        }
    })
}

/// The lane that has waited for the round brings its tally, and the others bring nothing.
fn share_tally(cx: &mut OpContext<'_>, tally: Values, then: impl Then<Tally>) -> Step {
    let collective = Collective::new("counted barrier", Participants::Lanes(!0));
    cx.collective(collective, tally, move |cx, lanes| {
        let tally = lanes
            .iter()
            .find_map(|(_, values)| values.first()?.opaque().ok().copied());
        then(cx, tally.unwrap_or_default())
    })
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
    let past = barrier.fenced.part_of(cx, past)?;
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
    round.arrived += WARP_SIZE;
    round.waiters += u32::from(barrier.waits);
    round.tally.ayes += tally.ayes;
    round.tally.voters += tally.voters;
    if round.arrived == threads {
        counted.current[id as usize] += 1;
        counted
            .rounds
            .retain(|_, round| round.arrived < round.threads || round.waiters > 0);
        cx.wake_all(round_signal(cx, id));
    }
    Ok(number)
}

/// Blocks until the round is over, and gives its tally.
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
