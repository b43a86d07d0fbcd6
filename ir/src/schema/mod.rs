//! What an op of one name consists of: its operands, results, attributes, regions and traits.
//!
//! A schema is data. The builder completes and checks each op by it, whatever form the op was read
//! from.

mod constraints;
mod enums;
mod kinds;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

pub(crate) use self::constraints::Constraint;
pub(crate) use self::enums::{Cases, Enum};
pub(crate) use self::kinds::Kind;
use crate::uniqued::{Attr, Entries, Interner, Name, Type};

/// The attribute that says how many operands each group has.
pub(crate) const SEGMENTS: &str = "operandSegmentSizes";

/// What is wrong with an op, in words that follow its name.
pub(crate) type Verdict = Result<(), String>;

/// Returns a formatted error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

/// Computes a type from another, which may not meet its own constraint, and perhaps from the op's
/// checked attributes. An error follows the op's name.
pub(crate) type Derive = fn(&mut Interner, &Type, &Entries) -> Result<Type, String>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    pub terminator: bool,
    /// Its regions use no value from outside.
    pub isolated: bool,
    /// Directly in its regions, the ops of its dialect may be written with no prefix.
    pub implies_dialect: bool,
    /// A region of one block needs no terminator.
    pub no_terminator: bool,
    /// In a region of one block, a use may precede its definition.
    pub graph: bool,
    pub symbol_table: bool,
}

/// How many of something an op may have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arity {
    One,
    Optional,
    Many,
}

impl Arity {
    pub fn range(self) -> RangeInclusive<usize> {
        match self {
            Self::One => 1..=1,
            Self::Optional => 0..=1,
            Self::Many => 0..=usize::MAX,
        }
    }
}

/// How the types of a group follow from those of another.
#[derive(Clone, Copy)]
pub(crate) struct TypeRule {
    /// The index of the other group.
    pub source: usize,
    /// `None` if the types are the same.
    pub derive: Option<Derive>,
}

/// A named group of operands or of results.
pub(crate) struct GroupSchema {
    pub name: &'static str,
    pub arity: Arity,
    pub constraint: Constraint,
    pub rule: Option<TypeRule>,
}

/// Whether an op has an attribute.
pub(crate) enum Presence {
    Required,
    Optional,
    /// The attribute is dropped when it has this value.
    DroppedIf(Attr),
    /// The attribute gets this value when it is absent.
    FilledWith(Attr),
}

impl Presence {
    /// Whether every op of the row has the attribute.
    pub fn is_mandatory(&self) -> bool {
        matches!(self, Self::Required | Self::FilledWith(_))
    }

    pub fn drops(&self, value: &Attr) -> bool {
        matches!(self, Self::DroppedIf(default) if default == value)
    }
}

pub(crate) struct AttributeSchema {
    pub name: Name,
    /// What its clause starts with, if that is not its name.
    pub keyword: Option<&'static str>,
    pub kind: Kind,
    pub presence: Presence,
}

/// A region or successor, or any number of them.
pub(crate) struct PartSchema {
    pub name: &'static str,
    pub arity: Arity,
    /// How many blocks a region may have.
    pub blocks: Arity,
}

#[derive(Default)]
pub(crate) struct Schema {
    pub name: Name,
    /// The op has a row. Otherwise its schema admits anything.
    pub is_known: bool,
    pub traits: Traits,
    /// The groups of operands, then those of results.
    pub groups: Vec<GroupSchema>,
    pub operand_group_count: usize,
    /// The interned name [`SEGMENTS`], if the op has that attribute.
    pub segments: Option<Name>,
    pub attributes: Vec<AttributeSchema>,
    /// The attributes that are read, but keep an op from running if it has them.
    pub unsupported_attributes: Vec<Name>,
    pub mandatory_attribute_count: usize,
    pub regions: Vec<PartSchema>,
    pub successors: Vec<PartSchema>,
    /// The op in which each region ends.
    pub terminator: Option<&'static str>,
    /// The ops that may be its parent. Any may, if there are none.
    pub parents: Vec<&'static str>,
}

/// How many of `groups` have exactly one value.
pub(crate) fn count_fixed(groups: &[GroupSchema]) -> usize {
    let is_fixed = |group: &&GroupSchema| group.arity == Arity::One;
    groups.iter().filter(is_fixed).count()
}

impl Schema {
    pub fn operand_groups(&self) -> &[GroupSchema] {
        &self.groups[..self.operand_group_count]
    }

    pub fn result_groups(&self) -> &[GroupSchema] {
        &self.groups[self.operand_group_count..]
    }

    /// The positions of a group among `count` operands, unless [`SEGMENTS`] gives them.
    pub fn implied_group(&self, group: usize, count: usize) -> Option<Range<usize>> {
        if self.segments.is_some() {
            return None;
        }
        let groups = self.operand_groups();
        let varying = count.saturating_sub(count_fixed(groups));
        let size = |group: &GroupSchema| match group.arity {
            Arity::One => 1,
            Arity::Optional | Arity::Many => varying,
        };
        let start = groups.iter().take(group).map(size).sum();
        Some(start..start + groups.get(group).map_or(0, size))
    }

    pub fn fixed_region_count(&self) -> usize {
        let is_fixed = |region: &&PartSchema| region.arity == Arity::One;
        self.regions.iter().filter(is_fixed).count()
    }

    pub fn is_function(&self) -> bool {
        self.traits.isolated && self.declares("function_type")
    }

    /// Whether the row has an attribute of this name.
    pub fn declares(&self, name: &str) -> bool {
        self.attribute_index(name).is_some() || (name == SEGMENTS && self.segments.is_some())
    }

    pub fn attribute_index(&self, name: &str) -> Option<usize> {
        self.attributes
            .iter()
            .position(|attribute| *attribute.name == *name)
    }

    /// `name` is interned in the same module, so that its address tells it from others.
    pub fn attribute_named(&self, name: &Name) -> Option<&AttributeSchema> {
        self.attributes
            .iter()
            .find(|attribute| Arc::ptr_eq(&attribute.name, name))
    }

    /// The attribute whose clause starts with `keyword`. A clause may have `layout_a` for the
    /// attribute `layoutA`.
    pub fn attribute_of_clause(&self, keyword: &str) -> Option<&AttributeSchema> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            let letters = name.bytes().filter(|&byte| byte != b'_');
            letters.map(|byte| byte.to_ascii_lowercase())
        }
        self.attributes.iter().find(|attribute| {
            attribute.keyword == Some(keyword) || letters(&attribute.name).eq(letters(keyword))
        })
    }

    /// The place of a group in a draft, where `operands` and `results` follow the declared ones.
    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.groups
            .iter()
            .map(|group| group.name)
            .chain(["operands", "results"])
            .position(|group| group == name)
    }

    /// Whether an index from [`Self::group_index`] is that of operands.
    pub fn holds_operands(&self, group: usize) -> bool {
        group < self.operand_group_count || group == self.groups.len()
    }
}
