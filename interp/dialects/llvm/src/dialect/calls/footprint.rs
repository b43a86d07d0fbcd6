//! Which memory a function's body can touch, found without running it, as LLVM's `function-attrs`
//! pass does.
//!
//! A promise that follows from the footprint needs no watcher. Callees are trusted for their own
//! attributes, which they enforce themselves.

use mliri_ir::{Op, Type, Value, ValueId};
use mliri_machine::program::Program;
use rustc_hash::FxHashMap;

use super::contract::{Effects, Parameter, Rights};
use super::promises::result_attributes;
use super::prototype::arguments;
use crate::dialect::operands::operand_named;

/// A set of the things that a pointer may be based on, with a bit for each.
pub(super) type Origins = u64;

/// The function's own allocations and constant globals concern no promise, and are the empty set.
pub(super) const PRIVATE: Origins = 0;
/// The pointer may be to a mutable global that the body names.
pub(super) const GLOBAL: Origins = 1 << 62;
/// The pointer may be anything, as one that was loaded may. That includes the parameters that have
/// escaped.
pub(super) const UNKNOWN: Origins = 1 << 63;
/// Each of the other bits is a parameter.
pub(super) const PARAMETERS: Origins = GLOBAL - 1;
/// A body that takes more passes than this has a hostile order of blocks.
const MAX_PASSES: usize = 16;

/// The bit of a parameter, unless there are too many before it.
pub(super) fn parameter(index: usize) -> Option<Origins> {
    (index < PARAMETERS.count_ones() as usize).then(|| 1 << index)
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Footprint {
    /// The origins of the memory that may be read or written.
    pub accesses: Origins,
    /// The origins of the memory that may be written.
    pub writes: Origins,
    /// The origins that have a copy which is no longer traced.
    escapes: Origins,
    /// What is done to the runtime library's memory.
    pub runtime: Rights,
}

impl Footprint {
    const ANYTHING: Self = Self {
        accesses: Origins::MAX,
        writes: Origins::MAX,
        escapes: Origins::MAX,
        runtime: Rights::ReadWrite,
    };

    pub fn of(function: Op<'_>, program: &Program) -> Self {
        let trace = || Self::trace(function).unwrap_or(Self::ANYTHING);
        program
            .cached(function, trace)
            .map_or_else(|_| trace(), |known| *known)
    }

    /// Propagates origins to a fixed point. Gives `None` if the body is beyond the analysis.
    fn trace(function: Op<'_>) -> Option<Self> {
        let entry = function.regions().next()?.entry()?;
        let mut tracer = Tracer::default();
        for (index, argument) in entry.arguments().enumerate() {
            if may_hold_pointer(argument.ty()) {
                tracer.origins.insert(argument.id(), parameter(index)?);
            }
        }
        for _ in 0..MAX_PASSES {
            tracer.has_changed = false;
            for op in entry.region().blocks().flat_map(|block| block.ops()) {
                tracer.visit(op)?;
            }
            if !tracer.has_changed {
                return Some(tracer.footprint);
            }
        }
        None
    }

    /// What may be done to memory of these origins.
    pub fn to(&self, origins: Origins) -> Rights {
        if self.writes & origins != 0 {
            Rights::ReadWrite
        } else if self.accesses & origins != 0 {
            Rights::Read
        } else {
            Rights::None
        }
    }

    /// What may be done through pointers that are based on one parameter.
    pub fn through(&self, parameter: Origins) -> Rights {
        let has_escaped = self.escapes & parameter != 0;
        self.to(if has_escaped {
            parameter | UNKNOWN
        } else {
            parameter
        })
    }
}

fn may_hold_pointer(ty: &Type) -> bool {
    ty.lane().bit_width().is_none()
}

/// The results of these are based on nothing that a promise concerns.
#[rustfmt::skip]
const FRESH: [&str; 6] = [
    "alloca", "intr.stacksave", "mlir.zero", "mlir.undef", "mlir.poison", "mlir.constant",
];

/// The results of these are based on their operands, and they access no memory.
#[rustfmt::skip]
const DERIVING: [&str; 12] = [
    "getelementptr", "select", "bitcast", "addrspacecast", "freeze", "insertvalue", "extractvalue",
    "insertelement", "extractelement", "shufflevector", "intr.ptrmask", "intr.threadlocal.address",
];

/// These neither access memory through their operands nor let them escape. What comes back from an
/// integer is never blamed on a parameter, so `ptrtoint` is no escape.
#[rustfmt::skip]
const HARMLESS: [&str; 17] = [
    "icmp", "ptrtoint", "ptrtoaddr", "br", "cond_br", "switch", "indirectbr", "return",
    "landingpad", "resume", "intr.lifetime.start", "intr.lifetime.end", "intr.assume",
    "intr.dbg.value", "intr.dbg.declare", "intr.prefetch", "intr.stackrestore",
];

#[derive(Default)]
struct Tracer {
    /// A value that is absent is [`PRIVATE`].
    origins: FxHashMap<ValueId, Origins>,
    footprint: Footprint,
    /// Whether this pass has added to the origins of any value.
    has_changed: bool,
}

impl Tracer {
    fn origins_of(&self, value: Value<'_>) -> Origins {
        self.origins.get(&value.id()).copied().unwrap_or(PRIVATE)
    }

    fn of_operand(&self, op: Op<'_>, name: &str) -> Origins {
        operand_named(op, name).map_or(PRIVATE, |operand| self.origins_of(operand))
    }

    fn of_all_operands(&self, op: Op<'_>) -> Origins {
        op.operands()
            .fold(PRIVATE, |all, operand| all | self.origins_of(operand))
    }

    fn add(&mut self, value: Value<'_>, origins: Origins) {
        if origins != PRIVATE && may_hold_pointer(value.ty()) {
            let known = self.origins.entry(value.id()).or_default();
            self.has_changed |= origins & !*known != 0;
            *known |= origins;
        }
    }

    fn access(&mut self, origins: Origins, rights: Rights) {
        if rights >= Rights::Read {
            self.footprint.accesses |= origins;
        }
        if rights == Rights::ReadWrite {
            self.footprint.writes |= origins;
        }
    }

    /// Gives `None` for an op whose accesses do not show in its operands.
    fn visit(&mut self, op: Op<'_>) -> Option<()> {
        if op.regions().len() > 0 {
            return None;
        }
        let of_results = self.visit_effects(op)?;
        for result in op.results() {
            self.add(result, of_results);
        }
        for (successor, positions) in op.successors().zip(op.successor_operands()) {
            // An unknown terminator may produce its successors' arguments itself.
            if positions.end > op.operand_ids().len() {
                return None;
            }
            for (argument, position) in successor.arguments().zip(positions) {
                self.add(argument, self.origins_of(op.operand(position)));
            }
        }
        Some(())
    }

    /// Records what the op accesses and lets escape, and gives the origins of its results.
    fn visit_effects(&mut self, op: Op<'_>) -> Option<Origins> {
        match op.name().strip_prefix("llvm.")? {
            "call" | "invoke" => return Some(self.visit_call(op)),
            "mlir.addressof" => {
                let symbol = op.resolve_attr("global_name")?;
                let is_constant = symbol.name() == "llvm.func" || symbol.has_attr("constant");
                return Some(if is_constant { PRIVATE } else { GLOBAL });
            }
            "load" | "intr.masked.load" | "intr.masked.gather" => {
                let address = self.of_operand(op, "addr") | self.of_operand(op, "addrs");
                self.access(address, Rights::Read);
                return Some(UNKNOWN | self.of_operand(op, "otherwise"));
            }
            "store" => {
                self.footprint.escapes |= self.of_operand(op, "value");
                self.access(self.of_operand(op, "addr"), Rights::ReadWrite);
            }
            "intr.memcpy" | "intr.memcpy.inline" | "intr.memmove" | "intr.memset"
            | "intr.memset.inline" => {
                self.access(self.of_operand(op, "to"), Rights::ReadWrite);
                self.access(self.of_operand(op, "from"), Rights::Read);
            }
            name if FRESH.contains(&name) => return Some(PRIVATE),
            name if DERIVING.contains(&name) => return Some(self.of_all_operands(op)),
            name if HARMLESS.contains(&name) => {}
            _ => {
                let origins = self.of_all_operands(op);
                self.access(origins, Rights::ReadWrite);
                self.footprint.escapes |= origins;
            }
        }
        Some(UNKNOWN)
    }

    /// The attributes of the call and those of its callee both hold. Gives the origins of the
    /// result.
    fn visit_call(&mut self, call: Op<'_>) -> Origins {
        let callee = call.resolve_attr("callee");
        let parties = || std::iter::once(call).chain(callee);
        let effects = parties()
            .map(Effects::of)
            .fold(Effects::default(), Effects::intersection);
        self.access(UNKNOWN, effects.other);
        self.footprint.runtime = self.footprint.runtime.max(effects.runtime);
        let may_store = effects.arguments.max(effects.other) == Rights::ReadWrite;
        let mut of_result = UNKNOWN;
        for (index, argument) in arguments(call).enumerate() {
            let origins = self.origins_of(argument);
            if origins == PRIVATE {
                continue;
            }
            let parameters = Vec::from_iter(parties().map(|party| Parameter::of(party, index)));
            if parameters.iter().any(|parameter| parameter.byval.is_some()) {
                self.access(origins, Rights::Read);
                continue;
            }
            let rights = parameters.iter().map(|parameter| parameter.rights);
            self.access(origins, rights.fold(effects.arguments, Rights::min));
            if !parameters.iter().any(|parameter| parameter.nocapture) {
                of_result |= origins;
                if may_store {
                    self.footprint.escapes |= origins;
                }
            }
        }
        let mut result_dictionaries = parties().filter_map(result_attributes);
        let is_fresh = result_dictionaries.any(|it| it.get("llvm.noalias").is_some());
        if is_fresh { PRIVATE } else { of_result }
    }
}
