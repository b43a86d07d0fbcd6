//! The custom syntax of a row: compiling it, and reading an op by it.

use super::vocabulary;
use crate::builder::Draft;
use crate::schema::{Arity, PartSchema, Schema};
use crate::syntax::row::{Hook, Words};
use crate::syntax::{EmptyRegion, Parsed, Parser};
use crate::uniqued::Name;

/// A sequence of items.
pub(in crate::syntax) struct Format(Vec<Item>);

/// A number is an index into the groups, attributes or regions of the op's schema.
enum Item {
    Token(&'static str),
    /// Reads nothing, but starts an option when this token is next.
    Lookahead(&'static str),
    /// An optional keyword that sets a unit attribute.
    Flag(&'static str, Name),
    Operands(usize, Arity),
    /// As many types as the group has operands.
    CountedTypes(usize),
    Types(usize, Arity),
    Attribute(usize),
    /// `@attrs`, with the tokens that later items read.
    AnyAttributes(Vec<&'static str>),
    Successor,
    Region(usize),
    Hook(Hook, Vec<&'static str>),
    /// The first option that is seen coming, and otherwise the default if there is one.
    Choice {
        options: Vec<Format>,
        default: Option<Format>,
    },
}

/// The token at which a sequence stops.
#[derive(Clone, Copy, PartialEq)]
enum SequenceEnd {
    Text,
    /// `|`.
    NextOption,
    /// `)?`.
    OptionalChoice,
    /// `)!`.
    ChoiceWithDefault,
}

struct Compiler<'a> {
    tokens: std::str::SplitAsciiWhitespace<'static>,
    schema: &'a Schema,
    words: Words,
}

impl Format {
    pub fn compile(syntax: &'static str, schema: &Schema, words: Words) -> Result<Self, String> {
        let mut format = Self::compile_part(syntax, schema, words)?;
        format.reserve_tokens(&mut Vec::new());
        Ok(format)
    }

    fn compile_part(syntax: &'static str, schema: &Schema, words: Words) -> Result<Self, String> {
        let mut compiler = Compiler {
            tokens: syntax.split_ascii_whitespace(),
            schema,
            words,
        };
        match compiler.sequence()? {
            (format, SequenceEnd::Text) => Ok(format),
            _ => Err("a '|', ')?' or ')!' has no '(?'".into()),
        }
    }

    /// Tells each `@attrs` the tokens after it. `later` has those after this whole sequence.
    fn reserve_tokens(&mut self, later: &mut Vec<&'static str>) {
        for item in self.0.iter_mut().rev() {
            match item {
                Item::Token(token) | Item::Lookahead(token) => later.push(token),
                // An attribute such as an enum may start with a bracket.
                Item::Attribute(_) => later.push("<"),
                Item::AnyAttributes(reserved) => reserved.clone_from(later),
                Item::Choice { options, default } => {
                    let all = options.iter_mut().chain(default);
                    all.for_each(|option| option.reserve_tokens(later));
                }
                _ => {}
            }
        }
    }

    pub fn parse(&self, parser: &mut Parser<'_>, op: &mut Draft) -> Parsed<()> {
        for item in &self.0 {
            item.parse(parser, op)?;
        }
        Ok(())
    }

    #[inline]
    fn is_next(&self, parser: &Parser<'_>, schema: &Schema) -> bool {
        self.0.first().is_some_and(|item| match item {
            Item::Token(token) | Item::Lookahead(token) | Item::Flag(token, _) => {
                parser.sees(token)
            }
            Item::Operands(..) => parser.sees("%"),
            Item::CountedTypes(_) | Item::Types(..) => parser.sees_type(),
            Item::Attribute(index) => {
                parser.sees_attribute_of_kind(&schema.attributes[*index].kind)
            }
            Item::Successor => parser.sees("^"),
            Item::Region(_) => parser.sees("{"),
            Item::AnyAttributes(_) | Item::Hook(..) => true,
            Item::Choice { options, default } => {
                let mut all = options.iter().chain(default);
                all.any(|option| option.is_next(parser, schema))
            }
        })
    }
}

impl Compiler<'_> {
    fn sequence(&mut self) -> Result<(Format, SequenceEnd), String> {
        let mut items = Vec::new();
        let end = loop {
            let token = match self.tokens.next() {
                None => break SequenceEnd::Text,
                Some("|") => break SequenceEnd::NextOption,
                Some(")?") => break SequenceEnd::OptionalChoice,
                Some(")!") => break SequenceEnd::ChoiceWithDefault,
                Some(token) => token,
            };
            let text = token
                .strip_prefix('@')
                .and_then(|name| self.words.text(name));
            if let Some(text) = text {
                items.extend(Format::compile_part(text, self.schema, self.words)?.0);
            } else if token == "(?" {
                items.push(self.choice()?);
            } else {
                let item = self.item(token);
                items.push(item.ok_or_else(|| format!("'{token}' names nothing"))?);
            }
        };
        Ok((Format(items), end))
    }

    fn choice(&mut self) -> Result<Item, String> {
        let mut options = Vec::new();
        loop {
            let (option, end) = self.sequence()?;
            if end == SequenceEnd::Text {
                return Err("unclosed '(?'".into());
            }
            if end == SequenceEnd::ChoiceWithDefault {
                let default = Some(option);
                return Ok(Item::Choice { options, default });
            }
            if matches!(
                option.0.first(),
                None | Some(Item::AnyAttributes(_) | Item::Hook(..))
            ) {
                let advice = "start each choice with what can be seen coming, such as '?token'";
                return Err(advice.into());
            }
            options.push(option);
            if end == SequenceEnd::OptionalChoice {
                let default = None;
                return Ok(Item::Choice { options, default });
            }
        }
    }

    fn item(&self, token: &'static str) -> Option<Item> {
        let schema = self.schema;
        let (sigil, name) = token.split_at_checked(1)?;
        let part = |parts: &[PartSchema]| parts.iter().position(|part| part.name == name);
        // The groups of all operands and of all results are not in the schema.
        let arity = |index: usize| schema.groups.get(index).map_or(Arity::Many, |g| g.arity);
        Some(match sigil {
            _ if name.is_empty() => Item::Token(token),
            "'" => Item::Token(name),
            "?" => Item::Lookahead(name),
            "%" => match schema.group_index(name)? {
                index if schema.holds_operands(index) => Item::Operands(index, arity(index)),
                _ => return None,
            },
            "!" => match schema.group_index(name)? {
                index if schema.holds_operands(index) && arity(index) != Arity::One => {
                    Item::CountedTypes(index)
                }
                index => Item::Types(index, arity(index)),
            },
            "#" => Item::Attribute(schema.attribute_index(name)?),
            "^" => part(&schema.successors).map(|_| Item::Successor)?,
            "&" => Item::Region(part(&schema.regions)?),
            "@" if name == "attrs" && !self.words.has_own(name) => Item::AnyAttributes(Vec::new()),
            "@" => self.hook(name)?,
            _ => match token.split_once('=') {
                Some((keyword, attribute)) if !keyword.is_empty() && !attribute.is_empty() => {
                    let attribute = &schema.attributes[schema.attribute_index(attribute)?];
                    Item::Flag(keyword, attribute.name.clone())
                }
                _ => Item::Token(token),
            },
        })
    }

    /// `hook` or `hook(a,b)`.
    fn hook(&self, call: &'static str) -> Option<Item> {
        let mut names = call.split(['(', ',', ')']).filter(|name| !name.is_empty());
        let name = names.next()?;
        let hook = self.words.hook(name)?;
        let arguments: Vec<_> = names.collect();
        let fits = self.words.has_own(name) || vocabulary::takes(name, &arguments, self.schema);
        fits.then_some(Item::Hook(hook, arguments))
    }
}

impl Item {
    #[inline]
    fn parse(&self, parser: &mut Parser<'_>, op: &mut Draft) -> Parsed<()> {
        match *self {
            Self::Token(token) => parser.expect(token)?,
            Self::Flag(keyword, ref name) if parser.eat(keyword) => {
                op.attributes.push((name.clone(), parser.make().unit()));
            }
            Self::Lookahead(_) | Self::Flag(..) => {}
            Self::Operands(_, Arity::Optional) if !parser.sees("%") => {}
            Self::Operands(index, Arity::Many) => parser.operands(&mut op.groups[index].uses)?,
            Self::Operands(index, _) => op.groups[index].uses.push(parser.operand()?),
            Self::CountedTypes(index) => {
                let is_of_all_operands = index == op.schema.groups.len();
                let count = if is_of_all_operands {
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
                let declared = &op.schema.attributes[index];
                let value = parser.attribute_of_kind(&declared.kind, &declared.name)?;
                op.attributes.push((declared.name.clone(), value));
            }
            Self::AnyAttributes(ref reserved) => parser.any_attributes(op, reserved)?,
            Self::Successor => op.successors.push(parser.successor()?),
            Self::Region(index) => declared_region(parser, op, index)?,
            Self::Hook(hook, ref names) => hook(parser, op, names)?,
            Self::Choice {
                ref options,
                ref default,
            } => {
                let seen = options
                    .iter()
                    .find(|option| option.is_next(parser, &op.schema));
                if let Some(option) = seen.or(default.as_ref()) {
                    option.parse(parser, op)?;
                }
            }
        }
        Ok(())
    }
}

/// Reads the region at `index` of the schema. Any before it that the syntax skipped are empty.
fn declared_region(parser: &mut Parser<'_>, op: &mut Draft, index: usize) -> Parsed<()> {
    while op.regions.len() < index {
        parser.builder.add_region(op);
    }
    match (op.schema.terminator, op.schema.regions[index].blocks) {
        (Some(terminator), _) => parser.terminated_region(op, terminator),
        (None, Arity::One) => parser.region(op, EmptyRegion::OneBlock),
        (None, _) => parser.region(op, EmptyRegion::NoBlocks),
    }
}
