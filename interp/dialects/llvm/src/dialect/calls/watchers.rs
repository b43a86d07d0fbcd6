//! The watchers that check a call's accesses against `noalias`, `readonly`, `readnone` and
//! `memory`. A pointer of which it is unknown what it is based on never causes a report.

use std::collections::BTreeMap;

use mliri_ir::OpId;
use mliri_machine::memory::{Access, Action, Kind, Moment, Watcher};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{AllocationId, Pointer};

use super::contract::{Effects, Rights};

/// Whether a pointer is based on the parameter that is watched.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Parameter,
    Other,
}

impl Route {
    fn opposite(self) -> Self {
        match self {
            Self::Parameter => Self::Other,
            Self::Other => Self::Parameter,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Parameter => "a `noalias` argument",
            Self::Other => "another pointer",
        }
    }
}

/// The tags of the pointers that are, or may be, based on one parameter. Both lists ascend.
#[derive(Clone)]
pub(super) struct Lineage {
    based: Vec<u16>,
    unknown: Vec<u16>,
}

impl Lineage {
    pub fn of(parameter: Pointer) -> Self {
        Self {
            based: vec![parameter.tag()],
            unknown: Vec::new(),
        }
    }

    /// `None` if it is unknown what the pointer is based on.
    fn route(&self, pointer: Pointer) -> Option<Route> {
        match pointer.tag() {
            0 if pointer.is_guessed() => None,
            0 => Some(Route::Other),
            tag if self.unknown.binary_search(&tag).is_ok() => None,
            tag if self.based.binary_search(&tag).is_ok() => Some(Route::Parameter),
            _ => Some(Route::Other),
        }
    }
}

#[derive(Clone, Copy)]
struct Interval {
    end: u64,
    /// An op that accessed some of these bytes.
    op: OpId,
}

/// Disjoint intervals of an allocation's bytes, by their starts.
#[derive(Clone, Default)]
struct Intervals(BTreeMap<u64, Interval>);

impl Intervals {
    /// The last interval that overlaps these bytes, with its start.
    fn last_overlapping(&self, start: u64, end: u64) -> Option<(u64, Interval)> {
        let (&known_start, &known) = self.0.range(..end).next_back()?;
        (known.end > start).then_some((known_start, known))
    }

    /// An op that has accessed any of the bytes of this access.
    fn overlapping(&self, access: &Access) -> Option<OpId> {
        let (_, known) = self.last_overlapping(access.offset, access.offset + access.size)?;
        Some(known.op)
    }

    /// Merges the access with the intervals that it overlaps.
    fn insert(&mut self, access: &Access) {
        let mut start = access.offset;
        let mut end = access.offset + access.size;
        while let Some((known_start, known)) = self.last_overlapping(start, end) {
            if known_start <= start && end <= known.end {
                return;
            }
            self.0.remove(&known_start);
            start = start.min(known_start);
            end = end.max(known.end);
        }
        self.0.insert(start, Interval { end, op: access.op });
    }
}

/// The bytes that the call has accessed by one route.
#[derive(Clone, Default)]
struct Accessed {
    read: Intervals,
    written: Intervals,
}

/// LangRef, `noalias`: bytes that are written during the call are accessed only through pointers
/// based on the parameter, or only through others.
#[derive(Clone, Default)]
pub(super) struct History {
    through_parameter: Accessed,
    through_others: Accessed,
}

impl History {
    fn through(&mut self, route: Route) -> &mut Accessed {
        match route {
            Route::Parameter => &mut self.through_parameter,
            Route::Other => &mut self.through_others,
        }
    }

    fn record(&mut self, access: &Access, route: Route) -> Result<()> {
        let is_write = access.action == Action::Write;
        let rival = self.through(route.opposite());
        if let Some(op) = rival.written.overlapping(access) {
            return Err(conflict(access, route, op, "written"));
        }
        if is_write && let Some(op) = rival.read.overlapping(access) {
            return Err(conflict(access, route, op, "read"));
        }
        let accessed = self.through(route);
        if is_write {
            accessed.written.insert(access);
        } else {
            accessed.read.insert(access);
        }
        Ok(())
    }
}

/// `verb` says what the `earlier` op did to the bytes.
#[cold]
fn conflict(access: &Access, route: Route, earlier: OpId, verb: &str) -> Stop {
    let message = format!(
        "a {} through {} of memory that was {verb} through {}",
        access.action.noun(),
        route.noun(),
        route.opposite().noun()
    );
    Stop::ub(Ub::Noalias, message).with_note(earlier, format!("it was {verb} here"))
}

/// Watches the allocation that one pointer argument points into.
#[derive(Clone)]
pub(super) struct PointerWatcher {
    /// The function or the call that has the attributes.
    pub promiser: OpId,
    /// The position of the argument.
    pub index: usize,
    pub rights: Rights,
    pub lineage: Lineage,
    /// Only `noalias` needs one.
    pub history: Option<History>,
}

impl PointerWatcher {
    fn point_to_promise(&self, stop: Stop, attribute: &str) -> Stop {
        let note = format!("argument {} is `{attribute}` here", self.index + 1);
        stop.with_note(self.promiser, note)
    }
}

impl Watcher for PointerWatcher {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let route = match self.lineage.route(access.pointer) {
            Some(route) if access.size > 0 => route,
            _ => return Ok(()),
        };
        if route == Route::Parameter && !self.rights.allow(access.action) {
            let attribute = match self.rights {
                Rights::None => "readnone",
                _ => "readonly",
            };
            let message = format!(
                "a {} through a `{attribute}` argument",
                access.action.noun()
            );
            return Err(self.point_to_promise(Stop::ub(Ub::Attribute, message), attribute));
        }
        // LLVM does not count the end of an allocation as an access that `noalias` orders.
        if let Some(history) = &mut self.history
            && access.action != Action::Free
            && let Err(conflict) = history.record(access, route)
        {
            return Err(self.point_to_promise(conflict, "noalias"));
        }
        Ok(())
    }

    fn note_tag(&mut self, source: Pointer, tagged: Pointer) {
        match self.lineage.route(source) {
            Some(Route::Parameter) => self.lineage.based.push(tagged.tag()),
            Some(Route::Other) => {}
            None => self.lineage.unknown.push(tagged.tag()),
        }
    }
}

/// LangRef, `memory(...)`: watches all memory for an access that the call's effects exclude.
#[derive(Clone)]
pub(super) struct EffectsWatcher {
    /// The function or the call that has the attribute.
    pub promiser: OpId,
    pub effects: Effects,
    /// The allocations that the arguments point into.
    pub arguments: Vec<AllocationId>,
    /// Memory that is allocated after this is the call's own, and it may do anything there.
    pub start: Moment,
}

impl Watcher for EffectsWatcher {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let is_argument = self.arguments.contains(&access.allocation);
        let particular_rights = match access.extent.kind {
            _ if is_argument => self.effects.arguments,
            Kind::External => self.effects.runtime,
            _ => Rights::None,
        };
        let rights = self.effects.other.max(particular_rights);
        if rights.allow(access.action) || access.is_constant || self.start.precedes(&access.extent)
        {
            return Ok(());
        }
        let place = if is_argument {
            "an argument's memory"
        } else {
            "memory that is no argument's"
        };
        let noun = access.action.noun();
        let message = format!("a {noun} of {place}, in a call whose `memory_effects` exclude that");
        let stop = Stop::ub(Ub::Attribute, message);
        let stop = stop.with_note(self.promiser, "they are promised here");
        Err(access.extent.explain(stop))
    }
}
