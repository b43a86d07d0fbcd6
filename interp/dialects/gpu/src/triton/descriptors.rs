//! Tensor descriptors. An access through one is clipped to the tensor along every axis.

use mliri_ir::{Op, Type};
use mliri_kit::shape::{Indices, index_operands};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::access::Places;
use super::atomics::{descriptor_reduction, reduce_into};
use super::pointers::size_of_element;
use super::windows::{Lanes, Padding, Window, WindowOperands, block_of};
use super::{extents, handle, result_shape};
use crate::hardware::copies::PIECE;
use crate::hardware::tensor_map::{Layout, MAX_RANK, TensorMap};
use crate::hardware::{broken, im2col, tma};
use crate::operands::unsigned;

/// What TMA needs of a base and a stride, in bytes.
const TMA_ALIGNMENT: i64 = PIECE as i64;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tt.make_tensor_descriptor",
        |op| WindowOperands::prepare(op, 2),
        make,
    );
    ops.define(
        "tt.descriptor_load",
        |op| Ok((Block::prepare(op, "indices")?, result_shape(op)?)),
        |(block, shape), cx| {
            let (window, places) = block.locate(cx)?;
            let mut loaded = window.load(cx, &places, block.ty())?;
            loaded.reshape(shape)?;
            Flow::result(loaded)
        },
    );
    ops.define(
        "tt.descriptor_store",
        |op| Ok((Block::prepare(op, "indices")?, op.named("src")?)),
        |(block, values), cx| {
            let (_, places) = block.locate(cx)?;
            places.store(cx, cx.read(*values)?.tensor()?)?;
            Flow::done()
        },
    );
    ops.define(
        "tt.descriptor_reduce",
        |op| {
            Ok((
                Block::prepare(op, "indices")?,
                op.named("src")?,
                descriptor_reduction(op)?,
            ))
        },
        |(block, values, rule), cx| {
            let (_, places) = block.locate(cx)?;
            reduce_into(cx, *rule, &places, cx.read(*values)?.tensor()?)?;
            Flow::done()
        },
    );
    ops.define("tt.descriptor_gather", Rows::prepare, |rows, cx| {
        let tile = cx.result_type(0);
        let (window, places) = rows.locate(cx, tile)?;
        Flow::result(window.load(cx, &places, tile)?)
    });
    ops.define(
        "tt.descriptor_scatter",
        |op| Ok((Rows::prepare(op)?, op.named("src")?)),
        |(rows, values), cx| {
            let (_, places) = rows.locate(cx, cx.type_of(*values))?;
            places.store(cx, cx.read(*values)?.tensor()?)?;
            Flow::done()
        },
    );
}

/// A descriptor that is a tensor map in memory.
#[derive(Clone, Copy)]
pub(super) struct MappedTensor(pub Pointer);

/// What a parameter that is a descriptor gets for the tensor map at `address`.
pub fn descriptor_of_tensor_map(address: Pointer) -> Value {
    Value::from_opaque(MappedTensor(address))
}

fn make(operands: &WindowOperands, cx: &mut OpContext<'_>) -> Step {
    let (window, _) = operands.read(cx)?;
    check_for_tma(&window, block_of(cx.result_type(0))?.lane())?;
    Flow::result(Value::from_opaque(window))
}

/// The rules of `tl.make_tensor_descriptor`.
fn check_for_tma(window: &Window, element: &Type) -> Result<()> {
    if window.base.address() as i64 % TMA_ALIGNMENT != 0 {
        let rule = "the base of a descriptor must be aligned to 16 bytes";
        return Err(Stop::ub(Ub::Misaligned, rule));
    }
    let element_size = size_of_element(element) as i64;
    let is_aligned = |stride: &i64| stride.wrapping_mul(element_size) % TMA_ALIGNMENT == 0;
    match &window.strides[..] {
        [outer @ .., 1] if outer.iter().all(is_aligned) => Ok(()),
        strides => Err(broken(format!(
            "a descriptor's last stride must be 1, and the others multiples of 16 bytes, not \
             {strides:?}"
        ))),
    }
}

/// A descriptor from the host comes as a pointer. The parameters after it are its sizes and its
/// strides.
pub(super) fn describe_arguments(function: Op<'_>, arguments: &mut [Value]) -> Result<()> {
    let Some(signature) = Signature::of(function) else {
        return Ok(());
    };
    for (index, ty) in signature.parameters.iter().enumerate() {
        let (Some(block), Some(&Value::Pointer(base))) =
            (ty.descriptor_block(), arguments.get(index))
        else {
            continue;
        };
        let rank = extents(block).len();
        let Some(following) = arguments[index + 1..].get(..2 * rank) else {
            return Err(Stop::unsupported(
                "a descriptor parameter that its sizes and strides do not follow",
            ));
        };
        let numbers = following
            .iter()
            .map(|entry| entry.to_i64("a size or stride"));
        let numbers = numbers.collect::<Result<Indices>>()?;
        let (sizes, strides) = numbers.split_at(rank);
        let window = Window {
            base: base.defined("the base")?,
            sizes: sizes.into(),
            strides: strides.into(),
            padding: Padding::Zero,
        };
        check_for_tma(&window, block.lane())?;
        arguments[index] = Value::from_opaque(window);
    }
    Ok(())
}

/// An op's operand `desc`.
struct Descriptor {
    operand: Operand,
    block_type: Type,
}

impl Descriptor {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let operand = op.named("desc")?;
        Ok(Self {
            operand,
            block_type: block_of(op.type_of(operand))?.clone(),
        })
    }

    fn read(&self, cx: &mut OpContext<'_>) -> Result<Window> {
        let value = cx.read(self.operand)?;
        match value.opaque() {
            Ok(&MappedTensor(address)) => self.window_of(&TensorMap::read(cx, address)?),
            Err(_) => handle(&value, "the descriptor"),
        }
    }

    fn window_of(&self, map: &TensorMap) -> Result<Window> {
        let block = &self.block_type;
        let size = size_of_element(block.lane());
        let is_alike = map.rank == extents(block).len()
            && map.element.size() == size
            && !matches!(map.layout, Layout::Im2col(_));
        if !is_alike || !(1..=MAX_RANK).contains(&map.rank) {
            return Err(broken(format!(
                "the tensor map does not describe blocks of type {block}"
            )));
        }
        Ok(whole_tensor(map))
    }
}

/// A tensor map lists its dimensions innermost first, and its strides count bytes.
fn whole_tensor(map: &TensorMap) -> Window {
    let mut sizes: Indices = map.sizes[..map.rank]
        .iter()
        .map(|&size| size as i64)
        .collect();
    if map.layout == Layout::PaddedNibbles {
        sizes[0] /= 2;
    }
    sizes.reverse();
    let outer_strides = map.strides[1..map.rank].iter().rev();
    Window {
        base: map.base,
        sizes,
        strides: outer_strides
            .map(|stride| (stride / map.element.size()) as i64)
            .chain([1])
            .collect(),
        padding: if map.fills_with_nan {
            Padding::Nan
        } else {
            Padding::Zero
        },
    }
}

/// The operands of a load in im2col mode, which select some channels of a run of pixels.
pub(super) struct Pixels {
    descriptor: Descriptor,
    start: Operands,
    offsets: Operands,
}

impl Pixels {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            descriptor: Descriptor::prepare(op)?,
            start: op.variadic("coord")?,
            offsets: op.variadic("offsets")?,
        })
    }

    pub fn ty(&self) -> &Type {
        &self.descriptor.block_type
    }

    /// Gives the tensor, and the lanes of the block that lie inside it.
    pub fn locate(&self, cx: &mut OpContext<'_>) -> Result<(Window, Places<'_>)> {
        let &MappedTensor(address) = cx.read(self.descriptor.operand)?.opaque()?;
        let map = TensorMap::read(cx, address)?;
        let size = size_of_element(self.ty().lane());
        let pixel_count = map.window[1];
        // The block may be wider than the map's window, and is then lowered to several copies.
        let channel_count = match extents(self.ty())[..] {
            [rows, columns] if rows as u64 == pixel_count && map.element.size() == size => columns,
            _ => {
                return Err(broken(format!(
                    "the tensor map does not describe blocks of type {}",
                    self.ty()
                )));
            }
        };
        let mut start = index_operands(cx, self.start, "the index")?;
        start.reverse();
        let mut offsets = Vec::new();
        for offset in self.offsets.iter().rev() {
            offsets.push(unsigned(cx, offset, "an im2col offset")? as i64);
        }
        let pixels = im2col::pixels(&map, &start, &offsets)?;
        tma::check_start(start[0] * 8 * size as i64)?;
        let mut lanes = Lanes::default();
        for pixel in pixels {
            for channel in start[0]..start[0] + channel_count as i64 {
                let pixel = pixel.filter(|_| (0..map.sizes[0] as i64).contains(&channel));
                lanes.push(pixel.map(|pixel| pixel.offset(channel * size as i64)));
            }
        }
        let window = whole_tensor(&map);
        let places = window.places(self.ty(), lanes)?;
        Ok((window, places))
    }
}

/// What an op's index along the last axis counts.
#[derive(Clone, Copy)]
pub(super) enum ColumnUnit {
    Element,
    /// Each element is a byte that holds two floats.
    Nibble,
}

impl ColumnUnit {
    fn in_elements(self, column: i64) -> Result<i64> {
        match self {
            Self::Element => Ok(column),
            Self::Nibble => tma::check_start(column.wrapping_mul(4)).map(|()| column / 2),
        }
    }
}

/// The operands that select one block of a descriptor's tensor.
pub(super) struct Block {
    descriptor: Descriptor,
    indices: Operands,
    unit: ColumnUnit,
}

impl Block {
    /// `indices` is the row's name for the indices of the block's first element.
    pub fn prepare(op: OpView<'_>, indices: &str) -> Result<Self> {
        Ok(Self {
            descriptor: Descriptor::prepare(op)?,
            indices: op.variadic(indices)?,
            unit: ColumnUnit::Element,
        })
    }

    pub fn counting(self, unit: ColumnUnit) -> Self {
        Self { unit, ..self }
    }

    pub fn ty(&self) -> &Type {
        &self.descriptor.block_type
    }

    /// Gives the tensor, and the part of the block that lies inside it.
    pub fn locate(&self, cx: &mut OpContext<'_>) -> Result<(Window, Places<'_>)> {
        let window = self.descriptor.read(cx)?;
        let mut offsets = index_operands(cx, self.indices, "the index")?;
        if let Some(column) = offsets.last_mut() {
            *column = self.unit.in_elements(*column)?;
        }
        if offsets.len() < window.sizes.len() {
            return Err(Stop::invalid(
                "the op needs an index for each dimension of its descriptor",
            ));
        }
        let element_bits = 8 * size_of_element(self.ty().lane()) as i64;
        tma::check_start(offsets.last().map_or(0, |offset| offset * element_bits))?;
        let places = window.places(self.ty(), window.block(self.ty(), &offsets, |_| true))?;
        Ok((window, places))
    }
}

/// The operands of a gather or a scatter, which select a run of columns in each of some rows.
pub(super) struct Rows {
    descriptor: Descriptor,
    rows: Operand,
    first_column: Operand,
    unit: ColumnUnit,
}

impl Rows {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let [rows, first_column] = op.all_named(["x_offsets", "y_offset"])?;
        Ok(Self {
            descriptor: Descriptor::prepare(op)?,
            rows,
            first_column,
            unit: ColumnUnit::Element,
        })
    }

    pub fn counting(self, unit: ColumnUnit) -> Self {
        Self { unit, ..self }
    }

    /// Gives the tensor, and the lanes of `tile` that lie inside it.
    pub fn locate<'t>(
        &self,
        cx: &mut OpContext<'_>,
        tile: &'t Type,
    ) -> Result<(Window, Places<'t>)> {
        let window = self.descriptor.read(cx)?;
        let column = cx.read(self.first_column)?.to_i64("the column")?;
        let column = self.unit.in_elements(column)?;
        let mut lanes = Lanes::default();
        for row in cx.read(self.rows)?.tensor()?.iter() {
            let offsets = [row.to_i64("the row")?, column];
            lanes.append(window.block(&self.descriptor.block_type, &offsets, |_| true));
        }
        let places = window.places(tile, lanes)?;
        Ok((window, places))
    }
}
