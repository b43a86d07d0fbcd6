//! MLIR's generic syntax: whole modules, and short quotations of types and attributes for messages.

mod affine;
mod attributes;
mod dense;
mod ops;
mod quantized;
#[cfg(test)]
mod tests;
mod types;

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

pub use self::ops::{Edit, print, print_edited};
use crate::uniqued::{AffineExpr, AffineMap, Attr, IntegerSet, Type};

/// How many bytes of a type or attribute a message quotes.
const QUOTE_LIMIT: usize = 300;

/// In a module, a type or attribute whose text is longer than this gets an alias.
const ALIAS_THRESHOLD: usize = 160;

/// Text under construction. Types and attributes are graphs whose trees can be exponential, so the
/// text either stops at a limit or gives each long node an alias.
struct Text {
    out: String,
    limit: usize,
    aliases: Option<Aliases>,
}

#[derive(Default)]
struct Aliases {
    types: FxHashMap<Type, usize>,
    attributes: FxHashMap<Attr, usize>,
    /// Each comes after those that it uses.
    definitions: String,
}

impl Text {
    fn is_full(&self) -> bool {
        self.out.len() > self.limit
    }

    fn put(&mut self, piece: impl fmt::Display) {
        // Writing to a `String` cannot fail.
        _ = write!(self.out, "{piece}");
    }

    fn separated<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut item: impl FnMut(&mut Self, T),
    ) {
        for (index, next) in items.into_iter().enumerate() {
            if self.is_full() {
                return;
            }
            if index > 0 {
                self.put(separator);
            }
            item(self, next);
        }
    }

    /// Prints the items with commas between them, and stops early if the text is full.
    fn list<T>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = T>,
        close: &str,
        item: impl FnMut(&mut Self, T),
    ) {
        self.put(open);
        self.separated(", ", items, item);
        self.put(close);
    }

    fn between<T>(&mut self, open: &str, item: T, close: &str, print: impl FnMut(&mut Self, T)) {
        self.list(open, [item], close, print);
    }

    fn quoted(&mut self, bytes: &[u8]) {
        self.put('"');
        self.separated("", bytes, |text, &byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.out.push(char::from(byte)),
            _ => text.put(format_args!("\\{byte:02X}")),
        });
        self.put('"');
    }

    /// A symbol or a dictionary key: bare where the lexer allows it.
    fn name(&mut self, name: &str) {
        let starts_word = |first: char| first.is_ascii_alphabetic() || first == '_';
        let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte);
        if name.starts_with(starts_word) && name.bytes().all(is_in_word) {
            self.put(name)
        } else {
            self.quoted(name.as_bytes())
        }
    }

    /// Prints `node` with `spell`, or as the alias `prefix` + number if its text is long.
    fn shared<N: Clone + Eq + std::hash::Hash>(
        &mut self,
        node: &N,
        prefix: &str,
        table: fn(&mut Aliases) -> &mut FxHashMap<N, usize>,
        spell: fn(&mut Self, &N),
    ) {
        if let Some(aliases) = &mut self.aliases
            && let Some(&number) = table(aliases).get(node)
        {
            return self.put(format_args!("{prefix}{number}"));
        }
        if self.is_full() {
            return;
        }
        let start = self.out.len();
        spell(self, node);
        let spelling = &self.out[start..];
        if let Some(aliases) = &mut self.aliases
            && spelling.len() > ALIAS_THRESHOLD
        {
            let number = table(aliases).len();
            table(aliases).insert(node.clone(), number);
            _ = writeln!(aliases.definitions, "{prefix}{number} = {spelling}");
            self.out.truncate(start);
            self.put(format_args!("{prefix}{number}"));
        }
    }
}

fn quote(f: &mut fmt::Formatter<'_>, print: impl FnOnce(&mut Text)) -> fmt::Result {
    let mut text = Text {
        out: String::new(),
        limit: QUOTE_LIMIT,
        aliases: None,
    };
    print(&mut text);
    if text.is_full() {
        text.out.truncate(text.out.floor_char_boundary(QUOTE_LIMIT));
        text.out.push('…');
    }
    f.pad(&text.out)
}

macro_rules! display_with {
    ($($node:ty => $print:ident,)*) => {$(
        /// As MLIR spells it, cut short with `…` when it is long.
        impl fmt::Display for $node {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                quote(f, |text| text.$print(self))
            }
        }

        impl fmt::Debug for $node {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

display_with! {
    Type => ty,
    Attr => attr,
    AffineExpr => affine_expr,
    AffineMap => affine_map,
    IntegerSet => integer_set,
}
