//! Which shared values of a frame nothing will read again.
//!
//! Most are dropped at their last use. The others have no use, or their last one in a loop or on a
//! path that was not taken, and are looked for only when memory runs short.

use mliri_ir::{Op, ValueId};

use super::liveness::{LiveRange, Liveness};
use super::outline::{IdMap, Interval, Outline};
use super::{Code, Place};
use crate::engine::program::Program;

#[derive(Default)]
pub(super) struct Lifetimes {
    points: IdMap<Interval>,
    /// By the index among the frame's shared values. `None` if it may be read anywhere.
    ranges: Vec<Option<(ValueId, LiveRange)>>,
}

impl Lifetimes {
    fn of(code: &Code, program: &Program) -> Self {
        let module = program.module();
        let outline = Outline::new(program, module.op(code.function).region(0), code.tier);
        let blocks = || outline.order.iter().map(|&id| module.block(id));
        let ops = || blocks().flat_map(|block| block.ops());
        let returns_twice = |op: Op<'_>| {
            let rule = program.def(op).and_then(|def| def.returns_twice);
            rule.is_some_and(|holds| holds(op))
        };
        let pins_values = |op: Op<'_>| {
            let rule = program.def(op).and_then(|def| def.pins_values);
            rule.is_some_and(|holds| holds(op))
        };
        if ops().any(returns_twice) {
            return Self::default();
        }
        let arguments = blocks().flat_map(|block| block.arguments());
        let results = ops().flat_map(|op| op.results());
        let mut liveness = Liveness::new(&outline);
        let mut ranges = vec![None; code.shared as usize];
        for value in arguments.chain(results) {
            if let Place::Shared(index) = code.place(value.id()) {
                ranges[*index as usize] = liveness.range(value).map(|range| (value.id(), range));
            }
        }
        for op in ops().filter(|&op| pins_values(op)) {
            for producer in op.operands().filter_map(|operand| operand.defining_op()) {
                for &value in producer.operand_ids() {
                    let Place::Shared(index) = code.place(value) else {
                        continue;
                    };
                    match &mut ranges[*index as usize] {
                        Some((_, range)) if producer.block() == op.block() => {
                            range.push(Interval {
                                first: outline.points[producer.id().0].first,
                                last: outline.points[op.id().0].first,
                            })
                        }
                        range => *range = None,
                    }
                }
            }
        }
        Self {
            points: outline.points,
            ranges,
        }
    }
}

impl Code {
    /// Whether a frame at this instruction will never read its shared value with this index.
    pub fn is_dead(&self, program: &Program, pc: u32, index: usize) -> bool {
        let lifetimes = self.lifetimes.get_or_init(|| Lifetimes::of(self, program));
        let op = program.module().op(self.site_at(pc).op);
        let Some(Some((value, range))) = lifetimes.ranges.get(index) else {
            return false;
        };
        let Some(now) = lifetimes.points.get(op.id().0) else {
            return false;
        };
        let is_live = range
            .iter()
            .any(|live| live.first <= now.last && now.first <= live.last);
        // An op may read its operands and its regions' arguments again when a region ends.
        let is_needed_by = |outer: Op<'_>| {
            let mut entries = outer.regions().filter_map(|region| region.entry());
            outer.operand_ids().contains(value)
                || entries.any(|entry| entry.argument_ids().contains(value))
        };
        let mut enclosing = std::iter::successors(op.parent(), |outer| outer.parent())
            .take_while(|outer| outer.id() != self.function);
        !is_live && !enclosing.any(is_needed_by)
    }
}
