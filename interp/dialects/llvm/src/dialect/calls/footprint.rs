//! Which memory a function's body can touch, found without running it, as LLVM's `function-attrs`
//! pass does.
//!
//! A promise that follows from the footprint needs no watcher. Callees are trusted for their own
//! attributes, which they enforce themselves.

use mliri_ir::{Op, Type, ValueId};
use rustc_hash::FxHashMap;

use super::contract::{Effects, Parameter, Rights};
use super::promises::result_attributes;
use super::signature::argument_range;

/// A set of the things that a pointer may be based on. The function's own allocations and constant
/// globals concern no promise, and are the empty set.
pub(super) type Origins = u64;

/// A mutable global, named in the body.
pub(super) const GLOBAL: Origins = 1 << 62;
/// Anything, such as a pointer that was loaded. That includes the parameters that have escaped.
pub(super) const UNKNOWN: Origins = 1 << 63;
pub(super) const PARAMETERS: Origins = GLOBAL - 1;
/// A body that takes more passes than this has a hostile order of blocks.
const MAX_PASSES: usize = 16;

/// `None` for a parameter that has no bit.
pub(super) fn parameter(index: usize) -> Option<Origins> {
    (index < PARAMETERS.count_ones() as usize).then(|| 1 << index)
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Footprint {
    pub reads: Origins,
    pub writes: Origins,
    /// What has a copy that is no longer traced.
    escapes: Origins,
    /// What is done to the runtime library's memory.
    pub reads_runtime: bool,
    pub writes_runtime: bool,
}

impl Footprint {
    const ANYTHING: Self = Self {
        reads: !0,
        writes: !0,
        escapes: !0,
        reads_runtime: true,
        writes_runtime: true,
    };

    pub fn of(function: Op<'_>) -> Self {
        let mut tracer = Tracer::default();
        let Some(entry) = function.regions().next().and_then(|body| body.entry()) else {
            return Self::ANYTHING;
        };
        for (index, argument) in entry
            .arguments()
            .enumerate()
            .filter(|(_, argument)| may_hold_pointer(argument.ty()))
        {
            let Some(origin) = parameter(index) else {
                return Self::ANYTHING;
            };
            tracer.origins.insert(argument.id(), origin);
        }
        for _ in 0..MAX_PASSES {
            tracer.changed = false;
            for op in entry.region().blocks().flat_map(|block| block.ops()) {
                if tracer.visit(op).is_none() {
                    return Self::ANYTHING;
                }
            }
            if !tracer.changed {
                return tracer.footprint;
            }
        }
        Self::ANYTHING
    }

    /// What may be done through pointers based on one parameter.
    pub fn through(&self, origin: Origins) -> Rights {
        let reach = origin
            | if self.escapes & origin != 0 {
                UNKNOWN
            } else {
                0
            };
        Rights {
            read: self.reads & reach != 0,
            write: self.writes & reach != 0,
        }
    }
}

fn may_hold_pointer(ty: &Type) -> bool {
    ty.lane().bit_width().is_none()
}

#[derive(Default)]
struct Tracer {
    origins: FxHashMap<ValueId, Origins>,
    footprint: Footprint,
    changed: bool,
}

impl Tracer {
    fn origins_of(&self, values: &[ValueId]) -> Origins {
        values
            .iter()
            .filter_map(|value| self.origins.get(value))
            .fold(0, |all, origins| all | origins)
    }

    fn operand(&self, op: Op<'_>, index: usize) -> Origins {
        self.origins_of(op.operand_ids().get(index..=index).unwrap_or_default())
    }

    fn add(&mut self, value: mliri_ir::Value<'_>, origins: Origins) {
        if origins != 0 && may_hold_pointer(value.ty()) {
            let known = self.origins.entry(value.id()).or_default();
            self.changed |= origins & !*known != 0;
            *known |= origins;
        }
    }

    fn access(&mut self, origins: Origins, rights: Rights) {
        self.footprint.reads |= if rights.read { origins } else { 0 };
        self.footprint.writes |= if rights.write { origins } else { 0 };
    }

    /// `None` for an op whose accesses do not show in its operands.
    fn visit(&mut self, op: Op<'_>) -> Option<()> {
        const READ: Rights = Rights {
            read: true,
            write: false,
        };
        let name = op
            .name()
            .strip_prefix("llvm.")
            .filter(|_| op.regions().len() == 0)?;
        let all = self.origins_of(op.operand_ids());
        let mut result = UNKNOWN;
        match name {
            "call" | "invoke" => result = self.visit_call(op),
            "alloca" | "intr.stacksave" | "mlir.zero" | "mlir.undef" | "mlir.poison"
            | "mlir.constant" => result = 0,
            "mlir.addressof" => {
                let symbol = op.resolve_attr("global_name")?;
                let is_constant = symbol.name() == "llvm.func" || symbol.has_attr("constant");
                result = if is_constant { 0 } else { GLOBAL };
            }
            "getelementptr"
            | "select"
            | "bitcast"
            | "addrspacecast"
            | "freeze"
            | "insertvalue"
            | "extractvalue"
            | "insertelement"
            | "extractelement"
            | "shufflevector"
            | "intr.ptrmask"
            | "intr.threadlocal.address" => {
                result = all;
            }
            // What comes back from an integer is never blamed on a parameter, so `ptrtoint` is no
            // escape.
            "icmp"
            | "ptrtoint"
            | "ptrtoaddr"
            | "br"
            | "cond_br"
            | "switch"
            | "indirectbr"
            | "return"
            | "landingpad"
            | "resume"
            | "intr.lifetime.start"
            | "intr.lifetime.end"
            | "intr.assume"
            | "intr.dbg.value"
            | "intr.dbg.declare"
            | "intr.prefetch"
            | "intr.stackrestore" => {}
            "load" | "intr.masked.load" | "intr.masked.gather" => {
                self.access(self.operand(op, 0), READ);
                result |= self.operand(op, 2);
            }
            "store" => {
                self.footprint.escapes |= self.operand(op, 0);
                self.access(self.operand(op, 1), Rights::ALL);
            }
            "intr.memcpy" | "intr.memcpy.inline" | "intr.memmove" | "intr.memset"
            | "intr.memset.inline" => {
                self.access(self.operand(op, 0), Rights::ALL);
                self.access(self.operand(op, 1), READ);
            }
            _ => {
                self.access(all, Rights::ALL);
                self.footprint.escapes |= all;
            }
        }
        op.results().for_each(|value| self.add(value, result));
        for (successor, operands) in op.successors().zip(op.successor_operands()) {
            // An unknown terminator may produce its successors' arguments itself.
            if operands.end > op.operand_ids().len() {
                return None;
            }
            for (argument, index) in successor.arguments().zip(operands) {
                self.add(argument, self.operand(op, index));
            }
        }
        Some(())
    }

    /// Gives the origins of the result.
    fn visit_call(&mut self, call: Op<'_>) -> Origins {
        let parties = || std::iter::once(call).chain(call.resolve_attr("callee"));
        let effects = parties()
            .map(Effects::of)
            .fold(Effects::default(), Effects::and);
        self.access(UNKNOWN, effects.other);
        self.footprint.reads_runtime |= effects.runtime.read;
        self.footprint.writes_runtime |= effects.runtime.write;
        let mut result = UNKNOWN;
        for (index, operand) in argument_range(call).enumerate() {
            let origins = self.operand(call, operand);
            if origins == 0 {
                continue;
            }
            let mut rights = effects.arguments;
            let mut is_captured = true;
            for parameter in parties().map(|party| Parameter::of(party, index)) {
                if parameter.byval.is_some() {
                    rights = Rights {
                        read: true,
                        write: false,
                    };
                    is_captured = false;
                    break;
                }
                rights = rights.and(parameter.rights);
                is_captured &= !parameter.nocapture;
            }
            self.access(origins, rights);
            if is_captured {
                result |= origins;
                self.footprint.escapes |= if effects.arguments.write || effects.other.write {
                    origins
                } else {
                    0
                };
            }
        }
        let is_fresh = parties().any(|party| {
            result_attributes(party)
                .is_some_and(|attributes| attributes.get("llvm.noalias").is_some())
        });

        if is_fresh { 0 } else { result }
    }
}
