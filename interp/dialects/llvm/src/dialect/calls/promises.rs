//! What LangRef's "Parameter Attributes" promise of one value, and which calls promise no more than
//! that.

use mliri_ir::{Attr, DataLayout, Op, Type};
use mliri_kit::lanewise;
use mliri_machine::memory::Action;
use mliri_machine::stop::{Reason, Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, Classes, FastMath, Format};
use mliri_semantics::{Cause, Number};

use super::contract::{Contract, Site, convention};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ValuePromises {
    /// Also where `dereferenceable` implies it.
    pub noundef: bool,
    pub nonnull: bool,
    /// A power of two above 1, or 0.
    pub align: u64,
    /// `[start, end)`, which may wrap. Equal bounds admit nothing.
    pub range: Option<(Number, Number)>,
    /// In bytes. `sret` and `byref` count here.
    pub dereferenceable: u64,
    pub dereferenceable_or_null: u64,
    pub nofpclass: Option<(Format, Classes)>,
}

/// The dictionary of attributes of one parameter of a function, or one argument of a call.
pub(super) fn parameter_attributes(op: Op<'_>, index: usize) -> Option<&Attr> {
    op.attr("arg_attrs")?.as_array()?.get(index)
}

pub(super) fn result_attributes(op: Op<'_>) -> Option<&Attr> {
    op.attr("res_attrs")?.as_array()?.first()
}

fn range_of(attr: &Attr) -> Option<(Number, Number)> {
    let [ty, start, end] = &attr.as_dialect()?.parameters[..] else {
        return None;
    };
    let width = ty.value.as_type()?.bit_width()?;
    let bound = |attr: &Attr| Some(Number::from_bigint(width, &attr.as_number()?.to_bigint()?));
    Some((bound(&start.value)?, bound(&end.value)?))
}

fn is_in_range(number: &Number, (start, end): &(Number, Number)) -> bool {
    fn holds<T: Ord>(value: T, start: T, end: T) -> bool {
        if start <= end {
            start <= value && value < end
        } else {
            start <= value || value < end
        }
    }
    match (number.to_u64(), start.to_u64(), end.to_u64()) {
        (Some(value), Some(start), Some(end)) => holds(value, start, end),
        _ => holds(number.to_biguint(), start.to_biguint(), end.to_biguint()),
    }
}

/// The format of a float, or of the floats in a vector, array or homogeneous struct.
pub(super) fn float_format(ty: &Type) -> Option<Format> {
    ty.fields()
        .and_then(<[_]>::first)
        .unwrap_or(ty)
        .lane()
        .float_format()
}

/// Applies `rule` to each number and pointer in a value.
fn map_scalars(value: &Value, rule: &mut impl FnMut(&Value) -> Result<Value>) -> Result<Value> {
    let mut of_lanes = |value: &Value| lanewise::map([value], &mut |[lane]| rule(lane));
    match value {
        Value::Fields(fields) => Ok(Value::from_fields(
            fields.iter().map(of_lanes).collect::<Result<_>>()?,
        )),
        _ => of_lanes(value),
    }
}

impl ValuePromises {
    /// `op` is a function or a call. An indirect call's function pointer is not counted.
    pub fn of_parameter(op: Op<'_>, index: usize, layout: &DataLayout) -> Self {
        let Some(attributes) = parameter_attributes(op, index) else {
            return Self::default();
        };
        let mut promises = Self::of(attributes, || {
            super::signature::parameter_types(op).get(index).copied()
        });
        let pointee = attributes
            .get("llvm.sret")
            .or_else(|| attributes.get("llvm.byref"));
        if let Some(pointee) = pointee.and_then(|ty| layout.layout(ty.as_type()?)) {
            promises.dereferenceable = promises.dereferenceable.max(pointee.size);
            promises.noundef |= pointee.size > 0;
        }
        promises
    }

    /// `op` is a function or a call.
    pub fn of_result(op: Op<'_>) -> Self {
        let of = |attributes| Self::of(attributes, || super::signature::result_type(op));
        result_attributes(op).map(of).unwrap_or_default()
    }

    fn of<'m>(attributes: &Attr, ty: impl FnOnce() -> Option<&'m Type>) -> Self {
        let number = |name| attributes.get(name).and_then(Attr::as_u64).unwrap_or(0);
        let dereferenceable = number("llvm.dereferenceable");
        let classes = number("llvm.nofpclass");
        let format = (classes != 0).then(|| float_format(ty()?)).flatten();
        Self {
            noundef: attributes.get("llvm.noundef").is_some() || dereferenceable > 0,
            nonnull: attributes.get("llvm.nonnull").is_some(),
            align: Some(number("llvm.align"))
                .filter(|&align| align > 1 && align.is_power_of_two())
                .unwrap_or(0),
            range: attributes.get("llvm.range").and_then(range_of),
            dereferenceable,
            dereferenceable_or_null: number("llvm.dereferenceable_or_null"),
            nofpclass: format.map(|format| (format, Classes::from_bits_truncate(classes as u32))),
        }
    }

    /// The rule that a defined scalar breaks.
    fn broken_by(&self, scalar: &Value) -> Option<Cause> {
        match scalar {
            Value::Pointer(pointer) if self.nonnull && pointer.is_null() => Some(Cause::Nonnull),
            Value::Pointer(pointer)
                if pointer.is_defined() && pointer.address() % self.align.max(1) != 0 =>
            {
                Some(Cause::Align)
            }
            Value::Number(number) if number.is_defined() => {
                let is_excluded = |(format, classes): (Format, Classes)| {
                    float::classify(format, number).is_some_and(|class| classes.intersects(class))
                };
                if self
                    .range
                    .as_ref()
                    .is_some_and(|range| !is_in_range(number, range))
                {
                    return Some(Cause::Range);
                }
                self.nofpclass
                    .is_some_and(is_excluded)
                    .then_some(Cause::NoFpClass)
            }
            _ => None,
        }
    }

    /// Turns into poison the parts of the value that break a promise, and then checks `noundef` and
    /// `dereferenceable`.
    pub fn apply(
        &self,
        cx: &mut OpContext<'_>,
        value: &mut Value,
        what: impl Fn() -> String,
    ) -> Result<()> {
        if self.nonnull || self.align > 0 || self.range.is_some() || self.nofpclass.is_some() {
            *value = map_scalars(value, &mut |scalar| {
                Ok(
                    match (
                        self.broken_by(scalar).map(|cause| cx.env.poison(cause)),
                        scalar,
                    ) {
                        (None, _) => scalar.clone(),
                        (Some(poison), Value::Number(number)) => {
                            Number::poison(number.width(), poison).into()
                        }
                        (Some(poison), _) => Pointer::poison(poison).into(),
                    },
                )
            })?;
        }
        if self.noundef && !value.is_defined() {
            value.require_defined(&format!("{}, which is `noundef`,", what()))?;
        }
        let Value::Pointer(pointer) = *value else {
            return Ok(());
        };
        let may_be_null = !pointer.is_defined() || pointer.is_null();
        let size = self.dereferenceable.max(if may_be_null {
            0
        } else {
            self.dereferenceable_or_null
        });
        require_dereferenceable(cx, pointer, size, Ub::Attribute, what)
    }
}

pub(super) fn require_dereferenceable(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    size: u64,
    kind: Ub,
    what: impl Fn() -> String,
) -> Result<()> {
    if size == 0 {
        return Ok(());
    }
    match cx.memory.probe(pointer, size, 1, Action::Read) {
        // Any other failure is about a global that we could not set up, and matters only if it is
        // accessed.
        Err(cause) if matches!(cause.reason(), Reason::Undefined(_)) => {
            let stop = Stop::ub(
                kind,
                format!(
                    "{} is not dereferenceable for {size} bytes: {cause}",
                    what()
                ),
            );
            Err(cause
                .notes()
                .iter()
                .fold(stop, |stop, note| stop.with_note(note.op, &note.text)))
        }
        _ => Ok(()),
    }
}

/// Gives the result of a `load` or `inttoptr`, checked against the op's `dereferenceable`.
pub(crate) fn checked_dereferenceable(cx: &mut OpContext<'_>, mut value: Value) -> Step {
    if let Value::Pointer(_) = value
        && let Some(attr) = cx.op().attr("dereferenceable")
    {
        let bytes = attr.get("bytes").and_then(Attr::as_u64).unwrap_or(0);
        let is_set = |flag: &Attr| flag.as_bool().unwrap_or(flag.keyword() == Some("true"));
        let promises = match attr.get("mayBeNull").is_some_and(is_set) {
            true => ValuePromises {
                dereferenceable_or_null: bytes,
                ..ValuePromises::default()
            },
            false => ValuePromises {
                dereferenceable: bytes,
                noundef: true,
                ..ValuePromises::default()
            },
        };
        promises.apply(cx, &mut value, || "the result".into())?;
    }
    Flow::result(value)
}

/// The flags of a call concern its float arguments and its result.
pub(super) fn apply_fastmath(
    cx: &mut OpContext<'_>,
    flags: FastMath,
    value: &mut Value,
    ty: &Type,
) -> Result<()> {
    if let Some(format) = float_format(ty).filter(|_| !flags.is_empty()) {
        *value = map_scalars(value, &mut |scalar| match scalar {
            Value::Number(number) if number.width() == format.width() => {
                Ok(float::apply_fastmath(format, flags, number, &mut cx.env).into())
            }
            _ => Ok(scalar.clone()),
        })?;
    }
    Ok(())
}

/// Whether the call op adds more than [`ValuePromises`] to what its callee declares. Without a
/// `callee`, it is still to be checked that the function has the call's types and calling
/// convention.
pub(super) fn site_needs_general_call(call: Op<'_>, callee: Option<Op<'_>>) -> bool {
    let is_unusual =
        |callee: Op<'_>| callee.name() != "llvm.func" || convention(callee) != convention(call);
    callee.is_some_and(is_unusual)
        || !super::contract::value_flags(call).is_empty()
        || super::contract::unknown_bundle(call).is_some()
        || Contract::of(call).exceeds(&callee.map(Contract::of).unwrap_or_default())
}

/// Applies the running call's promises to the result that is already in its frame.
pub(super) fn check_call_result(cx: &mut OpContext<'_>) -> Step {
    let results = cx
        .op()
        .results()
        .map(|result| cx.value(result))
        .collect::<Result<_>>()?;
    Ok(Flow::Next(Site::running(cx)?.checked_results(cx, results)?))
}
