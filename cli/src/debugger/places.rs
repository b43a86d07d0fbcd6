//! The ops that `break` and `list` mean by a line, a function or the name of an op.

use mliri_interp::Program;
use mliri_ir::Op;

use super::{Answer, Debugger, suggestion};
use crate::diagnostic::origin;
use crate::spelling::{is_inline_constant, ops_within};

impl<'p> Debugger<'p> {
    /// At least one: for a line, `file:line` of a `loc(…)`, a function, or the name of an op.
    pub(super) fn ops_at(&mut self, place: &str) -> Answer<Vec<Op<'p>>> {
        let program = self.machine().program();
        let (file, line) = place.rsplit_once(':').unwrap_or(("", place));
        match line.parse() {
            Ok(line) if self.input.name.ends_with(file) => {
                first_op_from(line, program).map(|op| vec![op])
            }
            Ok(_) => ops_made_from(place, program),
            Err(_) => ops_named(place, program),
        }
    }

    pub(super) fn has_ops_made_from(&mut self, place: &str) -> bool {
        ops_made_from(place, self.machine().program()).is_ok()
    }
}

fn runnable_ops(program: &Program) -> impl Iterator<Item = Op<'_>> {
    program
        .functions()
        .flat_map(|function| ops_within(function).skip(1))
        .filter(|&op| !is_inline_constant(op))
}

fn first_op_from(line: u32, program: &Program) -> Answer<Op<'_>> {
    runnable_ops(program)
        .filter(|op| op.position().line >= line)
        .min_by_key(|op| op.span().start)
        .ok_or_else(|| format!("No op that can run is at line {line} or after it."))
}

/// `place` is `file:line` in the source that the module was made from.
fn ops_made_from<'p>(place: &str, program: &'p Program) -> Answer<Vec<Op<'p>>> {
    let is_at_place = |origin: String| {
        let without_column = origin.rsplit_once(':');
        without_column.is_some_and(|(file_and_line, _)| file_and_line.ends_with(place))
    };
    let mut ops: Vec<_> = runnable_ops(program)
        .filter(|&op| origin(op).is_some_and(is_at_place))
        .collect();
    // A line of the original is many ops, of which the first in each block stands for it.
    ops.dedup_by_key(|op| op.block().map(|block| block.id()));
    if ops.is_empty() {
        return Err(format!("No op has a location at {place}."));
    }
    Ok(ops)
}

/// The first op of each function of this name, or else each op of this name.
fn ops_named<'p>(place: &str, program: &'p Program) -> Answer<Vec<Op<'p>>> {
    let name = place.trim_start_matches('@');
    let mut ops: Vec<_> = program
        .functions()
        .filter(|function| function.symbol_name() == Some(name))
        .filter_map(|function| {
            function
                .region(0)
                .entry()?
                .ops()
                .find(|&op| !is_inline_constant(op))
        })
        .collect();
    if ops.is_empty() {
        // A function without a body is met where it is called.
        let calls_it =
            |op: Op<'_>| op.resolve_attr("callee").and_then(Op::symbol_name) == Some(name);
        ops.extend(runnable_ops(program).filter(|&op| op.name() == place || calls_it(op)));
    }
    if ops.is_empty() {
        let functions = program.functions().filter_map(Op::symbol_name);
        let op_names = program.module().op_names().iter().map(|name| &**name);
        let hint = suggestion(name, functions.chain(op_names));
        return Err(format!("The file has no function or op `{place}`.{hint}"));
    }
    Ok(ops)
}
