//! What the attributes of functions and calls promise.

use mliri_interp::{BuiltIn, Machine, Options, Program, Reason, Target, Tier, Ub};

use crate::support::{assert_returns, assert_stops, assert_twins, with_fixtures};

/// Calls an empty function whose parameter has an attribute, first in the declaration and then at
/// the call.
#[track_caller]
fn assert_parameter(ty: &str, attribute: &str, bad: (&str, Ub), good: &str) {
    for (declared, used) in [(attribute, ""), ("", attribute)] {
        let function = format!("llvm.func @f(%x: {ty} {{{declared}}}) {{ llvm.return }}");
        let body =
            format!("llvm.call @f($) : ({ty} {{{used}}}) -> () // here\nllvm.return %i0 : i32");
        assert_twins(&with_fixtures(&function, &body), bad, (good, "0"));
    }
}

#[test]
fn parameters_keep_their_promises() {
    let pointer = |attribute, bad, good| assert_parameter("!llvm.ptr", attribute, bad, good);
    pointer(
        "llvm.nonnull, llvm.noundef",
        ("%null", Ub::PoisonUse),
        "%buffer",
    );
    pointer(
        "llvm.align = 8, llvm.noundef",
        ("%middle", Ub::PoisonUse),
        "%buffer",
    );
    pointer(
        "llvm.dereferenceable = 5",
        ("%middle", Ub::Attribute),
        "%buffer",
    );
    pointer(
        "llvm.dereferenceable_or_null = 5",
        ("%middle", Ub::Attribute),
        "%null",
    );
    assert_parameter("i32", "llvm.noundef", ("%undef", Ub::PoisonUse), "%i1");
    assert_parameter(
        "i32",
        "llvm.range = #llvm.constant_range<i32, -4, 1>, llvm.noundef",
        ("%i1", Ub::PoisonUse),
        "%i0",
    );
}

#[test]
fn what_is_passed_in_memory_must_be_there() {
    for (attribute, kind) in [("sret", Ub::Attribute), ("byval", Ub::OutOfBounds)] {
        let function =
            format!("llvm.func @f(%x: !llvm.ptr {{llvm.{attribute} = i64}}) {{ llvm.return }}");
        let body = "llvm.call @f($) : (!llvm.ptr) -> () // here\nllvm.return %i0 : i32";
        assert_twins(
            &with_fixtures(&function, body),
            ("%middle", kind),
            ("%buffer", "0"),
        );
    }
}

#[test]
fn a_broken_range_alone_gives_poison() {
    let function = "llvm.func @f(%x: i32) -> (i32 {llvm.range = #llvm.constant_range<i32, 0, 1>}) { llvm.return %x : i32 }";
    let text = with_fixtures(
        function,
        "%r = llvm.call @f($) : (i32) -> i32\nllvm.return %r : i32",
    );
    assert_returns(&text.replace('$', "%i1"), "poison");
    assert_returns(&text.replace('$', "%i0"), "0");
}

#[test]
fn results_keep_their_promises() {
    let function =
        "llvm.func @f(%x: i32) -> (i32 {llvm.noundef}) {\nllvm.return %x : i32 // here\n}";
    let body = "%r = llvm.call @f($) : (i32) -> i32\nllvm.return %r : i32";
    assert_twins(
        &with_fixtures(function, body),
        ("%undef", Ub::PoisonUse),
        ("%i1", "1"),
    );
    let function = "llvm.func @f(%x: i32 {llvm.returned}, %y: i32) -> i32 { llvm.return %y : i32 }";
    let body = "%r = llvm.call @f(%i1, $) : (i32, i32) -> i32 // here\nllvm.return %r : i32";
    assert_twins(
        &with_fixtures(function, body),
        ("%i0", Ub::Attribute),
        ("%i1", "1"),
    );
}

#[test]
fn byval_passes_a_copy() {
    let function = "llvm.func @f(%p: !llvm.ptr {llvm.byval = i32}, %x: i32) {
      llvm.store %x, %p : i32, !llvm.ptr
      llvm.return
    }";
    let body = "llvm.store %i0, %buffer : i32, !llvm.ptr
      llvm.call @f(%buffer, %i1) : (!llvm.ptr, i32) -> ()
      %r = llvm.load %buffer : !llvm.ptr -> i32
      llvm.return %r : i32";
    assert_returns(&with_fixtures(function, body), "0");
}

#[test]
fn noalias_forbids_another_route_to_written_memory() {
    let function = "llvm.func @f(%p: !llvm.ptr {llvm.noalias}, %q: !llvm.ptr, %x: i32) {
      llvm.store %x, %p : i32, !llvm.ptr
      %y = llvm.load %q : !llvm.ptr -> i32 // here
      llvm.return
    }";
    let body =
        "llvm.call @f(%buffer, $, %i1) : (!llvm.ptr, !llvm.ptr, i32) -> ()\nllvm.return %i0 : i32";
    assert_twins(
        &with_fixtures(function, body),
        ("%buffer", Ub::Noalias),
        ("%middle", "0"),
    );
}

/// The reasons of the warnings in a strict run, which must end well.
fn warnings(text: &str, tier: Tier) -> Vec<Reason> {
    let mut target = Target::default();
    let mut options = Options::default();
    target.tier = tier;
    options.strict = true;
    let program = Program::new(mliri_ir::parse(text.to_owned()).unwrap(), target).unwrap();
    let mut machine = Machine::new(&program, options);
    machine.start(program.entry(None).unwrap(), Vec::new());
    machine.run_to_end().unwrap();
    machine
        .take_output()
        .warnings
        .iter()
        .map(|warning| warning.reason())
        .collect()
}

#[test]
fn only_the_noop_coroutine_of_libstdcxx_may_be_called_as_a_coroutine() {
    let body = "%f = llvm.mlir.addressof @$ : !llvm.ptr
      llvm.call fastcc %f(%buffer) : !llvm.ptr, (!llvm.ptr) -> () // here
      llvm.return %i0 : i32";
    let text = with_fixtures("llvm.func @$() { llvm.return }", body);
    let noop = "_ZNSt7__n486116coroutine_handleINS_22noop_coroutine_promiseEE7__frame22__dummy_resume_destroyEv";
    assert_twins(&text, ("empty", Ub::CallMismatch), (noop, "0"));
    assert_eq!(warnings(&text.replace('$', noop), Tier::Block), []);
}

#[test]
fn memory_effects_bound_what_a_function_touches() {
    let writing = |parameter: &str, attributes: &str| {
        let function = format!(
            "llvm.func @f(%p: !llvm.ptr {{{parameter}}}, %x: i32) attributes {{{attributes}}} {{
              llvm.store %x, %p : i32, !llvm.ptr // here
              llvm.return
            }}"
        );
        with_fixtures(
            &function,
            "llvm.call @f(%buffer, %i1) : (!llvm.ptr, i32) -> ()\nllvm.return %i0 : i32",
        )
    };
    assert_twins(
        &writing("llvm.$", ""),
        ("readonly", Ub::Attribute),
        ("writeonly", "0"),
    );
    let effects =
        "memory_effects = #llvm.memory_effects<other = none, argMem = $, inaccessibleMem = none>";
    assert_twins(
        &writing("", effects),
        ("read", Ub::Attribute),
        ("write", "0"),
    );
}

#[test]
fn a_noreturn_function_must_not_return() {
    let function = "llvm.func @f() attributes {passthrough = [\"$\"]} {\nllvm.return // here\n}";
    let body = "llvm.call @f() : () -> ()\nllvm.return %i0 : i32";
    assert_twins(
        &with_fixtures(function, body),
        ("noreturn", Ub::Attribute),
        ("cold", "0"),
    );
}

#[test]
fn a_call_must_match_its_callee() {
    let function = "llvm.func fastcc @f(%x: i32) -> i32 { llvm.return %x : i32 }";
    let through_pointer = |call: &str| {
        with_fixtures(
            function,
            &format!(
                "%f = llvm.mlir.addressof @f : !llvm.ptr\n{call} // here\nllvm.return %r : i32"
            ),
        )
    };
    let text = through_pointer("%r = llvm.call $ %f(%i1) : !llvm.ptr, (i32) -> i32");
    assert_twins(&text, ("ccc", Ub::CallMismatch), ("fastcc", "1"));
    let text = through_pointer("%r = llvm.call fastcc %f$ -> i32");
    assert_twins(
        &text,
        ("() : !llvm.ptr, ()", Ub::CallMismatch),
        ("(%i1) : !llvm.ptr, (i32)", "1"),
    );
}

#[test]
fn assumptions_are_checked() {
    let assuming = |bundle: &str| {
        let body = format!(
            "%t = llvm.mlir.constant(true) : i1\nllvm.intr.assume %t [{bundle}] : i1 // here\nllvm.return %i0 : i32"
        );
        with_fixtures("", &body)
    };
    for (bundle, bad, good) in [
        (r#""nonnull"($ : !llvm.ptr)"#, "%null", "%buffer"),
        (r#""align"($, %n8 : !llvm.ptr, i64)"#, "%middle", "%buffer"),
        (
            r#""align"($, %n8, %n4 : !llvm.ptr, i64, i64)"#,
            "%buffer",
            "%middle",
        ),
        (
            r#""dereferenceable"($, %n8 : !llvm.ptr, i64)"#,
            "%middle",
            "%buffer",
        ),
        (
            r#""separate_storage"(%buffer, $ : !llvm.ptr, !llvm.ptr)"#,
            "%middle",
            "%abc",
        ),
    ] {
        assert_twins(&assuming(bundle), (bad, Ub::Assume), (good, "0"));
    }
    assert_twins(
        &assuming(r#""noundef"($ : i32)"#),
        ("%undef", Ub::PoisonUse),
        ("%i1", "0"),
    );
}

#[test]
fn aliases_ifuncs_and_comdats_reach_their_function() {
    let symbols = "llvm.comdat @all { llvm.comdat_selector @f any }
    llvm.func linkonce_odr @f(%x: i32) -> i32 comdat(@all::@f) { llvm.return %x : i32 }
    llvm.func @choose() -> !llvm.ptr {
      %f = llvm.mlir.addressof @f : !llvm.ptr
      llvm.return %f : !llvm.ptr
    }
    llvm.mlir.ifunc external @chosen : !llvm.func<i32 (i32)>, !llvm.ptr @choose
    llvm.mlir.alias external @other : !llvm.func<i32 (i32)> {
      %f = llvm.mlir.addressof @f : !llvm.ptr
      llvm.return %f : !llvm.ptr
    }";
    let body = "%a = llvm.call @chosen(%i1) : (i32) -> i32
      %p = llvm.mlir.addressof @other : !llvm.ptr
      %b = llvm.call %p(%a) : !llvm.ptr, (i32) -> i32
      llvm.return %b : i32";
    assert_returns(&with_fixtures(symbols, body), "1");
}

#[test]
fn a_variadic_function_has_only_the_arguments_that_were_passed() {
    let function = "llvm.func @f(%list: !llvm.ptr, ...) -> i32 {
      llvm.intr.vastart %list : !llvm.ptr
      %x = llvm.va_arg %list : (!llvm.ptr) -> i32 // here
      llvm.return %x : i32
    }";
    let body = "%list = llvm.alloca %n8 x i32 : (i64) -> !llvm.ptr\n%r = llvm.call @f$ -> i32\nllvm.return %r : i32";
    let call = |values, types| {
        format!("(%list{values}) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr{types})")
    };
    assert_twins(
        &with_fixtures(function, body),
        (&call("", ""), Ub::OutOfBounds),
        (&call(", %i1", ", i32"), "1"),
    );
}

#[test]
fn an_unknown_external_function_is_unsupported() {
    let body = "%r = llvm.call @system(%abc) : (!llvm.ptr) -> i32 // here\nllvm.return %r : i32";
    assert_stops(
        &with_fixtures("llvm.func @system(!llvm.ptr) -> i32", body),
        Reason::Unsupported,
    );
}
