//! The ops that combine elements by a body: reductions, their windows, and `map`.

use std::sync::Arc;

use mliri_ir::stablehlo::shapes;
use mliri_kit::lanewise::map_numbers;
use mliri_kit::shape::{shape_of, sizes_of};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, Format};
use mliri_semantics::{Choice, Env};

use super::body::{Body, Caller};
use super::boundary::{add, axes, define, element_of, tensors};
use super::conversion::to_type;
use crate::tensors::nest::{Nest, Points};
use crate::tensors::windows::{self, Window};
use crate::tensors::{folding, moving};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "stablehlo.reduce", Reduce::prepare, Reduce::run);
    define(
        ops,
        "stablehlo.reduce_window",
        ReduceWindow::prepare,
        ReduceWindow::run,
    );
    define(
        ops,
        "stablehlo.select_and_scatter",
        SelectAndScatter::prepare,
        SelectAndScatter::run,
    );
    add(ops, "stablehlo.map", |cx, inputs| {
        let body = cx.prepared(|op| Ok(Body::of_region(op, 0)))?;
        let result = inputs[0].tensor()?.shape().into();
        body.serve(
            cx,
            Map {
                inputs,
                shape: result,
                result: None,
                position: 0,
            },
        )
    });
}

/// Converts each operand from `first` on to the element type of the result in its place.
pub(super) fn promoted(cx: &mut OpContext<'_>, operands: &[Value], first: usize) -> Result<Values> {
    let pairs = (first..).zip(cx.op().results());
    let promote = |(position, result): (usize, mliri_ir::Value<'_>)| {
        let from = cx.op().operand(position).ty();
        to_type(cx, &operands[position], from, result.ty())
    };
    pairs.map(promote).collect()
}

/// At each point of the nest, `results = body(results, terms)`.
///
/// The order is implementation-defined, so the chooser may take the terms from the other end.
pub(super) fn fold(
    cx: &mut OpContext<'_>,
    body: &Body,
    mut nest: Nest<2>,
    terms: Values,
    mut initial: Values,
) -> Step {
    if let Some(operation) = &body.combiner {
        let initial = std::mem::replace(initial[0].tensor_mut()?, moving::empty(&[0])?);
        return Flow::result(folding::fold(
            cx,
            operation,
            nest,
            terms[0].tensor()?,
            initial,
        )?);
    }
    let is_backward = !nest.is_empty() && nest.choose_direction(&mut cx.env.chooser);
    let fold = Fold {
        is_backward,
        ..Fold::new(body, nest.points(), terms, initial)
    };
    body.serve(cx, fold)
}

/// Gives each term in turn to one element of the results.
#[derive(Clone)]
pub(super) struct Fold<P> {
    /// The position of a term, and that of the results which take it.
    pairs: P,
    terms: Values,
    results: Values,
    /// Whether the terms come last to first. Each is then the left operand of the body.
    is_backward: bool,
    roundings: Arc<[Option<(BinaryOp, Format)>]>,
    /// The position of the results that the call under way gives.
    target: usize,
}

impl<P> Fold<P> {
    pub fn new(body: &Body, pairs: P, terms: Values, initial: Values) -> Self {
        Self {
            pairs,
            terms,
            results: initial,
            is_backward: false,
            roundings: Arc::clone(&body.roundings),
            target: 0,
        }
    }
}

/// Appends the element at one position of each tensor.
pub(super) fn push_elements(arguments: &mut Vec<Value>, tensors: &[Value], position: usize) {
    let tensors = tensors.iter().filter_map(|value| value.tensor().ok());
    arguments.extend(tensors.map(|tensor| tensor.get(position)));
}

impl<P: Iterator<Item = [i64; 2]> + Clone + Send + Sync + 'static> Caller for Fold<P> {
    fn next_call(&mut self, arguments: &mut Vec<Value>) -> bool {
        let Some([term, target]) = self.pairs.next() else {
            return false;
        };
        self.target = target as usize;
        push_elements(arguments, &self.results, self.target);
        push_elements(arguments, &self.terms, term as usize);
        if self.is_backward {
            arguments.rotate_left(self.results.len());
        }
        true
    }

    fn accept(&mut self, returned: &[Value], env: &mut Env) -> Result<()> {
        for ((result, element), rounding) in
            self.results.iter_mut().zip(returned).zip(&*self.roundings)
        {
            let element = match *rounding {
                Some((op, format)) if env.chooser.perturbs() => {
                    perturbed(op, format, element, env)?
                }
                _ => element.clone(),
            };
            result.tensor_mut()?.set(self.target, element)?;
        }
        Ok(())
    }

    fn finish(self, _: &mut OpContext<'_>) -> Step {
        Ok(Flow::Next(self.results))
    }
}

/// Moves a partial sum or product as far as another order of its terms might.
fn perturbed(op: BinaryOp, format: Format, partial: &Value, env: &mut Env) -> Result<Value> {
    if let Value::Fields(parts) = partial {
        let parts = parts.iter().map(|part| perturbed(op, format, part, env));
        return Ok(Value::from_fields(parts.collect::<Result<_>>()?));
    }
    map_numbers([partial], |[number]| {
        Ok(float::perturb_partial(op, format, number, env))
    })
}

/// Results of these sizes that hold the initial values, which are scalars.
///
/// An implementation may take an initial value more than once. That shows if it is no identity.
fn initial_results(
    cx: &mut OpContext<'_>,
    body: &Body,
    inits: &[Value],
    sizes: &[i64],
) -> Result<Values> {
    let shape = shape_of(sizes)?;
    let spread = |init| {
        let mut init = element_of(init)?;
        if let Some(operation) = &body.combiner {
            let twice = operation.apply(&[init.number()?; 2], &mut cx.env)?;
            init = cx
                .env
                .chooser
                .either(Choice::Unspecified, init, twice.into());
        }
        Ok(Tensor::splat(&shape, init).into())
    };
    inits.iter().map(spread).collect()
}

struct Reduce {
    body: Body,
    axes: Vec<usize>,
}

impl Reduce {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            body: Body::of_region(op, 0),
            axes: axes(op, "dimensions"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let inputs = promoted(cx, &operands, 0)?;
        let inits = promoted(cx, &operands, inputs.len())?;
        // An implementation need not take the initial value at all, so a lone term may stand.
        if self.axes.is_empty() && cx.env.chooser.either(Choice::Unspecified, false, true) {
            return Ok(Flow::Next(inputs));
        }
        let (nest, sizes) = Nest::reducing(inputs[0].tensor()?.shape(), &self.axes);
        let initial = initial_results(cx, &self.body, &inits, &sizes)?;
        fold(cx, &self.body, nest, inputs, initial)
    }
}

pub(super) struct ReduceWindow {
    pub body: Body,
    pub windows: Vec<Window>,
}

impl ReduceWindow {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            body: Body::of_region(op, 0),
            windows: shapes::pooling(*op).map_err(Stop::invalid)?,
        })
    }

    /// The inputs are padded with their initial values.
    pub fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let mut inputs = promoted(cx, &operands, 0)?;
        let inits = promoted(cx, &operands, inputs.len())?;
        let counts = windows::counts(inputs[0].tensor()?, &self.windows);
        let initial = initial_results(cx, &self.body, &inits, &counts)?;
        if counts.contains(&0) {
            return Ok(Flow::Next(initial));
        }
        for (input, init) in inputs.iter_mut().zip(&inits) {
            let padded = windows::padded(input.tensor()?, &element_of(init)?, &self.windows)?;
            if let std::borrow::Cow::Owned(padded) = padded {
                *input = padded.into();
            }
        }
        let nest = windows::nest(inputs[0].tensor()?, &self.windows, &counts);
        fold(cx, &self.body, nest, inputs, initial)
    }
}

struct SelectAndScatter {
    select: Body,
    scatter: Body,
    windows: Vec<Window>,
}

impl SelectAndScatter {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            select: Body::of_region(op, 0),
            scatter: Body::of_region(op, 1),
            windows: shapes::pooling(*op).map_err(Stop::invalid)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let [operand, source] = tensors(&operands)?;
        let init = promoted(cx, &operands, 2)?;
        let initial = initial_results(cx, &self.scatter, &init, &sizes_of(operand.shape()))?;
        if source.is_empty() {
            return Ok(Flow::Next(initial));
        }
        let positions = Tensor::from_fn(operand.shape(), |position| {
            Ok(Value::index(position as i64))
        })?;
        let positions = windows::padded(&positions, &Value::index(PADDING), &self.windows)?;
        let nest = windows::nest(&positions, &self.windows, &sizes_of(source.shape()));
        let selection = Selection {
            chosen: vec![PADDING; source.spread_out()?.len()],
            points: nest.points(),
            positions: Arc::new(positions.into_owned()),
            challenge: [0; 2],
            terms: promoted(cx, &operands, 1)?,
            operand: operands[0].clone(),
            initial,
        };
        self.select.serve(cx, selection)
    }
}

/// Stands for the position of an element that padding has added, which is never selected.
const PADDING: i64 = -1;

/// Finds the element that each window selects, and then gives it that window's term.
#[derive(Clone)]
struct Selection {
    operand: Value,
    /// For each element of the padded operand, its position before padding.
    positions: Arc<Tensor>,
    points: Points<2>,
    /// For each window, the position of the element that is selected so far.
    chosen: Vec<i64>,
    /// The window of the call under way, and the position that is selected if it gives false.
    challenge: [i64; 2],
    terms: Values,
    initial: Values,
}

impl Caller for Selection {
    fn next_call(&mut self, arguments: &mut Vec<Value>) -> bool {
        for [in_padded, window] in &mut self.points {
            let position = self
                .positions
                .get(in_padded as usize)
                .to_i64("the position");
            let candidate = position.unwrap_or(PADDING);
            let chosen = &mut self.chosen[window as usize];
            if *chosen == PADDING {
                *chosen = candidate;
            } else if candidate != PADDING {
                for position in [*chosen, candidate] {
                    push_elements(
                        arguments,
                        std::slice::from_ref(&self.operand),
                        position as usize,
                    );
                }
                self.challenge = [window, candidate];
                return true;
            }
        }
        false
    }

    fn accept(&mut self, returned: &[Value], _: &mut Env) -> Result<()> {
        if !returned[0].to_bool("the result of the selection")? {
            let [window, candidate] = self.challenge;
            self.chosen[window as usize] = candidate;
        }
        Ok(())
    }

    fn finish(self, cx: &mut OpContext<'_>) -> Step {
        let body = &cx.plan::<SelectAndScatter>()?.scatter;
        let pairs = (0..).zip(self.chosen).map(<[i64; 2]>::from);
        let pairs = pairs.filter(|&[_, target]| target != PADDING);
        body.serve(cx, Fold::new(body, pairs, self.terms, self.initial))
    }
}

#[derive(Clone)]
struct Map {
    inputs: Values,
    shape: mliri_machine::value::Shape,
    /// Absent until there is an element to fill it with.
    result: Option<Tensor>,
    position: usize,
}

impl Caller for Map {
    fn next_call(&mut self, arguments: &mut Vec<Value>) -> bool {
        let has_more = self.inputs[0]
            .tensor()
            .is_ok_and(|input| self.position < input.len());
        if has_more {
            push_elements(arguments, &self.inputs, self.position);
        }
        has_more
    }

    fn accept(&mut self, returned: &[Value], _: &mut Env) -> Result<()> {
        let filled = || Tensor::splat(&self.shape, returned[0].clone());
        let result = self.result.get_or_insert_with(filled);
        result.set(self.position, returned[0].clone())?;
        self.position += 1;
        Ok(())
    }

    fn finish(self, _: &mut OpContext<'_>) -> Step {
        match self.result {
            Some(result) => Flow::result(result),
            None => Flow::result(moving::empty(&sizes_of(&self.shape))?),
        }
    }
}
