//! What commands are about: `%name`, `@global`, or an element such as `%name[1, %i]`.

use mliri_interp::MemRefs;
use mliri_interp::invocation::types::memref_at;
use mliri_interp::{Access, Activation, Pointer, Value, static_shape, values_in_scope};
use mliri_ir::{Op, Type, TypeKind, ValueId};

use super::{Answer, Debugger, suggestion};
use crate::results::field_type;
use crate::spelling::{is_called, name_of, ops_within};

pub(super) struct Found {
    pub value: Value,
    pub ty: Type,
    /// The value of the program that this is, or is a part of.
    pub holder: Option<(Activation, ValueId)>,
    /// Where it was read, if it lies in memory.
    pub accesses: Vec<Access>,
}

/// Decimal or hexadecimal.
pub(super) fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The innermost value with this name that the op can see.
pub(super) fn visible<'p>(op: Op<'p>, name: &str) -> Option<mliri_ir::Value<'p>> {
    values_in_scope(op)
        .into_iter()
        .rfind(|&value| is_called(value, name))
}

pub(super) fn values_of(function: Op<'_>) -> impl Iterator<Item = mliri_ir::Value<'_>> {
    ops_within(function).flat_map(|op| {
        op.results().chain(
            op.regions()
                .flat_map(|region| region.blocks())
                .flat_map(|block| block.arguments()),
        )
    })
}

impl<'p> Debugger<'p> {
    pub(super) fn evaluate(&mut self, text: &str) -> Answer<Found> {
        let mut parts = text.split('[');
        let name = parts.next().unwrap_or_default().trim();
        let mut found = match name.strip_prefix('@') {
            Some(symbol) => self.global(symbol)?,
            None => self.local(name)?,
        };
        for part in parts {
            let list = part
                .trim_end()
                .strip_suffix(']')
                .ok_or("A `]` is missing.")?;
            let indices = list
                .split(',')
                .map(str::trim)
                .filter(|index| !index.is_empty())
                .map(|index| self.index(index));
            let indices = indices.collect::<Answer<Vec<_>>>()?;
            found = self.element(found, &indices)?;
        }
        Ok(found)
    }

    /// A number, or a value that holds one.
    pub(super) fn index(&mut self, text: &str) -> Answer<i64> {
        if text.starts_with('%') {
            return self
                .local(text)?
                .value
                .to_i64(text)
                .map_err(|stop| format!("Cannot use it as an index: {stop}."));
        }
        let number = integer(text).and_then(|number| number.try_into().ok());
        number.ok_or_else(|| format!("Expected a number, and got `{text}`."))
    }

    /// With or without its `%`.
    pub(super) fn named(&mut self, name: &str) -> Answer<mliri_ir::Value<'p>> {
        if name.is_empty() {
            return Err("Name a value, such as `%x`. `info locals` lists them.".into());
        }
        let name = format!("%{}", name.trim_start_matches('%'));
        let call = self.call()?;
        visible(self.op(call.op), &name).ok_or_else(|| {
            match values_of(self.op(call.function)).find(|&value| is_called(value, &name)) {
                Some(value) if value.defining_op().is_some_and(|op| op.id() == call.op) => {
                    format!("{name} has no value yet: its op has not finished.")
                }
                Some(_) => format!("{name} is not in scope here."),
                None => {
                    let hint = suggestion(
                        &name,
                        values_in_scope(self.op(call.op)).into_iter().map(name_of),
                    );
                    format!("This function has no value {name}.{hint}")
                }
            }
        })
    }

    /// A shader's `r0`, or one lane of it such as `r0.x`. `None` in a function.
    fn register(&mut self, name: &str) -> Option<Answer<Found>> {
        let call = self.call().ok()?;
        let registers = Some(self.machine().registers_in(call))
            .filter(|all| !all.is_empty() && !name.starts_with('%'))?;
        let lane = [".x", ".y", ".z", ".w"]
            .iter()
            .zip(0..)
            .find(|(suffix, _)| name.ends_with(*suffix));
        let whole = &name[..name.len() - lane.map_or(0, |(suffix, _)| suffix.len())];
        let Some(register) = registers
            .into_iter()
            .find(|register| register.name == whole)
        else {
            return Some(Err(format!(
                "This shader has no register `{whole}`. `info locals` lists them."
            )));
        };
        let found = Found {
            value: register.value,
            ty: register.ty,
            holder: None,
            accesses: Vec::new(),
        };
        Some(match lane {
            Some((_, lane)) => self.element(found, &[lane]),
            None => Ok(found),
        })
    }

    fn local(&mut self, name: &str) -> Answer<Found> {
        if let Some(found) = self.register(name) {
            return found;
        }
        let named = self.named(name)?;
        let call = self.call()?;
        let value = self
            .timeline
            .value_in(call, named.id())
            .ok_or_else(|| format!("{name} could not be recovered."))?;
        Ok(Found {
            value,
            ty: named.ty().clone(),
            holder: Some((call.activation, named.id())),
            accesses: Vec::new(),
        })
    }

    /// A global has an address from the start, but no memory until its initialiser has run.
    pub(super) fn require_globals(&mut self) -> Answer {
        let is_starting = match self.machine().current_call() {
            Some(call) => self.op(call.function).name() == "llvm.mlir.global",
            None => self.machine().outcome().is_err(),
        };
        match is_starting {
            true => {
                Err("The globals are not initialised yet. `start` goes to the entry point.".into())
            }
            false => Ok(()),
        }
    }

    pub(super) fn symbol(&mut self, name: &str) -> Answer<(Op<'p>, Pointer)> {
        self.require_globals()?;
        let program = self.machine().program();
        let mut symbols = program
            .module()
            .ops()
            .filter(|op| op.symbol_name() == Some(name));
        symbols
            .find_map(|op| Some((op, program.address_of(op).ok()?)))
            .ok_or_else(|| format!("There is no global @{name}."))
    }

    /// What the global holds. A function is its address.
    fn global(&mut self, name: &str) -> Answer<Found> {
        let (op, pointer) = self.symbol(name)?;
        let layout = self.machine().program().layout();
        let found = |value, ty: &Type, accesses| Found {
            value,
            ty: ty.clone(),
            holder: None,
            accesses,
        };
        let Some(ty) = op
            .attr("global_type")
            .or(op.attr("type"))
            .and_then(|attr| attr.as_type())
        else {
            return Ok(found(
                pointer.into(),
                &Type::new(TypeKind::Pointer { space: 0 }),
                Vec::new(),
            ));
        };
        if let (TypeKind::MemRef { .. }, Some(shape)) = (ty.kind(), static_shape(ty, layout)) {
            return Ok(found(memref_at(pointer, &shape), ty, Vec::new()));
        }
        let (loaded, accesses) = self
            .machine()
            .footprint(|m| m.memory().load(pointer, ty, 1, layout));
        Ok(found(
            loaded.map_err(|stop| format!("Cannot read @{name}: {stop}."))?,
            ty,
            accesses,
        ))
    }

    fn element(&mut self, whole: Found, indices: &[i64]) -> Answer<Found> {
        let shape: Vec<i64> = match &whole.value {
            Value::Tensor(tensor) => tensor.shape().iter().map(|&size| size as i64).collect(),
            Value::MemRef(memref) => memref.sizes.to_vec(),
            Value::Fields(fields) => vec![fields.len() as i64],
            _ => {
                return Err(format!(
                    "A value of type {} has no elements. `x` shows the memory behind a pointer.",
                    whole.ty
                ));
            }
        };
        if shape.len() != indices.len()
            || indices
                .iter()
                .zip(&shape)
                .any(|(index, &size)| !(0..size).contains(index))
        {
            return Err(format!("The shape {shape:?} has no element {indices:?}."));
        }
        let position = indices
            .iter()
            .zip(&shape)
            .fold(0usize, |row, (&index, &size)| {
                row.wrapping_mul(size as usize).wrapping_add(index as usize)
            });
        let ty = whole
            .ty
            .element()
            .or_else(|| field_type(&whole.ty, position))
            .unwrap_or(&whole.ty)
            .clone();
        Ok(match &whole.value {
            Value::Tensor(tensor) => Found {
                value: tensor.get(position),
                ty,
                ..whole
            },
            Value::Fields(fields) => Found {
                value: fields[position].clone(),
                ty,
                ..whole
            },
            memref => {
                let (loaded, accesses) = self
                    .machine()
                    .footprint(|m| m.memref_element(memref, &whole.ty, position));
                Found {
                    value: loaded.map_err(|stop| format!("Cannot read it: {stop}."))?,
                    ty,
                    holder: None,
                    accesses,
                }
            }
        })
    }
}
