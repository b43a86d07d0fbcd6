//! Which blocks dominate which, by Lengauer and Tarjan's algorithm with path compression. Nothing
//! here recurses.

use std::ops::Range;

use smallvec::SmallVec;

use crate::module::{Block, Module, Region};

const NONE: usize = usize::MAX;

/// The dominator trees of all regions of a module.
pub struct Dominance {
    /// For each block, the preorder numbers of its subtree. Empty for a block that its region's
    /// entry cannot reach.
    subtrees: Vec<Range<usize>>,
    /// For each block, its number in the depth-first search of its region.
    numbers: Vec<usize>,
}

/// The reachable blocks of a region, numbered in depth-first order.
struct Graph<'m> {
    blocks: Vec<Block<'m>>,
    parents: Vec<usize>,
    /// (to, from), sorted.
    edges: Vec<(usize, usize)>,
}

impl Dominance {
    pub fn new(module: &Module) -> Self {
        Self {
            subtrees: vec![0..0; module.block_count()],
            numbers: vec![NONE; module.block_count()],
        }
    }

    pub fn add_region(&mut self, region: Region<'_>) {
        let Some(entry) = region.entry() else { return };
        if region.blocks().len() == 1 {
            self.subtrees[entry.id().index()] = 0..1;
            return;
        }
        let graph = self.search(entry);
        let dominators = graph.immediate_dominators();
        // A block's dominator has a lower number, so sizes add up backwards and ranges are handed
        // out forwards.
        let mut sizes = vec![1; dominators.len()];
        for block in (1..dominators.len()).rev() {
            sizes[dominators[block]] += sizes[block];
        }
        let mut next_free = vec![0; dominators.len()];
        for (block, &dominator) in dominators.iter().enumerate() {
            let start = next_free[dominator];
            next_free[dominator] += sizes[block];
            next_free[block] = start + 1;
            self.subtrees[graph.blocks[block].id().index()] = start..start + sizes[block];
        }
    }

    pub fn is_reachable(&self, block: Block<'_>) -> bool {
        !self.subtrees[block.id().index()].is_empty()
    }

    /// A number that is greater than those of the block's other dominators.
    pub fn preorder(&self, block: Block<'_>) -> usize {
        self.subtrees[block.id().index()].start
    }

    /// For blocks of one region. Every block dominates an unreachable one.
    pub fn dominates(&self, above: Block<'_>, below: Block<'_>) -> bool {
        !self.is_reachable(below)
            || self.subtrees[above.id().index()].contains(&self.subtrees[below.id().index()].start)
    }

    fn search<'m>(&mut self, entry: Block<'m>) -> Graph<'m> {
        let mut graph = Graph {
            blocks: Vec::new(),
            parents: Vec::new(),
            edges: Vec::new(),
        };
        let mut pending = vec![(entry, 0)];
        while let Some((block, from)) = pending.pop() {
            let number = &mut self.numbers[block.id().index()];
            if *number == NONE {
                *number = graph.blocks.len();
                graph.blocks.push(block);
                graph.parents.push(from);
                pending.extend(
                    block
                        .terminator()
                        .into_iter()
                        .flat_map(|op| op.successors())
                        .map(|to| (to, *number)),
                );
            }
            graph.edges.push((*number, from));
        }
        graph.edges.sort_unstable();
        graph
    }
}

impl Graph<'_> {
    fn immediate_dominators(&self) -> Vec<usize> {
        let count = self.blocks.len();
        let mut forest = Forest {
            semi: (0..count).collect(),
            best: (0..count).collect(),
            ancestors: vec![NONE; count],
            path: Vec::new(),
        };
        let mut dominators = vec![0; count];
        let mut buckets = vec![SmallVec::<[usize; 2]>::new(); count];
        // Every block has an edge into it, the entry one from itself.
        for edges in self.edges.chunk_by(|a, b| a.0 == b.0).rev().take(count - 1) {
            let block = edges[0].0;
            for &(_, from) in edges {
                let best = forest.evaluate(from);
                forest.semi[block] = forest.semi[block].min(forest.semi[best]);
            }
            buckets[forest.semi[block]].push(block);
            let parent = self.parents[block];
            forest.ancestors[block] = parent;
            for waiting in std::mem::take(&mut buckets[parent]) {
                let best = forest.evaluate(waiting);
                dominators[waiting] = if forest.semi[best] < forest.semi[waiting] {
                    best
                } else {
                    parent
                };
            }
        }
        for block in 1..count {
            if dominators[block] != forest.semi[block] {
                dominators[block] = dominators[dominators[block]];
            }
        }
        dominators
    }
}

/// The part of the search tree that has been processed.
struct Forest {
    /// Each block's semidominator.
    semi: Vec<usize>,
    /// The block with the least semidominator between each block and its ancestor.
    best: Vec<usize>,
    ancestors: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The block with the least semidominator on the way from `block` up to, but excluding, its
    /// root.
    fn evaluate(&mut self, block: usize) -> usize {
        let mut top = block;
        while self.ancestors[top] != NONE && self.ancestors[self.ancestors[top]] != NONE {
            self.path.push(top);
            top = self.ancestors[top];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestors[below];
            if self.semi[self.best[above]] < self.semi[self.best[below]] {
                self.best[below] = self.best[above];
            }
            self.ancestors[below] = self.ancestors[above];
        }
        self.best[block]
    }
}
