//! Version 1 of the report. Users' scripts read it, so the samples are never written anew.

use serde_json::Value as Json;

use crate::endings::closed_pipe;
use crate::{Folder, in_project};

/// These hold words for people, or what a search happened to find, so only their form is kept.
const LOOSE_FIELDS: [&str; 9] = [
    "message",
    "place",
    "before",
    "after",
    "arguments",
    "replay",
    "diagnostics",
    "inputs",
    "steps",
];

/// Every field of the sample is still there, with its value. More may have come.
#[track_caller]
pub fn assert_keeps(sample: &Json, actual: &Json) {
    assert!(
        keeps(sample, actual, false),
        "version 1 has\n{sample:#}\nbut now it is\n{actual:#}"
    );
}

fn keeps(sample: &Json, actual: &Json, is_loose: bool) -> bool {
    match (sample, actual) {
        (Json::Object(fields), Json::Object(now)) => fields.iter().all(|(key, value)| {
            now.get(key).is_some_and(|own| {
                keeps(value, own, is_loose || LOOSE_FIELDS.contains(&key.as_str()))
            })
        }),
        (Json::Array(items), Json::Array(now)) => {
            (is_loose || items.len() == now.len())
                && items
                    .iter()
                    .zip(now)
                    .all(|(item, own)| keeps(item, own, is_loose))
        }
        _ if is_loose => std::mem::discriminant(sample) == std::mem::discriminant(actual),
        _ => sample == actual,
    }
}

#[test]
fn each_outcome_has_the_report_of_version_1() {
    let folder = Folder::with("");
    for name in ["halve.mlir", "halve-by-shift.mlir"] {
        folder.write(
            name,
            std::fs::read(in_project("examples").join(name)).unwrap(),
        );
    }
    for name in ["a.mlir", "passes.log"] {
        folder.write(
            name,
            std::fs::read(in_project("tests/cli/version-1").join(name)).unwrap(),
        );
    }
    for (name, status, line) in [
        (
            "ok",
            0,
            "run a.mlir -e values --arg dense<[1,poison]> --leaks --explore 2 --profile",
        ),
        ("ok-exit", 0, "run a.mlir -e leave"),
        ("mismatch", 1, "diff halve.mlir halve-by-shift.mlir"),
        (
            "mismatch-bisect",
            1,
            "bisect --dump passes.log --input halve.mlir --out-dir found",
        ),
        ("invalid", 2, "verify passes.log"),
        ("ub", 3, "run a.mlir -e stale"),
        ("unsupported", 4, "run a.mlir -e foreign"),
        (
            "limit",
            5,
            "run a.mlir -e spin --max-steps 10 --tier reference",
        ),
        ("trap", 6, "run a.mlir -e insist --arg false"),
        (
            "inconclusive",
            7,
            "diff a.mlir a.mlir -e foreign --inputs 1",
        ),
        ("interrupted", 141, "ops"),
    ] {
        let finished = folder.collect(
            folder
                .command(line.split(' '))
                .stdout(closed_pipe())
                .output()
                .unwrap(),
        );
        let sample = std::fs::read(in_project(&format!(
            "tests/cli/version-1/reports/{name}.json"
        )))
        .unwrap();
        assert_keeps(&serde_json::from_slice(&sample).unwrap(), &finished.report);
        assert_eq!(finished.status, status, "{line}");
    }
}
