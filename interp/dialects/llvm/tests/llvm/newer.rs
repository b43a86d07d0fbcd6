//! The ops that came after MLIR 22.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_stops};

/// The body ends by defining the `i32` `%r`.
#[track_caller]
fn assert_gives(body: &str, result: i32) {
    let text = format!(
        "llvm.func @main() -> i32 {{
          %one = llvm.mlir.constant(1.0 : f32) : f32
          %half = llvm.mlir.constant(0.5 : f32) : f32
          %tiny = llvm.mlir.constant(1.0e-30 : f32) : f32
          %value = llvm.mlir.constant(-2023406815 : i32) : i32
          %mask = llvm.mlir.constant(61680 : i32) : i32
          {body}
          llvm.return %r : i32
        }}"
    );
    let text = text.replace('$', "llvm.intr.experimental.constrained");
    assert_returns(&text, &result.to_string());
}

/// `%value` is 0x87654321, and `%mask` is 0xF0F0.
#[test]
fn bits_move_as_a_mask_says() {
    assert_gives(
        "%r = llvm.intr.pext(%value, %mask) : (i32, i32) -> i32",
        0x42,
    );
    assert_gives(
        "%r = llvm.intr.pdep(%value, %mask) : (i32, i32) -> i32",
        0x2010,
    );
}

#[test]
fn the_high_half_of_a_product_depends_on_its_signedness() {
    assert_gives(
        "%r = llvm.intr.umulh(%value, %mask) : (i32, i32) -> i32",
        32621,
    );
    assert_gives(
        "%r = llvm.intr.smulh(%value, %mask) : (i32, i32) -> i32",
        32621 - 61680,
    );
}

#[test]
fn a_constrained_op_rounds_as_it_says() {
    for (rounding, bits) in [("upward", 0x3F80_0001), ("downward", 0x3F80_0000)] {
        let sum = format!("%f = $.fadd %one, %tiny {rounding} ignore : f32");
        assert_gives(&format!("{sum}\n%r = llvm.bitcast %f : f32 to i32"), bits);
    }
    assert_gives("%r = $.lrint %half tonearest ignore : f32 to i32", 0);
    assert_gives("%r = $.lrint %half upward ignore : f32 to i32", 1);
    assert_gives("%r = $.lround %half ignore : f32 to i32", 1);
    let rounded = "%f = $.rint %tiny upward strict : f32\n%r = $.fptosi %f strict : f32 to i32";
    assert_gives(rounded, 1);
}

#[test]
fn an_inline_fill_may_have_its_length_as_an_operand() {
    let body = r#"%n = llvm.mlir.constant(2 : i64) : i64
        %byte = llvm.mlir.constant(1 : i8) : i8
        %p = llvm.alloca %n x i32 : (i64) -> !llvm.ptr
        llvm.store %mask, %p <alignment = 4> : i32, !llvm.ptr
        "llvm.intr.memset.inline"(%p, %byte, %n) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
        %r = llvm.load %p : !llvm.ptr -> i32"#;
    assert_gives(body, 0x0101);
}

#[test]
fn a_load_outside_its_range_gives_poison() {
    let text = "llvm.func @main() -> i32 {
      %n = llvm.mlir.constant(5 : i32) : i32
      %p = llvm.alloca %n x i32 : (i32) -> !llvm.ptr
      llvm.store %n, %p : i32, !llvm.ptr
      %r = llvm.load %p range<i32, 0, 6> : !llvm.ptr -> i32 // here
      llvm.return %r : i32
    }";
    assert_returns(text, "5");
    assert_returns(&text.replace("0, 6>", "0, 5>"), "poison");
    let promised = text.replace("range<i32, 0, 6>", "noundef range<i32, 0, 5>");
    assert_stops(&promised, Reason::Undefined(Ub::PoisonUse));
}
