//! Unusual callers that differ in more than their buffers.

use mliri_conformance::Rung;

use crate::callers::assert_needs;
use crate::refinement::mismatch;

#[test]
fn the_caller_may_have_set_a_rounding_mode() {
    let with = |result: &str| {
        format!(
            r#"define float @f(float nofpclass(nan) noundef %x) strictfp {{
                 %y = call float @llvm.experimental.constrained.fsub.f32(
                   float %x, float 0.0, metadata !"round.dynamic", metadata !"fpexcept.ignore")
                 ret float {result}
               }}"#
        )
    };
    let needs = ["floats are rounded downward"];
    assert_needs(&with("%y"), &with("%x"), Rung::OtherValue, &needs);
}

#[test]
fn an_allocation_may_fail() {
    let with = |condition: &str| {
        format!(
            "declare ptr @malloc(i64)
             define ptr @f() {{
               %p = call ptr @malloc(i64 1)
               %failed = icmp eq ptr %p, null
               br i1 {condition}, label %end, label %use
             use:
               store i8 1, ptr %p
               br label %end
             end:
               ret ptr %p
             }}"
        )
    };
    assert_needs(
        &with("%failed"),
        &with("false"),
        Rung::NewUb,
        &["an allocation fails"],
    );
}

#[test]
fn a_weak_constant_may_be_replaced() {
    let with = |result: &str| {
        format!(
            "@g = weak constant i32 0\ndefine i32 @f() {{\n%v = load i32, ptr @g\nret i32 {result}\n}}"
        )
    };
    assert_needs(
        &with("%v"),
        &with("0"),
        Rung::OtherValue,
        &["@g has changed"],
    );
}

#[test]
fn equal_pointers_may_be_based_on_two_objects() {
    let with = |stored: &str| {
        format!(
            "define void @f(ptr %p, ptr %q) {{
               %are_equal = icmp eq ptr %p, %q
               br i1 %are_equal, label %use, label %end
             use:
               store i8 1, ptr {stored}
               br label %end
             end:
               ret void
             }}"
        )
    };
    let needs = ["%q equals %p, but is based on another object"];
    assert_needs(&with("%p"), &with("%q"), Rung::NewUb, &needs);
}

#[test]
fn an_integer_may_be_the_negated_address_of_a_global() {
    let with = |result: &str| {
        format!(
            "@g = global i8 0
             define i1 @f(i64 %i) {{
               %p = getelementptr i8, ptr @g, i64 %i
               %is_null = icmp eq ptr %p, null
               ret i1 {result}
             }}"
        )
    };
    mismatch(&with("%is_null"), &with("false"), Rung::OtherValue);
}
