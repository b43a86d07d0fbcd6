//! Reading dump logs, and finding the guilty stage.

use mliri_conformance::{Bisection, Settings, Stage, bisect, read_log};
use mliri_interp::Target;

/// A function that returns `value`, which `note` makes another text.
pub(crate) fn function(name: &str, value: i32, note: &str) -> String {
    format!(
        "func.func @{name}() -> i32 {{\n  %{note} = arith.constant {value} : i32\n  return %{note} : i32\n}}"
    )
}

pub(crate) fn module(functions: &[String]) -> String {
    let lines: Vec<_> = functions
        .iter()
        .flat_map(|function| function.lines())
        .map(|line| format!("  {line}\n"))
        .collect();
    format!("module {{\n{}}}", lines.concat())
}

pub(crate) fn main_of(value: i32, note: &str) -> String {
    module(&[function("main", value, note)])
}

pub(crate) fn dump(moment: &str, pass: &str, text: &str) -> String {
    format!(
        "// -----// IR Dump {moment} (anonymous namespace)::SomePass ({pass}) //----- //\n{text}\n\n"
    )
}

pub(crate) fn run(stages: Vec<Stage>) -> Bisection {
    bisect(stages, Target::default(), &Settings::default()).unwrap()
}

/// The passes between the two stages that differ.
pub(crate) fn suspects(log: &[String], input: Option<&str>) -> Vec<String> {
    let bisection = run(read_log(&log.concat(), input).unwrap().stages);
    let Some(culprit) = bisection.culprit else {
        return Vec::new();
    };
    let suspects = culprit.suspects(&bisection.stages);
    suspects.into_iter().map(str::to_owned).collect()
}

#[test]
fn a_change_belongs_to_its_own_header_after_and_to_the_previous_one_before() {
    let log = |moment| {
        [("a", 1), ("b", 1), ("c", 2), ("d", 1)]
            .map(|(pass, value)| dump(moment, pass, &main_of(value, pass)))
    };
    assert_eq!(suspects(&log("After"), None), ["c"]);
    assert_eq!(suspects(&log("Before"), None), ["b"]);
    assert_eq!(suspects(&log("After"), Some(&main_of(0, "x"))), ["a"]);
    assert!(suspects(&log("After")[..2], Some(&main_of(1, "x"))).is_empty());
}

#[test]
fn other_text_between_dumps_is_skipped() {
    let noise = "a.mlir:3:1: warning: odd {\n  %0 = foo\n  ^\n#10 0x0000 main\n";
    let aliased = format!("#map = affine_map<(d0) -> (d0)>\n{}", main_of(2, "b"));
    let log = [
        noise.into(),
        dump("After", "a", &main_of(1, "a")),
        noise.into(),
        dump("After", "b", &aliased),
        aliased.clone(),
    ];
    assert_eq!(suspects(&log, None), ["b"]);
    assert_eq!(
        suspects(&log.map(|piece| piece.replace('\n', "\r\n")), None),
        ["b"]
    );
}

#[test]
fn dumps_of_one_function_are_put_in_their_module() {
    let input = module(&[function("f", 1, "x"), function("g", 2, "x")]);
    let piece = |moment, pass, name, value| dump(moment, pass, &function(name, value, pass));
    let log = |moment| {
        [("a", "f", 1), ("b", "f", 1), ("a", "g", 2), ("b", "g", 3)]
            .map(|(pass, name, value)| piece(moment, pass, name, value))
    };
    assert_eq!(suspects(&log("After"), Some(&input)), ["b"]);
    assert_eq!(suspects(&log("After"), None), ["b"]);
    assert_eq!(suspects(&log("Before"), Some(&input)), ["a"]);
}

#[test]
fn a_change_between_nested_dumps_belongs_to_the_outer_pass() {
    let good = main_of(1, "a");
    let bad = main_of(2, "a");
    let log = [
        ("Before", "inline", &good),
        ("Before", "cse", &bad),
        ("After", "cse", &bad),
        ("After", "inline", &bad),
    ];
    assert_eq!(
        suspects(
            &log.map(|(moment, pass, text)| dump(moment, pass, text)),
            Some(&good)
        ),
        ["inline"]
    );
}

#[test]
fn a_stage_that_cannot_run_is_stepped_over() {
    let foreign = main_of(1, "b").replace("arith.constant 1 : i32", "\"my.one\"() : () -> i32");
    let log = |last| {
        [
            ("a", main_of(1, "a")),
            ("b", foreign.clone()),
            ("c", "module {\n  ???\n}".into()),
            ("d", main_of(last, "d")),
        ]
        .map(|(pass, text)| dump("After", pass, &text))
    };
    assert_eq!(suspects(&log(2), None), ["b", "c", "d"]);
    let bisection = run(read_log(&log(1).concat(), None).unwrap().stages);
    assert_eq!(
        (
            bisection.cleared,
            bisection.gaps.iter().map(|gap| gap.stage).collect()
        ),
        (1, vec![1, 2])
    );
    assert!(bisection.gaps[0].stop.message().contains("my.one"));
}

#[test]
fn an_undefined_input_blames_no_pass() {
    let input = "func.func @main() -> i32 {\n %z = arith.constant 0 : i32\n %r = arith.divui %z, %z : i32\n return %r : i32\n}";
    let bisection = run(read_log(&dump("After", "a", &main_of(1, "a")), Some(input))
        .unwrap()
        .stages);
    assert!(
        bisection.culprit.is_none() && bisection.undefined.is_some_and(|fault| fault.stage == 0)
    );
}

/// The stages are slow enough for later ones to be run ahead, and the last never ends.
#[test]
fn a_stage_past_the_culprit_does_not_hold_up_the_verdict() {
    let stage = |note: usize, step: i32, result: i32| {
        format!(
            "module {{
  llvm.func @main() -> i32 {{
    %one{note} = llvm.mlir.constant(1 : i32) : i32
    %step = llvm.mlir.constant({step} : i32) : i32
    %unused = llvm.mlir.constant({note} : i32) : i32
    %end = llvm.mlir.constant(2000000 : i32) : i32
    %result = llvm.mlir.constant({result} : i32) : i32
    llvm.br ^loop(%one{note} : i32)
  ^loop(%i: i32):
    %next = llvm.add %i, %step : i32
    %more = llvm.icmp \"slt\" %next, %end : i32
    llvm.cond_br %more, ^loop(%next : i32), ^exit
  ^exit:
    llvm.return %result : i32
  }}
}}"
        )
    };
    let mut log: Vec<_> = (0..12)
        .map(|note| dump("After", "harmless", &stage(note, 1, 7)))
        .collect();
    log.push(dump("After", "guilty", &stage(12, 1, 8)));
    log.push(dump("After", "endless", &stage(13, 0, 8)));
    assert_eq!(suspects(&log, None), ["guilty"]);
}
