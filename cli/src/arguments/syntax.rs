//! The syntax of `--arg`, before any type is known.

use std::path::PathBuf;

const MAX_NESTING: u32 = 64;
const EXPECTED: &str = "expected a number, `true`, `false`, `poison`, `dense<[…]>`, `@file.npy`, \
                        `%name`, `uninit<…>`, `view(…)`, `storage(…)` or `tensormap(…)`";

#[derive(Debug, PartialEq)]
pub(super) enum Term<'t> {
    /// A number, or a keyword such as `poison`.
    Word(&'t str),
    /// `[…]`, or the `(…)` of a complex number.
    List(Vec<Term<'t>>),
    /// `@x.npy`.
    File(&'t str),
    /// `%x`, the buffer of an earlier argument.
    Reference(&'t str),
    /// `uninit`, or `uninit<4x4xf32>` with the text between the brackets.
    Uninitialised(Option<&'t str>),
    /// `x=…`, which names a buffer or an option.
    Named(&'t str, Box<Term<'t>>),
    /// `view(…)`, `storage(…)` or `tensormap(…)`.
    Call(&'t str, Vec<Term<'t>>),
}

/// One `--arg`: `[NAME=]TERM[: TYPE]`.
pub(super) struct Spelling<'t> {
    pub name: Option<&'t str>,
    pub term: Term<'t>,
    /// A type is allowed so that a constant can be pasted.
    pub ty: Option<&'t str>,
}

impl<'t> Spelling<'t> {
    pub(super) fn parse(text: &'t str) -> Result<Self, &'static str> {
        let (name, text) = split_name(text);
        // A path that stands alone may hold any character.
        if let Some(path) = text.strip_prefix('@') {
            let term = Term::File(path);
            return Ok(Self {
                name,
                term,
                ty: None,
            });
        }
        let mut parser = Parser { rest: text };
        let term = parser.term(0).ok_or(EXPECTED)?;
        let ty = parser.eat(":").then(|| parser.rest.trim());
        if ty.is_none() && !parser.rest.is_empty() {
            return Err(EXPECTED);
        }
        Ok(Self { name, term, ty })
    }
}

impl Term<'_> {
    /// Whether it spells a value out, with no buffer in it.
    pub(super) fn is_literal(&self) -> bool {
        match self {
            Self::Word(_) => true,
            Self::List(items) => items.iter().all(Self::is_literal),
            _ => false,
        }
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::File(path) => vec![path.into()],
            Self::Named(_, term) => term.files(),
            Self::List(terms) | Self::Call(_, terms) => {
                terms.iter().flat_map(Self::files).collect()
            }
            Self::Word(_) | Self::Reference(_) | Self::Uninitialised(_) => Vec::new(),
        }
    }
}

/// Splits off a leading `NAME=`. A name becomes part of a file name, so it has no separator in it.
pub(super) fn split_name(text: &str) -> (Option<&str>, &str) {
    let (name, rest) = split_word(text);
    let starts_well = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    match rest.strip_prefix('=') {
        Some(value) if starts_well => (Some(name), value),
        _ => (None, text),
    }
}

/// Splits off the leading characters that a name may have.
fn split_word(text: &str) -> (&str, &str) {
    let ends_word = |next: char| !next.is_alphanumeric() && !"_.-".contains(next);
    text.split_at(text.find(ends_word).unwrap_or(text.len()))
}

struct Parser<'t> {
    rest: &'t str,
}

impl<'t> Parser<'t> {
    /// Skips white space, and then `token` if that comes next.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let after = self.rest.strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// The text up to one of `ends`, unless it is empty.
    fn take_until(&mut self, ends: &[char]) -> Option<&'t str> {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        Some(taken.trim()).filter(|taken| !taken.is_empty())
    }

    fn term(&mut self, depth: u32) -> Option<Term<'t>> {
        const WORD_ENDS: &[char] = &[',', ']', ')', '>', ':'];
        if depth > MAX_NESTING {
            return None;
        }
        if let (Some(name), value) = split_name(self.rest.trim_start()) {
            self.rest = value;
            return Some(Term::Named(name, Box::new(self.term(depth + 1)?)));
        }
        Some(if self.eat("[") {
            Term::List(self.items("]", depth)?)
        } else if self.eat("(") {
            Term::List(self.items(")", depth)?)
        } else if self.eat("dense<") {
            let elements = self.term(depth + 1)?;
            self.eat(">").then_some(elements)?
        } else if self.eat("uninit<") {
            Term::Uninitialised(Some(self.up_to_closing_angle()?))
        } else if self.eat("@") {
            Term::File(self.take_until(&[',', ']', ')'])?)
        } else if self.eat("%") {
            Term::Reference(self.take_until(WORD_ENDS)?)
        } else if let (function, after) = split_word(self.rest)
            && let Some(operands) = after.strip_prefix('(')
        {
            self.rest = operands;
            Term::Call(function, self.items(")", depth)?)
        } else {
            match self.take_until(WORD_ENDS)? {
                "uninit" => Term::Uninitialised(None),
                word => Term::Word(word),
            }
        })
    }

    /// Terms with commas between them, and then `close`.
    fn items(&mut self, close: &str, depth: u32) -> Option<Vec<Term<'t>>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return None;
            }
            items.push(self.term(depth + 1)?);
        }
        Some(items)
    }

    /// The text up to the `>` that closes a `<` just read.
    fn up_to_closing_angle(&mut self) -> Option<&'t str> {
        let mut open = 1;
        let end = self.rest.find(|next| {
            open += i32::from(next == '<') - i32::from(next == '>');
            open == 0
        })?;
        let inside = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Some(inside)
    }
}
