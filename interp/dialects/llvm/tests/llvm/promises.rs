//! The promises that span a call.

use mliri_interp::{Options, Reason, Target, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins, run_with, with_fixtures};

/// `@main` sets both halves of `%buffer` to 1, and then runs the body, which defines `%r`.
fn program(symbols: &str, body: &str) -> String {
    let body = format!(
        "llvm.store %i1, %buffer : i32, !llvm.ptr
        llvm.store %i1, %middle : i32, !llvm.ptr
        {body}
        llvm.return %r : i32"
    );
    with_fixtures(symbols, &body)
}

const CALL: &str = "%r = llvm.call @f(%buffer) : (!llvm.ptr) -> i32";
const CALL_AND_LOAD: &str = "%x = llvm.call @f(%buffer) : (!llvm.ptr) -> i32
    %r = llvm.load %buffer : !llvm.ptr -> i32";
const GLOBALS: &str = "llvm.mlir.global @count(3 : i32) : i32
    llvm.mlir.global @kept() : !llvm.ptr { %null = llvm.mlir.zero : !llvm.ptr llvm.return %null : !llvm.ptr }
    llvm.func @malloc(i64) -> !llvm.ptr
    llvm.func @free(!llvm.ptr)
    llvm.func @putchar(i32) -> i32
    llvm.func @abort()";

/// A function `@f` of a pointer `%p`, whose body defines `%r` or leaves it to be 7.
fn function(parameter: &str, attributes: &str, body: &str) -> String {
    let result = if body.contains("%r =") {
        "%r"
    } else {
        "%seven"
    };
    format!(
        "{GLOBALS}
        llvm.func @f(%p: !llvm.ptr {{{parameter}}}) -> i32 attributes {{{attributes}}} {{
          %seven = llvm.mlir.constant(7 : i32) : i32
          %count = llvm.mlir.addressof @count : !llvm.ptr
          %kept = llvm.mlir.addressof @kept : !llvm.ptr
          {body}
          llvm.return {result} : i32
        }}"
    )
}

fn effects(other: &str, arguments: &str, inaccessible: &str) -> String {
    format!(
        "memory_effects = #llvm.memory_effects<other = {other}, argMem = {arguments}, inaccessibleMem = {inaccessible}>"
    )
}

const STORE: &str = "llvm.store %seven, %p : i32, !llvm.ptr // here\n";
const LOAD: &str = "%r = llvm.load %p : !llvm.ptr -> i32\n";

#[test]
fn a_read_before_the_first_write_gives_poison() {
    let initializes = "llvm.initializes = array<i64: 0, 4>";
    let writes_arguments = effects("none", "write", "none");
    for (parameter, attributes) in [
        ("llvm.writeonly", ""),
        (initializes, ""),
        ("", &writes_arguments),
    ] {
        let reading = |body: &str| program(&function(parameter, attributes, body), CALL);
        assert_returns(&reading(LOAD), "poison");
        assert_returns(&reading(&format!("{STORE}{LOAD}")), "7");
    }
}

#[test]
fn bytes_that_a_call_fails_to_initialize_are_undef() {
    let text = |body| {
        program(
            &function("llvm.initializes = array<i64: 0, 4>", "", body),
            CALL_AND_LOAD,
        )
    };
    assert_returns(&text(""), "undef");
    assert_returns(&text(STORE), "7");
}

#[test]
fn what_is_written_through_a_dead_argument_becomes_poison() {
    let text = |attribute| program(&function(attribute, "", STORE), CALL_AND_LOAD);
    assert_returns(&text("llvm.dead_on_return"), "poison");
    assert_returns(&text("llvm.dead_on_unwind"), "7");
}

#[test]
fn a_copy_of_an_uncaptured_pointer_ends_with_the_call() {
    let keep = function("$", "", "llvm.store %p, %kept : !llvm.ptr, !llvm.ptr");
    let using = |access: &str| {
        let body = format!(
            "{CALL}
            %kept = llvm.mlir.addressof @kept : !llvm.ptr
            %p = llvm.load %kept : !llvm.ptr -> !llvm.ptr
            {access} // here"
        );
        program(&keep, &body)
    };
    let readable = "llvm.captures = #llvm.captures<other = [read_provenance], ret = []>";
    let read = using("%x = llvm.load %p : !llvm.ptr -> i32");
    assert_twins(&read, ("llvm.nocapture", Ub::Attribute), (readable, "7"));
    let write = using("llvm.store %i0, %p : i32, !llvm.ptr");
    assert_twins(&write, (readable, Ub::Attribute), ("", "7"));
}

#[test]
fn a_pointer_may_be_captured_by_being_returned() {
    let identity = "llvm.func @f(%p: !llvm.ptr {llvm.captures = #llvm.captures<other = [], ret = [$]>}, %q: !llvm.ptr) -> !llvm.ptr {
      llvm.store %p, %q : !llvm.ptr, !llvm.ptr
      llvm.return %p : !llvm.ptr
    }";
    let body = "%slot = llvm.alloca %i1 x !llvm.ptr : (i32) -> !llvm.ptr
      %p = llvm.call @f(%buffer, %slot) : (!llvm.ptr, !llvm.ptr) -> !llvm.ptr
      %r = llvm.load %p : !llvm.ptr -> i32 // here";
    assert_twins(
        &program(identity, body),
        ("address", Ub::Attribute),
        ("provenance", "1"),
    );
}

#[test]
fn argument_memory_and_other_memory_have_their_own_rights() {
    let to_argument = program(
        &function("", &effects("readwrite", "$", "none"), STORE),
        CALL,
    );
    assert_twins(&to_argument, ("none", Ub::Attribute), ("write", "7"));

    // The global is other memory when it is named, although the argument points to it too.
    let store = "llvm.store %seven, %count : i32, !llvm.ptr // here";
    let call = "%count = llvm.mlir.addressof @count : !llvm.ptr
      %r = llvm.call @f(%count) : (!llvm.ptr) -> i32";
    let to_global = program(
        &function("", &effects("$", "readwrite", "none"), store),
        call,
    );
    assert_twins(&to_global, ("read", Ub::Attribute), ("write", "7"));
}

#[test]
fn output_is_an_effect() {
    let print = "%c = llvm.call @putchar(%seven) : (i32) -> i32 // here";
    let text = program(&function("", &effects("read", "none", "$"), print), CALL);
    assert_twins(&text, ("read", Ub::Attribute), ("readwrite", "7"));
}

#[test]
fn a_nofree_function_may_free_only_what_it_has_allocated() {
    let free = "%size = llvm.mlir.constant(4 : i64) : i64
      %own = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
      llvm.call @free($) : (!llvm.ptr) -> () // here";
    let call = "%p = llvm.call @malloc(%n4) : (i64) -> !llvm.ptr
      %r = llvm.call @f(%p) : (!llvm.ptr) -> i32";
    for (parameter, attributes) in [("llvm.nofree", ""), ("", "passthrough = [\"nofree\"]")] {
        let text = program(&function(parameter, attributes, free), call);
        assert_twins(&text, ("%p", Ub::Attribute), ("%own", "7"));
    }
}

#[test]
fn a_nosync_function_must_not_synchronise_with_another_thread() {
    let text = "llvm.func @f(%p: !llvm.ptr) attributes {passthrough = [\"nosync\"]} {
      %x = llvm.load %p atomic $ {alignment = 4} : !llvm.ptr -> i32 // here
      llvm.return
    }";
    let body = "%token = async.execute { llvm.call @f(%buffer) : (!llvm.ptr) -> () async.yield }
      async.await %token : !async.token
      %r = llvm.mlir.constant(0 : i32) : i32";
    assert_twins(
        &program(text, body),
        ("acquire", Ub::Attribute),
        ("monotonic", "0"),
    );
}

#[test]
fn a_willreturn_function_must_not_end_the_program() {
    let text = |attributes| {
        program(
            &function("", attributes, "llvm.call @abort() : () -> () // here"),
            CALL,
        )
    };
    assert_stops(&text("will_return"), Reason::Undefined(Ub::Attribute));
    assert_stops(&text(""), Reason::Trap);
}

#[test]
fn a_norecurse_function_must_not_be_reached_again() {
    let functions = "llvm.func @f(%again: i1) attributes {passthrough = [\"norecurse\"]} {
      llvm.cond_br %again, ^more, ^end
    ^more:
      llvm.call @g() : () -> ()
      llvm.br ^end
    ^end:
      llvm.return
    }
    llvm.func @g() {
      %no = llvm.mlir.constant(false) : i1
      llvm.call @f(%no) : (i1) -> () // here
      llvm.return
    }";
    let body = "%again = llvm.mlir.constant($) : i1
      llvm.call @f(%again) : (i1) -> ()
      %r = llvm.mlir.constant(0 : i32) : i32";
    assert_twins(
        &program(functions, body),
        ("true", Ub::Attribute),
        ("false", "0"),
    );
}

#[test]
fn a_tail_call_must_not_reach_the_callers_stack() {
    let load = "%r = llvm.load %p {alignment = 1} : !llvm.ptr -> i32 // here";
    let call =
        |attribute| format!("%r = llvm.call tail @f($) : (!llvm.ptr {{{attribute}}}) -> i32");
    let direct = program(&function("", "", load), &call(""));
    assert_twins(&direct, ("%buffer", Ub::Attribute), ("%abc", "6513249"));

    let by_value = program(
        &function("llvm.byval = i32", "", load),
        &call("llvm.byval = i32"),
    );
    assert_returns(&by_value.replace('$', "%buffer"), "1");
}

#[test]
fn musttail_calls_run_in_constant_stack() {
    let counting = |name: &str, next: &str| {
        format!(
            "llvm.func @{name}(%n: i32) -> (i32 {{llvm.noundef}}) {{
              %one = llvm.mlir.constant(1 : i32) : i32
              %local = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
              %done = llvm.icmp \"eq\" %n, %one : i32
              llvm.cond_br %done, ^end, ^more
            ^more:
              %m = llvm.sub %n, %one : i32
              %r = llvm.call musttail @{next}(%m) : (i32) -> i32
              llvm.return %r : i32
            ^end:
              llvm.return %one : i32
            }}"
        )
    };
    let body = "%n = llvm.mlir.constant(1000 : i32) : i32
      %r = llvm.call @f(%n) : (i32) -> i32";
    let text = program(&(counting("f", "g") + &counting("g", "f")), body);
    let mut options = Options::default();
    options.max_depth = 10;
    assert_eq!(
        run_with(&text, Target::default(), options)
            .ending
            .as_deref(),
        Ok("1")
    );
}

#[test]
fn a_noalias_result_may_be_given_out_again_but_not_shared() {
    let pool = "llvm.mlir.global @pool(0 : i32) : i32
    llvm.func @get() -> (!llvm.ptr {llvm.noalias}) {
      %pool = llvm.mlir.addressof @pool : !llvm.ptr
      llvm.return %pool : !llvm.ptr
    }";
    let body = "%p = llvm.call @get() : () -> !llvm.ptr
      llvm.store %i0, %p : i32, !llvm.ptr
      %q = llvm.call @get() : () -> !llvm.ptr
      llvm.store %i1, %q : i32, !llvm.ptr
      %r = llvm.load $ : !llvm.ptr -> i32 // here";
    assert_twins(&program(pool, body), ("%p", Ub::Noalias), ("%q", "1"));
}

#[test]
fn an_allocator_gives_the_size_that_it_promises() {
    let allocator = "llvm.func @f(%p: !llvm.ptr, %size: i64) -> !llvm.ptr attributes {passthrough = [[\"allocsize\", \"8589934591\"]]} {
      llvm.return %p : !llvm.ptr
    }";
    let body = "%p = llvm.call @f(%middle, $) : (!llvm.ptr, i64) -> !llvm.ptr // here
      %r = llvm.load %p : !llvm.ptr -> i32";
    assert_twins(
        &program(allocator, body),
        ("%n8", Ub::Attribute),
        ("%n4", "1"),
    );
}

#[test]
fn an_allocator_gives_the_contents_that_it_promises() {
    let allocator = "llvm.func @f(%p: !llvm.ptr, %size: i64) -> !llvm.ptr
        attributes {passthrough = [[\"allockind\", \"$\"], [\"allocsize\", \"1\"]]} {
      llvm.return %p : !llvm.ptr
    }";
    let body = "%p = llvm.call @f(%middle, %n4) : (!llvm.ptr, i64) -> !llvm.ptr // here
      %r = llvm.load %p : !llvm.ptr -> i32";
    let text = program(allocator, body);
    assert_twins(&text, ("alloc,zeroed", Ub::Attribute), ("alloc", "1"));
    assert_twins(&text, ("17", Ub::Attribute), ("9", "undef"));
}

#[test]
fn an_indirect_call_must_pass_values_as_its_callee_takes_them() {
    let callee = "llvm.func @f(%x: i8 {llvm.signext}) -> i32 {
      %r = llvm.sext %x : i8 to i32
      llvm.return %r : i32
    }";
    let body = "%f = llvm.mlir.addressof @f : !llvm.ptr
      %x = llvm.mlir.constant(-1 : i8) : i8
      %r = llvm.call %f(%x) : !llvm.ptr, (i8 {$}) -> i32 // here";
    for bad in ["llvm.zeroext", "", "llvm.signext, llvm.inreg"] {
        assert_twins(
            &program(callee, body),
            (bad, Ub::CallMismatch),
            ("llvm.signext", "-1"),
        );
    }
}

#[test]
fn the_library_and_intrinsics_keep_their_attributes() {
    let call =
        "%same = llvm.call @memset(%buffer, %i0, %n4) : (!llvm.ptr, i32, i64) -> !llvm.ptr // here
      %r = llvm.load %buffer : !llvm.ptr -> i32";
    let library = program(
        "llvm.func @memset(!llvm.ptr {llvm.$}, i32, i64) -> !llvm.ptr",
        call,
    );
    assert_twins(&library, ("readonly", Ub::Attribute), ("writeonly", "0"));

    let copy = "%none = llvm.mlir.constant(0 : i64) : i64
      \"llvm.intr.memcpy\"(%buffer, $, %none) <{arg_attrs = [{}, {llvm.nonnull, llvm.noundef}, {}], isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> () // here
      %r = llvm.load %buffer : !llvm.ptr -> i32";
    assert_twins(&program("", copy), ("%null", Ub::PoisonUse), ("%abc", "1"));
}

#[test]
fn a_func_keeps_llvms_attributes_on_a_memref() {
    let text = "func.func @f(%a: memref<i32> {llvm.noalias}, %b: memref<i32>, %x: i32) -> i32 {
      memref.store %x, %a[] : memref<i32>
      %r = memref.load %b[] : memref<i32> // here
      return %r : i32
    }
    func.func @main() -> i32 {
      %x = arith.constant 4 : i32
      %a = memref.alloca() : memref<i32>
      %b = memref.alloca() : memref<i32>
      memref.store %x, %b[] : memref<i32>
      %r = call @f(%a, $, %x) : (memref<i32>, memref<i32>, i32) -> i32
      return %r : i32
    }";
    assert_twins(text, ("%a", Ub::Noalias), ("%b", "4"));
}

/// Each call leaves a copy of its tagged argument in memory, and the first one's stays there. So
/// tags must be collected, and that copy must not pass for a later argument.
#[test]
fn promises_are_checked_however_long_the_run() {
    let callee = "llvm.func @f(%p: !llvm.ptr {llvm.readonly}, %slot: !llvm.ptr, %first: !llvm.ptr, %x: i32) {
      llvm.store %p, %slot : !llvm.ptr, !llvm.ptr
      %old = llvm.load %first : !llvm.ptr -> !llvm.ptr
      llvm.store %x, %old : i32, !llvm.ptr // here
      llvm.return
    }";
    let body = "%count = llvm.mlir.constant(40000 : i32) : i32
      %first = llvm.alloca %i1 x !llvm.ptr : (i32) -> !llvm.ptr
      %slot = llvm.alloca %i1 x !llvm.ptr : (i32) -> !llvm.ptr
      llvm.store %buffer, %slot : !llvm.ptr, !llvm.ptr
      llvm.call @f(%buffer, %first, %slot, %i0) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i32) -> ()
      llvm.br ^again(%i0 : i32)
    ^again(%i: i32):
      llvm.call @f(%buffer, %slot, %first, %i) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i32) -> ()
      %next = llvm.add %i, %i1 : i32
      %more = llvm.icmp \"ult\" %next, %count : i32
      llvm.cond_br %more, ^again(%next : i32), ^done
    ^done:
      llvm.call @f(%buffer, %slot, $, %i1) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i32) -> ()
      %r = llvm.load %buffer : !llvm.ptr -> i32";
    assert_twins(
        &program(callee, body),
        ("%slot", Ub::Attribute),
        ("%first", "1"),
    );
}

#[test]
fn an_unknown_attribute_is_unsupported() {
    let text = program(&function("llvm.sorted", "", ""), &format!("{CALL} // here"));
    assert_stops(&text, Reason::Unsupported);
}

#[test]
fn a_declared_function_keeps_the_attributes_of_its_result() {
    let declaration = "llvm.func @abs(i32) -> (i32 {llvm.range = #llvm.constant_range<i32, 0, 1>})";
    let text = program(declaration, "%r = llvm.call @abs($) : (i32) -> i32");
    assert_returns(&text.replace('$', "%i1"), "poison");
    assert_returns(&text.replace('$', "%i0"), "0");
}
