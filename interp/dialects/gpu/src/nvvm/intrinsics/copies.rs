//! `llvm.nvvm.cp.async.*`.

use mliri_machine::Flow;
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::stop::{Result, Stop};

use super::{Intrinsic, Rule, planned, rule};
use crate::hardware::groups::{self, Queue};
use crate::hardware::mbarrier::PendingCount;
use crate::hardware::reduction::Reduction;
use crate::hardware::tma::Mode;
use crate::nvvm::copies::{self, AsyncCopy, BulkLoad, Destination, TensorLoad, TensorStore};
use crate::operands::{optional_unsigned, unsigned};

const GROUP_COUNT: &str = "the number of groups";

/// The operand says how many groups of the queue may stay pending.
pub(super) fn wait_group(call: Intrinsic<'_>, queue: Queue) -> Result<Rule> {
    call.on(move |[pending], cx| copies::wait(cx, queue, unsigned(cx, pending, GROUP_COUNT)?))
}

/// `parts` are those of the name after `cp.async`.
pub(super) fn plain(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["ca" | "cg", "shared", "global", size, ..] => {
            let size = call.known(size.parse().ok())?;
            let ([target, source], rest) = call.split()?;
            let source_size = rest.iter().next();
            planned(
                AsyncCopy {
                    target,
                    source,
                    size,
                    source_size,
                },
                AsyncCopy::run,
            )
        }
        ["mbarrier", "arrive", rest @ ..] => {
            let count = PendingCount::by_noinc(rest.contains(&"noinc"));
            call.on(move |operands, cx| copies::arrive(count, operands, cx))
        }
        ["commit", "group"] => rule(|cx| copies::commit(cx, Queue::Copy)),
        ["wait", "group"] => wait_group(call, Queue::Copy),
        ["wait", "all"] => rule(|cx| {
            groups::commit(cx, Queue::Copy);
            copies::wait(cx, Queue::Copy, 0)
        }),
        _ => Err(call.unknown()),
    }
}

/// The blocks to which a load can deliver.
#[derive(Clone, Copy)]
enum Reach {
    OneBlock,
    /// The intrinsic has a multicast mask.
    Cluster,
}

/// `parts` are those of the name after `cp.async.bulk`.
pub(super) fn bulk(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["commit", "group"] => rule(|cx| copies::commit(cx, Queue::Bulk)),
        ["wait", "group", "read"] => {
            call.on(|[pending], cx| copies::wait_for_reads(cx, unsigned(cx, pending, GROUP_COUNT)?))
        }
        ["wait", "group", ..] => wait_group(call, Queue::Bulk),
        ["global", "to", "shared", "cluster"] => load(call, Reach::Cluster),
        ["global", "to", "shared", "cta"] => load(call, Reach::OneBlock),
        ["shared", "cta", "to", "cluster"] => load(call, Reach::OneBlock),
        ["shared", "cta", "to", "global"] => call.on(copies::bulk_store),
        ["tensor", "g2s", mode, rank] => tensor_load(call, mode, rank, Reach::Cluster),
        ["tensor", "g2s", "cta", mode, rank] => tensor_load(call, mode, rank, Reach::OneBlock),
        ["tensor", "s2g", "tile", rank] => tensor_store(call, rank, None),
        ["tensor", "reduce", kind, "tile", rank] => {
            let reduction = call.known(Reduction::from_name(kind))?;
            tensor_store(call, rank, Some(reduction))
        }
        ["prefetch", ..] | ["tensor", "prefetch", ..] => rule(|_| Flow::done()),
        _ => Err(call.unknown()),
    }
}

/// `options` are the operands after those that say what is copied.
fn destination(
    [target, barrier]: [Operand; 2],
    options: Operands,
    reach: Reach,
) -> Result<Destination> {
    let mut destination = Destination {
        target,
        barrier,
        multicast: None,
        uses_multicast: None,
        is_paired: false,
    };
    if let Reach::Cluster = reach {
        let [mask, _cache_hint, uses_mask] = options.first()?;
        destination.multicast = Some(mask);
        destination.uses_multicast = Some(uses_mask);
    }
    Ok(destination)
}

fn load(call: Intrinsic<'_>, reach: Reach) -> Result<Rule> {
    let ([target, barrier, source, size], options) = call.split()?;
    let destination = destination([target, barrier], options, reach)?;
    planned(
        BulkLoad {
            destination,
            source,
            size,
        },
        BulkLoad::run,
    )
}

/// Splits off one coordinate for each dimension of a rank such as `2d`.
fn split_coordinates(
    call: Intrinsic<'_>,
    rank: &str,
    operands: Operands,
) -> Result<(Operands, Operands)> {
    let rank: u8 = call.known(
        rank.strip_suffix('d')
            .and_then(|digits| digits.parse().ok()),
    )?;
    if operands.len() < rank.into() {
        return Err(Stop::invalid(format!(
            "`{}` needs {rank} coordinates",
            call.name
        )));
    }
    Ok(operands.split_at(rank.into()))
}

fn tensor_load(call: Intrinsic<'_>, mode: &str, rank: &str, reach: Reach) -> Result<Rule> {
    let ([target, barrier, map], rest) = call.split()?;
    let (coordinates, rest) = split_coordinates(call, rank, rest)?;
    let (mode, offset_count) = match mode {
        "tile" => (Mode::Tile, 0),
        "im2col" => (Mode::Im2col, coordinates.len().saturating_sub(2)),
        _ => return Err(call.unknown()),
    };
    let (offsets, options) = rest.split_at(offset_count);
    let destination = destination([target, barrier], options, reach)?;
    let load = TensorLoad {
        destination,
        map,
        mode,
        coordinates,
        offsets,
    };
    // Older versions of LLVM have no operand for the group.
    let group = match options.first() {
        Ok([_mask, _cache_hint, _uses_mask, _uses_hint, group]) => Some(group),
        Err(_) => None,
    };
    rule(move |cx| {
        if optional_unsigned(cx, group, "the group")? == Some(2) {
            return Err(Stop::unsupported("a tensor copy for a pair of blocks"));
        }
        load.run(cx)
    })
}

fn tensor_store(call: Intrinsic<'_>, rank: &str, reduction: Option<Reduction>) -> Result<Rule> {
    let ([source, map], rest) = call.split()?;
    let (coordinates, _) = split_coordinates(call, rank, rest)?;
    planned(
        TensorStore {
            source,
            map,
            mode: Mode::Tile,
            coordinates,
            reduction,
        },
        TensorStore::run,
    )
}
