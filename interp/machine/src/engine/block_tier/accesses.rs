//! Addresses, loads and stores. An access tries the quick path, then the one that the checks admit,
//! then the exact checks. It declines only if those refuse it.

use mliri_semantics::Word;

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, SlotRef, Window, attempt, decline};
use crate::allocation::bytes::{bytes_of, word_of};
use crate::instruction::{Access, Content, Direction, Index, Instruction, Unary, scaled};
use crate::memory::{Address, Memory};
use crate::stop::{Attempt, Declined, decline_unless};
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

/// What the handler of an access or an offset needs. They all pack it alike.
#[derive(Clone, Copy)]
struct Operands {
    /// What is loaded or stored, or the address that is made.
    value: SlotRef,
    base: SlotRef,
    index: SlotRef,
    /// The bytes that each step of the index moves.
    scale: u32,
    /// Zero if the index must not be negative.
    least_index: i64,
    offset: u32,
    /// The alignment less one.
    misaligned: u8,
}

impl Operands {
    fn link(self, run: Handler) -> Linked {
        let slots = [
            self.value,
            self.base,
            self.index,
            SlotRef(self.misaligned.into()),
        ];
        Linked::new(run, slots).with(self.least_index as u64, [self.offset, self.scale])
    }

    #[inline(always)]
    fn of(linked: &Linked) -> Self {
        let [value, base, index, misaligned] = linked.slots;
        let [offset, scale] = linked.parameters;
        Self {
            value,
            base,
            index,
            scale,
            least_index: linked.immediate as i64,
            offset,
            misaligned: misaligned.0 as u8,
        }
    }
}

fn addressed(
    linker: &mut Linker<'_>,
    run: Handler,
    slots: Unary,
    index: Option<Index>,
    offset: u32,
    misaligned: u8,
) -> Linked {
    let operands = Operands {
        value: linker.slot(slots.to),
        base: linker.slot(slots.a),
        index: index.map_or(SlotRef(0), |index| linker.slot(index.slot)),
        scale: index.map_or(0, |index| index.scale),
        least_index: index.map_or(0, Index::least),
        offset,
        misaligned,
    };
    operands.link(run)
}

pub(super) fn link(linker: &mut Linker<'_>, access: &Access) -> Linked {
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
            linker.lanes(access.value, lanes);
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
        linker,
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
    linker: &mut Linker<'_>,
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
        return Linked::new(run, [linker.slot(slots.to), linker.slot(slots.a)])
            .with(offset as u64, [0; 2]);
    }
    let address = (index, offset);
    let quick = if in_bounds {
        by_mode!(address, offset_by_index, true)
    } else {
        by_mode!(address, offset_by_index, false)
    };
    match offset.try_into() {
        Ok(offset) => addressed(
            linker,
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
fn address<const M: Mode>(linked: &Linked, window: Window<'_>) -> Attempt<Address> {
    match M {
        UNINDEXED => address_at_width(linked, window, None),
        INDEX_32 => address_at_width(linked, window, Some(32)),
        INDEX_64 => address_at_width(linked, window, Some(64)),
        _ => Ok(Address {
            offset: 0,
            ..address_at_width(linked, window, Some(64))?
        }),
    }
}

#[inline(always)]
fn address_at_width(
    linked: &Linked,
    window: Window<'_>,
    index_width: Option<u8>,
) -> Attempt<Address> {
    let operands = Operands::of(linked);
    let delta = match index_width {
        None => 0,
        Some(width) => scaled(
            width.into(),
            window.defined(operands.index)?,
            operands.scale,
            operands.least_index,
        )
        .ok_or(Declined)?,
    };
    Ok(Address {
        base: window.get(operands.base),
        delta,
        offset: operands.offset,
        misaligned: operands.misaligned,
    })
}

#[inline(always)]
fn give_address(
    linked: &Linked,
    window: Window<'_>,
    context: &Context<'_, '_>,
    address: Address,
    in_bounds: bool,
) -> Attempt {
    let value = Operands::of(linked).value;
    let is_valid = if in_bounds {
        context.memory.contains(address)
    } else {
        Pointer(address.base).is_defined()
    };
    decline_unless(is_valid)?;
    let pointer = Word {
        bits: address.bits(),
        ..address.base
    };
    window.set(value, pointer);
    Ok(())
}

fn offset_by_literal<'a, 'p, const IN_BOUNDS: bool>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let [_, base, ..] = linked.slots;
        let delta = linked.immediate;
        let address = Address {
            base: window.get(base),
            delta: delta as i64,
            offset: 0,
            misaligned: 0,
        };
        give_address(linked, window, context, address, IN_BOUNDS)
    })
}

fn offset_by_index<'a, 'p, const IN_BOUNDS: bool, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        give_address(
            linked,
            window,
            context,
            Address {
                misaligned: 0,
                ..address::<M>(linked, window)?
            },
            IN_BOUNDS,
        )
    })
}

fn offset_by_odd_index<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let Instruction::Offset {
            index: Some(index),
            in_bounds,
            ..
        } = *context.instruction(rest)?
        else {
            return Err(Declined);
        };
        give_address(
            linked,
            window,
            context,
            address_at_width(linked, window, Some(index.width))?,
            in_bounds,
        )
    })
}

fn load<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt(
        (rest, window, context),
        load_admitted::<N, M>,
        |linked, context| {
            let value = Operands::of(linked).value;
            context
                .memory
                .quick_load::<N>(address::<M>(linked, window)?)
                .map(|word| window.set(value, word))
        },
    )
}

/// For kernels and threads, where the race detector sees each access.
#[inline(never)]
fn load_admitted<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let value = Operands::of(linked).value;
        context
            .memory
            .admitted_load::<N>(address::<M>(linked, window)?, context.op(rest)?)
            .map(|word| window.set(value, word))
    })
}

fn load_pointer<'a, 'p, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let value = Operands::of(linked).value;
        context
            .memory
            .quick_load_pointer(address::<M>(linked, window)?)
            .map(|word| window.set(value, word))
    })
}

fn store<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt(
        (rest, window, context),
        store_admitted::<N, M>,
        |linked, context| {
            let value = Operands::of(linked).value;
            context
                .memory
                .quick_store::<N>(address::<M>(linked, window)?, window.defined(value)?)
        },
    )
}

#[inline(never)]
fn store_admitted<'a, 'p, const N: usize, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let value = Operands::of(linked).value;
        context.memory.admitted_store::<N>(
            address::<M>(linked, window)?,
            window.defined(value)?,
            context.op(rest)?,
        )
    })
}

fn store_pointer<'a, 'p, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let value = Operands::of(linked).value;
        context
            .memory
            .quick_store_pointer(address::<M>(linked, window)?, window.pointer(value)?)
    })
}

#[inline(always)]
fn read_lanes<const N: usize>(
    linked: &Linked,
    window: Window<'_>,
    memory: &Memory,
    address: Address,
    count: u8,
) -> Attempt {
    let value = Operands::of(linked).value;
    let lanes = memory.quick_lanes::<N>(address, count)?;
    for lane in 0..count {
        window.set(
            (value, lane),
            Word::defined(word_of(lanes.get(usize::from(lane)).ok_or(Declined)?)),
        );
    }
    Ok(())
}

#[inline(always)]
fn write_lanes<const N: usize>(
    linked: &Linked,
    window: Window<'_>,
    memory: &mut Memory,
    address: Address,
    count: u8,
) -> Attempt {
    let value = Operands::of(linked).value;
    let mut undef_mask = 0;
    for lane in 0..count {
        undef_mask |= window.get((value, lane)).meta;
    }
    decline_unless(undef_mask == 0)?;
    let lanes = memory.quick_lanes_mut::<N>(address, count)?;
    for lane in 0..count {
        *lanes.get_mut(usize::from(lane)).ok_or(Declined)? =
            bytes_of(window.get((value, lane)).bits);
    }
    Ok(())
}

fn move_lanes<const N: usize>(
    linked: &Linked,
    window: Window<'_>,
    memory: &mut Memory,
    address: Address,
    (direction, count): (Direction, u8),
) -> Attempt {
    let access = |memory: &mut Memory| match direction {
        Direction::Load => read_lanes::<N>(linked, window, memory, address, count),
        Direction::Store => write_lanes::<N>(linked, window, memory, address, count),
    };
    access(memory).or_else(|Declined| {
        memory.admitted(address, N * usize::from(count), direction.action(), access)
    })
}

fn load_lanes<'a, 'p, const N: usize, const L: u8, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        read_lanes::<N>(
            linked,
            window,
            context.memory,
            address::<M>(linked, window)?,
            L,
        )
    })
}

fn store_lanes<'a, 'p, const N: usize, const L: u8, const M: Mode>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        write_lanes::<N>(
            linked,
            window,
            context.memory,
            address::<M>(linked, window)?,
            L,
        )
    })
}

#[inline(never)]
fn checked<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        linked: &Linked,
        window: Window<'_>,
        context: &mut Context<'_, 'p>,
    ) -> Attempt {
        let Instruction::Access(access) = context.instruction(rest)? else {
            return Err(Declined);
        };
        let address = address_at_width(linked, window, access.index.map(|index| index.width))?;
        let unaligned = Address {
            misaligned: 0,
            ..address
        };
        decline_unless(!access.in_bounds || context.memory.contains(unaligned))?;
        let pointer = Pointer(address.base).with_address(address.bits());
        let align = u64::from(access.misaligned) + 1;
        let value = Operands::of(linked).value;
        let memory = context.attended_memory(rest);
        match (access.direction, access.content) {
            (Direction::Load, Content::Number { width }) => {
                window.set(value, memory.load_word(pointer, width.into(), align)?)
            }
            (Direction::Load, Content::Pointer) => {
                window.set(value, memory.load_pointer(pointer, align)?.0)
            }
            (Direction::Store, Content::Number { width }) => {
                memory.store_word(pointer, width.into(), align, window.get(value))?
            }
            (Direction::Store, Content::Pointer) => {
                memory.store_pointer(pointer, align, Pointer(window.get(value)))?
            }
            (direction, Content::Lanes { lanes, size }) => {
                let by_size = [
                    move_lanes::<1>,
                    move_lanes::<2>,
                    move_lanes::<4>,
                    move_lanes::<8>,
                ];
                by_size[size.ilog2() as usize](
                    linked,
                    window,
                    memory,
                    address,
                    (direction, lanes),
                )?;
            }
        }
        Ok(())
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}
