//! Regions, blocks and their labels.

use super::{Parsed, Parser};
use crate::builder::{Draft, ValueName};
use crate::module::{BlockId, RegionId};
use crate::spelling::BySpelling;
use crate::uniqued::{Attr, Type};

/// An argument of a block, or an entry of a function's signature.
#[derive(Clone)]
pub(crate) struct Argument {
    pub name: ValueName,
    pub ty: Type,
    /// The dictionary after the type, in a function's signature.
    pub attributes: Option<Attr>,
}

impl Argument {
    pub fn new(name: ValueName, ty: Type) -> Self {
        Self {
            name,
            ty,
            attributes: None,
        }
    }
}

/// What `{}` stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EmptyRegion {
    NoBlocks,
    OneBlock,
}

struct Label {
    block: BlockId,
    /// Where it was first used, until it is defined.
    pending_use: Option<usize>,
}

/// The region that is being read.
#[derive(Default)]
pub(super) struct OpenRegion<'s> {
    /// `None` at the top level of the file.
    id: Option<RegionId>,
    labels: BySpelling<'s, Label>,
    /// The dialect whose prefix its ops may leave out.
    pub implied_dialect: Option<&'static str>,
    /// It is the body of a function, or lies inside one.
    pub is_in_function: bool,
    is_of_symbol_table: bool,
}

impl OpenRegion<'_> {
    pub fn holds_symbols(&self) -> bool {
        self.is_of_symbol_table || self.id.is_none()
    }
}

impl<'s> Parser<'s> {
    /// `%name: type {attributes} loc(…)`, the last two optional.
    pub fn argument(&mut self) -> Parsed<Argument> {
        let name = self.value_name()?;
        self.expect(":")?;
        self.argument_type(name)
    }

    /// What follows the colon of an argument.
    pub fn argument_type(&mut self, name: ValueName) -> Parsed<Argument> {
        let mut argument = Argument::new(name, self.ty()?);
        if self.sees("{") {
            argument.attributes = Some(self.dictionary()?);
        }
        self.trailing_location(None)?;
        Ok(argument)
    }

    /// `^label`.
    pub fn successor(&mut self) -> Parsed<BlockId> {
        Ok(self.label()?.block)
    }

    /// Reads `^label`, and makes its block if it is new.
    fn label(&mut self) -> Parsed<&mut Label> {
        let start = self.at;
        let name = self.sigil_name(b'^', "a block label")?;
        let Some(region) = self.region.id else {
            return Err(self.error_at(start, "there are no blocks outside a region"));
        };
        let new_label = || Label {
            block: self.builder.module.add_block(region),
            pending_use: Some(start),
        };
        Ok(self
            .region
            .labels
            .entry(name.into())
            .or_insert_with(new_label))
    }

    /// Reads `{ blocks }` as the next region of `op`. Its entry block takes the
    /// [`entry_arguments`](Self::entry_arguments), or if there are none may declare its own.
    pub fn region(&mut self, op: &mut Draft, empty: EmptyRegion) -> Parsed<()> {
        let read = |parser: &mut Self, op: &mut Draft| {
            parser.in_new_region(op, |parser, region| parser.blocks(region, empty))
        };
        if op.schema.is_function() {
            self.function_body(op, read)
        } else {
            read(self, op)
        }
    }

    /// Adds a region to `op`, and has `read` fill it, with names and labels of its own.
    pub(super) fn in_new_region(
        &mut self,
        op: &mut Draft,
        read: impl FnOnce(&mut Self, RegionId) -> Parsed<()>,
    ) -> Parsed<()> {
        let region = self.builder.add_region(op);
        let traits = op.schema.traits;
        let mut inner = OpenRegion {
            id: Some(region),
            is_in_function: self.region.is_in_function || op.schema.is_function(),
            is_of_symbol_table: traits.symbol_table,
            ..OpenRegion::default()
        };
        if traits.implies_dialect {
            inner.implied_dialect = self.dialects.find(&op.schema.name).map(|op| op.dialect);
        }
        let outer = std::mem::replace(&mut self.region, inner);
        let scope = if traits.isolated {
            self.builder.enter_isolated_scope()
        } else {
            self.builder.enter_nested_scope()
        };
        let result = self.nested(|parser| read(parser, region));
        let labels = std::mem::replace(&mut self.region, outer).labels;
        if let Err(mut error) = result {
            self.builder.abandon_scope(scope);
            // A keyword inside the region is none of the op's own.
            error.is_at_keyword = false;
            return Err(error);
        }
        self.builder.leave_scope(scope)?;
        if let Some(start) = labels.values().filter_map(|label| label.pending_use).min() {
            let name = &self.text[self.token_at(start)];
            return Err(self.error_at(start, format!("reference to an undefined block '{name}'")));
        }
        Ok(())
    }

    /// As [`Self::region`]. Unless the region ends in a terminator, it gets the op `terminator`,
    /// with no operands.
    pub fn terminated_region(&mut self, op: &mut Draft, terminator: &'static str) -> Parsed<()> {
        self.region(op, EmptyRegion::OneBlock)?;
        let block = self.last_block(op);
        let last = self.builder.module.block(block).terminator();
        if !last.is_some_and(|last| last.schema().traits.terminator) {
            let builder = self.builder_after(op);
            let implied = builder.start_implied_op(op, terminator)?;
            builder.append_op(block, implied)?;
        }
        Ok(())
    }

    /// The last block of the region that has just been read with [`EmptyRegion::OneBlock`].
    pub fn last_block(&self, op: &Draft) -> BlockId {
        let region = op.regions.last().expect("a region has been read");
        let blocks = &self.builder.module.regions[region.index()].blocks;
        *blocks.last().expect("even `{}` has a block")
    }

    fn blocks(&mut self, region: RegionId, empty: EmptyRegion) -> Parsed<()> {
        self.expect("{")?;
        let has_label = self.peek() == b'^';
        let has_arguments = !self.entry_arguments.is_empty();
        if has_label && has_arguments {
            let message = "an entry block whose arguments its op names takes no label";
            return Err(self.error_at(self.at, message));
        }
        let is_empty = empty == EmptyRegion::NoBlocks && !has_arguments && self.sees("}");
        if !has_label && !is_empty {
            let block = self.unlabelled_entry(region)?;
            self.block_body(block)?;
        }
        while self.peek() == b'^' {
            let block = self.block_header(region)?;
            self.block_body(block)?;
        }
        self.expect("}")
    }

    /// Adds the block that takes the [`entry_arguments`](Self::entry_arguments).
    pub(super) fn unlabelled_entry(&mut self, region: RegionId) -> Parsed<BlockId> {
        let block = self.builder.add_block(region, &[]);
        for argument in self.entry_arguments.drain(..) {
            self.builder
                .add_argument(block, argument.name, argument.ty)?;
        }
        Ok(block)
    }

    /// `^label(arguments):`.
    pub(super) fn block_header(&mut self, region: RegionId) -> Parsed<BlockId> {
        let start = self.at;
        let label = self.label()?;
        let block = label.block;
        if label.pending_use.take().is_none() {
            let name = &self.text[self.span_from(start)];
            return Err(self.error_at(start, format!("redefinition of block '{name}'")));
        }
        self.builder.module.regions[region.index()]
            .blocks
            .push(block);
        if self.sees("(") {
            self.delimited("(", ")", |parser| {
                let argument = parser.argument()?;
                parser
                    .builder
                    .add_argument(block, argument.name, argument.ty)
            })?;
        }
        self.expect(":")?;
        Ok(block)
    }

    fn block_body(&mut self, block: BlockId) -> Parsed<()> {
        let first = self.unplaced_ops.len();
        while !matches!(self.peek(), b'^' | b'}') {
            if self.at_end() {
                return Err(self.expected("an operation or '}'"));
            }
            let op = self.op()?;
            self.unplaced_ops.push(op);
        }
        self.builder
            .module
            .append(block, &self.unplaced_ops[first..]);
        self.unplaced_ops.truncate(first);
        Ok(())
    }
}
