//! Products by a warpgroup, with factors in shared memory (PTX ISA, "Asynchronous Warpgroup Level
//! Matrix Multiply-Accumulate Instructions").
//!
//! The sums are there at once. The reads of shared memory last until a wait on [`Queue::Wgmma`].

use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Participants;
use mliri_machine::value::Pointer;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;

use super::groups::{self, Accesses, Queue};
use super::matrix::{Entry, Product, accumulator_place, require_entries};
use super::mma::{assemble, at, factor_place, gather};
use super::tensor_map::Swizzle;
use super::{Then, WARP_SIZE, broken, proxy};

const WARPS: u32 = 4;
pub(crate) const THREADS: usize = (WARPS * WARP_SIZE) as usize;
/// Of one instruction's A and D.
pub(crate) const ROWS: usize = 64;
/// A core matrix has 8 lines of 16 bytes.
const CORE_LINES: u64 = 8;

/// A factor in shared memory. Its lines are the rows of A, or the columns of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub start: Pointer,
    /// PTX's leading and stride dimension byte offsets.
    pub leading: u64,
    pub stride: u64,
    pub swizzle: Swizzle,
    /// Adjacent entries belong to adjacent lines, not to one: `imm-trans`.
    pub is_transposed: bool,
}

impl Descriptor {
    /// From the 64 bits of a matrix descriptor.
    pub fn decode(cx: &mut OpContext<'_>, bits: u64, is_transposed: bool) -> Result<Self> {
        if bits >> 49 & 7 != 0 {
            return Err(Stop::unsupported("a matrix descriptor with a base offset"));
        }
        let [start, leading, stride] = [0, 16, 32].map(|shift| (bits >> shift & 0x3FFF) << 4);
        let swizzle = [
            Swizzle::None,
            Swizzle::Bytes128,
            Swizzle::Bytes64,
            Swizzle::Bytes32,
        ][(bits >> 62) as usize];
        Ok(Self {
            start: cx.shared_at(start)?,
            leading,
            stride,
            swizzle,
            is_transposed,
        })
    }

    /// The offset, before the swizzle, of a byte of a run: a line or, if transposed, one step along
    /// `k` of all lines.
    fn offset(self, run: u64, byte: u64) -> u64 {
        let span = self.swizzle.span();
        let is_swizzled = self.swizzle != Swizzle::None;
        let (between_runs, between_spans) = match (self.is_transposed, is_swizzled) {
            (false, true) => (self.stride, span),
            (true, false) => (self.leading, self.stride),
            _ => (self.stride, self.leading),
        };
        run / CORE_LINES * between_runs
            + run % CORE_LINES * span
            + byte / span * between_spans
            + byte % span
    }

    /// The entries, line by line.
    pub fn read(
        self,
        cx: &mut OpContext<'_>,
        ty: Entry,
        lines: usize,
        k: usize,
    ) -> Result<Vec<Number>> {
        let width = ty.width();
        let mut entries = vec![Number::zero(0); lines * k];
        let (runs, length) = if self.is_transposed {
            (k, lines)
        } else {
            (lines, k)
        };
        let unit = width.max(8);
        for run in 0..runs {
            for step in 0..length {
                let bit = step as u64 * u64::from(width);
                let address = self
                    .swizzle
                    .apply(self.start.offset(self.offset(run as u64, bit / 8) as i64));
                let word = cx.memory.load_word(address, unit, (unit / 8).into())?;
                let place = if self.is_transposed {
                    (step, run)
                } else {
                    (run, step)
                };
                entries[at(place, k)] =
                    Number::from_word(unit, word).extract((bit % 8) as u32, width);
            }
        }
        Ok(entries)
    }
}

/// Where A is.
#[derive(Clone, Debug)]
pub(crate) enum Left {
    Shared(Descriptor),
    /// The running thread's entries, as for `mma` with each warp holding 16 rows.
    Registers(Vec<Number>),
}

/// The row and column of a thread's entry in sums of `n` columns. After the first 64 rows come the
/// next.
pub(crate) fn place(n: usize, thread: usize, entry: usize) -> (usize, usize) {
    let warp = thread / WARP_SIZE as usize;
    let lane = thread % WARP_SIZE as usize;
    let share = n / 2;
    let (row, column) = accumulator_place(lane, entry % share);
    (entry / share * ROWS + 16 * warp + row, column)
}

type Operands = (Left, Descriptor, Option<Vec<Number>>);

/// `wgmma.mma_async`; or several of them, where the product has more rows or steps than one. With
/// no `sums` (`scale-d` is false) they start from zero. Gives the running thread's entries of D.
pub(crate) fn multiply(
    cx: &mut OpContext<'_>,
    product: Product,
    a: Left,
    b: Descriptor,
    sums: Option<Vec<Number>>,
    then: impl Then<Vec<Number>>,
) -> Step {
    let Product { m: rows, n, k, .. } = product;
    let depth = k.saturating_mul(product.a.width() as usize);
    let is_shape =
        [(rows, ROWS, 8), (n, 8, 32), (depth, 256, 16)]
            .iter()
            .all(|&(extent, unit, most)| {
                extent.is_multiple_of(unit) && (1..=most).contains(&(extent / unit))
            });
    if !is_shape || (matches!(a, Left::Registers(_)) && rows != ROWS) {
        return Err(Stop::invalid(format!(
            "wgmma has no shape m{rows}n{n}k{k} on entries of {} bits",
            product.a.width()
        )));
    }
    sums.iter()
        .try_for_each(|sums| require_entries(sums, rows * n / THREADS, product.c, "D"))?;
    if let Left::Registers(entries) = &a {
        require_entries(entries, rows * k / THREADS, product.a, "A")?;
    }
    let combine = move |cx: &mut OpContext<'_>, all: &[&Operands]| combine(cx, product, all);
    gather(
        cx,
        ("wgmma", Participants::Warps(WARPS), THREADS as u32),
        (a, b, sums),
        combine,
        move |cx, (sums, accesses), thread| {
            groups::add(cx, Queue::Wgmma, accesses);
            then(
                cx,
                (0..rows * n / THREADS)
                    .map(|entry| sums[at(place(n, thread, entry), n)].clone())
                    .collect(),
            )
        },
    )
}

fn combine(
    cx: &mut OpContext<'_>,
    product: Product,
    all: &[&Operands],
) -> Result<(Vec<Number>, Accesses)> {
    let Product { m: rows, n, k, .. } = product;
    let key = |(a, b, sums): &Operands| {
        (
            if let Left::Shared(a) = a {
                Some(*a)
            } else {
                None
            },
            *b,
            sums.is_some(),
        )
    };
    let (a, b, has_sums) = key(all[0]);
    if all.iter().any(|brought| key(brought) != (a, b, has_sums)) {
        return Err(broken(
            "the threads of a warpgroup give different descriptors to one wgmma",
        ));
    }
    let ((shared_left, right), reads) = proxy::read(cx, |cx| {
        Ok((
            a.map(|a| a.read(cx, product.a, rows, k)).transpose()?,
            b.read(cx, product.b, n, k)?,
        ))
    })?;
    let left = shared_left.unwrap_or_else(|| {
        let fragments = all.iter().map(|brought| {
            if let Left::Registers(entries) = &brought.0 {
                &entries[..]
            } else {
                &[]
            }
        });
        assemble(rows * k, fragments, |thread, entry| {
            let (row, step) = factor_place(16, product.a, thread % WARP_SIZE as usize, entry);
            at((16 * (thread / WARP_SIZE as usize) + row, step), k)
        })
    });
    let fragments = all
        .iter()
        .map(|brought| brought.2.as_deref().unwrap_or_default());
    let sums = has_sums.then(|| {
        assemble(rows * n, fragments, |thread, entry| {
            at(place(n, thread, entry), n)
        })
    });
    Ok((
        product.compute(&left, &right, sums.as_deref(), &mut cx.env),
        Accesses {
            reads,
            ..Accesses::default()
        },
    ))
}
