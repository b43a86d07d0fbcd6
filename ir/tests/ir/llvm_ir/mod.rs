//! The reader of LLVM IR.

use mliri_ir::{ErrorKind, Module, Op, is_llvm_ir, parse};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::{assert_near_misses, mutations, read, refusal};

const SAMPLE: &str = include_str!("sample.ll");

/// The op whose text contains these words, and which is no function.
#[track_caller]
fn op_with<'m>(module: &'m Module, words: &str) -> Op<'m> {
    let has_words = |op: &Op<'_>| module.source()[op.span()].contains(words);
    let ops = module.ops().filter(has_words);
    ops.min_by_key(|op| op.span().len()).unwrap()
}

#[track_caller]
fn assert_attribute(module: &Module, words: &str, name: &str, expected: &str) {
    let attribute = op_with(module, words).attr(name).map(ToString::to_string);
    let attribute = attribute.unwrap_or_else(|| panic!("`{words}` lacks `{name}`"));
    assert!(attribute.contains(expected), "{words}: {attribute}");
}

#[test]
fn the_two_languages_are_told_apart_by_their_start() {
    for text in [
        "; x",
        "@g = global i8 0",
        "%t = type {}",
        "!0 = !{}",
        "module asm \"\"",
    ] {
        assert!(is_llvm_ir(text), "{text}");
    }
    for text in [
        "",
        "// x",
        "%t = arith.constant 0",
        "!t = !llvm.ptr",
        "module {}",
        "target.op",
    ] {
        assert!(!is_llvm_ir(text), "{text}");
    }
}

#[test]
fn flags_attributes_and_metadata_are_kept() {
    let module = read(SAMPLE);
    assert_eq!(module.ops().find_map(Op::unknown_property), None);
    for (words, name, expected) in [
        ("add nuw nsw", "overflowFlags", "3"),
        ("lshr exact", "isExact", ""),
        ("or disjoint", "isDisjoint", ""),
        ("icmp samesign", "llvm.samesign", ""),
        ("zext nneg", "nonNeg", ""),
        ("fpext ninf", "fastmathFlags", "ninf"),
        ("phi nnan", "fastmathFlags", "nnan"),
        ("inbounds nuw", "noWrapFlags", "7"),
        ("@llvm.ctpop", "res_attrs", "llvm.ranges"),
        ("!noundef", "res_attrs", "llvm.noundef"),
        ("!noundef", "noalias_scopes", "\"scope\""),
        ("store volatile", "tbaa", "#llvm.tbaa_root<id = \"root\">"),
        ("switch", "loop_annotation", "parallelAccesses"),
        ("@llvm.memcpy", "arg_attrs", "llvm.align = 8"),
        ("= atomicrmw", "syncscope", "singlethread"),
    ] {
        assert_attribute(&module, words, name, expected);
    }
    let function = module.root().resolve(&["memory".into()]).unwrap();
    for (name, expected) in [
        ("arg_attrs", "llvm.initializes = array<i64: 0, 4>"),
        ("arg_attrs", "<other = [address], ret = [provenance]>"),
        ("memory_effects", "other = read, argMem = readwrite"),
        ("passthrough", "mustprogress"),
    ] {
        let attribute = function.attr(name).unwrap().to_string();
        assert!(attribute.contains(expected), "{attribute}");
    }
}

#[test]
fn ops_and_values_have_the_lines_and_names_of_the_file() {
    let module = read("define i8 @f(i8 %x) {\n  %\"a b\" = add i8 %x, 1\n  ret i8 %\"a b\"\n}");
    let add = op_with(&module, "add");
    assert_eq!(add.position().line, 2);
    assert_eq!(add.result(0).name(), "%\"a b\"");
    assert_eq!(add.operand(0).name(), "%x");
}

#[test]
fn debug_information_gives_the_place_in_the_source() {
    let module = read(
        "define void @f() {
           #dbg_value(i8 0, !1, !DIExpression(), !0)
           ret void, !dbg !0
         }
         !0 = !DILocation(line: 7, column: 3, scope: !1)
         !1 = distinct !DISubprogram(name: \"f, g\", flags: DIFlagA | DIFlagB, file: !2)
         !2 = !DIFile(filename: \"a.c\", directory: \"/src\")",
    );
    let location = op_with(&module, "ret").location().unwrap().to_string();
    assert!(location.contains("\"/src/a.c\":7:3"), "{location}");
}

#[test]
fn what_cannot_be_honoured_is_an_unknown_property() {
    for (instruction, cause) in [
        ("call void %p(), !mmra !{}", "!mmra"),
        (
            "store i8 0, ptr %p, !from_a_later_release !{}",
            "!from_a_later_release",
        ),
        ("call void %p() later(1)", "later"),
        ("call cc 99 void %p()", "cc 99"),
        ("store ppc_fp128 0xM0, ptr %p", "ppc_fp128"),
    ] {
        let module = read(&format!(
            "define void @f(ptr %p) {{\n{instruction}\nret void\n}}"
        ));
        assert_eq!(module.ops().find_map(Op::unknown_property), Some(cause));
    }
}

#[test]
fn unknown_syntax_spoils_only_its_function() {
    let module = read(
        "define i8 @later(i8 %x) {
           %y = add i8 %x, 1
           %z = frobnicate i8 %y
           ret i8 %z
         }
         define i8 @known(i8 %x) {
           %y = add i8 %x, 1
           ret i8 %y
         }",
    );
    let stand_ins: Vec<_> = module.unreadable_ops().collect();
    assert_eq!(stand_ins.len(), 1);
    assert_eq!(stand_ins[0].position().line, 3);
    assert_eq!(stand_ins[0].parent().unwrap().symbol_name(), Some("later"));
    assert_eq!(op_with(&module, "add").position().line, 7);
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    assert_near_misses(
        SAMPLE,
        &[
            ("i8 %sum, 1", "i8 %total, 1", "undefined value '%total'"),
            ("i8 %sum, 1", "i16 %sum, 1", "has type i16 here"),
            ("%half = lshr", "%sum = lshr", "defined this name already"),
            ("label %done", "label %finished", "undefined block"),
            ("[ 0, %entry ], ", "", "lacks a value for a predecessor"),
            ("ret ptr @inline", "ret ptr @missing", "undefined symbol"),
            ("!tbaa !1", "!tbaa !99", "undefined metadata"),
            ("[4 x i8] c", "[5 x i8] c", "no constant of type"),
            ("  br label %loop\n", "", "a terminator"),
            ("ret void\n}", "ret void\n", "never closed"),
            (
                "zext nneg i8 %a",
                "zext nneg i8 %fixed",
                "does not dominate",
            ),
        ],
    );
}

#[test]
fn comments_may_hold_anything() {
    let module = read("define void @f() { ; \" }\n /* \" } ; */ ret void ; {\n}");
    assert_eq!(op_with(&module, "ret").name(), "llvm.return");
}

#[test]
fn deep_nesting_is_read_up_to_a_limit() {
    let nested = |depth| {
        let ty = "[1 x ".repeat(depth) + "i8" + &"]".repeat(depth);
        format!("@g = external global {ty}")
    };
    read(&nested(1000));
    assert_eq!(refusal(&nested(100_000)).kind, ErrorKind::Limit);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_a_place(kind in 0..7u8, place: Index, other: Index) {
        let text = mutations::mutate(SAMPLE, kind, place, other);
        if let Err(error) = parse(text.clone()) {
            let quoted = error.span.clone().and_then(|span| text.get(span));
            prop_assert!(quoted.is_some(), "{error}");
        }
    }
}
