//! Tensors whose elements a region computes from their indices.

use mliri_ir::Op;
use mliri_kit::control::define_yield;
use mliri_kit::shape::{
    Indices, advance, check_shape, dynamic_sizes, mixed_list, position_in, shape_of, sizes_of,
};
use mliri_kit::slice::Slice;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::{blank_result, too_large};

pub(super) fn register(ops: &mut Ops) {
    ops.add("tensor.generate", |cx| {
        let sizes = dynamic_sizes(cx, cx.result_type(0), 0..cx.op().operand_ids().len())?;
        Generation::start(cx, sizes, None)
    });
    ops.add("tensor.pad", pad);
    define_yield(ops, "tensor.yield");
}

fn pad(cx: &mut OpContext<'_>) -> Step {
    let low = mixed_list(cx, "static_low", cx.op().operand_group(1), "the padding")?;
    let high = mixed_list(cx, "static_high", cx.op().operand_group(2), "the padding")?;
    if let Some(negative) = low.iter().chain(&high).find(|&&amount| amount < 0) {
        return Err(Stop::ub(
            Ub::Precondition,
            format!("the padding {negative} is negative"),
        ));
    }
    let source = cx.operand(0)?;
    let inner = Slice::dense(low, sizes_of(source.tensor()?.shape()));
    let padded = |axis: usize| {
        inner.offsets[axis]
            .checked_add(inner.sizes[axis])?
            .checked_add(high[axis])
    };
    let sizes: Indices = (0..high.len())
        .map(padded)
        .collect::<Option<_>>()
        .ok_or_else(too_large)?;
    check_shape(cx.result_type(0), &sizes)?;
    Generation::start(cx, sizes, Some((inner, source)))
}

/// Whether the body gives every element one value and does nothing else, so that it need run only
/// once.
struct IsUniform(bool);

impl IsUniform {
    fn of(op: Op<'_>) -> Result<Self> {
        Ok(Self(op.region(0).entry().is_some_and(|body| {
            body.ops().all(|op| match op.name() {
                "tensor.yield" => !body.argument_ids().contains(&op.operand_ids()[0]),
                name => name == "arith.constant",
            })
        })))
    }
}

#[derive(Clone)]
struct Generation {
    result: Tensor,
    sizes: Indices,
    /// Of the next element.
    indices: Indices,
    /// The part of the result that the body does not compute, and its elements.
    given: Option<(Slice, Value)>,
}

impl Generation {
    fn start(cx: &mut OpContext<'_>, sizes: Indices, given: Option<(Slice, Value)>) -> Step {
        let mut result = blank_result(cx, &sizes)?;
        if !cx.cached(IsUniform::of)?.0 {
            // Refuses a size over the limit before the body has run that often.
            result.spread()?;
        }
        let is_given = given.as_ref().is_some_and(|(part, _)| part.sizes == sizes);
        let generation = Self {
            result,
            indices: smallvec![0; sizes.len()],
            sizes,
            given,
        };
        if is_given || generation.result.is_empty() {
            generation.finish()
        } else {
            generation.run(cx)
        }
    }

    fn is_given(&self) -> bool {
        self.given.as_ref().is_some_and(|(part, _)| {
            (self.indices.iter().zip(&part.offsets).zip(&part.sizes))
                .all(|((index, &offset), &size)| (offset..offset + size).contains(index))
        })
    }

    fn run(mut self, cx: &mut OpContext<'_>) -> Step {
        let is_uniform = cx.cached(IsUniform::of)?.0;
        while !is_uniform && self.is_given() {
            if !advance(&mut self.indices, &self.sizes) {
                return self.finish();
            }
        }
        let arguments = self.indices.iter().copied().map(Value::index).collect();
        cx.then(move |cx, mut yielded: Values| {
            let element = yielded.remove(0);
            if is_uniform {
                self.result = Tensor::splat(&shape_of(&self.sizes)?, element);
                return self.finish();
            }
            self.result
                .set(position_in(self.result.shape(), &self.indices)?, element)?;
            if advance(&mut self.indices, &self.sizes) {
                self.run(cx)
            } else {
                self.finish()
            }
        });
        Flow::enter(cx.op().region(0), arguments)
    }

    fn finish(mut self) -> Step {
        if let Some((part, elements)) = &self.given {
            part.insert(elements.tensor()?, &mut self.result)?;
        }
        Flow::result(self.result)
    }
}
