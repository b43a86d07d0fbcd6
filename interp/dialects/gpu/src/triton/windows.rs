//! Block pointers and tensor descriptors: a block that moves over a strided tensor in memory.

use mliri_ir::{Attr, Op, Type};
use mliri_kit::lanewise::lane_width;
use mliri_kit::shape::{Indices, index_operands, strided_position};
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Number, float};

use super::access::Places;
use super::atomics::reduce_into;
use super::pointers::size_of_element;
use super::{extents, positions, result_shape};
use crate::hardware::copies::PIECE;
use crate::hardware::tensor_map::{MAX_RANK, TensorMap};
use crate::hardware::tma;
use crate::operands::setting;

/// What TMA needs of a base and a stride, in bytes.
const TMA_ALIGNMENT: i64 = PIECE as i64;
/// `PaddingOption`.
const PAD_NAN: i64 = 2;

pub(super) fn register(ops: &mut Ops) {
    ops.add("tt.make_tensor_ptr", |cx| {
        let (window, offsets) = Window::of_lists(cx, 3)?;
        Flow::result(Value::from_opaque(BlockPointer { window, offsets }))
    });
    ops.add("tt.advance", |cx| {
        let mut block = handle::<BlockPointer>(&cx.operand(0)?, "the block pointer")?;
        let steps = index_operands(cx, 1..cx.op().operand_ids().len(), "the offset")?;
        block
            .offsets
            .iter_mut()
            .zip(steps)
            .for_each(|(offset, step)| *offset = offset.wrapping_add(step));
        Flow::result(Value::from_opaque(block))
    });
    ops.add("tt.make_tensor_descriptor", |cx| {
        let window = Window {
            pads_with_nan: setting(cx.op(), "padding") == Some(PAD_NAN),
            ..Window::of_lists(cx, 2)?.0
        };
        window.check_for_tma(block_of(cx.result_type(0))?.lane())?;
        Flow::result(Value::from_opaque(window))
    });
    ops.add("tt.descriptor_load", |cx| {
        let (window, places) = descriptor_places(cx, 1)?;
        let mut loaded = window.load(cx, &places, block_of(cx.operand_type(0))?)?;
        loaded.reshape(result_shape(cx)?)?;
        Flow::result(loaded)
    });
    ops.add("tt.descriptor_store", |cx| {
        let values = cx.operand(1)?;
        descriptor_places(cx, 2)?.1.store(cx, values.tensor()?)?;
        Flow::done()
    });
    ops.add("tt.descriptor_reduce", |cx| {
        let values = cx.operand(1)?;
        let (_, places) = descriptor_places(cx, 2)?;
        reduce_into(
            cx,
            &places,
            values.tensor()?,
            block_of(cx.operand_type(0))?.lane(),
        )?;
        Flow::done()
    });
    ops.add("tt.descriptor_gather", |cx| {
        let (window, places) = row_places(cx)?;
        Flow::result(window.load(cx, &places, cx.result_type(0))?)
    });
    ops.add("tt.descriptor_scatter", |cx| {
        let values = cx.operand(3)?;
        row_places(cx)?.1.store(cx, values.tensor()?)?;
        Flow::done()
    });
}

/// A tensor in memory. Its strides count elements.
#[derive(Clone)]
pub(super) struct Window {
    pub base: Pointer,
    pub sizes: Indices,
    pub strides: Indices,
    pub pads_with_nan: bool,
}

/// A descriptor that is a tensor map in memory.
#[derive(Clone, Copy)]
pub(super) struct MappedTensor(pub Pointer);

#[derive(Clone)]
struct BlockPointer {
    window: Window,
    offsets: Indices,
}

/// What an opaque value holds, unless it comes from `ub.poison`.
pub(super) fn handle<T: Clone + 'static>(value: &Value, what: &str) -> Result<T> {
    match value.opaque::<Fill>() {
        Ok(Fill::Poison(poison)) => Err(Stop::not_defined(what, Some(*poison))),
        _ => value.opaque().cloned(),
    }
}

pub(super) fn block_of(ty: &Type) -> Result<&Type> {
    ty.descriptor_block()
        .or(ty.pointee())
        .ok_or_else(|| Stop::invalid(format!("the type {ty} has no block")))
}

/// Zeros, or NaNs if those are asked for and the type has them.
fn padding(tile: &Type, is_nan: bool) -> Result<Tensor> {
    let nan = tile
        .lane()
        .float_format()
        .filter(|_| is_nan)
        .map(|format| float::from_f64(format, f64::NAN));
    Ok(Tensor::splat(
        &extents(tile),
        nan.unwrap_or(Number::zero(lane_width(tile)?)).into(),
    ))
}

impl Window {
    /// From a base and `count` lists: sizes, strides, and perhaps offsets.
    fn of_lists(cx: &OpContext<'_>, count: usize) -> Result<(Self, Indices)> {
        let all = index_operands(
            cx,
            1..cx.op().operand_ids().len(),
            "a size, stride or offset",
        )?;
        let mut lists = all.chunks(all.len() / count).map(Indices::from_slice);
        let [sizes, strides, offsets] = [(); 3].map(|()| lists.next().unwrap_or_default());
        Ok((
            Self {
                base: cx.operand(0)?.pointer()?.defined("the base")?,
                sizes,
                strides,
                pads_with_nan: false,
            },
            offsets,
        ))
    }

    /// The rules of `tl.make_tensor_descriptor`.
    fn check_for_tma(&self, element: &Type) -> Result<()> {
        if self.base.address() as i64 % TMA_ALIGNMENT != 0 {
            return Err(Stop::ub(
                Ub::Misaligned,
                "the base of a descriptor must be aligned to 16 bytes",
            ));
        }
        let is_aligned = |stride: &i64| {
            stride.wrapping_mul(size_of_element(element) as i64) % TMA_ALIGNMENT == 0
        };
        match &self.strides[..] {
            [outer @ .., 1] if outer.iter().all(is_aligned) => Ok(()),
            strides => Err(Stop::ub(
                Ub::Precondition,
                format!(
                    "a descriptor's last stride must be 1, and the others multiples of 16 bytes, not {strides:?}"
                ),
            )),
        }
    }

    /// The addresses of a block, and which of them are inside the tensor along the axes that are
    /// checked.
    fn block(
        &self,
        tile: &Type,
        offsets: &[i64],
        is_checked: impl Fn(usize) -> bool,
    ) -> (Vec<u64>, Vec<u8>) {
        let shape = extents(tile);
        let size = size_of_element(tile.lane()) as i64;
        let strides: Indices = self
            .strides
            .iter()
            .map(|stride| stride.wrapping_mul(size))
            .collect();
        let first = strided_position(self.base.address() as i64, offsets, &strides);
        let mask = shape
            .iter()
            .enumerate()
            .fold(vec![1], |outer, (axis, &extent)| {
                let is_inside = |index| {
                    !is_checked(axis)
                        || (0..self.sizes[axis]).contains(&offsets[axis].wrapping_add(index))
                };
                let along_axis: Vec<u8> = (0..extent as i64)
                    .map(|index| is_inside(index).into())
                    .collect();
                outer
                    .iter()
                    .flat_map(|outer| along_axis.iter().map(move |inner| inner & outer))
                    .collect()
            });
        (
            positions(first, &shape, &strides)
                .into_iter()
                .map(|address| address as u64)
                .collect(),
            mask,
        )
    }

    fn places<'t>(
        &self,
        tile: &'t Type,
        (addresses, mask): (Vec<u64>, Vec<u8>),
    ) -> Result<Places<'t>> {
        Places::new(
            &Tensor::from_addresses(&extents(tile), self.base, addresses),
            Some(&mask),
            tile.lane(),
        )
    }

    /// The part of a block that is inside the tensor.
    pub fn clipped<'t>(&self, tile: &'t Type, offsets: &[i64]) -> Result<Places<'t>> {
        tma::check_start(
            offsets
                .last()
                .map_or(0, |offset| 8 * offset * size_of_element(tile.lane()) as i64),
        )?;
        self.places(tile, self.block(tile, offsets, |_| true))
    }

    pub fn load(&self, cx: &mut OpContext<'_>, places: &Places<'_>, tile: &Type) -> Result<Tensor> {
        places.load(cx, Some(&padding(tile, self.pads_with_nan)?))
    }
}

/// A descriptor from the host comes as a pointer. The parameters after it are its sizes and its
/// strides.
pub(super) fn describe_arguments(function: Op<'_>, arguments: &mut [Value]) -> Result<()> {
    let parameters = Signature::of(function)
        .map(|signature| signature.parameters)
        .unwrap_or_default();
    for (index, ty) in parameters.iter().enumerate() {
        let (Some(block), Some(&Value::Pointer(base))) =
            (ty.descriptor_block(), arguments.get(index))
        else {
            continue;
        };
        let rank = extents(block).len();
        let incomplete =
            || Stop::unsupported("a descriptor parameter that its sizes and strides do not follow");
        let lists = arguments
            .get(index + 1..index + 1 + 2 * rank)
            .ok_or_else(incomplete)?;
        let lists = lists
            .iter()
            .map(|entry| entry.to_i64("a size or stride"))
            .collect::<Result<Indices>>()?;
        let sizes = lists[..rank].into();
        let strides = lists[rank..].into();
        let window = Window {
            base: base.defined("the base")?,
            sizes,
            strides,
            pads_with_nan: false,
        };
        window.check_for_tma(block.lane())?;
        arguments[index] = Value::from_opaque(window);
    }
    Ok(())
}

/// Of the running op's block pointer. Only the axes of its `boundaryCheck` are clipped.
pub(super) fn block_places<'p>(cx: &OpContext<'p>) -> Result<Places<'p>> {
    let BlockPointer { window, offsets } = handle(&cx.operand(0)?, "the block pointer")?;
    let checked = cx
        .op()
        .attr("boundaryCheck")
        .and_then(Attr::as_dense_array)
        .unwrap_or_default();
    let tile = block_of(cx.operand_type(0))?;
    window.places(
        tile,
        window.block(tile, &offsets, |axis| checked.contains(&(axis as i64))),
    )
}

/// With no `padding`, the lanes outside the tensor are undefined.
pub(super) fn load_block(cx: &mut OpContext<'_>) -> Step {
    let other = setting(cx.op(), "padding")
        .map(|option| padding(cx.result_type(0), option == PAD_NAN))
        .transpose()?;
    Flow::result(block_places(cx)?.load(cx, other.as_ref())?)
}

/// The running op's first operand.
fn descriptor(cx: &mut OpContext<'_>) -> Result<Window> {
    let value = cx.operand(0)?;
    let block = block_of(cx.operand_type(0))?;
    let Ok(&MappedTensor(at)) = value.opaque() else {
        return handle(&value, "the descriptor");
    };
    let map = TensorMap::read(cx, at)?;
    let size = size_of_element(block.lane());
    if (map.rank, map.element.size()) != (extents(block).len(), size)
        || !(1..=MAX_RANK).contains(&map.rank)
    {
        return Err(Stop::ub(
            Ub::Precondition,
            format!("the tensor map does not describe blocks of type {block}"),
        ));
    }
    let sizes = map.sizes[..map.rank]
        .iter()
        .rev()
        .map(|&size| size as i64)
        .collect();
    let strides = map.strides[1..map.rank]
        .iter()
        .rev()
        .map(|stride| (stride / size) as i64)
        .chain([1])
        .collect();
    Ok(Window {
        base: map.base,
        sizes,
        strides,
        pads_with_nan: map.fills_with_nan,
    })
}

/// Of the running op's descriptor, at the indices that start with the operand `first`.
pub(super) fn descriptor_places<'p>(
    cx: &mut OpContext<'p>,
    first: usize,
) -> Result<(Window, Places<'p>)> {
    let window = descriptor(cx)?;
    let offsets = index_operands(cx, first..first + window.sizes.len(), "the index")?;
    let places = window.clipped(block_of(cx.operand_type(0))?, &offsets)?;
    Ok((window, places))
}

/// For a gather or a scatter.
fn row_places<'p>(cx: &mut OpContext<'p>) -> Result<(Window, Places<'p>)> {
    let window = descriptor(cx)?;
    let row = block_of(cx.operand_type(0))?;
    let column = cx.operand(2)?.to_i64("the column")?;
    let mut all = (Vec::new(), Vec::new());
    for index in cx.operand(1)?.tensor()?.iter() {
        let (addresses, mask) = window.block(row, &[index.to_i64("the row")?, column], |_| true);
        all.0.extend(addresses);
        all.1.extend(mask);
    }
    let tile = cx
        .op()
        .results()
        .next()
        .unwrap_or_else(|| cx.op().operand(3))
        .ty();
    let places = window.places(tile, all)?;
    Ok((window, places))
}
