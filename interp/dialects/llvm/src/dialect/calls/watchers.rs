//! The promises that span a call and that the callee's [`Footprint`] does not prove: `noalias`,
//! `readonly`, `readnone` and `memory`. A pointer of which it is unknown what it is based on never
//! causes a report.

use std::collections::BTreeMap;

use mliri_ir::{Op, OpId};
use mliri_machine::memory::{Access, Action, Kind, Moment, Watcher};
use mliri_machine::program::has_body;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{AllocationId, Pointer, Value};
use mliri_machine::{OpContext, Owned};

use super::contract::{Contract, Effects, Rights, passes_through};
use super::footprint::{self, Footprint, GLOBAL, Origins, PARAMETERS, UNKNOWN};

impl Rights {
    fn allow(self, action: Action) -> bool {
        if action == Action::Read {
            self.read
        } else {
            self.write
        }
    }
}

/// A pointer parameter to watch.
#[derive(Clone, Copy, Debug)]
struct Doubt {
    index: usize,
    /// [`Rights::ALL`] if they are proved.
    rights: Rights,
    /// Under `noalias`, the accesses that could conflict with those through the parameter.
    rivals: Origins,
}

/// What is left to check while a call runs.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    parameters: Vec<Doubt>,
    effects: Option<Effects>,
}

impl Doubts {
    pub fn of(
        contract: &Contract,
        function: Op<'_>,
        footprint: impl FnOnce() -> Footprint,
    ) -> Self {
        let is_promising = contract.effects != Effects::default()
            || contract
                .parameters
                .iter()
                .any(|parameter| parameter.noalias || parameter.rights != Rights::ALL);
        // A coroutine outlives its first call. The threads of a kernel share its arguments, under
        // different tags.
        let is_exempt = || {
            ["presplitcoroutine", "nvvm.kernel", "gpu.kernel"]
                .iter()
                .any(|attribute| passes_through(function, attribute))
        };
        if !is_promising || !has_body(function) || is_exempt() {
            return Self::default();
        }
        let footprint = footprint();
        let doubt = |index| {
            let promised = contract.parameter(index);
            let origin = footprint::parameter(index)?;
            let done = footprint.through(origin);
            let rivals = match done {
                _ if !promised.noalias || promised.byval.is_some() => 0,
                Rights { write: true, .. } => (footprint.reads | footprint.writes) & !origin,
                Rights { read: true, .. } => footprint.writes & !origin,
                _ => 0,
            };
            let rights = if done.and(promised.rights) == done {
                Rights::ALL
            } else {
                promised.rights
            };
            (rivals != 0 || rights != Rights::ALL).then_some(Doubt {
                index,
                rights,
                rivals,
            })
        };
        let effects = contract.effects;
        let keeps = |origins: Origins, rights: Rights| {
            (rights.read || footprint.reads & origins == 0)
                && (rights.write || footprint.writes & origins == 0)
        };
        let runtime = Rights {
            read: footprint.reads_runtime,
            write: footprint.writes_runtime,
        };
        // The watcher allows on an argument's memory what is allowed on other memory, so no more
        // needs a proof.
        let is_proved = keeps(PARAMETERS, effects.arguments.or(effects.other))
            && keeps(GLOBAL | UNKNOWN, effects.other)
            && runtime.and(effects.runtime.or(effects.other)) == runtime;
        Self {
            parameters: (0..contract.parameters.len()).filter_map(doubt).collect(),
            effects: (!is_proved).then_some(effects),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty() && self.effects.is_none()
    }

    /// Tags the arguments and starts the watchers. `promiser` is the function or call that has the
    /// attributes.
    pub fn watch(
        &self,
        cx: &mut OpContext<'_>,
        promiser: OpId,
        start: Moment,
        arguments: &mut [Value],
        owned: &mut Vec<Owned>,
    ) {
        if self.is_empty() || !cx.memory.watches_promises() {
            return;
        }
        let mut reached = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            for_each_pointer(argument, &mut |pointer| {
                reached.push((index, cx.memory.resolve(pointer).allocation()))
            });
        }
        for doubt in &self.parameters {
            let Some(Value::Pointer(pointer)) = arguments.get_mut(doubt.index) else {
                continue;
            };
            let source = cx.memory.resolve(*pointer);
            let Some(extent) = cx.memory.extent(source) else {
                continue;
            };
            let sharers = reached
                .iter()
                .filter(|(_, allocation)| *allocation == source.allocation());
            let nearby = sharers
                .filter_map(|&(index, _)| footprint::parameter(index))
                .fold(UNKNOWN, |all, origins| all | origins);
            let noalias = doubt.rivals
                & (nearby
                    | if extent.kind == Kind::Global {
                        GLOBAL
                    } else {
                        0
                    })
                != 0;
            if (noalias || doubt.rights != Rights::ALL)
                && let Some(tagged) = cx.memory.retag(source)
            {
                let lineage = Lineage::of(tagged);
                let history = noalias.then(History::default);
                let watcher = PointerWatcher {
                    promiser,
                    index: doubt.index,
                    rights: doubt.rights,
                    lineage,
                    history,
                };
                owned.extend(
                    cx.memory
                        .watch_promise(tagged.allocation(), watcher)
                        .map(Owned::Watcher),
                );
                *pointer = tagged;
            }
        }
        // An argument that points nowhere yet may come to reach any allocation.
        let is_stray = |value: &Value| matches!(value, Value::Pointer(pointer) if pointer.is_guessed() && pointer.allocation().is_none());
        if let Some(effects) = self.effects.filter(|_| !arguments.iter().any(is_stray)) {
            let arguments = reached
                .into_iter()
                .filter_map(|(_, allocation)| allocation)
                .collect();
            let watcher = EffectsWatcher {
                promiser,
                effects,
                arguments,
                start,
            };
            owned.extend(cx.memory.watch_promise(None, watcher).map(Owned::Watcher));
        }
    }
}

fn for_each_pointer(value: &Value, visit: &mut impl FnMut(Pointer)) {
    match value {
        Value::Pointer(pointer) => visit(*pointer),
        Value::Fields(fields) => fields
            .iter()
            .for_each(|field| for_each_pointer(field, visit)),
        Value::Tensor(tensor) if !tensor.is_packed() => match tensor.as_splat() {
            Some(lane) => for_each_pointer(lane, visit),
            None => tensor
                .iter()
                .for_each(|lane| for_each_pointer(&lane, visit)),
        },
        _ => {}
    }
}

/// The tags of the pointers that are, or may be, based on one parameter. Both lists ascend.
#[derive(Clone)]
struct Lineage {
    based: Vec<u16>,
    unknown: Vec<u16>,
}

impl Lineage {
    fn of(pointer: Pointer) -> Self {
        Self {
            based: vec![pointer.tag()],
            unknown: Vec::new(),
        }
    }

    /// `None` if that is unknown.
    fn includes(&self, pointer: Pointer) -> Option<bool> {
        match pointer.tag() {
            0 => (!pointer.is_guessed()).then_some(false),
            tag if self.unknown.binary_search(&tag).is_ok() => None,
            tag => Some(self.based.binary_search(&tag).is_ok()),
        }
    }
}

/// Disjoint ranges of bytes by their start, each with its end and the op that accessed it.
#[derive(Clone, Default)]
struct Ranges(BTreeMap<u64, (u64, OpId)>);

impl Ranges {
    fn overlapping(&self, access: &Access) -> Option<OpId> {
        let (_, &(end, op)) = self.0.range(..access.offset + access.size).next_back()?;
        (end > access.offset).then_some(op)
    }

    fn insert(&mut self, access: &Access) {
        let mut start = access.offset;
        let mut end = access.offset + access.size;
        while let Some((&own_start, &(own_end, _))) = self
            .0
            .range(..end)
            .next_back()
            .filter(|(_, interval)| interval.0 > start)
        {
            if own_start <= start && end <= own_end {
                return;
            }
            self.0.remove(&own_start);
            start = start.min(own_start);
            end = end.max(own_end);
        }
        self.0.insert(start, (end, access.op));
    }
}

/// Indexed by whether the pointer was based on the parameter.
#[derive(Clone, Default)]
struct History {
    reads: [Ranges; 2],
    writes: [Ranges; 2],
}

#[derive(Clone)]
struct PointerWatcher {
    promiser: OpId,
    index: usize,
    rights: Rights,
    lineage: Lineage,
    /// Only for `noalias`.
    history: Option<History>,
}

impl Watcher for PointerWatcher {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let Some(is_based) = self
            .lineage
            .includes(access.pointer)
            .filter(|_| access.size > 0)
        else {
            return Ok(());
        };
        let noun = access.action.noun();
        let number = self.index + 1;
        let promised = |stop: Stop, name| {
            stop.with_note(self.promiser, format!("argument {number} is `{name}` here"))
        };
        if is_based && !self.rights.allow(access.action) {
            let name = if self.rights.read {
                "readonly"
            } else {
                "readnone"
            };
            return Err(promised(
                Stop::ub(
                    Ub::Attribute,
                    format!("a {noun} through a `{name}` argument"),
                ),
                name,
            ));
        }
        // LLVM does not count the end of an allocation as an access that `noalias` orders.
        let Some(history) = self
            .history
            .as_mut()
            .filter(|_| access.action != Action::Free)
        else {
            return Ok(());
        };
        let this = usize::from(is_based);
        let other = usize::from(!is_based);
        let is_write = access.action == Action::Write;
        let written = history.writes[other]
            .overlapping(access)
            .map(|op| (op, "written"));
        let read = || {
            history.reads[other]
                .overlapping(access)
                .filter(|_| is_write)
                .map(|op| (op, "read"))
        };
        if let Some((op, verb)) = written.or_else(read) {
            let routes = ["another pointer", "a `noalias` argument"];
            let message = format!(
                "a {noun} through {} of memory that was {verb} through {}",
                routes[this], routes[other]
            );
            return Err(promised(
                Stop::ub(Ub::Noalias, message).with_note(op, format!("it was {verb} here")),
                "noalias",
            ));
        }
        (if is_write {
            &mut history.writes
        } else {
            &mut history.reads
        })[this]
            .insert(access);
        Ok(())
    }

    fn note_tag(&mut self, source: Pointer, tagged: Pointer) {
        match self.lineage.includes(source) {
            Some(true) => self.lineage.based.push(tagged.tag()),
            Some(false) => {}
            None => self.lineage.unknown.push(tagged.tag()),
        }
    }
}

#[derive(Clone)]
struct EffectsWatcher {
    promiser: OpId,
    effects: Effects,
    arguments: Vec<AllocationId>,
    start: Moment,
}

impl Watcher for EffectsWatcher {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let Effects {
            arguments,
            runtime,
            other,
        } = self.effects;
        let is_argument = self.arguments.contains(&access.allocation);
        let is_allowed = other.allow(access.action)
            || access.is_constant
            || self.start.precedes(&access.extent)
            || (is_argument && arguments.allow(access.action))
            || (!is_argument
                && access.extent.kind == Kind::External
                && runtime.allow(access.action));
        if is_allowed {
            return Ok(());
        }
        let place = if is_argument {
            "an argument's memory"
        } else {
            "memory that is no argument's"
        };
        let message = format!(
            "a {} of {place}, in a call whose `memory_effects` exclude that",
            access.action.noun()
        );
        Err(access.extent.explain(
            Stop::ub(Ub::Attribute, message).with_note(self.promiser, "they are promised here"),
        ))
    }
}
