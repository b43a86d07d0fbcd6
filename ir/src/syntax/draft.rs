//! An op while it is being read.

use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use super::{Spec, Verdict};
use crate::attributes::{Attr, Name};
use crate::error::Error;
use crate::intern::Interner;
use crate::module::{BlockId, Module, OpId, RegionId, ValueId};
use crate::parse::{Argument, Parser, Use};
use crate::types::Type;

/// A row of the module, whose clones need no atomic instruction.
pub(crate) type LocalSpec = Rc<Arc<Spec>>;

/// The operands of one group and their types, or the types of a group of results.
#[derive(Default)]
pub(crate) struct Group<'s> {
    pub uses: Vec<Use<'s>>,
    /// In place of `uses`, for an op that the syntax leaves implicit. Their types go in `types`
    /// too.
    pub values: Vec<ValueId>,
    /// Left empty, they are inferred.
    pub types: Vec<Type>,
}

impl Group<'_> {
    /// The number of operands.
    pub fn len(&self) -> usize {
        self.uses.len() + self.values.len()
    }

    fn clear(&mut self) {
        self.uses.clear();
        self.values.clear();
        self.types.clear();
    }
}

pub(crate) struct Draft<'s> {
    pub spec: LocalSpec,
    pub id: OpId,
    /// The offset of its first token.
    pub start: usize,
    /// As [`Spec::group_index`] numbers them; any beyond are spare.
    pub(super) groups: Vec<Group<'s>>,
    pub attributes: Vec<(Name, Attr)>,
    /// The dictionary between `<` and `>`, whose entries are also in `attributes`.
    pub(super) properties: Option<Attr>,
    pub successors: Vec<BlockId>,
    pub regions: Vec<RegionId>,
    /// For the entry block of the next `&region`.
    pub arguments: Vec<Argument<'s>>,
}

impl<'s> Draft<'s> {
    pub fn new(spec: LocalSpec, id: OpId, start: usize) -> Self {
        let groups = std::iter::repeat_with(Group::default)
            .take(spec.groups.len() + 2)
            .collect();
        let (attributes, properties, successors, regions, arguments) = Default::default();
        Self {
            spec,
            id,
            start,
            groups,
            attributes,
            properties,
            successors,
            regions,
            arguments,
        }
    }

    /// Starts another op in a draft that is finished.
    pub fn reset(&mut self, spec: LocalSpec, id: OpId, start: usize) {
        self.groups[..self.spec.groups.len() + 2]
            .iter_mut()
            .for_each(Group::clear);
        if self.groups.len() < spec.groups.len() + 2 {
            self.groups
                .resize_with(spec.groups.len() + 2, Group::default);
        }
        self.properties = None;
        self.arguments.clear();
        self.spec = spec;
        self.id = id;
        self.start = start;
    }

    /// A group that the row declares, or `operands` or `results`.
    pub fn group(&mut self, name: &str) -> &mut Group<'s> {
        let index = self
            .spec
            .group_index(name)
            .expect("hooks name only the groups of their row");
        &mut self.groups[index]
    }

    /// Operands or their types in one list, to be dealt out to the groups.
    pub fn all_operands(&mut self) -> &mut Group<'s> {
        &mut self.groups[self.spec.groups.len()]
    }

    pub fn all_results(&mut self) -> &mut Vec<Type> {
        &mut self.groups[self.spec.groups.len() + 1].types
    }

    pub fn operand_groups(&self) -> &[Group<'s>] {
        &self.groups[..self.spec.operand_groups]
    }

    /// Gives an implicit op its operands: one to each group, and the rest to the last.
    pub fn set_operands(&mut self, module: &Module, values: &[ValueId]) -> Verdict {
        for (position, &value) in values.iter().enumerate() {
            let last = self
                .spec
                .operand_groups
                .checked_sub(1)
                .ok_or("takes no operands")?;
            let group = &mut self.groups[position.min(last)];
            group.values.push(value);
            group.types.push(module.value(value).ty().clone());
        }
        Ok(())
    }

    pub fn result_groups(&mut self) -> &mut [Group<'s>] {
        &mut self.groups[self.spec.operand_groups..self.spec.groups.len()]
    }

    /// The number of operands so far.
    pub fn operand_count(&self) -> usize {
        self.groups[..=self.spec.groups.len()]
            .iter()
            .map(Group::len)
            .sum()
    }

    pub fn attr(&self, name: &str) -> Option<&Attr> {
        self.attributes
            .iter()
            .find(|(key, _)| **key == *name)
            .map(|(_, value)| value)
    }

    /// Adds an attribute. It is an error of the op if it ends up with two of one name.
    pub fn set(
        &mut self,
        make: &mut Interner,
        name: &str,
        value: impl FnOnce(&mut Interner) -> Attr,
    ) {
        self.attributes.push((make.name(name), value(make)));
    }

    pub fn take(&mut self, name: &str) -> Option<Attr> {
        let index = self.attributes.iter().position(|(key, _)| **key == *name)?;
        Some(self.attributes.remove(index).1)
    }

    /// The op, as far as it has been read, is invalid. The message follows its name.
    #[cold]
    pub fn error(&self, parser: &Parser<'_>, message: impl Display) -> Box<Error> {
        parser.error_in(
            parser.span_from(self.start),
            format!("'{}' op {message}", self.spec.name),
        )
    }
}
