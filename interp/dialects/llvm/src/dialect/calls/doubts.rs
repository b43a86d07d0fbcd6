//! The promises that span a call and that the callee's [`Footprint`] does not prove. Each of these
//! is checked while the call runs.

use mliri_ir::{Op, OpId};
use mliri_machine::memory::{Exclusion, Exit, Kind, Sight};
use mliri_machine::program::{Program, has_body};
use mliri_machine::stop::Result;
use mliri_machine::value::{AllocationId, Pointer, Value};
use mliri_machine::{OpContext, Owned};
use rustc_hash::{FxHashMap, FxHashSet};

use super::contract::{
    Captures, Contract, Effects, Flags, Parameter, Rights, Terms, passes_through,
};
use super::effects::{CallWatcher, OtherMemory};
use super::footprint::{self, FRESH, Footprint, GLOBAL, NOTHING, Origins, PARAMETERS, UNKNOWN};
use super::parameters::{Argument, ArgumentPromise};
use super::results::ResultDoubts;
use super::{recursion, termination};

/// What is left to check of one pointer parameter.
#[derive(Clone, Debug)]
struct Doubt {
    index: usize,
    terms: Terms,
    /// Under `noalias`, the accesses that could conflict with those through the parameter.
    rivals: Origins,
}

impl Doubt {
    /// `None` if the footprint proves all that the parameter promises.
    fn of(
        index: usize,
        promised: &Parameter,
        function: Op<'_>,
        footprint: &Footprint,
    ) -> Option<Self> {
        let origin = footprint::parameter(index).unwrap_or(UNKNOWN);
        let done = footprint.through(origin);
        let mut terms = promised.terms.clone();
        let rivals = if !terms.noalias || promised.byval.is_some() || done.is_empty() {
            NOTHING
        } else if done.contains(Rights::WRITE) {
            footprint.reads | footprint.writes
        } else {
            footprint.writes
        };
        let rivals = rivals & (PARAMETERS & !origin | GLOBAL | UNKNOWN);
        terms.noalias = rivals != NOTHING;
        if terms.rights.contains(done) {
            terms.rights = Rights::ALL;
        }
        terms.nofree &= footprint.frees & footprint.with_copies(origin) != 0;
        let is_return_allowed =
            terms.captures.returned == Rights::ALL || footprint.returns & origin == 0;
        let is_capture_proved = footprint.escapes & origin == 0 && is_return_allowed;
        // The frame of a coroutine keeps its arguments, whatever their attributes say.
        let is_coroutine = passes_through(function, "presplitcoroutine");
        if is_capture_proved || is_coroutine {
            terms.captures = Captures::ALL;
        }
        let needs_unwinding = !terms.dead_on.contains(&Exit::Return);
        if !done.contains(Rights::WRITE)
            || is_coroutine
            || (needs_unwinding && termination::is_nounwind(function))
        {
            terms.dead_on = &[];
            terms.dead_bytes = None;
        }
        (terms != Terms::NONE).then_some(Self {
            index,
            terms,
            rivals,
        })
    }

    /// Whether this call's arguments leave any rival a way to the argument's allocation.
    fn may_alias(&self, cx: &mut OpContext<'_>, pointer: Pointer, arguments: &[Value]) -> bool {
        let is_global = cx
            .memory
            .extent(pointer)
            .is_some_and(|it| it.kind == Kind::Global);
        let mut in_same_allocation = if is_global { UNKNOWN | GLOBAL } else { UNKNOWN };
        for (index, argument) in arguments.iter().enumerate() {
            for_each_pointer(argument, &mut |other| {
                if cx.memory.resolve(other).allocation() == pointer.allocation() {
                    in_same_allocation |= footprint::parameter(index).unwrap_or(UNKNOWN);
                }
            });
        }
        self.rivals & in_same_allocation != 0
    }
}

/// What is left to check while a call runs.
#[derive(Debug)]
pub(super) struct Doubts {
    /// The function or the call that has the attributes.
    promiser: OpId,
    parameters: Vec<Doubt>,
    /// The rights to enforce on every pointer argument. They are all if those promised are proved.
    argument_memory: Rights,
    /// Present if the accesses to other memory need a check.
    other_memory: Option<Effects>,
    /// Those of `nofree`, `nosync` and `norecurse` that are not proved.
    flags: Flags,
    may_print: bool,
    results: ResultDoubts,
}

impl Doubts {
    /// Of what `promiser` promises about a call of `function`. `None` if all of it is proved.
    pub fn of(
        promiser: Op<'_>,
        contract: &Contract,
        function: Op<'_>,
        program: &Program,
    ) -> Option<Self> {
        // LLVM itself gives an intrinsic its attributes.
        let is_intrinsic = function.symbol_name()?.starts_with("llvm.") && !has_body(function);
        if is_intrinsic || !contract.exceeds(&Contract::default()) {
            return None;
        }
        let footprint = Footprint::of(function, program)?;
        let mut effects = contract.effects;
        let may_print = effects.may_write_runtime() || !footprint.runtime.contains(Rights::WRITE);
        if !has_body(function) {
            // How the library keeps its own state is not the program's concern.
            effects.runtime = Rights::ALL;
        }
        let are_arguments_proved = effects.arguments.contains(footprint.through(PARAMETERS));
        let is_other_proved = effects.other.contains(footprint.to(GLOBAL | UNKNOWN));
        let mut flags = contract.flags & (Flags::NOFREE | Flags::NOSYNC | Flags::NORECURSE);
        if footprint.frees & (PARAMETERS | GLOBAL | UNKNOWN) == 0 {
            flags -= Flags::NOFREE;
        }
        if !footprint.synchronises {
            flags -= Flags::NOSYNC;
        }
        if flags.contains(Flags::NORECURSE) && !recursion::may_recurse(function, program) {
            flags -= Flags::NORECURSE;
        }
        let parameters = contract.parameters.iter().enumerate();
        let parameters =
            parameters.filter_map(|(index, it)| Doubt::of(index, it, function, footprint));
        let parameters = Vec::from_iter(parameters);
        let is_fresh = footprint.returns & !FRESH == 0 && footprint.escapes & FRESH == 0;
        let returned_captures = parameters.iter().map(|it| (it.index, it.terms.captures));
        let doubts = Self {
            promiser: promiser.id(),
            results: ResultDoubts::of(promiser, contract, function, is_fresh, returned_captures),
            parameters,
            argument_memory: if are_arguments_proved {
                Rights::ALL
            } else {
                effects.arguments
            },
            other_memory: (!is_other_proved).then_some(effects),
            flags,
            may_print,
        };
        let is_proved = doubts.parameters.is_empty()
            && are_arguments_proved
            && !doubts.needs_watcher()
            && flags.is_empty()
            && doubts.results.is_empty();
        (!is_proved).then_some(doubts)
    }

    /// Whether anything is checked once the call has returned.
    pub fn await_result(&self) -> bool {
        !self.results.is_empty()
    }

    fn needs_watcher(&self) -> bool {
        self.other_memory.is_some()
            || !self.may_print
            || self.flags.intersects(Flags::NOFREE | Flags::NOSYNC)
    }

    /// Gives the arguments their promises, and adds those to what the call owns. A `byval` argument
    /// that has not been copied yet must be left out of `is_passed`.
    pub fn bind_arguments(
        &self,
        cx: &mut OpContext<'_>,
        function: Op<'_>,
        arguments: &mut [Value],
        is_passed: impl Fn(usize) -> bool,
        owned: &mut Vec<Owned>,
    ) -> Result<()> {
        if self.flags.contains(Flags::NORECURSE) {
            recursion::require_not_active(cx, function, self.promiser)?;
        }
        cx.collect_tags(arguments);
        let binds_all = self.argument_memory != Rights::ALL || self.other_memory.is_some();
        for index in (0..arguments.len()).filter(|&index| is_passed(index)) {
            let doubt = self.parameters.iter().find(|doubt| doubt.index == index);
            let Some(pointer) = base_of(&arguments[index]).filter(|_| binds_all || doubt.is_some())
            else {
                continue;
            };
            let pointer = cx.memory.resolve(pointer);
            let mut terms = doubt.map_or(Terms::NONE, |doubt| doubt.terms.clone());
            terms.noalias &= doubt
                .is_some_and(|it| it.rivals != NOTHING && it.may_alias(cx, pointer, arguments));
            if (binds_all || terms != Terms::NONE)
                && let Some(bound) = self.bind(cx, index, terms, pointer)?
            {
                owned.push(Owned::Promise(bound.tag()));
                set_base(&mut arguments[index], bound);
            }
        }
        self.results.expect(cx, arguments);
        Ok(())
    }

    /// The threads of a grid that run one function at once share what is `noalias` in it, and other
    /// threads do not count. GPU code is written so, and compiled to match.
    fn bind(
        &self,
        cx: &mut OpContext<'_>,
        index: usize,
        terms: Terms,
        pointer: Pointer,
    ) -> Result<Option<Pointer>> {
        let Some(extent) = cx.memory.extent(pointer).filter(|it| it.kind != Kind::Code) else {
            return Ok(None);
        };
        let argument = Argument {
            promiser: self.promiser,
            index,
        };
        let mut exclusion = Exclusion::AllThreads;
        if cx.is_on_grid() {
            exclusion = Exclusion::Holders;
            let is_same = |promise: &ArgumentPromise| promise.argument == argument;
            if let Some(shared) = cx.memory.join_promise(pointer, is_same) {
                return Ok(Some(shared));
            }
        }
        let offset = pointer.address().wrapping_sub(extent.base);
        let promise =
            ArgumentPromise::new(argument, terms, self.argument_memory, exclusion, offset);
        cx.memory.promise(pointer, promise)
    }

    /// The watcher of the call's other effects, if it needs one, with what it is to see. The
    /// arguments have their promises.
    pub fn watcher(
        &self,
        cx: &mut OpContext<'_>,
        arguments: &[Value],
    ) -> Option<(Sight, CallWatcher)> {
        if !self.needs_watcher() {
            return None;
        }
        let other_memory = self.other_memory.map(|effects| {
            let mut argument_tags = FxHashSet::default();
            let mut reached_by_aggregates: Vec<AllocationId> = Vec::new();
            for argument in arguments {
                match base_of(argument) {
                    Some(pointer) if pointer.is_tagged() => _ = argument_tags.insert(pointer.tag()),
                    _ => for_each_pointer(argument, &mut |pointer| {
                        reached_by_aggregates.extend(cx.memory.resolve(pointer).allocation());
                    }),
                }
            }
            OtherMemory {
                effects,
                argument_tags,
                reached_by_aggregates,
                written: FxHashMap::default(),
            }
        });
        let sight = if other_memory.is_some() {
            Sight::AllMemory
        } else {
            Sight::Effects
        };
        let watcher = CallWatcher {
            promiser: self.promiser,
            flags: self.flags,
            may_print: self.may_print,
            other_memory,
            start: cx.memory.now(),
        };
        Some((sight, watcher))
    }
}

/// The pointer that an argument is, or that a memref is lowered to.
fn base_of(argument: &Value) -> Option<Pointer> {
    match argument {
        Value::Pointer(pointer) => Some(*pointer),
        Value::MemRef(memref) => Some(memref.base),
        _ => None,
    }
}

fn set_base(argument: &mut Value, base: Pointer) {
    match argument {
        Value::MemRef(memref) => std::sync::Arc::make_mut(memref).base = base,
        _ => *argument = base.into(),
    }
}

fn for_each_pointer(value: &Value, visit: &mut impl FnMut(Pointer)) {
    match value {
        Value::Pointer(pointer) => visit(*pointer),
        Value::MemRef(memref) => visit(memref.base),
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
