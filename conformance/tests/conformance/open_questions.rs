//! What no run can show, and what a specification leaves open: neither is `ok`, nor a mismatch.

use mliri_conformance::Rung;

use crate::refinement::{assert_inconclusive, assert_refines, function, mismatch};

#[test]
fn undef_bits_do_not_admit_a_value_that_the_op_cannot_give() {
    let with = |body: &str| format!("define i8 @f() {{\n%r = {body}\nret i8 %r\n}}");
    let remainder = with("urem i8 undef, 3");
    assert_inconclusive(&remainder, &with("and i8 undef, 3"), "of undef it makes");
    assert_refines(&remainder, &with("and i8 undef, 1"));
    assert_refines(&remainder, &remainder);
}

#[test]
fn a_freeze_of_undef_must_stay() {
    let with = |result: &str| {
        format!(
            "define i32 @f(i32 %x) {{
               %is_any = icmp ule i32 0, %x
               br i1 %is_any, label %end, label %end
             end:
               %frozen = freeze i32 %x
               ret i32 {result}
             }}"
        )
    };
    let thawed = with("%x").replace("freeze i32 %x", "add i32 0, 0");
    let found = mismatch(&with("%frozen"), &thawed, Rung::MoreUndef);
    assert_eq!(found.needs, ["%x is undef"]);
}

#[test]
fn a_blind_spot_is_never_ok() {
    let with = |attribute: &str, body: &str| {
        format!(
            "@g = global ptr null
             define void @f(ptr captures(none) %p) {attribute} {{\n{body}\nret void\n}}
             declare void @llvm.sideeffect()"
        )
    };
    let flushing = with(r#""denormal-fp-math"="positive-zero""#, "");
    assert_inconclusive(&flushing, &with("", ""), "subnormal");
    assert_refines(&with(r#""denormal-fp-math"="ieee""#, ""), &with("", ""));
    let effect = with("", "call void @llvm.sideeffect()");
    assert_inconclusive(&effect, &with("", ""), "llvm.sideeffect");
    assert_refines(&effect, &effect);
    let storing = |value: &str| with("", &format!("store ptr {value}, ptr @g"));
    assert_inconclusive(&storing("poison"), &storing("%p"), "nocapture");
    assert_refines(&storing("%p"), &storing("poison"));
}

#[test]
fn a_transfer_that_accesses_no_lane_must_still_start_inside_its_base() {
    let with = |body: &str| {
        format!(
            "func.func @f(%a: memref<2x2xf32>, %i: index, %x: f32) {{
               %v = vector.broadcast %x : f32 to vector<1xf32>
               %c0 = arith.constant 0 : index
               {body}
               return
             }}"
        )
    };
    let transfer = |at: &str| {
        with(&format!(
            "vector.transfer_write %v, %a[{at}] : vector<1xf32>, memref<2x2xf32>"
        ))
    };
    let store = |at: &str| with(&format!("memref.store %x, %a[{at}] : memref<2x2xf32>"));
    assert_refines(&transfer("%i, %i"), &store("%i, %i"));
    // Only the last dimension may run out of bounds.
    mismatch(&transfer("%c0, %i"), &store("%c0, %i"), Rung::NewUb);
}

#[test]
fn a_load_with_no_enabled_lane_ignores_its_index() {
    let with = |index: &str| {
        let body = format!(
            "%i = {index} : index
             %off = arith.constant dense<false> : vector<2xi1>
             %r = vector.maskedload %a[%i], %off, %v
               : memref<4xf32>, vector<2xi1>, vector<2xf32> into vector<2xf32>"
        );
        function(
            "%a: memref<4xf32>, %v: vector<2xf32>",
            "vector<2xf32>",
            &body,
        )
    };
    assert_refines(&with("arith.constant -1"), &with("ub.poison"));
}

#[test]
fn an_affine_expression_may_be_regrouped_although_it_then_overflows() {
    let with = |expression: &str| {
        let body = format!("%r = affine.apply affine_map<(x, y) -> ({expression})>(%x, %y)");
        function("%x: index, %y: index", "index", &body)
    };
    assert_refines(&with("(x + y) * 3"), &with("x * 3 + y * 3"));
    mismatch(
        &with("(x + y) * 3"),
        &with("x * 3 + y * 2"),
        Rung::OtherValue,
    );
}

#[test]
fn nothing_is_promised_of_a_complex_number_with_an_infinite_part() {
    let before = function(
        "%z: complex<f32>",
        "f32",
        "%r = complex.abs %z : complex<f32>",
    );
    let with = |instead_of_nan: &str| {
        let body = format!(
            "%re = complex.re %z : complex<f32>
             %im = complex.im %z : complex<f32>
             %abs = complex.abs %z : complex<f32>
             %has_nan = arith.cmpf uno, %re, %im : f32
             %nan = arith.constant 0x7FC00000 : f32
             %r = arith.select %has_nan, {instead_of_nan} : f32"
        );
        function("%z: complex<f32>", "f32", &body)
    };
    assert_refines(&before, &with("%nan, %abs"));
    mismatch(&before, &with("%nan, %re"), Rung::OtherValue);
}

#[test]
fn a_replaced_function_may_give_a_zero_of_the_other_sign() {
    let with = |op: &str| function("%x: f32", "f32", &format!("%r = math.{op} %x : f32"));
    let without_negative_zero = |op: &str| {
        let body = format!(
            "%zero = arith.constant 0.0 : f32
             %y = math.{op} %x : f32
             %r = arith.addf %y, %zero : f32"
        );
        function("%x: f32", "f32", &body)
    };
    let called = without_negative_zero("erf")
        .replace("math.erf %x : f32", "func.call @erff(%x) : (f32) -> f32");
    assert_refines(
        &with("erf"),
        &(called + "\nfunc.func private @erff(f32) -> f32"),
    );
    mismatch(
        &with("ceil"),
        &without_negative_zero("ceil"),
        Rung::OtherValue,
    );
}

#[test]
fn a_sum_beside_a_maximum_may_be_regrouped() {
    let with = |index: &str| {
        format!(
            "func.func @f(%a: tensor<9xf32>, %sum: tensor<f32>, %max: tensor<f32>) -> (tensor<f32>, tensor<f32>) {{
               %r:2 = linalg.generic {{
                 indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
                 iterator_types = [\"reduction\"]}}
                 ins(%a : tensor<9xf32>) outs(%sum, %max : tensor<f32>, tensor<f32>) {{
               ^bb0(%unused: f32, %s: f32, %m: f32):
                 %i = linalg.index 0 : index
                 %at = affine.apply affine_map<(i) -> ({index})>(%i)
                 %x = tensor.extract %a[%at] : tensor<9xf32>
                 %next = arith.addf %s, %x : f32
                 %greater = arith.maximumf %m, %x : f32
                 linalg.yield %next, %greater : f32, f32
               }} -> (tensor<f32>, tensor<f32>)
               return %r#0, %r#1 : tensor<f32>, tensor<f32>
             }}"
        )
    };
    assert_refines(&with("i"), &with("(i * 2) mod 9"));
    mismatch(&with("i"), &with("(i * 3) mod 9"), Rung::OtherValue);
}

#[test]
fn a_named_op_says_nothing_if_its_empty_shapes_disagree() {
    let with = |check: &str| {
        format!(
            "func.func @f(%a: memref<?x?xf32>, %b: memref<?x?xf32>) {{
               linalg.copy ins(%a : memref<?x?xf32>) outs(%b : memref<?x?xf32>)
               %c0 = arith.constant 0 : index
               %rows = memref.dim %a, %c0 : memref<?x?xf32>
               %view = memref.subview {check}[0, 0] [%rows, 0] [1, 1]
                 : memref<?x?xf32> to memref<?x0xf32, strided<[?, 1]>>
               return
             }}"
        )
    };
    assert_refines(&with("%a"), &with("%b"));
}
