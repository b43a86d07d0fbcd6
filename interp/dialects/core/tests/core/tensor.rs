//! The tensor dialect.

use mliri_interp::Ub;

use crate::support::{assert_returns, assert_rule_twins, assert_twins};

/// A `main` that returns `%r`, of the type `tensor<{result}>`. It starts with the indices `%0` to
/// `%6` and `%n` = -1, and with `%t` and `%d`, the numbers 10 to 15 as 2x3 under a static and a
/// dynamic type.
fn with_tensor(result: &str, body: &str) -> String {
    let indices: String = (0..7)
        .map(|index| format!("%{index} = arith.constant {index} : index "))
        .collect();
    format!(
        "func.func @main() -> tensor<{result}> {{
          {indices} %n = arith.constant -1 : index %seven = arith.constant 7 : i32
          %t = arith.constant dense<[[10, 11, 12], [13, 14, 15]]> : tensor<2x3xi32>
          %d = tensor.cast %t : tensor<2x3xi32> to tensor<?x?xi32>
          {body}
          return %r : tensor<{result}>
        }}"
    )
}

const ALL: &str = "[10, 11, 12, 13, 14, 15]";

#[test]
fn an_index_stays_within_its_dimension() {
    let extract = "%e = tensor.extract %t[%0, $] : tensor<2x3xi32> // here
        %r = tensor.from_elements %e, %seven : tensor<2xi32>";
    assert_twins(
        &with_tensor("2xi32", extract),
        ("%3", Ub::OutOfBounds),
        ("%2", "[12, 7]"),
    );
    let insert = "%r = tensor.insert %seven into %t[%0, $] : tensor<2x3xi32> // here";
    assert_twins(
        &with_tensor("2x3xi32", insert),
        ("%3", Ub::OutOfBounds),
        ("%2", "[10, 11, 7, 13, 14, 15]"),
    );
}

#[test]
fn an_insertion_leaves_its_operand_as_it_was() {
    let body = "%e = tensor.empty(%2) : tensor<?xi32>
        %a = tensor.insert %seven into %e[%0] : tensor<?xi32>
        %b = tensor.insert %seven into %a[%1] : tensor<?xi32>
        %r = tensor.concat dim(0) %e, %a, %b
          : (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>";
    assert_returns(
        &with_tensor("?xi32", body),
        "[undef, undef, 7, undef, 7, 7]",
    );
}

#[test]
fn a_size_is_not_negative() {
    let body = "%r = tensor.splat %seven[$] : tensor<?xi32> // here";
    assert_rule_twins(
        &with_tensor("?xi32", body),
        ("%n", "has the negative size"),
        ("%2", "[7, 7]"),
    );
}

#[test]
fn a_dimension_exists() {
    let body = "%s = tensor.dim %d, $ : tensor<?x?xi32> // here
        %k = tensor.rank %d : tensor<?x?xi32>
        %r = tensor.from_elements %s, %k : tensor<2xindex>";
    assert_twins(
        &with_tensor("2xindex", body),
        ("%2", Ub::OutOfBounds),
        ("%1", "[3, 2]"),
    );
}

#[test]
fn a_cast_asserts_the_shape() {
    for (op, element) in [("cast", "i32"), ("bitcast", "ui32")] {
        let body =
            format!("%r = tensor.{op} %d : tensor<?x?xi32> to tensor<?x$x{element}> // here");
        assert_rule_twins(
            &with_tensor(&format!("?x$x{element}"), &body),
            ("2", "the shape 2x3 is not a tensor<?x2x"),
            ("3", ALL),
        );
    }
}

#[test]
fn a_slice_lies_within_its_tensor() {
    let extract = "%r = tensor.extract_slice %t[1, %2] [1, 2] [1, $] // here
          : tensor<2x3xi32> to tensor<2xi32>";
    assert_twins(
        &with_tensor("2xi32", extract),
        ("%1", Ub::OutOfBounds),
        ("%n", "[15, 14]"),
    );
    let insert = "%s = tensor.splat %seven : tensor<2xi32>
        %r = tensor.insert_slice %s into %t[0, $] [2, 1] [1, 1] // here
          : tensor<2xi32> into tensor<2x3xi32>";
    assert_twins(
        &with_tensor("2x3xi32", insert),
        ("%3", Ub::OutOfBounds),
        ("%1", "[10, 7, 12, 13, 7, 15]"),
    );
}

#[test]
fn an_inserted_slice_has_the_size_of_its_place() {
    let body = "%s = tensor.splat %seven[$] : tensor<?xi32>
        %r = tensor.insert_slice %s into %t[0, 0] [1, %2] [1, 2] // here
          : tensor<?xi32> into tensor<2x3xi32>";
    assert_rule_twins(
        &with_tensor("2x3xi32", body),
        ("%3", "the source has the shape 3, but"),
        ("%2", "[7, 11, 7, 13, 14, 15]"),
    );
}

#[test]
fn regrouping_keeps_the_elements() {
    let expand = "%c = tensor.collapse_shape %d [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
        %r = tensor.expand_shape %c [[0, 1]] output_shape [$, 2] // here
          : tensor<?xi32> into tensor<?x2xi32>";
    assert_rule_twins(
        &with_tensor("?x2xi32", expand),
        ("%2", "6 does not expand to 2x2"),
        ("%3", ALL),
    );
    let reshape = "%s = tensor.from_elements $ : tensor<1xindex>
        %r = tensor.reshape %d(%s) : (tensor<?x?xi32>, tensor<1xindex>) -> tensor<?xi32> // here";
    assert_rule_twins(
        &with_tensor("?xi32", reshape),
        ("%5", "differ in their number of elements"),
        ("%6", ALL),
    );
}

#[test]
fn concatenated_tensors_agree_in_the_other_dimensions() {
    let body = "%s = tensor.splat %seven[$] : tensor<?x1xi32>
        %r = tensor.concat dim(1) %d, %s // here
          : (tensor<?x?xi32>, tensor<?x1xi32>) -> tensor<?x?xi32>";
    assert_rule_twins(
        &with_tensor("?x?xi32", body),
        (
            "%3",
            "the source has the shape 3x1, but the target has the shape 2x1",
        ),
        ("%2", "[10, 11, 12, 7, 13, 14, 15, 7]"),
    );
}

#[test]
fn generate_runs_its_body_for_each_element() {
    let body = "%r = tensor.generate $ {
        ^bb0(%i: index, %j: index):
          %e = tensor.extract %t[%j, %i] : tensor<2x3xi32> // here
          tensor.yield %e : i32
        } : tensor<?x2xi32>";
    assert_twins(
        &with_tensor("?x2xi32", body),
        ("%4", Ub::OutOfBounds),
        ("%3", "[10, 13, 11, 14, 12, 15]"),
    );
}

#[test]
fn padding_is_not_negative() {
    let body = "%r = tensor.pad %t low[0, $] high[0, 0] { // here
        ^bb0(%i: index, %j: index):
          tensor.yield %seven : i32
        } : tensor<2x3xi32> to tensor<2x?xi32>";
    assert_rule_twins(
        &with_tensor("2x?xi32", body),
        ("%n", "the padding -1 is negative"),
        ("%1", "[7, 10, 11, 12, 7, 13, 14, 15]"),
    );
}

#[test]
fn the_body_of_a_pad_gets_indices_into_the_result() {
    let body = "%s = tensor.from_elements %6 : tensor<1xindex>
        %r = tensor.pad %s low[2] high[1] {
        ^bb0(%i: index):
          tensor.yield %i : index
        } : tensor<1xindex> to tensor<4xindex>";
    assert_returns(&with_tensor("4xindex", body), "[0, 1, 6, 3]");
}

#[test]
fn gathered_coordinates_are_in_bounds_and_unique_if_promised() {
    let body = "%i = tensor.from_elements %2, $ : tensor<2x1xindex>
        %r = tensor.gather %t[%i] gather_dims([1]) unique // here
          : (tensor<2x3xi32>, tensor<2x1xindex>) -> tensor<2x2xi32>";
    let text = with_tensor("2x2xi32", body);
    let good = ("%0", "[12, 15, 10, 13]");
    assert_twins(&text, ("%3", Ub::OutOfBounds), good);
    assert_rule_twins(&text, ("%2", "comes twice"), good);
    assert_returns(
        &with_tensor("2x2xi32", &body.replace("unique", "").replace('$', "%2")),
        "[12, 15, 12, 15]",
    );
}

#[test]
fn scattered_coordinates_are_in_bounds_and_unique() {
    let body = "%i = tensor.from_elements %2, $ : tensor<2x1xindex>
        %s = arith.constant dense<[[[1], [2]], [[3], [4]]]> : tensor<2x2x1xi32>
        %r = tensor.scatter %s into %t[%i] scatter_dims([1]) unique // here
          : (tensor<2x2x1xi32>, tensor<2x3xi32>, tensor<2x1xindex>) -> tensor<2x3xi32>";
    let text = with_tensor("2x3xi32", body);
    let good = ("%0", "[3, 11, 1, 4, 14, 2]");
    assert_twins(&text, ("%n", Ub::OutOfBounds), good);
    assert_rule_twins(&text, ("%2", "comes twice"), good);
}
