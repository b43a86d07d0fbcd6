//! `mma`, `wgmma`, `ldmatrix`, `stmatrix` and `movmatrix`.

use mliri_machine::stop::{Result, require};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use super::bulk::group_action;
use super::instruction::{Action, blocking};
use super::operands::{Operand, Operands};
use crate::hardware::convert::narrow_format;
use crate::hardware::groups::Queue;
use crate::hardware::matrix::{Entry, Product, shape};
use crate::hardware::mma::{self, Fragments, Layout, Layouts};
use crate::hardware::modifiers::Modifiers;
use crate::hardware::scaled_mma::{ScaledProduct, Scales};
use crate::hardware::sparse_mma::{Metadata, SparseProduct};
use crate::hardware::tiles::{self, Orientation};
use crate::hardware::wgmma::{self, Descriptor, Left};

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["sync", "aligned"]);
    match name {
        "mma" if modifiers.has("block_scale") => by_warp_with_scales(modifiers),
        "mma" if modifiers.has("sp") => by_warp_sparsely(false, modifiers),
        "mma" if modifiers.has("sp::ordered_metadata") => by_warp_sparsely(true, modifiers),
        "mma" => by_warp(modifiers),
        "wgmma" if modifiers.has("fence") => blocking(|cx, _| wgmma::fence(cx)),
        "wgmma" if modifiers.has("mma_async") => by_warpgroup(modifiers),
        "wgmma" => group_action(Queue::Wgmma, modifiers),
        "movmatrix" => transpose_tile(modifiers),
        "ldmatrix" => {
            let (count, orientation) = tile_modifiers(modifiers)?;
            blocking(move |cx, operands| {
                let row = operands.address(cx, 1)?;
                tiles::load(cx, row, count, orientation, in_registers)
            })
        }
        _ => {
            let (_, orientation) = tile_modifiers(modifiers)?;
            blocking(move |cx, operands| {
                let row = operands.address(cx, 0)?;
                let entries = entries(cx, operands, 1, 16)?;
                tiles::store(cx, row, entries, orientation)
            })
        }
    }
}

/// The entries in the registers of an operand.
fn entries(
    cx: &mut OpContext<'_>,
    operands: Operands<'_>,
    index: usize,
    width: u32,
) -> Result<Vec<Number>> {
    let mut entries = Vec::new();
    for register in operands.numbers(cx, index, width.max(32))? {
        let offsets = (0..register.width()).step_by(width as usize);
        entries.extend(offsets.map(|offset| register.extract(offset, width)));
    }
    Ok(entries)
}

/// Gives the entries as the instruction's results, packed in registers of at least 32 bits.
fn in_registers(_: &mut OpContext<'_>, entries: Vec<Number>) -> Step {
    let per_register = entries
        .first()
        .map_or(1, |first| (32 / first.width()).max(1));
    let join = |parts: &[Number]| {
        parts
            .iter()
            .fold(Number::zero(0), |low, part| low.concat(part))
            .into()
    };
    Flow::results(entries.chunks(per_register as usize).map(join))
}

/// Takes a shape such as `.m16n8k16`, and the types of D, A, B and perhaps C.
fn product(modifiers: &mut Modifiers<'_>) -> Option<Product> {
    let shape = modifiers.take(shape)?;
    let [d, a, b, c] = [(); 4].map(|()| modifiers.take(Entry::from_name));
    modifiers.ignore(&["popc", "and"]);
    let saturates = modifiers.has("satfinite");
    let is_xor = modifiers.has("xor");
    Some(Product {
        c: c.or(d)?,
        saturates,
        is_xor,
        ..Product::new(shape, a?, b?, d?)
    })
}

/// `mma.sync d, a, b, c`.
fn by_warp(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let product = product(modifiers)?;
    modifiers.ignore(&["rn"]);
    let layouts = Layouts {
        a: modifiers.take(Layout::from_name)?,
        b: modifiers.take(Layout::from_name)?,
    };
    blocking(move |cx, operands| {
        let fragments = fragments(cx, operands, product)?;
        mma::multiply(cx, product, layouts, fragments, in_registers)
    })
}

/// The operands `a, b, c`, which follow the destination.
fn fragments(
    cx: &mut OpContext<'_>,
    operands: Operands<'_>,
    product: Product,
) -> Result<Fragments> {
    Ok(Fragments {
        a: entries(cx, operands, 1, product.a.width())?,
        b: entries(cx, operands, 2, product.b.width())?,
        c: entries(cx, operands, 3, product.c.width())?,
    })
}

/// `mma.sp.sync d, a, b, c, metadata, selector`.
fn by_warp_sparsely(is_ordered: bool, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    require(modifiers.has("row") && modifiers.has("col"))?;
    let sparse = SparseProduct {
        product: product(modifiers)?,
        is_ordered,
    };
    blocking(move |cx, operands| {
        let fragments = fragments(cx, operands, sparse.product)?;
        let metadata = Metadata {
            register: operands.number(cx, 4, 32)?,
            selector: operands.control(cx, 5, 32)? as usize,
        };
        sparse.multiply(cx, fragments, metadata, in_registers)
    })
}

/// `mma.sync.block_scale d, a, b, c, scales_of_a, {byte, lane}, scales_of_b, {byte, lane}`.
fn by_warp_with_scales(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    require(modifiers.has("row") && modifiers.has("col"))?;
    let (slot_width, shape, usual_scales) =
        match modifiers.take(|part| part.strip_prefix("kind::"))? {
            "mxf8f6f4" if modifiers.has("m16n8k32") => (8, [16, 8, 32], 1),
            "mxf4" | "mxf4nvf4" if modifiers.has("m16n8k64") => (4, [16, 8, 64], 2),
            _ => return None,
        };
    let scales_per_line = modifiers
        .one_of(&["scale_vec::1X", "scale_vec::2X", "scale_vec::4X"])
        .and_then(|part| part.chars().find_map(|digit| digit.to_digit(10)))
        .unwrap_or(usual_scales);
    let [a, b, scale_format] = [(); 3].map(|()| modifiers.take(narrow_format));
    let [a, b] = [a?, b?].map(Entry::Float);
    require(a.width().max(b.width()) <= slot_width)?;
    modifiers.ignore(&["f32"]);
    let scaled = ScaledProduct {
        product: Product::new(shape, a, b, Entry::Float(Format::F32)),
        slot_width,
        scale_format: scale_format?,
        scales_per_line,
    };
    blocking(move |cx, operands| {
        let fragments = Fragments {
            a: entries(cx, operands, 1, slot_width)?,
            b: entries(cx, operands, 2, slot_width)?,
            c: entries(cx, operands, 3, 32)?,
        };
        let mut scales = |index: usize| -> Result<Scales> {
            let selectors = operands.control(cx, index + 1, 32)?;
            Ok(Scales {
                register: operands.number(cx, index, 32)?,
                first_byte: selectors as u32 & 0xFFFF,
                lane_in_quad: (selectors >> 16) as usize,
            })
        };
        let scales = [scales(4)?, scales(6)?];
        scaled.multiply(cx, fragments, scales, in_registers)
    })
}

/// After D, A, B and `scale-d` may come the signs of A and B, and then whether each that is in
/// memory is transposed.
fn by_warpgroup(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    const D: usize = 0;
    const A: usize = 1;
    const B: usize = 2;
    const SCALE_D: usize = 3;
    const SCALE_A: usize = 4;
    const SCALE_B: usize = 5;
    const TRANSPOSITIONS: usize = 6;
    let product = product(modifiers)?;
    blocking(move |cx, operands| {
        let descriptor = |cx: &mut OpContext<'_>, factor, transposition| {
            let bits = operands.control(cx, factor, 64)?;
            let is_transposed = operands.optional(cx, transposition)?.unwrap_or(0) != 0;
            Descriptor::decode(cx, bits, is_transposed)
        };
        let (a, b) = if let Operand::Vector(_) = operands.get(A)? {
            let a = Left::Registers(entries(cx, operands, A, product.a.width())?);
            (a, descriptor(cx, B, TRANSPOSITIONS)?)
        } else {
            let a = Left::Shared(descriptor(cx, A, TRANSPOSITIONS)?);
            (a, descriptor(cx, B, TRANSPOSITIONS + 1)?)
        };
        let sums = match operands.control(cx, SCALE_D, 1)? {
            0 => None,
            _ => Some(entries(cx, operands, D, product.c.width())?),
        };
        let is_negated = operands.optional(cx, SCALE_A)? != operands.optional(cx, SCALE_B)?;
        let product = Product {
            is_negated,
            ..product
        };
        wgmma::multiply(cx, product, a, b, sums, in_registers)
    })
}

/// How many tiles `ldmatrix` or `stmatrix` moves, and how.
fn tile_modifiers(modifiers: &mut Modifiers<'_>) -> Option<(usize, Orientation)> {
    modifiers.ignore_spaces();
    require(modifiers.has("m8n8") && modifiers.has("b16"))?;
    let count = modifiers.one_of(&["x1", "x2", "x4"])?[1..].parse().ok()?;
    Some((count, Orientation::transposed_if(modifiers.has("trans"))))
}

/// `movmatrix d, a`.
fn transpose_tile(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    require(modifiers.has("m8n8") && modifiers.has("trans") && modifiers.has("b16"))?;
    blocking(|cx, operands| {
        let entries = entries(cx, operands, 1, 16)?;
        tiles::transpose(cx, entries, in_registers)
    })
}
