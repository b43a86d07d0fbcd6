//! `Refines` means that everything was judged: each way to leave something out, with its twin.

use mliri_conformance::{Comparison, Exemption, Rung, Verdict};

use crate::refinement::{assert_inconclusive, assert_refines, compare, function, mismatch};

const KEEP: &str = "func.func @keep(%x: i1) -> i1 {\n return %x : i1\n}\n";
const FOREIGN: &str = "%r = \"my.twice\"(%x) : (i8) -> i8";

fn beside_keep(body: &str) -> String {
    KEEP.to_owned() + &function("%x: i8", "i8", body)
}

fn omissions(comparison: &Comparison) -> Vec<(&str, Exemption)> {
    let omissions = comparison.omissions.iter();
    omissions
        .map(|omission| (omission.symbol.as_str(), omission.reason))
        .collect()
}

#[test]
fn one_function_does_not_outvote_another() {
    let before = beside_keep("%r = arith.addi %x, %x : i8");
    assert_inconclusive(&before, &beside_keep(FOREIGN), "my.twice");
    assert_inconclusive(&before, KEEP, "@f is gone");
    let unrunnable = beside_keep(r#"%r = "my.scope"() ({}) : () -> i8"#);
    let unchanged = assert_refines(&unrunnable, &unrunnable);
    assert_eq!(omissions(&unchanged), [("f", Exemption::Unchanged)]);
}

#[test]
fn a_function_is_unchanged_only_with_all_that_it_uses() {
    let program = |value: u8| {
        beside_keep("%r = func.call @helper() : () -> i8")
            + &format!(
                "memref.global \"private\" constant @table : memref<i8> = dense<{value}>
                func.func private @helper() -> i8 {{
                  %table = memref.get_global @table : memref<i8>
                  %r = memref.load %table[] : memref<i8>
                  return %r : i8
                }}"
            )
    };
    assert_eq!(assert_refines(&program(1), &program(1)).unchanged, 2);
    assert_eq!(
        mismatch(&program(1), &program(2), Rung::OtherValue).function,
        "f"
    );
}

#[test]
fn what_lies_outside_the_question_is_named() {
    let undefined = beside_keep("%z = arith.constant 0 : i8\n%r = arith.divui %x, %z : i8");
    let comparison = assert_refines(&undefined, &beside_keep("%r = arith.addi %x, %x : i8"));
    assert_eq!(omissions(&comparison), [("f", Exemption::AlwaysUndefined)]);
    assert!(!comparison.is_exhaustive);

    let main = "func.func @main() {\n return\n}\n";
    let with_api = main.to_owned() + KEEP;
    assert_eq!(
        omissions(&assert_refines(&with_api, &with_api)),
        [("keep", Exemption::BesideMain)]
    );
    assert_inconclusive(&with_api, main, "@keep is gone");
}

#[test]
fn a_function_that_shares_its_name_is_not_passed_over() {
    let program = |op| {
        let inner = function("%x: i8", "i8", &format!("%r = arith.{op} %x, %x : i8"));
        format!(
            "{}\nmodule @inner {{\n{inner}\n}}",
            function("%x: i8", "i8", "%r = arith.ori %x, %x : i8")
        )
    };
    assert_refines(&program("addi"), &program("addi"));
    assert_inconclusive(&program("addi"), &program("muli"), "several modules");
}

/// Counts from 0 until it has reached `%n`, in steps of `step`.
fn counting(step: u32) -> String {
    let body = format!(
        "%zero = arith.constant 0 : i8
        %step = arith.constant {step} : i8
        %n = llvm.freeze %x : i8
        %count = scf.while (%i = %zero) : (i8) -> i8 {{
          %goes_on = arith.cmpi ne, %i, %n : i8
          scf.condition(%goes_on) %i : i8
        }} do {{
        ^bb0(%i: i8):
          %next = arith.addi %i, %step : i8
          scf.yield %next : i8
        }}
        %r = arith.ori %x, %x : i8"
    );
    function("%x: i8", "i8", &body)
}

#[test]
fn a_new_endless_loop_is_not_ok_although_its_code_was_judged() {
    let limited = |before: &str, after: &str| {
        let mut options = mliri_interp::Options::default();
        options.max_steps = 10_000;
        let settings = mliri_conformance::Settings::default().with_options(options);
        let load = crate::refinement::load;
        mliri_conformance::refines(&load(before), &load(after), &settings)
            .unwrap()
            .verdict
    };
    assert!(matches!(
        limited(&counting(1), &counting(3)),
        Verdict::Refines
    ));
    assert!(matches!(
        limited(&counting(1), &counting(2)),
        Verdict::Inconclusive
    ));
}

/// Spins for `%n` rounds. `guarded` runs first, but only if those are very many.
fn spinning(guarded: &str) -> String {
    let body = format!(
        "%zero = arith.constant 0 : i64
        %one = arith.constant 1 : i64
        %many = arith.constant 1000000000000 : i64
        %is_long = arith.cmpi sgt, %n, %many : i64
        {guarded}
        %r = scf.for %i = %zero to %n step %one iter_args(%sum = %zero) -> i64 : i64 {{
          %next = arith.addi %sum, %i : i64
          scf.yield %next : i64
        }}"
    );
    function("%n: i64", "i64", &body)
}

#[test]
fn an_unjudged_input_is_excused_only_if_its_code_was_judged() {
    let comparison = assert_refines(&spinning(""), &spinning(""));
    assert!(comparison.tally.inconclusive > 0 && comparison.excused.is_some());
    let printing = spinning("scf.if %is_long {\n vector.print %n : i64\n}");
    assert_inconclusive(
        &spinning(""),
        &printing,
        "only inputs that could not be judged",
    );
}

#[test]
fn boundary_values_come_before_any_budget() {
    let program = |ty: &str, extension: &str| {
        let body = format!(
            "%wide = arith.{extension} %b : {ty} to i64
            %is_least = arith.cmpi ugt, %a, %b : {ty}
            %r = affine.for %i = 0 to 30000 iter_args(%sum = %wide) -> i64 {{
              %next = arith.addi %sum, %wide : i64
              affine.yield %next : i64
            }}"
        );
        function(&format!("%a: {ty}, %b: {ty}"), "i64", &body)
    };
    for ty in ["i5", "i32"] {
        mismatch(
            &program(ty, "extsi"),
            &program(ty, "extui"),
            Rung::OtherValue,
        );
    }
}

#[test]
fn a_proof_needs_every_choice() {
    let plain = function("%x: i1", "i1", "%r = arith.ori %x, %x : i1");
    let frozen = function(
        "%x: i1",
        "i1",
        "%poison = llvm.mlir.poison : i32
        %frozen = llvm.freeze %poison : i32
        %magic = arith.constant 12345 : i32
        %is_magic = arith.cmpi eq, %frozen, %magic : i32
        %r = arith.xori %x, %is_magic : i1",
    );
    assert!(assert_refines(&plain, &plain).is_exhaustive);
    assert!(!compare(&plain, &frozen).is_exhaustive);
}

/// Stores a number and the address of a function in a public global.
fn registering(attributes: &str, number: i32, callback: &str) -> String {
    format!(
        "llvm.mlir.global external {attributes} @state() : !llvm.struct<(i32, ptr)> {{
          %zero = llvm.mlir.zero : !llvm.struct<(i32, ptr)>
          llvm.return %zero : !llvm.struct<(i32, ptr)>
        }}
        llvm.func @one()
        llvm.func @other()
        llvm.func @set() {{
          %state = llvm.mlir.addressof @state : !llvm.ptr
          %number = llvm.mlir.constant({number} : i32) : i32
          llvm.store %number, %state : i32, !llvm.ptr
          %field = llvm.getelementptr %state[8] : (!llvm.ptr) -> !llvm.ptr, i8
          %callback = llvm.mlir.addressof @{callback} : !llvm.ptr
          llvm.store %callback, %field : !llvm.ptr, !llvm.ptr
          llvm.return
        }}"
    )
}

#[test]
fn a_public_global_is_compared_or_the_verdict_is_open() {
    let before = registering("", 1, "one");
    assert_refines(&before, &before);
    mismatch(&before, &registering("", 2, "one"), Rung::OtherMemory);
    assert_eq!(
        mismatch(&before, &registering("", 1, "other"), Rung::OtherMemory).before,
        "offset 0 of @one"
    );
    assert_inconclusive(
        &before,
        &before.replace("external", "internal"),
        "no longer public",
    );
    let local = registering("thread_local", 1, "one");
    assert_inconclusive(&local, &local, "thread-local");
}

#[test]
fn a_public_constant_is_compared_although_no_function_uses_it() {
    let program = |value: u8| {
        format!(
            "memref.global constant @table : memref<i8> = dense<{value}>\n{}",
            beside_keep("%r = arith.ori %x, %x : i8")
        )
    };
    assert_refines(&program(1), &program(1));
    assert_eq!(
        mismatch(&program(1), &program(2), Rung::OtherMemory).place,
        "@table"
    );
    let deleted = assert_refines(&program(1), program(1).split_once('\n').unwrap().1);
    assert_eq!(omissions(&deleted), [("table", Exemption::DeletedConstant)]);
}
