//! The `llvm.nvvm.*` intrinsics, with operands as in LLVM's `IntrinsicsNVVM.td`.
//!
//! An intrinsic's name spells what the op of the same instruction has as attributes. Each call
//! parses the name once, and then runs the same code as that op.

mod barriers;
mod blackwell;
mod copies;
mod matrices;

use mliri_ir::{Attr, Op};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::numbers::Call;
use super::threads;
use crate::hardware::registers::Register;
use crate::hardware::warp::{self, Match, Shuffle, Vote};
use crate::operands::{give, give_integer, pointer};

pub(crate) fn register(ops: &mut Ops) {
    ops.define("@llvm.nvvm", prepare, |Rule(rule), cx| rule(cx));
}

/// The plan of a call: the intrinsic's meaning, bound to the operands.
struct Rule(Box<dyn Fn(&mut OpContext<'_>) -> Step + Send + Sync>);

fn rule(run: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static) -> Result<Rule> {
    Ok(Rule(Box::new(run)))
}

/// Runs the plan of the op for the same instruction.
fn planned<P: Send + Sync + 'static>(
    plan: P,
    run: fn(&P, &mut OpContext<'_>) -> Step,
) -> Result<Rule> {
    rule(move |cx| run(&plan, cx))
}

/// A call of an intrinsic that is being prepared.
#[derive(Clone, Copy)]
struct Intrinsic<'a> {
    name: &'a str,
    operands: Operands,
}

impl Intrinsic<'_> {
    fn unknown(self) -> Stop {
        Stop::unsupported(format!("the intrinsic `{}`", self.name))
    }

    /// What a part of the name means. If it means nothing, the intrinsic is unknown.
    fn known<T>(self, meaning: Option<T>) -> Result<T> {
        meaning.ok_or_else(|| self.unknown())
    }

    /// The rule gets the first operands.
    fn on<const N: usize>(
        self,
        run: impl Fn([Operand; N], &mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> Result<Rule> {
        let operands = self.operands.first()?;
        rule(move |cx| run(operands, cx))
    }

    /// The first operands, and those after them.
    fn split<const N: usize>(self) -> Result<([Operand; N], Operands)> {
        let (_, rest) = self.operands.split_at(N);
        Ok((self.operands.first()?, rest))
    }
}

/// The op is an `llvm.call_intrinsic`, or a call of a declared function.
fn name_of(op: Op<'_>) -> &str {
    let callee = || op.resolve_attr("callee").and_then(Op::symbol_name);
    let name = op.attr("intrin").and_then(Attr::as_str).or_else(callee);
    name.unwrap_or_default()
}

fn prepare(op: OpView<'_>) -> Result<Rule> {
    let call = Intrinsic {
        name: name_of(*op),
        operands: op.all_operands(),
    };
    let parts: Vec<_> = call
        .name
        .trim_start_matches("llvm.nvvm.")
        .split('.')
        .collect();
    match &parts[..] {
        ["read", "ptx", "sreg", rest @ ..] => {
            let name = rest.join(".");
            let (_, register) = call.known(Register::all().find(|(known, _)| *known == name))?;
            rule(move |cx| threads::read(cx, register))
        }
        ["shfl", "sync", mode, _] => {
            let mode = call.known(Shuffle::from_name(mode))?;
            call.on(move |operands, cx| threads::shuffle(mode, operands, cx))
        }
        ["vote", kind, "sync"] => {
            let kind = call.known(Vote::from_name(kind))?;
            call.on(move |operands, cx| threads::vote(kind, operands, cx))
        }
        ["match", kind, "sync", _] => {
            let kind = call.known(Match::from_name(kind))?;
            call.on(move |operands, cx| threads::matching(kind, operands, cx))
        }
        ["redux", "sync", kind, rest @ ..] => {
            let operation = threads::reduction(kind, rest.contains(&"abs"), rest.contains(&"NaN"));
            let operation = call.known(operation)?;
            call.on(move |[value, mask], cx| threads::reduce(operation, [mask, value], cx))
        }
        ["elect", "sync"] => call.on(elect),
        ["activemask"] => rule(active_mask),
        ["mapa", ..] => call.on(threads::map_shared),
        ["isspacep", "shared"] => call.on(is_in_shared_memory),
        ["exit"] => rule(threads::exit),
        ["nanosleep"] => rule(threads::sleep),
        [
            "prefetch" | "prefetchu" | "setmaxnreg" | "griddepcontrol",
            ..,
        ] => rule(|_| Flow::done()),
        ["barrier0" | "barrier" | "bar", ..] => barriers::barrier(call, &parts),
        ["membar" | "fence", ..] => barriers::fence(call, &parts),
        ["mbarrier", rest @ ..] => barriers::mbarrier(call, rest),
        ["cp", "async", "bulk", rest @ ..] => copies::bulk(call, rest),
        ["cp", "async", rest @ ..] => copies::plain(call, rest),
        ["mma", rest @ ..] => matrices::mma(call, rest),
        ["wmma", rest @ ..] => matrices::wmma(call, rest),
        ["wgmma", rest @ ..] => matrices::wgmma(call, rest),
        ["tcgen05", rest @ ..] => blackwell::tcgen05(call, rest),
        ["clusterlaunchcontrol", rest @ ..] => blackwell::launch_control(call, rest),
        ["ldmatrix", rest @ ..] => matrices::load_tiles(call, rest),
        ["stmatrix", rest @ ..] => matrices::store_tiles(call, rest),
        ["ldg" | "ldu", "global", ..] => {
            let ty = call.known(op.results().next())?.ty().clone();
            call.on(move |[address], cx| Flow::result(cx.load(pointer(cx, address)?, &ty, None)?))
        }
        _ => planned(Call::prepare(op, call.name)?, Call::run),
    }
}

/// Unlike the op, the intrinsic gives the leader's lane as well as the predicate.
fn elect([mask]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let lane = cx.position()?.lane();
    let mask = threads::member_mask(cx, mask)?;
    warp::elect(cx, mask, move |cx: &mut OpContext<'_>, leader: u32| {
        let is_leader = Number::from_bool(leader == lane);
        give(cx, &[Number::from_u64(32, leader.into()), is_leader])
    })
}

fn active_mask(cx: &mut OpContext<'_>) -> Step {
    warp::active_mask(cx, |cx: &mut OpContext<'_>, mask: u32| {
        give_integer(cx, mask.into())
    })
}

/// `isspacep.shared`: the shared memory of another block does not count.
fn is_in_shared_memory([address]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let address = pointer(cx, address)?.defined("the pointer")?;
    let is_of_this_block = cx.shared_rank(address) == Some(cx.position()?.rank);
    give_integer(cx, is_of_this_block.into())
}
