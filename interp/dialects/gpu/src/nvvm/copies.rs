//! Asynchronous copies, plain and through tensor maps.

use mliri_kit::shape::index_operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, Machine, Step};

use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::TensorMap;
use crate::hardware::{mbarrier, tma};
use crate::operands::{amount, case, flag, keyword, only, optional, pointer, predicated, unsigned};

const MODES: &str = "the im2col modes, and those that need Blackwell";

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.cp.async.shared.global", |m| {
        copy(m, amount(m.op(), "size"))
    });
    ops.add("nvvm.cp.async.commit.group", |m| commit(m, Queue::Copy));
    ops.add("nvvm.cp.async.wait.group", |m| {
        wait(m, Queue::Copy, amount(m.op(), "n"))
    });
    ops.add("nvvm.cp.async.mbarrier.arrive", |m| {
        arrive(m, flag(m.op(), "noinc"))
    });
    ops.add("nvvm.cp.async.bulk.commit.group", |m| {
        commit(m, Queue::Bulk)
    });
    ops.add("nvvm.cp.async.bulk.wait_group", |m| {
        wait_for_bulk(m, amount(m.op(), "group"), flag(m.op(), "read"))
    });
    ops.add("nvvm.cp.async.bulk.shared.cluster.global", |m| {
        bulk_load(m, multicast(m, 4)?)
    });
    ops.add("nvvm.cp.async.bulk.shared.cluster.shared.cta", |m| {
        bulk_load(m, None)
    });
    ops.add("nvvm.cp.async.bulk.global.shared.cta", |m| {
        if optional(m, 4, "the mask")?.is_some() {
            return Err(Stop::unsupported("a bulk copy with a byte mask"));
        }
        copies::bulk_store(
            m,
            pointer(m, 0)?,
            pointer(m, 1)?,
            unsigned(m, 2, "the size")?,
            None,
        )
        .and_then(|()| Flow::done())
    })
    .partial("byte masks, which need Blackwell");
    ops.add("nvvm.cp.async.bulk.tensor.shared.cluster.global", |m| {
        predicated(m, 7, tensor_load)
    })
    .partial(MODES);
    ops.add("nvvm.cp.async.bulk.tensor.global.shared.cta", |m| {
        predicated(m, 4, |m| tensor_store(m, None))
    })
    .partial(MODES);
    ops.add("nvvm.cp.async.bulk.tensor.reduce", |m| {
        tensor_store(m, Some(case(m.op(), "redKind", Reduction::from_name)?))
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

pub(super) fn copy(m: &mut Machine<'_>, size: u64) -> Step {
    let read = if m.op().operand_ids().len() > 2 {
        unsigned(m, 2, "the size of the source")?
    } else {
        size
    };
    copies::copy(m, pointer(m, 0)?, pointer(m, 1)?, size, read).and_then(|()| Flow::done())
}

pub(super) fn commit(m: &mut Machine<'_>, queue: Queue) -> Step {
    groups::commit(m, queue);
    Flow::done()
}

pub(super) fn wait(m: &mut Machine<'_>, queue: Queue, pending: u64) -> Step {
    groups::wait(m, queue, pending);
    Flow::done()
}

pub(super) fn wait_for_bulk(m: &mut Machine<'_>, pending: u64, is_for_reads: bool) -> Step {
    (if is_for_reads {
        groups::wait_for_reads
    } else {
        groups::wait
    })(m, Queue::Bulk, pending);
    Flow::done()
}

pub(super) fn arrive(m: &mut Machine<'_>, is_expected: bool) -> Step {
    mbarrier::arrive_after_copies(m, pointer(m, 0)?, is_expected).and_then(|()| Flow::done())
}

fn multicast(m: &Machine<'_>, group: usize) -> Result<Option<u32>> {
    Ok(optional(m, group, "the multicast mask")?.map(|mask| mask as u32))
}

fn bulk_load(m: &mut Machine<'_>, multicast: Option<u32>) -> Step {
    let delivery = Delivery {
        target: pointer(m, 0)?,
        barrier: pointer(m, 2)?,
        multicast,
    };
    copies::bulk_load(m, delivery, pointer(m, 1)?, unsigned(m, 3, "the size")?)
        .and_then(|()| Flow::done())
}

fn tiled_map(m: &mut Machine<'_>, operand: usize) -> Result<TensorMap> {
    case(m.op(), "mode", |mode| mode.is_empty().then_some(()))?;
    TensorMap::read(m, pointer(m, operand)?)
}

fn tensor_load(m: &mut Machine<'_>) -> Result<()> {
    if !m.op().declared_group(4).is_empty() || keyword(m.op(), "group") == "cta_2" {
        return Err(Stop::unsupported(
            "a tensor copy with im2col offsets, or for a pair of blocks",
        ));
    }
    let map = tiled_map(m, 1)?;
    let corner = index_operands(m, m.op().declared_group(2), "a coordinate")?;
    let delivery = Delivery {
        target: pointer(m, 0)?,
        barrier: pointer(m, only(m, 3))?,
        multicast: multicast(m, 5)?,
    };
    tma::load(m, delivery, &map, &corner)
}

fn tensor_store(m: &mut Machine<'_>, reduction: Option<Reduction>) -> Result<()> {
    let map = tiled_map(m, 0)?;
    let corner = index_operands(m, m.op().declared_group(2), "a coordinate")?;
    tma::store(m, pointer(m, 1)?, &map, &corner, reduction)
}
