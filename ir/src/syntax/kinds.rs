//! The kinds of attribute that a row can declare.

use std::fmt;

use smallvec::SmallVec;

use super::constraints::Constraint;
use super::enums::Cases;
use super::{Dialect, Word};
use crate::attributes::{Attr, AttrKind};
use crate::intern::Interner;
use crate::parse::{Parsed, Parser};
use crate::types::{IntegerSign, Type, TypeKind};

pub(super) enum Kind {
    Unit,
    String,
    /// A string that the custom form writes as `@name`.
    Name,
    Symbol,
    Number(Type),
    Type(Constraint),
    Array(Box<Kind>),
    DenseArray(Type),
    Dialect(String),
    Enum(Cases),
    Plain(&'static str, fn(&AttrKind) -> bool),
}

/// A name in rows, what an error calls it, and its test.
type Plain = (&'static str, &'static str, fn(&AttrKind) -> bool);

const PLAIN: &[Plain] = &[
    ("any", "an attribute", |_| true),
    (
        "integer",
        "an integer",
        |kind| matches!(kind, AttrKind::Number { ty, .. } if ty.float_format().is_none()),
    ),
    (
        "float",
        "a float",
        |kind| matches!(kind, AttrKind::Number { ty, .. } if ty.float_format().is_some()),
    ),
    ("dictionary", "a dictionary", |kind| {
        matches!(kind, AttrKind::Dictionary(_))
    }),
    ("affine_map", "an affine map", |kind| {
        matches!(kind, AttrKind::AffineMap(_))
    }),
    ("integer_set", "an integer set", |kind| {
        matches!(kind, AttrKind::IntegerSet(_))
    }),
    ("elements", "dense elements", |kind| {
        matches!(kind, AttrKind::Dense(_) | AttrKind::Resource { .. })
    }),
];

impl Kind {
    pub fn compile(parser: &mut Parser<'_>, dialect: &Dialect) -> Parsed<Self> {
        if parser.sees("[") {
            return Ok(Self::Array(
                parser
                    .between("[", "]", |parser| Self::compile(parser, dialect))?
                    .into(),
            ));
        } else if parser.sees("#") {
            return Ok(Self::Dialect(
                parser.sigil_name(b'#', "a name")?[1..].to_owned(),
            ));
        } else if parser.sees_type() {
            return parser.ty().map(Self::Number);
        }
        let start = parser.offset();
        let name = parser.word("a kind of attribute")?;
        if let Some(&(_, description, test)) = PLAIN.iter().find(|plain| plain.0 == name) {
            return Ok(Self::Plain(description, test));
        }
        match name {
            "unit" => Ok(Self::Unit),
            "string" => Ok(Self::String),
            "name" => Ok(Self::Name),
            "symbol" => Ok(Self::Symbol),
            "type" => Ok(Self::Type(
                Constraint::compile_argument(parser, dialect)?.unwrap_or(Constraint::Any),
            )),
            "array" => parser.between("<", ">", Parser::ty).map(Self::DenseArray),
            _ => match dialect.word(name, |word| {
                matches!(word, Word::Enum(..) | Word::Text(..)).then_some(word)
            }) {
                Some(Word::Enum(_, cases)) => Ok(Self::Enum(Cases::new(cases))),
                Some(Word::Text(_, text)) => {
                    parser.reading(text, |parser| Self::compile(parser, dialect))
                }
                _ => Err(parser.error_at(start, format!("unknown kind '{name}'"))),
            },
        }
    }

    /// Whether its custom form comes next.
    pub fn is_next(&self, parser: &Parser<'_>) -> bool {
        match self {
            Self::String => parser.sees("\""),
            Self::Name | Self::Symbol => parser.sees("@"),
            Self::Number(_) => parser.sees_number() || parser.sees("true") || parser.sees("false"),
            Self::Type(_) => parser.sees_type(),
            Self::Array(_) | Self::DenseArray(_) => parser.sees("["),
            Self::Dialect(_) => parser.sees("<") || parser.sees("#"),
            Self::Enum(cases) => match parser.peek_word() {
                "" => parser.sees("<"),
                word => cases.value_of(word.as_bytes()).is_some(),
            },
            Self::Unit | Self::Plain(..) => !parser.sees("{") && parser.sees_attribute(),
        }
    }

    /// Reads the custom form of the attribute `name`.
    pub fn parse(&self, parser: &mut Parser<'_>, name: &str) -> Parsed<Attr> {
        match self {
            Self::String if parser.sees("\"") => {
                parser.string().map(|bytes| parser.make.string(bytes))
            }
            Self::Name => parser.symbol_name().map(|name| parser.make.string(&*name)),
            Self::Number(ty) => parser.attribute_of(Some(ty)),
            Self::Type(_) => parser.ty().map(|ty| parser.make.type_attr(ty)),
            Self::Array(item) if matches!(**item, Self::Enum(_)) && parser.sees("[") => parser
                .list("[", "]", |parser| item.parse(parser, name))
                .map(|items| parser.make.array(items)),
            Self::DenseArray(element) if parser.sees("[") => {
                let mut values = SmallVec::<[i64; 8]>::new();
                parser.delimited("[", "]", |parser| {
                    parser
                        .dense_array_value(element)
                        .map(|value| values.push(value))
                })?;
                Ok(match *element.kind() {
                    TypeKind::Integer {
                        width,
                        sign: IntegerSign::Signless,
                    } => parser.make.dense_array(width, &values),
                    _ => parser.make.attr(AttrKind::DenseArray {
                        element: element.clone(),
                        values: values.into_vec(),
                    }),
                })
            }
            Self::Dialect(name) if parser.sees("<") => parser.stripped_attribute(name),
            Self::Dialect(_) => parser.dialect_attribute(false),
            Self::Enum(cases) => cases.parse(parser, name),
            _ => parser.attribute(),
        }
    }

    /// Respells `attr` as a module holds it. False if it is of another kind.
    pub fn normalize(&self, make: &mut Interner, attr: &mut Attr) -> bool {
        let normal = match self {
            Self::Enum(cases) => cases.normalize(make, attr),
            Self::Array(item)
                if let (Self::Enum(cases), Some(items)) = (&**item, attr.as_array()) =>
            {
                let items: Option<_> = items
                    .iter()
                    .map(|item| cases.normalize(make, item))
                    .collect();
                items.map(|items| make.array(items))
            }
            _ => return self.admits(attr),
        };
        normal.map(|normal| *attr = normal).is_some()
    }

    fn admits(&self, attr: &Attr) -> bool {
        match (self, attr.kind()) {
            (Self::Array(item), AttrKind::Array(items)) => {
                items.iter().all(|attr| item.admits(attr))
            }
            (Self::Unit, AttrKind::Unit) | (Self::Symbol, AttrKind::Symbol(_)) => true,
            (Self::String, AttrKind::String(_)) => true,
            (Self::Name, _) => attr.as_str().is_some(),
            (Self::Number(wanted), AttrKind::Number { ty, .. }) => ty == wanted,
            (Self::Type(constraint), AttrKind::Type(ty)) => constraint.admits(ty),
            (Self::DenseArray(wanted), AttrKind::DenseArray { element, .. }) => element == wanted,
            (Self::Dialect(name), AttrKind::Dialect(item)) => *item.name == **name,
            (Self::Plain(_, test), kind) => test(kind),
            _ => false,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("a unit attribute"),
            Self::String | Self::Name => f.write_str("a string"),
            Self::Symbol => f.write_str("a symbol reference"),
            Self::Number(ty) => write!(f, "a number of type {ty}"),
            Self::Type(constraint) => write!(f, "a type attribute ({constraint})"),
            Self::Array(item) => write!(f, "an array, each item {item}"),
            Self::DenseArray(element) => write!(f, "an array<{element}>"),
            Self::Dialect(name) => write!(f, "a #{name}"),
            Self::Enum(cases) => cases.fmt(f),
            Self::Plain(description, _) => f.write_str(description),
        }
    }
}
