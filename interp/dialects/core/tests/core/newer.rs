//! The ops and attributes that came after MLIR 22.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_stops};

/// A `@main` whose body ends by defining `%r`.
fn main(ty: &str, body: &str) -> String {
    format!(
        "func.func @main() -> {ty} {{
          %one = arith.constant 1.0 : f32
          %tiny = arith.constant 1.0e-40 : f32
          %nan = arith.constant 0x7FC00000 : f32
          %minus = arith.constant -1 : i8
          {body}
          return %r : {ty}
        }}"
    )
}

/// The body ends by defining the `f32` `%f`, which has these bits.
#[track_caller]
fn assert_bits(body: &str, bits: u32) {
    let body = format!("{body}\n%r = arith.bitcast %f : f32 to i32");
    assert_returns(&main("i32", &body), &(bits as i32).to_string());
}

#[test]
fn arithmetic_rounds_as_its_op_says() {
    assert_bits("%f = arith.addf %one, %tiny : f32", 0x3F80_0000);
    assert_bits("%f = arith.addf %one, %tiny upward : f32", 0x3F80_0001);
    assert_bits("%f = arith.subf %one, %tiny toward_zero : f32", 0x3F7F_FFFF);
    assert_bits("%f = math.fma %one, %one, %tiny upward : f32", 0x3F80_0001);
}

#[test]
fn a_flushed_number_keeps_its_sign() {
    assert_bits(
        "%n = arith.negf %tiny : f32\n%f = arith.flush_denormals %n : f32",
        0x8000_0000,
    );
    assert_bits("%f = arith.flush_denormals %one : f32", 0x3F80_0000);
}

#[test]
fn the_number_extrema_skip_a_nan() {
    assert_bits("%f = arith.maximumnumf %nan, %one : f32", 0x3F80_0000);
    let reduced = "%v = vector.from_elements %one, %nan : vector<2xf32>
        %f = vector.reduction <minimumnumf>, %v : vector<2xf32> into f32";
    assert_bits(reduced, 0x3F80_0000);
}

#[test]
fn a_conversion_may_keep_the_width() {
    let body = "%h = arith.constant 1.001 : f16
        %b = arith.convertf %h upward : f16 to bf16
        %f = arith.extf %b : bf16 to f32";
    assert_bits(body, 0x3F81_0000);
}

#[test]
fn a_negative_operand_of_nneg_gives_poison() {
    assert_returns(&main("i16", "%r = arith.extui %minus : i8 to i16"), "255");
    assert_returns(
        &main("i16", "%r = arith.extui %minus nneg : i8 to i16"),
        "poison",
    );
    assert_returns(
        &main("index", "%r = arith.index_castui %minus nneg : i8 to index"),
        "poison",
    );
    let narrowed =
        "%i = arith.constant -256 : index\n%r = arith.index_castui %i nneg : index to i8";
    assert_returns(&main("i8", narrowed), "poison");
    assert_returns(
        &main("f32", "%r = arith.uitofp %minus nneg : i8 to f32"),
        "poison",
    );
}

#[test]
fn a_subtraction_borrows() {
    let body = "%z = arith.constant 0 : i8\n%d, %r = arith.subui_extended %z, %minus : i8, i1";
    assert_returns(&main("i1", body), "1");
    assert_returns(&main("i1", &body.replace("%z, %minus", "%minus, %z")), "0");
}

#[test]
fn an_affine_access_has_the_alignment_that_it_promises() {
    let body = "%m = memref.alloca() alignment = 16 : memref<8xi8>
        affine.store %minus, %m[4] : memref<8xi8>
        %r = affine.load %m[4] {alignment = 8} : memref<8xi8> // here";
    assert_stops(&main("i8", body), Reason::Undefined(Ub::Misaligned));
    assert_returns(&main("i8", &body.replace("= 8}", "= 4}")), "-1");
}

#[test]
fn a_function_that_cannot_be_read_is_unsupported_only_if_it_is_called() {
    let mine =
        "func.func @mine(%a: i8) -> i8 { %r = acme.twice %a : i8 // here\nreturn %r : i8 }\n";
    assert_returns(
        &(main("i8", "%r = arith.addi %minus, %minus : i8") + mine),
        "-2",
    );
    let called = main("i8", "%r = call @mine(%minus) : (i8) -> i8") + mine;
    assert_stops(&called, Reason::Unsupported);
}

#[test]
fn a_step_may_be_of_any_integers() {
    let body =
        "%v = vector.step : vector<4xi8>\n%r = vector.reduction <add>, %v : vector<4xi8> into i8";
    assert_returns(&main("i8", body), "6");
}

#[test]
fn a_reduction_along_dimensions_has_fast_math_flags() {
    let body = "%v = vector.from_elements %one, %nan : vector<2xf32>
        %r = vector.multi_reduction <add>, %v, %one fastmath<nnan> [0] : vector<2xf32> to f32";
    assert_returns(&main("f32", body), "poison");
}

#[test]
fn a_scaled_contraction_scales_both_factors() {
    let body = "%a = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf16>
        %s = arith.constant dense<[1.0, 2.0]> : tensor<2xf8E8M0FNU>
        %z = arith.constant dense<0.0> : tensor<f32>
        %c = linalg.scaled_contract indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k floordiv 2)>,
            affine_map<(k) -> (k)>, affine_map<(k) -> (k floordiv 2)>, affine_map<(k) -> ()>]
          ins(%a, %s, %a, %s : tensor<4xf16>, tensor<2xf8E8M0FNU>, tensor<4xf16>, tensor<2xf8E8M0FNU>)
          outs(%z : tensor<f32>) -> tensor<f32>
        %f = tensor.extract %c[] : tensor<f32>";
    assert_bits(body, 105.0_f32.to_bits());
}

#[test]
fn memrefs_are_packed_and_unpacked_in_place() {
    let body = "%c0 = arith.constant 0 : index
        %plain = memref.alloca() : memref<3xi8>
        %packed = memref.alloca() : memref<2x2xi8>
        %longer = memref.alloca() : memref<4xi8>
        %v = vector.step : vector<3xi8>
        vector.store %v, %plain[%c0] : memref<3xi8>, vector<3xi8>
        linalg.pack %plain padding_value(%minus : i8) inner_dims_pos = [0] inner_tiles = [2] into %packed
          : memref<3xi8> -> memref<2x2xi8>
        linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [2] into %longer : memref<2x2xi8> -> memref<4xi8>
        %w = vector.load %longer[%c0] : memref<4xi8>, vector<4xi8>
        %r = vector.reduction <add>, %w : vector<4xi8> into i8";
    assert_returns(&main("i8", body), "2");
}
