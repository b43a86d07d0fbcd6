//! Asynchronous copies, plain and through tensor maps.

use mliri_kit::shape::index_operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::TensorMap;
use crate::hardware::{mbarrier, tma};
use crate::operands::{amount, case, flag, keyword, only, optional, pointer, predicated, unsigned};

const MODES: &str = "the im2col modes, and those that need Blackwell";

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.cp.async.shared.global", |cx| {
        copy(cx, amount(cx.op(), "size"))
    });
    ops.add("nvvm.cp.async.commit.group", |cx| commit(cx, Queue::Copy));
    ops.add("nvvm.cp.async.wait.group", |cx| {
        wait(cx, Queue::Copy, amount(cx.op(), "n"))
    });
    ops.add("nvvm.cp.async.mbarrier.arrive", |cx| {
        arrive(cx, flag(cx.op(), "noinc"))
    });
    ops.add("nvvm.cp.async.bulk.commit.group", |cx| {
        commit(cx, Queue::Bulk)
    });
    ops.add("nvvm.cp.async.bulk.wait_group", |cx| {
        wait_for_bulk(cx, amount(cx.op(), "group"), flag(cx.op(), "read"))
    });
    ops.add("nvvm.cp.async.bulk.shared.cluster.global", |cx| {
        bulk_load(cx, multicast(cx, 4)?)
    });
    ops.add("nvvm.cp.async.bulk.shared.cluster.shared.cta", |cx| {
        bulk_load(cx, None)
    });
    ops.add("nvvm.cp.async.bulk.global.shared.cta", |cx| {
        if optional(cx, 4, "the mask")?.is_some() {
            return Err(Stop::unsupported("a bulk copy with a byte mask"));
        }
        copies::bulk_store(
            cx,
            pointer(cx, 0)?,
            pointer(cx, 1)?,
            unsigned(cx, 2, "the size")?,
            None,
        )
        .and_then(|()| Flow::done())
    })
    .partial("byte masks, which need Blackwell");
    ops.add("nvvm.cp.async.bulk.tensor.shared.cluster.global", |cx| {
        predicated(cx, 7, tensor_load)
    })
    .partial(MODES);
    ops.add("nvvm.cp.async.bulk.tensor.global.shared.cta", |cx| {
        predicated(cx, 4, |cx| tensor_store(cx, None))
    })
    .partial(MODES);
    ops.add("nvvm.cp.async.bulk.tensor.reduce", |cx| {
        tensor_store(cx, Some(case(cx.op(), "redKind", Reduction::from_name)?))
            .and_then(|()| Flow::done())
    })
    .partial(MODES);
    for name in [
        "prefetch",
        "prefetch.tensormap",
        "cp.async.bulk.prefetch",
        "cp.async.bulk.tensor.prefetch",
    ] {
        ops.inert(&format!("nvvm.{name}"));
    }
}

pub(super) fn copy(cx: &mut OpContext<'_>, size: u64) -> Step {
    let read = if cx.op().operand_ids().len() > 2 {
        unsigned(cx, 2, "the size of the source")?
    } else {
        size
    };
    copies::copy(cx, pointer(cx, 0)?, pointer(cx, 1)?, size, read).and_then(|()| Flow::done())
}

pub(super) fn commit(cx: &mut OpContext<'_>, queue: Queue) -> Step {
    groups::commit(cx, queue);
    Flow::done()
}

pub(super) fn wait(cx: &mut OpContext<'_>, queue: Queue, pending: u64) -> Step {
    groups::wait(cx, queue, pending);
    Flow::done()
}

pub(super) fn wait_for_bulk(cx: &mut OpContext<'_>, pending: u64, is_for_reads: bool) -> Step {
    (if is_for_reads {
        groups::wait_for_reads
    } else {
        groups::wait
    })(cx, Queue::Bulk, pending);
    Flow::done()
}

pub(super) fn arrive(cx: &mut OpContext<'_>, is_expected: bool) -> Step {
    mbarrier::arrive_after_copies(cx, pointer(cx, 0)?, is_expected).and_then(|()| Flow::done())
}

fn multicast(cx: &OpContext<'_>, group: usize) -> Result<Option<u32>> {
    Ok(optional(cx, group, "the multicast mask")?.map(|mask| mask as u32))
}

fn bulk_load(cx: &mut OpContext<'_>, multicast: Option<u32>) -> Step {
    let delivery = Delivery {
        target: pointer(cx, 0)?,
        barrier: pointer(cx, 2)?,
        multicast,
    };
    copies::bulk_load(cx, delivery, pointer(cx, 1)?, unsigned(cx, 3, "the size")?)
        .and_then(|()| Flow::done())
}

fn tiled_map(cx: &mut OpContext<'_>, operand: usize) -> Result<TensorMap> {
    case(cx.op(), "mode", |mode| mode.is_empty().then_some(()))?;
    TensorMap::read(cx, pointer(cx, operand)?)
}

fn tensor_load(cx: &mut OpContext<'_>) -> Result<()> {
    if !cx.op().declared_group(4).is_empty() || keyword(cx.op(), "group") == "cta_2" {
        return Err(Stop::unsupported(
            "a tensor copy with im2col offsets, or for a pair of blocks",
        ));
    }
    let map = tiled_map(cx, 1)?;
    let corner = index_operands(cx, cx.op().declared_group(2), "a coordinate")?;
    let delivery = Delivery {
        target: pointer(cx, 0)?,
        barrier: pointer(cx, only(cx, 3))?,
        multicast: multicast(cx, 5)?,
    };
    tma::load(cx, delivery, &map, &corner)
}

fn tensor_store(cx: &mut OpContext<'_>, reduction: Option<Reduction>) -> Result<()> {
    let map = tiled_map(cx, 0)?;
    let corner = index_operands(cx, cx.op().declared_group(2), "a coordinate")?;
    tma::store(cx, pointer(cx, 1)?, &map, &corner, reduction)
}
