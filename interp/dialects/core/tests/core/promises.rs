//! What the ops above LLVM promise, and the width of `index`.

use mliri_interp::Ub;

use crate::memref::with_buffer;
use crate::support::{assert_returns, assert_twins};

#[test]
fn a_read_only_buffer_is_not_written() {
    let body = "%t = bufferization.to_tensor %m restrict : memref<2x3xi32> to tensor<2x3xi32>
        %b = bufferization.to_buffer %t read_only : tensor<2x3xi32> to memref<2x3xi32>
        memref.store %seven, $[%0, %0] : memref<2x3xi32> // here
        %r = memref.load %b[%0, %0] : memref<2x3xi32>";
    assert_twins(&with_buffer(body), ("%b", Ub::ConstantWrite), ("%m", "7"));
}

#[test]
fn two_restrict_tensors_share_no_element() {
    let body = "%a = memref.subview %m[0, 0] [2, 1] [1, 1] : memref<2x3xi32> to memref<2x1xi32, strided<[3, 1]>>
        %b = memref.subview %m[0, $] [2, 1] [1, 1] : memref<2x3xi32> to memref<2x1xi32, strided<[3, 1], offset: ?>>
        %t = bufferization.to_tensor %a restrict : memref<2x1xi32, strided<[3, 1]>> to tensor<2x1xi32>
        %u = bufferization.to_tensor %b restrict : memref<2x1xi32, strided<[3, 1], offset: ?>> to tensor<2x1xi32> // here
        %r = tensor.extract %u[%0, %0] : tensor<2x1xi32>";
    assert_twins(&with_buffer(body), ("%0", Ub::Noalias), ("%1", "11"));
}

#[test]
fn a_transfer_races_until_it_is_awaited() {
    let wait = "memref.dma_wait %tag[%0], %3 : memref<1xi32>";
    for access in [
        "%r = memref.load %to[%1] : memref<3xi32, 1> // here",
        "memref.store %seven, %m[%0, %1] : memref<2x3xi32> // here
        %r = memref.load %table[%0, %1] : memref<2x3xi32>",
    ] {
        let body = format!(
            "%to = memref.alloc() : memref<3xi32, 1>
            %tag = memref.alloc() : memref<1xi32>
            memref.dma_start %m[%0, %0], %to[%0], %3, %tag[%0] : memref<2x3xi32>, memref<3xi32, 1>, memref<1xi32>
            %source = memref.load %m[%0, %0] : memref<2x3xi32>
            $
            {access}"
        );
        assert_twins(&with_buffer(&body), ("", Ub::DataRace), (wait, "11"));
    }
}

#[test]
fn an_index_outside_the_outer_bound_gives_poison() {
    let body = "%digits:2 = affine.delinearize_index $ into (2, 4) : index, index
        %r = arith.index_cast %digits#1 : index to i32";
    for (index, expected) in [("%7", "3"), ("%8", "poison"), ("%n", "poison")] {
        assert_returns(&with_buffer(&body.replace('$', index)), expected);
    }
}

#[test]
fn conflicting_slices_spoil_only_their_elements() {
    let body = "%init = arith.constant dense<7> : tensor<2xi32>
        %all = scf.forall (%i) in (3) shared_outs(%out = %init) -> tensor<2xi32> {
          %v = arith.index_cast %i : index to i32
          %t = tensor.from_elements %v : tensor<1xi32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %t into %out[0] [1] [1] : tensor<1xi32> into tensor<2xi32>
          }
        }
        %r = tensor.extract %all[$] : tensor<2xi32>";
    assert_returns(&with_buffer(&body.replace('$', "%0")), "undef");
    assert_returns(&with_buffer(&body.replace('$', "%1")), "7");
}

#[test]
fn an_atomic_access_does_not_hide_a_plain_one_of_its_iteration() {
    let body = "scf.parallel (%i) = (%0) to (%2) step (%1) {
          %is_first = arith.cmpi eq, %i, %0 : index
          scf.if %is_first { memref.store %seven, %m[%0, $] : memref<2x3xi32> }
          %old = memref.atomic_rmw addi %seven, %m[%0, %0] : (i32, memref<2x3xi32>) -> i32 // here
        }
        %r = memref.load %m[%0, %0] : memref<2x3xi32>";
    assert_twins(&with_buffer(body), ("%0", Ub::DataRace), ("%1", "24"));
}

#[test]
fn an_index_has_the_width_that_the_target_gives_it() {
    let text = "module attributes {dlti.dl_spec = #dlti.dl_spec<index = $ : i32>} {
      func.func @main() -> (i64, i64, i1, index, index) {
        %big = arith.constant 0x7FFFFFFF : index
        %one = index.constant 1
        %sum = arith.addi %big, %one : index
        %signed = arith.index_cast %sum : index to i64
        %unsigned = index.castu %sum : index to i64
        %is_less = index.cmp slt(%sum, %big)
        %half = index.shru %sum, %one
        %size = index.sizeof
        return %signed, %unsigned, %is_less, %half, %size : i64, i64, i1, index, index
      }
    }";
    assert_returns(
        &text.replace('$', "32"),
        "-2147483648, 2147483648, 1, 1073741824, 32",
    );
    assert_returns(
        &text.replace('$', "64"),
        "2147483648, 2147483648, 0, 1073741824, 64",
    );
}

#[test]
fn an_affine_expression_overflows_at_the_width_of_an_index() {
    let text = "module attributes {dlti.dl_spec = #dlti.dl_spec<index = $ : i32>} {
      func.func @main() {
        %big = arith.constant 0x40000000 : index
        %half = affine.apply affine_map<(i) -> ((i * 2) floordiv 4)>(%big)
        %is_less = index.cmp slt(%half, %big)
        scf.if %is_less { // here
        }
        return
      }
    }";
    assert_twins(text, ("32", Ub::PoisonUse), ("64", ""));
}
