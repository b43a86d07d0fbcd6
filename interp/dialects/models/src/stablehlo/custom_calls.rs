//! The targets of `custom_call` that the specification, its tests and JAX give a meaning.

use mliri_ir::stablehlo::{self as syntax, shapes};
use mliri_ir::{Attr, Op, Type, TypeKind};
use mliri_kit::memref::allocation::allocate;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{check_same_shape, check_shape, sizes_of};
use mliri_machine::memory::Kind;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::body::Body;
use super::boundary::{all_known, check_results, element_of, extents, holds, integers, scalar};
use super::checking::Expectation;
use super::reducing::ReduceWindow;
use super::sorting::TopK;
use super::{elementwise, random};
use crate::tensors::Rule;

pub(super) fn register(ops: &mut Ops) {
    ops.define("stablehlo.custom_call", Target::prepare, |target, cx| {
        let operands = cx.consume_all()?;
        cx.then(check_results);
        target.run(cx, operands)
    })
    .partial("targets other than those in [stablehlo.md](stablehlo.md#custom-calls)");
}

enum Target {
    Check(Expectation),
    /// It says where a value is to lie, which changes no element.
    Annotation,
    /// A condition, and the numbers for its message.
    ShapeAssertion(String),
    Elementwise(Rule),
    /// With `k`, unless that is the second operand.
    TopK(Option<i64>),
    DynamicReduceWindow(Body),
    DynamicRandomBits,
    /// A tensor whose elements are undef.
    Uninitialised,
    CreateBuffer,
    Pin,
    Unpin,
}

impl Target {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let name = op
            .required("call_target_name")?
            .as_str()
            .unwrap_or_default();
        let operands: Vec<_> = op.operands().map(|operand| operand.ty()).collect();
        let results: Vec<_> = op.results().map(|result| result.ty()).collect();
        let elementwise = |mnemonic| elementwise::rule(*op, mnemonic).map(Self::Elementwise);
        let is_memref = |ty: &Type| matches!(ty.kind(), TypeKind::MemRef { .. });
        let is_pair = |a: &Type, b: &Type| a.lane() == b.lane() && a.ranked_shape().is_some();
        Ok(match (name, &operands[..], &results[..]) {
            // The tolerances are those of StableHLO's interpreter, for which its tests are written.
            ("check.expect_eq", [a, b], []) if is_pair(a, b) => Self::Check(Expectation::Equal),
            ("check.expect_close", [a, b], []) if is_pair(a, b) => {
                Self::Check(Expectation::Ulps(0, 3))
            }
            ("check.expect_almost_eq", [a, b], []) if is_pair(a, b) => {
                Self::Check(Expectation::Within(1e-3))
            }
            ("check.eq", [a, b], [ok]) if is_pair(a, b) && ok.lane().bit_width() == Some(1) => {
                Self::Check(Expectation::Within(1e-4))
            }
            ("Sharding" | "LayoutConstraint" | "annotate_device_placement", [a], [b])
                if is_pair(a, b) =>
            {
                Self::Annotation
            }
            ("shape_assertion", [_, ..], []) => {
                let message = op.attr("error_message").and_then(Attr::as_str);
                Self::ShapeAssertion(message.unwrap_or("a shape assertion failed").into())
            }
            ("mhlo.erf", [a], [b]) if is_pair(a, b) => elementwise("erf")?,
            ("mhlo.tan", [a], [b]) if is_pair(a, b) => elementwise("tan")?,
            ("cpu_lgamma_ffi", [a], [b]) if is_pair(a, b) => elementwise("lgamma")?,
            ("cpu_digamma_ffi", [a], [b]) if is_pair(a, b) => elementwise("digamma")?,
            ("mhlo.topk", [a], [b, _])
                if is_pair(a, b)
                    && let Some(k) = top_count(*op) =>
            {
                Self::TopK(Some(k))
            }
            ("stablehlo.dynamic_top_k", [a, _, ..], [b, _]) if is_pair(a, b) => Self::TopK(None),
            ("stablehlo.dynamic_reduce_window", _, [_, ..])
                if operands.len() == 2 * results.len() + 5 =>
            {
                Self::DynamicReduceWindow(reducer(op, &results)?)
            }
            ("stablehlo.dynamic_rng_bit_generator", [a, _], [b, _]) if is_pair(a, b) => {
                Self::DynamicRandomBits
            }
            ("AllocateBuffer", [], [result]) if !is_memref(result) => Self::Uninitialised,
            ("CreateBuffer", [], [buffer]) if is_memref(buffer) => Self::CreateBuffer,
            ("Pin", [a], [buffer]) if is_memref(buffer) && is_pair(a, buffer) => Self::Pin,
            ("Unpin", [buffer], [b]) if is_memref(buffer) && is_pair(b, buffer) => Self::Unpin,
            _ => return Err(Stop::unsupported(format!("the custom call `{name}`"))),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, mut operands: Values) -> Step {
        match self {
            Self::Check(expectation) => {
                expectation.check(cx, &operands[0], &operands[1])?;
                Flow::results(cx.op().results().map(|_| scalar(Value::bool(true))))
            }
            Self::Annotation => Ok(Flow::Next(operands)),
            Self::ShapeAssertion(message) => assert_shape(cx, message, &operands),
            Self::Elementwise(rule) => elementwise::apply(rule, cx, operands),
            Self::TopK(k) => {
                let k = k.map_or_else(|| element_of(&operands[1])?.to_i64("the count"), Ok)?;
                holds(cx.op(), shapes::top_k(&extents(operands[0].tensor()?), k))?;
                TopK {
                    k: k as usize,
                    is_stable: true,
                }
                .run(cx, operands)
            }
            Self::DynamicReduceWindow(body) => reduce_windows(cx, body, operands),
            Self::DynamicRandomBits => {
                let sizes = integers(cx, &operands, 1)?;
                random::generate_bits(cx, operands.remove(0), &sizes)
            }
            Self::Uninitialised => {
                Flow::result(Value::filled(cx.result_type(0), Fill::Undef, cx.layout())?)
            }
            Self::CreateBuffer => {
                let sizes = all_known(cx.result_type(0).ranked_shape().unwrap_or(&[None]))?;
                Flow::result(new_buffer(cx, &sizes)?)
            }
            Self::Pin => {
                let tensor = operands[0].tensor()?;
                let buffer = new_buffer(cx, &sizes_of(tensor.shape()))?;
                View::new(&buffer, cx.result_type(0), cx.layout())?.write(cx, tensor)?;
                Flow::result(buffer)
            }
            Self::Unpin => {
                let view = View::new(&operands[0], cx.op().operand(0).ty(), cx.layout())?;
                let tensor = view.read(cx)?;
                cx.memory.free(view.memref().allocated, Kind::Heap)?;
                Flow::result(tensor)
            }
        }
    }
}

fn top_count(op: Op<'_>) -> Option<i64> {
    let attributes = op.attr("mhlo.attributes")?;
    let is_largest = attributes.get("largest").and_then(Attr::as_bool) != Some(false);
    attributes.get("k").filter(|_| is_largest)?.as_i64()
}

fn new_buffer(cx: &mut OpContext<'_>, sizes: &[i64]) -> Result<Value> {
    check_shape(cx.result_type(0), sizes)?;
    let view = allocate(cx, cx.result_type(0), sizes, &[], Kind::Heap, None)?;
    Ok(view.memref().clone().into())
}

/// The message has `{0}` for the operand after the condition, and so on.
fn assert_shape(cx: &OpContext<'_>, message: &str, operands: &[Value]) -> Step {
    if element_of(&operands[0])?.to_bool("the asserted condition")? {
        return Flow::done();
    }
    let mut message = message.to_owned();
    for position in 1..operands.len() {
        let numbers: Vec<_> = integers(cx, operands, position)?
            .iter()
            .map(i64::to_string)
            .collect();
        message = message.replace(&format!("{{{}}}", position - 1), &numbers.join(", "));
    }
    Err(Stop::trap(message))
}

/// The function that a `dynamic_reduce_window` calls, which combines two elements of each result.
fn reducer(op: OpView<'_>, results: &[&Type]) -> Result<Body> {
    let symbols = op
        .attr("called_computations")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    let function = symbols
        .first()
        .and_then(|symbol| op.resolve(symbol.as_symbol()?));
    let are_elements = |types: &[Type], times: usize| {
        let is_element = |(ty, result): (&Type, &&Type)| {
            ty.ranked_shape() == Some(&[]) && ty.lane() == result.lane()
        };
        types.len() == times * results.len()
            && types.iter().zip(results.iter().cycle()).all(is_element)
    };
    let combines = |function: &Op<'_>| match function
        .attr("function_type")
        .and_then(Attr::as_type)
        .map(Type::kind)
    {
        Some(TypeKind::Function { inputs, results }) => {
            are_elements(inputs, 2) && are_elements(results, 1)
        }
        _ => false,
    };
    match function.filter(combines) {
        Some(function) => Ok(Body::of_function(function, op.program())),
        None => Err(Stop::invalid(
            "the custom call needs a function that reduces its elements",
        )),
    }
}

/// The last five operands are what `reduce_window` has as attributes.
fn reduce_windows(cx: &mut OpContext<'_>, body: &Body, operands: Values) -> Step {
    let count = cx.op().results().len();
    let shape = operands[0].tensor()?.shape();
    for input in &operands[..count] {
        check_same_shape(input.tensor()?.shape(), shape)?;
    }
    let lists = (2 * count..operands.len()).map(|position| integers(cx, &operands, position));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    let edges: Vec<_> = lists[4].chunks(2).map(Vec::from).collect();
    let windows = syntax::windows(
        [&lists[0], &lists[1], &lists[2], &lists[3]],
        &edges,
        shape.len(),
    );
    let windows = holds(cx.op(), windows)?;
    ReduceWindow {
        body: body.clone(),
        windows,
    }
    .run(cx, operands)
}
