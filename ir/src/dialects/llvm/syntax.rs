//! The parts of LLVM ops that a row cannot spell.

use smallvec::SmallVec;

use crate::builder::Draft;
use crate::syntax::pieces::{Signature, hook_arguments};
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Dense, DialectItem, Parameter, TypeKind};

/// In `rawConstantIndices`, marks the place of an operand.
pub(super) const DYNAMIC_INDEX: i64 = i32::MIN as i64;

/// An optional `["tag"(%a : type), …]`.
pub(super) fn operand_bundles(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if !parser.sees("[") {
        return Ok(());
    }
    let mut sizes = Vec::new();
    let tags = parser.list("[", "]", |parser| {
        let tag = parser.string()?;
        let size = parser.between("(", ")", |parser| {
            parser.typed_operands(op.group("bundled"))
        })?;
        sizes.push(size as i64);
        Ok(parser.make().string(tag))
    })?;
    op.set(parser.make(), "op_bundle_sizes", |make| {
        make.dense_array(32, &sizes)
    });
    op.set(parser.make(), "op_bundle_tags", |make| make.array(tags));
    Ok(())
}

/// `@call_type(group)`: `(type {…}) -> type`, after `type,` if the call is indirect.
pub(super) fn call_type(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [arguments] = hook_arguments(names);
    let is_indirect = op.attr("callee").or(op.attr("intrin")).is_none();
    if is_indirect {
        op.group(arguments).types.push(parser.ty()?);
        parser.expect(",")?;
    }
    let signature = parser.function_signature(op)?;
    if signature.variadic || !parser.entry_arguments.is_empty() {
        return Err(parser.op_error(op, "needs a function type, with no names and no '...'"));
    }
    op.group(arguments).types.extend(signature.inputs);
    op.all_results().extend(signature.results);
    Ok(())
}

/// `[%i, 1]`.
pub(super) fn gep_indices(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut indices = SmallVec::<[i64; 8]>::new();
    let dynamic = &mut op.group("indices").uses;
    parser.delimited("[", "]", |parser| {
        if parser.sees("%") {
            dynamic.push(parser.operand()?);
            indices.push(DYNAMIC_INDEX);
        } else {
            indices.push(parser.integer::<i32>()?.into());
        }
        Ok(())
    })?;
    op.set(parser.make(), "rawConstantIndices", |make| {
        make.dense_array(32, &indices)
    });
    Ok(())
}

/// `[1: ^a(%x : type), …]`.
pub(super) fn switch_cases(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.between("[", "]", |parser| {
        let has_case = !parser.sees("]");
        cases(parser, op, has_case)
    })
}

/// `, 1: ^a, 2: ^b(%x : type)`, as `cf.switch` has them.
pub(crate) fn cases_after_default(parser: &mut Parser<'_>, op: &mut Draft) -> Parsed<()> {
    let has_case = parser.eat(",");
    cases(parser, op, has_case)
}

/// `1: ^a, 2: ^b(%x : type)`, or nothing unless `has_case`.
fn cases(parser: &mut Parser<'_>, op: &mut Draft, mut has_case: bool) -> Parsed<()> {
    let ty = op.group("value").types[0].clone();
    let Some(width) = ty.bit_width() else {
        return Err(parser.op_error(op, format_args!("needs an integer, not the type {ty}")));
    };
    // As in MLIR, a case is read at 64 bits or more and then truncated.
    let wide = parser.make().integer_type(width.max(64));
    let case_size = width.div_ceil(8);
    let mut bytes = Vec::new();
    let mut operand_counts = Vec::new();
    while has_case {
        parser.allot(parser.offset(), case_size.into())?;
        let (case, _undef) = parser.number(&wide)?.extract(0, width).to_le_bytes();
        bytes.extend_from_slice(&case);
        parser.expect(":")?;
        operand_counts.push(parser.edge(op, "case_operands")? as i64);
        has_case = parser.eat(",");
    }
    let make = parser.make();
    op.set(make, "case_operand_segments", |make| {
        make.dense_array(32, &operand_counts)
    });
    if !operand_counts.is_empty() {
        let vector = make.vector_type(operand_counts.len() as u64, false, ty);
        let values = Dense::new(vector, bytes.into(), case_size as usize);
        op.set(make, "case_values", |make| {
            make.attr(AttrKind::Dense(values))
        });
    }
    Ok(())
}

/// `[^a, ^b(%x : type)]`.
pub(super) fn indirect_targets(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let sizes = parser.list("[", "]", |parser| Ok(parser.edge(op, "arguments")? as i64))?;
    op.set(parser.make(), "indbr_operand_segments", |make| {
        make.dense_array(32, &sizes)
    });
    Ok(())
}

/// `(catch %a : type) (filter %b : type)`. The type tells which is which.
pub(super) fn landingpad_clauses(
    parser: &mut Parser<'_>,
    op: &mut Draft,
    _: &[&str],
) -> Parsed<()> {
    while parser.eat("(") {
        if !parser.eat("filter") {
            parser.expect("catch")?;
        }
        parser.typed_operands(op.group("clauses"))?;
        parser.expect(")")?;
    }
    Ok(())
}

pub(super) fn function_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let Signature {
        inputs: parameters,
        mut results,
        variadic,
    } = parser.function_signature(op)?;
    if results.len() > 1 {
        return Err(parser.op_error(op, "can have at most one result"));
    }
    let result = results.pop().filter(|ty| !ty.is_dialect("llvm.void"));
    let ty = parser.make().ty(TypeKind::LlvmFunction {
        parameters,
        result,
        variadic,
    });
    op.set(parser.make(), "function_type", |make| make.type_attr(ty));
    Ok(())
}

/// `(min, max)`.
pub(super) fn vscale_range(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let min = parser.between("(", ",", Parser::integer)?;
    let max = parser.integer()?;
    parser.expect(")")?;
    op.set(parser.make(), "vscale_range", |make| {
        let bound = |(key, value)| Parameter {
            key: Some(make.name(key)),
            value: make.integer(32, value),
        };
        let parameters = [("minRange", min), ("maxRange", max)].map(bound).into();
        let name = make.name("llvm.vscale_range");
        make.attr(AttrKind::Dialect(DialectItem { name, parameters }))
    });
    Ok(())
}

/// A global that holds a string may leave out its type.
pub(super) fn string_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let Some(string) = op.attr("value").and_then(Attr::as_bytes) else {
        return Err(parser.expected("':' and a type"));
    };
    let len = string.len() as u64;
    let element = parser.make().integer_type(8);
    let ty = parser.make().ty(TypeKind::Array { len, element });
    op.set(parser.make(), "global_type", |make| make.type_attr(ty));
    Ok(())
}

/// An optional `thread_local`. MLIR 24 may add a model, which says only how the address is found.
pub(super) fn thread_local(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if !parser.eat("thread_local") {
        return Ok(());
    }
    if parser.sees("(") {
        parser.between("(", ")", |parser| parser.word("a model"))?;
    }
    op.set(parser.make(), "thread_local_", |make| make.unit());
    Ok(())
}
