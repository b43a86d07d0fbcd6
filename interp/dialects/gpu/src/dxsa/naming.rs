//! Registers by their names, for the debugger and traces.

use mliri_ir::{Op, dxsa};
use mliri_machine::program::Program;
use mliri_machine::{RegisterPlace, Selection};
use mliri_semantics::direct3d;
use rustc_hash::FxHashSet;

use super::declarations::{Declarations, INPUTS};
use super::instruction::{is_declaration, mnemonic};
use super::shader::Shader;

/// The kind of a register, such as `r`, and its number. That of an input is 0.
type Name = (&'static str, u32);

/// Where `r0`, `x1` or an input lies, if the shader declares it.
fn place(declarations: &Declarations, (kind, number): Name) -> Option<RegisterPlace> {
    let (name, first, shape) = match kind {
        "r" if number < declarations.temps.len => {
            let first = declarations.temps.first + 4 * number;
            (format!("r{number}"), first, vec![4])
        }
        "x" => {
            let array = declarations.arrays.get(&number)?;
            (
                format!("x{number}"),
                array.first,
                vec![array.len as usize, 4],
            )
        }
        _ if declarations.inputs.contains(&kind) => {
            let input = INPUTS.iter().position(|&input| input == kind)?;
            (kind.into(), 4 * input as u32, vec![4])
        }
        _ => return None,
    };
    Some(RegisterPlace {
        name,
        first,
        shape,
        width: 32,
    })
}

/// How many of an instruction's operands are registers that it writes.
fn destination_count(mnemonic: &str) -> usize {
    if let Some(rule) = direct3d::rule(mnemonic.trim_end_matches("_sat")) {
        return rule.functions.len();
    }
    let with_one = ["dp", "ld", "imm_", "bufinfo"];
    usize::from(with_one.iter().any(|prefix| mnemonic.starts_with(prefix)))
}

fn all_registers(declarations: &Declarations) -> Vec<Name> {
    let mut names = Vec::from(INPUTS.map(|input| (input, 0)));
    names.extend((0..declarations.temps.len).map(|number| ("r", number)));
    names.extend(declarations.arrays.keys().map(|&id| ("x", id)));
    names.sort_unstable();
    names
}

fn name_of(operand: &dxsa::Operand) -> Name {
    let number = operand.indices.first().map_or(0, |index| index.offset);
    (operand.kind, number as u32)
}

/// The registers that an instruction writes, and those that it reads.
struct Uses {
    written: Vec<Name>,
    read: Vec<Name>,
}

impl Uses {
    /// `None` for a declaration, and for an op that only describes an operand.
    fn of(op: Op<'_>) -> Option<Self> {
        if op.results().len() > 0 || is_declaration(op) {
            return None;
        }
        let operands = dxsa::operands(op)?;
        let (destinations, sources) = operands.split_at_checked(destination_count(mnemonic(op)))?;
        let indices = operands.iter().flat_map(|operand| &operand.indices);
        let in_indices = indices.filter_map(|index| index.register.as_ref());
        Some(Self {
            written: destinations.iter().map(name_of).collect(),
            read: sources.iter().chain(in_indices).map(name_of).collect(),
        })
    }
}

pub(super) fn places(
    program: &Program,
    function: Op<'_>,
    selection: Selection,
) -> Option<Vec<RegisterPlace>> {
    let shader = Shader::of(program, function).ok()?;
    let declarations = &shader.declarations;
    let mut names = match selection {
        Selection::All => all_registers(declarations),
        Selection::ReadBy(op) => Uses::of(program.module().op(op))?.read,
        Selection::WrittenBy(op) => Uses::of(program.module().op(op))?.written,
    };
    let mut seen = FxHashSet::default();
    names.retain(|&name| seen.insert(name));
    let places = names
        .into_iter()
        .filter_map(|name| place(declarations, name));
    Some(places.collect())
}
