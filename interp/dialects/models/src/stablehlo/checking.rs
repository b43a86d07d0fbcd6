//! What StableHLO's tests expect of a value, and the ops with which they show one. An expectation
//! that does not hold is a trap.

use mliri_ir::{Attr, Type};
use mliri_kit::printing::Scalar;
use mliri_kit::shape::{indices_at, show_shape};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Survey, Value};
use mliri_machine::{Flow, HoldsValues, OpContext, Step, meter};
use mliri_semantics::Signedness;
use mliri_semantics::float::{self, Format, total_order_word};
use rustc_hash::FxHashMap;

use super::boundary::integer;
use crate::tensors::Element;

pub(super) fn register(ops: &mut Ops) {
    for name in ["eq", "eq_const", "almost_eq", "almost_eq_const", "close"] {
        ops.define(&format!("check.expect_{name}"), Check::prepare, Check::run);
    }
    ops.define("interpreter.probe", probe_id, |id, cx| {
        let value = cx.consume_all()?.remove(0);
        let probes = cx.state_with_values::<Probes>();
        probes.0.entry(id.clone()).or_default().push(value.clone());
        Flow::result(value)
    });
    let probe = |op: OpView<'_>| Ok((probe_id(op)?, integer(op, "iteration") as usize));
    ops.define(
        "check.expect_serialized_eq",
        probe,
        |(id, iteration), cx| {
            let seen = cx.state_with_values::<Probes>().0.get(id);
            let Some(probed) = seen.and_then(|seen| seen.get(*iteration)).cloned() else {
                return Err(Stop::trap(format!(
                    "the probe {id} has no iteration {iteration}"
                )));
            };
            let expected = cx.consume_all()?.remove(0);
            Expectation::Equal.check(cx, &probed, &expected)?;
            Flow::done()
        },
    );
    ops.define_on("interpreter.print", ["operand"], |[operand], cx| {
        print(cx, &cx.read(operand)?, cx.type_of(operand))?;
        Flow::done()
    });
}

/// What each probe has seen, in order. No file is written.
#[derive(Clone, Default)]
struct Probes(FxHashMap<Attr, Vec<Value>>);

impl HoldsValues for Probes {
    fn survey(&self, survey: &mut Survey) {
        self.0
            .values()
            .flatten()
            .for_each(|value| survey.visit(value));
    }
}

fn probe_id(op: OpView<'_>) -> Result<Attr> {
    op.required("probe_id").cloned()
}

/// How near a float must be to the one that is expected. A NaN is near only to a NaN, and an
/// infinity only to itself. Integers must always be equal.
#[derive(Clone, Copy)]
pub(super) enum Expectation {
    Equal,
    /// The difference is at most this.
    Within(f64),
    /// The least and the greatest number of steps from one float to the next that lie between them.
    Ulps(u64, u64),
}

impl Expectation {
    /// Traps unless each element meets it. Both have the type of the running op's first operand.
    pub fn check(self, cx: &mut OpContext<'_>, actual: &Value, expected: &Value) -> Result<()> {
        actual.require_defined("the value to check")?;
        expected.require_defined("the expected value")?;
        let [actual, expected] = [actual.tensor()?, expected.tensor()?];
        if actual.shape() != expected.shape() {
            let [actual, expected] = [actual, expected].map(|tensor| show_shape(tensor.shape()));
            return Err(Stop::trap(format!(
                "a check failed: the shape is {actual}, not {expected}"
            )));
        }
        let element = stored_element(cx.op().operand(0).ty())?;
        for (position, pair) in actual.iter().zip(expected.iter()).enumerate() {
            meter::tick(position)?;
            if !self.is_met(element, &pair.0, &pair.1)? {
                let indices = indices_at(actual.shape(), position);
                let actual = show(cx, element, &pair.0)?;
                let expected = show(cx, element, &pair.1)?;
                return Err(Stop::trap(format!(
                    "a check failed: the element {indices:?} is {actual}, and should be {}{expected}",
                    self.describe()
                )));
            }
        }
        Ok(())
    }

    fn describe(self) -> String {
        match self {
            Self::Equal => String::new(),
            Self::Within(tolerance) => format!("within {tolerance} of "),
            Self::Ulps(least, greatest) => format!("{least} to {greatest} ULP from "),
        }
    }

    fn is_met(self, element: Element, actual: &Value, expected: &Value) -> Result<bool> {
        let Some(format) = element.format() else {
            return Ok(actual == expected);
        };
        let mut difference: f64 = 0.0;
        let mut ulps = 0;
        for (actual, expected) in parts(actual).iter().zip(parts(expected)) {
            let bits = [actual.to_u64("the value")?, expected.to_u64("the value")?];
            let [actual, expected] =
                bits.map(|bits| float::to_f64_word(format, bits).unwrap_or(f64::NAN));
            if actual == expected || (actual.is_nan() && expected.is_nan()) {
                continue;
            }
            if !actual.is_finite() || !expected.is_finite() {
                return Ok(false);
            }
            difference = difference.max((actual - expected).abs());
            ulps = ulps.max(ulps_between(format, bits));
        }
        Ok(match self {
            Self::Equal => ulps == 0,
            Self::Within(tolerance) => difference <= tolerance,
            Self::Ulps(least, greatest) => (least..=greatest).contains(&ulps),
        })
    }
}

/// The two zeros count as one float.
fn ulps_between(format: Format, bits: [u64; 2]) -> u64 {
    let [first, second] = bits.map(|bits| total_order_word(format, bits));
    first.abs_diff(second) - u64::from((first < 0) != (second < 0))
}

/// The two parts of a complex number, or a real one alone.
fn parts(element: &Value) -> &[Value] {
    element.fields().unwrap_or(std::slice::from_ref(element))
}

fn stored_element(ty: &Type) -> Result<Element> {
    match ty.lane().as_quantized() {
        Some(quantized) => Element::of(&quantized.storage_type()),
        None => super::boundary::element(ty),
    }
}

fn show(cx: &mut OpContext<'_>, element: Element, value: &Value) -> Result<String> {
    let mut texts = Vec::new();
    for part in parts(value) {
        let number = part.number()?;
        let float = element
            .format()
            .and_then(|format| float::to_f64(format, number));
        let mut digits = Vec::new();
        texts.push(match (float, element) {
            (Some(value), _) if element.width() <= 32 => format!("{:?}", value as f32),
            (Some(value), _) => format!("{value:?}"),
            (None, _) => {
                let is_signed = matches!(element, Element::Int(_, Signedness::Signed));
                let style = if is_signed {
                    Scalar::Signed
                } else {
                    Scalar::Unsigned
                };
                style.write(cx, number, &mut digits)?;
                String::from_utf8_lossy(&digits).into_owned()
            }
        });
    }
    Ok(match &texts[..] {
        [re, im] => format!("({re}, {im})"),
        _ => texts.concat(),
    })
}

/// Writes one line: the type, and the elements in row-major order.
pub(super) fn print(cx: &mut OpContext<'_>, value: &Value, ty: &Type) -> Result<()> {
    let element = stored_element(ty)?;
    let tensor = value.tensor()?.spread_out()?;
    let texts = tensor.iter().map(|lane| show(cx, element, &lane));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    cx.print(format!("{ty} [{}]\n", texts.join(", ")).as_bytes());
    Ok(())
}

/// An op of the `check` dialect.
struct Check {
    expectation: Expectation,
    /// What is expected, unless that is the second operand.
    constant: Option<Value>,
}

impl Check {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let tolerance = op.attr("tolerance").and_then(Attr::as_number);
        let ulps = |name| op.attr(name).and_then(Attr::as_u64);
        let expectation =
            if let Some(tolerance) = tolerance.and_then(|t| float::to_f64(Format::F64, t)) {
                Expectation::Within(tolerance)
            } else if let Some((least, greatest)) =
                ulps("min_ulp_difference").zip(ulps("max_ulp_difference"))
            {
                Expectation::Ulps(least, greatest)
            } else {
                Expectation::Equal
            };
        let read = |value| Value::from_attr(value, op.operand(0).ty(), op.module(), op.layout());
        Ok(Self {
            expectation,
            constant: op.attr("value").map(read).transpose()?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let operands = cx.consume_all()?;
        let expected = self
            .constant
            .as_ref()
            .unwrap_or(&operands[operands.len() - 1]);
        self.expectation.check(cx, &operands[0], expected)?;
        Flow::done()
    }
}
