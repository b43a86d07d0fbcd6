//! The manual says what becomes of every property and attribute that the dialect defines.

use std::collections::BTreeSet;
use std::{env, fs};

const DEFINITIONS: &str = "/usr/lib/llvm-22/include/mlir/Dialect/LLVMIR";
const MANUAL: &str = include_str!("../../../../../docs/calls.md");

/// The kinds of attribute whose names have neither `Attr` nor `Prop`.
const ENUMS: [&str; 4] = ["CmpPredicate", "AtomicBinOp", "AtomicOrdering", "Linkage"];

fn identifier(text: &str) -> &str {
    let is_end = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    text.split(is_end).next().unwrap_or_default()
}

/// The constraint that ends this text, which starts after a `(` or `,` outside angle brackets.
fn last_constraint(text: &str) -> &str {
    let mut depth = 0;
    let start = text.rfind(|c| {
        depth += i32::from(c == '>') - i32::from(c == '<');
        depth == 0 && matches!(c, '(' | ',')
    });
    &text[start.unwrap_or(0)..]
}

/// The names in `Constraint:$name` that are of attributes. Those of a builder's parameters have a
/// C++ type in quotes.
fn properties(definitions: &str) -> impl Iterator<Item = &str> {
    definitions.match_indices(":$").filter_map(|(at, _)| {
        let constraint = last_constraint(&definitions[..at]);
        let is_of_builder = constraint.ends_with('"') || constraint.contains("CArg<");
        let mut marks = ["Attr", "Prop"].into_iter().chain(ENUMS);
        let is_attribute = !is_of_builder && marks.any(|mark| constraint.contains(mark));
        is_attribute.then(|| identifier(&definitions[at + 2..]))
    })
}

#[test]
fn the_manual_names_every_property() {
    let read = |name: &str| fs::read_to_string(format!("{DEFINITIONS}/{name}"));
    let Ok(dialect) = read("LLVMDialect.td") else {
        let is_required = env::var("CI").is_ok_and(|value| value == "true");
        assert!(!is_required, "libmlir-22-dev is not installed");
        return eprintln!("skipped: libmlir-22-dev is not installed");
    };
    let ops = ["LLVMOps.td", "LLVMIntrinsicOps.td", "LLVMOpBase.td"].map(|it| read(it).unwrap());
    let attributes = dialect.split("return \"llvm.").skip(1);
    let attributes = attributes.filter_map(|rest| rest.split('"').next());
    let defined = ops
        .iter()
        .flat_map(|text| properties(text))
        .chain(attributes);
    let defined = BTreeSet::from_iter(defined);
    assert!(defined.len() > 150, "only {} were found", defined.len());

    let named = BTreeSet::from_iter(MANUAL.split('`').skip(1).step_by(2));
    assert_eq!(Vec::from_iter(defined.difference(&named)), [&""; 0]);
}
