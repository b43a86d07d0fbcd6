//! What commands are about: `%name`, `@global`, or elements such as `%name[1, %i, 0:4]`.

use mliri_interp::invocation::types::memref_at;
use mliri_interp::{
    Access, Activation, Part, Pointer, Register, Value, static_shape, values_in_scope,
};
use mliri_ir::{Op, Type, TypeKind, ValueId};

use super::scope::{values_of, visible};
use super::selecting::Selector;
use super::{Answer, Debugger, suggestion};
use crate::spelling::{is_called, name_of};

/// What an expression comes to.
pub(super) struct Found {
    pub value: Value,
    pub ty: Type,
    /// The value of the program that this is, or is a part of.
    pub holder: Option<(Activation, ValueId)>,
    /// Which part that is, with an entry for each level of a nested value.
    pub path: Vec<Part>,
    /// Whether the last of those is a tensor of elements, and not one.
    pub is_slice: bool,
    /// Where it was read, if it lies in memory.
    pub accesses: Vec<Access>,
    /// Its address there or, for a slice, that of each element.
    pub cells: Vec<Pointer>,
}

impl Found {
    /// A value that no SSA value of the program holds.
    pub fn unheld(value: Value, ty: Type, accesses: Vec<Access>) -> Self {
        Self {
            value,
            ty,
            holder: None,
            path: Vec::new(),
            is_slice: false,
            cells: Vec::from_iter(accesses.first().map(|access| access.pointer)),
            accesses,
        }
    }
}

/// Decimal or hexadecimal.
pub(super) fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

impl<'p> Debugger<'p> {
    pub(super) fn evaluate(&mut self, text: &str) -> Answer<Found> {
        let mut parts = text.split('[');
        let name = parts.next().unwrap_or_default().trim();
        let found = match name.strip_prefix('@') {
            Some(symbol) => self.global(symbol)?,
            None => self.local(name)?,
        };
        let mut selectors = Vec::new();
        let mut has_brackets = false;
        for part in parts {
            let list = part
                .trim_end()
                .strip_suffix(']')
                .ok_or("A `]` is missing.")?;
            if selectors.iter().any(|it| matches!(it, Selector::Range(..))) {
                return Err(
                    "Write a slice within one pair of brackets, as in `%t[0:2, 1]`.".into(),
                );
            }
            for text in list
                .split(',')
                .map(str::trim)
                .filter(|text| !text.is_empty())
            {
                selectors.push(self.selector(text)?);
            }
            has_brackets = true;
        }
        if has_brackets {
            return self.select(found, &selectors);
        }
        Ok(found)
    }

    /// As [`Self::evaluate`], but a memref stands for all of its elements.
    pub(super) fn evaluate_contents(&mut self, text: &str) -> Answer<Found> {
        let found = self.evaluate(text)?;
        match found.value {
            Value::MemRef(_) => self.select(found, &[]),
            _ => Ok(found),
        }
    }

    fn selector(&mut self, text: &str) -> Answer<Selector> {
        let Some((start, end)) = text.split_once(':') else {
            return self.index(text).map(Selector::Index);
        };
        let mut bound = |text: &str| (!text.is_empty()).then(|| self.index(text)).transpose();
        Ok(Selector::Range(bound(start.trim())?, bound(end.trim())?))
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
        let op = self.op(call.op);
        if let Some(value) = visible(op, &name) {
            return Ok(value);
        }
        let elsewhere = values_of(self.op(call.function)).find(|&value| is_called(value, &name));
        Err(match elsewhere {
            Some(value) if value.defining_op() == Some(op) => {
                format!("{name} has no value yet: its op has not finished.")
            }
            Some(_) => format!("{name} is not in scope here."),
            None => {
                let hint = suggestion(&name, values_in_scope(op).into_iter().map(name_of));
                format!("This function has no value {name}.{hint}")
            }
        })
    }

    /// Those of the chosen frame. Only a shader has any.
    pub(super) fn registers(&mut self) -> Vec<Register> {
        match self.call() {
            Ok(call) => self.machine().registers_in(call),
            Err(_) => Vec::new(),
        }
    }

    /// A shader's `r0`, or one component of it such as `r0.x`.
    fn register(&mut self, text: &str, registers: Vec<Register>) -> Answer<Found> {
        let mut suffixes = [".x", ".y", ".z", ".w"].into_iter().zip(0..);
        let split =
            suffixes.find_map(|(suffix, index)| Some((text.strip_suffix(suffix)?, Some(index))));
        let (name, component) = split.unwrap_or((text, None));
        let Some(register) = registers.into_iter().find(|register| register.name == name) else {
            return Err(format!(
                "This shader has no register `{name}`. `info locals` lists them."
            ));
        };
        let whole = Found::unheld(register.value, register.ty, Vec::new());
        match component {
            Some(index) => self.select(whole, &[Selector::Index(index)]),
            None => Ok(whole),
        }
    }

    fn local(&mut self, name: &str) -> Answer<Found> {
        let registers = self.registers();
        if !registers.is_empty() && !name.starts_with('%') {
            return self.register(name, registers);
        }
        let named = self.named(name)?;
        let call = self.call()?;
        let value = self
            .timeline
            .value_in(call, named.id())
            .ok_or_else(|| format!("{name} could not be recovered."))?;
        Ok(Found {
            holder: Some((call.activation, named.id())),
            ..Found::unheld(value, named.ty().clone(), Vec::new())
        })
    }

    /// A global has an address from the start, but no memory until its initialiser has run.
    pub(super) fn require_globals(&mut self) -> Answer {
        let is_starting = match self.machine().current_call() {
            Some(call) => self.op(call.function).name() == "llvm.mlir.global",
            None => self.machine().outcome().is_err(),
        };
        if is_starting {
            return Err(
                "The globals are not initialised yet. `start` goes to the entry point.".into(),
            );
        }
        Ok(())
    }

    /// A global or a function, and its address.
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
        let declared = op.attr("global_type").or(op.attr("type"));
        let Some(ty) = declared.and_then(|attr| attr.as_type()) else {
            let ty = Type::new(TypeKind::Pointer { space: 0 });
            return Ok(Found::unheld(pointer.into(), ty, Vec::new()));
        };
        if let (TypeKind::MemRef { .. }, Some(shape)) = (ty.kind(), static_shape(ty, layout)) {
            return Ok(Found::unheld(
                memref_at(pointer, &shape),
                ty.clone(),
                Vec::new(),
            ));
        }
        let (loaded, accesses) = self
            .machine()
            .footprint(|machine| machine.memory().load(pointer, ty, 1, layout));
        let value = loaded.map_err(|stop| format!("Cannot read @{name}: {stop}."))?;
        Ok(Found::unheld(value, ty.clone(), accesses))
    }
}
