//! Conversions, libdevice and the arithmetic intrinsics.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins};

/// Calls a function on constants, each `value : type`.
fn call(name: &str, arguments: &[&str], result: &str) -> String {
    let types = arguments.iter().map(|own| own.rsplit(' ').next().unwrap()).collect::<Vec<_>>().join(", ");
    let constants: String =
        arguments.iter().enumerate().map(|(at, own)| format!("%a{at} = arith.constant {own}\n")).collect();
    let names = (0..arguments.len()).map(|at| format!("%a{at}")).collect::<Vec<_>>().join(", ");
    format!(
        "llvm.func @{name}({types}) -> {result}
        func.func @main() -> {result} {{
          {constants}
          %r = llvm.call @{name}({names}) : ({types}) -> {result} // here
          return %r : {result}
        }}"
    )
}

#[test]
fn functions_give_their_documented_bits() {
    let (one, tiny, bits) = ("1.0 : f32", "1.0e-30 : f32", |value: f32| value.to_bits() as i32 as i64);
    let cases: &[(&str, &[&str], &str, i64)] = &[
        ("__nv_fadd_ru", &[one, tiny], "f32", bits(1.0) + 1),
        ("__nv_fadd_rd", &[one, tiny], "f32", bits(1.0)),
        ("__nv_float2int_rn", &["2.5 : f32"], "i32", 2),
        ("__nv_float2uint_rz", &["-2.5 : f32"], "i32", 0),
        ("__nv_erf", &["0.0 : f64"], "f64", 0),
        ("__nv_erfinvf", &[one], "f32", bits(f32::INFINITY)),
        ("__nv_rcbrtf", &["8.0 : f32"], "f32", bits(0.5)),
        ("__nv_umul64hi", &["-1 : i64", "-1 : i64"], "i64", -2),
        ("__nv_mul24", &["0xFFFFFF : i32", "3 : i32"], "i32", -3),
        ("__nv_ffsll", &["8 : i64"], "i32", 4),
        ("__nv_signbitf", &["-0.0 : f32"], "i32", 1),
        ("llvm.nvvm.f2bf16.rz", &["0x3F80FFFF : f32"], "bf16", 0x3F80),
        ("llvm.nvvm.mul.rn.ftz.f", &["1.0e-10 : f32", tiny], "f32", 0),
        ("llvm.nvvm.fmin.nan.xorsign.abs.f", &["-3.0 : f32", "2.0 : f32"], "f32", bits(-2.0)),
        ("llvm.nvvm.div.full", &[one, "4.0 : f32"], "f32", bits(0.25)),
        ("llvm.nvvm.ex2.approx.f", &["3.0 : f32"], "f32", bits(8.0)),
    ];
    for (name, arguments, result, expected) in cases {
        assert_returns(&call(name, arguments, result), &expected.to_string());
    }
}

#[test]
fn a_function_takes_its_own_types() {
    assert_twins(&call("__nv_popc$", &["7 : i64"], "i32"), ("", Ub::CallMismatch), ("ll", "3"));
}

#[test]
fn unknown_functions_and_later_hardware_are_named() {
    assert_stops(&call("__nv_nothing", &["7 : i32"], "i32"), Reason::Unsupported);
    assert_stops(&call("llvm.nvvm.add.rn.unheard.f", &["1.0 : f32", "1.0 : f32"], "f32"), Reason::Unsupported);
    assert_stops("func.func @main() {\nnvvm.tcgen05.wait <load> // here\nreturn }", Reason::Unsupported);
}

#[test]
fn a_conversion_saturates_and_puts_its_first_operand_high() {
    let text = "func.func @main() -> vector<2xi8> {
      %large = arith.constant 1.0e9 : f32
      %negative = arith.constant -1.0 : f32
      %r = nvvm.convert.f32x2.to.f8x2 %large, %negative
          {rnd = #nvvm.fp_rnd_mode<rn>, sat = #nvvm.sat_mode<satfinite>, relu = true} : vector<2xi8> (f8E4M3FN)
      return %r : vector<2xi8>
    }";
    assert_returns(text, "[0, 126]");
}
