//! What a dispatch takes: tensors at offsets in its bindings, and constants of 32 bits.
//!
//! The host computes the constants, and its stages are not run. So they are worked out backward
//! from their uses. A `util.assume.int` says what the first caller passes, exactly so where shapes
//! are static. A size or an offset that it leaves open is chosen.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use mliri_ir::{Attr, Definition, Op, ParseOptions, Type, TypeKind, Value};

use super::dispatch::launcher_of;
use crate::refinement::symbols::descendants;

/// A dynamic size that is left open. All get the same, since some must be equal. No tile divides
/// it, so that the code for the remainders runs.
const OPEN_SIZE: u64 = 11;
/// Offsets that are left open lie this far apart, so that their tensors do not overlap.
const OPEN_OFFSET_STEP: u64 = 1 << 20;
/// How many ops may lie between a constant and its use.
const MAX_DISTANCE: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
    ReadAndWrite,
}

#[derive(PartialEq)]
struct Tensor {
    binding: u64,
    bytes: Range<u64>,
    /// With static sizes.
    ty: Type,
    access: Access,
}

pub(super) struct Interface {
    tensors: Vec<Tensor>,
    constants: Constants,
    /// The values from which the number of workgroups is computed.
    pub workload: Vec<u64>,
}

impl Interface {
    /// Of the function with this name in a module.
    ///
    /// # Errors
    /// With the reason why its tensors cannot be laid out.
    pub fn of(module: String, name: &str) -> Result<Self, String> {
        let options = ParseOptions::default().with_any_release();
        let module = options
            .parse(module)
            .map_err(|error| error.message.clone())?;
        let function = module.ops().find(|op| op.symbol_name() == Some(name));
        let ops: Vec<_> = function.into_iter().flat_map(descendants).collect();
        if let Some(why) = ops.iter().find_map(|op| op.why_unreadable()) {
            return Err(why.to_string());
        }
        let named = |name| ops.iter().copied().filter(move |op| op.name() == name);
        let subspans: Vec<_> = named("hal.interface.binding.subspan").collect();
        if subspans.is_empty() {
            return Err("the log does not show the bindings of the dispatch".into());
        }

        let mut constants = Constants::default();
        for (subspan, position) in subspans.iter().zip(0..) {
            for offset in operands(*subspan, "byte_offset") {
                constants.choose(offset, position * OPEN_OFFSET_STEP, MAX_DISTANCE);
            }
        }
        let sizes = subspans
            .iter()
            .flat_map(|&subspan| operands(subspan, "result_dims"));
        let ordinals = || named("iree_tensor_ext.dispatch.workload.ordinal");
        let hinted = named("util.assume.int")
            .chain(ordinals())
            .flat_map(Op::results);
        for size in sizes.chain(hinted) {
            constants.choose(size, OPEN_SIZE, MAX_DISTANCE);
        }
        for load in named("hal.interface.constant.load") {
            constants.choose(load.result(0), 0, 1);
        }

        let workload: BTreeMap<_, _> = ordinals()
            .filter_map(|op| {
                Some((
                    number(op, "ordinal")?,
                    constants.value(op.result(0), MAX_DISTANCE)?,
                ))
            })
            .collect();
        let mut tensors: Vec<Tensor> = Vec::new();
        for subspan in subspans {
            add(&mut tensors, Tensor::of(subspan, &constants)?)?;
        }
        Ok(Self {
            tensors,
            constants,
            workload: workload.into_values().collect(),
        })
    }

    /// A function that takes the tensors which the dispatch reads, and gives those that it writes.
    pub fn launcher(&self, dispatch: &str, workgroups: [u64; 3]) -> String {
        let named: Vec<_> = self.tensors.iter().enumerate().collect();
        let (inputs, outputs): (Vec<_>, Vec<_>) = named
            .iter()
            .partition(|(_, tensor)| tensor.access == Access::Read);
        let mut parameters = Vec::new();
        let mut body = String::new();
        for (index, Tensor { ty, access, .. }) in &named {
            if *access == Access::Write {
                _ = writeln!(body, "    %tensor{index} = tensor.empty() : {ty}");
            } else {
                parameters.push(format!("%tensor{index}: {ty}"));
            }
        }
        let typed = |prefix: &str, tensors: &[(usize, &Tensor)]| {
            let names = list(tensors.iter().map(|(index, _)| format!("%{prefix}{index}")));
            let types = list(tensors.iter().map(|(_, tensor)| &tensor.ty));
            if tensors.is_empty() {
                names
            } else {
                format!("{names} : {types}")
            }
        };
        let in_order = || inputs.iter().chain(&outputs).map(|(_, tensor)| tensor);
        let results = list(outputs.iter().map(|(index, _)| format!("%result{index}")));
        format!(
            "  func.func @\"{}\"({}) -> ({}) {{\n{body}    {results}{}mliri.dispatch @\"{dispatch}\" ins({}) outs({})\n        \
             bindings [{}] offsets [{}] constants [{}] workgroups {workgroups:?}\n    return {}\n  }}\n",
            launcher_of(dispatch),
            list(parameters),
            list(outputs.iter().map(|(_, tensor)| &tensor.ty)),
            if outputs.is_empty() { "" } else { " = " },
            typed("tensor", &inputs),
            typed("tensor", &outputs),
            list(in_order().map(|tensor| tensor.binding)),
            list(in_order().map(|tensor| tensor.bytes.start)),
            list(self.constants.in_order()),
            typed("result", &outputs),
        )
    }
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

fn number(op: Op<'_>, attribute: &str) -> Option<u64> {
    op.attr(attribute)?.as_u64()
}

fn operands<'m>(op: Op<'m>, group: &str) -> impl Iterator<Item = Value<'m>> + use<'m> {
    let positions = op.operands_named(group).unwrap_or_default();
    positions.map(move |position| op.operand(position))
}

/// A dispatch may name one tensor twice. Other tensors that overlap have no one value to compare.
fn add(tensors: &mut Vec<Tensor>, new: Tensor) -> Result<(), String> {
    for known in tensors
        .iter_mut()
        .filter(|known| known.binding == new.binding)
    {
        if (&known.bytes, &known.ty) == (&new.bytes, &new.ty) {
            if known.access != new.access {
                known.access = Access::ReadAndWrite;
            }
            return Ok(());
        }
        let overlaps = known.bytes.start < new.bytes.end && new.bytes.start < known.bytes.end;
        if overlaps && [known.access, new.access] != [Access::Read; 2] {
            return Err(format!("tensors overlap in the binding {}", new.binding));
        }
    }
    tensors.push(new);
    Ok(())
}

impl Tensor {
    fn of(subspan: Op<'_>, constants: &Constants) -> Result<Self, String> {
        let declared = subspan.result(0).ty();
        let flags = subspan.attr("descriptor_flags").and_then(Attr::as_str);
        let (access, shaped) = match declared.as_dispatch_tensor() {
            Some(("readonly", tensor)) => (Access::Read, tensor),
            Some(("writeonly", tensor)) => (Access::Write, tensor),
            Some((_, tensor)) => (Access::ReadAndWrite, tensor),
            None if flags.is_some_and(|flags| flags.contains("ReadOnly")) => {
                (Access::Read, declared.clone())
            }
            None => (Access::ReadAndWrite, declared.clone()),
        };
        let (Some(shape), Some(size)) = (shaped.ranked_shape(), element_size(&shaped)) else {
            return Err(format!("it is not known how a {shaped} lies in a binding"));
        };
        let value = |value| constants.value(value, MAX_DISTANCE);
        let unknown = || "the dispatch computes where a tensor lies in its binding".to_owned();
        let offset = operands(subspan, "byte_offset")
            .next()
            .map_or(Some(0), value);
        let mut dims = operands(subspan, "result_dims");
        let sizes = shape
            .iter()
            .map(|size| size.or_else(|| i64::try_from(value(dims.next()?)?).ok()));
        let sizes: Vec<_> = sizes.collect();
        let size = sizes
            .iter()
            .try_fold(size, |size, &extent| size.checked_mul(extent? as u64));
        let (offset, size) = offset.zip(size).ok_or_else(unknown)?;
        Ok(Self {
            binding: number(subspan, "binding").ok_or_else(unknown)?,
            bytes: offset..offset.saturating_add(size),
            ty: Type::new(TypeKind::Tensor {
                shape: Some(sizes),
                element: shaped.lane().clone(),
                encoding: None,
            }),
            access,
        })
    }
}

/// In bytes. IREE packs elements that are narrower than a byte, and an encoding stands for a layout
/// that a later pass chooses. Neither is known here.
fn element_size(shaped: &Type) -> Option<u64> {
    if matches!(
        shaped.kind(),
        TypeKind::Tensor {
            encoding: Some(_),
            ..
        }
    ) {
        return None;
    }
    let width = match shaped.element()?.kind() {
        TypeKind::Complex(part) => 2 * part.bit_width()?,
        _ => shaped.element()?.bit_width()?,
    };
    (width >= 8 && width.is_power_of_two()).then_some(u64::from(width / 8))
}

/// By their ordinals.
#[derive(Default)]
struct Constants(BTreeMap<u64, u32>);

impl Constants {
    /// A dispatch has at most 64 constants, so one with a greater ordinal is left out.
    fn in_order(&self) -> impl Iterator<Item = i32> {
        let count = self
            .0
            .range(..64)
            .next_back()
            .map_or(0, |(last, _)| last + 1);
        (0..count).map(|ordinal| self.0.get(&ordinal).map_or(0, |&bits| bits as i32))
    }

    /// Sets the constant that `value` comes from, unless that is set, so that the value is `wanted`
    /// or the nearest that its assumption allows.
    fn choose(&mut self, value: Value<'_>, wanted: u64, distance: u32) {
        let (Some(op), Some(distance)) = (value.defining_op(), distance.checked_sub(1)) else {
            return;
        };
        match op.name() {
            "hal.interface.constant.load" if let Some(ordinal) = number(op, "ordinal") => {
                self.0.entry(ordinal).or_insert(wanted as u32);
            }
            "util.assume.int" if let Some(position) = result_position(value) => {
                let assumption = first_assumption(op, position);
                let wanted = assumption.map_or(wanted, |assumption| allowed(wanted, assumption));
                self.choose(op.operand(position), wanted, distance);
            }
            // A value of 64 bits is passed in two halves.
            "arith.ori" => op
                .operands()
                .for_each(|half| self.choose(half, wanted, distance)),
            "arith.shli" => self.choose(op.operand(0), wanted >> 32, distance),
            name if passes_on(name) => self.choose(op.operand(0), wanted, distance),
            _ => {}
        }
    }

    fn value(&self, value: Value<'_>, distance: u32) -> Option<u64> {
        let op = value.defining_op()?;
        let distance = distance.checked_sub(1)?;
        let operand = |position| self.value(op.operand(position), distance);
        match op.name() {
            "arith.constant" => number(op, "value"),
            "hal.interface.constant.load" => Some((*self.0.get(&number(op, "ordinal")?)?).into()),
            "util.assume.int" => operand(result_position(value)?),
            "arith.ori" => Some(operand(0)? | operand(1)?),
            "arith.shli" => operand(0)?.checked_shl(operand(1)?.try_into().ok()?),
            name if passes_on(name) => operand(0),
            _ => None,
        }
    }
}

fn passes_on(name: &str) -> bool {
    matches!(
        name,
        "arith.extui"
            | "arith.index_cast"
            | "arith.index_castui"
            | "iree_tensor_ext.dispatch.workload.ordinal"
    )
}

fn result_position(value: Value<'_>) -> Option<usize> {
    match value.definition() {
        Definition::Result { index, .. } => Some(index as usize),
        _ => None,
    }
}

/// What a `util.assume.int` says of one operand for the first caller.
fn first_assumption(op: Op<'_>, position: usize) -> Option<&Attr> {
    let lists = op.attr("assumptions")?.as_array()?;
    lists.get(position)?.as_array()?.first()
}

/// The first number from `wanted` on that an assumption allows, or else the last one before.
fn allowed(wanted: u64, assumption: &Attr) -> u64 {
    let part = |key| assumption.get(key).and_then(Attr::as_u64);
    let step = part("udiv").unwrap_or(1).max(1);
    let most = part("umax").unwrap_or(u64::MAX) / step * step;
    let least = wanted.max(part("umin").unwrap_or(0));
    least
        .checked_next_multiple_of(step)
        .map_or(most, |next| next.min(most))
}
