//! What the ops of two programs say about how they are to be compared.

use std::collections::BTreeMap;

use mliri_interp::{Launch, fastmath, has_body};
use mliri_ir::{Attr, Op, Type};
use mliri_semantics::Choice;
use mliri_semantics::float::FastMath;
use rustc_hash::FxHashSet;

use super::interface::Rules;
use super::leniency::static_rounding;
use super::symbols::descendants;

/// Each flag with the choice that it opens.
const FREEDOMS: [(FastMath, Choice); 4] = [
    (FastMath::NSZ, Choice::ZeroSign),
    (FastMath::CONTRACT, Choice::Fusion),
    (FastMath::ARCP, Choice::Reciprocal),
    (FastMath::REASSOC, Choice::Reassociation),
];

/// The ops of `gpu` that mean something only on a grid begin with one of these.
const GRID_OPS: [&str; 14] = [
    "gpu.thread_id",
    "gpu.block_",
    "gpu.grid_dim",
    "gpu.global_id",
    "gpu.cluster_",
    "gpu.barrier",
    "gpu.dynamic_shared_memory",
    "gpu.lane_id",
    "gpu.num_subgroups",
    "tt.get_program_id",
    "tt.get_num_programs",
    "nvvm.read.ptx.sreg",
    "nvvm.barrier",
    "ttg.barrier",
];
/// Those that need a whole subgroup.
const COLLECTIVE_OPS: [&str; 7] = [
    "gpu.warp_execute_on_lane_0",
    "gpu.shuffle",
    "gpu.rotate",
    "gpu.subgroup_",
    "gpu.all_reduce",
    "nvvm.",
    "nvgpu.",
];

/// The ops that cannot make every value of an undef operand, although all the bits of their result
/// may then be undef, begin with one of these.
const UNEVEN_OPS: [&str; 12] = [
    "llvm.udiv",
    "llvm.sdiv",
    "llvm.urem",
    "llvm.srem",
    "llvm.mul",
    "llvm.ashr",
    "llvm.lshr",
    "llvm.sext",
    "llvm.sitofp",
    "llvm.uitofp",
    "llvm.fpext",
    "llvm.getelementptr",
];
/// The most that a kernel gets without asking for more.
const DYNAMIC_SHARED_BYTES: u64 = 48 << 10;

/// Whether an op that gives floats is no approximate function, apart from the ops in its regions.
fn is_exact(name: &str) -> bool {
    let (dialect, op) = name.split_once('.').unwrap_or_default();
    match dialect {
        "arith" | "tensor" | "memref" | "scf" | "vector" | "affine" | "ub" | "bufferization" => {
            true
        }
        "linalg" => {
            let plain = [
                "generic",
                "fill",
                "copy",
                "transpose",
                "broadcast",
                "map",
                "reduce",
            ];
            plain.contains(&op) || op.contains("matmul") || op.starts_with("conv")
        }
        "llvm" => !op.starts_with("intr.") && !matches!(op, "call_intrinsic" | "inline_asm"),
        _ => false,
    }
}

/// Whether the op gives a defined result for all defined operands, and passes them nowhere else.
fn is_total(op: Op<'_>) -> bool {
    const TOTAL: [&str; 11] = [
        "freeze", "add", "sub", "mul", "and", "or", "xor", "icmp", "zext", "sext", "trunc",
    ];
    let is_flag = |name: &str, value: &Attr| {
        name != "predicate" && value.as_u64() != Some(0) && value.keyword() != Some("none")
    };
    let has_flag = (op.attributes().iter()).any(|(name, value)| is_flag(name, value));
    match op.name().strip_prefix("llvm.") {
        Some("return") => op.parent().is_some_and(|it| !it.has_attr("res_attrs")),
        Some(name) => TOTAL.contains(&name) && !has_flag,
        None => false,
    }
}

/// The constant width of a `gpu.shuffle`, which exactly so many lanes must run.
fn shuffle_width(op: Op<'_>) -> Option<u32> {
    let width = op
        .operands()
        .nth(2)
        .filter(|_| op.name() == "gpu.shuffle")?;
    let width = width.defining_op()?.attr("value")?.as_u64()?;
    u32::try_from(width).ok().filter(|&width| width > 0)
}

/// All the ops of the definitions that a function needs.
pub(super) struct Code<'p>(Vec<Op<'p>>);

impl<'p> Code<'p> {
    pub fn of(definitions: &[Op<'p>]) -> Self {
        Self(definitions.iter().copied().flat_map(descendants).collect())
    }

    pub fn ops(&self) -> impl Iterator<Item = Op<'p>> {
        self.0.iter().copied()
    }

    pub fn has(&self, stems: &[&str]) -> bool {
        let is_one = |op: &Op<'_>| stems.iter().any(|stem| op.name().starts_with(stem));
        self.0.iter().any(is_one)
    }

    fn is_llvm(&self) -> bool {
        self.0.iter().all(|op| op.name().starts_with("llvm."))
    }

    /// The library's functions give NaNs of their own, and do not say so.
    fn declares_function(&self) -> bool {
        self.0
            .iter()
            .any(|&op| op.has_attr("function_type") && !has_body(op))
    }

    fn compares_bytes(&self) -> bool {
        let mut declared = self.0.iter().filter(|&&op| !has_body(op));
        declared.any(|op| op.symbol_name().is_some_and(|name| name.ends_with("cmp")))
    }

    fn function_count(&self) -> usize {
        let is_function = |op: &Op<'_>| op.has_attr("function_type") && has_body(*op);
        self.ops().filter(is_function).count()
    }

    /// Whether it is one function, which calls `malloc` or `calloc` in one place, and nothing else
    /// that could allocate.
    fn has_one_allocation(&self) -> bool {
        let is_declaration = |op: &Op<'_>| op.has_attr("function_type") && !has_body(*op);
        let is_allocation = |op: &Op<'_>| {
            let callee = op.resolve_attr("callee").and_then(Op::symbol_name);
            matches!(callee, Some("malloc" | "calloc"))
        };
        let mut declared = self
            .ops()
            .filter(is_declaration)
            .filter_map(Op::symbol_name);
        self.function_count() == 1
            && declared.all(|name| {
                matches!(name, "malloc" | "calloc" | "free") || name.starts_with("llvm.")
            })
            && self.ops().filter(is_allocation).count() == 1
    }

    fn rounds_dynamically(&self) -> bool {
        let has_mode = |op: &Op<'_>| op.has_attr("roundingmode");
        let mut rounding = self.ops().filter(has_mode).peekable();
        rounding.peek().is_some() && rounding.all(|op| static_rounding(op).is_none())
    }

    fn float_ops(&self) -> impl Iterator<Item = Op<'p>> {
        let gives_float = |op: &Op<'_>| {
            let mut results = op.results();
            results.any(|result| result.ty().lane().float_format().is_some())
        };
        self.0.iter().copied().filter(gives_float)
    }

    /// How many ops give a float that is narrower than `f32`, or say how they round their operands.
    fn narrow_float_count(&self) -> usize {
        let is_narrow = |ty: &Type| {
            ty.lane()
                .float_format()
                .is_some_and(|format| format.width() < 32)
        };
        let is_counted = |op: &&Op<'_>| {
            op.has_attr("algorithm")
                || op.name() == "stablehlo.reduce_precision"
                || op.results().any(|result| is_narrow(result.ty()))
        };
        self.0.iter().filter(is_counted).count()
    }

    /// The ops and the declared functions that may be approximate, and how often each occurs.
    fn approximations(&self) -> BTreeMap<&'p str, usize> {
        let mut counts = BTreeMap::new();
        for op in self.float_ops() {
            let name = match op.resolve_attr("callee") {
                Some(callee) if has_body(callee) => continue,
                Some(callee) => callee.symbol_name().unwrap_or_default(),
                None if is_exact(op.name()) => continue,
                None => op.name(),
            };
            *counts.entry(name).or_default() += 1;
        }
        counts
    }

    /// Whether frozen values, and those made of them, go only into ops that are defined for all
    /// values.
    fn keeps_frozen_defined(&self) -> bool {
        let freezes = self.0.iter().filter(|op| op.name() == "llvm.freeze");
        let mut frozen: FxHashSet<_> = freezes.flat_map(|op| op.result_ids()).collect();
        // A value that is returned to another function cannot be followed.
        if frozen.is_empty() || self.function_count() > 1 {
            return false;
        }
        loop {
            let known = frozen.len();
            for &op in &self.0 {
                if !op.operand_ids().iter().any(|id| frozen.contains(id)) {
                    continue;
                }
                if !is_total(op) {
                    return false;
                }
                frozen.extend(op.result_ids());
            }
            if frozen.len() == known {
                return true;
            }
        }
    }

    /// The launches to try, in order, for a function that nothing launches.
    pub fn launches(&self, function: Op<'_>) -> Vec<Launch> {
        let has_collectives = self.has(&COLLECTIVE_OPS);
        let attributions = function.attr("workgroup_attributions");
        let has_shared_memory = attributions.and_then(Attr::as_u64).unwrap_or(0) > 0;
        // That op is lowered to a call of `vprintf`, which on the host is another function.
        let is_on_device = function
            .parent()
            .is_some_and(|it| it.name() == "gpu.module");
        let prints = is_on_device && self.has(&["gpu.printf"]);
        let needs_grid = has_collectives || has_shared_memory || prints || self.has(&GRID_OPS);
        if !needs_grid || self.has(&["gpu.launch"]) {
            return Vec::new();
        }
        let known = |name: &str| {
            let prefixed = function.attr(&format!("gpu.{name}"));
            let sizes = function
                .attr(name)
                .or(prefixed)
                .and_then(Attr::as_dense_array)?;
            Some(<[i64; 3]>::try_from(sizes).ok()?.map(|size| size as u32))
        };
        let widths = self.0.iter().filter_map(|&op| shuffle_width(op));
        let lanes = widths.fold(32, u32::min);
        let mut shapes = vec![([2, 1, 1], [lanes, 1, 1]), ([1, 1, 1], [lanes, 1, 1])];
        if !has_collectives {
            shapes.insert(0, ([2, 2, 2], [4, 2, 2]));
            shapes.extend([([2, 1, 1], [1, 1, 1]), ([1, 1, 1], [1, 1, 1])]);
        }
        let shared_bytes = match self.has(&["gpu.dynamic_shared_memory"]) {
            true => DYNAMIC_SHARED_BYTES,
            false => 0,
        };
        let launch = |(grid, block)| {
            let grid = known("known_grid_size").unwrap_or(grid);
            let block = known("known_block_size").unwrap_or(block);
            Launch::new(grid, block).with_shared_bytes(shared_bytes)
        };
        shapes.into_iter().map(launch).collect()
    }
}

/// `declaring` is the code of the stage that says what a caller sees.
pub(super) fn rules(declaring: &Code<'_>, before: &Code<'_>, after: &Code<'_>) -> Rules {
    let is_llvm = declaring.is_llvm() && before.is_llvm() && after.is_llvm();
    let has_afn = before
        .float_ops()
        .any(|op| fastmath(op).contains(FastMath::AFN));
    let is_loose_cast = |op: Op<'_>| {
        let name = op.name();
        (matches!(name, "arith.truncf" | "llvm.fptrunc") || name.starts_with("arith.scaling_"))
            && fastmath(op).contains(FastMath::CONTRACT)
    };
    let remaining = after.approximations();
    let mut approximations = before.approximations().into_iter();
    let has_fewer = approximations.any(|(name, count)| remaining.get(name) < Some(&count));
    Rules {
        gains_narrow_floats: after.narrow_float_count() > before.narrow_float_count(),
        has_loose_casts: before.float_ops().any(is_loose_cast),
        compares_bytes: before.compares_bytes(),
        keeps_frozen_defined: before.keeps_frozen_defined(),
        rounds_dynamically: is_llvm && before.rounds_dynamically(),
        has_one_allocation: is_llvm && before.has_one_allocation() && after.has_one_allocation(),
        blurs_undef: is_llvm && before.has(&UNEVEN_OPS),
        is_llvm,
        keeps_nans: is_llvm && !before.declares_function(),
        replaces_approximations: has_afn || has_fewer,
    }
}

/// The kinds of choice that the program after may have gained. Its other choices stay plain, since
/// lowering makes free what was fixed, such as the order of a contraction.
pub(super) fn gained_choices(rules: Rules, before: &Code<'_>, after: &Code<'_>) -> Vec<Choice> {
    let counts = |code: &Code<'_>, flag| {
        let flagged = code
            .float_ops()
            .filter(|&op| fastmath(op).contains(flag))
            .count();
        let has_flags =
            |op: &Op<'_>| op.name().starts_with("arith.") || op.name().starts_with("llvm.f");
        let unflagged = code.float_ops().filter(has_flags);
        (
            flagged,
            unflagged.filter(|&op| !fastmath(op).contains(flag)).count(),
        )
    };
    let mut gained = Vec::new();
    for (flag, choice) in FREEDOMS {
        let (flagged_before, unflagged_before) = counts(before, flag);
        let (flagged_after, unflagged_after) = counts(after, flag);
        let has_spread = flagged_before == 0 || unflagged_after < unflagged_before;
        if flagged_after > 0 && has_spread {
            gained.push(choice);
        }
    }
    let may_fuse = |op: Op<'_>| {
        let stems = [
            "fma",
            "fmuladd",
            "contract",
            "outerproduct",
            "linalg.",
            "dot",
            "reduction",
        ];
        stems.iter().any(|stem| op.name().contains(stem))
    };
    let has_new_fmuladd =
        after.has(&["llvm.intr.fmuladd"]) && !before.0.iter().copied().any(may_fuse);
    if has_new_fmuladd && !gained.contains(&Choice::Fusion) {
        gained.push(Choice::Fusion);
    }
    if rules.keeps_nans {
        gained.push(Choice::NanPayload);
    }
    gained
}
