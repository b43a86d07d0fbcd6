//! The promises that span a call and that the callee's [`Footprint`] does not prove: `noalias`,
//! `readonly`, `readnone` and `memory`. Each of these gets a watcher while the call runs.

use mliri_ir::{Op, OpId};
use mliri_machine::memory::{Kind, Moment};
use mliri_machine::program::has_body;
use mliri_machine::value::{AllocationId, Pointer, Value};
use mliri_machine::{OpContext, Owned};

use super::contract::{Contract, Effects, Parameter, Rights, passes_through};
use super::footprint::{self, Footprint, GLOBAL, Origins, PARAMETERS, PRIVATE, UNKNOWN};
use super::watchers::{EffectsWatcher, History, Lineage, PointerWatcher};

/// A coroutine outlives its first call. The threads of a kernel share its arguments, under
/// different tags. So a function with one of these attributes is not watched.
const EXEMPTING: [&str; 3] = ["presplitcoroutine", "nvvm.kernel", "gpu.kernel"];

/// A pointer parameter to watch.
#[derive(Clone, Copy, Debug)]
struct Doubt {
    index: usize,
    /// The rights to enforce. They are [`Rights::ReadWrite`] if those promised are proved.
    rights: Rights,
    /// Under `noalias`, the accesses that could conflict with those through the parameter.
    rivals: Origins,
}

/// An allocation that one of a call's arguments points into.
struct Reach {
    argument: usize,
    allocation: Option<AllocationId>,
}

impl Doubt {
    /// `None` if the footprint proves all that the parameter promises.
    fn of(index: usize, promised: &Parameter, footprint: &Footprint) -> Option<Self> {
        let origin = footprint::parameter(index)?;
        let done = footprint.through(origin);
        let rivals = match done {
            _ if !promised.noalias || promised.byval.is_some() => PRIVATE,
            Rights::ReadWrite => footprint.accesses & !origin,
            Rights::Read => footprint.writes & !origin,
            Rights::None => PRIVATE,
        };
        let are_rights_proved = done <= promised.rights;
        if are_rights_proved && rivals == PRIVATE {
            return None;
        }
        let rights = if are_rights_proved {
            Rights::ReadWrite
        } else {
            promised.rights
        };
        Some(Self {
            index,
            rights,
            rivals,
        })
    }

    /// Gives the argument a new tag and starts a watcher for it, unless this call's arguments show
    /// that there is no need.
    fn watch(
        &self,
        cx: &mut OpContext<'_>,
        promiser: OpId,
        argument: &mut Pointer,
        reached: &[Reach],
    ) -> Option<Owned> {
        let source = cx.memory.resolve(*argument);
        let is_global = cx.memory.extent(source)?.kind == Kind::Global;
        let mut in_same_allocation = if is_global { UNKNOWN | GLOBAL } else { UNKNOWN };
        for reach in reached {
            if reach.allocation == source.allocation() {
                in_same_allocation |= footprint::parameter(reach.argument).unwrap_or(PRIVATE);
            }
        }
        let may_alias = self.rivals & in_same_allocation != 0;
        if !may_alias && self.rights == Rights::ReadWrite {
            return None;
        }
        *argument = cx.memory.retag(source)?;
        let watcher = PointerWatcher {
            promiser,
            index: self.index,
            rights: self.rights,
            lineage: Lineage::of(*argument),
            history: may_alias.then(History::default),
        };
        let watcher = cx.memory.watch_promise(argument.allocation(), watcher)?;
        Some(Owned::Watcher(watcher))
    }
}

/// The watcher allows on an argument's memory and the runtime's what is allowed on other memory, so
/// no more needs a proof.
fn proves(footprint: &Footprint, effects: Effects) -> bool {
    footprint.to(PARAMETERS) <= effects.arguments.max(effects.other)
        && footprint.to(GLOBAL | UNKNOWN) <= effects.other
        && footprint.runtime <= effects.runtime.max(effects.other)
}

/// What is left to check while a call runs.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    parameters: Vec<Doubt>,
    effects: Option<Effects>,
}

impl Doubts {
    /// The footprint is asked for only if the contract promises something.
    pub fn of(
        contract: &Contract,
        function: Op<'_>,
        footprint: impl FnOnce() -> Footprint,
    ) -> Self {
        let restricts = |it: &Parameter| it.noalias || it.rights != Rights::ReadWrite;
        let promises_something =
            contract.effects != Effects::default() || contract.parameters.iter().any(restricts);
        let is_exempt = || EXEMPTING.iter().any(|name| passes_through(function, name));
        if !promises_something || !has_body(function) || is_exempt() {
            return Self::default();
        }
        let footprint = footprint();
        let parameters = contract.parameters.iter().enumerate();
        let doubts = parameters.filter_map(|(index, it)| Doubt::of(index, it, &footprint));
        Self {
            parameters: doubts.collect(),
            effects: Some(contract.effects).filter(|&effects| !proves(&footprint, effects)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty() && self.effects.is_none()
    }

    /// Tags the arguments and starts the watchers. `promiser` is the function or call that has the
    /// attributes, and memory that is allocated after `start` is the callee's own.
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
        for (argument, value) in arguments.iter().enumerate() {
            for_each_pointer(value, &mut |pointer| {
                let allocation = cx.memory.resolve(pointer).allocation();
                reached.push(Reach {
                    argument,
                    allocation,
                });
            });
        }
        for doubt in &self.parameters {
            if let Some(Value::Pointer(argument)) = arguments.get_mut(doubt.index) {
                owned.extend(doubt.watch(cx, promiser, argument, &reached));
            }
        }
        if let Some(effects) = self.effects
            && !arguments.iter().any(may_reach_anything)
        {
            let watcher = EffectsWatcher {
                promiser,
                effects,
                arguments: reached.iter().filter_map(|it| it.allocation).collect(),
                start,
            };
            owned.extend(cx.memory.watch_promise(None, watcher).map(Owned::Watcher));
        }
    }
}

/// A pointer that was made from an integer, and points nowhere yet, may come to reach any
/// allocation.
fn may_reach_anything(argument: &Value) -> bool {
    match argument {
        Value::Pointer(pointer) => pointer.is_guessed() && pointer.allocation().is_none(),
        _ => false,
    }
}

fn for_each_pointer(value: &Value, visit: &mut impl FnMut(Pointer)) {
    match value {
        Value::Pointer(pointer) => visit(*pointer),
        Value::Fields(fields) => {
            for field in fields.iter() {
                for_each_pointer(field, visit);
            }
        }
        Value::Tensor(tensor) if let Some(lane) = tensor.as_splat() => {
            for_each_pointer(lane, visit)
        }
        Value::Tensor(tensor) if !tensor.is_packed() => {
            for lane in tensor.iter() {
                for_each_pointer(&lane, visit);
            }
        }
        _ => {}
    }
}
