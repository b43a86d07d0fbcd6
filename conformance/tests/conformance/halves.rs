//! Wide integers that a pass has split in two.

use mliri_conformance::Rung;

use crate::refinement::{assert_refines, function, mismatch};

#[test]
fn the_low_half_comes_first() {
    let before = function(
        "%x: i64",
        "i64",
        "%c = arith.constant 32 : i64\n%r = arith.shli %x, %c : i64",
    );
    let with = |lanes: &str| {
        let body = format!(
            "%zero = arith.constant dense<0> : vector<2xi32>
             %r = vector.shuffle %x, %zero [{lanes}] : vector<2xi32>, vector<2xi32>"
        );
        function("%x: vector<2xi32>", "vector<2xi32>", &body)
    };
    assert_refines(&before, &with("2, 0"));
    mismatch(&before, &with("1, 2"), Rung::OtherValue);
}
