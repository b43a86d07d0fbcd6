//! Where the IR that a compiler printed ends, in a text that goes on with something else.

/// The IR at the start of a text: aliases, one op, more aliases, and resources.
pub(super) struct Extent {
    /// The offset of the op's first line.
    pub op_start: usize,
    pub end: usize,
    /// Whether the op and the resources end before the text does.
    pub is_complete: bool,
}

impl Extent {
    pub fn of(text: &str) -> Self {
        let mut op_start = 0;
        loop {
            op_start = text.len() - text[op_start..].trim_start().len();
            if !is_alias(&text[op_start..]) {
                break;
            }
            op_start += length_of_alias(&text[op_start..]);
        }
        let cut_short = Self {
            op_start,
            end: text.len(),
            is_complete: false,
        };
        let Some(length) = length_of_item(&text[op_start..]) else {
            return cut_short;
        };
        let mut end = op_start + length;
        while is_alias(&text[end..]) {
            end += length_of_alias(&text[end..]);
        }
        if text[end..].trim_start().starts_with("{-#") {
            const CLOSING: &str = "\n#-}";
            let Some(closing) = text[end..].find(CLOSING) else {
                return cut_short;
            };
            end += closing + CLOSING.len();
        }
        Self {
            op_start,
            end,
            is_complete: true,
        }
    }
}

/// Whether the text starts with `#name = ` or `!name = `.
fn is_alias(text: &str) -> bool {
    let is_end_of_name = |next: char| next.is_whitespace();
    text.starts_with(['#', '!'])
        && text
            .find(is_end_of_name)
            .is_some_and(|end| text[end..].starts_with(" = "))
}

/// Angle brackets cannot be counted, since `->` and `>=` have them too. Lines that only they hold
/// together are known by their indentation.
fn length_of_alias(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += length_of_item(&text[length..]).unwrap_or(text.len() - length);
        if !text[length..].starts_with([' ', '\t', '>']) {
            return length;
        }
    }
}

/// The length up to the end of the first line at which no bracket is open, if there is one.
fn length_of_item(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        depth += opened_brackets(line);
        length += line.len();
        if depth <= 0 {
            return line.ends_with(['\n', '}', ')']).then_some(length);
        }
    }
    None
}

/// How many more brackets the line opens than it closes, outside strings and comments.
fn opened_brackets(line: &str) -> i64 {
    let mut opened = 0;
    let mut is_in_string = false;
    let mut bytes = line.bytes().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' if is_in_string => _ = bytes.next(),
            _ if is_in_string => {}
            b'(' | b'[' | b'{' => opened += 1,
            b')' | b']' | b'}' => opened -= 1,
            b'/' if bytes.peek() == Some(&b'/') => break,
            _ => {}
        }
    }
    opened
}

/// Whether a module op starts the text.
pub(super) fn is_module(text: &str) -> bool {
    ["module ", "builtin.module ", "\"builtin.module\""]
        .iter()
        .any(|name| text.starts_with(name))
}

/// The last module that starts a line of the text, with its aliases.
pub(crate) fn last_module(mut text: &str) -> Option<&str> {
    let mut last = None;
    while let Some(line) = text.split_inclusive('\n').next() {
        let mut skipped = line.len();
        if is_alias(line) || is_module(line) {
            let extent = Extent::of(text);
            if is_module(&text[extent.op_start..]) {
                last = Some(text[..extent.end].trim());
            }
            skipped = extent.end;
        }
        text = &text[skipped..];
    }
    last
}
