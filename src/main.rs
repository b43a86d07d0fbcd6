//! The `mliri` command.

/// A run makes and drops large tensors. This allocator keeps their pages, which the system's gives
/// back and then has to fault in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mliri_cli::main(std::env::args_os()).into()
}
