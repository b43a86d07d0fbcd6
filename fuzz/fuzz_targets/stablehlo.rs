//! The syntax, the verifiers and the ops of StableHLO.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> libfuzzer_sys::Corpus {
    mliri_fuzz::parse_and_run_dialect("stablehlo.", bytes)
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mliri_fuzz::mutate_program(data, size, most, seed)
});
