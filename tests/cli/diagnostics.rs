//! The whole text of reports, and the files that people really have.

use std::collections::BTreeSet;

use serde_json::json;
use snapbox::{Data, assert_data_eq};

use crate::{Folder, identity, in_project};

/// Each `reports/NAME.mlir` must print `NAME.stderr`, and every kind of undefined behaviour has
/// such a pair. `SNAPSHOTS=overwrite cargo test` writes the reports anew.
#[test]
fn reports_match_their_snapshots() {
    let mut kinds = BTreeSet::new();
    for entry in std::fs::read_dir(in_project("tests/cli/reports")).unwrap() {
        let program = entry.unwrap().path();
        if program.extension().unwrap() != "mlir" {
            continue;
        }
        let folder = Folder::with(std::fs::read(&program).unwrap());
        for tier in ["reference", "block"] {
            let finished = folder.mliri(&format!("run a.mlir --max-depth 1000 --tier {tier}"));
            let snapshot = Data::read_from(&program.with_extension("stderr"), None);
            assert_data_eq!(finished.stderr, snapshot.raw());
            kinds.extend(finished.report["kind"].as_str().map(str::to_owned));
        }
    }
    assert_eq!(kinds, documented_kinds());
}

/// The kinds of undefined behaviour that the manual lists.
fn documented_kinds() -> BTreeSet<String> {
    let manual = include_str!("../../docs/cli.md");
    let row = manual
        .lines()
        .find_map(|line| line.strip_prefix("| `kind` | for `ub`:"));
    let quoted = row.unwrap().split('`').skip(1).step_by(2);
    quoted.map(str::to_owned).collect()
}

#[test]
fn the_json_report_has_the_place_and_the_history() {
    let report = Folder::with(include_str!("reports/use-after-free.mlir"))
        .mliri("run a.mlir")
        .report;
    let fields = ["kind", "file", "line", "column", "source"].map(|field| report[field].clone());
    assert_eq!(
        json!(fields),
        json!(["use-after-free", "a.mlir", 5, 3, "list.c:4:10"])
    );
    assert_eq!(
        json!([report["notes"][0]["line"], report["notes"][1]["line"]]),
        json!([11, 12])
    );
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn an_ordinary_file_gives_the_report_of_the_clean_one() {
    let clean = include_str!("reports/use-after-free.mlir");
    let expected = Folder::with(clean).mliri("run a.mlir");
    let marked = format!("\u{FEFF}{clean}");
    for bytes in [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.trim_end().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        marked.into_bytes(),
    ] {
        let finished = Folder::with(bytes).mliri("run a.mlir");
        assert_eq!(
            (&finished.stderr, &finished.report),
            (&expected.stderr, &expected.report)
        );
    }
}

#[test]
fn a_long_line_is_cut_around_the_fault() {
    let padding = "é".repeat(5000);
    let text = format!(
        "llvm.func @f() attributes {{a = \"{padding}\"}} {{ llvm.unreachable }} // {padding}"
    );
    let finished = Folder::with(text).mliri("run a.mlir");
    finished.assert_failure(3, "ub", "unreachable");
    assert!(
        finished.stderr.len() < 1000 && finished.stderr.contains("llvm.unreachable } // é"),
        "{}",
        finished.stderr
    );
}

#[test]
fn text_from_the_input_cannot_command_the_terminal() {
    let folder =
        Folder::with("llvm.func @f() { llvm.unreachable loc(\"\\1B[2J\":1:1) } // \x1b[2J");
    for (folder, entry) in [(folder, "f"), (identity("i8"), "\x1b[2J")] {
        let output = folder
            .command(["run", "a.mlir", "-e", entry])
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap();
        let stderr = folder.collect(output).stderr;
        assert!(
            stderr.contains("[2J") && !stderr.contains("\x1b[2J"),
            "{stderr:?}"
        );
    }
}

#[test]
fn no_color_turns_off_the_colours_that_a_terminal_would_get() {
    let folder = Folder::with(include_str!("reports/use-after-free.mlir"));
    for line in ["run a.mlir", "run --no-such-flag", "--help"] {
        let is_coloured = |no_color: &str| {
            let mut command = folder.command(line.split(' '));
            let output = command
                .env("CLICOLOR_FORCE", "1")
                .env("NO_COLOR", no_color)
                .output()
                .unwrap();
            [output.stdout, output.stderr].concat().contains(&0x1B)
        };
        assert!(is_coloured("") && !is_coloured("1"), "{line}");
    }
}
