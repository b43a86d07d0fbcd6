//! Which iteration of which loops a thread is in.
//!
//! Lanes that diverge run an op different numbers of times, so their n-th runs of it need not
//! belong together. Two runs do if they lie in the same iteration of every loop around the op, and
//! of every loop around the calls that led there. That is how SIMT hardware reconverges.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::successors;

use mliri_ir::{Block, BlockId, Module, Op, OpId};
use mliri_machine::threads::ThreadId;
use mliri_machine::{Activation, Call};
use rustc_hash::{FxHashMap, FxHashSet};

use super::scope::{dominators, next_blocks};

/// A digest of an op, the calls that led to it and the iterations around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Iteration(u64);

struct Frame {
    activation: Activation,
    /// That of the call which made the frame.
    caller: Option<Iteration>,
    /// The op that it ran last.
    op: OpId,
    /// The blocks on its way, and how often each has begun since the one before it did.
    blocks: Vec<(BlockId, u64)>,
}

/// It knows the threads that it has seen from their first op on.
pub(super) struct Iterations<'p> {
    module: &'p Module,
    /// Outermost first.
    frames: FxHashMap<ThreadId, Vec<Frame>>,
    /// The answers of [`headers_around`] so far.
    headers: FxHashMap<BlockId, Vec<BlockId>>,
}

impl<'p> Iterations<'p> {
    pub fn new(module: &'p Module) -> Self {
        Self {
            module,
            frames: FxHashMap::default(),
            headers: FxHashMap::default(),
        }
    }

    /// To be called once for each op, before it runs.
    pub fn arrive(&mut self, call: Call) {
        let thread = call.activation.thread;
        let frames = self.frames.entry(thread).or_default();
        frames.truncate(call.depth);
        if frames.len() == call.depth {
            frames.pop_if(|frame| frame.activation != call.activation);
        }
        if frames.len() < call.depth {
            let caller = frames.last().map(|frame| (frame.activation, frame.op));
            let caller = caller.and_then(|(activation, op)| self.of(activation, op));
            self.frames.entry(thread).or_default().push(Frame {
                activation: call.activation,
                caller,
                op: call.op,
                blocks: Vec::new(),
            });
        }
        let Some(frame) = self.frames.get_mut(&thread).and_then(|it| it.last_mut()) else {
            return;
        };
        frame.op = call.op;
        let op = self.module.op(call.op);
        let Some(begun) = op.block().filter(|block| block.ops().next() == Some(op)) else {
            return;
        };
        match frame.blocks.iter().rposition(|&(id, _)| id == begun.id()) {
            Some(position) => {
                frame.blocks.truncate(position + 1);
                frame.blocks[position].1 += 1;
            }
            None => frame.blocks.push((begun.id(), 1)),
        }
    }

    /// Whether `call` stands at the op that its thread has run last, as one that waits does.
    pub fn has_arrived(&self, call: Call) -> bool {
        let frames = self.frames.get(&call.activation.thread);
        let last = frames.and_then(|frames| frames.last());
        last.is_some_and(|frame| frame.activation == call.activation && frame.op == call.op)
    }

    /// The run of `op` that belongs to where this call is now. That is the first one of a loop that
    /// the call has not reached.
    pub fn of(&mut self, activation: Activation, op: OpId) -> Option<Iteration> {
        let mut frames = self.frames.get(&activation.thread)?.iter();
        let frame = frames.rfind(|frame| frame.activation == activation)?;
        let block = self.module.op(op).block()?;
        let headers = self.headers.entry(block.id());
        let mut digest = DefaultHasher::new();
        (frame.caller, op).hash(&mut digest);
        for header in headers.or_insert_with(|| headers_around(block)).iter() {
            let begun = frame.blocks.iter().rfind(|(id, _)| id == header);
            begun.map_or(1, |&(_, count)| count).hash(&mut digest);
        }
        Some(Iteration(digest.finish()))
    }
}

/// The blocks that begin an iteration of a loop around this one.
fn headers_around(innermost: Block<'_>) -> Vec<BlockId> {
    let mut headers = Vec::new();
    let blocks = successors(Some(innermost), |block| {
        let holder: Op<'_> = block.region().op();
        holder.block().filter(|_| holder.symbol_name().is_none())
    });
    for block in blocks {
        headers.extend(natural_loops_around(block));
        // Any region may be run again, and a `while` loop counts its iterations in its first.
        let regions = block.region().op().regions();
        headers.extend(regions.filter_map(|region| Some(region.entry()?.id())));
    }
    headers
}

/// The dominators of a block to which control can come back from it without passing an outer one.
fn natural_loops_around(block: Block<'_>) -> Vec<BlockId> {
    let mut outer = dominators(block);
    let mut barred: FxHashSet<_> = outer.iter().map(|it| it.id()).collect();
    let mut reached = FxHashSet::default();
    let mut pending = vec![block];
    let mut headers = Vec::new();
    loop {
        while let Some(from) = pending.pop() {
            let fresh = next_blocks(from).filter(|next| reached.insert(next.id()));
            pending.extend(fresh.filter(|next| !barred.contains(&next.id())));
        }
        let Some(dominator) = outer.pop() else {
            return headers;
        };
        barred.remove(&dominator.id());
        if reached.contains(&dominator.id()) {
            headers.push(dominator.id());
            pending.push(dominator);
        }
    }
}
