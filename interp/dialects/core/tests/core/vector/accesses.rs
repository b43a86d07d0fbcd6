//! Transfers, loads and stores.

use mliri_interp::{Options, Reason, Target, Ub};

use super::{check, program};
use crate::support::{assert_rule_twins, assert_twins, run_with};

const WHOLE: &str = "%r = vector.load %m[%c0, %c0] : memref<2x3xi32>, vector<2x3xi32>";

fn is_undefined_when_strict(body: &str, result: &str) -> bool {
    let mut options = Options::default();
    options.strict = true;
    matches!(
        run_with(&program(body, result), Target::default(), options).ending,
        Err((Reason::Undefined(_), ..))
    )
}

#[test]
fn a_read_permutes_broadcasts_and_pads() {
    for base in [
        "%m[%c0, %c2], %pad {$} : memref",
        "%t[%c0, %c2], %pad {$} : tensor",
    ] {
        let base = base.replace('$', "permutation_map = affine_map<(i, j) -> (j, 0, i)>");
        let body = format!("%r = vector.transfer_read {base}<2x3xi32>, vector<2x2x2xi32>");
        check(&body, "vector<2x2x2xi32>", "[3, 6, 3, 6, -1, -1, -1, -1]");
    }
}

#[test]
fn the_mask_of_a_transfer_is_in_the_order_of_its_base() {
    let body = "%k = vector.constant_mask [1, 2] : vector<2x3xi1>
        %w = arith.constant dense<[[10, 20], [30, 40], [50, 60]]> : vector<3x2xi32>
        %r = vector.transfer_write %w, %t[%c0, %c0], %k
          {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<3x2xi32>, tensor<2x3xi32>";
    check(body, "tensor<2x3xi32>", "[10, 30, 3, 4, 5, 6]");
}

#[test]
fn a_false_in_bounds_is_undefined() {
    let read = "%r = vector.transfer_read %m[%c0, %c2], %pad {in_bounds = [$]} // here
          : memref<2x3xi32>, vector<2xi32>";
    assert_twins(
        &program(read, "vector<2xi32>"),
        ("true", Ub::OutOfBounds),
        ("false", "[3, -1]"),
    );
    let write = "%r = vector.transfer_write %v, %t[%c1, %c0] {in_bounds = [$, true]} // here
          : vector<2x3xi32>, tensor<2x3xi32>";
    assert_twins(
        &program(write, "tensor<2x3xi32>"),
        ("true", Ub::OutOfBounds),
        ("false", "[1, 2, 3, 1, 2, 3]"),
    );
}

#[test]
fn in_bounds_speaks_only_of_enabled_lanes() {
    let body = "%k = vector.create_mask $ : vector<2xi1>
        %p = arith.constant dense<9> : vector<2xi32>
        %r = vector.mask %k, %p {
          vector.transfer_read %t[%c0, %c2], %pad {in_bounds = [true]} // here
            : tensor<2x3xi32>, vector<2xi32>
        } : vector<2xi1> -> vector<2xi32>";
    assert_twins(
        &program(body, "vector<2xi32>"),
        ("%c2", Ub::OutOfBounds),
        ("%c1", "[3, 9]"),
    );
}

#[test]
fn a_transfer_pads_only_past_the_end_of_its_own_dimensions() {
    let body = "%n = arith.constant -1 : index
        %r = vector.transfer_read %m[$], %pad : memref<2x3xi32>, vector<2xi32> // here";
    for bad in ["%c2, %c0", "%c1, %n"] {
        assert_twins(
            &program(body, "vector<2xi32>"),
            (bad, Ub::OutOfBounds),
            ("%c1, %c9", "[-1, -1]"),
        );
    }
}

#[test]
fn elements_may_be_vectors() {
    let body = "%b = memref.alloca() : memref<3xvector<3xi32>>
        %p = vector.broadcast %pad : i32 to vector<3xi32>
        vector.transfer_write %v, %b[%c1] : vector<2x3xi32>, memref<3xvector<3xi32>>
        %r = vector.transfer_read %b[%c2], %p : memref<3xvector<3xi32>>, vector<2x3xi32>";
    check(body, "vector<2x3xi32>", "[4, 5, 6, -1, -1, -1]");
}

#[test]
fn a_narrow_lane_is_one_element_of_its_memref() {
    let body = "%b = memref.alloca() : memref<4xi4>
        %a = arith.constant dense<[1, 2, 3]> : vector<3xi4>
        vector.store %a, %b[%c0] : memref<4xi4>, vector<3xi4>
        %r = vector.load %b[%c1] : memref<4xi4>, vector<3xi4>";
    check(body, "vector<3xi4>", "[2, 3, undef]");
}

#[test]
fn a_load_may_leave_its_row_but_not_its_allocation() {
    let body = "%r = vector.load %m[$, %c2] : memref<2x3xi32>, vector<2xi32> // here";
    assert_twins(
        &program(body, "vector<2xi32>"),
        ("%c1", Ub::OutOfBounds),
        ("%c0", "[3, 4]"),
    );
    assert!(is_undefined_when_strict(
        &body.replace('$', "%c0"),
        "vector<2xi32>"
    ));
    assert!(!is_undefined_when_strict(WHOLE, "vector<2x3xi32>"));
}

#[test]
fn a_masked_load_may_not_leave_its_view() {
    let body = "%s = memref.subview %m[0, 0] [2, 2] [1, 1]
          : memref<2x3xi32> to memref<2x2xi32, strided<[3, 1]>>
        %k = vector.constant_mask [$] : vector<3xi1>
        %p = vector.broadcast %pad : i32 to vector<3xi32>
        %r = vector.maskedload %s[%c0, %c0], %k, %p // here
          : memref<2x2xi32, strided<[3, 1]>>, vector<3xi1>, vector<3xi32> into vector<3xi32>";
    assert_twins(
        &program(body, "vector<3xi32>"),
        ("3", Ub::OutOfBounds),
        ("2", "[1, 2, -1]"),
    );
}

#[test]
fn a_mask_of_memory_must_be_defined() {
    let body = format!(
        "%all = vector.constant_mask [1, 3] : vector<2x3xi1>
        %k = vector.shuffle %all, %all [1, $] : vector<2x3xi1>, vector<2x3xi1>
        %w = arith.addi %v, %v : vector<2x3xi32>
        vector.maskedstore %m[%c0, %c0], %k, %w // here
          : memref<2x3xi32>, vector<2x3xi1>, vector<2x3xi32>
        {WHOLE}"
    );
    assert_twins(
        &program(&body, "vector<2x3xi32>"),
        ("-1", Ub::PoisonUse),
        ("0", "[1, 2, 3, 8, 10, 12]"),
    );
}

#[test]
fn a_promised_alignment_must_hold() {
    let body = "%r = vector.load %m[$] {alignment = 16} : memref<2x3xi32>, vector<2xi32> // here";
    assert_twins(
        &program(body, "vector<2xi32>"),
        ("%c1, %c0", Ub::Misaligned),
        ("%c1, %c1", "[5, 6]"),
    );
}

#[test]
fn compression_applies_to_each_row() {
    let body = format!(
        "%k = arith.constant dense<[[false, true, true], [false, false, true]]> : vector<2x3xi1>
        vector.compressstore %m[%c0, %c0], %k, %v : memref<2x3xi32>, vector<2x3xi1>, vector<2x3xi32>
        {WHOLE}"
    );
    check(&body, "vector<2x3xi32>", "[2, 3, 3, 6, 5, 6]");
}

#[test]
fn a_gather_takes_linear_offsets_within_its_base() {
    let body = "%i = arith.constant dense<[-1, $, 99]> : vector<3xi8>
        %k = vector.constant_mask [2] : vector<3xi1>
        %p = vector.broadcast %pad : i32 to vector<3xi32>
        %r = vector.gather %t[%c0, %c1] [%i], %k, %p // here
          : tensor<2x3xi32>, vector<3xi8>, vector<3xi1>, vector<3xi32> into vector<3xi32>";
    assert_twins(
        &program(body, "vector<3xi32>"),
        ("5", Ub::OutOfBounds),
        ("4", "[1, 6, -1]"),
    );
}

#[test]
fn a_scatter_may_not_repeat_an_index() {
    let body = "%i = arith.constant dense<[2, $]> : vector<2xindex>
        %k = vector.constant_mask [2] : vector<2xi1>
        %w = arith.constant dense<[8, 9]> : vector<2xi32>
        %r = vector.scatter %t[%c1, %c0] [%i], %k, %w // here
          : tensor<2x3xi32>, vector<2xindex>, vector<2xi1>, vector<2xi32> -> tensor<2x3xi32>";
    assert_rule_twins(
        &program(body, "tensor<2x3xi32>"),
        ("2", "the lanes 0 and 1 have the same index"),
        ("0", "[1, 2, 3, 9, 5, 8]"),
    );
}

#[test]
fn a_type_cast_warns_if_the_vector_pads_its_rows() {
    let body = "%b = memref.alloca() : memref<2x$xi32>
        memref.store %pad, %b[%c1, %c0] : memref<2x$xi32>
        %c = vector.type_cast %b : memref<2x$xi32> to memref<2xvector<$xi32>>
        %row = vector.load %c[%c0] : memref<2xvector<$xi32>>, vector<$xi32>
        %r = memref.load %b[%c1, %c0] : memref<2x$xi32>";
    assert!(is_undefined_when_strict(&body.replace('$', "3"), "i32"));
    assert!(!is_undefined_when_strict(&body.replace('$', "4"), "i32"));
}

#[test]
fn the_lanes_of_a_row_follow_its_stride_and_end_with_it() {
    let view = |strides: &str| {
        let ty = "memref<?xi32, strided<[?], offset: ?>>";
        format!(
            "%s = memref.reinterpret_cast %m to offset: [%c1], sizes: [%c3], strides: [{strides}]
              : memref<2x3xi32> to {ty}
            %r = vector.transfer_read %s[$], %pad : {ty}, vector<2xi32>"
        )
    };
    check(&view("%c1").replace('$', "%c1"), "vector<2xi32>", "[3, 4]");
    check(&view("%c1").replace('$', "%c2"), "vector<2xi32>", "[4, -1]");
    check(&view("%c2").replace('$', "%c1"), "vector<2xi32>", "[4, 6]");
}
