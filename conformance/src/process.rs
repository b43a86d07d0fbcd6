//! Running a tool in a child process, within limits.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Of standard output and standard error together.
const MAX_OUTPUT: u64 = 1 << 30;
const LONGEST_NAP: Duration = Duration::from_millis(20);

pub(crate) struct Finished {
    /// `None` if it was killed for taking too long or writing too much.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A temporary folder for the files of child processes.
pub(crate) struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> io::Result<Self> {
        tempfile::Builder::new()
            .prefix("mliri-")
            .tempdir()
            .map(Self)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.folder().join(name);
        fs::write(&path, bytes).map(|()| path)
    }

    /// The output goes to files, which need no thread to drain them and outlive a crash.
    pub fn run(
        &self,
        command: &mut Command,
        input: &str,
        time_limit: Duration,
    ) -> io::Result<Finished> {
        let paths = ["stdout", "stderr"].map(|name| self.folder().join(name));
        let stdin = if input.is_empty() {
            Stdio::null()
        } else {
            File::open(self.write("stdin", input)?)?.into()
        };
        command
            .stdin(stdin)
            .stdout(File::create(&paths[0])?)
            .stderr(File::create(&paths[1])?);
        // Symbolising a stack trace takes LLVM seconds.
        let mut child = command.env("LLVM_DISABLE_SYMBOLIZATION", "1").spawn()?;
        let status = wait(&mut child, &paths, time_limit);
        if !matches!(status, Ok(Some(_))) {
            _ = child.kill();
            child.wait()?;
        }
        let stderr = String::from_utf8_lossy(&fs::read(&paths[1])?).into_owned();
        Ok(Finished {
            status: status?,
            stdout: fs::read(&paths[0])?,
            stderr,
        })
    }
}

fn wait(
    child: &mut Child,
    outputs: &[PathBuf],
    time_limit: Duration,
) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        let written: u64 = outputs
            .iter()
            .filter_map(|path| fs::metadata(path).ok())
            .map(|file| file.len())
            .sum();
        if started.elapsed() > time_limit || written > MAX_OUTPUT {
            return Ok(None);
        }
        std::thread::sleep((started.elapsed() / 16).clamp(Duration::from_millis(1), LONGEST_NAP));
    }
}

/// `name` on the search path, else the `name-N` with the greatest N.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let file_name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let plain = folders
        .iter()
        .map(|folder| folder.join(&file_name))
        .find(|path| path.is_file());
    plain.or_else(|| {
        let entries = folders
            .iter()
            .rev()
            .filter_map(|folder| fs::read_dir(folder).ok())
            .flatten()
            .flatten();
        let version = |entry: &fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_prefix(name)?
                .strip_prefix('-')?
                .parse::<u32>()
                .ok()
        };
        let numbered = entries.filter_map(|entry| Some((version(&entry)?, entry.path())));
        numbered
            .filter(|(_, path)| path.is_file())
            .max_by_key(|&(version, _)| version)
            .map(|(_, path)| path)
    })
}
