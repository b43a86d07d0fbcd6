//! `--html`, in a headless browser.

use std::process::Command;

use serde_json::{Value as Json, json};

use crate::{Folder, installed, pair};

const HELPERS: &str = "
    const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent.trim());
    const press = (key) => document.dispatchEvent(new KeyboardEvent('keydown', { key }));";

/// What `script` returns in the folder's `a.html`. `None` if there is no browser.
fn in_browser(folder: &Folder, script: &str) -> Option<Json> {
    let browser = installed(&["chromium", "chromium-browser", "google-chrome"])?;
    let page = std::fs::read_to_string(folder.path("a.html")).unwrap();
    let probe = format!(
        "<script>{HELPERS}
         const found = JSON.stringify((() => {{ {script} }})());
         document.documentElement.textContent = `FOUND ${{[...new TextEncoder().encode(found)]}} `;</script>"
    );
    std::fs::write(folder.path("probed.html"), page + &probe).unwrap();
    let mut command = Command::new(browser);
    command.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]);
    command
        .arg("--host-resolver-rules=MAP * ~NOTFOUND")
        .arg(format!(
            "--user-data-dir={}",
            folder.path("profile").display()
        ));
    let output = command.arg(folder.path("probed.html")).output().unwrap();
    let dump = String::from_utf8_lossy(&output.stdout);
    let list = dump
        .split_once("FOUND ")
        .and_then(|(_, rest)| rest.split(' ').next())
        .unwrap_or_default();
    let bytes = list.split(',').map(str::parse);
    let bytes: Vec<u8> = bytes
        .collect::<Result<_, _>>()
        .unwrap_or_else(|_| panic!("the script failed in\n{dump}"));
    Some(serde_json::from_slice(&bytes).unwrap())
}

#[track_caller]
fn assert_shows(folder: &Folder, script: &str, expected: Json) {
    in_browser(folder, script)
        .into_iter()
        .for_each(|found| assert_eq!(found, expected));
}

#[test]
fn a_kernel_has_keys_a_slider_lanes_grids_and_its_fault() {
    let folder = Folder::with(include_str!("../../examples/race.mlir"));
    assert_eq!(folder.mliri("run a.mlir --html a.html").status, 3);
    let script = "
        const fault = [texts('.outcome'), texts('.blamed .number'), texts('.grid td').length];
        press('Home'); press('ArrowRight'); press('ArrowRight'); press('ArrowLeft');
        const stepped = [texts('.line.here .number'), texts('.line.here .values')];
        const slider = document.querySelector('input');
        slider.value = 16;
        slider.dispatchEvent(new Event('input'));
        return [fault, stepped, texts('.lanes:last-of-type .lane span'), texts('.line.here .values'), texts('.line.here .count')];";
    let squares = ["0", "1", "4", "9", "16", "25", "36", "49"];
    assert_shows(
        &folder,
        script,
        json!([
            [["data-race"], ["5", "12", "13"], 8],
            [["4"], ["%c8 = 8"]],
            squares,
            ["%square = 9"],
            ["8"]
        ]),
    );
}

#[test]
fn text_stays_text() {
    let markup = "</script><img src=x><!-- &amp;";
    let folder = Folder::with(format!(
        "func.func @\"{markup}\"() {{\n  %no = arith.constant false\n  cf.assert %no, \"{markup}\"\n  return\n}}"
    ));
    assert_eq!(folder.mliri("run a.mlir --html a.html").status, 6);
    let script = format!(
        "const markup = {};
         return [document.images.length, ...['h1', '.text', '.detail h2'].map((part) => texts(part)[0].includes(markup))];",
        json!(markup).to_string().replace('<', "\\u003c")
    );
    assert_shows(&folder, &script, json!([0, true, true, true]));
}

#[test]
fn a_mismatch_shows_both_sides() {
    let twice = |op: &str| {
        format!(
            "func.func @f(%x: i8) -> i8 {{\n  %y = arith.{op} %x, %x : i8\n  return %y : i8\n}}"
        )
    };
    let folder = pair(&twice("addi"), &twice("muli"));
    assert_eq!(
        folder
            .mliri("diff a.mlir b.mlir --arg 3 --html a.html")
            .status,
        1
    );
    let script = "return [texts('.bar h2'), texts('.values').filter(Boolean)];";
    assert_shows(
        &folder,
        script,
        json!([["a.mlir", "b.mlir"], ["%y = 6", "%y = 9"]]),
    );
}

#[test]
fn a_long_run_gives_a_small_page_that_says_what_it_left_out() {
    let folder = Folder::with(include_str!("sessions/long.mlir"));
    folder
        .mliri("run a.mlir --arg 50000 --html a.html")
        .results();
    let page = std::fs::read_to_string(folder.path("a.html")).unwrap();
    assert!(
        page.len() < 600_000 && page.contains("Steps 1000 to 99004 are left out"),
        "{}",
        page.len()
    );
}

#[test]
fn a_page_is_written_whatever_the_outcome() {
    let folder = Folder::with("func.func @main( {");
    let message = folder.mliri("run a.mlir --html a.html").report["message"].to_string();
    assert!(
        std::fs::read_to_string(folder.path("a.html"))
            .unwrap()
            .contains(&message.replace('<', "\\u003c"))
    );
    Folder::with(include_str!("../../examples/loop.mlir"))
        .mliri("run a.mlir --html .")
        .assert_failure(2, "invalid", "cannot write");
}
