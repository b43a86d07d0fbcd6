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

#[test]
fn a_call_through_a_pointer_of_the_callers_is_an_event() {
    let with = |callee: &str, argument: &str| {
        format!(
            "define i32 @f(ptr %one, ptr %other, i32 %x) {{
               %r = call i32 {callee}(i32 {argument})
               ret i32 %r
             }}"
        )
    };
    let before = with("%one", "%x");
    assert_refines(&before, &before);
    mismatch(&before, &with("%one", "0"), Rung::OtherEvent);
    mismatch(&before, &with("%other", "%x"), Rung::OtherEvent);
}

#[test]
fn a_function_value_is_the_same_callee_once_it_is_lowered() {
    let before = "func.func @f(%g: (i32) -> i32, %x: i32) -> i32 {
                    %r = func.call_indirect %g(%x) : (i32) -> i32
                    return %r : i32
                  }";
    let after = |argument: &str| {
        format!(
            "define i32 @f(ptr %g, i32 %x) {{\n%r = call i32 %g(i32 {argument})\nret i32 %r\n}}"
        )
    };
    assert_refines(before, &after("%x"));
    mismatch(before, &after("1"), Rung::OtherEvent);
}

#[test]
fn a_pointer_may_be_that_of_a_declared_function() {
    let with = |body: &str| {
        format!("declare void @g(i32)\ndefine void @f(ptr %p, i32 %x) {{\n{body}\nret void\n}}")
    };
    let promoted = |argument: &str| {
        with(&format!(
            "%is_g = icmp eq ptr %p, @g
             br i1 %is_g, label %direct, label %indirect
           direct:
             call void @g(i32 {argument})
             ret void
           indirect:
             call void %p(i32 %x)"
        ))
    };
    let before = with("call void %p(i32 %x)");
    assert_refines(&before, &promoted("%x"));
    let found = mismatch(&before, &promoted("7"), Rung::OtherEvent);
    assert_eq!(found.needs, ["%p points to @g"]);
}

#[test]
fn a_pointer_of_the_callers_may_be_a_stream() {
    let with = |letter: u8| {
        format!(
            "declare i32 @fputc(i32, ptr)
             define void @f(ptr %file) {{\ncall i32 @fputc(i32 {letter}, ptr %file)\nret void\n}}"
        )
    };
    assert_refines(&with(b'a'), &with(b'a'));
    mismatch(&with(b'a'), &with(b'b'), Rung::OtherOutput);
}

#[test]
fn a_callee_may_free_what_it_is_given_unless_it_is_nofree() {
    let with = |attributes: &str, last: &str| {
        format!(
            "declare void @g(ptr) {attributes}
             define void @f(ptr %p) {{
               %early = load i8, ptr %p
               call void @g(ptr %p)
               {last}
               ret void
             }}"
        )
    };
    let late = "%late = load i8, ptr %p";
    let found = mismatch(&with("", ""), &with("", late), Rung::NewUb);
    assert_eq!(found.needs, ["a declared function frees what it is given"]);
    assert_refines(&with("nofree", ""), &with("nofree", late));
}

#[test]
fn an_answer_is_aligned_only_as_promised() {
    let with = |promise: &str, align: u32| {
        format!(
            "declare dereferenceable(4) {promise} ptr @g()
             define i32 @f() {{\n%p = call ptr @g()\n%v = load i32, ptr %p, align {align}\nret i32 %v\n}}"
        )
    };
    mismatch(&with("", 1), &with("", 4), Rung::NewUb);
    assert_refines(&with("align 4", 1), &with("align 4", 4));
}

#[test]
fn the_events_of_a_run_that_does_not_end_are_compared() {
    let with = |repeats: &str| {
        format!(
            "declare void @g()
             define void @f() {{
               br label %loop
             loop:
               call void @g()
               br i1 {repeats}, label %loop, label %exit
             exit:
               ret void
             }}"
        )
    };
    mismatch(&with("false"), &with("true"), Rung::OtherEvent);
}
