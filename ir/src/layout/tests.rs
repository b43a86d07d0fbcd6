//! The expected figures are those of LLVM 22's `DataLayout`.

use super::*;
use crate::Error;
use crate::{ErrorKind, parse};

/// The layout that the module attributes give, and the type.
fn load(attributes: &str, ty: &str) -> Result<(DataLayout, Type), Error> {
    let module = parse(format!(
        "module attributes {{{attributes} test.ty = {ty}}} {{}}"
    ))
    .unwrap();
    let ty = module
        .root()
        .attr("test.ty")
        .unwrap()
        .as_type()
        .unwrap()
        .clone();
    Ok((DataLayout::of(&module, 2)?, ty))
}

fn figures(attributes: &str, ty: &str) -> Option<[u64; 3]> {
    let (layout, ty) = load(attributes, ty).unwrap();
    layout.layout(&ty).map(
        |Layout {
             size,
             stride,
             align,
         }| [size, stride, align],
    )
}

#[test]
fn the_default_target_is_x86_64() {
    for (ty, expected) in [
        ("i1", [1, 1, 1]),
        ("i24", [3, 4, 4]),
        ("i33", [5, 8, 8]),
        ("i65", [9, 16, 16]),
        ("i257", [33, 48, 16]),
        ("index", [8, 8, 8]),
        ("f6E2M3FN", [1, 1, 1]),
        ("bf16", [2, 2, 2]),
        ("f80", [10, 16, 16]),
        ("complex<f32>", [8, 8, 4]),
        ("!llvm.ptr<3>", [8, 8, 8]),
        ("!llvm.ptr<270>", [4, 4, 4]),
        ("vector<f64>", [8, 8, 8]),
        ("vector<17xi1>", [3, 4, 4]),
        ("vector<3xf32>", [12, 16, 16]),
        ("vector<2xf80>", [20, 32, 32]),
        ("vector<5x3xf32>", [80, 80, 16]),
        ("vector<[4]xi32>", [32, 32, 16]),
        ("vector<[3]x[4]xi32>", [192, 192, 16]),
        ("!llvm.array<3 x i24>", [12, 12, 4]),
        ("!llvm.struct<()>", [0, 0, 1]),
        ("!llvm.struct<(i8, i64, i8)>", [24, 24, 8]),
        ("!llvm.struct<packed (i8, i24, i8)>", [6, 6, 1]),
        (
            "!llvm.array<4294967295 x array<4294967295 x i64>>",
            [u64::MAX, u64::MAX, 8],
        ),
    ] {
        assert_eq!(figures("", ty), Some(expected), "{ty}");
    }
    for ty in [
        "!llvm.struct<\"s\", opaque>",
        "!llvm.struct<(struct<\"s\", opaque>)>",
        "tensor<2xi8>",
        "!acme.thing",
    ] {
        assert_eq!(figures("", ty), None, "{ty}");
    }
}

#[test]
fn every_spelling_of_a_target_gives_the_same_layout() {
    for attributes in [
        r#"llvm.data_layout = "e-m:e-p:32:32-p7:160:256:256:32-f64:32:64-n8:16:32-S128","#,
        "dlti.dl_spec = #dlti.dl_spec<!llvm.ptr = dense<32> : vector<4xi64>,
            f64 = dense<[32, 64]> : vector<2xi64>,
            !llvm.ptr<7> = dense<[160, 256, 256, 32]> : vector<4xi64>,
            \"dlti.endianness\" = \"little\">,",
        "dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<!llvm.ptr, dense<32> : vector<3xi64>>,
            #dlti.dl_entry<f64, dense<32> : vector<2xi32>>,
            #dlti.dl_entry<!llvm.ptr<7>, dense<[160, 256, 256, 32]> : vector<4xi64>>>,",
    ] {
        let spelling = "!llvm.struct<(i8, ptr, i8, f64, i8, i128, ptr<7>)>";
        let (layout, ty) = load(attributes, spelling).unwrap();
        assert_eq!(
            layout.field_offsets(&ty).unwrap()[..],
            [0, 4, 8, 12, 20, 24, 64]
        );
        assert_eq!(layout.pointer_width(1), 32);
        assert_eq!(layout.pointer_width(7), 160);
        assert_eq!(layout.index_width(7), 32);
    }
}

#[test]
fn a_string_can_align_vectors_and_aggregates() {
    let attributes = r#"llvm.data_layout = "v128:64:128-a:32","#;
    assert_eq!(figures(attributes, "vector<4xf32>"), Some([16, 16, 8]));
    assert_eq!(figures(attributes, "!llvm.struct<(i8)>"), Some([1, 4, 4]));
}

#[test]
fn targets_that_we_cannot_run_are_refused() {
    for (attributes, kind) in [
        (r#"llvm.data_layout = "p:16:16","#, ErrorKind::Unsupported),
        (
            "dlti.dl_spec = #dlti.dl_spec<index = 128 : i32>,",
            ErrorKind::Unsupported,
        ),
        (r#"llvm.data_layout = "i64:0","#, ErrorKind::Invalid),
        (r#"llvm.data_layout = "p:32:32:32:64","#, ErrorKind::Invalid),
        (r#"llvm.data_layout = "e--","#, ErrorKind::Invalid),
    ] {
        assert_eq!(
            load(attributes, "i8").err().map(|error| error.kind),
            Some(kind),
            "{attributes}"
        );
    }
}

#[test]
fn a_shared_struct_is_laid_out_once() {
    let (layout, byte) = load("", "i8").unwrap();
    let double = |half: Type, _| {
        Type::new(TypeKind::Struct(crate::StructType {
            name: None,
            fields: Some(vec![half; 2]),
            packed: false,
        }))
    };
    assert_eq!(
        layout.layout(&(0..50).fold(byte, double)).unwrap().size,
        1 << 50
    );
}
