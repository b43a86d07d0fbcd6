//! Tensor memory: each block has 128 lanes of 512 columns, whose cells hold 32 bits.
//!
//! Each `tcgen05.alloc` makes an allocation of the machine, which holds its cells lane by lane.

use mliri_machine::memory::{Kind, Request};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Signal, Wait};
use mliri_machine::value::{Pointer, Tensor};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Number, Word};

use crate::hardware::gather::Group;
use crate::hardware::{broken, require_shared};

pub(crate) const LANES: u32 = 128;
pub(crate) const COLUMNS: u32 = 512;
pub(crate) const LEAST_COLUMNS: u32 = 32;
const CELL_SIZE: u32 = 4;

/// A cell in the tensor memory of one block of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub rank: u32,
    pub lane: u32,
    pub column: u32,
}

#[derive(Clone, Copy)]
struct Allocation {
    first: u32,
    columns: u32,
    cells: Pointer,
}

#[derive(Clone, Default)]
struct Allocations {
    /// In the order of their columns.
    live: Vec<Allocation>,
    is_relinquished: bool,
}

impl Cell {
    /// An address has the lane in its upper half, and the column in its lower.
    pub fn at(rank: u32, address: u64) -> Self {
        Self {
            rank,
            lane: (address >> 16) as u32 & 0xFFFF,
            column: address as u32 & 0xFFFF,
        }
    }

    pub fn moved(self, lanes: usize, columns: usize) -> Self {
        Self {
            lane: self.lane.saturating_add(lanes as u32),
            column: self.column.saturating_add(columns as u32),
            ..self
        }
    }

    /// Where the machine holds this cell, and those after it in its lane.
    fn locate(self, cx: &mut OpContext<'_>, count: usize) -> Result<Pointer> {
        let Self { rank, lane, column } = self;
        let end = u64::from(column) + count as u64;
        let mut live = cx.block_state::<Allocations>(Some(rank))?.live.iter();
        let holder =
            live.find(|held| held.first <= column && end <= (held.first + held.columns).into());
        match holder {
            Some(held) if lane < LANES => {
                let index = lane * held.columns + column - held.first;
                Ok(held.cells.offset((index * CELL_SIZE).into()))
            }
            _ => Err(Stop::ub(
                Ub::OutOfBounds,
                format!(
                    "columns {column} to {} of lane {lane} of tensor memory are not all allocated",
                    end - 1
                ),
            )),
        }
    }

    /// Loads so many cells of one lane.
    pub fn load(self, cx: &mut OpContext<'_>, count: usize) -> Result<Vec<Number>> {
        let start = self.locate(cx, count)?;
        let mut cells = Tensor::zeros(&[count], 32)?;
        cx.memory.load_lanes(start, 32, &mut cells, 0..count)?;
        cells.iter().map(|cell| cell.number().cloned()).collect()
    }

    /// Stores adjacent cells of one lane. A narrower number takes the low bits of its cell.
    pub fn store(self, cx: &mut OpContext<'_>, cells: &[Number]) -> Result<()> {
        let start = self.locate(cx, cells.len())?;
        let widened = |index: usize| Ok(cells[index].extract(0, 32).into());
        let widened = Tensor::from_fn(&[cells.len()], widened)?;
        cx.memory.store_lanes(start, 32, &widened, 0..cells.len())
    }
}

impl Allocations {
    /// The first column at which so many are free, and its place among the allocations.
    fn gap(&self, columns: u32) -> Option<(u32, usize)> {
        let ends = self.live.iter().map(|held| held.first + held.columns);
        let starts = self.live.iter().map(|held| held.first).chain([COLUMNS]);
        let mut gaps = std::iter::once(0).chain(ends).zip(starts).zip(0..);
        gaps.find_map(|((first, end), place)| (first + columns <= end).then_some((first, place)))
    }
}

/// What one thread does for `tcgen05.alloc`: once the columns are free, it stores their address.
pub(crate) fn allocate(cx: &mut OpContext<'_>, target: Pointer, columns: u64) -> Step {
    if !columns.is_power_of_two() || !(LEAST_COLUMNS.into()..=COLUMNS.into()).contains(&columns) {
        return Err(broken(format!(
            "tensor memory is allocated in 32, 64, 128, 256 or 512 columns, not {columns}"
        )));
    }
    require_shared(cx, target, CELL_SIZE.into(), "the target of tcgen05.alloc")?;
    if cx.block_state::<Allocations>(None)?.is_relinquished {
        return Err(broken(
            "a block allocates tensor memory after it has relinquished its permit",
        ));
    }
    let columns = columns as u32;
    let wait = Wait::new(deallocation(cx), move |_| {
        format!("{columns} free columns of tensor memory")
    });
    cx.wait_until(wait, move |cx, _| {
        let Some((first, place)) = cx.block_state::<Allocations>(None)?.gap(columns) else {
            return Ok(None);
        };
        let size = LANES * columns * CELL_SIZE;
        let cells = cx.lend_to_cluster(Request::new(Kind::TensorMemory, size.into(), 16))?;
        let allocation = Allocation {
            first,
            columns,
            cells,
        };
        cx.block_state::<Allocations>(None)?
            .live
            .insert(place, allocation);
        cx.memory
            .store_word(target, 32, 4, Word::defined(first.into()))?;
        Flow::done().map(Some)
    })
}

fn deallocation(cx: &OpContext<'_>) -> Signal {
    Signal::named(
        "a deallocation of tensor memory",
        cx.first_thread_of_block().0.into(),
    )
}

/// What one thread does for `tcgen05.dealloc`.
pub(crate) fn deallocate(cx: &mut OpContext<'_>, address: u64, columns: u64) -> Step {
    let live = &mut cx.block_state::<Allocations>(None)?.live;
    let is_it = |held: &Allocation| [held.first, held.columns].map(u64::from) == [address, columns];
    let Some(place) = live.iter().position(is_it) else {
        let message =
            format!("no allocation of {columns} columns of tensor memory starts at {address:#x}");
        return Err(Stop::ub(Ub::InvalidFree, message));
    };
    let cells = live.remove(place).cells;
    cx.memory.free(cells, Kind::TensorMemory)?;
    cx.wake_all(deallocation(cx));
    Flow::done()
}

/// `tcgen05.relinquish_alloc_permit`.
pub(crate) fn relinquish(cx: &mut OpContext<'_>) -> Result<()> {
    cx.block_state::<Allocations>(None)?.is_relinquished = true;
    Ok(())
}

/// The whole warp meets, its first lane does `act`, and the others wait for that.
pub(crate) fn by_warp(
    cx: &mut OpContext<'_>,
    act: impl FnOnce(&mut OpContext<'_>) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    const WARP: Group = Group::warp("an allocation or deallocation of tensor memory");
    cx.then(|cx, _| WARP.gather(cx, (), |_, _| Ok(()), |_, (), _| Flow::done()));
    WARP.gather(
        cx,
        (),
        |_, _| Ok(()),
        move |cx, (), lane| {
            if lane == 0 { act(cx) } else { Flow::done() }
        },
    )
}
