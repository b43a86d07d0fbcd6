//! `mliri diff` and `mliri bisect`.

use serde_json::json;

use crate::{Folder, has_mlir, in_project, pair};

fn adding(op: &str) -> String {
    format!(
        "func.func @f(%x: i32, %y: i32) -> i32 {{\n  %r = arith.{op} %x, %y : i32\n  return %r : i32\n}}\n"
    )
}

/// Runs the command that a report says replays its mismatch. Its words have no spaces.
#[track_caller]
fn assert_replays(folder: &Folder, report: &serde_json::Value) {
    let again = folder.mliri(
        &report["replay"]
            .as_str()
            .unwrap()
            .replace('\'', "")
            .replace(", ", ",")["mliri".len()..],
    );
    assert_eq!(
        (again.status, &again.report["after"]),
        (1, &report["after"]),
        "{}",
        again.stderr
    );
}

#[test]
fn a_mismatch_has_its_arguments_its_op_and_a_command() {
    let folder = pair(&adding("addi"), &adding("ori"));
    let finished = folder.mliri("diff a.mlir b.mlir");
    finished.assert_failure(1, "mismatch", "@f returns another value");
    let report = &finished.report;
    assert_eq!(
        json!([report["kind"], report["file"], report["line"]]),
        json!(["other-value", "b.mlir", 2])
    );
    assert_eq!(
        json!([report["arguments"], report["before"], report["after"]]),
        json!([["1", "1"], "2", "1"])
    );
    assert_replays(&folder, report);
    let agreeing = folder.mliri("diff a.mlir b.mlir --arg 1 --arg 2");
    assert_eq!(
        (agreeing.status, &agreeing.report["inputs"]["refined"]),
        (0, &json!(1))
    );
    folder
        .mliri("diff a.mlir b.mlir --arg 1")
        .assert_failure(2, "invalid", "one --arg for each");
}

#[test]
fn buffers_are_replayed_too() {
    let storing = |index: u32| {
        format!(
            "llvm.func @f(%p: !llvm.ptr, %v: vector<2xf32>) {{
              %q = llvm.getelementptr %p[{index}] : (!llvm.ptr) -> !llvm.ptr, f32
              llvm.store %v, %q {{alignment = 4 : i64}} : vector<2xf32>, !llvm.ptr
              llvm.return
            }}"
        )
    };
    let folder = pair(&storing(0), &storing(1));
    let finished = folder.mliri("diff a.mlir b.mlir --out-dir found");
    finished.assert_failure(1, "mismatch", "other contents in memory");
    assert_replays(&folder, &finished.report);
}

#[test]
fn no_judgement_is_not_ok() {
    let foreign = adding("addi").replace(
        "arith.addi %x, %y : i32",
        "\"my.add\"(%x, %y) : (i32, i32) -> i32",
    );
    pair(&adding("addi"), &foreign)
        .mliri("diff a.mlir b.mlir")
        .assert_failure(7, "inconclusive", "my.add");
    pair(&adding("divui"), &adding("addi"))
        .mliri("diff a.mlir b.mlir --arg 1 --arg 0")
        .assert_failure(3, "ub", "zero");
}

#[test]
fn the_verdict_on_a_log_of_iree_says_that_dispatches_ran_on_other_inputs() {
    let log = std::fs::read_to_string(in_project("conformance/tests/conformance/iree.log"));
    let log = log
        .unwrap()
        .replace("{OUTLINED}", "addf")
        .replace("{TILE}", "4")
        .replace("{COUNT}", "2")
        .replace("{BINDING}", "1");
    let finished = Folder::with(log).mliri("bisect --dump a.mlir --arg dense<3.0>");
    assert_eq!(finished.status, 0, "{}", finished.stderr);
    let left_out = finished.report["left_out"].as_array().unwrap();
    assert!(left_out.contains(&json!({ "reason": "dispatch-inputs" })));
    assert!(finished.stderr.contains("ran on generated inputs"));
}

#[test]
fn a_log_names_its_pass_and_saves_both_sides() {
    let dump = |pass, op| {
        format!(
            "// -----// IR Dump After Some ({pass}) //----- //\n{}\n",
            adding(op)
        )
    };
    let folder = pair(
        &adding("addi"),
        &(dump("fine", "addi") + &dump("wrong", "xori")),
    );
    let finished = folder.mliri("bisect --dump b.mlir --input a.mlir --out-dir found");
    finished.assert_failure(1, "mismatch", "after `wrong` on @f (dump 2)");
    assert!(
        finished.stderr.contains("+  %r = arith.xori"),
        "{}",
        finished.stderr
    );
    assert_eq!(finished.report["pass"], "wrong");
    assert_replays(&folder, &finished.report);
    folder
        .mliri("bisect --dump a.mlir")
        .assert_failure(2, "invalid", "no `IR Dump` header");
}

#[test]
fn what_is_saved_never_replaces_an_input() {
    let dump = |pass, op| {
        format!(
            "// -----// IR Dump After Some ({pass}) //----- //\n{}\n",
            adding(op)
        )
    };
    let folder = Folder::with(dump("fine", "addi") + &dump("wrong", "xori"));
    let input = adding("addi") + "// Mine.\n";
    folder.write("before.mlir", &input);
    let finished = folder.mliri("bisect --dump a.mlir --input before.mlir --out-dir .");
    assert_eq!(finished.report["before_file"], "./before.mlir.new");
    assert_eq!(
        std::fs::read_to_string(folder.path("before.mlir")).unwrap(),
        input
    );
    assert_replays(&folder, &finished.report);
}

/// Two threads store their numbers. The last store wins, which is that of thread 1 unless the
/// schedule is another.
const LAST_WINS: &str = "func.func @f(%m: memref<i64>) {
  %t = gpu.thread_id x
  %own = arith.index_cast %t : index to i64
  %old = memref.atomic_rmw assign %own, %m[] : (i64, memref<i64>) -> i64
  return
}";

#[test]
fn other_schedules_are_tried_on_request() {
    let ordered = LAST_WINS.replace("gpu.thread_id x", "arith.constant 1 : index");
    let folder = pair(&ordered, LAST_WINS);
    let flags = "--block 2 --arg dense<9>";
    assert_eq!(
        folder.mliri(&format!("diff a.mlir b.mlir {flags}")).status,
        0
    );
    let finished = folder.mliri(&format!("diff a.mlir b.mlir {flags} --explore 20"));
    finished.assert_failure(1, "mismatch", "other contents in memory");
    assert_replays(&folder, &finished.report);
    assert_eq!(
        folder
            .mliri(&format!("diff b.mlir b.mlir {flags} --explore 20"))
            .status,
        0
    );
}

#[test]
fn a_missing_compiler_gets_advice() {
    let folder = Folder::with(adding("addi"));
    for line in ["bisect a.mlir -- --cse", "diff a.mlir --native"] {
        let output = folder
            .command(line.split(' '))
            .env("PATH", "")
            .env_remove("MLIRI_OPT")
            .output()
            .unwrap();
        folder
            .collect(output)
            .assert_failure(2, "invalid", "name the compiler with --opt");
    }
}

#[cfg(unix)]
#[test]
fn a_pass_that_crashes_or_hangs_is_named() {
    let folder = Folder::with(adding("addi"));
    for (ending, status, kind) in [
        ("kill -SEGV $$", 1, "crash"),
        ("exec sleep 60", 1, "hang"),
        ("exit 1", 2, "refusal"),
    ] {
        let script =
            format!("echo '// -----// IR Dump Before Bad (bad) //----- //' >&2; cat >&2; {ending}");
        let words = [
            "bisect",
            "a.mlir",
            "--opt",
            "sh",
            "--out-dir",
            "found",
            "--timeout",
            "3",
            "--",
            "-c",
            &script,
        ];
        let finished = folder.collect(folder.command(words).output().unwrap());
        assert_eq!(
            (
                finished.status,
                json!([finished.report["kind"], finished.report["pass"]])
            ),
            (status, json!([kind, "bad"]))
        );
    }
}

#[test]
fn the_walk_through_finds_its_pass() {
    if has_mlir() {
        let folder = Folder::with(include_str!("../../docs/peeling.mlir"));
        let line = "bisect a.mlir --opt mlir-opt-22 --out-dir found -- --cse --scf-for-loop-peeling=peel-front=true --canonicalize";
        folder
            .mliri(line)
            .assert_failure(1, "mismatch", "after `scf-for-loop-peeling`");
        assert_eq!(folder.mliri(&line.replace("=true", "=false")).status, 0);
    }
}

#[test]
fn native_code_is_checked_through_its_calling_convention() {
    let program = "memref.global \"private\" @calls : memref<i32> = dense<5>
    func.func @f(%m: memref<?xi32>, %t: tensor<?x2xf32>, %i: index) -> (tensor<?x2xf32>, i32) {
      %g = memref.get_global @calls : memref<i32>
      %old = memref.load %g[] : memref<i32>
      %e = memref.load %m[%i] : memref<?xi32>
      %n = arith.addi %old, %e : i32
      memref.store %n, %g[] : memref<i32>
      memref.store %n, %m[%i] : memref<?xi32>
      vector.print %n : i32
      %u = arith.mulf %t, %t : tensor<?x2xf32>
      return %u, %n : tensor<?x2xf32>, i32
    }";
    if has_mlir() {
        let finished =
            Folder::with(program).mliri("diff a.mlir --native --opt mlir-opt-22 --inputs 40");
        let inputs = &finished.report["inputs"];
        assert!(
            finished.status == 0 && inputs["refined"].as_u64() > Some(9),
            "{}",
            finished.stderr
        );
        assert_eq!(inputs["inconclusive"], 0);
        let peeled = "diff a.mlir --native --opt mlir-opt-22 -- --scf-for-loop-peeling=peel-front=true --test-lower-to-llvm";
        Folder::with(include_str!("../../docs/peeling.mlir"))
            .mliri(peeled)
            .assert_failure(1, "mismatch", "as native code");
    }
}

#[test]
fn a_kernel_is_followed_down_to_nvvm() {
    if has_mlir() {
        let folder = Folder::with(
            "gpu.module @kernels {
              gpu.func @shift(%buffer: memref<32xi32>) kernel {
                %t = gpu.thread_id x
                %own = memref.load %buffer[%t] : memref<32xi32>
                %one = arith.constant 1 : i32
                %width = arith.constant 32 : i32
                %other, %valid = gpu.shuffle xor %own, %one, %width : i32
                memref.store %other, %buffer[%t] : memref<32xi32>
                gpu.return
              }
            }",
        );
        let flags = "--block 32 --inputs 4 --out-dir found";
        let passes = "--convert-gpu-to-nvvm --reconcile-unrealized-casts";
        let finished = folder.mliri(&format!(
            "bisect a.mlir --opt mlir-opt-22 {flags} -- {passes}"
        ));
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        let mut lower = std::process::Command::new("mlir-opt-22");
        let lowered = lower
            .arg(folder.path("a.mlir"))
            .args(passes.split(' '))
            .output()
            .unwrap()
            .stdout;
        folder.write(
            "b.mlir",
            String::from_utf8(lowered).unwrap().replace("bfly", "idx"),
        );
        let finished = folder.mliri(&format!("diff a.mlir b.mlir {flags}"));
        finished.assert_failure(1, "mismatch", "other contents in memory");
        assert_replays(&folder, &finished.report);
    }
}
