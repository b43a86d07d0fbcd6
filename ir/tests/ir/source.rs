//! Files as they are saved, and places in them.

use mliri_ir::{Position, decode, parse};

use crate::read;

const TEXT: &str = "module {} // é😀\n";

fn refusal(bytes: &[u8]) -> String {
    parse(decode(bytes)).map(drop).unwrap_err().to_string()
}

fn utf16(text: &str, unit_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit_bytes).collect()
}

#[test]
fn every_encoding_gives_the_same_text() {
    let marked = format!("\u{FEFF}{TEXT}");
    assert_eq!(decode(TEXT.as_bytes()), TEXT);
    assert_eq!(decode(marked.as_bytes()), TEXT);
    assert_eq!(decode(&utf16(&marked, u16::to_le_bytes)), TEXT);
    assert_eq!(decode(&utf16(&marked, u16::to_be_bytes)), TEXT);
}

#[test]
fn a_comment_may_be_in_any_encoding() {
    let module = read(&decode(b"// caf\xE9\nmodule @kept {} // \"\xE9\xFF"));
    assert_eq!(module.root().symbol_name(), Some("kept"));
}

#[test]
fn a_string_that_is_not_utf8_is_refused_at_the_byte() {
    let files: [&[u8]; 4] = [
        b"module attributes {a.b =\n  \"caf\xE9\"} {}",
        b"module\n @\"caf\xE9\" {}",
        b"module attributes {a.b = #a.b<\n  \"caf\xE9\">} {}",
        b"module {} loc(\n  \"\\ta\xE9\")",
    ];
    for file in files {
        let message = refusal(file);
        assert!(
            message.starts_with("2:7: this string has a byte that is not UTF-8"),
            "{message}"
        );
    }
}

#[test]
fn what_is_not_mlir_text_is_named() {
    let utf32: Vec<u8> = "\u{FEFF}module {}"
        .chars()
        .flat_map(|character| u32::from(character).to_le_bytes())
        .collect();
    assert!(refusal(b"ML\xEFR\x0D").contains("MLIR bytecode"));
    assert!(refusal(b"BC\xC0\xDE5").contains("llvm-dis"));
    assert!(refusal(b"\xDE\xC0\x17\x0B\0\0").contains("llvm-dis"));
    assert!(refusal(&utf16(TEXT, u16::to_le_bytes)).contains("no byte order mark"));
    assert!(refusal(&utf16(TEXT, u16::to_be_bytes)).contains("no byte order mark"));
    assert!(refusal(&utf32).contains("UTF-32"));
}

#[test]
fn every_offset_has_its_line_and_column() {
    let text = "\n// é\r\n\nmodule {\n}";
    let module = read(text);
    let mut expected = Position { line: 1, column: 1 };
    for (offset, byte) in text.bytes().enumerate() {
        assert_eq!(module.position(offset), expected);
        assert_eq!(Position::of(text, offset), expected);
        expected.column += 1;
        if byte == b'\n' {
            expected.line += 1;
            expected.column = 1;
        }
    }
    assert_eq!(module.position(usize::MAX), expected);
}
