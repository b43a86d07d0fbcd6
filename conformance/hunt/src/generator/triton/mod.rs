//! Kernels in Triton's `tt` dialect: masked accesses, loops, reductions, scans and products.
//!
//! They have only what Triton's front end can emit. So a tensor comes from memory, from a range or
//! from a splat, and the kernel stores whatever nothing else has used.

mod accesses;
mod tiles;

use super::Statement;
use super::builder::Builder;
use super::types::{BOOL, F32, Kind, Lane, Shape, Ty, Val, list};

pub(super) const STATEMENTS: [Statement; 14] = [
    Builder::tt_copy,
    Builder::tt_copy,
    Builder::tt_elementwise,
    Builder::tt_elementwise,
    Builder::tt_conversion,
    Builder::tt_indices,
    Builder::tt_layout,
    Builder::tt_layout,
    Builder::tt_reduction,
    Builder::tt_reduction,
    Builder::tt_gather,
    Builder::tt_dot,
    Builder::tt_loop,
    Builder::tt_branch,
];

const I32: Lane = Lane::Int(32);
const F16: Lane = Lane::Float("f16", 16);
/// Each thread of a lowered kernel is run, so tiles stay small.
const MAX_LANES: i64 = 2048;

fn tile(lane: Lane, shape: &[i64]) -> Ty {
    lane.shaped(Kind::Tensor, shape)
}

impl Builder {
    pub fn finish_kernel(&self) -> String {
        let mut kernel = self.clone();
        for result in self.unused_values() {
            kernel.tt_store(&result);
        }
        let (parameters, body) = kernel.parameters_and_body();
        format!("tt.func public @f({parameters}) {{\n{body}  tt.return\n}}\n")
    }

    fn tile_shape(&mut self) -> Shape {
        let rank = self.pick(&[1, 1, 2, 2, 2, 3]);
        let mut room = MAX_LANES;
        let extent = |_| {
            let extent = self.pick(&[1, 2, 4, 8, 16, 16, 32, 64, 128, 512]).min(room);
            room /= extent;
            extent
        };
        let mut shape: Shape = (0..rank).map(extent).collect();
        // Accesses are only widened where each thread has several lanes.
        if self.chance(50) {
            shape[rank - 1] *= (room / 2).max(1);
        }
        shape
    }

    /// A tensor of any shape.
    fn any_tile(&mut self) -> Val {
        let lanes = self.lanes.clone();
        let suits = |ty: &Ty| ty.kind == Kind::Tensor && lanes.contains(&ty.lane);
        let existing = if self.chance(85) {
            self.existing(suits)
        } else {
            None
        };
        existing.unwrap_or_else(|| {
            let ty = tile(self.lane(), &self.tile_shape());
            self.tt_load(&ty)
        })
    }

    fn tile_of(&mut self, ty: &Ty) -> Val {
        let existing = if self.chance(55) {
            self.existing(|it| it == ty)
        } else {
            None
        };
        existing.unwrap_or_else(|| match self.rng.u32(..10) {
            0 | 1 => {
                let scalar = self.value(&ty.lane.scalar());
                self.splat(&scalar, &ty.shape)
            }
            2..=4 if ty.rank() > 1 => {
                let mut shape = ty.shape.clone();
                shape[self.rng.usize(..ty.rank())] = 1;
                let row = self.tt_load(&ty.with_shape(&shape));
                self.broadcast(&row, &ty.shape)
            }
            _ => self.tt_load(ty),
        })
    }

    fn splat(&mut self, scalar: &Val, shape: &[i64]) -> Val {
        let ty = tile(scalar.ty.lane, shape);
        self.helper(
            &ty,
            format_args!("tt.splat {scalar} : {} -> {ty}", scalar.ty),
        )
    }

    fn broadcast(&mut self, source: &Val, shape: &[i64]) -> Val {
        let ty = source.ty.with_shape(shape);
        if ty == source.ty {
            return source.clone();
        }
        self.helper(
            &ty,
            format_args!("tt.broadcast {source} : {} -> {ty}", source.ty),
        )
    }

    /// Gives a tensor of one axis less the extent 1 at `axis`.
    fn expand_dims(&mut self, source: &Val, axis: usize) -> Val {
        let mut shape = source.ty.shape.clone();
        shape.insert(axis, 1);
        let ty = source.ty.with_shape(&shape);
        let from = &source.ty;
        self.helper(
            &ty,
            format_args!("tt.expand_dims {source} {{axis = {axis} : i32}} : {from} -> {ty}"),
        )
    }

    fn arith(&mut self, name: &str, left: &Val, right: &Val) -> Val {
        let ty = &left.ty;
        self.helper(ty, format_args!("arith.{name} {left}, {right} : {ty}"))
    }

    fn tt_elementwise(&mut self) {
        let left = self.any_tile();
        let ty = &left.ty;
        let right = self.tile_of(ty);
        if self.chance(25) {
            let mask = self.index_mask(&ty.shape);
            self.define(
                ty,
                format_args!("arith.select {mask}, {left}, {right} : {}, {ty}", mask.ty),
            );
            return;
        }
        let name = self.word(match ty.lane.is_float() {
            true => "addf subf mulf maximumf minimumf",
            false => "addi subi muli andi ori xori maxsi minui",
        });
        self.define(ty, format_args!("arith.{name} {left}, {right} : {ty}"));
    }

    /// A float becomes an integer only by its bits. One that is out of range would give poison,
    /// which spreads harmlessly to the lanes that a store packs into the same word.
    fn tt_conversion(&mut self) {
        let mut source = self.any_tile();
        let lane = self.lane();
        let from = source.ty.clone();
        if from.lane.is_float() && !lane.is_float() {
            let bits = from.with_lane(Lane::Int(from.lane.width()));
            source = self.define(
                &bits,
                format_args!("tt.bitcast {source} : {from} -> {bits}"),
            );
        }
        if source.ty.lane != lane {
            let source = self.consume(source);
            self.convert(&source, lane);
        }
    }

    fn tt_copy(&mut self) {
        let ty = tile(self.lane(), &self.tile_shape());
        let loaded = self.tt_load(&ty);
        self.offer(&loaded);
    }

    /// The compiler's analysis of indices also decides how they are computed.
    fn tt_indices(&mut self) {
        let shape = self.tile_shape();
        let indices = self.index_expression(&shape, 3);
        self.offer(&indices);
    }

    /// It walks along the rows of a matrix, and may add up their products with another's.
    fn tt_loop(&mut self) {
        if self.depth > 1 {
            return self.tt_elementwise();
        }
        let product = self.chance(45).then(|| self.product_types());
        let initial = match &product {
            Some([_, _, sum]) => self.tile_of(sum),
            None => self.any_tile(),
        };
        let ty = &initial.ty;
        let start = self.pick(&[0, 0, 1, -2]);
        let step = self.pick(&[1, 1, 2]);
        let [start, step] = [start, step].map(|bound| self.integer(I32, bound));
        let end = self.small_scalar(7);
        let counter = self.fresh(&I32.scalar());
        let [carried, result] = [(); 2].map(|()| self.fresh(ty));
        self.line(format_args!(
            "{result} = scf.for {counter} = {start} to {end} step {step} \
             iter_args({carried} = {initial}) -> ({ty}) : i32 {{"
        ));
        self.region(std::slice::from_ref(&carried), |body| {
            let next = if let Some([left, right, _]) = &product {
                let factors = [left, right].map(|factor| body.tt_load_nth(factor, &counter));
                body.dot(&factors, &carried)
            } else {
                body.tt_load_nth(ty, &counter);
                (0..body.rng.u32(0..=2)).for_each(|_| body.statement());
                let term = body.outcome(ty);
                let name = body.combiner(ty.lane);
                body.arith(name, &carried, &term)
            };
            body.line(format_args!("scf.yield {next} : {ty}"));
        });
        // Only with this attribute is a loop without a product pipelined.
        match self.rng.u32(..4) {
            0 | 1 => self.line("}"),
            stages => self.line(format_args!("}} {{tt.num_stages = {stages} : i32}}")),
        }
        self.scope.push(result);
    }

    fn tt_branch(&mut self) {
        if self.depth > 1 {
            return self.tt_elementwise();
        }
        let ty = self.any_tile().ty;
        let [left, right] = [(); 2].map(|()| self.small_scalar(3));
        let comparison = format!("arith.cmpi slt, {} : i32", list([left, right]));
        let condition = self.helper(&BOOL.scalar(), comparison);
        let result = self.fresh(&ty);
        for opening in [
            format!("{result} = scf.if {condition} -> ({ty}) {{"),
            "} else {".into(),
        ] {
            self.line(opening);
            self.region(&[], |body| {
                (0..body.rng.u32(0..=2)).for_each(|_| body.statement());
                let outcome = body.tile_of(&ty);
                body.line(format_args!("scf.yield {outcome} : {ty}"));
            });
        }
        self.line("}");
        self.scope.push(result);
    }

    /// The types of two factors and of their product.
    fn product_types(&mut self) -> [Ty; 3] {
        let (factor, sum) = self.pick(&[(Lane::Int(8), I32), (F16, F32), (F16, F32), (F32, F32)]);
        let rows = self.pick(&[16, 32, 64, 64]);
        let columns = self.pick(&[16, 16, 32]);
        let depth = self.pick(&[16, 32]).max(256 / i64::from(factor.width()));
        [
            tile(factor, &[rows, depth]),
            tile(factor, &[depth, columns]),
            tile(sum, &[rows, columns]),
        ]
    }

    fn dot(&mut self, [left, right]: &[Val; 2], addend: &Val) -> Val {
        let ty = &addend.ty;
        let types = format!("{} * {} -> {ty}", left.ty, right.ty);
        self.define(
            ty,
            format_args!("tt.dot {left}, {right}, {addend} : {types}"),
        )
    }

    fn tt_dot(&mut self) {
        let [left, right, sum] = self.product_types();
        let factors = [left, right].map(|ty| {
            if self.chance(70) {
                return self.tile_of(&ty);
            }
            let flipped = self.tile_of(&ty.with_shape(&[ty.shape[1], ty.shape[0]]));
            let factor = self.transpose(&flipped, &[1, 0]);
            self.consume(factor)
        });
        let addend = self.tile_of(&sum);
        self.dot(&factors, &addend);
    }
}
