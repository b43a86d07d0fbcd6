//! `mma`, `wgmma`, `ldmatrix`, `stmatrix` and `movmatrix`.

use mliri_machine::stop::{Result, require};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::bulk::group_action;
use super::instruction::{Action, blocking, nothing};
use super::operands::{Operand, Operands};
use crate::hardware::groups::Queue;
use crate::hardware::matrix::{Entry, Product, shape};
use crate::hardware::mma;
use crate::hardware::modifiers::Modifiers;
use crate::hardware::wgmma::{self, Descriptor, Left};

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["sync", "aligned"]);
    match name {
        "mma" => by_warp(modifiers),
        "wgmma" if modifiers.has("fence") => nothing(),
        "wgmma" if modifiers.has("mma_async") => by_warpgroup(modifiers),
        "wgmma" => group_action(Queue::Wgmma, modifiers),
        "movmatrix" => {
            ["m8n8", "trans", "b16"]
                .iter()
                .all(|part| modifiers.has(part))
                .then_some(())?;
            blocking(|cx, x| {
                entries(cx, x, 1, 16).and_then(|tile| mma::transpose_tile(cx, tile, in_registers))
            })
        }
        _ => move_tiles(name == "ldmatrix", modifiers),
    }
}

/// The entries in the registers of an operand.
fn entries(
    cx: &mut OpContext<'_>,
    x: Operands<'_>,
    index: usize,
    width: u32,
) -> Result<Vec<Number>> {
    let registers = x.numbers(cx, index, width.max(32))?;
    let split = |register: &Number| {
        (0..register.width())
            .step_by(width as usize)
            .map(|at| register.extract(at, width))
            .collect::<Vec<_>>()
    };
    Ok(registers.iter().flat_map(split).collect())
}

fn in_registers(_: &mut OpContext<'_>, entries: Vec<Number>) -> Step {
    let each = entries
        .first()
        .map_or(1, |first| (32 / first.width()).max(1));
    let join = |parts: &[Number]| {
        parts
            .iter()
            .fold(Number::zero(0), |low, part| low.concat(part))
            .into()
    };
    Flow::results(entries.chunks(each as usize).map(join))
}

/// From `.m16n8k16` and the types of D, A, B and perhaps C.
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

fn by_warp(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let product = product(modifiers)?;
    modifiers.ignore(&["rn"]);
    let is_across = [
        modifiers.one_of(&["row", "col"])? == "col",
        modifiers.one_of(&["row", "col"])? == "row",
    ];

    blocking(move |cx, x| {
        let held_parts = [
            entries(cx, x, 1, product.a.width())?,
            entries(cx, x, 2, product.b.width())?,
            entries(cx, x, 3, product.c.width())?,
        ];
        mma::multiply(cx, product, is_across, held_parts, in_registers)
    })
}

/// After D, A, B and `scale-d` may come the signs of A and B, and then whether each that is in
/// memory is transposed.
fn by_warpgroup(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let product = product(modifiers)?;
    blocking(move |cx, x| {
        let is_in_memory = !matches!(x.get(1)?, Operand::Vector(_));
        let descriptor = |cx: &mut OpContext<'_>, index, transposition| {
            let bits = x.control(cx, index, 64)?;
            let is_transposed = x.optional(cx, transposition)?.unwrap_or(0) != 0;
            Descriptor::decode(cx, bits, is_transposed)
        };
        let a = if is_in_memory {
            Left::Shared(descriptor(cx, 1, 6)?)
        } else {
            Left::Registers(entries(cx, x, 1, product.a.width())?)
        };
        let b = descriptor(cx, 2, 6 + usize::from(is_in_memory))?;
        let sums = (x.control(cx, 3, 1)? != 0)
            .then(|| entries(cx, x, 0, product.c.width()))
            .transpose()?;
        let is_negated = x.optional(cx, 4)? != x.optional(cx, 5)?;
        wgmma::multiply(
            cx,
            Product {
                is_negated,
                ..product
            },
            a,
            b,
            sums,
            in_registers,
        )
    })
}

fn move_tiles(is_load: bool, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore_spaces();
    require(modifiers.has("m8n8") && modifiers.has("b16"))?;
    let count = modifiers.one_of(&["x1", "x2", "x4"])?[1..].parse().ok()?;
    let is_transposed = modifiers.has("trans");
    blocking(move |cx, x| {
        let row = x.address(cx, is_load.into())?;
        if is_load {
            return mma::load_tiles(cx, row, count, is_transposed, in_registers);
        }
        let entries = entries(cx, x, 1, 16)?;
        mma::store_tiles(cx, row, entries, is_transposed)
    })
}
