//! `vector`: shuffles, reductions, and accesses under masks.

use super::builder::Builder;
use super::tensors::chosen;
use super::types::{BOOL, Kind, Lane, Shape, Ty, Val, list, projection};

impl Builder {
    pub fn vector_op(&mut self) {
        let source = self.shaped(Kind::Vector);
        let from = &source.ty;
        let order = self.permutation(source.ty.rank());
        let depth = self.rng.usize(1..=from.rank());
        let place = list(
            from.shape[..depth]
                .iter()
                .map(|&extent| self.rng.i64(0..extent))
                .collect::<Vec<_>>(),
        );
        let place = if depth == from.rank() && self.chance(25) {
            self.positions(&from.shape)
        } else {
            place
        };
        let inner = if depth == from.rank() {
            from.lane.scalar()
        } else {
            from.with_shape(&from.shape[depth..])
        };
        let [offsets, sizes, strides] = self.slice(&from.shape, 1);
        let offsets = list(offsets);
        let strides = list(strides);
        let part = from.with_shape(&sizes);
        let (ty, op) = match self.rng.u32(..11) {
            0 | 1 => {
                self.lanewise(from);
                return;
            }
            2 => (
                inner.clone(),
                format!("extract {source}[{place}] : {inner} from {from}"),
            ),
            3 => (
                from.clone(),
                format!(
                    "insert {}, {source}[{place}] : {inner} into {from}",
                    self.value(&inner)
                ),
            ),
            4 => {
                let shape: Shape = self
                    .shape(1)
                    .into_iter()
                    .chain(inner.shape.clone())
                    .collect();
                let ty = from.with_shape(&shape);
                (
                    ty.clone(),
                    format!("broadcast {} : {inner} to {ty}", self.value(&inner)),
                )
            }
            5 => {
                let ty = from.with_shape(&chosen(&from.shape, &order));
                (
                    ty.clone(),
                    format!("transpose {source}, [{}] : {from} to {ty}", list(order)),
                )
            }
            6 => {
                let ty = from.with_shape(&if self.chance(50) {
                    chosen(&from.shape, &order)
                } else {
                    [from.count()][..].into()
                });
                (ty.clone(), format!("shape_cast {source} : {from} to {ty}"))
            }
            7 => {
                let attributes = format!(
                    "{{offsets = [{offsets}], sizes = [{}], strides = [{strides}]}}",
                    list(sizes)
                );
                (
                    part.clone(),
                    format!("extract_strided_slice {source} {attributes} : {from} to {part}"),
                )
            }
            8 => {
                let value = self.value(&part);
                let attributes = format!("{{offsets = [{offsets}], strides = [{strides}]}}");
                (
                    from.clone(),
                    format!(
                        "insert_strided_slice {value}, {source} {attributes} : {part} into {from}"
                    ),
                )
            }
            9 => {
                let mask = self.mask(from);
                let other = self.value(from);
                self.define(
                    from,
                    format_args!(
                        "arith.select {mask}, {source}, {other} : {}, {from}",
                        mask.ty
                    ),
                );
                return;
            }
            _ => {
                let mut shape = from.shape.clone();
                shape[0] = self.rng.i64(1..=4);
                let picks = list(
                    (0..shape[0])
                        .map(|_| self.rng.i64(0..2 * from.shape[0]))
                        .collect::<Vec<_>>(),
                );
                (
                    from.with_shape(&shape),
                    format!(
                        "shuffle {source}, {} [{picks}] : {from}, {from}",
                        self.value(from)
                    ),
                )
            }
        };
        self.define(&ty, format_args!("vector.{op}"));
    }

    fn mask(&mut self, shaped: &Ty) -> Val {
        let ty = shaped.with_lane(BOOL);
        match self.rng.u32(..4) {
            0 => self.condition(&ty),
            1 => {
                let sizes = list(
                    ty.shape
                        .iter()
                        .map(|&extent| self.rng.i64(1..=extent))
                        .collect::<Vec<_>>(),
                );
                self.helper(&ty, format_args!("vector.constant_mask [{sizes}] : {ty}"))
            }
            _ => {
                let bounds = list(
                    ty.shape
                        .iter()
                        .map(|_| self.value(&Lane::Index.scalar()))
                        .collect::<Vec<_>>(),
                );
                self.helper(&ty, format_args!("vector.create_mask {bounds} : {ty}"))
            }
        }
    }

    pub fn vector_reduction(&mut self) {
        let source = self.shaped(Kind::Vector);
        let from = &source.ty;
        let axis = self.rng.usize(..source.ty.rank());
        let kind = self.word(if from.lane.is_float() {
            "add mul maximumf minimumf"
        } else {
            "add mul and or xor minsi maxsi minui maxui"
        });
        let rest = from.with_shape(&[&from.shape[..axis], &from.shape[axis + 1..]].concat());
        let (ty, op) = match (self.rng.u32(..4), &from.shape[..]) {
            (_, [_]) => {
                let ty = from.lane.scalar();
                (
                    ty.clone(),
                    format!(
                        "reduction <{kind}>, {source}, {} : {from} into {ty}",
                        self.value(&ty)
                    ),
                )
            }
            (0, &[rows, depth]) => {
                let columns = self.rng.i64(1..=3);
                let [right, sum] = [[depth, columns], [rows, columns]]
                    .map(|shape| self.value(&from.with_shape(&shape)));
                let maps = list([[0, 2], [2, 1], [0, 1]].map(|kept| projection(3, &kept)));
                let traits = format!(
                    "{{indexing_maps = [{maps}], iterator_types = [\"parallel\", \"parallel\", \
                     \"reduction\"]}}"
                );
                let op = format!(
                    "vector.contract {traits} {source}, {right}, {sum} : {from}, {} into {}",
                    right.ty, sum.ty
                );
                self.define(&sum.ty, op);
                return;
            }
            (1, _) => {
                let start = self.value(&rest);
                let inclusive = self.chance(50);
                let all = self.fresh(from);
                let last = self.fresh(&rest);
                let attributes =
                    format!("{{inclusive = {inclusive}, reduction_dim = {axis} : i64}}");
                self.line(format_args!(
                    "{all}, {last} = vector.scan <{kind}>, {source}, {start} {attributes} : \
                     {from}, {rest}"
                ));
                return self.scope.push(all);
            }
            _ => (
                rest.clone(),
                format!(
                    "multi_reduction <{kind}>, {source}, {} [{axis}] : {from} to {rest}",
                    self.value(&rest)
                ),
            ),
        };
        // The documentation gives no value for floats that are masked off.
        if !from.lane.is_float() && self.chance(35) {
            let mask = self.mask(from);
            self.define(
                &ty,
                format_args!("vector.mask {mask} {{ vector.{op} }} : {} -> {ty}", mask.ty),
            );
        } else {
            self.define(&ty, format_args!("vector.{op}"));
        }
    }

    /// It may reach past the end of its buffer or tensor.
    pub fn transfer(&mut self) {
        let kind = self.pick(&[Kind::MemRef, Kind::Tensor]);
        let base = self.shaped(kind);
        let suits = |ty: &Ty| {
            ty.kind == Kind::Vector
                && ty.lane == base.ty.lane
                && (1..=base.ty.rank()).contains(&ty.rank())
        };
        let known = if self.chance(60) {
            self.existing(suits)
        } else {
            None
        };
        let ty = known.as_ref().map_or_else(
            || {
                base.ty
                    .lane
                    .shaped(Kind::Vector, &self.shape(base.ty.rank()))
            },
            |vector| vector.ty.clone(),
        );
        let trailing = &base.ty.shape[base.ty.rank() - ty.rank()..];
        let fits = trailing
            .iter()
            .zip(&ty.shape)
            .all(|(extent, length)| length <= extent)
            && self.chance(50);
        let mut room = base.ty.shape.clone();
        room.iter_mut()
            .rev()
            .zip(ty.shape.iter().rev())
            .filter(|_| fits)
            .for_each(|(extent, length)| *extent -= length - 1);
        let place = self.positions(&room);
        let bounds = format!("{{in_bounds = [{}]}}", list(vec![fits; ty.rank()]));
        let mask = if self.chance(35) {
            format!(", {}", self.mask(&ty))
        } else {
            String::new()
        };
        if self.chance(50) {
            let padding = self.value(&ty.lane.scalar());
            self.define(
                &ty,
                format_args!(
                    "vector.transfer_read {base}[{place}], {padding}{mask} {bounds} : {}, {ty}",
                    base.ty
                ),
            );
            return self.scope.extend(known);
        }
        let value = known.unwrap_or_else(|| self.value(&ty));
        let op = format!(
            "vector.transfer_write {value}, {base}[{place}]{mask} {bounds} : {ty}, {}",
            base.ty
        );
        if kind == Kind::Tensor {
            _ = self.define(&base.ty, op)
        } else {
            self.line(op)
        }
    }

    pub fn masked_access(&mut self) {
        let base = self.shaped(Kind::MemRef);
        let from = &base.ty;
        let mut room = base.ty.shape.clone();
        let length = self.rng.i64(1..=from.shape[from.rank() - 1].min(4));
        room[from.rank() - 1] -= length - 1;
        let ty = from.lane.shaped(Kind::Vector, &[length]);
        let place = self.positions(&room);
        let mask = self.mask(&ty);
        let value = self.value(&ty);
        let operands = format!("{mask}, {value}");
        let types = format!("{}, {ty}", mask.ty);
        match self.word("maskedload expandload maskedstore compressstore gather") {
            "gather" => {
                let offsets = ty.with_lane(Lane::Int(32));
                let picks = (0..length)
                    .map(|_| self.rng.i64(0..length))
                    .collect::<Vec<_>>();
                let picks = self.helper(
                    &offsets,
                    format_args!("arith.constant dense<[{}]> : {offsets}", list(picks)),
                );
                self.define(
                    &ty,
                    format_args!(
                        "vector.gather {base}[{place}] [{picks}], {operands} : {from}, \
                         {offsets}, {types} into {ty}"
                    ),
                );
            }
            name if name.ends_with("load") => {
                self.define(
                    &ty,
                    format_args!(
                        "vector.{name} {base}[{place}], {operands} : {from}, {types} into {ty}"
                    ),
                );
            }
            name => self.line(format_args!(
                "vector.{name} {base}[{place}], {operands} : {from}, {types}"
            )),
        }
    }
}
