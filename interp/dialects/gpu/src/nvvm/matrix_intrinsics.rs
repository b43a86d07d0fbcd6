//! `llvm.nvvm.mma.*` and `llvm.nvvm.wmma.*`, whose names spell what the ops have as attributes.
//! Each function takes the parts of a name after `mma` or `wmma`, and gives nothing for one that it
//! does not know.

use mliri_machine::stop::Result;
use mliri_machine::{OpContext, Step};

use super::matrices::{self, entries, fragments};
use crate::hardware::matrix::{Entry, Product, shape};
use crate::hardware::wmma::{self, Matrix, Tile};
use crate::hardware::{WARP_SIZE, mma};
use crate::operands::{pointer, unsigned};

/// Whether single bits are combined by `xor`, and the rest of the name.
fn bit_operation<'a>(parts: &'a [&'a str]) -> (bool, &'a [&'a str]) {
    match parts {
        [op @ ("and" | "xor"), "popc", rest @ ..] => (*op == "xor", rest),
        _ => (false, parts),
    }
}

/// A name leaves out the types that the others imply.
fn product(shape: [usize; 3], is_xor: bool, modifiers: &[&str]) -> Option<Product> {
    let types: Vec<_> = modifiers
        .iter()
        .copied()
        .filter(|part| !["satfinite", "rn"].contains(part))
        .collect();
    let names = match types[..] {
        [d, a, b, c] => [d, a, b, c],
        [d @ ("f16" | "f32"), c] => [d, "f16", "f16", c],
        ["f64"] => ["f64"; 4],
        [a @ ("bf16" | "tf32")] => ["f32", a, a, "f32"],
        [a] => ["s32", a, a, "s32"],
        [a, b] => ["s32", a, b, "s32"],
        _ => return None,
    };
    let [Some(d), Some(a), Some(b), Some(c)] = names.map(Entry::from_name) else {
        return None;
    };
    let saturates = modifiers.contains(&"satfinite");
    (!saturates || d == Entry::Signed(32)).then(|| Product {
        d,
        saturates,
        is_xor,
        ..Product::new(shape, a, b, c)
    })
}

pub(super) fn mma(cx: &mut OpContext<'_>, parts: &[&str]) -> Option<Step> {
    let (
        is_xor,
        &[
            size,
            a @ ("row" | "col"),
            b @ ("row" | "col"),
            ref rest @ ..,
        ],
    ) = bit_operation(parts)
    else {
        return None;
    };
    let product = product(shape(size)?, is_xor, rest)?;
    let lanes = if mma::is_by_quads(product) {
        8
    } else {
        WARP_SIZE as usize
    };
    let counts = [
        product.m * product.k,
        product.k * product.n,
        product.m * product.n,
    ]
    .map(|all| all / lanes);
    Some(
        fragments(cx, product, counts)
            .and_then(|held_parts| matrices::multiply_in_warp(cx, product, [a, b], held_parts)),
    )
}

pub(super) fn wmma(cx: &mut OpContext<'_>, parts: &[&str]) -> Option<Step> {
    let shape = shape(parts.first()?)?;
    match parts[1..] {
        ["mma", ref rest @ ..] => {
            let (is_xor, rest) = bit_operation(rest);
            Some(matrices::multiply_fragments(
                cx,
                product(shape, is_xor, rest.get(2..)?)?,
            ))
        }
        [
            action @ ("load" | "store"),
            which @ ("a" | "b" | "c" | "d"),
            layout,
            ref rest @ ..,
        ] => {
            let has_stride = rest.first() == Some(&"stride");
            let entry = Entry::from_name(rest.get(usize::from(has_stride))?)?;
            let which = if which == "d" { "c" } else { which };
            Some(matrices::matrix(shape, which, entry).and_then(|matrix| {
                let tile = tile(cx, matrix, layout == "col", has_stride)?;
                if action == "load" {
                    return matrices::load_fragment(cx, matrix, which, tile);
                }
                let end = cx.op().operand_ids().len() - usize::from(has_stride);
                wmma::store(cx, matrix, tile, entries(cx, 1..end.max(1), entry.width())?)
            }))
        }
        _ => None,
    }
}

/// The stride is the last operand. With none, the lines are adjacent.
fn tile(cx: &OpContext<'_>, matrix: Matrix, is_by_columns: bool, has_stride: bool) -> Result<Tile> {
    let start = pointer(cx, 0)?;
    let stride = match has_stride {
        true => unsigned(cx, cx.op().operand_ids().len() - 1, "the stride")?,
        false => matrix.shape()[usize::from(!is_by_columns)] as u64,
    };
    Ok(Tile {
        start,
        stride,
        is_by_columns,
    })
}
