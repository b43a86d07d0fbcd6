//! The search of all paths through a function for one that breaks a rule of `wgmma`'s registers.
//!
//! It may find a path that no thread takes, and it gives up on what it cannot follow. Either only
//! costs time, since the threads are then followed as they run.

use std::collections::BTreeMap;

use mliri_ir::{Block, Module, Op, OpId, Type, Value, ValueId};
use mliri_machine::stop::{Attempt, Declined};
use rustc_hash::{FxHashMap, FxHashSet};

use super::marks::Marks;
use super::roles::{self, Role};

pub(super) fn may_break_a_rule(module: &Module) -> bool {
    let products = module.ops().filter(|&op| roles::is_product(op));
    let mut functions: Vec<_> = products
        .filter_map(|product| {
            let mut ancestors = std::iter::successors(product.parent(), |op| op.parent());
            ancestors.find(|op| op.has_attr("function_type"))
        })
        .collect();
    functions.dedup();
    functions
        .into_iter()
        .any(|function| Search::default().clear(function).is_err())
}

/// The values of a function that may be moved into the registers of a product.
fn sources_of_products<'m>(function: Op<'m>) -> FxHashSet<ValueId> {
    let mut pending: Vec<Value<'m>> = Vec::new();
    // Any value that is passed to a block or out of one may be any other of its type there.
    let mut passed: FxHashMap<&Type, Vec<Value<'m>>> = FxHashMap::default();
    for op in function.descendants() {
        if roles::needs_fence(op) {
            let operands = op.operands().enumerate();
            let registers = operands.filter(|&(position, _)| roles::holds_entries(op, position));
            pending.extend(registers.map(|(_, operand)| operand));
        } else if op.regions().len() > 0 || roles::ends_block(op) {
            for operand in op.operands() {
                passed.entry(operand.ty()).or_default().push(operand);
            }
        }
    }
    let mut sources = FxHashSet::default();
    let mut followed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !sources.insert(value.id()) {
            continue;
        }
        match value.defining_op() {
            Some(maker) if maker.regions().len() == 0 => {
                if followed.insert(maker.id()) && Role::of(maker).moves_operands() {
                    pending.extend(maker.operands());
                }
            }
            _ => pending.extend(passed.remove(value.ty()).unwrap_or_default()),
        }
    }
    sources
}

#[derive(Default)]
struct Search<'m> {
    /// Where paths go on: a block and a position in it, by the place of that op in the text. Taking
    /// the first lets the arms of a branch meet again before they are followed.
    pending: BTreeMap<(usize, OpId), (Block<'m>, usize)>,
    /// The marks of all the paths that have come to each of those ops. Each mark goes its own way,
    /// so joining them loses nothing.
    arrived: FxHashMap<OpId, Marks>,
    /// Only the writes of these need a fence. Marking the others would only take time.
    sources: FxHashSet<ValueId>,
}

impl<'m> Search<'m> {
    /// Declines unless every path keeps the rules.
    fn clear(mut self, function: Op<'m>) -> Attempt {
        self.sources = sources_of_products(function);
        let entry = function.region(0).entry().ok_or(Declined)?;
        let mut marks = Marks::default();
        self.note_written(&mut marks, entry.arguments(), function);
        self.arrive(entry, 0, marks);
        while let Some(((_, op), (block, position))) = self.pending.pop_first() {
            self.follow(block, position, self.arrived[&op].clone())?;
        }
        Ok(())
    }

    /// A path comes to the op at this position in a block.
    fn arrive(&mut self, block: Block<'m>, position: usize, marks: Marks) {
        let Some(op) = block.ops().nth(position) else {
            return;
        };
        let is_first = !self.arrived.contains_key(&op.id());
        let has_news = self.arrived.entry(op.id()).or_default().join(marks);
        if is_first || has_news {
            let place = (op.span().start, op.id());
            self.pending.insert(place, (block, position));
        }
    }

    /// Follows paths up to the next op that passes control on.
    fn follow(&mut self, block: Block<'m>, position: usize, mut marks: Marks) -> Attempt {
        for op in block.ops().skip(position) {
            let role = Role::of(op);
            match role {
                Role::Control => return self.branch(op, &marks),
                Role::Fence => marks.fence(),
                Role::Commit => marks.commit(),
                Role::Use if op.operands().len() == 0 => {}
                // What another function does is not known.
                Role::Use | Role::Call => {
                    marks.require_retired(op).map_err(|_| Declined)?;
                    self.note_written(&mut marks, op.results(), op);
                }
                _ => marks.run(op, role).map_err(|_| Declined)?,
            }
            if let Role::Product { commits: true, .. } = role {
                marks.commit();
            }
            if let Role::Wait(pending)
            | Role::Product {
                pending: Some(pending),
                ..
            } = role
            {
                marks.wait(pending);
            }
        }
        Ok(())
    }

    fn note_written(
        &self,
        marks: &mut Marks,
        values: impl Iterator<Item = Value<'m>>,
        writer: Op<'m>,
    ) {
        let sources = values.filter(|value| self.sources.contains(&value.id()));
        marks.note_written(sources, writer);
    }

    /// Adds the paths that go on from a terminator, or from an op that has regions.
    fn branch(&mut self, op: Op<'m>, marks: &Marks) -> Attempt {
        if op.regions().len() > 0 {
            self.enter_regions(op, op, marks);
            if may_skip_regions(op) {
                self.finish(op, op, marks);
            }
        } else if op.successors().len() > 0 {
            for (block, passed) in op.successors().zip(op.successor_operands()) {
                let mut marks = marks.clone();
                marks.pass(&op.operand_ids()[passed], block.argument_ids());
                self.arrive(block, 0, marks);
            }
        } else if roles::ends_function(op) {
            marks.require_retired(op).map_err(|_| Declined)?;
        } else if let Some(parent) = op.parent() {
            if matches!(parent.name(), "scf.for" | "scf.while" | "affine.for") {
                self.enter_regions(parent, op, marks);
            }
            self.finish(parent, op, marks);
        }
        Ok(())
    }

    /// Each region of `op` may start, with the operands of `passer`.
    fn enter_regions(&mut self, op: Op<'m>, passer: Op<'m>, marks: &Marks) {
        for entry in op.regions().filter_map(|region| region.entry()) {
            let mut marks = marks.clone();
            marks.pass(passer.operand_ids(), entry.argument_ids());
            self.arrive(entry, 0, marks);
        }
    }

    /// `op` may end, with the operands of `passer` as its results.
    fn finish(&mut self, op: Op<'m>, passer: Op<'m>, marks: &Marks) {
        let Some(block) = op.block() else {
            return;
        };
        let mut marks = marks.clone();
        marks.pass(passer.operand_ids(), op.result_ids());
        let position = block.ops().take_while(|&other| other != op).count();
        self.arrive(block, position + 1, marks);
    }
}

fn may_skip_regions(op: Op<'_>) -> bool {
    match op.name() {
        "scf.if" => op.regions().any(|region| region.entry().is_none()),
        "scf.while" | "scf.execute_region" | "scf.index_switch" => false,
        "mosaic_gpu.custom_primitive" => false,
        _ => true,
    }
}
