//! One function in the order in which it is decoded, with a number for each point in it and the
//! users of each value.

use mliri_ir::{Block, BlockId, Definition, Module, Op, OpId, Region, RegionId, Value, ValueId};
use smallvec::SmallVec;

use crate::engine::program::{Program, Tier};

/// A table for ids that lie close together, as those of one function do.
#[derive(Default)]
pub(super) struct IdMap<T> {
    first: u32,
    items: Vec<T>,
}

impl<T: Default> IdMap<T> {
    pub fn covering(ids: impl Iterator<Item = u32>) -> Self {
        let (first, end) = ids.fold((u32::MAX, 0), |(first, end), id| {
            (first.min(id), end.max(id + 1))
        });
        Self {
            first,
            items: (first..end).map(|_| T::default()).collect(),
        }
    }

    pub fn like<U>(other: &IdMap<U>) -> Self {
        Self {
            first: other.first,
            items: other.items.iter().map(|_| T::default()).collect(),
        }
    }
}

impl<T> IdMap<T> {
    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.items.get(id.wrapping_sub(self.first) as usize)
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.items.get_mut(id.wrapping_sub(self.first) as usize)
    }
}

impl<T> std::ops::Index<u32> for IdMap<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.items[(id - self.first) as usize]
    }
}

impl<T> std::ops::IndexMut<u32> for IdMap<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[(id - self.first) as usize]
    }
}

/// Points are numbered in pre-order. An op reads its operands at `first`, its regions lie between,
/// and it writes its results at `last`, which is where the next op reads. A block's arguments are
/// written at its `first`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Interval {
    pub first: u32,
    pub last: u32,
}

#[derive(Default)]
pub(super) struct BlockOutline {
    pub ops: Vec<OpId>,
    pub points: Interval,
    pub predecessors: SmallVec<[BlockId; 2]>,
}

pub(super) struct Outline<'p> {
    pub module: &'p Module,
    /// In pre-order, without the regions of ops that cannot run.
    pub order: Vec<BlockId>,
    pub blocks: IdMap<BlockOutline>,
    pub points: IdMap<Interval>,
    /// Once for each use.
    pub users: IdMap<SmallVec<[OpId; 2]>>,
}

pub(super) fn regions_that_run<'p>(
    program: &Program,
    op: Op<'p>,
) -> impl Iterator<Item = Region<'p>> + use<'p> {
    let runs = program.def(op).is_some_and(|def| def.symbol.is_none());
    op.regions().filter(move |_| runs)
}

pub(super) fn defining_block(value: Value<'_>) -> Option<Block<'_>> {
    match value.definition() {
        Definition::Result { op, .. } => value.module().op(op).block(),
        Definition::Argument { block, .. } => Some(value.module().block(block)),
    }
}

impl<'p> Outline<'p> {
    pub fn new(program: &'p Program, body: Region<'p>, tier: Tier) -> Self {
        let module = program.module();
        let mut order = Vec::new();
        let mut unvisited: Vec<_> = body.blocks().rev().collect();
        while let Some(block) = unvisited.pop() {
            order.push(block.id());
            let nested = unvisited.len();
            unvisited.extend(
                block
                    .ops()
                    .flat_map(|op| regions_that_run(program, op))
                    .flat_map(Region::blocks),
            );
            unvisited[nested..].reverse();
        }
        let blocks = || order.iter().map(|&id| module.block(id));
        let ops = || blocks().flat_map(Block::ops);
        let values = blocks()
            .flat_map(Block::argument_ids)
            .chain(ops().flat_map(Op::result_ids));
        let mut users = IdMap::<SmallVec<[OpId; 2]>>::covering(values.map(|id| id.0));
        let mut outlines = IdMap::<BlockOutline>::covering(order.iter().map(|id| id.0));
        for block in blocks() {
            for op in block.ops() {
                outlines[block.id().0].ops.push(op.id());
                for operand in op.operand_ids() {
                    users
                        .get_mut(operand.0)
                        .into_iter()
                        .for_each(|users| users.push(op.id()));
                }
                op.successors()
                    .for_each(|successor| outlines[successor.id().0].predecessors.push(block.id()));
            }
        }
        let points = IdMap::covering(ops().map(|op| op.id().0));
        let mut outline = Self {
            module,
            order,
            blocks: outlines,
            points,
            users,
        };
        if tier == Tier::Block {
            (0..outline.order.len()).for_each(|index| outline.sink(program, outline.order[index]));
        }
        outline.number(program, body, &mut 0);
        outline
    }

    pub fn ops(&self, block: BlockId) -> impl DoubleEndedIterator<Item = Op<'p>> + use<'p, '_> {
        self.blocks[block.0]
            .ops
            .iter()
            .map(|&id| self.module.op(id))
    }

    pub fn only_user(&self, value: ValueId) -> Option<OpId> {
        if let [user] = self.users.get(value.0)?[..] {
            Some(user)
        } else {
            None
        }
    }

    /// Moves each op that may sink to just before its only user.
    fn sink(&mut self, program: &Program, block: BlockId) {
        let module = self.module;
        // Moving a use of a loop's argument past the op that makes its next value would cost a copy
        // on the back edge.
        let loops = module
            .block(block)
            .terminator()
            .is_some_and(|op| op.successors().any(|next| next.id() == block));
        let is_carried = |value: Value<'_>| matches!(value.definition(), Definition::Argument { block: home, .. } if home == block);
        let sinks_to = |op: Op<'_>, user: Op<'_>| {
            program.def(op).is_some_and(|def| def.sinks)
                && op.block() == user.block()
                && matches!(op.result_ids(), [result] if self.only_user(*result) == Some(user.id()))
                && !(loops && user.successors().len() > 0 && op.operands().any(is_carried))
        };
        let mut moved = rustc_hash::FxHashSet::default();
        let mut reversed = Vec::new();
        for op in self.ops(block).rev() {
            if moved.contains(&op.id()) {
                continue;
            }
            reversed.push(op.id());
            let mut producers = op.operands().rev().filter_map(Value::defining_op);
            if let Some(producer) = producers
                .find(|&producer| sinks_to(producer, op) && !reversed.ends_with(&[producer.id()]))
            {
                moved.insert(producer.id());
                reversed.push(producer.id());
            }
        }
        reversed.reverse();
        self.blocks[block.0].ops = reversed;
    }

    fn number(&mut self, program: &Program, region: Region<'p>, next: &mut u32) {
        for block in region.blocks() {
            let first = *next;
            for index in 0..self.blocks[block.id().0].ops.len() {
                let op = self.blocks[block.id().0].ops[index];
                let first = *next;
                *next += 1;
                regions_that_run(program, self.module.op(op))
                    .for_each(|region| self.number(program, region, next));
                self.points[op.0] = Interval { first, last: *next };
            }
            self.blocks[block.id().0].points = Interval { first, last: *next };
            *next += 1;
        }
    }

    /// The op that is or holds `op` and lies directly in `region`.
    pub fn lift(&self, op: Op<'p>, region: RegionId) -> Option<Op<'p>> {
        let is_there = |op: &Op<'_>| {
            op.block()
                .is_some_and(|block| block.region().id() == region)
        };
        std::iter::successors(Some(op), |op| op.parent()).find(is_there)
    }

    /// Where a value is written.
    pub fn birth(&self, value: Value<'p>) -> u32 {
        match value.definition() {
            Definition::Result { op, .. } => self.points[op.0].last,
            Definition::Argument { block, .. } => self.blocks[block.0].points.first,
        }
    }
}
