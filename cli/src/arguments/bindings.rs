//! Arguments that are given by name, as a shader's are.

use mliri_interp::{Program, Stop};
use mliri_ir::Op;

use super::split_name;

/// One `--arg` for each parameter, in order. Unless they have names, they are taken to be so
/// already.
pub(crate) fn in_order(entry: Op<'_>, given: &[String]) -> Result<Vec<String>, Stop> {
    let is_positional = !given.is_empty() && given.iter().all(|text| split_name(text).0.is_none());
    let bindings = Program::bindings(entry)?
        .filter(|bindings| !(is_positional && given.len() == bindings.len()));
    let Some(bindings) = bindings else {
        return Ok(given.to_vec());
    };
    let position = |name: &str| bindings.iter().position(|binding| binding.name == name);
    let refuse = |text: &str, fault: &str| {
        const LISTED: usize = 24;
        let mut names: Vec<_> = bindings
            .iter()
            .take(LISTED)
            .map(|binding| &*binding.name)
            .collect();
        names.extend((bindings.len() > LISTED).then_some("…"));
        let names = if names.is_empty() {
            "none".into()
        } else {
            names.join(", ")
        };
        Stop::invalid(format!(
            "--arg {text:.200} {fault}; the shader's bindings are: {names}"
        ))
        .at(entry.id())
    };
    let mut ordered = vec![None; bindings.len()];
    for text in given {
        let name = split_name(text)
            .0
            .ok_or_else(|| refuse(text, "needs a name, as in u0=@out.npy"))?;
        match position(name) {
            Some(position) if ordered[position].replace(text).is_some() => {
                return Err(refuse(text, "repeats a name"));
            }
            Some(_) => {}
            // A counter that the shader never uses is no parameter.
            None if name.starts_with('u')
                && name.strip_suffix(".counter").and_then(position).is_some() => {}
            None => return Err(refuse(text, "names nothing that is declared")),
        }
    }
    let spell = |(text, binding): (Option<&String>, &mliri_interp::Binding)| {
        text.cloned()
            .unwrap_or_else(|| format!("{}={}", binding.name, binding.default))
    };
    Ok(ordered.into_iter().zip(&bindings).map(spell).collect())
}
