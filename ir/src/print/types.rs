//! Types.

use super::Text;
use crate::uniqued::{Attr, Dim, IntegerSign, StructType, Type, TypeKind};

impl Text {
    pub(super) fn ty(&mut self, ty: &Type) {
        self.shared(ty, "!type", |aliases| &mut aliases.types, Self::spell_type);
    }

    fn spell_type(&mut self, ty: &Type) {
        match ty.kind() {
            TypeKind::Integer { width, sign } => {
                let prefix = match sign {
                    IntegerSign::Signless => "i",
                    IntegerSign::Signed => "si",
                    IntegerSign::Unsigned => "ui",
                };
                self.put(format_args!("{prefix}{width}"));
            }
            TypeKind::Index => self.put("index"),
            TypeKind::Float(format) => self.put(format.name()),
            TypeKind::None => self.put("none"),
            TypeKind::Complex(part) => self.between("complex<", part, ">", Self::ty),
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
                self.ty(element);
                self.put(">");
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
                self.between(&format!("!llvm.array<{len} x "), element, ">", Self::ty)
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
            TypeKind::Quantized(quantized) => self.quantized(quantized),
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
                text.dim(extent);
                text.put("x")
            }),
        }
        self.ty(element);
        for attribute in attributes.iter().copied().flatten() {
            self.put(", ");
            self.nested_attr(attribute);
        }
        self.put('>');
    }

    fn structure(&mut self, body: &StructType) {
        self.put("!llvm.struct<");
        if let Some(name) = &body.name {
            self.quoted(name.as_bytes());
            self.put(", ");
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
