//! Constraints on types.

use std::fmt;

use crate::uniqued::{Type, TypeKind};

#[derive(Clone)]
pub(crate) enum Constraint {
    Any,
    Exactly(Type),
    /// The types that pass `test`, and whose element type meets `element` if that is given.
    Class {
        description: &'static str,
        test: fn(&Type) -> bool,
        element: Option<Box<Constraint>>,
    },
    Either(Vec<Constraint>),
}

impl Constraint {
    #[inline]
    pub fn admits(&self, ty: &Type) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(only) => only == ty,
            Self::Class {
                test,
                element: None,
                ..
            } => test(ty),
            _ => self.admits_by_parts(ty),
        }
    }

    /// The cases that recurse, kept apart so that the others are inlined.
    fn admits_by_parts(&self, ty: &Type) -> bool {
        match self {
            Self::Class {
                test,
                element: Some(wanted),
                ..
            } => {
                let element = match ty.kind() {
                    TypeKind::Complex(part) => Some(part),
                    _ => ty.element(),
                };
                test(ty) && element.is_some_and(|element| wanted.admits(element))
            }
            Self::Either(options) => options.iter().any(|option| option.admits(ty)),
            _ => self.admits(ty),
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
            Self::Either(options) => {
                let options: Vec<_> = options.iter().map(Self::to_string).collect();
                f.write_str(&options.join(" or "))
            }
        }
    }
}
