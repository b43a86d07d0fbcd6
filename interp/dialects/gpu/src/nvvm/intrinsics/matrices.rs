//! The intrinsics of the matrix units. Each function takes the parts of a name after the
//! instruction's.

use mliri_machine::stop::Result;

use super::copies::wait_group;
use super::{Intrinsic, Rule, planned, rule};
use crate::hardware::WARP_SIZE;
use crate::hardware::groups::Queue;
use crate::hardware::matrix::{Entry, Product, shape};
use crate::hardware::mma::{self, Layout, Layouts};
use crate::hardware::tiles::Orientation;
use crate::nvvm::copies::commit;
use crate::nvvm::matrices::{LoadTiles, Mma, Registers, StoreTiles};
use crate::nvvm::wmma::{self, Fragment, Place, Role};

pub(super) fn load_tiles(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["sync", "aligned", "m8n8", count, rest @ ..] if rest.contains(&"b16") => {
            let count = call.known(count.trim_start_matches('x').parse().ok())?;
            let [row] = call.operands.first()?;
            let orientation = Orientation::transposed_if(rest.contains(&"trans"));
            planned(
                LoadTiles {
                    row,
                    count,
                    orientation,
                },
                LoadTiles::run,
            )
        }
        _ => Err(call.unknown()),
    }
}

pub(super) fn store_tiles(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["sync", "aligned", "m8n8", rest @ ..] if rest.contains(&"b16") => {
            let ([row], values) = call.split()?;
            let orientation = Orientation::transposed_if(rest.contains(&"trans"));
            planned(
                StoreTiles {
                    row,
                    values,
                    orientation,
                },
                StoreTiles::run,
            )
        }
        _ => Err(call.unknown()),
    }
}

pub(super) fn wgmma(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    match parts {
        ["fence", ..] => rule(crate::hardware::wgmma::fence),
        ["commit_group", ..] => rule(|cx| commit(cx, Queue::Wgmma)),
        ["wait_group", ..] => wait_group(call, Queue::Wgmma),
        _ => Err(call.unknown()),
    }
}

/// Splits `and.popc` or `xor.popc`, by which a product combines single bits, from the front of a
/// name.
fn split_bit_operation<'a>(parts: &'a [&'a str]) -> (Option<&'a str>, &'a [&'a str]) {
    match parts {
        [operation @ ("and" | "xor"), "popc", rest @ ..] => (Some(operation), rest),
        _ => (None, parts),
    }
}

/// A name leaves out the types that the others imply.
fn product(shape: [usize; 3], bit_operation: Option<&str>, modifiers: &[&str]) -> Option<Product> {
    let mut types = modifiers.to_vec();
    types.retain(|part| !["satfinite", "rn"].contains(part));
    let names = match types[..] {
        [d, a, b, c] => [d, a, b, c],
        [d @ ("f16" | "f32"), c] => [d, "f16", "f16", c],
        ["f64"] => ["f64"; 4],
        [a @ ("bf16" | "tf32")] => ["f32", a, a, "f32"],
        [a] => ["s32", a, a, "s32"],
        [a, b] => ["s32", a, b, "s32"],
        _ => return None,
    };
    let [d, a, b, c] = names.map(Entry::from_name);
    let product = Product {
        d: d?,
        saturates: modifiers.contains(&"satfinite"),
        is_xor: bit_operation == Some("xor"),
        ..Product::new(shape, a?, b?, c?)
    };
    (!product.saturates || product.d == Entry::Signed(32)).then_some(product)
}

pub(super) fn mma(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    let (bit_operation, parts) = split_bit_operation(parts);
    let [size, layout_a, layout_b, rest @ ..] = parts else {
        return Err(call.unknown());
    };
    let layouts = Layouts {
        a: call.known(Layout::from_name(layout_a))?,
        b: call.known(Layout::from_name(layout_b))?,
    };
    let shape @ [m, n, k] = call.known(shape(size))?;
    let product = call.known(product(shape, bit_operation, rest))?;
    let lanes = if mma::is_by_quads(product) {
        8
    } else {
        WARP_SIZE as usize
    };
    let entries_per_lane = [m * k, k * n, m * n].map(|entries| entries / lanes);
    let registers = Registers::split(call.operands, product, entries_per_lane);
    planned(
        Mma {
            product,
            registers,
            layouts,
        },
        Mma::run,
    )
}

pub(super) fn wmma(call: Intrinsic<'_>, parts: &[&str]) -> Result<Rule> {
    let (size, parts) = call.known(parts.split_first())?;
    let shape = call.known(shape(size))?;
    match parts {
        ["mma", rest @ ..] => {
            let (bit_operation, [_layout_a, _layout_b, rest @ ..]) = split_bit_operation(rest)
            else {
                return Err(call.unknown());
            };
            let product = call.known(product(shape, bit_operation, rest))?;
            planned(
                wmma::Multiply::new(product, call.operands)?,
                wmma::Multiply::run,
            )
        }
        [action @ ("load" | "store"), role, layout, rest @ ..] => {
            let role = call.known(Role::from_name(role))?;
            let has_stride = rest.first() == Some(&"stride");
            let entry = call.known(rest.get(usize::from(has_stride)))?;
            let fragment = Fragment::new(shape, role, call.known(Entry::from_name(entry))?)?;
            // The stride is the last operand.
            let ([address], rest) = call.split()?;
            let (values, stride) = rest.split_at(rest.len().saturating_sub(has_stride.into()));
            let stride = if has_stride {
                stride.first().map(|[last]| Some(last))?
            } else {
                None
            };
            let place = Place {
                address,
                stride,
                is_by_columns: *layout == "col",
            };
            match *action {
                "load" => planned(wmma::Load { fragment, place }, wmma::Load::run),
                _ => planned(
                    wmma::Store {
                        fragment,
                        place,
                        values,
                    },
                    wmma::Store::run,
                ),
            }
        }
        _ => Err(call.unknown()),
    }
}
