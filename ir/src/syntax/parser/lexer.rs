//! Tokens. What one is depends on who asks (`0x4xf32`), so each is read on demand.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr2, memchr3};

use super::{Parsed, Parser};
use crate::error::Error;
use crate::uniqued::Name;

// The classes of a byte, as bits. A `SUFFIX` byte may follow a sigil such as `%` or `#`.
const WORD_START: u8 = 1;
const WORD: u8 = 2;
const SUFFIX: u8 = 4;
const SPACE: u8 = 8;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => WORD_START | WORD | SUFFIX,
            b'0'..=b'9' | b'$' | b'.' => WORD | SUFFIX,
            b'-' => SUFFIX,
            b' ' | b'\t' | b'\n' | b'\r' | 0 => SPACE,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

fn is(class: u8, byte: u8) -> bool {
    CLASSES[byte as usize] & class != 0
}

/// Opens the metadata at the end of a file, so it is never a `{`.
pub(super) const METADATA: &str = "{-#";

/// What stands between the quotes of a string literal.
pub(super) struct RawString<'s> {
    pub text: &'s str,
    has_escape: bool,
}

/// A place to come back to.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    at: usize,
    end: usize,
}

impl<'s> Parser<'s> {
    /// The offset of the next token.
    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn mark(&self) -> Mark {
        Mark {
            at: self.at,
            end: self.end,
        }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.at = mark.at;
        self.end = mark.end;
    }

    /// The bytes from `start` to the end of the previous token.
    pub fn span_from(&self, start: usize) -> Range<usize> {
        start..self.end.max(start)
    }

    /// Reads from `text` for a while.
    pub fn reading<T>(
        &mut self,
        text: &'s str,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.text, text);
        let mark = self.mark();
        self.at = 0;
        self.advance(0);
        let result = read(self).and_then(|item| self.expect_end().map(|()| item));
        self.text = outer;
        self.rewind(mark);
        result
    }

    /// The byte at `offset`, or 0 past the end.
    #[inline]
    pub(super) fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    /// The end of the run of bytes that satisfy `wanted`, from `start`.
    #[inline]
    pub(super) fn run(&self, start: usize, wanted: impl Fn(u8) -> bool) -> usize {
        let rest = self.text.as_bytes().get(start..).unwrap_or_default();
        start
            + rest
                .iter()
                .position(|&byte| !wanted(byte))
                .unwrap_or(rest.len())
    }

    #[inline]
    pub(super) fn spaces_end(&self, start: usize) -> usize {
        self.run(start, |byte| is(SPACE, byte))
    }

    /// The end of the longest name that can follow a sigil.
    #[inline]
    pub(super) fn name_end(&self, start: usize) -> usize {
        self.run(start, |byte| is(SUFFIX, byte))
    }

    /// Takes `len` bytes as a token, and skips the spaces and comments after it.
    #[inline]
    pub(super) fn advance(&mut self, len: usize) {
        self.end = self.at + len;
        self.at = self.spaces_end(self.end);
        if self.peek() == b'/' {
            self.skip_comments();
        }
    }

    #[cold]
    fn skip_comments(&mut self) {
        while self.peek() == b'/' && self.byte(self.at + 1) == b'/' {
            let line = memchr2(b'\n', b'\r', &self.text.as_bytes()[self.at..]);
            self.at = line.map_or(self.text.len(), |len| self.spaces_end(self.at + len));
        }
    }

    #[inline]
    pub(super) fn take_until(&mut self, end: usize) -> &'s str {
        let token = &self.text[self.at..end];
        self.advance(token.len());
        token
    }

    /// Whether the next token is this punctuation or keyword.
    #[inline(always)]
    pub fn sees(&self, token: &str) -> bool {
        let token = token.as_bytes();
        if self.peek() != token[0] {
            return false;
        }
        let after = self.at + token.len();
        match token {
            b"{" => !self.text[self.at..].starts_with(METADATA),
            b"-" => self.byte(after) != b'>',
            [first] if !is(WORD_START, *first) => true,
            _ => {
                (self.at + 1..)
                    .zip(&token[1..])
                    .all(|(offset, &byte)| self.byte(offset) == byte)
                    && !(is(WORD_START, token[0]) && is(WORD, self.byte(after)))
            }
        }
    }

    /// Takes the next token if it is this punctuation or keyword.
    #[inline(always)]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected_token(token))
        }
    }

    #[cold]
    fn expected_token(&self, token: &str) -> Box<Error> {
        self.expected_unless_keyword(format_args!("'{token}'"))
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    pub(super) fn expect_end(&self) -> Parsed<()> {
        if self.at_end() {
            Ok(())
        } else {
            Err(self.expected("the end of the input"))
        }
    }

    /// The next token if it is a bare identifier, and otherwise "".
    #[inline]
    pub fn peek_word(&self) -> &'s str {
        if is(WORD_START, self.peek()) {
            &self.text[self.at..self.run(self.at + 1, |byte| is(WORD, byte))]
        } else {
            ""
        }
    }

    /// The first byte of the token after the bare identifier that comes next.
    pub fn peek_after_word(&self) -> u8 {
        self.byte(self.spaces_end(self.at + self.peek_word().len()))
    }

    /// A bare identifier, which an error calls `what`.
    #[inline]
    pub fn word(&mut self, what: &str) -> Parsed<&'s str> {
        match self.peek_word() {
            "" => Err(self.expected(what)),
            word => {
                self.advance(word.len());
                Ok(word)
            }
        }
    }

    /// `%name`, `^name`, `#name` or `!name`, with its sigil.
    #[inline]
    pub fn sigil_name(&mut self, sigil: u8, what: &str) -> Parsed<&'s str> {
        let first = self.at + 1;
        let end = match self.byte(first) {
            b'0'..=b'9' => self.run(first, |byte| byte.is_ascii_digit()),
            _ => self.name_end(first),
        };
        if self.peek() != sigil || end == first {
            return Err(self.expected_unless_keyword(what));
        }
        Ok(self.take_until(end))
    }

    /// The offset just past the string literal that starts at `start`, and whether it has an
    /// escape.
    #[inline]
    fn scan_string(&self, start: usize) -> Parsed<(usize, bool)> {
        let mut at = start + 1;
        let mut has_escape = false;
        loop {
            let rest = self.text.as_bytes().get(at..).unwrap_or_default();
            at += memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
            match self.byte(at) {
                b'"' => {
                    if !self.text.as_bytes()[start..at].is_ascii() {
                        self.refuse_lost_bytes(start..at)?;
                    }
                    return Ok((at + 1, has_escape));
                }
                b'\\' => (at, has_escape) = (at + 2, true),
                _ => {
                    return Err(Error::invalid("expected a closing quote for this string")
                        .within(start..start + 1));
                }
            }
        }
    }

    /// Decoding leaves U+FFFD for bytes that are not text, so a string that has one is not the
    /// string of the file.
    #[cold]
    fn refuse_lost_bytes(&self, string: Range<usize>) -> Parsed<()> {
        const LOST: char = char::REPLACEMENT_CHARACTER;
        let Some(index) = self.text[string.clone()].find(LOST) else {
            return Ok(());
        };
        let start = string.start + index;
        let message = "this string has a byte that is not UTF-8, or the U+FFFD that replaces one; \
            save the file as UTF-8, or write each byte as an escape such as \\E9";
        Err(Error::invalid(message).within(start..start + LOST.len_utf8()))
    }

    #[inline]
    pub(super) fn raw_string(&mut self) -> Parsed<RawString<'s>> {
        if self.peek() != b'"' {
            return Err(self.expected_unless_keyword("a string"));
        }
        let (end, has_escape) = self.scan_string(self.at)?;
        let quoted = self.take_until(end);
        Ok(RawString {
            text: &quoted[1..quoted.len() - 1],
            has_escape,
        })
    }

    /// The bytes that a string literal stands for.
    pub fn string(&mut self) -> Parsed<Cow<'s, [u8]>> {
        let start = self.at;
        let RawString { text, has_escape } = self.raw_string()?;
        if has_escape {
            self.unescape(start, text.as_bytes()).map(Cow::Owned)
        } else {
            Ok(Cow::Borrowed(text.as_bytes()))
        }
    }

    fn unescape(&self, start: usize, mut rest: &[u8]) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, len) = match *rest {
                [] => return Ok(bytes),
                [b'\\', b'n', ..] => (Some(b'\n'), 2),
                [b'\\', b't', ..] => (Some(b'\t'), 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (Some(byte), 2),
                [b'\\', high, low, ..] if are_hex(&[high, low]) => (Some(hex_byte([high, low])), 3),
                [b'\\', ..] => (None, 1),
                [byte, ..] => (Some(byte), 1),
            };
            bytes.push(byte.ok_or_else(|| self.error_at(start, "unknown escape in this string"))?);
            rest = &rest[len..];
        }
    }

    /// A string literal that names something. Bytes that are not UTF-8 stay escaped, so that names
    /// stay distinct.
    pub fn quoted_name(&mut self) -> Parsed<Name> {
        let start = self.at;
        let RawString { text, has_escape } = self.raw_string()?;
        if !has_escape {
            return Ok(self.builder.make.name(text));
        }
        let text = String::from_utf8(self.unescape(start, text.as_bytes())?);
        Ok(self
            .builder
            .make
            .name(&text.unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string())))
    }

    /// A bare identifier or a string.
    pub fn name(&mut self, what: &str) -> Parsed<Name> {
        if self.peek() == b'"' {
            return self.quoted_name();
        }
        let word = self.word(what)?;
        Ok(self.builder.make.name(word))
    }

    /// `@name` or `@"name"`.
    pub fn symbol_name(&mut self) -> Parsed<Name> {
        if self.peek() != b'@' {
            return Err(self.expected_unless_keyword("a symbol name"));
        }
        self.at += 1;
        self.name("a name after '@'")
    }

    /// `item (, item)*`.
    #[inline]
    pub fn separated(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        loop {
            item(self)?;
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    /// `open close` or `open item (, item)* close`.
    #[inline]
    pub fn delimited(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        self.expect(open)?;
        if !self.sees(close) {
            self.separated(item)?;
        }
        if self.eat(close) {
            Ok(())
        } else {
            Err(self.expected(format_args!("',' or '{close}'")))
        }
    }

    /// The items of [`Self::delimited`].
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.delimited(open, close, |parser| {
            item(parser).map(|item| items.push(item))
        })?;
        Ok(items)
    }

    /// `open item close`.
    #[inline]
    pub fn between<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect(open)?;
        let item = item(self)?;
        self.expect(close)?;
        Ok(item)
    }

    /// Skips to the first closing bracket that nothing here opens, or to a comma outside all
    /// brackets.
    pub fn skip_balanced(&mut self) -> Parsed<&'s str> {
        let start = self.at;
        let mut closers = Vec::new();
        loop {
            let len = match self.peek() {
                0 => {
                    return Err(self.error_at(
                        start,
                        "unbalanced brackets: the input ends before they close",
                    ));
                }
                b'"' => self.scan_string(self.at)?.0 - self.at,
                b'-' if self.byte(self.at + 1) == b'>' => 2,
                b',' | b')' | b']' | b'}' | b'>' if closers.is_empty() => {
                    return Ok(&self.text[self.span_from(start)]);
                }
                opener @ (b'(' | b'[' | b'{' | b'<') => {
                    closers.push(if opener == b'(' { b')' } else { opener + 2 });
                    1
                }
                closer @ (b')' | b']' | b'}' | b'>') => match closers.pop() {
                    Some(wanted) if wanted != closer => {
                        return Err(self.expected(format!("'{}'", wanted as char)));
                    }
                    _ => 1,
                },
                _ => self.run(self.at + 1, |byte| is(WORD, byte) || !byte.is_ascii()) - self.at,
            };
            self.advance(len);
        }
    }

    /// Roughly the token at `start`, for an error to show.
    pub(super) fn token_at(&self, start: usize) -> Range<usize> {
        const LONGEST: usize = 80;
        let end = match self.byte(start) {
            b'"' => self.scan_string(start).map_or(start + 1, |(end, _)| end),
            first if is(SUFFIX, first) || b"%^#!@".contains(&first) => self.name_end(start + 1),
            _ => start + 1,
        };
        start..self.text.ceil_char_boundary(end.min(start + LONGEST))
    }
}

/// Has no branch, like [`hex_byte`], so that a long blob is read many digits at a time.
pub(super) fn are_hex(digits: &[u8]) -> bool {
    digits
        .iter()
        .fold(true, |all, digit| all & digit.is_ascii_hexdigit())
}

/// Of two hexadecimal digits.
#[inline]
pub(super) fn hex_byte(digits: [u8; 2]) -> u8 {
    let both = u16::from_le_bytes(digits);
    let nibbles = (both & 0x0F0F) + 9 * (both >> 6 & 0x0101);
    (nibbles << 4 | nibbles >> 8) as u8
}
