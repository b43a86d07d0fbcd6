//! Every dialect, DXSA included.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mliri_ir::decode(bytes.to_vec())
        .into_iter()
        .for_each(mliri_fuzz::parse_and_run);
});
