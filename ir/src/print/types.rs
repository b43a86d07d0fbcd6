//! Types.

use super::Text;
use crate::uniqued::{Attr, Dim, IntegerSign, StructType, Type, TypeKind};

impl Text {
    pub(super) fn ty(&mut self, ty: &Type) {
        self.shared(ty, "!type", |aliases| &mut aliases.types, Self::spell_type);
    }

    fn spell_type(&mut self, ty: &Type) {
        match ty.kind() {
            TypeKind::Integer {
                width,
                sign: IntegerSign::Signless,
            } => self.put(format_args!("i{width}")),
            TypeKind::Integer {
                width,
                sign: IntegerSign::Signed,
            } => self.put(format_args!("si{width}")),
            TypeKind::Integer {
                width,
                sign: IntegerSign::Unsigned,
            } => self.put(format_args!("ui{width}")),
            TypeKind::Index => self.put("index"),
            TypeKind::Float(format) => self.put(format.name()),
            TypeKind::None => self.put("none"),
            TypeKind::Complex(part) => self.list("complex<", [part], ">", Self::ty),
            TypeKind::Tuple(parts) => self.list("tuple<", parts, ">", Self::ty),
            TypeKind::Function { inputs, results } => self.signature(inputs, results),
            TypeKind::Vector {
                shape,
                scalable,
                element,
            } => {
                self.put("vector<");
                self.separated(
                    "",
                    shape.iter().enumerate(),
                    |text, (dim, extent)| match scalable.get(dim) {
                        Some(true) => text.put(format_args!("[{extent}]x")),
                        _ => text.put(format_args!("{extent}x")),
                    },
                );
                self.list("", [element], ">", Self::ty);
            }
            TypeKind::Tensor {
                shape,
                element,
                encoding,
            } => self.shaped("tensor<", shape, element, &[encoding]),
            TypeKind::MemRef {
                shape,
                element,
                layout,
                space,
            } => {
                self.shaped("memref<", shape, element, &[layout, space]);
            }
            TypeKind::Pointer { space: 0 } => self.put("!llvm.ptr"),
            TypeKind::Pointer { space } => self.put(format_args!("!llvm.ptr<{space}>")),
            TypeKind::Array { len, element } => {
                self.list(&format!("!llvm.array<{len} x "), [element], ">", Self::ty)
            }
            TypeKind::Struct(body) => self.structure(body),
            TypeKind::LlvmFunction {
                parameters,
                result,
                variadic,
            } => {
                self.put("!llvm.func<");
                match result {
                    Some(result) => self.ty(result),
                    None => self.put("void"),
                }
                let close = match (variadic, parameters.is_empty()) {
                    (false, _) => ")>",
                    (true, true) => "...)>",
                    (true, false) => ", ...)>",
                };
                self.list(" (", parameters, close, Self::ty);
            }
            TypeKind::Dialect(item) => self.dialect_item('!', item),
        }
    }

    pub(super) fn signature<'t>(
        &mut self,
        inputs: impl IntoIterator<Item = &'t Type>,
        results: impl IntoIterator<Item = &'t Type>,
    ) {
        self.list("(", inputs, ") -> ", Self::ty);
        match results.into_iter().collect::<Vec<_>>()[..] {
            [only] if !matches!(only.kind(), TypeKind::Function { .. }) => self.ty(only),
            ref results => self.list("(", results.iter().copied(), ")", Self::ty),
        }
    }

    pub(super) fn dim(&mut self, dim: &Dim) {
        match dim {
            Some(value) => self.put(value),
            None => self.put('?'),
        }
    }

    fn shaped(
        &mut self,
        open: &str,
        shape: &Option<Vec<Dim>>,
        element: &Type,
        attributes: &[&Option<Attr>],
    ) {
        self.put(open);
        match shape {
            None => self.put("*x"),
            Some(shape) => self.separated("", shape, |text, extent| {
                text.list("", [extent], "x", Self::dim)
            }),
        }
        self.ty(element);
        for attribute in attributes.iter().copied().flatten() {
            self.list(", ", [attribute], "", Self::nested_attr);
        }
        self.put('>');
    }

    fn structure(&mut self, body: &StructType) {
        self.put("!llvm.struct<");
        if let Some(name) = &body.name {
            self.list("", [name.as_bytes()], ", ", Self::quoted);
        }
        match &body.fields {
            Some(fields) => self.list(
                if body.packed { "packed (" } else { "(" },
                fields,
                ")>",
                Self::ty,
            ),
            None => self.put("opaque>"),
        }
    }
}
