//! Indices, masks, loads and stores. Triton chooses the width of an access from what it can prove
//! of the indices and the mask, so these take many forms.

use super::{I32, tile};
use crate::generator::builder::Builder;
use crate::generator::types::{BOOL, Kind, Lane, Ty, Val};

const DIVISIBLE: &str = " {tt.divisibility = 16 : i32}";

/// The type of a pointer to each lane of `ty`.
fn pointers_to(ty: &Ty) -> String {
    let extents: String = ty.shape.iter().map(|extent| format!("{extent}x")).collect();
    match ty.kind {
        Kind::Tensor => format!("tensor<{extents}!tt.ptr<{}>>", ty.lane),
        _ => format!("!tt.ptr<{}>", ty.lane),
    }
}

impl Builder {
    /// From 0 to `most`, which is one less than a power of two.
    pub(super) fn small_scalar(&mut self, most: i64) -> Val {
        if self.chance(30) {
            let value = self.rng.i64(0..=most);
            return self.integer(I32, value);
        }
        let any = self.parameter(&I32.scalar());
        let bits = self.integer(I32, most);
        self.arith("andi", &any, &bits)
    }

    pub(super) fn index_constant(&mut self, shape: &[i64], value: i64) -> Val {
        let ty = tile(I32, shape);
        self.helper(&ty, format_args!("arith.constant dense<{value}> : {ty}"))
    }

    /// Each lane holds its position along `axis`, plus `start`.
    fn make_range(&mut self, shape: &[i64], axis: usize, start: i64) -> Val {
        let ty = tile(I32, &[shape[axis]]);
        let bounds = format!("start = {start} : i32, end = {} : i32", start + shape[axis]);
        let mut range = self.helper(&ty, format_args!("tt.make_range {{{bounds}}} : {ty}"));
        for other in (0..shape.len()).filter(|&other| other != axis) {
            range = self.expand_dims(&range, other);
        }
        self.broadcast(&range, shape)
    }

    /// Its lanes are small, so that none overflows.
    pub(super) fn index_expression(&mut self, shape: &[i64], depth: u32) -> Val {
        if depth == 0 {
            let axis = self.rng.usize(..shape.len());
            let start = self.pick(&[0, 0, 0, 0, 1, 4, 16]);
            let range = self.make_range(shape, axis, start);
            if self.chance(65) {
                return range;
            }
            // Signed and unsigned ops differ only on negative lanes.
            let middle = self.index_constant(shape, shape[axis] / 2);
            return self.arith("subi", &range, &middle);
        }
        let left = self.index_expression(shape, depth - 1);
        let names =
            "addi addi subi muli divsi divsi remsi remsi andi ori xori shli shrsi minsi maxsi";
        let name = self.word(names);
        let needs_constant = ["mul", "div", "rem", "sh"]
            .iter()
            .any(|it| name.starts_with(it));
        let right = match self.rng.u32(..4) {
            _ if name.starts_with("sh") => {
                let amount = self.rng.i64(0..4);
                self.index_constant(shape, amount)
            }
            0 if !needs_constant => self.index_expression(shape, depth / 2),
            1 if !needs_constant => {
                let any = self.small_scalar(3);
                let factor = self.pick(&[1, 4, 16]);
                let factor = self.integer(I32, factor);
                let multiple = self.arith("muli", &any, &factor);
                self.splat(&multiple, shape)
            }
            _ => {
                let value = self.pick(&[1, 2, 3, 4, 4, 6, 8, 16, 16, 32]);
                self.index_constant(shape, value)
            }
        };
        match !needs_constant && self.chance(25) {
            true => self.arith(name, &right, &left),
            false => self.arith(name, &left, &right),
        }
    }

    pub(super) fn index_mask(&mut self, shape: &[i64]) -> Val {
        let depth = self.pick(&[0, 0, 1, 1, 2]);
        let indices = self.index_expression(shape, depth);
        let bound = if self.chance(50) {
            let value = self.pick(&[0, 1, 3, 4, 8, 15, 16, 32]);
            self.index_constant(shape, value)
        } else {
            let promise = self.pick(&["", DIVISIBLE]);
            let size = self.parameter_with(&I32.scalar(), promise);
            self.splat(&size, shape)
        };
        let predicate = self.pick(&["slt", "slt", "slt", "sle", "sgt", "sge", "ult", "eq", "ne"]);
        let [left, right] = if self.chance(80) {
            [indices, bound]
        } else {
            [bound, indices]
        };
        let comparison = format!("arith.cmpi {predicate}, {left}, {right} : {}", left.ty);
        let mask = self.helper(&tile(BOOL, shape), comparison);
        if self.chance(80) {
            return mask;
        }
        let other = self.index_mask(shape);
        let name = self.pick(&["andi", "andi", "ori", "xori"]);
        self.arith(name, &mask, &other)
    }

    /// No two lanes have the same offset.
    fn dense_offsets(&mut self, shape: &[i64]) -> Val {
        let axes = match self.chance(70) {
            true => (0..shape.len()).rev().collect(),
            false => self.permutation(shape.len()),
        };
        let mut offsets = self.make_range(shape, axes[0], 0);
        let mut stride = shape[axes[0]];
        for &axis in &axes[1..] {
            let positions = self.make_range(shape, axis, 0);
            let factor = self.index_constant(shape, stride);
            let term = self.arith("muli", &positions, &factor);
            offsets = self.arith("addi", &offsets, &term);
            stride *= shape[axis];
        }
        offsets
    }

    /// Each access has a buffer of its own, so that no two threads race.
    fn buffer(&mut self, lane: Lane) -> Val {
        let promise = self.pick(&["", DIVISIBLE, DIVISIBLE, DIVISIBLE]);
        self.parameter_with(&lane.shaped(Kind::TritonPointer, &[]), promise)
    }

    /// The name of the pointers to these offsets in a new buffer.
    fn addresses(&mut self, ty: &Ty, offsets: &Val) -> Val {
        let base = self.buffer(ty.lane);
        let pointers = pointers_to(ty);
        let [splat, moved] = [(); 2].map(|()| self.fresh(&base.ty));
        self.line(format_args!(
            "{splat} = tt.splat {base} : {} -> {pointers}",
            base.ty
        ));
        self.line(format_args!(
            "{moved} = tt.addptr {splat}, {offsets} : {pointers}, {}",
            offsets.ty
        ));
        moved
    }

    fn load_at(&mut self, ty: &Ty, offsets: &Val) -> Val {
        let addresses = self.addresses(ty, offsets);
        let mut operands = addresses.to_string();
        if self.chance(45) {
            let mask = self.index_mask(&ty.shape);
            let other = self.pick(&["0", "0", "1"]);
            let point = if ty.lane.is_float() { ".0" } else { "" };
            let other = self.helper(
                ty,
                format_args!("arith.constant dense<{other}{point}> : {ty}"),
            );
            operands += &format!(", {mask}, {other}");
        }
        self.helper(ty, format_args!("tt.load {operands} : {}", pointers_to(ty)))
    }

    pub(super) fn tt_load(&mut self, ty: &Ty) -> Val {
        let offsets = match self.rng.u32(..6) {
            depth @ 1..=3 => self.index_expression(&ty.shape, depth),
            _ => self.dense_offsets(&ty.shape),
        };
        self.load_at(ty, &offsets)
    }

    /// A tile that lies further into its buffer with each `position`.
    pub(super) fn tt_load_nth(&mut self, ty: &Ty, position: &Val) -> Val {
        let size = self.integer(I32, ty.count().min(256));
        let start = self.arith("muli", position, &size);
        let start = self.splat(&start, &ty.shape);
        let offsets = self.dense_offsets(&ty.shape);
        let offsets = self.arith("addi", &start, &offsets);
        self.load_at(ty, &offsets)
    }

    pub(super) fn tt_store(&mut self, value: &Val) {
        let ty = &value.ty;
        if ty.kind == Kind::Scalar {
            let target = self.buffer(ty.lane);
            return self.line(format_args!("tt.store {target}, {value} : {}", target.ty));
        }
        let offsets = self.dense_offsets(&ty.shape);
        let addresses = self.addresses(ty, &offsets);
        let mask = self.chance(30).then(|| self.index_mask(&ty.shape));
        let mask = mask.map(|mask| format!(", {mask}")).unwrap_or_default();
        self.line(format_args!(
            "tt.store {addresses}, {value}{mask} : {}",
            pointers_to(ty)
        ));
    }
}
