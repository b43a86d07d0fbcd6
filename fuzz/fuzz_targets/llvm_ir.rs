//! The reader of LLVM IR. The comment makes any input count as that language.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mliri_fuzz::parse_and_run(format!(";\n{}", mliri_ir::decode(bytes)));
});
