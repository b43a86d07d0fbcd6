//! The ops that move lanes between threads.

use super::MAX_LANES;
use crate::generator::builder::Builder;
use crate::generator::tensors::chosen;
use crate::generator::types::{Shape, Val, list};

impl Builder {
    pub(super) fn transpose(&mut self, source: &Val, order: &[usize]) -> Val {
        let from = &source.ty;
        let ty = from.with_shape(&chosen(&from.shape, order));
        let order = format!("order = array<i32: {}>", list(order));
        self.define(
            &ty,
            format_args!("tt.trans {source} {{{order}}} : {from} -> {ty}"),
        )
    }

    pub(super) fn tt_layout(&mut self) {
        let source = self.any_tile();
        let from = &source.ty;
        match (self.rng.u32(..4), from.shape.split_last()) {
            (0 | 1, Some((2, rest @ [_, ..]))) => {
                let ty = from.with_shape(rest);
                let halves = [(); 2].map(|()| self.fresh(&ty));
                self.line(format_args!(
                    "{} = tt.split {source} : {from} -> {ty}",
                    list(&halves)
                ));
                self.scope.extend(halves);
            }
            (0, _) if from.count() < MAX_LANES && from.rank() < 4 => {
                let other = self.tile_of(from);
                let ty = from.with_shape(&[&from.shape[..], &[2]].concat());
                self.define(
                    &ty,
                    format_args!("tt.join {source}, {other} : {from} -> {ty}"),
                );
            }
            (1 | 2, _) if from.rank() > 1 => {
                let order = self.permutation(from.rank());
                self.transpose(&source, &order);
            }
            _ => {
                let mut shape = Shape::from_elem(1, self.rng.usize(1..=3));
                for _ in 0..from.count().ilog2() {
                    let axis = self.rng.usize(..shape.len());
                    shape[axis] *= 2;
                }
                let ty = from.with_shape(&shape);
                self.define(&ty, format_args!("tt.reshape {source} : {from} -> {ty}"));
            }
        }
    }

    /// A reduction, whose result may be spread over its axis again, or a scan.
    pub(super) fn tt_reduction(&mut self) {
        let source = self.any_tile();
        let from = &source.ty;
        let axis = self.rng.usize(..from.rank());
        let mut kept = from.shape.clone();
        kept.remove(axis);
        let (name, direction, ty) = match self.rng.u32(..3) {
            0 => (
                "scan",
                format!(", reverse = {}", self.rng.bool()),
                from.clone(),
            ),
            _ if kept.is_empty() => ("reduce", String::new(), from.lane.scalar()),
            _ => ("reduce", String::new(), from.with_shape(&kept)),
        };
        let lane = from.lane;
        let combiner = match self.combiner(lane) {
            // In another grouping such a product overflows, and may then meet a zero.
            "mulf" => "addf",
            other => other,
        };
        let [left, right, both] = [(); 3].map(|()| self.fresh(&lane.scalar()));
        let op = format!(
            "\"tt.{name}\"({source}) <{{axis = {axis} : i32{direction}}}> ({{ \
             ^bb0({left}: {lane}, {right}: {lane}): \
             {both} = arith.{combiner} {left}, {right} : {lane} \
             tt.{name}.return {both} : {lane} }}) : ({from}) -> {ty}"
        );
        let result = self.define(&ty, op);
        if name == "reduce" && self.chance(40) {
            let result = self.consume(result);
            let spread = if kept.is_empty() {
                self.splat(&result, &from.shape)
            } else {
                let column = self.expand_dims(&result, axis);
                self.broadcast(&column, &from.shape)
            };
            self.offer(&spread);
        }
    }

    pub(super) fn tt_gather(&mut self) {
        let source = self.any_tile();
        let from = &source.ty;
        let axis = self.rng.usize(..from.rank());
        let mut shape = from.shape.clone();
        shape[axis] = (shape[axis] >> self.rng.u32(..3)).max(1);
        let any = self.index_expression(&shape, 2);
        let last = self.index_constant(&shape, from.shape[axis] - 1);
        let indices = self.arith("andi", &any, &last);
        let ty = from.with_shape(&shape);
        let types = format!("({from}, {}) -> {ty}", indices.ty);
        self.define(
            &ty,
            format_args!("tt.gather {source}[{indices}] {{axis = {axis} : i32}} : {types}"),
        );
    }
}
