//! `llvm.nvvm.cp.async.bulk.*`, with operands as in LLVM's `IntrinsicsNVVM.td`.

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};

use crate::hardware::copies::{self, Delivery};
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::TensorMap;
use crate::hardware::tma;
use crate::operands::{operand, pointer, unsigned};

/// Takes the parts of the name after `bulk`, and gives nothing for one that it does not know.
pub(super) fn bulk(cx: &mut OpContext<'_>, parts: &[&str]) -> Option<Result<()>> {
    let rank = |name: &str| name.strip_suffix('d')?.parse::<u8>().ok().map(usize::from);
    Some(match *parts {
        ["global", "to", "shared", "cluster"] => load(cx, Some(4)),
        ["global", "to", "shared", "cta"] | ["shared", "cta", "to", "cluster"] => load(cx, None),
        ["shared", "cta", "to", "global"] => store(cx),
        ["tensor", "g2s", "tile", name] => tensor_load(cx, rank(name)?, true),
        ["tensor", "g2s", "cta", "tile", name] => tensor_load(cx, rank(name)?, false),
        ["tensor", "s2g", "tile", name] => tensor_store(cx, rank(name)?, None),
        ["tensor", "reduce", kind, "tile", name] => {
            tensor_store(cx, rank(name)?, Some(Reduction::from_name(kind)?))
        }
        ["prefetch", ..] | ["tensor", "prefetch", ..] => Ok(()),
        _ => return None,
    })
}

/// `mask` is the position of the multicast mask. A cache hint follows it, and then the flag that
/// says it counts.
fn delivery(cx: &OpContext<'_>, mask: Option<usize>) -> Result<Delivery> {
    let multicast = match mask {
        Some(mask) if unsigned(cx, mask + 2, "a flag")? != 0 => {
            Some(unsigned(cx, mask, "the multicast mask")? as u32)
        }
        _ => None,
    };
    Ok(Delivery {
        target: pointer(cx, 0)?,
        barrier: pointer(cx, 1)?,
        multicast,
    })
}

fn load(cx: &mut OpContext<'_>, mask: Option<usize>) -> Result<()> {
    copies::bulk_load(
        cx,
        delivery(cx, mask)?,
        pointer(cx, 2)?,
        unsigned(cx, 3, "the size")?,
    )
}

fn store(cx: &mut OpContext<'_>) -> Result<()> {
    copies::bulk_store(
        cx,
        pointer(cx, 0)?,
        pointer(cx, 1)?,
        unsigned(cx, 2, "the size")?,
        None,
    )
}

/// The tensor map at this position, and the coordinates that follow it.
fn window(cx: &mut OpContext<'_>, position: usize, rank: usize) -> Result<(TensorMap, Vec<i64>)> {
    let corner = (1..=rank)
        .map(|axis| operand(cx, position + axis)?.to_i64("a coordinate"))
        .collect::<Result<_>>()?;
    Ok((TensorMap::read(cx, pointer(cx, position)?)?, corner))
}

fn tensor_load(cx: &mut OpContext<'_>, rank: usize, is_for_cluster: bool) -> Result<()> {
    // Older versions of LLVM have no operand for the group.
    if cx.op().operand_ids().len() > rank + 7 && unsigned(cx, rank + 7, "the group")? == 2 {
        return Err(Stop::unsupported("a tensor copy for a pair of blocks"));
    }
    let (map, corner) = window(cx, 2, rank)?;
    tma::load(
        cx,
        delivery(cx, is_for_cluster.then_some(3 + rank))?,
        &map,
        &corner,
    )
}

fn tensor_store(cx: &mut OpContext<'_>, rank: usize, reduction: Option<Reduction>) -> Result<()> {
    let (map, corner) = window(cx, 1, rank)?;
    tma::store(cx, pointer(cx, 0)?, &map, &corner, reduction)
}
