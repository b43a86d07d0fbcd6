//! The intrinsics for barriers, fences and mbarriers.

use mliri_machine::Flow;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Ordering, Scope};

use super::{Intrinsic, Rule, planned, rule};
use crate::hardware::mbarrier::{self, Arrival, Semantics};
use crate::hardware::named_barrier::Question;
use crate::hardware::scope_named;
use crate::hardware::spaces::Space;
use crate::nvvm::barriers::{self, BlockBarrier};
use crate::nvvm::mbarriers::{self, Arrive, Test};
use crate::operands::{give_integer, unsigned};

/// `parts` are those of the name after `llvm.nvvm`.
pub(super) fn barrier(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["bar", "warp", "sync"] => call.on(barriers::warp_barrier),
        ["barrier", "cluster", "arrive", rest @ ..] if rest.contains(&"relaxed") => {
            rule(|cx| barriers::cluster_arrive(cx, Ordering::Relaxed))
        }
        ["barrier", "cluster", "arrive", ..] => {
            rule(|cx| barriers::cluster_arrive(cx, Ordering::Release))
        }
        ["barrier", "cluster", "wait", ..] => rule(|cx| cx.cluster_wait()),
        _ => planned(block_barrier(call, parts), BlockBarrier::run),
    }
}

/// Every spelling takes an id, a count of threads and a vote, in that order, and leaves out what it
/// does not have.
fn block_barrier(call: Intrinsic<'_>, parts: &[&str]) -> BlockBarrier {
    let question = parts.iter().find_map(|part| Question::named(part));
    let mut operands = call.operands.iter();
    let vote = question.and_then(|_| operands.next_back());
    // The oldest spellings are aligned without saying so.
    let may_be_unaligned = parts.contains(&"cta") || parts.starts_with(&["barrier", "sync"]);
    BlockBarrier {
        id: operands.next(),
        threads: operands.next(),
        vote,
        question,
        waits: !parts.contains(&"arrive"),
        is_aligned: parts.contains(&"aligned") || !may_be_unaligned,
    }
}

/// `parts` are those of the name after `llvm.nvvm`.
pub(super) fn fence(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    let (ordering, scope) = match parts {
        ["membar", scope] => (Ordering::SeqCst, call.known(scope_named(scope))?),
        ["fence", "sc", "cluster"] => (Ordering::SeqCst, Scope::Cluster),
        ["fence", "mbarrier_init", ..] => return rule(barriers::fence_initialisations),
        ["fence", order, "sync_restrict", ..] => {
            let ordering = barriers::one_sided(order);
            return rule(move |cx| barriers::fence_shared_memory(cx, ordering));
        }
        ["fence", "proxy", "tensormap_generic", order, scope] => {
            (barriers::one_sided(order), call.known(scope_named(scope))?)
        }
        ["fence", "proxy", "async", rest @ ..] => {
            let space = match rest {
                [] => Space::Generic,
                ["global"] => Space::Global,
                _ => Space::Cluster,
            };
            return rule(move |cx| barriers::fence_async_proxy(cx, space));
        }
        ["fence", "proxy", "alias"] => return rule(|_| Flow::done()),
        _ => return Err(call.unknown()),
    };
    rule(move |cx| barriers::fence(cx, ordering, scope))
}

/// `parts` are those of the name after `mbarrier`.
pub(super) fn mbarrier(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    if let [rest @ .., "scope", scope, "space", _] = parts {
        let semantics = Semantics::new(rest.contains(&"relaxed"), scope_named(scope));
        return scoped_mbarrier(call, rest, semantics);
    }
    let arrival = Arrival {
        drops: parts.contains(&"drop"),
        ..Arrival::ONE
    };
    match parts.strip_suffix(&["shared"]).unwrap_or(parts) {
        ["init"] => call.on(mbarriers::init),
        ["inval"] => call.on(mbarriers::invalidate),
        ["pending", "count"] => call.on(|[state], cx| {
            let state = unsigned(cx, state, "the state")?;
            give_integer(cx, mbarrier::pending_count(state))
        }),
        ["test", "wait"] => {
            let [address, phase] = call.operands.first()?;
            planned(
                Test {
                    address,
                    phase,
                    semantics: Semantics::new(false, None),
                },
                Test::run,
            )
        }
        ["arrive"] | ["arrive", "drop"] => {
            let [address] = call.operands.first()?;
            planned(Arrive::new(address, arrival), Arrive::run)
        }
        ["arrive", .., "noComplete"] => {
            let [address, count] = call.operands.first()?;
            let mut plan = Arrive::new(address, arrival);
            plan.count = Some(count);
            plan.arrival.may_complete = false;
            planned(plan, Arrive::run)
        }
        _ => Err(call.unknown()),
    }
}

/// The forms that name a scope. Each has an address, and then a count or a phase.
fn scoped_mbarrier(call: Intrinsic<'_>, parts: &[&str], semantics: Semantics) -> Result<Rule> {
    match parts {
        ["expect", "tx"] => call.on(mbarriers::expect_bytes),
        ["complete", "tx"] => call.on(mbarriers::complete_bytes),
        ["arrive", rest @ ..] => {
            let [address, count] = call.operands.first()?;
            let arrival = Arrival {
                drops: rest.contains(&"drop"),
                semantics,
                ..Arrival::ONE
            };
            let mut plan = Arrive::new(address, arrival);
            if rest.contains(&"tx") {
                plan.bytes = Some(count);
            } else {
                plan.count = Some(count);
            }
            planned(plan, Arrive::run)
        }
        ["test" | "try", "wait", ..] => {
            let [address, phase] = call.operands.first()?;
            planned(
                Test {
                    address,
                    phase,
                    semantics,
                },
                Test::run,
            )
        }
        _ => Err(call.unknown()),
    }
}
