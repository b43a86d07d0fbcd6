//! The rows that a reader knows.

use super::notation::{Format, compile_signature};
use super::row::{Dialect, GENERIC, Row, Words, row};
use crate::builder::{Builder, Built, Catalog, OpInfo, Upgrade};
use crate::error::Error;
use crate::release::Release;
use crate::schema::Schema;
use crate::uniqued::{DialectItem, Interner};

/// The dialects whose ops may be written with no prefix.
const IMPLIED_DIALECTS: [&str; 2] = ["builtin", "func"];

/// What an op with no row may have.
const ANYTHING: Row = row(
    "",
    "(inputs*) -> (outputs*) &regions* ^successors*",
    GENERIC,
);

/// How the ops and types of other releases become those of MLIR 22.
#[derive(Clone, Copy)]
pub(crate) struct Upgrades {
    /// The dialects whose ops change from one release to the next, and that only compilers write.
    pub unstable_dialects: &'static [&'static str],
    pub current_name: fn(&str) -> &str,
    pub of_op: fn(&str) -> Option<Upgrade>,
    pub of_type: fn(&mut Builder<'_>, &mut DialectItem),
    pub of_module: fn(&mut Builder<'_>, &Release) -> Built<()>,
}

#[derive(Clone)]
struct Entry {
    name: &'static str,
    rows: Vec<Row>,
    words: Words,
}

/// A table of dialects. A row is compiled when a file first uses one of its names.
#[derive(Clone)]
pub struct Dialects {
    entries: Vec<Entry>,
    pub(super) upgrades: Upgrades,
}

/// The row of one op.
#[derive(Clone, Copy)]
pub(super) struct Found<'t> {
    /// The op's name in MLIR 22.
    pub name: &'static str,
    pub dialect: &'static str,
    row: &'t Row,
    words: Words,
}

/// For a text that has no ops.
pub(super) static NO_DIALECTS: Dialects = Dialects::with_upgrades(Upgrades {
    unstable_dialects: &[],
    current_name: |spelling| spelling,
    of_op: |_| None,
    of_type: |_, _| {},
    of_module: |_, _| Ok(()),
});

impl Dialects {
    /// With no dialect yet.
    pub(crate) const fn with_upgrades(upgrades: Upgrades) -> Self {
        Self {
            entries: Vec::new(),
            upgrades,
        }
    }

    /// Adds a dialect, or more ops to one. An op that has a row already keeps it.
    pub(crate) fn add(&mut self, dialect: &Dialect<'_>) {
        self.entries.push(Entry {
            name: dialect.name,
            rows: dialect.rows.concat(),
            words: Words(dialect.words),
        });
    }

    /// Adds one op, whose row uses only the common words, and compiles that row at once.
    ///
    /// # Errors
    /// If the op has a row already, or the new one is faulty.
    pub fn add_op(
        &mut self,
        name: &'static str,
        signature: &'static str,
        syntax: &'static str,
    ) -> Result<(), Error> {
        if self.has_op(name) {
            return Err(Error::invalid(format!("'{name}' has a syntax already")));
        }
        let Some((dialect, _)) = name.split_once('.').filter(|_| !name.contains(' ')) else {
            return Err(*faulty_row(
                name,
                "the name must be of the form 'dialect.op'",
            ));
        };
        self.add(&Dialect {
            name: dialect,
            rows: &[&[row(name, signature, syntax)]],
            words: &[],
        });
        self.check_row(name)
    }

    /// Whether there is a row for the op that some release spells this way.
    pub fn has_op(&self, spelling: &str) -> bool {
        self.find(spelling).is_some()
    }

    /// Whether the op that some release spells this way has a row, and that row has this property.
    pub fn has_property(&self, spelling: &str, property: &str) -> bool {
        let info = self.look_up(spelling, &mut Interner::default());
        info.is_ok_and(|info| info.schema.declares(property))
    }

    /// Compiles the row of an op ahead of any file.
    pub(crate) fn check_row(&self, name: &str) -> Result<(), Error> {
        let compile = || {
            let info = self.look_up(name, &mut Interner::default())?;
            self.format(&info.schema)
        };
        compile().map(drop).map_err(|error| *error)
    }

    /// A builder of one module. `text` is what spans refer to, and may be empty.
    pub fn builder<'s>(&'s self, text: &'s str) -> Builder<'s> {
        Builder::new(text, self)
    }

    /// The row of the op that some release spells this way.
    pub(super) fn find(&self, spelling: &str) -> Option<Found<'_>> {
        let name = (self.upgrades.current_name)(spelling);
        let Some((prefix, _)) = name.split_once('.') else {
            let with_prefix = |dialect| self.find(&[dialect, ".", name].concat());
            return IMPLIED_DIALECTS.into_iter().find_map(with_prefix);
        };
        let mut entries = self.entries.iter().filter(|entry| entry.name == prefix);
        entries.find_map(|entry| entry.find(name))
    }

    /// The custom syntax of an op, if it has one.
    pub(super) fn format(&self, schema: &Schema) -> Built<Option<Format>> {
        match self.find(&schema.name) {
            Some(found) if found.row.syntax != GENERIC => {
                let format = Format::compile(found.row.syntax, schema, found.words);
                format.map(Some).map_err(|why| faulty_row(found.name, &why))
            }
            _ => Ok(None),
        }
    }
}

impl Entry {
    fn find(&self, name: &str) -> Option<Found<'_>> {
        // Searching a row is far quicker than splitting it.
        let mut candidates = self.rows.iter().filter(|row| row.names.contains(name));
        candidates.find_map(|row| {
            Some(Found {
                name: row.op_names().find(|&listed| listed == name)?,
                dialect: self.name,
                row,
                words: self.words,
            })
        })
    }
}

impl Catalog for Dialects {
    fn look_up(&self, spelling: &str, make: &mut Interner) -> Built<OpInfo> {
        let found = self.find(spelling);
        let (name, row, words) = match found {
            Some(found) => (found.name, found.row, found.words),
            None => (spelling, &ANYTHING, Words(&[])),
        };
        let mut schema = compile_signature(row.signature, words, make)
            .map_err(|error| faulty_row(name, &error.message))?;
        schema.name = make.name(name);
        schema.is_known = found.is_some();
        Ok(OpInfo {
            schema,
            upgrade: (self.upgrades.of_op)(name),
            checks: row.checks,
        })
    }

    fn has_dialect(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.name == name)
    }

    fn changes_often(&self, op_name: &str) -> bool {
        let dialect = op_name.split('.').next().unwrap_or_default();
        self.upgrades.unstable_dialects.contains(&dialect)
    }

    fn upgrade_module(&self, builder: &mut Builder<'_>, release: &Release) -> Built<()> {
        (self.upgrades.of_module)(builder, release)
    }
}

fn faulty_row(name: &str, why: &str) -> Box<Error> {
    Box::new(Error::invalid(format!(
        "the syntax row of '{name}' is faulty: {why}"
    )))
}
