//! `reduce` and `fuzz`, against a script that stands in for the compiler.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::endings::closed_pipe;
use crate::formats::assert_keeps;
use crate::{Finished, Folder, has_mlir, in_project, installed};

/// `--sloppy` takes the minimum for the maximum, `--fragile` crashes on a maximum, and other passes
/// change nothing. `--cloak` makes a maximum unreadable, and `--unveil` makes a minimum of that.
const COMPILER: &str = r#"#!/bin/sh
text=$(cat)
dump() { printf '// -----// IR Dump %s Pass (%s) //----- //\nmodule {\n%s\n}\n\n' "$1" "$2" "$(printf '%s\n' "$text" | sed 's/^/  /')" >&2; }
for flag; do
  case $flag in --sloppy|--fragile|--harmless|--cloak|--unveil) ;; *) continue ;; esac
  case "$*" in *print-ir*) dump Before "${flag#--}" ;; esac
  case $flag$text in
    --sloppy*) text=$(printf '%s\n' "$text" | sed 's/arith.maxsi/arith.minsi/') ;;
        --cloak*) text=$(printf '%s\n' "$text" | sed 's/arith.maxsi/acme.most/') ;;
    --unveil*) text=$(printf '%s\n' "$text" | sed 's/acme.most/arith.minsi/') ;;
    --fragile*arith.maxsi*) kill -KILL $$ ;;
  esac
  case "$*" in *print-ir*) dump After "${flag#--}" ;; esac
done
printf '%s\n' "$text"
"#;

const PROGRAM: &str = "func.func @main() -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %five = arith.constant 5 : i32
  %sum = scf.for %i = %one to %five step %one iter_args(%so_far = %zero) -> i32 : i32 {
    %share = arith.divsi %five, %i : i32
    %most = arith.maxsi %share, %so_far : i32
    %next = arith.addi %most, %i overflow<nsw> : i32
    scf.yield %next : i32
  }
  %other = arith.muli %sum, %five : i32
  return %sum, %other : i32, i32
}
";

fn folder(program: &str) -> Folder {
    let folder = Folder::with(program);
    folder.write_script("opt", COMPILER);
    folder
}

#[test]
fn reduce_keeps_only_the_broken_op_and_the_guilty_pass() {
    let folder = folder(PROGRAM);
    let reduced = folder.mliri(
        "reduce a.mlir -o b.mlir --opt ./opt --inputs 100 -- --harmless --sloppy --harmless",
    );
    assert_eq!(
        (reduced.status, &reduced.report["pipeline"]),
        (0, &json!(["--sloppy"])),
        "{}",
        reduced.stderr
    );
    let text = fs::read_to_string(folder.path("b.mlir")).unwrap();
    assert!(
        reduced.report["ops"].as_u64().unwrap() <= 5
            && text.contains("maxsi")
            && !text.contains("scf."),
        "{text}"
    );
    assert_eq!(
        folder
            .mliri("bisect b.mlir --opt ./opt --out-dir saved -- --sloppy")
            .report["pass"],
        "sloppy"
    );
    assert_eq!(fs::read_to_string(folder.path("a.mlir")).unwrap(), PROGRAM);
}

#[test]
fn reduce_simplifies_shapes_and_types() {
    let folder = folder(
        "func.func @f(%t: tensor<4x5xi16>) -> (tensor<4x5xi16>) {
          %floor = arith.constant dense<7> : tensor<4x5xi16>
          %r = arith.maxsi %t, %floor : tensor<4x5xi16>
          return %r : tensor<4x5xi16>
        }",
    );
    let reduced = folder.mliri("reduce a.mlir -o b.mlir --opt ./opt --inputs 100 -- --sloppy");
    let text = fs::read_to_string(folder.path("b.mlir")).unwrap();
    assert_eq!(reduced.status, 0, "{}", reduced.stderr);
    assert!(
        text.contains("maxsi") && text.contains("tensor<1x1xi32>"),
        "{text}"
    );
}

#[test]
fn reduce_names_all_suspects_if_a_stage_cannot_be_judged() {
    let reduced = folder(PROGRAM)
        .mliri("reduce a.mlir -o b.mlir --opt ./opt --inputs 100 -- --cloak --unveil");
    let accused = "after one of the passes from `cloak` to `unveil`";
    assert!(reduced.stderr.contains(accused), "{}", reduced.stderr);
}

#[test]
fn reduce_refuses_its_own_input_a_right_pipeline_and_an_undefined_program() {
    let folder = folder(PROGRAM);
    folder
        .mliri("reduce a.mlir -o ./a.mlir --opt ./opt -- --sloppy")
        .assert_failure(2, "invalid", "is the input");
    folder
        .mliri("reduce a.mlir -o b.mlir --opt ./opt -- --harmless")
        .assert_failure(2, "invalid", "nothing to reduce");
    folder.write("a.mlir", PROGRAM.replace("%i = %one", "%i = %zero"));
    folder
        .mliri("reduce a.mlir -o b.mlir --opt ./opt -- --sloppy")
        .assert_failure(3, "ub", "zero");
    assert!(!folder.path("b.mlir").exists());
}

#[test]
fn a_finding_replays_and_is_not_found_twice() {
    let folder = folder(PROGRAM);
    let hunt = || folder.mliri("fuzz a.mlir --rounds 1 --out found --opt ./opt -- --sloppy");
    let first = hunt();
    assert_eq!(
        (first.status, &first.report["miscompilations"]),
        (1, &json!(1)),
        "{}",
        first.stderr
    );
    let finding = folder.path(first.report["new_findings"][0].as_str().unwrap());
    let json: Json =
        serde_json::from_slice(&fs::read(finding.join("finding.json")).unwrap()).unwrap();
    assert_eq!(
        (&json["version"], &json["pass"], &json["ops"]),
        (&json!(1), &json!("sloppy"), &json!(["arith.maxsi"]))
    );
    let replay = json["replay"].as_str().unwrap().replacen(
        "mliri bisect",
        "\"$0\" bisect --out-dir saved",
        1,
    );
    let mut shell = std::process::Command::new("sh");
    let replayed = shell
        .current_dir(finding)
        .args(["-c", &replay, env!("CARGO_BIN_EXE_mliri")])
        .output()
        .unwrap();
    assert_eq!(replayed.status.code(), Some(1));

    let second = hunt();
    assert_eq!(
        (second.status, &second.report["new_findings"]),
        (1, &json!([]))
    );
    let progress = fs::read_dir(folder.path("found"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_file())
        .unwrap();
    assert_eq!(
        fs::read_to_string(progress.path()).unwrap().trim(),
        r#"{"version":1,"rounds":2}"#
    );
}

#[test]
fn a_crash_is_kept_apart_and_is_no_mismatch() {
    let folder = folder(PROGRAM);
    let hunt = folder.mliri("fuzz a.mlir --rounds 1 --out found --opt ./opt -- --fragile");
    assert_eq!(
        (hunt.status, &hunt.report["crashes"]),
        (0, &json!(1)),
        "{}",
        hunt.stderr
    );
    assert!(
        fs::read_to_string(folder.path("found/crashes/fragile-crash/program.mlir"))
            .unwrap()
            .contains("maxsi")
    );
}

#[test]
fn a_closed_standard_error_ends_a_campaign_and_loses_no_finding() {
    let folder = folder(PROGRAM);
    for (line, status, file) in [
        (
            "fuzz a.mlir -j 1 --out found --opt ./opt -- --fragile",
            141,
            "found/crashes/fragile-crash/finding.json",
        ),
        (
            "reduce a.mlir -o b.mlir --opt ./opt -- --fragile",
            0,
            "b.mlir",
        ),
    ] {
        let finished = folder.collect(
            folder
                .command(line.split(' '))
                .stderr(closed_pipe())
                .output()
                .unwrap(),
        );
        assert_eq!(
            (finished.status, folder.path(file).is_file()),
            (status, true),
            "{line}"
        );
    }
}

/// What these campaigns left in format version 1. It is never written anew.
const SAMPLE: &str = "tests/cli/version-1/findings";
const CAMPAIGNS: [&str; 2] = [
    "fuzz a.mlir --rounds 1 --out found --opt ./opt -- --sloppy",
    "fuzz a.mlir --rounds 1 --out found --opt ./opt -- --fragile",
];

/// Sorted, and relative to the folder.
fn files_in(root: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.push(path.strip_prefix(root).unwrap().to_owned()),
        }
    }
    files.sort();
    files
}

#[test]
fn a_campaign_writes_the_files_and_fields_of_version_1() {
    let folder = folder(PROGRAM);
    let sample = in_project(SAMPLE);
    assert_eq!(CAMPAIGNS.map(|line| folder.mliri(line).status), [1, 1]);
    assert_eq!(files_in(&folder.path("found")), files_in(&sample));
    for name in files_in(&sample)
        .iter()
        .filter(|name| name.extension().is_some_and(|own| own == "json"))
    {
        let read =
            |root: &Path| serde_json::from_slice(&fs::read(root.join(name)).unwrap()).unwrap();
        assert_keeps(&read(&sample), &read(&folder.path("found")));
    }
}

#[test]
fn a_folder_of_version_1_is_resumed_and_a_later_version_is_refused() {
    let folder = folder(PROGRAM);
    let sample = in_project(SAMPLE);
    let copy = |version: &str| {
        for name in files_in(&sample) {
            let text = fs::read_to_string(sample.join(&name)).unwrap();
            folder.write(
                &format!("found/{}", name.display()),
                text.replace("\"version\": 1", version),
            );
        }
    };
    copy("\"version\": 1");
    for line in CAMPAIGNS {
        let Finished { status, report, .. } = folder.mliri(line);
        assert_eq!(
            json!([
                status,
                report["new_findings"],
                report["miscompilations"],
                report["crashes"]
            ]),
            json!([1, [], 1, 1])
        );
        assert!(report["duplicates"].as_u64().unwrap() > 0);
    }
    assert_eq!(files_in(&folder.path("found")), files_in(&sample));
    copy("\"version\": 2");
    folder
        .mliri(CAMPAIGNS[0])
        .assert_failure(2, "invalid", "its version is 2");
}

#[test]
fn a_fault_is_told_when_its_files_cannot_be_written() {
    let folder = folder(PROGRAM);
    let reduced = folder.mliri("reduce a.mlir -o a.mlir/b.mlir --opt ./opt -- --sloppy");
    reduced.assert_failure(2, "invalid", "cannot write");
    assert!(reduced.stderr.contains("`sloppy`"), "{}", reduced.stderr);

    let line = "fuzz a.mlir --rounds 1 --out found --opt ./opt -- --sloppy";
    let first = folder.mliri(line);
    let finding = first.report["new_findings"][0].as_str().unwrap();
    fs::remove_dir_all(folder.path("found")).unwrap();
    folder.write(finding, "a file where the finding's folder belongs");
    let second = folder.mliri(line);
    second.assert_failure(1, "mismatch", "could not be saved");
    assert!(second.stderr.contains("arith.maxsi"), "{}", second.stderr);
}

/// LLVM's `opt`, but its `-passes=sloppy` takes an unsigned comparison for a signed one.
const SLOPPY_OPT: &str = r#"#!/bin/sh
case "$*" in *-passes=sloppy*) ;; *) exec opt-22 "$@" ;; esac
before=$(opt-22 -S) || exit 1
after=$(printf '%s\n' "$before" | sed -E 's/(icmp|samesign) s/\1 u/')
case "$*" in *print-changed*)
  printf '*** IR Dump At Start ***\n%s\n*** IR Dump After sloppy on [module] ***\n%s\n' "$before" "$after" >&2
esac
printf '%s\n' "$after"
"#;

#[test]
fn a_campaign_on_opt_finds_and_reduces_llvm_ir() {
    if installed(&["opt-22"]).is_none() {
        return;
    }
    let folder = Folder::with("");
    folder.write_script("opt", SLOPPY_OPT);
    let hunt = folder.mliri("fuzz --rounds 1 --out found --opt ./opt -- -passes=sloppy");
    assert_eq!(hunt.status, 1, "{}", hunt.stderr);
    let finding = hunt.report["new_findings"][0].as_str().unwrap();
    let program = format!("{finding}/program.ll");
    let text = fs::read_to_string(folder.path(&program)).unwrap();
    assert!(
        text.contains("icmp") && text.matches(" = ").count() <= 6,
        "{text}"
    );
    let again = folder.mliri(&format!(
        "reduce {program} -o b.ll --opt ./opt -- -passes=sloppy"
    ));
    assert_eq!(
        (again.status, &again.report["pass"]),
        (0, &json!("sloppy")),
        "{}",
        again.stderr
    );
}

/// The table of faults has the pass and the program in its first two columns.
#[test]
fn each_listed_fault_of_mlir_is_blamed_on_its_pass() {
    if !has_mlir() {
        return;
    }
    let folder = Folder::with("");
    let page = include_str!("../../docs/faults.md");
    let programs = fs::read_dir(in_project("docs/faults")).unwrap().flatten();
    let programs: Vec<_> = programs.filter(|it| it.path().is_file()).collect();
    assert!(!programs.is_empty());
    for program in programs {
        let link = format!("(faults/{})", program.file_name().display());
        let row = page.lines().find(|row| row.contains(&link)).expect(&link);
        let pass = row.split('`').nth(1).unwrap();
        let text = fs::read_to_string(program.path()).unwrap();
        let flag = text
            .lines()
            .next()
            .unwrap()
            .strip_prefix("// RUN: mlir-opt %s ");
        let flag = flag.unwrap().replace('\'', "");
        folder.write("a.mlir", text);
        let words = "bisect a.mlir --opt mlir-opt-22 --out-dir saved --".split(' ');
        let blamed = folder.collect(folder.command(words.chain([&*flag])).output().unwrap());
        let verdict = (blamed.status, blamed.report["pass"].as_str());
        assert_eq!(verdict, (1, Some(pass)), "{link}\n{}", blamed.stderr);
        assert_ne!(blamed.report["kind"], "crash", "{link}");
    }
}
