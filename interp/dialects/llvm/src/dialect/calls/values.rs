//! What LangRef's "Parameter Attributes" promise of one value.

use mliri_ir::{Attr, AttrKind, DataLayout, Op, Type};
use mliri_kit::lanewise;
use mliri_machine::OpContext;
use mliri_machine::memory::Action;
use mliri_machine::stop::{Reason, Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::float::{self, Classes, FastMath, Format};
use mliri_semantics::{Cause, Env, Number};

use super::prototype::Prototype;
use crate::dialect::attributes::array_attr;

/// LangRef, `range`: the integers from `start` up to but not including `end`. The range may wrap,
/// and equal bounds admit nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub start: Number,
    pub end: Number,
}

impl Range {
    fn from_attr(attr: &Attr) -> Option<Self> {
        let [ty, start, end] = &attr.as_dialect()?.parameters[..] else {
            return None;
        };
        let width = ty.value.as_type()?.bit_width()?;
        let bound = |attr: &Attr| Some(Number::from_bigint(width, &attr.as_number()?.to_bigint()?));
        Some(Self {
            start: bound(&start.value)?,
            end: bound(&end.value)?,
        })
    }

    fn contains(&self, number: &Number) -> bool {
        fn holds<T: Ord>(value: T, start: T, end: T) -> bool {
            if start <= end {
                start <= value && value < end
            } else {
                start <= value || value < end
            }
        }
        let Self { start, end } = self;
        match (number.to_u64(), start.to_u64(), end.to_u64()) {
            (Some(value), Some(start), Some(end)) => holds(value, start, end),
            _ => holds(number.to_biguint(), start.to_biguint(), end.to_biguint()),
        }
    }
}

/// LangRef, `nofpclass`: the classes of floats that the value is not in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExcludedClasses {
    format: Format,
    classes: Classes,
}

impl ExcludedClasses {
    fn contain(self, number: &Number) -> bool {
        float::classify(self.format, number).is_some_and(|class| self.classes.intersects(class))
    }
}

/// A value that breaks `nonnull`, `align`, `range` or `nofpclass` becomes poison. To break any of
/// the others is undefined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ValuePromises {
    /// This is also set where `dereferenceable` or `dereferenceable_or_null` implies it.
    pub noundef: bool,
    pub nonnull: bool,
    /// This is a power of two above 1.
    pub align: Option<u64>,
    /// Under `sret` with no `align`, that of its type. It is undefined to lack it.
    pub pointee_align: Option<u64>,
    /// LangRef, `writable`: the dereferenceable bytes are stored to on entry.
    pub writable: bool,
    pub range: Option<Range>,
    /// From `!range` metadata. If there are any, the value is in one of these too.
    pub ranges: Vec<Range>,
    /// The number of bytes that can be read. `sret` and `byref` promise those of their type.
    pub dereferenceable: u64,
    pub dereferenceable_or_null: u64,
    pub nofpclass: Option<ExcludedClasses>,
}

/// The dictionary of attributes of the result of a function or a call.
pub(super) fn result_attributes(op: Op<'_>) -> Option<&Attr> {
    array_attr(op, "res_attrs").first()
}

/// The format of a float, or of the floats in a vector, array or homogeneous struct.
fn float_format(ty: &Type) -> Option<Format> {
    let first_field = ty.fields().and_then(<[_]>::first);
    first_field.unwrap_or(ty).lane().float_format()
}

/// Applies `rule` to each number and pointer in a value.
fn map_scalars(value: &Value, rule: &mut impl FnMut(&Value) -> Value) -> Result<Value> {
    let mut map_lanes = |value: &Value| lanewise::map([value], &mut |[lane]| Ok(rule(lane)));
    match value {
        Value::Fields(fields) => {
            let fields = fields.iter().map(map_lanes).collect::<Result<_>>()?;
            Ok(Value::from_fields(fields))
        }
        _ => map_lanes(value),
    }
}

impl ValuePromises {
    /// One for each parameter that has a dictionary of attributes. `op` is a function or a call.
    pub(super) fn of_parameters(
        op: Op<'_>,
        prototype: &Prototype,
        layout: &DataLayout,
    ) -> Vec<Self> {
        let of_parameter = |(index, attributes): (usize, &Attr)| {
            let mut promises = Self::from_attributes(attributes, prototype.parameters.get(index));
            let pointee = attributes.get("llvm.sret").or(attributes.get("llvm.byref"));
            if let Some(pointee) = pointee.and_then(|ty| layout.layout(ty.as_type()?)) {
                promises.dereferenceable = promises.dereferenceable.max(pointee.size);
                promises.noundef |= pointee.size > 0;
                let is_natural =
                    attributes.get("llvm.sret").is_some() && attributes.get("llvm.align").is_none();
                promises.pointee_align = is_natural.then_some(pointee.align);
            }
            promises
        };
        let dictionaries = array_attr(op, "arg_attrs").iter();
        dictionaries.enumerate().map(of_parameter).collect()
    }

    /// `op` is a function or a call.
    pub(super) fn of_result(op: Op<'_>, prototype: &Prototype) -> Self {
        match result_attributes(op) {
            Some(attributes) => Self::from_attributes(attributes, prototype.result.as_ref()),
            None => Self::default(),
        }
    }

    fn from_attributes(attributes: &Attr, ty: Option<&Type>) -> Self {
        let number = |name| attributes.get(name).and_then(Attr::as_u64);
        let dereferenceable = number("llvm.dereferenceable").unwrap_or(0);
        let dereferenceable_or_null = number("llvm.dereferenceable_or_null").unwrap_or(0);
        let listed_ranges = attributes
            .get("llvm.ranges")
            .and_then(Attr::as_array)
            .unwrap_or_default();
        let excluded = |bits: u64| {
            Some(ExcludedClasses {
                format: float_format(ty?)?,
                classes: Classes::from_bits_truncate(bits as u32),
            })
        };
        Self {
            noundef: attributes.get("llvm.noundef").is_some()
                || dereferenceable > 0
                || dereferenceable_or_null > 0,
            nonnull: attributes.get("llvm.nonnull").is_some(),
            align: number("llvm.align").filter(|&align| align > 1 && align.is_power_of_two()),
            pointee_align: None,
            writable: attributes.get("llvm.writable").is_some(),
            range: attributes.get("llvm.range").and_then(Range::from_attr),
            ranges: listed_ranges.iter().filter_map(Range::from_attr).collect(),
            dereferenceable,
            dereferenceable_or_null,
            nofpclass: number("llvm.nofpclass")
                .filter(|&bits| bits != 0)
                .and_then(excluded),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn may_give_poison(&self) -> bool {
        self.nonnull
            || self.align.is_some()
            || self.range.is_some()
            || !self.ranges.is_empty()
            || self.nofpclass.is_some()
    }

    fn broken_by_pointer(&self, pointer: Pointer) -> Option<Cause> {
        if self.nonnull && pointer.is_null() {
            return Some(Cause::Nonnull);
        }
        let is_misaligned = pointer.is_defined() && !pointer.address().is_multiple_of(self.align?);
        is_misaligned.then_some(Cause::Align)
    }

    fn broken_by_number(&self, number: &Number) -> Option<Cause> {
        if !number.is_defined() {
            return None;
        }
        if self
            .range
            .as_ref()
            .is_some_and(|range| !range.contains(number))
        {
            return Some(Cause::Range);
        }
        if !self.ranges.is_empty() && !self.ranges.iter().any(|range| range.contains(number)) {
            return Some(Cause::Range);
        }
        self.nofpclass?.contain(number).then_some(Cause::NoFpClass)
    }

    /// The scalar, or poison if it breaks a promise.
    fn filter(&self, scalar: &Value, env: &Env) -> Value {
        match scalar {
            Value::Pointer(pointer) if let Some(cause) = self.broken_by_pointer(*pointer) => {
                Pointer::poison(env.poison(cause)).into()
            }
            Value::Number(number) if let Some(cause) = self.broken_by_number(number) => {
                Number::poison(number.width(), env.poison(cause)).into()
            }
            _ => scalar.clone(),
        }
    }

    /// Turns into poison the parts of the value that break a promise, and then checks `noundef` and
    /// `dereferenceable`. `what` names the value in a report.
    pub fn apply(
        &self,
        cx: &mut OpContext<'_>,
        value: &mut Value,
        what: impl Fn() -> String,
    ) -> Result<()> {
        if self.may_give_poison() {
            *value = map_scalars(value, &mut |scalar| self.filter(scalar, &cx.env))?;
        }
        if self.noundef && !value.is_defined() {
            value.require_defined(&format!("{}, which is `noundef`,", what()))?;
        }
        let Value::Pointer(pointer) = *value else {
            return Ok(());
        };
        let mut size = self.dereferenceable;
        if pointer.is_defined() && !pointer.is_null() {
            size = size.max(self.dereferenceable_or_null);
        }
        require_dereferenceable(cx, pointer, size, Ub::Attribute, &what)?;
        if let Some(align) = self.pointee_align
            && pointer.is_defined()
            && !pointer.address().is_multiple_of(align)
        {
            let message = format!(
                "{}, which is `sret`, lacks its type's alignment of {align}",
                what()
            );
            return Err(Stop::ub(Ub::Attribute, message));
        }
        if self.writable && size > 0 && cx.memory.is_constant(pointer) {
            let message = format!("{}, which is `writable`, points to a constant", what());
            return Err(Stop::ub(Ub::Attribute, message));
        }
        Ok(())
    }
}

pub(super) fn apply_to_arguments(
    cx: &mut OpContext<'_>,
    promises: &[ValuePromises],
    arguments: &mut [Value],
) -> Result<()> {
    for (index, (promises, argument)) in promises.iter().zip(arguments).enumerate() {
        promises.apply(cx, argument, || format!("argument {}", index + 1))?;
    }
    Ok(())
}

/// Reports undefined behaviour of this `kind` unless `size` bytes can be read at the pointer.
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
    let cause = match cx.memory.probe(pointer, size, 1, Action::Read) {
        Err(cause) if matches!(cause.reason(), Reason::Undefined(_)) => cause,
        // Any other failure is about a global that we could not set up, and matters only if it is
        // accessed.
        _ => return Ok(()),
    };
    let message = format!(
        "{} is not dereferenceable for {size} bytes: {cause}",
        what()
    );
    let mut stop = Stop::ub(kind, message);
    for note in cause.notes() {
        stop = stop.with_note(note.op, &note.text);
    }
    Err(stop)
}

/// What a `load` or an `inttoptr` promises of its result, by `dereferenceable` or `res_attrs`.
pub(crate) struct ResultPromises(pub Option<Box<ValuePromises>>);

impl ResultPromises {
    pub fn of(op: Op<'_>) -> Self {
        let ty = op.results().next().map(|result| result.ty());
        let promises = result_attributes(op).map(|it| ValuePromises::from_attributes(it, ty));
        let mut promises = promises.unwrap_or_default();
        if let Some(attr) = op.attr("dereferenceable") {
            let bytes = attr.get("bytes").and_then(Attr::as_u64).unwrap_or(0);
            let is_set = |flag: &Attr| flag.as_bool().unwrap_or(flag.keyword() == Some("true"));
            if attr.get("mayBeNull").is_some_and(is_set) {
                promises.dereferenceable_or_null = bytes;
            } else {
                promises.dereferenceable = bytes;
                promises.noundef = true;
            }
        }
        Self((!promises.is_empty()).then(|| Box::new(promises)))
    }

    pub fn is_promised(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub fn check(&self, cx: &mut OpContext<'_>, result: &mut Value) -> Result<()> {
        match &self.0 {
            Some(promises) => promises.apply(cx, result, || "the result".into()),
            None => Ok(()),
        }
    }
}

/// The attributes of parameters and results that are checked, or that say how a value is passed.
#[rustfmt::skip]
const KNOWN: [&str; 39] = [
    "align", "alignstack", "allocalign", "allocptr", "byref", "byval", "captures", "dead_on_return",
    "dead_on_unwind", "dereferenceable", "dereferenceable_or_null", "elementtype", "immarg",
    "inalloca", "initializes", "inreg", "nest", "noalias", "nocapture", "noext", "nofpclass",
    "nofree", "nonnull", "noundef", "preallocated", "range", "ranges", "readnone", "readonly",
    "returned", "signext", "sret", "swiftasync", "swifterror", "swiftself", "writable", "writeonly",
    "zeroext", "workgroup_attribution",
];

/// Refuses a function or a call that has an attribute of LLVM which could be an unknown promise.
pub(super) fn require_known_attributes(op: Op<'_>) -> Result<()> {
    let dictionaries = ["arg_attrs", "res_attrs"].map(|list| array_attr(op, list));
    for dictionary in dictionaries.into_iter().flatten() {
        let AttrKind::Dictionary(entries) = dictionary.kind() else {
            continue;
        };
        let mut names = entries
            .iter()
            .filter_map(|(name, _)| name.strip_prefix("llvm."));
        if let Some(name) = names.find(|name| !KNOWN.contains(name)) {
            return Err(Stop::unsupported(format!("the attribute `llvm.{name}`")));
        }
    }
    Ok(())
}

/// Applies the fast-math flags of a call to the floats in one of its arguments, or in its result.
pub(super) fn apply_fastmath(
    cx: &mut OpContext<'_>,
    flags: FastMath,
    value: &mut Value,
    ty: &Type,
) -> Result<()> {
    if let Some(format) = float_format(ty).filter(|_| !flags.is_empty()) {
        *value = map_scalars(value, &mut |scalar| match scalar {
            Value::Number(number) if number.width() == format.width() => {
                float::apply_fastmath(format, flags, number, &mut cx.env).into()
            }
            _ => scalar.clone(),
        })?;
    }
    Ok(())
}
