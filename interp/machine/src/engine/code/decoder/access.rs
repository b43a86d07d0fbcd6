//! Loads and stores, fused with the step that makes their address.

use mliri_ir::{Type, TypeKind, Value};

use super::Decoder;
use crate::instruction::{Access, Content, Direction, Form, Instruction, Slot};
use crate::stop::{Attempt, Declined, decline_unless};

impl<'p> Decoder<'p> {
    /// Whether it is a pointer of 64 bits.
    pub fn is_wide_pointer(&self, ty: &Type) -> bool {
        matches!(ty.kind(), TypeKind::Pointer { space } if self.program.layout().pointer_width(*space) == 64)
    }

    fn content(&self, value: Value<'p>) -> Attempt<Content> {
        match (self.form(value)?, value.ty().kind()) {
            (Form::Number { width: width @ 1.. }, _) => Ok(Content::Number { width: width as u8 }),
            (Form::Wide, _) => Ok(Content::Lanes { lanes: 2, size: 8 }),
            (Form::Pointer, _) => {
                let is_like_default = self.program.layout().pointer_width(0) == 64;
                decline_unless(is_like_default && self.is_wide_pointer(value.ty()))?;
                Ok(Content::Pointer)
            }
            (
                Form::Lanes {
                    len: len @ 1..,
                    lane,
                    ..
                },
                TypeKind::Vector { .. },
            ) => {
                let Form::Number {
                    width: width @ (8 | 16 | 32 | 64),
                } = *lane
                else {
                    return Err(Declined);
                };
                Ok(Content::Lanes {
                    lanes: len as u8,
                    size: (width / 8) as u8,
                })
            }
            _ => Err(Declined),
        }
    }

    /// Loads into or stores from `value`, at the address in `base`. That slot is `pointer`'s, if
    /// one is given.
    pub fn access(
        &mut self,
        direction: Direction,
        value: Value<'p>,
        (base, pointer): (Slot, Option<Value<'p>>),
        align: u64,
    ) -> Attempt {
        let misaligned = u8::try_from(align.checked_sub(1).ok_or(Declined)?)?;
        let content = self.content(value)?;
        let value = self.slot(value)?;
        let mut access = Access {
            direction,
            content,
            value,
            base,
            index: None,
            offset: 0,
            misaligned,
            in_bounds: false,
        };
        if let Some(Instruction::Offset {
            slots,
            index,
            offset,
            in_bounds,
        }) = pointer.and_then(|pointer| self.producer(pointer))
            && let Ok(offset) = offset.try_into()
        {
            self.absorb();
            access = Access {
                base: slots.a,
                index,
                offset,
                in_bounds,
                ..access
            };
        }
        self.emit(Instruction::Access(access));
        Ok(())
    }

    /// Makes the access that was just emitted declare a type.
    pub fn declare_type(&mut self, tag: crate::memory::TypeTag) {
        if let Some(last) = self.code.instructions.last_mut()
            && let Instruction::Access(access) = *last
        {
            *last = Instruction::Typed(access, tag);
        }
    }
}
