//! The registers of `wgmma`, in every dialect that has it. They may not be read before a wait has
//! retired the product, nor written after the fence that precedes it (PTX ISA, `wgmma.wait_group`
//! and `wgmma.fence`).
//!
//! SSA values are no registers, and a wait does not name them. So when a product is first reached,
//! its result is followed through the code. Only a use that comes too early on every path is
//! reported, and whatever is not understood counts as a wait.

mod roles;

use mliri_ir::{Block, Op, OpId, Value, ValueId};
use mliri_machine::stop::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use self::roles::Role;
use crate::hardware::broken;

/// No wait leaves more groups pending, so greater counts need not be told apart.
const MAX_GROUPS: u64 = 16;

/// Checks the ops around `op`, if it is an asynchronous product.
pub(crate) fn check(op: Op<'_>) -> Result<()> {
    let Role::Product { has_own_fence, .. } = Role::of(op) else {
        return Ok(());
    };
    if let Some(writer) = unfenced_writer(op).filter(|_| !has_own_fence) {
        let message = "a wgmma takes registers that were written after the last `wgmma.fence`";
        return Err(broken(message).with_note(writer.id(), "they are written here"));
    }
    let Some(user) = early_user(op) else {
        return Ok(());
    };
    let message = "the result of a wgmma is used before a wait has retired its group";
    Err(broken(message)
        .at(user)
        .with_note(op.id(), "the wgmma is here"))
}

/// The arithmetic, between the last fence in its block and the product, that feeds the product.
fn unfenced_writer(product: Op<'_>) -> Option<Op<'_>> {
    let mut registers: FxHashSet<_> = product.operand_ids().iter().copied().collect();
    let backwards = product.block()?.ops().rev();
    for op in backwards.skip_while(|&op| op != product).skip(1) {
        let feeds_product = op.result_ids().iter().any(|id| registers.contains(id));
        match Role::of(op) {
            Role::Fence | Role::Opaque => return None,
            Role::Move | Role::Insert(_) if feeds_product => registers.extend(op.operand_ids()),
            Role::Use if feeds_product && roles::computes_floats(op) => return Some(op),
            _ => {}
        }
    }
    None
}

/// The part of a value that a product has yet to write.
#[derive(Clone)]
enum Part {
    Whole,
    Fields(FxHashSet<i64>),
}

/// One way in which execution may go on after a product.
#[derive(Clone, Default)]
struct Path {
    in_flight: FxHashMap<ValueId, Part>,
    /// How many groups have been committed since, that of the product included.
    commits: u64,
}

/// What a path does at one op.
enum Progress {
    GoesOn,
    UsesResult,
    /// The result has been waited for, or may have been.
    IsSafe,
}

/// An op that uses the product's result in flight, if every path has one.
fn early_user(product: Op<'_>) -> Option<OpId> {
    if let Role::Product {
        pending: Some(0), ..
    } = Role::of(product)
    {
        return None;
    }
    let mut user = None;
    let mut visited = FxHashSet::default();
    let mut first = Path::default();
    first.follow_product(product);
    let mut pending = vec![(product.block()?, Some(product), first)];
    'paths: while let Some((block, after, mut path)) = pending.pop() {
        // A loop that comes round again decides nothing, since some iteration is the last.
        if !visited.insert((block.id(), after.map(Op::id), path.commits.min(MAX_GROUPS))) {
            continue;
        }
        let skipped = after.map_or(0, |after| {
            block.ops().take_while(|&op| op != after).count() + 1
        });
        let terminator = block.terminator()?;
        for op in block.ops().skip(skipped).take_while(|&op| op != terminator) {
            if op == product {
                continue 'paths;
            }
            match path.step(op) {
                Progress::GoesOn => {}
                Progress::IsSafe => return None,
                Progress::UsesResult => {
                    user.get_or_insert(op.id());
                    continue 'paths;
                }
            }
        }
        pending.extend(path.leave(terminator)?);
    }
    user
}

impl Path {
    fn follow_product(&mut self, product: Op<'_>) {
        self.in_flight.clear();
        self.commits = 0;
        if let Role::Product { commits, .. } = Role::of(product) {
            self.commits = commits.into();
        }
        for result in product.results() {
            self.set(result, Some(Part::Whole));
        }
    }

    fn part(&self, value: Value<'_>) -> Option<Part> {
        self.in_flight.get(&value.id()).cloned()
    }

    fn set(&mut self, value: Value<'_>, part: Option<Part>) {
        match part {
            Some(part) => self.in_flight.insert(value.id(), part),
            None => self.in_flight.remove(&value.id()),
        };
    }

    /// Each target gets what the source at its position has.
    fn pass<'m>(
        &mut self,
        sources: impl Iterator<Item = Value<'m>>,
        targets: impl Iterator<Item = Value<'m>>,
    ) {
        let parts: Vec<_> = sources.map(|source| self.part(source)).collect();
        for (target, part) in targets.zip(parts) {
            self.set(target, part);
        }
    }

    fn step(&mut self, op: Op<'_>) -> Progress {
        for result in op.results() {
            self.set(result, None);
        }
        let taken = op.operands().find_map(|operand| self.part(operand));
        match Role::of(op) {
            Role::Opaque => return Progress::IsSafe,
            Role::Use if taken.is_some() => return Progress::UsesResult,
            Role::Use | Role::Fence | Role::Other => {}
            Role::Commit => self.commits += 1,
            Role::Product {
                commits, pending, ..
            } => {
                if taken.is_some() {
                    self.follow_product(op);
                } else {
                    self.commits += u64::from(commits);
                }
                if pending.is_some_and(|pending| self.commits > pending) {
                    return Progress::IsSafe;
                }
            }
            Role::Wait(pending) if self.commits > pending => return Progress::IsSafe,
            Role::Wait(_) | Role::Pass => self.pass_through(op),
            Role::Move => self.set(op.result(0), taken),
            Role::Extract(field) => {
                let has_field = |part: &Part| match part {
                    Part::Whole => true,
                    Part::Fields(fields) => fields.contains(&field),
                };
                self.set(op.result(0), taken.filter(has_field).map(|_| Part::Whole));
            }
            Role::Insert(field) => self.insert(op, field),
        }
        Progress::GoesOn
    }

    /// The op gives its operands back, as so many results or as the fields of one.
    fn pass_through(&mut self, op: Op<'_>) {
        if op.results().len() == op.operands().len() {
            return self.pass(op.operands(), op.results());
        }
        let fields = (0..).zip(op.operands());
        let fields = fields.filter_map(|(field, operand)| self.part(operand).map(|_| field));
        let part = Part::Fields(fields.collect());
        if let Some(result) = op.results().next() {
            self.set(result, Some(part));
        }
    }

    fn insert(&mut self, op: Op<'_>, field: i64) {
        let mut operands = op.operands().map(|operand| self.part(operand));
        let mut fields = match operands.next().flatten() {
            Some(Part::Fields(fields)) => fields,
            _ => FxHashSet::default(),
        };
        if operands.next().flatten().is_some() {
            fields.insert(field);
        } else {
            fields.remove(&field);
        }
        self.set(
            op.result(0),
            (!fields.is_empty()).then_some(Part::Fields(fields)),
        );
    }

    /// The blocks that may come next, each with the op after which it goes on. `None` where that is
    /// not known.
    fn leave(self, terminator: Op<'_>) -> Option<Vec<(Block<'_>, Option<Op<'_>>, Self)>> {
        let mut next = Vec::new();
        for (block, passed) in terminator.successors().zip(terminator.successor_operands()) {
            let mut path = self.clone();
            path.pass(
                passed.map(|index| terminator.operand(index)),
                block.arguments(),
            );
            next.push((block, None, path));
        }
        if !next.is_empty() {
            return Some(next);
        }
        let parent = terminator.parent()?;
        match parent.name() {
            "scf.for" => {
                let body = terminator.block()?;
                let mut again = self.clone();
                again.pass(terminator.operands(), body.arguments().skip(1));
                next.push((body, None, again));
            }
            "scf.if" | "scf.execute_region" => {}
            _ => return None,
        }
        let mut path = self;
        path.pass(terminator.operands(), parent.results());
        next.push((parent.block()?, Some(parent), path));
        Some(next)
    }
}
