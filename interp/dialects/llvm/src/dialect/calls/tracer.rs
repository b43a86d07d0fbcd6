//! Finds the [`Footprint`] of a body, by tracing what each pointer in it may be based on.
//!
//! Calls are trusted for their attributes and those of their callees, which are enforced in their
//! turn.

use mliri_ir::{Attr, BlockId, Op, OpId, Type, TypeKind, Value, ValueId};
use mliri_machine::program::Program;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use rustc_hash::{FxHashMap, FxHashSet};

use super::contract::{Contract, Flags, Rights};
use super::footprint::{FRESH, Footprint, GLOBAL, NOTHING, Origins, STACK, UNKNOWN, parameter};
use super::prototype::arguments;
use crate::dialect::operands::operand_named;

/// A body that takes more passes than this has a hostile order of blocks.
const MAX_PASSES: usize = 16;
/// The number of `monotonic` in `AtomicOrdering`. Each stronger ordering synchronises.
const MONOTONIC: u64 = 2;

/// Gives the footprint of a callee, if it is to be used.
pub(super) type LookInto<'a, 'p> = &'a dyn Fn(Op<'_>) -> Option<&'p Footprint>;

/// The results of these are based on their operands, and they access no memory.
#[rustfmt::skip]
const DERIVING: [&str; 26] = [
    "llvm.getelementptr", "llvm.select", "llvm.bitcast", "llvm.addrspacecast", "llvm.freeze",
    "llvm.insertvalue", "llvm.extractvalue", "llvm.insertelement", "llvm.extractelement",
    "llvm.shufflevector", "llvm.intr.ptrmask", "llvm.intr.threadlocal.address",
    "llvm.intr.launder.invariant.group", "llvm.intr.strip.invariant.group",
    "llvm.mlir.zero", "llvm.mlir.undef", "llvm.mlir.poison", "llvm.mlir.constant",
    "arith.select", "memref.subview", "memref.cast", "memref.reinterpret_cast", "memref.view",
    "memref.assume_alignment", "memref.collapse_shape", "memref.expand_shape",
];

/// These neither access memory through their operands nor let them escape.
#[rustfmt::skip]
const HARMLESS: [&str; 23] = [
    "llvm.icmp", "llvm.ptrtoaddr", "llvm.br", "llvm.cond_br", "llvm.switch", "llvm.indirectbr",
    "llvm.landingpad", "llvm.resume", "llvm.intr.lifetime.start", "llvm.intr.lifetime.end",
    "llvm.intr.assume", "llvm.intr.dbg.value", "llvm.intr.dbg.declare", "llvm.intr.prefetch",
    "llvm.intr.stacksave", "llvm.intr.stackrestore", "llvm.intr.invariant.start",
    "llvm.intr.invariant.end", "cf.br", "cf.cond_br", "cf.switch", "memref.dim", "memref.rank",
];

/// An op of these dialects accesses no memory but through its operands.
#[rustfmt::skip]
const PLAIN_DIALECTS: [&str; 15] = [
    "llvm", "nvvm", "arith", "math", "index", "complex", "ub", "cf", "scf", "affine", "memref",
    "vector", "tensor", "linalg", "builtin",
];

/// Gives `None` if the body is beyond the analysis.
pub(super) fn trace<'p>(
    function: Op<'_>,
    program: &'p Program,
    look_into: LookInto<'_, 'p>,
) -> Option<Footprint> {
    let entry = function.regions().next()?.entry()?;
    let mut tracer = Tracer {
        program,
        look_into,
        origins: FxHashMap::default(),
        footprint: Footprint::default(),
        has_changed: false,
        calls: FxHashMap::default(),
        stack_escapes: FxHashSet::default(),
    };
    let contract = Contract::of(function);
    for (index, argument) in entry.arguments().enumerate() {
        if may_hold_pointer(argument.ty()) {
            let is_copy = contract.parameter(index).byval.is_some();
            tracer.add(
                argument,
                parameter(index)? | if is_copy { STACK } else { NOTHING },
            );
        }
    }
    let mut ops: Vec<_> = function
        .descendants()
        .into_iter()
        .map(|op| (op, None))
        .collect();
    for _ in 0..MAX_PASSES {
        tracer.has_changed = false;
        for (op, last_knowledge) in &mut ops {
            let knowledge = Some(tracer.knowledge_of_operands(*op));
            if std::mem::replace(last_knowledge, knowledge) != knowledge {
                tracer.visit(*op).ok()?;
            }
        }
        if !tracer.has_changed {
            tracer.find_calls_apart_from_stack(function);
            return Some(tracer.footprint);
        }
    }
    None
}

pub(super) fn may_hold_pointer(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { .. }) || ty.lane().bit_width().is_none()
}

/// How the callee of a call could get at the caller's stack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StackReach {
    Never,
    OnceEscaped,
    ByArgument,
}

struct Tracer<'a, 'p> {
    program: &'p Program,
    look_into: LookInto<'a, 'p>,
    /// A value that is absent is based on [`NOTHING`].
    origins: FxHashMap<ValueId, Origins>,
    footprint: Footprint,
    /// Whether this pass has added to the origins of any value.
    has_changed: bool,
    calls: FxHashMap<OpId, StackReach>,
    /// The ops at which a pointer to the stack escapes.
    stack_escapes: FxHashSet<OpId>,
}

impl Tracer<'_, '_> {
    fn origins_of(&self, value: Value<'_>) -> Origins {
        self.origins.get(&value.id()).copied().unwrap_or(NOTHING)
    }

    fn of_operand(&self, op: Op<'_>, name: &str) -> Origins {
        operand_named(op, name).map_or(NOTHING, |operand| self.origins_of(operand))
    }

    fn of_all_operands(&self, op: Op<'_>) -> Origins {
        let each = op.operands().map(|operand| self.origins_of(operand));
        each.fold(NOTHING, |all, origins| all | origins)
    }

    /// Origins are only ever added, so while this stays the same, a visit of the op adds nothing.
    fn knowledge_of_operands(&self, op: Op<'_>) -> u32 {
        let known = op
            .operand_ids()
            .iter()
            .filter_map(|id| self.origins.get(id));
        known.map(|origins| origins.count_ones()).sum()
    }

    fn add(&mut self, value: Value<'_>, origins: Origins) {
        if origins != NOTHING && may_hold_pointer(value.ty()) {
            let known = self.origins.entry(value.id()).or_default();
            self.has_changed |= origins & !*known != 0;
            *known |= origins;
        }
    }

    fn escape(&mut self, op: Op<'_>, origins: Origins) {
        self.footprint.escapes |= origins;
        if origins & STACK != 0 {
            self.stack_escapes.insert(op.id());
        }
    }

    /// Declines at an op whose accesses do not show in its operands.
    fn visit(&mut self, op: Op<'_>) -> Attempt {
        let of_results = self.visit_effects(op).ok_or(Declined)?;
        let inner_blocks = op.regions().flat_map(|region| region.blocks());
        let inner_arguments = inner_blocks.flat_map(|block| block.arguments());
        for value in op.results().chain(inner_arguments) {
            self.add(value, of_results);
        }
        for (successor, positions) in op.successors().zip(op.successor_operands()) {
            // An unknown terminator may produce its successors' arguments itself.
            decline_unless(positions.end <= op.operand_ids().len())?;
            for (argument, position) in successor.arguments().zip(positions) {
                self.add(argument, self.origins_of(op.operand(position)));
            }
        }
        Ok(())
    }

    /// Records what the op accesses and lets escape, and gives the origins of its results.
    fn visit_effects(&mut self, op: Op<'_>) -> Option<Origins> {
        let ordering = op.attr("ordering").or(op.attr("success_ordering"));
        self.footprint.synchronises |= ordering.and_then(Attr::as_u64) > Some(MONOTONIC);
        let operands = self.of_all_operands(op);
        match op.name() {
            "llvm.call" | "llvm.invoke" | "func.call" => return Some(self.visit_call(op)),
            "llvm.alloca" | "memref.alloca" => return Some(STACK),
            "memref.alloc" => return Some(FRESH),
            "llvm.return" | "func.return" => self.footprint.returns |= operands,
            "llvm.mlir.addressof" => {
                let symbol = op.resolve_attr("global_name")?;
                let is_constant = symbol.name() == "llvm.func" || symbol.has_attr("constant");
                return Some(if is_constant { NOTHING } else { GLOBAL });
            }
            "llvm.load" | "llvm.intr.masked.load" | "llvm.intr.masked.gather" => {
                let address = self.of_operand(op, "addr") | self.of_operand(op, "addrs");
                self.footprint.reads |= address;
                return Some(UNKNOWN | self.of_operand(op, "otherwise"));
            }
            "memref.load" | "affine.load" | "vector.load" | "vector.transfer_read" => {
                self.footprint.reads |= operands;
            }
            "llvm.store" | "memref.store" | "affine.store" | "vector.store" => {
                let value = self.origins_of(op.operands().next()?);
                self.escape(op, value);
                self.footprint.writes |= self.origins_of(op.operands().nth(1)?);
            }
            "llvm.intr.memcpy"
            | "llvm.intr.memcpy.inline"
            | "llvm.intr.memmove"
            | "llvm.intr.memset"
            | "llvm.intr.memset.inline" => {
                self.footprint.writes |= self.of_operand(op, "to");
                self.footprint.reads |= self.of_operand(op, "from");
            }
            // What comes back from an integer is never blamed on a parameter.
            "llvm.ptrtoint" => self.escape(op, operands & STACK),
            "llvm.intr.vastart" => {
                self.escape(op, STACK);
                self.footprint.writes |= operands;
            }
            "llvm.va_arg" => self.footprint.add_access(operands | UNKNOWN, Rights::ALL),
            "vector.print" => return None,
            name if DERIVING.contains(&name) => return Some(operands),
            name if HARMLESS.contains(&name) => {}
            name => {
                let (dialect, _) = name.split_once('.')?;
                if !PLAIN_DIALECTS.contains(&dialect) {
                    return None;
                }
                self.footprint.add_access(operands, Rights::ALL);
                self.footprint.synchronises |= name.starts_with("nvvm.bar");
                self.escape(op, operands);
                if matches!(name, "memref.dealloc" | "memref.realloc") {
                    self.footprint.frees |= operands;
                }
                return Some(operands | UNKNOWN);
            }
        }
        Some(UNKNOWN)
    }

    /// The attributes of the call and those of its callee both hold. Gives the origins of the
    /// result.
    fn visit_call(&mut self, call: Op<'_>) -> Origins {
        let callee = call.resolve_attr("callee");
        let declared = callee.and_then(|it| self.program.cached(it, || Contract::of(it)).ok());
        let at_call = Contract::of(call);
        let parties = [&at_call, declared.unwrap_or(&at_call)];
        let [effects, of_callee] = parties.map(|party| party.effects);
        let effects = effects.intersection(of_callee);
        let flags = parties[0].flags | parties[1].flags;
        let may_write = (effects.arguments | effects.other).contains(Rights::WRITE);
        let may_free = may_write && !flags.contains(Flags::NOFREE);

        self.footprint.add_access(UNKNOWN, effects.other);
        self.footprint.runtime |= effects.runtime;
        self.footprint.frees |= if may_free { UNKNOWN } else { NOTHING };
        let accesses_memory = !(effects.arguments | effects.other).is_empty();
        let is_intrinsic = callee
            .and_then(Op::symbol_name)
            .is_some_and(|it| it.starts_with("llvm."));
        if accesses_memory && !is_intrinsic && !flags.contains(Flags::NOSYNC) {
            self.footprint.synchronises = true;
        }
        let mut reach = match effects.other {
            Rights::NONE => StackReach::Never,
            _ => StackReach::OnceEscaped,
        };
        let mut of_result = UNKNOWN;
        for (index, argument) in arguments(call).enumerate() {
            let origins = self.origins_of(argument);
            let parameters = parties.map(|party| party.parameter(index));
            if origins == NOTHING || parameters.iter().any(|it| it.byval.is_some()) {
                self.footprint.reads |= origins;
                continue;
            }
            let [terms, declared] = parameters.map(|parameter| &parameter.terms);
            let rights = effects.arguments & terms.rights & declared.rights;
            self.footprint.add_access(origins, rights);
            if may_free && !terms.nofree && !declared.nofree {
                self.footprint.frees |= origins;
            }
            if !rights.is_empty() && origins & STACK != 0 {
                reach = StackReach::ByArgument;
            } else if !rights.is_empty() && origins & UNKNOWN != 0 && reach == StackReach::Never {
                reach = StackReach::OnceEscaped;
            }
            let mut is_stored =
                may_write && !(terms.captures.other & declared.captures.other).is_empty();
            let mut is_returned =
                !(terms.captures.returned & declared.captures.returned).is_empty();
            // MLIR has no way to say that a pointer is captured only by being returned.
            if is_returned
                && origins & !(UNKNOWN | GLOBAL) != 0
                && let Some(inside) = callee.and_then(self.look_into)
                && let Some(parameter) =
                    parameter(index).filter(|_| callee.is_some_and(|it| is_fixed(it, index)))
            {
                is_stored &= inside.escapes & parameter != 0;
                is_returned = inside.returns & inside.with_copies(parameter) != 0;
            }
            if is_stored {
                self.escape(call, origins);
            }
            of_result |= if is_returned { origins } else { NOTHING };
        }
        self.calls.insert(call.id(), reach);
        if flags.contains(Flags::FRESH_RESULT) {
            FRESH | (of_result & !UNKNOWN & !FRESH)
        } else {
            of_result
        }
    }

    /// A callee can reach the stack if it is given a pointer to it, or if one has escaped on some
    /// path to the call. Only the calls in the function's own blocks are judged.
    fn find_calls_apart_from_stack(&mut self, function: Op<'_>) {
        let module = function.module();
        let is_outermost = |op: &OpId| module.op(*op).parent() == Some(function);
        if !self.stack_escapes.iter().all(is_outermost) {
            return;
        }
        let mut escaped_before: FxHashSet<BlockId> = FxHashSet::default();
        let escaping = self.stack_escapes.iter();
        let mut pending = Vec::from_iter(escaping.filter_map(|&op| module.op(op).block()));
        while let Some(block) = pending.pop() {
            let successors = block.terminator().into_iter().flat_map(Op::successors);
            pending.extend(successors.filter(|next| escaped_before.insert(next.id())));
        }
        for block in function.region(0).blocks() {
            let mut has_escaped = escaped_before.contains(&block.id());
            for op in block.ops() {
                let is_apart = match self.calls.get(&op.id()) {
                    Some(StackReach::Never) => true,
                    Some(StackReach::OnceEscaped) => !has_escaped,
                    Some(StackReach::ByArgument) | None => false,
                };
                if is_apart {
                    self.footprint.calls_apart_from_stack.insert(op.id());
                }
                has_escaped |= self.stack_escapes.contains(&op.id());
            }
        }
    }
}

/// Whether the argument at this position is for a parameter of the function, and not variadic.
fn is_fixed(function: Op<'_>, index: usize) -> bool {
    match function
        .attr("function_type")
        .and_then(Attr::as_type)
        .map(Type::kind)
    {
        Some(TypeKind::LlvmFunction { parameters, .. }) => index < parameters.len(),
        _ => true,
    }
}
