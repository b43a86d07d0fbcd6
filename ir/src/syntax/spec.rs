//! A row, compiled.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::constraints::Constraint;
use super::format::Format;
use super::kinds::Kind;
use super::{Check, Derive, Dialect, GENERIC, Word};
use crate::attributes::{Attr, Name};
use crate::dialects::upgrade::{self, Upgrade};
use crate::dialects::{self, Found};
use crate::error::Error;
use crate::parse::{Parsed, Parser};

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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arity {
    One,
    Optional,
    Many,
}

impl Arity {
    fn compile(parser: &mut Parser<'_>, marks: [(&str, Self); 2], unmarked: Self) -> Self {
        marks
            .into_iter()
            .find(|(mark, _)| parser.eat(mark))
            .map_or(unmarked, |(_, arity)| arity)
    }

    fn of_name(parser: &mut Parser<'_>) -> Self {
        Self::compile(
            parser,
            [("?", Self::Optional), ("*", Self::Many)],
            Self::One,
        )
    }

    pub fn range(self) -> RangeInclusive<usize> {
        match self {
            Self::One => 1..=1,
            Self::Optional => 0..=1,
            Self::Many => 0..=usize::MAX,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub source: usize,
    pub derive: Option<Derive>,
}

pub(super) struct GroupSpec {
    pub name: String,
    pub arity: Arity,
    pub constraint: Constraint,
    pub rule: Option<Rule>,
}

pub(super) enum Presence {
    Required,
    Optional,
    DroppedIf(Attr),
    FilledWith(Attr),
}

impl Presence {
    /// Whether every op of the row has the attribute.
    pub fn is_mandatory(&self) -> bool {
        matches!(self, Self::Required | Self::FilledWith(_))
    }
}

pub(super) struct AttributeSpec {
    pub name: Name,
    pub kind: Kind,
    pub presence: Presence,
}

/// A region or successor, or any number of them.
pub(super) struct PartSpec {
    pub name: String,
    pub arity: Arity,
    /// Of a region.
    pub blocks: Arity,
}

#[derive(Default)]
pub(crate) struct Spec {
    pub name: Name,
    pub traits: Traits,
    pub format: Option<Format>,
    known: bool,
    /// Operands, then results.
    pub(super) groups: Vec<GroupSpec>,
    pub(super) operand_groups: usize,
    /// The name `operandSegmentSizes`, if the op has that attribute.
    pub(super) segments: Option<Name>,
    pub(super) attributes: Vec<AttributeSpec>,
    pub(super) mandatory_attributes: usize,
    pub(super) regions: Vec<PartSpec>,
    pub(super) successors: Vec<PartSpec>,
    pub(super) ends: Option<&'static str>,
    pub(super) parents: Vec<String>,
    pub(super) upgrade: Option<Upgrade>,
    pub(super) checks: &'static [Check],
}

pub(crate) const SEGMENTS: &str = "operandSegmentSizes";

/// What an op of an unknown dialect may have.
const ANYTHING: &str = "(inputs*) -> (outputs*) &regions* ^successors*";
const NO_DIALECT: Dialect = Dialect {
    name: "",
    rows: &[],
    words: &[],
};

/// A group's index, and the source and function of its rule, until all groups are known.
type OpenRule<'s> = (usize, &'s str, Option<Derive>);

impl Spec {
    pub fn compile(parser: &mut Parser<'_>, name: &str, found: Option<Found>) -> Parsed<Self> {
        let mut spec = Self {
            name: parser.make.name(name),
            known: found.is_some(),
            upgrade: upgrade::for_op(name),
            checks: found.map_or(&[], |found| found.row.checks),
            ..Self::default()
        };
        let (dialect, signature, syntax) = found
            .map_or((&NO_DIALECT, ANYTHING, GENERIC), |found| {
                (found.dialect, found.row.signature, found.row.syntax)
            });
        let faulty = |message: &str| {
            Error::unsupported(format!("the syntax row of '{name}' is faulty: {message}"))
        };
        // The row's own types and attributes do not count as nested in the file.
        let compiled = parser
            .unnested(|parser| parser.reading(signature, |parser| spec.signature(parser, dialect)));
        compiled.map_err(|error| faulty(&error.message))?;
        if syntax != GENERIC {
            spec.format =
                Some(Format::compile(syntax, &spec, dialect).map_err(|message| faulty(&message))?);
        }
        Ok(spec)
    }

    /// Whether the op has a row.
    pub fn is_known(&self) -> bool {
        self.known
    }

    /// The positions of a group among `count` operands, unless `operandSegmentSizes` gives them.
    pub fn implied_group(&self, group: usize, count: usize) -> Option<std::ops::Range<usize>> {
        let groups = self
            .segments
            .is_none()
            .then(|| &self.groups[..self.operand_groups])?;
        let varying =
            count.saturating_sub(groups.iter().filter(|own| own.arity == Arity::One).count());
        let size = |own: &GroupSpec| if own.arity == Arity::One { 1 } else { varying };
        let start = groups.iter().take(group).map(size).sum();
        Some(start..start + groups.get(group).map_or(0, size))
    }

    pub fn fixed_region_count(&self) -> usize {
        self.regions
            .iter()
            .filter(|region| region.arity == Arity::One)
            .count()
    }

    /// Whether the row has an attribute of this name.
    pub fn declares(&self, name: &str) -> bool {
        self.attributes
            .iter()
            .any(|attribute| *attribute.name == *name)
            || (name == SEGMENTS && self.segments.is_some())
    }

    /// As [`Self::declares`], for a name of the same module.
    pub(super) fn declares_interned(&self, name: &Name) -> bool {
        self.attribute_named(name).is_some()
            || self
                .segments
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, name))
    }

    /// For a name of the same module.
    pub(super) fn attribute_named(&self, name: &Name) -> Option<&AttributeSpec> {
        self.attributes
            .iter()
            .find(|attribute| Arc::ptr_eq(&attribute.name, name))
    }

    /// The place of a group in a draft, where `operands` and `results` follow the declared ones.
    pub(super) fn group_index(&self, name: &str) -> Option<usize> {
        self.groups
            .iter()
            .map(|group| &*group.name)
            .chain(["operands", "results"])
            .position(|own| own == name)
    }

    fn signature(&mut self, parser: &mut Parser<'_>, dialect: &Dialect) -> Parsed<()> {
        let mut rules = Vec::new();
        if parser.sees("(") {
            parser.delimited("(", ")", |parser| self.group(parser, dialect, &mut rules))?;
        }
        self.operand_groups = self.groups.len();
        if self
            .groups
            .iter()
            .filter(|group| group.arity != Arity::One)
            .count()
            > 1
        {
            self.segments = Some(parser.make.name(SEGMENTS));
        }
        if parser.sees("{") {
            parser.delimited("{", "}", |parser| self.attribute(parser, dialect))?;
        }
        if parser.eat("->") {
            parser.delimited("(", ")", |parser| self.group(parser, dialect, &mut rules))?;
        }
        for (index, name, derive) in rules {
            let source = self.groups.iter().position(|group| group.name == name);
            let source = source.ok_or_else(|| parser.error_at(0, format!("no group '{name}'")))?;
            self.groups[index].rule = Some(Rule { source, derive });
        }
        while !parser.at_end() {
            self.add_trait(parser)?;
        }
        Ok(())
    }

    fn group<'s>(
        &mut self,
        parser: &mut Parser<'s>,
        dialect: &Dialect,
        rules: &mut Vec<OpenRule<'s>>,
    ) -> Parsed<()> {
        let name = parser.word("a group")?.to_owned();
        let arity = Arity::of_name(parser);
        let constraint = if parser.eat(":") {
            Constraint::compile(parser, dialect)?
        } else {
            Constraint::Any
        };
        if parser.eat("=") {
            let mut source = parser.word("a rule")?;
            let mut derive = None;
            if parser.sees("(") {
                let found = dialect.word(source, |word| {
                    if let Word::Derived(_, derive) = word {
                        Some(derive)
                    } else {
                        None
                    }
                });
                derive =
                    Some(found.ok_or_else(|| parser.error_at(0, format!("no rule '{source}'")))?);
                source = parser.between("(", ")", |parser| parser.word("a group"))?;
            }
            rules.push((self.groups.len(), source, derive));
        }
        self.groups.push(GroupSpec {
            name,
            arity,
            constraint,
            rule: None,
        });
        Ok(())
    }

    fn attribute(&mut self, parser: &mut Parser<'_>, dialect: &Dialect) -> Parsed<()> {
        if parser.eat("..") {
            let text = dialect
                .text(parser.peek_word())
                .ok_or_else(|| parser.expected("a list of attributes"))?;
            parser.word("")?;
            return parser.reading(text, |parser| {
                parser.separated(|parser| self.attribute(parser, dialect))
            });
        }
        let name = parser.name("an attribute")?;
        let optional = parser.eat("?");
        parser.expect(":")?;
        let kind = Kind::compile(parser, dialect)?;
        let presence = if parser.eat("=") {
            Presence::DroppedIf(kind.parse(parser, &name)?)
        } else if parser.eat(":=") {
            Presence::FilledWith(kind.parse(parser, &name)?)
        } else if optional || matches!(kind, Kind::Unit) {
            Presence::Optional
        } else {
            Presence::Required
        };
        self.mandatory_attributes += usize::from(presence.is_mandatory());
        self.attributes.push(AttributeSpec {
            name,
            kind,
            presence,
        });
        Ok(())
    }

    fn add_trait(&mut self, parser: &mut Parser<'_>) -> Parsed<()> {
        if let Some(sigil) = ["&", "^"].into_iter().find(|sigil| parser.eat(sigil)) {
            let name = parser.word("a name")?.to_owned();
            let arity = Arity::of_name(parser);
            let blocks = Arity::compile(
                parser,
                [(":1", Arity::One), (":?", Arity::Optional)],
                Arity::Many,
            );
            let parts = if sigil == "&" {
                &mut self.regions
            } else {
                &mut self.successors
            };
            parts.push(PartSpec {
                name,
                arity,
                blocks,
            });
            return Ok(());
        }
        match parser.word("a trait")? {
            "terminator" => self.traits.terminator = true,
            "isolated" => self.traits.isolated = true,
            "implies_dialect" => self.traits.implies_dialect = true,
            "no_terminator" => self.traits.no_terminator = true,
            "graph" => self.traits.graph = true,
            "symbol_table" => self.traits.symbol_table = true,
            "segments" => self.segments = Some(parser.make.name(SEGMENTS)),
            "in" => {
                self.parents =
                    parser.list("(", ")", |parser| parser.word("an op").map(str::to_owned))?
            }
            "ends" => {
                let name = parser.between("(", ")", |parser| parser.word("an op"))?;
                self.ends = Some(
                    dialects::find(name)
                        .ok_or_else(|| parser.error_at(0, format!("no op '{name}'")))?
                        .name,
                );
            }
            other => return Err(parser.error_at(0, format!("no trait '{other}'"))),
        }
        Ok(())
    }
}
