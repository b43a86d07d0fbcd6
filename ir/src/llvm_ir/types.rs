//! LangRef, "Type System".

use mliri_semantics::float::Format;

use super::Reader;
use super::cursor::Cursor;
use crate::builder::Built;
use crate::error::Error;
use crate::syntax::MAX_INTEGER_WIDTH;
use crate::uniqued::{DialectItem, Interner, Parameter, StructType, Type, TypeKind};

const FLOATS: [(&str, Format); 6] = [
    ("float", Format::F32),
    ("double", Format::F64),
    ("half", Format::F16),
    ("bfloat", Format::BF16),
    ("x86_fp80", Format::F80),
    ("fp128", Format::F128),
];

/// The types that the dialect holds as `!llvm.` and their keyword.
const OPAQUE: [&str; 6] = ["void", "label", "metadata", "token", "ppc_fp128", "x86_amx"];

pub(super) fn pointer(make: &mut Interner, space: u32) -> Type {
    make.ty(TypeKind::Pointer { space })
}

pub(super) fn opaque(make: &mut Interner, keyword: &str, parameters: Vec<Parameter>) -> Type {
    let name = make.name(&format!("llvm.{keyword}"));
    make.ty(TypeKind::Dialect(DialectItem { name, parameters }))
}

pub(super) fn function(
    make: &mut Interner,
    result: Type,
    parameters: Vec<Type>,
    variadic: bool,
) -> Type {
    make.ty(TypeKind::LlvmFunction {
        parameters,
        result: Some(result).filter(|result| !is_void(result)),
        variadic,
    })
}

pub(super) fn is_void(ty: &Type) -> bool {
    ty.is_dialect("llvm.void")
}

/// The length of a vector, and whether it is scalable.
pub(super) fn lanes(ty: &Type) -> Option<(u64, bool)> {
    match ty.kind() {
        TypeKind::Vector {
            shape, scalable, ..
        } => Some((shape[0], scalable[0])),
        _ => None,
    }
}

/// The digits of `i32`.
fn integer_width(word: &str) -> Option<&str> {
    let digits = word.strip_prefix('i')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// Whether a type starts with this keyword.
pub(super) fn is_type_keyword(word: &str) -> bool {
    integer_width(word).is_some()
        || ["ptr", "target", "x86_mmx"].contains(&word)
        || OPAQUE.contains(&word)
        || FLOATS.iter().any(|&(name, _)| name == word)
}

/// Whether what comes next makes a typed pointer, as LLVM had up to release 16, of the type before.
fn sees_star(input: &Cursor<'_>) -> bool {
    match input.peek() {
        b'a' => input.sees_word("addrspace"),
        next => next == b'*',
    }
}

impl Reader<'_> {
    pub(super) fn ty(&mut self) -> Built<Type> {
        let mut ty = match self.common_type() {
            Some(ty) => ty,
            None => self.type_without_suffix()?,
        };
        loop {
            ty = if self.input.peek() == b'(' {
                self.nested(|reader| reader.function_type(ty))?
            } else if sees_star(&self.input) {
                self.typed_pointer()?
            } else {
                return Ok(ty);
            };
        }
    }

    /// The type of a value, a field or an element.
    pub(super) fn value_type(&mut self) -> Built<Type> {
        let start = self.input.offset();
        let ty = self.ty()?;
        if is_void(&ty) || matches!(ty.kind(), TypeKind::LlvmFunction { .. }) {
            let span = self.input.since(start).range();
            return Err(Error::invalid("no value can have this type").within(span));
        }
        Ok(ty)
    }

    /// Takes one of the few types that most instructions have, if it comes next.
    #[inline]
    fn common_type(&mut self) -> Option<Type> {
        let (len, ty) = match self.input.next_bytes() {
            [b'p', b't', b'r', b' ', b'%' | b'@', ..] | [b'p', b't', b'r', b',', ..] => {
                (3, self.pointer_type.clone())
            }
            [b'i', b'3', b'2', b' ' | b',', ..] => (3, self.make().integer_type(32)),
            [b'i', b'6', b'4', b' ' | b',', ..] => (3, self.make().integer_type(64)),
            [b'i', b'8', b' ' | b',', ..] => (2, self.make().integer_type(8)),
            [b'i', b'1', b' ', ..] => (2, self.make().integer_type(1)),
            _ => return None,
        };
        self.input.advance(len);
        Some(ty)
    }

    fn type_without_suffix(&mut self) -> Built<Type> {
        let kind = match self.input.peek() {
            b'%' => return self.named_type(),
            b'[' => self.nested(Self::array_type)?,
            b'<' | b'{' => self.nested(|reader| match reader.struct_body()? {
                Some(body) => Ok(TypeKind::Struct(body)),
                None => reader.vector_type(),
            })?,
            _ => return self.keyword_type(),
        };
        Ok(self.make().ty(kind))
    }

    fn keyword_type(&mut self) -> Built<Type> {
        let word = self.input.peek_word();
        if word == "ptr" {
            self.input.advance(word.len());
            let space = self.address_space()?;
            return Ok(self.pointer_to(space.unwrap_or(0)));
        }
        if let Some(digits) = integer_width(word) {
            return self.integer_type(digits);
        }
        if !is_type_keyword(word) {
            return Err(self.input.unknown("type"));
        }
        self.input.advance(word.len());
        Ok(match word {
            "target" => self.nested(Self::target_type)?,
            // LLVM 20 made it this vector.
            "x86_mmx" => {
                let lane = self.make().integer_type(64);
                self.make().vector_type(1, false, lane)
            }
            _ => match FLOATS.iter().find(|&&(name, _)| name == word) {
                Some(&(_, format)) => self.make().ty(TypeKind::Float(format)),
                None => opaque(self.make(), word, Vec::new()),
            },
        })
    }

    fn integer_type(&mut self, digits: &str) -> Built<Type> {
        let start = self.input;
        self.input.advance("i".len() + digits.len());
        match digits.parse() {
            Ok(0) => Err(start.refuse("an integer type needs at least one bit")),
            Ok(width @ ..=MAX_INTEGER_WIDTH) => Ok(self.make().integer_type(width)),
            _ => {
                let message = format!("this type is wider than the limit of {MAX_INTEGER_WIDTH}");
                Err(Error::limit(message).within(self.input.since(start.offset()).range()))
            }
        }
    }

    pub(super) fn pointer_to(&mut self, space: u32) -> Type {
        match space {
            0 => self.pointer_type.clone(),
            _ => pointer(self.make(), space),
        }
    }

    /// An optional `addrspace(1)`.
    pub(super) fn address_space(&mut self) -> Built<Option<u32>> {
        if !self.input.eat_word("addrspace") {
            return Ok(None);
        }
        self.in_parentheses(Self::address_space_number).map(Some)
    }

    pub(super) fn address_space_number(&mut self) -> Built<u32> {
        if self.input.peek() != b'"' {
            return self.input.integer();
        }
        let start = self.input.offset();
        match self.input.quoted()? {
            letter @ ("A" | "G" | "P") => Ok(self.target.address_space(letter)),
            name => Err(Error::unsupported(format!("the address space \"{name}\""))
                .within(self.input.since(start).range())),
        }
    }

    /// `addrspace(1)*` or `*`, which LLVM reads as `ptr`.
    fn typed_pointer(&mut self) -> Built<Type> {
        let space = self.address_space()?;
        self.input.expect(b'*')?;
        Ok(self.pointer_to(space.unwrap_or(0)))
    }

    /// `(i32, ...)`, after the type of the result.
    fn function_type(&mut self, result: Type) -> Built<Type> {
        self.input.expect(b'(')?;
        let mut variadic = false;
        let parameters = self.list_until(b')', |reader| {
            variadic = reader.ellipsis()?;
            (!variadic).then(|| reader.value_type()).transpose()
        })?;
        let parameters = parameters.into_iter().flatten().collect();
        Ok(function(self.make(), result, parameters, variadic))
    }

    /// Takes the `...` that ends a list of parameters, if it is there.
    pub(super) fn ellipsis(&mut self) -> Built<bool> {
        if !self.input.sees("...") {
            return Ok(false);
        }
        self.input.advance("...".len());
        if self.input.peek() != b')' {
            return Err(self.input.expected("')' after '...'"));
        }
        Ok(true)
    }

    /// `4 x`. The `x` may touch its neighbours.
    fn length(&mut self) -> Built<u64> {
        let len = self.input.integer()?;
        self.input.expect(b'x')?;
        Ok(len)
    }

    fn array_type(&mut self) -> Built<TypeKind> {
        self.input.expect(b'[')?;
        let len = self.length()?;
        let element = self.value_type()?;
        self.input.expect(b']')?;
        Ok(TypeKind::Array { len, element })
    }

    fn vector_type(&mut self) -> Built<TypeKind> {
        self.input.expect(b'<')?;
        let scalable = self.input.eat_word("vscale");
        if scalable {
            self.input.expect(b'x')?;
        }
        let start = self.input;
        let len = self.length()?;
        if len == 0 || len > u32::MAX.into() {
            return Err(start.refuse("a vector cannot have this length"));
        }
        let start = self.input;
        let element = self.value_type()?;
        if element.element().is_some() || matches!(element.kind(), TypeKind::Struct(_)) {
            return Err(start.refuse("a vector cannot have elements of this type"));
        }
        self.input.expect(b'>')?;
        Ok(TypeKind::Vector {
            shape: vec![len],
            scalable: vec![scalable],
            element,
        })
    }

    /// `{ i32, ptr }` or `<{ i32, ptr }>`, if one comes next.
    fn struct_body(&mut self) -> Built<Option<StructType>> {
        let mut ahead = self.input;
        let packed = ahead.eat(b'<');
        if !ahead.eat(b'{') {
            return Ok(None);
        }
        self.input = ahead;
        let fields = self.list_until(b'}', Self::value_type)?;
        if packed {
            self.input.expect(b'>')?;
        }
        Ok(Some(StructType {
            name: None,
            fields: Some(fields),
            packed,
        }))
    }

    /// `("name", types…, integers…)`.
    fn target_type(&mut self) -> Built<Type> {
        self.input.expect(b'(')?;
        let parameters = self.list_until(b')', |reader| {
            let value = match reader.input.peek() {
                b'"' => reader.string_attribute()?,
                b'0'..=b'9' => reader.integer_attribute()?,
                _ => reader.type_attribute()?,
            };
            Ok(Parameter { key: None, value })
        })?;
        Ok(opaque(self.make(), "target", parameters))
    }

    fn named_type(&mut self) -> Built<Type> {
        let start = self.input;
        let name = self.input.name(b'%')?;
        if sees_star(&self.input) {
            // A struct may point to itself, so what is pointed to is left unread.
            return self.typed_pointer();
        }
        match self.named_types.get(&name) {
            Some(Some(ty)) => return Ok(ty.clone()),
            Some(None) => {
                let error = Error::unsupported("a type that is defined in terms of itself");
                return Err(error.within(self.input.since(start.offset()).range()));
            }
            None => {}
        }
        let Some(&definition) = self.outline.types.get(&name) else {
            return Err(start.refuse(format!("expected a type, but none is named '%{name}'")));
        };
        self.named_types.insert(name.clone(), None);
        let defined = self.visit(definition, |reader| reader.type_definition(&name));
        match &defined {
            Ok(ty) => self.named_types.insert(name, Some(ty.clone())),
            Err(_) => self.named_types.remove(&name),
        };
        defined
    }

    /// What follows `%name = type`. Only a struct keeps the name.
    fn type_definition(&mut self, name: &str) -> Built<Type> {
        let body = if self.input.eat_word("opaque") {
            Some(StructType {
                name: None,
                fields: None,
                packed: false,
            })
        } else {
            self.struct_body()?
        };
        let ty = match body {
            Some(body) => {
                let name = Some(self.make().name(name));
                self.make()
                    .ty(TypeKind::Struct(StructType { name, ..body }))
            }
            None => self.ty()?,
        };
        self.input.expect_end()?;
        // Each definition is shallow, but a chain of them need not be.
        if ty.depth() > super::MAX_DEPTH {
            return Err(Box::new(super::too_deep()));
        }
        Ok(ty)
    }
}
