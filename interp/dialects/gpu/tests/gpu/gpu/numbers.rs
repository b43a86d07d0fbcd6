//! Conversions, libdevice and the arithmetic intrinsics.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins};

/// Calls a function on constants, each `value : type`.
fn call(name: &str, arguments: &[&str], result: &str) -> String {
    let types = arguments
        .iter()
        .map(|own| own.rsplit(' ').next().unwrap())
        .collect::<Vec<_>>()
        .join(", ");
    let constants: String = arguments
        .iter()
        .enumerate()
        .map(|(at, own)| format!("%a{at} = arith.constant {own}\n"))
        .collect();
    let names = (0..arguments.len())
        .map(|at| format!("%a{at}"))
        .collect::<Vec<_>>()
        .join(", ");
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
    let one = "1.0 : f32";
    let tiny = "1.0e-30 : f32";
    let bits = |value: f32| value.to_bits() as i32 as i64;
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
        ("__ocml_exp2_f32", &["3.0 : f32"], "f32", bits(8.0)),
        ("__nv_ffsll", &["8 : i64"], "i32", 4),
        ("__nv_signbitf", &["-0.0 : f32"], "i32", 1),
        ("llvm.nvvm.f2bf16.rz", &["0x3F80FFFF : f32"], "bf16", 0x3F80),
        ("llvm.nvvm.mul.rn.ftz.f", &["1.0e-10 : f32", tiny], "f32", 0),
        (
            "llvm.nvvm.fmin.nan.xorsign.abs.f",
            &["-3.0 : f32", "2.0 : f32"],
            "f32",
            bits(-2.0),
        ),
        ("llvm.nvvm.div.full", &[one, "4.0 : f32"], "f32", bits(0.25)),
        ("llvm.nvvm.ex2.approx.f", &["3.0 : f32"], "f32", bits(8.0)),
        (
            "llvm.nvvm.div.approx.f",
            &["-1.0e38 : f32", "1.0e38 : f32"],
            "f32",
            bits(-0.0),
        ),
        (
            "llvm.nvvm.div.full",
            &["-1.0e38 : f32", "1.0e38 : f32"],
            "f32",
            bits(-1.0),
        ),
        (
            "__nv_fast_fdividef",
            &["1.0e38 : f32", "1.0e38 : f32"],
            "f32",
            0,
        ),
        (
            "__nv_fast_powf",
            &["4.0 : f32", "1.5 : f32"],
            "f32",
            bits(8.0),
        ),
        ("__nv_rcp64h", &["3.0 : f64"], "f64", 0x3FD5_5555 << 32),
        (
            "llvm.nvvm.rsqrt.approx.ftz.d",
            &["-1.0 : f64"],
            "f64",
            0x7FFF_FFFF << 32,
        ),
        (
            "llvm.nvvm.ff.to.e4m3x2.rn",
            &["1.0e9 : f32", one],
            "i16",
            0x7E38,
        ),
        (
            "llvm.nvvm.ff.to.e5m2x2.rn.relu",
            &[one, "-1.0 : f32"],
            "i16",
            0x3C00,
        ),
        ("llvm.nvvm.f2h.rn", &[one], "i16", 0x3C00),
        (
            "llvm.nvvm.f2tf32.rna",
            &["0x3F801000 : f32"],
            "i32",
            0x3F80_2000,
        ),
        (
            "llvm.nvvm.f2tf32.rn",
            &["0x3F801000 : f32"],
            "i32",
            0x3F80_0000,
        ),
        ("llvm.nvvm.f2f16.rz", &["1.0e9 : f32"], "f16", 0x7BFF),
        ("llvm.nvvm.f2i.rn", &["0x7FC00000 : f32"], "i32", 0),
        (
            "llvm.nvvm.d2i.rn",
            &["0x7FF8000000000000 : f64"],
            "i32",
            i32::MIN.into(),
        ),
        (
            "llvm.nvvm.idp4a.s.u",
            &["0x02FF : i32", "0x03FF : i32", "1 : i32"],
            "i32",
            -248,
        ),
        ("__nv_abs", &["0x80000000 : i32"], "i32", i32::MIN.into()),
        ("__nv_clz", &["0 : i32"], "i32", 32),
        ("__nv_ilogbf", &["0.0 : f32"], "i32", i32::MIN.into()),
    ];
    for (name, arguments, result, expected) in cases {
        assert_returns(&call(name, arguments, result), &expected.to_string());
    }
}

#[test]
fn a_function_takes_its_own_types() {
    assert_twins(
        &call("__nv_popc$", &["7 : i64"], "i32"),
        ("", Ub::CallMismatch),
        ("ll", "3"),
    );
}

#[test]
fn unknown_functions_and_later_hardware_are_named() {
    assert_stops(
        &call("__nv_fast_erff", &["1.0 : f32"], "f32"),
        Reason::Unsupported,
    );
    assert_stops(
        &call("__nv_nothing", &["7 : i32"], "i32"),
        Reason::Unsupported,
    );
    assert_stops(
        &call(
            "llvm.nvvm.add.rn.unheard.f",
            &["1.0 : f32", "1.0 : f32"],
            "f32",
        ),
        Reason::Unsupported,
    );
    assert_stops(
        "func.func @main() {\n%p = llvm.mlir.zero : !llvm.ptr<6>\nnvvm.tcgen05.shift %p : !llvm.ptr<6> // here\nreturn }",
        Reason::Unsupported,
    );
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

#[test]
fn a_fast_power_of_a_negative_number_is_nan() {
    let is_nan = "%n = arith.cmpf uno, %r, %r : f32\nreturn %n : i1";
    for (name, expected) in [("__nv_fast_powf", "1"), ("__nv_powf", "0")] {
        let text = call(name, &["-2.0 : f32", "2.0 : f32"], "f32")
            .replace("@main() -> f32", "@main() -> i1");
        assert_returns(&text.replace("return %r : f32", is_nan), expected);
    }
}

#[test]
fn reflection_gives_the_flag_of_the_module() {
    let text = r#"llvm.mlir.global constant @question("__CUDA_FTZ\00")
        llvm.func @__nvvm_reflect(!llvm.ptr) -> i32
        llvm.func @main() -> i32 {
          %question = llvm.mlir.addressof @question : !llvm.ptr
          %answer = llvm.call @__nvvm_reflect(%question) : (!llvm.ptr) -> i32
          llvm.return %answer : i32
        }"#;
    assert_returns(text, "0");
    let flag =
        r#"llvm.module_flags [#llvm.mlir.module_flag<override, "nvvm-reflect-ftz", 1 : i32>]"#;
    assert_returns(&format!("{flag}\n{text}"), "1");
}
