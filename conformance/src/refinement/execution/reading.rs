//! Reading what a function has left: its results, the caller's buffers and the globals.

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{Machine, MemRefs, Result, Stop, Ub, Value};
use mliri_ir::Attr;

use super::Subject;
use super::observation::{Parts, Root};
use super::reader::{Following, Objects, Reader};
use crate::refinement::convention::{Passing, returned_memref};
use crate::refinement::halves;
use crate::refinement::input::Input;
use crate::refinement::leaves::{self, Leaf, Pattern};

impl Subject<'_> {
    /// The memory of a global, or the buffer that the caller made for a place, if it made one.
    pub fn buffer_at<'b>(
        &'b self,
        root: Root,
        buffers: &'b [PlacedBuffer],
    ) -> Option<&'b PlacedBuffer> {
        let results = &self.convention.results;
        match root {
            Root::Buffer(index) => buffers.get(index),
            // The buffers for results come last.
            Root::Result(position) if results[position].is_passed_in => {
                let from_here = results[position..].iter();
                let count = from_here.filter(|result| result.is_passed_in).count();
                buffers.get(buffers.len().checked_sub(count)?)
            }
            Root::Global(index) => self.globals.get(index),
            _ => None,
        }
    }

    /// The names of the objects of a call that has these buffers.
    pub(super) fn objects(&self, input: &Input, buffers: &[PlacedBuffer]) -> Objects {
        let starts = buffers.iter().take(input.buffers.len());
        let symbols = &self.interface.symbols;
        Objects {
            buffers: starts
                .filter_map(|buffer| buffer.start().ok()?.allocation())
                .collect(),
            symbols: (!symbols.is_empty()).then(|| symbols.clone()),
        }
    }

    /// Reads all that the caller observes, after the function has returned `values`. That leaves
    /// the machine's memory unfit to run on.
    pub fn parts(
        &self,
        machine: &mut Machine<'_>,
        input: &Input,
        values: &[Value],
        [buffers, globals]: [&[PlacedBuffer]; 2],
    ) -> Result<Parts> {
        let objects = match machine.known_state::<crate::refinement::events::Log>() {
            Some(log) => log.objects.clone(),
            None => self.objects(input, buffers),
        };
        let mut parts = Parts::new();
        let mut reader = Reader {
            cx: machine,
            objects: &objects,
            parts: &mut parts,
            following: Following::OwnObjects,
        };
        self.read_results(&mut reader, values, buffers)?;
        for (index, (contents, buffer)) in input.buffers.iter().zip(buffers).enumerate() {
            let parameter = contents.parameter.map(|at| &self.interface.parameters[at]);
            // With a size, the attribute spoils only what the machine has made poison.
            let dead = parameter.and_then(|it| it.attribute("llvm.dead_on_return"));
            if dead.is_some_and(|size| size.as_u64().is_none()) {
                continue;
            }
            let pattern = leaves::of_type(&contents.ty, self.interface.layout)?;
            read_buffer(&mut reader, Root::Buffer(index), buffer, &pattern)?;
        }
        for (index, (global, memory)) in self.interface.globals.iter().zip(globals).enumerate() {
            read_buffer(&mut reader, Root::Global(index), memory, &global.pattern).map_err(
                |stop| {
                    Stop::unsupported(format!(
                        "reading the public global @{}: {stop}",
                        global.name
                    ))
                },
            )?;
        }
        parts.sort_by_key(|part| part.place);
        Ok(parts)
    }

    fn read_results(
        &self,
        reader: &mut Reader<'_, '_>,
        values: &[Value],
        buffers: &[PlacedBuffer],
    ) -> Result<()> {
        let is_for_each_thread = self.returns_for_each_thread();
        let is_packed = self.returned_count() > values.len();
        let mut returned = match values {
            [packed] if is_packed => packed.fields()?.iter(),
            _ => values.iter(),
        };
        for (position, pattern) in self.interface.result_patterns.iter().enumerate() {
            let root = Root::Result(position);
            if let Some(buffer) = self.buffer_at(root, buffers) {
                read_buffer(reader, root, buffer, pattern)?;
                continue;
            }
            let missing = || Stop::unsupported("a return of too few values");
            let value = returned.next().ok_or_else(missing)?;
            if let Passing::Halved(_) = self.convention.results[position].passing {
                if is_for_each_thread {
                    return Err(Stop::unsupported("the halves of a result of each thread"));
                }
                let declared = &self.interface.results[position];
                let whole = halves::join(value, declared, self.program.layout())?;
                reader.add_value(root.into(), &whole, pattern);
                continue;
            }
            require_width(value, pattern)?;
            if let Passing::Buffer(ty, handle) = &self.convention.results[position].passing {
                let memref = returned_memref(value, ty, *handle, self.program.layout())?;
                let elements = reader.cx.memref_elements(&memref, ty)?;
                reader.add_elements(root.into(), elements.into(), pattern)?;
            } else if is_for_each_thread || leaves::is_shaped(&self.interface.results[position]) {
                reader.add_elements(root.into(), value.clone(), pattern)?;
            } else {
                self.require_lasting(reader, value)?;
                reader.add_value(root.into(), value, pattern);
            }
        }
        Ok(())
    }

    /// How many results the function returns, and does not fill in.
    pub(super) fn returned_count(&self) -> usize {
        let results = self.convention.results.iter();
        results.filter(|result| !result.is_passed_in).count()
    }

    /// The machine checks a `dereferenceable` result while the function's allocas still live.
    fn require_lasting(&self, reader: &mut Reader<'_, '_>, result: &Value) -> Result<()> {
        let &Value::Pointer(pointer) = result else {
            return Ok(());
        };
        let attributes = self.function.attr("res_attrs").and_then(Attr::as_array);
        let promise = attributes.and_then(|all| all.first()?.get("llvm.dereferenceable"));
        let is_dangling =
            pointer.allocation().is_some() && reader.cx.memory().extent(pointer).is_none();
        if promise.is_some() && is_dangling {
            let message = "the `dereferenceable` result points to memory that ends with the call";
            return Err(Stop::ub(Ub::Attribute, message).at(self.function.id()));
        }
        Ok(())
    }
}

/// A conversion that has stopped halfway may leave a function that belies its type.
fn require_width(result: &Value, pattern: &Pattern) -> Result<()> {
    let first_lane = result.tensor().ok().and_then(|lanes| lanes.iter().next());
    match (first_lane.as_ref().unwrap_or(result), pattern.first()) {
        (Value::Number(number), Some(leaf)) if number.width() != leaf.width() => Err(
            Stop::unsupported("a result of another type than the function declares"),
        ),
        _ => Ok(()),
    }
}

fn read_buffer(
    reader: &mut Reader<'_, '_>,
    root: Root,
    buffer: &PlacedBuffer,
    pattern: &Pattern,
) -> Result<()> {
    let start = buffer.start()?;
    if reader.cx.memory().extent(start).is_none() {
        let sizes = buffer.memref.memref()?.sizes.iter();
        let shape = sizes.map(|&size| size as usize).collect();
        reader.add_freed(root.into(), shape, pattern);
        return Ok(());
    }
    if !pattern.contains(&Leaf::Pointer) {
        for (address, word) in reader.follow_buffer(root.into(), start) {
            let word = word.word().unwrap_or_default();
            // A constant cannot be overwritten, and then its addresses are compared as they are.
            _ = reader.cx.memory().store_word(address, 64, 1, word);
        }
    }
    let elements = reader.cx.memref_elements(&buffer.memref, &buffer.ty)?;
    reader.add_elements(root.into(), elements.into(), pattern)
}
