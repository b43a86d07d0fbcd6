//! A dialect, as its author writes it.

use super::Parsed;
use super::Parser;
use super::notation::vocabulary;
use crate::builder::{Check, Draft};
use crate::schema::{Derive, Enum};
use crate::uniqued::Type;

/// The ops whose names have one prefix.
#[derive(Clone, Copy)]
pub(crate) struct Dialect<'r> {
    /// What the names of its ops start with, before the dot.
    pub name: &'static str,
    pub rows: &'r [&'r [Row]],
    pub words: &'static [Word],
}

impl<'r> Dialect<'r> {
    pub fn op_names(&self) -> impl Iterator<Item = &'static str> + use<'r> {
        self.rows.iter().copied().flatten().flat_map(Row::op_names)
    }
}

/// The signature and custom syntax of some ops.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// Full op names, separated by spaces.
    pub names: &'static str,
    pub(super) signature: &'static str,
    pub(super) syntax: &'static str,
    pub(super) checks: &'static [Check],
}

/// The syntax of an op that has only the generic form.
pub(crate) const GENERIC: &str = "generic";

/// `docs/syntax.md` has the notation.
pub(crate) const fn row(names: &'static str, signature: &'static str, syntax: &'static str) -> Row {
    Row {
        names,
        signature,
        syntax,
        checks: &[],
    }
}

impl Row {
    pub const fn verify(self, checks: &'static [Check]) -> Self {
        Self { checks, ..self }
    }

    pub(super) fn op_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split_ascii_whitespace()
    }
}

/// Reads part of an op. It is given the names in its parentheses.
pub(crate) type Hook = fn(&mut Parser<'_>, &mut Draft, &[&'static str]) -> Parsed<()>;

/// A name that rows can use.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// A constraint: its name, what an error calls it, and its test.
    Class(&'static str, &'static str, fn(&Type) -> bool),
    /// Stands for a constraint, a kind of attribute or a list of attributes; or, as `@name`, for
    /// some syntax.
    Text(&'static str, &'static str),
    Derived(&'static str, Derive),
    Enum(&'static str, &'static Enum),
    Hook(&'static str, Hook),
}

impl Word {
    fn name(&self) -> &'static str {
        let (Self::Class(name, ..)
        | Self::Text(name, _)
        | Self::Derived(name, _)
        | Self::Enum(name, _)
        | Self::Hook(name, _)) = self;
        name
    }
}

/// The words that the rows of one dialect can use. Its own hide the common ones.
#[derive(Clone, Copy)]
pub(super) struct Words(pub &'static [Word]);

impl Words {
    /// One name may have several meanings, each for another place in a row.
    pub fn named(self, name: &str) -> impl Iterator<Item = Word> {
        let all = self.0.iter().chain(vocabulary::WORDS);
        all.filter(move |word| word.name() == name).copied()
    }

    pub fn text(self, name: &str) -> Option<&'static str> {
        self.named(name).find_map(|word| match word {
            Word::Text(_, text) => Some(text),
            _ => None,
        })
    }

    pub fn derived(self, name: &str) -> Option<Derive> {
        self.named(name).find_map(|word| match word {
            Word::Derived(_, derive) => Some(derive),
            _ => None,
        })
    }

    pub fn hook(self, name: &str) -> Option<Hook> {
        self.named(name).find_map(|word| match word {
            Word::Hook(_, hook) => Some(hook),
            _ => None,
        })
    }

    pub fn has_own(self, name: &str) -> bool {
        self.0.iter().any(|word| word.name() == name)
    }
}
