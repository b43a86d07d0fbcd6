//! mliri against code compiled by LLVM 22: wherever mliri's answer is defined, native code must
//! give it.
//!
//! `cargo test` runs a quick part. With `MLIRI_EXHAUSTIVE=1` it runs the whole, and `--nocapture`
//! shows the totals.

mod compiled;
mod departures;
mod judge;
mod suites;

use mliri_ir::Type;
use mliri_semantics::Number;

use crate::inputs::{Random, edges};
use crate::kernel::{Kernel, width};
use compiled::Compiler;
use judge::Tally;

/// How many inputs one native process gets.
const BATCH: usize = 1 << 16;

fn is_exhaustive() -> bool {
    std::env::var_os("MLIRI_EXHAUSTIVE").is_some()
}

fn quick_or_whole<T>(quick: T, whole: T) -> T {
    if is_exhaustive() { whole } else { quick }
}

type Inputs = Box<dyn Iterator<Item = Vec<Number>>>;

/// Every `step`th of all the bit patterns.
fn all_inputs(types: Vec<Type>, step: usize) -> Inputs {
    let patterns = (0..1u64 << types.iter().map(width).sum::<u32>()).step_by(step);
    Box::new(patterns.map(move |mut bits| {
        let mut take = |width| {
            let number = Number::from_u64(width, bits);
            bits >>= width;
            number
        };
        types.iter().map(|ty| take(width(ty))).collect()
    }))
}

/// For one or two operands every combination of edges, and then random ones.
fn sampled_inputs(types: Vec<Type>) -> Inputs {
    let mut combinations = if types.len() <= 2 {
        vec![Vec::new()]
    } else {
        Vec::new()
    };
    for ty in &types {
        let extend = |first: &Vec<Number>| {
            edges(ty)
                .into_iter()
                .map(|edge| [&first[..], &[edge]].concat())
                .collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extend).collect();
    }
    // The library functions of the two widest floats are slow.
    let is_slow = types[0]
        .float_format()
        .is_some_and(|format| format.width() > 64);
    let mut random = Random::new(1);
    let count = quick_or_whole(40, if is_slow { 200 } else { 2000 });
    let samples = (0..count).map(move |_| types.iter().map(|ty| random.number(ty)).collect());
    Box::new(combinations.into_iter().chain(samples))
}

fn compare(suite: &str, kernels: &[Kernel], inputs: impl Fn(Vec<Type>) -> Inputs) {
    let Some(compiler) = Compiler::find() else {
        return;
    };
    let compiled = compiler.compile(suite, kernels);
    let mut tally = Tally::default();
    for (index, kernel) in kernels.iter().enumerate() {
        let mut inputs = inputs(kernel.input_types()).peekable();
        while inputs.peek().is_some() {
            tally.judge(kernel, inputs.by_ref().take(BATCH), |batch| {
                compiled.run(index, kernel, batch)
            });
        }
    }
    println!("{suite}: {} kernels, {tally}", kernels.len());
    tally.assert_no_mismatch();
}

#[test]
fn small_integers_on_all_inputs() {
    let widths = quick_or_whole(&[1, 2, 4][..], &[1, 2, 3, 4, 5, 6, 7, 8]);
    let kernels: Vec<_> = widths
        .iter()
        .flat_map(|&width| suites::integer(width, None))
        .collect();
    compare("small-integers", &kernels, |types| all_inputs(types, 1));
}

#[test]
fn small_floats_on_all_inputs() {
    let kernels = ["f16", "bf16"]
        .map(|ty| suites::unary_float(ty, None))
        .concat();
    compare("small-floats", &kernels, |types| {
        all_inputs(types, quick_or_whole(127, 1))
    });
}

#[test]
fn other_integers() {
    let widths = quick_or_whole(
        &[32, 64, 65][..],
        &[
            9, 13, 16, 24, 31, 32, 33, 48, 63, 64, 65, 96, 127, 128, 129, 256,
        ],
    );
    let kernels: Vec<_> = widths
        .iter()
        .flat_map(|&width| suites::integer(width, None))
        .collect();
    compare("other-integers", &kernels, sampled_inputs);
}

#[test]
fn other_floats() {
    let unary = quick_or_whole(&["f32", "f64"][..], &["f32", "f64", "f80", "f128"]);
    let others = quick_or_whole(
        &["f16", "f32", "f64"][..],
        &["f16", "bf16", "f32", "f64", "f80", "f128"],
    );
    let unary = unary.iter().flat_map(|ty| suites::unary_float(ty, None));
    let kernels: Vec<_> = unary
        .chain(others.iter().flat_map(|ty| suites::other_float(ty, None)))
        .collect();
    compare("other-floats", &kernels, sampled_inputs);
}

#[test]
fn vectors() {
    let mut kernels = Vec::new();
    for &(width, lanes) in quick_or_whole(
        &[(32, 4)][..],
        &[(1, 8), (8, 16), (13, 3), (16, 8), (32, 4), (64, 2)],
    ) {
        kernels.extend(suites::integer(width, Some(lanes)));
        kernels.extend(suites::across_lanes(&format!("i{width}"), lanes));
    }
    for &(ty, lanes) in quick_or_whole(&[("f32", 4)][..], &[("f16", 4), ("f32", 4), ("f64", 2)]) {
        kernels.extend(
            [
                suites::unary_float(ty, Some(lanes)),
                suites::other_float(ty, Some(lanes)),
            ]
            .concat(),
        );
        kernels.extend(suites::across_lanes(ty, lanes));
    }
    compare("vectors", &kernels, sampled_inputs);
}
