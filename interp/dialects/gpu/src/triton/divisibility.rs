//! `tt.divisibility`, which `tl.multiple_of` leaves on an op, and a launch on its arguments. The
//! compiler widens accesses and drops masks on the strength of it.
//!
//! Of a tensor it promises a multiple in the first lane of each contiguous group. Kernels promise
//! that of lanes which they mask off, too. So a lane that breaks it is a fault only if it is used.

use mliri_ir::{Attr, Op};
use mliri_kit::shape::indices_at;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::hints::{MAX_DEPTH, promised};
use super::pointers::size_of_element;
use super::{extents, lanes_of, value_of};

const ATTRIBUTE: &str = "tt.divisibility";

/// Makes the ops that have been defined keep the promises that they carry.
pub(crate) fn check_on_all(ops: &mut Ops) {
    for def in ops.defs() {
        def.intercept(check_result)
            .decode_unless(|op| op.has_attr(ATTRIBUTE));
    }
}

fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Pointer(pointer) if pointer.is_defined() => Some(pointer.address() as i64),
        Value::Number(number) => number.to_i64(),
        _ => None,
    }
}

fn broken(what: &str, value: i64, divisor: i64) -> Stop {
    let message = format!("{what} is {value}, but `{ATTRIBUTE}` promises a multiple of {divisor}");
    Stop::ub(Ub::Attribute, message)
}

pub(super) fn check_arguments(function: Op<'_>, arguments: &[Value]) -> Result<()> {
    let attributes = function.attr("arg_attrs").and_then(Attr::as_array);
    let pairs = attributes.unwrap_or_default().iter().zip(arguments);
    for (index, (attributes, argument)) in pairs.enumerate() {
        if let Some(divisor @ 1..) = attributes.get(ATTRIBUTE).and_then(Attr::as_i64)
            && let Some(first) = lanes_of(argument).iter().next()
            && let Some(value) = integer(&first).filter(|value| value % divisor != 0)
        {
            return Err(broken(&format!("argument {index}"), value, divisor));
        }
    }
    Ok(())
}

/// For an op that is a constant, and so has no moment at which it runs. It gives one group.
pub(super) fn check_range(range: Op<'_>, start: i64) -> Result<()> {
    match promised(range, ATTRIBUTE).as_deref() {
        Some(&[divisor]) if start % divisor.max(1) != 0 => Err(broken("lane [0]", start, divisor)),
        _ => Ok(()),
    }
}

/// Leaves the op to its general function, after which the result is checked.
fn check_result(cx: &mut OpContext<'_>) -> Option<Step> {
    if cx.op().has_attr(ATTRIBUTE) {
        cx.then(|cx, mut results| {
            if let Some(promise) = cx.prepared(|op| Ok(Promise::of(op)))? {
                promise.poison_breaches(cx, &mut results[0])?;
            }
            Ok(Flow::Next(results))
        });
    }
    None
}

/// How the compiler divides an axis into contiguous groups.
#[derive(Clone, Copy)]
enum Groups {
    OfLength(usize),
    /// It infers their length. A lane that does not go on from the one before surely starts one.
    Inferred,
}

struct Axis {
    extent: usize,
    stride: usize,
    divisor: i64,
    groups: Groups,
}

struct Promise {
    axes: Vec<Axis>,
    /// The difference between contiguous lanes.
    step: i64,
}

/// Whether the compiler may infer that some lanes of a value are contiguous.
fn may_be_contiguous(value: mliri_ir::Value<'_>, depth: u32) -> bool {
    if extents(value.ty()).is_empty() {
        return false;
    }
    let Some(op) = value.defining_op().filter(|_| depth < MAX_DEPTH) else {
        return true;
    };
    match op.name() {
        _ if op.has_attr("tt.contiguity") || op.regions().len() > 0 => true,
        "tt.make_range" | "tt.call" => true,
        "tt.load" => false,
        _ => op
            .operands()
            .any(|operand| may_be_contiguous(operand, depth + 1)),
    }
}

impl Promise {
    fn of(op: OpView<'_>) -> Option<Self> {
        let divisors = promised(*op, ATTRIBUTE)?;
        let lengths = promised(*op, "tt.contiguity");
        let result = op.result(0);
        let shape = extents(result.ty());
        let is_inferred = may_be_contiguous(result, 0);
        let axis = |(axis, &divisor): (usize, &i64)| Axis {
            extent: shape.get(axis).copied().unwrap_or(1),
            stride: shape.iter().skip(axis + 1).product(),
            divisor: divisor.max(1),
            groups: match &lengths {
                Some(lengths) => Groups::OfLength(lengths[axis].max(1) as usize),
                None if is_inferred => Groups::Inferred,
                None => Groups::OfLength(1),
            },
        };
        let pointee = result.ty().lane().pointee();
        Some(Self {
            axes: divisors.iter().enumerate().map(axis).collect(),
            step: pointee.map_or(1, size_of_element) as i64,
        })
    }

    /// The divisor that a lane lacks. Authors give the same one for all axes, where only one is
    /// contiguous, so only a lane that starts a group along each is held to them.
    fn breach(&self, values: &[Option<i64>], lane: usize) -> Option<i64> {
        let value = values[lane]?;
        let starts_group = |axis: &Axis| {
            let index = lane / axis.stride % axis.extent;
            let jumps = |before: i64| before.wrapping_add(self.step) != value;
            match axis.groups {
                Groups::OfLength(length) => index.is_multiple_of(length),
                Groups::Inferred => index == 0 || values[lane - axis.stride].is_some_and(jumps),
            }
        };
        if !self.axes.iter().rev().all(starts_group) {
            return None;
        }
        let mut divisors = self.axes.iter().map(|axis| axis.divisor);
        divisors.find(|divisor| value % divisor != 0)
    }

    fn poison_breaches(&self, cx: &mut OpContext<'_>, result: &mut Value) -> Result<()> {
        let lanes = lanes_of(result);
        let values = integers(&lanes);
        let breach = |lane| Some((lane, values[lane]?, self.breach(&values, lane)?));
        let breaches: Vec<_> = (0..values.len()).filter_map(breach).collect();
        let Some(&(first, value, divisor)) = breaches.first() else {
            return Ok(());
        };
        let what = match lanes.shape() {
            [] => "the result".to_owned(),
            shape => format!("lane {:?}", indices_at(shape, first)),
        };
        let poison = cx.value_against_hint(broken(&what, value, divisor));
        let ty = cx.result_type(0);
        let poison: Value = match ty.lane().bit_width() {
            Some(width) => Number::poison(width, poison).into(),
            None => Pointer::poison(poison).into(),
        };
        let mut lanes = lanes.into_owned();
        for (lane, ..) in breaches {
            lanes.set(lane, poison.clone())?;
        }
        *result = value_of(lanes, ty);
        Ok(())
    }
}

/// An entry for each lane, which is absent if the lane is not defined.
fn integers(lanes: &Tensor) -> Vec<Option<i64>> {
    if let Some(addresses) = lanes.addresses() {
        return addresses.iter().map(|bits| Some(bits as i64)).collect();
    }
    if let Some(words) = lanes.packed::<u32>() {
        return words
            .iter()
            .map(|&bits| Some((bits as i32).into()))
            .collect();
    }
    lanes.iter().map(|lane| integer(&lane)).collect()
}
