use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::parse;

const DEFINE: &str = r#"%x = "t.define"() : () -> i32"#;
const USE: &str = r#""t.use"(%x) : (i32) -> ()"#;

fn function(body: &str) -> String {
    format!("llvm.func @f(%c: i1) {{\n{body}\n}}")
}

#[track_caller]
fn twins(valid: &str, invalid: &str, fault: &str) {
    assert_eq!(parse(function(valid)).err(), None);
    let message = parse(function(invalid))
        .err()
        .expect("an error")
        .to_string();
    assert!(message.contains(fault), "{message}");
}

#[test]
fn a_definition_comes_before_its_use() {
    twins(
        &format!("{DEFINE} {USE} llvm.return"),
        &format!("{USE} {DEFINE} llvm.return"),
        "2:1: 't.use' op uses %x",
    );
}

#[test]
fn a_region_sees_only_what_comes_before_its_op() {
    let region = format!("\"t.region\"() ({{ {USE} }}) : () -> ()");
    twins(
        &format!("{DEFINE} {region} llvm.return"),
        &format!("{region} {DEFINE} llvm.return"),
        "dominate",
    );
    let own_result = format!("%x = \"t.region\"() ({{ {USE} }}) : () -> i32 llvm.return");
    twins(
        &format!("{DEFINE} {region} llvm.return"),
        &own_result,
        "dominate",
    );
}

#[test]
fn graph_regions_and_dead_blocks_have_no_order() {
    let live = format!("llvm.br ^a ^a: {USE} {DEFINE} llvm.return");
    twins(
        &format!("llvm.return ^a: {USE} {DEFINE} llvm.return"),
        &live,
        "dominate",
    );
    twins(
        &format!("\"t.graph\"() ({{ {USE} {DEFINE} }}) : () -> () llvm.return"),
        &live,
        "dominate",
    );
}

#[test]
fn an_isolated_op_sees_nothing_outside() {
    let inside = |name| format!("{DEFINE} \"{name}\"() ({{ {USE} }}) : () -> () llvm.return");
    twins(&inside("t.open"), &inside("builtin.module"), "%x");
}

#[test]
fn a_block_ends_with_its_only_terminator() {
    twins(
        "llvm.return",
        "llvm.return\nllvm.return",
        "must be the last",
    );
    twins(
        "llvm.br ^a ^a: llvm.return",
        "llvm.br ^a ^a:",
        "empty block",
    );
    twins(
        r#""t.maybe_terminator"() : () -> ()"#,
        "%u = llvm.mlir.undef : i1",
        "not a terminator",
    );
}

#[test]
fn a_branch_fits_its_target() {
    let branch = |passed, taken| {
        format!("llvm.cond_br %c, ^a{passed}, ^b ^a{taken}: llvm.return ^b: llvm.return")
    };
    twins(
        &branch("(%c : i1)", "(%p: i1)"),
        &branch("", "(%p: i1)"),
        "wrong number of operands for successor #0: 0",
    );
    twins(
        &branch("(%c : i1)", "(%p: i1)"),
        &branch("(%c : i1)", "(%p: i8)"),
        "whose argument %p has type i8",
    );
    let jump =
        |to| format!("\"t.op\"() ({{ ^a: llvm.br ^b ^b: llvm.br {to} }}) : () -> () llvm.return");
    twins(&jump("^b"), &jump("^a"), "entry block");
}

fn reaches(successors: &[Vec<usize>], target: usize, avoiding: usize) -> bool {
    let mut seen = vec![false; successors.len()];
    let mut pending = vec![0];
    while let Some(block) = pending.pop() {
        if block != avoiding && !std::mem::replace(&mut seen[block], true) {
            pending.extend(&successors[block]);
        }
    }
    seen[target]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 100,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_block_dominates_those_that_cannot_be_reached_around_it(
        successors in vec(vec(1..10usize, 1..4), 10),
    ) {
        for (home, user) in (0..10).flat_map(|home| (0..10).map(move |user| (home, user))) {
            let blocks = successors.iter().enumerate().map(|(block, targets)| {
                let targets: Vec<_> = targets.iter().map(|target| format!("^b{target}")).collect();
                let define = if block == home { DEFINE } else { "" };
                let using = if block == user { USE } else { "" };
                let targets = targets.join(", ");
                format!("^b{block}: {define} {using} \"t.branch\"()[{targets}] : () -> ()\n")
            });
            let blocks: String = blocks.collect();
            let text = format!("\"t.function\"() ({{ {blocks} }}) : () -> ()");
            let dominates = !reaches(&successors, user, home);
            prop_assert_eq!(parse(text).is_ok(), dominates, "{} over {}", home, user);
        }
    }
}
