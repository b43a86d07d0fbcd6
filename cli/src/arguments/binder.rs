//! From the terms of `--arg` to the arguments and the buffers of an invocation.

use std::path::Path;
use std::sync::Arc;

use mliri_interp::invocation::npy::{Array, Dtype};
use mliri_interp::invocation::types::{TensorMapKind, admits_shape, field_types};
use mliri_interp::invocation::{
    Argument, Buffer, BufferId, Cast, Invocation, Region, Storage, TensorMap, View,
};
use mliri_interp::{Program, Result, Stop, Value};
use mliri_ir::{Type, TypeKind};

use super::options::Options;
use super::syntax::Term;
use crate::files;

/// An array that `--out-dir` writes after the run.
pub(crate) struct Kept {
    /// The stem of its file.
    pub name: String,
    pub source: Source,
}

pub(crate) enum Source {
    Buffer(BufferId),
    /// An array that was passed by value, which the program cannot change.
    Value(Arc<Array>),
}

pub(super) struct Binder<'p> {
    program: &'p Program,
    /// The limit on the size of one file.
    max_bytes: u64,
    pub invocation: Invocation,
    pub kept: Vec<Kept>,
    /// What `%name` can refer to.
    buffers: Vec<(String, BufferId)>,
    /// A storage has no elements of its own, so its views count those of its file.
    storages: Vec<(BufferId, Dtype)>,
}

impl<'p> Binder<'p> {
    pub fn new(program: &'p Program, invocation: Invocation, max_bytes: u64) -> Self {
        Self {
            program,
            max_bytes,
            invocation,
            kept: Vec::new(),
            buffers: Vec::new(),
            storages: Vec::new(),
        }
    }

    /// The argument for a parameter or a field of the type `ty`. A buffer that the term makes is
    /// called `name`.
    pub fn argument(&mut self, term: &Term<'_>, ty: &Type, name: &str) -> Result<Argument> {
        let is_memref = matches!(ty.kind(), TypeKind::MemRef { .. });
        match term {
            Term::Named(name, term) => self.argument(term, ty, name),
            _ if term.is_literal() => match term
                .value(ty, self.program.layout())
                .map_err(Stop::invalid)?
            {
                elements @ Value::Tensor(_) if is_memref => {
                    let buffer = self.add_buffer(name, Buffer::Elements(elements, ty.clone()))?;
                    Ok(Argument::MemRef(Region::whole(buffer), ty.clone()))
                }
                value => Ok(Argument::Value(value)),
            },
            Term::List(items) => self.aggregate(items, ty, name),
            Term::Call("tensormap", operands) if takes_pointer(ty) => {
                self.tensor_map(operands, name)
            }
            _ if is_memref => Ok(Argument::MemRef(
                self.region(term, Some(ty), name)?,
                ty.clone(),
            )),
            _ if takes_pointer(ty) => Ok(Argument::Pointer(self.region(term, None, name)?)),
            Term::File(path) => {
                let array = read_array(path, self.max_bytes)?;
                let value = array.to_value(ty, self.program)?;
                self.keep(name, Source::Value(Arc::new(array)))?;
                Ok(Argument::Value(value))
            }
            _ => Err(Stop::invalid(
                "only a pointer or a memref can refer to a buffer",
            )),
        }
    }

    /// A struct or an array that has a buffer in it.
    fn aggregate(&mut self, items: &[Term<'_>], ty: &Type, name: &str) -> Result<Argument> {
        let mut parts = |types: Vec<&Type>| {
            if types.len() != items.len() {
                return Err(Stop::invalid(format!(
                    "{ty} takes a list of {} elements",
                    types.len()
                )));
            }
            let typed = items.iter().zip(types).enumerate();
            typed
                .map(|(index, (item, ty))| self.argument(item, ty, &format!("{name}.{index}")))
                .collect()
        };
        match (field_types(ty), ty.kind()) {
            (Some(types), _) => parts(types).map(Argument::Fields),
            (None, TypeKind::Array { len, element }) if *len == items.len() as u64 => {
                parts(vec![element; items.len()]).map(Argument::Elements)
            }
            _ => Err(Stop::invalid(format!(
                "this list is not a value of type {ty}"
            ))),
        }
    }

    /// A buffer, or a view of one. `memref` is the type that a new buffer is laid out as.
    fn region(&mut self, term: &Term<'_>, memref: Option<&Type>, name: &str) -> Result<Region> {
        match term {
            Term::Named(name, term) => self.region(term, memref, name),
            Term::Call("view", operands) => {
                let (viewed, options) =
                    Options::split("view", operands, &["offset", "sizes", "strides"])?;
                let buffer = self.buffer(viewed, None, name)?;
                let view = View {
                    cast: self.cast_of(buffer),
                    offset: options.integer("offset")?.unwrap_or(0),
                    sizes: options.integers("sizes")?,
                    strides: options.integers("strides")?,
                };
                Ok(Region {
                    buffer,
                    view: Some(Box::new(view)),
                })
            }
            _ => {
                let buffer = self.buffer(term, memref, name)?;
                let whole = |cast| View {
                    cast: Some(cast),
                    ..View::default()
                };
                let view = self.cast_of(buffer).map(whole).map(Box::new);
                Ok(Region { buffer, view })
            }
        }
    }

    fn cast_of(&self, buffer: BufferId) -> Option<Cast> {
        let &(_, dtype) = self.storages.iter().find(|(id, _)| *id == buffer)?;
        Some(Cast {
            byte_offset: 0,
            dtype,
        })
    }

    fn buffer(&mut self, term: &Term<'_>, memref: Option<&Type>, name: &str) -> Result<BufferId> {
        let layout = self.program.layout();
        let buffer = match term {
            Term::Named(name, term) => return self.buffer(term, memref, name),
            Term::Reference(name) => return self.find_buffer(name),
            Term::Call("storage", operands) => return self.storage(operands, name),
            Term::File(path) => {
                let array = Arc::new(read_array(path, self.max_bytes)?);
                match memref {
                    Some(ty) => Buffer::of_array(array, ty, layout)?,
                    None => Buffer::Bytes(array),
                }
            }
            Term::Uninitialised(written) => uninitialised(*written, memref, self.program)?,
            _ => {
                return Err(Stop::invalid(
                    "expected a buffer: `@file.npy`, `uninit<…>`, `storage(…)` or `%name`",
                ));
            }
        };
        let id = self.add_buffer(name, buffer)?;
        self.keep(name, Source::Buffer(id))?;
        Ok(id)
    }

    /// The memory of a host's tensor, exactly as a launch found it.
    fn storage(&mut self, operands: &[Term<'_>], name: &str) -> Result<BufferId> {
        let known = ["undef", "gaps", "address", "reaches"];
        let (contents, options) = Options::split("storage", operands, &known)?;
        let Term::File(path) = contents else {
            return Err(Stop::invalid("a storage starts with its `@file.npy`"));
        };
        let Array { dtype, data, .. } = read_array(path, self.max_bytes)?;
        let storage = Storage {
            name: name.to_owned(),
            undefined: self.byte_mask(options.file("undef")?, data.len())?,
            gaps: self.byte_mask(options.file("gaps")?, data.len())?,
            address: options.integer("address")?.map(|address| address as u64),
            bytes: data,
        };
        let id = self.add_buffer(name, Buffer::Storage(Arc::new(storage)))?;
        self.storages.push((id, dtype));
        self.keep(name, Source::Buffer(id))?;
        for (index, other) in options.list("reaches")?.iter().enumerate() {
            self.buffer(other, None, &format!("{name}.{index}"))?;
        }
        Ok(id)
    }

    /// One flag for each of `size` bytes, or none if there is no file.
    fn byte_mask(&self, path: Option<&str>, size: usize) -> Result<Vec<bool>> {
        let Some(path) = path else {
            return Ok(Vec::new());
        };
        let mask = read_array(path, self.max_bytes)?;
        if mask.dtype.size != 1 || mask.data.len() != size {
            return Err(Stop::invalid(format!(
                "{path} must have one bool for each of the storage's {size} bytes"
            )));
        }
        Ok(mask.data.into_iter().map(|flag| flag != 0).collect())
    }

    fn tensor_map(&mut self, operands: &[Term<'_>], name: &str) -> Result<Argument> {
        let known = [
            "box", "swizzle", "fill", "type", "pad", "lower", "upper", "steps",
        ];
        let (tensor, options) = Options::split("tensormap", operands, &known)?;
        let lacks_box = || Stop::invalid("a tensor map needs its box, as in `box=[64, 64]`");
        let map = TensorMap {
            tensor: self.region(tensor, None, name)?,
            element: options.word("type")?.map(parse_type).transpose()?,
            window: options.integers("box")?.ok_or_else(lacks_box)?,
            swizzle: options
                .integer("swizzle")?
                .filter(|&bytes| bytes != 0)
                .map(|bytes| bytes as u64),
            fills_with_nan: match options.word("fill")? {
                None | Some("zero") => false,
                Some("nan") => true,
                Some(_) => return Err(Stop::invalid("`fill` is `zero` or `nan`")),
            },
            kind: tensor_map_kind(&options)?,
        };
        Ok(Argument::TensorMap(Box::new(map)))
    }

    fn find_buffer(&self, name: &str) -> Result<BufferId> {
        let found = self.buffers.iter().find(|(known, _)| known == name);
        let unknown = || Stop::invalid(format!("no earlier argument has a buffer called `{name}`"));
        found.map(|&(_, id)| id).ok_or_else(unknown)
    }

    fn add_buffer(&mut self, name: &str, buffer: Buffer) -> Result<BufferId> {
        if self.find_buffer(name).is_ok() {
            return Err(name_is_taken(name));
        }
        let id = self.invocation.add_buffer(buffer);
        self.buffers.push((name.to_owned(), id));
        Ok(id)
    }

    fn keep(&mut self, name: &str, source: Source) -> Result<()> {
        if self.kept.iter().any(|kept| kept.name == name) {
            return Err(name_is_taken(name));
        }
        let name = name.to_owned();
        self.kept.push(Kept { name, source });
        Ok(())
    }
}

fn name_is_taken(name: &str) -> Stop {
    Stop::invalid(format!("another argument has the name `{name}`"))
}

/// Before it is lowered, a descriptor of Triton's comes as a pointer to its tensor.
fn takes_pointer(ty: &Type) -> bool {
    ty.is_address() || ty.descriptor_block().is_some()
}

fn parse_type(text: &str) -> Result<Type> {
    mliri_ir::parse_type(text)
        .map_err(|error| Stop::invalid(format!("`{text}` is no type: {}", error.message)))
}

/// The buffer of `uninit<written>`, laid out as the type `memref` if there is one.
fn uninitialised(
    written: Option<&str>,
    memref: Option<&Type>,
    program: &Program,
) -> Result<Buffer> {
    let lacks_shape = || Stop::invalid("`uninit` needs a static shape, as in `uninit<4x8xf32>`");
    let written = written
        .map(|text| parse_type(&format!("memref<{text}>")))
        .transpose()?;
    let shaped = written.as_ref().or(memref).ok_or_else(lacks_shape)?;
    let shape = shaped.static_shape().ok_or_else(lacks_shape)?;
    let shape: Vec<usize> = shape.into_iter().map(|extent| extent as usize).collect();
    let ty = memref.unwrap_or(shaped);
    if shaped.element() != ty.element() || !admits_shape(ty, &shape, program.layout()) {
        return Err(Stop::invalid(
            "its shape or its elements are not those of the parameter",
        ));
    }
    Buffer::uninitialised(&shape, ty, program.layout())
}

fn read_array(path: &str, max_bytes: u64) -> Result<Array> {
    let bytes = files::read_within(Path::new(path), max_bytes)
        .map_err(|error| Stop::invalid(format!("cannot read {path}: {error}")))?
        .ok_or_else(|| Stop::limit(format!("it has more than {max_bytes} bytes")))?;
    Array::decode(bytes).map_err(|error| Stop::invalid(error.to_string()))
}

fn tensor_map_kind(options: &Options<'_, '_>) -> Result<TensorMapKind> {
    let lower = options.integers("lower")?;
    let upper = options.integers("upper")?;
    let steps = options.integers("steps")?;
    match (options.word("pad")?, lower, upper) {
        (None, None, None) if steps.is_none() => Ok(TensorMapKind::Tiled),
        (Some("nibbles"), None, None) if steps.is_none() => Ok(TensorMapKind::PaddedNibbles),
        (None, Some(lower_corner), Some(upper_corner)) => Ok(TensorMapKind::Im2col {
            steps: steps.unwrap_or_else(|| vec![1; lower_corner.len()]),
            lower_corner,
            upper_corner,
        }),
        _ => Err(Stop::invalid(
            "a tensor map may have `pad=nibbles`, or for im2col `lower`, `upper` and perhaps `steps`",
        )),
    }
}
