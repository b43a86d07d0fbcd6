use crate::support::{assert_breaks_rule, assert_returns};

/// Quantizes `[[1, 2.5], [-300, 7]]`, and returns the stored integers and what they stand for.
fn round_trip(ty: &str) -> String {
    format!(
        "!q = tensor<2x2x!quant.uniform<{ty}>>
        func.func @main() -> (tensor<2x2xi8>, tensor<2x2xi32>) {{
          %x = arith.constant dense<[[1.0, 2.5], [-300.0, 7.0]]> : tensor<2x2xf32>
          %q = quant.qcast %x : tensor<2x2xf32> to !q // here
          %s = quant.scast %q : !q to tensor<2x2xi8>
          %d = quant.dcast %q : !q to tensor<2x2xf32>
          %i = arith.fptosi %d : tensor<2x2xf32> to tensor<2x2xi32>
          return %s, %i : tensor<2x2xi8>, tensor<2x2xi32>
        }}"
    )
}

#[test]
fn values_are_scaled_shifted_and_clamped() {
    assert_returns(
        &round_trip("i8<-100:100>:f32, 0.5:1"),
        "[3, 6, -100, 15], [1, 2, -50, 7]",
    );
    assert_returns(
        &round_trip("u8:f32, 1.0:128"),
        "[-127, -126, 0, -121], [1, 2, -128, 7]",
    );
}

#[test]
fn each_channel_or_block_has_its_own_scale() {
    assert_returns(
        &round_trip("i8:f32:1, {4.0, 0.5}"),
        "[0, 5, -75, 14], [0, 2, -300, 7]",
    );
    let blocks = "i8:f32:{0:1, 1:2}, {{0.5}, {4.0}}";
    assert_returns(&round_trip(blocks), "[2, 5, -75, 2], [1, 2, -300, 8]");
    assert_breaks_rule(&round_trip("i8:f32:1, {4.0}"), "do not suit the shape");
}
