//! The rules by which a function's metadata keeps some of its accesses apart from others.
//!
//! Each call of the function has a ledger of the addresses that its ops have accessed. The rules
//! say which sets of it each op enters and must not touch, and where control flow clears them.

use std::ops::Range;

use mliri_ir::{Op, OpId};
use mliri_machine::memory::{Action, Claim, Clash};
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub, decline_unless};
use mliri_machine::{Flow, OpContext};
use rustc_hash::FxHashMap;

use super::control_flow::{ControlFlow, Edge};
use super::{groups, parallel, scopes};
use crate::dialect::operands::enclosing_function;

/// An op with none of these attributes is bound by no rule.
const BINDING: [&str; 4] = [
    "alias_scopes",
    "noalias_scopes",
    "access_groups",
    "invariantGroup",
];

pub(super) fn register(ops: &mut Ops) {
    for name in [
        "llvm.br",
        "llvm.cond_br",
        "llvm.switch",
        "llvm.invoke",
        "llvm.indirectbr",
    ] {
        let def = ops.def(name);
        def.around(move |cx, branch| {
            let resets = cx.prepared(|op| Ok(Resets::of(op)))?;
            if resets.0.is_empty() {
                return branch(cx);
            }
            let flow = branch(cx)?;
            // The successor of an `invoke` is not known yet. To clear too much can only hide a
            // fault.
            let taken = match flow {
                Flow::Branch { successor, .. } => Some(successor),
                _ => None,
            };
            resets.apply(cx, taken);
            Ok(flow)
        });
        def.decode_unless(|op| !Resets::of(op).0.is_empty());
    }
    ops.define(
        "llvm.intr.experimental.noalias.scope.decl",
        |op| Ok(Resets::of(op)),
        |resets, cx| {
            resets.apply(cx, None);
            Flow::done()
        },
    )
    .decode(|decoder, op| {
        let resets = Resets::of(OpView::new(op, decoder.program));
        decline_unless(resets.0.is_empty())
    });
}

/// What keeps an access out of a set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    AliasScopes,
    /// The op is the branch that has the loop's annotation.
    ParallelLoop(OpId),
}

/// The numbers of the two sets for the accesses of some ops.
#[derive(Clone, Copy)]
pub(super) struct SetPair {
    read: u32,
    written: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Reset {
    Clear(SetPair),
    /// The accesses of the iteration that ends join those of the earlier ones.
    Move {
        from: SetPair,
        to: SetPair,
    },
    ForgetValue(u32),
}

/// What one op does to the ledger, each with the successor that it is for.
#[derive(Clone, Default)]
struct Resets(Vec<(usize, Reset)>);

impl Resets {
    fn of(op: OpView<'_>) -> Self {
        let resets = Rules::around(*op, op.program()).and_then(|rules| rules.resets.get(&op.id()));
        resets.cloned().unwrap_or_default()
    }

    /// With no successor, it applies them all.
    fn apply(&self, cx: &mut OpContext<'_>, taken: Option<usize>) {
        let ledger = cx.ledger();
        let ledger = cx.memory.ledger(ledger);
        let is_taken = |successor| taken.is_none_or(|taken| taken == successor);
        for &(_, reset) in self.0.iter().filter(|(successor, _)| is_taken(*successor)) {
            match reset {
                Reset::Clear(sets) => {
                    ledger.set_mut(sets.read).clear();
                    ledger.set_mut(sets.written).clear();
                }
                Reset::Move { from, to } => {
                    for (from, to) in [(from.read, to.read), (from.written, to.written)] {
                        let mut moved = std::mem::take(ledger.set_mut(from));
                        ledger.set_mut(to).append(&mut moved);
                    }
                }
                Reset::ForgetValue(number) => *ledger.value_mut(number) = None,
            }
        }
    }
}

/// The claims of an op's reads and of its writes.
#[derive(Clone, Default)]
pub(super) struct Claims {
    read: Claim,
    write: Claim,
    /// Whether an op that it must stay apart from may access more than the stack objects of the
    /// function.
    pub may_clash_off_stack: bool,
    /// Whether a callee's accesses to the stack go unclaimed, since they may be to the local
    /// variables of a parallel loop.
    pub spares_stack: bool,
}

impl Claims {
    pub fn enter_in(&mut self, sets: SetPair) {
        self.read.entered.push(sets.read);
        self.write.entered.push(sets.written);
    }

    /// Two reads never clash.
    pub fn keep_out_of(&mut self, sets: SetPair) {
        self.read.rivals.push(sets.written);
        self.write.rivals.extend([sets.written, sets.read]);
    }

    pub fn of(&self, action: Action) -> &Claim {
        if action.writes() {
            &self.write
        } else {
            &self.read
        }
    }

    /// Enters an access of the running op in its frame's ledger.
    pub fn enter(
        &self,
        cx: &mut OpContext<'_>,
        addresses: Range<u64>,
        action: Action,
    ) -> Result<()> {
        let op = cx.op().id();
        let ledger = cx.ledger();
        let entered = cx
            .memory
            .ledger(ledger)
            .enter(self.of(action), addresses, op);
        entered.map_err(|clash| report(cx, clash, action))
    }
}

#[cold]
fn report(cx: &OpContext<'_>, clash: Clash, action: Action) -> Stop {
    let rules = Rules::around(cx.op(), cx.program());
    let meaning = rules.and_then(|rules| rules.sets.get(clash.set as usize).copied());
    let (reason, verb) = meaning.unwrap_or((Reason::AliasScopes, "accessed"));
    let noun = action.noun();
    let stop = match reason {
        Reason::AliasScopes => Stop::ub(
            Ub::Noalias,
            format!(
                "a {noun} of memory that was {verb} by an access which alias scopes keep apart from it"
            ),
        ),
        Reason::ParallelLoop(branch) => Stop::ub(
            Ub::Noalias,
            format!(
                "a {noun} of memory that was {verb} in an earlier iteration of a parallel loop"
            ),
        )
        .with_note(branch, "the loop's accesses are declared parallel here"),
    };
    match clash.earlier.op {
        Some(op) => stop.with_note(op, format!("it was {verb} here")),
        None => stop,
    }
}

#[derive(Default)]
pub(super) struct Rules {
    pub claims: FxHashMap<OpId, Claims>,
    /// For each access in an invariant group, the number of the group's value.
    pub groups: FxHashMap<OpId, u32>,
    resets: FxHashMap<OpId, Resets>,
    /// For each set, why it is kept, and what its ops did to the memory.
    sets: Vec<(Reason, &'static str)>,
}

fn is_bound(op: &Op<'_>) -> bool {
    op.attributes()
        .iter()
        .any(|(name, _)| BINDING.contains(&&**name))
}

impl Rules {
    /// The rules of the op's function, if any of them can bind the op.
    pub fn binding<'p>(op: Op<'_>, program: &'p Program) -> Option<&'p Self> {
        is_bound(&op).then(|| Self::around(op, program))?
    }

    fn around<'p>(op: Op<'_>, program: &'p Program) -> Option<&'p Self> {
        let function = enclosing_function(op).ok()?;
        program.cached(function, || Self::of(function)).ok()
    }

    fn of(function: Op<'_>) -> Self {
        let mut rules = Self::default();
        let ops = function.descendants();
        let bound = Vec::from_iter(ops.iter().copied().filter(is_bound));
        if !bound.is_empty() {
            let flow = ControlFlow::of(function);
            scopes::add_rules(&mut rules, &bound, &ops, &flow);
            parallel::add_rules(&mut rules, &bound, &ops, &flow);
            groups::add_rules(&mut rules, &bound, &flow);
        }
        rules
    }

    pub fn add_sets(&mut self, reason: Reason) -> SetPair {
        let read = self.sets.len() as u32;
        self.sets.extend([(reason, "read"), (reason, "written")]);
        SetPair {
            read,
            written: read + 1,
        }
    }

    pub fn reset_at(&mut self, op: OpId, reset: Reset) {
        self.resets.entry(op).or_default().0.push((0, reset));
    }

    pub fn reset_on(&mut self, edge: Edge<'_>, reset: Reset) {
        let resets = self.resets.entry(edge.terminator).or_default();
        resets.0.push((edge.successor, reset));
    }
}
