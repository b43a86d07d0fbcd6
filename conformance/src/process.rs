//! Running a tool in a child process, within limits, so that nothing of it is left afterwards.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Of standard output and standard error together.
const MAX_OUTPUT: u64 = 1 << 30;
const LONGEST_NAP: Duration = Duration::from_millis(20);

/// How long [`end_all_tools`] waits for the temporary folders to be removed.
const CLEAN_UP_TIME: Duration = Duration::from_secs(2);

/// Set by [`end_all_tools`].
static IS_ENDING: AtomicBool = AtomicBool::new(false);
/// How many [`Workshop`]s exist.
static OPEN_WORKSHOPS: AtomicUsize = AtomicUsize::new(0);

/// Kills every tool that is running, with its children, and waits until their temporary folders are
/// gone. No tool starts afterwards, so this is for a process that is about to end.
pub fn end_all_tools() {
    IS_ENDING.store(true, Ordering::SeqCst);
    let deadline = Instant::now() + CLEAN_UP_TIME;
    while OPEN_WORKSHOPS.load(Ordering::SeqCst) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn check_is_not_ending() -> io::Result<()> {
    if IS_ENDING.load(Ordering::SeqCst) {
        return Err(io::Error::other("mliri was interrupted"));
    }
    Ok(())
}

/// Counts as one of [`OPEN_WORKSHOPS`] while it lives.
struct Registration;

impl Registration {
    fn new() -> Self {
        OPEN_WORKSHOPS.fetch_add(1, Ordering::SeqCst);
        Self
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        OPEN_WORKSHOPS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// A process group, whose members are killed when this is dropped or when mliri ends in any way.
///
/// Its leader is a shell that waits for the end of a pipe from us, and then kills the group. That
/// also works after a SIGKILL, which would otherwise leave a compiler running for ever.
struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    /// Makes a group for `command` to start in. Gives `None` on a system that has no shell.
    #[cfg(unix)]
    fn around(command: &mut Command) -> Option<Self> {
        use std::os::unix::process::CommandExt;

        let leader = Command::new("/bin/sh")
            .args([
                "-c",
                "trap '' HUP INT TERM; read strays; kill -s KILL $strays 0",
            ])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .ok()?;
        command.process_group(leader.id() as i32);
        Some(Self { leader })
    }

    #[cfg(not(unix))]
    fn around(_: &mut Command) -> Option<Self> {
        None
    }

    /// Kills the group, and also those descendants of the running `tool` that have left it, as the
    /// command `timeout` does.
    fn kill_with_descendants(mut self, tool: &Child) {
        let ids: Vec<String> = descendants(tool.id()).iter().map(u32::to_string).collect();
        if let Some(pipe) = &mut self.leader.stdin {
            _ = writeln!(pipe, "{}", ids.join(" "));
        }
    }
}

/// A process and all below it. Only a system that has `/proc` tells more than the process itself.
fn descendants(root: u32) -> Vec<u32> {
    let id_and_parent = |entry: fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Some((id, parent.trim().parse::<u32>().ok()?))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<_> = entries.filter_map(id_and_parent).collect();
    let mut found = vec![root];
    let mut visited = 0;
    while let Some(&process) = found.get(visited) {
        let children = others.extract_if(.., |(_, parent)| *parent == process);
        found.extend(children.map(|(id, _)| id));
        visited += 1;
    }
    found
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        _ = self.leader.wait();
    }
}

pub(crate) struct Finished {
    /// `None` if it was killed for taking too long or writing too much.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A temporary folder for the files of child processes.
pub(crate) struct Workshop {
    folder: TempDir,
    /// Fields are dropped in order, so the workshop counts as open until its folder is gone.
    _registration: Registration,
}

impl Workshop {
    pub fn new() -> io::Result<Self> {
        let registration = Registration::new();
        check_is_not_ending()?;
        Ok(Self {
            folder: tempfile::Builder::new().prefix("mliri-").tempdir()?,
            _registration: registration,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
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
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let group = ProcessGroup::around(command);
        let mut child = command.spawn()?;
        let status = wait(&mut child, &paths, time_limit);
        if matches!(status, Ok(Some(_))) {
            drop(group);
        } else {
            if let Some(group) = group {
                group.kill_with_descendants(&child);
            }
            _ = child.kill();
            child.wait()?;
        }
        let status = status?;
        let stderr = String::from_utf8_lossy(&fs::read(&paths[1])?).into_owned();
        Ok(Finished {
            status,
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
        check_is_not_ending()?;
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

fn search_path() -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH");
    folders.iter().flat_map(std::env::split_paths).collect()
}

/// `name` on the search path, else the `name-N` with the greatest N.
pub(crate) fn find(name: &str) -> Option<PathBuf> {
    let file_name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let mut plain = search_path().into_iter().map(|it| it.join(&file_name));
    plain
        .find(|path| path.is_file())
        .or_else(|| find_numbered(name))
}

/// The `name-N` on the search path with the greatest N.
pub(crate) fn find_numbered(name: &str) -> Option<PathBuf> {
    let folders = search_path().into_iter().rev();
    let entries = folders.filter_map(|folder| fs::read_dir(folder).ok());
    let version = |entry: &fs::DirEntry| {
        entry
            .file_name()
            .to_str()?
            .strip_prefix(name)?
            .strip_prefix('-')?
            .parse::<u32>()
            .ok()
    };
    let entries = entries.flatten().flatten();
    let numbered = entries.filter_map(|entry| Some((version(&entry)?, entry.path())));
    numbered
        .filter(|(_, path)| path.is_file())
        .max_by_key(|&(version, _)| version)
        .map(|(_, path)| path)
}
