//! The loads and stores that declare a type, and the claims that accesses make on a frame's ledger.

use mliri_ir::OpId;
use mliri_semantics::Word;

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, SlotRef, Window, attempt, decline};
use crate::allocation::bytes::{bytes_of, word_of};
use crate::instruction::{Access, Content, Direction, Instruction, Slot, scaled};
use crate::memory::{Address, Memory, TypeTag};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Pointer;

/// The width of the index of an access that has none.
const UNINDEXED: u8 = 0;

/// `$handler::<…, W>`, for the width `W` of the access's index.
macro_rules! by_index {
    ($access:expr, $handler:ident $(, $parameter:expr)*) => {
        match $access.index.map_or(UNINDEXED, |index| index.width) {
            UNINDEXED => $handler::<$({ $parameter },)* UNINDEXED> as Handler,
            32 => $handler::<$({ $parameter },)* 32>,
            64 => $handler::<$({ $parameter },)* 64>,
            _ => checked,
        }
    };
}

/// The slots are the value, the base, the index and the tag. The sign of `immediate` says that the
/// index may be negative, and its low byte is the alignment less one.
pub(super) fn link_typed(linker: &mut Linker<'_>, access: &Access, tag: TypeTag) -> Linked {
    use Direction::{Load, Store};
    let run = match (access.direction, access.content) {
        (Load, Content::Number { width: 8 }) => by_index!(access, load, 1),
        (Load, Content::Number { width: 16 }) => by_index!(access, load, 2),
        (Load, Content::Number { width: 32 }) => by_index!(access, load, 4),
        (Load, Content::Number { width: 64 }) => by_index!(access, load, 8),
        (Load, Content::Pointer) => by_index!(access, load_pointer),
        (Store, Content::Number { width: 8 }) => by_index!(access, store, 1),
        (Store, Content::Number { width: 16 }) => by_index!(access, store, 2),
        (Store, Content::Number { width: 32 }) => by_index!(access, store, 4),
        (Store, Content::Number { width: 64 }) => by_index!(access, store, 8),
        (Store, Content::Pointer) => by_index!(access, store_pointer),
        (_, Content::Number { .. }) => checked,
        (_, Content::Lanes { lanes, size }) => {
            linker.lanes(access.value, lanes);
            match size {
                1 => by_index!(access, move_lanes, 1),
                2 => by_index!(access, move_lanes, 2),
                4 => by_index!(access, move_lanes, 4),
                _ => by_index!(access, move_lanes, 8),
            }
        }
    };
    let slots = [
        linker.slot(access.value),
        linker.slot(access.base),
        access.index.map_or(SlotRef(0), |it| linker.slot(it.slot)),
        SlotRef(tag.0),
    ];
    let least_index = access.index.map_or(0, |index| index.least());
    let scale = access.index.map_or(0, |index| index.scale);
    let immediate = least_index as u64 | u64::from(access.misaligned);
    Linked::new(run, slots).with(immediate, [access.offset, scale])
}

/// What the handler of a typed access works on.
struct Operands {
    value: SlotRef,
    address: Address,
    tag: TypeTag,
}

impl Operands {
    #[inline(always)]
    fn of(linked: &Linked, window: Window<'_>, index_width: u8) -> Attempt<Self> {
        let [value, base, index, tag] = linked.slots;
        let [offset, scale] = linked.parameters;
        let least_index = linked.immediate as i64 & i64::MIN;
        let delta = match index_width {
            UNINDEXED => 0,
            width => {
                scaled(width.into(), window.defined(index)?, scale, least_index).ok_or(Declined)?
            }
        };
        let address = Address {
            base: window.get(base),
            delta,
            offset,
            misaligned: linked.immediate as u8,
        };
        Ok(Self {
            value,
            address,
            tag: TypeTag(tag.0),
        })
    }
}

fn load<'a, 'p, const N: usize, const W: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let access = Operands::of(linked, window, W)?;
        let word = context.memory.typed_load::<N>(access.address, access.tag)?;
        window.set(access.value, word);
        Ok(())
    })
}

fn load_pointer<'a, 'p, const W: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let access = Operands::of(linked, window, W)?;
        let word = context
            .memory
            .typed_load_pointer(access.address, access.tag)?;
        window.set(access.value, word);
        Ok(())
    })
}

fn store<'a, 'p, const N: usize, const W: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let access = Operands::of(linked, window, W)?;
        let bits = window.defined(access.value)?;
        context
            .memory
            .typed_store::<N>(access.address, bits, access.tag)
    })
}

fn store_pointer<'a, 'p, const W: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), checked, |linked, context| {
        let access = Operands::of(linked, window, W)?;
        let word = window.pointer(access.value)?;
        context
            .memory
            .typed_store_pointer(access.address, word, access.tag)
    })
}

/// A load or store of lanes of `N` bytes.
fn move_lanes<'a, 'p, const N: usize, const W: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let &Instruction::Typed(
            Access {
                direction,
                content: Content::Lanes { lanes, .. },
                ..
            },
            _,
        ) = context.instruction(rest)?
        else {
            return Err(Declined);
        };
        let Operands {
            value,
            address,
            tag,
        } = Operands::of(linked, window, W)?;
        if direction == Direction::Load {
            let loaded = context.memory.typed_lanes::<N>(address, lanes, tag)?;
            for (lane, bytes) in (0..lanes).zip(loaded) {
                window.set((value, lane), Word::defined(word_of(bytes)));
            }
            return Ok(());
        }
        decline_unless((0..lanes).all(|lane| window.get((value, lane)).is_defined()))?;
        let stored = context.memory.typed_lanes_mut::<N>(address, lanes, tag)?;
        for (lane, bytes) in (0..lanes).zip(stored) {
            *bytes = bytes_of(window.get((value, lane)).bits);
        }
        Ok(())
    })
}

/// Makes an access to one scalar under the exact checks.
#[inline(never)]
fn checked<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let Instruction::Typed(access, _) = context.instruction(rest)? else {
            return Err(Declined);
        };
        let index_width = access.index.map_or(UNINDEXED, |index| index.width);
        let operands = Operands::of(linked, window, index_width)?;
        access_exactly(access, &operands, window, context.attended_memory(rest))
    })
}

#[inline(never)]
fn access_exactly(
    access: &Access,
    &Operands {
        value,
        address,
        tag,
    }: &Operands,
    window: Window<'_>,
    memory: &mut Memory,
) -> Attempt {
    let unaligned = Address {
        misaligned: 0,
        ..address
    };
    decline_unless(!access.in_bounds || memory.contains(unaligned))?;
    let pointer = Pointer(address.base).with_address(address.bits());
    let align = u64::from(access.misaligned) + 1;
    let width = match access.content {
        Content::Number { width } => u32::from(width),
        Content::Pointer => u64::BITS,
        Content::Lanes { .. } => return Err(Declined),
    };
    let size = width.div_ceil(8).into();
    let is_pointer = matches!(access.content, Content::Pointer);
    if access.direction == Direction::Load {
        decline_unless(memory.doubtful_type(pointer, size, tag).is_none())?;
        let word = if is_pointer {
            memory.load_pointer(pointer, align)?.0
        } else {
            memory.load_word(pointer, width, align)?
        };
        window.set(value, word);
        return Ok(());
    }
    if is_pointer {
        memory.store_pointer(pointer, align, Pointer(window.get(value)))?;
    } else {
        memory.store_word(pointer, width, align, window.get(value))?;
    }
    Ok(memory.set_type(pointer, size, tag)?)
}

pub(super) fn link_claim(linker: &mut Linker<'_>, pointer: Slot, size: u32, claim: u32) -> Linked {
    Linked::new(enter_claim, [linker.slot(pointer)]).with(size.into(), [claim, linker.op.0])
}

fn enter_claim<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work(linked: &Linked, window: Window<'_>, context: &mut Context<'_, '_>) -> Attempt {
        let [pointer, ..] = linked.slots;
        let [claim, op] = linked.parameters;
        let size = linked.immediate;
        let claim = context
            .tables()
            .claims
            .get(claim as usize)
            .ok_or(Declined)?;
        let start = window.pointer(pointer)?.bits;
        let ledger = context.thread.ledger(context.memory);
        let ledger = context.memory.ledger(ledger);
        let entered = ledger.enter(claim, start..start.saturating_add(size), OpId(op));
        entered.map_err(|_| Declined)
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(linked, window, context)
    })
}
