//! The flags that say how to read MLIR text, for every command that does.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clap::{Args, value_parser};
use mliri_conformance::{Compiler, Failure};
use mliri_ir::ParseOptions;

#[derive(Args)]
pub(crate) struct SyntaxFlags {
    /// The major version of the MLIR that printed the files, where their meaning depends on it
    /// [default: the compiler's, if the command runs one]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(19..100))]
    mlir_version: Option<u32>,

    #[arg(skip)]
    compiler: OnceLock<Arc<AskedCompiler>>,

    /// The compiler that `--opt` names.
    #[arg(skip)]
    reader: OnceLock<PathBuf>,
}

/// `--opt`, for a command that has no other use for a compiler.
#[derive(Args)]
pub(crate) struct ReaderFlag {
    /// The compiler that reads bytecode and unknown custom syntax for mliri [default: mlir-opt on
    /// PATH, else the newest mlir-opt-N]
    #[arg(long, value_name = "PATH", env = "MLIRI_OPT")]
    pub opt: Option<PathBuf>,
}

/// The compiler that a command runs. Few files need its release, so it is asked only then.
struct AskedCompiler {
    compiler: Compiler,
    release: OnceLock<Option<u32>>,
}

impl SyntaxFlags {
    /// From now on, text is read as `compiler` reads it, unless the flag says otherwise.
    pub(crate) fn follow(&self, compiler: &Compiler) {
        self.compiler.get_or_init(|| {
            Arc::new(AskedCompiler {
                compiler: compiler.clone(),
                release: OnceLock::new(),
            })
        });
    }

    /// From now on, this compiler reads what we cannot, if one is named.
    pub(crate) fn with_reader(&self, named: Option<&Path>) -> &Self {
        if let Some(path) = named {
            self.reader.get_or_init(|| path.into());
        }
        self
    }

    /// The compiler that reads what we cannot: the one that the command runs or names, or else the
    /// one that is installed.
    pub(crate) fn compiler(&self) -> Result<Compiler, Failure> {
        let followed = self.compiler.get().map(|asked| asked.compiler.clone());
        let named = || self.reader.get().map(Compiler::new);
        followed.or_else(named).map_or_else(Compiler::find, Ok)
    }

    /// For a text that the compiler has just printed, whatever release the user's file is from.
    pub(crate) fn options_for_compiler(&self) -> ParseOptions {
        let compiler = self.compiler().ok();
        ParseOptions::default().with_release_of_compiler(move || compiler.as_ref()?.release())
    }

    pub(crate) fn options(&self) -> ParseOptions {
        let options = ParseOptions::default();
        match (self.mlir_version, self.compiler.get().cloned()) {
            (Some(release), _) => options.with_release(release),
            (None, Some(asked)) => options.with_release_of_compiler(move || {
                *asked.release.get_or_init(|| asked.compiler.release())
            }),
            (None, None) => options,
        }
    }

    /// The flag that another command needs to read the same files alike.
    pub(crate) fn word(&self) -> Option<String> {
        let of_compiler = || *self.compiler.get()?.release.get()?;
        let release = self.mlir_version.or_else(of_compiler)?;
        Some(format!("--mlir-version={release}"))
    }
}
