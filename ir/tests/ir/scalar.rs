//! The rules and older forms of the func, arith, math, index, cf, complex, scf and affine dialects.

use crate::{assert_near_misses, assert_same, read};

const SAMPLE: &str = include_str!("samples/scalar.mlir");

#[test]
fn each_rule_refuses_a_near_miss() {
    assert_near_misses(
        SAMPLE,
        &[
            ("i32 to i64", "i32 to i16", "wider than"),
            ("f32 to f16", "f32 to f64", "narrower than"),
            (
                "index to i8",
                "index to index",
                "between index and an integer",
            ),
            ("to vector<2xi32>", "to vector<2xi16>", "as wide as"),
            ("to vector<2xi32>", "to vector<4xi32>", "one shape"),
            (
                "select %0, %v, %v : vector<2xi1>, vector<2xf32>",
                "select %0, %x, %x : vector<2xi1>, f32",
                "shape of",
            ),
            ("index.constant -3", "arith.constant 3 : ui8", "signless"),
            ("2.0 : f32]", "2.0 : f64]", "two parts"),
            ("complex<f32> to i64", "complex<f32> to i32", "of its width"),
            (
                "call @declared(%a) : (i32)",
                "call @declared(%x) : (f32)",
                "its arguments",
            ),
            (
                "constant @declared",
                "constant @missing",
                "undefined symbol",
            ),
            ("return %result : i32", "return", "what it returns"),
            ("scf.yield %sum : f32", "scf.yield %k : i32", "'scf.yield'"),
            (" else { scf.yield %a : i32 }", "", "may be empty"),
            (
                "scf.condition(%c) %x : f32",
                "scf.condition(%c)",
                "'scf.condition'",
            ),
            ("case 7", "case 1", "twice"),
            (
                "(%k, %l) = (%i, %i) to",
                "(%k) = (%i, %i) to",
                "arguments of its region",
            ),
            ("%q: f32):", "%q: f32, %r: f32):", "arguments of its region"),
            ("to (4) step (2)", "to (4, 4) step (2)", "as many"),
            ("%t into %out", "%t into %t", "shared_outs"),
            ("(d0, s0)>(%i)[%n]", "(d0, s0)>(%i)", "inputs"),
            ("(d0, s0)>(%i)[%n]", "(d0, s0)>(%i, %n)", "dimensions"),
            ("by (4)", "by (4, 4, 4)", "basis"),
            ("%m[%k + 1, symbol(%n)]", "%m[%k]", "rank 1"),
            ("\"maximumf\"", "\"maxs\"", "cannot reduce"),
            ("%n, %n, %i :", "%n, %n :", "stride"),
        ],
    );
}

#[test]
fn a_schedule_ends_where_its_op_does() {
    let module = read(SAMPLE);
    assert_eq!(
        module
            .ops()
            .filter(|op| op.name().starts_with("transform."))
            .count(),
        1
    );
    assert!(
        module
            .ops()
            .any(|op| op.symbol_name() == Some("after_the_schedule"))
    );
}

#[test]
fn older_forms_are_upgraded() {
    let function = |body: &str| format!("func.func @f(%i: index) {{ {body} return }}");
    assert_same(
        &function(r#"%0 = "affine.delinearize_index"(%i, %i) : (index, index) -> index"#),
        &function("%0 = affine.delinearize_index %i into (%i) : index"),
    );
}
