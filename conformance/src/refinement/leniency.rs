//! Where the machine gives a meaning to what LangRef leaves undefined or unspecified, because real
//! programs rely on it. A compiler need not keep that meaning, so a difference there is no fault.

use mliri_interp::{Reason, Stop, Ub};
use mliri_ir::{Attr, Op, Value};

use super::coverage::ops_run_by;
use super::execution::{Observation, Root, Subject};
use super::judge::Judgement;
use super::ladder::{Difference, Site};
use super::symbols::descendants;
use super::{Input, Side};

/// LLVM's number for `round.dynamic`.
const DYNAMIC_ROUNDING: u64 = 7;

/// The judgement, if the `differences` between the runs rest on such a meaning.
pub(super) fn excuse<'p>(
    before: &'p Subject<'p>,
    input: &Input,
    runs: [&Observation; 2],
    differences: &[Difference],
) -> Option<Judgement> {
    // A race that is only a warning before excuses nothing but a race after.
    let reason_after = runs[1].stop().map(Stop::reason);
    let is_excuse = |warning: &&Stop| match warning.reason() {
        Reason::Undefined(Ub::CallMismatch) => true,
        race @ Reason::Undefined(Ub::DataRace) => reason_after == Some(race),
        _ => false,
    };
    if let Some(warning) = runs[0].warnings.iter().find(is_excuse) {
        return Some(Judgement::Undefined(warning.clone()));
    }
    if calls_setjmp(before) && differences.iter().all(|it| is_in_memory(it.site)) {
        let message = "the runs differ, but only in memory, which may hold a `jmp_buf`";
        return Some(Judgement::Inconclusive(
            Some(Side::After),
            Stop::unsupported(message),
        ));
    }
    let is_doubtful = |op: Op<'_>| {
        static_rounding(op).is_some() || broken_promise(op).is_some() || stored_spare_bits(op) != 0
    };
    let mut all_ops = before.program.functions().flat_map(descendants);
    if !all_ops.any(is_doubtful) {
        return None;
    }
    let ops = ops_run_by(before, input);
    if let Some(stop) = broken_rule(&ops) {
        return Some(Judgement::Undefined(stop));
    }
    let spare_bits = ops.iter().fold(0, |all, &op| all | stored_spare_bits(op));
    let is_spare = |difference: &Difference| lies_in_bits(spare_bits, runs, difference.site);
    let message = "the runs differ, but only in what may be the spare bits of a stored integer";
    (differences.iter().all(is_spare))
        .then(|| Judgement::Inconclusive(None, Stop::unsupported(message)))
}

fn calls_setjmp(subject: &Subject<'_>) -> bool {
    let module = subject.program.module();
    let symbols = subject.program.symbols.iter();
    let mut names = symbols.filter_map(|symbol| module.op(symbol.op).symbol_name());
    names.any(|name| name.ends_with("setjmp"))
}

fn is_in_memory(site: Site) -> bool {
    site.place().is_some_and(|place| {
        place.is_indirect() || matches!(place.root, Root::Buffer(_) | Root::Global(_))
    })
}

fn broken_rule(ops: &[Op<'_>]) -> Option<Stop> {
    if let Some(stop) = ops.iter().find_map(|&op| broken_promise(op)) {
        return Some(stop);
    }
    // LangRef, "Constrained Floating-Point Intrinsics": a mode is a promise about the environment,
    // which no run can change.
    let mut rounding = ops
        .iter()
        .filter_map(|&op| Some((op, static_rounding(op)?)));
    let (_, first_mode) = rounding.next()?;
    let (other, _) = rounding.find(|&(_, mode)| mode != first_mode)?;
    let message = "two ops promise different rounding modes";
    Some(Stop::ub(Ub::Attribute, message).at(other.id()))
}

/// The promise that the op breaks whenever it runs.
fn broken_promise(op: Op<'_>) -> Option<Stop> {
    let message = "the address of a `nocapture` argument is captured";
    captures_address(op).then(|| Stop::ub(Ub::Attribute, message).at(op.id()))
}

/// LangRef, "Pointer Capture": whether the op captures the address of a `nocapture` parameter. The
/// machine checks only provenance.
pub(super) fn captures_address(op: Op<'_>) -> bool {
    let is_global = |pointer: Value<'_>| {
        pointer
            .defining_op()
            .is_some_and(|it| it.name() == "llvm.mlir.addressof")
    };
    let captures = match op.name() {
        "llvm.ptrtoint" | "llvm.return" => true,
        "llvm.store" => is_global(op.operand(1)),
        _ => false,
    };
    captures
        && op
            .operands()
            .next()
            .is_some_and(|it| is_nocapture(op, source_of(it)))
}

/// The pointer that a value is an offset of, or has had inserted last.
fn source_of(value: Value<'_>) -> Value<'_> {
    // Code that cannot be reached may define a value by itself, so the walk has an end.
    const MAX_OFFSETS: usize = 16;
    let sources = std::iter::successors(Some(value), |value| {
        let op = value.defining_op()?;
        match op.name() {
            "llvm.getelementptr" => Some(op.operand(0)),
            "llvm.insertelement" => Some(op.operand(1)),
            _ => None,
        }
    });
    sources.take(MAX_OFFSETS).last().unwrap_or(value)
}

/// Whether the value is a `nocapture` parameter of the function that has the op.
fn is_nocapture(op: Op<'_>, value: Value<'_>) -> bool {
    let promise = || {
        let function = op.parent()?;
        let mut parameters = function.regions().next()?.entry()?.arguments();
        let position = parameters.position(|parameter| parameter == value)?;
        let dictionaries = function.attr("arg_attrs")?.as_array()?;
        dictionaries.get(position)?.get("llvm.nocapture")
    };
    promise().is_some()
}

pub(super) fn static_rounding(op: Op<'_>) -> Option<u64> {
    let mode = op.attr("roundingmode").and_then(Attr::as_u64)?;
    (op.name().starts_with("llvm.") && mode != DYNAMIC_ROUNDING).then_some(mode)
}

/// Of a store of a type such as `i20`, the bits of its last byte that LangRef leaves unspecified.
/// The machine clears them.
fn stored_spare_bits(op: Op<'_>) -> u8 {
    let stored = op.operands().next().filter(|_| op.name() == "llvm.store");
    match stored.and_then(|value| value.ty().bit_width()) {
        Some(width) if width % 8 != 0 => u8::MAX << (width % 8),
        _ => 0,
    }
}

/// Whether the runs differ in memory, and only in these bits of its bytes, which are clear before.
fn lies_in_bits(bits: u8, runs: [&Observation; 2], site: Site) -> bool {
    let Site::Scalar { place, index } = site else {
        return false;
    };
    let [Some((_, before)), Some((_, after))] = runs.map(|run| run.scalar(place, index)) else {
        return false;
    };
    let (old_bytes, old_undef) = before.to_le_bytes();
    let (new_bytes, new_undef) = after.to_le_bytes();
    let is_spare = |at: usize| {
        let [was_undef, is_undef] = [&old_undef, &new_undef].map(|it| *it.get(at).unwrap_or(&0));
        let changed = ((old_bytes[at] ^ new_bytes[at]) | is_undef) & !was_undef;
        changed & !bits == 0 && changed & old_bytes[at] == 0
    };
    let is_comparable = after.as_poison().is_none() && before.width() == after.width();
    is_in_memory(site) && is_comparable && (0..old_bytes.len()).all(is_spare)
}
