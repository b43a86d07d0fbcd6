//! Checks the parser against MLIR's: a file, and the generic form that `mlir-opt` prints for it,
//! must give the same module.
//!
//! ```sh
//! cargo run -p mliri-ir --example same_as_generic -- [--parse-only] FILE_OR_FOLDER...
//! ```
//!
//! `MLIR_OPT` names the tool, `mlir-opt-22` by default. With `--parse-only` it is not run.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use mliri_ir::{Module, decode, first_difference, parse};

fn main() -> io::Result<ExitCode> {
    let (flags, paths): (Vec<_>, Vec<_>) = env::args_os()
        .skip(1)
        .partition(|argument| argument == "--parse-only");
    let mut files = Vec::new();
    for path in paths {
        collect(path.into(), &mut files)?;
    }
    files.sort();
    let mut faults = 0;
    for file in &files {
        let ours = read(fs::read(file)?);
        let verdict = if flags.is_empty() {
            compare(ours, generic_form(file)?)
        } else {
            ours.map(drop)
        };
        if let Err(fault) = verdict {
            println!("{}:{fault}", file.display());
            faults += 1;
        }
    }
    println!("{} of {} files pass", files.len() - faults, files.len());
    Ok(if faults == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn collect(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.push(path);
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let path = entry?.path();
        if path.is_dir()
            || path
                .extension()
                .is_some_and(|extension| extension == "mlir")
        {
            collect(path, files)?;
        }
    }
    Ok(())
}

/// Also refuses a property that no row declares, since an op that has one cannot run.
fn read(bytes: Vec<u8>) -> Result<Module, String> {
    let module = parse(decode(&bytes)).map_err(|error| error.to_string())?;
    let unknown = module
        .ops()
        .find_map(|op| Some((op, op.unknown_property()?)));
    match unknown {
        Some((op, name)) => Err(format!(
            "{}: '{}' has the unknown property '{name}'",
            op.position().line,
            op.name()
        )),
        None => Ok(module),
    }
}

/// What `mlir-opt` prints, or the first line of its refusal.
fn generic_form(file: &Path) -> io::Result<Result<Vec<u8>, String>> {
    let tool = env::var_os("MLIR_OPT").unwrap_or("mlir-opt-22".into());
    let flags = [
        "--mlir-print-op-generic",
        "--allow-unregistered-dialect",
        "--mlir-disable-threading",
    ];
    let output = Command::new(tool).args(flags).arg(file).output()?;
    let refusal = || {
        String::from_utf8_lossy(&output.stderr)
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    Ok(if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(refusal())
    })
}

fn compare(ours: Result<Module, String>, generic: Result<Vec<u8>, String>) -> Result<(), String> {
    match (ours, generic) {
        (Err(_), Err(_)) => Ok(()),
        (Err(error), Ok(_)) => Err(error),
        (Ok(_), Err(refusal)) => Err(format!(" only mlir-opt refuses it: {refusal}")),
        (Ok(ours), Ok(generic)) => {
            let theirs = read(generic).map_err(|error| format!(" in its generic form, {error}"))?;
            first_difference(&ours, &theirs)
                .map_or(Ok(()), |difference| Err(format!(" {difference}")))
        }
    }
}
