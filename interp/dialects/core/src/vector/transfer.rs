//! `vector.transfer_read` and `vector.transfer_write`.

use mliri_ir::{AffineExpr, Type, TypeKind};
use mliri_kit::select::select;
use mliri_kit::shape::{Indices, element_type, index_operands, sizes_of};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Shape, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::base::Base;
use super::masking::Masks;
use super::rearrange::{strides_of, with_strides};
use super::result_shape;
use super::window::{Span, Window};

pub(super) fn register(ops: &mut Ops) {
    ops.define("vector.transfer_read", Read::prepare, Read::run);
    ops.define("vector.transfer_write", Write::prepare, Write::run)
        .stores_first_operand();
}

/// A dimension of the vector that is not broadcast.
pub(super) struct MovingAxis {
    pub in_base: usize,
    pub in_vector: usize,
    /// The op promises that no lane along it lies past the end of the base.
    pub is_in_bounds: bool,
}

/// The elements that a transfer accesses: a box of the base that starts at the indices, whose
/// dimensions the permutation map gives.
pub(super) struct Transfer {
    pub base: Operand,
    pub indices: Operands,
    pub masks: Masks,
    /// These are in the order of the base, as the dimensions of the mask are.
    pub axes: Vec<MovingAxis>,
    /// How many dimensions of the vector the map gives. The rest are those of an element that is a
    /// vector itself.
    rank: usize,
    pub has_vector_elements: bool,
}

impl Transfer {
    fn prepare(op: OpView<'_>, vector: &Type) -> Result<Self> {
        let base = op.named("base")?;
        let base_type = op.type_of(base);
        let element = element_type(base_type)?;
        let element_shape = static_shape(element, op.layout()).unwrap_or_default();
        let vector_shape = static_shape(vector, op.layout()).unwrap_or_default();
        if element.lane() != vector.lane() || !vector_shape.ends_with(&element_shape) {
            let message =
                format!("a transfer that reinterprets the bits of {base_type} as {vector}");
            return Err(Stop::unsupported(message));
        }
        let map = op.required("permutation_map")?.as_affine_map();
        let results = map.map(|map| &map.results[..]).unwrap_or_default();
        let promises = op.required("in_bounds")?.as_array().unwrap_or_default();
        let mut axes = Vec::new();
        for (in_vector, (result, promise)) in results.iter().zip(promises).enumerate() {
            if let AffineExpr::Dim(in_base) = *result {
                axes.push(MovingAxis {
                    in_base: in_base as usize,
                    in_vector,
                    is_in_bounds: promise.as_bool() == Some(true),
                });
            }
        }
        axes.sort_by_key(|axis| axis.in_base);
        Ok(Self {
            base,
            indices: op.variadic("indices")?,
            masks: Masks::prepare(op, op.optional("mask")?)?,
            axes,
            rank: results.len(),
            has_vector_elements: matches!(element.kind(), TypeKind::Vector { .. }),
        })
    }

    /// Whether the lanes are adjacent elements along the last dimension of the base.
    pub fn is_one_row(&self) -> bool {
        let [axis] = &self.axes[..] else {
            return false;
        };
        self.rank == 1 && axis.in_base + 1 == self.indices.len() && !self.has_vector_elements
    }

    /// Whether the lanes of the window are in the order of the vector's.
    fn keeps_order(&self) -> bool {
        self.axes.iter().map(|axis| axis.in_vector).eq(0..self.rank)
    }

    /// Only lanes past the end of a dimension are left out, and only where `in_bounds` makes no
    /// promise.
    fn window(&self, start: Indices, sizes: &[i64], shape: &[usize]) -> Window {
        let span = |moving: &MovingAxis| {
            let axis = moving.in_base;
            let len = shape[moving.in_vector];
            let room = sizes[axis].saturating_sub(start[axis]).max(0) as usize;
            let accessed = if moving.is_in_bounds {
                len
            } else {
                len.min(room)
            };
            Span {
                axis,
                len,
                accessed,
            }
        };
        Window {
            spans: self.axes.iter().map(span).collect(),
            start,
            is_compressed: false,
        }
    }

    /// Permutes and broadcasts the lanes of the window into those of a vector of this shape.
    fn to_vector_order(&self, lanes: &Tensor, window: &Window, shape: &[usize]) -> Result<Tensor> {
        let mut strides: Indices = smallvec![0; self.rank];
        for (axis, stride) in self.axes.iter().zip(strides_of(&window.shape())) {
            strides[axis.in_vector] = stride;
        }
        with_strides(lanes, strides, &shape[..self.rank])
    }

    /// Permutes the lanes of the vector into those of the window.
    fn to_window_order(&self, vector: &Tensor, window: &Window) -> Result<Tensor> {
        let vector_strides = strides_of(vector.shape());
        let strides = self.axes.iter().map(|axis| vector_strides[axis.in_vector]);
        with_strides(vector, strides.collect(), &window.shape())
    }
}

/// Reads a vector. A lane that is masked off, or lies past the end of the base, is the padding.
pub(super) struct Read {
    pub transfer: Transfer,
    pub padding: Operand,
    pub shape: Shape,
}

impl Read {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            transfer: Transfer::prepare(op, op.result_type()?)?,
            padding: op.named("padding")?,
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Self {
            transfer, shape, ..
        } = self;
        let padding = cx.read(self.padding)?;
        let enabled = transfer.masks.enabled(cx)?;
        let base = Base::of_operand(cx, transfer.base)?;
        let start = index_operands(cx, transfer.indices, "the index")?;
        let window = transfer.window(start, base.sizes(), shape);
        let mut vector = Tensor::splat(&window.shape(), padding);
        window.for_each_strip(&enabled, |strip| {
            base.check_bounds(strip)?;
            base.read(cx, strip, &mut vector)
        })?;
        if !transfer.keeps_order() {
            vector = transfer.to_vector_order(&vector, &window, shape)?;
        }
        if transfer.has_vector_elements {
            vector = flatten(&vector, shape, transfer.rank)?;
        }

        let enclosing = &transfer.masks.enclosing;
        let (Some(passthru), Some(mask)) = (enclosing.passthru(cx)?, enclosing.mask(cx)?) else {
            return Flow::result(vector);
        };
        if transfer.has_vector_elements {
            return Err(Stop::unsupported(
                "a passthru for elements that are vectors",
            ));
        }
        let mask = transfer.to_vector_order(mask.tensor()?, &window, shape)?;
        Flow::result(select(&mask.into(), &vector.into(), &passthru)?)
    }
}

/// Writes a vector, but for the lanes that are masked off or lie past the end of the base.
pub(super) struct Write {
    pub transfer: Transfer,
    pub value: Operand,
}

impl Write {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let value = op.named("value")?;
        Ok(Self {
            transfer: Transfer::prepare(op, op.type_of(value))?,
            value,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let transfer = &self.transfer;
        let mut vector = cx.read(self.value)?;
        let start = index_operands(cx, transfer.indices, "the index")?;
        let enabled = transfer.masks.enabled(cx)?;
        let mut base = Base::of_operand(cx, transfer.base)?;
        if transfer.has_vector_elements {
            vector = nest(vector.tensor()?, transfer.rank)?.into();
        }
        let window = transfer.window(start, base.sizes(), vector.tensor()?.shape());
        if !transfer.keeps_order() {
            vector = transfer.to_window_order(vector.tensor()?, &window)?.into();
        }
        let vector = vector.tensor()?.spread_out()?;
        window.for_each_strip(&enabled, |strip| {
            base.check_bounds(strip)?;
            base.write(cx, strip, &vector)
        })?;
        base.written()
    }
}

/// A tensor of the vector's first `rank` dimensions, whose lanes are vectors of the rest.
fn nest(vector: &Tensor, rank: usize) -> Result<Tensor> {
    let (outer, inner) = vector.shape().split_at(rank);
    let sizes = sizes_of(inner);
    let len: usize = inner.iter().product();
    Tensor::from_fn(outer, |index| {
        let from = Placement {
            offset: (index * len) as i64,
            ..Placement::row_major(&sizes)
        };
        gather_box(vector, &from, &sizes).map(Value::from)
    })
}

/// The reverse of [`nest`], which gives a vector of this shape.
fn flatten(nested: &Tensor, shape: &[usize], rank: usize) -> Result<Tensor> {
    let len: usize = shape[rank..].iter().product();
    Tensor::from_fn(shape, |lane| {
        Ok(nested.get(lane / len).tensor()?.get(lane % len))
    })
}
