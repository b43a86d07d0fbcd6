//! "Parallel Synchronization and Communication Instructions", and those that end a thread.

use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Ordering, Participants, VectorClock};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext};
use mliri_semantics::int::BinaryOp;

use super::instruction::{Action, Scalar, blocking, computing, doing, nothing};
use crate::hardware::integers::extrema;
use crate::hardware::mbarrier::{self, Arrival, Phase, Semantics};
use crate::hardware::modifiers::Modifiers;
use crate::hardware::named_barrier::{self, Fenced, NamedBarrier, Question};
use crate::hardware::warp::{self, Match, Redux, Shuffle, Vote};

fn word(value: u32) -> Value {
    Value::int(32, value.into())
}

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    if matches!(name, "bar" | "barrier") {
        return barrier(name == "bar" || modifiers.has("aligned"), modifiers);
    }
    let ty = modifiers.scalar();
    let is_synchronous = modifiers.has("sync");
    match name {
        "trap" => doing(|_, _| Err(Stop::trap("the kernel ran the PTX instruction `trap`"))),
        "exit" => blocking(|cx, _| {
            // Only a thread of a grid has a position, and only such a thread can exit.
            cx.position()?;
            cx.exit_thread(Values::new())
        }),
        "activemask" => blocking(|cx, _| warp::active_mask(cx, |_, mask| Flow::result(word(mask)))),
        "setmaxnreg" | "nanosleep" | "griddepcontrol" => {
            modifiers.ignore(&["inc", "dec", "aligned", "wait", "launch_dependents"]);
            nothing()
        }
        _ if !is_synchronous => None,
        "shfl" => shuffle(modifiers.take(Shuffle::from_name)?),
        "vote" => vote(modifiers.take(Vote::from_name)?),
        "match" => matching(modifiers.take(Match::from_name)?, ty?),
        "redux" => reduce(ty?, modifiers),
        _ => elect(),
    }
}

/// `shfl.sync d|p, a, offset, clamp, membermask`.
fn shuffle(mode: Shuffle) -> Option<Action> {
    blocking(move |cx, operands| {
        let offset = operands.control(cx, 2, 32)? as u32;
        let clamp = operands.control(cx, 3, 32)? as u32;
        let mask = operands.control(cx, 4, 32)? as u32;
        let [value] = operands.sources(cx, [32])?;
        warp::shuffle(
            cx,
            mode,
            mask,
            value,
            [offset, clamp],
            |_, (value, is_in_range)| {
                Flow::results([Value::Number(value), Value::bool(is_in_range)])
            },
        )
    })
}

/// `vote.sync d, a, membermask`.
fn vote(kind: Vote) -> Option<Action> {
    blocking(move |cx, operands| {
        let [predicate] = operands.sources(cx, [1])?;
        let mask = operands.control(cx, 2, 32)? as u32;
        warp::vote(cx, kind, mask, predicate, |_, result| Flow::result(result))
    })
}

/// `match.sync d|p, a, membermask`.
fn matching(kind: Match, ty: Scalar) -> Option<Action> {
    blocking(move |cx, operands| {
        let [value] = operands.sources(cx, [ty.width()])?;
        let mask = operands.control(cx, 2, 32)? as u32;
        warp::matching(cx, kind, mask, value, |_, lanes| {
            let is_matched = warp::is_matched(&lanes);
            Flow::results([lanes.into(), is_matched.into()])
        })
    })
}

/// `redux.sync d, a, membermask`.
fn reduce(ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let redux = match ty {
        Scalar::Float(..) => Redux::Floats {
            is_maximum: modifiers.one_of(&["min", "max"])? == "max",
            is_absolute: modifiers.has("abs"),
            keeps_nan: modifiers.has("NaN"),
        },
        _ => Redux::Integers(modifiers.take(|part| integer_reduction(part, ty))?),
    };
    blocking(move |cx, operands| {
        let [value] = operands.sources(cx, [32])?;
        let mask = operands.control(cx, 2, 32)? as u32;
        warp::reduce(cx, redux, mask, value, |_, result| Flow::result(result))
    })
}

fn integer_reduction(name: &str, ty: Scalar) -> Option<BinaryOp> {
    let [min, max] = extrema(ty.is_signed());
    Some(match name {
        "add" => BinaryOp::Add,
        "and" => BinaryOp::And,
        "or" => BinaryOp::Or,
        "xor" => BinaryOp::Xor,
        "min" => min,
        "max" => max,
        _ => return None,
    })
}

/// `elect.sync d|p, membermask`.
fn elect() -> Option<Action> {
    blocking(|cx, operands| {
        let mask = operands.control(cx, 1, 32)? as u32;
        warp::elect(cx, mask, |cx, leader| {
            let is_leader = cx.position()?.lane() == leader;
            Flow::results([word(leader), Value::bool(is_leader)])
        })
    })
}

/// The barriers of a warp, of a cluster and of a block.
fn barrier(is_aligned: bool, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["cta", "aligned"]);
    let kind = modifiers.one_of(&["sync", "arrive", "red", "wait"])?;
    if modifiers.has("warp") {
        return blocking(|cx, operands| {
            let mask = operands.control(cx, 0, 32)? as u32;
            cx.barrier(Collective::new(
                "bar.warp.sync",
                Participants::Lanes(mask.into()),
            ))
        });
    }
    if modifiers.has("cluster") {
        let releases = modifiers.ordering() != Some(Ordering::Relaxed);
        return if kind == "wait" {
            blocking(|cx, _| cx.cluster_wait())
        } else {
            doing(move |cx, _| cx.cluster_arrive(releases))
        };
    }
    block_barrier(kind, is_aligned, modifiers)
}

/// `{d,} id {, threads} {, vote}`, where only a reduction has a destination and a vote.
fn block_barrier(kind: &str, is_aligned: bool, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let mut question = None;
    if kind == "red" {
        // The question implies the type of its answer.
        modifiers.scalar()?;
        question = Some(modifiers.take(Question::named)?);
    }
    let waits = kind != "arrive";
    let votes = question.is_some();
    blocking(move |cx, operands| {
        let first = usize::from(votes);
        let end = operands.len().saturating_sub(votes.into());
        let id = operands.control(cx, first, 32)? as u32;
        let mut barrier = NamedBarrier {
            id,
            threads: None,
            waits,
            is_aligned,
            vote: None,
            fenced: Fenced::Everything,
        };
        if first + 1 < end {
            barrier.threads = Some(operands.control(cx, first + 1, 32)? as u32);
        }
        if votes {
            barrier.vote = Some(operands.control(cx, end, 1)? != 0);
        }
        named_barrier::arrive(cx, barrier, move |_, tally| {
            let Some(question) = question else {
                return Flow::done();
            };
            let width = if question == Question::Count { 32 } else { 1 };
            Flow::result(Value::int(width, tally.verdict(question).into()))
        })
    })
}

/// An instruction whose operands are `[address], count`.
fn on_count(rule: fn(&mut OpContext<'_>, Pointer, u64) -> Result<()>) -> Option<Action> {
    doing(move |cx, operands| {
        let address = operands.address(cx, 0)?;
        let count = operands.control(cx, 1, 32)?;
        rule(cx, address, count)
    })
}

/// A test that `is_spun_on` blocks at once, so that a deadlock is seen.
pub(super) fn mbarrier(modifiers: &mut Modifiers<'_>, is_spun_on: bool) -> Option<Action> {
    modifiers.ignore_spaces();
    modifiers.ignore(&["b64"]);
    let name = modifiers.take(Some)?;
    let is_relaxed = modifiers.ordering() == Some(Ordering::Relaxed);
    let semantics = Semantics::new(is_relaxed, modifiers.scope());
    match name {
        "init" => on_count(mbarrier::init),
        "expect_tx" => on_count(mbarrier::expect_bytes),
        "complete_tx" => on_count(|cx, address, bytes| {
            mbarrier::complete_bytes(cx, address, bytes, &VectorClock::default())
        }),
        "pending_count" => computing(|cx, operands| {
            let state = operands.control(cx, 1, 64)?;
            Ok(word(mbarrier::pending_count(state) as u32))
        }),
        "inval" => doing(|cx, operands| {
            let address = operands.address(cx, 0)?;
            mbarrier::invalidate(cx, address)
        }),
        "arrive" | "arrive_drop" => {
            let arrival = Arrival {
                drops: name == "arrive_drop",
                may_complete: !modifiers.has("noComplete"),
                semantics,
                ..Arrival::ONE
            };
            arrive(arrival, modifiers)
        }
        "test_wait" | "try_wait" => test_phase(semantics, is_spun_on, modifiers),
        _ => None,
    }
}

/// `mbarrier.arrive state, [address] {, count}`. With `.expect_tx` the count is one of bytes.
fn arrive(plain: Arrival, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let counts_bytes = modifiers.has("expect_tx");
    computing(move |cx, operands| {
        let address = operands.address(cx, 1)?;
        let arrival = match operands.optional(cx, 2)? {
            Some(bytes) if counts_bytes => Arrival { bytes, ..plain },
            Some(count) => Arrival { count, ..plain },
            None => plain,
        };
        let state = mbarrier::arrive(cx, address, arrival)?;
        Ok(Value::int(64, state as i64))
    })
}

/// `mbarrier.test_wait has_ended, [address], phase`, and `try_wait`.
fn test_phase(
    semantics: Semantics,
    is_spun_on: bool,
    modifiers: &mut Modifiers<'_>,
) -> Option<Action> {
    let has_parity = modifiers.has("parity");
    blocking(move |cx, operands| {
        let address = operands.address(cx, 1)?;
        let phase = if has_parity {
            Phase::Parity(operands.control(cx, 2, 1)? != 0)
        } else {
            Phase::State(operands.control(cx, 2, 64)?)
        };
        if is_spun_on && !semantics.is_relaxed {
            cx.then(|_, _| Flow::result(Value::bool(true)));
            return mbarrier::wait(cx, address, phase, semantics.scope);
        }
        mbarrier::test(cx, address, phase, semantics, |_, has_ended| {
            Flow::result(Value::bool(has_ended))
        })
    })
}
