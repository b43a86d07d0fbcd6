//! Reductions, scans and products.

use std::collections::BTreeSet;

use mliri_interp::{BuiltIn, Machine, Options, Program, Target};

use super::{check, program};
use crate::support::run_with;

fn results_over_seeds(body: &str, result: &str) -> usize {
    let at = |seed| {
        let mut options = Options::default();
        options.seed = seed;
        run_with(&program(body, result), Target::default(), options)
            .ending
            .unwrap()
    };
    (0..12).map(at).collect::<BTreeSet<_>>().len()
}

#[test]
fn each_integer_kind_combines() {
    let kinds = [
        ("add", 5),
        ("mul", -36),
        ("minui", 3),
        ("minsi", -2),
        ("maxui", -2),
        ("maxsi", 6),
        ("and", 2),
        ("or", -1),
        ("xor", -5),
    ];
    for (kind, expected) in kinds {
        let acc = if kind == "add" { ", %acc" } else { "" };
        let body = format!(
            "%a = arith.constant dense<[3, -2, 6]> : vector<3xi8>
            %acc = arith.constant -2 : i8
            %r = vector.reduction <{kind}>, %a{acc} : vector<3xi8> into i8"
        );
        check(&body, "i8", &expected.to_string());
    }
}

#[test]
fn a_masked_off_lane_does_not_spread_its_poison() {
    let body = "%s = vector.shuffle %v, %v [1, -1] : vector<2x3xi32>, vector<2x3xi32>
        %k = vector.constant_mask [$, 2] : vector<2x3xi1>
        %a = vector.broadcast %pad : i32 to vector<3xi32>
        %r = vector.mask %k { vector.multi_reduction <add>, %s, %a [0] : vector<2x3xi32> to vector<3xi32> } : vector<2x3xi1> -> vector<3xi32>";
    check(&body.replace('$', "1"), "vector<3xi32>", "[3, 4, -1]");
    check(
        &body.replace('$', "2"),
        "vector<3xi32>",
        "[poison, poison, -1]",
    );
}

#[test]
fn only_unordered_float_reductions_depend_on_the_seed() {
    let results = |op: &str| {
        let body = "%a = arith.constant dense<[1.0e8, 1.0, -1.0e8, 1.0]>
          : vector<4xf32>\n%z = arith.constant 0.0 : f32";
        results_over_seeds(&format!("{body}\n%r = {op}"), "f32")
    };
    assert_eq!(
        results("vector.reduction <add>, %a : vector<4xf32> into f32"),
        1
    );
    assert!(results("vector.reduction <add>, %a fastmath<reassoc> : vector<4xf32> into f32") > 1);
    assert!(results("vector.multi_reduction <add>, %a, %z [0] : vector<4xf32> to f32") > 1);
}

#[test]
fn a_scan_uses_its_initial_value_only_if_it_is_exclusive() {
    let body = "%a = vector.broadcast %pad : i32 to vector<2xi32>
        %r, %last = vector.scan <add>, %v, %a {inclusive = $, reduction_dim = 1}
          : vector<2x3xi32>, vector<2xi32>";
    check(
        &body.replace('$', "true"),
        "vector<2x3xi32>",
        "[1, 3, 6, 4, 9, 15]",
    );
    check(
        &body.replace('$', "false"),
        "vector<2x3xi32>",
        "[-1, 0, 2, -1, 3, 8]",
    );
}

const GRAM: &str = r#"{indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
  affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"]}"#;

#[test]
fn a_contraction_extends_its_operands_and_obeys_a_mask() {
    let body = format!(
        "%a = arith.constant dense<[[100, -100, 1], [1, 2, 3]]> : vector<2x3xi8>
        %acc = vector.broadcast %pad : i32 to vector<2x2xi32>
        %k = vector.constant_mask [$] : vector<2x2x3xi1>
        %r = vector.mask %k {{ vector.contract {GRAM} %a, %a, %acc : vector<2x3xi8>, vector<2x3xi8> into vector<2x2xi32> }}
          : vector<2x2x3xi1> -> vector<2x2xi32>"
    );
    check(
        &body.replace('$', "2, 2, 3"),
        "vector<2x2xi32>",
        "[20000, -98, -98, 13]",
    );
    check(
        &body.replace('$', "1, 2, 1"),
        "vector<2x2xi32>",
        "[9999, 99, -1, -1]",
    );
}

#[test]
fn an_outer_product_rounds_once() {
    let body = "%a = arith.constant dense<4097.0> : vector<1xf32>
        %acc = arith.constant dense<-16785408.0> : vector<1x1xf32>
        %p = vector.outerproduct %a, %a, %acc : vector<1xf32>, vector<1xf32>
        %r = arith.fptosi %p : vector<1x1xf32> to vector<1x1xi32>";
    check(body, "vector<1x1xi32>", "[1]");
}

#[test]
fn flat_matrices_are_column_major() {
    let body = "%f = vector.shape_cast %v : vector<2x3xi32> to vector<6xi32>
        %r = vector.matrix_multiply %f, %f {lhs_rows = 2 : i32, lhs_columns = 3 : i32, rhs_columns = 2 : i32}
          : (vector<6xi32>, vector<6xi32>) -> vector<4xi32>";
    check(body, "vector<4xi32>", "[22, 28, 49, 64]");
}

#[test]
fn a_contraction_records_a_choice_only_if_it_may_round() {
    let choices = |factor: &str| {
        let body = format!(
            "%a = arith.constant dense<[[1.0, -2.0, {factor}], [4.0, 5.0, 6.0]]> : vector<2x3xf32>
            %acc = arith.constant dense<0.25> : vector<2x2xf32>
            %r = vector.contract {GRAM} %a, %a, %acc
              : vector<2x3xf32>, vector<2x3xf32> into vector<2x2xf32>"
        );
        let module = mliri_ir::parse(program(&body, "vector<2x2xf32>")).unwrap();
        let program = Program::new(module, Target::default()).unwrap();
        let mut machine = Machine::new(&program, Options::default());
        machine.start(program.entry(None).unwrap(), Vec::new());
        machine.run_to_end().unwrap();
        machine.chooser().total()
    };
    assert_eq!(
        [choices("0.5"), choices("0.1"), choices("4097.0")],
        [0, 1, 1]
    );
}
