//! Untyped bytes that outlive a run, as the storage of a host's tensors does.

use std::sync::Arc;

use mliri_machine::BUFFER_ALIGNMENT;
use mliri_machine::memory::{Request, Watcher};

use super::elements::MaskedArray;
use super::npy::{Array, Dtype, Kind as NumberKind};
use crate::{Access, Kind, Machine, Pointer, Result, Stop, Ub};

/// A buffer with no element type. Each view of it brings its own [`Cast`](super::Cast).
#[derive(Clone, Debug, Default)]
pub struct Storage {
    /// What reports call it.
    pub name: String,
    pub bytes: Vec<u8>,
    /// True for each byte that is uninitialised. It is empty if none is.
    pub undefined: Vec<bool>,
    /// True for each byte that lies between the elements of a strided tensor, and so is not the
    /// program's to touch. It is empty if none does.
    pub gaps: Vec<bool>,
    /// Where it must lie, so that addresses which the host has stored as integers lead to it.
    pub address: Option<u64>,
}

impl Storage {
    pub(super) fn place(self: &Arc<Self>, machine: &mut Machine<'_>) -> Result<Pointer> {
        if machine.layout().is_big_endian() {
            return Err(Stop::unsupported(
                "a buffer as an argument on a big-endian target",
            ));
        }
        let mut request = Request::new(Kind::External, self.bytes.len() as u64, BUFFER_ALIGNMENT);
        if self.undefined.is_empty() {
            request = request.zeroed();
        }
        let root = machine.program().module().root().id();
        let memory = machine.memory();
        memory.op = root;
        let start = match self.address {
            Some(address) => memory.allocate_at_host_address(request, address)?,
            None => memory.allocate(request)?,
        };
        for run in self.defined_runs() {
            memory.write_bytes(start.offset(run.start as i64), &self.bytes[run])?;
        }
        if !self.gaps.is_empty() {
            memory.watch(start.allocation(), GapWatcher(Arc::clone(self)));
        }
        Ok(start)
    }

    fn defined_runs(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let find = |from: usize, wanted: u8| {
            let flags: &[u8] = bytemuck::cast_slice(self.undefined.get(from..)?);
            Some(from + memchr::memchr(wanted, flags)?)
        };
        let first = if self.undefined.is_empty() {
            Some(0)
        } else {
            find(0, 0)
        };
        let run_from = move |start| start..find(start, 1).unwrap_or(self.bytes.len());
        std::iter::successors(first.map(run_from), move |run| {
            find(run.end, 0).map(run_from)
        })
    }

    pub(super) fn is_undefined_at(&self, offset: usize) -> bool {
        self.undefined.get(offset) == Some(&true)
    }
}

/// The bytes of the allocation at `start`, each with its own entry in the mask.
pub(super) fn read_back(start: Pointer, machine: &mut Machine<'_>) -> MaskedArray {
    let memory = machine.memory();
    let (data, mask) = match start.allocation() {
        Some(id) => (memory.contents(id).to_vec(), memory.undefined_bytes(id)),
        None => Default::default(),
    };
    MaskedArray {
        array: Array {
            dtype: Dtype::new(NumberKind::Unsigned, 1),
            shape: vec![data.len() as u64],
            data,
        },
        mask,
        poison: None,
    }
}

/// Refuses each access to a gap of one storage.
#[derive(Clone)]
struct GapWatcher(Arc<Storage>);

impl Watcher for GapWatcher {
    fn check(&mut self, access: &Access, _: &[u8]) -> Result<()> {
        let Storage { name, gaps, .. } = &*self.0;
        let touched = &gaps[access.offset as usize..][..access.size as usize];
        let Some(position) = touched.iter().position(|&is_gap| is_gap) else {
            return Ok(());
        };
        let action = access.action.noun();
        let offset = access.offset + position as u64;
        let message = format!(
            "a {action} strays from the view `{name}` into its neighbour: the byte at offset \
             {offset} lies between the view's elements"
        );
        Err(Stop::ub(Ub::OutOfBounds, message))
    }
}
