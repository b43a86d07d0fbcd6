//! Whether two paths name one file, through links and other spellings.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use file_id::{FileId, get_file_id};
use same_file::Handle;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// What a write to a path would replace, now or once the file is written.
#[derive(PartialEq, Eq)]
pub(super) enum Identity {
    File(FileId),
    /// The resolved path of a file that does not exist.
    Absent(PathBuf),
}

impl Identity {
    /// Pipes and devices hold nothing that could be replaced, so they have none.
    pub fn of(path: &Path) -> Option<Self> {
        let of_existing = |path: &Path| {
            let id = path.is_file().then(|| get_file_id(path).ok());
            id.flatten().map(Self::File)
        };
        if path.exists() {
            return of_existing(path);
        }
        // `new/../input` names the input once the folder `new` has been made.
        let resolved = resolve(path);
        of_existing(&resolved).or(Some(Self::Absent(resolved)))
    }

    pub fn is_that_of(&self, path: &Path) -> bool {
        Self::of(path).as_ref() == Some(self)
    }
}

/// Whether standard input is redirected from this file.
pub(super) fn is_standard_input(path: &Path) -> bool {
    is_stream(path, Handle::stdin())
}

/// Whether standard output or standard error is redirected to this file.
pub(crate) fn is_output_stream(path: &Path) -> bool {
    is_stream(path, Handle::stdout()) || is_stream(path, Handle::stderr())
}

fn is_stream(path: &Path, stream: io::Result<Handle>) -> bool {
    let is_file = |stream: &Handle| stream.as_file().metadata().is_ok_and(|it| it.is_file());
    let Some(stream) = stream.ok().filter(is_file) else {
        return false;
    };
    open(path).or_else(|| open(&resolve(path))) == Some(stream)
}

/// Opens only a regular file, since opening a named pipe would wait for its other end.
fn open(path: &Path) -> Option<Handle> {
    if !path.is_file() {
        return None;
    }
    Handle::from_path(path).ok()
}

/// The absolute path with no links and no `..`. Unlike `canonicalize`, this takes a path whose
/// file or folders are yet to be made.
fn resolve(path: &Path) -> PathBuf {
    let mut resolved = std::env::current_dir().unwrap_or_default();
    let mut links_left = MAX_LINKS;
    follow(&mut resolved, path, &mut links_left);
    resolved
}

fn follow(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
        if *links_left > 0
            && let Ok(target) = fs::read_link(&resolved)
        {
            *links_left -= 1;
            resolved.pop();
            follow(resolved, &target, links_left);
        }
    }
}
