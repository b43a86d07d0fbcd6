//! The bufferization dialect.

use mliri_interp::Ub;

use crate::memref::with_buffer;
use crate::support::{assert_returns, assert_rule_twins, assert_twins};

#[test]
fn a_tensor_is_a_snapshot_of_a_live_buffer() {
    let body = "$
        %t = bufferization.to_tensor %m restrict : memref<2x3xi32> to tensor<2x3xi32> // here
        memref.store %seven, %m[%0, %0] : memref<2x3xi32>
        %r = tensor.extract %t[%0, %0] : tensor<2x3xi32>";
    assert_twins(
        &with_buffer(body),
        ("memref.dealloc %m : memref<2x3xi32>", Ub::UseAfterFree),
        ("", "10"),
    );
}

#[test]
fn the_buffer_of_a_tensor_is_the_one_that_it_was_made_from() {
    let body =
        "%t = bufferization.to_tensor %m restrict writable : memref<2x3xi32> to tensor<2x3xi32>
        %b = bufferization.to_buffer %t : tensor<2x3xi32> to memref<2x3xi32>
        memref.store %seven, %b[%0, %0] : memref<2x3xi32>
        %r = memref.load %m[%0, %0] : memref<2x3xi32>";
    assert_returns(&with_buffer(body), "7");
}

#[test]
fn a_read_only_buffer_is_not_written() {
    let body = "%t = bufferization.alloc_tensor() : tensor<i32>
        %b = bufferization.to_buffer %t $ : tensor<i32> to memref<i32>
        memref.store %seven, %b[] : memref<i32> // here
        %r = memref.load %b[] : memref<i32>";
    assert_twins(
        &with_buffer(body),
        ("read_only", Ub::ConstantWrite),
        ("", "7"),
    );
}

#[test]
fn a_size_hint_fits_the_tensor() {
    let body = "%s = tensor.splat %seven : tensor<2xi32>
        %t = bufferization.alloc_tensor() copy(%s) size_hint=$ : tensor<2xi32> // here
        %r = tensor.extract %t[%1] : tensor<2xi32>";
    assert_rule_twins(
        &with_buffer(body),
        ("%3", "the size hint 3 is not between 1 and 2"),
        ("%2", "7"),
    );
}

#[test]
fn a_tensor_materializes_in_a_destination_of_its_shape() {
    let into_buffer = "%t = tensor.splat %seven[$] : tensor<?x?xi32>
        bufferization.materialize_in_destination %t in writable %d // here
          : (tensor<?x?xi32>, memref<?x?xi32>) -> ()
        %r = memref.load %m[%1, %1] : memref<2x3xi32>";
    assert_rule_twins(
        &with_buffer(into_buffer),
        ("%3, %2", "the source has the shape 3x2, but"),
        ("%2, %3", "7"),
    );
    let into_tensor = "%t = tensor.splat %seven[$] : tensor<?xi32> %e = tensor.empty()
          : tensor<2xi32>
        %u = bufferization.materialize_in_destination %t in %e // here
          : (tensor<?xi32>, tensor<2xi32>) -> tensor<2xi32>
        %r = tensor.extract %u[%1] : tensor<2xi32>";
    assert_rule_twins(
        &with_buffer(into_tensor),
        ("%3", "the source has the shape 3, but"),
        ("%2", "7"),
    );
}

#[test]
fn dealloc_frees_once_what_is_owned_and_not_retained() {
    let body = "%true = arith.constant true %false = arith.constant false
        %c = bufferization.clone %m : memref<2x3xi32> to memref<2x3xi32>
        %owned = bufferization.dealloc (%m, %d : memref<2x3xi32>, memref<?x?xi32>) if $
        %e = memref.load %m[%0, %0] : memref<2x3xi32> // here
        %r = arith.select %owned, %e, %seven : i32";
    let bad = (
        "(%true, %true) retain (%c : memref<2x3xi32>)",
        Ub::UseAfterFree,
    );
    assert_twins(
        &with_buffer(body),
        bad,
        ("(%true, %false) retain (%d : memref<?x?xi32>)", "10"),
    );
    assert_twins(
        &with_buffer(body),
        bad,
        ("(%false, %false) retain (%d : memref<?x?xi32>)", "7"),
    );
}
