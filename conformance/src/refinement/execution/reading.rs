//! Reading what a function has left: its results, its buffers and the globals.

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{Kind, Machine, MemRefs, Pointer, Result, Shape, Stop, Value, lane_count};
use mliri_ir::Op;
use mliri_semantics::Number;
use smallvec::SmallVec;

use super::Subject;
use super::observation::{Part, Scalars};
use crate::refinement::convention::{Passing, returned_memref};
use crate::refinement::interface::Place;
use crate::refinement::leaves::{self, Leaf};

/// A splat can have any number of elements, and each is compared.
const MAX_ELEMENTS: usize = 1 << 28;

impl Subject<'_> {
    /// The memory of a global, or the buffer that the caller made for a place, if it made one.
    pub fn buffer_at<'b>(
        &'b self,
        place: Place,
        buffers: &'b [PlacedBuffer],
    ) -> Option<&'b PlacedBuffer> {
        let results = &self.convention.results;
        let argument = match place {
            Place::Argument(position) => position,
            Place::Result(position) if results[position].is_passed_in => {
                let earlier = results[..position]
                    .iter()
                    .filter(|result| result.is_passed_in);
                self.interface.parameters.len() + earlier.count()
            }
            Place::Result(_) => return None,
            Place::Global(index) => return self.globals.get(index),
        };
        buffers.get(self.buffer_arguments.binary_search(&argument).ok()?)
    }

    /// Reads each place that the interface observes, after the function has returned `values`.
    pub fn parts(
        &self,
        machine: &mut Machine<'_>,
        values: &[Value],
        buffers: &[PlacedBuffer],
        globals: &[PlacedBuffer],
    ) -> Result<SmallVec<[Part; 1]>> {
        let missing = || Stop::unsupported("a return of too few values");
        let mut returned = match values.first() {
            Some(packed) if self.convention.is_packed => packed.fields()?.iter(),
            _ => values.iter(),
        };
        let mut parts = SmallVec::new();
        for &(place, _) in &self.interface.observed {
            let elements = match (place, self.buffer_at(place, buffers)) {
                (Place::Global(index), _) => globals[index].elements(machine).map_err(|stop| {
                    let name = self.interface.globals[index].name;
                    Stop::unsupported(format!("reading the public global @{name}: {stop}"))
                })?,
                (_, Some(buffer)) => buffer.elements(machine)?,
                (Place::Argument(_), None) => return Err(missing()),
                (Place::Result(position), None) => {
                    let value = returned.next().ok_or_else(missing)?;
                    parts.push(self.returned_part(machine, position, value, buffers)?);
                    continue;
                }
            };
            parts.push(self.shaped_part(machine, elements.into(), buffers)?);
        }
        Ok(parts)
    }

    fn returned_part(
        &self,
        machine: &mut Machine<'_>,
        position: usize,
        value: &Value,
        buffers: &[PlacedBuffer],
    ) -> Result<Part> {
        if let Passing::Buffer(ty, handle) = &self.convention.results[position].passing {
            let memref = returned_memref(value, ty, *handle, self.program.layout())?;
            let elements = machine.memref_elements(&memref, ty)?;
            return self.shaped_part(machine, elements.into(), buffers);
        }
        if leaves::is_shaped(&self.interface.results[position]) {
            return self.shaped_part(machine, value.clone(), buffers);
        }
        Ok(Part {
            shape: Shape::new(),
            scalars: self.flatten(machine, value, buffers),
        })
    }

    fn shaped_part(
        &self,
        machine: &mut Machine<'_>,
        value: Value,
        buffers: &[PlacedBuffer],
    ) -> Result<Part> {
        let tensor = value.tensor()?;
        let shape: Shape = tensor.shape().into();
        if lane_count(&shape) > MAX_ELEMENTS {
            let message = format!("a result has more than {MAX_ELEMENTS} elements to compare");
            return Err(Stop::limit(message));
        }
        let holds_numbers = tensor
            .iter()
            .next()
            .is_some_and(|lane| lane.number().is_ok());
        let scalars = if holds_numbers {
            Scalars::Lanes(value)
        } else {
            self.flatten(machine, &value, buffers)
        };
        Ok(Part { shape, scalars })
    }

    fn flatten(
        &self,
        machine: &mut Machine<'_>,
        value: &Value,
        buffers: &[PlacedBuffer],
    ) -> Scalars {
        let mut numbers = SmallVec::new();
        leaves::flatten(value, &mut |leaf| {
            numbers.push(match leaf {
                Value::Number(number) => number.clone(),
                Value::Pointer(pointer) => self.locate(machine, *pointer, buffers),
                _ => Number::undef(Leaf::Pointer.width()),
            });
        });
        Scalars::Few(numbers)
    }

    /// A pointer as an object and an offset, which do not depend on where the objects lie.
    fn locate(
        &self,
        machine: &mut Machine<'_>,
        pointer: Pointer,
        buffers: &[PlacedBuffer],
    ) -> Number {
        let width = Leaf::Pointer.width();
        if let Some(poison) = pointer.as_poison() {
            return Number::poison(width, poison);
        }
        if !pointer.is_defined() {
            return Number::undef(width);
        }
        let pointer = machine.memory().resolve(pointer);
        let (object, base) = match machine.memory().extent(pointer) {
            Some(extent) => {
                let known = match extent.kind {
                    Kind::External => self.argument_object(pointer, buffers),
                    Kind::Global | Kind::Code => {
                        let module = machine.program().module();
                        extent
                            .origin
                            .and_then(|op| self.symbol_object(module.op(op)))
                    }
                    _ => None,
                };
                (known.unwrap_or(Leaf::OWN_OBJECT), extent.base)
            }
            // The object has been freed.
            None if pointer.allocation().is_some() => return Number::undef(width),
            None => (Leaf::NO_OBJECT, 0),
        };
        let offset = pointer.address().wrapping_sub(base);
        Number::from_u128(width, u128::from(object) << 64 | u128::from(offset))
    }

    /// The number of the object that is the argument into which `pointer` points.
    fn argument_object(&self, pointer: Pointer, buffers: &[PlacedBuffer]) -> Option<u64> {
        let holds_it = |buffer: &PlacedBuffer| {
            buffer
                .start()
                .is_ok_and(|start| start.allocation() == pointer.allocation())
        };
        let index = buffers.iter().position(holds_it)?;
        Some(Leaf::FIRST_ARGUMENT + self.buffer_arguments[index] as u64)
    }

    /// The number of the object that is this global or function.
    fn symbol_object(&self, symbol: Op<'_>) -> Option<u64> {
        let position = self
            .interface
            .symbols
            .binary_search(&symbol.symbol_name()?)
            .ok()?;
        Some(Leaf::FIRST_SYMBOL + position as u64)
    }
}
