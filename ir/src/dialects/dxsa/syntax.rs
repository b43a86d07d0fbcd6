//! The custom syntax of operands.

use super::operand::{Index, KINDS, MAX_DEPTH, Operand};
use crate::builder::Draft;
use crate::error::Error;
use crate::syntax::pieces::hook_arguments;
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{AttrKind, Type, TypeKind};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Destination,
    Source,
}

fn append(parser: &mut Parser<'_>, op: &mut Draft, operands: &[Operand]) {
    let mut all = op
        .take("operands")
        .and_then(|earlier| earlier.as_array().map(<[_]>::to_vec))
        .unwrap_or_default();
    all.extend(
        operands
            .iter()
            .map(|operand| operand.to_attr(parser.make())),
    );
    op.set(parser.make(), "operands", |make| make.array(all));
}

/// `@registers(d,s,s)`: destinations and sources, separated by commas.
pub(super) fn registers(parser: &mut Parser<'_>, op: &mut Draft, roles: &[&str]) -> Parsed<()> {
    let mut operands = Vec::new();
    for &role in roles {
        if !operands.is_empty() && !parser.eat(",") {
            return Err(parser.expected("',' and another operand"));
        }
        operands.push(if role == "d" {
            register(parser, Role::Destination, 0)?
        } else {
            source(parser)?
        });
    }
    append(parser, op, &operands);
    Ok(())
}

/// The register of a declaration, in the current form or the old.
pub(super) fn declared(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let operand = if parser.sees("<") {
        old_register(parser)?
    } else {
        register(parser, Role::Destination, 0)?
    };
    append(parser, op, &[operand]);
    Ok(())
}

pub(super) fn precise_mask(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mask = mask(parser)?;
    op.set(parser.make(), "precise", |make| {
        make.integer(32, mask.into())
    });
    Ok(())
}

/// `[0x1, 2]`, as the attribute that is named.
pub(super) fn words(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [attribute] = hook_arguments(names);
    let words = parser.list("[", "]", |parser| Ok(i64::from(bits(parser, 32)? as i32)))?;
    op.set(parser.make(), attribute, |make| {
        make.dense_array(32, &words)
    });
    Ok(())
}

/// `[1.0, 2.0]`, as an `array<f32>`.
pub(super) fn floats(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [attribute] = hook_arguments(names);
    let element: Type = parser
        .make()
        .ty(TypeKind::Float(mliri_semantics::float::Format::F32));
    let values = parser.list("[", "]", |parser| parser.dense_array_value(&element))?;
    op.set(parser.make(), attribute, |make| {
        make.attr(AttrKind::DenseArray { element, values })
    });
    Ok(())
}

/// An integer of `width` bits, written as signed or as unsigned.
fn bits(parser: &mut Parser<'_>, width: u32) -> Parsed<u64> {
    let start = parser.offset();
    let value = parser.integer::<i128>()?;
    if !(-1 << (width - 1)..1 << width).contains(&value) {
        return Err(parser.error_at(
            start,
            format!("the value {value} does not fit in {width} bits"),
        ));
    }
    Ok(value as u64)
}

fn source(parser: &mut Parser<'_>) -> Parsed<Operand> {
    let start = parser.offset();
    let is_negated = parser.eat("-");
    let is_absolute = parser.eat("|");
    if parser.sees("l") || parser.sees("d") {
        if is_negated || is_absolute {
            return Err(parser.error_at(start, "an immediate takes no modifier"));
        }
        return immediate(parser);
    }
    let operand = register(parser, Role::Source, 0)?;
    if is_absolute {
        parser.expect("|")?;
    }
    Ok(Operand {
        is_negated,
        is_absolute,
        ..operand
    })
}

fn immediate(parser: &mut Parser<'_>) -> Parsed<Operand> {
    let start = parser.offset();
    let is_double = parser.word("an immediate")? == "d";
    let values = parser.list("(", ")", |parser| {
        bits(parser, if is_double { 64 } else { 32 })
    })?;
    let words = match (is_double, &values[..]) {
        (false, &[only]) => [only; 4],
        (false, &[x, y, z, w]) => [x, y, z, w],
        (true, &[first, second]) => [first, first >> 32, second, second >> 32],
        _ => {
            let wanted = if is_double { "2" } else { "1 or 4" };
            let count = values.len();
            return Err(parser.error_at(
                start,
                format!("this immediate must have {wanted} elements, not {count}"),
            ));
        }
    };
    Ok(Operand {
        kind: if is_double { "d" } else { "l" },
        words: words.map(|word| word as u32),
        ..Operand::default()
    })
}

fn register(parser: &mut Parser<'_>, role: Role, depth: u32) -> Parsed<Operand> {
    let start = parser.offset();
    let name = parser.word("an operand")?;
    let Some(&(kind, _)) = KINDS.iter().find(|kind| kind.0 == name) else {
        return Err(parser.error_at(start, format!("unknown kind of operand '{name}'")));
    };
    let mut operand = Operand {
        kind,
        ..Operand::default()
    };
    if operand.is_immediate() {
        return Err(parser.error_at(
            start,
            "an immediate cannot be a destination, or part of an index",
        ));
    } else if depth > MAX_DEPTH {
        return Err(parser.spanned(
            Error::limit(format!("indices nest deeper than the limit of {MAX_DEPTH}")),
            start,
        ));
    }
    let mut seen = Vec::new();
    if parser.sees("<") {
        parser.delimited("<", ">", |parser| {
            let start = parser.offset();
            let sort = field(parser, &mut operand, role, depth)?;
            if seen.contains(&sort) {
                return Err(parser.error_at(start, format!("duplicate {sort} in an operand")));
            }
            seen.push(sort);
            Ok(())
        })?;
    }
    Ok(operand)
}

/// Reads one field into `operand`, and names its sort.
fn field(
    parser: &mut Parser<'_>,
    operand: &mut Operand,
    role: Role,
    depth: u32,
) -> Parsed<&'static str> {
    let sort = match parser.peek_word() {
        "none" | "scalar" | "vector" | "reserved" => "component count",
        "min16f" | "min2_8f" | "min16i" | "min16u" => "minimum precision",
        "nonuniform" if role == Role::Source => "nonuniform",
        "nonuniform" => {
            return Err(parser.error_at(parser.offset(), "a destination cannot be nonuniform"));
        }
        _ if parser.sees("<") && role == Role::Source => {
            operand.swizzle = Some(swizzle(parser)?);
            return Ok("swizzle");
        }
        _ if parser.sees("<") => {
            operand.mask = Some(mask(parser)?);
            return Ok("mask");
        }
        _ => {
            operand.indices = if parser.sees("[") {
                indices(parser, depth)?
            } else {
                vec![index(parser, depth)?]
            };
            return Ok("index");
        }
    };
    parser.word(sort).map(|_| sort)
}

fn indices(parser: &mut Parser<'_>, depth: u32) -> Parsed<Vec<Index>> {
    parser.list("[", "]", |parser| index(parser, depth))
}

fn index(parser: &mut Parser<'_>, depth: u32) -> Parsed<Index> {
    let mut offset = 0;
    if parser.sees_number() {
        offset = bits(parser, 64)? as i64;
        if parser.eat(":") && !parser.eat("i32") && !parser.eat("i64") {
            return Err(parser.expected("'i32' or 'i64'"));
        }
        if !parser.eat("+") {
            return Ok(Index {
                offset,
                register: None,
            });
        }
    }
    Ok(Index {
        offset,
        register: Some(register(parser, Role::Source, depth + 1)?),
    })
}

fn lanes(parser: &mut Parser<'_>) -> Parsed<Vec<u8>> {
    parser.list("<", ">", |parser| {
        let lane = ["x", "y", "z", "w"]
            .into_iter()
            .position(|name| parser.eat(name));
        lane.map(|lane| lane as u8)
            .ok_or_else(|| parser.expected("a component: x, y, z or w"))
    })
}

fn mask(parser: &mut Parser<'_>) -> Parsed<u8> {
    let start = parser.offset();
    let lanes = lanes(parser)?;
    match lanes.iter().fold(0u8, |mask, lane| mask | 1 << lane) {
        0 => Err(parser.error_at(
            start,
            "a mask cannot be empty: expected at least one component",
        )),
        mask if mask.count_ones() as usize == lanes.len() => Ok(mask),
        _ => Err(Error::invalid("duplicate component in a mask").within(parser.span_from(start))),
    }
}

fn swizzle(parser: &mut Parser<'_>) -> Parsed<[u8; 4]> {
    let start = parser.offset();
    match lanes(parser)?[..] {
        [only] => Ok([only; 4]),
        [x, y, z, w] => Ok([x, y, z, w]),
        ref lanes => {
            let message = format!("a swizzle must have 1 or 4 components, not {}", lanes.len());
            Err(Error::invalid(message).within(parser.span_from(start)))
        }
    }
}

/// `<type = input, components = 4, mask = <x, y>, index = [0]>`.
fn old_register(parser: &mut Parser<'_>) -> Parsed<Operand> {
    let key = |parser: &mut Parser<'_>, words: [&str; 3]| {
        words.into_iter().try_for_each(|word| parser.expect(word))
    };
    key(parser, ["<", "type", "="])?;
    let start = parser.offset();
    let name = parser.word("a kind of operand")?;
    let Some(&(kind, _)) = KINDS.iter().find(|kind| kind.1 == name) else {
        return Err(parser.error_at(start, format!("unknown kind of operand '{name}'")));
    };
    key(parser, [",", "components", "="])?;
    let start = parser.offset();
    let components = parser.integer::<i64>()?;
    if !matches!(components, 0 | 1 | 4) {
        return Err(parser.error_at(
            start,
            format!("the number of components must be 0, 1 or 4, not {components}"),
        ));
    }
    let mut operand = Operand {
        kind,
        ..Operand::default()
    };
    while parser.eat(",") {
        if operand.mask.is_none() && parser.eat("mask") {
            parser.expect("=")?;
            operand.mask = Some(mask(parser)?);
        } else if operand.indices.is_empty() && parser.eat("index") {
            parser.expect("=")?;
            operand.indices = indices(parser, 0)?;
        } else {
            return Err(parser.expected("'mask' or 'index', once each"));
        }
    }
    parser.expect(">").map(|()| operand)
}

/// Values of the token form. With none, the next op may start with a value too, which it defines.
pub(super) fn tokens(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group] = hook_arguments(names);
    let start = parser.mark();
    let uses = &mut op.group(group).uses;
    parser.operands(uses)?;
    if parser.sees("=") {
        parser.rewind(start);
        uses.clear();
    }
    Ok(())
}
