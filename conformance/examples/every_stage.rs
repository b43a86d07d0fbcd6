//! Checks that a program prints the same before a pipeline and after each of its passes,
//! half-lowered IR included.
//!
//! ```sh
//! cargo build --release
//! cargo run -p mliri-conformance --example every_stage -- SUITE [PART_OF_A_NAME...]
//! ```
//!
//! `SUITE/cases.jsonl` has a line for each program, with its `name`, the `args` of `mliri run`, and
//! the `pipeline` of `mlir-opt` flags. `MLIR_OPT` and `MLIRI` name the two tools, by default
//! `mlir-opt-22` and `target/release/mliri`. A program with `tags` may round otherwise once it is
//! lowered, so it need only print as many lines. Those that `.ci/disputed` lists, in any suite, are
//! left out. With `KEEP` set to a folder, each dump that fails is written there.

use std::collections::HashSet;
use std::error::Error;
use std::io::Write;
use std::path::{self, Path};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use serde_json::Value as Json;

const DUMP_HEADER: &str = "// -----// IR Dump After ";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let suite = arguments
        .next()
        .ok_or("usage: every_stage SUITE [PART_OF_A_NAME...]")?;
    let (suite, wanted): (_, Vec<_>) = (Path::new(&suite), arguments.collect());
    let mut programs = 0;
    let mut dumps = 0;
    let mut faults = 0;
    let disputed = fs::read_to_string(".ci/disputed").unwrap_or_default();
    let disputed: HashSet<_> = disputed
        .lines()
        .filter_map(|line| line.split(['/', ' ']).nth(1))
        .collect();
    for line in fs::read_to_string(suite.join("cases.jsonl"))?.lines() {
        let case: Json = serde_json::from_str(line)?;
        let name = case["name"].as_str().unwrap_or_default();
        let is_wanted = wanted.is_empty() || wanted.iter().any(|part| name.contains(part));
        if !case["pipeline"].is_array() || !is_wanted || disputed.contains(name) {
            continue;
        }
        programs += 1;
        match check(suite, name, &case) {
            Ok(count) => dumps += count,
            Err(fault) => {
                println!("{name}: {fault}");
                faults += 1;
            }
        }
    }
    println!(
        "{} of {programs} programs print the same in all of their {dumps} distinct dumps",
        programs - faults
    );
    Ok(if faults == 0 && programs > 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn strings(list: &Json) -> Vec<&str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_str)
        .collect()
}

/// Gives the number of distinct dumps.
fn check(suite: &Path, name: &str, case: &Json) -> Result<usize, Box<dyn Error>> {
    let args = strings(&case["args"]);
    let pipeline = strings(&case["pipeline"]);
    let may_round = case["tags"].is_array();
    let ["run", file, flags @ ..] = &args[..] else {
        return Err("its `args` are not `run FILE …`".into());
    };
    let source = fs::read_to_string(suite.join(file))?;
    let expected = run(suite, &source, flags).map_err(|fault| format!("as written: {fault}"))?;
    let log = dump_log(suite, file, &pipeline)?;
    let mut seen = HashSet::new();
    for (number, dump) in log.split(DUMP_HEADER).enumerate().skip(1) {
        let (header, text) = dump.split_once('\n').unwrap_or_default();
        if !seen.insert(text.trim()) {
            continue;
        }
        let fault = match run(suite, text, flags) {
            Ok(actual) if actual == expected || (may_round && actual.len() == expected.len()) => {
                continue;
            }
            Ok(actual) => first_difference(&expected, &actual),
            Err(fault) => fault.to_string(),
        };
        if let Some(folder) = env::var_os("KEEP") {
            fs::write(Path::new(&folder).join(format!("{name}.mlir")), text)?;
        }
        return Err(format!(
            "dump {number}, after {}: {fault}",
            header.split(" (").next().unwrap_or(header)
        )
        .into());
    }
    Ok(seen.len())
}

fn dump_log(suite: &Path, file: &str, pipeline: &[&str]) -> Result<String, Box<dyn Error>> {
    let tool = env::var_os("MLIR_OPT").unwrap_or("mlir-opt-22".into());
    let flags = [
        "--mlir-print-ir-after-all",
        "--mlir-print-ir-module-scope",
        "--mlir-disable-threading",
    ];
    let output = Command::new(tool)
        .current_dir(suite)
        .arg(file)
        .args(pipeline)
        .args(flags)
        .output()?;
    let log = String::from_utf8(output.stderr)?;
    if !output.status.success() {
        return Err(format!(
            "mlir-opt: {}",
            log.lines()
                .find(|line| line.contains("error"))
                .unwrap_or("failed")
        )
        .into());
    }
    Ok(log)
}

/// The lines that the program prints, with no addresses.
fn run(suite: &Path, text: &str, flags: &[&str]) -> Result<Vec<String>, Box<dyn Error>> {
    let tool = path::absolute(env::var_os("MLIRI").unwrap_or("target/release/mliri".into()))?;
    let mut command = Command::new(&tool);
    command.current_dir(suite).args(["run", "-"]).args(flags);
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = spawned.map_err(|error| format!("{}: {error}", tool.display()))?;
    child
        .stdin
        .take()
        .ok_or("no pipe")?
        .write_all(text.as_bytes())?;
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let error: Vec<_> = stderr
            .lines()
            .skip_while(|line| !line.starts_with("error"))
            .take(2)
            .collect();
        return Err(format!("{}: {}", output.status, error.join(" ")).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(without_address)
        .collect())
}

fn without_address(line: &str) -> String {
    match line.split_once("base@ = 0x") {
        Some((before, rest)) => {
            before.to_owned() + rest.trim_start_matches(|digit: char| digit.is_ascii_hexdigit())
        }
        None => line.to_owned(),
    }
}

fn first_difference(expected: &[String], actual: &[String]) -> String {
    let same = expected
        .iter()
        .zip(actual)
        .take_while(|(expected, actual)| expected == actual)
        .count();
    let [expected, actual] =
        [expected, actual].map(|lines| lines.get(same).map_or("the end", String::as_str));
    format!(
        "line {} of the output is `{actual:.100}`, not `{expected:.100}`",
        same + 1
    )
}
