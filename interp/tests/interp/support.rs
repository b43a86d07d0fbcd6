//! Runs IR text on both tiers, which must agree.

#![allow(dead_code, reason = "the tests of each crate use only some of these")]

use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Reason, Target, Tier, Ub, Value};

#[derive(Debug, PartialEq)]
pub struct Run {
    /// The results as [`show`] writes them, or why the run stopped, with the line and the message.
    pub ending: Result<String, (Reason, u32, String)>,
    pub stdout: String,
}

/// Integers and the bits of floats in signed decimal, and everything with parts as a list.
pub fn show(value: &Value) -> String {
    let list = |parts: Vec<String>| format!("[{}]", parts.join(", "));
    match value {
        Value::Number(number) if number.as_poison().is_some() => "poison".into(),
        Value::Number(number) if number.width() == 1 => number
            .to_u64()
            .map_or("undef".into(), |bit| bit.to_string()),
        Value::Number(number) => number
            .to_bigint()
            .map_or("undef".into(), |number| number.to_string()),
        Value::Pointer(pointer) if pointer.as_poison().is_some() => "poison".into(),
        Value::Pointer(pointer) if !pointer.is_defined() => "undef".into(),
        Value::Pointer(pointer) => if pointer.is_null() { "null" } else { "pointer" }.into(),
        Value::Fields(fields) => list(fields.iter().map(show).collect()),
        Value::Tensor(tensor) => list(tensor.iter().map(|lane| show(&lane)).collect()),
        Value::MemRef(_) => "memref".into(),
        Value::Opaque(_) => "opaque".into(),
    }
}

pub fn run_on_each_tier(text: &str, mut target: Target, options: Options) -> [Run; 2] {
    [Tier::Reference, Tier::Block].map(|tier| {
        target.tier = tier;
        let module = mliri_ir::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error:?}"));
        let program = Program::new(module, target).unwrap();
        let mut machine = Machine::new(&program, options);
        machine.start(program.entry(None).unwrap(), Vec::new());
        let ending = match machine.run_to_end() {
            Ok(Ending::Returned(values)) => {
                Ok(values.iter().map(show).collect::<Vec<_>>().join(", "))
            }
            Ok(other) => Ok(format!("{other:?}")),
            Err(stop) => {
                let line = stop
                    .op()
                    .map_or(0, |op| program.module().op(op).position().line);
                Err((stop.reason(), line, stop.message().to_owned()))
            }
        };
        Run {
            ending,
            stdout: String::from_utf8_lossy(&machine.take_output().stdout).into_owned(),
        }
    })
}

pub fn run_with(text: &str, target: Target, options: Options) -> Run {
    let [reference, block] = run_on_each_tier(text, target, options);
    assert_eq!(reference, block, "the tiers disagree");
    block
}

pub fn run(text: &str) -> Run {
    run_with(text, Target::default(), Options::default())
}

#[track_caller]
pub fn assert_returns(text: &str, expected: &str) {
    assert_eq!(run(text).ending.as_deref(), Ok(expected));
}

/// The run must stop on the line that holds the comment `// here`.
#[track_caller]
pub fn assert_stops(text: &str, reason: Reason) {
    stop_message(text, reason);
}

#[track_caller]
fn stop_message(text: &str, reason: Reason) -> String {
    let marked = text
        .lines()
        .position(|line| line.contains("// here"))
        .expect("no line is marked") as u32
        + 1;
    match run(text).ending {
        Err((actual, line, message)) => {
            assert_eq!((actual, line), (reason, marked), "{message}");
            message
        }
        Ok(results) => panic!("the run returned {results}"),
    }
}

/// The marked line must break a precondition. Many rules are of that kind, so the message must also
/// have these words.
#[track_caller]
pub fn assert_breaks_rule(text: &str, words: &str) {
    let message = stop_message(text, Reason::Undefined(Ub::Precondition));
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

/// As [`assert_twins`], where `bad` breaks the precondition whose message has these words.
#[track_caller]
pub fn assert_rule_twins(text: &str, (bad, words): (&str, &str), (good, expected): (&str, &str)) {
    assert_breaks_rule(&text.replace('$', bad), words);
    assert_returns(&text.replace('$', good), expected);
}

/// With `bad` for each `$` the program is undefined on the marked line, and with `good` it returns
/// `expected`.
#[track_caller]
pub fn assert_twins(text: &str, (bad, kind): (&str, Ub), (good, expected): (&str, &str)) {
    assert_stops(&text.replace('$', bad), Reason::Undefined(kind));
    assert_returns(&text.replace('$', good), expected);
}

/// An LLVM-dialect `@main` that returns an `i32`, after other symbols. Its body may use the values
/// defined here: `%buffer` is 8 uninitialised bytes, and `%middle` the last 4 of them.
pub fn with_fixtures(symbols: &str, body: &str) -> String {
    format!(
        r#"{symbols}
        llvm.mlir.global constant @abc("abc\00")
        llvm.func @main() -> i32 {{
          %i0 = llvm.mlir.constant(0 : i32) : i32
          %i1 = llvm.mlir.constant(1 : i32) : i32
          %undef = llvm.mlir.undef : i32
          %n4 = llvm.mlir.constant(4 : i64) : i64
          %n8 = llvm.mlir.constant(8 : i64) : i64
          %null = llvm.mlir.zero : !llvm.ptr
          %abc = llvm.mlir.addressof @abc : !llvm.ptr
          %buffer = llvm.alloca %i1 x i64 {{alignment = 8}} : (i32) -> !llvm.ptr
          %middle = llvm.getelementptr %buffer[4] : (!llvm.ptr) -> !llvm.ptr, i8
          {body}
        }}"#
    )
}
