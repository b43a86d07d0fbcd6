//! How data gets from one place to another unchanged: from an operand to a block's argument or a
//! call's result, and between the lanes of a vector and memory.

use std::ops::Range;

use mliri_ir::{Module, Op, ValueId};
use mliri_machine::memory::{Access, Action};
use mliri_machine::value::Value;
use mliri_machine::{Assignment, Event};

use crate::timeline::Part;

/// The operand that became the value unchanged. Ops pass their last operands to the last of the
/// values they bind.
pub(super) fn passed_operand(
    module: &Module,
    event: &Event,
    binding: &Assignment,
) -> Option<ValueId> {
    let op = module.op(event.op);
    let value = module.value(binding.value);
    if value.defining_op() == Some(op) || binding.activation.thread != event.activation.thread {
        return None;
    }
    let (targets, end) = match value.definition() {
        mliri_ir::Definition::Result { op: owner, .. } => (module.op(owner).result_ids(), None),
        mliri_ir::Definition::Argument { block, .. } => {
            let taken = op
                .successors()
                .zip(op.successor_operands())
                .filter(|(successor, _)| successor.id() == block);
            let targets = module.block(block).argument_ids();
            let position = targets.iter().position(|&target| target == binding.value)?;
            let mut ranges = taken.map(|(_, range)| range);
            let passed = ranges
                .find(|range| event.operands.get(range.start + position) == Some(&binding.content));
            (targets, passed.map(|range| range.end))
        }
    };
    let position = targets.iter().position(|&target| target == binding.value)?;
    let is_induction = position == 0 && op.regions().len() > 0 && op.name().ends_with(".for");
    let index = (end.unwrap_or(event.operands.len()) + position).checked_sub(targets.len())?;
    (!is_induction && event.operands[index] == binding.content).then(|| op.operand_ids()[index])
}

/// Where the lanes of a vector or tensor lie, for an op that has loaded or stored all of them in
/// order.
pub(super) struct LaneAccesses<'e> {
    accesses: Vec<&'e Access>,
    shape: &'e [usize],
    /// In bytes.
    lane_size: u64,
}

impl<'e> LaneAccesses<'e> {
    /// `None` unless the accesses have exactly the size of `content`.
    pub fn new(op: Op<'_>, event: &'e Event, action: Action, content: &'e Value) -> Option<Self> {
        let tensor = content.tensor().ok()?;
        let lane_size = u64::from(tensor.iter().next()?.number().ok()?.width() / 8);
        let accesses = event.accesses.iter().filter(|it| it.action == action);
        let accesses: Vec<_> = accesses.collect();
        let size: u64 = accesses.iter().map(|access| access.size).sum();
        let is_in_order = tensor.shape().len() == 1 || !op.name().starts_with("vector.transfer");
        (is_in_order && size > 0 && size == lane_size * tensor.len() as u64).then_some(Self {
            accesses,
            shape: tensor.shape(),
            lane_size,
        })
    }

    /// Each access, and how many bytes come before it.
    fn with_starts(&self) -> impl Iterator<Item = (&'e Access, u64)> {
        self.accesses.iter().scan(0, |end, &access| {
            *end += access.size;
            Some((access, *end - access.size))
        })
    }

    /// For each lane of the part, its access and its bytes in the allocation.
    pub fn bytes_of(&self, part: &Part) -> impl Iterator<Item = (&'e Access, Range<u64>)> {
        part.positions(self.shape).filter_map(|position| {
            let byte = position as u64 * self.lane_size;
            let mut accesses = self.with_starts();
            let (access, start) = accesses.find(|(it, start)| byte < start + it.size)?;
            let first = access.offset + byte - start;
            Some((access, first..first + self.lane_size))
        })
    }

    /// The lane that has these bytes of `access`, unless several have.
    pub fn lane_of(&self, access: &Access, bytes: &Range<u64>) -> Option<Part> {
        let (_, start) = self
            .with_starts()
            .find(|(it, _)| std::ptr::eq(*it, access))?;
        let position = |byte: u64| (start + byte - access.offset) / self.lane_size;
        let first = position(bytes.start);
        (first == position(bytes.end - 1)).then(|| Part::at(self.shape, first as usize))
    }
}
