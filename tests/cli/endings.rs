//! The ways in which a command ends.

use std::io::{PipeWriter, Read, Write};

use serde_json::json;

use crate::{Folder, pair};

pub const PRINT_FOR_EVER: &str = "llvm.func @printNewline()
llvm.func @main() {
  llvm.br ^again
^again:
  llvm.call @printNewline() : () -> ()
  llvm.br ^again
}";

#[test]
fn each_outcome_has_its_status() {
    let run = |body| {
        Folder::with(format!("llvm.func @main() {{\n{body}\n}}")).mliri("run a.mlir --max-steps 99")
    };
    assert_eq!(run("llvm.return").results(), &json!([]));
    run("llvm.return %x : i32").assert_failure(2, "invalid", "%x");
    run("llvm.unreachable").assert_failure(3, "ub", "unreachable");
    run("\"acme.op\"() : () -> () llvm.return").assert_failure(4, "unsupported", "acme.op");
    run("llvm.br ^a ^a: llvm.br ^a").assert_failure(5, "limit", "99 steps");
    run("llvm.intr.trap llvm.unreachable").assert_failure(6, "trap", "trap");
}

#[test]
fn bad_usage_still_writes_the_report() {
    let folder = Folder::with("");
    folder
        .mliri("run a.mlir --max-step 1")
        .assert_failure(2, "invalid", "--max-step");
    folder
        .mliri("run a.mlir --max-memory 1X")
        .assert_failure(2, "invalid", "512M");
    folder
        .mliri("run missing.mlir")
        .assert_failure(2, "invalid", "cannot read missing.mlir");
    folder
        .mliri("run a.mlir")
        .assert_failure(2, "invalid", "defines no function");
    assert_eq!(
        folder.mliri("verify a.mlir").report,
        json!({"version": 1, "outcome": "ok"})
    );
}

#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    let output = Folder::with("")
        .command(["verify", "a.mlir", "--report", "a.mlir/report.json"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write a.mlir/report.json"));
}

#[test]
fn a_file_over_the_limit_is_not_read() {
    let folder = Folder::with("");
    std::fs::File::create(folder.path("a.mlir"))
        .unwrap()
        .set_len((2 << 30) + 1)
        .unwrap();
    folder
        .mliri("verify a.mlir")
        .assert_failure(5, "limit", "more than 2147483648 bytes");
}

#[test]
fn memory_can_be_limited_and_leaks_listed() {
    let folder = Folder::with(
        "llvm.func @malloc(i64) -> !llvm.ptr
         llvm.func @f(%n: i64) { %p = llvm.call @malloc(%n) : (i64) -> !llvm.ptr llvm.return }",
    );
    folder
        .mliri("run a.mlir --arg 3000000 --max-memory 2M")
        .assert_failure(5, "limit", "memory");
    let finished = folder.mliri("run a.mlir --arg 3000000 --max-memory 3MiB --leaks");
    assert_eq!(
        (finished.status, &finished.report["leaked_bytes"]),
        (0, &json!(3_000_000))
    );
    assert!(
        finished.stderr.contains("never freed") && finished.stderr.contains("a.mlir:2:"),
        "{}",
        finished.stderr
    );
}

/// The writing end of a pipe whose reader has left. It waits until no child of another test holds
/// the reading end.
pub fn closed_pipe() -> PipeWriter {
    let (_, mut writer) = std::io::pipe().unwrap();
    while writer.write(b" ").is_ok() {}
    writer
}

#[test]
fn a_closed_standard_output_ends_a_command_quietly() {
    let folder = Folder::with(PRINT_FOR_EVER);
    let endless = ["run a.mlir", "debug a.mlir", "ops", "completions zsh"].map(|line| (line, 141));
    for (line, status) in
        endless
            .into_iter()
            .chain([("--help", 0), ("fuzz --help", 0), ("--version", 0)])
    {
        let finished = folder.collect(
            folder
                .command(line.split(' '))
                .stdout(closed_pipe())
                .output()
                .unwrap(),
        );
        assert_eq!((finished.status, &*finished.stderr), (status, ""), "{line}");
    }
}

#[test]
fn a_closed_standard_error_ends_endless_work_and_changes_no_verdict() {
    let folder = pair(
        include_str!("../../examples/halve.mlir"),
        include_str!("../../examples/halve-by-shift.mlir"),
    );
    folder.write(
        "log",
        format!(
            "// -----// IR Dump After X (x) //----- //\n{}",
            include_str!("../../examples/halve.mlir")
                .split_once('\n')
                .unwrap()
                .1
        ),
    );
    folder.write(
        "complain.mlir",
        "llvm.mlir.global external @stderr() : !llvm.ptr
         llvm.func @fputc(i32, !llvm.ptr) -> i32
         llvm.func @main(%c: i32) {
           %address = llvm.mlir.addressof @stderr : !llvm.ptr
           %stream = llvm.load %address : !llvm.ptr -> !llvm.ptr
           llvm.br ^again
         ^again:
           %put = llvm.call @fputc(%c, %stream) : (i32, !llvm.ptr) -> i32
           llvm.br ^again
         }",
    );
    for (line, status) in [
        ("run complain.mlir --arg 10", 141),
        ("run complain.mlir --arg 10 --trace", 141),
        ("run a.mlir --arg 1 --profile", 0),
        ("verify missing.mlir", 2),
        ("verify --no-such-flag", 2),
        ("diff a.mlir b.mlir", 1),
        ("bisect --dump log --input b.mlir --out-dir found", 1),
    ] {
        let finished = folder.collect(
            folder
                .command(line.split(' '))
                .stderr(closed_pipe())
                .output()
                .unwrap(),
        );
        assert_eq!((finished.status, &*finished.stdout), (status, ""), "{line}");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_says_where_the_program_was() {
    let folder = Folder::with(PRINT_FOR_EVER);
    let mut child = folder.command(["run", "a.mlir"]).spawn().unwrap();
    // Output shows that the run, and so the handler, has started.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let signal = std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status();
    assert!(signal.unwrap().success());
    let finished = folder.collect(child.wait_with_output().unwrap());
    finished.assert_failure(130, "interrupted", "interrupted after");
    assert!(matches!(finished.report["line"].as_u64(), Some(5 | 6)));
}
