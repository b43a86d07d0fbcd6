//! `--arg` for a comparison, which calls each program in its own way.

use std::path::Path;

use mliri_conformance::boundary::memref_type;
use mliri_conformance::npy::{Array, Kind};
use mliri_conformance::{Argument, Given};
use mliri_interp::{Program, Stop};
use mliri_ir::{Type, TypeKind};
use mliri_semantics::float::Format;

use super::literal::Literal;
use super::{array, refusal, split_name};
use crate::files;

/// The words of each `--arg`.
pub(crate) struct Written {
    texts: Vec<String>,
    /// For one file.
    max_bytes: u64,
}

impl Written {
    pub(crate) fn new(texts: Vec<String>, max_bytes: u64) -> Self {
        Self { texts, max_bytes }
    }

    fn read(&self, spelling: &str, ty: &Type, program: &Program) -> Result<Argument, Stop> {
        let Some(path) = spelling.strip_prefix('@') else {
            let value = Literal::parse(spelling, ty)
                .and_then(|literal| literal.value(ty, program.layout()));
            return Ok(Argument::new(value.map_err(Stop::invalid)?, ty.clone()));
        };
        let bytes = files::read_within(Path::new(path), self.max_bytes)
            .map_err(|error| Stop::invalid(error.to_string()))?;
        let bytes = bytes
            .ok_or_else(|| Stop::limit(format!("it has more than {} bytes", self.max_bytes)))?;
        let mut contents =
            Array::decode(bytes).map_err(|error| Stop::invalid(error.to_string()))?;
        let is_pointer = ty.is_address();
        let ty = if is_pointer {
            as_plain_buffer(&mut contents)
        } else {
            ty.clone()
        };
        Ok(Argument::new(array::value(&contents, &ty, program)?, ty))
    }
}

/// The type of the array's bytes as a flat memref, whose floats compare as floats. Any other
/// elements become integers.
fn as_plain_buffer(array: &mut Array) -> Type {
    let dtype = &mut array.dtype;
    if dtype.kind == Kind::Complex {
        (dtype.kind, dtype.size) = (Kind::Float, dtype.size / 2);
    }
    let format = [Format::F16, Format::F32, Format::F64]
        .into_iter()
        .find(|format| format.width() as usize == 8 * dtype.size);
    let element = match format.filter(|_| dtype.kind == Kind::Float) {
        Some(format) => Type::new(TypeKind::Float(format)),
        None => {
            (dtype.kind, dtype.size) = (Kind::Unsigned, dtype.size.min(8));
            Type::integer(8 * dtype.size as u32)
        }
    };
    array.shape = vec![(array.data.len() / dtype.size) as u64];
    memref_type(Some(vec![None]), element)
}

impl Given for Written {
    fn count(&self) -> usize {
        self.texts.len()
    }

    fn argument(&self, position: usize, ty: &Type, program: &Program) -> Result<Argument, Stop> {
        let text = &self.texts[position];
        self.read(split_name(text).1, ty, program)
            .map_err(|stop| refusal(text, position, ty, &stop))
    }
}
