//! The signature of a row, compiled to a [`Schema`].

use crate::schema::{
    Arity, AttributeSchema, Cases, Constraint, Derive, GroupSchema, Kind, PartSchema, Presence,
    SEGMENTS, Schema, TypeRule, count_fixed,
};
use crate::syntax::row::Words;
use crate::syntax::{Parsed, Parser, Word};
use crate::uniqued::{AttrKind, Interner, Type, TypeKind};

/// A signature is part of the program, so the names in it need no copy.
type RowParser = Parser<'static>;

/// A kind of attribute: its name in rows, what an error calls it, and its test.
type PlainKind = (&'static str, &'static str, fn(&AttrKind) -> bool);

#[rustfmt::skip]
const PLAIN_KINDS: &[PlainKind] = &[
    ("any", "an attribute", |_| true),
    ("integer", "an integer", |kind| matches!(kind, AttrKind::Number { ty, .. } if ty.float_format().is_none())),
    ("float", "a float", |kind| matches!(kind, AttrKind::Number { ty, .. } if ty.float_format().is_some())),
    ("dictionary", "a dictionary", |kind| matches!(kind, AttrKind::Dictionary(_))),
    ("affine_map", "an affine map", |kind| matches!(kind, AttrKind::AffineMap(_))),
    ("integer_set", "an integer set", |kind| matches!(kind, AttrKind::IntegerSet(_))),
    ("elements", "dense elements", |kind| matches!(kind, AttrKind::Dense(_) | AttrKind::Resource { .. })),
];

/// A rule whose source may be a group that comes later.
struct OpenRule {
    group: usize,
    source: &'static str,
    derive: Option<Derive>,
}

struct Compiler {
    words: Words,
    schema: Schema,
    rules: Vec<OpenRule>,
}

/// The schema has no name yet. Its types and attributes are made by `make`.
pub(in crate::syntax) fn compile_signature(
    signature: &'static str,
    words: Words,
    make: &mut Interner,
) -> Parsed<Schema> {
    let mut compiler = Compiler {
        words,
        schema: Schema::default(),
        rules: Vec::new(),
    };
    Parser::read_fragment(signature, make, |parser| compiler.signature(parser))?;
    Ok(compiler.schema)
}

impl Compiler {
    fn signature(&mut self, parser: &mut RowParser) -> Parsed<()> {
        if parser.sees("(") {
            parser.delimited("(", ")", |parser| self.group(parser))?;
        }
        let operands = &self.schema.groups;
        self.schema.operand_group_count = operands.len();
        if operands.len() - count_fixed(operands) > 1 {
            self.schema.segments = Some(parser.make().name(SEGMENTS));
        }
        if parser.sees("{") {
            parser.delimited("{", "}", |parser| self.attribute(parser))?;
        }
        if parser.eat("->") {
            parser.delimited("(", ")", |parser| self.group(parser))?;
        }
        let groups = &mut self.schema.groups;
        for rule in &self.rules {
            let Some(source) = groups.iter().position(|group| group.name == rule.source) else {
                return Err(parser.error_at(0, format!("no group '{}'", rule.source)));
            };
            let derive = rule.derive;
            groups[rule.group].rule = Some(TypeRule { source, derive });
        }
        while !parser.at_end() {
            self.part_or_trait(parser)?;
        }
        Ok(())
    }

    /// `name*: constraint = rule`.
    fn group(&mut self, parser: &mut RowParser) -> Parsed<()> {
        let name = parser.word("a group")?;
        let arity = arity(parser);
        let constraint = if parser.eat(":") {
            self.constraint(parser)?
        } else {
            Constraint::Any
        };
        if parser.eat("=") {
            self.rule(parser)?;
        }
        self.schema.groups.push(GroupSchema {
            name,
            arity,
            constraint,
            rule: None,
        });
        Ok(())
    }

    /// `source` or `function(source)`, for the group that is being read.
    fn rule(&mut self, parser: &mut RowParser) -> Parsed<()> {
        let word = parser.word("a rule")?;
        let mut rule = OpenRule {
            group: self.schema.groups.len(),
            source: word,
            derive: None,
        };
        if parser.sees("(") {
            let Some(derive) = self.words.derived(word) else {
                return Err(parser.error_at(0, format!("no rule '{word}'")));
            };
            rule.derive = Some(derive);
            rule.source = parser.between("(", ")", |parser| parser.word("a group"))?;
        }
        self.rules.push(rule);
        Ok(())
    }

    /// `A | B`.
    fn constraint(&self, parser: &mut RowParser) -> Parsed<Constraint> {
        let first = self.single_constraint(parser)?;
        if !parser.sees("|") {
            return Ok(first);
        }
        let mut options = vec![first];
        while parser.eat("|") {
            options.push(self.single_constraint(parser)?);
        }
        Ok(Constraint::Either(options))
    }

    /// `<constraint>`, if that is next.
    fn constraint_argument(&self, parser: &mut RowParser) -> Parsed<Option<Constraint>> {
        if !parser.sees("<") {
            return Ok(None);
        }
        parser.between("<", ">", |parser| self.constraint(parser).map(Some))
    }

    fn single_constraint(&self, parser: &mut RowParser) -> Parsed<Constraint> {
        if parser.eat("any") {
            return Ok(Constraint::Any);
        }
        if parser.eat("like") {
            let scalar = parser.between("<", ">", |parser| self.constraint(parser))?;
            let shaped = Constraint::Class {
                description: "vector or tensor",
                test: is_vector_or_tensor,
                element: Some(scalar.clone().into()),
            };
            return Ok(Constraint::Either(vec![scalar, shaped]));
        }
        let name = parser.peek_word();
        for word in self.words.named(name) {
            match word {
                Word::Class(_, description, test) => {
                    parser.expect(name)?;
                    return Ok(Constraint::Class {
                        description,
                        test,
                        element: self.constraint_argument(parser)?.map(Box::new),
                    });
                }
                Word::Text(_, text) => {
                    parser.expect(name)?;
                    return parser.reading(text, |parser| self.constraint(parser));
                }
                _ => {}
            }
        }
        parser.eat("'");
        parser.ty().map(Constraint::Exactly)
    }

    /// `~name/keyword?: kind = default`, or `..list`.
    fn attribute(&mut self, parser: &mut RowParser) -> Parsed<()> {
        if parser.eat("..") {
            let list = parser.word("a list of attributes")?;
            let Some(text) = self.words.text(list) else {
                return Err(parser.error_at(0, format!("no list of attributes '{list}'")));
            };
            let attributes = |parser: &mut _| RowParser::separated(parser, |p| self.attribute(p));
            return parser.reading(text, attributes);
        }
        let is_unsupported = parser.eat("~");
        let name = parser.name("an attribute")?;
        let keyword = match parser.eat("/") {
            true => Some(parser.word("the keyword of a clause")?),
            false => None,
        };
        let is_optional = parser.eat("?");
        parser.expect(":")?;
        let kind = self.kind(parser)?;
        let presence = if parser.eat("=") {
            Presence::DroppedIf(parser.attribute_of_kind(&kind, &name)?)
        } else if parser.eat(":=") {
            Presence::FilledWith(parser.attribute_of_kind(&kind, &name)?)
        } else if is_optional || matches!(kind, Kind::Unit) {
            Presence::Optional
        } else {
            Presence::Required
        };
        self.schema.mandatory_attribute_count += usize::from(presence.is_mandatory());
        if is_unsupported {
            self.schema.unsupported_attributes.push(name.clone());
        }
        self.schema.attributes.push(AttributeSchema {
            name,
            keyword,
            kind,
            presence,
        });
        Ok(())
    }

    fn kind(&self, parser: &mut RowParser) -> Parsed<Kind> {
        if parser.sees("[") {
            let item = parser.between("[", "]", |parser| self.kind(parser))?;
            return Ok(Kind::Array(item.into()));
        }
        if parser.sees("#") {
            return Ok(Kind::Dialect(&parser.sigil_name(b'#', "a name")?[1..]));
        }
        if parser.sees_type() {
            return parser.ty().map(Kind::Number);
        }
        let name = parser.word("a kind of attribute")?;
        if let Some(&(_, description, test)) = PLAIN_KINDS.iter().find(|plain| plain.0 == name) {
            return Ok(Kind::Plain(description, test));
        }
        match name {
            "unit" => Ok(Kind::Unit),
            "string" => Ok(Kind::String),
            "name" => Ok(Kind::Name),
            "symbol" => Ok(Kind::Symbol),
            "type" => {
                let constraint = self.constraint_argument(parser)?;
                Ok(Kind::Type(constraint.unwrap_or(Constraint::Any)))
            }
            "array" => parser.between("<", ">", Parser::ty).map(Kind::DenseArray),
            _ => self.kind_of_dialect(parser, name),
        }
    }

    fn kind_of_dialect(&self, parser: &mut RowParser, name: &str) -> Parsed<Kind> {
        for word in self.words.named(name) {
            match word {
                Word::Enum(_, cases) => return Ok(Kind::Enum(Cases::new(cases))),
                Word::Text(_, text) => return parser.reading(text, |parser| self.kind(parser)),
                _ => {}
            }
        }
        Err(parser.error_at(0, format!("unknown kind '{name}'")))
    }

    fn part_or_trait(&mut self, parser: &mut RowParser) -> Parsed<()> {
        let schema = &mut self.schema;
        if parser.eat("&") {
            schema.regions.push(part(parser)?);
            return Ok(());
        }
        if parser.eat("^") {
            schema.successors.push(part(parser)?);
            return Ok(());
        }
        let op_name = |parser: &mut RowParser| parser.word("an op");
        match parser.word("a trait")? {
            "terminator" => schema.traits.terminator = true,
            "isolated" => schema.traits.isolated = true,
            "implies_dialect" => schema.traits.implies_dialect = true,
            "no_terminator" => schema.traits.no_terminator = true,
            "graph" => schema.traits.graph = true,
            "symbol_table" => schema.traits.symbol_table = true,
            "segments" => schema.segments = Some(parser.make().name(SEGMENTS)),
            "in" => schema.parents = parser.list("(", ")", op_name)?,
            "ends" => schema.terminator = Some(parser.between("(", ")", op_name)?),
            other => return Err(parser.error_at(0, format!("no trait '{other}'"))),
        }
        Ok(())
    }
}

fn is_vector_or_tensor(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Vector { .. } | TypeKind::Tensor { .. })
}

/// The mark after a name.
fn arity(parser: &mut RowParser) -> Arity {
    if parser.eat("?") {
        Arity::Optional
    } else if parser.eat("*") {
        Arity::Many
    } else {
        Arity::One
    }
}

/// What follows the sigil of a region or successor: `name*:1`.
fn part(parser: &mut RowParser) -> Parsed<PartSchema> {
    let name = parser.word("a name")?;
    let arity = arity(parser);
    let blocks = if parser.eat(":1") {
        Arity::One
    } else if parser.eat(":?") {
        Arity::Optional
    } else {
        Arity::Many
    };
    Ok(PartSchema {
        name,
        arity,
        blocks,
    })
}
