//! `set`, which changes the run, and `save`, which writes a value to a file.

use std::path::Path;

use mliri_interp::invocation::MaskedArray;
use mliri_interp::invocation::npy::Dtype;
use mliri_interp::{Part, Pointer, Stop, Tensor, Value};
use mliri_ir::Type;

use super::expression::Found;
use super::{Answer, Debugger};
use crate::arguments::literal_value;
use crate::files;
use crate::out_dir::write_masked;
use crate::words::counted;

const SET_USAGE: &str = "Write `set VALUE = NEW`, such as `set %x = 5` or `set %t[1, :] = poison`.";
const SAVE_USAGE: &str = "Write `save VALUE FILE.npy`, such as `save %t t.npy`.";

/// `whole` with `new` in the place that `path` leads to. A slice is given as its elements.
fn replaced(mut whole: Value, path: &[Part], new: &[Value]) -> Result<Value, Stop> {
    let Some((part, inner)) = path.split_first() else {
        return Ok(new[0].clone());
    };
    if let Ok(fields) = whole.fields_mut() {
        let field = &mut fields[part.0[0].start];
        *field = replaced(field.clone(), inner, new)?;
        return Ok(whole);
    }
    let tensor = whole.tensor_mut()?;
    let shape = tensor.shape().to_vec();
    for (number, position) in part.positions(&shape).enumerate() {
        tensor.set(
            position,
            replaced(tensor.get(position), inner, &new[number..])?,
        )?;
    }
    Ok(whole)
}

impl Debugger<'_> {
    pub(super) fn set(&mut self, operands: &str) -> Answer {
        let (target, new) = operands.split_once('=').ok_or(SET_USAGE)?;
        let target = target.trim();
        if self.machine().is_over() {
            return Err(
                "The run is over. `reverse-step` goes back to where it can be changed.".into(),
            );
        }
        let found = self.evaluate_contents(target)?;
        let new = self.new_value(new.trim(), &found)?;
        let (new, ty) = match new.tensor().ok().zip(found.ty.element()) {
            Some((slice, element)) if found.is_slice => (slice.iter().collect(), element),
            _ => (vec![new], &found.ty),
        };
        let outcome = match found.holder {
            Some((activation, id)) => {
                let innermost = self.machine().current_call();
                let call = innermost.filter(|call| call.activation == activation);
                let call =
                    call.ok_or("Only the running thread's innermost frame can be changed.")?;
                let whole = self.timeline.value_in(call, id).ok_or("Interrupted.")?;
                let part = found.path.first().cloned();
                let content = replaced(whole, &found.path, &new);
                content.and_then(|content| self.timeline.set_value(id, content, part))
            }
            None if found.cells.is_empty() => Err(Stop::unsupported("it has no place of its own")),
            None => self.store(&found.cells, &new, ty),
        };
        outcome.map_err(|stop| format!("Cannot set {target}: {stop}."))?;
        self.edit_count = self.timeline.edit_count();
        self.print(target)
    }

    /// A literal as `--arg` takes it, or another value of the same type.
    fn new_value(&mut self, text: &str, old: &Found) -> Answer<Value> {
        let new = if text.starts_with(['%', '@']) {
            let source = self.evaluate_contents(text)?;
            if source.ty != old.ty {
                return Err(format!(
                    "{text} has the type {}, and not {}.",
                    source.ty, old.ty
                ));
            }
            source.value
        } else {
            let layout = self.machine().program().layout();
            let literal = literal_value(text, &old.ty, layout);
            literal.map_err(|why| format!("`{text}` is no value of type {}: {why}.", old.ty))?
        };
        match (old.value.tensor(), new.tensor()) {
            (Ok(old), Ok(new)) if old.shape() != new.shape() => {
                Err(format!("The shape must stay {:?}.", old.shape()))
            }
            _ => Ok(new),
        }
    }

    fn store(&mut self, cells: &[Pointer], new: &[Value], ty: &Type) -> Result<(), Stop> {
        self.timeline.set_memory(|machine| {
            let layout = machine.program().layout();
            let mut stores = cells.iter().zip(new);
            stores.try_for_each(|(&cell, value)| machine.memory().store(cell, value, ty, 1, layout))
        })
    }

    pub(super) fn save(&mut self, operands: &str) -> Answer {
        // A path may have spaces, and so may the indices before it.
        let after_indices = operands.rfind("] ").map(|bracket| bracket + 1);
        let end = after_indices
            .or_else(|| operands.find(' '))
            .ok_or(SAVE_USAGE)?;
        let (text, path) = operands.split_at(end);
        let path = Path::new(path.trim());
        if path.extension().is_none_or(|extension| extension != "npy") {
            return Err(SAVE_USAGE.into());
        }
        let Found { value, ty, .. } = self.evaluate(text)?;
        let array = self.array_of(&value, &ty);
        let array = array.map_err(|stop| format!("Cannot save {text}: {stop}."))?;

        let mask_path = path.with_extension("mask.npy");
        let checks = [path, &mask_path].map(|path| files::check_is_free("`save`", path));
        let written = checks.into_iter().collect::<Result<(), _>>();
        let written = written.and_then(|()| write_masked(path, &mask_path, &array));
        written.map_err(|report| report.plain_diagnostic())?;
        self.say(format!("Saved {text} in {}.", path.display()));
        if let undefined @ 1.. = array.mask.iter().filter(|&&it| it).count() {
            let count = counted(undefined, "undefined element");
            self.say(format!("{} marks its {count}.", mask_path.display()));
        }
        Ok(())
    }

    /// A scalar becomes an array with no dimensions.
    fn array_of(&mut self, value: &Value, ty: &Type) -> Result<MaskedArray, Stop> {
        match Dtype::of(ty) {
            Some(dtype) => MaskedArray::of_tensor(&Tensor::splat(&[], value.clone()), ty, dtype),
            None => self
                .machine()
                .inspect(|it| MaskedArray::of_value(value, ty, it)),
        }
    }
}
