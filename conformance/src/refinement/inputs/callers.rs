//! Which unusual callers a function may have, and picking one.

use std::sync::Arc;

use fastrand::Rng;
use mliri_interp::{Pointer, Strides};
use mliri_ir::{Dim, Op, Type, TypeKind};
use mliri_semantics::float::Rounding;

use super::Inputs;
use super::plan::BufferPlan;
use super::scalars::POISON;
use crate::refinement::input::{Contents, Input, Object, Quirk};
use crate::refinement::interface::{Interface, Parameter, Rules};
use crate::refinement::symbols::descendants;
use crate::refinement::{Assumption, Settings};

/// Outside `llvm.func` these promise something of a parameter that no run checks.
const PROMISES: [&str; 9] = [
    "llvm.noalias",
    "llvm.align",
    "llvm.nonnull",
    "llvm.dereferenceable",
    "llvm.dereferenceable_or_null",
    "llvm.byval",
    "llvm.noundef",
    "bufferization.writable",
    "tt.divisibility",
];
/// Only the first few calls of declared functions are made endless.
const ENDLESS_CALLS: usize = 3;

/// What callers may do beside the ordinary.
#[derive(Default)]
pub(super) struct Callers {
    pub are_unusual: bool,
    pub pass_poison: bool,
    pub pass_undef: bool,
    pub share_buffers: bool,
    /// By parameter, whether it is only ever a whole buffer of its own.
    is_pinned: Vec<bool>,
    /// By parameter, whether it is never a pointer to constant memory.
    is_writable: Vec<bool>,
    is_llvm: bool,
    has_callees: bool,
    /// The functions that a pointer may point to.
    functions: Vec<Arc<str>>,
    /// The states of the environment that the function could notice.
    pub environments: Vec<Quirk>,
}

impl Callers {
    pub fn new(interface: &Interface<'_>, function: Option<Op<'_>>, settings: &Settings) -> Self {
        let assumes = |assumption| settings.assumptions.contains(&assumption);
        let are_unusual = !assumes(Assumption::Ordinary) && interface.given.is_none();
        let is_llvm = interface.rules.is_llvm;
        let has_op = |names: &[&str]| {
            let mut ops = function.into_iter().flat_map(descendants);
            ops.any(|op| names.contains(&op.name()))
        };
        // A view needs the alignment of its own elements, which not every op checks.
        let has_view = has_op(&["memref.view"]);
        let is_pinned = interface.parameters.iter().map(|parameter| {
            let is_promised = PROMISES
                .iter()
                .any(|name| parameter.attribute(name).is_some());
            is_promised && !is_llvm || has_view
        });
        // The machine lets any function read a constant, whatever its memory effects.
        let effects = function.and_then(|function| function.attr("memory_effects"));
        let of_arguments = effects.and_then(|effects| effects.get("argMem")?.keyword());
        let may_read = of_arguments.is_none_or(|rights| rights.starts_with("read"));
        let is_writable = |parameter: &Parameter| {
            let mut promises = ["llvm.writable", "llvm.sret", "llvm.noalias", "llvm.byval"].iter();
            !may_read || promises.any(|name| parameter.attribute(name).is_some())
        };
        // `restrict` promises that no other memref is the same memory, and `dealloc` takes each
        // memref for the start of an allocation.
        let is_restricted = has_op(&["bufferization.to_tensor", "bufferization.dealloc"]);
        let pass_poison = are_unusual && !assumes(Assumption::NoPoison);
        Self {
            are_unusual,
            pass_poison,
            pass_undef: pass_poison && is_llvm,
            share_buffers: !assumes(Assumption::Disjoint) && !is_restricted,
            is_pinned: is_pinned.collect(),
            is_writable: interface.parameters.iter().map(is_writable).collect(),
            is_llvm,
            has_callees: (interface.surroundings.as_ref()).is_some_and(|it| it.has_callees()),
            functions: interface.passed_functions.clone(),
            environments: match are_unusual {
                true => environments(interface.rules),
                false => Vec::new(),
            },
        }
    }

    pub fn pin(&mut self, parameter: usize) {
        self.is_pinned[parameter] = true;
    }
}

fn environments(rules: Rules) -> Vec<Quirk> {
    let mut quirks = Vec::new();
    if rules.rounds_dynamically {
        let modes = [Rounding::Upward, Rounding::Downward, Rounding::TowardZero];
        quirks.extend(modes.map(Quirk::Rounding));
    }
    if rules.has_one_allocation {
        quirks.push(Quirk::OutOfMemory);
    }
    quirks
}

/// Gives the input a few quirks, so that they also occur together.
pub(super) fn add_quirks(input: &mut Input, inputs: &Inputs<'_>, rng: &mut Rng) {
    let callers = &inputs.callers;
    let movable: Vec<usize> = (0..input.buffers.len())
        .filter(|&index| {
            let parameter = input.buffers[index].parameter;
            parameter.is_some_and(|parameter| !callers.is_pinned[parameter])
        })
        .collect();
    let count = match movable.len() {
        0 => 0,
        candidates => rng.usize(1..=candidates.min(3)),
    };
    for _ in 0..count {
        let rank = rng.usize(..movable.len());
        let mut picker = Picker { input, inputs, rng };
        let Some(quirk) = picker.quirk(movable[rank], &movable[..rank]) else {
            continue;
        };
        if !input.quirks.iter().any(|earlier| conflict(earlier, &quirk)) {
            input.quirks.push(quirk);
        }
    }
    if !input.links.is_empty() && rng.bool() {
        input.quirks.push(relink(inputs, &movable, rng));
    }
    if inputs.has_answers && callers.pass_poison && rng.u8(0..8) == 0 {
        input.quirks.push(Quirk::PoisonAnswers);
    }
    if !callers.environments.is_empty() && rng.bool() {
        input
            .quirks
            .extend(rng.choice(&callers.environments).cloned());
    }
    if callers.has_callees && callers.is_llvm {
        match rng.u8(0..8) {
            0..3 => input.quirks.push(Quirk::FarReachingCallees),
            3 => input
                .quirks
                .push(Quirk::EndlessCall(rng.usize(..ENDLESS_CALLS))),
            4 => input.quirks.push(Quirk::ShiftedAnswers),
            5 => input.quirks.push(Quirk::FreeingCallees),
            _ => {}
        }
    }
}

/// `buffers` are those of the parameters that may be shared.
fn relink(inputs: &Inputs<'_>, buffers: &[usize], rng: &mut Rng) -> Quirk {
    let mut targets = vec![None];
    if inputs.callers.share_buffers {
        let variables = inputs
            .plan
            .globals
            .iter()
            .filter(|global| global.is_variable);
        targets.extend(variables.map(|global| Some(Object::Global(Arc::clone(&global.name)))));
        targets.extend(buffers.iter().map(|&index| Some(Object::Buffer(index))));
    }
    Quirk::Relinked {
        link: rng.usize(..inputs.plan.links.len()),
        target: targets.swap_remove(rng.usize(..targets.len())),
    }
}

/// A parameter has one quirk at most, and one in whose buffer another lies has none.
fn conflict(one: &Quirk, other: &Quirk) -> bool {
    let host = |quirk: &Quirk| match quirk {
        Quirk::Overlap { host, .. } | Quirk::Strayed { host, .. } => Some(*host),
        _ => None,
    };
    one.parameter() == other.parameter()
        || host(one) == other.parameter()
        || host(other) == one.parameter()
}

struct Picker<'a> {
    input: &'a Input,
    inputs: &'a Inputs<'a>,
    rng: &'a mut Rng,
}

impl Picker<'_> {
    /// A quirk of the parameter that has this buffer. It may come to lie in one of `earlier`.
    fn quirk(&mut self, index: usize, earlier: &[usize]) -> Option<Quirk> {
        let plan = &self.inputs.plan.buffers[index];
        let parameter = plan.parameter?;
        let may_share = self.inputs.callers.share_buffers;
        if may_share
            && self.rng.bool()
            && let Some(overlap) = self.overlap(index, earlier)
        {
            return Some(overlap);
        }
        match plan.guess {
            Some(_) => self.of_pointer(parameter, plan),
            None => self.of_memref(parameter, &self.input.buffers[index]),
        }
    }

    fn overlap(&mut self, index: usize, earlier: &[usize]) -> Option<Quirk> {
        let plans = &self.inputs.plan.buffers;
        let guest = &plans[index];
        let host = &plans[*earlier.get(self.rng.usize(..earlier.len().max(1)))?];
        let space = |plan: &BufferPlan| match plan.contents.ty.kind() {
            TypeKind::MemRef { space, .. } => space.clone(),
            _ => None,
        };
        let room = match (guest.guess, host.guess) {
            (Some(_), Some(_)) => {
                let types = &self.inputs.parameter_types;
                (types[guest.parameter?] == types[host.parameter?]).then(|| host.length())?
            }
            (None, None) => {
                let [ours, theirs] = [&guest.contents.ty, &host.contents.ty];
                let are_alike = ours.element() == theirs.element() && space(guest) == space(host);
                let are_strided = plain_layout(ours).and(plain_layout(theirs)).is_some();
                (are_alike && are_strided).then_some(usize::MAX)?
            }
            _ => return None,
        };
        let distance = match self.rng.u8(0..8) {
            0..4 => 0,
            4 | 5 => 1,
            _ => self.rng.usize(2..=8),
        };
        // Only in LLVM can a pointer leave its object, and then equal one into another.
        if self.inputs.callers.is_llvm && guest.guess.is_some() && self.rng.u8(0..8) == 0 {
            return Some(Quirk::Strayed {
                parameter: guest.parameter?,
                host: host.parameter?,
            });
        }
        Some(Quirk::Overlap {
            parameter: guest.parameter?,
            host: host.parameter?,
            distance: (host.guess.map_or(0, |guess| guess.lead) + distance).min(room),
        })
    }

    fn of_pointer(&mut self, parameter: usize, plan: &BufferPlan) -> Option<Quirk> {
        let callers = &self.inputs.callers;
        let guess = plan.guess?;
        let stride = plan.stride(self.inputs.layout);
        let without_buffer = |pointer| Some(Quirk::NoBuffer { parameter, pointer });
        match self.rng.u8(0..16) {
            0..3 => without_buffer(Pointer::NULL),
            3 if callers.pass_undef && self.rng.bool() => without_buffer(Pointer::UNDEF),
            3 if callers.pass_poison => without_buffer(Pointer::poison(POISON)),
            4 | 5 if callers.share_buffers && callers.is_llvm => {
                let globals = &self.inputs.plan.globals;
                let global = globals.get(self.rng.usize(..globals.len().max(1)))?;
                let is_plain = self.inputs.parameter_types[parameter].kind()
                    == &TypeKind::Pointer { space: 0 };
                (is_plain && global.is_variable).then(|| Quirk::AtGlobal {
                    parameter,
                    global: Arc::clone(&global.name),
                })
            }
            15 if !callers.functions.is_empty() => Some(Quirk::AtFunction {
                parameter,
                function: Arc::clone(self.rng.choice(&callers.functions)?),
            }),
            6 if callers.is_llvm && !callers.is_writable[parameter] => {
                Some(Quirk::ReadOnly { parameter })
            }
            6..11 => {
                // Only LLVM's pointers may lie between two elements.
                let least = if callers.is_llvm { 1 } else { stride };
                let bytes = match self.rng.u8(0..3) {
                    0 => stride,
                    1 => least << self.rng.u8(0..5),
                    _ => stride * self.rng.u64(2..16),
                };
                Some(Quirk::Shifted { parameter, bytes })
            }
            _ if guess.is_fixed => None,
            _ => {
                let length = match self.rng.bool() {
                    true => guess.touched.div_ceil(stride) as usize,
                    false => guess.lead + self.rng.usize(0..=9),
                };
                let length = length.max(guess.lead);
                Some(Quirk::Short { parameter, length })
            }
        }
    }

    /// Strides are positive, and no two elements coincide: see the `builtin` dialect's rules for
    /// layouts.
    fn of_memref(&mut self, parameter: usize, contents: &Contents) -> Option<Quirk> {
        let layout = plain_layout(&contents.ty)?;
        let shape = contents.elements.tensor().ok()?.shape();
        let usual = mliri_interp::lay_out(&contents.ty, &sizes_of(shape), &[]).ok()?;
        let mut strides = usual.strides.to_vec();
        let is_row_major = matches!(contents.ty.kind(), TypeKind::MemRef { layout: None, .. });
        let mut open: Vec<_> = (0..shape.len()).rev().collect();
        open.retain(|&axis| !is_row_major && layout.strides[axis].is_none());
        if self.rng.u8(0..4) == 0 {
            self.rng.shuffle(&mut open);
        }
        let fixed = (0..shape.len()).filter(|axis| !open.contains(axis));
        let spans = fixed.map(|axis| strides[axis] * shape[axis] as i64);
        let mut next = spans.max().unwrap_or(1).max(1);
        for axis in open {
            strides[axis] = next + self.rng.i64(0..3);
            next = strides[axis] * shape[axis].max(1) as i64;
        }
        let offset = layout.offset.unwrap_or(0) as usize + self.rng.usize(1..=3);
        Some(Quirk::Layout {
            parameter,
            offset,
            strides,
        })
    }
}

fn sizes_of(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&extent| extent as i64).collect()
}

/// The layout of a memref type, if it is one of which views can be made.
fn plain_layout(ty: &Type) -> Option<Strides> {
    let TypeKind::MemRef { layout, .. } = ty.kind() else {
        return None;
    };
    let is_map = layout
        .as_ref()
        .is_some_and(|it| it.as_affine_map().is_some());
    let strides = Strides::of(ty).filter(|_| !is_map)?;
    let is_positive = |stride: &Dim| stride.is_none_or(|stride| stride > 0);
    let is_plain = strides.strides.iter().all(is_positive) && strides.offset.unwrap_or(0) >= 0;
    is_plain.then_some(strides)
}
