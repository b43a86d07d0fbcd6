//! From `--arg` to the values that the entry point is called with.

mod array;
mod bindings;
mod literal;
mod written;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use mliri_conformance::boundary::admits_shape;
use mliri_conformance::{c_main, npy};
use mliri_interp::{Machine, Program, Stop, Value};
use mliri_ir::{DataLayout, Op, Type, TypeKind};

pub(crate) use self::array::Buffer;
pub(crate) use self::bindings::in_order;
use self::literal::Literal;
pub(crate) use self::written::Written;
use crate::files::{self, Input};
use crate::report::Report;
use crate::words::clipped;

#[derive(Default)]
pub(crate) struct Arguments {
    pub values: Vec<Value>,
    /// Those that came from `.npy` files.
    pub buffers: Vec<Buffer>,
}

impl Arguments {
    /// `command_line` is the `argv` of a `main(argc, argv)` that is given no `--arg`.
    pub(crate) fn bind(
        machine: &mut Machine<'_>,
        input: &Input,
        entry: Op<'_>,
        given: &[String],
        command_line: &[&OsStr],
    ) -> Result<Self, Report> {
        let given = in_order(entry, given).map_err(|stop| input.report(&stop))?;
        let parameters = Program::signature(entry)
            .map(|signature| signature.parameters)
            .unwrap_or_default();
        if given.is_empty() && c_main::is_c_main(entry) {
            let words: Vec<_> = command_line
                .iter()
                .map(|word| word.as_encoded_bytes())
                .collect();
            let values =
                c_main::arguments(machine, entry, &words).map_err(|stop| input.report(&stop))?;
            return Ok(Self {
                values,
                buffers: Vec::new(),
            });
        }
        if given.len() != parameters.len() {
            return Err(input.report(&miscount(entry, parameters.len(), given.len())));
        }
        if command_line.len() > 1 {
            let message =
                "the words after `--` are only for a `main(argc, argv)` that is given no --arg";
            return Err(input.report(&Stop::invalid(message).at(entry.id())));
        }
        let mut arguments = Self::default();
        for (text, ty) in given.iter().zip(&parameters) {
            arguments.add(machine, input, text, ty)?;
        }
        Ok(arguments)
    }

    /// For a launcher that takes any number of buffers.
    pub(crate) fn pointers(
        machine: &mut Machine<'_>,
        input: &Input,
        given: &[String],
    ) -> Result<Self, Report> {
        let mut arguments = Self::default();
        let ty = Type::new(TypeKind::Pointer { space: 0 });
        given
            .iter()
            .try_for_each(|text| arguments.add(machine, input, text, &ty))
            .map(|()| arguments)
    }

    fn add(
        &mut self,
        machine: &mut Machine<'_>,
        input: &Input,
        text: &str,
        ty: &Type,
    ) -> Result<(), Report> {
        let position = self.values.len();
        let refuse = |stop: Stop| input.report(&refusal(text, position, ty, &stop));
        let (name, spelling) = split_name(text);
        let value = match spelling.strip_prefix('@') {
            None => literal_value(machine, spelling, ty).map_err(refuse)?,
            Some(path) => {
                let name = name.map_or_else(|| format!("arg{position}"), str::to_owned);
                if self.buffers.iter().any(|buffer| buffer.name == name) {
                    return Err(refuse(Stop::invalid(format!(
                        "another argument has the name `{name}`"
                    ))));
                }
                let bytes = files::read(Path::new(path), machine.options().max_memory)?;
                let array = npy::Array::decode(bytes)
                    .map_err(|error| refuse(Stop::invalid(error.to_string())))?;
                let (value, buffer) = Buffer::bind(machine, name, array, ty).map_err(refuse)?;
                self.buffers.push(buffer);
                value
            }
        };
        self.values.push(value);
        Ok(())
    }
}

/// The files that the text of one `--arg` reads.
pub(crate) fn files_named_by(text: &str) -> Vec<PathBuf> {
    let (_, spelling) = split_name(text);
    Vec::from_iter(spelling.strip_prefix('@').map(PathBuf::from))
}

pub(crate) fn miscount(entry: Op<'_>, needed: usize, given: usize) -> Stop {
    let name = Program::name(entry);
    Stop::invalid(format!(
        "@{name} needs one --arg for each of its {needed} parameter(s), but got {given}"
    ))
    .at(entry.id())
}

fn refusal(text: &str, position: usize, ty: &Type, stop: &Stop) -> Stop {
    Stop::new(
        stop.reason(),
        format!(
            "--arg {}, for parameter {position} of type {ty}: {stop}",
            clipped(text)
        ),
    )
}

/// A name becomes part of a file name, so it has no separator in it.
fn split_name(text: &str) -> (Option<&str>, &str) {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name
                .chars()
                .all(|character| character.is_alphanumeric() || "_.-".contains(character))
    };
    text.split_once('=')
        .filter(|(name, _)| is_name(name))
        .map_or((None, text), |(name, value)| (Some(name), value))
}

fn literal_value(machine: &mut Machine<'_>, text: &str, ty: &Type) -> Result<Value, Stop> {
    let layout = machine.program().layout();
    let value = Literal::parse(text, ty)
        .and_then(|literal| literal.value(ty, layout))
        .map_err(Stop::invalid)?;
    match (ty.kind(), &value) {
        (TypeKind::MemRef { .. }, Value::Tensor(elements)) => machine.memref_argument(elements, ty),
        _ => Ok(value),
    }
}

fn check_shape(shape: &[usize], ty: &Type, layout: &DataLayout) -> Result<(), String> {
    if admits_shape(ty, shape, layout) {
        Ok(())
    } else {
        Err(format!("its shape is {shape:?}"))
    }
}
