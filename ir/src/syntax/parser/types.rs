//! Builtin types.

use mliri_semantics::float::Format;

use super::memo::Guess;
use super::{MAX_INTEGER_WIDTH, Parsed, Parser};
use crate::error::Error;
use crate::uniqued::{Attr, AttrKind, Dim, IntegerSign, Type, TypeKind};

/// The widest integer type that MLIR has.
const MLIR_MAX_WIDTH: u32 = (1 << 24) - 1;

fn integer_spelling(word: &str) -> Option<(IntegerSign, &str)> {
    let (sign, digits) = match word.as_bytes() {
        [b'i', ..] => (IntegerSign::Signless, &word[1..]),
        [b's', b'i', ..] => (IntegerSign::Signed, &word[2..]),
        [b'u', b'i', ..] => (IntegerSign::Unsigned, &word[2..]),
        _ => return None,
    };
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((sign, digits))
}

pub(super) fn is_scalar_type(word: &str) -> bool {
    matches!(word, "index" | "none")
        || integer_spelling(word).is_some()
        || Format::from_name(word).is_some()
}

impl Parser<'_> {
    pub fn sees_type(&self) -> bool {
        match self.peek_word() {
            "" => matches!(self.peek(), b'!' | b'('),
            "vector" | "tensor" | "memref" | "complex" | "tuple" => self.peek_after_word() == b'<',
            "token" => true,
            word => is_scalar_type(word),
        }
    }

    /// A type whose text has been read before is looked up, not parsed again.
    pub fn ty(&mut self) -> Parsed<Type> {
        let name_end = self.name_end(self.at + usize::from(self.peek() == b'!'));
        let guess = if self.byte(name_end) == b'<' {
            self.guess_bracketed(name_end, *b"<>")
        } else if name_end > self.at && !matches!(self.byte(self.spaces_end(name_end)), b'<' | b'/')
        {
            Guess::Whole(&self.text[self.at..name_end])
        } else {
            // It has no name, or a `<` after spaces or a comment could still be part of it.
            return self.new_type();
        };
        self.remembered(|parser| &mut parser.known_types, guess, Self::new_type)
    }

    fn new_type(&mut self) -> Parsed<Type> {
        let start = self.at;
        let word = self.peek_word();
        let scalar = match word {
            "" if self.peek() == b'!' => return self.nested(Self::dialect_type),
            "" if self.peek() == b'(' => return self.nested(Self::function_type),
            "vector" | "tensor" | "memref" | "complex" | "tuple" => {
                return self.nested(Self::container_type);
            }
            // MLIR 24 has this builtin type in place of `!llvm.token`.
            "token" => return self.inner_llvm_type(),
            "index" => TypeKind::Index,
            "none" => TypeKind::None,
            _ => match integer_spelling(word) {
                Some((sign, digits)) => TypeKind::Integer {
                    width: self.integer_width(start, digits)?,
                    sign,
                },
                None => {
                    TypeKind::Float(Format::from_name(word).ok_or_else(|| self.expected("a type"))?)
                }
            },
        };
        self.advance(word.len());
        Ok(self.builder.make.ty(scalar))
    }

    fn integer_width(&self, start: usize, digits: &str) -> Parsed<u32> {
        match digits.parse() {
            Ok(width @ ..=MAX_INTEGER_WIDTH) => Ok(width),
            Ok(width @ ..=MLIR_MAX_WIDTH) => {
                let message = format!(
                    "an integer of {width} bits is wider than the limit of {MAX_INTEGER_WIDTH}"
                );
                Err(self.spanned(Error::limit(message), start))
            }
            _ => Err(self.error_at(
                start,
                format!("the width of an integer is at most {MLIR_MAX_WIDTH} bits"),
            )),
        }
    }

    /// `type (, type)*`.
    pub fn types(&mut self, types: &mut Vec<Type>) -> Parsed<()> {
        self.separated(|parser| parser.push_type(types))
    }

    #[inline]
    fn push_type(&mut self, types: &mut Vec<Type>) -> Parsed<()> {
        types.push(self.ty()?);
        Ok(())
    }

    /// `(types)`.
    pub fn parenthesized_types(&mut self, types: &mut Vec<Type>) -> Parsed<()> {
        self.delimited("(", ")", |parser| parser.push_type(types))
    }

    /// What follows an arrow: `type` or `(types)`.
    pub fn result_types(&mut self, types: &mut Vec<Type>) -> Parsed<()> {
        if self.sees("(") {
            self.parenthesized_types(types)
        } else {
            self.push_type(types)
        }
    }

    fn function_type(&mut self) -> Parsed<Type> {
        let mut inputs = Vec::new();
        let mut results = Vec::new();
        self.parenthesized_types(&mut inputs)?;
        self.expect("->")?;
        self.result_types(&mut results)?;
        Ok(self.builder.make.ty(TypeKind::Function { inputs, results }))
    }

    fn container_type(&mut self) -> Parsed<Type> {
        let kind = match self.word("a type")? {
            "vector" => self.between("<", ">", Self::vector_body)?,
            "tensor" => self.between("<", ">", Self::tensor_body)?,
            "memref" => self.between("<", ">", Self::memref_body)?,
            "tuple" => TypeKind::Tuple(self.list("<", ">", Self::ty)?),
            _ => TypeKind::Complex(self.between("<", ">", |parser| {
                parser.element_type("complex", |kind| {
                    matches!(kind, TypeKind::Integer { .. } | TypeKind::Float(_))
                })
            })?),
        };
        Ok(self.builder.make.ty(kind))
    }

    pub(super) fn element_type(
        &mut self,
        container: &str,
        allowed: fn(&TypeKind) -> bool,
    ) -> Parsed<Type> {
        let start = self.at;
        let element = self.ty()?;
        if !allowed(element.kind()) {
            return Err(self.error_at(
                start,
                format!("{element} cannot be the element type of a {container}"),
            ));
        }
        Ok(element)
    }

    /// Always decimal: `0x4xf32` has the extents 0 and 4.
    pub(super) fn extent(&mut self) -> Parsed<i64> {
        let end = self.run(self.at, |byte| byte.is_ascii_digit());
        let extent = self.text[self.at..end]
            .parse()
            .map_err(|_| self.expected("an extent below 2^63"))?;
        self.take_until(end);
        Ok(extent)
    }

    pub(super) fn times(&mut self) -> Parsed<()> {
        if self.peek() != b'x' {
            return Err(self.expected("'x'"));
        }
        self.advance(1);
        Ok(())
    }

    fn vector_body(&mut self) -> Parsed<TypeKind> {
        let mut shape = Vec::new();
        let mut scalable = Vec::new();
        while self.peek().is_ascii_digit() || self.sees("[") {
            let start = self.at;
            let is_scalable = self.sees("[");
            let extent = if is_scalable {
                self.between("[", "]", Self::extent)?
            } else {
                self.extent()?
            };
            if extent == 0 {
                return Err(self.error_at(start, "the extents of a vector type must be positive"));
            }
            shape.push(extent as u64);
            scalable.push(is_scalable);
            self.times()?;
        }
        let element = self.element_type("vector", |kind| {
            use TypeKind::*;
            matches!(
                kind,
                Integer { .. } | Index | Float(_) | Pointer { .. } | Dialect(_)
            )
        })?;
        Ok(TypeKind::Vector {
            shape,
            scalable,
            element,
        })
    }

    /// `4x?x`, or `*x` for no rank.
    pub fn shape(&mut self) -> Parsed<Option<Vec<Dim>>> {
        if self.eat("*") {
            self.times()?;
            return Ok(None);
        }
        let mut shape = Vec::new();
        while self.peek().is_ascii_digit() || self.sees("?") {
            let dim = if self.eat("?") {
                None
            } else {
                Some(self.extent()?)
            };
            shape.push(dim);
            self.times()?;
        }
        Ok(Some(shape))
    }

    fn tensor_body(&mut self) -> Parsed<TypeKind> {
        let shape = self.shape()?;
        let element = self.element_type("tensor", |kind| {
            use TypeKind::*;
            !matches!(
                kind,
                None | Tuple(_) | Function { .. } | Tensor { .. } | MemRef { .. }
            )
        })?;
        let encoding = if shape.is_some() && self.eat(",") {
            Some(self.attribute()?)
        } else {
            None
        };
        Ok(TypeKind::Tensor {
            shape,
            element,
            encoding,
        })
    }

    fn memref_body(&mut self) -> Parsed<TypeKind> {
        let shape = self.shape()?;
        let element = self.element_type("memref", |kind| {
            !matches!(
                kind,
                TypeKind::None
                    | TypeKind::Tuple(_)
                    | TypeKind::Function { .. }
                    | TypeKind::Tensor { .. }
            )
        })?;
        let mut layout = None;
        let mut space = None;
        while space.is_none() && self.eat(",") {
            let start = self.at;
            let attr = self.attribute()?;
            match layout_rank(&attr) {
                None => space = Some(attr),
                rank if rank == shape.as_ref().map(Vec::len) && layout.is_none() => {
                    layout = Some(attr)
                }
                _ => {
                    return Err(
                        self.error_at(start, "this layout does not match the rank of its memref")
                    );
                }
            }
        }
        // The identity layout and space 0 are the defaults, so a type does not hold them.
        let is_identity =
            |layout: &Attr| layout.as_affine_map().is_some_and(|map| map.is_identity());
        let layout = layout.filter(|layout| !is_identity(layout));
        Ok(TypeKind::MemRef {
            shape,
            element,
            layout,
            space: space.filter(|space| space.as_u64() != Some(0)),
        })
    }
}

fn layout_rank(attr: &Attr) -> Option<usize> {
    match attr.kind() {
        AttrKind::AffineMap(map) => Some(map.dims as usize),
        AttrKind::Strided { strides, .. } => Some(strides.len()),
        _ => None,
    }
}
