//! Asynchronous copies, and the editing of tensor maps.

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::value::Value;

use super::instruction::{Action, blocking, doing, nothing};
use super::operands::{Operands, as_pointer};
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::modifiers::Modifiers;
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::{self, Element, Layout, PADDED_NIBBLES, Swizzle, TensorMap};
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
    require(modifiers.has("async"))?;
    let is_bulk = modifiers.has("bulk");
    let queue = if is_bulk { Queue::Bulk } else { Queue::Copy };
    if let Some(action) = group_action(queue, modifiers) {
        return Some(action);
    }
    if is_bulk {
        return bulk_copy(modifiers);
    }
    if modifiers.has("mbarrier") {
        return arrive_after_copies(modifiers);
    }
    copy(has_hint)
}

/// `cp.async.mbarrier.arrive [barrier]`.
fn arrive_after_copies(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["arrive", "b64"]);
    let count = mbarrier::PendingCount::by_noinc(modifiers.has("noinc"));
    doing(move |cx, operands| {
        let barrier = operands.address(cx, 0)?;
        mbarrier::arrive_after_copies(cx, barrier, count)
    })
}

/// `cp.async [target], [source], size {, limit} {, hint}`. The limit is the size of the source, or
/// a predicate that says to read nothing.
fn copy(has_hint: bool) -> Option<Action> {
    const LIMIT: usize = 3;
    doing(move |cx, operands| {
        let target = operands.address(cx, 0)?;
        let source = operands.address(cx, 1)?;
        let size = operands.control(cx, 2, 32)?;
        let has_limit = operands.len() - usize::from(has_hint) > LIMIT;
        let read = if !has_limit {
            size
        } else if operands.is_predicate(LIMIT) {
            let ignores_source = operands.control(cx, LIMIT, 1)? == 1;
            if ignores_source { 0 } else { size }
        } else {
            operands.control(cx, LIMIT, 32)?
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

/// An operand `[map, {coordinates}]`.
fn tensor_operand(
    cx: &mut OpContext<'_>,
    operands: Operands<'_>,
    index: usize,
) -> Result<(TensorMap, Vec<i64>)> {
    let address = operands.address(cx, index)?;
    let map = TensorMap::read(cx, address)?;
    Ok((map, operands.coordinates(cx, index)?))
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`.
fn bulk_copy(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["tile", "1d", "2d", "3d", "4d", "5d", "noftz", "L2"]);
    let mode = match modifiers.one_of(&["tile::gather4", "tile::scatter4", "im2col"]) {
        Some("im2col") => Mode::Im2col,
        Some(_) => Mode::FourRows,
        None => Mode::Tile,
    };
    let tensor_mode = modifiers.has("tensor").then_some(mode);
    if modifiers.has("prefetch") {
        nothing()
    } else if modifiers.has("mbarrier::complete_tx::bytes") {
        bulk_load(tensor_mode, modifiers)
    } else {
        bulk_store(tensor_mode, modifiers)
    }
}

/// `[target], [source], size, [barrier] {, mask}`, or for a tensor
/// `[target], [map, {coordinates}], [barrier] {, {offsets}} {, mask}`.
fn bulk_load(tensor_mode: Option<Mode>, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let is_multicast = modifiers.has("multicast::cluster");
    let is_paired = modifiers.one_of(&["cta_group::1", "cta_group::2"]) == Some("cta_group::2");
    let (barrier, mask) = match tensor_mode {
        None => (3, 4),
        Some(Mode::Im2col) => (2, 4),
        Some(_) => (2, 3),
    };
    doing(move |cx, operands| {
        let mut multicast = None;
        if is_multicast {
            multicast = Some(operands.control(cx, mask, 16)? as u32);
        }
        let delivery = Delivery {
            target: operands.address(cx, 0)?,
            barrier: operands.address(cx, barrier)?,
            multicast,
            is_paired,
        };
        let Some(mode) = tensor_mode else {
            let source = operands.address(cx, 1)?;
            let size = operands.control(cx, 2, 32)?;
            return copies::bulk_load(cx, delivery, source, size);
        };
        let (map, mut coordinates) = tensor_operand(cx, operands, 1)?;
        if mode == Mode::Im2col {
            for offset in operands.numbers(cx, barrier + 1, 16)? {
                coordinates.push(Value::from(offset).to_u64("an im2col offset")? as i64);
            }
        }
        tma::load(cx, delivery, &map, mode, &coordinates)
    })
}

/// `[target], [source], size`, or for a tensor `[map, {coordinates}], [source]`.
fn bulk_store(tensor_mode: Option<Mode>, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    require(modifiers.has("bulk_group"))?;
    let mut reduction = None;
    if modifiers.has("reduce") {
        reduction = Some(modifiers.take(Reduction::from_name)?);
    }
    if let Some(mode) = tensor_mode {
        return doing(move |cx, operands| {
            let source = operands.address(cx, 1)?;
            let (map, corner) = tensor_operand(cx, operands, 0)?;
            tma::store(cx, source, &map, mode, &corner, reduction)
        });
    }
    let mut typed_reduction = None;
    if let Some(reduction) = reduction {
        typed_reduction = Some((reduction, modifiers.take(element)?));
    }
    doing(move |cx, operands| {
        let source = operands.address(cx, 1)?;
        let target = operands.address(cx, 0)?;
        let size = operands.control(cx, 2, 32)?;
        copies::bulk_store(cx, target, source, size, typed_reduction)
    })
}

/// `tensormap.replace [map], {axis,} value`.
fn replace(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["tile", "b1024"]);
    let width = modifiers.scalar()?.width();
    let field = modifiers.take(Some)?.to_owned();
    doing(move |cx, operands| {
        let address = operands.address(cx, 0)?;
        let mut map = TensorMap::read(cx, address)?;
        let last = operands.len() - 1;
        let value = operands.control(cx, last, width)?;
        if field == "global_address" {
            let base = operands.value(cx, last, 64)?;
            map.base = as_pointer(cx, &base)?;
        } else if last > 1 {
            let axis = operands.control(cx, 1, 32)? as usize;
            replace_along_axis(&mut map, &field, axis, value)?;
        } else {
            replace_field(&mut map, &field, value)?;
        }
        map.write(cx, address)
    })
}

fn unknown_setting(field: &str, value: u64) -> Stop {
    Stop::unsupported(format!("the value {value} for `{field}` of a tensor map"))
}

fn replace_along_axis(map: &mut TensorMap, field: &str, axis: usize, value: u64) -> Result<()> {
    let items = match field {
        "box_dim" => &mut map.window[..],
        "global_dim" => &mut map.sizes[..],
        // The innermost dimension has no stride.
        "global_stride" => &mut map.strides[1..],
        "element_stride" => &mut map.steps[..],
        _ => return Err(unknown_setting(field, value)),
    };
    let Some(item) = items.get_mut(axis) else {
        return Err(broken(format!("a tensor map has no axis {axis}")));
    };
    *item = value;
    Ok(())
}

fn replace_field(map: &mut TensorMap, field: &str, value: u64) -> Result<()> {
    use Element::{BF16, F16, F32, F64, S32, S64, U8, U16, U32, U64};
    const ELEMENTS: [Element; 11] = [U8, U16, U32, S32, U64, S64, F16, F32, F32, F64, BF16];
    let unknown = || unknown_setting(field, value);
    match field {
        "rank" => map.rank = value as usize + 1,
        "elemtype" if value == PADDED_NIBBLES => {
            map.element = U8;
            map.layout = Layout::PaddedNibbles;
        }
        "elemtype" => {
            map.element = *ELEMENTS.get(value as usize).ok_or_else(unknown)?;
            map.layout = Layout::Tiled;
        }
        "swizzle_mode" => map.swizzle = *Swizzle::ALL.get(value as usize).ok_or_else(unknown)?,
        "fill_mode" => map.fills_with_nan = value != 0,
        "interleave_layout" | "swizzle_atomicity" if value == 0 => {}
        _ => return Err(unknown()),
    }
    Ok(())
}

/// `tensormap.cp_fenceproxy`: the warp copies one map together.
fn publish(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["tensormap::generic", "release", "sync", "aligned"]);
    require(modifiers.scope().is_some() && modifiers.has("cp_fenceproxy"))?;
    blocking(|cx, operands| {
        let target = operands.address(cx, 0)?;
        let source = operands.address(cx, 1)?;
        let collective =
            Collective::new("tensormap.cp_fenceproxy", Participants::Lanes(!0)).aligned();
        cx.then(move |cx, _| {
            let first_lane = cx.live_lanes()?.trailing_zeros();
            if cx.position()?.lane() == first_lane {
                cx.memory.copy(target, source, tensor_map::SIZE)?;
            }
            cx.barrier(collective)
        });
        cx.barrier(collective)
    })
}
