//! `tcgen05.ld`, `tcgen05.st` and `tcgen05.wait`: a warp moves registers to and from its quarter of
//! tensor memory. The accesses last until the wait. The registers are there at once, since the ISA
//! has a use of them wait by itself ("Register dependencies, same thread").

use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::fences;
use super::memory::Cell;
use crate::hardware::gather::Group;
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::matrix::accumulator_place;
use crate::hardware::{Then, WARP_SIZE, broken};

/// Named by the lanes, and the bits of each, that one repetition moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Lanes32Bits32,
    Lanes16Bits64,
    Lanes16Bits128,
    Lanes16Bits256,
    /// Each half of the warp moves 32 bits of 16 lanes.
    Lanes16Bits32Twice,
}

impl Shape {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "32x32b" => Self::Lanes32Bits32,
            "16x64b" => Self::Lanes16Bits64,
            "16x128b" => Self::Lanes16Bits128,
            "16x256b" => Self::Lanes16Bits256,
            "16x32bx2" => Self::Lanes16Bits32Twice,
            _ => return None,
        })
    }

    /// The registers of each thread in one repetition.
    pub fn registers(self) -> usize {
        match self {
            Self::Lanes16Bits128 => 2,
            Self::Lanes16Bits256 => 4,
            _ => 1,
        }
    }

    /// The lane and the column of a thread's register.
    fn place(self, thread: usize, register: usize) -> (usize, usize) {
        match self {
            Self::Lanes32Bits32 => (thread, register),
            Self::Lanes16Bits64 => (thread / 4 + 8 * (thread % 2), thread / 2 % 2 + 2 * register),
            Self::Lanes16Bits128 => (
                thread / 4 + 8 * (register % 2),
                thread % 4 + 4 * (register / 2),
            ),
            Self::Lanes16Bits256 => accumulator_place(thread, register),
            Self::Lanes16Bits32Twice => (thread % 16, register),
        }
    }
}

/// One load or store. Every lane of the warp must give the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transfer {
    pub shape: Shape,
    pub address: u64,
    /// How many columns further the second half of the warp is, in the shape that has halves.
    pub half_offset: u64,
    /// Each register holds the low 16 bits of two adjacent cells.
    pub is_packed: bool,
    /// Of each thread.
    pub registers: usize,
}

impl Transfer {
    /// The first cell. The lanes that a warp can reach depend on its place in its warpgroup, and
    /// compilers count them either from the first of those or from lane 0.
    fn origin(self, cx: &OpContext<'_>, mut all: impl Iterator<Item = Self>) -> Result<Cell> {
        if all.any(|other| other != self) {
            return Err(broken(
                "the lanes of a warp give different addresses of tensor memory",
            ));
        }
        if !self.registers.is_multiple_of(self.shape.registers()) {
            return Err(Stop::invalid(
                "the registers do not fit the shape of tensor memory",
            ));
        }
        let position = cx.position()?;
        let named = Cell::at(position.rank, self.address);
        let first = position.warp() % Group::WARPS_IN_A_WARPGROUP * WARP_SIZE;
        let lane = if named.lane < WARP_SIZE {
            first + named.lane
        } else {
            named.lane
        };
        let lanes = if self.shape == Shape::Lanes32Bits32 {
            32
        } else {
            16
        };
        if lane < first || lane + lanes > first + WARP_SIZE {
            return Err(broken(format!(
                "warp {} reaches only lanes {first} to {} of tensor memory, not {lanes} from {lane} on",
                position.warp(),
                first + WARP_SIZE - 1
            )));
        }
        Ok(Cell { lane, ..named })
    }

    fn cells_per_register(self) -> usize {
        if self.is_packed { 2 } else { 1 }
    }

    /// The runs of a thread's registers whose cells are adjacent, each with its first cell.
    fn runs(self, origin: Cell, thread: usize) -> impl Iterator<Item = (Cell, usize)> {
        let length = match self.shape {
            Shape::Lanes32Bits32 | Shape::Lanes16Bits32Twice => self.registers.max(1),
            Shape::Lanes16Bits256 => 2,
            Shape::Lanes16Bits64 | Shape::Lanes16Bits128 => 1,
        };
        let is_second_half = self.shape == Shape::Lanes16Bits32Twice && thread >= 16;
        let shift = if is_second_half {
            self.half_offset as usize
        } else {
            0
        };
        (0..self.registers).step_by(length).map(move |register| {
            let (lane, column) = self.shape.place(thread, register);
            (
                origin.moved(lane, shift + column * self.cells_per_register()),
                length,
            )
        })
    }

    fn read(self, cx: &mut OpContext<'_>, origin: Cell, thread: usize) -> Result<Vec<Number>> {
        let mut cells = Vec::new();
        for (first, length) in self.runs(origin, thread) {
            cells.extend(first.load(cx, length * self.cells_per_register())?);
        }
        if !self.is_packed {
            return Ok(cells);
        }
        let pack = |[low, high]: &[Number; 2]| low.extract(0, 16).concat(&high.extract(0, 16));
        Ok(cells.as_chunks().0.iter().map(pack).collect())
    }

    fn write(
        self,
        cx: &mut OpContext<'_>,
        origin: Cell,
        thread: usize,
        registers: &[Number],
    ) -> Result<()> {
        let width = 32 / self.cells_per_register() as u32;
        let mut cells = registers.iter().flat_map(|register| {
            (0..32)
                .step_by(width as usize)
                .map(move |offset| register.extract(offset, width))
        });
        self.runs(origin, thread).try_for_each(|(first, length)| {
            let run: Vec<_> = cells
                .by_ref()
                .take(length * self.cells_per_register())
                .collect();
            first.store(cx, &run)
        })
    }
}

/// `tcgen05.ld`. Gives the running thread's registers.
pub(crate) fn load(
    cx: &mut OpContext<'_>,
    transfer: Transfer,
    then: impl Then<Vec<Number>>,
) -> Step {
    let read = move |cx: &mut OpContext<'_>, all: &[&Transfer]| {
        let origin = transfer.origin(cx, all.iter().map(|&&other| other))?;
        let read_all = |cx: &mut OpContext<'_>| {
            let threads = 0..WARP_SIZE as usize;
            threads
                .map(|thread| transfer.read(cx, origin, thread))
                .collect::<Result<Vec<_>>>()
        };
        fences::checking(cx, |cx| cx.asynchronously(read_all))
    };
    Group::warp("tcgen05.ld").gather(cx, transfer, read, move |cx, (registers, reads), thread| {
        fences::note_issued(cx, reads);
        groups::add(cx, Queue::TensorLoad, &Accesses::reading(reads.clone()));
        then(cx, registers[thread].clone())
    })
}

/// `tcgen05.st`. It follows the warp's own loads, whose registers it may depend on.
pub(crate) fn store(cx: &mut OpContext<'_>, transfer: Transfer, registers: Vec<Number>) -> Step {
    let write = move |cx: &mut OpContext<'_>, all: &[&(Transfer, Vec<Number>)]| {
        let origin = transfer.origin(cx, all.iter().map(|(other, _)| *other))?;
        let write_all = |cx: &mut OpContext<'_>| {
            let mut threads = all.iter().enumerate();
            threads.try_for_each(|(thread, (_, registers))| {
                transfer.write(cx, origin, thread, registers)
            })
        };
        let loads = groups::issued(cx, Queue::TensorLoad);
        let ((), writes) = cx.following(&loads, |cx| {
            fences::checking(cx, |cx| cx.asynchronously(write_all))
        })?;
        Ok(Accesses::writing(writes))
    };
    Group::warp("tcgen05.st").gather(cx, (transfer, registers), write, |cx, writes, _| {
        fences::note_issued(cx, &writes.writes);
        groups::add(cx, Queue::TensorStore, writes);
        Flow::done()
    })
}

/// `tcgen05.wait`, for all of the running thread's loads or stores.
pub(crate) fn wait(cx: &mut OpContext<'_>, queue: Queue) {
    groups::commit(cx, queue);
    groups::wait(cx, queue, 0);
}
