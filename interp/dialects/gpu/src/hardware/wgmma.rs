//! Products by a warpgroup, with factors in shared memory (PTX ISA, "Asynchronous Warpgroup Level
//! Matrix Multiply-Accumulate Instructions").
//!
//! The sums are there at once. The reads of shared memory last until a wait on [`Queue::Wgmma`].

use std::ops::Range;

use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::VectorClock;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::gather::{Group, assemble, fragment_of, position};
use super::groups::{self, Accesses, Queue};
use super::matrix::{Entry, Product, accumulator_place, require_entries};
use super::mma::factor_place;
use super::tensor_map::Swizzle;
use super::{Then, WARP_SIZE, broken, proxy};

pub(crate) const THREADS: usize = (Group::WARPS_IN_A_WARPGROUP * WARP_SIZE) as usize;
/// The rows of one instruction's A and D.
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
    /// Reads the 64 bits of a matrix descriptor.
    pub fn decode(cx: &mut OpContext<'_>, bits: u64, is_transposed: bool) -> Result<Self> {
        // The base offset only shifts the pattern of a swizzle.
        if bits >> 49 & 7 != 0 && bits >> 62 != 0 {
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

    /// Loads the entries, line by line.
    pub fn read(
        self,
        cx: &mut OpContext<'_>,
        ty: Entry,
        lines: Range<usize>,
        k: usize,
    ) -> Result<Vec<Number>> {
        let width = ty.width();
        let first_line = lines.start;
        let mut entries = vec![Number::zero(0); lines.len() * k];
        let (runs, steps) = if self.is_transposed {
            (0..k, lines)
        } else {
            (lines, 0..k)
        };
        let unit = width.max(8);
        for run in runs {
            for step in steps.clone() {
                let bit = step as u64 * u64::from(width);
                let offset = self.offset(run as u64, bit / 8);
                let address = self.swizzle.apply(self.start.offset(offset as i64));
                let word = cx.memory.load_word(address, unit, (unit / 8).into())?;
                let place = if self.is_transposed {
                    (step - first_line, run)
                } else {
                    (run - first_line, step)
                };
                entries[position(place, k)] =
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

/// What one thread gives to the instruction.
struct Operands {
    a: Left,
    b: Descriptor,
    sums: Option<Vec<Number>>,
    /// What happens before the instruction. Only the first lane of a warp gives it, for its rows of
    /// an A in shared memory.
    past: VectorClock,
}

impl Operands {
    fn descriptor_of_a(&self) -> Option<Descriptor> {
        match self.a {
            Left::Shared(descriptor) => Some(descriptor),
            Left::Registers(_) => None,
        }
    }

    fn registers_of_a(&self) -> &[Number] {
        match &self.a {
            Left::Shared(_) => &[],
            Left::Registers(entries) => entries,
        }
    }

    /// Threads may differ only in what their registers hold.
    fn agrees_with(&self, other: &Self) -> bool {
        self.descriptor_of_a() == other.descriptor_of_a()
            && self.b == other.b
            && self.sums.is_some() == other.sums.is_some()
    }
}

/// How many times the running thread has run `wgmma.fence`.
#[derive(Clone, Default)]
struct Fences(u64);

/// `wgmma.fence`.
pub(crate) fn fence(cx: &mut OpContext<'_>) -> Step {
    cx.thread_state::<Fences>().0 += 1;
    Flow::done()
}

/// What a thread has done to order its products.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub fences: u64,
    pub commits: u64,
    /// The committed groups that it has not waited for.
    pub pending: u64,
}

impl Counts {
    pub fn of_thread(cx: &mut OpContext<'_>) -> Self {
        Self {
            fences: cx.thread_state::<Fences>().0,
            commits: groups::commits(cx, Queue::Wgmma),
            pending: groups::pending(cx, Queue::Wgmma),
        }
    }
}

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
    let Product { m, n, k, .. } = product;
    let row_bits = k.saturating_mul(product.a.width() as usize);
    let is_made_of = |extent: usize, unit: usize, most: usize| {
        extent.is_multiple_of(unit) && (1..=most).contains(&(extent / unit))
    };
    let is_shape = is_made_of(m, ROWS, 8) && is_made_of(n, 8, 32) && is_made_of(row_bits, 256, 16);
    if !is_shape || (matches!(a, Left::Registers(_)) && m != ROWS) {
        return Err(Stop::invalid(format!(
            "wgmma has no shape m{m}n{n}k{k} on entries of {} bits",
            product.a.width()
        )));
    }
    if let Some(sums) = &sums {
        require_entries(sums, m * n / THREADS, product.c, "D")?;
    }
    if let Left::Registers(entries) = &a {
        require_entries(entries, m * k / THREADS, product.a, "A")?;
    }
    if cx.thread_state::<Fences>().0 == 0 {
        return Err(broken(
            "the first wgmma of a warpgroup needs a `wgmma.fence` before it",
        ));
    }
    let reads_rows = matches!(a, Left::Shared(_)) && cx.position()?.index % WARP_SIZE == 0;
    let past = if reads_rows {
        cx.release()
    } else {
        VectorClock::default()
    };
    let operands = Operands { a, b, sums, past };
    let compute =
        move |cx: &mut OpContext<'_>, threads: &[&Operands]| compute(cx, product, threads);
    Group::warpgroup("wgmma").gather(
        cx,
        operands,
        compute,
        move |cx, (sums, accesses), thread| {
            groups::add(cx, Queue::Wgmma, accesses);
            let in_sums = |entry| position(place(n, thread, entry), n);
            then(cx, fragment_of(sums, m * n / THREADS, in_sums))
        },
    )
}

/// Gives all of D, and the reads of shared memory.
fn compute(
    cx: &mut OpContext<'_>,
    product: Product,
    threads: &[&Operands],
) -> Result<(Vec<Number>, Accesses)> {
    let Product { m, n, k, .. } = product;
    let first = threads[0];
    if !threads.iter().all(|thread| thread.agrees_with(first)) {
        return Err(broken(
            "the threads of a warpgroup give different descriptors to one wgmma",
        ));
    }
    let ([a, b], reads) = proxy::asynchronously(cx, |cx| {
        let a = match first.descriptor_of_a() {
            Some(descriptor) => read_a(cx, descriptor, product, threads)?,
            None => assemble_a(product, threads),
        };
        Ok([a, first.b.read(cx, product.b, 0..n, k)?])
    })?;
    let sums = first.sums.is_some().then(|| {
        let fragments = threads
            .iter()
            .map(|thread| thread.sums.as_deref().unwrap_or_default());
        assemble(m * n, fragments, |thread, entry| {
            position(place(n, thread, entry), n)
        })
    });
    let sums = product.compute(&a, &b, sums.as_deref(), &mut cx.env);
    Ok((sums, Accesses::reading(reads)))
}

/// Each warp reads only its own rows, so it need not wait for the stores of the others.
fn read_a(
    cx: &mut OpContext<'_>,
    descriptor: Descriptor,
    product: Product,
    threads: &[&Operands],
) -> Result<Vec<Number>> {
    const ROWS_OF_A_WARP: usize = ROWS / Group::WARPS_IN_A_WARPGROUP as usize;
    let first_lanes = threads.iter().step_by(WARP_SIZE as usize).cycle();
    let mut entries = Vec::with_capacity(product.m * product.k);
    for (first, lane) in (0..product.m).step_by(ROWS_OF_A_WARP).zip(first_lanes) {
        let rows = first..first + ROWS_OF_A_WARP;
        let read = |cx: &mut OpContext<'_>| descriptor.read(cx, product.a, rows, product.k);
        entries.extend(cx.following(&lane.past, read)?);
    }
    Ok(entries)
}

fn assemble_a(product: Product, threads: &[&Operands]) -> Vec<Number> {
    let fragments = threads.iter().map(|thread| thread.registers_of_a());
    assemble(product.m * product.k, fragments, |thread, entry| {
        let warp = thread / WARP_SIZE as usize;
        let lane = thread % WARP_SIZE as usize;
        let (row, step) = factor_place(16, product.a, lane, entry);
        position((16 * warp + row, step), product.k)
    })
}
