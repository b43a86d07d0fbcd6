//! `memref`: allocations, views and accesses.

use super::builder::Builder;
use super::types::{Kind, Shape, Ty, list};

impl Builder {
    pub fn buffer_access(&mut self) {
        let buffer = self.shaped(Kind::MemRef);
        let ty = buffer.ty.lane.scalar();
        let place = self.positions(&buffer.ty.shape);
        match self.rng.u32(..7) {
            0..=2 => {
                _ = self.define(
                    &ty,
                    format_args!("memref.load {buffer}[{place}] : {}", buffer.ty),
                )
            }
            3 if !ty.lane.is_float() => {
                let value = self.value(&ty);
                let kind = self.word("addi assign maxs maxu mins minu muli ori andi");
                self.define(
                    &ty,
                    format_args!(
                        "memref.atomic_rmw {kind} {value}, {buffer}[{place}] : ({ty}, {}) -> {ty}",
                        buffer.ty
                    ),
                );
            }
            _ => {
                let value = self.value(&ty);
                self.line(format_args!(
                    "memref.store {value}, {buffer}[{place}] : {}",
                    buffer.ty
                ));
            }
        }
    }

    /// A buffer of the program's own, with defined contents.
    pub fn allocation(&mut self) {
        let name = self.pick(&["alloc", "alloca"]);
        if self.chance(50) {
            let source = self.shaped(Kind::MemRef);
            let ty = source.ty.with_shape(&source.ty.shape);
            let copy = self.define(&ty, format_args!("memref.{name}() : {ty}"));
            return self.line(format_args!(
                "memref.copy {source}, {copy} : {} to {ty}",
                source.ty
            ));
        }
        let lane = self.lane();
        let length = self.rng.i64(1..=2);
        let ty = lane.shaped(Kind::MemRef, &[length]);
        let cell = self.define(&ty, format_args!("memref.{name}() : {ty}"));
        for position in 0..length {
            let value = self.value(&lane.scalar());
            let position = self.integer(super::types::Lane::Index, position);
            self.line(format_args!(
                "memref.store {value}, {cell}[{position}] : {ty}"
            ));
        }
    }

    pub fn view(&mut self) {
        let source = self.shaped(Kind::MemRef);
        let from = &source.ty;
        let (steps, start) = source.ty.strides_and_offset();
        let (ty, op) = match (self.rng.u32(..5), &from.shape[..], &from.layout) {
            (0, &[rows, columns], _) => {
                let ty = Ty {
                    layout: Some(([steps[1], steps[0]][..].into(), start)),
                    ..from.with_shape(&[columns, rows])
                };
                (
                    ty,
                    format!("memref.transpose {source} (i, j) -> (j, i) : {from} to"),
                )
            }
            (1, [_, _], None) => (
                from.with_shape(&[from.count()]),
                format!("memref.collapse_shape {source} [[0, 1]] : {from} into"),
            ),
            (0 | 1, &[length], None) if length % 2 == 0 => {
                let shape = [length / 2, 2];
                (
                    from.with_shape(&shape),
                    format!(
                        "memref.expand_shape {source} [[0, 1]] output_shape [{}] : {from} into",
                        list(shape)
                    ),
                )
            }
            _ => {
                let [offsets, sizes, strides] = self.slice(&from.shape, 2);
                let offset = start
                    + offsets
                        .iter()
                        .zip(&steps)
                        .map(|(offset, step)| offset * step)
                        .sum::<i64>();
                let scaled: Shape = strides
                    .iter()
                    .zip(&steps)
                    .map(|(stride, step)| stride * step)
                    .collect();
                let ty = Ty {
                    layout: Some((scaled, offset)),
                    ..from.with_shape(&sizes)
                };
                (
                    ty,
                    format!(
                        "memref.subview {source}[{}] [{}] [{}] : {from} to",
                        list(offsets),
                        list(sizes),
                        list(strides)
                    ),
                )
            }
        };
        self.define(&ty, format_args!("{op} {ty}"));
        self.buffer_access();
    }
}
