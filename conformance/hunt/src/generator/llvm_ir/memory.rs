//! Accesses to the caller's buffers and to the stack.

use super::{BOOL, Function, I64, Operand, POINTER, Scalar, Type};
use crate::generator::pick;

const BYTE: Type = Type::of(Scalar::Int(8));
/// It has room for what any access reaches.
const SLOT_BYTES: u32 = 512;

fn integer(value: u32) -> Operand {
    Operand {
        ty: I64,
        name: value.to_string(),
    }
}

impl Function {
    /// LangRef leaves open what the other bits of a byte hold, so an access takes whole bytes.
    fn stored_type(&mut self) -> Type {
        let ty = self.any_type();
        if ty.width().is_multiple_of(8) {
            ty
        } else {
            ty.with_scalar(BYTE.scalar)
        }
    }

    /// Of one of the first elements behind a pointer. In a loop the index is mostly its counter.
    fn address(&mut self, ty: Type) -> Operand {
        let base = self.register(POINTER);
        let index = match self.existing(I64) {
            Some(any) if self.chance(70) => self.helper(I64, format_args!("and {any}, 7")),
            _ => integer(self.rng.u32(..4)),
        };
        let flags = self.flags("inbounds nuw");
        let element = if self.chance(80) { ty } else { BYTE };
        let address = format!("getelementptr {flags}{element}, {base}, {index}");
        let address = self.helper(POINTER, address);
        // Were it the base of another address, that could lie anywhere.
        self.scope.pop();
        address
    }

    pub(super) fn load(&mut self) {
        let ty = self.stored_type();
        let address = self.address(ty);
        self.define(ty, format_args!("load {ty}, {address}, align 1"));
    }

    pub(super) fn store(&mut self) {
        if self.chance(50) {
            self.load();
        }
        let ty = self.stored_type();
        let value = self.operand(ty);
        let address = self.address(ty);
        self.line(format_args!("store {value}, {address}, align 1"));
    }

    /// A buffer of the function's own, with defined contents.
    pub(super) fn stack_slot(&mut self) {
        let name = self.fresh_name("%v");
        // Only one in the entry block is promoted to registers.
        self.body
            .insert_str(0, &format!("  {name} = alloca [{SLOT_BYTES} x i8]\n"));
        let slot = Operand { ty: POINTER, name };
        self.fill(slot.clone(), SLOT_BYTES);
        self.scope.push(slot);
        self.store();
        self.load();
    }

    fn fill(&mut self, target: Operand, size: u32) {
        let byte = self.operand(BYTE);
        self.transfer("memset.p0.i64", [target, byte, integer(size)]);
    }

    pub(super) fn block_transfer(&mut self) {
        let target = self.address(BYTE);
        let size = pick(&mut self.rng, &[1, 2, 3, 4, 8, 12, 16]);
        if self.chance(35) {
            return self.fill(target, size);
        }
        let source = self.address(BYTE);
        let name = self.word("memcpy.p0.p0.i64 memmove.p0.p0.i64");
        self.transfer(name, [target, source, integer(size)]);
    }

    fn transfer(&mut self, name: &str, operands: [Operand; 3]) {
        let mut arguments = Vec::from(operands);
        let is_volatile = Operand {
            ty: BOOL,
            name: "false".into(),
        };
        arguments.push(is_volatile);
        let call = self.call_of("void", name, &arguments);
        self.line(format_args!("call {call}"));
    }
}
