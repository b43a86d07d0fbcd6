//! The custom form of an attribute whose kind its row declares, which may leave out what the kind
//! implies.

use smallvec::SmallVec;

use crate::schema::{Cases, Kind};
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, IntegerSign, Type, TypeKind};

impl Parser<'_> {
    pub(super) fn sees_attribute_of_kind(&self, kind: &Kind) -> bool {
        match kind {
            Kind::String => self.sees("\""),
            Kind::Name | Kind::Symbol => self.sees("@"),
            Kind::Number(_) => self.sees_number() || self.sees("true") || self.sees("false"),
            Kind::Type(_) => self.sees_type(),
            Kind::Array(_) | Kind::DenseArray(_) => self.sees("["),
            Kind::Dialect(_) => self.sees("<") || self.sees("#"),
            Kind::Enum(cases) => match self.peek_word() {
                "" => self.sees("<"),
                word => cases.value_of(word.as_bytes()).is_some(),
            },
            Kind::Unit | Kind::Plain(..) => !self.sees("{") && self.sees_attribute(),
        }
    }

    /// Reads the custom form of the attribute `name`.
    pub(super) fn attribute_of_kind(&mut self, kind: &Kind, name: &str) -> Parsed<Attr> {
        match kind {
            Kind::String if !self.sees("#") => {
                let bytes = self.string()?;
                Ok(self.make().string(bytes))
            }
            Kind::Name => {
                let symbol = self.symbol_name()?;
                Ok(self.make().string(&*symbol))
            }
            Kind::Number(ty) => self.attribute_of(Some(ty)),
            Kind::Type(_) => {
                let ty = self.ty()?;
                Ok(self.make().type_attr(ty))
            }
            Kind::Array(item) if matches!(**item, Kind::Enum(_)) && self.sees("[") => {
                let items = self.list("[", "]", |parser| parser.attribute_of_kind(item, name))?;
                Ok(self.make().array(items))
            }
            Kind::DenseArray(element) if self.sees("[") => self.bare_dense_array(element),
            Kind::Dialect(name) if self.sees("<") => self.stripped_attribute(name),
            Kind::Dialect(_) => self.dialect_attribute(),
            Kind::Enum(_) if self.sees("#") => self.dialect_attribute(),
            Kind::Enum(cases) => self.enum_attribute(cases, name),
            _ => self.attribute(),
        }
    }

    /// `[1, 2]`.
    fn bare_dense_array(&mut self, element: &Type) -> Parsed<Attr> {
        let mut values = SmallVec::<[i64; 8]>::new();
        self.delimited("[", "]", |parser| {
            values.push(parser.dense_array_value(element)?);
            Ok(())
        })?;
        Ok(match *element.kind() {
            TypeKind::Integer {
                width,
                sign: IntegerSign::Signless,
            } => self.make().dense_array(width, &values),
            _ => self.make().attr(AttrKind::DenseArray {
                element: element.clone(),
                values: values.into_vec(),
            }),
        })
    }

    /// `case`, `"case"`, `<case>`, `a|b` or `<a, b>`.
    fn enum_attribute(&mut self, cases: &Cases, name: &str) -> Parsed<Attr> {
        let is_bracketed = self.eat("<");
        let mut value = self.enum_case(cases, name)?;
        while cases.are_flags() && (self.eat("|") || (is_bracketed && self.eat(","))) {
            value |= self.enum_case(cases, name)?;
        }
        if is_bracketed {
            self.expect(">")?;
        }
        Ok(cases.attr(self.make(), value))
    }

    fn enum_case(&mut self, cases: &Cases, name: &str) -> Parsed<i64> {
        let start = self.mark();
        let value = if self.peek() == b'"' {
            cases.value_of(&self.string()?)
        } else {
            let word = self.word(name).ok();
            word.and_then(|word| cases.value_of(word.as_bytes()))
        };
        value.ok_or_else(|| {
            self.rewind(start);
            self.expected(format_args!("the {name}, {cases}"))
        })
    }
}
