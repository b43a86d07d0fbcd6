use std::io::Read;

use serde_json::json;

use crate::{Folder, identity};

const PRINT_FOR_EVER: &str = "llvm.func @printNewline()
llvm.func @main() {
  llvm.br ^again
^again:
  llvm.call @printNewline() : () -> ()
  llvm.br ^again
}";

#[test]
fn each_outcome_has_its_status() {
    let run = |body| Folder::with(format!("llvm.func @main() {{\n{body}\n}}")).mliri("run a.mlir --max-steps 99");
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
    folder.mliri("run a.mlir --max-step 1").assert_failure(2, "invalid", "--max-step");
    folder.mliri("run a.mlir --max-memory 1X").assert_failure(2, "invalid", "512M");
    folder.mliri("run missing.mlir").assert_failure(2, "invalid", "cannot read missing.mlir");
    folder.mliri("run a.mlir").assert_failure(2, "invalid", "defines no function");
    assert_eq!(folder.mliri("verify a.mlir").report, json!({"version": 1, "outcome": "ok"}));
}

#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    let output = Folder::with("").command(["verify", "a.mlir", "--report", "a.mlir/report.json"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write a.mlir/report.json"));
}

#[test]
fn a_file_over_the_limit_is_not_read() {
    let folder = Folder::with("");
    std::fs::File::create(folder.path("a.mlir")).unwrap().set_len((2 << 30) + 1).unwrap();
    folder.mliri("verify a.mlir").assert_failure(5, "limit", "more than 2147483648 bytes");
}

#[test]
fn memory_can_be_limited_and_leaks_listed() {
    let folder = Folder::with(
        "llvm.func @malloc(i64) -> !llvm.ptr
         llvm.func @f(%n: i64) { %p = llvm.call @malloc(%n) : (i64) -> !llvm.ptr llvm.return }",
    );
    folder.mliri("run a.mlir --arg 3000000 --max-memory 2M").assert_failure(5, "limit", "memory");
    let finished = folder.mliri("run a.mlir --arg 3000000 --max-memory 3MiB --leaks");
    assert_eq!((finished.status, &finished.report["leaked_bytes"]), (0, &json!(3_000_000)));
    assert!(finished.stderr.contains("never freed") && finished.stderr.contains("a.mlir:2:"), "{}", finished.stderr);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::with(PRINT_FOR_EVER);
    let mut child = folder.command(["run", "a.mlir"]).spawn().unwrap();
    drop(child.stdout.take());
    let finished = folder.collect(child.wait_with_output().unwrap());
    assert_eq!((finished.status, &*finished.stderr), (141, ""));
}

#[cfg(unix)]
#[test]
fn ctrl_c_says_where_the_program_was() {
    let folder = Folder::with(PRINT_FOR_EVER);
    let mut child = folder.command(["run", "a.mlir"]).spawn().unwrap();
    // Output shows that the run, and so the handler, has started.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let signal = std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status();
    assert!(signal.unwrap().success());
    let finished = folder.collect(child.wait_with_output().unwrap());
    finished.assert_failure(130, "interrupted", "interrupted after");
    assert!(matches!(finished.report["line"].as_u64(), Some(5 | 6)));
}

#[test]
fn every_command_explains_itself() {
    let folder = identity("i8");
    assert_eq!(folder.mliri("--version").stdout, format!("mliri {}\n", env!("CARGO_PKG_VERSION")));
    for command in ["run", "verify", "ops"] {
        assert!(folder.mliri(&format!("{command} --help")).stdout.contains(&format!(" mliri {command} ")));
    }
    assert!(folder.mliri("ops").stdout.lines().any(|line| line == "llvm.add\truns"));
}

#[test]
fn a_completion_script_names_the_flags() {
    let script = Folder::with("").mliri("completions bash");
    assert_eq!(script.status, 0);
    assert!(script.stdout.contains("--max-steps"));
}
