//! What the ops of all dialects do with the registers and the groups of `wgmma`.

use mliri_ir::{Attr, Op};
use mliri_machine::program::has_body;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Product {
        /// It is a group of its own.
        commits: bool,
        /// Present if it then waits until only so many groups are pending.
        pending: Option<u64>,
        has_own_fence: bool,
    },
    Fence,
    Commit,
    /// It waits until only so many groups are pending, and gives back any operands.
    Wait(u64),
    /// It gives back its operands.
    Pass,
    /// Its results are made of the registers of its operands.
    Move,
    /// It gives its second operand or its third.
    Select,
    /// It gives one field of a struct.
    Extract(usize),
    /// It replaces one field of a struct.
    Insert(usize),
    /// It reads the registers that it is given, and writes those of its results.
    Use,
    /// It passes its operands to a block or a region, or out of one.
    Control,
    /// It passes them to a function of the module.
    Call,
}

const PRODUCT_IN_PTX: &str = "wgmma.mma_async";

/// The shifts and masks are those by which LLVM packs two 16-bit sums in one register.
const MOVES: [&str; 23] = [
    "llvm.bitcast",
    "llvm.extractelement",
    "llvm.freeze",
    "llvm.insertelement",
    "llvm.lshr",
    "llvm.or",
    "llvm.shl",
    "llvm.shufflevector",
    "llvm.trunc",
    "llvm.zext",
    "arith.bitcast",
    "vector.bitcast",
    "vector.broadcast",
    "vector.extract",
    "vector.from_elements",
    "vector.insert",
    "vector.insert_strided_slice",
    "vector.extract_strided_slice",
    "vector.shape_cast",
    "vector.shuffle",
    "mosaic_gpu.layout_cast",
    "tt.reshape",
    "tt.trans",
];

impl Role {
    pub fn of(op: Op<'_>) -> Self {
        let number = |name| op.attr(name).and_then(Attr::as_u64);
        let field = || {
            op.operand(0).ty().fields()?;
            let position = op.attr("position")?.as_dense_array()?;
            (position.len() == 1).then(|| position[0] as usize)
        };
        if let Some(product) = Self::of_product(op) {
            return product;
        }
        match op.name() {
            "nvvm.wgmma.fence.aligned" => Self::Fence,
            "nvvm.wgmma.commit.group.sync.aligned" => Self::Commit,
            "nvvm.wgmma.wait.group.sync.aligned" => Self::Wait(number("group").unwrap_or(0)),
            "nvg.wgmma_wait_group" | "ttng.warp_group_dot_wait" => {
                Self::Wait(number("pendings").unwrap_or(0))
            }
            "llvm.inline_asm" | "nvvm.inline_ptx" => Self::of_assembly(op),
            "llvm.call_intrinsic" => Self::of_intrinsic(op, text(op, "intrin")),
            "llvm.call" | "func.call" | "tt.call" => match op.resolve_attr("callee") {
                Some(callee) if !has_body(callee) => {
                    Self::of_intrinsic(op, callee.symbol_name().unwrap_or_default())
                }
                _ => Self::Call,
            },
            "llvm.extractvalue" => field().map_or(Self::Move, Self::Extract),
            "llvm.insertvalue" => field().map_or(Self::Move, Self::Insert),
            "mosaic_gpu.optimization_barrier" | "builtin.unrealized_conversion_cast" => Self::Pass,
            "llvm.select" | "arith.select" => Self::Select,
            "tt.reduce" | "tt.scan" => Self::Use,
            name if MOVES.contains(&name) => Self::Move,
            _ if op.regions().len() > 0 || ends_block(op) => Self::Control,
            _ => Self::Use,
        }
    }

    pub fn moves_operands(self) -> bool {
        use Role::{Extract, Insert, Move, Pass, Select, Wait};
        matches!(
            self,
            Wait(_) | Pass | Move | Select | Extract(_) | Insert(_)
        )
    }

    fn of_product(op: Op<'_>) -> Option<Self> {
        let (commits, pending, has_own_fence) = match op.name() {
            "nvvm.wgmma.mma_async" | "nvg.wgmma" => (false, None, false),
            "mosaic_gpu.wgmma" => (false, None, true),
            "nvgpu.warpgroup.mma" => {
                let pending = op.attr("waitGroup").and_then(Attr::as_u64);
                (true, pending.or(Some(1)), true)
            }
            "ttng.warp_group_dot" => {
                let is_async = op.attr("isAsync").and_then(Attr::as_bool) == Some(true);
                (true, (!is_async).then_some(0), true)
            }
            "llvm.inline_asm" | "nvvm.inline_ptx" => {
                let (before, after) = assembly(op).split_once(PRODUCT_IN_PTX)?;
                let commits = after.contains("wgmma.commit_group");
                (commits, None, before.contains("wgmma.fence"))
            }
            _ => return None,
        };
        Some(Self::Product {
            commits,
            pending,
            has_own_fence,
        })
    }

    /// What is not recognised counts as no fence, commit or wait, so that it clears no path.
    fn of_assembly(op: Op<'_>) -> Self {
        let lines = assembly(op).lines();
        let code = lines.map(|line| line.split("//").next().unwrap_or_default());
        let instructions: Vec<_> = code
            .flat_map(|line| line.split(';'))
            .map(|instruction| instruction.trim_matches([' ', '\t', '{', '}']))
            .filter(|instruction| !instruction.is_empty())
            .collect();
        let only_moves = |text: &&str| text.starts_with("mov.") || text.contains("wgmma.");
        match instructions[..] {
            [only] if only.starts_with("wgmma.fence") => Self::Fence,
            [only] if only.starts_with("wgmma.commit_group") => Self::Commit,
            [only] if only.starts_with("wgmma.wait_group") => {
                let count = only.rsplit(' ').next().unwrap_or_default();
                count.parse().map_or(Self::Pass, Self::Wait)
            }
            _ if instructions.iter().all(only_moves) => Self::Pass,
            _ => Self::Use,
        }
    }

    fn of_intrinsic(call: Op<'_>, name: &str) -> Self {
        let count = || {
            let constant = call.operands().next()?.defining_op()?;
            constant.attr("value")?.as_u64()
        };
        let instruction = name.strip_prefix("llvm.nvvm.wgmma.").unwrap_or_default();
        match instruction.split('.').next() {
            Some("fence") => Self::Fence,
            Some("commit_group") => Self::Commit,
            Some("wait_group") => count().map_or(Self::Use, Self::Wait),
            _ => Self::Use,
        }
    }
}

fn text<'m>(op: Op<'m>, name: &str) -> &'m str {
    op.attr(name).and_then(Attr::as_str).unwrap_or_default()
}

fn assembly(op: Op<'_>) -> &str {
    match op.name() {
        "nvvm.inline_ptx" => text(op, "ptxCode"),
        _ => text(op, "asm_string"),
    }
}

pub(super) fn is_product(op: Op<'_>) -> bool {
    Role::of_product(op).is_some()
}

pub(super) fn needs_fence(op: Op<'_>) -> bool {
    matches!(
        Role::of_product(op),
        Some(Role::Product {
            has_own_fence: false,
            ..
        })
    )
}

pub(super) fn ends_block(op: Op<'_>) -> bool {
    op.block().and_then(|block| block.terminator()) == Some(op)
}

/// For a terminator that has no successors.
pub(super) fn ends_function(terminator: Op<'_>) -> bool {
    let parent = terminator.parent();
    parent.is_some_and(|parent| parent.has_attr("function_type"))
}

/// Whether an operand of a product is a part of a matrix, and not a descriptor or a condition.
pub(super) fn holds_entries(product: Op<'_>, position: usize) -> bool {
    let width = product.operand(position).ty().bit_width();
    // In PTX the condition may be an integer, which is compared before the product.
    let before = assembly(product).split(PRODUCT_IN_PTX).next();
    let outputs = product.results().map(|result| result.ty().fields());
    let output_count: usize = outputs.map(|fields| fields.map_or(1, <[_]>::len)).sum();
    let register = format!("${},", output_count + position);
    let is_compared = before.is_some_and(|code| code.contains(&register));
    !matches!(width, Some(1 | 64)) && !is_compared
}
