//! Atomic accesses and fences, for every dialect. None of them blocks, so one op may make many.
//!
//! Seed 0 is sequentially consistent. Under any other a load may read a stale store, and a store
//! may take an earlier place in modification order.

use mliri_ir::Type;
use mliri_semantics::{Choice, Env, Number, int};

use crate::allocation::Action;
use crate::checks::atomicity::{Atomic, Atomicity, Ordering, Scope};
use crate::checks::races::history::{Location, Store};
use crate::checks::races::ordering::Releases;
use crate::engine::machine::OpContext;
use crate::memory::layout_of;
use crate::stop::{Result, Stop};
use crate::value::{AllocationId, Pointer, Value};

/// Past this many atomic locations no more get a history, since a `seq_cst` fence visits them all.
const MAX_HISTORIES: usize = 1 << 10;

/// What a compare-exchange does besides its [`Atomic`], which is for success.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub failure: Ordering,
    /// It may fail although the values are equal.
    pub is_weak: bool,
}

/// Which stores a read may see.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reads {
    Latest,
    /// Any that the memory model allows.
    MaybeStale,
}

/// What makes a write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writer {
    Store,
    /// It has read the store before it, so nothing may come between them.
    ReadModifyWrite,
}

/// A location that passed the checks of bounds and alignment.
#[derive(Clone, Copy)]
struct Cell<'t> {
    pointer: Pointer,
    ty: &'t Type,
    size: u64,
    key: (AllocationId, u64),
}

impl OpContext<'_> {
    /// The plain accesses in `accesses` count as relaxed atomic ones that read the latest values.
    pub fn atomically<T>(
        &mut self,
        scope: Scope,
        accesses: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.memory.atomicity, Atomicity::Atomic(scope));
        let result = accesses(self);
        self.memory.atomicity = outer;
        result
    }

    pub fn atomic_load(&mut self, pointer: Pointer, ty: &Type, atomic: Atomic) -> Result<Value> {
        let cell = self.cell(pointer, ty, atomic, Action::Read)?;
        let latest = self.read_cell(cell, atomic)?;
        let stale = self.observe(cell, atomic, Reads::MaybeStale);
        self.poll(cell.pointer);
        Ok(stale.unwrap_or(latest))
    }

    pub fn atomic_store(
        &mut self,
        pointer: Pointer,
        value: &Value,
        ty: &Type,
        atomic: Atomic,
    ) -> Result<()> {
        let cell = self.cell(pointer, ty, atomic, Action::Write)?;
        self.write_cell(cell, value, atomic, Writer::Store)?;
        self.interleave();
        Ok(())
    }

    /// Replaces the value by what `update` makes of it, and gives the old one.
    pub fn atomic_update(
        &mut self,
        pointer: Pointer,
        ty: &Type,
        atomic: Atomic,
        update: impl FnOnce(&Value, &mut Env) -> Result<Value>,
    ) -> Result<Value> {
        let cell = self.cell(pointer, ty, atomic, Action::Write)?;
        let old = self.read_cell(cell, atomic)?;
        let new = update(&old, &mut self.env)?;
        self.observe(cell, atomic, Reads::Latest);
        self.write_cell(cell, &new, atomic, Writer::ReadModifyWrite)?;
        if new == old {
            self.poll(cell.pointer)
        } else {
            self.interleave()
        }
        Ok(old)
    }

    /// Compares bits. Gives the old value, and whether it was replaced.
    pub fn compare_exchange(
        &mut self,
        pointer: Pointer,
        ty: &Type,
        [expected, new]: [&Value; 2],
        atomic: Atomic,
        exchange: Exchange,
    ) -> Result<(Value, bool)> {
        let cell = self.cell(pointer, ty, atomic, Action::Write)?;
        let old = self.read_cell(cell, atomic)?;
        let bits = |value: &Value| match value {
            Value::Pointer(pointer) => Ok(Number::from_word(64, pointer.to_bits())),
            _ => value.number().cloned(),
        };
        let comparison = int::compare(
            int::Predicate::Eq,
            &bits(&old)?,
            &bits(expected)?,
            &mut self.env,
        );
        if let Some(poison) = comparison.as_poison() {
            return Err(Stop::not_defined(
                "a value that the compare-exchange compares",
                Some(poison),
            ));
        }
        // Undef bits, such as padding, may turn out either way.
        let is_equal = comparison
            .to_bool()
            .unwrap_or_else(|| self.env.chooser.either(Choice::Freeze, true, false));
        let succeeds = is_equal
            && !(exchange.is_weak && self.env.chooser.choose(Choice::SpuriousFailure, 4) == 3);
        if succeeds {
            self.observe(cell, atomic, Reads::Latest);
            self.write_cell(cell, new, atomic, Writer::ReadModifyWrite)?;
        } else {
            self.observe(
                cell,
                Atomic {
                    ordering: exchange.failure,
                    ..atomic
                },
                Reads::Latest,
            );
        }
        if succeeds && *new != old {
            self.interleave()
        } else {
            self.poll(cell.pointer)
        }
        Ok((old, succeeds))
    }

    /// What [`Self::atomic_update`] does to clocks and histories under seed 0.
    pub(super) fn synchronise_update(
        &mut self,
        key: (AllocationId, u64),
        size: u64,
        ty: &Type,
        atomic: Atomic,
    ) {
        let cell = Cell {
            pointer: Pointer::NULL,
            ty,
            size,
            key,
        };
        self.observe(cell, atomic, Reads::Latest);
        self.publish(cell, None, atomic, Writer::ReadModifyWrite);
    }

    pub fn fence(&mut self, ordering: Ordering, scope: Scope) {
        let is_weak = self.options().seed != 0;
        let races = &mut self.memory.checks.races;
        if !races.is_on() {
            return;
        }
        if ordering.acquires() {
            let observed = races.current.fences().observed.clone();
            races.acquire_from(&observed, scope);
        }
        // The total order of these fences restricts what loads read, but is no part of
        // happens-before.
        if ordering == Ordering::SeqCst && is_weak && scope != Scope::Thread {
            let thread = races.current.thread;
            let time = races.current.time;
            let histories = &mut races.histories;
            for location in histories.locations.values_mut() {
                location.witness(location.seq_cst_floor(&histories.fenced), thread, time);
            }
            let past = races.release();
            races.histories.fenced.join(&past);
        }
        if ordering.releases() {
            let message = races.release_to(scope);
            races.current.fences().released.join(&message);
        }
    }

    fn cell<'t>(
        &mut self,
        pointer: Pointer,
        ty: &'t Type,
        atomic: Atomic,
        action: Action,
    ) -> Result<Cell<'t>> {
        let size = layout_of(ty, self.layout())?.size;
        self.memory.probe(
            pointer,
            size,
            atomic.align.unwrap_or(size.next_power_of_two()),
            action,
        )?;
        let pointer = self.memory.resolve(pointer);
        let offset = pointer.address() - self.memory.extent(pointer).unwrap_or_default().base;
        Ok(Cell {
            pointer,
            ty,
            size,
            key: (pointer.allocation().unwrap_or(AllocationId(0)), offset),
        })
    }

    fn read_cell(&mut self, cell: Cell<'_>, atomic: Atomic) -> Result<Value> {
        self.atomically(atomic.scope, |cx| cx.load(cell.pointer, cell.ty, Some(1)))
    }

    /// Chooses the store that a read sees, and synchronises with it. Gives its value, if it is not
    /// the latest.
    fn observe(&mut self, cell: Cell<'_>, atomic: Atomic, reads: Reads) -> Option<Value> {
        let races = &mut self.memory.checks.races;
        let mut message = Releases::default();
        let mut stale = None;
        match races
            .histories
            .locations
            .get(&cell.key)
            .filter(|location| location.ty == *cell.ty)
        {
            Some(location) => {
                let mut floor = location.newest_seen(|thread, time| races.follows(thread, time));
                if atomic.ordering == Ordering::SeqCst {
                    floor = floor.max(location.seq_cst_floor(&races.histories.fenced));
                }
                let older = if reads == Reads::MaybeStale {
                    location.last() - floor
                } else {
                    0
                };
                // Half of all reads are fresh, so that a loop which waits for a store ends.
                let age = self
                    .env
                    .chooser
                    .choose(Choice::WeakRead, 2 * older as u64)
                    .saturating_sub(older.max(1) as u64 - 1);
                let index = location.last() - age as usize;
                message.join(&location.stores[index].message);
                stale = location.stores[index].value.clone().filter(|_| age > 0);
                if location.stores[index].value.is_some() {
                    races.histories.locations.get_mut(&cell.key)?.witness(
                        index,
                        races.current.thread,
                        races.current.time,
                    );
                }
            }
            // An access of another size or type sees the latest stores, and so does everything
            // after it.
            None => {
                let (id, offset) = cell.key;
                let starts: Vec<_> = races
                    .histories
                    .overlapping(id, offset, cell.size)
                    .map(|(start, _)| start)
                    .collect();
                for start in starts {
                    let location = races.histories.locations.get_mut(&(id, start))?;
                    location.stores.drain(..location.last());
                    message.join(&location.stores[0].message);
                }
            }
        }
        if atomic.ordering.acquires() {
            races.acquire_from(&message, atomic.scope);
        } else if !message.is_empty() {
            races.current.fences().observed.join(&message);
        }
        stale
    }

    fn write_cell(
        &mut self,
        cell: Cell<'_>,
        value: &Value,
        atomic: Atomic,
        writer: Writer,
    ) -> Result<()> {
        let write = |cx: &mut Self, value: &Value| {
            cx.atomically(atomic.scope, |cx| {
                cx.store(cell.pointer, value, cell.ty, Some(1))
            })
        };
        if !self.memory.checks.races.is_on() {
            return write(self, value);
        }
        let histories = &self.memory.checks.races.histories;
        let known = histories
            .locations
            .get(&cell.key)
            .filter(|location| location.ty == *cell.ty);
        let has_history = match known {
            Some(location) => location.stores[0].value.is_some(),
            None => self.options().seed != 0 && histories.locations.len() < MAX_HISTORIES,
        };
        let before = if has_history {
            Some(self.read_cell(cell, atomic)?)
        } else {
            None
        };
        write(self, value)?;
        let is_last = self.publish(
            cell,
            before.as_ref().map(|before| [before, value]),
            atomic,
            writer,
        );
        before
            .filter(|_| !is_last)
            .map_or(Ok(()), |last| write(self, &last))
    }

    /// Gives a store its place in modification order, and says whether that is the last. `values`
    /// are the one before and its own, if stale reads are possible.
    fn publish(
        &mut self,
        cell: Cell<'_>,
        values: Option<[&Value; 2]>,
        atomic: Atomic,
        writer: Writer,
    ) -> bool {
        let races = &mut self.memory.checks.races;
        let witnesses = [(races.current.thread, races.current.time)]
            .into_iter()
            .collect();
        let mut message = races
            .current
            .fences
            .as_ref()
            .map(|fences| fences.released.clone())
            .unwrap_or_default();
        if atomic.ordering.releases() {
            message.join(&races.release_to(atomic.scope));
        }
        if races
            .histories
            .locations
            .get(&cell.key)
            .is_none_or(|location| location.ty != *cell.ty)
        {
            let first = Store {
                message: races.histories.remove(cell.key.0, cell.key.1, cell.size),
                value: values.map(|[before, _]| before.clone()),
                ..Store::default()
            };
            if values.is_none() && message.is_empty() && first.message.is_empty() {
                return true;
            }
            races.histories.locations.insert(
                cell.key,
                Location {
                    size: cell.size,
                    ty: cell.ty.clone(),
                    stores: vec![first],
                },
            );
        }
        let location = &races.histories.locations[&cell.key];
        let is_seq_cst = atomic.ordering == Ordering::SeqCst;
        let end = location.stores.len();
        let mut index = location.stores.len();
        let is_update = writer == Writer::ReadModifyWrite;
        if is_update {
            message.join(&location.stores[end - 1].message);
        } else if !is_seq_cst {
            let floor = location.newest_seen(|thread, time| races.follows(thread, time));
            let places: Vec<_> = (floor + 1..end)
                .filter(|&place| !location.stores[place].is_update)
                .collect();
            let choice =
                self.env
                    .chooser
                    .choose(Choice::WeakRead, 2 * places.len() as u64) as usize;
            index = choice
                .checked_sub(places.len())
                .and_then(|at| places.get(at).copied())
                .unwrap_or(end);
        }
        let store = Store {
            value: values.map(|[_, stored]| stored.clone()),
            message,
            witnesses,
            is_seq_cst,
            is_update,
        };
        races
            .histories
            .locations
            .entry(cell.key)
            .and_modify(|location| location.insert(index, store));
        index == end
    }
}
