//! The tokens of LLVM IR, taken straight from the bytes.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use memchr::{memchr, memchr3, memmem, memrchr2};

use crate::builder::Built;
use crate::error::Error;
use crate::module::Span;

/// What follows a sigil, or precedes the colon of a label, with its quotes and escapes resolved.
/// Equal identifiers name the same thing.
pub(super) type Identifier<'s> = Cow<'s, str>;

/// LangRef, "Identifiers": the bytes that a name may have without quotes.
const IS_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

fn is_name_byte(byte: u8) -> bool {
    IS_NAME_BYTE[usize::from(byte)]
}

/// A place in one definition of the text.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'s> {
    /// The text up to the end of the definition.
    text: &'s str,
    /// The start of the next token.
    at: usize,
    /// The end of the previous token.
    end: usize,
}

impl<'s> Cursor<'s> {
    pub fn new(text: &'s str, part: Span) -> Self {
        let mut cursor = Self {
            text: &text[..part.end as usize],
            at: part.start as usize,
            end: 0,
        };
        cursor.advance(0);
        cursor
    }

    /// Where the next token starts.
    pub fn offset(&self) -> u32 {
        self.at as u32
    }

    /// The tokens that have been taken since the one at `start`.
    pub fn since(&self, start: u32) -> Span {
        let end = start.max(self.end as u32);
        Span { start, end }
    }

    /// What is left of the definition.
    pub fn rest(&self) -> Span {
        Span::since(self.at, self.text.as_bytes())
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// Whether the next token stands on the line of the previous one.
    pub fn is_on_same_line(&self) -> bool {
        !self.text[self.end..self.at].contains('\n')
    }

    #[inline]
    fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    /// The text from the next token on.
    #[inline]
    pub fn next_bytes(&self) -> &'s [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Whether the next token starts with these bytes.
    #[inline(always)]
    pub fn sees(&self, prefix: &str) -> bool {
        self.next_bytes().starts_with(prefix.as_bytes())
    }

    /// Takes `len` bytes, and the spaces and comments after them.
    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.end = self.at + len;
        self.at = self.end;
        loop {
            match self.byte(self.at) {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b';' | b'/' if let Some(end) = self.comment_end(self.at) => self.at = end,
                _ => return,
            }
        }
    }

    /// The end of the comment at `start`, if one starts there.
    fn comment_end(&self, start: usize) -> Option<usize> {
        let rest = &self.text.as_bytes()[start..];
        let len = match rest {
            [b';', ..] => memchr(b'\n', rest).unwrap_or(rest.len()),
            [b'/', b'*', inside @ ..] => {
                memmem::find(inside, b"*/").map_or(rest.len(), |len| len + "/**/".len())
            }
            _ => return None,
        };
        Some(start + len)
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == punctuation;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Built<()> {
        if self.eat(punctuation) {
            return Ok(());
        }
        Err(self.expected(format_args!("'{}'", char::from(punctuation))))
    }

    pub fn expect_end(&self) -> Built<()> {
        match self.peek_word() {
            _ if self.is_at_end() => Ok(()),
            "" => Err(self.expected("the end of the definition")),
            _ => Err(self.unknown("keyword")),
        }
    }

    #[inline]
    fn name_end(&self, start: usize) -> usize {
        let mut end = start;
        while is_name_byte(self.byte(end)) {
            end += 1;
        }
        end
    }

    /// The keyword that comes next. It is empty if the next token is of another kind.
    #[inline]
    pub fn peek_word(&self) -> &'s str {
        if !self.peek().is_ascii_alphabetic() {
            return "";
        }
        &self.text[self.at..self.name_end(self.at)]
    }

    #[inline(always)]
    pub fn sees_word(&self, word: &str) -> bool {
        self.sees(word) && !is_name_byte(self.byte(self.at + word.len()))
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let is_next = self.sees_word(word);
        if is_next {
            self.advance(word.len());
        }
        is_next
    }

    /// Takes whichever of these keywords comes next.
    pub fn eat_any(&mut self, words: &[&'static str]) -> Option<&'static str> {
        let next = self.peek_word();
        let word = words.iter().find(|&&word| word == next)?;
        self.advance(word.len());
        Some(word)
    }

    pub fn expect_word(&mut self, word: &str) -> Built<()> {
        if self.eat_word(word) {
            return Ok(());
        }
        Err(self.expected(format_args!("'{word}'")))
    }

    /// Takes any keyword. `what` describes it in an error.
    pub fn word(&mut self, what: &str) -> Built<&'s str> {
        let word = self.peek_word();
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.advance(word.len());
        Ok(word)
    }

    /// Takes `, word`, if both come next.
    #[inline(always)]
    pub fn eat_option(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.eat_word(word);
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Takes a comma, unless metadata follows it, which belongs to the whole instruction.
    pub fn eat_separator(&mut self) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.peek() != b'!';
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// The number that comes next, as it is written.
    #[inline]
    pub fn peek_number(&self) -> &'s str {
        let mut end = self.name_end(self.at);
        while self.byte(end) == b'+' {
            end = self.name_end(end + 1);
        }
        &self.text[self.at..end]
    }

    /// Takes a decimal integer that fits `T`.
    pub fn integer<T: FromStr>(&mut self) -> Built<T> {
        let digits_start = self.at + usize::from(self.peek() == b'-');
        let mut end = digits_start;
        while self.byte(end).is_ascii_digit() {
            end += 1;
        }
        if end == digits_start {
            return Err(self.expected("an integer"));
        }
        let parsed = self.text[self.at..end].parse();
        let value = parsed.map_err(|_| self.refuse("this integer is out of range"))?;
        self.advance(end - self.at);
        Ok(value)
    }

    /// The end of the string whose opening quote is at `start`. No quote is ever escaped.
    fn string_end(&self, start: usize) -> Built<usize> {
        match memchr(b'"', &self.text.as_bytes()[start + 1..]) {
            Some(len) => Ok(start + len + 2),
            None => Err(Error::invalid("this string never ends").within(start..start + 1)),
        }
    }

    /// Takes a string, and gives what stands between its quotes.
    pub fn quoted(&mut self) -> Built<&'s str> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let end = self.string_end(self.at)?;
        let inside = &self.text[self.at + 1..end - 1];
        self.advance(end - self.at);
        Ok(inside)
    }

    /// Takes a string, and gives the bytes that it stands for.
    pub fn string(&mut self) -> Built<Cow<'s, [u8]>> {
        let start = *self;
        let inside = self.quoted()?;
        if inside.contains(char::REPLACEMENT_CHARACTER) {
            let message = "this string is not UTF-8; write such bytes as escapes, like \\FF";
            return Err(start.refuse(message));
        }
        Ok(unescape(inside))
    }

    /// Takes a name that starts with this sigil.
    #[inline]
    pub fn name(&mut self, sigil: u8) -> Built<Identifier<'s>> {
        let after_sigil = self.byte(self.at + 1);
        if self.peek() != sigil || !(after_sigil == b'"' || is_name_byte(after_sigil)) {
            let sigil = char::from(sigil);
            return Err(self.expected(format_args!("a name that starts with '{sigil}'")));
        }
        self.at += 1;
        self.identifier()
    }

    #[inline]
    fn identifier(&mut self) -> Built<Identifier<'s>> {
        if self.peek() == b'"' {
            return self.quoted_identifier();
        }
        let name = &self.text[self.at..self.name_end(self.at)];
        self.advance(name.len());
        Ok(Cow::Borrowed(name))
    }

    /// `%"7"` is not `%7`, so a name of digits keeps its quotes. So does one that is not UTF-8.
    fn quoted_identifier(&mut self) -> Built<Identifier<'s>> {
        let start = self.at;
        let inside = self.quoted()?;
        let with_quotes = Cow::Borrowed(&self.text[start..self.end]);
        Ok(match unescape(inside) {
            name if name.iter().all(u8::is_ascii_digit) => with_quotes,
            Cow::Borrowed(_) => Cow::Borrowed(inside),
            Cow::Owned(bytes) => String::from_utf8(bytes).map_or(with_quotes, Cow::Owned),
        })
    }

    /// Takes `name:`, if that comes next.
    pub fn label(&mut self) -> Built<Option<Identifier<'s>>> {
        let end = match self.peek() {
            b'"' => self.string_end(self.at)?,
            _ => self.name_end(self.at),
        };
        if end == self.at || self.byte(end) != b':' {
            return Ok(None);
        }
        let name = self.identifier()?;
        self.advance(":".len());
        Ok(Some(name))
    }

    /// Passes over one token, or over a pair of brackets and all that is between them.
    pub fn skip(&mut self) -> Built<()> {
        let end = match self.peek() {
            b'(' => self.brackets_end(b'(', b')')?,
            b'[' => self.brackets_end(b'[', b']')?,
            b'{' => self.brackets_end(b'{', b'}')?,
            b'"' => self.string_end(self.at)?,
            _ => self.token().end as usize,
        };
        self.advance(end - self.at);
        Ok(())
    }

    fn brackets_end(&self, open: u8, close: u8) -> Built<usize> {
        let bytes = self.text.as_bytes();
        let mut depth = 0_u32;
        let mut at = self.at;
        // Only a bracket, a quote or the start of a `/*` comment matters.
        let mut next_mark = at;
        loop {
            if next_mark < at {
                let Some(plain) = memchr3(open, close, b'"', &bytes[at..]) else {
                    break;
                };
                next_mark = at + plain;
            }
            let found = memchr(b'/', &bytes[at..next_mark]).map_or(next_mark, |plain| at + plain);
            let line_comment = memrchr2(b';', b'\n', &bytes[at..found]).map(|plain| at + plain);
            if let Some(end) = line_comment.and_then(|start| self.comment_end(start)) {
                at = end;
                continue;
            }
            at = match bytes[found] {
                b'"' => self.string_end(found)?,
                _ => self.comment_end(found).unwrap_or(found + 1),
            };
            depth += u32::from(bytes[found] == open);
            depth -= u32::from(bytes[found] == close);
            if depth == 0 {
                return Ok(at);
            }
        }
        Err(self.refuse(format!("this '{}' is never closed", char::from(open))))
    }

    /// The next token: one character, and any name that goes on from it.
    fn token(&self) -> Span {
        let first = self.text[self.at..].chars().next();
        let after_first = self.at + first.map_or(0, char::len_utf8);
        let starts_name = is_name_byte(self.peek()) || b"%@!#^".contains(&self.peek());
        let end = if starts_name {
            self.name_end(after_first)
        } else {
            after_first
        };
        Span {
            start: self.at as u32,
            end: end as u32,
        }
    }

    /// The next token is invalid.
    #[cold]
    pub fn refuse(&self, message: impl Into<String>) -> Box<Error> {
        Error::invalid(message).within(self.token().range())
    }

    /// The next token is not `what`.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Box<Error> {
        let message = match &self.text[self.token().range()] {
            "" => format!("expected {what}"),
            found => format!("expected {what}, found '{found}'"),
        };
        if self.is_at_end() || !self.is_on_same_line() {
            // The fault is most likely at the end of the previous token.
            return Error::invalid(message).within(self.end..self.end);
        }
        self.refuse(message)
    }

    /// The next token is no `kind` that we know. If it is a keyword, a later LLVM may know it.
    #[cold]
    pub fn unknown(&self, kind: &str) -> Box<Error> {
        let article = if kind.starts_with(['a', 'i', 'o']) {
            "an"
        } else {
            "a"
        };
        match self.peek_word() {
            "" => self.expected(format_args!("{article} {kind}")),
            word => Error::unsupported(format!("cannot read the unknown {kind} '{word}'"))
                .within(self.token().range()),
        }
    }
}

/// `\\` is a backslash, and `\` with two hexadecimal digits is a byte. Any other backslash stands
/// for itself.
fn unescape(text: &str) -> Cow<'_, [u8]> {
    let mut rest = text.as_bytes();
    if !rest.contains(&b'\\') {
        return Cow::Borrowed(rest);
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, len) = match rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high * 16 + low) as u8, 3)
            }
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}
