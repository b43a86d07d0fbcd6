//! Random numbers, shuffling and sorting, with the sequences that libstdc++ gives.

use std::cmp::Ordering;

use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{OpContext, meter};
use rand_mt::Mt;
use rustc_hash::FxHashMap;

use super::define;
use super::view::View;
use crate::runtime::native::{Arguments, Parameter};

/// The live generators. The handle of each is the address of an empty allocation.
#[derive(Clone, Default)]
struct Generators(FxHashMap<u64, Generator>);

#[derive(Clone)]
struct Generator(Mt);

fn generator<'m>(cx: &'m mut OpContext<'_>, handle: Pointer) -> Result<&'m mut Generator> {
    let found = cx.state::<Generators>().0.get_mut(&handle.address());
    found.ok_or_else(|| {
        Stop::ub(
            Ub::Precondition,
            "the pointer is not a live generator from `rtsrand`",
        )
    })
}

impl Generator {
    /// `std::uniform_int_distribution` from 0 to `greatest`, inclusive.
    fn up_to(&mut self, greatest: u64) -> u64 {
        const RANGE: u64 = 1 << 32;
        match greatest.cmp(&(RANGE - 1)) {
            Ordering::Equal => self.draw(),
            // This is Lemire's method.
            Ordering::Less => loop {
                let product = self.draw() * (greatest + 1);
                if product % RANGE >= RANGE % (greatest + 1) {
                    return product / RANGE;
                }
            },
            Ordering::Greater => loop {
                let high = self.up_to(greatest / RANGE);
                let drawn = high * RANGE + self.draw();
                if drawn <= greatest {
                    return drawn;
                }
            },
        }
    }

    /// The next 32 bits of the Mersenne twister.
    fn draw(&mut self) -> u64 {
        self.0.next_u32().into()
    }

    /// `std::shuffle`, which takes two positions from one draw if the array is short enough.
    fn shuffle(&mut self, items: &mut [u64]) {
        let is_short = items.len() < 1 << 16;
        let mut next = 1;
        while next < items.len() {
            if is_short && (items.len() - next).is_multiple_of(2) {
                let drawn = self.up_to((next as u64 + 1) * (next as u64 + 2) - 1) as usize;
                items.swap(next, drawn / (next + 2));
                items.swap(next + 1, drawn % (next + 2));
                next += 2;
            } else {
                items.swap(next, self.up_to(next as u64) as usize);
                next += 1;
            }
        }
    }
}

/// A memref of rank 1 whose elements are adjacent.
struct Row(View);

impl Parameter for Row {
    fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<Self> {
        let view = View::take(cx, arguments, Some(1))?;
        if view.memref.strides[..] == [1] {
            Ok(Self(view))
        } else {
            Err(arguments.mismatch("a contiguous memref of rank 1"))
        }
    }
}

impl Row {
    fn start(&self, element_size: u64) -> Result<Pointer> {
        self.0.address(self.0.memref.offset, element_size)
    }
}

pub(super) fn register(library: &mut Library) {
    define(library, "rtsrand", |cx, arguments| {
        let seed = arguments.take(cx)?;
        let handle = cx.memory.allocate(Request::new(Kind::External, 0, 16))?;
        cx.state::<Generators>()
            .0
            .insert(handle.address(), Generator(Mt::new(seed)));
        Ok(handle)
    });
    define(library, "rtrand", |cx, arguments| {
        let (handle, greatest) = arguments.take(cx)?;
        Ok(generator(cx, handle)?.up_to(greatest))
    });
    define(library, "rtdrand", |cx, arguments| {
        let handle: Pointer = arguments.take(cx)?;
        generator(cx, handle)?;
        cx.state::<Generators>().0.remove(&handle.address());
        cx.memory.free(handle, Kind::External)
    });
    define(library, "shuffle", shuffle);
    define(library, "stdSortI64", |cx, arguments| {
        sort(cx, arguments, i64::from_le_bytes)
    });
    define(library, "stdSortF32", |cx, arguments| {
        sort(cx, arguments, f32::from_le_bytes)
    });
    define(library, "stdSortF64", |cx, arguments| {
        sort(cx, arguments, f64::from_le_bytes)
    });
}

/// Fills a row of `i64` with a random permutation of its indices.
fn shuffle(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<()> {
    let (row, handle): (Row, Pointer) = arguments.take(cx)?;
    let start = row.start(8)?;
    let count = row.0.memref.sizes[0] as u64;
    // A count that the row does not have must be refused before the host allocates for it.
    if count > 0 {
        let size = count.saturating_mul(8);
        cx.memory.probe(start, size, 1, Action::Write)?;
    }
    meter::spend(count as usize)?;
    let mut items: Vec<u64> = (0..count).collect();
    generator(cx, handle)?.shuffle(&mut items);
    let bytes: Vec<u8> = items.into_iter().flat_map(u64::to_le_bytes).collect();
    cx.memory.write_bytes(start, &bytes)
}

/// Sorts the first elements of a row, each of `N` bytes, in ascending order.
fn sort<const N: usize, T: PartialOrd>(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    decode: fn([u8; N]) -> T,
) -> Result<()> {
    let (count, row): (u64, Row) = arguments.take(cx)?;
    let start = row.start(N as u64)?;
    let size = count.saturating_mul(N as u64);
    let bytes = cx.memory.read_bytes(start, size, "an element to sort")?;
    let mut bytes = bytes.to_vec();
    let elements = bytes.as_chunks_mut().0;
    let order = |a: &[u8; N], b: &[u8; N]| decode(*a).partial_cmp(&decode(*b));
    let is_nan = |element| order(element, element).is_none();
    if count > 1 && elements.iter().any(is_nan) {
        return Err(Stop::ub(
            Ub::Precondition,
            "the elements to sort include a NaN, so they have no order",
        ));
    }
    // Each pass only merges the sorted pieces of the one before, and the run can stop in between.
    let mut piece = 1;
    while piece < elements.len() {
        piece *= 16;
        for piece in elements.chunks_mut(piece) {
            meter::spend(piece.len())?;
            piece.sort_by(|a, b| order(a, b).unwrap_or(Ordering::Equal));
        }
    }
    cx.memory.write_bytes(start, &bytes)
}
