//! What releases after MLIR 22 print.

use mliri_ir::{ErrorKind, print};

use crate::{assert_same, in_function, read, refusal};

pub const CUSTOM: &str = include_str!("newer/custom.mlir");
const GENERIC: &str = include_str!("newer/generic.mlir");

#[test]
fn both_forms_give_one_module_that_can_run() {
    let blackwell = (
        include_str!("newer/blackwell-custom.mlir"),
        include_str!("newer/blackwell-generic.mlir"),
    );
    for (custom, generic) in [(CUSTOM, GENERIC), blackwell] {
        assert_same(custom, generic);
        assert_same(custom, &print(&read(custom)));
        for text in [custom, generic] {
            assert_eq!(read(text).ops().find_map(|op| op.unknown_property()), None);
        }
    }
}

#[test]
fn an_attribute_is_the_same_in_every_spelling() {
    let load =
        |attributes: &str| in_function(&format!("llvm.load %p {attributes} : !llvm.ptr -> i32"));
    for attributes in [
        "<alignment = 8, nontemporal>",
        "<{alignment = 8, nontemporal}>",
        "alignment = 8 nontemporal",
        ", alignment(8) <nontemporal>",
        "nontemporal, alignment 8",
    ] {
        assert_same(&load(attributes), &load("{alignment = 8, nontemporal}"));
    }
    let twice = refusal(&load("alignment = 8 {alignment = 4}"));
    assert!(twice.message.contains("duplicate"), "{twice}");
}

#[test]
fn a_property_with_no_known_meaning_keeps_only_its_op_from_running() {
    for (op, property) in [
        (
            "llvm.load %p <speculative = always(2)> : !llvm.ptr -> i32",
            Some("speculative"),
        ),
        (
            "nvvm.mbarrier.init %p, %i layout = 1 : !llvm.ptr, i32",
            Some("layout"),
        ),
        (
            "nvvm.mbarrier.init %p, %i layout = 0 : !llvm.ptr, i32",
            None,
        ),
    ] {
        let module = read(&in_function(op));
        assert_eq!(module.ops().find_map(|op| op.unknown_property()), property);
        assert_eq!(module.unreadable_ops().count(), 0);
    }
}

#[test]
fn a_misfit_is_invalid_only_in_a_dialect_that_seldom_changes() {
    let module = read(&in_function(
        r#""nvvm.nanosleep"(%i, %i) : (i32, i32) -> ()"#,
    ));
    let reason = module.unreadable_ops().find_map(|op| op.why_unreadable());
    assert!(reason.unwrap().contains("needs 1 operands"));
    let error = refusal(&in_function(r#""llvm.freeze"(%i, %i) : (i32, i32) -> i32"#));
    assert_eq!(error.kind, ErrorKind::Invalid);
}
