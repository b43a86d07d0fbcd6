//! The `mliri` binary, as a user meets it.

mod arguments;
mod comparing;
mod debugger;
mod diagnostics;
mod endings;
#[cfg(unix)]
mod hunting;
mod library;
mod mosaic;
mod observing;
mod page;
mod runner;
mod shaders;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value as Json;
use tempfile::TempDir;

/// A working folder that holds a program as `a.mlir`.
struct Folder(TempDir);

struct Finished {
    status: i32,
    stdout: String,
    stderr: String,
    report: Json,
}

impl Folder {
    fn with(program: impl AsRef<[u8]>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::fs::write(folder.path("a.mlir"), program).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mliri"));
        command.current_dir(self.0.path()).args(["--report", "report.json"]).args(words);
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn collect(&self, output: std::process::Output) -> Finished {
        Finished {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: serde_json::from_slice(&std::fs::read(self.path("report.json")).unwrap()).unwrap(),
        }
    }

    /// Runs `mliri` with the words of `line`.
    fn mliri(&self, line: &str) -> Finished {
        self.collect(self.command(line.split_whitespace()).output().unwrap())
    }
}

impl Finished {
    #[track_caller]
    fn results(&self) -> &Json {
        assert_eq!((self.status, self.report["outcome"].as_str()), (0, Some("ok")), "{}", self.stderr);
        &self.report["results"]
    }

    /// The exit status, the report and standard error all tell of this failure.
    #[track_caller]
    fn assert_failure(&self, status: i32, outcome: &str, words: &str) {
        assert_eq!((self.status, self.report["outcome"].as_str()), (status, Some(outcome)), "{}", self.stderr);
        assert!(self.stderr.contains(words), "{}", self.stderr);
        assert!(self.report["message"].as_str().unwrap().contains(words), "{}", self.report);
    }
}

/// A program whose only function returns its argument.
fn identity(ty: &str) -> Folder {
    Folder::with(format!("llvm.func @f(%x: {ty}) -> {ty} {{\n  llvm.return %x : {ty}\n}}"))
}
