//! Transcripts of the debugger.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Folder;

/// A transcript opens with its command line, and what follows a prompt is typed. `BLESS=1 cargo test` writes it anew.
fn replay(path: &Path) {
    let expected = std::fs::read_to_string(path).unwrap();
    let header = expected.lines().next().unwrap();
    let typed: String = expected.split_inclusive('\n').filter_map(|line| line.strip_prefix("(mliri) ")).collect();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mliri"));
    command.current_dir(path.parent().unwrap()).args(header.strip_prefix("$ mliri ").unwrap().split(' '));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let actual = format!("{header}\n{}", String::from_utf8(output.stdout).unwrap());
    assert!(output.status.success(), "{actual}");
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(path, actual).unwrap();
    }
    assert!(actual == expected, "{} is now\n{actual}", path.display());
}

#[test]
fn sessions_match_their_transcripts() {
    for folder in ["examples", "tests/cli/sessions"] {
        let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "session"));
        assert!(!paths.is_empty());
        paths.iter().for_each(|path| replay(path));
    }
}

#[test]
fn the_program_cannot_share_standard_input_with_the_commands() {
    Folder::with("").mliri("debug -").assert_failure(2, "invalid", "must be a file");
}
