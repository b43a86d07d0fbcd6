//! Logs in the form that `iree-compile` gives them, of a program that doubles eight floats.

use mliri_conformance::{Argument, Bisection, Settings, bisect, read_log};
use mliri_interp::{Target, Tensor};
use mliri_ir::parse_type;
use mliri_semantics::Number;

const INPUT: &str = "func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = arith.addf %x, %x : tensor<8xf32>
  return %y : tensor<8xf32>
}";

/// `{OUTLINED}` is the op that doubles in `flow`, `{TILE}` how far apart the tiles lie, `{COUNT}`
/// the number of workgroups, and `{BINDING}` the one that the LLVM dialect writes.
const LOG: &str = include_str!("iree.log");
const CORRECT: [(&str, &str); 4] = [
    ("{OUTLINED}", "addf"),
    ("{TILE}", "4"),
    ("{COUNT}", "2"),
    ("{BINDING}", "1"),
];

fn bisect_with(change: (&str, &str)) -> Bisection {
    let replacements = [change].into_iter().chain(CORRECT);
    let text = replacements.fold(LOG.to_owned(), |text, (old, new)| text.replace(old, new));
    let log = read_log(&text, Some(INPUT)).unwrap();
    assert!(log.has_host_stages && log.breakdown.is_none());
    let threes = Tensor::splat(&[8], Number::from_f32(3.0).into());
    let argument = Argument::new(threes.into(), parse_type("tensor<8xf32>").unwrap());
    let settings = Settings::default().with_arguments(vec![argument]);
    bisect(log.stages, Target::default(), &settings).unwrap()
}

#[track_caller]
fn assert_blames(change: (&str, &str), pass: &str) {
    let bisection = bisect_with(change);
    let culprit = bisection.culprit.as_ref().expect("there is no culprit");
    assert_eq!(bisection.stages[culprit.after].pass(), Some(pass));
    assert_eq!(culprit.after, culprit.before + 1);
}

#[test]
fn the_program_and_then_its_dispatch_are_judged_at_every_stage() {
    let bisection = bisect_with(CORRECT[0]);
    assert!(bisection.culprit.is_none());
    assert!(bisection.gaps.is_empty(), "{:?}", bisection.gaps);
    assert_eq!(bisection.cleared, 6);
}

#[test]
fn a_change_inside_an_executable_concerns_its_caller() {
    assert_blames(("{OUTLINED}", "mulf"), "iree-flow-canonicalize");
}

#[test]
fn a_fault_of_code_generation_is_blamed_on_its_stage() {
    assert_blames(("{TILE}", "3"), "iree-codegen-reconcile-translation-info");
    assert_blames(("{BINDING}", "0"), "iree-convert-to-llvm");
}

#[test]
fn too_few_workgroups_leave_a_result_unwritten() {
    assert!(bisect_with(("{COUNT}", "1")).culprit.is_some());
}

#[test]
fn code_for_another_target_is_named_and_not_judged() {
    let bisection = bisect_with(("llvm-cpu", "rocm"));
    assert!(
        bisection
            .open_gaps()
            .any(|gap| gap.stop.message().contains("`rocm`"))
    );
}
