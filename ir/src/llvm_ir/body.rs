//! The blocks of a function.
//!
//! A phi becomes an argument of its block. What a branch passes is therefore known only once its
//! targets have been read, so the terminators are built last.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::locals::{LocalName, Locals, clear_for_reuse};
use super::operation::{Operand, Operation};
use super::{Reader, constants, control, emit};
use crate::builder::Built;
use crate::error::Error;
use crate::module::{BlockId, OpId, RegionId, Span, ValueId};
use crate::uniqued::{Attr, Type};

/// The region that is being built.
pub(super) struct Body<'s> {
    pub region: RegionId,
    /// The place in the text of the ops that belong to no instruction.
    pub header: Span,
    pub locals: Locals<'s>,
    /// The value of each literal and address, by its attribute and type.
    pub constants: FxHashMap<(Attr, Type), ValueId>,
    /// The ops that give those values.
    pub constant_ops: Vec<OpId>,
    /// The ops that have been emitted and are in no block yet.
    pub ops: Vec<OpId>,
    blocks: Vec<OpenBlock>,
    phis: FxHashMap<BlockId, Vec<Phi>>,
}

impl Default for Body<'_> {
    fn default() -> Self {
        Self {
            region: RegionId(0),
            header: Span::default(),
            locals: Locals::default(),
            constants: FxHashMap::default(),
            constant_ops: Vec::new(),
            ops: Vec::new(),
            blocks: Vec::new(),
            phis: FxHashMap::default(),
        }
    }
}

impl Body<'_> {
    /// Starts another region, in the tables of the last one.
    pub fn start(&mut self, region: RegionId, header: Span) {
        self.region = region;
        self.header = header;
        self.locals.clear();
        clear_for_reuse(&mut self.constants);
        clear_for_reuse(&mut self.phis);
        self.constant_ops.clear();
        self.ops.clear();
        self.blocks.clear();
    }
}

/// A block that lacks only its terminator.
struct OpenBlock {
    id: BlockId,
    terminator: Operation,
    span: Span,
    /// The result of an `invoke`, or of another terminator that has one.
    result: Option<ValueId>,
}

struct Phi {
    span: Span,
    /// Sorted by predecessor.
    incoming: Vec<(BlockId, Operand)>,
}

/// An instruction that has been read, and has no op yet.
struct Instruction<'s> {
    name: Option<LocalName<'s>>,
    operation: Operation,
    span: Span,
}

impl Instruction<'_> {
    fn blank() -> Self {
        Self {
            name: None,
            operation: Operation::new(""),
            span: Span::default(),
        }
    }
}

impl<'s> Reader<'s> {
    /// `{ blocks }`, for the function `name`, whose parameters have been declared.
    pub(super) fn function_body(&mut self, name: &str, parameters: &[ValueId]) -> Built<()> {
        self.input.expect(b'{')?;
        let entry = self.block()?;
        if let Some(phi) = self.body.phis.get(&entry).and_then(|phis| phis.first()) {
            return Err(
                Error::invalid("the entry block cannot have a phi").within(phi.span.range())
            );
        }
        for &parameter in parameters {
            self.define_argument(parameter, entry);
        }
        while !self.input.eat(b'}') {
            if self.input.eat_word("uselistorder") {
                self.use_list_order()?;
            } else {
                self.block()?;
            }
        }
        self.body.locals.check_all_defined(self.text)?;
        self.tag_blocks(name)?;
        let mut blocks = std::mem::take(&mut self.body.blocks);
        for block in &mut blocks {
            self.close_block(block)?;
        }
        self.body.blocks = blocks;
        self.place_constants(entry);
        Ok(())
    }

    /// Fills the region with one block that returns the constant.
    pub(super) fn initialiser(
        &mut self,
        region: RegionId,
        value: Operand,
        span: Span,
    ) -> Built<()> {
        self.body.start(region, span);
        let block = self.builder.add_block(region, &[]);
        self.emit(&Operation::new("llvm.return").with_operands([value]), span)?;
        self.place_ops(block);
        self.place_constants(block);
        Ok(())
    }

    fn place_ops(&mut self, block: BlockId) {
        self.builder.module.append(block, &self.body.ops);
        self.body.ops.clear();
    }

    fn place_constants(&mut self, entry: BlockId) {
        let module = &mut self.builder.module;
        module.append(entry, &self.body.constant_ops);
        let ops = &mut module.blocks[entry.index()].ops;
        ops.rotate_right(self.body.constant_ops.len());
    }

    /// `i32 %x, { 1, 0 }`, which concerns only how LLVM holds the function in memory.
    fn use_list_order(&mut self) -> Built<()> {
        if self.input.eat_word("label") {
            self.use_block()?;
        } else {
            self.typed_operand()?;
        }
        self.input.expect(b',')?;
        self.input.skip()
    }

    fn block(&mut self) -> Built<BlockId> {
        let start = self.input.offset();
        let label = self.input.label()?.map(|identifier| LocalName {
            identifier,
            span: self.input.since(start),
        });
        let name = self.body.locals.name_or_number(label);
        let id = self.define_block(name)?;
        let flagged_phis = self.phis(id)?;
        let mut instruction = Instruction::blank();
        self.next_instruction(&mut instruction)?;
        // Nothing may precede a landing pad in its block, so its clauses join the shared constants.
        if instruction.operation.name == "llvm.landingpad" {
            self.add_instruction(&mut instruction)?;
            let clause_ops = self.body.ops.drain(..self.body.ops.len() - 1);
            self.body.constant_ops.extend(clause_ops);
            self.next_instruction(&mut instruction)?;
        }
        for mut phi in flagged_phis {
            self.add_instruction(&mut phi)?;
        }
        while !control::is_terminator(&instruction.operation) {
            self.add_instruction(&mut instruction)?;
            self.next_instruction(&mut instruction)?;
        }
        // Room for the terminator spares the list a move.
        self.builder.module.blocks[id.index()]
            .ops
            .reserve(self.body.ops.len() + 1);
        self.place_ops(id);
        let ty = instruction.operation.result.as_ref();
        let result = self.declare_result(instruction.name, ty)?;
        self.body.blocks.push(OpenBlock {
            id,
            terminator: instruction.operation,
            span: instruction.span,
            result,
        });
        Ok(id)
    }

    /// Passes over debug records, and takes the `%name =` that may start an instruction.
    fn result_name(&mut self) -> Built<Option<LocalName<'s>>> {
        self.skip_debug_records()?;
        if self.input.peek() != b'%' {
            return Ok(None);
        }
        let name = self.local_name()?;
        self.input.expect(b'=')?;
        Ok(Some(name))
    }

    fn skip_debug_records(&mut self) -> Built<()> {
        while self.input.sees("#dbg_") {
            self.input.skip()?;
            self.input.skip()?;
        }
        Ok(())
    }

    /// Replaces `instruction`, which is too large to be passed around cheaply.
    fn next_instruction(&mut self, instruction: &mut Instruction<'s>) -> Built<()> {
        loop {
            self.skip_debug_records()?;
            let start = self.input.offset();
            instruction.name = self.result_name()?;
            instruction.operation = self.instruction()?;
            self.attachments(&mut instruction.operation)?;
            if instruction.operation.name != super::intrinsics::DEBUG_CALL {
                instruction.span = self.input.since(start);
                return Ok(());
            }
        }
    }

    fn add_instruction(&mut self, instruction: &mut Instruction<'s>) -> Built<()> {
        let op = self.emit(&instruction.operation, instruction.span)?;
        let ty = self.take_result(op);
        if let Some(result) = self.declare_result(instruction.name.take(), ty.as_ref())? {
            self.define(result, op);
        }
        Ok(())
    }

    /// Declares the result of an instruction, if that has a type.
    fn declare_result(
        &mut self,
        name: Option<LocalName<'s>>,
        ty: Option<&Type>,
    ) -> Built<Option<ValueId>> {
        match (name, ty) {
            (None, None) => Ok(None),
            (Some(name), None) => {
                let error = Error::invalid("this instruction has no result to name");
                Err(error.within(name.span.range()))
            }
            (name, Some(ty)) => {
                let name = self.body.locals.name_or_number(name);
                self.declare(name, ty).map(Some)
            }
        }
    }

    /// Reads the phis at the start of a block. An argument cannot have fast-math flags, so for a
    /// phi with flags this gives a `select` that has them, and that picks the argument either way.
    fn phis(&mut self, block: BlockId) -> Built<Vec<Instruction<'s>>> {
        let mut flagged = Vec::new();
        loop {
            self.skip_debug_records()?;
            let before = self.input;
            let name = self.result_name()?;
            if !self.input.eat_word("phi") {
                self.input = before;
                return Ok(flagged);
            }
            let name = self.body.locals.name_or_number(name);
            let mut select = Operation::new("llvm.select");
            self.fast_math_flags(&mut select);
            let ty = self.value_type()?;
            let incoming = self.incoming_values(&ty)?;
            self.attachments(&mut select)?;
            let span = self.input.since(before.offset());
            let phis = self.body.phis.entry(block).or_default();
            phis.push(Phi { span, incoming });
            if select.attributes.is_empty() && select.unsupported.is_none() {
                let argument = self.declare(name, &ty)?;
                self.define_argument(argument, block);
                continue;
            }
            let argument = self.declare_unnamed(&ty);
            self.define_argument(argument, block);
            let argument = emit::local(argument, &ty);
            let operands = [self.integer_constant(1, 1), argument.clone(), argument];
            flagged.push(Instruction {
                name: Some(name),
                operation: select.with_operands(operands),
                span,
            });
        }
    }

    /// `[ %x, %a ], [ 0, %b ]`.
    fn incoming_values(&mut self, ty: &Type) -> Built<Vec<(BlockId, Operand)>> {
        let mut incoming = Vec::new();
        while self.input.peek() == b'[' || (!incoming.is_empty() && self.input.eat_separator()) {
            self.input.expect(b'[')?;
            let value = self.operand(ty.clone())?;
            self.input.expect(b',')?;
            incoming.push((self.use_block()?, value));
            self.input.expect(b']')?;
        }
        incoming.sort_by_key(|&(predecessor, _)| predecessor);
        Ok(incoming)
    }

    /// Gives an `llvm.blocktag` to each block of the function that has its address taken.
    fn tag_blocks(&mut self, function: &str) -> Built<()> {
        let Some(tags) = self.outline.tagged_blocks.get(function) else {
            return Ok(());
        };
        let mut blocks = Vec::new();
        for (name, &tag) in tags {
            let block = self.body.locals.block_named(name.clone());
            blocks.extend(block.map(|block| (tag, block)));
        }
        blocks.sort_unstable();
        for (tag, block) in blocks {
            let mut operation = Operation::new("llvm.blocktag");
            operation.set(
                "tag",
                constants::block_tag(self.make(), "llvm.blocktag", tag),
            );
            self.emit(&operation, self.body.header)?;
            self.place_ops(block);
        }
        Ok(())
    }

    fn close_block(&mut self, block: &mut OpenBlock) -> Built<()> {
        let mut passed = SmallVec::<[Vec<Operand>; 2]>::new();
        for successor in &mut block.terminator.successors {
            let mut values = self.passed_values(block.id, *successor)?;
            // An op cannot pass its own result, so a block on the edge does that.
            if block.result.is_some() && values.iter().any(|value| value.as_local() == block.result)
            {
                *successor = self.block_on_edge(*successor, values.drain(..), block.span)?;
            }
            passed.push(values);
        }
        self.pass_to_successors(&mut block.terminator, passed);
        let op = self.emit(&block.terminator, block.span)?;
        if let Some(result) = block.result {
            self.take_result(op);
            self.define(result, op);
        }
        self.place_ops(block.id);
        Ok(())
    }

    /// What the phis of the block `to` take when control comes `from` the other.
    fn passed_values(&self, from: BlockId, to: BlockId) -> Built<Vec<Operand>> {
        let value = |phi: &Phi| match phi.incoming.binary_search_by_key(&from, |entry| entry.0) {
            Ok(index) => Ok(phi.incoming[index].1.clone()),
            Err(_) => {
                let error = Error::invalid("this phi lacks a value for a predecessor of its block");
                Err(error.within(phi.span.range()))
            }
        };
        let phis = self.body.phis.get(&to);
        phis.into_iter().flatten().map(value).collect()
    }

    fn block_on_edge(
        &mut self,
        target: BlockId,
        values: impl Iterator<Item = Operand>,
        span: Span,
    ) -> Built<BlockId> {
        let block = self.builder.add_block(self.body.region, &[]);
        let mut branch = Operation::new("llvm.br").with_operands(values);
        branch.successors.push(target);
        self.emit(&branch, span)?;
        self.place_ops(block);
        Ok(block)
    }
}
