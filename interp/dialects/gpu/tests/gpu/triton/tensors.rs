//! Ops on values alone.

use mliri_interp::{Reason, Ub};

use super::{assert_leaves, assert_twins, programs};
use crate::support::{assert_returns, run};

/// The body defines `%v`, of this type, from `%r` (0 to 3) and `%m` (the same, as 2 by 2).
fn function(body: &str, ty: &str) -> String {
    format!(
        "tt.func @main() -> {ty} {{
          %r = tt.make_range {{start = 0 : i32, end = 4 : i32}} : tensor<4xi32>
          %m = tt.reshape %r allow_reorder : tensor<4xi32> -> tensor<2x2xi32>
          {body}
          tt.return %v : {ty}
        }}"
    )
}

#[track_caller]
fn assert_gives(body: &str, ty: &str, expected: &str) {
    assert_returns(&function(&body.replace("!v", ty), ty), expected);
}

#[track_caller]
fn assert_floats(body: &str, ty: &str, expected: &[f32]) {
    let bits: Vec<_> = expected
        .iter()
        .map(|value| (value.to_bits() as i32).to_string())
        .collect();
    assert_gives(body, ty, &format!("[{}]", bits.join(", ")));
}

#[test]
fn shape_ops_move_lanes() {
    assert_gives(
        "%v = tt.trans %m {order = array<i32: 1, 0>} : !v -> !v",
        "tensor<2x2xi32>",
        "[0, 2, 1, 3]",
    );
    assert_gives(
        "%v = tt.cat %r, %r : tensor<4xi32> -> !v",
        "tensor<8xi32>",
        "[0, 1, 2, 3, 0, 1, 2, 3]",
    );
    assert_gives(
        "%u, %v = tt.split %m : tensor<2x2xi32> -> !v",
        "tensor<2xi32>",
        "[1, 3]",
    );
    let join =
        "%a, %b = tt.split %m : !v -> tensor<2xi32>\n %v = tt.join %b, %a : tensor<2xi32> -> !v";
    assert_gives(join, "tensor<2x2xi32>", "[1, 0, 3, 2]");
    let broadcast = "%e = tt.expand_dims %m {axis = 1 : i32} : tensor<2x2xi32> -> tensor<2x1x2xi32>
        %v = tt.broadcast %e : tensor<2x1x2xi32> -> !v";
    assert_gives(broadcast, "tensor<2x2x2xi32>", "[0, 1, 0, 1, 2, 3, 2, 3]");
    let histogram = "%x = arith.constant dense<[1, 1, 1, 7]> : tensor<4xi32>
        %mask = arith.constant dense<[true, false, true, true]> : tensor<4xi1>
        %v = tt.histogram %x, %mask : tensor<4xi32> -> !v";
    assert_gives(histogram, "tensor<2xi32>", "[0, 2]");
}

#[test]
fn shapes_that_disagree_are_refused() {
    for op in [
        "tt.reshape %r",
        "tt.broadcast %r",
        "tt.trans %r {order = array<i32: 1>}",
        "ttg.convert_layout %r",
    ] {
        let text = function(
            &format!("%v = {op} : tensor<4xi32> -> tensor<8xi32>"),
            "tensor<8xi32>",
        );
        assert!(mliri_ir::parse(text).is_err(), "{op}");
    }
}

#[test]
fn a_gather_stays_inside_its_axis() {
    let body = "%i = arith.constant dense<[3, 3, 0, $]> : !t
        %v = tt.gather %r[%i] {axis = 0 : i32} : (!t, !t) -> !t // here
        tt.store %ps, %v : !ps";
    assert_twins(1, body, ("4", Ub::OutOfBounds), ("1", &[3, 3, 0, 1]));
}

#[test]
fn reductions_and_scans_keep_the_order_of_their_lanes() {
    let combine = |op: &str, settings: &str, operand: &str, step: &str| {
        format!(
            "%v = \"tt.{op}\"({}) <{{{settings}}}> ({{
            ^bb0(%a: i32, %b: i32):
              {step}
              tt.{op}.return %c : i32
            }}) : ({}) -> !v",
            operand,
            if operand == "%r" {
                "tensor<4xi32>"
            } else {
                "tensor<2x2xi32>"
            }
        )
    };
    let sum = "%c = arith.addi %a, %b : i32";
    let last = "%c = arith.maxsi %b, %b : i32";
    assert_gives(
        &combine("reduce", "axis = 0 : i32", "%m", sum),
        "tensor<2xi32>",
        "[2, 4]",
    );
    assert_gives(
        &combine("reduce", "axis = 1 : i32", "%m", last),
        "tensor<2xi32>",
        "[1, 3]",
    );
    assert_gives(&combine("reduce", "axis = 0 : i32", "%r", last), "i32", "3");
    assert_gives(
        &combine("scan", "axis = 0 : i32, reverse = false", "%r", sum),
        "tensor<4xi32>",
        "[0, 1, 3, 6]",
    );
    assert_gives(
        &combine("scan", "axis = 0 : i32, reverse = true", "%r", sum),
        "tensor<4xi32>",
        "[6, 6, 5, 3]",
    );
    assert_gives(
        &combine("scan", "axis = 0 : i32, reverse = true", "%m", last),
        "tensor<2x2xi32>",
        "[0, 1, 2, 3]",
    );
}

#[test]
fn a_clamp_propagates_nan_only_if_asked() {
    let clamp = |rule| {
        format!(
            "%x = arith.constant dense<[0x7FC00000, 9.0, 1.5]> : !v
            %low = arith.constant dense<1.0> : !v
            %high = arith.constant dense<2.0> : !v
            %v = tt.clampf %x, %low, %high, propagateNan = {rule} : !v"
        )
    };
    assert_floats(&clamp("none"), "tensor<3xf32>", &[1.0, 2.0, 1.5]);
    assert_floats(&clamp("all"), "tensor<3xf32>", &[f32::NAN, 2.0, 1.5]);
}

#[test]
fn a_conversion_rounds_as_asked_and_saturates_to_eight_bits() {
    let through = |narrow, rounding| {
        format!(
            "%x = arith.constant dense<[1.9999, -1.0e6]> : !v
            %n = tt.fp_to_fp %x, rounding = {rounding} : !v -> tensor<2x{narrow}>
            %v = tt.fp_to_fp %n : tensor<2x{narrow}> -> !v"
        )
    };
    assert_floats(
        &through("f16", "rtne"),
        "tensor<2xf32>",
        &[2.0, f32::NEG_INFINITY],
    );
    assert_floats(
        &through("f16", "rtz"),
        "tensor<2xf32>",
        &[2.0 - 1.0 / 1024.0, -65504.0],
    );
    assert_floats(
        &through("f8E4M3FN", "rtne"),
        "tensor<2xf32>",
        &[2.0, -448.0],
    );
    assert_floats(
        &through("f8E5M2", "rtne"),
        "tensor<2xf32>",
        &[2.0, -57344.0],
    );
    assert_floats(
        &through("f8E5M2", "rtz"),
        "tensor<2xf32>",
        &[1.75, -57344.0],
    );
}

#[test]
fn each_input_precision_keeps_its_own_bits() {
    // The factor has bits at 2^0, 2^-9, 2^-12 and 2^-23.
    let cases = [
        ("tf32", 0x3F80_4000),
        ("tf32x3", 0x3F80_4800),
        ("ieee", 0x3F80_4801),
        ("bf16x3", 0x3F80_4800),
        ("bf16x6", 0x3F80_4801),
    ];
    for (precision, bits) in cases {
        let body = format!(
            "%a = arith.constant dense<0x3F804801> : !v
            %b = arith.constant dense<1.0> : !v
            %c = arith.constant dense<0.0> : !v
            %v = tt.dot %a, %b, %c, inputPrecision = {precision} : !v * !v -> !v"
        );
        assert_floats(&body, "tensor<1x1xf32>", &[f32::from_bits(bits)]);
    }
}

#[test]
fn an_undefined_factor_spoils_only_its_row() {
    let body = "%mask = arith.constant dense<[true, true, true, false]> : tensor<4xi1>
        %x = tt.load %ps, %mask : !ps
        %a = tt.reshape %x : !t -> tensor<2x2xi32>
        %b = tt.reshape %r : !t -> tensor<2x2xi32>
        %d = tt.dot %a, %b, %b : tensor<2x2xi32> * tensor<2x2xi32> -> tensor<2x2xi32>
        %v = tt.reshape %d : tensor<2x2xi32> -> !t
        tt.store %ps, %v : !ps";
    assert_leaves(body, &[2, 4, super::UNDEFINED, super::UNDEFINED]);
}

#[test]
fn each_scaled_element_type_is_decoded_and_scaled() {
    // Each left factor is [1.5, -2], and its scale is 4.
    let cases = [
        ("e4m3", "dense<[[1.5, -2.0]]> : tensor<1x2xf8E4M3FN>"),
        ("e5m2", "dense<[[0x3E, 0xC0]]> : tensor<1x2xi8>"),
        ("e2m3", "dense<[[0x0C, 0x30]]> : tensor<1x2xi8>"),
        ("e3m2", "dense<[[0x0E, 0x30]]> : tensor<1x2xi8>"),
        ("e2m1", "dense<0xC3> : tensor<1x1xi8>"),
        ("bf16", "dense<[[1.5, -2.0]]> : tensor<1x2xbf16>"),
        ("fp16", "dense<[[1.5, -2.0]]> : tensor<1x2xf16>"),
    ];
    for (kind, left) in cases {
        let body = format!(
            "%a = arith.constant {left}
            %s = arith.constant dense<129> : tensor<1x1xi8>
            %b = arith.constant dense<[[1.0, 0.0], [8.0, 1.0]]> : tensor<2x2xbf16>
            %t = arith.constant dense<[[127], [126]]> : tensor<2x1xi8>
            %c = arith.constant dense<1.0> : !v
            %v = tt.dot_scaled %a scale %s, %b scale %t, %c lhs = {kind} rhs = bf16 {{fastMath = false}}
              : {}, tensor<1x1xi8> * tensor<2x2xbf16>, tensor<2x1xi8> -> !v",
            left.split_once(": ").unwrap().1
        );
        assert_floats(&body, "tensor<1x2xf32>", &[-57.0, -3.0]);
    }
}

#[test]
fn code_is_applied_to_packs_of_lanes() {
    let assembly = r#"%x = arith.trunci %r : tensor<4xi32> to !v
        %v = tt.elementwise_inline_asm "prmt.b32 $0, $1, 0, 0x0123;"
          {constraints = "=r,r", packed_element = 4 : i32, pure = true} %x : !v -> !v"#;
    assert_gives(assembly, "tensor<4xi8>", "[3, 2, 1, 0]");
    let region = r#"%v = "tt.map_elementwise"(%r) <{pack = 2 : i32}> ({
        ^bb0(%a: i32, %b: i32):
          tt.map_elementwise.return %b, %a : i32, i32
        }) : (!v) -> !v"#;
    assert_gives(region, "tensor<4xi32>", "[1, 0, 3, 2]");
    let call = r#"%v = tt.extern_elementwise %r {libname = "", libpath = "", pure = true, symbol = "__nv_popc"} : (!v) -> !v"#;
    assert_gives(call, "tensor<4xi32>", "[0, 1, 1, 2]");
    let unknown = function(
        &call.replace("popc", "other").replace("!v", "tensor<4xi32>"),
        "tensor<4xi32>",
    );
    assert_eq!(run(&unknown).ending.unwrap_err().0, Reason::Unsupported);
}

#[test]
fn an_assertion_names_the_lane_that_fails() {
    let body = "%limit = arith.constant dense<$> : !t
        %holds = arith.cmpi slt, %r, %limit : !t
        tt.assert %holds, \"too large\" : tensor<4xi1>";
    let (reason, _, message) = programs(1, &body.replace('$', "2")).unwrap_err();
    assert!(
        reason == Reason::Trap && message.contains("too large; in lane [2]"),
        "{message}"
    );
    assert_leaves(&body.replace('$', "4"), &[0]);
}

#[test]
fn a_print_has_a_line_for_each_lane() {
    let body = r#"%v = arith.constant dense<[-1, 2]> : tensor<2xi8>
        %f = arith.constant 0.5 : f32
        tt.print " v: " {hex = false, isSigned = array<i32: 1, 0>} : %v, %f : tensor<2xi8>, f32
        tt.print " f: " {hex = true, isSigned = array<i32: 0>} : %f : f32"#;
    let expected = "pid (0, 0, 0) idx (0) v: (operand 0) -1\npid (0, 0, 0) idx (1) v: (operand 0) 2\n\
                    pid (0, 0, 0) idx () v: (operand 1) 0.500000\npid (0, 0, 0) idx () f: 0x3f000000\n";
    assert_eq!(run(&function(body, "tensor<2xi8>")).stdout, expected);
}
