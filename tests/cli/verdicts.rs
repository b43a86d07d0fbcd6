//! What `diff` and `bisect` say of all that they did not judge.

use serde_json::json;

use crate::{Folder, has_mlir, pair};

fn returning(op: &str) -> String {
    format!(
        "module {{\n  func.func @main() -> i32 {{\n    %r = {op}\n    return %r : i32\n  }}\n}}\n"
    )
}

fn constant(value: i32) -> String {
    returning(&format!("arith.constant {value} : i32"))
}

fn foreign() -> String {
    returning("\"my.one\"() : () -> i32")
}

fn dump(moment: &str, pass: &str, text: &str) -> String {
    format!("// -----// IR Dump {moment} Some ({pass}) //----- //\n{text}\n")
}

#[test]
fn a_gap_is_fine_only_between_two_stages_that_were_compared() {
    let with_gap = dump("After", "to-mine", &foreign());
    let bridged = with_gap.clone() + &dump("After", "back", &constant(1));
    let finished = pair(&constant(1), &bridged).mliri("bisect --dump b.mlir --input a.mlir");
    assert_eq!(
        (finished.status, &finished.report["gaps"][0]["bridged"]),
        (0, &json!(true))
    );

    let trailing = dump("After", "fine", &constant(1).replace("%r", "%s")) + &with_gap;
    let finished = pair(&constant(1), &trailing).mliri("bisect --dump b.mlir --input a.mlir");
    finished.assert_failure(7, "inconclusive", "after `to-mine`");
    let leading = dump("After", "back", &constant(1)) + &dump("After", "fine", &constant(1));
    let finished = pair(&foreign(), &leading).mliri("bisect --dump b.mlir --input a.mlir");
    finished.assert_failure(7, "inconclusive", "my.one");
}

#[test]
fn the_headline_names_a_pass_that_the_log_shows_one_side_of() {
    for (moment, pass, lack) in [("After", "first", "input"), ("Before", "last", "output")] {
        let log = dump(moment, "first", &constant(1)) + &dump(moment, "last", &constant(1));
        let finished = Folder::with(log).mliri("bisect --dump a.mlir");
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        assert!(
            finished
                .stderr
                .contains(&format!("left out: `{pass}` (the log lacks its {lack}"))
        );
        let reason = format!("no-{lack}");
        assert_eq!(
            finished.report["left_out"],
            json!([{ "pass": pass, "reason": reason }])
        );
    }
    let lone = Folder::with(dump("After", "only", &constant(1))).mliri("bisect --dump a.mlir");
    lone.assert_failure(7, "inconclusive", "`only`");
}

#[test]
fn a_log_that_breaks_off_is_not_ok() {
    let start = dump("After", "fine", &constant(1));
    let cut = start.clone() + &dump("After", "cut", &constant(2)[..40]);
    Folder::with(cut)
        .mliri("bisect --dump a.mlir")
        .assert_failure(7, "inconclusive", "inside the dump of the pass `cut`");
    let failed = start + &dump("After", "bad", &constant(1)).replace("Some", "Some Failed");
    let finished = Folder::with(failed).mliri("bisect --dump a.mlir --out-dir found");
    finished.assert_failure(2, "invalid", "`bad` failed");
    assert_eq!(
        json!([finished.report["pass"], finished.report["kind"]]),
        json!(["bad", "refusal"])
    );
}

#[test]
fn poison_in_the_input_is_told_first() {
    let input = returning("ub.poison : i32");
    let finished = pair(&input, &dump("After", "fold", &constant(1)))
        .mliri("bisect --dump b.mlir --input a.mlir");
    assert_eq!(finished.status, 0);
    assert!(
        finished
            .stderr
            .lines()
            .next()
            .unwrap()
            .ends_with("result 0 is poison"),
        "{}",
        finished.stderr
    );
    assert_eq!(finished.report["warnings"][0]["notes"][0]["line"], 3);
}

#[test]
fn a_mismatch_is_told_although_its_files_cannot_be_written() {
    let folder = pair(&constant(1), &dump("After", "wrong", &constant(2)));
    let finished = folder.mliri("bisect --dump b.mlir --input a.mlir --out-dir a.mlir/found");
    finished.assert_failure(1, "mismatch", "after `wrong`");
    assert!(
        finished.report["unwritten"][0]
            .as_str()
            .unwrap()
            .contains("a.mlir/found")
    );
}

#[cfg(unix)]
#[test]
fn the_compilers_output_is_compared_when_no_dump_arrives() {
    let folder = pair(&constant(1), &constant(2));
    folder.write(
        "log",
        dump("After", "wrong", &constant(2)) + "\n" + &constant(2),
    );
    let bisect = |script: &str| {
        let words = [
            "bisect",
            "a.mlir",
            "--opt",
            "sh",
            "--out-dir",
            "found",
            "--",
            "-c",
            script,
        ];
        folder.collect(folder.command(words).output().unwrap())
    };
    assert_eq!(bisect("cat a.mlir").status, 0);
    bisect("cat b.mlir").assert_failure(1, "mismatch", "after the whole pipeline");
    bisect("cat log").assert_failure(1, "mismatch", "after `wrong`");
    bisect("true").assert_failure(7, "inconclusive", "neither a dump nor a module");
}

#[test]
fn dumps_are_not_lost_to_a_folder() {
    if has_mlir() {
        let flags = "--scf-for-loop-peeling=peel-front=true --mlir-print-ir-tree-dir=tree";
        Folder::with(include_str!("../../docs/peeling.mlir"))
            .mliri(&format!(
                "bisect a.mlir --opt mlir-opt-22 --out-dir found -- {flags}"
            ))
            .assert_failure(1, "mismatch", "after `scf-for-loop-peeling`");
    }
}

#[test]
fn native_code_is_held_to_its_public_globals() {
    let program = "memref.global @seen : memref<2xi32> = dense<7>
    func.func @f(%x: i32) {
      %seen = memref.get_global @seen : memref<2xi32>
      affine.store %x, %seen[1] : memref<2xi32>
      return
    }";
    if has_mlir() {
        let folder = Folder::with(program);
        let finished = folder.mliri("diff a.mlir --native --opt mlir-opt-22 --inputs 20");
        assert_eq!(
            (finished.status, &finished.report["inputs"]["refined"]),
            (0, &json!(20))
        );
    }
}
