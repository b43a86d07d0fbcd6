//! Syntax that we do not know spoils only the function or symbol that has it.

use mliri_ir::{ErrorKind, Module, first_difference};

use crate::{read, refusal};

/// `body` on line 3, in a function between two others.
fn between_functions(body: &str) -> String {
    format!(
        "func.func @before(%a: i32) -> i32 {{ return %a : i32 }}
        func.func @middle(%a: i32, %c: i1) -> i32 {{
          {body}
          return %a : i32
        }}
        func.func @after(%a: i32, %c: i1) -> i32 {{
          %r = call @middle(%a, %c) : (i32, i1) -> i32
          return %r : i32
        }}"
    )
}

/// The symbol that the only unreadable op spoils, its line, and the reason.
#[track_caller]
fn only_unreadable(module: &Module) -> (&str, u32, &str) {
    let ops: Vec<_> = module.unreadable_ops().collect();
    let [op] = ops[..] else {
        panic!("{} ops are unreadable", ops.len());
    };
    let symbol = op.symbol_name().or_else(|| op.parent()?.symbol_name());
    let reason = op.why_unreadable().unwrap();
    (symbol.unwrap(), op.position().line, reason)
}

#[test]
fn unknown_syntax_spoils_only_its_function() {
    for (body, cause) in [
        ("%r = acme.twice %a : i32", "unknown op 'acme.twice'"),
        (
            "scf.if %c { %b = arith.addi %a, %a : i32 loc(#none) acme.if %b > \"}\" { } }",
            "'acme.if'",
        ),
        ("%r = arith.addi saturate %a, %a : i32", "found 'saturate'"),
        ("%r = arith.addi %a, %a wrap<never> : i32", "found 'wrap'"),
        ("%r = arith.addi %a, %a : i32 twice", "found 'twice'"),
        (
            "%r = builtin.unrealized_conversion_cast to !acme.float %s = math.exp %r : !acme.float",
            "!acme.float",
        ),
    ] {
        let module = read(&between_functions(body));
        let (symbol, line, reason) = only_unreadable(&module);
        assert_eq!((symbol, line), ("middle", 3));
        assert!(reason.contains(cause), "{reason}");
        assert_eq!(module.op_count(), 8, "{body}");
    }
}

#[test]
fn a_function_in_generic_form_keeps_its_arguments() {
    let module = read(
        r#""func.func"() <{sym_name = "f", function_type = (i32) -> ()}> ({
        ^bb0(%a: i32):
          acme.drop %a
        }) : () -> ()"#,
    );
    let body = module.unreadable_ops().next().unwrap().block().unwrap();
    assert_eq!(body.argument(0).name(), "%a");
}

#[test]
fn a_symbol_of_an_unknown_dialect_is_skipped_alone() {
    let module = read(
        "acme.global private mutable @counter : i32 = {
          acme.start 1
        }
        func.func @main() { return }",
    );
    assert_eq!(only_unreadable(&module).0, "counter");
    assert_eq!(module.op_count(), 4);
}

#[test]
fn a_mistake_is_still_invalid() {
    for body in [
        "%r = arith.addi %a %a : i32",
        "%r = arith.addi %a, %a i32",
        "%r = arith.cmpi less, %a, %a : i32",
        "%r = arith.addi %a, %a : int",
        r#"%r = "arith.addi"(%a, %a) twice : (i32, i32) -> i32"#,
        "acme.if {",
    ] {
        let error = refusal(&between_functions(body));
        assert_eq!(error.kind, ErrorKind::Invalid, "{body}: {error}");
    }
    let later_mistake = between_functions("acme.nothing").replace("return %r", "return %s");
    assert_eq!(refusal(&later_mistake).kind, ErrorKind::Invalid);
}

#[test]
fn unreadable_text_is_never_the_same_as_other_text() {
    let [one, other] = ["acme.add 1", "acme.add 2"].map(|body| read(&between_functions(body)));
    assert!(first_difference(&one, &other).is_some());
}
