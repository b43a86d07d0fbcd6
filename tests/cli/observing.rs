//! `--trace` and `--profile`.

use serde_json::{Value as Json, json};

use crate::Folder;

const LOOP: &str = include_str!("../../examples/loop.mlir");

#[test]
fn a_trace_shows_operands_results_and_accesses() {
    let traced = Folder::with(LOOP).mliri("run a.mlir --trace");
    let lines: Vec<_> = traced.stderr.lines().map(str::trim_start).collect();
    assert_eq!(
        lines[15],
        "15 @square:3 arith.muli(%x = 1, %x = 1) -> %y = 1"
    );
    assert_eq!(lines[16], "16 @square:4 func.return(%y = 1) -> %square = 1");
    assert!(
        lines[17].ends_with("%i = 1); write of 4 bytes at &%squares+4"),
        "{}",
        lines[17]
    );
    assert_eq!(
        (lines.len() - 1, traced.results()),
        (
            traced.report["steps"].as_u64().unwrap() as usize,
            &json!(["55"])
        )
    );
}

#[test]
fn a_trace_is_filtered_by_function_thread_and_block() {
    let read = |program: &str, flags: &str| -> Vec<Json> {
        let folder = Folder::with(program);
        folder
            .mliri(&format!(
                "run a.mlir --trace=json --trace-file t.jsonl {flags}"
            ))
            .results();
        std::fs::read_to_string(folder.path("t.jsonl"))
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    };
    let squares = read(LOOP, "--trace-function square");
    assert_eq!(
        (squares.len(), &squares[10]["results"]),
        (12, &json!([{ "name": "%y", "value": "25" }]))
    );

    let own = read(
        include_str!("sessions/kernel.mlir"),
        "--grid 2 --block 4 --arg 10 --trace-thread 3 --trace-block 1",
    );
    assert!(
        own.iter()
            .all(|line| line["thread"] == json!([3, 0, 0]) && line["block"] == json!([1, 0, 0]))
    );
    assert_eq!(
        (own.len(), &own[0]["event"], &own[6]["results"][0]["value"]),
        (8, &json!("resume"), &json!("62"))
    );

    Folder::with(LOOP)
        .mliri("run a.mlir --trace --trace-function cube")
        .assert_failure(2, "invalid", "no function `cube`");
}

#[test]
fn a_profile_counts_ops_and_names_those_never_reached() {
    let profile = &Folder::with(LOOP).mliri("run a.mlir --profile").report["profile"];
    assert_eq!(
        (&profile["ops"]["func.return"], &profile["lines"][0]),
        (&json!(7), &json!({ "line": 3, "count": 6 }))
    );
    assert_eq!(profile["unreached"], json!([]));

    let faulty =
        Folder::with(include_str!("../../examples/overflow.mlir")).mliri("run a.mlir --profile");
    assert_eq!(
        (
            faulty.status,
            &faulty.report["profile"]["unreached"][0]["op"]
        ),
        (3, &json!("vector.print"))
    );
    assert!(
        faulty.stderr.contains("a.mlir:15-17 in @main"),
        "{}",
        faulty.stderr
    );
}

#[test]
fn watching_a_run_does_not_change_it() {
    let race = Folder::with(include_str!("../../examples/race.mlir"));
    for seed in 0..4 {
        let plain = race.mliri(&format!("run a.mlir --tier reference --seed {seed}"));
        assert_eq!(plain.report["kind"], "data-race");
        assert_eq!(
            race.mliri(&format!("run a.mlir --trace --html a.html --seed {seed}"))
                .report,
            plain.report
        );
    }
}

#[test]
fn a_summary_has_one_line_for_an_op_on_tensors_and_a_full_trace_has_its_body() {
    let program = include_str!("pages/mm32.mlir").replace("matmul", "add");
    let folder = Folder::with(program);
    let lines = |flags: &str| -> Vec<String> {
        let trace = folder.mliri(&format!("run a.mlir {flags}")).stderr;
        trace.lines().map(|line| line.trim_start().into()).collect()
    };
    let text = lines("--trace");
    let sum = "2 @main:4 linalg.add(%A = <16x16: all 2.0>, %A = <16x16: all 2.0>, \
               %C = <16x16: all 0.0>) -> %D = <16x16: all 4.0>";
    assert_eq!((text.len(), &text[2][..]), (5, sum));
    let steps = 5 + 2 * 2 * 256;
    assert_eq!(lines("--trace --trace-detail full").len(), steps);

    let full = lines("--trace=json");
    let first: Json = full[0].parse().unwrap();
    assert_eq!(
        (full.len(), &first["results"][0]["value"][15][15]),
        (steps, &json!("0x40000000"))
    );
    let brief: Json = lines("--trace=json --trace-detail summary")[2]
        .parse()
        .unwrap();
    let summary = json!({
        "shape": [16, 16], "min": "0x40800000", "max": "0x40800000",
        "infinite": 0, "nan": 0, "poison": 0, "undef": 0,
    });
    assert_eq!(
        brief["results"],
        json!([{ "name": "%D", "summary": summary }])
    );
}
