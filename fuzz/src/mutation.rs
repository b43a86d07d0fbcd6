//! Mutations that keep a program's syntax. Those of libFuzzer nearly always break it, and so seldom
//! reach the verifiers and the ops.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: &str = "0 1 2 3 5 -1 -2 64 65536 2147483647 -2147483648 4294967296 \
                       9223372036854775807 -9223372036854775808";
const ELEMENT_TYPES: &str =
    "i1 i4 i8 i16 i32 i48 i64 ui8 ui32 ui64 index f8E4M3FN bf16 f16 f32 f64";

/// A custom mutator for libFuzzer. It mostly replaces a number or an element type, in one place or
/// wherever it stands.
pub fn mutate_program(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let text = std::str::from_utf8(&data[..size]).ok();
    let mutant = text.and_then(|text| mutant_of(text, &mut rng));
    match mutant.filter(|mutant| mutant.len() <= most) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(mutant.as_bytes());
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

/// `None` leaves the mutation to libFuzzer.
fn mutant_of(text: &str, rng: &mut Rng) -> Option<String> {
    let (places, words) = match rng.u32(..4) {
        0 => return None,
        1 => (element_types(text), ELEMENT_TYPES),
        _ => (numbers(text), NUMBERS),
    };
    let chosen = rng.choice(&places)?;
    let new = rng.choice(Vec::from_iter(words.split_whitespace()))?;
    let is_everywhere = rng.bool();
    let mut mutant = text.to_owned();
    for place in places.iter().rev() {
        if place == chosen || is_everywhere && text[place.clone()] == text[chosen.clone()] {
            mutant.replace_range(place.clone(), new);
        }
    }
    Some(mutant)
}

/// The runs of digits that are extents or values, and no part of a name.
fn numbers(text: &str) -> Vec<Range<usize>> {
    let starts = text
        .match_indices(['<', 'x', '[', ' '])
        .map(|(at, _)| at + 1);
    let places = starts.map(|start| {
        let digits = text[start..].bytes().take_while(u8::is_ascii_digit);
        start..start + digits.count()
    });
    places.filter(|place| !place.is_empty()).collect()
}

fn element_types(text: &str) -> Vec<Range<usize>> {
    let starts = text.match_indices(['<', 'x']).map(|(at, _)| at + 1);
    let places = starts.filter_map(|start| {
        let (name, _) = text[start..].split_once('>')?;
        let is_element = ELEMENT_TYPES.split_whitespace().any(|known| known == name);
        is_element.then(|| start..start + name.len())
    });
    places.collect()
}
