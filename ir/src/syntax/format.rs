//! The custom syntax of a row: compiling it, and reading an op by it.

use super::spec::{Arity, PartSpec};
use super::{Dialect, Draft, Hook, Spec, Word};
use crate::attributes::Name;
use crate::parse::{Parsed, Parser, RegionOptions};

pub(crate) struct Format(Vec<Item>);

enum Item {
    Token(&'static str),
    Lookahead(&'static str),
    Flag(&'static str, Name),
    Operands(usize, Arity),
    /// As many as the group has operands.
    CountedTypes(usize),
    Types(usize, Arity),
    Attribute(usize),
    Successor,
    Region(usize),
    Hook(Hook, Vec<&'static str>),
    Choice {
        options: Vec<Format>,
        required: bool,
    },
}

type Tokens = std::str::SplitAsciiWhitespace<'static>;

impl Format {
    pub(super) fn compile(
        syntax: &'static str,
        spec: &Spec,
        dialect: &Dialect,
    ) -> Result<Self, String> {
        match Self::sequence(&mut syntax.split_ascii_whitespace(), spec, dialect)? {
            (format, None) => Ok(format),
            (_, Some(stray)) => Err(format!("stray '{stray}'")),
        }
    }

    /// The items up to the token that ends a sequence, and that token.
    fn sequence(
        tokens: &mut Tokens,
        spec: &Spec,
        dialect: &Dialect,
    ) -> Result<(Self, Option<&'static str>), String> {
        let mut items = Vec::new();
        while let Some(token) = tokens.next() {
            match token {
                "|" | ")?" | ")!" => return Ok((Self(items), Some(token))),
                "(?" => items.push(Self::choice(tokens, spec, dialect)?),
                _ => match token.strip_prefix('@').and_then(|name| dialect.text(name)) {
                    Some(text) => items.extend(Self::compile(text, spec, dialect)?.0),
                    None => items.push(
                        Item::compile(token, spec, dialect)
                            .ok_or_else(|| format!("'{token}' names nothing"))?,
                    ),
                },
            }
        }
        Ok((Self(items), None))
    }

    fn choice(tokens: &mut Tokens, spec: &Spec, dialect: &Dialect) -> Result<Item, String> {
        let mut options = Vec::new();
        loop {
            let (option, end) = Self::sequence(tokens, spec, dialect)?;
            if end != Some(")!") && matches!(option.0.first(), None | Some(Item::Hook(..))) {
                return Err(
                    "start each choice with something that can be seen coming, such as '?token'"
                        .into(),
                );
            }
            options.push(option);
            match end.ok_or("unclosed '(?'")? {
                "|" => {}
                end => {
                    return Ok(Item::Choice {
                        options,
                        required: end == ")!",
                    });
                }
            }
        }
    }

    pub fn parse<'s>(&self, parser: &mut Parser<'s>, op: &mut Draft<'s>) -> Parsed<()> {
        for item in &self.0 {
            item.parse(parser, op)?;
        }
        Ok(())
    }

    #[inline]
    fn is_next(&self, parser: &Parser<'_>, spec: &Spec) -> bool {
        self.0.first().is_some_and(|item| match item {
            Item::Token(token) | Item::Lookahead(token) | Item::Flag(token, _) => {
                parser.sees(token)
            }
            Item::Operands(..) => parser.sees("%"),
            Item::CountedTypes(_) | Item::Types(..) => parser.sees_type(),
            Item::Attribute(index) => spec.attributes[*index].kind.is_next(parser),
            Item::Successor => parser.sees("^"),
            Item::Region(_) => parser.sees("{"),
            Item::Hook(..) => true,
            Item::Choice { options, .. } => {
                options.iter().any(|option| option.is_next(parser, spec))
            }
        })
    }
}

impl Item {
    fn compile(token: &'static str, spec: &Spec, dialect: &Dialect) -> Option<Self> {
        let attribute = |name: &str| {
            spec.attributes
                .iter()
                .position(|attribute| *attribute.name == *name)
        };
        let (sigil, name) = token.split_at(1);
        let part = |parts: &[PartSpec]| parts.iter().position(|part| part.name == name);
        let arity = |index: usize| {
            spec.groups
                .get(index)
                .map_or(Arity::Many, |group| group.arity)
        };
        let is_operand = |index: usize| index < spec.operand_groups || index == spec.groups.len();
        Some(match sigil {
            _ if name.is_empty() => Self::Token(token),
            "'" => Self::Token(name),
            "?" => Self::Lookahead(name),
            "%" => spec
                .group_index(name)
                .filter(|&index| is_operand(index))
                .map(|index| Self::Operands(index, arity(index)))?,
            "!" => match spec.group_index(name)? {
                index if is_operand(index) && arity(index) != Arity::One => {
                    Self::CountedTypes(index)
                }
                index => Self::Types(index, arity(index)),
            },
            "#" => Self::Attribute(attribute(name)?),
            "^" => part(&spec.successors).map(|_| Self::Successor)?,
            "&" => Self::Region(part(&spec.regions)?),
            "@" => {
                let mut names = name.split(['(', ',', ')']).filter(|name| !name.is_empty());
                let hook = dialect.word(names.next()?, |word| {
                    if let Word::Hook(_, hook) = word {
                        Some(hook)
                    } else {
                        None
                    }
                })?;
                Self::Hook(hook, names.collect())
            }
            _ => match token
                .split_once('=')
                .filter(|(keyword, name)| !keyword.is_empty() && !name.is_empty())
            {
                Some((keyword, name)) => {
                    Self::Flag(keyword, spec.attributes[attribute(name)?].name.clone())
                }
                None => Self::Token(token),
            },
        })
    }

    #[inline]
    fn parse<'s>(&self, parser: &mut Parser<'s>, op: &mut Draft<'s>) -> Parsed<()> {
        match *self {
            Self::Token(token) => parser.expect(token)?,
            Self::Flag(keyword, ref name) if parser.eat(keyword) => {
                op.attributes.push((name.clone(), parser.make.unit()))
            }
            Self::Lookahead(_) | Self::Flag(..) => {}
            Self::Operands(_, Arity::Optional) if !parser.sees("%") => {}
            Self::Operands(index, Arity::Many) => parser.operands(&mut op.groups[index].uses)?,
            Self::Operands(index, _) => op.groups[index].uses.push(parser.operand()?),
            Self::CountedTypes(index) => {
                let count = if index == op.spec.groups.len() {
                    op.operand_count()
                } else {
                    op.groups[index].len()
                };
                parser.counted_types(count, &mut op.groups[index].types)?;
            }
            Self::Types(_, Arity::Optional | Arity::Many) if !parser.sees_type() => {}
            Self::Types(index, Arity::Many) => parser.types(&mut op.groups[index].types)?,
            Self::Types(index, _) => op.groups[index].types.push(parser.ty()?),
            Self::Attribute(index) => {
                let declared = &op.spec.attributes[index];
                op.attributes.push((
                    declared.name.clone(),
                    declared.kind.parse(parser, &declared.name)?,
                ));
            }
            Self::Successor => op.successors.push(parser.successor()?),
            Self::Region(index) => return declared_region(parser, op, index),
            Self::Hook(hook, ref names) => hook(parser, op, names)?,
            Self::Choice {
                ref options,
                required,
            } => {
                let next = options
                    .iter()
                    .find(|option| option.is_next(parser, &op.spec));
                next.or(options.last().filter(|_| required))
                    .map_or(Ok(()), |option| option.parse(parser, op))?;
            }
        }
        Ok(())
    }
}

fn declared_region<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, index: usize) -> Parsed<()> {
    while op.regions.len() < index {
        parser.empty_region(op);
    }
    let arguments = std::mem::take(&mut op.arguments);
    let has_block = op.spec.regions[index].blocks == Arity::One;
    let terminator = op.spec.ends;
    parser.region(
        op,
        RegionOptions {
            arguments: &arguments,
            terminator,
            has_block,
        },
    )
}
