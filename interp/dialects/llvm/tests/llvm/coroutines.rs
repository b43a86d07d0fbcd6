//! Coroutines, and the async runtime that resumes them on other threads.

use mliri_interp::Ub;

use crate::support::{assert_returns, assert_rule_twins, assert_twins};

const CONSTANTS: &str = "%null = llvm.mlir.zero : !llvm.ptr
    %none = llvm.mlir.none : !llvm.token
    %false = llvm.mlir.constant(false) : i1
    %true = llvm.mlir.constant(true) : i1
    %c1 = llvm.mlir.constant(1 : i32) : i32
    %c4 = llvm.mlir.constant(4 : i32) : i32";

/// `@co(%p)` runs `before` between its first save and suspension, then `after`, and suspends for
/// the last time. `%local` and `%promise` hold 1 at first.
fn program(before: &str, after: &str, main: &str) -> String {
    format!(
        "llvm.func @malloc(i64) -> !llvm.ptr
        llvm.func @free(!llvm.ptr)
        llvm.func @mlirAsyncRuntimeCreateToken() -> !llvm.ptr
        llvm.func @mlirAsyncRuntimeEmplaceToken(!llvm.ptr)
        llvm.func @mlirAsyncRuntimeAwaitToken(!llvm.ptr)
        llvm.func @mlirAsyncRuntimeExecute(!llvm.ptr, !llvm.ptr)
        llvm.func @resume(%h: !llvm.ptr) {{
          llvm.intr.coro.resume %h : !llvm.ptr
          llvm.return
        }}
        llvm.func @co(%p: !llvm.ptr) -> !llvm.ptr {{
          {CONSTANTS}
          %promise = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
          %local = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
          %id = llvm.intr.coro.id %c4, %promise, %null, %null : (i32, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> !llvm.token
          %size = llvm.intr.coro.size : i64
          %memory = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
          %h = llvm.intr.coro.begin %id, %memory : (!llvm.token, !llvm.ptr) -> !llvm.ptr
          llvm.store %c1, %promise : i32, !llvm.ptr
          llvm.store %c1, %local : i32, !llvm.ptr
          %save = llvm.intr.coro.save %h : (!llvm.ptr) -> !llvm.token
          {before}
          %first = llvm.intr.coro.suspend %save, %false : i8
          llvm.switch %first : i8, ^suspend [0: ^body, 1: ^cleanup]
        ^body:
          %kept = llvm.load %local : !llvm.ptr -> i32
          %sum = llvm.add %kept, %c4 : i32
          llvm.store %sum, %promise : i32, !llvm.ptr
          {after}
          %last = llvm.intr.coro.suspend %none, %true : i8
          llvm.switch %last : i8, ^suspend [1: ^cleanup]
        ^cleanup:
          %frame = llvm.intr.coro.free %id, %h : (!llvm.token, !llvm.ptr) -> !llvm.ptr
          llvm.call @free(%frame) : (!llvm.ptr) -> ()
          llvm.br ^suspend
        ^suspend:
          %end = llvm.intr.coro.end %h, %false, %none : (!llvm.ptr, i1, !llvm.token) -> i1
          llvm.return %h : !llvm.ptr
        }}
        func.func @main() -> (i32, i1) {{
          {CONSTANTS}
          %token = llvm.call @mlirAsyncRuntimeCreateToken() : () -> !llvm.ptr
          %h = llvm.call @co(%token) : (!llvm.ptr) -> !llvm.ptr
          {main}
          %promise = llvm.intr.coro.promise %h, %c4, %false : (!llvm.ptr, i32, i1) -> !llvm.ptr
          %value = llvm.load %promise : !llvm.ptr -> i32 // promise
          %done = llvm.call_intrinsic \"llvm.coro.done\"(%h) : (!llvm.ptr) -> i1
          return %value, %done : i32, i1
        }}"
    )
}

const RESUME: &str = "llvm.intr.coro.resume %h : !llvm.ptr";
const DESTROY: &str = "llvm.call_intrinsic \"llvm.coro.destroy\"(%h) : (!llvm.ptr) -> ()";

#[test]
fn a_coroutine_keeps_its_stack_objects_and_shows_its_promise() {
    assert_returns(&program("", "", ""), "1, 0");
    assert_returns(&program("", "", RESUME), "5, 1");
}

#[test]
fn it_may_be_resumed_before_it_reaches_its_suspension() {
    assert_returns(&program(RESUME, "", ""), "5, 1");
}

#[test]
fn it_must_not_be_resumed_when_done_or_running() {
    let again = format!("{RESUME} // here");
    assert_rule_twins(
        &program("", "", &format!("{RESUME}\n$")),
        (&again, "at its final suspension"),
        ("", "5, 1"),
    );
    assert_rule_twins(
        &program("", "$", RESUME),
        (&again, "while it is not suspended"),
        ("", "5, 1"),
    );
}

#[test]
fn its_promise_ends_when_it_is_destroyed() {
    assert_twins(
        &program("", "", "$").replace("// promise", "// here"),
        (DESTROY, Ub::UseAfterFree),
        ("", "1, 0"),
    );
}

#[test]
fn awaiting_a_token_waits_for_the_task_that_completes_it() {
    let execute = "%resume = llvm.mlir.addressof @resume : !llvm.ptr
        llvm.call @mlirAsyncRuntimeExecute(%h, %resume) : (!llvm.ptr, !llvm.ptr) -> ()";
    let text = program(
        execute,
        "$",
        "llvm.call @mlirAsyncRuntimeAwaitToken(%token) : (!llvm.ptr) -> () // here",
    )
    .replace(
        "llvm.call_intrinsic \"llvm.coro.done\"(%h) : (!llvm.ptr) -> i1",
        "llvm.mlir.constant(true) : i1",
    );
    let emplace = "llvm.call @mlirAsyncRuntimeEmplaceToken(%p) : (!llvm.ptr) -> ()";
    assert_twins(&text, ("", Ub::Deadlock), (emplace, "5, 1"));
}
