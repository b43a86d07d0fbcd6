//! The IR tree, kept in flat tables and read through `Copy` handles.

mod build;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::schema::{Schema, Traits};
use crate::source::{Position, Source};
use crate::uniqued::{Attr, Name, Type, entry};

/// The op that stands for text which could not be read: the body of a function, or a symbol.
pub(crate) const UNREADABLE: &str = "mliri.unreadable";

macro_rules! handle {
    (
        $(#[$doc:meta])*
        $handle:ident, $id:ident, $data:ident, $table:ident, $lookup:ident, $count:ident
    ) => {
        /// A dense index, below the module's count of its kind.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $handle<'m> {
            module: &'m Module,
            id: $id,
        }

        impl<'m> $handle<'m> {
            pub fn id(self) -> $id {
                self.id
            }

            pub fn module(self) -> &'m Module {
                self.module
            }

            fn data(self) -> &'m $data {
                &self.module.$table[self.id.index()]
            }
        }

        impl PartialEq for $handle<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id && std::ptr::eq(self.module, other.module)
            }
        }

        impl Module {
            pub fn $lookup(&self, id: $id) -> $handle<'_> {
                $handle { module: self, id }
            }

            pub fn $count(&self) -> usize {
                self.$table.len()
            }
        }
    };
}

handle!(Op, OpId, OpData, ops, op, op_count);
handle!(
    /// An op's result or a block's argument.
    Value, ValueId, ValueData, values, value, value_count
);
handle!(Block, BlockId, BlockData, blocks, block, block_count);
handle!(Region, RegionId, RegionData, regions, region, region_count);

/// A run of entries in one of the module's pools, or of bytes in its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Result { op: OpId, index: u32 },
    Argument { block: BlockId, index: u32 },
}

pub(crate) struct OpData {
    /// Into `op_names`.
    pub name: u32,
    /// `None` only for the root.
    pub block: Option<BlockId>,
    pub operands: Span,
    pub results: Span,
    pub attributes: Span,
    pub successors: Span,
    pub regions: Span,
    pub source: Span,
    pub location: Option<Attr>,
}

pub(crate) struct ValueData {
    pub ty: Type,
    pub definition: Definition,
    /// The `%name` in the source; empty for a value that the syntax leaves implicit.
    pub name: Span,
}

pub(crate) struct BlockData {
    pub region: RegionId,
    pub arguments: Vec<ValueId>,
    pub ops: Vec<OpId>,
}

pub(crate) struct RegionData {
    pub op: OpId,
    /// The nearest symbol table around it. This and `isolated` are set once the whole file is read.
    pub symbol_table: OpId,
    /// The nearest op around it that is isolated from above.
    pub isolated: OpId,
    pub blocks: Vec<BlockId>,
}

/// One parsed file. The root is always a `builtin.module`.
pub struct Module {
    pub(crate) source: Source,
    pub(crate) root: OpId,
    pub(crate) ops: Vec<OpData>,
    pub(crate) values: Vec<ValueData>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) regions: Vec<RegionData>,
    pub(crate) op_names: Vec<Name>,
    /// The schema of each of `op_names`.
    pub(crate) schemas: Vec<Arc<Schema>>,
    pub(crate) unknown_properties: FxHashMap<OpId, Name>,
    /// Operands and results.
    pub(crate) value_pool: Vec<ValueId>,
    pub(crate) attribute_pool: Vec<(Name, Attr)>,
    pub(crate) successor_pool: Vec<BlockId>,
    pub(crate) region_pool: Vec<RegionId>,
    /// For each op that is a symbol table, the ops directly inside it by `sym_name`.
    pub(crate) symbols: FxHashMap<OpId, FxHashMap<Name, OpId>>,
    pub(crate) resources: FxHashMap<Name, Arc<[u8]>>,
    pub(crate) depth: u32,
}

impl Module {
    pub fn root(&self) -> Op<'_> {
        self.op(self.root)
    }

    /// The text that spans and positions refer to.
    pub fn source(&self) -> &str {
        &self.source.text
    }

    pub fn position(&self, offset: usize) -> Position {
        self.source.position(offset)
    }

    /// Every op, in no particular order.
    pub fn ops(&self) -> impl Iterator<Item = Op<'_>> {
        (0..self.ops.len() as u32).map(|id| self.op(OpId(id)))
    }

    /// The ops that stand for text which could not be read. See [`Op::why_unreadable`].
    pub fn unreadable_ops(&self) -> impl Iterator<Item = Op<'_>> {
        let has_any = self.op_names.iter().any(|name| **name == *UNREADABLE);
        let ops = has_any.then(|| self.ops()).into_iter().flatten();
        ops.filter(|op| op.why_unreadable().is_some())
    }

    /// The distinct op names, in the order of [`Op::name_index`].
    pub fn op_names(&self) -> &[Name] {
        &self.op_names
    }

    /// The elements of a `dense_resource`, without the alignment that precedes them in the file.
    pub fn resource(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.resources.get(name)
    }

    /// The deepest nesting of regions, types or attributes: how far a recursive walk can descend.
    pub fn depth(&self) -> u32 {
        self.depth
    }
}

impl<'m> Op<'m> {
    pub fn name(self) -> &'m str {
        &self.module.op_names[self.name_index()]
    }

    pub fn name_index(self) -> usize {
        self.data().name as usize
    }

    pub(crate) fn schema(self) -> &'m Schema {
        &self.module.schemas[self.name_index()]
    }

    /// `None` for an op that has no row.
    pub(crate) fn traits(self) -> Option<Traits> {
        self.schema().is_known.then(|| self.schema().traits)
    }

    /// A property (`<{…}>`) that the file gives this known op, but whose meaning is unknown.
    pub fn unknown_property(self) -> Option<&'m str> {
        self.module
            .unknown_properties
            .get(&self.id)
            .map(|name| &**name)
    }

    /// The reason, if this op stands for text that could not be read: the whole body of its
    /// function, or a symbol of an unknown dialect. That text may do anything. The op's span is
    /// where reading stopped.
    pub fn why_unreadable(self) -> Option<&'m str> {
        let is_stand_in = self.name() == UNREADABLE;
        is_stand_in.then(|| self.attr("reason")?.as_str())?
    }

    pub fn operand_ids(self) -> &'m [ValueId] {
        &self.module.value_pool[self.data().operands.range()]
    }

    pub fn operands(
        self,
    ) -> impl ExactSizeIterator<Item = Value<'m>> + DoubleEndedIterator + Clone {
        self.operand_ids()
            .iter()
            .map(move |&id| self.module.value(id))
    }

    pub fn operand(self, index: usize) -> Value<'m> {
        self.module.value(self.operand_ids()[index])
    }

    /// The positions of one group of operands, by `operandSegmentSizes`; empty if there is no such
    /// group.
    pub fn operand_group(self, group: usize) -> Range<usize> {
        let sizes = self
            .attr("operandSegmentSizes")
            .and_then(Attr::as_dense_array)
            .unwrap_or_default();
        let start = sizes.iter().take(group).sum::<i64>() as usize;
        start..start + sizes.get(group).map_or(0, |&size| size as usize)
    }

    /// As [`Self::operand_group`], also for an op that needs no `operandSegmentSizes` since at most
    /// one group varies.
    pub fn declared_group(self, group: usize) -> Range<usize> {
        self.schema()
            .implied_group(group, self.operand_ids().len())
            .unwrap_or_else(|| self.operand_group(group))
    }

    /// The positions of the operands that the op's row gives this name.
    pub fn operands_named(self, name: &str) -> Option<Range<usize>> {
        let mut groups = self.schema().operand_groups().iter();
        Some(self.declared_group(groups.position(|group| group.name == name)?))
    }

    pub fn result_ids(self) -> &'m [ValueId] {
        &self.module.value_pool[self.data().results.range()]
    }

    pub fn results(self) -> impl ExactSizeIterator<Item = Value<'m>> + DoubleEndedIterator + Clone {
        self.result_ids()
            .iter()
            .map(move |&id| self.module.value(id))
    }

    pub fn result(self, index: usize) -> Value<'m> {
        self.module.value(self.result_ids()[index])
    }

    /// Properties and discardable attributes together.
    pub fn attributes(self) -> &'m [(Name, Attr)] {
        &self.module.attribute_pool[self.data().attributes.range()]
    }

    pub fn attr(self, name: &str) -> Option<&'m Attr> {
        entry(self.attributes(), name)
    }

    pub fn has_attr(self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    pub fn successors(
        self,
    ) -> impl ExactSizeIterator<Item = Block<'m>> + DoubleEndedIterator + Clone {
        self.module.successor_pool[self.data().successors.range()]
            .iter()
            .map(move |&id| self.module.block(id))
    }

    pub fn successor(self, index: usize) -> Block<'m> {
        self.module
            .block(self.module.successor_pool[self.data().successors.range()][index])
    }

    /// The positions of the operands that each successor receives. In every dialect they follow the
    /// op's own operands, in the order of the successors; only `llvm.invoke` has operands after
    /// them.
    pub fn successor_operands(self) -> impl Iterator<Item = Range<usize>> {
        let passed: usize = self
            .successors()
            .map(|block| block.argument_ids().len())
            .sum();
        let bundled = if self.name() == "llvm.invoke" {
            self.operand_group(3).len()
        } else {
            0
        };
        let first = self.operand_ids().len().saturating_sub(passed + bundled);
        self.successors().scan(first, |next, block| {
            let start = std::mem::replace(next, *next + block.argument_ids().len());
            Some(start..*next)
        })
    }

    pub fn regions(
        self,
    ) -> impl ExactSizeIterator<Item = Region<'m>> + DoubleEndedIterator + Clone {
        self.module.region_pool[self.data().regions.range()]
            .iter()
            .map(move |&id| self.module.region(id))
    }

    pub fn region(self, index: usize) -> Region<'m> {
        self.module
            .region(self.module.region_pool[self.data().regions.range()][index])
    }

    /// The ops in the blocks of its regions.
    pub fn children(self) -> impl Iterator<Item = Op<'m>> + Clone {
        self.regions().flat_map(Region::blocks).flat_map(Block::ops)
    }

    /// The ops in its regions, at any depth. An op comes before those inside it.
    pub fn descendants(self) -> Vec<Op<'m>> {
        let mut ops = Vec::from_iter(self.children());
        let mut next = 0;
        while let Some(&op) = ops.get(next) {
            ops.extend(op.children());
            next += 1;
        }
        ops
    }

    pub fn block(self) -> Option<Block<'m>> {
        self.data().block.map(|id| self.module.block(id))
    }

    pub fn parent(self) -> Option<Op<'m>> {
        self.block().map(|block| block.region().op())
    }

    /// The bytes of the source from the op's first result name to its end. An op that the syntax
    /// leaves implicit has the span of the op that implies it.
    pub fn span(self) -> Range<usize> {
        self.data().source.range()
    }

    pub fn position(self) -> Position {
        self.module.position(self.span().start)
    }

    /// Its `loc(…)`, if the file gives one.
    pub fn location(self) -> Option<&'m Attr> {
        self.data().location.as_ref()
    }

    pub fn symbol_name(self) -> Option<&'m str> {
        self.attr("sym_name")?.as_str()
    }

    /// The op that `path` names, from the nearest symbol table at or around this op.
    pub fn resolve(self, path: &[Name]) -> Option<Op<'m>> {
        let tables = &self.module.symbols;
        let found = path.iter().try_fold(self.symbol_table(), |table, name| {
            tables.get(&table)?.get(name).copied()
        })?;
        Some(self.module.op(found))
    }

    /// The nearest one at or around this op.
    pub(crate) fn symbol_table(self) -> OpId {
        let is_table = match self.traits() {
            Some(traits) => traits.symbol_table,
            None => self.module.symbols.contains_key(&self.id),
        };
        let around = self.block().filter(|_| !is_table);
        around.map_or(self.id, |block| block.region().data().symbol_table)
    }

    /// The nearest op at or around this one that is isolated from above, such as its function.
    pub(crate) fn isolated_scope(self) -> Op<'m> {
        let around = self.block().filter(|_| !self.schema().traits.isolated);
        around.map_or(self, |block| self.module.op(block.region().data().isolated))
    }

    /// The op that the symbol reference in the attribute `name` refers to.
    pub fn resolve_attr(self, name: &str) -> Option<Op<'m>> {
        self.resolve(self.attr(name)?.as_symbol()?)
    }
}

impl<'m> Value<'m> {
    pub fn ty(self) -> &'m Type {
        &self.data().ty
    }

    pub fn definition(self) -> Definition {
        self.data().definition
    }

    pub fn defining_op(self) -> Option<Op<'m>> {
        match self.definition() {
            Definition::Result { op, .. } => Some(self.module.op(op)),
            Definition::Argument { .. } => None,
        }
    }

    /// `%name` as the file has it, with no `#N`; empty if the syntax leaves the value implicit.
    pub fn name(self) -> &'m str {
        &self.module.source()[self.data().name.range()]
    }
}

impl<'m> Block<'m> {
    pub fn region(self) -> Region<'m> {
        self.module.region(self.data().region)
    }

    pub fn argument_ids(self) -> &'m [ValueId] {
        &self.data().arguments
    }

    pub fn arguments(
        self,
    ) -> impl ExactSizeIterator<Item = Value<'m>> + DoubleEndedIterator + Clone {
        self.argument_ids()
            .iter()
            .map(move |&id| self.module.value(id))
    }

    pub fn argument(self, index: usize) -> Value<'m> {
        self.module.value(self.argument_ids()[index])
    }

    pub(crate) fn op_ids(self) -> &'m [OpId] {
        &self.data().ops
    }

    pub fn ops(self) -> impl ExactSizeIterator<Item = Op<'m>> + DoubleEndedIterator + Clone {
        self.op_ids().iter().map(move |&id| self.module.op(id))
    }

    pub fn terminator(self) -> Option<Op<'m>> {
        self.ops().next_back()
    }
}

impl<'m> Region<'m> {
    pub fn op(self) -> Op<'m> {
        self.module.op(self.data().op)
    }

    pub fn blocks(self) -> impl ExactSizeIterator<Item = Block<'m>> + DoubleEndedIterator + Clone {
        self.data()
            .blocks
            .iter()
            .map(move |&id| self.module.block(id))
    }

    pub fn entry(self) -> Option<Block<'m>> {
        self.blocks().next()
    }
}
