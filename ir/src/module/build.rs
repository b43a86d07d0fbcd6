//! Adding to a module's tables.

use rustc_hash::FxHashMap;

use super::{
    BlockData, BlockId, Definition, Module, OpData, OpId, RegionData, RegionId, Span, ValueData,
    ValueId,
};
use crate::source::Source;
use crate::uniqued::{Attr, Type};

impl Span {
    /// The entries of `pool` from `start` on.
    pub(crate) fn since<T>(start: usize, pool: &[T]) -> Self {
        Self {
            start: start as u32,
            end: pool.len() as u32,
        }
    }

    /// Moves `items` to the end of `pool`.
    pub(crate) fn of_moved<T>(items: &mut Vec<T>, pool: &mut Vec<T>) -> Self {
        let start = pool.len();
        if !items.is_empty() {
            pool.append(items);
        }
        Self::since(start, pool)
    }
}

impl Module {
    /// With no root yet.
    pub(crate) fn empty() -> Self {
        Self {
            source: Source::default(),
            root: OpId(0),
            ops: Vec::new(),
            values: Vec::new(),
            blocks: Vec::new(),
            regions: Vec::new(),
            op_names: Vec::new(),
            schemas: Vec::new(),
            unknown_properties: FxHashMap::default(),
            value_pool: Vec::new(),
            attribute_pool: Vec::new(),
            successor_pool: Vec::new(),
            region_pool: Vec::new(),
            symbols: FxHashMap::default(),
            resources: FxHashMap::default(),
            depth: 0,
        }
    }

    /// An op with only a name so far, since its regions need its id before it is complete.
    pub(crate) fn add_op(&mut self, name: u32) -> OpId {
        let [operands, results, attributes, successors, regions, source] = [Span::default(); 6];
        self.ops.push(OpData {
            name,
            block: None,
            operands,
            results,
            attributes,
            successors,
            regions,
            source,
            location: None,
        });
        OpId(self.ops.len() as u32 - 1)
    }

    /// Adds an op, in no block yet, with the name, the attributes and the result types of `model`.
    /// The model has no region, as many successors, and operands of the same types, so the new op
    /// fits its row too.
    pub(crate) fn repeat_op(
        &mut self,
        model: OpId,
        operands: &[ValueId],
        successors: &[BlockId],
        source: Span,
    ) -> OpId {
        let model = &self.ops[model.index()];
        let attributes = model.attributes;
        let model_results = model.results;
        let op = self.add_op(model.name);

        let first = self.value_pool.len();
        self.value_pool.extend_from_slice(operands);
        let operands = Span::since(first, &self.value_pool);

        let first = self.value_pool.len();
        for (index, place) in (0..).zip(model_results.range()) {
            let ty = self.value(self.value_pool[place]).ty().clone();
            let result = self.add_value(ty, Definition::Result { op, index }, Span::default());
            self.value_pool.push(result);
        }
        let results = Span::since(first, &self.value_pool);

        let first = self.successor_pool.len();
        self.successor_pool.extend_from_slice(successors);
        let successors = Span::since(first, &self.successor_pool);

        let data = &mut self.ops[op.index()];
        data.operands = operands;
        data.results = results;
        data.attributes = attributes;
        data.successors = successors;
        data.source = source;
        op
    }

    /// Makes room for about this many ops. A list that grows is copied to fresh pages, and to map
    /// those takes longer than to fill them.
    pub(crate) fn reserve(&mut self, ops: usize) {
        const VALUES_IN_AN_OP: usize = 3;
        // Without the room, the lists only grow as usual.
        _ = self.ops.try_reserve(ops + ops / 4);
        _ = self.values.try_reserve(ops);
        _ = self.value_pool.try_reserve(ops * VALUES_IN_AN_OP);
    }

    pub(crate) fn add_value(&mut self, ty: Type, definition: Definition, name: Span) -> ValueId {
        self.values.push(ValueData {
            ty,
            definition,
            name,
        });
        ValueId(self.values.len() as u32 - 1)
    }

    pub(crate) fn add_unnamed_argument(&mut self, block: BlockId, ty: Type) {
        let index = self.blocks[block.index()].arguments.len() as u32;
        let id = self.add_value(ty, Definition::Argument { block, index }, Span::default());
        self.blocks[block.index()].arguments.push(id);
    }

    /// A block that is not yet in the list of its region.
    pub(crate) fn add_block(&mut self, region: RegionId) -> BlockId {
        self.blocks.push(BlockData {
            region,
            arguments: Vec::new(),
            ops: Vec::new(),
        });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub(crate) fn add_region(&mut self, op: OpId) -> RegionId {
        self.regions.push(RegionData {
            op,
            symbol_table: op,
            isolated: op,
            blocks: Vec::new(),
        });
        RegionId(self.regions.len() as u32 - 1)
    }

    /// How deeply regions nest, given that each was added after those around it.
    pub(crate) fn region_depth(&self) -> u32 {
        let mut depths: Vec<u32> = Vec::with_capacity(self.regions.len());
        for region in &self.regions {
            let block = self.ops[region.op.index()].block;
            let outer =
                block.and_then(|block| depths.get(self.blocks[block.index()].region.index()));
            depths.push(outer.map_or(1, |depth| depth + 1));
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// Tells each region what encloses it, so that no op has to climb the tree.
    pub(crate) fn link_scopes(&mut self) {
        // A region comes after those around it. Only an implicit module's comes last, and that one
        // is right already.
        for index in 0..self.regions.len() {
            let op = self.op(self.regions[index].op);
            let symbol_table = op.symbol_table();
            let isolated = op.isolated_scope().id();
            let region = &mut self.regions[index];
            region.symbol_table = symbol_table;
            region.isolated = isolated;
        }
    }

    pub(crate) fn replace_attribute(&mut self, op: OpId, name: &str, value: Attr) {
        let attributes = &mut self.attribute_pool[self.ops[op.index()].attributes.range()];
        if let Some((_, old)) = attributes.iter_mut().find(|(key, _)| **key == *name) {
            *old = value;
        }
    }

    /// Gives each of two symbols the name of the other. References keep their targets.
    pub fn exchange_names(&mut self, one: OpId, other: OpId) {
        let name = |op| self.op(op).attr("sym_name").cloned();
        if let (Some(name_of_one), Some(name_of_other)) = (name(one), name(other)) {
            self.replace_attribute(one, "sym_name", name_of_other);
            self.replace_attribute(other, "sym_name", name_of_one);
        }
    }

    pub(crate) fn append(&mut self, block: BlockId, ops: &[OpId]) {
        ops.iter()
            .for_each(|op| self.ops[op.index()].block = Some(block));
        self.blocks[block.index()].ops.extend_from_slice(ops);
    }
}
