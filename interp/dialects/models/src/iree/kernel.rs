//! One dispatch as a kernel: `mliri.dispatch` stands in for IREE's runtime, and the ops of
//! `hal.interface` ask it for the bindings, the constants and the workgroup.

use std::collections::BTreeMap;

use mliri_ir::{Attr, OpId, Type};
use mliri_kit::control::referenced;
use mliri_kit::lanewise::lane_width;
use mliri_kit::memref::layout::{Strides, lay_out};
use mliri_kit::memref::view::{View, element_size};
use mliri_kit::parallel::{Axis, Iterations, Order, Workers};
use mliri_kit::shape::{dynamic_sizes, sizes_of};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::abi::Arguments;
use super::buffers::buffer_type;

/// What IREE's runtime guarantees of a binding.
const BINDING_ALIGNMENT: u64 = 64;
/// The runtime counts the bindings of a dispatch in one byte.
const MAX_BINDINGS: usize = 255;

pub(super) fn register(ops: &mut Ops) {
    ops.define("mliri.dispatch", Launch::prepare, Launch::run);
    ops.define(
        "hal.interface.binding.subspan",
        Subspan::prepare,
        Subspan::run,
    );
    ops.add("hal.interface.constant.load", |cx| {
        let ordinal = index_attribute(cx.view(), "ordinal")?;
        let constant = Kernel::running(cx)?.constants.get(ordinal);
        let &constant = constant.ok_or_else(|| lacking("constant", ordinal))?;
        Flow::result(Value::int(lane_width(cx.result_type(0))?, constant.into()))
    });
    ops.add("hal.interface.workgroup.id", |cx| {
        coordinate(cx, Kernel::running(cx)?.workgroup, 1)
    });
    ops.add("hal.interface.workgroup.count", |cx| {
        coordinate(cx, Kernel::running(cx)?.workgroups, 0)
    });
    ops.inert("iree_codegen.workgroup_count_hint");
}

/// The dispatch that is running.
#[derive(Clone, Default)]
pub(super) struct Kernel {
    /// The memory of each binding, and its size.
    pub bindings: BTreeMap<usize, (Pointer, u64)>,
    pub constants: Vec<u32>,
    pub workgroups: [u32; 3],
    pub workgroup: [u32; 3],
}

impl Kernel {
    fn running<'c>(cx: &'c OpContext<'_>) -> Result<&'c Self> {
        let kernel = cx.known_state::<Option<Self>>().and_then(Option::as_ref);
        kernel.ok_or_else(|| {
            Stop::unsupported("the interface of a dispatch outside `mliri.dispatch`")
        })
    }
}

fn index_attribute(op: OpView<'_>, name: &str) -> Result<usize> {
    Ok(op.required(name)?.as_u64().unwrap_or(u64::MAX) as usize)
}

fn lacking(what: &str, number: usize) -> Stop {
    let message = format!("the dispatch has no {what} {number}");
    Stop::ub(Ub::OutOfBounds, message)
}

/// One of three numbers, which must be at least `margin` short of the op's `upper_bound`.
fn coordinate(cx: &OpContext<'_>, coordinates: [u32; 3], margin: u64) -> Step {
    let dimension = index_attribute(cx.view(), "dimension")?;
    let &value = coordinates
        .get(dimension)
        .ok_or_else(|| lacking("dimension", dimension))?;
    if let Some(bound) = cx.op().attr("upper_bound").and_then(Attr::as_u64)
        && u64::from(value) + margin > bound
    {
        let message = format!("{value} breaks the upper bound {bound}");
        return Err(Stop::ub(Ub::Precondition, message));
    }
    Flow::result(Value::index(value.into()))
}

/// A memref that starts so many bytes into a binding. If its type has an offset, that counts from
/// the start of the binding.
fn within(
    cx: &OpContext<'_>,
    binding: Pointer,
    bytes: i64,
    ty: &Type,
    sizes: &[i64],
) -> Result<Value> {
    let mut memref = lay_out(ty, sizes, &[])?;
    let size = element_size(ty, cx.layout())?.max(1) as i64;
    if Strides::of(ty).is_some_and(|strides| strides.offset.is_none()) {
        memref.offset = bytes / size;
    }
    let memref = MemRef {
        allocated: binding,
        base: binding.offset(bytes.wrapping_sub(memref.offset.wrapping_mul(size))),
        ..memref
    };
    Ok(memref.into())
}

struct Subspan {
    binding: usize,
    offset: Option<Operand>,
    dims: Operands,
    /// The memref or tensor type that has its sizes.
    shaped: Type,
    memref: Type,
}

impl Subspan {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let ty = op.result_type()?;
        let (shaped, memref) = match ty.as_dispatch_tensor() {
            Some((_, tensor)) => (tensor.clone(), buffer_type(&tensor)),
            None if ty.element().is_some() => (ty.clone(), ty.clone()),
            None => return Err(Stop::unsupported(format!("a binding of type {ty}"))),
        };
        Ok(Self {
            binding: index_attribute(op, "binding")?,
            offset: op.optional("byte_offset")?,
            dims: op.variadic("result_dims")?,
            shaped,
            memref,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let binding = Kernel::running(cx)?.bindings.get(&self.binding);
        let &(binding, _) = binding.ok_or_else(|| lacking("binding", self.binding))?;
        let offset = match self.offset {
            Some(offset) => cx.read(offset)?.to_i64("the offset")?,
            None => 0,
        };
        let sizes = dynamic_sizes(cx, &self.shaped, self.dims)?;
        Flow::result(within(cx, binding, offset, &self.memref, &sizes)?)
    }
}

/// Puts each tensor at its offset in its binding, calls the function once for each workgroup, and
/// gives what then lies where the `outs` were put. A binding that has none of those is read-only.
struct Launch {
    function: OpId,
    /// Whether the function has been lowered to the runtime's calling convention.
    takes_state: bool,
    tensors: Vec<Place>,
    constants: Vec<u32>,
    workgroups: [u32; 3],
}

struct Place {
    operand: Operand,
    is_output: bool,
    binding: usize,
    offset: i64,
}

impl Launch {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let function = referenced(*op, "callee")?;
        let takes_state = match Signature::of(function).map(|it| it.parameters.len()) {
            Some(0) => false,
            Some(3) if function.name() == "llvm.func" => true,
            _ => return Err(Stop::invalid("the function is no dispatch")),
        };
        let list = |name| {
            op.attr(name)
                .and_then(Attr::as_dense_array)
                .unwrap_or_default()
        };
        let inputs = op.variadic("inputs")?.len();
        let place = |operand: Operand| Place {
            operand,
            is_output: operand.position() >= inputs,
            binding: list("bindings")[operand.position()] as usize,
            offset: list("offsets")[operand.position()],
        };
        let tensors: Vec<_> = op.all_operands().iter().map(place).collect();
        let is_count = |&count: &i64| u32::try_from(count).is_ok();
        let is_placed = |place: &Place| place.binding < MAX_BINDINGS && place.offset >= 0;
        if !list("workgroups").iter().all(is_count) || !tensors.iter().all(is_placed) {
            return Err(Stop::invalid(
                "a binding, an offset or a count is out of range",
            ));
        }
        Ok(Self {
            function: function.id(),
            takes_state,
            tensors,
            constants: list("constants").iter().map(|&bits| bits as u32).collect(),
            workgroups: [0, 1, 2].map(|dimension| list("workgroups")[dimension] as u32),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let kernel = Kernel {
            bindings: self.allocate_bindings(cx)?,
            constants: self.constants.clone(),
            workgroups: self.workgroups,
            workgroup: [0; 3],
        };
        let outputs = self.fill_bindings(cx, &kernel)?;
        let arguments = self.takes_state.then(|| Arguments::new(cx, &kernel));
        let axes = self.workgroups.map(|count| Axis::new(0, count.into(), 1));
        let axes = axes.into_iter().collect::<Result<_>>()?;
        let grid = Grid {
            function: self.function,
            arguments: arguments.transpose()?,
            kernel,
            outputs,
            workgroups: Iterations::start(cx, axes, Order::Irrelevant, Workers::Workgroups)?,
        };
        grid.run_next_workgroup(cx)
    }

    /// Each binding ends with its last tensor.
    fn allocate_bindings(&self, cx: &mut OpContext<'_>) -> Result<BTreeMap<usize, (Pointer, u64)>> {
        let mut sizes = BTreeMap::<usize, u64>::new();
        for place in &self.tensors {
            let element = element_size(&buffer_type(cx.type_of(place.operand)), cx.layout())?;
            let bytes = element.saturating_mul(cx.read(place.operand)?.tensor()?.len() as u64);
            let size = sizes.entry(place.binding).or_default();
            *size = bytes.saturating_add(place.offset as u64).max(*size);
        }
        let allocate = |(binding, size)| {
            let request = Request::new(Kind::Heap, size, BINDING_ALIGNMENT);
            Ok((binding, (cx.memory.allocate(request)?, size)))
        };
        sizes.into_iter().map(allocate).collect()
    }

    /// Gives where the outputs lie.
    fn fill_bindings(&self, cx: &mut OpContext<'_>, kernel: &Kernel) -> Result<Vec<View>> {
        let mut outputs = Vec::new();
        for place in &self.tensors {
            let tensor = cx.read(place.operand)?;
            let tensor = tensor.tensor()?;
            let ty = buffer_type(cx.type_of(place.operand));
            let (binding, _) = kernel.bindings[&place.binding];
            let memref = within(cx, binding, place.offset, &ty, &sizes_of(tensor.shape()))?;
            let view = View::new(&memref, &ty, cx.layout())?;
            view.write(cx, tensor)?;
            outputs.extend(place.is_output.then_some(view));
        }
        for (&binding, (memory, _)) in &kernel.bindings {
            let is_written = |place: &Place| place.is_output && place.binding == binding;
            if let Some(allocation) = memory.allocation()
                && !self.tensors.iter().any(is_written)
            {
                cx.memory.make_constant(allocation);
            }
        }
        Ok(outputs)
    }
}

/// The workgroups that are left. They run one after another, and must not race.
#[derive(Clone)]
struct Grid {
    function: OpId,
    arguments: Option<Arguments>,
    kernel: Kernel,
    outputs: Vec<View>,
    workgroups: Iterations,
}

impl Grid {
    fn run_next_workgroup(mut self, cx: &mut OpContext<'_>) -> Step {
        let Some(ids) = self.workgroups.next(cx)? else {
            return self.finish(cx);
        };
        for (coordinate, id) in self.kernel.workgroup.iter_mut().zip(&ids) {
            *coordinate = id.to_i64("the id of a workgroup")? as u32;
        }
        *cx.state() = Some(self.kernel.clone());
        let function = cx.program().module().op(self.function);
        let arguments = match &self.arguments {
            Some(arguments) => arguments.for_workgroup(cx, self.kernel.workgroup)?,
            None => Values::new(),
        };
        cx.then(move |cx, status| {
            if let Some(status) = status.first()
                && status.to_bool("the status of the workgroup")?
            {
                return Err(Stop::trap("a workgroup has failed"));
            }
            self.run_next_workgroup(cx)
        });
        cx.call(function, arguments)
    }

    fn finish(self, cx: &mut OpContext<'_>) -> Step {
        *cx.state::<Option<Kernel>>() = None;
        let results = self.outputs.iter().map(|view| Ok(view.read(cx)?.into()));
        let results = results.collect::<Result<_>>()?;
        let bindings = self.kernel.bindings.values();
        for allocation in bindings.filter_map(|(memory, _)| memory.allocation()) {
            cx.memory.release(allocation);
        }
        Ok(Flow::Next(results))
    }
}
