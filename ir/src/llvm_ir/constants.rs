//! Operands: local values, and LangRef's "Constants".

use std::rc::Rc;

use mliri_semantics::Number;

use super::attributes::keyed;
use super::instructions::Form;
use super::operation::{Operand, OperandKind, Operation};
use super::{Reader, numbers, outline, types};
use crate::builder::Built;
use crate::error::Error;
use crate::uniqued::{Attr, AttrKind, DialectItem, Interner, Name, Type, TypeKind};

/// `@name`.
pub(super) fn symbol(make: &mut Interner, name: &str) -> Attr {
    let name = make.name(name);
    make.attr(AttrKind::Symbol(vec![name]))
}

/// The tag by which a `blockaddress` names its block, as the attribute `name`.
pub(super) fn block_tag(make: &mut Interner, name: &str, tag: u32) -> Attr {
    let id = make.integer(64, tag.into());
    keyed(make, name, [("id", id)])
}

impl Reader<'_> {
    /// `i32 %x`.
    pub(super) fn typed_operand(&mut self) -> Built<Operand> {
        let ty = self.value_type()?;
        self.operand(ty)
    }

    /// `, i32 %x`.
    pub(super) fn next_operand(&mut self) -> Built<Operand> {
        self.input.expect(b',')?;
        self.typed_operand()
    }

    /// A value whose type is known.
    pub(super) fn operand(&mut self, ty: Type) -> Built<Operand> {
        if self.input.peek() != b'%' {
            return self.constant(ty);
        }
        let kind = OperandKind::Local(self.use_local(&ty)?);
        Ok(Operand { ty, kind })
    }

    pub(super) fn typed_constant(&mut self) -> Built<Operand> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Built<Operand> {
        let start = self.input.offset();
        let kind = match self.input.peek() {
            b'@' if ty.is_pointer() => OperandKind::Symbol(self.symbol_name()?),
            b'0'..=b'9' | b'-' | b'+' => return self.number(ty),
            b'[' | b'{' | b'<' => self.nested(|reader| reader.elements(&ty))?,
            _ => match self.input.peek_word() {
                "" => return Err(self.input.expected(format_args!("a constant of type {ty}"))),
                word if is_number_keyword(word) => return self.number(ty),
                _ => return self.nested(|reader| reader.keyword_constant(ty)),
            },
        };
        if let OperandKind::Elements(elements) = &kind
            && !elements_fit(elements, &ty)
        {
            return Err(self.misfit(start, &ty));
        }
        Ok(Operand { ty, kind })
    }

    /// What has been read since `start` cannot have this type.
    fn misfit(&self, start: u32, ty: &Type) -> Box<Error> {
        let message = format!("this is no constant of type {ty}");
        Error::invalid(message).within(self.input.since(start).range())
    }

    /// `@name`, which the module must define.
    pub(super) fn symbol_name(&mut self) -> Built<Name> {
        let start = self.input;
        let name = self.input.name(b'@')?;
        if !self.outline.symbols_by_name.contains_key(&name) {
            return Err(start.refuse(format!("use of undefined symbol '@{name}'")));
        }
        Ok(self.make().name(&name))
    }

    fn number(&mut self, ty: Type) -> Built<Operand> {
        let start = self.input.offset();
        let literal = self.input.peek_number();
        self.input.advance(literal.len());
        let number = match *ty.kind() {
            TypeKind::Integer { width, .. } => numbers::integer(literal, width),
            TypeKind::Float(format) if literal.ends_with("nan") && self.input.eat(b'(') => {
                let payload = self.input.peek_number();
                self.input.advance(payload.len());
                self.input.expect(b')')?;
                numbers::nan_with_payload(literal, payload, format)
            }
            TypeKind::Float(format) => numbers::float(literal, format),
            _ if ty.is_dialect("llvm.ppc_fp128") => {
                return Ok(self.unsupported_constant("ppc_fp128", start, &ty));
            }
            _ => None,
        };
        match number {
            Some(number) => Ok(Operand {
                ty,
                kind: OperandKind::Number(number),
            }),
            None => Err(self.misfit(start, &ty)),
        }
    }

    /// Stands for the constant that has been read since `start`, and keeps its text, so that two
    /// such constants are not taken for equal.
    fn unsupported_constant(&mut self, what: &str, start: u32, ty: &Type) -> Operand {
        let text = &self.text[self.input.since(start).range()];
        let mut operation = Operation::new("llvm.mlir.undef");
        operation.set("llvm.text", self.make().string(text));
        operation.refuse(what);
        operation.into_constant(ty)
    }

    fn elements(&mut self, ty: &Type) -> Built<OperandKind> {
        let (is_packed, [open, close]) = match ty.kind() {
            TypeKind::Struct(body) => (body.packed, *b"{}"),
            TypeKind::Array { .. } => (false, *b"[]"),
            TypeKind::Vector { .. } => (false, *b"<>"),
            _ => return Err(self.input.expected(format_args!("a constant of type {ty}"))),
        };
        if is_packed {
            self.input.expect(b'<')?;
        }
        self.input.expect(open)?;
        let elements = self.list_until(close, Self::typed_constant)?;
        if is_packed {
            self.input.expect(b'>')?;
        }
        Ok(OperandKind::Elements(elements.into()))
    }

    fn keyword_constant(&mut self, ty: Type) -> Built<Operand> {
        let before = self.input;
        let start = before.offset();
        let word = self.input.word("a constant")?;
        let kind = match word {
            "null" => ty.is_pointer().then_some(OperandKind::Zero),
            "none" => ty.is_dialect("llvm.token").then_some(OperandKind::Zero),
            "zeroinitializer" => Some(match ty.bit_width() {
                Some(width) => OperandKind::Number(Number::zero(width)),
                None => OperandKind::Zero,
            }),
            "undef" => Some(OperandKind::Undef),
            "poison" => Some(OperandKind::Poison),
            "c" => self.byte_array(&ty)?,
            "splat" => {
                let lane = self.in_parentheses(Self::typed_constant)?;
                let fits = types::lanes(&ty).is_some() && *ty.lane() == lane.ty;
                fits.then(|| OperandKind::Splat(Rc::new(lane)))
            }
            // These choose among the addresses that a linker may give to one function.
            "no_cfi" | "dso_local_equivalent" => return self.constant(ty),
            "blockaddress" => return Ok(self.block_address()?.into_constant(&ty)),
            "ptrauth" => {
                self.input.skip()?;
                return Ok(self.unsupported_constant(word, start, &ty));
            }
            _ => {
                let Some(operation) = self.computation(word, Form::Constant)? else {
                    return Err(before.unknown("constant"));
                };
                let fits = operation.result.as_ref().is_none_or(|result| *result == ty);
                fits.then(|| operation.into_constant(&ty).kind)
            }
        };
        match kind {
            Some(kind) => Ok(Operand { ty, kind }),
            None => Err(self.misfit(start, &ty)),
        }
    }

    /// The string after `c`, if it has this type.
    fn byte_array(&mut self, ty: &Type) -> Built<Option<OperandKind>> {
        let bytes = self.input.string()?;
        let expected = TypeKind::Array {
            len: bytes.len() as u64,
            element: self.make().integer_type(8),
        };
        Ok((*ty.kind() == expected).then(|| OperandKind::String(self.make().string(bytes))))
    }

    fn block_address(&mut self) -> Built<Operation> {
        let start = self.input;
        let (function, block) = outline::block_address(&mut self.input)?;
        let tags = self.outline.tagged_blocks.get(&function);
        let Some(&tag) = tags.and_then(|tags| tags.get(&block)) else {
            return Err(start.refuse("no block has this address"));
        };
        let make = self.make();
        let parameters = [
            ("function", symbol(make, &function)),
            ("tag", block_tag(make, DialectItem::ANGLED, tag)),
        ];
        let mut operation = Operation::new("llvm.blockaddress");
        operation.set("block_addr", keyed(make, "llvm.blockaddress", parameters));
        Ok(operation)
    }

    /// A constant that the text only implies.
    pub(super) fn integer_constant(&mut self, width: u32, value: u64) -> Operand {
        Operand {
            ty: self.make().integer_type(width),
            kind: OperandKind::Number(Number::from_u64(width, value)),
        }
    }
}

fn is_number_keyword(word: &str) -> bool {
    let is_hexadecimal = matches!(word.as_bytes(), [b'u' | b's' | b'f', b'0', b'x', ..]);
    is_hexadecimal || word == "true" || word == "false"
}

fn elements_fit(elements: &[Operand], ty: &Type) -> bool {
    let mut types = elements.iter().map(|element| &element.ty);
    let count = elements.len() as u64;
    match ty.kind() {
        TypeKind::Array { len, element } => *len == count && types.all(|ty| ty == element),
        TypeKind::Vector { element, .. } => {
            types::lanes(ty) == Some((count, false)) && types.all(|ty| ty == element)
        }
        _ => ty.fields().is_some_and(|fields| types.eq(fields)),
    }
}
