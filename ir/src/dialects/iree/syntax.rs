//! The parts of IREE's custom syntax that the notation of rows cannot express.

use crate::builder::{Draft, Use};
use crate::syntax::pieces::hook_arguments;
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Type};

/// In `tied_operands`, a result that takes the place of no operand.
const UNTIED: i64 = -1;

/// `@dims(group)`: an optional `{%a, %b}`.
pub(super) fn dims(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group] = hook_arguments(names);
    if parser.sees("{%") {
        parser.delimited_operands("{", "}", &mut op.group(group).uses)?;
    }
    Ok(())
}

/// `(type{dims}, …) -> results`.
pub(super) fn shaped_signature(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.delimited("(", ")", |parser| {
        op.group("arguments").types.push(parser.ty()?);
        dims(parser, op, &["argument_dims"])
    })?;
    parser.expect("->")?;
    shaped_results(parser, op, &[])
}

/// One result, or a list of them in parentheses. Each is `type{dims}`, or else is written into one
/// of the arguments: `%argument{dims}` or `%argument as type{dims}`.
pub(super) fn shaped_results(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut ties = Vec::new();
    let mut result = |parser: &mut Parser<'_>| {
        let (tie, ty) = if parser.sees("%") {
            tied_result(parser, op)?
        } else {
            (UNTIED, parser.ty()?)
        };
        ties.push(tie);
        op.group("outputs").types.push(ty);
        dims(parser, op, &["result_dims"])
    };
    if parser.sees("(") {
        parser.delimited("(", ")", result)?;
    } else {
        result(parser)?;
    }
    if ties.iter().any(|&tie| tie != UNTIED) {
        op.set(parser.make(), "tied_operands", |make| {
            let ties = ties.iter().map(|&tie| make.index(tie)).collect();
            make.array(ties)
        });
    }
    Ok(())
}

/// The position of the argument, and the type of the result.
fn tied_result(parser: &mut Parser<'_>, op: &mut Draft) -> Parsed<(i64, Type)> {
    let start = parser.offset();
    let tied = parser.operand()?;
    let text = parser.builder_after(op).text();
    let spelling = |operand: &Use| match operand {
        Use::Name(name) => Some((&text[name.span.range()], name.index)),
        Use::Value(_) => None,
    };
    let has_arguments = op.schema.group_index("arguments").is_some();
    let found = has_arguments
        .then(|| op.group("arguments"))
        .and_then(|arguments| {
            let mut operands = arguments.uses.iter();
            let position = operands.position(|operand| spelling(operand) == spelling(&tied))?;
            Some((position, arguments.types.get(position)?.clone()))
        });
    let Some((position, ty)) = found else {
        return Err(parser.error_at(start, "a result can be tied only to an argument"));
    };
    let ty = if parser.eat("as") { parser.ty()? } else { ty };
    Ok((position as i64, ty))
}

/// `%target as type{dims}`.
pub(super) fn updated(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.operand()?;
    parser.expect("as")?;
    op.group("target").types.push(parser.ty()?);
    dims(parser, op, &["target_dims"])
}

/// `@encoded(group,attribute)`: `type`, or `encoding as type` where the caller sees another.
pub(super) fn encoded(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group, attribute] = hook_arguments(names);
    let encoding = parser.ty()?;
    let ty = if parser.eat("as") {
        parser.ty()?
    } else {
        encoding.clone()
    };
    op.group(group).types.push(ty);
    op.set(parser.make(), attribute, |make| make.type_attr(encoding));
    Ok(())
}

/// `@executable::@export`, or several in braces, one for each target.
pub(super) fn entry_point(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let symbols = if parser.sees("{") {
        parser.list("{", "}", Parser::symbol)?
    } else {
        vec![parser.symbol()?]
    };
    op.set(parser.make(), "entry_points", |make| make.array(symbols));
    Ok(())
}

/// `@function`, or `@function as("name")` where the export has another name.
pub(super) fn exported(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let function = parser.symbol_name()?;
    let name = if parser.eat("as") {
        parser.between("(", ")", Parser::quoted_name)?
    } else {
        function.clone()
    };
    op.set(parser.make(), "sym_name", |make| make.string(&*name));
    op.set(parser.make(), "function_ref", |make| {
        make.attr(AttrKind::Symbol(vec![function]))
    });
    Ok(())
}

/// The type of a constant. That of a dialect's attribute follows it.
fn type_of_value(value: &Attr) -> Option<&Type> {
    let suffix = || value.get(crate::DialectItem::TYPE_KEY)?.as_type();
    value.ty().or_else(suffix)
}

/// `: type`, `= value`, or both.
pub(super) fn initial_value(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut ty = parser.eat(":").then(|| parser.ty()).transpose()?;
    if parser.eat("=") {
        let value = parser.attribute()?;
        ty = ty.or_else(|| type_of_value(&value).cloned());
        op.set(parser.make(), "initial_value", |_| value);
    }
    let ty = ty.ok_or_else(|| parser.op_error(op, "needs a type"))?;
    op.set(parser.make(), "type", |make| make.type_attr(ty));
    Ok(())
}

/// The attribute `value`, whose type is that of the result.
pub(super) fn typed_value(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let value = parser.attribute()?;
    op.group("result")
        .types
        .extend(type_of_value(&value).cloned());
    op.set(parser.make(), "value", |_| value);
    Ok(())
}

/// `%a<umin = 0, umax = 8>, %b[<…>, <…>]`: each operand, with one assumption or a list of them.
pub(super) fn assumptions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let assumption = |parser: &mut Parser<'_>| parser.stripped_attribute("util.int.assumption");
    let mut lists = Vec::new();
    parser.separated(|parser| {
        op.group("values").uses.push(parser.operand()?);
        let list = if parser.sees("[") {
            parser.list("[", "]", assumption)?
        } else {
            vec![assumption(parser)?]
        };
        lists.push(parser.make().array(list));
        Ok(())
    })?;
    op.set(parser.make(), "assumptions", |make| make.array(lists));
    Ok(())
}

/// `ReadOnly`, or `"ReadOnly|Indirect"`.
pub(super) fn descriptor_flags(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let flags = parser.name("the flags of a binding")?;
    op.set(parser.make(), "descriptor_flags", |make| {
        make.string(&*flags)
    });
    Ok(())
}

/// `(4, %n)`.
pub(super) fn workgroup_count_hint(
    parser: &mut Parser<'_>,
    op: &mut Draft,
    _: &[&str],
) -> Parsed<()> {
    let sizes = parser.mixed_list("(", ")", &mut op.group("sizes").uses)?;
    op.set(parser.make(), "static_sizes", |make| {
        make.dense_array(64, &sizes)
    });
    Ok(())
}
