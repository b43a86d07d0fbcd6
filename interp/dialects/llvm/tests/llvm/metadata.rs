//! What the metadata of loads and stores promises.

use mliri_interp::Ub;

use crate::support::{assert_returns, assert_twins, with_fixtures};

const TYPES: &str = r#"#root = #llvm.tbaa_root<id = "C">
    #char = #llvm.tbaa_type_desc<id = "char", members = {<#root, 0>}>
    #int = #llvm.tbaa_type_desc<id = "int", members = {<#char, 0>}>
    #float = #llvm.tbaa_type_desc<id = "float", members = {<#char, 0>}>
    #pair = #llvm.tbaa_type_desc<id = "pair", members = {<#int, 0>, <#int, 4>}>
    #twin = #llvm.tbaa_type_desc<id = "twin", members = {<#int, 0>, <#int, 4>}>
    #triple = #llvm.tbaa_type_desc<id = "triple", members = {<#int, 0>, <#int, 4>, <#float, 8>}>
    #as_char = #llvm.tbaa_tag<base_type = #char, access_type = #char, offset = 0>
    #as_int = #llvm.tbaa_tag<base_type = #int, access_type = #int, offset = 0>
    #as_float = #llvm.tbaa_tag<base_type = #float, access_type = #float, offset = 0>
    #first = #llvm.tbaa_tag<base_type = #pair, access_type = #int, offset = 0>
    #second = #llvm.tbaa_tag<base_type = #pair, access_type = #int, offset = 4>
    #of_twin = #llvm.tbaa_tag<base_type = #twin, access_type = #int, offset = 0>
    #of_triple = #llvm.tbaa_tag<base_type = #triple, access_type = #int, offset = 0>"#;

const SCOPES: &str = "#domain = #llvm.alias_scope_domain<id = distinct[0]<>>
    #a = #llvm.alias_scope<id = distinct[1]<>, domain = #domain>
    #b = #llvm.alias_scope<id = distinct[2]<>, domain = #domain>
    #group = #llvm.access_group<id = distinct[3]<>>
    #other = #llvm.access_group<id = distinct[4]<>>
    #parallel = #llvm.loop_annotation<mustProgress = true, parallelAccesses = #other, #group>";

#[test]
fn a_read_must_be_related_to_the_last_write() {
    let body = "llvm.store %i1, %buffer {tbaa = [$]} : i32, !llvm.ptr
      %r = llvm.load %buffer {tbaa = [#first]} : !llvm.ptr -> i32 // here
      llvm.return %r : i32";
    let text = with_fixtures(TYPES, body);
    for (bad, good) in [
        ("#as_float", "#as_int"),
        ("#second", "#as_char"),
        ("#of_twin", "#of_triple"),
    ] {
        assert_twins(&text, (bad, Ub::Noalias), (good, "1"));
    }
}

#[test]
fn a_write_gives_memory_another_type() {
    let body = "llvm.store %i0, %buffer {tbaa = [#as_float]} : i32, !llvm.ptr
      $
      %r = llvm.load %buffer {tbaa = [#as_int]} : !llvm.ptr -> i32 // here
      llvm.return %r : i32";
    let text = with_fixtures(TYPES, body);
    let half = "%h = llvm.trunc %i1 : i32 to i16 llvm.store %h, %buffer : i16, !llvm.ptr";
    for good in ["", "{tbaa = [#as_int]}"] {
        let whole = format!("llvm.store %i1, %buffer {good} : i32, !llvm.ptr");
        assert_twins(&text, (half, Ub::Noalias), (&whole, "1"));
    }
}

#[test]
fn to_copy_a_field_of_another_type_gives_poison() {
    let body = "llvm.store %i0, %buffer {tbaa = [#as_float]} : i32, !llvm.ptr
      %x = llvm.load %buffer {tbaa = [#as_int]} : !llvm.ptr -> i32
      llvm.store %x, %middle : i32, !llvm.ptr
      %r = llvm.load %middle : !llvm.ptr -> i32
      llvm.return %r : i32";
    assert_returns(&with_fixtures(TYPES, body), "poison");
}

#[test]
fn an_access_is_kept_apart_only_from_all_of_its_scopes() {
    let body = "llvm.store %i1, %buffer {alias_scopes = [#a, #b]} : i32, !llvm.ptr
      %r = llvm.load %buffer {noalias_scopes = [$]} : !llvm.ptr -> i32 // here
      llvm.return %r : i32";
    assert_twins(
        &with_fixtures(SCOPES, body),
        ("#b, #a", Ub::Noalias),
        ("#a", "1"),
    );
}

#[test]
fn the_scopes_of_a_call_hold_for_its_callee() {
    let symbols = format!(
        "{SCOPES}
        llvm.func @set(%p: !llvm.ptr, %x: i32) {{ llvm.store %x, %p : i32, !llvm.ptr llvm.return }}"
    );
    let body = "llvm.store %i0, %buffer {alias_scopes = [#a]} : i32, !llvm.ptr
      llvm.call @set($, %i1) {noalias_scopes = [#a]} : (!llvm.ptr, i32) -> () // here
      llvm.return %i0 : i32";
    assert_twins(
        &with_fixtures(&symbols, body),
        ("%buffer", Ub::Noalias),
        ("%middle", "0"),
    );
}

/// Two iterations, with `%p` and `%q` the halves of `%buffer` and then the other way round.
fn swapping_loop(before: &str, body: &str, annotation: &str) -> String {
    let body = format!(
        "llvm.store %i1, %middle : i32, !llvm.ptr
        {before}
        llvm.br ^loop(%i0, %buffer, %middle : i32, !llvm.ptr, !llvm.ptr)
      ^loop(%i: i32, %p: !llvm.ptr, %q: !llvm.ptr):
        %more = llvm.icmp \"eq\" %i, %i0 : i32
        {body}
        llvm.cond_br %more, ^loop(%i1, %q, %p : i32, !llvm.ptr, !llvm.ptr), ^end {annotation}
      ^end:
        llvm.return %i0 : i32"
    );
    with_fixtures(SCOPES, &body)
}

const SCOPED_COPY: &str = "%x = llvm.load %q {alias_scopes = [#a]} : !llvm.ptr -> i32 // here
    llvm.store %x, %p {noalias_scopes = [#a]} : i32, !llvm.ptr";

#[test]
fn a_declaration_begins_its_scope_anew() {
    let declaration = "llvm.intr.experimental.noalias.scope.decl #a";
    let text = swapping_loop(declaration, &format!("$\n{SCOPED_COPY}"), "");
    assert_twins(&text, ("", Ub::Noalias), (declaration, "0"));
}

#[test]
fn an_undeclared_scope_begins_anew_after_a_guard() {
    let guarded = format!(
        "%apart = llvm.icmp \"ne\" %p, %q : !llvm.ptr
        $
      ^copy:
        {SCOPED_COPY}
        llvm.br ^next
      ^next:"
    );
    let text = swapping_loop("", &guarded, "");
    assert_twins(
        &text,
        ("llvm.br ^copy", Ub::Noalias),
        ("llvm.cond_br %apart, ^copy, ^next", "0"),
    );
}

#[test]
fn the_iterations_of_a_parallel_loop_do_not_depend_on_each_other() {
    let body = "llvm.store %i, %p {access_groups = [#group]} : i32, !llvm.ptr
      %x = llvm.load $ {access_groups = [#group]} : !llvm.ptr -> i32";
    let marked = body.replacen('\n', " // here\n", 1);
    let text = swapping_loop("", &marked, "{loop_annotation = #parallel}");
    assert_twins(&text, ("%q", Ub::Noalias), ("%p", "0"));
}

#[test]
fn invariant_memory_may_only_be_given_the_value_that_it_has() {
    let body = "llvm.store %i1, %buffer : i32, !llvm.ptr
      %r = llvm.load %buffer invariant : !llvm.ptr -> i32
      llvm.store %i0, %middle : i32, !llvm.ptr
      llvm.store $, %buffer : i32, !llvm.ptr // here
      llvm.return %r : i32";
    assert_twins(
        &with_fixtures("", body),
        ("%i0", Ub::ConstantWrite),
        ("%i1", "1"),
    );
}

#[test]
fn an_invariant_group_is_that_of_one_ssa_value() {
    let body = "llvm.store %i, $ invariant_group : i32, !llvm.ptr // here";
    let laundered = format!("%new = llvm.intr.launder.invariant.group %buffer : !llvm.ptr\n{body}");
    assert_twins(
        &swapping_loop("", &laundered, ""),
        ("%buffer", Ub::Attribute),
        ("%new", "0"),
    );
}

#[test]
fn a_narrow_integer_is_undef_unless_its_spare_bits_are_zero() {
    let body = "%byte = llvm.mlir.constant($ : i8) : i8
      llvm.store %byte, %buffer : i8, !llvm.ptr
      %nibble = llvm.load %buffer : !llvm.ptr -> i4
      %r = llvm.zext %nibble : i4 to i32
      llvm.return %r : i32";
    let text = with_fixtures("", body);
    assert_returns(&text.replace('$', "21"), "undef");
    assert_returns(&text.replace('$', "5"), "5");
}
