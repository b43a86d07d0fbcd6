//! `mma.sync`, and the moves of its tiles (PTX ISA, "Warp Level Matrix Multiply-Accumulate
//! Instructions").

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;
use smallvec::smallvec;

use super::matrix::{Entry, Product, accumulator_place, require_entries};
use super::{Then, WARP_SIZE, require_shared};

const LANES: usize = WARP_SIZE as usize;

/// One thread's entries of A, B and C, in the order of its registers: see
/// [`super::matrix::unpack`].
pub(crate) type Fragments = [Vec<Number>; 3];

/// Has the threads of `participants`, all `count` of them, meet at one op. Goes on with what
/// `combine` makes of what they bring.
pub(crate) fn gather<T: Send + Sync + 'static, R: Send + Sync + 'static>(
    cx: &mut OpContext<'_>,
    (name, participants, count): (&'static str, Participants, u32),
    contribution: T,
    combine: impl FnOnce(&mut OpContext<'_>, &[&T]) -> Result<R> + Clone + Send + Sync + 'static,
    then: impl FnOnce(&mut OpContext<'_>, &R, usize) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    let number = (cx.position()?.index % count) as usize;
    cx.collective(
        Collective::new(name, participants).uniform(),
        smallvec![Value::from_opaque(contribution)],
        move |cx, met: &Contributions| {
            let result = met.derive(|| {
                let all = met
                    .iter()
                    .map(|(_, values)| values[0].opaque())
                    .collect::<Result<Vec<&T>>>()?;
                if all.len() != count as usize {
                    return Err(Stop::ub(
                        Ub::BarrierDivergence,
                        format!("{name} needs {count} threads, and has {}", all.len()),
                    ));
                }
                combine(cx, &all)
            })?;
            then(cx, result, number)
        },
    )
}

pub(super) const fn whole_warp(name: &'static str) -> (&'static str, Participants, u32) {
    (name, Participants::Lanes(!0), WARP_SIZE)
}

/// The matrix of `size` entries of which each thread holds some, at the positions that
/// `place(thread, entry)` gives.
pub(super) fn assemble<'a>(
    size: usize,
    fragments: impl Iterator<Item = &'a [Number]>,
    place: impl Fn(usize, usize) -> usize,
) -> Vec<Number> {
    let mut matrix = vec![Number::zero(0); size];
    for (thread, entries) in fragments.enumerate() {
        entries
            .iter()
            .enumerate()
            .for_each(|(index, entry)| matrix[place(thread, index)] = entry.clone());
    }
    matrix
}

/// The line (a row of A, or a column of B) and the step along `k` of a lane's entry in a factor of
/// 8 or 16 lines.
pub(super) fn factor_place(lines: usize, ty: Entry, lane: usize, entry: usize) -> (usize, usize) {
    let per_register = (32 / ty.width() as usize).max(1);
    let register = entry / per_register;
    let halves = lines / 8;
    (
        lane / 4 + 8 * (register % halves),
        (lane % 4 + 4 * (register / halves)) * per_register + entry % per_register,
    )
}

/// Whether it is `mma.m8n8k4` on `f16`, in which each pair of quads computes a product of its own.
pub(crate) fn is_by_quads(product: Product) -> bool {
    ([product.m, product.n, product.k], product.a) == ([8, 8, 4], Entry::Float(Format::F16))
}

/// `mma.sync.aligned`. `is_across` says whether A is given by columns, and B by rows. Gives the
/// running thread's entries of D.
pub(crate) fn multiply(
    cx: &mut OpContext<'_>,
    product: Product,
    is_across: [bool; 2],
    held_parts: Fragments,
    then: impl Then<Vec<Number>>,
) -> Step {
    if is_by_quads(product) {
        return multiply_by_quads(cx, product, is_across, held_parts, then);
    }
    if is_across != [false; 2] {
        return Err(Stop::invalid(
            "mma of this shape takes A by rows and B by columns",
        ));
    }
    let Product {
        m: rows,
        n,
        k,
        a,
        b,
        c,
        ..
    } = product;
    let fills_registers = |ty: Entry| k.is_multiple_of(4 * (32 / ty.width() as usize).max(1));
    if !(matches!((rows, n, k), (8 | 16, 8, 1..=256)) && fills_registers(a) && fills_registers(b)) {
        return Err(Stop::unsupported(format!(
            "mma of the shape m{rows}n{n}k{k} on entries of {} bits",
            a.width()
        )));
    }
    for (entries, (size, ty, name)) in
        held_parts
            .iter()
            .zip([(rows * k, a, "A"), (n * k, b, "B"), (rows * n, c, "C")])
    {
        require_entries(entries, size / LANES, ty, name)?;
    }
    let sum_place = move |lane, entry| at(accumulator_place(lane, entry), n);
    let combine = move |cx: &mut OpContext<'_>, all: &[&Fragments]| {
        let part = |index: usize| all.iter().map(move |brought| &brought[index][..]);
        let left = assemble(rows * k, part(0), |lane, entry| {
            at(factor_place(rows, a, lane, entry), k)
        });
        let right = assemble(n * k, part(1), |lane, entry| {
            at(factor_place(n, b, lane, entry), k)
        });
        Ok(product.compute(
            &left,
            &right,
            Some(&assemble(rows * n, part(2), sum_place)),
            &mut cx.env,
        ))
    };
    gather(
        cx,
        whole_warp("mma.sync"),
        held_parts,
        combine,
        move |cx, sums, lane| {
            then(
                cx,
                (0..rows * n / LANES)
                    .map(|entry| sums[sum_place(lane, entry)].clone())
                    .collect(),
            )
        },
    )
}

/// The position of a place in a matrix whose lines have this length.
pub(super) fn at((line, step): (usize, usize), length: usize) -> usize {
    line * length + step
}

fn multiply_by_quads(
    cx: &mut OpContext<'_>,
    product: Product,
    is_across: [bool; 2],
    held_parts: Fragments,
    then: impl Then<Vec<Number>>,
) -> Step {
    for (entries, (count, ty, name)) in held_parts.iter().zip([
        (4, product.a, "A"),
        (4, product.b, "B"),
        (8, product.c, "C"),
    ]) {
        require_entries(entries, count, ty, name)?;
    }
    // The eight lanes of one product are numbered from 0 here.
    let sum_place = |ty, lane: usize, entry: usize| match ty {
        Entry::Float(Format::F16) => at((lane, entry), 8),
        _ => at((lane & 5 | entry & 2, entry & 5 | lane & 2), 8),
    };
    let combine = move |cx: &mut OpContext<'_>, all: &[&Fragments]| {
        Ok([0, 1, 2, 3].map(|pair| {
            let part = |index: usize| {
                (0..8).map(move |lane| &all[4 * pair + lane % 4 + 16 * (lane / 4)][index][..])
            };
            let [left, right] = [0, 1].map(|side| {
                let place = |lane: usize, entry| {
                    if is_across[side] {
                        (lane & 4 | entry, lane % 4)
                    } else {
                        (lane, entry)
                    }
                };
                assemble(32, part(side), |lane, entry| at(place(lane, entry), 4))
            });
            let sums = assemble(64, part(2), |lane, entry| sum_place(product.c, lane, entry));
            product.compute(&left, &right, Some(&sums), &mut cx.env)
        }))
    };
    gather(
        cx,
        whole_warp("mma.sync"),
        held_parts,
        combine,
        move |cx, sums, lane| {
            let sums = &sums[lane / 4 % 4];
            let lane = lane % 4 + 4 * (lane / 16);
            then(
                cx,
                (0..8)
                    .map(|entry| sums[sum_place(product.d, lane, entry)].clone())
                    .collect(),
            )
        },
    )
}

/// A row of a tile: 8 entries of 16 bits.
const ROW: usize = 8;

fn check_tiles(count: usize) -> Result<()> {
    if [1, 2, 4].contains(&count) {
        Ok(())
    } else {
        Err(Stop::invalid(format!(
            "a warp moves 1, 2 or 4 matrices, not {count}"
        )))
    }
}

/// `ldmatrix.m8n8.b16`. Lane `8 * i + j` gives the address of row `j` of tile `i`. Each lane gets
/// two entries of 16 bits from each tile.
pub(crate) fn load_tiles(
    cx: &mut OpContext<'_>,
    row: Pointer,
    count: usize,
    is_transposed: bool,
    then: impl Then<Vec<Number>>,
) -> Step {
    check_tiles(count)?;
    let mut row_bits = Vec::new();
    if (cx.position()?.lane() as usize) < count * ROW {
        require_shared(cx, row, 16, "the address of a row of ldmatrix")?;
        let load = |column| {
            Ok(Number::from_word(
                16,
                cx.memory.load_word(row.offset(2 * column), 16, 2)?,
            ))
        };
        row_bits = (0..ROW as i64).map(load).collect::<Result<_>>()?;
    }
    let rows = |_: &mut OpContext<'_>, all: &[&Vec<Number>]| {
        Ok(all.iter().copied().flatten().cloned().collect::<Vec<_>>())
    };
    gather(
        cx,
        whole_warp("ldmatrix"),
        row_bits,
        rows,
        move |cx, tiles, lane| {
            then(
                cx,
                (0..2 * count)
                    .map(|entry| tiles[tile_place(lane, entry, is_transposed)].clone())
                    .collect(),
            )
        },
    )
}

fn tile_place(lane: usize, entry: usize, is_transposed: bool) -> usize {
    let (row, column) = accumulator_place(lane, entry % 2);
    entry / 2 * ROW * ROW
        + at(
            if is_transposed {
                (column, row)
            } else {
                (row, column)
            },
            ROW,
        )
}

/// `stmatrix.m8n8.b16`, the inverse of [`load_tiles`]. The op then goes on with no results.
pub(crate) fn store_tiles(
    cx: &mut OpContext<'_>,
    row: Pointer,
    entries: Vec<Number>,
    is_transposed: bool,
) -> Step {
    let count = entries.len() / 2;
    check_tiles(count)?;
    require_entries(&entries, 2 * count, Entry::Unsigned(16), "the matrices")?;
    let tiles = move |_: &mut OpContext<'_>, all: &[&Vec<Number>]| {
        Ok(assemble(
            count * ROW * ROW,
            all.iter().map(|brought| &brought[..]),
            |lane, entry| tile_place(lane, entry, is_transposed),
        ))
    };
    gather(
        cx,
        whole_warp("stmatrix"),
        entries,
        tiles,
        move |cx, tiles, lane| {
            let Some(entries) = tiles.chunks(ROW).nth(lane) else {
                return Flow::done();
            };
            require_shared(cx, row, 16, "the address of a row of stmatrix")?;
            for (entry, column) in entries.iter().zip(0..) {
                cx.memory.store_word(
                    row.offset(2 * column),
                    16,
                    2,
                    entry.word().unwrap_or_default(),
                )?;
            }
            Flow::done()
        },
    )
}

/// `movmatrix`: the two entries of 16 bits that the running lane holds of the transposed tile.
pub(crate) fn transpose_tile(
    cx: &mut OpContext<'_>,
    entries: Vec<Number>,
    then: impl Then<Vec<Number>>,
) -> Step {
    require_entries(&entries, 2, Entry::Unsigned(16), "the matrix")?;
    let tile = |_: &mut OpContext<'_>, all: &[&Vec<Number>]| {
        Ok(assemble(
            ROW * ROW,
            all.iter().map(|brought| &brought[..]),
            |lane, entry| tile_place(lane, entry, true),
        ))
    };
    gather(
        cx,
        whole_warp("movmatrix"),
        entries,
        tile,
        move |cx, tile, lane| {
            then(
                cx,
                (0..2)
                    .map(|entry| tile[tile_place(lane, entry, false)].clone())
                    .collect(),
            )
        },
    )
}
