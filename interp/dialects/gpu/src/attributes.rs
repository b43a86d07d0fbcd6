//! Reading the attributes of an op that is being prepared.
//!
//! The parser leaves out an attribute that has its default value.

use mliri_ir::Attr;
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop};

/// The case of an enum attribute. It is empty where the op has the default.
pub(crate) fn keyword<'p>(op: OpView<'p>, name: &str) -> &'p str {
    op.attr(name).and_then(Attr::keyword).unwrap_or_default()
}

/// A string attribute, which is empty if it is absent.
pub(crate) fn text<'p>(op: OpView<'p>, name: &str) -> &'p str {
    op.attr(name).and_then(Attr::as_str).unwrap_or_default()
}

/// A dense array attribute, which is empty if it is absent.
pub(crate) fn list<'p>(op: OpView<'p>, name: &str) -> &'p [i64] {
    let entries = op.attr(name).and_then(Attr::as_dense_array);
    entries.unwrap_or_default()
}

/// A unit or boolean attribute whose default is false.
pub(crate) fn flag(op: OpView<'_>, name: &str) -> bool {
    op.attr(name)
        .is_some_and(|attr| attr.as_bool() != Some(false))
}

/// A boolean attribute whose default is true.
pub(crate) fn flag_or_true(op: OpView<'_>, name: &str) -> bool {
    op.attr(name).and_then(Attr::as_bool) != Some(false)
}

/// A signed integer attribute, or the number of an enum's case.
pub(crate) fn setting(op: OpView<'_>, name: &str) -> Option<i64> {
    op.attr(name).and_then(Attr::as_i64)
}

/// An unsigned integer attribute whose default is 0.
pub(crate) fn amount(op: OpView<'_>, name: &str) -> u64 {
    amount_or(op, name, 0)
}

pub(crate) fn amount_or(op: OpView<'_>, name: &str, default: u64) -> u64 {
    op.attr(name).and_then(Attr::as_u64).unwrap_or(default)
}

/// The meaning of an enum attribute. A case that `meaning` does not know is unsupported.
pub(crate) fn case<T>(
    op: OpView<'_>,
    name: &str,
    meaning: impl FnOnce(&str) -> Option<T>,
) -> Result<T> {
    let keyword = keyword(op, name);
    meaning(keyword)
        .ok_or_else(|| Stop::unsupported(format!("`{}` with `{name}` = `{keyword}`", op.name())))
}

/// Any case of the enum attribute but its default is unsupported.
pub(crate) fn require_default(op: OpView<'_>, name: &str) -> Result<()> {
    case(op, name, |keyword| keyword.is_empty().then_some(()))
}
