//! The parts of StableHLO's custom forms that the notation of rows cannot express.

use crate::builder::{Builder, Draft};
use crate::dialects::scf::assignments;
use crate::syntax::{Argument, EmptyRegion, Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Dense, DialectItem, Interner, Parameter, Type, TypeKind};

/// The attributes that are now `array<…>`, and were `dense<…>` before StableHLO 1.0.
const FORMERLY_DENSE: &str = "base_dilations broadcast_dimensions broadcast_sizes dimensions \
    edge_padding_high edge_padding_low fft_length interior_padding known_expanding_dimensions \
    known_nonexpanding_dimensions lhs_dilation limit_indices permutation rhs_dilation slice_sizes \
    start_indices strides window_dilations window_dimensions window_reversal window_strides";

pub(in crate::dialects) fn upgrade(builder: &mut Builder<'_>, op: &mut Draft) {
    for (name, value) in &mut op.attributes {
        if let AttrKind::Dense(dense) = value.kind()
            && FORMERLY_DENSE.split(' ').any(|former| *former == **name)
            && let Some(width) = dense.ty.lane().bit_width()
            && let Some(values) = super::attributes::integers_of(dense)
        {
            *value = builder.make.dense_array(width, &values);
        }
    }
}

/// Gives the operands and the one result these types.
fn set_types(op: &mut Draft, operands: Vec<Type>, result: Type) {
    op.all_operands().types = operands;
    op.all_results().push(result);
}

/// A function type, or else one type from which `operand_types` gets those of the operands.
fn signature_or_result(
    parser: &mut Parser<'_>,
    op: &mut Draft,
    operand_types: impl FnOnce(&mut Interner, &Type) -> Vec<Type>,
) -> Parsed<()> {
    if parser.sees("(") {
        return parser.signature(op);
    }
    let result = parser.ty()?;
    let operands = operand_types(parser.make(), &result);
    set_types(op, operands, result);
    Ok(())
}

/// A function type, or the one type of all operands and of the result.
pub(super) fn one_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let count = op.operand_count();
    signature_or_result(parser, op, |_, result| vec![result.clone(); count])
}

/// A function type, or the type of the result, whose parts the operands are.
pub(super) fn complex_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    signature_or_result(parser, op, |make, result| match result.lane().kind() {
        TypeKind::Complex(part) => vec![make.with_element(result, part.clone()); 2],
        _ => vec![result.clone(); 2],
    })
}

/// A function type, or the type of the tuple.
pub(super) fn tuple_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    signature_or_result(parser, op, |_, result| match result.kind() {
        TypeKind::Tuple(parts) => parts.clone(),
        _ => Vec::new(),
    })
}

/// A function type, or `predicate type, result type`.
pub(super) fn select_types(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if parser.sees("(") {
        return parser.signature(op);
    }
    let predicate = parser.ty()?;
    parser.expect(",")?;
    let result = parser.ty()?;
    set_types(op, vec![predicate, result.clone(), result.clone()], result);
    Ok(())
}

/// Reads nothing: the result, or else the group that is named, has the type of `value`.
pub(super) fn typed_value(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let ty = op.attr("value").and_then(Attr::ty).cloned();
    let ty = ty.ok_or_else(|| parser.op_error(op, "needs elements as its value"))?;
    op.group(names.first().unwrap_or(&"output")).types.push(ty);
    Ok(())
}

/// `0.001`, which may be followed by `: f64`.
pub(super) fn tolerance(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let double = TypeKind::Float(mliri_semantics::float::Format::F64);
    let double = parser.make().ty(double);
    let tolerance = parser.attribute_of(Some(&double))?;
    op.set(parser.make(), "tolerance", |_| tolerance);
    let end = parser.mark();
    if !(parser.eat(":") && parser.eat("f64")) {
        parser.rewind(end);
    }
    Ok(())
}

/// `[start:limit, start:limit:stride]`.
pub(super) fn ranges(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let ranges: Vec<[i64; 3]> = parser.list("[", "]", |parser| {
        let start = parser.integer()?;
        parser.expect(":")?;
        let limit = parser.integer()?;
        let stride = if parser.eat(":") {
            parser.integer()?
        } else {
            1
        };
        Ok([start, limit, stride])
    })?;
    let names = ["start_indices", "limit_indices", "strides"];
    for (part, name) in names.into_iter().enumerate() {
        let values: Vec<_> = ranges.iter().map(|range| range[part]).collect();
        op.set(parser.make(), name, |make| make.dense_array(64, &values));
    }
    Ok(())
}

/// `e8m10`.
pub(super) fn exponent_mantissa(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let word = parser.peek_word();
    let widths = word.strip_prefix('e').and_then(|rest| rest.split_once('m'));
    let Some((Ok(exponent), Ok(mantissa))) = widths.map(|(e, m)| (e.parse::<i32>(), m.parse()))
    else {
        return Err(parser.expected("a format such as e8m10"));
    };
    parser.expect(word)?;
    for (name, bits) in [("exponent_bits", exponent), ("mantissa_bits", mantissa)] {
        op.set(parser.make(), name, |make| {
            make.integer(32, i64::from(bits))
        });
    }
    Ok(())
}

fn dialect_attribute(make: &mut Interner, name: &str, parameters: Vec<Parameter>) -> Attr {
    let name = make.name(name);
    make.attr(AttrKind::Dialect(DialectItem { name, parameters }))
}

/// `batching_dims = [0] x [0], contracting_dims = [2] x [1]`, of which the first is optional.
pub(super) fn dot_dimensions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut parameters = Vec::new();
    if parser.eat("batching_dims") {
        paired_dimensions(parser, "batching", &mut parameters)?;
        parser.expect(",")?;
    }
    parser.expect("contracting_dims")?;
    paired_dimensions(parser, "contracting", &mut parameters)?;
    op.set(parser.make(), "dot_dimension_numbers", |make| {
        dialect_attribute(make, "stablehlo.dot", parameters)
    });
    Ok(())
}

/// `= [2] x [1]`. As in the generic form, an empty list is left out.
fn paired_dimensions(
    parser: &mut Parser<'_>,
    role: &str,
    parameters: &mut Vec<Parameter>,
) -> Parsed<()> {
    for (separator, side) in [("=", "lhs"), ("x", "rhs")] {
        parser.expect(separator)?;
        let value = parser.attribute()?;
        if value.as_array() != Some(&[]) {
            let key = Some(parser.make().name(&format!("{side}_{role}_dimensions")));
            parameters.push(Parameter { key, value });
        }
    }
    Ok(())
}

/// `[b, 0, f]x[0, i, o]->[b, 0, f]`, which is kept as text, as it is in the generic form.
pub(super) fn convolution_dimensions(
    parser: &mut Parser<'_>,
    op: &mut Draft,
    _: &[&str],
) -> Parsed<()> {
    let text = parser.skip_balanced()?;
    op.set(parser.make(), "dimension_numbers", |make| {
        let text = AttrKind::Raw(make.name(text));
        let text = make.attr(text);
        make.dialect_attr("stablehlo.conv", [text])
    });
    Ok(())
}

/// `{stride = [1], pad = [[0, 0]], lhs_dilate = [1], rhs_dilate = [1], reverse = [false]}`, each
/// optional.
pub(super) fn window(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.delimited("{", "}", |parser| {
        let start = parser.offset();
        let key = parser.word("a part of the window")?;
        parser.expect("=")?;
        let (name, value) = match key {
            "stride" => ("window_strides", integer_list(parser, 64)?),
            "lhs_dilate" => ("lhs_dilation", integer_list(parser, 64)?),
            "rhs_dilate" => ("rhs_dilation", integer_list(parser, 64)?),
            "reverse" => ("window_reversal", integer_list(parser, 1)?),
            "pad" => ("padding", padding(parser)?),
            _ => return Err(parser.error_at(start, format!("a window has no '{key}'"))),
        };
        op.set(parser.make(), name, |_| value);
        Ok(())
    })
}

/// `[1, 2]` as a dense array of this width.
fn integer_list(parser: &mut Parser<'_>, width: u32) -> Parsed<Attr> {
    let element = parser.make().integer_type(width);
    let values = parser.list("[", "]", |parser| parser.dense_array_value(&element))?;
    Ok(parser.make().dense_array(width, &values))
}

/// `[[low, high], [low, high]]` as dense elements.
fn padding(parser: &mut Parser<'_>) -> Parsed<Attr> {
    let pairs: Vec<[i64; 2]> = parser.list("[", "]", |parser| {
        parser.between("[", "]", |parser| {
            let low = parser.integer()?;
            parser.expect(",")?;
            Ok([low, parser.integer()?])
        })
    })?;
    let make = parser.make();
    let element = make.integer_type(64);
    let ty = tensor_type(make, &[pairs.len() as i64, 2], element);
    let bytes = pairs.iter().flatten().flat_map(|edge| edge.to_le_bytes());
    let dense = Dense::new(ty, bytes.collect(), size_of::<i64>());
    Ok(make.attr(AttrKind::Dense(dense)))
}

fn tensor_type(make: &mut Interner, sizes: &[i64], element: Type) -> Type {
    make.ty(TypeKind::Tensor {
        shape: Some(sizes.iter().copied().map(Some).collect()),
        element,
        encoding: None,
    })
}

/// `(%input init: %init), … across dimensions = [1] : type`, with `applies op` before `across` or
/// else `reducer(%a: type, %b: type) … {…}` at the end.
pub(super) fn reduce(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut inits = Vec::new();
    parser.separated(|parser| {
        parser.expect("(")?;
        op.all_operands().uses.push(parser.operand()?);
        parser.expect("init")?;
        parser.expect(":")?;
        inits.push(parser.operand()?);
        parser.expect(")")
    })?;
    op.all_operands().uses.extend(inits);
    let applied = if parser.eat("applies") {
        Some(parser.word("the name of an op")?)
    } else {
        None
    };
    for token in ["across", "dimensions", "="] {
        parser.expect(token)?;
    }
    let dimensions = integer_list(parser, 64)?;
    op.set(parser.make(), "dimensions", |_| dimensions);
    parser.optional_attributes(op)?;
    parser.expect(":")?;
    parser.signature(op)?;
    match applied {
        Some(name) => apply_to_arguments(parser, op, name),
        None => reducer(parser, op),
    }
}

/// Adds a body that returns the op `name` of its two arguments.
fn apply_to_arguments<'s>(parser: &mut Parser<'s>, op: &mut Draft, name: &'s str) -> Parsed<()> {
    let element = op.all_operands().types[0].lane().clone();
    let builder = parser.builder_after(op);
    let scalar = tensor_type(&mut builder.make, &[], element);
    let region = builder.add_region(op);
    let block = builder.add_block(region, &[scalar.clone(), scalar.clone()]);
    let mut operands = builder.module.block(block).argument_ids().to_vec();
    for (name, result) in [(name, Some(scalar)), ("stablehlo.return", None)] {
        let mut draft = builder.start_implied_op(op, name)?;
        builder.add_operands(&mut draft, &operands);
        draft.all_results().extend(result);
        let appended = builder.append_op(block, draft)?;
        operands = builder.module.op(appended).result_ids().to_vec();
    }
    Ok(())
}

/// The block takes the first argument of each pair, and then the second of each.
fn reducer(parser: &mut Parser<'_>, op: &mut Draft) -> Parsed<()> {
    parser.expect("reducer")?;
    let mut arguments = Vec::new();
    let mut seconds = Vec::new();
    while parser.eat("(") {
        arguments.push(parser.argument()?);
        parser.expect(",")?;
        seconds.push(parser.argument()?);
        parser.expect(")")?;
    }
    arguments.extend(seconds);
    parser.entry_arguments = arguments;
    parser.region(op, EmptyRegion::OneBlock)
}

/// `(%argument = %initial, …) : types cond {…} do {…}`. Both regions have those arguments.
pub(super) fn while_loop(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let names = assignments(parser, op)?;
    let mut types = Vec::new();
    if !names.is_empty() {
        parser.expect(":")?;
        parser.counted_types(names.len(), &mut types)?;
    }
    if parser.eat("attributes") {
        parser.entries(&mut op.attributes)?;
    }
    for keyword in ["cond", "do"] {
        parser.expect(keyword)?;
        let arguments = names.iter().zip(&types);
        parser.entry_arguments = arguments
            .map(|(&name, ty)| Argument::new(name, ty.clone()))
            .collect();
        parser.region(op, EmptyRegion::OneBlock)?;
    }
    op.all_results().clone_from(&types);
    op.group("inits").types = types;
    Ok(())
}

/// An optional `({…}, {…})`.
pub(super) fn regions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if !parser.sees("(") {
        return Ok(());
    }
    parser.delimited("(", ")", |parser| parser.region(op, EmptyRegion::NoBlocks))
}
