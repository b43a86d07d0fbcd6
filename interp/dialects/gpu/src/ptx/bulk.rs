//! Asynchronous copies, and the editing of tensor maps.

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Participants};

use super::instruction::{Action, blocking, doing, nothing};
use super::operands::Operands;
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::modifiers::Modifiers;
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::{self, Element, Swizzle, TensorMap};
use crate::hardware::tma::{self, Mode};
use crate::hardware::{broken, mbarrier};

/// `commit_group`, `wait_group` and `wait_all`.
pub(super) fn group_action(queue: Queue, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let name = modifiers.one_of(&["commit_group", "wait_group", "wait_all"])?;
    let commits = name != "wait_group";
    let waits = name != "commit_group";
    let wait = if modifiers.has("read") {
        groups::wait_for_reads
    } else {
        groups::wait
    };
    doing(move |cx, operands| {
        if commits {
            groups::commit(cx, queue);
        }
        if waits {
            let pending = operands.optional(cx, 0)?.unwrap_or(0);
            wait(cx, queue, pending);
        }
        Ok(())
    })
}

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let has_hint = modifiers.has("L2::cache_hint");
    modifiers.ignore_spaces();
    if name == "tensormap" {
        return if modifiers.has("replace") {
            replace(modifiers)
        } else {
            publish(modifiers)
        };
    }
    modifiers.has("async").then_some(())?;
    let is_bulk = modifiers.has("bulk");
    if let Some(action) = group_action(if is_bulk { Queue::Bulk } else { Queue::Copy }, modifiers) {
        return Some(action);
    }
    if is_bulk {
        return bulk_copy(modifiers);
    }
    if modifiers.has("mbarrier") {
        modifiers.ignore(&["arrive", "b64"]);
        let count = mbarrier::PendingCount::by_noinc(modifiers.has("noinc"));
        return doing(move |cx, operands| {
            operands
                .address(cx, 0)
                .and_then(|at| mbarrier::arrive_after_copies(cx, at, count))
        });
    }
    doing(move |cx, operands| {
        let target = operands.address(cx, 0)?;
        let source = operands.address(cx, 1)?;
        let size = operands.control(cx, 2, 32)?;
        let read = match operands.len() - usize::from(has_hint) {
            ..=3 => size,
            _ if operands.is_predicate(3) => size * (1 - operands.control(cx, 3, 1)?),
            _ => operands.control(cx, 3, 32)?,
        };
        copies::copy(cx, target, source, size, read)
    })
}

fn element(name: &str) -> Option<Element> {
    Some(match name {
        "u32" | "b32" => Element::U32,
        "s32" => Element::S32,
        "u64" | "b64" => Element::U64,
        "s64" => Element::S64,
        "f16" => Element::F16,
        "bf16" => Element::BF16,
        "f32" => Element::F32,
        "f64" => Element::F64,
        _ => return None,
    })
}

fn tensor_operand(
    cx: &mut OpContext<'_>,
    operands: Operands<'_>,
    index: usize,
) -> Result<(TensorMap, Vec<i64>)> {
    let address = operands.address(cx, index)?;
    Ok((
        TensorMap::read(cx, address)?,
        operands.coordinates(cx, index)?,
    ))
}

fn bulk_copy(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["tile", "1d", "2d", "3d", "4d", "5d", "noftz", "L2"]);
    let is_tensor = modifiers.has("tensor");
    let is_multicast = modifiers.has("multicast::cluster");
    let is_paired = modifiers.one_of(&["cta_group::1", "cta_group::2"]) == Some("cta_group::2");
    let mode = match modifiers.one_of(&["tile::gather4", "tile::scatter4"]) {
        Some(_) => Mode::FourRows,
        None => Mode::Tile,
    };
    if modifiers.has("prefetch") {
        return nothing();
    }
    if modifiers.has("mbarrier::complete_tx::bytes") {
        let barrier = if is_tensor { 2 } else { 3 };
        return doing(move |cx, operands| {
            let multicast = is_multicast
                .then(|| operands.control(cx, barrier + 1, 16))
                .transpose()?
                .map(|mask| mask as u32);
            let delivery = Delivery {
                target: operands.address(cx, 0)?,
                barrier: operands.address(cx, barrier)?,
                multicast,
                is_paired,
            };
            if is_tensor {
                return tensor_operand(cx, operands, 1)
                    .and_then(|(map, corner)| tma::load(cx, delivery, &map, mode, &corner));
            }
            let source = operands.address(cx, 1)?;
            let size = operands.control(cx, 2, 32)?;
            copies::bulk_load(cx, delivery, source, size)
        });
    }
    modifiers.has("bulk_group").then_some(())?;
    let reduction = if modifiers.has("reduce") {
        Some(modifiers.take(Reduction::from_name)?)
    } else {
        None
    };
    let typed = if reduction.is_some() && !is_tensor {
        reduction.zip(Some(modifiers.take(element)?))
    } else {
        None
    };
    doing(move |cx, operands| {
        let source = operands.address(cx, 1)?;
        if is_tensor {
            return tensor_operand(cx, operands, 0)
                .and_then(|(map, corner)| tma::store(cx, source, &map, mode, &corner, reduction));
        }
        let target = operands.address(cx, 0)?;
        let size = operands.control(cx, 2, 32)?;
        copies::bulk_store(cx, target, source, size, typed)
    })
}

/// `tensormap.replace`.
fn replace(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    use Element::{BF16, F16, F32, F64, S32, S64, U8, U16, U32, U64};
    const ELEMENTS: [Element; 11] = [U8, U16, U32, S32, U64, S64, F16, F32, F32, F64, BF16];
    modifiers.ignore(&["tile", "b1024"]);
    let width = modifiers.scalar()?.width();
    let field = modifiers.take(Some)?.to_owned();
    doing(move |cx, operands| {
        let at = operands.address(cx, 0)?;
        let last = operands.len() - 1;
        let mut map = TensorMap::read(cx, at)?;
        let value = operands.control(cx, last, width)?;
        let axis = if last > 1 {
            operands.control(cx, 1, 32)? as usize
        } else {
            0
        };
        let set = |items: &mut [u64]| {
            items
                .get_mut(axis)
                .map(|item| *item = value)
                .ok_or_else(|| broken(format!("a tensor map has no axis {axis}")))
        };
        let unknown =
            || Stop::unsupported(format!("the value {value} for `{field}` of a tensor map"));
        match &*field {
            "global_address" => {
                map.base = operands
                    .value(cx, 1, 64)
                    .and_then(|base| super::operands::as_pointer(cx, &base))?
            }
            "rank" => map.rank = value as usize + 1,
            "box_dim" => set(&mut map.window)?,
            "global_dim" => set(&mut map.sizes)?,
            "global_stride" => set(&mut map.strides[1..])?,
            "element_stride" => set(&mut map.steps)?,
            "elemtype" => map.element = *ELEMENTS.get(value as usize).ok_or_else(unknown)?,
            "swizzle_mode" => {
                map.swizzle = *Swizzle::ALL.get(value as usize).ok_or_else(unknown)?
            }
            "fill_mode" => map.fills_with_nan = value != 0,
            "interleave_layout" | "swizzle_atomicity" if value == 0 => {}
            _ => return Err(unknown()),
        }
        map.write(cx, at)
    })
}

/// `tensormap.cp_fenceproxy`: the warp copies one map together.
fn publish(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["tensormap::generic", "release", "sync", "aligned"]);
    modifiers
        .scope()
        .filter(|_| modifiers.has("cp_fenceproxy"))?;
    blocking(|cx, operands| {
        let target = operands.address(cx, 0)?;
        let source = operands.address(cx, 1)?;
        let collective =
            Collective::new("tensormap.cp_fenceproxy", Participants::Lanes(!0)).aligned();
        cx.then(move |cx, _| {
            if cx.position()?.lane() == cx.live_lanes()?.trailing_zeros() {
                cx.memory.copy(target, source, tensor_map::SIZE)?;
            }
            cx.barrier(collective)
        });
        cx.barrier(collective)
    })
}
