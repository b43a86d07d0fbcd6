//! The LLVM dialect: integer ops, aggregates, and stack slots that are accessed in parts.

use super::builder::Builder;
use super::types::{BOOL, Lane, list};

impl Builder {
    pub fn llvm_op(&mut self) {
        let ty = self.lane().scalar();
        let name = self.word(
            "add sub mul shl lshr ashr udiv sdiv urem srem and or xor icmp cast intr.smax \
             intr.umin intr.fshl intr.fshr intr.sadd.sat intr.usub.sat",
        );
        let left = self.value(&ty);
        let right = self.second_operand(name, &ty);
        let op = match name {
            "icmp" => {
                let predicate = self.word("eq ne slt sge ult ugt");
                let condition = self.helper(
                    &BOOL.scalar(),
                    format_args!("llvm.icmp \"{predicate}\" {left}, {right} : {ty}"),
                );
                format!(
                    "llvm.select {condition}, {left}, {} : i1, {ty}",
                    self.value(&ty)
                )
            }
            "cast" => {
                let wide = Lane::Int(ty.lane.width() * 2).scalar();
                let name = self.word("zext sext");
                let extended =
                    self.define(&wide, format_args!("llvm.{name} {left} : {ty} to {wide}"));
                format!("llvm.trunc {extended} : {wide} to {ty}")
            }
            "add" | "sub" | "mul" | "shl" => {
                format!("llvm.{name} {left}, {right}{} : {ty}", self.overflow())
            }
            // MLIR 19 does not read these flags, so they are rare.
            "lshr" | "ashr" | "udiv" | "sdiv" | "or" if self.chance(10) => {
                let flag = if name == "or" { "disjoint" } else { "exact" };
                format!("llvm.{name} {flag} {left}, {right} : {ty}")
            }
            _ if name.contains("fsh") => {
                format!(
                    "llvm.{name}({left}, {}, {right}) : ({ty}, {ty}, {ty}) -> {ty}",
                    self.value(&ty)
                )
            }
            _ if name.starts_with("intr") => {
                format!("llvm.{name}({left}, {right}) : ({ty}, {ty}) -> {ty}")
            }
            _ => format!("llvm.{name} {left}, {right} : {ty}"),
        };
        self.define(&ty, op);
    }

    /// A struct in memory: stores to each field, then loads and stores of other widths at their
    /// starts.
    pub fn stack_slot(&mut self) {
        let fields: Vec<_> = (0..self.rng.u32(1..=3)).map(|_| self.lane()).collect();
        let layout = format!("!llvm.struct<({})>", list(&fields));
        let one = self.fresh(&BOOL.scalar());
        let slot = self.fresh(&BOOL.scalar());
        self.line(format_args!("{one} = llvm.mlir.constant(1 : i32) : i32"));
        self.line(format_args!(
            "{slot} = llvm.alloca {one} x {layout} {{alignment = 8 : i64}} : (i32) -> !llvm.ptr"
        ));
        let mut pointers = Vec::new();
        for (position, &lane) in fields.iter().enumerate() {
            let pointer = self.fresh(&lane.scalar());
            let value = self.value(&lane.scalar());
            self.line(format_args!(
                "{pointer} = llvm.getelementptr {slot}[0, {position}] : (!llvm.ptr) -> \
                 !llvm.ptr, {layout}"
            ));
            self.line(format_args!(
                "llvm.store {value}, {pointer} {{alignment = 1 : i64}} : {lane}, !llvm.ptr"
            ));
            pointers.push(pointer);
        }
        for is_last in (0..self.rng.u32(1..=4)).rev().map(|left| left == 0) {
            let pointer = self.pick(&pointers);
            let other = self.lane();
            let ty = if other.width() < pointer.ty.lane.width() {
                other.scalar()
            } else {
                pointer.ty.clone()
            };
            if is_last || self.chance(30) {
                self.define(
                    &ty,
                    format_args!("llvm.load {pointer} {{alignment = 1 : i64}} : !llvm.ptr -> {ty}"),
                );
            } else if self.chance(70) {
                let value = self.value(&ty);
                self.line(format_args!(
                    "llvm.store {value}, {pointer} {{alignment = 1 : i64}} : {ty}, !llvm.ptr"
                ));
            } else {
                let byte = self.value(&Lane::Int(8).scalar());
                let size = self.fresh(&ty);
                self.line(format_args!(
                    "{size} = llvm.mlir.constant({} : i32) : i32",
                    ty.lane.width() / 8
                ));
                self.line(format_args!("\"llvm.intr.memset\"({pointer}, {byte}, {size}) <{{isVolatile = false}}> : (!llvm.ptr, i8, i32) -> ()"));
            }
        }
    }
}
