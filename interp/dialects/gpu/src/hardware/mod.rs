//! The units of an NVIDIA GPU through Blackwell, by the PTX ISA. They know no dialect: an `nvvm` or
//! `nvgpu` op, a line of inline PTX and a Triton or Mosaic op all decode their operands and call
//! the same function here.
//!
//! | module | instructions |
//! | --- | --- |
//! | [`warp`] | `shfl`, `vote`, `match`, `redux`, `elect`, `activemask` |
//! | [`registers`] | the special registers, by name |
//! | [`mbarrier`] | `mbarrier.*` |
//! | [`groups`] | `commit_group` and `wait_group`, of `cp.async`, `cp.async.bulk` and `wgmma` |
//! | [`copies`] | `cp.async`, `cp.async.bulk`, `cp.reduce.async.bulk` |
//! | [`proxy`], [`spaces`] | `fence.proxy.async`; the state space of an access, and `ld.global.nc` |
//! | [`reduction`] | what `atom`, `red` and `cp.reduce.async.bulk` compute |
//! | [`tensor_map`], [`tma`], [`im2col`] | tensor maps, swizzles, `cp.async.bulk.tensor`, `cp.reduce.async.bulk.tensor` |
//! | [`matrix`] | the product that every matrix unit computes, and the packing of entries in registers |
//! | [`mma`], [`scaled_mma`], [`sparse_mma`], [`wmma`], [`wgmma`] | those instructions |
//! | [`sparsity`] | the product with a factor of which only half the entries are stored |
//! | [`tcgen05`] | tensor memory, and the `tcgen05` family |
//! | [`launch_control`] | `clusterlaunchcontrol` |
//! | [`tiles`] | `ldmatrix`, `stmatrix`, `movmatrix` |
//! | [`gather`] | how a whole warp or warpgroup meets at one of those |
//! | [`convert`], [`integers`] | `cvt` between floats; `prmt`, `dp4a`, `dp2a`, `sad` and wide products |
//! | [`functions`] | libdevice's `__nv_*` and the arithmetic `llvm.nvvm.*` intrinsics, by name, on scalars |
//!
//! A function that gives a [`Step`] may block. The op returns that step at once, and gets its
//! result in the [`Then`].
//!
//! An asynchronous operation moves its data at once, but as a thread of its own, with which only
//! its wait orders the others. A use of the data before that wait is therefore a data race.

pub(crate) mod convert;
pub(crate) mod copies;
pub(crate) mod factors;
pub(crate) mod functions;
pub(crate) mod gather;
pub(crate) mod groups;
mod history;
pub(crate) mod im2col;
pub(crate) mod integers;
pub(crate) mod launch_control;
pub(crate) mod matrix;
pub(crate) mod mbarrier;
pub(crate) mod mma;
pub(crate) mod modifiers;
pub(crate) mod named_barrier;
pub(crate) mod proxy;
pub(crate) mod reduction;
pub(crate) mod registers;
pub(crate) mod scaled_mma;
pub(crate) mod spaces;
pub(crate) mod sparse_mma;
pub(crate) mod sparsity;
pub(crate) mod tcgen05;
pub(crate) mod tensor_map;
pub(crate) mod tiles;
pub(crate) mod tma;
pub(crate) mod warp;
pub(crate) mod wgmma;
pub(crate) mod wmma;

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::Scope;
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;

/// On all of NVIDIA's GPUs. The ops that use this hardware run only if the target agrees.
pub(crate) const WARP_SIZE: u32 = 32;

/// The rest of an op, given what the instruction yields to the running thread.
pub(crate) trait Then<T>:
    FnOnce(&mut OpContext<'_>, T) -> Step + Clone + Send + Sync + 'static
{
}

impl<T, F: FnOnce(&mut OpContext<'_>, T) -> Step + Clone + Send + Sync + 'static> Then<T> for F {}

/// The program breaks a rule of an instruction.
pub(crate) fn broken(rule: impl Into<String>) -> Stop {
    Stop::ub(Ub::Precondition, rule)
}

pub(crate) fn require_aligned(pointer: Pointer, align: u64, what: &str) -> Result<()> {
    match pointer.defined(what)?.address() {
        address if address.is_multiple_of(align) => Ok(()),
        address => Err(Stop::ub(
            Ub::Misaligned,
            format!("{what}, {address:#x}, is not a multiple of {align}"),
        )),
    }
}

/// The rank of the block in whose shared memory `pointer` must lie, at a multiple of `align`.
pub(crate) fn require_shared(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    align: u64,
    what: &str,
) -> Result<u32> {
    require_aligned(pointer, align, what)?;
    cx.shared_rank(pointer)
        .ok_or_else(|| broken(format!("{what} is not in shared memory")))
}

/// A value as a register holds it. The first lane of a vector is lowest.
pub(crate) fn register_bits(value: &Value) -> Result<Number> {
    match value {
        Value::Pointer(pointer) => Ok(Number::from_word(64, pointer.to_bits())),
        Value::Tensor(lanes) => lanes.iter().try_fold(Number::zero(0), |low, lane| {
            Ok(low.concat(&register_bits(&lane)?))
        }),
        _ => value.number().cloned(),
    }
}

/// Triton's compiler breaks some rules of the ISA that devices do not enforce, and its users can do
/// nothing about that. So its kernels get no warning of those.
fn is_made_by_triton(cx: &mut OpContext<'_>) -> Result<bool> {
    struct IsMadeByTriton(bool);
    let &IsMadeByTriton(answer) = cx.prepared(|op| {
        let mut ancestors = std::iter::successors(Some(*op), |op| op.parent());
        let has_layouts = ancestors.any(|op| op.has_attr("ttg.num-warps"));
        // LLVM IR has lost the attributes, but keeps Triton's name for the shared memory.
        let has_its_memory = op.resolve(&["global_smem".into()]).is_some();
        Ok(IsMadeByTriton(has_layouts || has_its_memory))
    })?;
    Ok(answer)
}

/// The positions of the set bits, lowest first.
fn set_bits(mask: u32) -> impl Iterator<Item = u32> {
    (0..u32::BITS).filter(move |bit| mask >> bit & 1 != 0)
}

/// By PTX's name.
pub(crate) fn scope_named(name: &str) -> Option<Scope> {
    Some(match name {
        "cta" => Scope::Block,
        "cluster" => Scope::Cluster,
        "gpu" | "gl" => Scope::Device,
        "sys" => Scope::System,
        _ => return None,
    })
}
