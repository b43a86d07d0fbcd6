//! The parts of the `gpu` dialect's syntax that rows cannot say.

use crate::builder::{Builder, Draft};
use crate::dialects::upgrade::replace_segments;
use crate::schema::SEGMENTS;
use crate::syntax::{Argument, Parsed, Parser, parse_type};
use crate::uniqued::{AttrKind, Entries, Interner, Type, TypeKind};

/// `async [%a, %b]`, both parts optional. The token's type goes to the group named.
pub(super) fn dependencies(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    if parser.eat("async") {
        op.group(names[0])
            .types
            .push(parser.reading("!gpu.async.token", Parser::ty)?);
    }
    if parser.sees("[") {
        parser.delimited_operands("[", "]", &mut op.group("after").uses)
    } else {
        Ok(())
    }
}

/// Reads nothing: a token is written before the other results, and comes after them.
pub(super) fn token_last(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let types = &mut op.group("outputs").types;
    let tokens = usize::from(
        types
            .first()
            .is_some_and(|ty| ty.is_dialect("gpu.async.token")),
    );
    types.rotate_left(tokens);
    let sizes = [(types.len() - tokens) as i64, tokens as i64];
    op.set(parser.make(), "resultSegmentSizes", |make| {
        make.dense_array(32, &sizes)
    });
    Ok(())
}

/// `(%x, %y, %z) in (%width = %a, %height = %b, %depth = %c)`: the arguments for the ids, and for
/// the sizes.
fn level(parser: &mut Parser<'_>, op: &mut Draft, groups: [&str; 3]) -> Parsed<[Vec<Argument>; 2]> {
    let index = parser.make().index_type();
    let ids = parser.list("(", ")", |parser| {
        Ok(Argument::new(parser.value_name()?, index.clone()))
    })?;
    parser.expect("in")?;
    let sizes = parser.list("(", ")", |parser| {
        let name = parser.value_name()?;
        parser.expect("=")?;
        Ok((Argument::new(name, index.clone()), parser.operand()?))
    })?;
    if ids.len() != 3 || sizes.len() != 3 {
        return Err(parser.op_error(op, "needs three ids and three sizes at each level"));
    }
    let (sizes, operands): (_, Vec<_>) = sizes.into_iter().unzip();
    groups
        .into_iter()
        .zip(operands)
        .for_each(|(group, operand)| op.group(group).uses.push(operand));
    Ok([ids, sizes])
}

/// `clusters… blocks… threads…` of a `gpu.launch`.
pub(super) fn geometry(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let [clusters, cluster_size] = if parser.eat("clusters") {
        level(parser, op, ["cx", "cy", "cz"])?
    } else {
        Default::default()
    };
    parser.expect("blocks")?;
    let [blocks, grid_size] = level(parser, op, ["gx", "gy", "gz"])?;
    parser.expect("threads")?;
    let [threads, block_size] = level(parser, op, ["bx", "by", "bz"])?;
    parser.entry_arguments = [
        blocks,
        threads,
        grid_size,
        block_size,
        clusters,
        cluster_size,
    ]
    .concat();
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
    let entry = item
        .parameters
        .first()
        .and_then(|shape| match shape.value.kind() {
            AttrKind::Raw(text) => parse_type(text.rsplit('x').next()?).ok(),
            _ => None,
        });
    entry
        .map(|ty| make.ty(ty.kind().clone()))
        .ok_or_else(|| format!("cannot read the shape of {matrix}"))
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
