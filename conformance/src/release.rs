//! Asking a compiler which release of MLIR it is built on.

use crate::Compiler;

impl Compiler {
    /// The major version of its MLIR, from `--version`.
    pub fn release(&self) -> Option<u32> {
        release_in_banner(&self.run("", &["--version"]).ok()?)
    }
}

/// A version such as `22.0.0git` lies anywhere between two releases. That matters only for 22,
/// during whose development the atomic kinds were renumbered.
fn release_in_banner(banner: &str) -> Option<u32> {
    let (_, version) = banner.split_once("LLVM version ")?;
    let (major, _) = version.split_once('.')?;
    major.parse().ok().filter(|_| !version.starts_with("22.0."))
}

#[cfg(test)]
mod tests {
    use super::release_in_banner;

    #[test]
    fn a_banner_gives_its_release_unless_that_lies_around_the_change() {
        assert_eq!(release_in_banner("Debian LLVM version 19.1.7\n"), Some(19));
        assert_eq!(
            release_in_banner("IREE:\n  LLVM version 23.0.0git\n"),
            Some(23)
        );
        assert_eq!(release_in_banner("LLVM version 22.1.8"), Some(22));
        assert_eq!(release_in_banner("LLVM version 22.0.0git"), None);
        assert_eq!(release_in_banner("module {\n}\n"), None);
    }
}
