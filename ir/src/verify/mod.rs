//! The rules that hold in every dialect: dominance, isolation, branches and terminators.
//! An op that has no row gets the benefit of every doubt.

mod branches;
mod dominance;
#[cfg(test)]
mod tests;

pub use self::dominance::Dominance;
use crate::error::Error;
use crate::module::{Block, Definition, Module, Op, Region, Value};

/// Takes time in proportion to the module, and a fixed amount of stack.
pub(crate) fn verify_structure(module: &Module) -> Result<(), Error> {
    let mut verifier = Verifier {
        dominance: Dominance::new(module),
        open_regions: vec![None; module.region_count()],
        passed: vec![false; module.op_count()],
    };
    let mut pending = Vec::new();
    verifier.enter(module.root(), 0, &mut pending);
    while let Some(step) = pending.pop() {
        verifier.take(step, &mut pending)?;
    }
    Ok(())
}

/// Work that the walk over the module has yet to do.
enum Step<'m> {
    EnterBlock(Cursor<'m>),
    /// The ops of a block, from this position on.
    Resume(Cursor<'m>, usize),
    LeaveOp(Op<'m>),
    LeaveRegion(Region<'m>),
}

/// Where the walk stands in a region that encloses the current op.
#[derive(Clone, Copy)]
struct Cursor<'m> {
    block: Block<'m>,
    /// How many of the enclosing ops are isolated from above.
    isolation: u32,
}

struct Verifier<'m> {
    dominance: Dominance,
    /// By region: `None` unless the walk is inside it.
    open_regions: Vec<Option<Cursor<'m>>>,
    /// By op: the walk has left it, so its results are defined for the rest of its block.
    passed: Vec<bool>,
}

impl<'m> Verifier<'m> {
    fn take(&mut self, step: Step<'m>, pending: &mut Vec<Step<'m>>) -> Result<(), Error> {
        match step {
            Step::EnterBlock(cursor) => {
                check_ending(cursor.block)?;
                self.open_regions[cursor.block.region().id().index()] = Some(cursor);
                pending.push(Step::Resume(cursor, 0));
            }
            Step::Resume(cursor, first) => {
                let Cursor { block, isolation } = cursor;
                for (position, &id) in block.op_ids().iter().enumerate().skip(first) {
                    let op = block.module().op(id);
                    op.operands()
                        .try_for_each(|value| self.check_use(op, value, isolation))?;
                    if op.regions().len() > 0 {
                        pending.push(Step::Resume(cursor, position + 1));
                        self.enter(op, isolation, pending);
                        break;
                    }
                    self.passed[id.index()] = true;
                }
            }
            Step::LeaveOp(op) => self.passed[op.id().index()] = true,
            Step::LeaveRegion(region) => self.open_regions[region.id().index()] = None,
        }
        Ok(())
    }

    fn enter(&mut self, op: Op<'m>, isolation: u32, pending: &mut Vec<Step<'m>>) {
        let isolation = isolation + u32::from(op.schema().traits.isolated);
        pending.push(Step::LeaveOp(op));
        for region in op.regions().rev() {
            self.dominance.add_region(region);
            pending.push(Step::LeaveRegion(region));
            for block in region.blocks().rev() {
                pending.push(Step::EnterBlock(Cursor { block, isolation }));
            }
        }
    }

    fn check_use(&self, user: Op<'m>, value: Value<'m>, isolation: u32) -> Result<(), Error> {
        let fault = |rule: &str| {
            let name = value.name();
            Err(Error::at_op(user, format_args!("uses {name}, {rule}")))
        };
        let module = user.module();
        let (home, is_defined_earlier) = match value.definition() {
            Definition::Result { op, .. } => (module.op(op).block(), self.passed[op.index()]),
            Definition::Argument { block, .. } => (Some(module.block(block)), true),
        };
        let cursor = home.and_then(|home| self.open_regions[home.region().id().index()]);
        let (Some(home), Some(cursor)) = (home, cursor) else {
            return fault("which is defined in a region that does not enclose this use");
        };
        if cursor.isolation != isolation {
            return fault("which is defined outside an enclosing op that is isolated from above");
        }
        let dominates = if home == cursor.block {
            is_defined_earlier || is_graph(home.region())
        } else {
            self.dominance.dominates(home, cursor.block)
        };
        let is_unreachable = |block| !self.dominance.is_reachable(block);
        if dominates || user.block().is_some_and(is_unreachable) {
            return Ok(());
        }
        fault("whose definition does not dominate this use")
    }
}

fn is_graph(region: Region<'_>) -> bool {
    region.blocks().len() == 1 && region.op().traits().is_none_or(|traits| traits.graph)
}

fn check_ending(block: Block<'_>) -> Result<(), Error> {
    let ends_block = |op: &Op<'_>| op.successors().len() > 0 || op.schema().traits.terminator;
    if let Some(early) = block.ops().rev().skip(1).rfind(ends_block) {
        return Err(Error::at_op(
            early,
            "is a terminator, so it must be the last op of its block",
        ));
    }
    let parent = block.region().op();
    let may_be_open = block.region().blocks().len() == 1
        && parent.traits().is_none_or(|traits| traits.no_terminator);
    match block.terminator() {
        Some(last) if last.traits().is_none() => branches::check_targets(last),
        Some(last) if ends_block(&last) => {
            branches::check_targets(last)?;
            branches::check_operands(last)
        }
        _ if may_be_open => Ok(()),
        Some(last) => Err(Error::at_op(
            last,
            "ends its block, but is not a terminator",
        )),
        None => Err(Error::at_op(
            parent,
            "has an empty block, which needs a terminator",
        )),
    }
}
