//! Other data layouts and ABIs than x86-64's, modes of floats, and provenance in memory.

use mliri_interp::Ub;

use crate::support::{assert_returns, assert_twins, run, with_fixtures};

const NARROW: &str =
    r#"llvm.data_layout = "e-p:32:32", llvm.target_triple = "i686-unknown-linux-gnu""#;
const AARCH64: &str =
    r#"llvm.data_layout = "e-i64:64-i128:128", llvm.target_triple = "aarch64-unknown-linux-gnu""#;
const BIG_ENDIAN: &str = r#"llvm.data_layout = "E-i64:64""#;

/// The program in a nested module that has these attributes, beside one that has none.
fn on(target: &str, symbols: &str, body: &str) -> String {
    let program = with_fixtures(symbols, body);
    format!("module {{ module @other {{}} module attributes {{{target}}} {{ {program} }} }}")
}

#[test]
fn a_stored_pointer_keeps_its_provenance_at_any_offset_and_width() {
    let body = "%other = llvm.alloca %i1 x i32 : (i32) -> !llvm.ptr
      %from = llvm.ptrtoint %buffer : !llvm.ptr to i64
      %to = llvm.ptrtoint %other : !llvm.ptr to i64
      %distance = llvm.sub %to, %from : i64
      %strayed = llvm.getelementptr %buffer[%distance] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %bytes = llvm.alloca %n8 x i32 : (i64) -> !llvm.ptr
      %first = llvm.getelementptr %bytes[1] : (!llvm.ptr) -> !llvm.ptr, i8
      %second = llvm.getelementptr %bytes[19] : (!llvm.ptr) -> !llvm.ptr, i8
      llvm.store $, %first {alignment = 1} : !llvm.ptr, !llvm.ptr
      %zero = llvm.mlir.constant(0 : i8) : i8
      llvm.store %zero, %bytes : i8, !llvm.ptr
      \"llvm.intr.memcpy\"(%second, %first, %n8) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
      %p = llvm.load %second {alignment = 1} : !llvm.ptr -> !llvm.ptr
      llvm.store %i1, %p : i32, !llvm.ptr // here
      llvm.return %i0 : i32";
    for target in [NARROW, AARCH64, BIG_ENDIAN] {
        assert_twins(
            &on(target, "", body),
            ("%strayed", Ub::OutOfBounds),
            ("%other", "0"),
        );
    }
}

#[test]
fn a_pointer_from_an_integer_stays_with_its_allocation() {
    let body = "%other = llvm.alloca %i1 x i32 : (i32) -> !llvm.ptr
      %from = llvm.ptrtoint $ : !llvm.ptr to i64
      %to = llvm.ptrtoint %other : !llvm.ptr to i64
      %distance = llvm.sub %to, %from : i64
      %start = llvm.inttoptr %from : i64 to !llvm.ptr
      %p = llvm.getelementptr %start[%distance] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %i1, %p : i32, !llvm.ptr // here
      llvm.return %i0 : i32";
    assert_twins(
        &with_fixtures("", body),
        ("%buffer", Ub::OutOfBounds),
        ("%other", "0"),
    );
}

#[test]
fn a_big_endian_target_has_the_most_significant_byte_first() {
    let stored = "%lanes = llvm.mlir.constant(dense<[258, 772]> : vector<2xi16>) : vector<2xi16>
      llvm.store %lanes, %buffer : vector<2xi16>, !llvm.ptr
      %r = llvm.load %buffer : !llvm.ptr -> i32
      llvm.return %r : i32";
    let cast = "%lanes = llvm.mlir.constant(dense<[258, 772]> : vector<2xi16>) : vector<2xi16>
      %r = llvm.bitcast %lanes : vector<2xi16> to i32
      llvm.return %r : i32";
    for body in [stored, cast] {
        assert_returns(&on(BIG_ENDIAN, "", body), &0x0102_0304.to_string());
        assert_returns(&on(AARCH64, "", body), &0x0304_0102.to_string());
    }
}

#[test]
fn long_and_long_double_and_va_list_follow_the_triple() {
    for (target, long, long_double, list) in [
        (
            NARROW,
            "i32",
            "f80",
            "%list = llvm.load %place : !llvm.ptr -> !llvm.ptr",
        ),
        (
            AARCH64,
            "i64",
            "f128",
            "%list = llvm.getelementptr %place[0] : (!llvm.ptr) -> !llvm.ptr, i8",
        ),
    ] {
        let symbols = format!(
            r#"llvm.mlir.global constant @format("%ld %Lg %lld\00")
            llvm.func @vprintf(!llvm.ptr, !llvm.ptr) -> i32
            llvm.func @print(%place: !llvm.ptr, ...) -> i32 {{
              llvm.intr.vastart %place : !llvm.ptr
              {list}
              %format = llvm.mlir.addressof @format : !llvm.ptr
              %r = llvm.call @vprintf(%format, %list) : (!llvm.ptr, !llvm.ptr) -> i32
              llvm.return %r : i32
            }}"#
        );
        let body = format!(
            "%place = llvm.alloca %n4 x i64 : (i64) -> !llvm.ptr
            %long = llvm.mlir.constant(-2 : {long}) : {long}
            %float = llvm.mlir.constant(1.5 : {long_double}) : {long_double}
            %r = llvm.call @print(%place, %long, %float, %n8) vararg(!llvm.func<i32 (ptr, ...)>)
              : (!llvm.ptr, {long}, {long_double}, i64) -> i32
            llvm.return %r : i32"
        );
        assert_eq!(run(&on(target, &symbols, &body)).stdout, "-2 1.5 8");
    }
}

#[test]
fn subnormal_operands_are_zero_where_the_function_says_so() {
    let text = "llvm.func @main() -> i32 attributes {$} {
      %tiny = llvm.mlir.constant(0x80400000 : f32) : f32
      %four = llvm.mlir.constant(4.0 : f32) : f32
      %product = llvm.fmul %tiny, %four : f32
      %bits = llvm.bitcast %product : f32 to i32
      llvm.return %bits : i32
    }";
    for (attributes, bits) in [
        (r#"denormal_fp_math = "preserve-sign""#, 0x8000_0000_u32),
        (r#"denormal_fp_math = "ieee,positive-zero""#, 0),
        (
            r#"denormal_fp_math = "preserve-sign", denormal_fp_math_f32 = "ieee""#,
            0x8100_0000,
        ),
    ] {
        assert_returns(
            &text.replace('$', attributes),
            &bits.cast_signed().to_string(),
        );
    }
}
