//! Loads and stores, fused with the step that makes their address.

use mliri_ir::{TypeKind, Value};

use super::Decoder;
use crate::code::{Access, Form, Index, Instruction, Slot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    Store,
}

type Plain = fn(Access) -> Instruction;
type Indexed = fn(Access, Index) -> Instruction;

/// The instructions for a scalar that has its own; a pointer has no width.
fn instructions(direction: Direction, width: Option<u32>) -> Option<(Plain, Indexed)> {
    use Instruction as I;
    let [load, store]: [(Plain, Indexed); 2] = match width {
        Some(8) => [(I::Load8, I::LoadIndexed8), (I::Store8, I::StoreIndexed8)],
        Some(16) => [(I::Load16, I::LoadIndexed16), (I::Store16, I::StoreIndexed16)],
        Some(32) => [(I::Load32, I::LoadIndexed32), (I::Store32, I::StoreIndexed32)],
        Some(64) => [(I::Load64, I::LoadIndexed64), (I::Store64, I::StoreIndexed64)],
        Some(_) => return None,
        None => [(I::LoadPointer, I::LoadIndexedPointer), (I::StorePointer, I::StoreIndexedPointer)],
    };
    Some(if direction == Direction::Load { load } else { store })
}

impl<'p> Decoder<'p> {
    /// Loads into or stores from `value`, at the address in `base`. That slot is `pointer`'s, if one is given.
    pub fn access(
        &mut self,
        direction: Direction,
        value: Value<'p>,
        (base, pointer): (Slot, Option<Value<'p>>),
        align: u64,
    ) -> Option<()> {
        let misaligned = u8::try_from(align.checked_sub(1)?).ok()?;
        let access = Access { value: self.slot(value)?, base, offset: 0, misaligned, in_bounds: false };
        let is_load = direction == Direction::Load;
        let width = match (self.form(value)?, value.ty().kind()) {
            (Form::Number { width }, _) => Some(width),
            (Form::Pointer, TypeKind::Pointer { space }) if self.program.layout().pointer_width(*space) == 64 => None,
            (Form::Lanes { len, lane, .. }, TypeKind::Vector { .. }) if len > 0 => {
                let Form::Number { width: width @ (8 | 16 | 32 | 64) } = *lane else { return None };
                let (lanes, size) = (len as u8, (width / 8) as u8);
                self.emit(match direction {
                    Direction::Load => Instruction::LoadLanes { access, lanes, size },
                    Direction::Store => Instruction::StoreLanes { access, lanes, size },
                });
                return Some(());
            }
            _ => return None,
        };
        let Some((plain, indexed)) = instructions(direction, width) else {
            let width = width.filter(|&width| width > 0)? as u8;
            self.emit(if is_load {
                Instruction::LoadBits(access, width)
            } else {
                Instruction::StoreBits(access, width)
            });
            return Some(());
        };
        let from = |base, offset, in_bounds| Access { base, offset, in_bounds, ..access };
        let fused = match pointer.and_then(|pointer| self.producer(pointer)) {
            Some(Instruction::Offset { slots, offset }) => {
                offset.try_into().ok().map(|by| plain(from(slots.a, by, false)))
            }
            Some(Instruction::OffsetInBounds { slots, offset }) => {
                offset.try_into().ok().map(|by| plain(from(slots.a, by, true)))
            }
            Some(Instruction::OffsetIndexed { slots, index, offset }) => {
                Some(indexed(from(slots.a, offset, false), index))
            }
            Some(Instruction::OffsetIndexedInBounds { slots, index, offset }) => {
                Some(indexed(from(slots.a, offset, true), index))
            }
            _ => None,
        };
        if fused.is_some() {
            self.absorb();
        }
        self.emit(fused.unwrap_or(plain(access)));
        Some(())
    }
}
