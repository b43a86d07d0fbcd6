//! Addresses, loads and stores. An access tries the quick path, then memory's own checks, which
//! watchers see, and declines only if those fail.
//!
//! `Linked::at` holds the value, the base, the index, and the alignment less one. `narrow` holds
//! the offset and the index's scale, and `wide` the least index that is allowed.

use mliri_semantics::Word;

use super::link::Linker;
use super::{At, Context, Exit, Handler, Linked, Rest, Slots, attempt, decline};
use crate::allocation::bytes::{bytes_of, word_of};
use crate::instruction::{
    Access, Content, Direction, Index, Instruction, Slot, Unary, memref_slot, scaled,
    starts_of_rows,
};
use crate::memory::{Address, Memory};
use crate::value::Pointer;

/// The forms of address that have handlers of their own.
type Mode = u8;
const UNINDEXED: Mode = 0;
const INDEX_32: Mode = 1;
const INDEX_64: Mode = 2;
const INDEX_64_ALONE: Mode = 3;

/// `$handler::<…, M>`, for the mode `M` of an index and an offset.
macro_rules! by_mode {
    ($address:expr, $handler:ident $(, $parameter:expr)*) => {
        match $address {
            (None, _) => Some($handler::<$({ $parameter },)* UNINDEXED> as Handler),
            (Some(Index { width: 32, .. }), _) => Some($handler::<$({ $parameter },)* INDEX_32> as Handler),
            (Some(Index { width: 64, .. }), 0) => Some($handler::<$({ $parameter },)* INDEX_64_ALONE> as Handler),
            (Some(Index { width: 64, .. }), _) => Some($handler::<$({ $parameter },)* INDEX_64> as Handler),
            (Some(_), _) => None,
        }
    };
}

fn addressed(
    l: &mut Linker<'_>,
    run: Handler,
    slots: Unary,
    index: Option<Index>,
    offset: u32,
    misaligned: u8,
) -> Linked {
    let at = [
        l.at(slots.to),
        l.at(slots.a),
        index.map_or(At(0), |index| l.at(index.slot)),
        At(misaligned.into()),
    ];
    Linked::new(run, at).with(
        index.map_or(0, Index::least) as u64,
        [offset, index.map_or(0, |index| index.scale)],
    )
}

pub(super) fn link(l: &mut Linker<'_>, access: &Access) -> Linked {
    use Direction::{Load, Store};
    let address @ (index, _) = (access.index, access.offset);
    let quick = match (access.direction, access.content) {
        (Load, Content::Number { width: 8 }) => by_mode!(address, load, 1),
        (Load, Content::Number { width: 16 }) => by_mode!(address, load, 2),
        (Load, Content::Number { width: 32 }) => by_mode!(address, load, 4),
        (Load, Content::Number { width: 64 }) => by_mode!(address, load, 8),
        (Load, Content::Pointer) => by_mode!(address, load_pointer),
        (Store, Content::Number { width: 8 }) => by_mode!(address, store, 1),
        (Store, Content::Number { width: 16 }) => by_mode!(address, store, 2),
        (Store, Content::Number { width: 32 }) => by_mode!(address, store, 4),
        (Store, Content::Number { width: 64 }) => by_mode!(address, store, 8),
        (Store, Content::Pointer) => by_mode!(address, store_pointer),
        (_, Content::Number { .. }) => None,
        (direction, Content::Lanes { lanes, size }) => {
            l.lanes(access.value, lanes);
            match (direction, size, lanes) {
                (Load, 4, 4) => by_mode!(address, load_lanes, 4, 4),
                (Load, 4, 8) => by_mode!(address, load_lanes, 4, 8),
                (Load, 8, 2) => by_mode!(address, load_lanes, 8, 2),
                (Store, 4, 4) => by_mode!(address, store_lanes, 4, 4),
                (Store, 4, 8) => by_mode!(address, store_lanes, 4, 8),
                (Store, 8, 2) => by_mode!(address, store_lanes, 8, 2),
                _ => None,
            }
        }
    };
    addressed(
        l,
        quick.unwrap_or(checked),
        Unary {
            to: access.value,
            a: access.base,
        },
        index,
        access.offset,
        access.misaligned,
    )
}

pub(super) fn link_offset(
    l: &mut Linker<'_>,
    slots: Unary,
    index: Option<Index>,
    offset: i64,
    in_bounds: bool,
) -> Linked {
    if index.is_none() {
        let run: Handler = if in_bounds {
            offset_by_literal::<true>
        } else {
            offset_by_literal::<false>
        };
        return Linked::new(run, [l.at(slots.to), l.at(slots.a)]).with(offset as u64, [0; 2]);
    }
    let address = (index, offset);
    let quick = if in_bounds {
        by_mode!(address, offset_by_index, true)
    } else {
        by_mode!(address, offset_by_index, false)
    };
    match offset.try_into() {
        Ok(offset) => addressed(
            l,
            quick.unwrap_or(offset_by_odd_index),
            slots,
            index,
            offset,
            0,
        ),
        Err(_) => Linked::new(decline, []),
    }
}

#[inline(always)]
fn address<const M: Mode>(own: &Linked, s: Slots<'_>) -> Option<Address> {
    match M {
        UNINDEXED => address_at_width(own, s, None),
        INDEX_32 => address_at_width(own, s, Some(32)),
        INDEX_64 => address_at_width(own, s, Some(64)),
        _ => Some(Address {
            offset: 0,
            ..address_at_width(own, s, Some(64))?
        }),
    }
}

#[inline(always)]
fn address_at_width(own: &Linked, s: Slots<'_>, index_width: Option<u8>) -> Option<Address> {
    let delta = match index_width {
        None => 0,
        Some(width) => scaled(
            width.into(),
            s.defined(own.at[2])?,
            own.narrow[1],
            own.wide as i64,
        )?,
    };
    Some(Address {
        base: s.get(own.at[1]),
        delta,
        offset: own.narrow[0],
        misaligned: own.at[3].0 as u8,
    })
}

#[inline(always)]
fn give_address(
    own: &Linked,
    s: Slots<'_>,
    c: &Context<'_, '_>,
    address: Address,
    in_bounds: bool,
) -> Option<()> {
    let is_valid = if in_bounds {
        c.memory.contains(address)
    } else {
        Pointer(address.base).is_defined()
    };
    is_valid.then(|| {
        s.set(
            own.at[0],
            Word {
                bits: address.bits(),
                ..address.base
            },
        )
    })
}

fn offset_by_literal<'a, 'p, const IN_BOUNDS: bool>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        let address = Address {
            base: s.get(own.at[1]),
            delta: own.wide as i64,
            offset: 0,
            misaligned: 0,
        };
        give_address(own, s, c, address, IN_BOUNDS)
    })
}

fn offset_by_index<'a, 'p, const IN_BOUNDS: bool, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        give_address(
            own,
            s,
            c,
            Address {
                misaligned: 0,
                ..address::<M>(own, s)?
            },
            IN_BOUNDS,
        )
    })
}

fn offset_by_odd_index<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        let Instruction::Offset {
            index: Some(index),
            in_bounds,
            ..
        } = *c.instruction(rest)?
        else {
            return None;
        };
        give_address(
            own,
            s,
            c,
            address_at_width(own, s, Some(index.width))?,
            in_bounds,
        )
    })
}

fn load<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), load_tracked::<N, M>, |own, c| {
        c.memory
            .quick_load::<N>(address::<M>(own, s)?)
            .map(|word| s.set(own.at[0], word))
    })
}

/// For kernels and threads, where the race detector sees each access.
#[inline(never)]
fn load_tracked<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), checked, |own, c| {
        c.memory
            .tracked_load::<N>(address::<M>(own, s)?, c.op(rest)?)
            .map(|word| s.set(own.at[0], word))
    })
}

fn load_pointer<'a, 'p, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), checked, |own, c| {
        c.memory
            .quick_load_pointer(address::<M>(own, s)?)
            .map(|word| s.set(own.at[0], word))
    })
}

fn store<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), store_tracked::<N, M>, |own, c| {
        c.memory
            .quick_store::<N>(address::<M>(own, s)?, s.defined(own.at[0])?)
    })
}

#[inline(never)]
fn store_tracked<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), checked, |own, c| {
        c.memory
            .tracked_store::<N>(address::<M>(own, s)?, s.defined(own.at[0])?, c.op(rest)?)
    })
}

fn store_pointer<'a, 'p, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), checked, |own, c| {
        c.memory
            .quick_store_pointer(address::<M>(own, s)?, s.pointer(own.at[0])?)
    })
}

#[inline(always)]
fn read_lanes<const N: usize>(
    own: &Linked,
    s: Slots<'_>,
    memory: &Memory,
    address: Address,
    count: u8,
) -> Option<()> {
    let lanes = memory.quick_lanes::<N>(address, count)?;
    for lane in 0..count {
        s.set(
            (own.at[0], lane),
            Word::defined(word_of(lanes.get(usize::from(lane))?)),
        );
    }
    Some(())
}

#[inline(always)]
fn write_lanes<const N: usize>(
    own: &Linked,
    s: Slots<'_>,
    memory: &mut Memory,
    address: Address,
    count: u8,
) -> Option<()> {
    let mut flaws = 0;
    for lane in 0..count {
        flaws |= s.get((own.at[0], lane)).meta;
    }
    (flaws == 0).then_some(())?;
    let lanes = memory.quick_lanes_mut::<N>(address, count)?;
    for lane in 0..count {
        *lanes.get_mut(usize::from(lane))? = bytes_of(s.get((own.at[0], lane)).bits);
    }
    Some(())
}

fn move_lanes<const N: usize>(
    own: &Linked,
    s: Slots<'_>,
    memory: &mut Memory,
    address: Address,
    (direction, count): (Direction, u8),
) -> Option<()> {
    let access = |memory: &mut Memory| match direction {
        Direction::Load => read_lanes::<N>(own, s, memory, address, count),
        Direction::Store => write_lanes::<N>(own, s, memory, address, count),
    };
    access(memory).or_else(|| {
        memory.tracked(
            address,
            N * usize::from(count),
            direction == Direction::Store,
            access,
        )
    })
}

fn load_lanes<'a, 'p, const N: usize, const L: u8, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), checked, |own, c| {
        read_lanes::<N>(own, s, c.memory, address::<M>(own, s)?, L)
    })
}

fn store_lanes<'a, 'p, const N: usize, const L: u8, const M: Mode>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), checked, |own, c| {
        write_lanes::<N>(own, s, c.memory, address::<M>(own, s)?, L)
    })
}

#[inline(never)]
fn checked<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, own: &Linked, s: Slots<'_>, c: &mut Context<'_, 'p>) -> Option<()> {
        let Instruction::Access(access) = c.instruction(rest)? else {
            return None;
        };
        let address = address_at_width(own, s, access.index.map(|index| index.width))?;
        (!access.in_bounds
            || c.memory.contains(Address {
                misaligned: 0,
                ..address
            }))
        .then_some(())?;
        let pointer = Pointer(address.base).with_address(address.bits());
        let align = u64::from(access.misaligned) + 1;
        let value = own.at[0];
        let memory = c.attended_memory(rest);
        if let (
            Content::Number {
                width: width @ (8 | 16 | 32 | 64),
            },
            true,
        ) = (access.content, memory.races.is_on())
        {
            let by_size = [
                move_lanes::<1>,
                move_lanes::<2>,
                move_lanes::<4>,
                move_lanes::<8>,
            ];
            if by_size[(width / 8).ilog2() as usize](own, s, memory, address, (access.direction, 1))
                .is_some()
            {
                return Some(());
            }
        }
        match (access.direction, access.content) {
            (Direction::Load, Content::Number { width }) => {
                s.set(value, memory.load_word(pointer, width.into(), align).ok()?)
            }
            (Direction::Load, Content::Pointer) => {
                s.set(value, memory.load_pointer(pointer, align).ok()?.0)
            }
            (Direction::Store, Content::Number { width }) => memory
                .store_word(pointer, width.into(), align, s.get(value))
                .ok()?,
            (Direction::Store, Content::Pointer) => memory
                .store_pointer(pointer, align, Pointer(s.get(value)))
                .ok()?,
            (direction, Content::Lanes { lanes, size }) => {
                let by_size = [
                    move_lanes::<1>,
                    move_lanes::<2>,
                    move_lanes::<4>,
                    move_lanes::<8>,
                ];
                by_size[size.ilog2() as usize](own, s, memory, address, (direction, lanes))?;
            }
        }
        Some(())
    }
    attempt((rest, s, c), decline, |own, c| work(rest, own, s, c))
}

/// Its slots are the result, the memref and the indices.
pub(super) fn link_element(
    l: &mut Linker<'_>,
    [to, memref]: [Slot; 2],
    indices: &[Slot],
    size: u16,
    count: u8,
) -> Linked {
    macro_rules! by_rank {
        ($($rank:literal)*) => { [$([element::<$rank, false> as Handler, element::<$rank, true>]),*] };
    }
    let run = by_rank!(0 1 2 3 4 5 6)[indices.len()][usize::from(count > 1)];
    let memref = l.lanes(memref, (memref_slot::SIZES + 2 * indices.len()) as u8);
    let slots = [l.at(to), memref]
        .into_iter()
        .chain(indices.iter().map(|&slot| l.at(slot)));
    Linked::of_many(run, slots, [size.into(), count.into()])
}

/// The position wraps, as `View::address` has it.
fn element<'a, 'p, const RANK: usize, const IS_ROW: bool>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        let field = |position: usize| s.get((own.at[1], position as u8));
        let mut position = field(memref_slot::OFFSET).bits as i64;
        for axis in 0..RANK {
            let [extent, stride] =
                [axis, RANK + axis].map(|at| field(memref_slot::SIZES + at).bits);
            let count = if IS_ROW && axis + 1 == RANK {
                own.narrow[1]
            } else {
                1
            };
            let extent = starts_of_rows(extent, stride, count)?;
            let index = s
                .defined(own.nth(2 + axis))
                .filter(|&index| index < extent)?;
            position = position.checked_add((index as i64).checked_mul(stride as i64)?)?;
        }
        let base = s.pointer((own.at[1], memref_slot::BASE as u8))?;
        s.set(
            own.at[0],
            Word {
                bits: base
                    .bits
                    .wrapping_add_signed(position.checked_mul(own.narrow[0].into())?),
                ..base
            },
        );
        Some(())
    })
}
