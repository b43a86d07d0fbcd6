//! The input is the text of inline assembly, which is PTX only in a kernel.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let assembly: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
    mliri_fuzz::parse_and_launch(format!(
        r#"llvm.func @f(%a: i32, %b: f32, %c: i1, %p: !llvm.ptr) -> i32 {{
             %r = llvm.inline_asm has_side_effects "{assembly}", "=r,r,f,b,l" %a, %b, %c, %p
               : (i32, f32, i1, !llvm.ptr) -> i32
             llvm.return %r : i32
           }}"#
    ));
});
