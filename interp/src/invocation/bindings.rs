//! Arguments that are given by name, as a shader's are.

use mliri_ir::Op;

use crate::{Binding, BuiltIn, Pointer, Program, Result, Stop, Value};

/// How many names a message lists.
const LISTED_NAMES: usize = 24;

/// What one parameter of a shader gets.
pub enum Assigned {
    /// The argument at this position among those given.
    Given(usize),
    /// Nothing was given for this binding.
    Default(Binding),
}

/// Matches arguments with these names to the parameters of a shader, in the parameters' order.
/// Gives `None` if the arguments are in order already: for a function, or if none has a name.
pub fn assign_bindings(entry: Op<'_>, names: &[Option<&str>]) -> Result<Option<Vec<Assigned>>> {
    let Some(bindings) = Program::bindings(entry)? else {
        return Ok(None);
    };
    if names.len() == bindings.len() && names.iter().all(Option::is_none) {
        return Ok(None);
    }
    let position_of = |name: &str| bindings.iter().position(|binding| binding.name == name);
    let refuse = |fault: String| {
        let known = list_names(&bindings);
        Stop::invalid(format!("{fault}; the shader's bindings are: {known}")).at(entry.id())
    };
    let mut assigned: Vec<_> = bindings.iter().cloned().map(Assigned::Default).collect();
    for (index, name) in names.iter().enumerate() {
        let Some(name) = name else {
            return Err(refuse(format!(
                "argument {index} needs a name, as in u0=@out.npy"
            )));
        };
        let Some(position) = position_of(name) else {
            // A counter that the shader never uses is no parameter.
            let view = name
                .strip_suffix(".counter")
                .filter(|view| view.starts_with('u'));
            if view.and_then(position_of).is_some() {
                continue;
            }
            return Err(refuse(format!(
                "`{name:.200}` names nothing that is declared"
            )));
        };
        if let Assigned::Given(_) = assigned[position] {
            return Err(refuse(format!("`{name}` repeats a name")));
        }
        assigned[position] = Assigned::Given(index);
    }
    Ok(Some(assigned))
}

/// The value of a binding that nothing is given for: a null pointer, or an integer.
pub fn default_of(binding: &Binding) -> Value {
    match binding.ty.bit_width().zip(binding.default.parse().ok()) {
        Some((width, integer)) => Value::int(width, integer),
        None => Pointer::NULL.into(),
    }
}

fn list_names(bindings: &[Binding]) -> String {
    let listed = bindings.iter().take(LISTED_NAMES);
    let mut names: Vec<&str> = listed.map(|binding| &*binding.name).collect();
    if bindings.is_empty() {
        names.push("none");
    } else if bindings.len() > LISTED_NAMES {
        names.push("…");
    }
    names.join(", ")
}
