//! Kernels and their launches.

use mliri_ir::{Attr, Op, Type};

use crate::concurrency::{Launch, Start};
use crate::dialects::common::control::{define_return, define_yield};
use crate::dialects::memref::on_grid;
use crate::machine::{Flow, Machine, Owned, Step};
use crate::memory::{Kind, Request};
use crate::registry::Ops;
use crate::stop::{Result, Stop};
use crate::value::{Value, Values};

/// The operand groups of `gpu.launch`: dependencies, then three sizes each for grid, block and cluster.
const GRID: usize = 1;
const BLOCK: usize = 4;
const CLUSTER: usize = 7;
const SHARED_BYTES: usize = 10;

pub(super) fn register(ops: &mut Ops) {
    ops.inert("gpu.module");
    ops.inert("gpu.func").symbol(|_, _| Request::new(Kind::Code, 0, 16)).invoke(|m, function, mut arguments| {
        let mut owned = Vec::new();
        add_attributions(m, function, &mut arguments, &mut owned)?;
        m.call_plainly(function, arguments, owned)
    });
    define_return(ops, "gpu.return");
    ops.add("gpu.launch", launch_region).partial("asynchronous launches");
    define_yield(ops, "gpu.terminator");
}

/// The arguments of the op's region after those given are its workgroup memory, and then its private memory.
fn add_attributions(m: &mut Machine<'_>, op: Op<'_>, arguments: &mut Values, owned: &mut Vec<Owned>) -> Result<()> {
    let Some(entry) = op.regions().next().and_then(|body| body.entry()) else { return Ok(()) };
    let attributions = entry.arguments().skip(arguments.len());
    let shared = op.attr("workgroup_attributions").and_then(Attr::as_u64).unwrap_or(0);
    for (attribution, number) in attributions.zip(0..) {
        let ty: &Type = attribution.ty();
        let memref = if u64::from(number) < shared {
            on_grid::shared(m, (op.id(), number), ty, None)?
        } else {
            on_grid::private(m, ty, owned)?
        };
        arguments.push(memref.into());
    }
    Ok(())
}

fn launch_of(m: &Machine<'_>) -> Result<Launch> {
    let size = |group: usize, absent: u64| {
        let size = m
            .op()
            .operand_group(group)
            .next()
            .map_or(Ok(absent), |index| m.operand(index)?.to_u64("a size of the launch"))?;
        u32::try_from(size).map_err(|_| Stop::limit(format!("a size of {size} in a launch")))
    };
    let sizes = |first| Ok::<_, Stop>([size(first, 1)?, size(first + 1, 1)?, size(first + 2, 1)?]);
    Ok(Launch::new(sizes(GRID)?, sizes(BLOCK)?)
        .with_cluster(sizes(CLUSTER)?)
        .with_shared_bytes(size(SHARED_BYTES, 0)?.into()))
}

fn launch_region(m: &mut Machine<'_>) -> Step {
    if m.op().results().len() > 0 {
        return Err(Stop::unsupported("an asynchronous launch"));
    }
    let start = Start::here(m, |m| {
        let (op, position) = (m.op(), m.position()?);
        let triples = [position.block, position.thread(), position.launch.grid, position.launch.block];
        let of_cluster =
            [position.cluster(), position.launch.cluster].into_iter().filter(|_| !op.operand_group(CLUSTER).is_empty());
        let mut arguments =
            triples.into_iter().chain(of_cluster).flatten().map(|number| Value::index(number.into())).collect();
        let mut owned = Vec::new();
        add_attributions(m, op, &mut arguments, &mut owned)?;
        m.thread.owned.extend(owned);
        Flow::enter(op.region(0), arguments)
    });
    m.launch(launch_of(m)?, start)
}
