//! The products of tensors: `dot_general` and its kin, and convolutions.

use mliri_ir::stablehlo::{self as syntax, Contraction, Ragged, RaggedRole};
use mliri_ir::{Attr, Type};
use mliri_kit::shape::{row_major_strides, shape_of, sizes_of};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::Format;

use super::accuracy::OperandPrecision;
use super::boundary::{define_arithmetic, element, integers, result_sizes, scalar, tensors};
use super::conversion::convert;
use crate::tensors::convolution::Convolution;
use crate::tensors::nest::Nest;
use crate::tensors::products::sum_products;
use crate::tensors::{Element, moving};

pub(super) fn register(ops: &mut Ops) {
    for name in ["dot_general", "dot", "einsum", "unary_einsum"] {
        define_arithmetic(ops, &format!("stablehlo.{name}"), Dot::prepare, Dot::run);
    }
    define_arithmetic(
        ops,
        "stablehlo.convolution",
        Convolve::prepare,
        Convolve::run,
    );
    define_arithmetic(
        ops,
        "stablehlo.dynamic_conv",
        Convolve::prepare,
        Convolve::run,
    );
    define_arithmetic(ops, "chlo.ragged_dot", RaggedDot::prepare, RaggedDot::run)
        .partial("group sizes that differ from batch to batch");
}

/// The element types that a product goes through.
struct Precision {
    /// For each operand: its own, and the one that it is rounded to first.
    operands: [[Element; 2]; 2],
    /// How much further each operand may be rounded.
    config: [OperandPrecision; 2],
    /// That of the products and their sums.
    sums: Element,
    result: Element,
}

impl Precision {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let result = element(op.result_type()?)?;
        let algorithm = |key: &str| op.attr("algorithm")?.get(key);
        let format = |key: &str| {
            algorithm(key)
                .and_then(Attr::as_type)
                .and_then(Type::float_format)
        };
        let operand = |position: usize, side: &str| {
            let own = match op.operands().nth(position) {
                Some(operand) => element(operand.ty())?,
                None => Element::Bool,
            };
            // Several components together stand for the operand in full.
            let is_whole =
                algorithm(&format!("{side}_component_count")).and_then(Attr::as_i64) == Some(1);
            let rounded = format(&format!("{side}_precision_type")).filter(|_| is_whole);
            Ok::<_, Stop>([own, with_format(own, rounded)])
        };
        let operands = [operand(0, "lhs")?, operand(1, "rhs")?];
        // Floats are not rounded to a narrower result before they are multiplied.
        let formats = [operands[0][0], operands[1][0], result]
            .into_iter()
            .filter_map(Element::format);
        let widest = formats.max_by_key(|format| format.width());
        Ok(Self {
            operands,
            config: [0, 1].map(|position| OperandPrecision::of(*op, position)),
            sums: with_format(result, format("accumulation_type").or(widest)),
            result,
        })
    }

    /// The two operands in the type of the sums. An op with one operand multiplies it by 1.
    fn factors(&self, cx: &mut OpContext<'_>, operands: &[Value]) -> Result<[Value; 2]> {
        let one = scalar(Value::bool(true));
        let mut factor = |side: usize| {
            let [own, rounded] = self.operands[side];
            let rounded = with_format(rounded, self.config[side].choose(own, &mut cx.env.chooser));
            let value = convert(cx, operands.get(side).unwrap_or(&one), own, rounded)?;
            convert(cx, &value, rounded, self.sums)
        };
        Ok([factor(0)?, factor(1)?])
    }

    fn finish(&self, cx: &mut OpContext<'_>, sums: Tensor) -> Step {
        Flow::result(convert(cx, &sums.into(), self.sums, self.result)?)
    }
}

/// A real or complex float in another format, if one is given.
fn with_format(element: Element, format: Option<Format>) -> Element {
    match (element, format) {
        (Element::Float(_), Some(format)) => Element::Float(format),
        (Element::Complex(_), Some(format)) => Element::Complex(format),
        _ => element,
    }
}

/// One loop of a contraction.
struct Loop {
    /// The dimension of the left operand that it follows.
    lhs_axis: Option<usize>,
    extent: i64,
    /// In the two operands and in the result.
    strides: [i64; 3],
}

/// For a result of these sizes.
fn loops(contraction: &Contraction, factors: [&Tensor; 2], sizes: &[i64]) -> Vec<Loop> {
    let strides = factors.map(moving::strides_of);
    let kept = contraction.kept.iter().zip(row_major_strides(sizes));
    let summed = contraction.summed.iter().map(|axes| (axes, 0));
    let describe = |(axes, in_result): (&[Option<usize>; 2], i64)| {
        let extent = (0..2).find_map(|side| Some(factors[side].shape()[axes[side]?]));
        let [in_lhs, in_rhs] = [0, 1].map(|side| axes[side].map_or(0, |axis| strides[side][axis]));
        Loop {
            lhs_axis: axes[0],
            extent: extent.unwrap_or(1) as i64,
            strides: [in_lhs, in_rhs, in_result],
        }
    };
    kept.chain(summed).map(describe).collect()
}

struct Dot {
    contraction: Contraction,
    precision: Precision,
}

impl Dot {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        if op.has_attr("sparsity_config") || op.has_attr("block_scaling_config") {
            return Err(Stop::unsupported(
                "a product of sparse or block-scaled operands",
            ));
        }
        Ok(Self {
            contraction: Contraction::read(*op).map_err(Stop::invalid)?,
            precision: Precision::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let sizes = result_sizes(cx, &operands)?;
        let element = self.precision.sums;
        let zeros = Tensor::splat(&shape_of(&sizes)?, element.zero());
        let factors = self.precision.factors(cx, &operands)?;
        let factors = tensors(&factors)?;
        let mut nest = Nest::default();
        for Loop {
            extent, strides, ..
        } in loops(&self.contraction, factors, &sizes)
        {
            nest.push(extent, strides);
        }
        let sums = sum_products(cx, element, nest, factors, zeros)?;
        self.precision.finish(cx, sums)
    }
}

struct Convolve {
    convolution: Convolution,
    /// Reversing a window is reversing these dimensions of the kernel.
    reversed: Vec<usize>,
    precision: Precision,
}

impl Convolve {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let read = syntax::Convolution::read(*op).map_err(Stop::invalid)?;
        Ok(Self {
            convolution: Convolution {
                input: read.input,
                kernel: read.kernel,
                output: read.output,
                windows: read.windows,
                feature_groups: read.feature_groups,
                batch_groups: read.batch_groups,
            },
            reversed: read.reversed,
            precision: Precision::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let mut convolution = self.convolution.clone();
        if operands.len() > 2 {
            let edges = integers(cx, &operands, 2)?;
            for (window, &[low, high]) in convolution.windows.iter_mut().zip(edges.as_chunks().0) {
                window.padding.low = low;
                window.padding.high = high;
            }
        }
        let [input, mut kernel] = self.precision.factors(cx, &operands)?;
        if !self.reversed.is_empty() {
            kernel = moving::reverse(kernel.tensor()?, &self.reversed)?.into();
        }
        let sums = convolution.run(cx, self.precision.sums, input.tensor()?, kernel.tensor()?)?;
        self.precision.finish(cx, sums)
    }
}

struct RaggedDot {
    ragged: Ragged,
    precision: Precision,
}

impl RaggedDot {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            ragged: Ragged::read(*op).map_err(Stop::invalid)?,
            precision: Precision::prepare(op)?,
        })
    }

    /// The groups take the ragged dimension from its start. Rows that they leave are zero.
    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let Ragged {
            contraction,
            axis,
            role,
        } = &self.ragged;
        let sizes = result_sizes(cx, &operands)?;
        let element = self.precision.sums;
        let mut sums = Tensor::splat(&shape_of(&sizes)?, element.zero());
        let factors = self.precision.factors(cx, &operands)?;
        let factors = tensors(&factors)?;
        let length = factors[0].shape()[*axis] as i64;
        let group_sizes = match role {
            RaggedRole::Batch => vec![length],
            _ => group_sizes(cx, &operands, length)?,
        };
        let one_group = &sizes[sizes.len() - contraction.kept.len()..];
        let next_group: [i64; 3] = match *role {
            RaggedRole::Rows { group_axis } => [0, moving::strides_of(factors[1])[group_axis], 0],
            _ => [0, 0, one_group.iter().product()],
        };
        let mut start = 0;
        for (group, size) in (0..).zip(group_sizes) {
            let mut nest = self.nest(factors, one_group, start, size);
            for (place, stride) in nest.places.iter_mut().zip(next_group) {
                place.offset += group * stride;
            }
            sums = sum_products(cx, element, nest, factors, sums)?;
            start += size;
        }
        self.precision.finish(cx, sums)
    }

    /// The loops for one group, which has `size` indices of the ragged dimension from `start` on.
    fn nest(&self, factors: [&Tensor; 2], sizes: &[i64], start: i64, size: i64) -> Nest<3> {
        let mut nest = Nest::default();
        for Loop {
            lhs_axis,
            extent,
            strides,
        } in loops(&self.ragged.contraction, factors, sizes)
        {
            if lhs_axis != Some(self.ragged.axis) {
                nest.push(extent, strides);
                continue;
            }
            nest.push(size, strides);
            for (place, stride) in nest.places.iter_mut().zip(strides) {
                place.offset += start * stride;
            }
        }
        nest
    }
}

/// Undefined behaviour unless the groups fit in a dimension of this length.
fn group_sizes(cx: &OpContext<'_>, operands: &[Value], length: i64) -> Result<Vec<i64>> {
    let count = sizes_of(operands[2].tensor()?.shape()).pop().unwrap_or(0) as usize;
    let mut sizes = integers(cx, operands, 2)?;
    if sizes
        .chunks(count.max(1))
        .any(|batch| *batch != sizes[..count])
    {
        return Err(Stop::unsupported(
            "group sizes that differ from batch to batch",
        ));
    }
    sizes.truncate(count);
    let total = sizes.iter().copied().fold(0, i64::saturating_add);
    if total > length || sizes.iter().any(|&size| size < 0) {
        let message =
            format!("groups of the sizes {sizes:?} do not fit a dimension of size {length}");
        return Err(Stop::ub(Ub::Precondition, message));
    }
    Ok(sizes)
}
