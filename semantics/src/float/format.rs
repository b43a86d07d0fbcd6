//! The table of float formats.

/// Which encodings a format sets aside for infinities and NaNs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Specials {
    /// The greatest exponent: infinity with a zero fraction, and otherwise NaN.
    Ieee,
    /// No infinity. NaN has every exponent and fraction bit set.
    NanIsAllOnes,
    /// No infinity. NaN takes the place of negative zero.
    NanIsNegativeZero,
    /// Every encoding is a number.
    None,
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub width: u32,
    pub exponent_bits: u32,
    /// The bits of the significand below its leading one.
    pub fraction_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

macro_rules! formats {
    ($(
        $format:ident $name:literal:
        $width:literal, $exponent:literal, $fraction:literal, $bias:literal, $specials:ident;
    )*) => {
        /// A floating-point type of MLIR.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Format {
            $(#[doc = concat!("`", $name, "`")] $format,)*
        }

        impl Format {
            pub const ALL: &[Format] = &[$(Format::$format,)*];

            /// The type's keyword in MLIR.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Format::$format => $name,)*
                }
            }

            /// The format that an MLIR keyword names.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Format::$format),)*
                    _ => None,
                }
            }

            #[inline(always)]
            pub(super) const fn layout(self) -> Layout {
                match self {
                    $(Format::$format => Layout {
                        width: $width,
                        exponent_bits: $exponent,
                        fraction_bits: $fraction,
                        bias: $bias,
                        specials: Specials::$specials,
                    },)*
                }
            }
        }
    };
}

// Width, exponent bits, fraction bits, bias, special encodings.
formats! {
    F16 "f16": 16, 5, 10, 15, Ieee;
    BF16 "bf16": 16, 8, 7, 127, Ieee;
    F32 "f32": 32, 8, 23, 127, Ieee;
    F64 "f64": 64, 11, 52, 1023, Ieee;
    F80 "f80": 80, 15, 63, 16383, Ieee;
    F128 "f128": 128, 15, 112, 16383, Ieee;
    TF32 "tf32": 19, 8, 10, 127, Ieee;
    F8E5M2 "f8E5M2": 8, 5, 2, 15, Ieee;
    F8E4M3 "f8E4M3": 8, 4, 3, 7, Ieee;
    F8E3M4 "f8E3M4": 8, 3, 4, 3, Ieee;
    F8E4M3FN "f8E4M3FN": 8, 4, 3, 7, NanIsAllOnes;
    F8E5M2FNUZ "f8E5M2FNUZ": 8, 5, 2, 16, NanIsNegativeZero;
    F8E4M3FNUZ "f8E4M3FNUZ": 8, 4, 3, 8, NanIsNegativeZero;
    F8E4M3B11FNUZ "f8E4M3B11FNUZ": 8, 4, 3, 11, NanIsNegativeZero;
    F8E8M0FNU "f8E8M0FNU": 8, 8, 0, 127, NanIsAllOnes;
    F6E2M3FN "f6E2M3FN": 6, 2, 3, 1, None;
    F6E3M2FN "f6E3M2FN": 6, 3, 2, 3, None;
    F4E2M1FN "f4E2M1FN": 4, 2, 1, 1, None;
}

impl Format {
    #[inline(always)]
    pub const fn width(self) -> u32 {
        self.layout().width
    }

    /// The bits of the significand, its leading one included.
    #[inline(always)]
    pub const fn precision(self) -> u32 {
        self.layout().fraction_bits + 1
    }

    /// Whether the exponent field is all there is: `f8E8M0FNU` has no sign, no zero and no
    /// subnormals.
    #[inline(always)]
    pub(super) const fn is_scale(self) -> bool {
        matches!(self, Self::F8E8M0FNU)
    }

    /// The sign bit, or 0 if the format has none.
    #[inline(always)]
    pub(super) const fn sign_bit(self) -> u128 {
        if self.is_scale() {
            0
        } else {
            1 << (self.width() - 1)
        }
    }

    /// The exponent of the least normal number.
    #[inline(always)]
    pub(super) const fn min_exponent(self) -> i32 {
        (if self.is_scale() { 0 } else { 1 }) - self.layout().bias
    }
}
