//! The words that every dialect's rows can use.

use super::pieces;
use crate::schema::Schema;
use crate::syntax::Word::{self, Class, Derived, Hook, Text};
use crate::uniqued::TypeKind as Is;
use crate::uniqued::{IntegerSign, Type};

pub(in crate::syntax) const WORDS: &[Word] = &[
    Class("int", "signless integer", is_signless),
    Class("any_int", "integer", |ty| {
        matches!(ty.kind(), Is::Integer { .. })
    }),
    Class("float", "float", |ty| matches!(ty.kind(), Is::Float(_))),
    Class("complex", "complex", |ty| {
        matches!(ty.kind(), Is::Complex(_))
    }),
    Class("ptr", "LLVM pointer", Type::is_pointer),
    Class("function", "function type", |ty| {
        matches!(ty.kind(), Is::Function { .. })
    }),
    Class("vector", "vector", |ty| {
        matches!(ty.kind(), Is::Vector { .. })
    }),
    Class(
        "vector1d",
        "1-D vector",
        |ty| matches!(ty.kind(), Is::Vector { shape, .. } if shape.len() == 1),
    ),
    Class("tensor", "tensor", |ty| {
        matches!(ty.kind(), Is::Tensor { .. })
    }),
    Class("ranked_tensor", "ranked tensor", |ty| {
        matches!(ty.kind(), Is::Tensor { shape: Some(_), .. })
    }),
    Class("memref", "memref", |ty| {
        matches!(ty.kind(), Is::MemRef { .. })
    }),
    Class("ranked_memref", "ranked memref", |ty| {
        matches!(ty.kind(), Is::MemRef { shape: Some(_), .. })
    }),
    Class("shaped", "shaped type", |ty| {
        matches!(
            ty.kind(),
            Is::Vector { .. } | Is::Tensor { .. } | Is::MemRef { .. }
        )
    }),
    // The element type, or the type itself if it has no elements.
    Derived("element", |_, ty, _| Ok(ty.element().unwrap_or(ty).clone())),
    // `i1` in the same shape.
    Derived("bool", |make, ty, _| {
        let bit = make.integer_type(1);
        Ok(make.with_element(ty, bit))
    }),
    Text(
        "call_attributes",
        "arg_attrs?: [dictionary], res_attrs?: [dictionary]",
    ),
    Hook("attributes", pieces::keyword_attributes),
    Hook("properties", |parser, op, _| parser.optional_properties(op)),
    Hook("signature", pieces::signature),
    Hook("arrow", pieces::arrow),
    Hook("typed", |parser, op, names| {
        parser.typed_operands(op.group(names[0])).map(drop)
    }),
    Hook("edge", |parser, op, names| {
        parser.edge(op, names[0]).map(drop)
    }),
    Hook("mixed", pieces::mixed),
    Hook("affine", pieces::affine),
    Hook("either", pieces::either),
    Hook("type", pieces::short_type),
    Hook("function", pieces::function),
    Hook("arguments", pieces::arguments),
    Hook("body", pieces::body),
    Hook("visibility", pieces::visibility),
];

/// Whether the common hook `name` can take these arguments in a row that has this schema. The hooks
/// rely on it, and a row may be a user's.
pub(super) fn takes(name: &str, arguments: &[&str], schema: &Schema) -> bool {
    let is_group = |name: &str| schema.group_index(name).is_some();
    let is_operands = |name: &str| {
        let index = schema.group_index(name);
        index.is_some_and(|index| schema.holds_operands(index))
    };
    match (name, arguments) {
        ("signature", [inputs, results]) => is_group(inputs) && is_group(results),
        ("arrow", [group]) | ("type", [group, _]) => is_group(group),
        ("typed" | "edge", [group]) | ("mixed" | "affine", [group, _]) => is_operands(group),
        ("either", [_, _, _]) => true,
        ("arrow" | "type" | "typed" | "edge" | "mixed" | "affine" | "either", _) => false,
        _ => arguments.is_empty(),
    }
}

pub(crate) fn is_signless(ty: &Type) -> bool {
    matches!(
        ty.kind(),
        Is::Integer {
            sign: IntegerSign::Signless,
            ..
        }
    )
}
