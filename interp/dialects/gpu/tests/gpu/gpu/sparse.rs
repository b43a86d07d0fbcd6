//! Products of a warp whose A is sparse or scaled, and the transposition of a tile.

use super::{KEEP, kernel, list};
use crate::support::{assert_returns, assert_rule_twins};

/// Keeps the first sum of each lane: that of row `lane / 4`.
const FIRST_SUM: &str = "%sum = llvm.extractvalue %d[0] : !llvm.struct<(f32, f32, f32, f32)>
    %r = arith.fptosi %sum : f32 to i32";

/// Every stored entry of A is 1, and B has `2^(k % 4)` in row `k`. So the sum of a row tells which
/// two entries of its four chunks the metadata names. It is `$` in the second lane of each quad.
fn sparse_product(flags: &str) -> String {
    let body = format!(
        "%ones = arith.constant dense<1.0> : vector<2xf16>
        %low = arith.constant dense<[1.0, 2.0]> : vector<2xf16>
        %high = arith.constant dense<[4.0, 8.0]> : vector<2xf16>
        %zero = arith.constant 0.0 : f32
        %is_odd = arith.trunci %ti : i32 to i1
        %b = arith.select %is_odd, %high, %low : vector<2xf16>
        %in_quad = arith.andi %ti, %i3 : i32
        %is_selected = arith.cmpi eq, %in_quad, %i1 : i32
        %codes = arith.constant $ : i32
        %metadata = arith.select %is_selected, %codes, %i0 : i32
        %d = nvvm.mma.sp.sync A[%ones, %ones] B[%b, %b] C[%zero, %zero, %zero, %zero] // here
          sparseMetadata[%metadata] selector[%i1] {{{flags} shape = #nvvm.shape<m = 16, n = 8, k = 16>}}
          : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
        {FIRST_SUM}
        {KEEP}"
    );
    kernel(32, 1, "", &body)
}

#[test]
fn the_metadata_says_which_rows_of_b_a_sparse_factor_meets() {
    // The chunks of the first row keep the entries 0 and 1, 0 and 2, 1 and 3, and 2 and 3.
    let expected = list([(1 + 2) + (1 + 4) + (2 + 8) + (4 + 8)]);
    let twice_the_same = ("0x44444445", "no metadata");
    let text = sparse_product("");
    assert_rule_twins(&text, twice_the_same, ("0x4444ED84", &expected));
    assert_returns(&text.replace('$', "0x44444441"), "[12]");
    let descending = ("0x44444441", "no metadata");
    let ordered = sparse_product("orderedMetadata,");
    assert_rule_twins(&ordered, descending, ("0x44444444", "[12]"));
}

#[test]
fn each_factor_is_multiplied_by_the_byte_of_scales_that_is_selected() {
    // Every entry is 1 in e4m3, and the bytes of the scales are 1, 2, 4 and 8.
    let body = format!(
        "%ones = arith.constant 0x38383838 : i32
        %scales = arith.constant 0x8281807F : i32
        %zero = arith.constant 0.0 : f32
        %h0 = arith.constant 0 : i16
        %h1 = arith.constant 1 : i16
        %h3 = arith.constant 3 : i16
        %d = nvvm.mma.block_scale A[%ones, %ones, %ones, %ones] B[%ones, %ones] C[%zero, %zero, %zero, %zero]
          scaleA[%scales, %h1, %h0] scaleB[%scales, %h3, %h0]
          {{shape = #nvvm.shape<m = 16, n = 8, k = 32>, multiplicandAPtxType = #nvvm.mma_type<e4m3>,
           multiplicandBPtxType = #nvvm.mma_type<e4m3>, scaleVecSize = #nvvm.scale_vec_size<x1>,
           blockScaleFormat = #nvvm.block_scale_format<ue8m0>, kind = #nvvm.block_scale_kind<mxf8f6f4>}}
          : (i32, i32, f32) -> !llvm.struct<(f32, f32, f32, f32)>
        {FIRST_SUM}
        {KEEP}"
    );
    assert_returns(&kernel(32, 1, "", &body), &list([32 * 2 * 8]));
}

#[test]
fn a_tile_is_transposed_across_its_warp() {
    // The low half of each register has its lane's number, and the high half is 0.
    let body = format!(
        "%r = nvvm.movmatrix %ti {{shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>,
          eltType = #nvvm.ld_st_matrix_elt_type<b16>}} : i32
        {KEEP}"
    );
    let first_row = (0..4).map(|pair| (8 * pair + 4) << 16 | (8 * pair));
    assert_returns(&kernel(32, 5, "", &body), &list(first_row.chain([0])));
}
