//! No output replaces an input, and no verdict is lost with its files.

use std::fs::{self, File};

use serde_json::json;

use crate::{Folder, floats, pair};

const PROGRAM: &str = "func.func @main(%x: memref<1xf32>) {\n  return\n}\n";
const RETURNS: &str = "llvm.func @main() {\n  llvm.return\n}\n";
const UNDEFINED: &str = "llvm.func @main() {\n  llvm.unreachable\n}\n";

/// The names of its inputs do not tell what they are.
fn inputs() -> Folder {
    let folder = Folder::with(PROGRAM);
    folder.write("kernel", PROGRAM);
    folder.write("log", "// -----// IR Dump After X (x) //----- //\n");
    folder.write("script", "continue\n");
    folder.write("data", floats(&[1.0]));
    folder
}

/// Runs the line with standard input from `script`.
#[track_caller]
fn assert_spares(folder: &Folder, victim: &str, line: &str) {
    let contents = fs::read(folder.path(victim)).unwrap();
    let script = File::open(folder.path("script")).unwrap();
    let output = folder
        .command(line.split(' '))
        .stdin(script)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{line}: {stderr}");
    assert!(stderr.contains("is the input"), "{line}: {stderr}");
    assert_eq!(fs::read(folder.path(victim)).unwrap(), contents, "{line}");
}

#[test]
fn no_flag_replaces_an_input() {
    let folder = inputs();
    for (victim, line) in [
        ("kernel", "verify kernel --report kernel"),
        ("kernel", "run kernel --html ./kernel"),
        ("kernel", "run kernel --html new/../kernel"),
        ("kernel", "run kernel --trace --trace-file kernel"),
        ("kernel", "diff a.mlir kernel --html kernel"),
        ("kernel", "bisect --dump log --input kernel --report kernel"),
        ("kernel", "fuzz kernel --out found --report kernel"),
        ("log", "bisect --dump log --html log"),
        ("data", "run kernel --arg x=@data --report data"),
        ("data", "reduce kernel --arg @data -o data -- --cse"),
        ("script", "debug kernel --arg @data --report script"),
        ("script", "verify - --report script"),
    ] {
        assert_spares(&folder, victim, line);
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_an_input_is_the_input() {
    let folder = inputs();
    std::os::unix::fs::symlink("kernel", folder.path("soft")).unwrap();
    std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("kernel"), folder.path("hard")).unwrap();
    for other in ["soft", "hard", "here/kernel"] {
        assert_spares(
            &folder,
            "kernel",
            &format!("verify kernel --report {other}"),
        );
        assert_spares(&folder, "kernel", &format!("run {other} --html kernel"));
    }
}

#[test]
fn a_program_that_was_taken_as_the_value_of_a_flag_is_spared() {
    let folder = inputs();
    for (victim, line) in [
        ("kernel", "verify --report kernel"),
        ("kernel", "run --report kernel"),
        ("kernel", "run --html kernel"),
        ("kernel", "run --trace --trace-file kernel"),
        ("kernel", "run --no-such-flag --report=kernel"),
        ("log", "bisect --report log"),
        ("a.mlir", "verify --report a.mlir kernel"),
    ] {
        assert_spares(&folder, victim, line);
    }
}

#[test]
fn an_earlier_output_is_replaced() {
    let folder = Folder::with(RETURNS);
    let line = "run --report r --html h --trace --trace-file t";
    for _ in 0..2 {
        let program = File::open(folder.path("a.mlir")).unwrap();
        let output = folder
            .command(line.split(' '))
            .stdin(program)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn two_outputs_cannot_share_a_file() {
    let folder = Folder::with(RETURNS);
    for flags in [
        "--html ./report.json",
        "--html x --trace --trace-file new/../x",
    ] {
        let finished = folder.mliri(&format!("run a.mlir {flags}"));
        finished.assert_failure(2, "invalid", "would both write");
    }
    if cfg!(unix) {
        let finished = folder.mliri("run a.mlir --html /dev/null --trace --trace-file /dev/null");
        assert_eq!(finished.results(), &json!([]));
    }
}

#[test]
fn a_lost_file_spoils_only_an_ok() {
    let folder = pair(RETURNS, UNDEFINED);
    for flag in ["--report", "--html", "--trace --trace-file"] {
        for (program, status, verdict) in [
            ("a.mlir", 2, "the outcome is `ok`"),
            ("b.mlir", 3, "undefined behaviour"),
        ] {
            let line = format!("run {program} {flag} a.mlir/lost");
            let output = folder.command(line.split(' ')).output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(status), "{line}: {stderr}");
            assert!(stderr.contains(verdict), "{line}: {stderr}");
            assert!(
                stderr.contains("cannot write a.mlir/lost"),
                "{line}: {stderr}"
            );
        }
    }
    let finished = folder.mliri("diff a.mlir b.mlir --html a.mlir/lost");
    assert_eq!(finished.status, 1, "{}", finished.stderr);
    assert_eq!(finished.report["unwritten"].as_array().unwrap().len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_outlasts_a_trace_that_fills_the_disk() {
    let folder = Folder::with(UNDEFINED);
    let finished = folder.mliri("run a.mlir --trace --trace-file /dev/full");
    finished.assert_failure(3, "ub", "unreachable");
    assert!(finished.stderr.contains("cannot write /dev/full"));
}

#[test]
fn the_files_of_a_replay_step_aside_for_inputs_and_outputs() {
    let folder = Folder::with(UNDEFINED);
    folder.write("before.mlir", RETURNS);
    let redirected = File::open(folder.path("before.mlir")).unwrap();
    let line = "diff - a.mlir --out-dir . --html before.mlir.new";
    let output = folder
        .command(line.split(' '))
        .stdin(redirected)
        .output()
        .unwrap();
    let finished = folder.collect(output);
    assert_eq!(finished.status, 1, "{}", finished.stderr);
    assert!(
        finished.stderr.contains("before.mlir.new.new"),
        "{}",
        finished.stderr
    );
}
