//! `dense<…>`, `sparse<…>` and `dense_resource<…>`. Their type comes last, so the elements are
//! skipped at first and then read straight into bytes.

use std::sync::Arc;

use memchr::{memchr, memchr3};

use super::lexer::{are_hex, hex_byte};
use super::{Parsed, Parser};
use crate::uniqued::{AttrKind, Dense, Type, TypeKind};

/// How the elements of a shaped type are stored.
struct Elements {
    ty: Type,
    shape: Vec<u64>,
    /// The element type, or the type of each half of a complex element.
    scalar: Type,
    width: u32,
    is_complex: bool,
}

impl Elements {
    /// `None` if the elements are not numbers.
    fn of(ty: &Type, shape: Vec<u64>) -> Option<Self> {
        let element = ty.element()?;
        let scalar = if let TypeKind::Complex(half) = element.kind() {
            half
        } else {
            element
        };
        Some(Self {
            ty: ty.clone(),
            shape,
            scalar: scalar.clone(),
            width: scalar.bit_width()?,
            is_complex: scalar != element,
        })
    }

    fn count(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |count, &extent| count.saturating_mul(extent))
    }

    fn scalar_size(&self) -> usize {
        self.width.div_ceil(8) as usize
    }

    fn size(&self) -> usize {
        self.scalar_size() << usize::from(self.is_complex)
    }

    fn dense(&self, bytes: Arc<[u8]>) -> AttrKind {
        let bytes = if self.count() == 0 {
            Arc::default()
        } else {
            bytes
        };
        AttrKind::Dense(Dense::new(self.ty.clone(), bytes, self.size()))
    }
}

impl Parser<'_> {
    /// `: type` unless it is `known`, and its extents.
    fn elements_type(&mut self, known: Option<&Type>) -> Parsed<(Type, Vec<u64>)> {
        let start = self.at;
        let ty = match known {
            Some(ty) => ty.clone(),
            None => {
                self.expect(":")?;
                self.ty()?
            }
        };
        match ty.static_shape() {
            Some(shape) => Ok((ty, shape)),
            None => Err(self.error_at(
                start,
                format!("elements need a type with a static shape, not {ty}"),
            )),
        }
    }

    /// Reads `<body> : type`, the type first.
    fn typed_body(
        &mut self,
        keyword: &str,
        known: Option<&Type>,
        body: fn(&mut Self, &Elements) -> Parsed<Arc<[u8]>>,
    ) -> Parsed<AttrKind> {
        let start = self.at;
        let open = self.mark();
        self.skip_body()?;
        let text = &self.text[self.span_from(start)];
        let (ty, shape) = self.elements_type(known)?;
        let Some(elements) = Elements::of(&ty, shape) else {
            return Ok(AttrKind::Raw(
                self.builder.make.name(&format!("{keyword}{text} : {ty}")),
            ));
        };
        let end = self.mark();
        self.rewind(open);
        let bytes = self.between("<", ">", |parser| body(parser, &elements))?;
        self.rewind(end);
        Ok(elements.dense(bytes))
    }

    fn skip_body(&mut self) -> Parsed<()> {
        // Numbers alone, with no string or comment among them, end at the first `>`.
        let rest = self
            .text
            .as_bytes()
            .get(self.at + 1..)
            .filter(|_| self.sees("<"))
            .unwrap_or_default();
        match memchr3(b'>', b'"', b'/', rest) {
            Some(len) if rest[len] == b'>' && memchr(b'<', &rest[..len]).is_none() => {
                self.advance("<".len() + len + ">".len());
                Ok(())
            }
            _ => self.delimited("<", ">", |parser| parser.skip_balanced().map(drop)),
        }
    }

    pub(super) fn dense(&mut self, known: Option<&Type>) -> Parsed<AttrKind> {
        self.typed_body("dense", known, Self::dense_body)
    }

    pub(super) fn sparse(&mut self, known: Option<&Type>) -> Parsed<AttrKind> {
        self.typed_body("sparse", known, Self::sparse_body)
    }

    pub(super) fn dense_resource(&mut self, known: Option<&Type>) -> Parsed<AttrKind> {
        let name = self.between("<", ">", |parser| parser.name("the name of a resource"))?;
        Ok(AttrKind::Resource {
            ty: self.elements_type(known)?.0,
            name,
        })
    }

    /// Every element, or one that stands for all.
    fn dense_body(&mut self, elements: &Elements) -> Parsed<Arc<[u8]>> {
        let mut bytes = Vec::new();
        match self.peek() {
            b'"' => return self.hex_elements(elements),
            b'[' => self.element_lists(elements, &elements.shape, &mut bytes)?,
            b'>' if elements.count() == 0 => {}
            b'(' if !elements.is_complex => {
                let start = self.at;
                self.paired_elements(elements, &mut bytes)?;
                if (bytes.len() / elements.size().max(1)) as u64 != elements.count() {
                    return Err(
                        self.error_at(start, format!("the elements do not fill {}", elements.ty))
                    );
                }
            }
            _ => self.element(elements, &mut bytes)?,
        }
        Ok(bytes.into())
    }

    /// MLIR also takes real numbers in nested pairs, whatever the shape, and reads them in order.
    fn paired_elements(&mut self, elements: &Elements, bytes: &mut Vec<u8>) -> Parsed<()> {
        if !self.eat("(") {
            return self.element(elements, bytes);
        }
        self.nested(|parser| {
            parser.paired_elements(elements, bytes)?;
            parser.expect(",")?;
            parser.paired_elements(elements, bytes)?;
            parser.expect(")")
        })
    }

    fn element_lists(
        &mut self,
        elements: &Elements,
        shape: &[u64],
        bytes: &mut Vec<u8>,
    ) -> Parsed<()> {
        let mismatch = |parser: &Self, start| {
            parser.error_at(
                start,
                format!("the elements do not have the shape of {}", elements.ty),
            )
        };
        let start = self.at;
        let mut count = 0;
        let Some((&extent, inner)) = shape.split_first().filter(|_| self.sees("[")) else {
            return Err(mismatch(self, start));
        };
        self.nested(|parser| {
            parser.delimited("[", "]", |parser| {
                count += 1;
                if inner.is_empty() && !parser.sees("[") {
                    parser.element(elements, bytes)
                } else {
                    parser.element_lists(elements, inner, bytes)
                }
            })
        })?;
        if count == extent {
            Ok(())
        } else {
            Err(mismatch(self, start))
        }
    }

    #[inline(always)]
    fn element(&mut self, elements: &Elements, bytes: &mut Vec<u8>) -> Parsed<()> {
        if elements.is_complex {
            self.complex_element(elements, bytes)
        } else {
            self.push_number(&elements.scalar, bytes)
        }
    }

    fn complex_element(&mut self, elements: &Elements, bytes: &mut Vec<u8>) -> Parsed<()> {
        self.expect("(")?;
        self.push_number(&elements.scalar, bytes)?;
        self.expect(",")?;
        self.push_number(&elements.scalar, bytes)?;
        self.expect(")")
    }

    #[inline(always)]
    fn push_number(&mut self, ty: &Type, bytes: &mut Vec<u8>) -> Parsed<()> {
        let start = self.at;
        let number = self.number(ty)?;
        let size = number.width().div_ceil(8) as usize;
        match number.word() {
            Some(word) => {
                // A copy of a fixed size is one instruction.
                let end = bytes.len() + size;
                bytes.extend_from_slice(&word.bits.to_le_bytes());
                bytes.truncate(end);
            }
            None => {
                self.allot(start, size as u64)?;
                bytes.extend_from_slice(&number.to_le_bytes().0);
            }
        }
        Ok(())
    }

    /// The bytes of `"0x0123"`, less the first few.
    pub(super) fn hex_string(&mut self, skipped: usize) -> Parsed<Arc<[u8]>> {
        let start = self.at;
        let text = self.string()?;
        let digits = text.strip_prefix(b"0x").filter(|digits| are_hex(digits));
        let Some((pairs, [])) = digits.map(<[_]>::as_chunks) else {
            let message = "expected a string of hexadecimal digit pairs after '0x'";
            return Err(self.error_at(start, message));
        };
        match pairs.get(skipped..) {
            Some(pairs) => Ok(pairs.iter().map(|&pair| hex_byte(pair)).collect()),
            None => Err(self.error_at(start, format!("expected at least {skipped} bytes"))),
        }
    }

    fn hex_elements(&mut self, elements: &Elements) -> Parsed<Arc<[u8]>> {
        let start = self.at;
        let mut bytes = self.hex_string(0)?;
        let count = elements.count();
        let len = bytes.len() as u64;
        let is_bool = elements.width == 1 && !elements.is_complex;
        if is_bool && len == count.div_ceil(8) {
            // Booleans are packed eight to a byte.
            return Ok((0..count as usize)
                .map(|index| bytes[index / 8] >> (index % 8) & 1)
                .collect());
        }
        let size = elements.size() as u64;
        if len != size && len != size.saturating_mul(count) {
            return Err(self.error_at(
                start,
                format!("{len} bytes are not the elements of {}", elements.ty),
            ));
        }
        if let top_bits @ 1.. = elements.width % 8 {
            let size = elements.scalar_size();
            let tops = Arc::make_mut(&mut bytes)
                .iter_mut()
                .skip(size - 1)
                .step_by(size);
            tops.for_each(|top| *top &= (1 << top_bits) - 1);
        }
        Ok(bytes)
    }

    /// `indices, values`. The indices are `[[i, j], …]`, `[i, …]` at rank 1, or one number for
    /// every coordinate.
    fn sparse_body(&mut self, elements: &Elements) -> Parsed<Arc<[u8]>> {
        let start = self.at;
        let size = elements.size();
        let rank = elements.shape.len();
        if self.sees(">") {
            return Ok(vec![0; size].into());
        }
        let total = elements.count().saturating_mul(size as u64);
        self.allot(start, total)?;
        let point = |parser: &mut Self| -> Parsed<Vec<u64>> {
            if parser.sees("[") {
                parser.list("[", "]", Self::integer)
            } else {
                Ok(vec![parser.integer()?; rank])
            }
        };
        let points = if self.sees("[") {
            self.list("[", "]", point)?
        } else {
            vec![point(self)?]
        };
        self.expect(",")?;
        let listed = Elements {
            shape: vec![points.len() as u64],
            ty: elements.ty.clone(),
            scalar: elements.scalar.clone(),
            ..*elements
        };
        let values = self.dense_body(&listed)?;
        let mut bytes = vec![0; total as usize];
        // The first value given for a position counts.
        for (nth, point) in points.iter().enumerate().rev() {
            let coordinates = || point.iter().zip(&elements.shape);
            if point.len() != rank || coordinates().any(|(index, extent)| index >= extent) {
                return Err(self.error_at(
                    start,
                    format!("sparse index {point:?} is outside {}", elements.ty),
                ));
            }
            let position = coordinates()
                .fold(0, |position, (index, extent)| position * extent + index)
                as usize;
            let from = if values.len() == size { 0 } else { nth * size };
            bytes[position * size..][..size].copy_from_slice(&values[from..][..size]);
        }
        Ok(bytes.into())
    }
}
