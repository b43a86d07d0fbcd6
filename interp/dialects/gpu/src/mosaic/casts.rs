//! The uses of `builtin.unrealized_conversion_cast` to which Mosaic gives a meaning. They join the
//! dialect's vectors and memrefs to the registers and tiles of thread-level code, in a custom
//! primitive and throughout a lowered kernel.

use mliri_ir::{Op, Type, TypeKind};
use mliri_kit::shape::declared_shape;
use mliri_machine::memory::layout_of;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Shape, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::layout::Layout;
use super::parameters;
use super::reference::{Reference, Transforms, is_in_cluster};
use super::slices::starting_at;
use super::warpgroup::{THREADS, gathered};
use crate::hardware::tensor_map::ALIGNMENT;

enum Cast {
    /// The stream, as a token.
    Stream,
    /// Bytes that the kernel takes by value, as their address.
    Parameter,
    /// Shared memory as another type, with the transforms of the source and of the result.
    Memory(Transforms, Transforms),
    /// A vector of registers whose value nothing uses: the lowering leaves many.
    Unused,
    FromScalar(Shape),
    ToScalar,
    FromRegisters(Layout, Shape),
    ToRegisters(Layout),
}

/// Runs the cast, if it is one of Mosaic's.
pub(crate) fn run(cx: &mut OpContext<'_>) -> Option<Step> {
    cx.cached(|op| classify(cx, op))
        .map(Option::as_ref)
        .transpose()
        .map(|cast| convert(cx, cast?))
}

fn classify(cx: &OpContext<'_>, op: Op<'_>) -> Result<Option<Cast>> {
    let Some((from, to)) = op
        .operands()
        .next()
        .zip(op.results().next())
        .map(|(from, to)| (from.ty(), to.ty()))
    else {
        return Ok(None);
    };
    if op
        .attr("layout")
        .and_then(|layout| layout.as_dialect())
        .is_some_and(|item| item.name.starts_with("mosaic_gpu."))
    {
        let unknown =
            || Stop::unsupported(format!("a conversion from {from} to {to} in this layout"));
        return of_registers(cx, op).map(Some).ok_or_else(unknown);
    }
    if (op.operands().len(), op.results().len()) != (1, 1) {
        return Ok(None);
    }
    let holds_barriers = |ty: &Type| {
        ty.element()
            .is_some_and(|element| element.is_dialect("mosaic_gpu.barrier"))
    };
    Ok(match (from.kind(), to.kind()) {
        (TypeKind::Pointer { .. }, _) if to.is_dialect("gpu.async.token") => Some(Cast::Stream),
        (TypeKind::Array { element, .. }, TypeKind::Pointer { .. })
            if *element == Type::integer(8) =>
        {
            Some(Cast::Parameter)
        }
        (TypeKind::MemRef { .. }, TypeKind::MemRef { .. }) => {
            match (op.attr("transforms"), tile_between(from, to)) {
                (Some(list), _) => Some(Cast::Memory(Transforms::NONE, Transforms::read(list)?)),
                _ if holds_barriers(from) || holds_barriers(to) => {
                    Some(Cast::Memory(Transforms::NONE, Transforms::NONE))
                }
                (_, tile) => tile.map(|tile| {
                    Cast::Memory(
                        Transforms {
                            tile,
                            ..Transforms::NONE
                        },
                        Transforms::NONE,
                    )
                }),
            }
        }
        _ => None,
    })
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

fn of_registers(cx: &OpContext<'_>, op: Op<'_>) -> Option<Cast> {
    let shape = |ty: &Type| static_shape(ty, cx.layout()).unwrap_or_default();
    let len = |ty: &Type| {
        shape(ty)
            .iter()
            .fold(1, |count: usize, &extent| count.saturating_mul(extent))
    };
    let is_vector = |ty: &Type| matches!(ty.kind(), TypeKind::Vector { .. });
    let from = op.operand(0).ty();
    let to = op.result(0).ty();
    let joins = op.results().len() == 1 && is_vector(to) && (len(to) >= len(from));
    let (whole, registers): (_, Vec<_>) = match joins {
        true => (to, op.operands().map(|value| value.ty()).collect()),
        false => (from, op.results().map(|value| value.ty()).collect()),
    };
    let is_uniform = registers
        .iter()
        .all(|ty| *ty == registers[0] && ty.lane() == whole.lane());
    if !is_uniform
        || !is_vector(whole)
        || declared_shape(registers[0]).is_some()
        || !joins && op.operands().len() > 1
    {
        return None;
    }
    let attr = op.attr("layout")?;
    if parameters(attr, "WGSplatFragLayout").is_some() {
        let cast = if joins {
            Cast::FromScalar(shape(whole))
        } else {
            Cast::ToScalar
        };
        return (registers.len() == 1 && !is_vector(registers[0])).then_some(cast);
    }
    let result = op.result(0).id();
    if joins
        && !op
            .module()
            .ops()
            .any(|user| user.operand_ids().contains(&result))
    {
        return Some(Cast::Unused);
    }
    let layout = Layout::read(attr, &shape(whole))?;
    let fits = is_vector(registers[0])
        && layout.share() == registers.len().saturating_mul(len(registers[0]));
    fits.then(|| {
        if joins {
            Cast::FromRegisters(layout, shape(whole))
        } else {
            Cast::ToRegisters(layout)
        }
    })
}

fn convert(cx: &mut OpContext<'_>, cast: &Cast) -> Step {
    let value = cx.operand(0)?;
    let from = cx.operand_type(0);
    let to = cx.result_type(0);
    match cast {
        Cast::Stream => Flow::result(Value::from_opaque(())),
        Cast::Parameter => {
            let copy = cx.allocate_on_stack(layout_of(from, cx.layout())?.size, ALIGNMENT, 0)?;
            cx.store(copy, &value, from, None)?;
            copy.allocation()
                .into_iter()
                .for_each(|id| cx.memory.make_constant(id));
            Flow::result(copy)
        }
        Cast::Memory(given, wanted) => {
            let source = Reference::new(value.memref()?.clone(), from, given.clone())?;
            Flow::result(starting_at(
                cx,
                source.byte_at(source.place(source.memref.offset)),
                to,
                wanted.clone(),
            )?)
        }
        Cast::Unused => Flow::result(Value::filled(to, Fill::Undef, cx.layout())?),
        Cast::FromScalar(shape) => Flow::result(Tensor::splat(shape, value)),
        Cast::ToScalar => Flow::result(value.tensor()?.get(0)),
        Cast::FromRegisters(..) => {
            let registers = cx.take_all()?;
            gathered(cx, registers, join, |_, whole| Flow::result(whole.clone()))
        }
        Cast::ToRegisters(layout) => {
            let thread = (cx.position()?.index % THREADS) as usize;
            let count = cx.op().results().len();
            let shape = static_shape(to, cx.layout()).unwrap_or_default();
            let run = layout.share() / count;
            let mut registers: Values = smallvec![];
            for register in 0..count {
                registers.push(
                    value
                        .tensor()?
                        .gather(&shape, |lane| {
                            layout.position(thread, register * run + lane)
                        })?
                        .into(),
                );
            }
            Ok(Flow::Next(registers))
        }
    }
}

/// The vector that the registers of all threads make.
fn join(cx: &mut OpContext<'_>, threads: &[&Values]) -> Result<Value> {
    let Some(Cast::FromRegisters(layout, shape)) = cx.cached(|op| classify(cx, op))? else {
        return Err(Stop::invalid("this cast joins no registers"));
    };
    let mut whole = Tensor::splat(
        shape,
        Value::filled(cx.result_type(0).lane(), Fill::Undef, cx.layout())?,
    );
    for (thread, registers) in threads.iter().enumerate() {
        let registers: Vec<_> = registers.iter().map(Value::tensor).collect::<Result<_>>()?;
        for (entry, element) in registers.into_iter().flat_map(Tensor::iter).enumerate() {
            whole.set(layout.position(thread, entry), element)?;
        }
    }
    Ok(whole.into())
}
