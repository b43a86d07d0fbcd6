//! Where x86-64 code from LLVM 22.1.8 does not do what LangRef says. A mismatch there is counted,
//! and is no failure.

use dashu_int::ops::BitTest;
use mliri_semantics::float::{self, Classes, Format};
use mliri_semantics::{Number, Signedness};

use crate::kernel::{Kernel, width};

/// What LLVM gets wrong about this kernel on this input, if anything.
pub fn departure(kernel: &Kernel, input: &[Number]) -> Option<&'static str> {
    let name = kernel.label.split(' ').next()?.trim_start_matches("intr.");
    let types = kernel.input_types();
    let classes = types
        .iter()
        .zip(input)
        .filter_map(|(ty, number)| float::classify(ty.float_format()?, number));
    let count = |wanted: Classes| {
        classes
            .clone()
            .filter(|class| class.intersects(wanted))
            .count()
    };
    match name {
        "minnum" | "maxnum" | "vector.reduce.fmin" | "vector.reduce.fmax"
            if count(Classes::ZERO) > 1 =>
        {
            Some("`minnum` and `maxnum` do not order the zeros")
        }
        "sitofp" | "uitofp" if input[0].width() > 128 => {
            let signedness = if name == "sitofp" {
                Signedness::Signed
            } else {
                Signedness::Unsigned
            };
            let bits = input[0].to_integer(signedness)?.bit_len() as u64;
            let overflows = bits >= 128 && width(&kernel.result) <= 32;
            let has_top_bit = name == "uitofp" && bits == input[0].width().into();
            (overflows || has_top_bit)
                .then_some("a huge integer of over 128 bits converts to the wrong float")
        }
        "experimental.vector.extract.last.active"
            if kernel.parameters[0].to_string() == "vector<16xi8>" =>
        {
            Some("`extract.last.active` of 16 bytes keeps only the lowest bit of the lane's number")
        }
        "fma" if types[0].float_format() == Some(Format::BF16) => {
            Some("`fma` of `bf16` rounds twice, through `f32`")
        }
        "frexp" if kernel.parameters[0].to_string() == "vector<2xf64>" => {
            Some("`frexp` of two `f64` lanes gives a wrong exponent")
        }
        _ => None,
    }
}
