//! The shared memory of a cluster's blocks.
//!
//! As on a GPU its addresses are small and the same in every cluster: the block's rank from bit 24
//! on, and below that an offset which is the same in every block. The dynamic part comes first. It
//! lasts until the whole cluster has ended, and only then is it checked that no block has reached
//! into one that may have ended.

use mliri_ir::OpId;
use mliri_semantics::Word;
use smallvec::SmallVec;

use crate::allocation::Kind;
use crate::engine::machine::OpContext;
use crate::memory::{Memory, Request};
use crate::stop::{Fault, Result, Stop, Ub};
use crate::value::{AllocationId, Pointer};

const RANK_SHIFT: u32 = 24;
const OFFSET: u64 = (1 << RANK_SHIFT) - 1;
const DYNAMIC_OFFSET: u64 = 1 << 10;
/// Between allocations, so that a stray address is seen.
const GAP: u64 = 16;

/// The op that defines a part, and a number. The dynamic part has none.
type Key = Option<(OpId, u32)>;

#[derive(Clone, Default)]
pub(super) struct SharedMemory {
    /// For each key, a pointer for each rank.
    parts: Vec<(Key, SmallVec<[Pointer; 1]>)>,
    end: u64,
    /// Other memory that ends with the cluster, unless it is freed before.
    owned: Vec<AllocationId>,
    /// The part of that which the program must free, each with the op that allocated it.
    owed: Vec<(AllocationId, OpId)>,
}

impl SharedMemory {
    pub fn allocations(&self) -> impl Iterator<Item = AllocationId> {
        self.parts
            .iter()
            .flat_map(|(_, pointers)| pointers)
            .filter_map(|pointer| pointer.allocation())
    }

    pub fn release(&mut self, memory: &mut Memory) {
        for id in self.allocations() {
            memory.checks.races.histories.remove(id, 0, OFFSET);
            memory.release(id);
        }
        for id in self.owned.drain(..) {
            if memory.is_live(id) {
                memory.release(id);
            }
        }
        memory.set_shared(std::iter::empty());
        self.owed.clear();
        self.parts.clear();
        self.end = 0;
    }
}

impl OpContext<'_> {
    /// The running block's instance of the memory that an op defines, undef at first. `number`
    /// tells apart several of one op.
    #[inline]
    pub fn shared_memory(
        &mut self,
        (op, number): (OpId, u32),
        size: u64,
        align: u64,
    ) -> Result<Pointer> {
        self.shared_part(Some((op, number)), size, align)
    }

    /// The running block's [`Launch::shared_bytes`](crate::geometry::Launch::shared_bytes), aligned
    /// to 1024.
    pub fn dynamic_shared_memory(&mut self) -> Result<Pointer> {
        let size = self.position()?.launch.shared_bytes;
        self.shared_part(None, size, DYNAMIC_OFFSET)
    }

    /// Allocates memory that ends with the running cluster.
    pub fn allocate_for_cluster(&mut self, request: Request) -> Result<Pointer> {
        self.require_grid()?;
        let pointer = self.memory.allocate(request)?;
        let owned = &mut self.threads.team().cluster.shared.owned;
        owned.extend(pointer.allocation());
        Ok(pointer)
    }

    /// As [`Self::allocate_for_cluster`], but it is a fault if the cluster ends before it frees the
    /// memory.
    pub fn lend_to_cluster(&mut self, request: Request) -> Result<Pointer> {
        let pointer = self.allocate_for_cluster(request)?;
        let op = self.memory.op;
        let owed = &mut self.threads.team().cluster.shared.owed;
        owed.extend(pointer.allocation().map(|id| (id, op)));
        Ok(pointer)
    }

    /// The running thread has just left its block. The last of a cluster must owe no memory.
    #[inline]
    pub(super) fn check_owed_memory(&mut self) -> Result<()> {
        let cluster = &self.threads.team().cluster;
        if cluster.shared.owed.is_empty() || cluster.blocks.iter().any(|block| block.live > 0) {
            return Ok(());
        }
        let mut owed = cluster.shared.owed.iter();
        let Some(&(_, op)) = owed.find(|&&(id, _)| self.memory.is_live(id)) else {
            return Ok(());
        };
        let message = "a block ends without having deallocated this memory";
        Err(Stop::ub(Ub::Precondition, message).at(op))
    }

    fn shared_part(&mut self, key: Key, size: u64, align: u64) -> Result<Pointer> {
        self.require_grid()?;
        let rank = self.threads.current().rank as usize;
        let cluster = &mut self.threads.team().cluster;
        if let Some((_, pointers)) = cluster.shared.parts.iter().find(|(known, _)| *known == key) {
            return Ok(pointers[rank]);
        }
        let align = align.clamp(1, OFFSET).next_power_of_two();
        let free = cluster
            .shared
            .end
            .max(DYNAMIC_OFFSET.saturating_add(cluster.launch.shared_bytes))
            .min(OFFSET)
            + GAP;
        // Aligned as asked and no better, as all memory is.
        let offset = if key.is_some() {
            free.next_multiple_of(align) | align
        } else {
            DYNAMIC_OFFSET
        };
        if offset.saturating_add(size) >= OFFSET {
            return Err(Stop::limit(format!(
                "a block's shared memory exceeds the limit of {OFFSET} bytes"
            )));
        }
        cluster.shared.end = cluster.shared.end.max(offset + size);
        let running = self.memory.op;
        self.memory.op = key.map_or(running, |(op, _)| op);
        let request =
            |rank| Request::new(Kind::Shared, size, align).at(rank << RANK_SHIFT | offset);
        let pointers: Result<SmallVec<_>> = (0..cluster.blocks.len() as u64)
            .map(|rank| self.memory.allocate(request(rank)))
            .collect();
        self.memory.op = running;
        let pointers = pointers?;
        let of_this_block = pointers[rank];
        cluster.shared.parts.push((key, pointers));
        self.memory.set_shared(cluster.shared.allocations());
        Ok(of_this_block)
    }

    /// The running thread, of the block `rank`, is about to end. Each access to another block's
    /// shared memory must happen before the end of some thread of that block (PTX ISA, "Shared
    /// State Space"), which the last thread of the cluster checks.
    pub(super) fn check_remote_accesses_at_exit(&mut self, rank: u32) -> Result<()> {
        let past = self.release();
        let cluster = &mut self.threads.team().cluster;
        cluster.blocks[rank as usize].lifetime.join(&past);
        if cluster.blocks.iter().map(|block| block.live).sum::<u32>() > 1 {
            return Ok(());
        }
        let races = &self.memory.checks.races;
        let parts = cluster.shared.parts.iter();
        for (pointer, block) in parts.flat_map(|(_, pointers)| pointers.iter().zip(&cluster.blocks))
        {
            let threads = block.barrier.first..block.barrier.end;
            let allocation = pointer.allocation().into_iter();
            let mut accesses = allocation.flat_map(|id| self.memory.epochs_of(id));
            let late = accesses.find(|&access| {
                !threads.contains(&races.thread_table.home(access.issuer()))
                    && !block.lifetime.covers(access.thread, access.time)
                    && !races.orders_in_part(&block.lifetime, access, Kind::Shared)
            });
            if let Some(access) = late {
                let thread = races.thread_table.name(access.issuer());
                let [x, y, z] = block.coordinates;
                let message = format!(
                    "{thread} accesses the shared memory of block ({x}, {y}, {z}), which may have \
                     ended by then"
                );
                let advice = "a barrier of the cluster, before its blocks end, keeps them alive";
                let stop = Stop::ub(Ub::UseAfterFree, message).at(access.op());
                return Err(stop.with_note(None, advice));
            }
        }
        Ok(())
    }

    /// The rank of the block whose shared memory a pointer is based on, if it is.
    pub fn shared_rank(&mut self, pointer: Pointer) -> Option<u32> {
        let pointer = self.memory.resolve(pointer);
        let extent = self
            .memory
            .extent(pointer)
            .filter(|extent| extent.kind == Kind::Shared)?;
        Some((extent.base >> RANK_SHIFT) as u32)
    }

    /// The same place in the shared memory of another block of the cluster, as PTX's `mapa`.
    pub fn map_shared(&mut self, pointer: Pointer, rank: u32) -> Result<Pointer> {
        let rank = self.check_rank(Some(rank))?;
        let pointer = self.memory.resolve(pointer.defined("the address to map")?);
        let mut parts = self
            .threads
            .team()
            .cluster
            .shared
            .parts
            .iter()
            .map(|(_, pointers)| pointers);
        let found = parts.find_map(|pointers| {
            Some((
                pointers
                    .iter()
                    .find(|instance| instance.allocation() == pointer.allocation())?,
                pointers[rank],
            ))
        });
        let (from, to) = found.ok_or(Fault::NotShared)?;
        Ok(to.offset(pointer.address().wrapping_sub(from.address()) as i64))
    }

    /// The pointer to an offset in the running block's shared memory, such as a matrix descriptor
    /// holds.
    pub fn shared_at(&mut self, offset: u64) -> Result<Pointer> {
        let rank = u64::from(self.position()?.rank);
        self.dynamic_shared_memory()?;
        Ok(self
            .memory
            .pointer_from_bits(Word::defined(rank << RANK_SHIFT | offset & OFFSET)))
    }
}
