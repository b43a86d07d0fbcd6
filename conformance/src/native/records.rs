//! A call as bytes that native code reads, and its answer.
//!
//! A record is its size, the length of standard output after the call, the arguments, room for the
//! result, and the buffers. A pointer is an offset into it. The answer is the record after the
//! call, and then for each returned memref a count of bytes and those bytes, from its aligned
//! pointer on. Last come the bytes of each global that is compared.

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{Machine, MemRef, Pointer, Result, Stop, Value};
use mliri_ir::Type;

use crate::refinement::Input;
use crate::refinement::execution::{End, Observation, Subject};

/// Of a record and of each buffer in it, as in the interpreter.
pub(super) const ALIGNMENT: u64 = 256;
pub(super) const HEADER: u64 = 16;

/// A returned memref.
pub(super) struct Returned {
    /// Its position among packed results.
    pub field: Option<usize>,
    pub rank: usize,
    pub element_size: u64,
}

/// Types with their offsets.
pub(super) struct Layout {
    pub parameters: Vec<(Type, u64)>,
    pub result: Option<(Type, u64)>,
    pub memrefs: Vec<Returned>,
    /// The size in bytes of each global that is compared.
    pub global_sizes: Vec<u64>,
    pub size: u64,
}

pub(super) struct Record {
    pub bytes: Vec<u8>,
    input: Input,
}

/// What is undef, such as padding, reads as zero.
fn bytes_at(machine: &mut Machine<'_>, pointer: Pointer, size: u64) -> Result<Vec<u8>> {
    if let Ok(bytes) = machine.memory().read_bytes(pointer, size, "") {
        return Ok(bytes.to_vec());
    }
    (0..size)
        .map(|offset| {
            Ok(machine
                .memory()
                .load_word(pointer.offset(offset as i64), 8, 1)?
                .bits as u8)
        })
        .collect()
}

/// The caller's memory, each with its size and its offset in the record.
fn regions(
    machine: &mut Machine<'_>,
    buffers: &[PlacedBuffer],
    mut end: u64,
) -> Result<Vec<(Pointer, u64, u64)>> {
    let region = |buffer: &PlacedBuffer| {
        let start = buffer.start()?;
        let size = machine
            .memory()
            .extent(start)
            .map_or(0, |extent| extent.size);
        let offset = end.next_multiple_of(ALIGNMENT);
        end = offset + size;
        Ok((start, size, offset))
    };
    buffers.iter().map(region).collect()
}

/// The same view of a copy of a global's memory.
fn moved_to(global: &PlacedBuffer, start: Pointer) -> Result<PlacedBuffer> {
    let memref = MemRef {
        allocated: start,
        base: start,
        ..global.memref.memref()?.clone()
    };
    Ok(PlacedBuffer {
        memref: memref.into(),
        ty: global.ty.clone(),
    })
}

fn word(bytes: &[u8]) -> Option<usize> {
    usize::try_from(u64::from_le_bytes(*bytes.first_chunk()?)).ok()
}

impl Layout {
    pub fn record(&self, compiled: &Subject<'_>, input: &Input) -> Result<Record> {
        let mut machine = Machine::new(compiled.program, compiled.options);
        let layout = compiled.program.layout();
        let call = compiled.bind(&mut machine, input)?;
        let head = machine.zeroed_buffer(self.size)?;
        let regions = regions(&mut machine, &call.buffers, self.size)?;
        for ((ty, offset), value) in self.parameters.iter().zip(&call.values) {
            value
                .require_defined("")
                .map_err(|_| Stop::unsupported("passing poison or undef to native code"))?;
            let place = head.offset(*offset as i64);
            let Value::Pointer(pointer) = value else {
                machine.memory().store(place, value, ty, 1, layout)?;
                continue;
            };
            let region = regions
                .iter()
                .find(|(start, ..)| start.allocation() == pointer.allocation());
            let offset = region.map_or(0, |&(start, _, offset)| {
                offset + pointer.address() - start.address()
            });
            machine.memory().write_bytes(place, &offset.to_le_bytes())?;
        }
        let mut bytes = bytes_at(&mut machine, head, self.size)?;
        for (start, size, offset) in regions {
            bytes.resize(offset as usize, 0);
            bytes.extend(bytes_at(&mut machine, start, size)?);
        }
        let size = (bytes.len() as u64).next_multiple_of(ALIGNMENT);
        bytes.resize(size as usize, 0);
        bytes[..8].copy_from_slice(&size.to_le_bytes());
        Ok(Record {
            bytes,
            input: input.clone(),
        })
    }

    /// Takes the answer to `record` from `answers`, if it is there. Also gives the length of
    /// standard output.
    pub fn answer(
        &self,
        compiled: &Subject<'_>,
        record: &Record,
        answers: &mut &[u8],
    ) -> Option<(Observation, usize)> {
        let bytes = answers.split_off(..record.bytes.len())?;
        let mut contents =
            |_| word(answers.split_off(..8)?).and_then(|size| answers.split_off(..size));
        let memrefs: Vec<_> = (0..self.memrefs.len())
            .map(&mut contents)
            .collect::<Option<_>>()?;
        let mut global = |&size: &u64| answers.split_off(..size as usize);
        let globals: Vec<_> = self
            .global_sizes
            .iter()
            .map(&mut global)
            .collect::<Option<_>>()?;
        let observe = || {
            let mut machine = Machine::new(compiled.program, compiled.options);
            let layout = compiled.program.layout();
            let buffers = compiled.bind(&mut machine, &record.input)?.buffers;
            for (start, size, offset) in regions(&mut machine, &buffers, self.size)? {
                machine
                    .memory()
                    .write_bytes(start, &bytes[offset as usize..][..size as usize])?;
            }
            let head = machine.buffer(&bytes[..self.size as usize])?;
            let load = |(ty, offset): &(Type, u64)| {
                machine
                    .memory()
                    .load(head.offset(*offset as i64), ty, 1, layout)
            };
            let mut values = self.result.iter().map(load).collect::<Result<Vec<_>>>()?;
            for (Returned { field, .. }, contents) in self.memrefs.iter().zip(memrefs) {
                let descriptor = match field {
                    Some(field) => &mut values[0].fields_mut()?[*field],
                    None => &mut values[0],
                };
                descriptor.fields_mut()?[..2].fill(machine.buffer(contents)?.into());
            }
            let copy = |(global, contents): (&PlacedBuffer, &[u8])| {
                moved_to(global, machine.buffer(contents)?)
            };
            let globals = compiled
                .globals
                .iter()
                .zip(globals)
                .map(copy)
                .collect::<Result<Vec<_>>>()?;
            compiled.parts(&mut machine, &record.input, &values, [&buffers, &globals])
        };
        let run = match observe() {
            Ok(parts) => Observation {
                parts,
                ..Observation::new(End::Returned)
            },
            Err(stop) => Observation::new(End::Stopped(Stop::unsupported(format!(
                "reading a native result: {stop}"
            )))),
        };
        Some((run, word(&bytes[8..])?))
    }
}
