//! `mliri validate`, with a compiler that is a line of `sed`.

use crate::Folder;

const TEST: &str = "\
// RUN: my-opt %s --break -split-input-file -verify-diagnostics \\
// RUN:   | FileCheck %s
func.func @kept(%x: i8) -> i8 {
  return %x : i8
}
func.func @commuted(%x: i8, %y: i8) -> i8 {
  %r = arith.muli %x, %y : i8
  return %r : i8
}
// -----
func.func @broken(%x: i8, %y: i8) -> i8 {
  %r = arith.divsi %x, %y : i8
  return %r : i8
}
// -----
func.func @forwarded(%a: memref<i8>, %b: memref<i8>, %x: i8, %y: i8) -> i8 {
  memref.store %x, %a[] : memref<i8>
  memref.store %y, %b[] : memref<i8>
  %loaded = memref.load %a[] : memref<i8>
  return %loaded : i8
}
";

const COMPILER: &str = "#!/bin/sh
case \"$*\" in
*--break*) sed 's/muli %x, %y/muli %y, %x/; s/divsi/divui/; s/return %loaded/return %x/' ;;
*) cat ;;
esac";

fn suite() -> Folder {
    let folder = Folder::with("");
    folder.write("suite/pass/test.mlir", TEST);
    folder.write_script("my-opt", COMPILER);
    folder
}

#[test]
fn each_function_gets_a_verdict() {
    let run = suite().mliri("validate suite --opt ./my-opt");
    run.assert_failure(1, "mismatch", "2 new, with 3 of 3 changed functions judged");
    let verdicts = run.report["verdicts"].as_array().unwrap().iter();
    let verdicts: Vec<_> = verdicts
        .map(|it| format!("{} {} {}", it["function"], it["line"], it["outcome"]).replace('"', ""))
        .collect();
    let expected = [
        "kept 3 unchanged",
        "commuted 6 ok",
        "broken 11 mismatch",
        "forwarded 16 mismatch",
    ];
    assert_eq!(verdicts, expected);
    assert!(
        run.stderr
            .contains("1  mismatch that needs an unusual caller"),
        "{}",
        run.stderr
    );
    assert!(
        run.stderr.contains("only when %a and %b overlap"),
        "{}",
        run.stderr
    );
}

#[test]
fn only_a_new_mismatch_fails() {
    let folder = suite();
    let line = "validate suite --opt ./my-opt --known known.txt";
    folder.write(
        "known.txt",
        "# Accepted.\npass/test.mlir @broken  # for now\n",
    );
    folder.mliri(line).assert_failure(1, "mismatch", "1 new");
    assert_eq!(folder.mliri(&format!("{line} --assume disjoint")).status, 0);

    let report = folder.mliri(line).report;
    folder.write("known.txt", report.to_string());
    assert_eq!(folder.mliri(line).status, 0);
    folder.write("known.txt", "broken\n");
    folder
        .mliri(line)
        .assert_failure(2, "invalid", "known.txt:1");
}

#[test]
fn a_saved_mismatch_shows_again() {
    let folder = suite();
    folder.mliri("validate suite --opt ./my-opt --out-dir found");
    let again = folder.mliri("diff found/1/before.mlir found/1/after.mlir");
    again.assert_failure(1, "mismatch", "@broken");
}

#[test]
fn nothing_to_judge_is_not_ok() {
    let folder = suite();
    folder
        .mliri("validate a.mlir --opt ./my-opt")
        .assert_failure(2, "invalid", "no test has");
    folder
        .mliri("validate suite")
        .assert_failure(2, "invalid", "no `my-opt` on PATH");
}

#[test]
fn a_huge_index_takes_an_unusual_caller_and_a_pass_may_rule_it_out() {
    let test = |pass: &str| {
        format!(
            "// RUN: my-opt %s --break {pass}
func.func @f(%n: index) -> index {{
  %narrow = arith.index_cast %n : index to i64
  %r = arith.index_cast %narrow : i64 to index
  return %r : index
}}"
        )
    };
    let folder = Folder::with("");
    folder.write("any.mlir", test(""));
    folder.write("small.mlir", test("--convert-vector-to-llvm"));
    folder.write_script("my-opt", &COMPILER.replace("s/divsi/divui/", "s/i64/i32/"));
    let run = folder.mliri("validate any.mlir small.mlir --opt ./my-opt");
    let verdicts = &run.report["verdicts"];
    assert_eq!(verdicts[0]["needs"][0], "an index lies beyond ±2^24");
    assert_eq!(verdicts[1]["outcome"], "ok");
}
