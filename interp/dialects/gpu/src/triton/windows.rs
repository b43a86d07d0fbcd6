//! What block pointers and tensor descriptors share: a block that moves over a strided tensor in
//! memory.

use mliri_ir::Type;
use mliri_kit::lanewise::lane_width;
use mliri_kit::shape::{Indices, index_operands, strided_position};
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor};
use mliri_semantics::{Number, float};

use super::access::Places;
use super::pointers::size_of_element;
use super::{extents, positions};
use crate::attributes::setting;
use crate::operands::pointer;

/// What a load gives for the lanes that lie outside the tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    Zero,
    /// A type that has no NaN gets zeros.
    Nan,
}

impl Padding {
    /// The op's attribute `padding`, if it has one.
    pub fn of(op: OpView<'_>) -> Option<Self> {
        const PAD_NAN: i64 = 2;
        match setting(op, "padding")? {
            PAD_NAN => Some(Self::Nan),
            _ => Some(Self::Zero),
        }
    }

    pub fn fill(self, tile: &Type) -> Result<Tensor> {
        let lane = match (self, tile.lane().float_format()) {
            (Self::Nan, Some(format)) => float::from_f64(format, f64::NAN),
            _ => Number::zero(lane_width(tile)?),
        };
        Ok(Tensor::splat(&extents(tile), lane.into()))
    }
}

/// The tensor type of the blocks that a descriptor or a block pointer accesses.
pub(super) fn block_of(ty: &Type) -> Result<&Type> {
    ty.descriptor_block()
        .or(ty.pointee())
        .ok_or_else(|| Stop::invalid(format!("the type {ty} has no block")))
}

/// The operands of an op that makes a block pointer or a descriptor.
pub(super) struct WindowOperands {
    base: Operand,
    sizes: Operands,
    strides: Operands,
    /// A descriptor has none.
    offsets: Operands,
    padding: Padding,
}

impl WindowOperands {
    /// The op's row has one group for `list_count` lists of equal length.
    pub fn prepare(op: OpView<'_>, list_count: usize) -> Result<Self> {
        let lists = op.variadic("lists")?;
        let rank = lists.len() / list_count;
        let (sizes, rest) = lists.split_at(rank);
        let (strides, offsets) = rest.split_at(rank);
        let padding = Padding::of(op).unwrap_or(Padding::Zero);
        Ok(Self {
            base: op.named("base")?,
            sizes,
            strides,
            offsets,
            padding,
        })
    }

    /// Gives the tensor, and the offsets of the first block.
    pub fn read(&self, cx: &OpContext<'_>) -> Result<(Window, Indices)> {
        let list = |operands: Operands| index_operands(cx, operands, "a size, stride or offset");
        let sizes = list(self.sizes)?;
        let strides = list(self.strides)?;
        let offsets = list(self.offsets)?;
        let base = pointer(cx, self.base)?.defined("the base")?;
        Ok((
            Window {
                base,
                sizes,
                strides,
                padding: self.padding,
            },
            offsets,
        ))
    }
}

/// A tensor in memory. Its strides count elements.
#[derive(Clone)]
pub(super) struct Window {
    pub base: Pointer,
    pub sizes: Indices,
    pub strides: Indices,
    pub padding: Padding,
}

/// The lanes of a block, in row-major order.
#[derive(Default)]
pub(super) struct Lanes {
    addresses: Vec<u64>,
    /// This is 1 for a lane that is accessed, and 0 for one that is clipped.
    mask: Vec<u8>,
}

impl Lanes {
    /// Adds one lane, which is clipped if it has no address.
    pub fn push(&mut self, address: Option<Pointer>) {
        self.addresses.push(address.map_or(0, Pointer::address));
        self.mask.push(address.is_some().into());
    }

    pub fn append(&mut self, more: Self) {
        self.addresses.extend(more.addresses);
        self.mask.extend(more.mask);
    }
}

impl Window {
    /// The block that starts at `offsets`. It is clipped along the axes that are checked.
    pub fn block(&self, tile: &Type, offsets: &[i64], is_checked: impl Fn(usize) -> bool) -> Lanes {
        let shape = extents(tile);
        let mut mask = vec![1];
        for (axis, &extent) in shape.iter().enumerate() {
            let is_kept = |index| {
                !is_checked(axis)
                    || (0..self.sizes[axis]).contains(&offsets[axis].wrapping_add(index))
            };
            let along_axis: Vec<u8> = (0..extent as i64)
                .map(|index| is_kept(index).into())
                .collect();
            mask = mask
                .iter()
                .flat_map(|outer| along_axis.iter().map(move |inner| inner & outer))
                .collect();
        }
        let size = size_of_element(tile.lane()) as i64;
        let strides: Indices = self
            .strides
            .iter()
            .map(|stride| stride.wrapping_mul(size))
            .collect();
        let first = strided_position(self.base.address() as i64, offsets, &strides);
        let addresses = positions(first, &shape, &strides).into_iter();
        Lanes {
            addresses: addresses.map(|address| address as u64).collect(),
            mask,
        }
    }

    pub fn places<'t>(&self, tile: &'t Type, lanes: Lanes) -> Result<Places<'t>> {
        let pointers = Tensor::from_addresses(&extents(tile), self.base, lanes.addresses);
        Places::new(&pointers, Some(&lanes.mask), tile.lane())
    }

    /// Loads a block, and pads the lanes that are clipped.
    pub fn load(&self, cx: &mut OpContext<'_>, places: &Places<'_>, tile: &Type) -> Result<Tensor> {
        places.load(cx, Some(&self.padding.fill(tile)?))
    }
}
