//! What MLIR 19 to 21 print is the same module as what MLIR 22 prints.

use crate::{assert_same, in_function};

#[test]
fn older_instructions() {
    for (old, new) in [
        (
            r#""llvm.getelementptr"(%p) <{elem_type = i8, inbounds, rawConstantIndices = array<i32: 1>}> : (!llvm.ptr) -> !llvm.ptr"#,
            "llvm.getelementptr inbounds %p[1] : (!llvm.ptr) -> !llvm.ptr, i8",
        ),
        (
            r#""llvm.add"(%i, %i) <{overflowFlags = #llvm.overflow<nsw>}> : (i32, i32) -> i32"#,
            "llvm.add %i, %i overflow<nsw> : i32",
        ),
        (
            r#""llvm.call"(%p, %i) : (!llvm.ptr, i32) -> ()"#,
            "llvm.call %p(%i) : !llvm.ptr, (i32) -> ()",
        ),
        (
            r#"llvm.call_intrinsic "llvm.x"(%f) : (f32) -> f32 {fastmathFlags = #llvm.fastmath<afn>}"#,
            r#"llvm.call_intrinsic "llvm.x"(%f) {fastmathFlags = #llvm.fastmath<afn>} : (f32) -> f32"#,
        ),
        (r#""llvm.intr.trap"() : () -> ()"#, "llvm.intr.trap"),
        (
            "llvm.intr.lifetime.start 4, %p : !llvm.ptr",
            "llvm.intr.lifetime.start %p : !llvm.ptr",
        ),
        (
            "llvm.intr.experimental.stepvector : !llvm.vec<? x 4 x i8>",
            "llvm.intr.stepvector : vector<[4]xi8>",
        ),
        (
            "llvm.mlir.zero : !llvm.vec<2 x ptr>",
            "llvm.mlir.zero : vector<2x!llvm.ptr>",
        ),
    ] {
        assert_same(&in_function(old), &in_function(new));
    }
}

#[test]
fn older_top_level_ops() {
    let effects = "#llvm.memory_effects<other = none, argMem = read, inaccessibleMem = none>";
    assert_same(
        &format!("llvm.func @f() attributes {{memory = {effects}}}"),
        &format!("llvm.func @f() attributes {{memory_effects = {effects}}}"),
    );
    assert_same(
        &(in_function("") + "llvm.mlir.global_ctors {ctors = [@f], priorities = [1 : i32]}"),
        &(in_function("")
            + "llvm.mlir.global_ctors ctors = [@f], priorities = [1 : i32], data = [#llvm.zero]"),
    );
    assert_same(
        r#"module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<"dlti.endianness", "big">>} {}"#,
        r#"module attributes {dlti.dl_spec = #dlti.dl_spec<"dlti.endianness" = "big">} {}"#,
    );
}
