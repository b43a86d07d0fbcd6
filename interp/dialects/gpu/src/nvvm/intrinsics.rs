//! The `llvm.nvvm.*` intrinsics, called by name.

use mliri_ir::{Attr, Op};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Ordering, Scope};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::matrices::{entries, give_entries};
use super::{barriers, copies, copy_intrinsics, matrix_intrinsics, numbers, threads};
use crate::hardware::groups::{self, Queue};
use crate::hardware::mbarrier::{self, Arrival};
use crate::hardware::named_barrier::{NamedBarrier, Question};
use crate::hardware::registers::Register;
use crate::hardware::warp::{self, Shuffle, Vote};
use crate::hardware::{mma, proxy, scope_named};
use crate::operands::{give, give_integer, pointer, unsigned};

pub(crate) fn register(ops: &mut Ops) {
    ops.add("@llvm.nvvm", run);
}

fn name_of(op: Op<'_>) -> &str {
    let callee = || op.resolve_attr("callee").and_then(Op::symbol_name);
    op.attr("intrin")
        .and_then(Attr::as_str)
        .or_else(callee)
        .unwrap_or_default()
}

/// An intrinsic's name, and its parts after `llvm.nvvm`.
struct Name(String, Vec<String>);

fn run(cx: &mut OpContext<'_>) -> Step {
    let Name(name, parts) = cx.cached(|op| {
        Ok(Name(
            name_of(op).into(),
            name_of(op).split('.').skip(2).map(String::from).collect(),
        ))
    })?;
    let parts: Vec<_> = parts.iter().map(String::as_str).collect();
    let unknown = || Stop::unsupported(format!("the intrinsic `{name}`"));
    let count = |cx: &OpContext<'_>| unsigned(cx, 0, "the number of groups");
    match parts[..] {
        ["read", "ptx", "sreg", ref rest @ ..] => {
            let find = |_| {
                Register::all()
                    .find(|(known, _)| *known == rest.join("."))
                    .map(|(_, register)| register)
                    .ok_or_else(unknown)
            };
            threads::read(cx, *cx.cached(find)?)
        }
        ["shfl", "sync", mode, _] => {
            threads::shuffle(cx, Shuffle::from_name(mode).ok_or_else(unknown)?)
        }
        ["vote", kind, "sync"] => threads::vote(cx, Vote::from_name(kind).ok_or_else(unknown)?),
        ["match", kind @ ("any" | "all"), "sync", _] => threads::matching(cx, kind == "all"),
        ["redux", "sync", kind] => {
            threads::reduce(cx, threads::reduction(kind).ok_or_else(unknown)?)
        }
        ["elect", "sync"] => elect(cx),
        ["activemask"] => warp::active_mask(cx, |cx: &mut OpContext<'_>, mask: u32| {
            give_integer(cx, mask.into())
        }),
        ["mapa", ..] => threads::map_shared(cx),
        ["isspacep", "shared"] => {
            let is_own = cx.shared_rank(pointer(cx, 0)?.defined("the pointer")?)
                == Some(cx.position()?.rank);
            give_integer(cx, is_own.into())
        }
        ["exit"] => threads::exit(cx),
        ["nanosleep"] => threads::sleep(cx),
        ["bar", "warp", "sync"] => barriers::warp_barrier(cx),
        ["barrier", "cluster", "arrive", ref rest @ ..] => cx
            .cluster_arrive(!rest.contains(&"relaxed"))
            .and_then(|()| Flow::done()),
        ["barrier", "cluster", "wait", ..] => cx.cluster_wait(),
        ["barrier0" | "barrier" | "bar", ..] => barrier(cx, &parts),
        ["membar", scope] => barriers::fence(
            cx,
            Ordering::SeqCst,
            scope_named(scope).ok_or_else(unknown)?,
        ),
        ["fence", "sc", "cluster"] => barriers::fence(cx, Ordering::SeqCst, Scope::Cluster),
        ["fence", "mbarrier_init", ..] => barriers::fence(cx, Ordering::Release, Scope::Cluster),
        ["fence", "proxy", "tensormap_generic", order, scope] => {
            let ordering = if order == "acquire" {
                Ordering::Acquire
            } else {
                Ordering::Release
            };
            barriers::fence(cx, ordering, scope_named(scope).ok_or_else(unknown)?)
        }
        ["fence", "proxy", "async", ..] if !parts.contains(&"global") => {
            proxy::fence(cx);
            Flow::done()
        }
        ["fence", "proxy", "alias" | "async", ..]
        | [
            "prefetch" | "prefetchu" | "setmaxnreg" | "griddepcontrol",
            ..,
        ] => Flow::done(),
        ["mbarrier", ref rest @ .., "scope", _, "space", _] => {
            scoped_mbarrier(cx, rest).ok_or_else(unknown)?
        }
        ["mbarrier", ref rest @ ..] => match *rest.strip_suffix(&["shared"]).unwrap_or(rest) {
            ["init"] => barriers::init(cx).and_then(|()| Flow::done()),
            ["pending", "count"] => {
                give_integer(cx, mbarrier::pending_count(unsigned(cx, 0, "the state")?))
            }
            ["inval"] => barriers::invalidate(cx),
            ["test", "wait"] => barriers::test(cx, false),
            ["arrive"] | ["arrive", "drop"] => barriers::arrive(
                cx,
                Arrival {
                    drops: rest.contains(&"drop"),
                    ..Arrival::ONE
                },
            ),
            ["arrive", .., "noComplete"] => {
                let count = unsigned(cx, 1, "the count")?;
                let drops = rest.contains(&"drop");
                barriers::arrive(
                    cx,
                    Arrival {
                        count,
                        drops,
                        may_complete: false,
                        ..Arrival::ONE
                    },
                )
            }
            _ => Err(unknown()),
        },
        ["cp", "async", "ca" | "cg", "shared", "global", size, ..] => {
            copies::copy(cx, size.parse().map_err(|_| unknown())?)
        }
        ["cp", "async", "mbarrier", "arrive", ref rest @ ..] => {
            copies::arrive(cx, rest.contains(&"noinc"))
        }
        ["cp", "async", "commit", "group"] => copies::commit(cx, Queue::Copy),
        ["cp", "async", "wait", "group"] => copies::wait(cx, Queue::Copy, count(cx)?),
        ["cp", "async", "wait", "all"] => {
            groups::commit(cx, Queue::Copy);
            copies::wait(cx, Queue::Copy, 0)
        }
        ["cp", "async", "bulk", "commit", "group"] => copies::commit(cx, Queue::Bulk),
        ["cp", "async", "bulk", "wait", "group", ref rest @ ..] => {
            copies::wait_for_bulk(cx, count(cx)?, rest == ["read"])
        }
        ["cp", "async", "bulk", ref rest @ ..] => copy_intrinsics::bulk(cx, rest)
            .ok_or_else(unknown)?
            .and_then(|()| Flow::done()),
        ["mma", ref rest @ ..] => matrix_intrinsics::mma(cx, rest).ok_or_else(unknown)?,
        ["wmma", ref rest @ ..] => matrix_intrinsics::wmma(cx, rest).ok_or_else(unknown)?,
        ["wgmma", "fence", ..] => Flow::done(),
        ["wgmma", "commit_group", ..] => copies::commit(cx, Queue::Wgmma),
        ["wgmma", "wait_group", ..] => copies::wait(cx, Queue::Wgmma, count(cx)?),
        ["ldmatrix", "sync", "aligned", "m8n8", tiles, ref rest @ ..] if rest.contains(&"b16") => {
            let tiles = tiles
                .trim_start_matches('x')
                .parse()
                .map_err(|_| unknown())?;
            mma::load_tiles(
                cx,
                pointer(cx, 0)?,
                tiles,
                rest.contains(&"trans"),
                give_entries,
            )
        }
        ["stmatrix", "sync", "aligned", "m8n8", ref rest @ ..] if rest.contains(&"b16") => {
            mma::store_tiles(
                cx,
                pointer(cx, 0)?,
                entries(cx, 1..cx.op().operand_ids().len(), 16)?,
                rest.contains(&"trans"),
            )
        }
        ["ldg" | "ldu", "global", ..] => {
            let ty = cx.op().results().next().ok_or_else(unknown)?.ty();
            Flow::result(cx.load(pointer(cx, 0)?, ty, None)?)
        }
        _ => numbers::call_named(cx, name),
    }
}

/// The forms that name a scope. Each has an address, and then a count or a phase.
fn scoped_mbarrier(cx: &mut OpContext<'_>, parts: &[&str]) -> Option<Step> {
    let is_relaxed = parts.contains(&"relaxed");
    let arrival = Arrival {
        drops: parts.contains(&"drop"),
        is_relaxed,
        ..Arrival::ONE
    };
    let count = |cx: &OpContext<'_>| unsigned(cx, 1, "the count");
    Some(match parts {
        ["expect", "tx"] => barriers::expect_bytes(cx),
        ["complete", "tx"] => barriers::complete_bytes(cx),
        ["arrive", ..] if parts.contains(&"tx") => {
            count(cx).and_then(|bytes| barriers::arrive(cx, Arrival { bytes, ..arrival }))
        }
        ["arrive", ..] => {
            count(cx).and_then(|count| barriers::arrive(cx, Arrival { count, ..arrival }))
        }
        ["test" | "try", "wait", ..] => barriers::test(cx, is_relaxed),
        _ => return None,
    })
}

fn elect(cx: &mut OpContext<'_>) -> Step {
    let lane = cx.position()?.lane();
    warp::elect(
        cx,
        threads::mask(cx, 0)?,
        move |cx: &mut OpContext<'_>, leader: u32| {
            give(
                cx,
                &[
                    Number::from_u64(32, leader.into()),
                    Number::from_bool(leader == lane),
                ],
            )
        },
    )
}

/// Every spelling takes an id, a count of threads and a vote, in that order, and leaves out what it
/// does not have.
fn barrier(cx: &mut OpContext<'_>, parts: &[&str]) -> Step {
    let question = parts.iter().find_map(|part| Question::named(part));
    let numbers = (0..cx.op().operand_ids().len())
        .map(|index| unsigned(cx, index, "an operand of a barrier"));
    let mut numbers = numbers
        .map(|number| Ok(number? as u32))
        .collect::<Result<Vec<_>>>()?;
    let vote = question.and_then(|_| numbers.pop()).map(|vote| vote != 0);
    let is_aligned = parts.contains(&"aligned")
        || !(parts.contains(&"cta") || parts.starts_with(&["barrier", "sync"]));
    let id = numbers.first().copied().unwrap_or(0);
    let threads = numbers.get(1).copied();
    let barrier = NamedBarrier {
        id,
        threads,
        waits: !parts.contains(&"arrive"),
        is_aligned,
        vote,
    };
    barriers::named(cx, barrier, question)
}
