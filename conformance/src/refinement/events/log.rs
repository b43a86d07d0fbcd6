//! The events of one run, which its machine keeps.

use std::sync::Arc;

use mliri_interp::Pointer;
use mliri_interp::invocation::PlacedBuffer;
use mliri_ir::OpId;

use super::Answers;
use crate::refinement::execution::{Objects, Parts, Subject};
use crate::refinement::input::{Input, Quirk};

/// How much a compiler may know of an event that mliri does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Familiarity {
    /// Nothing, so it must leave the event where it is.
    Opaque,
    /// Perhaps that it can be moved, merged or dropped.
    Movable,
    /// Perhaps also what it answers, and which memory it leaves alone.
    Known,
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
        Self {
            objects,
            answers: input.answers.clone(),
            quirks: input.quirks.clone(),
            reachable: starts.collect(),
            ..Self::default()
        }
    }
}
