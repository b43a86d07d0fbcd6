//! The `stablehlo` dialect, with `chlo` above it and the dialects of its tests.
//!
//! A size may be unknown until run time. So the constraints on shapes are functions of extents that
//! may be `?`. The verifier applies them to an op's types, and the interpreter to its values.

mod attributes;
mod chlo;
mod convolution;
mod elements;
mod groups;
mod indexing;
mod ops;
mod products;
mod regions;
pub mod shapes;
mod syntax;
mod testing;

pub use self::attributes::{list, paddings, windows};
pub(super) use self::chlo::CHLO;
pub use self::convolution::Convolution;
pub use self::groups::{channel, replica_groups, source_target_pairs};
pub use self::indexing::Indexing;
pub use self::products::{Contraction, Ragged, RaggedRole};
pub(super) use self::syntax::upgrade;
pub(super) use self::testing::{CHECK, INTERPRETER};
use crate::schema::Enum;
use crate::syntax::Dialect;
use crate::syntax::Word::{self, Class, Hook, Text};
use crate::uniqued::Granularity;

/// The error says which constraint is broken, in words that follow the op's name.
pub type Checked<T> = Result<T, String>;

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "stablehlo",
    rows: &[
        ops::ELEMENTWISE,
        ops::MOVING,
        ops::NUMERICAL,
        ops::WITH_REGIONS,
        ops::COMMUNICATING,
    ],
    words: WORDS,
};

const DIRECTIONS: &str = "EQ NE GE GT LE LT";
const COMPARISONS: &str = "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED";
const PRECISIONS: &str = "DEFAULT HIGH HIGHEST";

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Class("quantized", "integer quantized per tensor", |ty| {
        ty.as_quantized().is_some_and(|quantized| quantized.granularity == Granularity::Tensor)
    }),
    Class("any_quantized", "quantized integer", |ty| ty.as_quantized().is_some()),
    Class("future", "future", |ty| ty.is_dialect("stablehlo.future")),
    Text("values", "ranked_tensor<any_int | index | float | complex | quantized>"),
    // Only some ops take a tensor that is quantized per axis.
    Text("any_values", "ranked_tensor<any_int | index | float | complex | any_quantized>"),
    Text("ints", "ranked_tensor<any_int>"),
    Text("indices", "ranked_tensor<any_int | index>"),
    Text("bools", "ranked_tensor<i1>"),
    Text("floats", "ranked_tensor<float | quantized>"),
    Text("inexact", "ranked_tensor<float | complex | quantized>"),
    Text("token", "!stablehlo.token"),
    Text("list", "array<i64>"),
    Word::Enum("direction", &Enum::attribute("stablehlo.comparison_direction", DIRECTIONS)),
    Word::Enum("comparison", &Enum::attribute("stablehlo.comparison_type", COMPARISONS)),
    Word::Enum("precision", &Enum::attribute("stablehlo.precision", PRECISIONS)),
    Word::Enum("chlo_direction", &Enum::attribute("chlo.comparison_direction", DIRECTIONS)),
    Word::Enum("chlo_comparison", &Enum::attribute("chlo.comparison_type", COMPARISONS)),
    Word::Enum("chlo_precision", &Enum::attribute("chlo.precision", PRECISIONS)),
    Word::Enum("fft", &Enum::attribute("stablehlo.fft_type", "FFT IFFT RFFT IRFFT")),
    Word::Enum("transposition", &Enum::attribute("stablehlo.transpose", "NO_TRANSPOSE TRANSPOSE ADJOINT")),
    Word::Enum("distribution", &Enum::attribute("stablehlo.rng_distribution", "UNIFORM NORMAL")),
    Word::Enum("generator", &Enum::attribute("stablehlo.rng_algorithm", "DEFAULT THREE_FRY PHILOX")),
    Text("groups", "replica_groups: any, channel_handle?: #stablehlo.channel_handle"),
    Text("transfer",
        "channel_handle: #stablehlo.channel_handle, is_host_transfer: i1 = false, source_target_pairs?: elements"),
    Text("convolving",
        "window_strides?: list, lhs_dilation?: list, rhs_dilation?: list, window_reversal?: array<i1>,
         dimension_numbers: #stablehlo.conv, feature_group_count: i64, batch_group_count: i64,
         precision_config?: [precision]"),
    Text("alike", "@attrs : @one_type"),
    Text("functional", "@attrs : @signature"),
    Hook("one_type", syntax::one_type),
    Hook("typed_value", syntax::typed_value),
    Hook("select_types", syntax::select_types),
    Hook("complex_type", syntax::complex_type),
    Hook("tuple_type", syntax::tuple_type),
    Hook("ranges", syntax::ranges),
    Hook("exponent_mantissa", syntax::exponent_mantissa),
    Hook("dot_dimensions", syntax::dot_dimensions),
    Hook("convolution_dimensions", syntax::convolution_dimensions),
    Hook("window", syntax::window),
    Hook("reduce", syntax::reduce),
    Hook("while", syntax::while_loop),
    Hook("regions", syntax::regions),
    Hook("tolerance", syntax::tolerance),
];
