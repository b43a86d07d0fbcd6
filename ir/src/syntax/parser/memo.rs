//! A file spells few types and dictionaries many times, so each spelling is read once.

use super::{Parsed, Parser};
use crate::spelling::BySpelling;

/// How far the end of an item is looked for.
const LONGEST: usize = 192;
/// A memo starts afresh at this size, so that spellings which never come again cost no memory.
const MOST_ENTRIES: usize = 1 << 14;

/// What the text of an item has been read as, and the whole of that text if the key is only its
/// start.
pub(super) type Memo<'s, T> = BySpelling<'s, (T, Option<&'s str>)>;

/// A guess at the text of the next item.
#[derive(Clone, Copy)]
pub(super) enum Guess<'s> {
    Whole(&'s str),
    /// The start of an item that is long, and ends with its bracket.
    Start(&'s str),
}

impl<'s> Parser<'s> {
    /// From the next token to the bracket that closes the one at `from`.
    #[inline]
    pub(super) fn guess_bracketed(&self, from: usize, [open, close]: [u8; 2]) -> Guess<'s> {
        let mut depth = 0;
        let len = self.text.as_bytes()[from..]
            .iter()
            .take(LONGEST)
            .position(|&byte| {
                depth += i32::from(byte == open) - i32::from(byte == close);
                depth == 0
            });
        match len {
            Some(len) => Guess::Whole(&self.text[self.at..=from + len]),
            None => {
                Guess::Start(&self.text[self.at..self.text.floor_char_boundary(from + LONGEST)])
            }
        }
    }

    /// Takes the next item if the `memo` has it, and otherwise reads it. A wrong guess is never
    /// remembered.
    #[inline(always)]
    pub(super) fn remembered<T: Clone>(
        &mut self,
        memo: fn(&mut Self) -> &mut Memo<'s, T>,
        guess: Guess<'s>,
        read: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let (Guess::Whole(key) | Guess::Start(key)) = guess;
        let rest = &self.text.as_bytes()[self.at..];
        match memo(self).get(&key.into()) {
            Some((item, whole)) if whole.is_none_or(|whole| rest.starts_with(whole.as_bytes())) => {
                let item = item.clone();
                let len = whole.unwrap_or(key).len();
                self.advance(len);
                Ok(item)
            }
            _ => self.read_and_remember(memo, guess, read),
        }
    }

    #[inline(never)]
    fn read_and_remember<T: Clone>(
        &mut self,
        memo: fn(&mut Self) -> &mut Memo<'s, T>,
        guess: Guess<'s>,
        read: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let start = self.at;
        let item = read(self)?;
        let text = &self.text[self.span_from(start)];
        let (key, whole) = match guess {
            Guess::Whole(key) if key.len() == text.len() => (key, None),
            Guess::Start(key) if key.len() < text.len() => (key, Some(text)),
            _ => return Ok(item),
        };
        let memo = memo(self);
        if memo.len() == MOST_ENTRIES {
            memo.clear();
        }
        memo.insert(key.into(), (item.clone(), whole));
        Ok(item)
    }
}
