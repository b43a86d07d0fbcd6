//! Transcripts of the debugger.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use snapbox::{Data, assert_data_eq};

use crate::{Folder, floats, in_project};

/// A transcript opens with its command line, and what follows a prompt is typed.
/// `SNAPSHOTS=overwrite cargo test` writes it anew.
fn replay(path: &Path) {
    let expected = std::fs::read_to_string(path).unwrap();
    let header = expected.lines().next().unwrap();
    let typed: String = expected
        .split_inclusive('\n')
        .filter_map(|line| line.strip_prefix("(mliri) "))
        .collect();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mliri"));
    command
        .current_dir(path.parent().unwrap())
        .args(header.strip_prefix("$ mliri ").unwrap().split(' '));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(typed.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let actual = format!("{header}\n{}", String::from_utf8(output.stdout).unwrap());
    assert!(output.status.success(), "{actual}");
    assert_data_eq!(actual, Data::read_from(path, None).raw());
}

#[test]
fn sessions_match_their_transcripts() {
    for folder in ["examples", "tests/cli/sessions"] {
        let entries = std::fs::read_dir(in_project(folder)).unwrap();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "session")
        });
        assert!(!paths.is_empty());
        paths.iter().for_each(|path| replay(path));
    }
}

#[test]
fn the_program_cannot_share_standard_input_with_the_commands() {
    Folder::with("")
        .mliri("debug -")
        .assert_failure(2, "invalid", "must be a file");
}

#[test]
fn buffers_are_written_once_the_run_has_ended() {
    let folder = Folder::with(include_str!("../../examples/saxpy.mlir"));
    folder.write("x.npy", floats(&[1.0, 2.0]));
    for (commands, expected) in [("next", None), ("continue", Some(floats(&[3.0, 6.0])))] {
        folder.write("commands", commands);
        let mut command = folder.command(
            "debug a.mlir --block 2 --arg 2 --arg @x.npy --arg @x.npy --out-dir .".split(' '),
        );
        assert!(
            command
                .stdin(File::open(folder.path("commands")).unwrap())
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(std::fs::read(folder.path("arg2.npy")).ok(), expected);
    }
}

#[test]
fn exploring_opens_the_run_that_goes_wrong() {
    let folder = Folder::with(
        "func.func @f(%m: memref<i64>) {
           %t = gpu.thread_id x
           %own = arith.index_cast %t : index to i64
           %old = memref.atomic_rmw assign %own, %m[] : (i64, memref<i64>) -> i64
           %is_in_order = arith.cmpi ule, %old, %own : i64
           cf.assert %is_in_order, \"out of order\"
           return
         }",
    );
    folder.write("commands", "continue");
    for (flag, ending) in [
        ("--seed=0", "The program returned"),
        ("--explore=20", "out of order"),
    ] {
        let mut command = folder.command(["debug", "a.mlir", "--block=2", "--arg=0", flag]);
        let finished = folder.collect(
            command
                .stdin(File::open(folder.path("commands")).unwrap())
                .output()
                .unwrap(),
        );
        assert!(finished.stdout.contains(ending), "{}", finished.stdout);
    }
}

/// What the debugger says to the commands.
fn answer(folder: &Folder, line: &str, commands: &str) -> String {
    folder.write("commands", commands);
    let mut command = folder.command(line.split(' '));
    command.stdin(File::open(folder.path("commands")).unwrap());
    folder.collect(command.output().unwrap()).stdout
}

#[test]
fn a_value_is_saved_with_its_mask_and_never_over_an_input() {
    let folder = Folder::with(include_str!("../../examples/saxpy.mlir"));
    let input = floats(&[1.0, 2.0, 3.0]);
    folder.write("x.npy", &input);
    let line = "debug a.mlir --block 2 --arg 2 --arg @x.npy --arg @x.npy";
    let commands = "save %x[1: ] a part.npy\nsave %x[0:1] x.npy\nset %y[0] = poison\nsave %y y.npy";
    let said = answer(&folder, line, commands);
    let read = |name| std::fs::read(folder.path(name)).unwrap();
    assert_eq!(
        (read("a part.npy"), read("x.npy")),
        (floats(&[2.0, 3.0]), input)
    );
    assert!(said.contains("x.npy is the input"), "{said}");
    assert!(read("y.mask.npy").ends_with(&[1, 0, 0]));
}

#[test]
fn two_programs_that_agree_have_nothing_to_stop_at() {
    let finished =
        Folder::with(include_str!("sessions/sum.mlir")).mliri("debug a.mlir a.mlir --arg 4");
    assert_eq!((finished.status, &finished.stdout[..]), (0, ""));
    assert!(
        finished.stderr.contains("nothing to stop at"),
        "{}",
        finished.stderr
    );
}
