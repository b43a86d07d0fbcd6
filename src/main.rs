//! The `mliri` command.

fn main() -> std::process::ExitCode {
    mliri_cli::main(std::env::args_os()).into()
}
