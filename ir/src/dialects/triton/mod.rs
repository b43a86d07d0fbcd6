//! The dialects of Triton 3.6 to 3.9: `tt`, `ttg`, `ttng`, `nvg` and `gluon`. Layouts are read as
//! any dialect's attributes are.

mod blackwell;
mod gpu;
mod syntax;
mod tt;
pub(super) mod upgrade;
mod verify;

use crate::schema::Enum;
use crate::syntax::{Dialect, Word};
use crate::uniqued::{Type, TypeKind};

pub(super) const TT: Dialect<'_> = Dialect {
    name: "tt",
    rows: &[tt::ROWS],
    words: WORDS,
};
pub(super) const TTG: Dialect<'_> = Dialect {
    name: "ttg",
    rows: &[gpu::TTG],
    words: WORDS,
};
pub(super) const TTNG: Dialect<'_> = Dialect {
    name: "ttng",
    rows: &[gpu::TTNG, blackwell::TTNG],
    words: WORDS,
};
pub(super) const NVG: Dialect<'_> = Dialect {
    name: "nvg",
    rows: &[gpu::NVG, blackwell::NVG],
    words: WORDS,
};
pub(super) const GLUON: Dialect<'_> = Dialect {
    name: "gluon",
    rows: &[gpu::GLUON],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Word::Enum("cache_modifier", &Enum::integer(32, "none=1 ca cg wb cs wt cv")),
    Word::Enum("eviction_policy", &Enum::integer(32, "evict_normal=1 evict_first evict_last")),
    Word::Enum("semantic", &Enum::integer(32, "relaxed=1 acquire release acq_rel")),
    Word::Enum("sync_scope", &Enum::integer(32, "gpu=1 cta sys")),
    Word::Enum("padding_option", &Enum::integer(32, "zero=1 nan")),
    Word::Enum("rmw", &Enum::integer(32, "and=1 or xor add fadd max min umax umin exch")),
    Word::Enum("reduce_kind", &Enum::integer(32, "add=1 min max inc dec and or xor")),
    Word::Enum("program_axis", &Enum::integer(32, "x y z")),
    Word::Enum("rounding_mode", &Enum::integer(32, "rtz rtne")),
    Word::Enum("nan_rule", &Enum::integer(32, "none all=65535")),
    Word::Enum("precision", &Enum::integer(32, "tf32 tf32x3 ieee bf16x3 bf16x6")),
    Word::Enum("scaled_type", &Enum::integer(32, "e4m3 e5m2 e2m3 e3m2 e2m1 bf16 fp16")),
    Word::Enum("entry", &Enum::integer(32, "s8 s32 e4m3 e5m2 f16 bf16 tf32 f32")),
    Word::Enum("major", &Enum::integer(32, "row col")),
    Word::Enum("spaces", &Enum::integer(32, "none local global_read global_write=4 tensor_read=8 tensor_write=16 all=31").flags()),
    Word::Enum("packed_kind", &Enum::integer(32, "add sub mul fma min max")),
    Word::Enum("tensor_wait", &Enum::integer(32, "load store")),
    Word::Class("tile", "tensor of static shape", is_tile),
    Word::Class("pointer", "pointer to a scalar", |ty| ty.pointee().is_some_and(is_scalar)),
    Word::Class("block_pointer", "pointer to a tensor", |ty| ty.pointee().is_some_and(is_tile)),
    Word::Class("descriptor", "tensor descriptor", |ty| ty.descriptor_block().is_some_and(is_tile)),
    Word::Class("memdesc", "memory descriptor", |ty| ty.memdesc_tile().as_ref().is_some_and(is_tile)),
    Word::Text("scalar", "int | float | pointer"),
    Word::Text("data", "scalar | tile<scalar>"),
    Word::Text("ints", "int | tile<int>"),
    Word::Text("floats", "float | tile<float>"),
    Word::Text("bools", "i1 | tile<i1>"),
    Word::Text("pointers", "pointer | tile<pointer>"),
    Word::Text("token", "!ttg.async.token"),
    Word::Text("caching", "cache: cache_modifier = none, evict: eviction_policy = evict_normal, cachePolicy?: any"),
    Word::Text("product", "inputPrecision: precision = ieee, maxNumImpreciseAcc: i32 = 0"),
    Word::Text("hint", "(? cacheModifier = #cache | evictionPolicy = #evict )?"),
    Word::Text("hints", "@hint @hint @attrs"),
    Word::Text("cast", "%src @attrs : !src -> !result"),
    Word::Derived("pointee", |make, ty, _| Ok(syntax::pointee(make, ty))),
    Word::Derived("mask", |make, ty, _| {
        let loaded = syntax::pointee(make, ty);
        let bit = make.integer_type(1);
        Ok(make.with_element(&loaded, bit))
    }),
    Word::Hook("ordered", blackwell::ordered),
    Word::Hook("loaded", blackwell::loaded),
    Word::Hook("commits", blackwell::commits),
    Word::Hook("lists", syntax::lists),
    Word::Hook("base_type", syntax::base_type),
    Word::Hook("partitions", syntax::partitions),
];

fn is_scalar(ty: &Type) -> bool {
    ty.bit_width()
        .is_some_and(|width| (1..=64).contains(&width))
        || ty.pointee().is_some()
}

/// Triton allows 2^20 elements, but nothing here depends on that beyond products that fit.
fn is_tile(ty: &Type) -> bool {
    let count = |shape: Vec<u64>| shape.into_iter().try_fold(1, u64::checked_mul);
    matches!(ty.kind(), TypeKind::Tensor { element, .. } if is_scalar(element))
        && ty
            .static_shape()
            .and_then(count)
            .is_some_and(|count| (1..=1 << 24).contains(&count))
}

impl Type {
    /// The tensor that one access through a `!tt.tensordesc`, or one for im2col, moves.
    pub fn descriptor_block(&self) -> Option<&Type> {
        let block = self.first_parameter("tt.tensordesc");
        let block = block.or_else(|| self.first_parameter("ttng.tensordesc_im2col"));
        block?.as_type()
    }

    /// The shape and the element type of a `!ttg.memdesc`, as a tensor type.
    pub fn memdesc_tile(&self) -> Option<Type> {
        crate::syntax::parse_type(&format!("tensor<{}>", self.first_parameter("ttg.memdesc")?)).ok()
    }
}
