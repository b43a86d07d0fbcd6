//! `diff` with the arguments of unusual callers: those that it finds, and those that it is given.

use crate::{Folder, pair};

/// The second program takes the two memrefs to be apart.
fn forwarding(ty: &str) -> Folder {
    let with = |result: &str| {
        format!(
            "func.func @f(%a: {ty}, %b: {ty}) -> i32 {{
               %zero = arith.constant 0 : index
               %one = arith.constant 1 : index
               %five = arith.constant 5 : i32
               %seven = arith.constant 7 : i32
               memref.store %five, %a[%one] : {ty}
               memref.store %seven, %b[%zero] : {ty}
               %loaded = memref.load %a[%one] : {ty}
               return {result} : i32
             }}"
        )
    };
    pair(&with("%loaded"), &with("%five"))
}

#[test]
fn an_overlap_is_named_and_replayed() {
    let folder = forwarding("memref<2xi32>");
    let run = folder.mliri("diff a.mlir b.mlir --out-dir found");
    run.assert_failure(1, "mismatch", "only when %a and %b overlap");
    let arguments = run.report["arguments"].as_array().unwrap().iter();
    let flags = arguments.flat_map(|argument| ["--arg", argument.as_str().unwrap()]);
    let again = folder
        .command(["diff", "a.mlir", "b.mlir"].into_iter().chain(flags))
        .output();
    folder
        .collect(again.unwrap())
        .assert_failure(1, "mismatch", "returns another value");
    assert_eq!(
        folder
            .mliri("diff a.mlir b.mlir --assume disjoint --inputs 200")
            .status,
        0
    );
}

#[test]
fn views_of_one_buffer_can_be_given() {
    let folder = forwarding("memref<2xi32>");
    let line = |offset| {
        format!("diff a.mlir b.mlir --arg view(uninit<4xi32>) --arg view(%arg0,offset={offset})")
    };
    folder
        .mliri(&line(1))
        .assert_failure(1, "mismatch", "returns another value");
    assert_eq!(folder.mliri(&line(2)).status, 0);
}

#[test]
fn a_pointer_can_be_given_inside_a_struct() {
    let with = |value: i32| {
        format!(
            "define void @f({{ i32, ptr }} %s) {{
               %p = extractvalue {{ i32, ptr }} %s, 1
               store i32 {value}, ptr %p
               ret void
             }}"
        )
    };
    let folder = pair(&with(1), &with(2));
    let arguments = "--arg [3,uninit<2xi32>]";
    let run = folder.mliri(&format!("diff a.mlir b.mlir {arguments}"));
    run.assert_failure(1, "mismatch", "other contents in memory");
    assert_eq!(
        folder
            .mliri(&format!("diff a.mlir a.mlir {arguments}"))
            .status,
        0
    );
}

#[test]
fn an_assumption_must_name_a_parameter() {
    let run = forwarding("memref<?xi32>").mliri("diff a.mlir b.mlir --assume %c=4");
    run.assert_failure(2, "invalid", "names no parameter");
}
