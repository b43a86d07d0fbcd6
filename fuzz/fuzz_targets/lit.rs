//! The reader of a lit test's RUN lines and parts.
#![no_main]

use std::path::Path;

// The only public way to this reader is `validate`, which would start compilers with the flags that
// the fuzzer makes up.
#[path = "../../conformance/src/validate/lit.rs"]
mod lit;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (recipes, _) = lit::recipes(text, Path::new("tests"), &|tool| tool.ends_with("opt"));
    let line_count = text.lines().count();
    for recipe in recipes {
        assert!((1..=line_count).contains(&recipe.line));
        for part in lit::parts(text, recipe.marker.as_deref()) {
            assert!(part.line_of("f") <= line_count + 1);
        }
    }
});
