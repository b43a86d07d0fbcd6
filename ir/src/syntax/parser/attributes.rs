//! Builtin attributes.

use mliri_semantics::float::Format;

use super::{Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Dim, Name, Type, TypeKind, sort_entries};

impl Parser<'_> {
    pub fn sees_attribute(&self) -> bool {
        match self.peek_word() {
            "" => {
                matches!(self.peek(), b'#' | b'"' | b'@' | b'[')
                    || self.sees("{")
                    || self.sees_number()
                    || self.sees_type()
            }
            "true" | "false" | "unit" => true,
            "dense" | "dense_resource" | "sparse" | "array" | "affine_map" | "affine_set"
            | "strided" | "loc" | "distinct" => b"<([".contains(&self.peek_after_word()),
            _ => self.sees_type(),
        }
    }

    pub fn attribute(&mut self) -> Parsed<Attr> {
        self.attribute_of(None)
    }

    /// If `ty` is given, no `: type` follows the attribute.
    pub fn attribute_of(&mut self, ty: Option<&Type>) -> Parsed<Attr> {
        self.nested(|parser| {
            let kind = match parser.peek() {
                b'#' if ty.is_some() => return parser.dialect_attribute(),
                b'#' => return parser.typed_dialect_attribute(),
                b'0'..=b'9' | b'-' => parser.number_attribute(ty)?,
                b'"' => {
                    let bytes = parser.string()?;
                    // The type of a string means nothing to any op that we know.
                    if ty.is_none() && parser.eat(":") {
                        parser.ty()?;
                    }
                    AttrKind::String(bytes.into())
                }
                b'@' => return parser.symbol(),
                b'[' => AttrKind::Array(parser.list("[", "]", Self::attribute)?),
                b'{' => return parser.dictionary(),
                _ => return parser.keyword_attribute(ty),
            };
            Ok(parser.builder.make.attr(kind))
        })
    }

    fn keyword_attribute(&mut self, ty: Option<&Type>) -> Parsed<Attr> {
        if !self.sees_attribute() {
            return Err(match ty {
                Some(ty) => self.expected(format_args!("a value of type {ty}")),
                None => self.expected("an attribute"),
            });
        }
        if self.sees_type() {
            let ty = self.ty()?;
            return Ok(self.builder.make.type_attr(ty));
        }
        let kind = match self.word("an attribute")? {
            word @ ("true" | "false") => {
                return Ok(self.builder.make.integer(1, (word == "true").into()));
            }
            "loc" => return self.between("(", ")", Self::location),
            "dense" => self.dense(ty)?,
            "sparse" => self.sparse(ty)?,
            "dense_resource" => self.dense_resource(ty)?,
            "array" => self.between("<", ">", Self::dense_array_body)?,
            "affine_map" => AttrKind::AffineMap(self.between("<", ">", Self::affine_map)?),
            "affine_set" => AttrKind::IntegerSet(self.between("<", ">", Self::integer_set)?),
            "strided" => self.between("<", ">", Self::strided_body)?,
            "distinct" => self.distinct()?,
            _ => AttrKind::Unit,
        };
        Ok(self.builder.make.attr(kind))
    }

    fn number_attribute(&mut self, ty: Option<&Type>) -> Parsed<AttrKind> {
        let literal = self.literal()?;
        let ty = match ty {
            Some(ty) => ty.clone(),
            None if self.eat(":") => self.ty()?,
            None if literal.is_float() => self.builder.make.ty(TypeKind::Float(Format::F64)),
            None => self.builder.make.integer_type(64),
        };
        Ok(AttrKind::Number {
            value: self.literal_value(literal, &ty)?,
            ty,
        })
    }

    /// `@a::@b`.
    pub fn symbol(&mut self) -> Parsed<Attr> {
        let mut path = vec![self.symbol_name()?];
        while self.eat("::") {
            path.push(self.symbol_name()?);
        }
        Ok(self.builder.make.attr(AttrKind::Symbol(path)))
    }

    /// A dictionary, added to `entries`.
    pub fn entries(&mut self, entries: &mut Vec<(Name, Attr)>) -> Parsed<()> {
        let dictionary = self.dictionary()?;
        entries.extend_from_slice(dictionary.entries());
        Ok(())
    }

    /// `{name = value, name}`.
    pub fn dictionary(&mut self) -> Parsed<Attr> {
        if self.peek() != b'{' {
            return Err(self.expected("'{'"));
        }
        let guess = self.guess_bracketed(self.at, *b"{}");
        self.remembered(
            |parser| &mut parser.known_dictionaries,
            guess,
            Self::new_dictionary,
        )
    }

    fn new_dictionary(&mut self) -> Parsed<Attr> {
        let start = self.at;
        let mut entries = self.list("{", "}", Self::dictionary_entry)?;
        sort_entries(&mut entries).map_err(|message| self.error_at(start, message))?;
        Ok(self.builder.make.attr(AttrKind::Dictionary(entries)))
    }

    fn dictionary_entry(&mut self) -> Parsed<(Name, Attr)> {
        let name = self.name("an attribute name")?;
        let value = if self.eat("=") {
            self.attribute()?
        } else {
            self.builder.make.unit()
        };
        Ok((name, value))
    }

    fn dense_array_body(&mut self) -> Parsed<AttrKind> {
        let element = self.element_type("dense array", |kind| match kind {
            TypeKind::Integer { width, .. } => {
                matches!(width, 1 | 8 | 16 | 24 | 32 | 40 | 48 | 56 | 64)
            }
            TypeKind::Float(format) => format.width() <= 64,
            _ => false,
        })?;
        let mut values = Vec::new();
        if self.eat(":") {
            self.separated(|parser| {
                values.push(parser.dense_array_value(&element)?);
                Ok(())
            })?;
        }
        Ok(AttrKind::DenseArray { element, values })
    }

    #[inline(never)]
    pub fn dense_array_value(&mut self, element: &Type) -> Parsed<i64> {
        let number = self.number(element)?;
        let extends_sign = number.width() > 1 && element.float_format().is_none();
        let value = if extends_sign {
            number.to_i64()
        } else {
            number.to_u64().map(|bits| bits as i64)
        };
        Ok(value.unwrap_or_default())
    }

    fn strided_body(&mut self) -> Parsed<AttrKind> {
        let dim = |parser: &mut Self| -> Parsed<Dim> {
            if parser.eat("?") {
                Ok(None)
            } else {
                parser.integer().map(Some)
            }
        };
        let strides = self.list("[", "]", dim)?;
        let mut offset = Some(0);
        if self.eat(",") {
            self.expect("offset")?;
            self.expect(":")?;
            offset = dim(self)?;
        }
        Ok(AttrKind::Strided { strides, offset })
    }

    fn distinct(&mut self) -> Parsed<AttrKind> {
        let id = self.between("[", "]", Self::integer)?;
        let inner = self.between("<", ">", |parser| {
            if parser.sees(">") {
                Ok(parser.builder.make.unit())
            } else {
                parser.attribute()
            }
        })?;
        Ok(AttrKind::Distinct { id, inner })
    }
}
