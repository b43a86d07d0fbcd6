//! Taking back what has been built since some point, when the rest of it cannot be read.

use std::ops::Range;

use super::{Builder, Built, Draft};
use crate::module::{OpId, Span, UNREADABLE};

/// How much of each of the module's tables had been built.
pub(crate) struct Checkpoint {
    ops: usize,
    values: usize,
    blocks: usize,
    regions: usize,
    value_pool: usize,
    attribute_pool: usize,
    successor_pool: usize,
    region_pool: usize,
    undecided: usize,
}

impl Builder<'_> {
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        let module = &self.module;
        Checkpoint {
            ops: module.ops.len(),
            values: module.values.len(),
            blocks: module.blocks.len(),
            regions: module.regions.len(),
            value_pool: module.value_pool.len(),
            attribute_pool: module.attribute_pool.len(),
            successor_pool: module.successor_pool.len(),
            region_pool: module.region_pool.len(),
            undecided: self.evidence.undecided.len(),
        }
    }

    /// Nothing older than the checkpoint may refer to what is newer. That holds if the newer things
    /// are all inside one region that is isolated from above.
    pub(crate) fn roll_back(&mut self, to: &Checkpoint) {
        let module = &mut self.module;
        for op in to.ops..module.ops.len() {
            module.unknown_properties.remove(&OpId(op as u32));
        }
        module.ops.truncate(to.ops);
        module.values.truncate(to.values);
        module.blocks.truncate(to.blocks);
        module.regions.truncate(to.regions);
        module.value_pool.truncate(to.value_pool);
        module.attribute_pool.truncate(to.attribute_pool);
        module.successor_pool.truncate(to.successor_pool);
        module.region_pool.truncate(to.region_pool);
        self.evidence.undecided.truncate(to.undecided);
    }

    /// Starts the op that stands for what could not be read. `span` is where reading stopped.
    pub(crate) fn start_unreadable(
        &mut self,
        reason: &str,
        span: Range<usize>,
    ) -> Built<Box<Draft>> {
        let mut draft = self.start_op(UNREADABLE)?;
        draft.source = Span {
            start: span.start as u32,
            end: span.end as u32,
        };
        draft.set(&mut self.make, "reason", |make| make.string(reason));
        Ok(draft)
    }
}
