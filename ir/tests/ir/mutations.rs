//! Damaged files: each is refused at a place in its text, or else is a module that survives
//! printing.

use mliri_ir::{first_difference, parse, print};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::{read, samples};

const STRANGERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "4294967296",
    "9223372036854775807",
    "i0",
    "i1",
    "i64",
    "f16",
    "index",
    "!llvm.void",
    "?",
    "é",
    "\"",
    "\\",
    "vector<[2]xi1>",
    "tensor<*xf32>",
    "memref<f32>",
    "[]",
    "{}",
    "()",
];

/// Words, with their sigils and the spaces after them, and single marks.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || "_.%^#!@".contains(letter);
    let mut starts = vec![0];
    for ((offset, letter), previous) in text.char_indices().skip(1).zip(text.chars()) {
        if !(letter.is_whitespace() || is_word(letter) && is_word(previous)) {
            starts.push(offset);
        }
    }
    starts.push(text.len());
    starts
        .windows(2)
        .map(|pair| &text[pair[0]..pair[1]])
        .collect()
}

pub(crate) fn mutate(text: &str, kind: u8, place: Index, other: Index) -> String {
    let mut tokens = tokens(text);
    let place = place.index(tokens.len());
    let near = (place + other.index(8)).min(tokens.len() - 1);
    match kind {
        0 => tokens.truncate(place),
        1 => drop(tokens.drain(place..=near)),
        2 => tokens.swap(place, near),
        3 => tokens[place] = STRANGERS[other.index(STRANGERS.len())],
        _ => {
            // A token of the same sort often leaves the syntax whole, and so reaches the verifier.
            let first = tokens[place].chars().next();
            let alike: Vec<_> = tokens
                .iter()
                .copied()
                .filter(|token| token.chars().next() == first)
                .collect();
            tokens[place] = alike[other.index(alike.len())];
        }
    }
    tokens.concat()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn are_refused_or_printable(sample: Index, kind in 0..7u8, place: Index, other: Index) {
        let text = mutate(&sample.get(&samples::all()).1, kind, place, other);
        match parse(text.clone()) {
            Ok(module) => {
                let difference = first_difference(&module, &read(&print(&module)));
                let has_gaps = module.unreadable_ops().next().is_some();
                prop_assert_eq!(difference.is_some(), has_gaps, "{:?}", difference);
            }
            Err(error) => {
                let quoted = error.span.clone().and_then(|span| text.get(span));
                prop_assert!(quoted.is_some(), "{error}");
            }
        }
    }
}
