//! What the ops of all dialects do with the registers and the groups of `wgmma`.

use mliri_ir::{Attr, Op};

#[derive(Clone, Copy)]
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
    /// Its one result is made of the registers of its operands.
    Move,
    /// It gives one field of a struct.
    Extract(i64),
    /// It replaces one field of a struct.
    Insert(i64),
    /// It reads the registers that it is given.
    Use,
    /// It may or may not read them, and has nothing to do with groups.
    Other,
    /// It may do anything.
    Opaque,
}

const MOVES: [&str; 17] = [
    "llvm.bitcast",
    "llvm.extractelement",
    "llvm.insertelement",
    "llvm.shufflevector",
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
        let text = |name| op.attr(name).and_then(Attr::as_str).unwrap_or_default();
        let product = |commits, pending, has_own_fence| Self::Product {
            commits,
            pending,
            has_own_fence,
        };
        let field = || match op.attr("position")?.as_dense_array()? {
            &[field] => Some(field),
            _ => None,
        };
        match op.name() {
            "nvvm.wgmma.mma_async" | "nvg.wgmma" => product(false, None, false),
            "mosaic_gpu.wgmma" => product(false, None, true),
            // Its documentation stores the sums at once, although its lowering leaves them pending.
            "nvgpu.warpgroup.mma" => Self::Opaque,
            "ttng.warp_group_dot" => {
                let is_async = op.attr("isAsync").and_then(Attr::as_bool) == Some(true);
                product(true, (!is_async).then_some(0), true)
            }
            "nvvm.wgmma.fence.aligned" => Self::Fence,
            "nvvm.wgmma.commit.group.sync.aligned" => Self::Commit,
            "nvvm.wgmma.wait.group.sync.aligned" => Self::Wait(number("group").unwrap_or(0)),
            "nvg.wgmma_wait_group" | "ttng.warp_group_dot_wait" => {
                Self::Wait(number("pendings").unwrap_or(0))
            }
            "llvm.inline_asm" => Self::of_assembly(text("asm_string")),
            "llvm.call_intrinsic" if text("intrin").contains("wgmma") => Self::Opaque,
            "llvm.extractvalue" => field().map_or(Self::Other, Self::Extract),
            "llvm.insertvalue" => field().map_or(Self::Other, Self::Insert),
            "mosaic_gpu.optimization_barrier" => Self::Pass,
            "builtin.unrealized_conversion_cast" | "llvm.select" | "arith.select" => Self::Other,
            "llvm.call" | "func.call" | "tt.call" | "nvvm.inline_ptx" => Self::Opaque,
            "tt.reduce" | "tt.scan" => Self::Use,
            name if MOVES.contains(&name) => Self::Move,
            _ if op.regions().len() == 0 => Self::Use,
            _ if affects_groups(op) => Self::Opaque,
            _ => Self::Other,
        }
    }

    fn of_assembly(code: &str) -> Self {
        let instructions: Vec<_> = code.split("wgmma.").skip(1).collect();
        match instructions[..] {
            [] if ["st.", "cvt.", "stmatrix"]
                .iter()
                .any(|name| code.contains(name)) =>
            {
                Self::Use
            }
            [] => Self::Other,
            [only] if only.starts_with("mma_async") => Self::Product {
                commits: false,
                pending: None,
                has_own_fence: false,
            },
            [only] if only.starts_with("fence") => Self::Fence,
            [only] if only.starts_with("commit_group") => Self::Commit,
            [only] => {
                let operand = only.split([' ', ';']).nth(1).unwrap_or_default();
                operand.parse().map_or(Self::Opaque, Self::Wait)
            }
            _ => Self::Opaque,
        }
    }
}

/// Whether an op in the regions of this one fences, commits or waits.
fn affects_groups(op: Op<'_>) -> bool {
    let blocks = op.regions().flat_map(|region| region.blocks());
    blocks.flat_map(|block| block.ops()).any(|inner| {
        matches!(
            Role::of(inner),
            Role::Product { .. } | Role::Fence | Role::Commit | Role::Wait(_) | Role::Opaque
        )
    })
}

pub(super) fn computes_floats(op: Op<'_>) -> bool {
    let name = op.name();
    matches!(
        name,
        "llvm.fadd" | "llvm.fsub" | "llvm.fmul" | "llvm.fdiv" | "llvm.intr.fma"
    ) || matches!(
        name,
        "arith.addf" | "arith.subf" | "arith.mulf" | "arith.divf"
    )
}
