//! Compares mliri with the TOSA reference model on generated graphs:
//! `tosa_reference SCRATCH-FOLDER FIRST-SEED COUNT`.
//!
//! It needs `mlir-opt-22` on PATH, and `tosa-translate` and `tosa_reference_model` of the Python
//! package `tosa-tools`. What the model computes must refine the graph, and the two must agree on
//! whether a `REQUIRE` is broken. A graph on which they do not is kept in the folder.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use fastrand::Rng;
use mliri_conformance::{Settings, Verdict, refines};
use mliri_hunt::{Theme, generate_program};
use mliri_interp::{BuiltIn, Program, Target};
use mliri_ir::{Type, TypeKind};
use mliri_semantics::float;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// The status with which the model says that a `REQUIRE` is broken.
const UNPREDICTABLE: i32 = 1;

fn main() -> Fallible<ExitCode> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [folder, first, count] = &arguments[..] else {
        return Err("usage: tosa_reference SCRATCH-FOLDER FIRST-SEED COUNT".into());
    };
    let folder = Path::new(folder);
    let mut tally = BTreeMap::<_, u64>::new();
    for seed in (first.parse()?..).take(count.parse()?) {
        let (graph, results) = closed_graph(seed)?;
        let outcome = compare(&graph, &results, folder)?;
        if !outcome.starts_with("agree") {
            fs::write(folder.join(format!("{seed}.mlir")), graph)?;
            println!("{seed}: {outcome}");
        }
        *tally.entry(outcome).or_default() += 1;
    }
    println!("{tally:#?}");
    let differs = tally.keys().any(|outcome| outcome.starts_with("differ"));
    Ok(ExitCode::from(u8::from(differs)))
}

/// A generated graph with constants for its parameters, and the types of its results.
fn closed_graph(seed: u64) -> Fallible<(String, Vec<Type>)> {
    let text = generate_program(Theme::Tosa, seed);
    let module = mliri_ir::parse(text.clone())?;
    let function = module.ops().find(|op| op.name() == "func.func");
    let function = function.ok_or("there is no function")?;
    let signature = function.attr("function_type").and_then(|ty| ty.as_type());
    let Some(TypeKind::Function { results, .. }) = signature.map(Type::kind) else {
        return Err("the function has no type".into());
    };
    let mut rng = Rng::with_seed(seed);
    let mut graph = format!("func.func @main() -> ({}) {{\n", list(results));
    for parameter in function.region(0).entry().ok_or("no body")?.arguments() {
        let ty = parameter.ty();
        let bytes = random_elements(ty, &mut rng);
        graph += &constant(parameter.name(), ty, &bytes)?;
    }
    graph += text.split_once('\n').ok_or("no body")?.1;
    Ok((graph, results.clone()))
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

fn random_elements(ty: &Type, rng: &mut Rng) -> Vec<u8> {
    let count: u64 = ty.static_shape().unwrap_or_default().iter().product();
    let width = ty.lane().bit_width().unwrap_or(8);
    let bound = 1 << rng.u32(..width);
    let mut element = || match ty.lane().float_format() {
        Some(format) => float::from_f64(format, 8.0 * rng.f64() - 3.0).to_u64(),
        None if width == 1 => Some(rng.bool().into()),
        None => Some(rng.i64(-bound..bound) as u64),
    };
    let bytes = (0..count).map(|_| element().unwrap_or_default().to_le_bytes());
    let size = width.div_ceil(8) as usize;
    bytes
        .flat_map(|bytes| bytes.into_iter().take(size))
        .collect()
}

/// A boolean takes a byte.
fn constant(name: &str, ty: &Type, bytes: &[u8]) -> Fallible<String> {
    let mut elements = String::from("\"0x");
    for byte in bytes {
        write!(elements, "{byte:02X}")?;
    }
    elements.push('"');
    if ty.lane().bit_width() == Some(1) {
        let mut rows: Vec<_> = bytes.iter().map(|&byte| (byte != 0).to_string()).collect();
        for &extent in ty.static_shape().unwrap_or_default().iter().rev() {
            let row = |row| format!("[{}]", list(row));
            rows = rows.chunks(extent as usize).map(row).collect();
        }
        elements = rows.concat();
    }
    let name = name.trim_start_matches('%');
    let values = format!("values = dense<{elements}> : {ty}");
    Ok(format!(
        "  %{name} = \"tosa.const\"() <{{{values}}}> : () -> {ty}\n"
    ))
}

fn status(folder: &Path, command_line: &str) -> Fallible<Option<i32>> {
    let mut words = command_line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    Ok(command
        .args(words)
        .current_dir(folder)
        .output()?
        .status
        .code())
}

/// The model's status. It leaves its results in the folder.
fn run_model(graph: &str, result_count: usize, folder: &Path) -> Fallible<Option<i32>> {
    let names = list((0..result_count).map(|index| format!("\"TosaOutput_{index}\"")));
    let files = list((0..result_count).map(|index| format!("\"{index}.npy\"")));
    let description = format!(
        r#"{{"tosa_file": "graph.tosa", "ifm_name": [], "ifm_file": [], "ofm_name": [{names}], "ofm_file": [{files}]}}"#
    );
    fs::write(folder.join("test.json"), description)?;
    fs::write(folder.join("graph.mlir"), graph)?;
    for step in [
        "mlir-opt-22 --mlir-print-op-generic graph.mlir -o generic.mlir",
        "tosa-translate --serialize generic.mlir -o graph.tosa",
    ] {
        if status(folder, step)? != Some(0) {
            return Ok(None);
        }
    }
    status(folder, "tosa_reference_model --test_desc test.json")
}

/// A function that returns what the model has left in the folder.
fn model_results(results: &[Type], folder: &Path) -> Fallible<String> {
    let mut text = format!("func.func @main() -> ({}) {{\n", list(results));
    for (index, ty) in results.iter().enumerate() {
        let file = fs::read(folder.join(format!("{index}.npy")))?;
        // The header of a `.npy` file ends in the first line feed after its 10 fixed bytes.
        let header = file.iter().skip(10).position(|&byte| byte == b'\n');
        let data = &file[11 + header.ok_or("a result has no header")?..];
        text += &constant(&format!("r{index}"), ty, data)?;
    }
    let names = list((0..results.len()).map(|index| format!("%r{index}")));
    Ok(format!("{text}  return {names} : {}\n}}\n", list(results)))
}

fn compare(graph: &str, results: &[Type], folder: &Path) -> Fallible<&'static str> {
    let load = |text: &str| -> Fallible<Program> {
        Ok(Program::new(
            mliri_ir::parse(text.to_owned())?,
            Target::default(),
        )?)
    };
    let status = run_model(graph, results.len(), folder)?;
    let after = match status {
        Some(0) => model_results(results, folder)?,
        Some(UNPREDICTABLE) => graph.to_owned(),
        _ => return Ok("the model's tools refuse the graph"),
    };
    let verdict = refines(&load(graph)?, &load(&after)?, &Settings::default())?.verdict;
    Ok(match (verdict, status) {
        (Verdict::Refines, Some(0)) => "agree on the results",
        (Verdict::Undefined(_), Some(UNPREDICTABLE)) => "agree that a REQUIRE is broken",
        (Verdict::Undefined(_), _) => "differ: only mliri finds a REQUIRE broken",
        (_, Some(UNPREDICTABLE)) => "differ: only the model finds a REQUIRE broken",
        (Verdict::Mismatch(_), _) => "differ in the results",
        _ => "inconclusive",
    })
}
