//! Every dialect, DXSA included.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mliri_fuzz::parse_and_run(mliri_ir::decode(bytes));
});
