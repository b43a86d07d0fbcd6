//! Kernels and their launches.

use mliri_ir::{Attr, Op, Type, TypeKind};
use mliri_kit::control::{define_return, define_yield};
use mliri_kit::conversion::convert;
use mliri_kit::memref::descriptor::{flatten, ranked_descriptor};
use mliri_kit::memref::on_grid;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Launch, Start};
use mliri_machine::value::{MemRef, Value, Values};
use mliri_machine::{Flow, OpContext, Owned, Step};

use super::finish;

/// The operand groups of a launch: dependencies, then three sizes each for grid, block and cluster.
const GRID: usize = 1;
const BLOCK: usize = 4;
const CLUSTER: usize = 7;
const SHARED_BYTES: usize = 10;
const ARGUMENTS: usize = 11;

pub(super) fn register(ops: &mut Ops) {
    for name in ["gpu.module", "gpu.module_end", "gpu.binary"] {
        ops.inert(name);
    }
    ops.inert("gpu.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(|cx, function, mut arguments| {
            check_known_sizes(cx, function)?;
            let mut owned = Vec::new();
            add_attributions(cx, function, &mut arguments, &mut owned)?;
            cx.call_plainly(function, arguments, owned)
        });
    define_return(ops, "gpu.return");
    ops.add("gpu.launch", launch_region);
    ops.add("gpu.launch_func", launch_function)
        .partial("kernels that are already compiled to a `gpu.binary`");
    define_yield(ops, "gpu.terminator");
    ops.add("gpu.dynamic_shared_memory", |cx| {
        let base = cx.dynamic_shared_memory()?;
        let size = cx.position()?.launch.shared_bytes as i64;
        Flow::result(MemRef {
            allocated: base,
            base,
            offset: 0,
            sizes: [size][..].into(),
            strides: [1][..].into(),
        })
    });
}

/// The arguments of the op's region after those given are its workgroup memory, and then its
/// private memory.
fn add_attributions(
    cx: &mut OpContext<'_>,
    op: Op<'_>,
    arguments: &mut Values,
    owned: &mut Vec<Owned>,
) -> Result<()> {
    let Some(entry) = op.regions().next().and_then(|body| body.entry()) else {
        return Ok(());
    };
    let attributions = entry.arguments().skip(arguments.len());
    let shared = op
        .attr("workgroup_attributions")
        .and_then(Attr::as_u64)
        .unwrap_or(0);
    for (attribution, number) in attributions.zip(0..) {
        let ty: &Type = attribution.ty();
        let memref = if u64::from(number) < shared {
            on_grid::shared(cx, (op.id(), number), ty, None)?
        } else {
            on_grid::private(cx, ty, owned)?
        };
        arguments.push(memref.into());
    }
    Ok(())
}

fn launch_of(cx: &OpContext<'_>) -> Result<Launch> {
    let size = |group: usize, absent: u64| {
        let size = cx
            .op()
            .operand_group(group)
            .next()
            .map_or(Ok(absent), |index| {
                cx.operand(index)?.to_u64("a size of the launch")
            })?;
        u32::try_from(size).map_err(|_| Stop::limit(format!("a size of {size} in a launch")))
    };
    let sizes = |first| Ok::<_, Stop>([size(first, 1)?, size(first + 1, 1)?, size(first + 2, 1)?]);
    Ok(Launch::new(sizes(GRID)?, sizes(BLOCK)?)
        .with_cluster(sizes(CLUSTER)?)
        .with_shared_bytes(size(SHARED_BYTES, 0)?.into()))
}

fn launch_region(cx: &mut OpContext<'_>) -> Step {
    let start = Start::here(cx, |cx| {
        let op = cx.op();
        let position = cx.position()?;
        let triples = [
            position.block,
            position.thread(),
            position.launch.grid,
            position.launch.block,
        ];
        let of_cluster = [position.cluster(), position.launch.cluster]
            .into_iter()
            .filter(|_| !op.operand_group(CLUSTER).is_empty());
        let mut arguments = triples
            .into_iter()
            .chain(of_cluster)
            .flatten()
            .map(|number| Value::index(number.into()))
            .collect();
        let mut owned = Vec::new();
        add_attributions(cx, op, &mut arguments, &mut owned)?;
        cx.thread.owned.extend(owned);
        Flow::enter(op.region(0), arguments)
    });
    launch(cx, start)
}

fn launch(cx: &mut OpContext<'_>, start: Start) -> Step {
    cx.then(|cx, _| finish(cx, []));
    cx.launch(launch_of(cx)?, start)
}

fn launch_function(cx: &mut OpContext<'_>) -> Step {
    let kernel = cx
        .op()
        .resolve_attr("kernel")
        .ok_or_else(|| Stop::unsupported("a launch of a kernel in a `gpu.binary`"))?;
    let mut arguments = cx.operands(cx.op().operand_group(ARGUMENTS))?;
    if let Some(TypeKind::LlvmFunction { parameters, .. }) = kernel
        .attr("function_type")
        .and_then(Attr::as_type)
        .map(Type::kind)
    {
        arguments = lowered(cx, &arguments, parameters)?;
    }
    launch(cx, Start::function(kernel.id(), arguments))
}

/// A kernel that is lowered before its host takes each memref as one pointer, or as the fields of
/// its descriptor, any other value at its lowered type, and may have a narrower `index`.
fn lowered(cx: &mut OpContext<'_>, arguments: &[Value], parameters: &[Type]) -> Result<Values> {
    let mut scalars = Values::new();
    for (argument, index) in arguments.iter().zip(cx.op().operand_group(ARGUMENTS)) {
        match (argument, parameters.get(scalars.len())) {
            (Value::MemRef(memref), _) if arguments.len() == parameters.len() => {
                scalars.push(memref.base.into())
            }
            (Value::MemRef(memref), _) => scalars.extend(flatten(&ranked_descriptor(memref, 64)?)?),
            (Value::Number(_) | Value::Pointer(_), _) | (_, None) => scalars.push(argument.clone()),
            (_, Some(to)) => {
                let from = cx.operand_type(index);
                let unknown =
                    || Stop::unsupported(format!("passing {from} to a lowered kernel as {to}"));
                scalars.push(convert(cx, argument, from, to)?.ok_or_else(unknown)?);
            }
        }
    }
    if scalars.len() != parameters.len() {
        return Err(Stop::ub(
            Ub::CallMismatch,
            format!(
                "the kernel takes {} arguments, and gets {}",
                parameters.len(),
                scalars.len()
            ),
        ));
    }
    let narrow = |(scalar, ty): (Value, &Type)| match (&scalar, ty.kind()) {
        (Value::Number(number), &TypeKind::Integer { width, .. }) if number.width() == 64 => {
            number.extract(0, width).into()
        }
        _ => scalar,
    };
    Ok(scalars.into_iter().zip(parameters).map(narrow).collect())
}

/// The documentation of `gpu.func` makes a launch with other sizes than its `known_…_size`
/// undefined.
fn check_known_sizes(cx: &OpContext<'_>, function: Op<'_>) -> Result<()> {
    if !cx.is_on_grid() || cx.position()?.index != 0 {
        return Ok(());
    }
    let Launch {
        grid,
        block,
        cluster,
        ..
    } = cx.position()?.launch;
    for (name, sizes) in [
        ("known_grid_size", grid),
        ("known_block_size", block),
        ("known_cluster_size", cluster),
    ] {
        if let Some(known) = function
            .attr(name)
            .and_then(Attr::as_dense_array)
            .filter(|known| *known != sizes.map(i64::from))
        {
            return Err(Stop::ub(
                Ub::Attribute,
                format!("`{name}` is {known:?}, but the launch has {sizes:?}"),
            )
            .at(function.id()));
        }
    }
    Ok(())
}
