//! A file whose meaning depends on the release of MLIR that printed it.

#[cfg(unix)]
mod converting;

use mliri::{Loader, Module, Value};

use crate::Folder;

/// Kind 10 is `muli` up to MLIR 21, and `mins` from 22 on.
const NUMBERED: &str = r#"func.func @main() -> i32 {
  %m = memref.alloca() : memref<i32>
  %three = arith.constant 3 : i32
  memref.store %three, %m[] : memref<i32>
  %old = "memref.atomic_rmw"(%three, %m) <{kind = 10 : i64}> : (i32, memref<i32>) -> i32
  %new = memref.load %m[] : memref<i32>
  return %new : i32
}"#;

#[test]
fn every_command_refuses_it_until_the_version_is_said() {
    let folder = Folder::with(NUMBERED);
    let log = format!("// -----// IR Dump After Some (pass) //----- //\n{NUMBERED}\n");
    folder.write("a.log", log);
    for command in [
        "verify a.mlir",
        "run a.mlir",
        "diff a.mlir a.mlir",
        "bisect --dump a.log",
    ] {
        let refused = folder.mliri(command);
        for words in ["`muli`", "`mins`", "--mlir-version"] {
            refused.assert_failure(2, "invalid", words);
        }
        let told = folder.mliri(&format!("{command} --mlir-version 19"));
        assert_ne!(told.status, 2, "{command}: {}", told.stderr);
    }
}

#[test]
fn the_version_decides_the_result_and_the_first_line_comes_before_the_flag() {
    let result = |text: &str, release: u32| {
        let finished = Folder::with(text).mliri(&format!("run a.mlir --mlir-version {release}"));
        finished.report["results"][0].clone()
    };
    assert_eq!(result(NUMBERED, 19), "9");
    assert_eq!(result(NUMBERED, 22), "3");
    assert_eq!(result(&format!("// mlir-version: 21\n{NUMBERED}"), 22), "9");
}

#[test]
fn the_library_is_told_through_its_loader() {
    assert_eq!(Module::parse(NUMBERED).unwrap_err().line(), Some(5));
    let module = Loader::new().mlir_version(19).parse(NUMBERED).unwrap();
    assert_eq!(
        module.call("main").run().unwrap().results(),
        [Value::Int(9)]
    );
}

#[cfg(unix)]
#[test]
fn bisect_asks_its_compiler_and_the_replay_repeats_the_answer() {
    let folder = Folder::with(NUMBERED);
    let script = r#"#!/bin/sh
        if [ "$1" = --version ]; then echo "LLVM version 19.1.7"; exit; fi
        output=$(sed 's/kind = 10/kind = 7/')
        printf '// -----// IR Dump After Wrong (wrong) //----- //\n%s\n\n' "$output" >&2
        echo "$output""#;
    folder.write_script("old-opt", script);
    let found = folder.mliri("bisect a.mlir --opt ./old-opt --out-dir out -- --wrong");
    assert_eq!(found.report["outcome"], "mismatch", "{}", found.stderr);
    assert!(
        found.stderr.contains("--mlir-version=19"),
        "{}",
        found.stderr
    );
}
