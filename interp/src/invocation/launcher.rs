//! The ways in which an entry point is called.

use mliri_ir::{Op, Type, TypeKind};

use crate::{BuiltIn, Launch, Program, Result, Stop};

/// How the entry point is called.
#[derive(Clone, Debug)]
pub enum Launcher {
    /// As a function. A shader runs one group.
    Call,
    /// As C's `main(argc, argv)`, with these words in place of any argument.
    Main(Vec<Vec<u8>>),
    /// By each thread of a grid.
    Kernel(Launch),
    /// As JAX calls a Mosaic GPU module. Each argument is a pointer to one of its buffers.
    Mosaic,
}

impl Launcher {
    /// The types of the arguments that `function` takes, if `count` of them is right.
    pub fn parameters(&self, function: Op<'_>, count: usize) -> Result<Vec<Type>> {
        let types = match self {
            Self::Main(_) => Vec::new(),
            Self::Mosaic => vec![Type::new(TypeKind::Pointer { space: 0 }); count],
            Self::Call | Self::Kernel(_) => Program::signature(function)
                .map(|signature| signature.parameters)
                .unwrap_or_default(),
        };
        if types.len() != count {
            let name = Program::name(function);
            let needed = types.len();
            let message =
                format!("wrong number of arguments: @{name} takes {needed}, but got {count}");
            return Err(Stop::invalid(message).at(function.id()));
        }
        Ok(types)
    }
}

/// As much of a launch as the user has given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchRequest {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    pub shared_bytes: Option<u64>,
}

impl LaunchRequest {
    /// `None` if nothing is given. Otherwise a size that is missing is 1, or a grid of one cluster.
    pub fn launch(self) -> Option<Launch> {
        let cluster = self.cluster.unwrap_or([1; 3]);
        let launch = Launch::new(self.grid.unwrap_or(cluster), self.block.unwrap_or([1; 3]))
            .with_cluster(cluster)
            .with_shared_bytes(self.shared_bytes.unwrap_or(0));
        (self != Self::default()).then_some(launch)
    }
}
