//! `llvm.nvvm.cp.async.bulk.*`, with operands as in LLVM's `IntrinsicsNVVM.td`.

use mliri_machine::Machine;
use mliri_machine::stop::{Result, Stop};

use crate::hardware::copies::{self, Delivery};
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::TensorMap;
use crate::hardware::tma;
use crate::operands::{operand, pointer, unsigned};

/// Takes the parts of the name after `bulk`, and gives nothing for one that it does not know.
pub(super) fn bulk(m: &mut Machine<'_>, parts: &[&str]) -> Option<Result<()>> {
    let rank = |name: &str| name.strip_suffix('d')?.parse::<u8>().ok().map(usize::from);
    Some(match *parts {
        ["global", "to", "shared", "cluster"] => load(m, Some(4)),
        ["global", "to", "shared", "cta"] | ["shared", "cta", "to", "cluster"] => load(m, None),
        ["shared", "cta", "to", "global"] => store(m),
        ["tensor", "g2s", "tile", name] => tensor_load(m, rank(name)?, true),
        ["tensor", "g2s", "cta", "tile", name] => tensor_load(m, rank(name)?, false),
        ["tensor", "s2g", "tile", name] => tensor_store(m, rank(name)?, None),
        ["tensor", "reduce", kind, "tile", name] => {
            tensor_store(m, rank(name)?, Some(Reduction::from_name(kind)?))
        }
        ["prefetch", ..] | ["tensor", "prefetch", ..] => Ok(()),
        _ => return None,
    })
}

/// `mask` is the position of the multicast mask. A cache hint follows it, and then the flag that
/// says it counts.
fn delivery(m: &Machine<'_>, mask: Option<usize>) -> Result<Delivery> {
    let multicast = match mask {
        Some(mask) if unsigned(m, mask + 2, "a flag")? != 0 => {
            Some(unsigned(m, mask, "the multicast mask")? as u32)
        }
        _ => None,
    };
    Ok(Delivery {
        target: pointer(m, 0)?,
        barrier: pointer(m, 1)?,
        multicast,
    })
}

fn load(m: &mut Machine<'_>, mask: Option<usize>) -> Result<()> {
    copies::bulk_load(
        m,
        delivery(m, mask)?,
        pointer(m, 2)?,
        unsigned(m, 3, "the size")?,
    )
}

fn store(m: &mut Machine<'_>) -> Result<()> {
    copies::bulk_store(
        m,
        pointer(m, 0)?,
        pointer(m, 1)?,
        unsigned(m, 2, "the size")?,
        None,
    )
}

/// The tensor map at this position, and the coordinates that follow it.
fn window(m: &mut Machine<'_>, position: usize, rank: usize) -> Result<(TensorMap, Vec<i64>)> {
    let corner = (1..=rank)
        .map(|axis| operand(m, position + axis)?.to_i64("a coordinate"))
        .collect::<Result<_>>()?;
    Ok((TensorMap::read(m, pointer(m, position)?)?, corner))
}

fn tensor_load(m: &mut Machine<'_>, rank: usize, is_for_cluster: bool) -> Result<()> {
    // Older versions of LLVM have no operand for the group.
    if m.op().operand_ids().len() > rank + 7 && unsigned(m, rank + 7, "the group")? == 2 {
        return Err(Stop::unsupported("a tensor copy for a pair of blocks"));
    }
    let (map, corner) = window(m, 2, rank)?;
    tma::load(
        m,
        delivery(m, is_for_cluster.then_some(3 + rank))?,
        &map,
        &corner,
    )
}

fn tensor_store(m: &mut Machine<'_>, rank: usize, reduction: Option<Reduction>) -> Result<()> {
    let (map, corner) = window(m, 1, rank)?;
    tma::store(m, pointer(m, 0)?, &map, &corner, reduction)
}
