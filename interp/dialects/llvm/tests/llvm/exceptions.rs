//! Unwinding. `conformance/real-programs cxx` compares the matching of types with libstdc++'s.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins, run, with_fixtures};

/// `@throw` throws the `int` 1 on the marked line, and `@middle` prints as that passes.
const SYMBOLS: &str = "llvm.func @__gxx_personality_v0(...) -> i32
llvm.func @__cxa_allocate_exception(i64) -> !llvm.ptr
llvm.func @__cxa_throw(!llvm.ptr, !llvm.ptr, !llvm.ptr)
llvm.func @__cxa_begin_catch(!llvm.ptr) -> !llvm.ptr
llvm.func @__cxa_end_catch()
llvm.func @printNewline()
llvm.mlir.global external constant @_ZTIi() : !llvm.ptr
llvm.mlir.global external constant @_ZTId() : !llvm.ptr
llvm.func @throw() attributes {cold} {
  %size = llvm.mlir.constant(4 : i64) : i64
  %one = llvm.mlir.constant(1 : i32) : i32
  %int = llvm.mlir.addressof @_ZTIi : !llvm.ptr
  %null = llvm.mlir.zero : !llvm.ptr
  %object = llvm.call @__cxa_allocate_exception(%size) : (i64) -> !llvm.ptr
  llvm.store %one, %object : i32, !llvm.ptr
  llvm.call @__cxa_throw(%object, %int, %null) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> () // here
  llvm.unreachable
}
llvm.func @middle() attributes {personality = @__gxx_personality_v0} {
  llvm.invoke @throw() to ^done unwind ^pad : () -> ()
^pad:
  %e = llvm.landingpad cleanup : !llvm.struct<(ptr, i32)>
  llvm.call @printNewline() : () -> ()
  llvm.resume %e : !llvm.struct<(ptr, i32)>
^done:
  llvm.return
}";

fn catching(clauses: &str, handler: &str) -> String {
    let body = format!(
        "%int = llvm.mlir.addressof @_ZTIi : !llvm.ptr
        %double = llvm.mlir.addressof @_ZTId : !llvm.ptr
        %nothing = llvm.mlir.zero : !llvm.array<0 x ptr>
        llvm.invoke @middle() to ^done unwind ^pad : () -> ()
      ^done:
        llvm.unreachable
      ^pad:
        %e = llvm.landingpad {clauses} : !llvm.struct<(ptr, i32)>
        %header = llvm.extractvalue %e[0] : !llvm.struct<(ptr, i32)>
        %selector = llvm.extractvalue %e[1] : !llvm.struct<(ptr, i32)>
        %object = llvm.call @__cxa_begin_catch(%header) : (!llvm.ptr) -> !llvm.ptr
        {handler}
        llvm.return %r : i32"
    );
    with_fixtures(SYMBOLS, &body).replace(
        "@main() -> i32",
        "@main() -> i32 attributes {personality = @__gxx_personality_v0}",
    )
}

const READ: &str = "%r = llvm.load %object : !llvm.ptr -> i32";

#[test]
fn cleanups_run_on_the_way_to_a_handler() {
    let run = run(&catching("(catch %int : !llvm.ptr)", READ));
    assert_eq!((run.ending.as_deref(), &*run.stdout), (Ok("1"), "\n"));
}

#[test]
fn nothing_is_unwound_for_an_exception_that_nothing_catches() {
    let text = catching("cleanup (catch %double : !llvm.ptr)", READ);
    assert_stops(&text, Reason::Trap);
    assert_eq!(run(&text).stdout, "");
}

#[test]
fn the_selector_names_the_first_clause_that_matches() {
    let compare = "%id = llvm.intr.eh.typeid.for %int : (!llvm.ptr) -> i32
      %same = llvm.icmp \"eq\" %id, %selector : i32
      %r = llvm.zext %same : i1 to i32";
    assert_returns(
        &catching(
            "(catch %double : !llvm.ptr) (catch %int : !llvm.ptr)",
            compare,
        ),
        "1",
    );
    assert_returns(
        &catching(
            "(catch %null : !llvm.ptr) (catch %int : !llvm.ptr)",
            compare,
        ),
        "0",
    );
    assert_returns(
        &catching(
            "(filter %nothing : !llvm.array<0 x ptr>)",
            "%r = llvm.add %selector, %i0 : i32",
        ),
        "-1",
    );
}

#[test]
fn an_exception_must_not_leave_a_nounwind_function() {
    let text = catching("(catch %int : !llvm.ptr)", READ).replace("cold", "$");
    assert_twins(&text, ("no_unwind", Ub::Attribute), ("no_inline", "1"));
}

#[test]
fn the_object_ends_with_its_last_handler() {
    let text = catching(
        "(catch %int : !llvm.ptr)",
        "llvm.call @$() : () -> ()\n%r = llvm.load %object : !llvm.ptr -> i32 // read",
    );
    let text = text.replace("// here", "").replace("// read", "// here");
    assert_twins(
        &text,
        ("__cxa_end_catch", Ub::UseAfterFree),
        ("printNewline", "1"),
    );
}

#[test]
fn threads_share_an_exception_until_the_last_lets_go() {
    let holder = "_ZNSt15__exception_ptr13exception_ptr";
    let retain = format!("{holder}9_M_addrefEv");
    let release = format!("{holder}10_M_releaseEv");
    let reader = |name| {
        format!(
            "llvm.call @_ZSt17current_exceptionv(%buffer) : (!llvm.ptr) -> ()
            {name} = async.execute {{
              %read = llvm.load %object : !llvm.ptr -> i32
              llvm.call @{release}(%buffer) : (!llvm.ptr) -> ()
              async.yield
            }}\n"
        )
    };
    let second = reader("%b").replace("_ZSt17current_exceptionv", &retain);
    let rest = "llvm.call @__cxa_end_catch() : () -> ()\nasync.await %a : !async.token\nasync.await %b : !async.token";
    let handler = format!("{}{second}{READ}\n{rest}", reader("%a"));
    let declared = ["_ZSt17current_exceptionv", &retain, &release]
        .map(|own| format!("\nllvm.func @{own}(!llvm.ptr)"));
    assert_returns(
        &(catching("(catch %int : !llvm.ptr)", &handler) + &declared.concat()),
        "1",
    );
}

#[test]
fn threads_share_the_type_info_of_a_library_class() {
    let symbols = "llvm.func @_ZNSt11logic_errorC1EPKc(!llvm.ptr, !llvm.ptr)";
    let task = "async.execute {
      %error = llvm.alloca %n4 x i64 : (i64) -> !llvm.ptr
      llvm.call @_ZNSt11logic_errorC1EPKc(%error, %abc) : (!llvm.ptr, !llvm.ptr) -> ()
      %table = llvm.load %error : !llvm.ptr -> !llvm.ptr
      %entry = llvm.getelementptr %table[-1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
      %info = llvm.load %entry : !llvm.ptr -> !llvm.ptr
      %words = llvm.load volatile %info : !llvm.ptr -> !llvm.array<2 x ptr>
      async.yield
    }";
    assert_returns(
        &with_fixtures(
            symbols,
            &format!("%a = {task}\n%b = {task}\nllvm.return %i0 : i32"),
        ),
        "0",
    );
}
