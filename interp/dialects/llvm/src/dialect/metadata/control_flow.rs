//! The dominators and loops of a function's body.

use mliri_ir::{Block, BlockId, Dominance, Op, OpId, Region};
use rustc_hash::{FxHashMap, FxHashSet};

/// A way from one block to another.
#[derive(Clone, Copy)]
pub(super) struct Edge<'m> {
    pub from: Block<'m>,
    pub terminator: OpId,
    pub successor: usize,
}

pub(super) struct ControlFlow<'m> {
    region: Region<'m>,
    dominance: Dominance,
    /// The edges into each block, from blocks that can be reached.
    incoming: FxHashMap<BlockId, Vec<Edge<'m>>>,
}

impl<'m> ControlFlow<'m> {
    pub fn of(function: Op<'m>) -> Self {
        let region = function.region(0);
        let mut dominance = Dominance::new(function.module());
        dominance.add_region(region);
        let mut incoming: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for from in region.blocks().filter(|&it| dominance.is_reachable(it)) {
            let Some(terminator) = from.terminator() else {
                continue;
            };
            for (successor, to) in terminator.successors().enumerate() {
                incoming.entry(to.id()).or_default().push(Edge {
                    from,
                    terminator: terminator.id(),
                    successor,
                });
            }
        }
        Self {
            region,
            dominance,
            incoming,
        }
    }

    /// The block of the function's body that holds the op, at any depth.
    pub fn block_of(&self, op: Op<'m>) -> Option<Block<'m>> {
        let ancestors = std::iter::successors(Some(op), |op| op.parent());
        ancestors
            .filter_map(Op::block)
            .find(|block| block.region() == self.region)
    }

    pub fn dominates(&self, above: Block<'_>, below: Block<'_>) -> bool {
        self.dominance.dominates(above, below)
    }

    pub fn edges_into(&self, block: Block<'_>) -> impl Iterator<Item = Edge<'m>> {
        self.incoming
            .get(&block.id())
            .into_iter()
            .flatten()
            .copied()
    }

    /// The edges that start another iteration of the loop with this header.
    pub fn back_edges(&self, header: Block<'m>) -> impl Iterator<Item = Edge<'m>> {
        self.edges_into(header)
            .filter(move |edge| self.dominates(header, edge.from))
    }

    /// The edges into the block from outside the loop that it is the header of, if it is one.
    pub fn entering_edges(&self, header: Block<'m>) -> impl Iterator<Item = Edge<'m>> {
        self.edges_into(header)
            .filter(move |edge| !self.dominates(header, edge.from))
    }

    /// The blocks of the natural loop with this header.
    pub fn loop_body(&self, header: Block<'m>) -> FxHashSet<BlockId> {
        let mut body = FxHashSet::from_iter([header.id()]);
        let mut pending = Vec::from_iter(self.back_edges(header));
        while let Some(Edge { from, .. }) = pending.pop() {
            if body.insert(from.id()) {
                pending.extend(self.edges_into(from));
            }
        }
        body
    }

    /// The blocks that dominate all of these, outermost first.
    pub fn common_dominators(&self, blocks: &[Block<'m>]) -> Vec<Block<'m>> {
        let is_common = |above: &Block<'m>| {
            self.dominance.is_reachable(*above)
                && blocks.iter().all(|&it| self.dominates(*above, it))
        };
        let mut common = Vec::from_iter(self.region.blocks().filter(is_common));
        common.sort_by_key(|&block| self.dominance.preorder(block));
        common
    }
}
