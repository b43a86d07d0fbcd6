//! Looking at a page in a headless browser.

use std::process::Command;

use serde_json::Value as Json;

use crate::{Folder, installed};

/// What a script may use to act as a reader does.
const HELPERS: &str = include_str!("pages/reader.js");
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,800",
    "--dump-dom",
];

/// How the folder's `a.html` is opened.
#[derive(Clone, Copy)]
pub enum Opening<'a> {
    /// With this after its address.
    At(&'a str),
    /// In a frame of this width, as a notebook shows it. No window is as narrow as a phone.
    InFrame(u32),
}

/// Chromium does not start as root with its sandbox.
#[cfg(unix)]
fn is_root(folder: &Folder) -> bool {
    std::os::unix::fs::MetadataExt::uid(&folder.path("a.html").metadata().unwrap()) == 0
}

#[cfg(not(unix))]
fn is_root(_: &Folder) -> bool {
    false
}

/// What `script` returns in the page. `None` if there is no browser.
fn run(folder: &Folder, opening: Opening<'_>, script: &str) -> Option<Json> {
    let browser = installed(&["chromium", "chromium-browser", "google-chrome"])?;
    let page = std::fs::read_to_string(folder.path("a.html")).unwrap();
    let probed = format!(
        "{page}<script type=module>{HELPERS}
         let found;
         try {{ found = (() => {{ {script} }})(); }} catch (error) {{ found = String(error.stack); }}
         const bytes = new TextEncoder().encode(JSON.stringify(found));
         top.document.body.append(`FOUND:${{[...bytes]}};`);</script>"
    );
    let (document, fragment) = match opening {
        Opening::At(fragment) => (probed, fragment),
        Opening::InFrame(width) => {
            let text = probed.replace('&', "&amp;").replace('"', "&quot;");
            let frame =
                format!("<body><iframe width={width} height=700 srcdoc=\"{text}\"></iframe>");
            (format!("<meta charset=utf-8>{frame}"), "")
        }
    };
    folder.write("probed.html", document);
    let mut command = Command::new(browser);
    command
        .args(FLAGS)
        .args(is_root(folder).then_some("--no-sandbox"));
    command.arg(format!(
        "--user-data-dir={}",
        folder.path("profile").display()
    ));
    let address = format!("file://{}{fragment}", folder.path("probed.html").display());
    let dump = String::from_utf8(command.arg(address).output().unwrap().stdout).unwrap();
    let list = dump
        .rsplit_once("FOUND:")
        .and_then(|(_, rest)| rest.split(';').next());
    let bytes = list.unwrap_or_default().split(',').map(str::parse);
    let bytes: Result<Vec<u8>, _> = bytes.collect();
    let bytes = bytes.unwrap_or_else(|_| panic!("the script did not run in\n{dump}"));
    Some(serde_json::from_slice(&bytes).unwrap())
}

#[track_caller]
pub fn assert_opens_with(folder: &Folder, opening: Opening<'_>, script: &str, expected: Json) {
    if let Some(found) = run(folder, opening, script) {
        assert_eq!(found, expected, "found {found}");
    }
}

#[track_caller]
pub fn assert_shows(folder: &Folder, script: &str, expected: Json) {
    assert_opens_with(folder, Opening::At(""), script, expected);
}
