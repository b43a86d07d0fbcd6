//! Registers by their names, for the debugger and traces.

use mliri_ir::{Op, dxsa};
use mliri_machine::program::Program;
use mliri_machine::{RegisterPlace, Selection};
use mliri_semantics::direct3d;

use super::declarations::{Array, INPUTS};
use super::instruction::mnemonic;
use super::shader::Shader;

/// Of `r0`, `x1` or an input.
fn place(shader: &Shader, kind: &str, number: u32) -> Option<RegisterPlace> {
    let all = &shader.declarations;
    let name = format!("{kind}{number}");
    match kind {
        "r" => (number < all.temps.len).then(|| RegisterPlace {
            name,
            first: all.temps.first + 4 * number,
            shape: vec![4],
            width: 32,
        }),
        "x" => all
            .arrays
            .get(&number)
            .map(|&Array { first, len, .. }| RegisterPlace {
                name,
                first,
                shape: vec![len as usize, 4],
                width: 32,
            }),
        _ => {
            let input = INPUTS
                .iter()
                .position(|input| *input == kind && all.inputs.contains(input))?;
            Some(RegisterPlace {
                name: kind.into(),
                first: 4 * input as u32,
                shape: vec![4],
                width: 32,
            })
        }
    }
}

/// How many of an instruction's operands are registers that it writes.
fn destinations(name: &str) -> usize {
    let has_one = ["dp", "ld", "imm_", "bufinfo"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    direct3d::rule(name.trim_end_matches("_sat"))
        .map_or(has_one.into(), |rule| rule.functions.len())
}

pub(super) fn places(
    program: &Program,
    function: Op<'_>,
    selection: Selection,
) -> Option<Vec<RegisterPlace>> {
    let shader = Shader::of(program, function).ok()?;
    let mut named: Vec<_> = match selection {
        Selection::All => {
            let all = &shader.declarations;
            let numbered = (0..all.temps.len)
                .map(|number| ("r", number))
                .chain(all.arrays.keys().map(|&id| ("x", id)));
            let mut named: Vec<_> = numbered.chain(INPUTS.map(|input| (input, 0))).collect();
            named.sort_unstable();
            named
        }
        Selection::ReadBy(op) | Selection::WrittenBy(op) => {
            let op = program.module().op(op);
            let operands = dxsa::operands(op)
                .filter(|_| op.results().len() == 0 && !mnemonic(op).starts_with("dcl_"))?;
            let (written, read) = operands.split_at_checked(destinations(mnemonic(op)))?;
            let indices = operands
                .iter()
                .flat_map(|operand| &operand.indices)
                .filter_map(|index| index.register.as_ref());
            let name = |operand: &dxsa::Operand| {
                (
                    operand.kind,
                    operand
                        .indices
                        .first()
                        .map_or(0, |index| index.offset as u32),
                )
            };
            match selection {
                Selection::WrittenBy(_) => written.iter().map(name).collect(),
                _ => read.iter().chain(indices).map(name).collect(),
            }
        }
    };
    let mut seen = rustc_hash::FxHashSet::default();
    named.retain(|&name| seen.insert(name));
    Some(
        named
            .into_iter()
            .filter_map(|(kind, number)| place(&shader, kind, number))
            .collect(),
    )
}
