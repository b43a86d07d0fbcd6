//! DXSA, the dialect of Direct3D shader bytecode. Its operands are registers, which an op holds in
//! the attribute `operands`; [`operands`] reads them.

mod declarations;
mod instructions;
mod operand;
mod syntax;
mod verify;

pub use self::operand::{Index, Operand, operands};
use crate::schema::Enum;
use crate::syntax::Dialect;
use crate::syntax::Word::{self, Enum as Cases, Hook, Text};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "dxsa",
    rows: &[declarations::ROWS, instructions::ROWS],
    words: WORDS,
};

/// One branch of the dialect has the prefix `dxbc`.
pub(super) fn current_name(spelling: &str) -> &str {
    let mut names = super::known_ops_of(DIALECT.name);
    names
        .find(|name| name.strip_prefix("dxsa") == spelling.strip_prefix("dxbc"))
        .unwrap_or(spelling)
}

macro_rules! cases {
    ($name:literal, $cases:literal $(, $flags:ident)?) => {
        Cases($name, &Enum::attribute(concat!("dxsa.", $name), $cases)$(.$flags())?)
    };
}

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Hook("registers", syntax::registers),
    Hook("declared", syntax::declared),
    Hook("mask", syntax::precise_mask),
    Hook("words", syntax::words),
    Hook("tokens", syntax::tokens),
    Hook("floats", syntax::floats),
    Text("register_list", "operands?: [dictionary]"),
    Text("precise", "(? precise @mask )?"),
    Text("offsets", "(? , < u = #u , v = #v , w = #w > )?"),
    Text("range", "id: i32, lbound?: i32, ubound?: i32, space?: i32"),
    Text(
        "bounds",
        "(? , lbound = #lbound , ubound = #ubound , space = #space )?",
    ),
    Text(
        "component_types",
        "x: component_type, y: component_type, z: component_type, w: component_type",
    ),
    Text("components", "< x = #x , y = #y , z = #z , w = #w >"),
    Text("flags", "(? , < flags = #flags > )?"),
    cases!(
        "stage",
        "pixel_shader vertex_shader geometry_shader hull_shader domain_shader compute_shader mesh_shader \
         amplification_shader"
    ),
    cases!("component_type", "unorm snorm sint uint float"),
    cases!(
        "dimension",
        "buffer texture1d texture1darray texture2d texture2darray texture3d texturecube texturecubearray texture2dms \
         texture2dmsarray"
    ),
    cases!(
        "uav_flags",
        "none=0 globallyCoherent=1 rasterizerOrdered=2 hasOrderPreservingCounter=4",
        flags
    ),
    cases!(
        "sync_flags",
        "none=0 uav_global=1 uav_group=2 tgsm=4 threads=8",
        flags
    ),
    cases!(
        "global_flags",
        "none=0 refactoringAllowed=1 enableDoublePrecisionFloatOps=2 forceEarlyDepthStencil=4 \
         enableRawAndStructuredBuffers=8 skipOptimization=16 enableMinimumPrecision=32 enableDoubleExtensions=64 \
         enableShaderExtensions=128 allResourcesBound=256",
        flags
    ),
    cases!("access_pattern", "immediateIndexed dynamicIndexed"),
    cases!("sampler_mode", "default comparison mono"),
    cases!(
        "interpolation",
        "constant linear linearCentroid linearSample linearNoPerspective linearNoPerspectiveCentroid \
         linearNoPerspectiveSample"
    ),
    cases!(
        "system_value",
        "position clipDistance cullDistance renderTargetArrayIndex viewportArrayIndex vertexID primitiveID instanceID \
         isFrontFace sampleIndex barycentrics shadingRate cullPrimitive finalQuadUeq0EdgeTessFactor \
         finalQuadVeq0EdgeTessFactor finalQuadUeq1EdgeTessFactor finalQuadVeq1EdgeTessFactor \
         finalQuadUInsideTessFactor finalQuadVInsideTessFactor finalTriUeq0EdgeTessFactor finalTriVeq0EdgeTessFactor \
         finalTriWeq0EdgeTessFactor finalTriInsideTessFactor finalLineDetailTessFactor finalLineDensityTessFactor"
    ),
    cases!(
        "primitive",
        "point line triangle line_adj triangle_adj patch1 patch2 patch3 patch4 patch5 patch6 patch7 patch8 patch9 \
         patch10 patch11 patch12 patch13 patch14 patch15 patch16 patch17 patch18 patch19 patch20 patch21 patch22 \
         patch23 patch24 patch25 patch26 patch27 patch28 patch29 patch30 patch31 patch32"
    ),
    cases!("topology", "pointlist linestrip trianglestrip"),
    cases!("domain", "domain_isoline domain_tri domain_quad"),
    cases!(
        "partitioning",
        "partitioning_integer partitioning_pow2 partitioning_fractional_odd partitioning_fractional_even"
    ),
    cases!(
        "output_primitive",
        "output_point output_line output_triangle_cw output_triangle_ccw"
    ),
];
