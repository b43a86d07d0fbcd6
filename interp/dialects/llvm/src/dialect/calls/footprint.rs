//! Which memory a function's body can touch, found without running it, as LLVM's `function-attrs`
//! pass does.
//!
//! A promise that follows from the footprint needs no check while the function runs. So every
//! answer here errs towards more effects.

use mliri_ir::{Op, OpId};
use mliri_machine::program::{Program, has_body};
use rustc_hash::FxHashSet;

use super::contract::Rights;
use super::{library, tracer};

/// A set of the things that a pointer may be based on, with a bit for each.
pub(super) type Origins = u64;

/// Constants, functions and null concern no promise, and are the empty set.
pub(super) const NOTHING: Origins = 0;
/// The function's own stack objects, with its `byval` and variadic arguments.
pub(super) const STACK: Origins = 1 << 60;
/// What a call with a `noalias` result has given the function.
pub(super) const FRESH: Origins = 1 << 61;
/// The pointer may be to a mutable global that the body names.
pub(super) const GLOBAL: Origins = 1 << 62;
/// The pointer may be anything, as one that was loaded may. That includes whatever has escaped.
pub(super) const UNKNOWN: Origins = 1 << 63;
/// Each of the other bits is a parameter.
pub(super) const PARAMETERS: Origins = STACK - 1;

/// The bit of a parameter, unless there are too many before it.
pub(super) fn parameter(index: usize) -> Option<Origins> {
    (index < PARAMETERS.count_ones() as usize).then(|| 1 << index)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Footprint {
    pub reads: Origins,
    /// To free memory counts as writing it.
    pub writes: Origins,
    pub frees: Origins,
    /// The origins that have a copy which is no longer traced.
    pub escapes: Origins,
    pub returns: Origins,
    /// What is done to the runtime library's state.
    pub runtime: Rights,
    pub synchronises: bool,
    /// The calls whose callees cannot reach the function's [`STACK`].
    pub calls_apart_from_stack: FxHashSet<OpId>,
}

impl Footprint {
    pub fn anything() -> Self {
        Self {
            reads: Origins::MAX,
            writes: Origins::MAX,
            frees: Origins::MAX,
            escapes: Origins::MAX,
            returns: Origins::MAX,
            runtime: Rights::ALL,
            synchronises: true,
            calls_apart_from_stack: FxHashSet::default(),
        }
    }

    /// Where a callee's attributes say too little, this looks into its body.
    pub fn of<'p>(function: Op<'_>, program: &'p Program) -> Option<&'p Self> {
        let trace = || Self::trace(function, program, &|callee| Self::shallow(callee, program));
        program.cached(function, trace).ok()
    }

    /// This knows the function's own callees only by their attributes.
    fn shallow<'p>(function: Op<'_>, program: &'p Program) -> Option<&'p Self> {
        struct Shallow(Footprint);
        let trace = || Shallow(Self::trace(function, program, &|_| None));
        Some(&program.cached(function, trace).ok()?.0)
    }

    fn trace<'p>(
        function: Op<'_>,
        program: &'p Program,
        look_into: tracer::LookInto<'_, 'p>,
    ) -> Self {
        let traced = if has_body(function) {
            tracer::trace(function, program, look_into)
        } else {
            library::footprint(function, program)
        };
        traced.unwrap_or_else(Self::anything)
    }

    /// What may be done to memory of these origins.
    pub fn to(&self, origins: Origins) -> Rights {
        let mut rights = Rights::NONE;
        rights.set(Rights::READ, self.reads & origins != 0);
        rights.set(Rights::WRITE, self.writes & origins != 0);
        rights
    }

    /// The origins of all the pointers that may be based on these.
    pub fn with_copies(&self, origins: Origins) -> Origins {
        if self.escapes & origins == 0 {
            origins
        } else {
            origins | UNKNOWN
        }
    }

    /// What may be done through pointers that are based on these origins.
    pub fn through(&self, origins: Origins) -> Rights {
        self.to(self.with_copies(origins))
    }

    pub fn add_access(&mut self, origins: Origins, rights: Rights) {
        if rights.contains(Rights::READ) {
            self.reads |= origins;
        }
        if rights.contains(Rights::WRITE) {
            self.writes |= origins;
        }
    }
}
