//! Which values an op can see: those whose definitions dominate it.

use std::collections::VecDeque;
use std::iter::successors;

use mliri_ir::{Block, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// In the order of their definitions. The op's own results are not among them.
pub fn values_in_scope(op: Op<'_>) -> Vec<Value<'_>> {
    let around: Vec<_> = successors(Some(op), |op| {
        op.parent().filter(|parent| parent.symbol_name().is_none())
    })
    .collect();
    let mut values = Vec::new();
    for &holder in around.iter().rev() {
        for block in holder.block().map(dominators).unwrap_or_default() {
            values.extend(block.arguments());
            values.extend(
                block
                    .ops()
                    .take_while(|&earlier| earlier != holder)
                    .flat_map(Op::results),
            );
        }
    }
    values
}

/// From the entry to `target` itself. They are the blocks on one path to it that no detour leads
/// past.
pub(super) fn dominators(target: Block<'_>) -> Vec<Block<'_>> {
    let path = path_to(target);
    let positions: FxHashMap<_, _> = path
        .iter()
        .enumerate()
        .map(|(position, block)| (block.id(), position))
        .collect();
    let mut visited = FxHashSet::default();
    let mut furthest = 0;
    let mut found = Vec::new();
    for (position, &block) in path.iter().enumerate() {
        found.extend((furthest <= position).then_some(block));
        let mut pending = vec![block];
        while let Some(from) = pending.pop() {
            for next in next_blocks(from) {
                match positions.get(&next.id()) {
                    Some(&rejoined) => furthest = furthest.max(rejoined),
                    None => pending.extend(visited.insert(next.id()).then_some(next)),
                }
            }
        }
    }
    found
}

/// Only the block itself, if nothing reaches it.
fn path_to(target: Block<'_>) -> Vec<Block<'_>> {
    let entry = target.region().entry().unwrap_or(target);
    let mut came_from = FxHashMap::from_iter([(entry.id(), None)]);
    let mut pending = VecDeque::from([entry]);
    while let Some(block) = pending
        .pop_front()
        .filter(|block| block.id() != target.id())
    {
        for next in next_blocks(block) {
            came_from.entry(next.id()).or_insert_with(|| {
                pending.push_back(next);
                Some(block)
            });
        }
    }
    let mut path: Vec<_> = successors(Some(target), |block| *came_from.get(&block.id())?).collect();
    path.reverse();
    path
}

pub(super) fn next_blocks(block: Block<'_>) -> impl Iterator<Item = Block<'_>> {
    block.terminator().into_iter().flat_map(Op::successors)
}
