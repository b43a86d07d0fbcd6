//! `tcgen05` and `clusterlaunchcontrol`.

use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext};

use super::instruction::{Action, blocking, computing, doing, giving, nothing};
use super::operands::{Operand, Operands};
use crate::hardware::groups::Queue;
use crate::hardware::launch_control;
use crate::hardware::modifiers::Modifiers;
use crate::hardware::tcgen05::mma::{Kind, Left, Mma, Scales};
use crate::hardware::tcgen05::registers::{self, Shape, Transfer};
use crate::hardware::tcgen05::{self, Blocks, copy, memory};

pub(super) fn tcgen05(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let name = modifiers.take(Some)?;
    let group = modifiers.take(|part| part.strip_prefix("cta_group::"));
    let blocks = Blocks::paired_if(group == Some("2"));
    modifiers.ignore(&["sync", "aligned", "b32", "b64"]);
    modifiers.ignore_spaces();
    match name {
        "alloc" => blocking(|cx, operands| {
            let target = operands.address(cx, 0)?;
            let columns = operands.control(cx, 1, 32)?;
            memory::by_warp(cx, move |cx| memory::allocate(cx, target, columns))
        }),
        "dealloc" => blocking(|cx, operands| {
            let address = operands.control(cx, 0, 32)?;
            let columns = operands.control(cx, 1, 32)?;
            memory::by_warp(cx, move |cx| memory::deallocate(cx, address, columns))
        }),
        "relinquish_alloc_permit" => doing(|cx, _| memory::relinquish(cx)),
        "fence::before_thread_sync" | "fence::after_thread_sync" => nothing(),
        "wait::ld" => wait(Queue::TensorLoad),
        "wait::st" => wait(Queue::TensorStore),
        "ld" => load(modifiers),
        "st" => store(modifiers),
        "commit" => commit(modifiers),
        "cp" => copy_from_shared(blocks, modifiers),
        "mma" => multiply(blocks, modifiers),
        _ => None,
    }
}

fn wait(queue: Queue) -> Option<Action> {
    doing(move |cx, _| {
        registers::wait(cx, queue);
        Ok(())
    })
}

/// An operand `[address + offset]` in tensor memory.
fn tensor_address(cx: &mut OpContext<'_>, operands: Operands<'_>, index: usize) -> Result<u64> {
    let address = operands.address(cx, index)?;
    Ok(address.defined("the address in tensor memory")?.address())
}

/// The transfer that the modifiers describe, at address 0.
fn transfer(modifiers: &mut Modifiers<'_>, packing: &str) -> Option<Transfer> {
    let shape = modifiers.take(Shape::from_name)?;
    let repetitions: u8 = modifiers.take(|part| part.strip_prefix('x')?.parse().ok())?;
    Some(Transfer {
        shape,
        address: 0,
        half_offset: 0,
        is_packed: modifiers.has(packing),
        registers: usize::from(repetitions) * shape.registers(),
    })
}

/// `tcgen05.ld d, [address] {, half_offset}`.
fn load(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let transfer = transfer(modifiers, "pack::16b")?;
    blocking(move |cx, operands| {
        let transfer = Transfer {
            address: tensor_address(cx, operands, 1)?,
            half_offset: operands.optional(cx, 2)?.unwrap_or(0),
            ..transfer
        };
        registers::load(cx, transfer, |_, registers: Vec<_>| {
            Flow::results(registers.into_iter().map(Value::from))
        })
    })
}

/// `tcgen05.st [address], {half_offset,} a`.
fn store(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let transfer = transfer(modifiers, "unpack::16b")?;
    let has_halves = transfer.shape == Shape::Lanes16Bits32Twice;
    blocking(move |cx, operands| {
        let transfer = Transfer {
            address: tensor_address(cx, operands, 0)?,
            half_offset: if has_halves {
                operands.control(cx, 1, 32)?
            } else {
                0
            },
            ..transfer
        };
        let values = operands.numbers(cx, 1 + usize::from(has_halves), 32)?;
        if values.len() != transfer.registers {
            let message = format!("this tcgen05.st needs {} registers", transfer.registers);
            return Err(Stop::invalid(message));
        }
        registers::store(cx, transfer, values)
    })
}

/// `tcgen05.commit [barrier] {, mask}`.
fn commit(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    require(modifiers.has("mbarrier::arrive::one"))?;
    let is_multicast = modifiers.has("multicast::cluster");
    doing(move |cx, operands| {
        let barrier = operands.address(cx, 0)?;
        let mask = is_multicast
            .then(|| operands.control(cx, 1, 16))
            .transpose()?;
        tcgen05::commit(cx, barrier, mask.map(|mask| mask as u32))
    })
}

/// `tcgen05.cp [target], source`.
fn copy_from_shared(blocks: Blocks, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let multicast = modifiers.take(|part| part.starts_with("warpx").then_some(part));
    let shape =
        modifiers.take(|part| copy::Shape::from_names(part, multicast.unwrap_or_default()))?;
    doing(move |cx, operands| {
        let target = tensor_address(cx, operands, 0)?;
        let source = operands.control(cx, 1, 64)?;
        copy::copy(cx, blocks, shape, target, source)
    })
}

/// `tcgen05.mma [d], a, b, instruction, …, accumulates`. Between the last two come either the
/// addresses of the scales, or perhaps a mask of disabled lanes.
fn multiply(blocks: Blocks, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    const REST: usize = 4;
    let kind = modifiers.take(|part| Kind::from_name(part.strip_prefix("kind::")?))?;
    // A collector only keeps a factor at hand for the next product.
    modifiers.take(|part| part.strip_prefix("collector::"));
    let is_scaled = modifiers.has("block_scale");
    modifiers.ignore(&["block32", "scale_vec::1X", "scale_vec::2X"]);
    let block = modifiers
        .one_of(&["block16", "scale_vec::4X"])
        .map_or(32, |_| 16);
    doing(move |cx, operands| {
        let a = match operands.get(1)? {
            Operand::Address { .. } => Left::TensorMemory(tensor_address(cx, operands, 1)?),
            _ => Left::Shared(operands.control(cx, 1, 64)?),
        };
        let mut next = REST;
        let mut scales = None;
        let mut disabled_lanes = Vec::new();
        if is_scaled {
            let of_a = tensor_address(cx, operands, REST)?;
            let of_b = tensor_address(cx, operands, REST + 1)?;
            scales = Some(Scales {
                addresses: [of_a, of_b],
                block,
            });
            next += 2;
        } else if let Operand::Vector(_) = operands.get(REST)? {
            for word in operands.numbers(cx, REST, 32)? {
                disabled_lanes.push(Value::from(word).to_u64("the mask of lanes")?);
            }
            next += 1;
        }
        if operands
            .optional(cx, next + 1)?
            .is_some_and(|exponent| exponent != 0)
        {
            return Err(Stop::unsupported("a tcgen05.mma that scales its sums"));
        }
        let mma = Mma {
            blocks,
            kind,
            d: tensor_address(cx, operands, 0)?,
            a,
            b: operands.control(cx, 2, 64)?,
            instruction: operands.control(cx, 3, 32)?,
            accumulates: operands.control(cx, next, 1)? != 0,
            scales,
            disabled_lanes,
        };
        mma.issue(cx)
    })
}

pub(super) fn launch_control(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["b32", "b128", "pred"]);
    if modifiers.has("try_cancel") {
        modifiers.ignore(&["async", "shared::cta", "mbarrier::complete_tx::bytes"]);
        let is_for_all = modifiers.has("multicast::cluster::all");
        return doing(move |cx, operands| {
            let response = operands.address(cx, 0)?;
            let barrier = operands.address(cx, 1)?;
            launch_control::try_cancel(cx, response, barrier, is_for_all)
        });
    }
    require(modifiers.has("query_cancel"))?;
    let axes = match modifiers.take(Some)? {
        "is_canceled" => {
            return computing(|cx, operands| {
                Ok(launch_control::is_cancelled(&operands.number(cx, 1, 128)?))
            });
        }
        "get_first_ctaid" if modifiers.has("v4") => 0..3,
        "get_first_ctaid::x" => 0..1,
        "get_first_ctaid::y" => 1..2,
        "get_first_ctaid::z" => 2..3,
        _ => return None,
    };
    giving(move |cx, operands| {
        let response = operands.number(cx, 1, 128)?;
        let coordinate = |axis| launch_control::first_block(&response, axis).into();
        Ok(axes.clone().map(coordinate).collect())
    })
}
