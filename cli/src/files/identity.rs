//! Whether two paths name one file, through links and other spellings.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use same_file::Handle;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// Whether writing to one path would replace what the other holds, now or once it is written.
/// Pipes and devices hold nothing, so `/dev/null` is not the same as itself.
pub(super) fn are_same(one: &Path, other: &Path) -> bool {
    if fs::metadata(one).is_ok_and(|found| !found.is_file()) {
        return false;
    }
    let one = resolve(one);
    let other = resolve(other);
    one == other || open(&one).is_some_and(|one| Some(one) == open(&other))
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
    let file = open(path).or_else(|| open(&resolve(path)));
    file.is_some() && file == stream.ok()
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
