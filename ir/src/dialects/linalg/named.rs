//! The named ops: each is a loop nest and a body, and nothing else.
//!
//! **A nest** is `loops: operand, operand, …`, with a letter for each loop, outermost first, and
//! for each operand the loops that index it. A loop in upper case runs over a window: where there
//! is an `H`, the first operand's `h` stands for `h * stride + H * dilation`. An empty nest has a
//! loop for each dimension of the output, and indexes alike every operand that is not a scalar.
//!
//! **A body** is in reverse Polish notation: see [`super::body`].

use crate::syntax::{Row, row};

pub(super) struct Named {
    pub name: &'static str,
    signature: &'static str,
    pub nest: &'static str,
    pub body: &'static str,
}

macro_rules! signature {
    ($attributes:literal) => {
        concat!(
            "(inputs*, inits*: buffer) {",
            $attributes,
            "} -> (outputs*: ranked_tensor) &body:1 ends(linalg.yield)"
        )
    };
}

const PLAIN: &str = signature!("");
const CASTING: &str = signature!("..cast");
const WINDOWED: &str = signature!("strides?: elements, dilations?: elements");
const REMAPPED: &str = signature!("indexing_maps: [affine_map], ..cast");
const ELEMENTWISE: &str = signature!("indexing_maps: [affine_map], kind: elementwise_kind");
const ANY_UNARY: &str = signature!("fun: unary_fn := exp, ..cast");
const ANY_BINARY: &str = signature!("fun: binary_fn := add, ..cast");

const MULTIPLY_ADD: &str = "out 0 cast 1 cast mul add";
const QUANTIZED: &str = "out 0 cast 2 cast sub 1 cast 3 cast sub mul add";
const SUM: &str = "out 0 cast add";
const MAX: &str = "out 0 cast max_signed";
const MIN: &str = "out 0 cast min_signed";
const MAX_UNSIGNED: &str = "out 0 cast_unsigned max_unsigned";
const MIN_UNSIGNED: &str = "out 0 cast_unsigned min_unsigned";
/// Two steps of a linear congruential generator, scaled to the range between the first two
/// operands.
const RANDOM: &str = "=2147483647 f64
    index1 i32 index0 i32 2 add =1103515245 i32 mul =12345 i32 add
    add =1103515245 i32 mul =12345 i32 add f64 add
    1 0 sub =2.3283063999999999E-10 mul mul 0 add cast";

const fn op(
    name: &'static str,
    signature: &'static str,
    nest: &'static str,
    body: &'static str,
) -> Named {
    Named {
        name,
        signature,
        nest,
        body,
    }
}

#[rustfmt::skip]
const NAMED: &[Named] = &[
    op("linalg.copy", CASTING, "", "0 cast"),
    op("linalg.fill", PLAIN, "", "0 cast"),
    op("linalg.fill_rng_2d", PLAIN, "mn: , , , mn", RANDOM),
    op("linalg.abs", PLAIN, "", "0 abs"),
    op("linalg.ceil", PLAIN, "", "0 ceil"),
    op("linalg.erf", PLAIN, "", "0 erf"),
    op("linalg.exp", PLAIN, "", "0 exp"),
    op("linalg.floor", PLAIN, "", "0 floor"),
    op("linalg.log", PLAIN, "", "0 log"),
    op("linalg.negf", PLAIN, "", "0 negf"),
    op("linalg.reciprocal", PLAIN, "", "0 reciprocal"),
    op("linalg.round", PLAIN, "", "0 round"),
    op("linalg.rsqrt", PLAIN, "", "0 rsqrt"),
    op("linalg.sqrt", PLAIN, "", "0 sqrt"),
    op("linalg.square", PLAIN, "", "0 square"),
    op("linalg.tanh", PLAIN, "", "0 tanh"),
    op("linalg.add", PLAIN, "", "0 1 add"),
    op("linalg.sub", PLAIN, "", "0 1 sub"),
    op("linalg.mul", PLAIN, "", "0 1 mul"),
    op("linalg.div", PLAIN, "", "0 1 div"),
    op("linalg.div_unsigned", PLAIN, "", "0 1 div_unsigned"),
    op("linalg.max", PLAIN, "", "0 1 max_signed"),
    op("linalg.min", PLAIN, "", "0 1 min_signed"),
    op("linalg.powf", PLAIN, "", "0 1 powf"),
    op("linalg.select", PLAIN, "", "0 1 2 select"),
    op("linalg.elementwise", ELEMENTWISE, "", "inputs #kind"),

    op("linalg.contract", REMAPPED, "", MULTIPLY_ADD),
    op("linalg.scaled_contract", REMAPPED, "", "out 0 1 scale 2 3 scale mul add"),
    op("linalg.dot", PLAIN, "k: k, k, ", MULTIPLY_ADD),
    op("linalg.matvec", PLAIN, "mk: mk, k, m", MULTIPLY_ADD),
    op("linalg.vecmat", PLAIN, "nk: k, kn, n", MULTIPLY_ADD),
    op("linalg.matmul", REMAPPED, "mnk: mk, kn, mn", MULTIPLY_ADD),
    op("linalg.mmt4d", PLAIN, "mnkijl: mkil, nkjl, mnij", MULTIPLY_ADD),
    op("linalg.batch_matvec", PLAIN, "bmk: bmk, bk, bm", MULTIPLY_ADD),
    op("linalg.batch_vecmat", PLAIN, "bnk: bk, bkn, bn", MULTIPLY_ADD),
    op("linalg.batch_matmul", REMAPPED, "bmnk: bmk, bkn, bmn", MULTIPLY_ADD),
    op("linalg.batch_mmt4d", PLAIN, "bmnkijl: bmkil, bnkjl, bmnij", MULTIPLY_ADD),
    op("linalg.batch_reduce_matmul", REMAPPED, "bmnk: bmk, bkn, mn", MULTIPLY_ADD),
    op("linalg.quantized_matmul", PLAIN, "mnk: mk, kn, , , mn", QUANTIZED),
    op("linalg.quantized_batch_matmul", PLAIN, "bmnk: bmk, bkn, , , bmn", QUANTIZED),

    op("linalg.conv_1d", PLAIN, "wW: w, W, w", MULTIPLY_ADD),
    op("linalg.conv_2d", PLAIN, "hwHW: hw, HW, hw", MULTIPLY_ADD),
    op("linalg.conv_3d", PLAIN, "dhwDHW: dhw, DHW, dhw", MULTIPLY_ADD),
    op("linalg.conv_1d_ncw_fcw", WINDOWED, "nfwcW: ncw, fcW, nfw", MULTIPLY_ADD),
    op("linalg.conv_1d_nwc_wcf", WINDOWED, "nwfWc: nwc, Wcf, nwf", MULTIPLY_ADD),
    op("linalg.conv_2d_nchw_fchw", WINDOWED, "nfhwcHW: nchw, fcHW, nfhw", MULTIPLY_ADD),
    op("linalg.conv_2d_nchw_fchw_q", WINDOWED, "nfhwcHW: nchw, fcHW, , , nfhw", QUANTIZED),
    op("linalg.conv_2d_ngchw_fgchw", WINDOWED, "ngfhwcHW: ngchw, fgcHW, ngfhw", MULTIPLY_ADD),
    op("linalg.conv_2d_ngchw_gfchw", WINDOWED, "ngfhwcHW: ngchw, gfcHW, ngfhw", MULTIPLY_ADD),
    op("linalg.conv_2d_ngchw_gfchw_q", WINDOWED, "ngfhwcHW: ngchw, gfcHW, , , ngfhw", QUANTIZED),
    op("linalg.conv_2d_nhwc_fhwc", WINDOWED, "nhwfHWc: nhwc, fHWc, nhwf", MULTIPLY_ADD),
    op("linalg.conv_2d_nhwc_fhwc_q", WINDOWED, "nhwfHWc: nhwc, fHWc, , , nhwf", QUANTIZED),
    op("linalg.conv_2d_nhwc_hwcf", WINDOWED, "nhwfHWc: nhwc, HWcf, nhwf", MULTIPLY_ADD),
    op("linalg.conv_2d_nhwc_hwcf_q", WINDOWED, "nhwfHWc: nhwc, HWcf, , , nhwf", QUANTIZED),
    op("linalg.conv_2d_nhwgc_gfhwc", WINDOWED, "nhwgfHWc: nhwgc, gfHWc, nhwgf", MULTIPLY_ADD),
    op("linalg.conv_2d_nhwgc_gfhwc_q", WINDOWED, "nhwgfHWc: nhwgc, gfHWc, , , nhwgf", QUANTIZED),
    op("linalg.conv_3d_ncdhw_fcdhw", WINDOWED, "nfdhwcDHW: ncdhw, fcDHW, nfdhw", MULTIPLY_ADD),
    op("linalg.conv_3d_ndhwc_dhwcf", WINDOWED, "ndhwfDHWc: ndhwc, DHWcf, ndhwf", MULTIPLY_ADD),
    op("linalg.conv_3d_ndhwc_dhwcf_q", WINDOWED, "ndhwfDHWc: ndhwc, DHWcf, , , ndhwf", QUANTIZED),
    op("linalg.depthwise_conv_1d_ncw_cw", WINDOWED, "nwcW: ncw, cW, ncw", MULTIPLY_ADD),
    op("linalg.depthwise_conv_1d_nwc_wc", WINDOWED, "nwcW: nwc, Wc, nwc", MULTIPLY_ADD),
    op("linalg.depthwise_conv_1d_nwc_wcm", WINDOWED, "nwcmW: nwc, Wcm, nwcm", MULTIPLY_ADD),
    op("linalg.depthwise_conv_2d_nchw_chw", WINDOWED, "nhwcHW: nchw, cHW, nchw", MULTIPLY_ADD),
    op("linalg.depthwise_conv_2d_nhwc_hwc", WINDOWED, "nhwcHW: nhwc, HWc, nhwc", MULTIPLY_ADD),
    op("linalg.depthwise_conv_2d_nhwc_hwc_q", WINDOWED, "nhwcHW: nhwc, HWc, , , nhwc", QUANTIZED),
    op("linalg.depthwise_conv_2d_nhwc_hwcm", WINDOWED, "nhwcmHW: nhwc, HWcm, nhwcm", MULTIPLY_ADD),
    op("linalg.depthwise_conv_2d_nhwc_hwcm_q", WINDOWED, "nhwcmHW: nhwc, HWcm, , , nhwcm", QUANTIZED),
    op("linalg.depthwise_conv_3d_ncdhw_cdhw", WINDOWED, "ndhwDHWc: ncdhw, cDHW, ncdhw", MULTIPLY_ADD),
    op("linalg.depthwise_conv_3d_ndhwc_dhwc", WINDOWED, "ndhwDHWc: ndhwc, DHWc, ndhwc", MULTIPLY_ADD),
    op("linalg.depthwise_conv_3d_ndhwc_dhwcm", WINDOWED, "ndhwmDHWc: ndhwc, DHWcm, ndhwcm", MULTIPLY_ADD),

    op("linalg.pooling_ncw_max", WINDOWED, "ncwW: ncw, W, ncw", MAX),
    op("linalg.pooling_ncw_sum", WINDOWED, "ncwW: ncw, W, ncw", SUM),
    op("linalg.pooling_nwc_max", WINDOWED, "nwcW: nwc, W, nwc", MAX),
    op("linalg.pooling_nwc_max_unsigned", WINDOWED, "nwcW: nwc, W, nwc", MAX_UNSIGNED),
    op("linalg.pooling_nwc_min", WINDOWED, "nwcW: nwc, W, nwc", MIN),
    op("linalg.pooling_nwc_min_unsigned", WINDOWED, "nwcW: nwc, W, nwc", MIN_UNSIGNED),
    op("linalg.pooling_nwc_sum", WINDOWED, "nwcW: nwc, W, nwc", SUM),
    op("linalg.pooling_nchw_max", WINDOWED, "nchwHW: nchw, HW, nchw", MAX),
    op("linalg.pooling_nchw_sum", WINDOWED, "nchwHW: nchw, HW, nchw", SUM),
    op("linalg.pooling_nhwc_max", WINDOWED, "nhwcHW: nhwc, HW, nhwc", MAX),
    op("linalg.pooling_nhwc_max_unsigned", WINDOWED, "nhwcHW: nhwc, HW, nhwc", MAX_UNSIGNED),
    op("linalg.pooling_nhwc_min", WINDOWED, "nhwcHW: nhwc, HW, nhwc", MIN),
    op("linalg.pooling_nhwc_min_unsigned", WINDOWED, "nhwcHW: nhwc, HW, nhwc", MIN_UNSIGNED),
    op("linalg.pooling_nhwc_sum", WINDOWED, "nhwcHW: nhwc, HW, nhwc", SUM),
    op("linalg.pooling_ndhwc_max", WINDOWED, "ndhwcDHW: ndhwc, DHW, ndhwc", MAX),
    op("linalg.pooling_ndhwc_min", WINDOWED, "ndhwcDHW: ndhwc, DHW, ndhwc", MIN),
    op("linalg.pooling_ndhwc_sum", WINDOWED, "ndhwcDHW: ndhwc, DHW, ndhwc", SUM),

    // MLIR 22 no longer has these.
    op("linalg.elemwise_unary", ANY_UNARY, "", "0 cast #fun"),
    op("linalg.elemwise_binary", ANY_BINARY, "", "0 cast 1 cast #fun"),
    op("linalg.matmul_transpose_a", CASTING, "mnk: km, kn, mn", MULTIPLY_ADD),
    op("linalg.matmul_transpose_b", CASTING, "mnk: mk, nk, mn", MULTIPLY_ADD),
    op("linalg.batch_matmul_transpose_a", PLAIN, "bmnk: bkm, bkn, bmn", MULTIPLY_ADD),
    op("linalg.batch_matmul_transpose_b", PLAIN, "bmnk: bmk, bnk, bmn", MULTIPLY_ADD),
];

pub(super) const ROWS: [Row; NAMED.len()] = {
    let mut rows = [const { row("", "", "") }; NAMED.len()];
    let mut index = 0;
    while index < rows.len() {
        let Named {
            name, signature, ..
        } = NAMED[index];
        rows[index] = row(name, signature, "@named").verify(&[super::verify::structured]);
        index += 1;
    }
    rows
};

impl Named {
    pub fn find(name: &str) -> Option<&'static Self> {
        NAMED.iter().find(|named| named.name == name)
    }

    /// Whether the nest is only the default of the attribute `indexing_maps`.
    pub fn has_own_maps(&self) -> bool {
        [REMAPPED, ELEMENTWISE].contains(&self.signature)
    }

    pub fn has_window_steps(&self) -> bool {
        self.signature == WINDOWED
    }
}
