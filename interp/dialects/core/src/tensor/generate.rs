//! Tensors whose elements a region computes from their indices.

use mliri_ir::Op;
use mliri_kit::control::define_yield;
use mliri_kit::mixed_list::MixedList;
use mliri_kit::shape::{
    Indices, advance, check_shape, dynamic_sizes, position_in, shape_of, sizes_of,
};
use mliri_kit::slice::Slice;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::{add_sizes, blank_result};

pub(super) fn register(ops: &mut Ops) {
    ops.define("tensor.generate", Generate::prepare, Generate::run);
    ops.define("tensor.pad", Pad::prepare, Pad::run);
    define_yield(ops, "tensor.yield");
}

/// The body gives each element of the result.
struct Generate {
    sizes: Operands,
    body: Body,
}

impl Generate {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            sizes: op.variadic("sizes")?,
            body: Body::of(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let sizes = dynamic_sizes(cx, cx.result_type(0), self.sizes)?;
        Generation::start(cx, self.body, sizes, None)
    }
}

/// The source, with elements from the body before and after it in each dimension. No amount of
/// padding may be negative.
struct Pad {
    source: Operand,
    low: MixedList,
    high: MixedList,
    body: Body,
}

impl Pad {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            low: MixedList::prepare(op, "static_low", op.variadic("low")?, "the padding")?,
            high: MixedList::prepare(op, "static_high", op.variadic("high")?, "the padding")?,
            body: Body::of(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let low = self.low.read(cx)?;
        let high = self.high.read(cx)?;
        if let Some(negative) = low.iter().chain(&high).find(|&&amount| amount < 0) {
            let message = format!("the padding {negative} is negative");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let elements = cx.read(self.source)?;
        let slice = Slice::dense(low, sizes_of(elements.tensor()?.shape()));
        let mut sizes = Indices::new();
        for (axis, &after) in high.iter().enumerate() {
            let end_of_source = add_sizes(slice.offsets[axis], slice.sizes[axis])?;
            sizes.push(add_sizes(end_of_source, after)?);
        }
        check_shape(cx.result_type(0), &sizes)?;
        Generation::start(cx, self.body, sizes, Some(Given { slice, elements }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Body {
    /// It gives every element one value and does nothing else, so it need run only once.
    Uniform,
    /// It runs for each element.
    Varying,
}

impl Body {
    fn of(op: Op<'_>) -> Self {
        let Some(block) = op.region(0).entry() else {
            return Self::Varying;
        };
        let indices = block.argument_ids();
        let is_uniform = |op: Op<'_>| match op.name() {
            "arith.constant" => true,
            "tensor.yield" => !op.operand_ids().iter().any(|value| indices.contains(value)),
            _ => false,
        };
        if block.ops().all(is_uniform) {
            Self::Uniform
        } else {
            Self::Varying
        }
    }
}

/// The part of a result that the body does not compute.
#[derive(Clone)]
struct Given {
    slice: Slice,
    elements: Value,
}

impl Given {
    fn contains(&self, indices: &[i64]) -> bool {
        let Slice { offsets, sizes, .. } = &self.slice;
        (0..indices.len()).all(|axis| (0..sizes[axis]).contains(&(indices[axis] - offsets[axis])))
    }
}

/// A result that is being filled in, in row-major order.
#[derive(Clone)]
struct Generation {
    body: Body,
    result: Tensor,
    sizes: Indices,
    /// The indices of the next element.
    indices: Indices,
    given: Option<Given>,
}

impl Generation {
    fn start(cx: &mut OpContext<'_>, body: Body, sizes: Indices, given: Option<Given>) -> Step {
        let mut result = blank_result(cx, &sizes)?;
        if body == Body::Varying {
            // This refuses a size over the limit before the body has run that often.
            result.spread()?;
        }
        let is_all_given = given
            .as_ref()
            .is_some_and(|given| given.slice.sizes == sizes);
        let generation = Self {
            body,
            result,
            indices: smallvec![0; sizes.len()],
            sizes,
            given,
        };
        if is_all_given || generation.result.is_empty() {
            return generation.finish();
        }
        generation.enter_body(cx)
    }

    /// Runs the body for the next element that is not given.
    fn enter_body(mut self, cx: &mut OpContext<'_>) -> Step {
        if self.body == Body::Varying
            && let Some(given) = &self.given
        {
            while given.contains(&self.indices) {
                if !advance(&mut self.indices, &self.sizes) {
                    return self.finish();
                }
            }
        }
        let arguments = self.indices.iter().copied().map(Value::index).collect();
        cx.then(move |cx, mut yielded: Values| self.set_element(cx, yielded.remove(0)));
        Flow::enter(cx.op().region(0), arguments)
    }

    fn set_element(mut self, cx: &mut OpContext<'_>, element: Value) -> Step {
        if self.body == Body::Uniform {
            self.result = Tensor::splat(&shape_of(&self.sizes)?, element);
            return self.finish();
        }
        let position = position_in(self.result.shape(), &self.indices)?;
        self.result.set(position, element)?;
        if advance(&mut self.indices, &self.sizes) {
            self.enter_body(cx)
        } else {
            self.finish()
        }
    }

    fn finish(mut self) -> Step {
        if let Some(Given { slice, elements }) = &self.given {
            slice.insert(elements.tensor()?, &mut self.result)?;
        }
        Flow::result(self.result)
    }
}
