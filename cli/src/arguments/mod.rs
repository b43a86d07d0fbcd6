//! From `--arg` to the invocation of an entry point.

mod binder;
mod literal;
mod options;
mod syntax;
mod written;

use std::path::PathBuf;

use mliri_interp::BuiltIn;
use mliri_interp::invocation::{Assigned, Invocation, Launcher, assign_bindings};
use mliri_interp::{Program, Result, Stop, Value};
use mliri_ir::{DataLayout, Op, Type};

use self::binder::Binder;
pub(crate) use self::binder::{Kept, Source};
use self::syntax::{Spelling, split_name};
pub(crate) use self::written::Written;
use crate::words::{clipped, counted};

/// What the flags of `run` or `debug` ask for.
pub(crate) struct Request {
    pub invocation: Invocation,
    /// The arrays that came from files, and the uninitialised ones.
    pub kept: Vec<Kept>,
}

impl Request {
    /// `given` has the text of each `--arg`. No file may have more than `max_bytes`.
    pub(crate) fn new(
        program: &Program,
        entry: Op<'_>,
        launcher: Launcher,
        given: &[String],
        max_bytes: u64,
    ) -> Result<Self> {
        let given = in_order(entry, given)?;
        let types = launcher.parameters(entry, given.len()).map_err(|_| {
            let needed =
                Program::signature(entry).map_or(0, |signature| signature.parameters.len());
            miscount(entry, needed, given.len())
        })?;
        Self::bind(
            program,
            Invocation::new(entry, launcher),
            &given,
            &types,
            max_bytes,
        )
    }

    /// Adds an argument for each of the types, from the leading texts.
    fn bind(
        program: &Program,
        invocation: Invocation,
        given: &[String],
        types: &[Type],
        max_bytes: u64,
    ) -> Result<Self> {
        let mut binder = Binder::new(program, invocation, max_bytes);
        for (position, (text, ty)) in given.iter().zip(types).enumerate() {
            let argument = parse(text, ty).and_then(|spelling| {
                let numbered = format!("arg{position}");
                binder.argument(&spelling.term, ty, spelling.name.unwrap_or(&numbered))
            });
            let argument = argument.map_err(|stop| refusal(text, position, ty, &stop))?;
            binder.invocation.add_argument(argument);
        }
        Ok(Self {
            invocation: binder.invocation,
            kept: binder.kept,
        })
    }
}

/// One `--arg` for each parameter, in order. Only those of a shader can come in another order, or
/// be left out.
pub(crate) fn in_order(entry: Op<'_>, given: &[String]) -> Result<Vec<String>> {
    let names: Vec<_> = given.iter().map(|text| split_name(text).0).collect();
    let Some(assigned) = assign_bindings(entry, &names)? else {
        return Ok(given.to_vec());
    };
    let text_of = |assigned| match assigned {
        Assigned::Given(position) => given[position].clone(),
        Assigned::Default(binding) => format!("{}={}", binding.name, binding.default),
    };
    Ok(assigned.into_iter().map(text_of).collect())
}

/// The value that a literal of `--arg` spells.
pub(crate) fn literal_value(text: &str, ty: &Type, layout: &DataLayout) -> Result<Value> {
    let value = parse(text, ty)?.term.value(ty, layout);
    value.map_err(Stop::invalid)
}

/// The files that the text of one `--arg` reads.
pub(crate) fn files_named_by(text: &str) -> Vec<PathBuf> {
    Spelling::parse(text)
        .map(|spelling| spelling.term.files())
        .unwrap_or_default()
}

pub(crate) fn miscount(entry: Op<'_>, needed: usize, given: usize) -> Stop {
    let name = Program::name(entry);
    let parameters = counted(needed, "parameter");
    let message =
        format!("@{name} has {parameters}, and needs one --arg for each, but got {given}");
    Stop::invalid(message).at(entry.id())
}

/// Parses the `--arg` for a parameter of the type `ty`.
fn parse<'t>(text: &'t str, ty: &Type) -> Result<Spelling<'t>> {
    let spelling = Spelling::parse(text).map_err(Stop::invalid)?;
    match spelling.ty {
        Some(written) if written != ty.to_string() => {
            Err(Stop::invalid(format!("its type is given as {written}")))
        }
        _ => Ok(spelling),
    }
}

fn refusal(text: &str, position: usize, ty: &Type, stop: &Stop) -> Stop {
    let text = clipped(text);
    let message = format!("--arg {text}, for parameter {position} of type {ty}: {stop}");
    Stop::new(stop.reason(), message)
}
