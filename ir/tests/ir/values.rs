//! The bits that literals stand for.

use mliri_ir::{AttrKind, ErrorKind};

use crate::{attribute, read, refusal, with_attribute};

#[test]
fn numbers() {
    for (text, bits) in [
        ("-1 : i8", 0xFF),
        ("255 : i8", 0xFF),
        ("-9223372036854775808", 1 << 63),
        ("18446744073709551615 : ui64", u64::MAX),
        ("-128 : si8", 0x80),
        ("-0 : ui8", 0),
        ("000000000000000000000000007 : i128", 7),
        ("0x000000000000000000000000 : i128", 0),
        ("true", 1),
        ("0.1 : f32", 0x3DCC_CCCD),
        ("-0.0 : f16", 0x8000),
        ("0x7FC00001 : f32", 0x7FC0_0001),
        ("1.0e400", 0x7FF0 << 48),
    ] {
        assert_eq!(attribute(text).as_u64(), Some(bits), "{text}");
    }
    for text in [
        "-129 : i8",
        "128 : si8",
        "-1 : ui8",
        "18446744073709551616",
        "-18446744073709551617 : i65",
        "0x10000 : f16",
        "1.0 : i32",
        "1 2",
    ] {
        assert_eq!(
            refusal(&with_attribute(text)).kind,
            ErrorKind::Invalid,
            "{text}"
        );
    }
}

#[test]
fn elements() {
    for (text, bytes, splat) in [
        (
            "dense<[1, -1]> : vector<2xi12>",
            &[1, 0, 0xFF, 0x0F][..],
            false,
        ),
        ("dense<[3, 3]> : vector<2xi8>", &[3], true),
        (r#"dense<"0x05"> : vector<3xi1>"#, &[1, 0, 1], false),
        (r#"dense<"0xFF"> : vector<30xi1>"#, &[1], true),
        (r#"dense<"0x09aF"> : vector<2xi8>"#, &[0x09, 0xAF], false),
        ("dense<[1, // >\n 2]> : vector<2xi8>", &[1, 2], false),
        (
            "dense<[(1, 2), (3, 4)]> : tensor<2xcomplex<i8>>",
            &[1, 2, 3, 4],
            false,
        ),
        (
            "sparse<[[1, 0]], [9]> : tensor<2x2xi8>",
            &[0, 0, 9, 0],
            false,
        ),
    ] {
        let attr = attribute(text);
        let AttrKind::Dense(dense) = attr.kind() else {
            panic!("{text} is not dense");
        };
        assert_eq!((&*dense.bytes, dense.splat), (bytes, splat), "{text}");
    }
}

#[test]
fn spellings_that_start_alike_are_told_apart() {
    let fields = "i8, ".repeat(100);
    let long = |last: &str| format!("{{a = !llvm.struct<({fields}{last})>}}");
    let short = |last: &str| format!(r#"{{a = "}}", b = tensor<1xi8, ">{last}">}}"#);
    for spell in [&long as &dyn Fn(&str) -> String, &short] {
        let list = attribute(&format!(
            "[{}]",
            ["i16", "i32", "i16"].map(spell).join(", ")
        ));
        let [first, other, again] = list.as_array().unwrap() else {
            panic!("{list}")
        };
        assert!(first != other && first == again, "{list}");
    }
}

#[test]
fn a_resource_loses_its_alignment() {
    let module = read(r#"{-# dialect_resources: {builtin: {r: "0x04000000AB"}} #-}"#);
    assert_eq!(**module.resource("r").unwrap(), [0xAB]);
}
