//! Bisecting the logs of LLVM's pass manager.

use mliri_conformance::{Bisection, BreakdownKind, Log, Settings, bisect, read_log};
use mliri_interp::Target;

fn function(instruction: &str) -> String {
    format!("define i8 @f(i8 %x) {{\n  %y = {instruction}\n  ret i8 %y\n}}\n")
}

fn module(instruction: &str) -> String {
    format!("; ModuleID = 'a.ll'\n\n{}", function(instruction))
}

fn after(class: &str, target: &str, text: &str) -> String {
    format!("; *** IR Dump After {class} on {target} ***\n{text}")
}

fn read(dumps: &[String]) -> Log {
    read_log(&dumps.concat(), Some(&function("mul i8 %x, 2"))).unwrap()
}

fn bisected(dumps: &[String]) -> Bisection {
    bisect(read(dumps).stages, Target::default(), &Settings::default()).unwrap()
}

/// The passes of the first stage that is wrong.
fn guilty(dumps: &[String]) -> Vec<String> {
    let bisection = bisected(dumps);
    let stage = bisection
        .culprit
        .as_ref()
        .map(|it| &bisection.stages[it.after]);
    let passes = stage.into_iter().flat_map(|stage| stage.passes());
    passes.map(str::to_owned).collect()
}

#[test]
fn dumps_of_modules_and_of_functions_name_the_pass() {
    for print in [module, function] {
        let right = after("InstCombinePass", "f", &print("shl i8 %x, 1"));
        let wrong = after("SimplifyCFGPass", "f", &print("shl nsw i8 %x, 1"));
        assert_eq!(guilty(&[right.clone(), wrong]), ["simplifycfg"]);
        let bisection = bisected(&[right]);
        assert_eq!(bisection.cleared, 1);
        assert_eq!(bisection.open_gaps().count(), 0);
    }
}

#[test]
fn a_log_of_changes_has_its_own_input() {
    let log = format!(
        "*** IR Dump At Start ***\n{}\
         *** IR Dump After GVNPass on f omitted because no change ***\n\
         *** IR Dump After ReassociatePass on f ***\n{}\
         *** IR Pass PassManager<Function> on f ignored ***\n",
        module("mul i8 %x, 2"),
        function("mul i8 %x, 3"),
    );
    let stages = read_log(&log, None).unwrap().stages;
    let bisection = bisect(stages, Target::default(), &Settings::default()).unwrap();
    let culprit = bisection.culprit.unwrap();
    assert_eq!(bisection.stages[culprit.after].pass(), Some("reassociate"));
}

#[test]
fn a_dump_before_shows_the_work_of_the_pass_before() {
    let before = |class, text| format!("; *** IR Dump Before {class} on f ***\n{text}");
    let dumps = [
        before("GVNPass", module("mul i8 %x, 2")),
        before("DCEPass", module("mul i8 %x, 3")),
    ];
    assert_eq!(guilty(&dumps), ["gvn"]);
    assert_eq!(read(&dumps).last_passes, ["dce"]);
}

#[test]
fn a_loop_pass_shares_the_next_dump_of_its_function() {
    let dumps = [
        after(
            "LICMPass",
            "loop %l in function f",
            "\n; Loop:\nl:\n  br label %l\n",
        ),
        after("DCEPass", "f", &function("mul i8 %x, 3")),
    ];
    assert_eq!(guilty(&dumps), ["licm", "dce"]);
}

#[test]
fn a_dump_that_lacks_its_metadata_clears_nothing_and_misleads_nobody() {
    let first = "call i8 @llvm.umin.i8(i8 %x, i8 9)";
    let input = function(&format!("{first}, !range !{{i8 0, i8 9}}"));
    let partial = after("GVNPass", "f", &function(&format!("{first}, !range !4")));
    // This is right only under the range, which the dump before it does not show.
    let folded = after("InstCombinePass", "f", &function("add i8 %x, 0"));
    let bisected = |log: &str| {
        let stages = read_log(log, Some(&input)).unwrap().stages;
        bisect(stages, Target::default(), &Settings::default()).unwrap()
    };
    assert_eq!(bisected(&partial).open_gaps().count(), 1);
    let bisection = bisected(&(partial + &folded));
    assert!(bisection.culprit.is_none());
    assert_eq!(bisection.open_gaps().count(), 0);
}

#[test]
fn a_crash_and_a_cut_are_noticed() {
    let dump = after("GVNPass", "f", &function("shl i8 %x, 1"));
    let crash = "Stack dump:\n1.\tRunning pass \"function(licm)\" on module \"a.ll\"\n\
                 2.\tRunning pass \"licm<allowspeculation>\" on function \"f\"\n";
    let breakdown = read(&[dump.clone(), crash.into()]).breakdown.unwrap();
    assert_eq!(breakdown.kind, BreakdownKind::Crashed);
    assert_eq!(breakdown.pass.as_deref(), Some("licm"));
    let cut = dump.trim_end_matches(['}', '\n']).to_owned();
    assert_eq!(
        read(&[cut]).breakdown.unwrap().kind,
        BreakdownKind::CutAtEnd
    );
}

#[test]
fn a_change_that_is_shown_only_as_a_diff_is_a_gap() {
    let idle = "*** IR Dump After SimplifyCFGPass on f omitted because no change ***\n".to_owned();
    let diff = "-  %y = mul i8 %x, 2\n+  %y = shl i8 %x, 2\n";
    let bisection = bisected(&[idle, after("InstCombinePass", "f", diff)]);
    assert_eq!(bisection.open_gaps().count(), 1);
}
