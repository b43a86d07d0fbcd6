//! Checks that a program prints the same before a pipeline and after each of its passes, half-lowered IR included.
//!
//! ```sh
//! cargo run --release -p mliri-conformance --example every_stage -- SUITE [PART_OF_A_NAME...]
//! ```
//!
//! `SUITE/cases.jsonl` has a line for each program, with its `name`, the `args` of `mliri run`, and the `pipeline` of
//! `mlir-opt` flags. `MLIR_OPT` names that tool, `mlir-opt-22` by default. With `KEEP` set to a folder, each dump that
//! fails is written there.

use std::collections::HashSet;
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use mliri_interp::{Ending, Machine, Options, Program, Target};
use serde_json::Value as Json;

const DUMP_HEADER: &str = "// -----// IR Dump After ";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let suite = arguments.next().ok_or("usage: every_stage SUITE [PART_OF_A_NAME...]")?;
    let (suite, wanted): (_, Vec<_>) = (Path::new(&suite), arguments.collect());
    let (mut programs, mut dumps, mut faults) = (0, 0, 0);
    for line in fs::read_to_string(suite.join("cases.jsonl"))?.lines() {
        let case: Json = serde_json::from_str(line)?;
        let name = case["name"].as_str().unwrap_or_default();
        if !case["pipeline"].is_array() || !(wanted.is_empty() || wanted.iter().any(|part| name.contains(part))) {
            continue;
        }
        programs += 1;
        match check(suite, name, &strings(&case["args"]), &strings(&case["pipeline"])) {
            Ok(count) => dumps += count,
            Err(fault) => {
                println!("{name}: {fault}");
                faults += 1;
            }
        }
    }
    println!("{} of {programs} programs print the same in all of their {dumps} distinct dumps", programs - faults);
    Ok(if faults == 0 && programs > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn strings(list: &Json) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str).collect()
}

/// Gives the number of distinct dumps.
fn check(suite: &Path, name: &str, args: &[&str], pipeline: &[&str]) -> Result<usize, Box<dyn Error>> {
    let file = args.get(1).ok_or("its `args` name no file")?;
    let entry = args.windows(2).find(|pair| matches!(pair[0], "-e" | "--entry")).map(|pair| pair[1]);
    let expected =
        run(&fs::read_to_string(suite.join(file))?, entry).map_err(|fault| format!("as written: {fault}"))?;
    let (log, mut seen) = (dump_log(suite, file, pipeline)?, HashSet::new());
    for (number, dump) in log.split(DUMP_HEADER).enumerate().skip(1) {
        let (header, text) = dump.split_once('\n').unwrap_or_default();
        if !seen.insert(text.trim()) {
            continue;
        }
        let fault = match run(text, entry) {
            Ok(actual) if actual == expected => continue,
            Ok(actual) => first_difference(&expected, &actual),
            Err(fault) => fault.to_string(),
        };
        if let Some(folder) = env::var_os("KEEP") {
            fs::write(Path::new(&folder).join(format!("{name}.mlir")), text)?;
        }
        return Err(format!("dump {number}, after {}: {fault}", header.split(" (").next().unwrap_or(header)).into());
    }
    Ok(seen.len())
}

fn dump_log(suite: &Path, file: &str, pipeline: &[&str]) -> Result<String, Box<dyn Error>> {
    let tool = env::var_os("MLIR_OPT").unwrap_or("mlir-opt-22".into());
    let flags = ["--mlir-print-ir-after-all", "--mlir-print-ir-module-scope", "--mlir-disable-threading"];
    let output = Command::new(tool).current_dir(suite).arg(file).args(pipeline).args(flags).output()?;
    let log = String::from_utf8(output.stderr)?;
    if !output.status.success() {
        return Err(format!("mlir-opt: {}", log.lines().find(|line| line.contains("error")).unwrap_or("failed")).into());
    }
    Ok(log)
}

/// The lines that the program prints, with no addresses, and then the numbers that it returns.
fn run(text: &str, entry: Option<&str>) -> Result<Vec<String>, Box<dyn Error>> {
    let program = Program::new(mliri_ir::parse(text.to_owned())?, Target::default())?;
    let mut machine = Machine::new(&program, Options::default());
    machine.start(program.entry(entry)?, Vec::new());
    let ending = machine.run_to_end().map_err(|stop| {
        let line = stop.op().map_or(0, |op| program.module().op(op).position().line);
        format!("line {line}: {:?}: {stop}", stop.reason())
    })?;
    let mut lines: Vec<_> =
        String::from_utf8_lossy(&machine.take_output().stdout).lines().map(without_address).collect();
    if let Ending::Returned(values) = ending {
        lines.extend(values.iter().filter_map(|value| value.number().ok()).map(|number| format!("{number:?}")));
    }
    Ok(lines)
}

fn without_address(line: &str) -> String {
    match line.split_once("base@ = 0x") {
        Some((before, rest)) => before.to_owned() + rest.trim_start_matches(|digit: char| digit.is_ascii_hexdigit()),
        None => line.to_owned(),
    }
}

fn first_difference(expected: &[String], actual: &[String]) -> String {
    let same = expected.iter().zip(actual).take_while(|(expected, actual)| expected == actual).count();
    let [expected, actual] = [expected, actual].map(|lines| lines.get(same).map_or("the end", String::as_str));
    format!("line {} of the output is `{actual:.100}`, not `{expected:.100}`", same + 1)
}
