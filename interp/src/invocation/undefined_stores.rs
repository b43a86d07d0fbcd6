//! Why a run has left undefined bytes in a [`Storage`].
//!
//! Loading uninitialised memory is no fault, and neither is storing what comes of it. But a caller
//! who goes on with those bytes wants to know of both. A run keeps no record of where undef came
//! from, so that it costs nothing; this module finds out afterwards, by running again.

use std::sync::Arc;

use mliri_ir::OpId;
use mliri_machine::memory::{Atomicity, Watcher};

use super::storage::Storage;
use super::{Buffer, Invocation, PlacedBuffer, Transcript, supervise};
use crate::{Access, AllocationId, Machine, Options, Program, Result, Stop, Ub};

/// What the uninitialised bytes hold in the second run. As a float of any width it is finite, so
/// arithmetic on it does not give the same bytes again, as it does on a NaN.
const FILLING: u8 = 0xA5;

/// How an undefined byte came to be stored. A later variant matters more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The program made the poison or undef itself, as a masked load does.
    Program,
    /// It is a copy of an uninitialised byte.
    Copied,
    /// It was computed from uninitialised memory.
    Computed,
}

/// The store of an undefined byte that matters most.
pub struct UndefinedStore {
    pub source: Source,
    pub report: Stop,
}

/// A byte that a run has written, and left undefined.
#[derive(Clone, Copy)]
struct Suspect {
    source: Source,
    buffer: usize,
    offset: usize,
}

impl Invocation {
    /// Looks at what `finished`, a run of this invocation with the buffers `placed`, has left in
    /// each storage. Gives `None` if every byte that it wrote is defined.
    pub fn find_undefined_store(
        &self,
        finished: &mut Machine<'_>,
        placed: &[PlacedBuffer],
    ) -> Result<Option<UndefinedStore>> {
        let program = finished.program();
        let options = *finished.options();
        let left_undefined = undefined_bytes(finished, placed, self)?;
        if left_undefined.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let Some(suspect) = self.find_suspect(program, options, &left_undefined)? else {
            return Ok(None);
        };
        let report = self.trace(program, options, suspect)?;
        Ok(Some(UndefinedStore {
            source: suspect.source,
            report,
        }))
    }

    fn storages(&self) -> impl Iterator<Item = (usize, &Arc<Storage>)> {
        let buffers = self.buffers.iter().enumerate();
        buffers.filter_map(|(index, buffer)| match buffer {
            Buffer::Storage(storage) => Some((index, storage)),
            _ => None,
        })
    }

    /// Runs with [`FILLING`] in place of the uninitialised bytes. A byte that the first run left
    /// undefined then shows what it was made of.
    fn find_suspect(
        &self,
        program: &Program,
        options: Options,
        left_undefined: &[Vec<bool>],
    ) -> Result<Option<Suspect>> {
        let mut filled = self.clone();
        for (index, storage) in self.storages() {
            filled.buffers[index] = Buffer::Storage(Arc::new(with_filling(storage)));
        }
        let mut machine = Machine::new(program, options);
        let placed = filled.start(&mut machine)?;
        supervise(&mut machine, &mut Transcript::default())?;
        let still_undefined = undefined_bytes(&mut machine, &placed, self)?;

        let mut worst: Option<Suspect> = None;
        for (buffer, storage) in self.storages() {
            let bytes = machine.memory.contents(allocation_of(&placed[buffer])?);
            let flags = left_undefined[buffer].iter().enumerate();
            for (offset, _) in flags.filter(|&(_, &is_undefined)| is_undefined) {
                let source = if still_undefined[buffer].get(offset) == Some(&true) {
                    Source::Program
                } else if bytes[offset] != FILLING {
                    Source::Computed
                } else if !storage.is_undefined_at(offset) {
                    Source::Copied
                } else {
                    continue;
                };
                if worst.is_none_or(|worst| source > worst.source) {
                    worst = Some(Suspect {
                        source,
                        buffer,
                        offset,
                    });
                }
            }
        }
        Ok(worst)
    }

    /// Runs once more, to see which ops load the uninitialised memory and store the suspect.
    fn trace(&self, program: &Program, options: Options, suspect: Suspect) -> Result<Stop> {
        let mut machine = Machine::new(program, options);
        let placed = self.start(&mut machine)?;
        let target = &placed[suspect.buffer];
        let mut tracer = Tracer {
            target: (allocation_of(target)?, suspect.offset as u64),
            unwritten: Vec::new(),
            last_load: None,
            store: None,
        };
        let mut name = "";
        for (index, storage) in self.storages() {
            if index == suspect.buffer {
                name = &storage.name;
            }
            tracer.unwritten.push(Unwritten {
                allocation: allocation_of(&placed[index])?,
                name: storage.name.as_str().into(),
                flags: storage.undefined.clone(),
            });
        }
        let watcher = machine.memory.watch(None, tracer);
        supervise(&mut machine, &mut Transcript::default())?;
        let tracer = machine.memory.watcher_mut::<Tracer>(watcher);
        let (store, load) = tracer.and_then(|tracer| tracer.store.take()).unzip();
        let address = target.start()?.offset(suspect.offset as i64);
        let byte = machine.inspect(|cx| cx.memory.load_word(address, 8, 1))?;

        let destination = format!("at offset {} of `{name}`", suspect.offset);
        let report = match load.flatten() {
            Some(load) if suspect.source != Source::Program => {
                let stored = match suspect.source {
                    Source::Copied => "a copy of it",
                    _ => "what is computed from it",
                };
                let Load { op, name, offset } = load;
                let message =
                    format!("this reads `{name}` at offset {offset}, which nothing has written");
                Stop::ub(Ub::PoisonUse, message)
                    .at(op)
                    .with_note(store, format!("{stored} is stored here, {destination}"))
            }
            _ => {
                let what = format!("the value that is stored {destination}");
                store
                    .into_iter()
                    .fold(Stop::not_defined(&what, byte.as_poison()), Stop::at)
            }
        };
        Ok(report)
    }
}

fn allocation_of(buffer: &PlacedBuffer) -> Result<AllocationId> {
    let allocation = buffer.start()?.allocation();
    allocation.ok_or_else(|| Stop::invalid("the buffer has no allocation"))
}

/// By buffer, the mask of [`Memory::undefined_bytes`](crate::Memory::undefined_bytes). It is empty
/// for a buffer that is no storage.
fn undefined_bytes(
    machine: &mut Machine<'_>,
    placed: &[PlacedBuffer],
    invocation: &Invocation,
) -> Result<Vec<Vec<bool>>> {
    let mut masks = vec![Vec::new(); placed.len()];
    for (index, _) in invocation.storages() {
        masks[index] = machine
            .memory
            .undefined_bytes(allocation_of(&placed[index])?);
    }
    Ok(masks)
}

fn with_filling(storage: &Storage) -> Storage {
    let mut filled = storage.clone();
    let undefined = std::mem::take(&mut filled.undefined);
    for (byte, is_undefined) in filled.bytes.iter_mut().zip(undefined) {
        if is_undefined {
            *byte = FILLING;
        }
    }
    filled
}

/// A load of a byte that nothing has written.
#[derive(Clone)]
struct Load {
    op: OpId,
    name: Arc<str>,
    offset: usize,
}

/// The bytes of one storage that nothing has written so far.
#[derive(Clone)]
struct Unwritten {
    allocation: AllocationId,
    name: Arc<str>,
    flags: Vec<bool>,
}

/// Finds the last store to one byte, and the last load of unwritten memory before it.
#[derive(Clone)]
struct Tracer {
    target: (AllocationId, u64),
    unwritten: Vec<Unwritten>,
    last_load: Option<Load>,
    store: Option<(OpId, Option<Load>)>,
}

impl Watcher for Tracer {
    fn check(&mut self, access: &Access, _: &[u8]) -> Result<()> {
        let touched = access.offset as usize..(access.offset + access.size) as usize;
        let writes = access.action.writes();
        // An atomic update is shown as one write, but it reads as well.
        let reads = !writes || access.atomicity != Atomicity::Plain;

        let mut storages = self.unwritten.iter_mut();
        if let Some(storage) = storages.find(|storage| storage.allocation == access.allocation)
            && let Some(flags) = storage.flags.get_mut(touched.clone())
        {
            if reads && let Some(position) = flags.iter().position(|&is_unwritten| is_unwritten) {
                self.last_load = Some(Load {
                    op: access.op,
                    name: Arc::clone(&storage.name),
                    offset: touched.start + position,
                });
            }
            if writes {
                flags.fill(false);
            }
        }

        let (allocation, offset) = self.target;
        if writes && access.allocation == allocation && touched.contains(&(offset as usize)) {
            self.store = Some((access.op, self.last_load.clone()));
        }
        Ok(())
    }
}
