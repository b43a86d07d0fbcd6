//! Ctrl-C, SIGTERM, a kill and a timeout leave no `ok`, no process and no temporary folder.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::Folder;

const SPINS: &str = "llvm.func @main() {\n  llvm.br ^again\n^again:\n  llvm.br ^again\n}";

/// Never ends, and leaves the id of its child in the file `pid`.
const HANGING_COMPILER: &str = "#!/bin/sh
case $1 in --version|--help) exit ;; esac
sleep 600 &
echo $! > pid.draft
mv pid.draft pid
wait
";

fn folder() -> Folder {
    let folder = Folder::with(SPINS);
    folder.write("b.mlir", "llvm.func @main() {\n  llvm.return\n}");
    folder.write("report.json", r#"{"version":1,"outcome":"ok"}"#);
    folder.write_script("opt", HANGING_COMPILER);
    fs::create_dir(folder.path("tmp")).unwrap();
    folder
}

fn start(folder: &Folder, line: &str) -> Child {
    let mut command = folder.command(line.split(' '));
    command
        .env("TMPDIR", folder.path("tmp"))
        .stdin(Stdio::piped());
    command.spawn().unwrap()
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the wait was in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn report_is_unfinished(folder: &Folder) -> bool {
    let report = fs::read_to_string(folder.path("report.json")).unwrap();
    report.contains("interrupted")
}

fn send(signal: &str, child: &Child) {
    let line = format!("kill -s {signal} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &line])
            .status()
            .unwrap()
            .success()
    );
}

/// A zombie has ended too: in a container nobody may collect it.
fn compilers_child_has_ended(folder: &Folder) -> bool {
    let pid = fs::read_to_string(folder.path("pid")).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", pid.trim()));
    !status.is_ok_and(|status| !status.contains("zombie"))
}

fn temporary_files(folder: &Folder) -> usize {
    fs::read_dir(folder.path("tmp")).unwrap().count()
}

#[test]
fn a_signal_ends_a_command_that_waits_or_works() {
    for line in [
        "verify -",
        "debug a.mlir",
        "diff a.mlir -",
        "run a.mlir --explore 2",
    ] {
        for (signal, status) in [("INT", 130), ("TERM", 143)] {
            let folder = folder();
            let mut child = start(&folder, line);
            let _open_input = child.stdin.take();
            wait_until(|| report_is_unfinished(&folder));
            send(signal, &child);
            let finished = folder.collect(child.wait_with_output().unwrap());
            finished.assert_failure(status, "interrupted", "interrupted");
        }
    }
}

#[test]
fn a_signal_ends_the_compiler_with_its_children() {
    for line in [
        "bisect b.mlir --opt ./opt -- --cse",
        "reduce b.mlir -o c.mlir --opt ./opt -- --cse",
        "fuzz b.mlir --out found -j 1 --timeout 600 --opt ./opt -- --cse",
    ] {
        let folder = folder();
        let child = start(&folder, line);
        wait_until(|| folder.path("pid").exists());
        send("TERM", &child);
        let finished = folder.collect(child.wait_with_output().unwrap());
        finished.assert_failure(143, "interrupted", "interrupted");
        wait_until(|| compilers_child_has_ended(&folder));
        assert_eq!(temporary_files(&folder), 0, "{line}");
    }
}

#[test]
fn a_timeout_ends_the_compiler_with_its_children() {
    let folder = folder();
    let child = start(&folder, "bisect b.mlir --opt ./opt --timeout 1 -- --cse");
    let finished = folder.collect(child.wait_with_output().unwrap());
    finished.assert_failure(5, "limit", "did not finish");
    wait_until(|| compilers_child_has_ended(&folder));
    assert_eq!(temporary_files(&folder), 0);
}

#[test]
fn a_kill_leaves_no_earlier_verdict_and_no_compiler() {
    let folder = folder();
    let mut child = start(&folder, "bisect b.mlir --opt ./opt -- --cse");
    wait_until(|| folder.path("pid").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(report_is_unfinished(&folder));
    wait_until(|| compilers_child_has_ended(&folder));
}

#[test]
fn a_child_that_has_left_the_process_group_is_ended_too() {
    let folder = folder();
    // `timeout` makes a process group of its own.
    folder.write_script("wrapper", "#!/bin/sh\ntimeout 600 ./opt \"$@\"\nexit $?\n");
    let child = start(&folder, "bisect b.mlir --opt ./wrapper -- --cse");
    wait_until(|| folder.path("pid").exists());
    send("INT", &child);
    assert_eq!(
        folder.collect(child.wait_with_output().unwrap()).status,
        130
    );
    wait_until(|| compilers_child_has_ended(&folder));
}
