//! "Parallel Synchronization and Communication Instructions", and those that end a thread.

use mliri_machine::Flow;
use mliri_machine::stop::Stop;
use mliri_machine::threads::{Collective, Ordering, Participants};
use mliri_machine::value::{Value, Values};
use mliri_semantics::int::BinaryOp;

use super::instruction::{Action, blocking, computing, doing, nothing};
use crate::hardware::integers::extrema;
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::hardware::modifiers::Modifiers;
use crate::hardware::named_barrier::{self, NamedBarrier, Question};
use crate::hardware::warp::{self, Shuffle, Vote};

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
        "exit" => blocking(|cx, _| cx.position().and_then(|_| cx.exit_thread(Values::new()))),
        "activemask" => blocking(|cx, _| warp::active_mask(cx, |_, mask| Flow::result(word(mask)))),
        "setmaxnreg" | "nanosleep" | "griddepcontrol" => {
            modifiers.ignore(&["inc", "dec", "aligned", "wait", "launch_dependents"]);
            nothing()
        }
        _ if !is_synchronous => None,
        "shfl" => modifiers.take(Shuffle::from_name).and_then(|mode| {
            blocking(move |cx, x| {
                let [offset, clamp, mask] = [
                    x.control(cx, 2, 32)?,
                    x.control(cx, 3, 32)?,
                    x.control(cx, 4, 32)?,
                ]
                .map(|operand| operand as u32);
                let value = x.number(cx, 1, 32)?;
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
        }),
        "vote" => modifiers.take(Vote::from_name).and_then(|kind| {
            blocking(move |cx, x| {
                let value = x.number(cx, 1, 1)?;
                let mask = x.control(cx, 2, 32)? as u32;
                warp::vote(cx, kind, mask, value, |_, result| Flow::result(result))
            })
        }),
        "match" => {
            let kind = modifiers.take(warp::Match::from_name)?;
            let width = ty?.width();
            blocking(move |cx, x| {
                let value = x.number(cx, 1, width)?;
                let mask = x.control(cx, 2, 32)? as u32;
                warp::matching(cx, kind, mask, value, |_, lanes| {
                    let is_any = lanes
                        .to_u64()
                        .map_or_else(|| lanes.extract(0, 1).into(), |bits| Value::bool(bits != 0));
                    Flow::results([lanes.into(), is_any])
                })
            })
        }
        "redux" => {
            let is_signed = ty
                .filter(|ty| !matches!(ty, super::instruction::Scalar::Float(..)))?
                .is_signed();
            let op = modifiers.take(|part| match part {
                "add" => Some(BinaryOp::Add),
                "and" => Some(BinaryOp::And),
                "or" => Some(BinaryOp::Or),
                "xor" => Some(BinaryOp::Xor),
                "min" | "max" => Some(extrema(is_signed)[usize::from(part == "max")]),
                _ => None,
            })?;
            blocking(move |cx, x| {
                let value = x.number(cx, 1, 32)?;
                let mask = x.control(cx, 2, 32)? as u32;
                warp::reduce(cx, op, mask, value, |_, result| Flow::result(result))
            })
        }
        _ => blocking(|cx, x| {
            let mask = x.control(cx, 1, 32)? as u32;
            warp::elect(cx, mask, |cx, leader| {
                Flow::results([word(leader), Value::bool(cx.position()?.lane() == leader)])
            })
        }),
    }
}

fn barrier(is_aligned: bool, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["cta", "aligned"]);
    let kind = modifiers.one_of(&["sync", "arrive", "red", "wait"])?;
    if modifiers.has("warp") {
        return blocking(|cx, x| {
            let mask = x.control(cx, 0, 32)? as u32;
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
    let question = if kind == "red" {
        Some(modifiers.scalar().and(modifiers.take(Question::named))?)
    } else {
        None
    };
    let waits = kind != "arrive";
    let votes = question.is_some();
    blocking(move |cx, x| {
        let first = usize::from(votes);
        let end = x.len().saturating_sub(votes.into());
        let id = x.control(cx, first, 32)? as u32;
        let threads = (first + 1 < end)
            .then(|| x.control(cx, first + 1, 32))
            .transpose()?
            .map(|count| count as u32);
        let vote = votes
            .then(|| x.control(cx, end, 1))
            .transpose()?
            .map(|vote| vote != 0);
        named_barrier::arrive(
            cx,
            NamedBarrier {
                id,
                threads,
                waits,
                is_aligned,
                vote,
            },
            move |_, tally| {
                let width = if question == Some(Question::Count) {
                    32
                } else {
                    1
                };
                Flow::results(
                    question.map(|question| Value::int(width, tally.verdict(question).into())),
                )
            },
        )
    })
}

/// A test that `is_spun_on` blocks at once, so that a deadlock is seen.
pub(super) fn mbarrier(modifiers: &mut Modifiers<'_>, is_spun_on: bool) -> Option<Action> {
    modifiers.ignore_spaces();
    modifiers.ignore(&["b64", "cta", "cluster"]);
    let name = modifiers.take(Some)?;
    let is_relaxed = modifiers.ordering() == Some(Ordering::Relaxed);
    match name {
        "init" | "expect_tx" | "complete_tx" => {
            let rule = match name {
                "init" => mbarrier::init,
                "expect_tx" => mbarrier::expect_bytes,
                _ => |cx: &mut mliri_machine::OpContext<'_>, at, bytes| {
                    mbarrier::complete_bytes(cx, at, bytes, &Default::default())
                },
            };
            doing(move |cx, x| {
                let at = x.address(cx, 0)?;
                let count = x.control(cx, 1, 32)?;
                rule(cx, at, count)
            })
        }
        "pending_count" => {
            computing(|cx, x| Ok(word(mbarrier::pending_count(x.control(cx, 1, 64)?) as u32)))
        }
        "inval" => doing(|cx, x| x.address(cx, 0).and_then(|at| mbarrier::invalidate(cx, at))),
        "arrive" | "arrive_drop" => {
            let drops = name != "arrive";
            let may_complete = !modifiers.has("noComplete");
            let has_bytes = modifiers.has("expect_tx");
            computing(move |cx, x| {
                let at = x.address(cx, 1)?;
                let given = x.optional(cx, 2)?;
                let (count, bytes) = if has_bytes {
                    (1, given.unwrap_or(0))
                } else {
                    (given.unwrap_or(1), 0)
                };
                let state = mbarrier::arrive(
                    cx,
                    at,
                    Arrival {
                        count,
                        bytes,
                        drops,
                        may_complete,
                        is_relaxed,
                    },
                )?;
                Ok(Value::int(64, state as i64))
            })
        }
        "test_wait" | "try_wait" => {
            let has_parity = modifiers.has("parity");
            blocking(move |cx, x| {
                let at = x.address(cx, 1)?;
                let phase = if has_parity {
                    Phase::Parity(x.control(cx, 2, 1)? != 0)
                } else {
                    Phase::State(x.control(cx, 2, 64)?)
                };
                if is_spun_on && !is_relaxed {
                    cx.then(|_, _| Flow::result(Value::bool(true)));
                    return mbarrier::wait(cx, at, phase);
                }
                mbarrier::test(cx, at, phase, is_relaxed, |_, has_ended| {
                    Flow::result(Value::bool(has_ended))
                })
            })
        }
        _ => None,
    }
}
