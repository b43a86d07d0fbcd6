//! The `llvm.nvvm.*` intrinsics, called by name.

use mliri_ir::{Attr, Op};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Ordering, Scope};
use mliri_machine::{Flow, Machine, Step};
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

fn run(m: &mut Machine<'_>) -> Step {
    let Name(name, parts) = m.cached(|op| {
        Ok(Name(
            name_of(op).into(),
            name_of(op).split('.').skip(2).map(String::from).collect(),
        ))
    })?;
    let parts: Vec<_> = parts.iter().map(String::as_str).collect();
    let unknown = || Stop::unsupported(format!("the intrinsic `{name}`"));
    let count = |m: &Machine<'_>| unsigned(m, 0, "the number of groups");
    match parts[..] {
        ["read", "ptx", "sreg", ref rest @ ..] => {
            let find = |_| {
                Register::all()
                    .find(|(known, _)| *known == rest.join("."))
                    .map(|(_, register)| register)
                    .ok_or_else(unknown)
            };
            threads::read(m, *m.cached(find)?)
        }
        ["shfl", "sync", mode, _] => {
            threads::shuffle(m, Shuffle::from_name(mode).ok_or_else(unknown)?)
        }
        ["vote", kind, "sync"] => threads::vote(m, Vote::from_name(kind).ok_or_else(unknown)?),
        ["match", kind @ ("any" | "all"), "sync", _] => threads::matching(m, kind == "all"),
        ["redux", "sync", kind] => {
            threads::reduce(m, threads::reduction(kind).ok_or_else(unknown)?)
        }
        ["elect", "sync"] => elect(m),
        ["activemask"] => warp::active_mask(m, |m: &mut Machine<'_>, mask: u32| {
            give_integer(m, mask.into())
        }),
        ["mapa", ..] => threads::map_shared(m),
        ["isspacep", "shared"] => {
            let is_own =
                m.shared_rank(pointer(m, 0)?.defined("the pointer")?) == Some(m.position()?.rank);
            give_integer(m, is_own.into())
        }
        ["exit"] => threads::exit(m),
        ["nanosleep"] => threads::sleep(m),
        ["bar", "warp", "sync"] => barriers::warp_barrier(m),
        ["barrier", "cluster", "arrive", ref rest @ ..] => m
            .cluster_arrive(!rest.contains(&"relaxed"))
            .and_then(|()| Flow::done()),
        ["barrier", "cluster", "wait", ..] => m.cluster_wait(),
        ["barrier0" | "barrier" | "bar", ..] => barrier(m, &parts),
        ["membar", scope] => {
            barriers::fence(m, Ordering::SeqCst, scope_named(scope).ok_or_else(unknown)?)
        }
        ["fence", "sc", "cluster"] => barriers::fence(m, Ordering::SeqCst, Scope::Cluster),
        ["fence", "mbarrier_init", ..] => barriers::fence(m, Ordering::Release, Scope::Cluster),
        ["fence", "proxy", "tensormap_generic", order, scope] => {
            let ordering = if order == "acquire" {
                Ordering::Acquire
            } else {
                Ordering::Release
            };
            barriers::fence(m, ordering, scope_named(scope).ok_or_else(unknown)?)
        }
        ["fence", "proxy", "async", ..] if !parts.contains(&"global") => {
            proxy::fence(m);
            Flow::done()
        }
        ["fence", "proxy", "alias" | "async", ..]
        | [
            "prefetch" | "prefetchu" | "setmaxnreg" | "griddepcontrol",
            ..,
        ] => Flow::done(),
        ["mbarrier", ref rest @ .., "scope", _, "space", _] => {
            scoped_mbarrier(m, rest).ok_or_else(unknown)?
        }
        ["mbarrier", ref rest @ ..] => match *rest.strip_suffix(&["shared"]).unwrap_or(rest) {
            ["init"] => barriers::init(m).and_then(|()| Flow::done()),
            ["pending", "count"] => {
                give_integer(m, mbarrier::pending_count(unsigned(m, 0, "the state")?))
            }
            ["inval"] => barriers::invalidate(m),
            ["test", "wait"] => barriers::test(m, false),
            ["arrive"] | ["arrive", "drop"] => barriers::arrive(
                m,
                Arrival {
                    drops: rest.contains(&"drop"),
                    ..Arrival::ONE
                },
            ),
            ["arrive", .., "noComplete"] => {
                let count = unsigned(m, 1, "the count")?;
                let drops = rest.contains(&"drop");
                barriers::arrive(
                    m,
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
            copies::copy(m, size.parse().map_err(|_| unknown())?)
        }
        ["cp", "async", "mbarrier", "arrive", ref rest @ ..] => {
            copies::arrive(m, rest.contains(&"noinc"))
        }
        ["cp", "async", "commit", "group"] => copies::commit(m, Queue::Copy),
        ["cp", "async", "wait", "group"] => copies::wait(m, Queue::Copy, count(m)?),
        ["cp", "async", "wait", "all"] => {
            groups::commit(m, Queue::Copy);
            copies::wait(m, Queue::Copy, 0)
        }
        ["cp", "async", "bulk", "commit", "group"] => copies::commit(m, Queue::Bulk),
        ["cp", "async", "bulk", "wait", "group", ref rest @ ..] => {
            copies::wait_for_bulk(m, count(m)?, rest == ["read"])
        }
        ["cp", "async", "bulk", ref rest @ ..] => copy_intrinsics::bulk(m, rest)
            .ok_or_else(unknown)?
            .and_then(|()| Flow::done()),
        ["mma", ref rest @ ..] => matrix_intrinsics::mma(m, rest).ok_or_else(unknown)?,
        ["wmma", ref rest @ ..] => matrix_intrinsics::wmma(m, rest).ok_or_else(unknown)?,
        ["wgmma", "fence", ..] => Flow::done(),
        ["wgmma", "commit_group", ..] => copies::commit(m, Queue::Wgmma),
        ["wgmma", "wait_group", ..] => copies::wait(m, Queue::Wgmma, count(m)?),
        ["ldmatrix", "sync", "aligned", "m8n8", tiles, ref rest @ ..] if rest.contains(&"b16") => {
            let tiles = tiles
                .trim_start_matches('x')
                .parse()
                .map_err(|_| unknown())?;
            mma::load_tiles(
                m,
                pointer(m, 0)?,
                tiles,
                rest.contains(&"trans"),
                give_entries,
            )
        }
        ["stmatrix", "sync", "aligned", "m8n8", ref rest @ ..] if rest.contains(&"b16") => {
            mma::store_tiles(
                m,
                pointer(m, 0)?,
                entries(m, 1..m.op().operand_ids().len(), 16)?,
                rest.contains(&"trans"),
            )
        }
        ["ldg" | "ldu", "global", ..] => {
            let ty = m.op().results().next().ok_or_else(unknown)?.ty();
            Flow::result(m.load(pointer(m, 0)?, ty, None)?)
        }
        _ => numbers::call_named(m, name),
    }
}

/// The forms that name a scope. Each has an address, and then a count or a phase.
fn scoped_mbarrier(m: &mut Machine<'_>, parts: &[&str]) -> Option<Step> {
    let is_relaxed = parts.contains(&"relaxed");
    let arrival = Arrival {
        drops: parts.contains(&"drop"),
        is_relaxed,
        ..Arrival::ONE
    };
    let count = |m: &Machine<'_>| unsigned(m, 1, "the count");
    Some(match parts {
        ["expect", "tx"] => barriers::expect_bytes(m),
        ["complete", "tx"] => barriers::complete_bytes(m),
        ["arrive", ..] if parts.contains(&"tx") => {
            count(m).and_then(|bytes| barriers::arrive(m, Arrival { bytes, ..arrival }))
        }
        ["arrive", ..] => {
            count(m).and_then(|count| barriers::arrive(m, Arrival { count, ..arrival }))
        }
        ["test" | "try", "wait", ..] => barriers::test(m, is_relaxed),
        _ => return None,
    })
}

fn elect(m: &mut Machine<'_>) -> Step {
    let lane = m.position()?.lane();
    warp::elect(
        m,
        threads::mask(m, 0)?,
        move |m: &mut Machine<'_>, leader: u32| {
            give(
                m,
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
fn barrier(m: &mut Machine<'_>, parts: &[&str]) -> Step {
    let question = parts.iter().find_map(|part| Question::named(part));
    let numbers =
        (0..m.op().operand_ids().len()).map(|index| unsigned(m, index, "an operand of a barrier"));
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
    barriers::named(m, barrier, question)
}
