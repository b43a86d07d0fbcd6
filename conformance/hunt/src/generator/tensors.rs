//! `tensor` and `linalg`.

use super::builder::Builder;
use super::types::{Kind, Lane, Shape, Ty, Val, list, projection, types};

pub(super) fn chosen(shape: &[i64], dimensions: &[usize]) -> Shape {
    dimensions
        .iter()
        .map(|&dimension| shape[dimension])
        .collect()
}

impl Builder {
    pub fn tensor_op(&mut self) {
        let source = self.shaped(Kind::Tensor);
        let from = &source.ty;
        let scalar = source.ty.lane.scalar();
        let [offsets, sizes, strides] = self.slice(&from.shape, 2);
        let part = from.with_shape(&sizes);
        let slice = format!("[{}] [{}] [{}]", list(offsets), list(&sizes), list(strides));
        match self.rng.u32(..10) {
            0 => self.lanewise(from),
            1 => {
                let place = self.positions(&from.shape);
                self.define(
                    &scalar,
                    format_args!("tensor.extract {source}[{place}] : {from}"),
                )
            }
            2 => {
                let value = self.value(&scalar);
                let place = self.positions(&from.shape);
                self.define(
                    from,
                    format_args!("tensor.insert {value} into {source}[{place}] : {from}"),
                )
            }
            3 | 4 => self.define(
                &part,
                format_args!("tensor.extract_slice {source}{slice} : {from} to {part}"),
            ),
            5 | 6 => {
                let value = self.value(&part);
                self.define(
                    from,
                    format_args!(
                        "tensor.insert_slice {value} into {source}{slice} : {part} into {from}"
                    ),
                )
            }
            7 => self.pad(&source),
            8 => {
                let other = self.value(from);
                let axis = self.rng.usize(..from.rank());
                let mut shape = from.shape.clone();
                shape[axis] *= 2;
                let ty = from.with_shape(&shape);
                self.define(
                    &ty,
                    format_args!(
                        "tensor.concat dim({axis}) {source}, {other} : ({from}, {from}) -> {ty}"
                    ),
                )
            }
            _ if from.rank() > 1 => {
                let ty = from.with_shape(&[from.count()]);
                let axes = list(0..from.rank());
                self.define(
                    &ty,
                    format_args!("tensor.collapse_shape {source} [[{axes}]] : {from} into {ty}"),
                )
            }
            _ => {
                let rows = if from.count() % 2 == 0 { 2 } else { 1 };
                let ty = from.with_shape(&[rows, from.count() / rows]);
                let op = format!(
                    "tensor.expand_shape {source} [[0, 1]] output_shape [{}] : {from} into {ty}",
                    list(&ty.shape)
                );
                self.define(&ty, op)
            }
        };
    }

    fn pad(&mut self, source: &Val) -> Val {
        let from = &source.ty;
        let filler = self.value(&source.ty.lane.scalar());
        let [low, high] = [(); 2].map(|()| {
            from.shape
                .iter()
                .map(|_| self.pick(&[0, 0, 1, 2]))
                .collect::<Shape>()
        });
        let ty = from.with_shape(
            &(0..from.rank())
                .map(|axis| low[axis] + from.shape[axis] + high[axis])
                .collect::<Shape>(),
        );
        let indices = self.fresh_values(&vec![Lane::Index.scalar(); from.rank()]);
        let body = format!(
            "^bb0({}): tensor.yield {filler} : {}",
            list(indices.iter().map(|index| format!("{index}: index"))),
            ty.lane
        );
        self.define(
            &ty,
            format_args!(
                "tensor.pad {source} low[{}] high[{}] {{ {body} }} : {from} to {ty}",
                list(low),
                list(high)
            ),
        )
    }

    /// An `outs` operand whose contents are not read.
    fn destination(&mut self, ty: &Ty) -> Val {
        if self.chance(30) {
            return self.value(ty);
        }
        let empty = self.helper(ty, format_args!("tensor.empty() : {ty}"));
        self.scope.pop();
        empty
    }

    pub fn named_op(&mut self) {
        let source = self.shaped(Kind::Tensor);
        let from = &source.ty;
        let order = self.permutation(source.ty.rank());
        let (ty, op) = match (self.rng.u32(..6), &from.shape[..]) {
            (0, _) => {
                let value = self.value(&from.lane.scalar());
                let out = self.destination(from);
                (
                    from.clone(),
                    format!(
                        "fill ins({value} : {}) outs({out} : {from}) -> {from}",
                        from.lane
                    ),
                )
            }
            (1, _) => {
                let ty = from.with_shape(&chosen(&from.shape, &order));
                let out = self.destination(&ty);
                (
                    out.ty,
                    format!(
                        "transpose ins({source} : {from}) outs(%v{} : {ty}) permutation = [{}]",
                        out.id,
                        list(order)
                    ),
                )
            }
            (2, [_] | [_, _]) => {
                let axis = self.rng.usize(..=from.rank());
                let mut shape = from.shape.clone();
                shape.insert(axis, self.rng.i64(1..=3));
                let out = self.destination(&from.with_shape(&shape));
                (
                    out.ty.clone(),
                    format!(
                        "broadcast ins({source} : {from}) outs({out} : {}) dimensions = [{axis}]",
                        out.ty
                    ),
                )
            }
            (3 | 4, &[rows, depth]) => {
                let columns = self.rng.i64(1..=4);
                let [right, out] = [[depth, columns], [rows, columns]]
                    .map(|shape| self.value(&from.with_shape(&shape)));
                (
                    out.ty.clone(),
                    format!(
                        "matmul ins({source}, {right} : {from}, {}) outs({out} : {ty}) -> {ty}",
                        right.ty,
                        ty = out.ty
                    ),
                )
            }
            _ => {
                let name = self.word("add sub mul max min");
                let right = self.value(from);
                let out = self.destination(from);
                (
                    from.clone(),
                    format!(
                        "{name} ins({source}, {right} : {from}, {from}) outs({out} : {from}) -> \
                         {from}"
                    ),
                )
            }
        };
        self.define(&ty, format_args!("linalg.{op}"));
    }

    /// Its operands are permuted or broadcast, and its last loops may reduce.
    pub fn generic_op(&mut self) {
        let first = self.shaped(Kind::Tensor);
        let mut loops = first.ty.shape.clone();
        let lane = self.lane();
        let mut maps = vec![(0..loops.len()).collect::<Vec<_>>()];
        if loops.len() < 3 && self.chance(30) {
            loops.push(self.rng.i64(1..=3));
        }
        let rank = loops.len();
        let mut inputs = vec![first];
        let reduced = if self.chance(45) {
            self.rng.usize(..maps[0].len())
        } else {
            rank
        };
        for _ in 0..self.rng.u32(0..=2) {
            let mut map = if self.chance(50) {
                (0..rank).collect()
            } else {
                self.permutation(rank)
            };
            map.truncate(if self.chance(60) {
                rank
            } else {
                self.rng.usize(..=rank)
            });
            inputs.push(self.value(&lane.shaped(Kind::Tensor, &chosen(&loops, &map))));
            maps.push(map);
        }
        let mut kept = if self.chance(60) {
            (0..rank).collect()
        } else {
            self.permutation(rank)
        };
        kept.retain(|&dimension| dimension != reduced);
        let ty = lane.shaped(Kind::Tensor, &chosen(&loops, &kept));
        let scalar = lane.scalar();
        let accumulates = reduced < rank || self.chance(20);
        let out = if accumulates {
            self.value(&ty)
        } else {
            self.destination(&ty)
        };
        let result = self.fresh(&ty);
        let maps = list(maps.iter().chain([&kept]).map(|map| projection(rank, map)));
        let iterators = list((0..rank).map(|dimension| {
            if dimension == reduced {
                "\"reduction\""
            } else {
                "\"parallel\""
            }
        }));
        let operands = format!(
            "ins({} : {}) outs({out} : {ty})",
            list(&inputs),
            types(&inputs)
        );
        self.line(format_args!(
            "{result} = linalg.generic {{indexing_maps = [{maps}], iterator_types = \
             [{iterators}]}} {operands} {{"
        ));
        let elements: Vec<_> = inputs
            .iter()
            .map(|input| self.fresh(&input.ty.lane.scalar()))
            .collect();
        let so_far = self.fresh(&scalar);
        self.line(format_args!(
            "^bb0({}):",
            list(
                elements
                    .iter()
                    .chain([&so_far])
                    .map(|element| format!("{element}: {}", element.ty))
            )
        ));
        self.region(&elements, |body| {
            if body.chance(20) {
                let dimension = body.rng.usize(..rank);
                let index = body.helper(
                    &Lane::Index.scalar(),
                    format_args!("linalg.index {dimension} : index"),
                );
                body.convert(&index, lane);
            }
            body.convert(&elements[0], lane);
            (0..body.rng.u32(0..=2)).for_each(|_| _ = body.lanewise(&scalar));
            let mut value = body.outcome(&scalar);
            if accumulates {
                let name = body.combiner(lane);
                value = body.helper(
                    &scalar,
                    format_args!("arith.{name} {so_far}, {value} : {scalar}"),
                );
            }
            body.line(format_args!("linalg.yield {value} : {scalar}"));
        });
        self.line(format_args!("}} -> {ty}"));
        self.scope.push(result);
    }
}
