//! The `name=value` operands of `view(…)`, `storage(…)` and `tensormap(…)`.

use mliri_interp::{Result, Stop};

use super::syntax::Term;

pub(super) struct Options<'a, 't>(Vec<(&'t str, &'a Term<'t>)>);

impl<'a, 't> Options<'a, 't> {
    /// The first operand of `function`, and the others, each of which has one of the `known` names.
    pub fn split(
        function: &str,
        operands: &'a [Term<'t>],
        known: &[&str],
    ) -> Result<(&'a Term<'t>, Self)> {
        let misuse = || {
            let known = known.join("=, ");
            Stop::invalid(format!(
                "`{function}` takes a buffer, and then at most one each of {known}="
            ))
        };
        let (first, others) = operands.split_first().ok_or_else(misuse)?;
        let mut options = Self(Vec::new());
        for operand in others {
            match operand {
                Term::Named(name, value) if known.contains(name) && options.get(name).is_none() => {
                    options.0.push((name, value));
                }
                _ => return Err(misuse()),
            }
        }
        Ok((first, options))
    }

    fn get(&self, name: &str) -> Option<&'a Term<'t>> {
        let found = self.0.iter().find(|(given, _)| *given == name);
        found.map(|&(_, value)| value)
    }

    /// Reads an option if it is given. `expected` says what `read` takes.
    fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: fn(&'a Term<'t>) -> Option<T>,
    ) -> Result<Option<T>> {
        let misfit = || Stop::invalid(format!("`{name}` takes {expected}"));
        self.get(name)
            .map(|value| read(value).ok_or_else(misfit))
            .transpose()
    }

    pub fn word(&self, name: &str) -> Result<Option<&'t str>> {
        self.read(name, "a word", as_word)
    }

    pub fn file(&self, name: &str) -> Result<Option<&'t str>> {
        self.read(name, "a file, as in `@mask.npy`", |value| match value {
            Term::File(path) => Some(*path),
            _ => None,
        })
    }

    /// It is empty if the option is not given.
    pub fn list(&self, name: &str) -> Result<&'a [Term<'t>]> {
        let items = self.read(name, "a list", |value| match value {
            Term::List(items) => Some(items.as_slice()),
            _ => None,
        })?;
        Ok(items.unwrap_or_default())
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        self.read(name, "a decimal integer", as_integer)
    }

    pub fn integers(&self, name: &str) -> Result<Option<Vec<i64>>> {
        self.read(name, "a list of decimal integers", |value| match value {
            Term::List(items) => items.iter().map(as_integer).collect(),
            _ => None,
        })
    }
}

fn as_word<'t>(term: &Term<'t>) -> Option<&'t str> {
    match term {
        Term::Word(word) => Some(word),
        _ => None,
    }
}

fn as_integer(term: &Term<'_>) -> Option<i64> {
    as_word(term)?.parse().ok()
}
