//! From the bytes of a file to its text.

use crate::error::Error;
use crate::module::Position;

/// The size in bytes of the largest file that is read.
pub const MAX_SOURCE_BYTES: u64 = 2 << 30;

/// Decodes UTF-8, or UTF-16 of either byte order, and drops a byte order mark.
pub fn decode(mut bytes: Vec<u8>) -> Result<String, Error> {
    match bytes[..] {
        [b'M', b'L', 0xEF, b'R', ..] => Err(Error::invalid(
            "this is MLIR bytecode, not text; convert it with `mlir-opt FILE -o FILE.mlir`",
        )),
        [b'B', b'C', 0xC0, 0xDE, ..] | [0xDE, 0xC0, 0x17, 0x0B, ..] => Err(Error::invalid(
            "this is LLVM bitcode, not MLIR; convert it with `mlir-translate --import-llvm FILE -o FILE.mlir`",
        )),
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Err(Error::invalid("the file is UTF-32; save it as UTF-8"))
        }
        [0xFF, 0xFE, ..] => utf16(&bytes[2..], u16::from_le_bytes),
        [0xFE, 0xFF, ..] => utf16(&bytes[2..], u16::from_be_bytes),
        // MLIR starts with ASCII, so these zeros give away UTF-16 that has no mark.
        [1..=255, 0, 1..=255, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0, 1..=255, 0, 1..=255, ..] => utf16(&bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, ..] => {
            bytes.drain(..3);
            utf8(bytes)
        }
        _ => utf8(bytes),
    }
}

fn utf8(bytes: Vec<u8>) -> Result<String, Error> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_text(&String::from_utf8_lossy(valid), "UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().map(|&pair| unit(pair))) {
        text.push(character.map_err(|_| not_text(&text, "UTF-16"))?);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(not_text(&text, "UTF-16"))
    }
}

/// The fault comes right after `valid`.
fn not_text(valid: &str, encoding: &str) -> Error {
    let mut error = Error::invalid(format!(
        "the file is not valid {encoding} text; save it as UTF-8"
    ));
    error.position = Some(Position::of(valid, valid.len()));
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "module {} // é😀\n";

    fn message(bytes: &[u8]) -> String {
        decode(bytes.to_vec()).unwrap_err().to_string()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        for text in [TEXT.to_owned(), format!("\u{FEFF}{TEXT}")] {
            let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.into_bytes(), little, big] {
                assert_eq!(decode(bytes).unwrap(), TEXT);
            }
        }
    }

    #[test]
    fn broken_text_is_located() {
        assert!(message(b"\n// caf\xE9\n").starts_with("2:7: the file is not valid UTF-8"));
        assert!(message(b"\xFF\xFEa\0b").starts_with("1:2: the file is not valid UTF-16"));
        assert!(message(b"\xFF\xFEa\0\0\xD8a\0").starts_with("1:2: the file is not valid UTF-16"));
    }

    #[test]
    fn binary_formats_name_their_converter() {
        assert!(message(b"ML\xEFR\x0D").contains("mlir-opt"));
        assert!(message(b"BC\xC0\xDE5").contains("--import-llvm"));
    }
}
