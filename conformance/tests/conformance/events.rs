//! Declared functions, unknown ops and volatile accesses.

use mliri_conformance::Rung;

use crate::refinement::{assert_inconclusive, assert_refines, mismatch};

fn calling(attributes: &str, body: &str) -> String {
    format!(
        "declare i32 @g(ptr) {attributes}
         define i32 @f(i32 %x) {{\n%p = alloca i32\n{body}\n}}"
    )
}

#[test]
fn a_callee_sees_the_memory_that_it_is_given() {
    let [store, call] = ["store i32 %x, ptr %p\n", "%r = call i32 @g(ptr %p)\n"];
    let before = calling("", &format!("store i32 1, ptr %p\n{store}{call}ret i32 %r"));
    assert_refines(&before, &calling("", &format!("{store}{call}ret i32 %r")));
    let late = calling("", &format!("store i32 1, ptr %p\n{call}{store}ret i32 %r"));
    let found = mismatch(&before, &late, Rung::OtherEvent);
    assert!(found.place.contains("a call of @g"), "{found:?}");
}

#[test]
fn a_callee_writes_only_what_its_attributes_allow() {
    let with = |attributes, result: &str| {
        let body = format!(
            "store i32 %x, ptr %p\ncall i32 @g(ptr %p)\n%v = load i32, ptr %p\nret i32 {result}"
        );
        calling(attributes, &body)
    };
    mismatch(&with("", "%v"), &with("", "%x"), Rung::OtherValue);
    assert_refines(&with("memory(read)", "%v"), &with("memory(read)", "%x"));
}

#[test]
fn only_calls_that_write_nothing_may_be_merged() {
    let with = |attributes, second: &str| {
        let body = format!(
            "store i32 %x, ptr %p\n%a = call i32 @g(ptr %p)\n{second}\n%r = sub i32 %a, %b\nret i32 %r"
        );
        calling(attributes, &body)
    };
    let [twice, once] = ["%b = call i32 @g(ptr %p)", "%b = add i32 %a, 0"];
    mismatch(&with("", twice), &with("", once), Rung::OtherEvent);
    assert_refines(&with("memory(read)", twice), &with("memory(read)", once));
}

#[test]
fn a_callee_need_not_return() {
    let with = |attributes, first: &str, second: &str| {
        calling(attributes, &format!("{first}\n{second}\nret i32 %r"))
    };
    let [call, division] = ["call i32 @g(ptr null)", "%r = udiv i32 1, %x"];
    let found = mismatch(
        &with("", call, division),
        &with("", division, call),
        Rung::NewUb,
    );
    assert_eq!(found.needs, ["a declared function does not return"]);
    let returns = "willreturn nounwind";
    assert_refines(
        &with(returns, call, division),
        &with(returns, division, call),
    );
}

#[test]
fn a_memref_is_the_same_operand_once_it_is_lowered() {
    let before = "func.func private @g(memref<2xi32>)
                  func.func @f(%m: memref<2xi32>) {
                    call @g(%m) : (memref<2xi32>) -> ()
                    return
                  }";
    let after = |size: &str| {
        format!(
            "declare void @g(ptr, ptr, i64, i64, i64)
             define void @f(ptr %a, ptr %b, i64 %offset, i64 %size, i64 %stride) {{
               call void @g(ptr %a, ptr %b, i64 %offset, i64 {size}, i64 %stride)
               ret void
             }}"
        )
    };
    assert_refines(before, &after("2"));
    mismatch(before, &after("1"), Rung::OtherEvent);
}

#[test]
fn an_unknown_op_must_get_the_same_operands() {
    let with = |body: &str| format!("func.func @f(%x: i32, %y: i32) {{\n{body}\nreturn\n}}");
    let using = |operands: &str| with(&format!(r#""my.use"({operands}) : (i32, i32) -> ()"#));
    assert_refines(&using("%x, %y"), &using("%x, %y"));
    mismatch(&using("%x, %y"), &using("%x, %x"), Rung::OtherEvent);
    assert_inconclusive(&using("%x, %y"), &using("%y, %x"), "how to reorder");
    assert_inconclusive(&using("%x, %y"), &with(""), "how to move or fold");
}

#[test]
fn an_attribute_of_an_unknown_op_may_be_a_promise() {
    let with = |attributes: &str, result: &str| {
        format!(
            r#"func.func @f() -> i32 {{
                 %made = "my.make"() {attributes} : () -> i32
                 %zero = arith.constant 0 : i32
                 return {result} : i32
               }}"#
        )
    };
    mismatch(&with("", "%made"), &with("", "%zero"), Rung::OtherValue);
    let bounded = "{most = 0}";
    assert_inconclusive(
        &with(bounded, "%made"),
        &with(bounded, "%zero"),
        "may know more",
    );
}

#[test]
fn volatile_accesses_keep_their_number() {
    let with = |first: &str| {
        format!("define void @f(ptr %p) {{\n{first}\nstore volatile i32 2, ptr %p\nret void\n}}")
    };
    let twice = with("store volatile i32 1, ptr %p");
    mismatch(&twice, &with(""), Rung::OtherEvent);
    mismatch(
        &twice,
        &with("store volatile i32 3, ptr %p"),
        Rung::OtherEvent,
    );
    assert_refines(&twice, &twice);
    assert_refines(&with("store i32 1, ptr %p"), &with(""));
}
