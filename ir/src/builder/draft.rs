//! An op while it is being built.

use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use super::ValueName;
use crate::error::Error;
use crate::module::{BlockId, OpId, RegionId, Span, ValueId};
use crate::schema::Schema;
use crate::uniqued::{Attr, Interner, Name, Type, entry};

/// A schema of the module, whose clones need no atomic instruction.
pub(crate) type LocalSchema = Rc<Arc<Schema>>;

/// Beside its declared groups, a draft has one for all operands and one for all results.
const UNDEALT_GROUPS: usize = 2;

/// An operand. A name is looked up only once the op is complete, and so its type is known.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Value(ValueId),
    Name(ValueName),
}

/// The operands of one group and their types, or the types of a group of results.
#[derive(Default)]
pub(crate) struct Group {
    pub uses: Vec<Use>,
    /// Left empty, they are inferred.
    pub types: Vec<Type>,
}

impl Group {
    /// The number of operands.
    pub fn len(&self) -> usize {
        self.uses.len()
    }
}

/// An op that a [`Builder`](super::Builder) has started.
pub struct Draft {
    pub(crate) schema: LocalSchema,
    pub(crate) id: OpId,
    /// Its bytes in the text, as far as it has been read.
    pub(crate) source: Span,
    /// As [`Schema::group_index`] numbers them. Any beyond those are left from an earlier op.
    pub(crate) groups: Vec<Group>,
    pub attributes: Vec<(Name, Attr)>,
    /// The dictionary of its properties, whose entries are also in `attributes`.
    pub(super) properties: Option<Attr>,
    pub successors: Vec<BlockId>,
    pub(crate) regions: Vec<RegionId>,
}

impl Draft {
    pub(super) fn new(schema: LocalSchema, id: OpId) -> Self {
        let mut groups = Vec::new();
        groups.resize_with(schema.groups.len() + UNDEALT_GROUPS, Group::default);
        Self {
            schema,
            id,
            source: Span::default(),
            groups,
            attributes: Vec::new(),
            properties: None,
            successors: Vec::new(),
            regions: Vec::new(),
        }
    }

    /// Starts another op in a draft that is finished.
    #[inline]
    pub(super) fn reset(&mut self, schema: LocalSchema, id: OpId) {
        for group in &mut self.groups[..self.schema.groups.len() + UNDEALT_GROUPS] {
            group.uses.clear();
            group.types.clear();
        }
        let needed = schema.groups.len() + UNDEALT_GROUPS;
        if self.groups.len() < needed {
            self.groups.resize_with(needed, Group::default);
        }
        self.properties = None;
        self.schema = schema;
        self.id = id;
        self.source = Span::default();
    }

    /// A group that the row declares, or `operands` or `results`.
    pub(crate) fn group(&mut self, name: &str) -> &mut Group {
        let index = self.schema.group_index(name);
        &mut self.groups[index.expect("hooks name only the groups of their row")]
    }

    /// Operands or their types in one list, to be dealt out to the groups.
    pub(crate) fn all_operands(&mut self) -> &mut Group {
        &mut self.groups[self.schema.groups.len()]
    }

    /// The types of the results in one list. Left empty, they are inferred.
    pub fn all_results(&mut self) -> &mut Vec<Type> {
        &mut self.groups[self.schema.groups.len() + 1].types
    }

    pub(crate) fn operand_groups(&self) -> &[Group] {
        &self.groups[..self.schema.operand_group_count]
    }

    pub(super) fn result_groups(&mut self) -> &mut [Group] {
        &mut self.groups[self.schema.operand_group_count..self.schema.groups.len()]
    }

    /// The number of operands so far.
    pub(crate) fn operand_count(&self) -> usize {
        let groups = &self.groups[..=self.schema.groups.len()];
        groups.iter().map(Group::len).sum()
    }

    pub fn attr(&self, name: &str) -> Option<&Attr> {
        entry(&self.attributes, name)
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

    /// Adds the entries of a dictionary as properties, which come before any other attribute.
    pub fn set_properties(&mut self, dictionary: Attr) {
        self.attributes.extend_from_slice(dictionary.entries());
        self.properties = Some(dictionary);
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<Attr> {
        let index = self.attributes.iter().position(|(key, _)| **key == *name)?;
        Some(self.attributes.remove(index).1)
    }

    /// The op is invalid. The message follows its name.
    #[cold]
    pub(crate) fn error(&self, message: impl Display) -> Box<Error> {
        let message = format!("'{}' op {message}", self.schema.name);
        Error::invalid(message).within(self.source.range())
    }
}
