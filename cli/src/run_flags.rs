//! The flags that say how to run a program, for every command that does.

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;

use clap::{Args, ValueEnum, value_parser};
use mliri_interp::BuiltIn;
use mliri_interp::invocation::{LaunchRequest, Launcher, is_c_main};
use mliri_interp::{Launch, Options, Program, Stop, Target};
use mliri_ir::Op;

use crate::arguments::Request;
use crate::files::Input;
use crate::flag_values::{byte_count, sizes};
use crate::report::Report;
use crate::runner_flags::RunnerFlags;
use crate::syntax_flags::SyntaxFlags;

#[derive(Clone, Copy, ValueEnum)]
enum Tier {
    Reference,
    Block,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum NamedLauncher {
    Mosaic,
}

#[derive(Args)]
pub(crate) struct RunFlags {
    /// The function to run, in any nested module [default: main, else the only one]
    #[arg(short, long, value_name = "NAME")]
    pub entry: Option<String>,

    /// One for each parameter, in order: 42, -1.5, 0x7FC00000, true, poison, dense<[1, 2]>,
    /// @file.npy, uninit<4xf32>, %arg0, view(%arg0, offset=4) or tensormap(@file.npy, box=[8, 8])
    #[arg(long = "arg", value_name = "[NAME=]VALUE", allow_hyphen_values = true)]
    pub arguments: Vec<String>,

    /// The multiple of its least length that a scalable vector has
    #[arg(long, value_name = "N", default_value_t = Target::default().vscale)]
    #[arg(value_parser = value_parser!(u32).range(1..=1024))]
    vscale: u32,

    /// The seed of every nondeterministic choice
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    seed: u64,

    /// Try up to N seeds, each another schedule with other weak-memory reads, and show the first
    /// run that is not ok
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub explore: Option<u64>,

    /// Make warnings undefined behaviour, such as printing poison or undef
    #[arg(long)]
    strict: bool,

    /// Run every op through its general function (reference), or take fast paths (block)
    #[arg(long, env = "MLIRI_TIER", default_value = "block")]
    tier: Tier,

    /// Launch the entry as a kernel, on this many blocks
    #[arg(long, value_name = "X[,Y,Z]", help_heading = "Kernels", value_parser = sizes)]
    grid: Option<[u32; 3]>,

    /// Launch the entry as a kernel, with this many threads in a block
    #[arg(long, value_name = "X[,Y,Z]", help_heading = "Kernels", value_parser = sizes)]
    block: Option<[u32; 3]>,

    /// The blocks in a cluster
    #[arg(long, value_name = "X[,Y,Z]", help_heading = "Kernels", value_parser = sizes)]
    cluster: Option<[u32; 3]>,

    /// The dynamic shared memory of each block
    #[arg(long, value_name = "SIZE", help_heading = "Kernels", value_parser = byte_count)]
    shared_bytes: Option<u64>,

    /// Call the entry as JAX calls a Mosaic GPU module: each --arg is a buffer, inputs first
    #[arg(long, value_name = "NAME", help_heading = "Kernels")]
    #[arg(conflicts_with_all = ["grid", "block", "cluster", "shared_bytes"])]
    launcher: Option<NamedLauncher>,

    /// End with `limit` after N ops
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_steps: Option<u64>,

    /// End with `limit` past N nested calls
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = Options::default().max_depth)]
    max_depth: usize,

    /// End with `limit` past this much memory, in bytes or with K, M, G or T [default: 4G]
    #[arg(long, value_name = "SIZE", help_heading = "Limits", value_parser = byte_count)]
    max_memory: Option<u64>,

    #[command(flatten)]
    pub syntax: SyntaxFlags,

    #[command(flatten)]
    pub runner: RunnerFlags,

    /// What a host program sets to end the command.
    #[arg(skip)]
    pub cancel: Option<&'static AtomicBool>,
}

impl RunFlags {
    pub(crate) fn load(&self, input: &Input) -> Result<Program, Report> {
        Program::new(input.module.clone(), self.target()).map_err(|stop| input.report(&stop))
    }

    /// On the stepping tier, whatever `--tier` says.
    pub(crate) fn load_for_stepping(&self, input: &Input) -> Result<Program, Report> {
        let mut target = self.target();
        target.tier = mliri_interp::Tier::Stepping;
        Program::new(input.module.clone(), target).map_err(|stop| input.report(&stop))
    }

    pub(crate) fn entry_of<'p>(
        &self,
        program: &'p Program,
        input: &Input,
    ) -> Result<Op<'p>, Report> {
        program
            .entry(self.entry.as_deref())
            .map_err(|stop| input.report(&stop))
    }

    /// The call that the flags describe. `words` are those after `--`.
    pub(crate) fn request(
        &self,
        program: &Program,
        input: &Input,
        words: &[OsString],
    ) -> Result<Request, Report> {
        let entry = self.entry_of(program, input)?;
        let launcher = if self.is_mosaic() {
            Launcher::Mosaic
        } else if let Some(launch) = self.launch() {
            Launcher::Kernel(launch)
        } else if self.arguments.is_empty() && is_c_main(entry) {
            let mut argv = vec![input.name.clone().into_bytes()];
            argv.extend(words.iter().map(|word| word.as_encoded_bytes().to_vec()));
            Launcher::Main(argv)
        } else {
            Launcher::Call
        };
        if !words.is_empty() && !matches!(launcher, Launcher::Main(_)) {
            let message =
                "the words after `--` are only for a `main(argc, argv)` that is given no --arg";
            return Err(input.report(&Stop::invalid(message).at(entry.id())));
        }
        Request::new(
            program,
            entry,
            launcher,
            &self.arguments,
            self.options().max_memory,
        )
        .map_err(|stop| input.report(&stop))
    }

    pub(crate) fn target(&self) -> Target {
        let mut target = Target::default();
        target.vscale = self.vscale;
        target.tier = match self.tier {
            Tier::Reference => mliri_interp::Tier::Reference,
            Tier::Block => mliri_interp::Tier::Block,
        };
        target
    }

    /// The flags that were given and that change what a program means.
    pub(crate) fn words(&self) -> Vec<String> {
        let sizes = [
            ("grid", self.grid),
            ("block", self.block),
            ("cluster", self.cluster),
        ];
        let mut words = Vec::new();
        for (name, size) in sizes {
            if let Some([x, y, z]) = size {
                words.push(format!("--{name}={x},{y},{z}"));
            }
        }
        if let Some(bytes) = self.shared_bytes {
            words.push(format!("--shared-bytes={bytes}"));
        }
        if self.vscale != Target::default().vscale {
            words.push(format!("--vscale={}", self.vscale));
        }
        if self.is_mosaic() {
            words.push("--launcher=mosaic".into());
        }
        if let Some(count) = self.explore {
            words.push(format!("--explore={count}"));
        }
        if self.strict {
            words.push("--strict".into());
        }
        words.extend(self.syntax.word());
        words
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.seed = self.seed;
        options.strict = self.strict;
        options.cancel = self.cancel;
        options.max_steps = self.max_steps.unwrap_or(options.max_steps);
        options.max_depth = self.max_depth;
        options.max_memory = self.max_memory.unwrap_or(options.max_memory);
        options
    }

    pub(crate) fn is_mosaic(&self) -> bool {
        self.launcher == Some(NamedLauncher::Mosaic)
    }

    /// Present if any flag asks for a kernel.
    pub(crate) fn launch(&self) -> Option<Launch> {
        let request = LaunchRequest {
            grid: self.grid,
            block: self.block,
            cluster: self.cluster,
            shared_bytes: self.shared_bytes,
        };
        request.launch()
    }
}
