//! The checks of the runtime libraries. `conformance/real-programs libc` compares the values of the
//! C library with those of glibc.

use mliri_interp::Ub;

use crate::support::{assert_returns, assert_rule_twins, assert_twins, run, with_fixtures};

/// Runs `before`, then calls `name(arguments)` on the marked line. It returns an `i32` result, or
/// else 0.
fn calling(before: &str, name: &str, arguments: &str, signature: &str) -> String {
    let signature = signature.replace("ptr", "!llvm.ptr");
    let result = if signature.ends_with("i32") {
        "%r"
    } else {
        "%i0"
    };
    let body = format!(
        "{before}\n%r = llvm.call @{name}({arguments}) : {signature} // here\nllvm.return {result} : i32"
    );
    with_fixtures(&format!("llvm.func @{name}{signature}"), &body)
}

/// Puts "abc" and its terminator at the start of the buffer.
const FILL: &str = "%word = llvm.load %abc {alignment = 1} : !llvm.ptr -> i32\nllvm.store %word, %buffer : i32, !llvm.ptr";

#[test]
fn a_string_must_be_initialised_up_to_where_it_is_read() {
    assert_twins(
        &calling(FILL, "strlen", "$", "(ptr) -> i32"),
        ("%middle", Ub::PoisonUse),
        ("%buffer", "3"),
    );
    assert_twins(
        &calling(FILL, "strcmp", "$, %abc", "(ptr, ptr) -> i32"),
        ("%middle", Ub::PoisonUse),
        ("%buffer", "0"),
    );
    assert_twins(
        &calling(FILL, "atoi", "$", "(ptr) -> i32"),
        ("%middle", Ub::PoisonUse),
        ("%buffer", "0"),
    );
}

#[test]
fn a_search_stops_at_its_match() {
    let before = "%b = llvm.mlir.constant(98 : i32) : i32";
    let text = calling(before, "memchr", "%abc, $, %n8", "(ptr, i32, i64) -> ptr");
    assert_twins(&text, ("%i1", Ub::OutOfBounds), ("%b", "0"));
}

#[test]
fn memcmp_needs_all_its_bytes_and_passes_undef_on() {
    let text = calling(FILL, "memcmp", "%abc, %buffer, $", "(ptr, ptr, i64) -> i32");
    assert_twins(&text, ("%n8", Ub::OutOfBounds), ("%n4", "0"));
    assert_returns(
        &calling("", "memcmp", "%abc, %buffer, %n4", "(ptr, ptr, i64) -> i32"),
        "undef",
    );
}

#[test]
fn memcmp_passes_poison_on() {
    let before = "%bad = llvm.mlir.poison : i8\nllvm.store %bad, %buffer : i8, !llvm.ptr";
    let text = calling(
        before,
        "memcmp",
        "%abc, %buffer, %n4",
        "(ptr, ptr, i64) -> i32",
    );
    assert_returns(&text, "poison");
}

#[test]
fn a_copy_must_fit_and_must_not_overlap() {
    let before =
        format!("{FILL}\n%second = llvm.getelementptr %buffer[1] : (!llvm.ptr) -> !llvm.ptr, i8");
    let text = calling(&before, "strcpy", "$, %buffer", "(ptr, ptr) -> ptr");
    assert_twins(&text, ("%second", Ub::Overlap), ("%middle", "0"));
    let text = calling(
        &before,
        "memcpy",
        "$, %buffer, %n4",
        "(ptr, ptr, i64) -> ptr",
    );
    assert_twins(&text, ("%second", Ub::Overlap), ("%middle", "0"));
    let text = calling("", "strncpy", "$, %abc, %n8", "(ptr, ptr, i64) -> ptr");
    assert_twins(&text, ("%middle", Ub::OutOfBounds), ("%buffer", "0"));
    let text = calling(FILL, "strcat", "$, %abc", "(ptr, ptr) -> ptr");
    assert_twins(&text, ("%abc", Ub::OutOfBounds), ("%buffer", "0"));
}

#[test]
fn arguments_must_be_in_their_domain() {
    let before = "%least = llvm.mlir.constant(-2147483648 : i32) : i32";
    assert_rule_twins(
        &calling(before, "abs", "$", "(i32) -> i32"),
        ("%least", "does not fit its type"),
        ("%i1", "1"),
    );
    assert_rule_twins(
        &calling(before, "isalpha", "$", "(i32) -> i32"),
        ("%least", "not a character"),
        ("%i1", "0"),
    );
    assert_twins(
        &calling("", "div", "%i1, $", "(i32, i32) -> i64"),
        ("%i0", Ub::Division),
        ("%i1", "0"),
    );
}

#[test]
fn a_float_function_must_get_its_own_format() {
    let text = calling(
        "%x = llvm.mlir.constant(2.0 : f32) : f32",
        "$",
        "%x",
        "(f32) -> f32",
    );
    assert_twins(&text, ("sqrt", Ub::CallMismatch), ("sqrtf", "0"));
}

#[test]
fn rand_gives_the_sequence_of_glibc() {
    assert_returns(&calling("", "rand", "", "() -> i32"), "1804289383");
}

#[test]
fn sscanf_checks_its_targets() {
    let symbols = r#"llvm.func @sscanf(!llvm.ptr, !llvm.ptr, ...) -> i32
      llvm.mlir.global constant @format("%$d\00")
      llvm.mlir.global constant @text(" -12x\00")"#;
    let body = "%format = llvm.mlir.addressof @format : !llvm.ptr
      %text = llvm.mlir.addressof @text : !llvm.ptr
      %n = llvm.call @sscanf(%text, %format, %middle) vararg(!llvm.func<i32 (ptr, ptr, ...)>) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32 // here
      %r = llvm.load %middle : !llvm.ptr -> i32
      llvm.return %r : i32";
    assert_twins(
        &with_fixtures(symbols, body),
        ("l", Ub::OutOfBounds),
        ("", "-12"),
    );
}

#[test]
fn qsort_calls_back_into_the_program() {
    let symbols = r#"llvm.func @qsort(!llvm.ptr, i64, i64, !llvm.ptr)
      llvm.func @puts(!llvm.ptr) -> i32
      llvm.mlir.global @letters("sorting\00")
      llvm.func @compare(%p: !llvm.ptr, %q: !llvm.ptr) -> i32 {
        %a = llvm.load %p : !llvm.ptr -> i8
        %b = llvm.load %q : !llvm.ptr -> i8
        %d = llvm.sub %b, %a : i8
        %r = llvm.sext %d : i8 to i32
        llvm.return %r : i32
      }"#;
    let body = "%letters = llvm.mlir.addressof @letters : !llvm.ptr
      %compare = llvm.mlir.addressof @compare : !llvm.ptr
      %count = llvm.mlir.constant($ : i64) : i64
      %size = llvm.mlir.constant(1 : i64) : i64
      llvm.call @qsort(%letters, %count, %size, %compare) : (!llvm.ptr, i64, i64, !llvm.ptr) -> () // here
      %n = llvm.call @puts(%letters) : (!llvm.ptr) -> i32
      llvm.return %i0 : i32";
    let text = with_fixtures(symbols, body);
    assert_twins(&text, ("9", Ub::OutOfBounds), ("8", "0"));
    assert_eq!(run(&text.replace('$', "8")).stdout, "tsronig\n");
}

#[test]
fn longjmp_needs_a_live_setjmp() {
    let symbols = "llvm.func @setjmp(!llvm.ptr) -> i32
      llvm.func @longjmp(!llvm.ptr, i32)
      llvm.mlir.global @target(dense<0> : tensor<200xi8>) : !llvm.array<200 x i8>
      llvm.func @forget(%p: !llvm.ptr) -> i32 {
        %r = llvm.mlir.zero : i32
        llvm.return %r : i32
      }
      llvm.func @wrapped(%p: !llvm.ptr) -> i32 {
        %r = llvm.call @setjmp(%p) : (!llvm.ptr) -> i32
        llvm.return %r : i32
      }";
    let body = r#"%p = llvm.mlir.addressof @target : !llvm.ptr
      %r = llvm.call @$(%p) : (!llvm.ptr) -> i32
      %is_first = llvm.icmp "eq" %r, %i0 : i32
      llvm.cond_br %is_first, ^jump, ^done
    ^jump:
      llvm.call @longjmp(%p, %i0) : (!llvm.ptr, i32) -> () // here
      llvm.unreachable
    ^done:
      llvm.return %r : i32"#;
    assert_twins(
        &with_fixtures(symbols, body),
        ("wrapped", Ub::UseAfterFree),
        ("setjmp", "1"),
    );
    assert_rule_twins(
        &with_fixtures(symbols, body),
        ("forget", "`setjmp` has not filled"),
        ("setjmp", "1"),
    );
}

#[test]
fn memory_goes_back_to_its_own_allocator() {
    let symbols = "llvm.func @malloc(i64) -> !llvm.ptr\nllvm.func @_Znwm(i64) -> !llvm.ptr\nllvm.func @_ZdlPvm(!llvm.ptr, i64)";
    let body = "%p = llvm.call @$ : (i64) -> !llvm.ptr
      llvm.call @_ZdlPvm(%p, %n8) : (!llvm.ptr, i64) -> () // here
      llvm.return %i0 : i32";
    for bad in ["malloc(%n8)", "_Znwm(%n4)"] {
        assert_twins(
            &with_fixtures(symbols, body),
            (bad, Ub::InvalidFree),
            ("_Znwm(%n8)", "0"),
        );
    }
}

#[test]
fn a_static_initialiser_runs_once_and_must_not_need_itself() {
    let symbols = "llvm.func @__cxa_guard_acquire(!llvm.ptr) -> i32
      llvm.func @__cxa_guard_release(!llvm.ptr)
      llvm.func @__cxa_guard_abort(!llvm.ptr)
      llvm.func @nothing(%p: !llvm.ptr) { llvm.return }";
    let body = "%first = llvm.call @__cxa_guard_acquire(%buffer) : (!llvm.ptr) -> i32
      llvm.call @$(%buffer) : (!llvm.ptr) -> ()
      %r = llvm.call @__cxa_guard_acquire(%buffer) : (!llvm.ptr) -> i32 // here
      llvm.return %r : i32";
    assert_rule_twins(
        &with_fixtures(symbols, body),
        ("nothing", "needs that variable"),
        ("__cxa_guard_release", "0"),
    );
    assert_returns(
        &with_fixtures(symbols, body).replace('$', "__cxa_guard_abort"),
        "1",
    );
}

#[test]
fn rtrand_gives_the_sequence_of_the_runner_library() {
    let symbols = "llvm.func @rtsrand(i64) -> !llvm.ptr\nllvm.func @rtrand(!llvm.ptr, i64) -> i32";
    let body = "%n = llvm.mlir.constant(42 : i64) : i64
      %generator = llvm.call @rtsrand(%n) : (i64) -> !llvm.ptr
      %r = llvm.call @rtrand($, %n) : (!llvm.ptr, i64) -> i32 // here
      llvm.return %r : i32";
    assert_rule_twins(
        &with_fixtures(symbols, body),
        ("%buffer", "not a live generator"),
        ("%generator", "16"),
    );
}

/// Calls `memrefCopy` on 2 × 2 bytes of a buffer that holds 0 to 7, and returns its last four.
/// Each side is given by its offset and its two strides.
fn copying(from: [&str; 3], to: [&str; 3]) -> String {
    let describe = |name: &str, [offset, rows, columns]: [&str; 3]| {
        format!(
            "%{name}.numbers = llvm.mlir.constant(dense<[0, 0, {offset}, 2, 2, {rows}, {columns}]>
                 : tensor<7xi64>) : !llvm.array<7 x i64>
             %{name}.ranked = llvm.alloca %i1 x !llvm.array<7 x i64> : (i32) -> !llvm.ptr
             llvm.store %{name}.numbers, %{name}.ranked : !llvm.array<7 x i64>, !llvm.ptr
             %{name}.base = llvm.getelementptr %{name}.ranked[1] : (!llvm.ptr) -> !llvm.ptr, i64
             llvm.store %buffer, %{name}.base : !llvm.ptr, !llvm.ptr
             %{name} = llvm.alloca %i1 x !llvm.array<2 x i64> : (i32) -> !llvm.ptr
             llvm.store %rank, %{name} : i64, !llvm.ptr
             %{name}.second = llvm.getelementptr %{name}[1] : (!llvm.ptr) -> !llvm.ptr, i64
             llvm.store %{name}.ranked, %{name}.second : !llvm.ptr, !llvm.ptr"
        )
    };
    let body = format!(
        "%bytes = llvm.mlir.constant(0x0706050403020100 : i64) : i64
         llvm.store %bytes, %buffer : i64, !llvm.ptr
         %rank = llvm.mlir.constant(2 : i64) : i64
         %size = llvm.mlir.constant(1 : i64) : i64
         {}
         {}
         llvm.call @memrefCopy(%size, %from, %to) : (i64, !llvm.ptr, !llvm.ptr) -> () // here
         %last = llvm.load %middle : !llvm.ptr -> i32
         llvm.return %last : i32",
        describe("from", from),
        describe("to", to),
    );
    with_fixtures("llvm.func @memrefCopy(i64, !llvm.ptr, !llvm.ptr)", &body)
}

fn word(bytes: [u8; 4]) -> String {
    i32::from_le_bytes(bytes).to_string()
}

#[test]
fn memref_copy_follows_the_strides_of_both_sides() {
    let target = ["4", "2", "1"];
    assert_returns(&copying(["0", "2", "1"], target), &word([0, 1, 2, 3]));
    assert_returns(&copying(["0", "1", "1"], target), &word([0, 1, 1, 2]));
    assert_returns(&copying(["0", "1", "2"], target), &word([0, 2, 1, 3]));
}

#[test]
fn memref_copy_goes_element_by_element_where_its_sides_overlap() {
    let text = copying(["3", "2", "1"], ["4", "2", "1"]);
    assert_returns(&text, &word([3; 4]));
}

#[test]
fn memref_copy_checks_the_last_element_of_each_row() {
    assert_twins(
        &copying(["0", "2", "1"], ["$", "2", "1"]),
        ("5", Ub::OutOfBounds),
        ("4", &word([0, 1, 2, 3])),
    );
}
