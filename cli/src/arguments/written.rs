//! `--arg` for a comparison, which calls each program in its own way.

use mliri_conformance::{Argument, Given};
use mliri_interp::invocation::Buffer;
use mliri_interp::invocation::npy::{Array, Dtype, Kind};
use mliri_interp::invocation::types::memref_type;
use mliri_interp::{Program, Stop};
use mliri_ir::{Type, TypeKind};

use super::binder::{read_array, uninitialised};
use super::syntax::Term;
use super::{parse, refusal};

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

    fn read(&self, text: &str, ty: &Type, program: &Program) -> Result<Argument, Stop> {
        let is_memref = matches!(ty.kind(), TypeKind::MemRef { .. });
        match parse(text, ty)?.term {
            Term::File(path) => {
                let mut array = read_array(path, self.max_bytes)?;
                let ty = if ty.is_address() {
                    flatten(&mut array)
                } else {
                    ty.clone()
                };
                Ok(Argument::new(array.to_value(&ty, program)?, ty))
            }
            Term::Uninitialised(written) if is_memref || ty.is_address() => {
                match uninitialised(written, is_memref.then_some(ty), program)? {
                    Buffer::Elements(elements, ty) => Ok(Argument::new(elements, ty)),
                    _ => Err(Stop::unsupported("this kind of buffer")),
                }
            }
            literal if literal.is_literal() => {
                let value = literal.value(ty, program.layout()).map_err(Stop::invalid)?;
                Ok(Argument::new(value, ty.clone()))
            }
            _ => Err(Stop::invalid(
                "only `run` and `debug` take this kind of argument",
            )),
        }
    }
}

/// Makes the array a flat list of floats or else integers, as which its bytes are compared. Gives
/// its memref type.
fn flatten(array: &mut Array) -> Type {
    let Dtype { kind, size, .. } = array.dtype;
    array.dtype = match kind {
        Kind::Float if matches!(size, 2 | 4 | 8) => Dtype::new(Kind::Float, size),
        Kind::Complex if size <= 16 => Dtype::new(Kind::Float, size / 2),
        _ => Dtype::new(Kind::Signed, size.min(8)),
    };
    array.shape = vec![(array.data.len() / array.dtype.size) as u64];
    memref_type(Some(vec![None]), array.dtype.element_type())
}

impl Given for Written {
    fn count(&self) -> usize {
        self.texts.len()
    }

    fn argument(&self, position: usize, ty: &Type, program: &Program) -> Result<Argument, Stop> {
        let text = &self.texts[position];
        self.read(text, ty, program)
            .map_err(|stop| refusal(text, position, ty, &stop))
    }
}
