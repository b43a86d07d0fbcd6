//! The parts of the `gpu` dialect's syntax that rows cannot say.

use crate::builder::{Builder, Draft};
use crate::dialects::upgrade::replace_segments;
use crate::error::Error;
use crate::schema::SEGMENTS;
use crate::syntax::pieces::hook_arguments;
use crate::syntax::{Argument, Parsed, Parser, parse_type};
use crate::uniqued::{AttrKind, Entries, Interner, Type, TypeKind};

/// `@async(group)`: `async [%a, %b]`, both parts optional. The token's type goes to that group.
pub(super) fn dependencies(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [token_group] = hook_arguments(names);
    if parser.eat("async") {
        let token = parser.reading("!gpu.async.token", Parser::ty)?;
        op.group(token_group).types.push(token);
    }
    if parser.sees("[") {
        parser.delimited_operands("[", "]", &mut op.group("after").uses)?;
    }
    Ok(())
}

/// Reads nothing: a token is written before the other results, and comes after them.
pub(super) fn token_last(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let types = &mut op.group("outputs").types;
    let has_token = types
        .first()
        .is_some_and(|ty| ty.is_dialect("gpu.async.token"));
    let tokens = usize::from(has_token);
    types.rotate_left(tokens);
    let sizes = [(types.len() - tokens) as i64, tokens as i64];
    op.set(parser.make(), "resultSegmentSizes", |make| {
        make.dense_array(32, &sizes)
    });
    Ok(())
}

/// The arguments that a launch's body has for its clusters, its blocks or its threads.
#[derive(Default)]
struct Level {
    ids: Vec<Argument>,
    sizes: Vec<Argument>,
}

/// `(%x, %y, %z) in (%width = %a, %height = %b, %depth = %c)`. The operands go to the three groups.
fn level(parser: &mut Parser<'_>, op: &mut Draft, groups: [&str; 3]) -> Parsed<Level> {
    let index = parser.make().index_type();
    let argument = |parser: &mut Parser<'_>| Ok(Argument::new(parser.value_name()?, index.clone()));
    let ids = parser.list("(", ")", argument)?;
    parser.expect("in")?;
    let mut operands = Vec::new();
    let sizes = parser.list("(", ")", |parser| {
        let size = argument(parser)?;
        parser.expect("=")?;
        operands.push(parser.operand()?);
        Ok(size)
    })?;
    if ids.len() != 3 || sizes.len() != 3 {
        return Err(parser.op_error(op, "needs three ids and three sizes at each level"));
    }
    for (group, operand) in groups.into_iter().zip(operands) {
        op.group(group).uses.push(operand);
    }
    Ok(Level { ids, sizes })
}

/// `clusters… blocks… threads…` of a `gpu.launch`.
pub(super) fn geometry(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if parser.sees("<") {
        let error = Error::unsupported("cannot read a 'gpu.launch' on a stream");
        return Err(parser.spanned(error, parser.offset()));
    }
    let clusters = if parser.eat("clusters") {
        level(parser, op, ["cx", "cy", "cz"])?
    } else {
        Level::default()
    };
    parser.expect("blocks")?;
    let blocks = level(parser, op, ["gx", "gy", "gz"])?;
    parser.expect("threads")?;
    let threads = level(parser, op, ["bx", "by", "bz"])?;
    let in_order = [
        blocks.ids,
        threads.ids,
        blocks.sizes,
        threads.sizes,
        clusters.ids,
        clusters.sizes,
    ];
    parser.entry_arguments = in_order.concat();
    Ok(())
}

/// `workgroup(%a : type) private(%b : type)`, both optional: more arguments of the body.
pub(super) fn attributions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    for (keyword, dictionaries) in [
        ("workgroup", "workgroup_attrib_attrs"),
        ("private", "private_attrib_attrs"),
    ] {
        if parser.eat(keyword) {
            let arguments = parser.list("(", ")", Parser::argument)?;
            parser.set_dictionaries(op, dictionaries, &arguments);
            if keyword == "workgroup" {
                op.set(parser.make(), "workgroup_attributions", |make| {
                    make.integer(64, arguments.len() as i64)
                });
            }
            parser.entry_arguments.extend(arguments);
        }
    }
    Ok(())
}

pub(super) fn index_sizes(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    op.group("gx").types.push(parser.make().index_type());
    Ok(())
}

/// `(%a : type, %b : type)`.
pub(super) fn kernel_arguments(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let group = op.group("arguments");
    parser.delimited("(", ")", |parser| {
        group.uses.push(parser.operand()?);
        parser.expect(":")?;
        parser.ty().map(|ty| group.types.push(ty))
    })
}

/// `, %a, %b : type, type`, if there. MLIR 19 has no comma, so the operands look like the next op's
/// results.
pub(super) fn printed(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if !parser.eat(",") {
        let start = parser.mark();
        let has_operands =
            parser.operands(&mut Vec::new()).is_ok() && parser.eat(":") && parser.sees_type();
        parser.rewind(start);
        if !has_operands {
            return Ok(());
        }
    }
    parser.typed_operands(op.group("values")).map(drop)
}

/// The `f16` of `!gpu.mma_matrix<16x16xf16, "AOp">`.
pub(super) fn entry_type(make: &mut Interner, matrix: &Type, _: &Entries) -> Result<Type, String> {
    let TypeKind::Dialect(item) = matrix.kind() else {
        return Err(format!("needs an MMA matrix, not {matrix}"));
    };
    let entry = match item.parameters.first().map(|shape| shape.value.kind()) {
        Some(AttrKind::Raw(shape)) => shape.rsplit('x').next(),
        _ => None,
    };
    match entry.map(parse_type) {
        Some(Ok(ty)) => Ok(make.ty(ty.kind().clone())),
        _ => Err(format!("cannot read the shape of {matrix}")),
    }
}

/// After MLIR 22, a launch has one more group, for a stream. An empty one means nothing.
pub(in crate::dialects) fn drop_stream(builder: &mut Builder<'_>, op: &mut Draft) {
    if let Some([kept @ .., 0]) = op.attr(SEGMENTS).and_then(|sizes| sizes.as_dense_array())
        && kept.len() == 11
    {
        let kept = kept.to_vec();
        replace_segments(builder, op, &kept);
    }
}
