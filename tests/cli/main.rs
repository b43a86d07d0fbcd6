//! The `mliri` binary, as a user meets it.

mod arguments;
mod browser;
mod buffers;
mod callers;
mod calls;
mod comparing;
mod compressed;
mod debugger;
mod diagnostics;
mod editor;
mod endings;
mod formats;
#[cfg(unix)]
mod hunting;
mod library;
mod llvm_ir;
#[cfg(unix)]
mod manual;
mod mosaic;
mod observing;
mod outputs;
mod own_syntax;
mod page;
mod releases;
mod runner;
mod shaders;
#[cfg(target_os = "linux")]
mod signals;
mod storages;
#[cfg(unix)]
mod validating;
mod verdicts;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mliri_interp::invocation::npy::{Array, Dtype, Kind};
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

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// A copy is executable at once, whereas a file that this process wrote may still be open in
    /// another test's child.
    #[cfg(unix)]
    fn write_script(&self, name: &str, text: &str) {
        let draft = format!("{name}.draft");
        self.write(&draft, text);
        assert!(
            Command::new("install")
                .args([self.path(&draft), self.path(name)])
                .status()
                .unwrap()
                .success()
        );
    }

    fn command(&self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mliri"));
        command
            .current_dir(self.0.path())
            .args(["--report", "report.json"])
            .args(words);
        command
            .env_remove("CLICOLOR_FORCE")
            .env_remove("NO_COLOR")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn collect(&self, output: std::process::Output) -> Finished {
        Finished {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: serde_json::from_slice(&std::fs::read(self.path("report.json")).unwrap())
                .unwrap(),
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
        assert_eq!(
            (self.status, self.report["outcome"].as_str()),
            (0, Some("ok")),
            "{}",
            self.stderr
        );
        &self.report["results"]
    }

    /// The exit status, the report and standard error all tell of this failure.
    #[track_caller]
    fn assert_failure(&self, status: i32, outcome: &str, words: &str) {
        assert_eq!(
            (self.status, self.report["outcome"].as_str()),
            (status, Some(outcome)),
            "{}",
            self.stderr
        );
        assert!(self.stderr.contains(words), "{}", self.stderr);
        assert!(
            self.report["message"].as_str().unwrap().contains(words),
            "{}",
            self.report
        );
    }
}

/// A program whose only function returns its argument.
fn identity(ty: &str) -> Folder {
    Folder::with(format!(
        "llvm.func @f(%x: {ty}) -> {ty} {{\n  llvm.return %x : {ty}\n}}"
    ))
}

/// Holds two programs, as `a.mlir` and `b.mlir`.
fn pair(before: &str, after: &str) -> Folder {
    let folder = Folder::with(before);
    folder.write("b.mlir", after);
    folder
}

/// A `.npy` file.
fn floats(values: &[f32]) -> Vec<u8> {
    let dtype = Dtype {
        kind: Kind::Float,
        size: 4,
        big_endian: false,
    };
    let shape = vec![values.len() as u64];
    Array {
        dtype,
        shape,
        data: values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect(),
    }
    .encode()
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The first of these programs that is installed. Without one the test says that it skipped, or
/// fails in CI.
fn installed<'a>(names: &[&'a str]) -> Option<&'a str> {
    let found = names
        .iter()
        .copied()
        .find(|name| Command::new(name).arg("--version").output().is_ok());
    if found.is_none() {
        assert!(
            std::env::var("CI").as_deref() != Ok("true"),
            "CI needs {}",
            names[0]
        );
        // The harness would hide what `eprintln!` writes.
        _ = writeln!(std::io::stderr(), "skipped: this test needs {}", names[0]);
    }
    found
}

fn has_mlir() -> bool {
    installed(&["mlir-opt-22"]).is_some()
}
