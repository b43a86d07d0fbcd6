use mliri_interp::{Reason, Ub};

use super::{assert_gives, combine, main, outcomes};
use crate::support::{assert_returns, assert_rule_twins, assert_stops, assert_twins};

const MATRIX: &str = "%m = [[1, 2, 3], [4, 5, 6]] : T<2x3xi8>";

#[track_caller]
fn of_matrix(op: &str, ty: &str, expected: &str) {
    assert_gives(
        ty,
        &format!("{MATRIX}\n%r = stablehlo.{op} : (T<2x3xi8>) -> {ty}"),
        expected,
    );
}

#[test]
fn elements_change_places() {
    of_matrix(
        "transpose %m, dims = [1, 0]",
        "T<3x2xi8>",
        "[[1, 4], [2, 5], [3, 6]]",
    );
    of_matrix("reshape %m", "T<3x2xi8>", "[[1, 2], [3, 4], [5, 6]]");
    of_matrix(
        "reverse %m, dims = [1]",
        "T<2x3xi8>",
        "[[3, 2, 1], [6, 5, 4]]",
    );
    of_matrix("slice %m [1:2, 0:3:2]", "T<1x2xi8>", "[[4, 6]]");
    of_matrix(
        "broadcast_in_dim %m, dims = [2, 0]",
        "T<3x1x2xi8>",
        "[[[1, 4]], [[2, 5]], [[3, 6]]]",
    );
    of_matrix("get_dimension_size %m, dim = 1", "T<i32>", "3");
}

#[test]
fn a_list_may_be_written_as_dense_elements() {
    let body = format!(
        "{MATRIX}\n%r = \"stablehlo.transpose\"(%m) {{permutation = dense<[1, 0]> : T<2xi64>}} : (T<2x3xi8>) -> T<3x2xi8>"
    );
    assert_gives("T<3x2xi8>", &body, "[[1, 4], [2, 5], [3, 6]]");
}

#[test]
fn negative_padding_removes_from_the_spread_elements() {
    let body = "%a = [1, 2, 3] : T<3xi8>\n%p = 9 : T<i8>
        %r = stablehlo.pad %a, %p, low = [-1], high = [1], interior = [1] : (T<3xi8>, T<i8>) -> T<5xi8>";
    assert_gives("T<5xi8>", body, "[9, 2, 9, 3, 9]");
}

#[test]
fn an_empty_input_adds_nothing_to_a_concatenation() {
    let body = "%a = 0 : T<0xi8>\n%b = stablehlo.iota dim = 0 : T<2xi8>
        %r = stablehlo.concatenate %a, %b, %b, dim = 0 : (T<0xi8>, T<2xi8>, T<2xi8>) -> T<4xi8>";
    assert_gives("T<4xi8>", body, "[0, 1, 0, 1]");
}

#[test]
fn a_start_is_clamped_as_its_type_reads_it() {
    let slice = |start| {
        format!(
            "%a = [1, 2, 3, 4] : T<4xi8>\n%i = {start}
             %r = stablehlo.dynamic_slice %a, %i, sizes = [2] : (T<4xi8>, {}) -> T<2xi8>",
            str::split_once(start, ": ").unwrap().1
        )
    };
    assert_gives("T<2xi8>", &slice("-1 : T<i8>"), "[1, 2]");
    assert_gives("T<2xi8>", &slice("255 : T<ui8>"), "[3, 4]");
    let body = "%a = [1, 2, 3] : T<3xi8>\n%u = 9 : T<2xi8>\n%i = 5 : T<i32>
        %r = stablehlo.dynamic_update_slice %a, %u, %i : (T<3xi8>, T<2xi8>, T<i32>) -> T<3xi8>";
    assert_gives("T<3xi8>", body, "[1, 9, 9]");
}

#[test]
fn sizes_given_as_values_must_suit() {
    let with = |ty, op| {
        main(
            ty,
            &format!("{MATRIX}\n%s = $ : T<2xi32>\n%r = stablehlo.{op} -> {ty} // here"),
        )
    };
    let all = "[1, 2, 3, 4, 5, 6]";
    let reshape = "dynamic_reshape %m, %s : (T<2x3xi8>, T<2xi32>)";
    assert_rule_twins(
        &with("T<?x?xi8>", reshape),
        ("[2, 2]", "elements"),
        ("[3, 2]", all),
    );
    assert_rule_twins(
        &with("T<3x?xi8>", reshape),
        ("[6, 1]", "is not a"),
        ("[3, 2]", all),
    );
    let broadcast = "dynamic_broadcast_in_dim %m, %s, dims = [0, 1] : (T<2x3xi8>, T<2xi32>)";
    assert_rule_twins(
        &with("T<?x?xi8>", broadcast),
        ("[2, 4]", "broadcast"),
        ("[2, 3]", all),
    );
    let slice = "real_dynamic_slice %m, %s, %s, %s : (T<2x3xi8>, T<2xi32>, T<2xi32>, T<2xi32>)";
    assert_rule_twins(
        &with("T<?x?xi8>", slice),
        ("[3, 1]", "range"),
        ("[2, 1]", "[]"),
    );
}

fn gather_rows(indices: &str, attributes: &str) -> String {
    format!(
        "{MATRIX}\n%i = {indices} : T<3x1xi32>
         %r = \"stablehlo.gather\"(%m, %i) {{slice_sizes = array<i64: 1, 2>{attributes}, // here
             dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
                 start_index_map = [0], index_vector_dim = 1>}} : (T<2x3xi8>, T<3x1xi32>) -> T<3x2xi8>"
    )
}

#[test]
fn a_gather_clamps_its_starts() {
    assert_gives(
        "T<3x2xi8>",
        &gather_rows("[[7], [-1], [1]]", ""),
        "[[4, 5], [1, 2], [4, 5]]",
    );
}

#[test]
fn indices_that_are_said_to_be_sorted_must_be() {
    let text = main(
        "T<3x2xi8>",
        &gather_rows("$", ", indices_are_sorted = true"),
    );
    assert_rule_twins(
        &text,
        ("[[1], [0], [1]]", "not sorted"),
        ("[[0], [1], [1]]", "[1, 2, 4, 5, 4, 5]"),
    );
}

#[test]
fn sorted_indices_must_ascend_within_each_batch() {
    let body = format!(
        "{MATRIX}\n%i = $ : T<2x2xi32>
         %r = \"stablehlo.gather\"(%m, %i) {{slice_sizes = array<i64: 1, 1>, indices_are_sorted = true, // here
             dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0],
                 start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 2>}}
             : (T<2x3xi8>, T<2x2xi32>) -> T<2x2xi8>"
    );
    assert_rule_twins(
        &main("T<2x2xi8>", &body),
        ("[[1, 2], [1, 0]]", "not sorted"),
        ("[[1, 2], [0, 1]]", "[2, 3, 4, 5]"),
    );
}

#[test]
fn each_batch_gathers_from_its_own_row() {
    let body = format!(
        "{MATRIX}\n%i = [2, 0] : T<2xi32>
         %r = \"stablehlo.gather\"(%m, %i) {{slice_sizes = array<i64: 1, 1>,
             dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0],
                 start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>}}
             : (T<2x3xi8>, T<2xi32>) -> T<2xi8>"
    );
    assert_gives("T<2xi8>", &body, "[3, 4]");
    let body = format!(
        "{MATRIX}\n%i = [2, 0] : T<2xi32>
         %r = \"stablehlo.torch_index_select\"(%m, %i) {{dim = 1, batch_dims = 0}} : (T<2x3xi8>, T<2xi32>) -> T<2x2xi8>"
    );
    assert_gives("T<2x2xi8>", &body, "[[3, 1], [6, 4]]");
}

/// Two windows of two elements each, in four zeros.
fn scatter(region: &str, indices: &str, attributes: &str) -> String {
    let body = format!(
        "%a = 0 : T<4xi8>\n%i = {indices} : T<2x1xi32>\n%u = [[1, 2], [10, 20]] : T<2x2xi8>
         %r = \"stablehlo.scatter\"(%a, %i, %u) // here
             {region} {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
                 scatter_dims_to_operand_dims = [0], index_vector_dim = 1>{attributes}}}
             : (T<4xi8>, T<2x1xi32>, T<2x2xi8>) -> T<4xi8>"
    );
    main("T<4xi8>", &body)
}

#[test]
fn a_scatter_skips_each_element_that_falls_outside() {
    assert_returns(
        &scatter(&combine("add", "i8"), "[[-1], [3]]", ""),
        "[2, 0, 0, 10]",
    );
}

#[test]
fn colliding_updates_come_in_any_order() {
    let replace = "({ ^bb0(%x: T<i8>, %y: T<i8>): stablehlo.return %y : T<i8> })";
    assert_eq!(
        outcomes(&scatter(replace, "[[0], [1]]", "")),
        ["[1, 10, 20, 0]", "[1, 2, 20, 0]"]
    );
    assert_eq!(
        outcomes(&scatter(&combine("add", "i8"), "[[0], [1]]", "")),
        ["[1, 12, 20, 0]"]
    );
}

#[test]
fn indices_that_are_said_to_be_unique_must_be() {
    let text = scatter(&combine("add", "i8"), "$", ", unique_indices = true");
    assert_rule_twins(
        &text,
        ("[[0], [1]]", "unique_indices"),
        ("[[0], [2]]", "[1, 2, 10, 20]"),
    );
}

#[test]
fn a_poison_index_is_undefined() {
    let body = "%a = [1, 2] : T<2xi8>\n%poison = ub.poison : T<i32>\n%one = 1 : T<i32>
        %r = stablehlo.dynamic_slice %a, $, sizes = [1] : (T<2xi8>, T<i32>) -> T<1xi8> // here";
    assert_twins(
        &main("T<1xi8>", body),
        ("%poison", Ub::PoisonUse),
        ("%one", "[2]"),
    );
}

#[test]
fn shapes_broadcast_under_a_constraint() {
    let body = "%a = 0 : T<2x1xi8>\n%s = shape.shape_of %a : T<2x1xi8> -> T<2xindex>
        %t = shape.const_shape [$, 3] : T<2xindex>
        %w = shape.cstr_broadcastable %s, %t : T<2xindex>, T<2xindex> // here
        %r = shape.assuming %w -> (index) {
            %b = shape.broadcast %s, %t : T<2xindex>, T<2xindex> -> T<2xindex>
            %n = shape.num_elements %b : T<2xindex> -> index
            shape.assuming_yield %n : index
        }";
    assert_returns(&main("index", &body.replace('$', "1")), "6");
    assert_stops(&main("index", &body.replace('$', "5")), Reason::Trap);
}
