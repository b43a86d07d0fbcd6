//! Files that the user's compiler reads for us.

use crate::Folder;

/// `@halve` divides by zero on line 8, and has an op that only the user's compiler knows.
const PROGRAM: &str = "func.func @plain() -> i32 {
  %r = arith.constant 3 : i32
  return %r : i32
}
func.func @halve(%a: i32) -> i32 {
  %zero = acme.zero : i32
  // A comment.
  %r = arith.divsi %a, %zero : i32
  return %r : i32
}";

const GENERIC: &str = r#""builtin.module"() ({
  "func.func"() <{function_type = (i32) -> i32, sym_name = "halve"}> ({
  ^bb0(%arg0: i32 loc("<stdin>":5:18)):  // no predecessors
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32 loc(#loc1)
    %1 = "arith.divsi"(%arg0, %0) : (i32, i32) -> i32 loc("<stdin>":8:8)
    "func.return"(%1) : (i32) -> () loc("<stdin>":9:3)
  }) : () -> () loc("<stdin>":5:1)
}) : () -> () loc("<stdin>":0:0)
#loc1 = loc("<stdin>":6:11)
"#;

/// A folder with the program, and a compiler `./opt` that prints `generic` and leaves a mark.
fn with_compiler(program: impl AsRef<[u8]>, generic: &str) -> Folder {
    let folder = Folder::with(program);
    folder.write("generic", generic);
    folder.write_script("opt", "#!/bin/sh\ncd \"${0%/*}\"\n: > asked\ncat generic\n");
    folder
}

#[test]
fn the_compiler_reads_a_needed_function_and_the_report_has_the_files_line() {
    let folder = with_compiler(PROGRAM, GENERIC);
    let finished = folder.mliri("run a.mlir -e halve --arg 1 --opt ./opt");
    assert_eq!(finished.report["kind"], "division", "{}", finished.stderr);
    assert_eq!(finished.report["line"], 8);
    assert!(finished.stderr.contains("a.mlir:8:"), "{}", finished.stderr);
}

#[test]
fn diff_asks_the_compiler_that_it_was_given() {
    let folder = with_compiler(PROGRAM, GENERIC);
    let finished = folder.mliri("diff a.mlir a.mlir --arg 1 --opt ./opt");
    assert_eq!(finished.report["outcome"], "ub", "{}", finished.stderr);
}

#[test]
fn the_compiler_is_not_asked_for_a_function_that_nobody_calls() {
    let folder = with_compiler(PROGRAM, GENERIC);
    assert_eq!(folder.mliri("run a.mlir -e plain --opt ./opt").status, 0);
    assert!(!folder.path("asked").exists());
}

#[test]
fn lines_that_are_not_the_files_are_named_so() {
    let folder = with_compiler(PROGRAM, &GENERIC.replace("<stdin>", "kernel.py"));
    let stderr = folder
        .mliri("run a.mlir -e halve --arg 1 --opt ./opt")
        .stderr;
    assert!(stderr.contains("a.mlir (in generic form):5:"), "{stderr}");
}

#[test]
fn with_no_compiler_the_message_says_what_to_type() {
    let folder = Folder::with(PROGRAM);
    for command in ["run a.mlir -e halve --arg 1", "verify a.mlir"] {
        let finished = folder.mliri(&format!("{command} --opt ./absent"));
        assert_eq!(finished.report["outcome"], "unsupported");
        assert_eq!(finished.report["line"], 6);
        assert!(finished.stderr.contains("--mlir-print-op-generic"));
    }
}

#[test]
fn an_entry_that_was_skipped_is_unsupported() {
    let folder = Folder::with("acme.func @main() {\n acme.return\n}");
    let finished = folder.mliri("run a.mlir --opt ./absent");
    assert_eq!(finished.report["outcome"], "unsupported");
}

#[test]
fn bytecode_is_what_the_compiler_prints_for_it() {
    let folder = with_compiler(b"ML\xEFR\x0D", GENERIC);
    let finished = folder.mliri("run a.mlir --arg 1 --opt ./opt");
    assert_eq!(finished.report["kind"], "division", "{}", finished.stderr);
    let finished = folder.mliri("run a.mlir --arg 1 --opt ./absent");
    assert_eq!(finished.report["outcome"], "unsupported");
    assert!(finished.stderr.contains("MLIR bytecode"));
}

#[test]
fn bisect_takes_bytecode() {
    if !crate::has_mlir() {
        return;
    }
    let folder = Folder::with(include_str!("../../../docs/peeling.mlir"));
    let mut emit = std::process::Command::new("mlir-opt-22");
    emit.arg("--emit-bytecode")
        .arg(folder.path("a.mlir"))
        .arg("-o")
        .arg(folder.path("a.mlirbc"));
    assert!(emit.status().unwrap().success());
    let found =
        folder.mliri("bisect a.mlirbc --opt mlir-opt-22 -- --scf-for-loop-peeling=peel-front=true");
    assert_eq!(
        found.report["pass"], "scf-for-loop-peeling",
        "{}",
        found.stderr
    );
}

#[test]
fn a_ptx_file_is_refused_as_what_it_is() {
    let folder = Folder::with("// Generated\n\n.version 8.0\n.target sm_90\n");
    let finished = folder.mliri("run a.mlir");
    assert_eq!(finished.report["outcome"], "unsupported");
    assert!(finished.stderr.contains("PTX"), "{}", finished.stderr);
}
