//! `mliri dap`, driven by the client library of Visual Studio Code.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Folder, in_project, installed};

const CLIENT: &str = "@vscode/debugadapter-testsupport";

#[test]
fn a_real_client_debugs_programs() {
    let Some(node) = installed(&["node"]) else {
        return;
    };
    let mliri = Path::new(env!("CARGO_BIN_EXE_mliri"));
    let tools = mliri.ancestors().nth(2).unwrap().join("page-tools");
    if !tools.join("node_modules").join(CLIENT).exists() {
        let advice = format!("npm install --prefix {} {CLIENT}", tools.display());
        assert!(
            std::env::var("CI").as_deref() != Ok("true"),
            "CI needs {advice}"
        );
        // The harness would hide what `eprintln!` writes.
        _ = writeln!(std::io::stderr(), "skipped: this test needs {advice}");
        return;
    }
    let output = Command::new(node)
        .arg(in_project("tests/cli/editor/sessions.js"))
        .env("NODE_PATH", tools.join("node_modules"))
        .env("MLIRI", mliri)
        .current_dir(in_project(""))
        .output()
        .unwrap();
    let log = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&log));
}

#[test]
fn a_broken_message_ends_the_server_with_its_reason() {
    for (input, words) in [
        (
            "Content-Length: 99999999999\r\n\r\n",
            "a Content-Length of at most",
        ),
        ("Content-Length: 2\r\n\r\n{]", "cannot read a request"),
    ] {
        let folder = Folder::with("");
        let mut server = folder
            .command(["dap"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        server
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let finished = folder.collect(server.wait_with_output().unwrap());
        finished.assert_failure(2, "invalid", words);
    }
}
