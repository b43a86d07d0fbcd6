//! The rules, older forms and indexing maps of the linalg dialect.

use std::env;
use std::process::Command;

use mliri_ir::{Attr, AttrKind, Op, known_ops};

use crate::{assert_near_misses, assert_same, attribute, read};

const SAMPLE: &str = include_str!("samples/linalg.mlir");

#[test]
fn the_sample_shows_every_op_of_mlir_22() {
    let is_current = |name: &&str| {
        let is_of_another_release = ["elemwise", "_transpose_", "scaled_contract"]
            .iter()
            .any(|part| name.contains(part));
        name.starts_with("linalg.") && !is_of_another_release
    };
    let shown = read(SAMPLE).op_names().to_vec();
    assert_eq!(
        known_ops()
            .filter(is_current)
            .find(|name| !shown.iter().any(|other| **other == **name)),
        None
    );
}

#[test]
fn indexing_maps_are_those_that_mlir_generalizes_to() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ir/samples/linalg.mlir");
    let Ok(output) = Command::new("mlir-opt-22")
        .args(["--linalg-generalize-named-ops", path])
        .output()
    else {
        assert!(
            !env::var("CI").is_ok_and(|value| value == "true"),
            "mlir-opt-22 is not installed"
        );
        return eprintln!("skipped: mlir-opt-22 is not installed");
    };
    let maps_of_named = |text: &str| -> Vec<Attr> {
        let module = read(text);
        let is_named = |op: &Op<'_>| op.parent().and_then(Op::symbol_name) == Some("named");
        let maps = module
            .ops()
            .filter(is_named)
            .filter_map(Op::indexing_maps)
            .flatten();
        maps.map(|map| attribute(&Attr::new(AttrKind::AffineMap(map)).to_string()))
            .collect()
    };
    let ours = maps_of_named(SAMPLE);
    let theirs = maps_of_named(&String::from_utf8(output.stdout).unwrap());
    assert_eq!(
        ours.iter()
            .zip(&theirs)
            .find(|(ours, theirs)| ours != theirs),
        None
    );
    assert!(ours.len() == theirs.len() && ours.len() > 200);
}

#[test]
fn each_rule_refuses_a_near_miss() {
    assert_near_misses(
        SAMPLE,
        &[
            (
                "matvec ins(%m2, %m1 : !m2, !m1)",
                "matvec ins(%m2, %m2 : !m2, !m2)",
                "rank 1",
            ),
            (
                "matvec ins(%m2, %m1 : !m2, !m1)",
                "matvec ins(%m2 : !m2)",
                "2 operands",
            ),
            (
                "#s2 = dense<[2, 3]> : tensor<2xi64>",
                "#s2 = dense<2> : tensor<3xi64>",
                "'strides'",
            ),
            ("[#jk, #ik, #ij]", "[#jk, #ik]", "2 indexing maps"),
            ("[#jk, #ik, #ij]", "[#ij, #ij, #ij]", "extent of loop 2"),
            (
                "%h: memref<4xf16>",
                "%h: memref<4xf16>, %long: memref<5xf16>) { linalg.copy ins(%h : memref<4xf16>) outs(%long : memref<5xf16>) return } func.func @rest(%f: memref<4xf32>, %h: memref<4xf16>",
                "both the extents",
            ),
            (
                "outs(%c : memref<4xcomplex<f32>>)",
                "outs(%n : memref<4xindex>)",
                "cannot convert",
            ),
            (
                "linalg.div ins(%c",
                "linalg.max ins(%c",
                "has no 'max_signed'",
            ),
            ("[2, 0, 1]", "[2, 0, 0]", "permutation"),
            ("dimensions = [0, 2]", "dimensions = [0, 3]", "distinct"),
            (
                "^bb0(%old: f32)",
                "^bb0(%old: f64)",
                "arguments of its region",
            ),
            (
                "linalg.yield %a, %d : f32, f32",
                "linalg.yield %a : f32",
                "'linalg.yield'",
            ),
            ("linalg.index 0", "linalg.index 1", "names loop 1"),
            ("} -> !row", "} -> tensor<f32>", "its results"),
            ("dimension(0)", "dimension(1)", "names dimension"),
            ("inner_tiles = [%i]", "inner_tiles = [%i, 2]", "tile size"),
            (
                "outer_dims_perm = [0]",
                "outer_dims_perm = [1]",
                "permutation",
            ),
        ],
    );
}

#[test]
fn older_forms_are_upgraded() {
    for (current, older) in [
        ("linalg.pack", "tensor.pack"),
        ("linalg.unpack", "tensor.unpack"),
        ("fmr(F_2_3)", "m(2) r(3)"),
        ("outs(%r : !row) (%old: f32)", "outs(%r : !row) ()"),
    ] {
        assert_same(SAMPLE, &SAMPLE.replace(current, older));
    }
}
