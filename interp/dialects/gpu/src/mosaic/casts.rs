//! The uses of `builtin.unrealized_conversion_cast` to which Mosaic gives a meaning. They join the
//! dialect's vectors and memrefs to the registers and tiles of thread-level code, in a custom
//! primitive and throughout a lowered kernel.

use mliri_ir::{Type, TypeKind};
use mliri_kit::shape::{row_major_strides, sizes_of};
use mliri_machine::memory::layout_of;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, MemRef, Pointer, Shape, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};

use super::blackwell::extents_of;
use super::layout::Layout;
use super::parameters;
use super::reference::{Reference, Transforms, is_in_cluster};
use super::slices::starting_at;
use super::tensor_memory::is_in_tensor_memory;
use super::warpgroup::{Barriers, THREADS, gathered, require_warpgroup, share};
use crate::hardware::tensor_map::ALIGNMENT;
use crate::operands::token;

enum Cast {
    /// The stream, as a token.
    Stream,
    /// Bytes that the kernel takes by value, as their address.
    Parameter,
    /// Shared memory as another type, with the transforms of the source and of the result.
    Memory {
        source: Transforms,
        result: Transforms,
    },
    /// An address in tensor memory, as a memref that starts there.
    TensorMemory,
    /// A vector of registers whose value nothing uses: the lowering leaves many.
    Unused,
    FromScalar(Shape),
    ToScalar,
    /// The registers of all threads make a vector of this shape.
    FromRegisters(Layout, Shape),
    /// Each thread takes its registers, which have this shape, from the whole vector.
    ToRegisters(Layout, Shape),
}

struct Plan {
    /// The first operand.
    source: Operand,
    cast: Cast,
}

/// Runs the cast, if it is one of Mosaic's.
pub(crate) fn run(cx: &mut OpContext<'_>) -> Option<Step> {
    match cx.prepared(Plan::prepare) {
        Ok(plan) => Some(plan.as_ref()?.run(cx)),
        Err(stop) => Some(Err(stop)),
    }
}

/// What a cast whose first operand and first result have these types means to Mosaic.
fn classify(op: OpView<'_>, from: &Type, to: &Type) -> Result<Option<Cast>> {
    if *from == Type::integer(32) && is_in_tensor_memory(to) {
        return Ok(Some(Cast::TensorMemory));
    }
    let layout = op.attr("layout").and_then(|layout| layout.as_dialect());
    if layout.is_some_and(|item| item.name.starts_with("mosaic_gpu.")) {
        let unknown =
            || Stop::unsupported(format!("a conversion from {from} to {to} in this layout"));
        let cast = of_registers(op, from, to).ok_or_else(unknown)?;
        if let Cast::FromRegisters(..) = cast {
            require_warpgroup(op)?;
        }
        return Ok(Some(cast));
    }
    if op.operands().len() != 1 || op.results().len() != 1 {
        return Ok(None);
    }
    Ok(match (from.kind(), to.kind()) {
        (TypeKind::Pointer { .. }, _) if to.is_dialect("gpu.async.token") => Some(Cast::Stream),
        (TypeKind::Array { element, .. }, TypeKind::Pointer { .. })
            if *element == Type::integer(8) =>
        {
            Some(Cast::Parameter)
        }
        (TypeKind::MemRef { .. }, TypeKind::MemRef { .. }) => of_memrefs(op, from, to)?,
        _ => None,
    })
}

fn of_memrefs(op: OpView<'_>, from: &Type, to: &Type) -> Result<Option<Cast>> {
    let holds_barriers = |ty: &Type| {
        ty.element()
            .is_some_and(|element| element.is_dialect("mosaic_gpu.barrier"))
    };
    let mut source = Transforms::NONE;
    let mut result = Transforms::NONE;
    if let Some(list) = op.attr("transforms") {
        result = Transforms::read(list)?;
    } else if !holds_barriers(from) && !holds_barriers(to) {
        let Some(tile) = tile_between(from, to) else {
            return Ok(None);
        };
        source.tile = tile;
    }
    Ok(Some(Cast::Memory { source, result }))
}

/// The tile, if the second type is the first with its last dimensions tiled.
fn tile_between(logical: &Type, tiled: &Type) -> Option<Vec<i64>> {
    let whole = logical.static_shape()?;
    let parts = tiled.static_shape()?;
    let (counts, tile) = parts
        .split_at_checked(whole.len())
        .filter(|(_, tile)| !tile.is_empty())?;
    let extents = std::iter::repeat_n(&1, whole.len().checked_sub(tile.len())?).chain(tile);
    let is_tiling = counts
        .iter()
        .zip(extents)
        .map(|(count, extent)| count.saturating_mul(*extent))
        .eq(whole);
    let is_mosaic = is_in_cluster(logical) && logical.element() == tiled.element();
    (is_tiling && is_mosaic).then(|| tile.iter().map(|&extent| extent as i64).collect())
}

/// A cast between a whole vector and one thread's registers, in the op's `layout`.
fn of_registers(op: OpView<'_>, from: &Type, to: &Type) -> Option<Cast> {
    let shape = |ty: &Type| static_shape(ty, op.layout()).unwrap_or_default();
    let len = |ty: &Type| shape(ty).into_iter().fold(1, usize::saturating_mul);
    let is_vector = |ty: &Type| matches!(ty.kind(), TypeKind::Vector { .. });
    let joins = op.results().len() == 1 && is_vector(to) && len(to) >= len(from);
    let (whole, register) = if joins { (to, from) } else { (from, to) };
    let registers: Vec<_> = if joins {
        op.operands().collect()
    } else {
        op.results().collect()
    };
    let is_well_formed = is_vector(whole)
        && (joins || op.operands().len() == 1)
        && registers.iter().all(|other| other.ty() == register)
        && register.lane() == whole.lane()
        && register.ranked_shape().is_none();
    if !is_well_formed {
        return None;
    }
    let layout = op.attr("layout")?;
    if parameters(layout, "WGSplatFragLayout").is_some() {
        let cast = if joins {
            Cast::FromScalar(shape(whole))
        } else {
            Cast::ToScalar
        };
        return (registers.len() == 1 && !is_vector(register)).then_some(cast);
    }
    let result = op.result(0).id();
    let is_used = || {
        op.module()
            .ops()
            .any(|user| user.operand_ids().contains(&result))
    };
    if joins && !is_used() {
        return Some(Cast::Unused);
    }
    let layout = Layout::read(layout, &shape(whole))?;
    if !is_vector(register) || layout.share() != registers.len().saturating_mul(len(register)) {
        return None;
    }
    Some(if joins {
        Cast::FromRegisters(layout, shape(whole))
    } else {
        Cast::ToRegisters(layout, shape(register))
    })
}

impl Plan {
    fn prepare(op: OpView<'_>) -> Result<Option<Self>> {
        let (Some(source), Some(result)) = (op.all_operands().iter().next(), op.results().next())
        else {
            return Ok(None);
        };
        let cast = classify(op, op.type_of(source), result.ty())?;
        Ok(cast.map(|cast| Self { source, cast }))
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.source)?;
        let from = cx.type_of(self.source);
        let to = cx.result_type(0);
        match &self.cast {
            Cast::Stream => Flow::result(token()),
            Cast::Parameter => constant_copy(cx, &value, from),
            Cast::Memory { source, result } => {
                let source = Reference::new(value.memref()?.clone(), from, source.clone())?;
                Flow::result(starting_at(cx, source.start(), to, result.clone())?)
            }
            Cast::TensorMemory => {
                let address = Pointer::NULL.offset(value.to_i64("the address in tensor memory")?);
                let sizes = sizes_of(&extents_of(to));
                Flow::result(MemRef {
                    allocated: address,
                    base: address,
                    offset: 0,
                    strides: row_major_strides(&sizes),
                    sizes,
                })
            }
            Cast::Unused => Flow::result(Value::filled(to, Fill::Undef, cx.layout())?),
            Cast::FromScalar(shape) => Flow::result(Tensor::splat(shape, value)),
            Cast::ToScalar => Flow::result(value.tensor()?.get(0)),
            Cast::FromRegisters(..) => {
                let registers = cx.consume_all()?;
                gathered(cx, Barriers::None, registers, join, share)
            }
            Cast::ToRegisters(layout, shape) => split(cx, value.tensor()?, layout, shape),
        }
    }
}

/// Gives the address of a copy of the value, which must not be written.
fn constant_copy(cx: &mut OpContext<'_>, value: &Value, ty: &Type) -> Step {
    let size = layout_of(ty, cx.layout())?.size;
    let copy = cx.allocate_on_stack(size, ALIGNMENT, 0)?;
    cx.store(copy, value, ty, None)?;
    if let Some(allocation) = copy.allocation() {
        cx.memory.make_constant(allocation);
    }
    Flow::result(copy)
}

/// Gives the running thread's registers of the vector.
fn split(cx: &OpContext<'_>, whole: &Tensor, layout: &Layout, register_shape: &[usize]) -> Step {
    let thread = (cx.position()?.index % THREADS) as usize;
    let register_count = cx.op().results().len();
    let per_register = layout.share() / register_count;
    let mut registers = Values::new();
    for register in 0..register_count {
        let position = |lane| layout.position(thread, register * per_register + lane);
        registers.push(whole.gather(register_shape, position)?.into());
    }
    Ok(Flow::Next(registers))
}

/// The vector that the registers of all threads make.
fn join(cx: &mut OpContext<'_>, threads: &[&Values]) -> Result<Value> {
    let Some(Plan {
        cast: Cast::FromRegisters(layout, shape),
        ..
    }) = cx.plan()?
    else {
        return Err(Stop::invalid("this cast joins no registers"));
    };
    let undef = Value::filled(cx.result_type(0).lane(), Fill::Undef, cx.layout())?;
    let mut whole = Tensor::splat(shape, undef);
    for (thread, registers) in threads.iter().enumerate() {
        let registers: Vec<_> = registers.iter().map(Value::tensor).collect::<Result<_>>()?;
        for (entry, element) in registers.into_iter().flat_map(Tensor::iter).enumerate() {
            whole.set(layout.position(thread, entry), element)?;
        }
    }
    Ok(whole.into())
}
