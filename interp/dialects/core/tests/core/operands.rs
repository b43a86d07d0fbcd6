//! Ops whose operands are easily confused each take the right ones.

use crate::memref::with_buffer;
use crate::support::assert_returns;

#[track_caller]
fn gives(body: &str, expected: &str) {
    assert_returns(&with_buffer(body), expected);
}

#[test]
fn an_affine_condition_takes_dimensions_before_symbols() {
    let body = "%r = affine.if affine_set<(i)[n] : (i - n >= 0)>(%3)[$] -> i32 {
          affine.yield %seven : i32
        } else {
          %first = affine.load %m[0, 0] : memref<2x3xi32>
          affine.yield %first : i32
        }";
    gives(&body.replace('$', "%3"), "7");
    gives(&body.replace('$', "%4"), "10");
}

#[test]
fn a_switch_goes_to_its_case_or_the_default() {
    let body = "%ten = arith.constant 10 : i32
        %flag = arith.index_cast $ : index to i32
        cf.switch %flag : i32, [default: ^end(%flag : i32), 1: ^end(%seven : i32), 2: ^test]
      ^test:
        %is_less = arith.cmpi slt, %flag, %seven : i32
        cf.cond_br %is_less, ^end(%ten : i32), ^end(%seven : i32)
      ^end(%r: i32):";
    for (flag, expected) in [("%1", "7"), ("%2", "10"), ("%3", "3")] {
        gives(&body.replace('$', flag), expected);
    }
}

#[test]
fn a_cast_of_the_memory_space_keeps_the_address() {
    let body = "%far = memref.memory_space_cast %m : memref<2x3xi32> to memref<2x3xi32, 1>
        %before = memref.extract_aligned_pointer_as_index %m : memref<2x3xi32> -> index
        %after = memref.extract_aligned_pointer_as_index %far : memref<2x3xi32, 1> -> index
        %moved = arith.subi %after, %before : index
        %r = memref.load %far[%1, %moved] : memref<2x3xi32, 1>";
    gives(body, "13");
}

#[test]
fn a_part_is_inserted_at_its_position() {
    let parts = "%ten = arith.constant 10 : i32
        %part = vector.from_elements %seven, %ten : vector<2xi32>";
    let strided = "%zeros = arith.constant dense<0> : vector<2x3xi32>
        %v = vector.insert_strided_slice %part, %zeros {offsets = [1, 1], strides = [1]}
          : vector<2xi32> into vector<2x3xi32>
        %r = vector.extract %v[1, 2] : i32 from vector<2x3xi32>";
    gives(&format!("{parts}\n{strided}"), "10");
    let scalable = "%zeros = arith.constant dense<0> : vector<[4]xi32>
        %v = vector.scalable.insert %part, %zeros[2] : vector<2xi32> into vector<[4]xi32>
        %r = vector.extract %v[2] : i32 from vector<[4]xi32>";
    gives(&format!("{parts}\n{scalable}"), "7");
}

#[test]
fn an_expanding_load_skips_no_element() {
    let body = "%mask = arith.constant dense<[false, true, true]> : vector<3xi1>
        %sevens = vector.broadcast %seven : i32 to vector<3xi32>
        %v = vector.expandload %m[%1, %0], %mask, %sevens
          : memref<2x3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
        %r = vector.extract %v[$] : i32 from vector<3xi32>";
    gives(&body.replace('$', "%0"), "7");
    gives(&body.replace('$', "%2"), "14");
}
