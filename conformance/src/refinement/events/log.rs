//! The events of one run, which its machine keeps.

use std::hash::Hasher;
use std::sync::Arc;

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{AllocationId, Pointer};
use mliri_ir::OpId;
use rustc_hash::{FxHashMap, FxHasher};

use super::Answers;
use super::callee::Callee;
use crate::refinement::execution::{Objects, Parts, Subject};
use crate::refinement::input::{Input, Quirk};
use crate::refinement::interface::{Interface, Parameter};

/// How much a compiler may know of an event that mliri does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Familiarity {
    /// Nothing, so it must leave the event where it is.
    Opaque,
    /// Perhaps that it can be moved, merged or dropped.
    Movable,
    /// Perhaps also what it answers, and which memory it leaves alone.
    Known,
    /// It lies among parallel iterations or threads, so not even its place is fixed.
    Unordered,
}

#[derive(Clone, Debug)]
pub(crate) struct Event {
    /// What happens, such as "a call of @f". Two events are alike if these words are.
    pub title: Arc<str>,
    pub familiarity: Familiarity,
    /// Whether it has given a result, so that what follows may depend on it.
    pub has_answered: bool,
    pub op: OpId,
}

/// The volatile accesses of a long run that come after those which are kept one by one.
#[derive(Clone)]
pub(super) struct Digest {
    pub hasher: FxHasher,
    /// Whether the program after must have the very same values.
    pub is_exact: bool,
    first_op: OpId,
}

impl Digest {
    pub fn new(first_op: OpId) -> Self {
        Self {
            hasher: FxHasher::default(),
            is_exact: true,
            first_op,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Log {
    pub events: Vec<Event>,
    /// What the events were given, and could reach.
    pub parts: Parts,
    pub objects: Objects,
    pub(super) answers: Option<Answers>,
    pub(super) quirks: Vec<Quirk>,
    /// The memory that a declared function can reach without being given it.
    pub(super) reachable: Vec<Pointer>,
    /// The memory that a declared function frees if it is given it.
    pub(super) doomed: Vec<AllocationId>,
    /// What a function that writes nothing has returned a pointer to, by the question it was asked.
    pub(super) query_memory: FxHashMap<u64, Pointer>,
    pub(super) pointer_callees: Vec<Arc<Callee>>,
    /// The function that is compared is `willreturn`.
    pub(super) must_return: bool,
    pub(super) seen_scalars: usize,
    pub(super) digest: Option<Digest>,
}

impl Log {
    pub fn new(
        subject: &Subject<'_>,
        input: &Input,
        objects: Objects,
        buffers: &[PlacedBuffer],
    ) -> Self {
        let interface = subject.interface;
        let globals = interface.globals.iter().zip(&subject.globals);
        let variables = globals.filter(|(global, _)| global.is_variable);
        let mut reachable: Vec<_> = variables.map(|(_, memory)| memory).collect();
        if input.quirks.contains(&Quirk::FarReachingCallees) {
            let is_exclusive = |parameter: usize| {
                let mut promises = ["llvm.noalias", "llvm.byval", "llvm.sret"].iter();
                promises.any(|name| interface.parameters[parameter].attribute(name).is_some())
            };
            // A pointer that is promised to be exclusive may lie in any of the buffers.
            if !(0..interface.parameters.len()).any(is_exclusive) {
                reachable.extend(buffers.iter().take(input.buffers.len()));
            }
        }
        let starts = reachable.iter().filter_map(|memory| memory.start().ok());
        let surroundings = interface.surroundings.iter();
        Self {
            objects,
            answers: input.answers.clone(),
            quirks: input.quirks.clone(),
            reachable: starts.collect(),
            doomed: doomed_buffers(interface, input, buffers),
            pointer_callees: Vec::from_iter(
                surroundings.flat_map(|it| it.pointer_callees.iter().cloned()),
            ),
            must_return: subject.function.has_attr("will_return"),
            ..Self::default()
        }
    }

    /// Makes the digest the last event, once the run is over.
    pub fn close(&mut self) {
        let Some(digest) = self.digest.take() else {
            return;
        };
        let hash = digest.hasher.finish();
        self.events.push(Event {
            title: format!("further volatile accesses, whose hash is {hash:016x}").into(),
            familiarity: if digest.is_exact {
                Familiarity::Opaque
            } else {
                Familiarity::Unordered
            },
            has_answered: false,
            op: digest.first_op,
        });
    }
}

/// LLVM takes a parameter that is dereferenceable on entry to stay so. It may lie in any of the
/// buffers, so then none is freed.
fn doomed_buffers(
    interface: &Interface<'_>,
    input: &Input,
    buffers: &[PlacedBuffer],
) -> Vec<AllocationId> {
    const LASTING: [&str; 7] = [
        "llvm.dereferenceable",
        "llvm.dereferenceable_or_null",
        "llvm.byval",
        "llvm.byref",
        "llvm.sret",
        "llvm.noalias",
        "llvm.nofree",
    ];
    let is_lasting = |it: &Parameter| LASTING.iter().any(|name| it.attribute(name).is_some());
    let frees = input.quirks.contains(&Quirk::FreeingCallees);
    if !frees || interface.parameters.iter().any(is_lasting) {
        return Vec::new();
    }
    let placed = input.buffers.iter().zip(buffers);
    let of_parameters = placed.filter(|(contents, _)| contents.parameter.is_some());
    of_parameters
        .filter_map(|(_, buffer)| buffer.start().ok()?.allocation())
        .collect()
}
