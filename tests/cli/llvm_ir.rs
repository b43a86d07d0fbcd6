//! LLVM IR as the input of each command.

use std::process::Command;

use crate::{Folder, has_mlir, installed};

const PAIR: &str = include_str!("../../examples/src-tgt.ll");

const TWICE: &str = "define i32 @twice(i32 %x) {
  %y = mul i32 %x, 2
  ret i32 %y
}
";

/// LLVM 22's `opt`, but for a shift that is one place too far wherever it prints one.
const FAULTY_OPT: &str = r#"#!/bin/sh
opt-22 "$@" 2>"$0.log" | sed '/ = shl /s/, 1$/, 2/'
sed '/ = shl /s/, 1$/, 2/' "$0.log" >&2
"#;

fn with_file(text: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("a.ll", text);
    folder
}

fn has_llvm() -> bool {
    installed(&["opt-22"]).is_some()
}

#[test]
fn a_fault_is_shown_on_the_line_of_the_file() {
    let text = "define i8 @main() {\n  %q = udiv i8 1, 0\n  ret i8 %q\n}";
    let run = with_file(text).mliri("run a.ll");
    assert_eq!((run.status, run.report["line"].as_u64()), (3, Some(2)));
    assert!(run.stderr.contains("%q = udiv i8 1, 0"), "{}", run.stderr);
}

#[test]
fn a_call_must_reach_one_of_its_listed_callees() {
    let status_with = |listed: &str| {
        let text = format!(
            "{TWICE}
             declare i32 @other(i32)
             define i32 @main() {{
               %f = freeze ptr @twice
               %y = call i32 %f(i32 0), !callees !{{{listed}}}
               ret i32 %y
             }}"
        );
        with_file(&text).mliri("run a.ll").status
    };
    assert_eq!(status_with("ptr @other, ptr @twice"), 0);
    assert_eq!(status_with("ptr @other"), 3);
}

#[test]
fn a_tail_call_of_an_intrinsic_may_not_reach_the_stack() {
    let status_with = |target: &str| {
        let text = format!(
            "@g = global i32 0
             define i32 @main() {{
               %own = alloca i32
               tail call void @llvm.memset.p0.i64(ptr {target}, i8 0, i64 4, i1 false)
               store i32 0, ptr %own
               ret i32 0
             }}"
        );
        with_file(&text).mliri("run a.ll").status
    };
    assert_eq!([status_with("@g"), status_with("%own")], [0, 3]);
}

#[test]
fn a_recursion_with_no_branch_reaches_the_limit_on_steps() {
    for body in [
        "store i8 0, ptr %p\n call void @f(ptr %p)",
        "musttail call void @f(ptr %p)",
    ] {
        let text = format!(
            "@g = global i8 0
             define void @f(ptr noalias %p) {{\n {body}\n ret void\n }}
             define void @main() {{\n call void @f(ptr @g)\n ret void\n }}"
        );
        with_file(&text)
            .mliri("run a.ll --max-steps 500")
            .assert_failure(5, "limit", "500 steps");
    }
}

#[test]
fn a_trace_has_no_step_for_a_constant() {
    let run = with_file(TWICE).mliri("run a.ll --arg 4 --trace");
    assert!(run.stderr.contains("%y = 8"), "{}", run.stderr);
    assert!(!run.stderr.contains("constant"), "{}", run.stderr);
}

#[test]
fn one_file_may_hold_a_source_and_a_target() {
    assert_eq!(with_file(PAIR).mliri("diff a.ll").status, 0);
    let wrong = with_file(&PAIR.replace("add nsw", "add")).mliri("diff a.ll");
    assert_eq!(wrong.status, 1, "{}", wrong.stderr);
    assert!(wrong.stderr.contains("--arg 127"), "{}", wrong.stderr);
    let neither = with_file(TWICE).mliri("diff a.ll");
    neither.assert_failure(2, "invalid", "`@src` and `@tgt`");
}

#[test]
fn bitcode_is_disassembled() {
    let Some(assembler) = installed(&["llvm-as-22"]) else {
        return;
    };
    let folder = with_file(TWICE);
    let assembled = Command::new(assembler).arg(folder.path("a.ll")).status();
    assert!(assembled.unwrap().success());
    assert_eq!(folder.mliri("run a.bc --arg 4").results()[0], "8");
}

#[test]
#[cfg(unix)]
fn bisect_names_the_pass_of_opt() {
    if !has_llvm() {
        return;
    }
    let folder = with_file(TWICE);
    assert_eq!(folder.mliri("bisect a.ll -- -O1").status, 0);
    folder.write_script("faulty-opt", FAULTY_OPT);
    let found = folder.mliri("bisect a.ll --opt ./faulty-opt --out-dir out -- -O1");
    assert_eq!(found.report["pass"], "instcombine", "{}", found.stderr);
    assert!(folder.path("out/after.ll").is_file());
}

#[test]
#[cfg(unix)]
fn a_native_mismatch_is_followed_down_to_the_pass() {
    if !has_llvm() || !has_mlir() {
        return;
    }
    let folder = with_file(TWICE);
    let sound = folder.mliri("diff a.ll --native --inputs 50");
    assert_eq!(sound.status, 0, "{}", sound.stderr);
    folder.write_script("faulty-opt", FAULTY_OPT);
    let found = folder.mliri("diff a.ll --native --inputs 50 --opt ./faulty-opt --out-dir out");
    assert_eq!(found.report["pass"], "instcombine", "{}", found.stderr);
}

#[test]
#[cfg(unix)]
fn a_native_mismatch_that_no_pass_makes_is_of_the_translation_or_of_code_generation() {
    if !has_llvm() || !has_mlir() {
        return;
    }
    let folder = Folder::with(
        "llvm.func @shifted(%x: i32) -> i32 {
          %c = llvm.mlir.constant(12345 : i32) : i32
          %y = llvm.add %x, %c : i32
          llvm.return %y : i32
        }",
    );
    let install = |tool: &str, before: &str| {
        folder.write_script(tool, &format!("#!/bin/sh\n{before} {tool}-22 \"$@\"\n"));
    };
    let guilty_step = || {
        let found = folder.mliri("diff a.mlir --native --inputs 20 --opt ./mlir-opt --out-dir out");
        assert_eq!(found.status, 1, "{}", found.stderr);
        std::fs::remove_dir_all(folder.path("out")).unwrap();
        found.report["pass"].clone()
    };
    install("mlir-opt", "");
    install("mlir-runner", "sed -i s/12345/12346/ program &&");
    assert_eq!(guilty_step(), "codegen");
    install("mlir-translate", "sed s/12345/12346/ |");
    assert_eq!(guilty_step(), "mlir-to-llvmir");
}
