//! Users' text on a terminal.

/// Text from the input, made unable to command a terminal.
pub fn printable(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() && character != '\n',
        "\u{FFFD}",
    )
}
