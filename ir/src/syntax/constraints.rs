//! Constraints on types.

use std::fmt;

use super::{Dialect, Word};
use crate::parse::{Parsed, Parser};
use crate::types::{Type, TypeKind};

#[derive(Clone)]
pub(super) enum Constraint {
    Any,
    Exactly(Type),
    Class {
        description: &'static str,
        test: fn(&Type) -> bool,
        element: Option<Box<Constraint>>,
    },
    Either(Vec<Constraint>),
}

impl Constraint {
    pub fn compile(parser: &mut Parser<'_>, dialect: &Dialect) -> Parsed<Self> {
        let mut options = vec![Self::compile_one(parser, dialect)?];
        while parser.eat("|") {
            options.push(Self::compile_one(parser, dialect)?);
        }
        Ok(if options.len() == 1 {
            options.remove(0)
        } else {
            Self::Either(options)
        })
    }

    /// `<constraint>`, if that is next.
    pub fn compile_argument(parser: &mut Parser<'_>, dialect: &Dialect) -> Parsed<Option<Self>> {
        parser
            .sees("<")
            .then(|| parser.between("<", ">", |parser| Self::compile(parser, dialect)))
            .transpose()
    }

    fn compile_one(parser: &mut Parser<'_>, dialect: &Dialect) -> Parsed<Self> {
        if parser.eat("any") {
            return Ok(Self::Any);
        }
        if parser.eat("like") {
            let scalar = parser.between("<", ">", |parser| Self::compile(parser, dialect))?;
            let test =
                |ty: &Type| matches!(ty.kind(), TypeKind::Vector { .. } | TypeKind::Tensor { .. });
            let shaped = Self::Class {
                description: "vector or tensor",
                test,
                element: Some(scalar.clone().into()),
            };
            return Ok(Self::Either(vec![scalar, shaped]));
        }
        let name = parser.peek_word();
        match dialect.word(name, |word| {
            matches!(word, Word::Class(..) | Word::Text(..)).then_some(word)
        }) {
            Some(Word::Class(_, description, test)) => {
                parser.expect(name)?;
                Ok(Self::Class {
                    description,
                    test,
                    element: Self::compile_argument(parser, dialect)?.map(Box::new),
                })
            }
            Some(Word::Text(_, text)) => {
                parser.expect(name)?;
                parser.reading(text, |parser| Self::compile(parser, dialect))
            }
            _ => {
                parser.eat("'");
                parser.ty().map(Self::Exactly)
            }
        }
    }

    pub fn admits(&self, ty: &Type) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(only) => only == ty,
            Self::Class {
                test,
                element: None,
                ..
            } => test(ty),
            Self::Class {
                test,
                element: Some(wanted),
                ..
            } => {
                let element = if let TypeKind::Complex(half) = ty.kind() {
                    Some(half)
                } else {
                    ty.element()
                };
                test(ty) && element.is_some_and(|element| wanted.admits(element))
            }
            Self::Either(options) => options.iter().any(|option| option.admits(ty)),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any type"),
            Self::Exactly(ty) => ty.fmt(f),
            Self::Class {
                description,
                element: None,
                ..
            } => f.write_str(description),
            Self::Class {
                description,
                element: Some(element),
                ..
            } => write!(f, "{description} of {element}"),
            Self::Either(options) => f.write_str(
                &options
                    .iter()
                    .map(Self::to_string)
                    .collect::<Vec<_>>()
                    .join(" or "),
            ),
        }
    }
}
