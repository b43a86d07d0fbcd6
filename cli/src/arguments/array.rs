//! `.npy` arrays as arguments, on the way in and on the way back.

use std::path::Path;

use mliri_conformance::boundary::memref_type;
use mliri_conformance::npy::{Array, Dtype, Kind};
use mliri_interp::{Machine, Pointer, Program, Stop, Value};
use mliri_ir::{Attr, AttrKind, Dense, Type, TypeKind};

use super::check_shape;
use crate::files::{self, Input};
use crate::report::Report;

/// An argument that came from a file.
pub(crate) struct Buffer {
    /// The stem of the file that it is written back to.
    pub name: String,
    array: Array,
    /// `None` if the program cannot change the elements.
    memory: Option<Place>,
}

enum Place {
    Bytes(Pointer),
    MemRef(Value, Type),
}

impl Place {
    /// The elements' bytes in row-major order, whatever the layout.
    fn row_major(&self, machine: &mut Machine<'_>) -> Result<Pointer, Stop> {
        let (memref, ty) = match self {
            Self::Bytes(pointer) => return Ok(*pointer),
            Self::MemRef(memref, ty) => (memref, ty),
        };
        let TypeKind::MemRef {
            element,
            layout: Some(_),
            ..
        } = ty.kind()
        else {
            return Ok(memref.memref()?.base);
        };
        let plain = memref_type(None, element.clone());
        let elements = machine.memref_elements(memref, ty)?;
        Ok(machine.memref_argument(&elements, &plain)?.memref()?.base)
    }
}

impl Buffer {
    pub(super) fn bind(
        machine: &mut Machine<'_>,
        name: String,
        array: Array,
        ty: &Type,
    ) -> Result<(Value, Self), Stop> {
        if ty.is_address() || ty.descriptor_block().is_some() {
            let pointer = machine.buffer(&array.data)?;
            return Ok((
                pointer.into(),
                Self {
                    name,
                    array,
                    memory: Some(Place::Bytes(pointer)),
                },
            ));
        }
        let memref = match ty.kind() {
            TypeKind::MemRef {
                element,
                layout: None,
                ..
            } if is_stored_as_in_arrays(element, machine.program()) => {
                let memref =
                    machine.zeroed_memref(&checked_shape(&array, ty, machine.program())?, ty)?;
                machine
                    .memory()
                    .write_bytes(memref.memref()?.base, &array.data)
                    .map(|()| memref)?
            }
            TypeKind::MemRef { .. } => {
                machine.memref_argument(value(&array, ty, machine.program())?.tensor()?, ty)?
            }
            _ => {
                return Ok((
                    value(&array, ty, machine.program())?,
                    Self {
                        name,
                        array,
                        memory: None,
                    },
                ));
            }
        };
        Ok((
            memref.clone(),
            Self {
                name,
                array,
                memory: Some(Place::MemRef(memref, ty.clone())),
            },
        ))
    }

    /// Writes the array into `folder`. Its warning, if it has one, is printed and added to
    /// `warnings`.
    pub(crate) fn save(
        self,
        folder: &Path,
        machine: &mut Machine<'_>,
        input: &Input,
        warnings: &mut Vec<Stop>,
    ) -> Result<(), Report> {
        let path = folder.join(format!("{}.npy", self.name));
        let (array, warning) = self
            .read_back(machine)
            .map_err(|stop| input.report(&stop))?;
        warning.map_or(Ok(()), |warning| {
            input.warn(warning, machine.options().strict, warnings)
        })?;
        files::write(&path, &array.encode())
    }

    /// The array as the run left it. Poison and undef bits come out as zeros, with a warning.
    fn read_back(self, machine: &mut Machine<'_>) -> Result<(Array, Option<Stop>), Stop> {
        let Self {
            name,
            mut array,
            memory,
        } = self;
        let Some(place) = memory else {
            return Ok((array, None));
        };
        let pointer = place.row_major(machine)?;
        let what = format!("a part of the output `{name}`");
        let warning = match machine
            .memory()
            .read_bytes(pointer, array.data.len() as u64, &what)
        {
            Ok(bytes) => {
                array.data.copy_from_slice(bytes);
                return Ok((array, None));
            }
            Err(warning) => warning,
        };
        for (offset, byte) in array.data.iter_mut().enumerate() {
            let word = machine
                .memory()
                .load_word(pointer.offset(offset as i64), 8, 1)
                .ok();
            *byte = word
                .filter(|word| word.as_poison().is_none())
                .map_or(0, |word| word.bits as u8);
        }
        Ok((array, Some(warning)))
    }
}

/// The array as a value of the type `ty`; for a memref, as a tensor of its elements.
pub(super) fn value(array: &Array, ty: &Type, program: &Program) -> Result<Value, Stop> {
    let shape = checked_shape(array, ty, program)?;
    let element = ty.element().unwrap_or(ty);
    let extents = Some(shape.iter().map(|&extent| Some(extent as i64)).collect());
    let tensor = Type::new(TypeKind::Tensor {
        shape: extents,
        element: element.clone(),
        encoding: None,
    });
    let constant = Attr::new(AttrKind::Dense(Dense {
        ty: tensor.clone(),
        bytes: array.data[..].into(),
        splat: false,
    }));
    let value_type = if ty.element().is_some() { &tensor } else { ty };
    Value::from_attr(&constant, value_type, program.module(), program.layout())
}

fn is_stored_as_in_arrays(element: &Type, program: &Program) -> bool {
    let stride = program.layout().layout(element).map(|layout| layout.stride);
    element
        .bit_width()
        .is_some_and(|width| stride.map(|bytes| 8 * bytes) == Some(width.into()))
}

/// The array's shape, if that and its elements suit `ty`.
fn checked_shape(array: &Array, ty: &Type, program: &Program) -> Result<Vec<usize>, Stop> {
    let shape: Vec<usize> = array.shape.iter().map(|&extent| extent as usize).collect();
    check_shape(&shape, ty, program.layout()).map_err(Stop::invalid)?;
    check_elements(array, ty.element().unwrap_or(ty)).map(|()| shape)
}

/// Nothing is converted: an array of another type is a mistake more often than not.
fn check_elements(array: &Array, element: &Type) -> Result<(), Stop> {
    if !holds(array.dtype, element) {
        return Err(Stop::invalid(format!(
            "its dtype {} does not hold elements of type {element}",
            array.dtype
        )));
    }
    // Elements narrower than a byte may be sign-extended or not.
    let Some(width) = element.bit_width().filter(|width| (1..8).contains(width)) else {
        return Ok(());
    };
    match array
        .data
        .iter()
        .position(|&byte| byte >> width != 0 && byte as i8 >> (width - 1) != -1)
    {
        Some(index) => Err(Stop::invalid(format!(
            "its element {index} does not fit in {element}"
        ))),
        None => Ok(()),
    }
}

fn holds(dtype: Dtype, element: &Type) -> bool {
    let kinds: &[Kind] = match element.kind() {
        TypeKind::Complex(part) => {
            return dtype.kind == Kind::Complex
                && holds(
                    Dtype {
                        kind: Kind::Float,
                        size: dtype.size / 2,
                        ..dtype
                    },
                    part,
                );
        }
        TypeKind::Integer { .. } | TypeKind::Index => &[Kind::Signed, Kind::Unsigned, Kind::Bool],
        TypeKind::Float(format) if ["f16", "f32", "f64"].contains(&format.name()) => &[Kind::Float],
        TypeKind::Float(_) => &[Kind::Unsigned, Kind::Bits],
        _ => &[],
    };
    kinds.contains(&dtype.kind)
        && element
            .bit_width()
            .is_some_and(|width| width.div_ceil(8) as usize == dtype.size)
}
