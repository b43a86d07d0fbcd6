//! Kernels and their launches.

use mliri_ir::{Attr, Op, OpId, Type, TypeKind, ValueId};
use mliri_kit::control::{define_return, define_yield};
use mliri_kit::conversion::convert;
use mliri_kit::memref::descriptor::{flatten, ranked_descriptor};
use mliri_kit::memref::on_grid;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Launch, Start};
use mliri_machine::value::{MemRef, Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Owned, Step};

use super::{begin, device, finish};
use crate::attributes::amount;
use crate::launch_bounds;
use crate::operands::{optional, optional_unsigned};

pub(super) fn register(ops: &mut Ops) {
    for name in ["gpu.module", "gpu.module_end", "gpu.binary"] {
        ops.inert(name);
    }
    ops.inert("gpu.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(invoke)
        .checks_launch(launch_bounds::check);
    define_return(ops, "gpu.return");
    ops.define("gpu.launch", Sizes::prepare, launch_region)
        .runs_region_on_grid(thread_ids);
    ops.define("gpu.launch_func", LaunchFunc::prepare, LaunchFunc::run)
        .partial("kernels that are already compiled to a `gpu.binary`");
    define_yield(ops, "gpu.terminator");
    ops.def("gpu.terminator").ends_thread();
    ops.add("gpu.dynamic_shared_memory", dynamic_shared_memory)
        .decode(|decoder, op| decoder.once_for_block(op));
}

/// Gives all the shared bytes that the launch has asked for.
fn dynamic_shared_memory(cx: &mut OpContext<'_>) -> Step {
    let base = cx.dynamic_shared_memory()?;
    let size = cx.position()?.launch.shared_bytes as i64;
    Flow::result(MemRef {
        allocated: base,
        base,
        offset: 0,
        sizes: [size][..].into(),
        strides: [1][..].into(),
    })
}

fn invoke<'p>(cx: &mut OpContext<'p>, function: Op<'p>, mut arguments: Values) -> Step {
    let private_memory = add_attributions(cx, function, &mut arguments)?;
    cx.call_plainly(function, arguments, private_memory)
}

/// The arguments of the op's region after those given are its workgroup memory, and then its
/// private memory. This appends both, and returns the private memory for the frame to own.
fn add_attributions(
    cx: &mut OpContext<'_>,
    op: Op<'_>,
    arguments: &mut Values,
) -> Result<Vec<Owned>> {
    let mut private_memory = Vec::new();
    let entry = op.regions().next().and_then(|body| body.entry());
    let Some(entry) = entry.filter(|entry| entry.arguments().len() > arguments.len()) else {
        return Ok(private_memory);
    };
    let shared_count = amount(OpView::new(op, cx.program()), "workgroup_attributions");
    let attributions = entry.arguments().skip(arguments.len());
    for (attribution, number) in attributions.zip(0..) {
        let memref = if let Some(private) = u64::from(number).checked_sub(shared_count) {
            let align = alignment(op, "private_attrib_attrs", private);
            on_grid::private(cx, attribution.ty(), align, &mut private_memory)?
        } else {
            let align = alignment(op, "workgroup_attrib_attrs", number.into());
            on_grid::shared(cx, (op.id(), number), attribution.ty(), align)?
        };
        arguments.push(memref.into());
    }
    Ok(private_memory)
}

/// The `llvm.align` of one attribution, which the lowering gives its memory.
fn alignment(op: Op<'_>, dictionaries: &str, index: u64) -> Option<u64> {
    let attributes = op.attr(dictionaries)?.as_array()?.get(index as usize)?;
    attributes.get("llvm.align")?.as_u64()
}

/// The operands that give the sizes of a launch, along x, y and z.
struct Sizes {
    grid: [Option<Operand>; 3],
    block: [Option<Operand>; 3],
    cluster: [Option<Operand>; 3],
    shared_bytes: Option<Operand>,
}

impl Sizes {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let triple = |[x, y, z]: [&str; 3]| -> Result<_> {
            Ok([op.optional(x)?, op.optional(y)?, op.optional(z)?])
        };
        Ok(Self {
            grid: triple(["gx", "gy", "gz"])?,
            block: triple(["bx", "by", "bz"])?,
            cluster: triple(["cx", "cy", "cz"])?,
            shared_bytes: op.optional("shared")?,
        })
    }

    fn has_clusters(&self) -> bool {
        matches!(self.cluster, [Some(_), ..])
    }

    fn read(&self, cx: &OpContext<'_>) -> Result<Launch> {
        let size = |operand, default: u64| {
            let size = optional_unsigned(cx, operand, "a size of the launch")?.unwrap_or(default);
            u32::try_from(size).map_err(|_| Stop::limit(format!("a size of {size} in a launch")))
        };
        let triple = |[x, y, z]: [Option<Operand>; 3]| -> Result<_> {
            Ok([size(x, 1)?, size(y, 1)?, size(z, 1)?])
        };
        Ok(Launch::new(triple(self.grid)?, triple(self.block)?)
            .with_cluster(triple(self.cluster)?)
            .with_shared_bytes(size(self.shared_bytes, 0)?.into()))
    }
}

/// Runs `start` on each thread of a grid, and waits for them all.
fn run_kernel(cx: &mut OpContext<'_>, launch: Launch, start: Start) -> Step {
    // MLIR's own tests launch a kernel with no tokens after copies that nothing has waited for.
    if !device::has_token(cx.op()) {
        cx.await_all_queued();
    }
    begin(cx)?;
    cx.then(|cx, _| finish(cx, []));
    cx.launch(launch, start)
}

/// As [`run_kernel`], on a stream of the runtime.
fn run_on_stream(cx: &mut OpContext<'_>, stream: Pointer, launch: Launch, start: Start) -> Step {
    let after = device::stream(cx, stream).clone();
    device::begin(cx, &after, !stream.is_null());
    cx.then(move |cx, _| {
        *device::stream(cx, stream) = device::end(cx)?;
        Flow::done()
    });
    cx.launch(launch, start)
}

/// `gpu.launch`: each thread runs the region, whose arguments are its coordinates, the sizes of the
/// launch and its memory.
fn launch_region(sizes: &Sizes, cx: &mut OpContext<'_>) -> Step {
    let has_clusters = sizes.has_clusters();
    let start = Start::here(cx, move |cx| {
        let op = cx.op();
        let position = cx.position()?;
        let launch = &position.launch;
        let indices = |triple: [u32; 3]| triple.map(|number| Value::index(number.into()));
        let of_grid = [position.block, position.thread(), launch.grid, launch.block];
        let mut arguments: Values = of_grid.into_iter().flat_map(indices).collect();
        if has_clusters {
            arguments.extend(indices(position.cluster()));
            arguments.extend(indices(launch.cluster));
        }
        let private_memory = add_attributions(cx, op, &mut arguments)?;
        cx.adopt(private_memory);
        Flow::enter(op.region(0), arguments)
    });
    run_kernel(cx, sizes.read(cx)?, start)
}

/// The ids of a thread follow those of its block.
fn thread_ids(launch: Op<'_>) -> [ValueId; 3] {
    let entry = launch.region(0).entry().expect("a thread has entered it");
    [3, 4, 5].map(|position| entry.argument_ids()[position])
}

/// `gpu.launch_func`: each thread calls the kernel.
struct LaunchFunc {
    sizes: Sizes,
    kernel: OpId,
    arguments: Operands,
    stream: Option<Operand>,
    /// The kernel's parameters, if it is an `llvm.func`.
    lowered_parameters: Option<Vec<Type>>,
}

impl LaunchFunc {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let Some(kernel) = op.resolve_attr("kernel") else {
            return Err(Stop::unsupported("a launch of a kernel in a `gpu.binary`"));
        };
        let function_type = kernel.attr("function_type").and_then(Attr::as_type);
        let lowered_parameters = match function_type.map(Type::kind) {
            Some(TypeKind::LlvmFunction { parameters, .. }) => Some(parameters.to_vec()),
            _ => None,
        };
        Ok(Self {
            sizes: Sizes::prepare(op)?,
            kernel: kernel.id(),
            arguments: op.variadic("arguments")?,
            stream: op.optional("stream")?,
            lowered_parameters,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let arguments = match &self.lowered_parameters {
            Some(parameters) => lowered(cx, self.arguments, parameters)?,
            None => cx.read_each(self.arguments)?,
        };
        let kernel = cx.program().module().op(self.kernel);
        let launch = launch_bounds::with_stated_cluster(kernel, self.sizes.read(cx)?);
        let start = Start::function(self.kernel, arguments);
        match optional(cx, self.stream)? {
            Some(Value::Pointer(stream)) if !device::has_token(cx.op()) => {
                run_on_stream(cx, stream, launch, start)
            }
            _ => run_kernel(cx, launch, start),
        }
    }
}

/// A kernel that is lowered before its host takes each memref as one pointer, or as the fields of
/// its descriptor, any other value at its lowered type, and may have a narrower `index`.
fn lowered(cx: &mut OpContext<'_>, operands: Operands, parameters: &[Type]) -> Result<Values> {
    let has_bare_pointers = operands.len() == parameters.len();
    let mut scalars = Values::new();
    for operand in operands.iter() {
        let argument = cx.read(operand)?;
        match (&argument, parameters.get(scalars.len())) {
            (Value::MemRef(memref), _) if has_bare_pointers => scalars.push(memref.base.into()),
            (Value::MemRef(memref), _) => scalars.extend(flatten(&ranked_descriptor(memref, 64)?)?),
            (Value::Number(_) | Value::Pointer(_), _) | (_, None) => scalars.push(argument),
            (_, Some(to)) => {
                let from = cx.type_of(operand);
                let unknown =
                    || Stop::unsupported(format!("passing {from} to a lowered kernel as {to}"));
                scalars.push(convert(cx, &argument, from, to)?.ok_or_else(unknown)?);
            }
        }
    }
    if scalars.len() != parameters.len() {
        let message = format!(
            "the kernel takes {} arguments, and gets {}",
            parameters.len(),
            scalars.len()
        );
        return Err(Stop::ub(Ub::CallMismatch, message));
    }
    for (scalar, ty) in scalars.iter_mut().zip(parameters) {
        if let (Value::Number(number), &TypeKind::Integer { width, .. }) = (&mut *scalar, ty.kind())
            && number.width() == 64
        {
            *number = number.extract(0, width);
        }
    }
    Ok(scalars)
}
