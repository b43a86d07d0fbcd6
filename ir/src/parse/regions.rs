//! Regions, blocks and their labels.

use super::spellings::BySpelling;
use super::{Parsed, Parser, Use};
use crate::attributes::Attr;
use crate::dialects;
use crate::module::{BlockId, Definition, RegionId};
use crate::syntax::Draft;
use crate::types::Type;

/// An argument of a region's entry block that its op declares.
#[derive(Clone)]
pub(crate) struct Argument<'s> {
    pub value: Use<'s>,
    pub ty: Type,
    /// The dictionary after the type, in a function's signature.
    pub attributes: Option<Attr>,
}

impl<'s> Argument<'s> {
    pub fn new(value: Use<'s>, ty: Type) -> Self {
        Self {
            value,
            ty,
            attributes: None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RegionOptions<'a, 's> {
    /// If there are none, the entry block may have a label that declares its own.
    pub arguments: &'a [Argument<'s>],
    /// The op to add at the end if the region does not end in a terminator. An empty region gets a
    /// block for it.
    pub terminator: Option<&'static str>,
    /// `{}` stands for one empty block, not for none.
    pub has_block: bool,
}

struct Label {
    block: BlockId,
    /// Where it was first used, until it is defined.
    pending: Option<usize>,
}

/// The region being read; `None` at the top level of the file.
#[derive(Default)]
pub(super) struct Open<'s> {
    id: Option<RegionId>,
    labels: BySpelling<'s, Label>,
    /// The dialect whose prefix its ops may leave out.
    pub dialect: Option<&'static str>,
}

impl<'s> Parser<'s> {
    /// `%name`, where it is being defined.
    pub fn value_name(&mut self) -> Parsed<Use<'s>> {
        let start = self.at as u32;
        Ok(Use {
            name: self.sigil_name(b'%', "an SSA name")?,
            index: 0,
            start,
        })
    }

    /// `%name: type {attributes} loc(…)`, the last two optional.
    pub fn argument(&mut self) -> Parsed<Argument<'s>> {
        let value = self.value_name()?;
        self.expect(":")?;
        self.argument_type(value)
    }

    /// What follows the colon of an argument.
    pub fn argument_type(&mut self, value: Use<'s>) -> Parsed<Argument<'s>> {
        let ty = self.ty()?;
        let attributes = if self.sees("{") {
            Some(self.dictionary()?)
        } else {
            None
        };
        self.trailing_location(None)?;
        Ok(Argument {
            value,
            ty,
            attributes,
        })
    }

    /// `^label`.
    pub fn successor(&mut self) -> Parsed<BlockId> {
        let start = self.at;
        let name = self.sigil_name(b'^', "a block label")?;
        Ok(self.label(start, name)?.block)
    }

    fn label(&mut self, start: usize, name: &'s str) -> Parsed<&mut Label> {
        let region = self
            .region
            .id
            .ok_or_else(|| self.error_at(start, "there are no blocks outside a region"))?;
        let new = || Label {
            block: self.module.add_block(region),
            pending: Some(start),
        };
        Ok(self.region.labels.entry(name.into()).or_insert_with(new))
    }

    /// Adds a region with no blocks to `op`.
    pub fn empty_region(&mut self, op: &mut Draft<'s>) -> RegionId {
        let region = self.module.add_region(op.id);
        op.regions.push(region);
        region
    }

    /// Reads `{ blocks }` as the next region of `op`.
    pub fn region(&mut self, op: &mut Draft<'s>, options: RegionOptions<'_, 's>) -> Parsed<()> {
        let region = self.empty_region(op);
        let implied = op
            .spec
            .traits
            .implies_dialect
            .then(|| dialects::find(&op.spec.name))
            .flatten();
        let open = Open {
            id: Some(region),
            labels: BySpelling::default(),
            dialect: implied.map(|own| own.dialect.name),
        };
        let outer = std::mem::replace(&mut self.region, open);
        self.nested(|parser| {
            parser.value_scope(op.spec.traits.isolated, |parser| {
                parser.blocks(region, options)
            })
        })?;
        let labels = std::mem::replace(&mut self.region, outer).labels;
        if let Some(start) = labels.values().filter_map(|label| label.pending).min() {
            let name = &self.text[self.token_at(start)];
            return Err(self.error_at(start, format!("reference to an undefined block '{name}'")));
        }
        options.terminator.map_or(Ok(()), |terminator| {
            self.ensure_terminator(op, region, terminator)
        })
    }

    fn blocks(&mut self, region: RegionId, options: RegionOptions<'_, 's>) -> Parsed<()> {
        self.expect("{")?;
        let needs_block = options.has_block || options.terminator.is_some() || !self.sees("}");
        if !options.arguments.is_empty() || (needs_block && self.peek() != b'^') {
            if self.peek() == b'^' {
                return Err(self.error_at(
                    self.at,
                    "an entry block whose arguments its op names takes no label",
                ));
            }
            let block = self.implicit_block(region, options.arguments)?;
            self.block_body(block)?;
        }
        while self.peek() == b'^' {
            let block = self.block_header(region)?;
            self.block_body(block)?;
        }
        self.expect("}")
    }

    /// Adds a block with no label at the end of `region`.
    pub fn implicit_block(
        &mut self,
        region: RegionId,
        arguments: &[Argument<'s>],
    ) -> Parsed<BlockId> {
        let block = self.module.add_block(region);
        self.module.regions[region.index()].blocks.push(block);
        arguments
            .iter()
            .try_for_each(|argument| self.add_argument(block, argument.clone()))?;
        Ok(block)
    }

    fn add_argument(&mut self, block: BlockId, argument: Argument<'s>) -> Parsed<()> {
        let index = self.module.blocks[block.index()].arguments.len() as u32;
        let id = self.define(
            argument.value,
            argument.ty,
            Definition::Argument { block, index },
        )?;
        self.module.blocks[block.index()].arguments.push(id);
        Ok(())
    }

    fn block_header(&mut self, region: RegionId) -> Parsed<BlockId> {
        let start = self.at;
        let name = self.sigil_name(b'^', "a block label")?;
        let label = self.label(start, name)?;
        let (block, Some(_)) = (label.block, label.pending.take()) else {
            return Err(self.error_at(start, format!("redefinition of block '{name}'")));
        };
        self.module.regions[region.index()].blocks.push(block);
        if self.sees("(") {
            self.delimited("(", ")", |parser| {
                parser
                    .argument()
                    .and_then(|argument| parser.add_argument(block, argument))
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
        self.module.append(block, &self.unplaced_ops[first..]);
        self.unplaced_ops.truncate(first);
        Ok(())
    }

    /// Ends `region` with an op called `terminator` and no operands, unless it already ends in a
    /// terminator.
    pub fn ensure_terminator(
        &mut self,
        op: &Draft<'s>,
        region: RegionId,
        terminator: &'static str,
    ) -> Parsed<()> {
        let block = match self.module.regions[region.index()].blocks.last() {
            Some(&block) => block,
            None => self.implicit_block(region, &[])?,
        };
        let last = self.module.block(block).terminator();
        if !last.is_some_and(|last| last.spec().traits.terminator) {
            self.implicit_op(op, block, terminator, |_, _| Ok(()))?;
        }
        Ok(())
    }
}
