//! Numbers as MLIR's runner prints them.

use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use crate::float_text::Style;

/// How a number is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Signed,
    Unsigned,
    /// The byte itself, as a C++ stream writes an `int8_t`.
    Character,
    /// As `%g`.
    Float(Format),
}

impl Scalar {
    /// Appends the number, or the word `poison` or `undef` with a warning.
    pub fn write(self, cx: &mut OpContext<'_>, number: &Number, text: &mut Vec<u8>) -> Result<()> {
        let digits = match self {
            Self::Signed => number
                .to_bigint()
                .map(|value| value.to_string().into_bytes()),
            Self::Unsigned => number
                .to_biguint()
                .map(|value| value.to_string().into_bytes()),
            Self::Character => number.to_u64().map(|byte| vec![byte as u8]),
            Self::Float(format) => Style::GENERAL
                .signed(format, number)
                .map(String::into_bytes),
        };
        match digits {
            Some(digits) => text.extend(digits),
            None => text.extend(undefined_text(cx, &number.clone().into())?.bytes()),
        }
        Ok(())
    }

    /// Writes the number to standard output.
    pub fn print(self, cx: &mut OpContext<'_>, number: &Number) -> Result<()> {
        let mut text = Vec::new();
        self.write(cx, number, &mut text)?;
        cx.print(&text);
        Ok(())
    }
}

/// Warns that a number or pointer that is not defined is printed, and gives the word to print for
/// it.
pub fn undefined_text(cx: &mut OpContext<'_>, value: &Value) -> Result<&'static str> {
    if let Err(stop) = value.require_defined("the printed value") {
        cx.warn(stop)?;
    }
    let poison = match value {
        Value::Pointer(pointer) => pointer.as_poison(),
        _ => value.number()?.as_poison(),
    };
    Ok(if poison.is_some() { "poison" } else { "undef" })
}
