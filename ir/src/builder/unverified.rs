//! The checks that need the whole module.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Check;
use crate::error::Error;
use crate::module::{Block, Module, Op, OpId, Region};
use crate::schema::{Verdict, ensure};
use crate::source::Source;
use crate::stack::with_stack_for;
use crate::uniqued::Name;
use crate::verify::verify_structure;

/// A module in which each op fits its row, but that may still break a rule between ops.
pub struct Unverified {
    pub(super) module: Module,
    /// For each op name, in the order of `Module::op_names`.
    pub(super) checks: Vec<&'static [Check]>,
}

impl Unverified {
    /// `text` is the one that the builder was given, which the module now keeps.
    ///
    /// # Errors
    /// If the module is invalid. The error hands the text back.
    pub fn verify(mut self, text: String) -> Result<Module, Error> {
        self.module.source = Source::new(text);
        match with_stack_for(self.module.depth, || self.check_all()) {
            Ok(()) => Ok(self.module),
            Err(error) => Err(error.with_text(self.module.source.text)),
        }
    }

    /// Fills the symbol tables, then checks the structure, then each op.
    fn check_all(&mut self) -> Result<(), Error> {
        let module = &mut self.module;
        let tables = module.ops().filter(|&op| is_symbol_table(op));
        module.symbols = tables
            .map(|op| Ok((op.id(), symbol_table(op)?)))
            .collect::<Result<_, Error>>()?;
        module.link_scopes();
        verify_structure(module)?;
        for op in module.ops() {
            let checks = self.checks[op.name_index()];
            check_op(op, checks).map_err(|message| Error::at_op(op, message))?;
        }
        Ok(())
    }
}

/// Only a symbol table can hold a function, so that tells of an unknown op that it is one.
fn is_symbol_table(op: Op<'_>) -> bool {
    let blocks = op.regions().flat_map(Region::blocks);
    let mut children = blocks.flat_map(Block::ops);
    let is_function = |op: Op<'_>| op.symbol_name().is_some() && op.has_attr("function_type");
    op.schema().traits.symbol_table || !op.schema().is_known && children.any(is_function)
}

fn symbol_table(table: Op<'_>) -> Result<FxHashMap<Name, OpId>, Error> {
    let mut symbols = FxHashMap::default();
    for op in table
        .regions()
        .flat_map(Region::blocks)
        .flat_map(Block::ops)
    {
        let Some(name) = op.symbol_name() else {
            continue;
        };
        match symbols.entry(name.into()) {
            Entry::Vacant(place) => place.insert(op.id()),
            Entry::Occupied(first) => {
                let line = op.module().op(*first.get()).position().line;
                let message = format!("is a redefinition of the symbol @{name} of line {line}");
                return Err(Error::at_op(op, message));
            }
        };
    }
    Ok(symbols)
}

fn check_op(op: Op<'_>, checks: &[Check]) -> Verdict {
    let schema = op.schema();
    if !schema.parents.is_empty() {
        let is_allowed = |parent: Op<'_>| schema.parents.iter().any(|&name| name == parent.name());
        ensure!(
            op.parent().is_some_and(is_allowed),
            "must be directly inside '{}'",
            schema.parents.join("' or '")
        );
    }
    if let Some(wanted) = schema.terminator {
        for block in op
            .regions()
            .filter_map(|region| region.blocks().next_back())
        {
            ensure!(
                block.terminator().is_some_and(|last| last.name() == wanted),
                "needs its regions to end in '{wanted}'"
            );
        }
    }
    checks.iter().try_for_each(|check| check(op))
}
