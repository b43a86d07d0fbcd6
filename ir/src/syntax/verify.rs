//! The checks that need the whole module.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::attributes::Name;
use crate::error::Error;
use crate::module::{Module, Op, OpId};

/// What is wrong with an op, in words that follow its name.
pub(crate) type Verdict = Result<(), String>;

/// Returns a formatted error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

/// Fills the symbol tables, then checks the structure, then each op.
pub(crate) fn verify(module: &mut Module) -> Result<(), Error> {
    let tables = module.ops().filter(|op| op.spec().traits.symbol_table);
    module.symbols = tables
        .map(|op| Ok((op.id(), symbol_table(op)?)))
        .collect::<Result<_, Error>>()?;
    module.link_scopes();
    crate::verify::verify_structure(module)?;
    module
        .ops()
        .try_for_each(|op| check(op).map_err(|message| Error::at_op(op, message)))
}

fn symbol_table(table: Op<'_>) -> Result<FxHashMap<Name, OpId>, Error> {
    let mut symbols = FxHashMap::default();
    for op in table
        .regions()
        .flat_map(|region| region.blocks())
        .flat_map(|block| block.ops())
    {
        let Some(name) = op.symbol_name() else {
            continue;
        };
        match symbols.entry(name.into()) {
            Entry::Vacant(place) => place.insert(op.id()),
            Entry::Occupied(first) => {
                let line = op.module().op(*first.get()).position().line;
                return Err(Error::at_op(
                    op,
                    format_args!("is a redefinition of the symbol @{name} of line {line}"),
                ));
            }
        };
    }
    Ok(symbols)
}

fn check(op: Op<'_>) -> Verdict {
    let spec = op.spec();
    if !spec.parents.is_empty() {
        let in_place = op
            .parent()
            .is_some_and(|parent| spec.parents.iter().any(|name| name == parent.name()));
        ensure!(
            in_place,
            "must be directly inside '{}'",
            spec.parents.join("' or '")
        );
    }
    if let Some(wanted) = spec.ends {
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
    spec.checks.iter().try_for_each(|check| check(op))
}
