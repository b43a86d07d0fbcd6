//! `llvm.nvvm.tcgen05.*` and `llvm.nvvm.clusterlaunchcontrol.*`.

use mliri_machine::Flow;
use mliri_machine::stop::Result;

use super::{Intrinsic, Rule, rule};
use crate::hardware::groups::Queue;
use crate::hardware::launch_control;
use crate::hardware::tcgen05::fences;
use crate::nvvm::blackwell;
use crate::operands::number;

/// `parts` are those of the name after `tcgen05`.
pub(super) fn tcgen05(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["alloc", "cg1" | "cg2"] | ["alloc", "shared", "cg1" | "cg2"] => {
            call.on(blackwell::allocate)
        }
        ["dealloc", "cg1" | "cg2"] => call.on(blackwell::deallocate),
        ["relinq", "alloc", "permit", _] => rule(blackwell::relinquish),
        ["wait", "ld"] => rule(|cx| blackwell::wait(cx, Queue::TensorLoad)),
        ["wait", "st"] => rule(|cx| blackwell::wait(cx, Queue::TensorStore)),
        ["fence", "before", "thread", "sync"] => rule(|cx| {
            fences::before_synchronising(cx)?;
            Flow::done()
        }),
        ["fence", "after", "thread", "sync"] => rule(|cx| {
            fences::after_synchronising(cx)?;
            Flow::done()
        }),
        ["commit", "cg1" | "cg2"] | ["commit", "shared", "cg1" | "cg2"] => {
            call.on(|[barrier], cx| blackwell::commit(cx, barrier, None))
        }
        ["commit", "mc", "cg1" | "cg2"] | ["commit", "mc", "shared", "cg1" | "cg2"] => {
            call.on(|[barrier, mask], cx| blackwell::commit(cx, barrier, Some(mask)))
        }
        _ => Err(call.unknown()),
    }
}

/// `parts` are those of the name after `clusterlaunchcontrol`.
pub(super) fn launch_control(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["try_cancel", "async", rest @ ..] => {
            let is_for_all = rest.contains(&"multicast");
            call.on(move |operands, cx| blackwell::try_cancel(cx, operands, is_for_all))
        }
        ["query_cancel", "is_canceled"] => call.on(|[response], cx| {
            Flow::result(launch_control::is_cancelled(&number(cx, response)?))
        }),
        ["query_cancel", "get_first_ctaid", axis] => {
            let axis = call.known(["x", "y", "z"].iter().position(|name| name == axis))?;
            call.on(move |[response], cx| {
                let response = number(cx, response)?;
                Flow::result(launch_control::first_block(&response, axis as u32))
            })
        }
        _ => Err(call.unknown()),
    }
}
