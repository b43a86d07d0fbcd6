//! `tcgen05` and `clusterlaunchcontrol`.

use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext};

use super::instruction::{Action, blocking, computing, doing, giving};
use super::operands::{Operand, Operands};
use crate::hardware::groups::Queue;
use crate::hardware::launch_control;
use crate::hardware::modifiers::Modifiers;
use crate::hardware::tcgen05::mma::{ColumnMask, Kind, Left, Mma, Scales};
use crate::hardware::tcgen05::registers::{self, Shape, Transfer};
use crate::hardware::tcgen05::{self, Blocks, copy, fences, memory};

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
        "fence::before_thread_sync" => doing(|cx, _| fences::before_synchronising(cx)),
        "fence::after_thread_sync" => doing(|cx, _| fences::after_synchronising(cx)),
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

/// What the modifiers of a `tcgen05.mma` say.
struct Multiply {
    blocks: Blocks,
    kind: Kind,
    is_sparse: bool,
    is_weight_stationary: bool,
    /// With block scaling, how many entries share a scale.
    scale_block: Option<usize>,
}

fn multiply(blocks: Blocks, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    // A collector only keeps a factor at hand for the next product.
    modifiers.take(|part| part.strip_prefix("collector::"));
    modifiers.ignore(&["block32", "scale_vec::1X", "scale_vec::2X"]);
    let has_short_blocks = modifiers.one_of(&["block16", "scale_vec::4X"]).is_some();
    let scale_block = if has_short_blocks { 16 } else { 32 };
    let multiply = Multiply {
        blocks,
        kind: modifiers.take(|part| Kind::from_name(part.strip_prefix("kind::")?))?,
        is_sparse: modifiers.has("sp"),
        is_weight_stationary: modifiers.has("ws"),
        scale_block: modifiers.has("block_scale").then_some(scale_block),
    };
    doing(move |cx, operands| multiply.read(cx, operands)?.issue(cx))
}

impl Multiply {
    /// `[d], a, b, {[metadata],} instruction, …, accumulates {, last}`. In place of the dots come the
    /// addresses of the scales, or perhaps a mask of disabled lanes. The last operand scales the
    /// sums, or with `.ws` is the mask of columns.
    fn read(&self, cx: &mut OpContext<'_>, operands: Operands<'_>) -> Result<Mma> {
        let a = match operands.get(1)? {
            Operand::Address { .. } => Left::TensorMemory(tensor_address(cx, operands, 1)?),
            _ => Left::Shared(operands.control(cx, 1, 64)?),
        };
        let mut next = 3;
        let mut metadata = None;
        if self.is_sparse {
            metadata = Some(tensor_address(cx, operands, next)?);
            next += 1;
        }
        let instruction = operands.control(cx, next, 32)?;
        next += 1;

        let mut scales = None;
        let mut disabled_lanes = Vec::new();
        if let Some(block) = self.scale_block {
            let of_a = tensor_address(cx, operands, next)?;
            let of_b = tensor_address(cx, operands, next + 1)?;
            scales = Some(Scales {
                addresses: [of_a, of_b],
                block,
            });
            next += 2;
        } else if let Operand::Vector(_) = operands.get(next)? {
            for word in operands.numbers(cx, next, 32)? {
                disabled_lanes.push(Value::from(word).to_u64("the mask of lanes")?);
            }
            next += 1;
        }
        let accumulates = operands.control(cx, next, 1)? != 0;
        next += 1;

        let mut last = 0;
        if next < operands.len() {
            last = operands.control(cx, next, 64)?;
        }
        if last != 0 && !self.is_weight_stationary {
            return Err(Stop::unsupported("a tcgen05.mma that scales its sums"));
        }
        Ok(Mma {
            blocks: self.blocks,
            kind: self.kind,
            d: tensor_address(cx, operands, 0)?,
            a,
            b: operands.control(cx, 2, 64)?,
            instruction,
            accumulates,
            scales,
            metadata,
            column_mask: self.is_weight_stationary.then_some(ColumnMask(last)),
            disabled_lanes,
        })
    }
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
