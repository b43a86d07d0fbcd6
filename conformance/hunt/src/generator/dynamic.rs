//! Tensors and views whose extents only a run knows.

use super::builder::Builder;
use super::types::{DYNAMIC, Kind, Lane, Ty, Val, list, projection};

impl Builder {
    /// Its first extent is dynamic, and any other is static.
    fn dynamic_tensor(&mut self) -> Val {
        let existing = match self.chance(80) {
            true => self.existing(|ty| ty.kind == Kind::Tensor && ty.is_dynamic()),
            false => None,
        };
        existing.unwrap_or_else(|| {
            let lane = self.lane();
            let fixed = lane.shaped(Kind::Tensor, &self.shape(2));
            let ty = fixed.with_first_extent(DYNAMIC);
            if self.chance(60) {
                return self.parameter(&ty);
            }
            let source = self.value(&fixed);
            self.helper(&ty, format_args!("tensor.cast {source} : {fixed} to {ty}"))
        })
    }

    fn first_extent(&mut self, source: &Val) -> Val {
        let dialect = if source.ty.kind == Kind::Tensor {
            "tensor"
        } else {
            "memref"
        };
        let axis = self.integer(Lane::Index, 0);
        self.helper(
            &axis.ty,
            format_args!("{dialect}.dim {source}, {axis} : {}", source.ty),
        )
    }

    fn index_op(&mut self, name: &str, left: &Val, right: &Val) -> Val {
        self.helper(
            &left.ty,
            format_args!("arith.{name} {left}, {right} : index"),
        )
    }

    /// The offset, the size and the stride of a slice along the first axis, which may be empty.
    fn dynamic_slice(&mut self, source: &Val) -> [String; 3] {
        let extent = self.first_extent(source);
        let start = self.position(3);
        let offset = self.index_op("minui", &start, &extent);
        let rest = self.index_op("subi", &extent, &offset);
        let step = self.pick(&[1, 1, 2]);
        let stride = self.integer(Lane::Index, step);
        let room = self.index_op("ceildivui", &rest, &stride);
        let wanted = self.position(5);
        let size = self.index_op("minui", &wanted, &room);
        let inner = &source.ty.shape[1..];
        let with_inner = |first: &Val, other: fn(i64) -> i64| {
            let others = inner.iter().map(|&extent| other(extent).to_string());
            format!("[{}]", list([first.to_string()].into_iter().chain(others)))
        };
        [
            with_inner(&offset, |_| 0),
            with_inner(&size, |extent| extent),
            with_inner(&stride, |_| 1),
        ]
    }

    fn empty_like(&mut self, source: &Val) -> Val {
        let extent = self.first_extent(source);
        let empty = self.fresh(&source.ty);
        self.line(format_args!(
            "{empty} = tensor.empty({extent}) : {}",
            source.ty
        ));
        empty
    }

    pub fn dynamic_tensor_op(&mut self) {
        let source = self.dynamic_tensor();
        let ty = &source.ty;
        let result = match self.rng.u32(..8) {
            0 | 1 => {
                let slice = self.dynamic_slice(&source).join(" ");
                let part = format!("tensor.extract_slice {source}{slice} : {ty} to {ty}");
                let part = self.define(ty, part);
                if self.chance(50) {
                    return;
                }
                let part = self.consume(part);
                let changed = self.dynamic_map(&part);
                let changed = self.consume(changed);
                let types = format!("{ty} into {ty}");
                self.define(
                    ty,
                    format_args!("tensor.insert_slice {changed} into {source}{slice} : {types}"),
                )
            }
            2 => self.dynamic_pad(&source),
            3 => {
                let other = self.value(ty);
                let types = format!("({ty}, {ty}) -> {ty}");
                self.define(
                    ty,
                    format_args!("tensor.concat dim(0) {source}, {other} : {types}"),
                )
            }
            4 => self.dynamic_reshape(&source),
            5 => return self.dynamic_reduction(&source),
            _ => self.dynamic_map(&source),
        };
        // Passes work the extent out from the operands.
        if self.chance(30) {
            let extent = self.first_extent(&result);
            self.offer(&extent);
        }
    }

    fn dynamic_pad(&mut self, source: &Val) -> Val {
        let ty = &source.ty;
        let filler = self.value(&ty.lane.scalar());
        let [low, high] =
            [(); 2].map(|()| format!("{}{}", self.position(3), ", 0".repeat(ty.rank() - 1)));
        let indices = self.fresh_values(&vec![Lane::Index.scalar(); ty.rank()]);
        let indices = list(indices.iter().map(|index| format!("{index}: index")));
        let body = format!("^bb0({indices}): tensor.yield {filler} : {}", ty.lane);
        self.define(
            ty,
            format_args!("tensor.pad {source} low[{low}] high[{high}] {{ {body} }} : {ty} to {ty}"),
        )
    }

    fn dynamic_reshape(&mut self, source: &Val) -> Val {
        let from = &source.ty;
        if from.rank() == 2 {
            let ty = from.with_shape(&[DYNAMIC]);
            return self.define(
                &ty,
                format_args!("tensor.collapse_shape {source} [[0, 1]] : {from} into {ty}"),
            );
        }
        let extent = self.first_extent(source);
        let ty = from.with_shape(&[DYNAMIC, 1]);
        let op = format!("tensor.expand_shape {source} [[0, 1]] output_shape [{extent}, 1]");
        self.define(&ty, format_args!("{op} : {from} into {ty}"))
    }

    /// An elementwise op, which may work in place.
    fn dynamic_map(&mut self, source: &Val) -> Val {
        let out = if self.chance(70) {
            self.empty_like(source)
        } else {
            source.clone()
        };
        let all = Vec::from_iter(0..source.ty.rank());
        self.generic_of_one(source, &out, &all, |body, element, _| {
            if body.chance(30) {
                let index = body.helper(&Lane::Index.scalar(), "linalg.index 0 : index");
                body.convert(&index, element.ty.lane);
            }
            body.lanewise(&element.ty)
        })
    }

    fn dynamic_reduction(&mut self, source: &Val) {
        let out = self.value(&source.ty.with_shape(&source.ty.shape[1..]));
        let kept = Vec::from_iter(1..source.ty.rank());
        self.generic_of_one(source, &out, &kept, |body, element, so_far| {
            let name = body.combiner(element.ty.lane);
            let ty = &element.ty;
            body.helper(ty, format_args!("arith.{name} {so_far}, {element} : {ty}"))
        });
    }

    /// A generic op with one input, which reduces the axes that are not `kept`. `compute` gets an
    /// element of the input and one of `out`.
    fn generic_of_one(
        &mut self,
        source: &Val,
        out: &Val,
        kept: &[usize],
        compute: impl FnOnce(&mut Self, &Val, &Val) -> Val,
    ) -> Val {
        let rank = source.ty.rank();
        let maps = [&Vec::from_iter(0..rank), kept].map(|map| projection(rank, map));
        let kind = |axis| {
            if kept.contains(&axis) {
                "\"parallel\""
            } else {
                "\"reduction\""
            }
        };
        let lane = source.ty.lane;
        let result = self.fresh(&out.ty);
        let [element, so_far] = [(); 2].map(|()| self.fresh(&lane.scalar()));
        self.line(format_args!(
            "{result} = linalg.generic {{indexing_maps = [{}], iterator_types = [{}]}} \
             ins({source} : {}) outs({out} : {}) {{ ^bb0({element}: {lane}, {so_far}: {lane}):",
            list(maps),
            list((0..rank).map(kind)),
            source.ty,
            out.ty
        ));
        self.region(std::slice::from_ref(&element), |body| {
            let outcome = compute(body, &element, &so_far);
            body.line(format_args!("linalg.yield {outcome} : {lane}"));
        });
        self.line(format_args!("}} -> {}", out.ty));
        self.scope.push(result.clone());
        result
    }

    /// A loop that changes each row of a slice of a buffer, or of a slice of that.
    pub fn dynamic_view(&mut self) {
        let mut view = self.shaped(Kind::MemRef);
        let (mut strides, _) = view.ty.strides_and_offset();
        strides[0] = DYNAMIC;
        // The inner strides are known, since a slice leaves them alone.
        let ty = Ty {
            layout: Some((strides, DYNAMIC)),
            ..view.ty.with_first_extent(DYNAMIC)
        };
        for _ in 0..self.rng.u32(1..=2) {
            let slice = self.dynamic_slice(&view).join(" ");
            view = self.helper(
                &ty,
                format_args!("memref.subview {view}{slice} : {} to {ty}", view.ty),
            );
        }
        let extent = self.first_extent(&view);
        let [zero, one] = [0, 1].map(|bound| self.integer(Lane::Index, bound));
        let row = self.fresh(&zero.ty);
        self.line(format_args!(
            "scf.for {row} = {zero} to {extent} step {one} {{"
        ));
        self.region(&[], |body| {
            let inner = ty.shape[1..].iter().map(|&extent| body.position(extent));
            let indices = list([row].into_iter().chain(inner));
            let scalar = ty.lane.scalar();
            body.define(
                &scalar,
                format_args!("memref.load {view}[{indices}] : {ty}"),
            );
            let value = body.lanewise(&scalar);
            body.line(format_args!(
                "memref.store {value}, {view}[{indices}] : {ty}"
            ));
        });
        self.line("}");
    }
}
