//! StableHLO, with static shapes. Each op is in its generic form, which has been stable since 1.0.

use mliri_semantics::float::Format;

use super::builder::{Builder, edge_literal};
use super::tosa::tensor;
use super::types::{BOOL, F64, Lane, Shape, Ty, Val, list, types};
use crate::rewriting::nest;

/// A larger tensor is not taken as an operand, so that shapes cannot grow without bound.
const MAX_ELEMENTS: i64 = 200;
const INDEX: Lane = Lane::Int(32);

fn array(name: &str, values: impl IntoIterator<Item: std::fmt::Display>) -> String {
    match list(values) {
        values if values.is_empty() => format!("{name} = array<i64>"),
        values => format!("{name} = array<i64: {values}>"),
    }
}

fn comparison(direction: &str) -> String {
    format!("comparison_direction = #stablehlo<comparison_direction {direction}>")
}

/// A region that returns the op `name` of two scalars of this lane.
fn binary_region(name: &str, attributes: &str, lane: Lane, result: Lane) -> String {
    let [operand, result] = [lane, result].map(|lane| tensor(lane, &[]));
    format!(
        "({{^bb0(%a: {operand}, %b: {operand}): \
         %c = \"stablehlo.{name}\"(%a, %b) {{{attributes}}} : ({operand}, {operand}) -> {result} \
         stablehlo.return %c : {result}}})"
    )
}

/// How a window slides along some dimensions.
#[derive(Default)]
struct Windows {
    sizes: Shape,
    strides: Shape,
    dilations: Shape,
    base_dilations: Shape,
    edges: Vec<String>,
    /// The sizes of the result.
    counts: Shape,
}

impl Windows {
    fn padding(&self) -> String {
        let rank = self.edges.len();
        format!(
            "padding = dense<[{}]> : tensor<{rank}x2xi64>",
            list(&self.edges)
        )
    }
}

/// Operands, and the text of ops.
impl Builder {
    /// `body` has the op's regions, if it has any, and then its attributes in braces.
    fn hlo_with(&mut self, name: &str, operands: &[&Val], body: &str, result: &Ty) -> Val {
        let operands: Vec<_> = operands.iter().copied().cloned().collect();
        let signature = format!("({}) -> {result}", types(&operands));
        let op = format_args!(
            "\"stablehlo.{name}\"({}) {body} : {signature}",
            list(&operands)
        );
        self.define(result, op)
    }

    fn hlo(&mut self, name: &str, operands: &[&Val], attributes: &str, result: &Ty) -> Val {
        self.hlo_with(name, operands, &format!("{{{attributes}}}"), result)
    }

    fn hlo_constant(&mut self, ty: &Ty, mut literal: impl FnMut(&mut Self) -> String) -> Val {
        let words: Vec<_> = (0..ty.count()).map(|_| literal(self)).collect();
        let shape: Vec<_> = ty.shape.iter().map(|&extent| extent as usize).collect();
        let op = format_args!("stablehlo.constant dense<{}> : {ty}", nest(&shape, &words));
        self.helper(ty, op)
    }

    fn hlo_value(&mut self, ty: &Ty) -> Val {
        if self.chance(70)
            && let Some(existing) = self.existing(|candidate| candidate == ty)
        {
            return existing;
        }
        if self.chance(55) {
            return self.parameter(ty);
        }
        let format = Format::from_name(&ty.lane.to_string());
        let draw = |builder: &mut Self| edge_literal(&mut builder.rng, ty.lane.width(), format);
        // Folders know splats.
        let splat = self.chance(50).then(|| draw(self));
        self.hlo_constant(ty, |builder| splat.clone().unwrap_or_else(|| draw(builder)))
    }

    /// A tensor of numbers whose rank is at least this.
    fn hlo_input(&mut self, least_rank: usize) -> Val {
        let suits =
            |ty: &Ty| ty.lane != BOOL && ty.rank() >= least_rank && ty.count() <= MAX_ELEMENTS;
        if self.chance(85)
            && let Some(existing) = self.existing(suits)
        {
            return existing;
        }
        let rank = self.rng.usize(least_rank.max(1)..=3);
        let shape: Shape = (0..rank).map(|_| self.pick(&[1, 2, 2, 3, 4])).collect();
        let lane = self.lane();
        self.hlo_value(&tensor(lane, &shape))
    }

    /// Indices near a dimension of this size, of which some lie outside.
    fn hlo_indices(&mut self, shape: &[i64], extent: i64) -> Val {
        let ty = tensor(INDEX, shape);
        if self.chance(30) {
            return self.hlo_value(&ty);
        }
        self.hlo_constant(&ty, |builder| builder.rng.i64(-1..=extent).to_string())
    }

    /// The region of a reduction, and its identity.
    fn hlo_reducer(&mut self, lane: Lane) -> (String, Val) {
        let least = match lane {
            Lane::Float("f64", _) => "0xFFF0000000000000".to_owned(),
            Lane::Float(..) => "0xFF800000".to_owned(),
            _ => (i64::MIN >> (64 - lane.width())).to_string(),
        };
        let (name, identity) = match (self.chance(50), lane.is_float()) {
            (true, _) => ("maximum", least.as_str()),
            (false, true) => ("add", "0.0"),
            (false, false) => {
                self.pick(&[("add", "0"), ("multiply", "1"), ("or", "0"), ("and", "-1")])
            }
        };
        let init = self.hlo_constant(&tensor(lane, &[]), |_| identity.into());
        (binary_region(name, "", lane, lane), init)
    }

    fn hlo_windows(&mut self, extents: &[i64]) -> Windows {
        let mut windows = Windows::default();
        for &extent in extents {
            let [stride, dilation, base_dilation] = [(); 3].map(|()| self.pick(&[1, 1, 1, 2]));
            let [low, high] = [(); 2].map(|()| self.pick(&[0, 0, 1]));
            let padded = (extent - 1) * base_dilation + 1 + low + high;
            let size = self.rng.i64(1..=3).min((padded - 1) / dilation + 1);
            windows.sizes.push(size);
            windows.strides.push(stride);
            windows.dilations.push(dilation);
            windows.base_dilations.push(base_dilation);
            windows.edges.push(format!("[{low}, {high}]"));
            windows
                .counts
                .push((padded - (size - 1) * dilation - 1) / stride + 1);
        }
        windows
    }
}

/// The statements.
impl Builder {
    pub fn hlo_elementwise(&mut self) {
        let lhs = self.hlo_input(0);
        let ty = lhs.ty.clone();
        let [unary, binary] = if ty.lane.is_float() {
            [
                "abs negate sign ceil floor round_nearest_afz round_nearest_even sqrt",
                "add subtract multiply divide remainder maximum minimum",
            ]
        } else {
            [
                "abs negate sign not popcnt count_leading_zeros",
                "add subtract multiply divide remainder maximum minimum and or xor shift_left \
                 shift_right_arithmetic shift_right_logical",
            ]
        };
        if self.chance(25) {
            let name = self.word(unary);
            self.hlo(name, &[&lhs], "", &ty);
            return;
        }
        let name = self.word(binary);
        let rhs = self.hlo_value(&ty);
        self.hlo(name, &[&lhs, &rhs], "", &ty);
    }

    pub fn hlo_choice(&mut self) {
        let lhs = self.hlo_input(0);
        let ty = lhs.ty.clone();
        let [rhs, other] = [(); 2].map(|()| self.hlo_value(&ty));
        if self.chance(25) {
            self.hlo("clamp", &[&rhs, &lhs, &other], "", &ty);
            return;
        }
        let direction = comparison(self.word("EQ NE GE GT LE LT"));
        let pred = self.hlo("compare", &[&lhs, &rhs], &direction, &ty.with_lane(BOOL));
        let pred = self.consume(pred);
        if self.chance(25) {
            self.hlo("convert", &[&pred], "", &ty);
        } else {
            self.hlo("select", &[&pred, &lhs, &other], "", &ty);
        }
    }

    /// A float that does not fit an integer has no specified result, so it stays a float.
    pub fn hlo_conversion(&mut self) {
        let input = self.hlo_input(0);
        let lane = match self.lane() {
            lane if input.ty.lane.is_float() && !lane.is_float() => F64,
            lane => lane,
        };
        self.hlo("convert", &[&input], "", &input.ty.with_lane(lane));
    }

    pub fn hlo_layout(&mut self) {
        let input = self.hlo_input(1);
        let mut shape = input.ty.shape.clone();
        let axis = self.rng.usize(..shape.len());
        let mut operands = vec![input.clone()];
        let name =
            self.word("transpose reshape reverse broadcast_in_dim concatenate slice pad iota");
        let attributes = match name {
            "transpose" => {
                let order = self.permutation(shape.len());
                shape = order.iter().map(|&axis| shape[axis]).collect();
                array("permutation", order)
            }
            "reshape" => {
                let merged = shape.drain(axis..).product();
                shape.insert(self.rng.usize(..=axis), merged);
                String::new()
            }
            "reverse" => array("dimensions", [axis]),
            "broadcast_in_dim" => {
                let targets = self.permutation(shape.len() + usize::from(shape.len() < 3));
                shape = targets.iter().map(|_| self.pick(&[1, 2, 3])).collect();
                for (&target, &extent) in targets.iter().zip(&input.ty.shape) {
                    shape[target] = if extent == 1 { shape[target] } else { extent };
                }
                array("broadcast_dimensions", &targets[..input.ty.rank()])
            }
            "concatenate" => {
                shape[axis] = self.rng.i64(1..=3);
                operands.push(self.hlo_value(&input.ty.with_shape(&shape)));
                shape[axis] += input.ty.shape[axis];
                format!("dimension = {axis} : i64")
            }
            "slice" => {
                let [starts, sizes, strides] = self.slice(&shape, 2);
                shape = sizes;
                let limit = |axis: usize| starts[axis] + (shape[axis] - 1) * strides[axis] + 1;
                let limits = array("limit_indices", (0..shape.len()).map(limit));
                list([
                    array("start_indices", &starts),
                    limits,
                    array("strides", &strides),
                ])
            }
            "pad" => {
                operands.push(self.hlo_value(&input.ty.with_shape(&[])));
                let [mut low, mut high, mut interior] = [(); 3].map(|()| vec![0; shape.len()]);
                interior[axis] = self.rng.i64(0..=1);
                low[axis] = self.rng.i64(1 - shape[axis]..=2);
                high[axis] = self.rng.i64(0..=2);
                shape[axis] += low[axis] + high[axis] + (shape[axis] - 1) * interior[axis];
                let edges = [
                    array("edge_padding_low", low),
                    array("edge_padding_high", high),
                ];
                format!("{}, {}", list(edges), array("interior_padding", interior))
            }
            _ => {
                operands.clear();
                format!("iota_dimension = {axis} : i64")
            }
        };
        let operands: Vec<_> = operands.iter().collect();
        self.hlo(name, &operands, &attributes, &input.ty.with_shape(&shape));
    }

    pub fn hlo_dynamic_slice(&mut self) {
        let input = self.hlo_input(1);
        let [_, sizes, _] = self.slice(&input.ty.shape, 1);
        let part = input.ty.with_shape(&sizes);
        let update = self.chance(50).then(|| self.hlo_value(&part));
        let extents = input.ty.shape.iter();
        let starts: Vec<_> = extents
            .map(|&extent| self.hlo_indices(&[], extent))
            .collect();
        let operands: Vec<_> = [&input].into_iter().chain(&update).chain(&starts).collect();
        match update {
            Some(_) => self.hlo("dynamic_update_slice", &operands, "", &input.ty),
            None => self.hlo(
                "dynamic_slice",
                &operands,
                &array("slice_sizes", sizes),
                &part,
            ),
        };
    }

    /// Gathers or scatters whole slices across one dimension.
    pub fn hlo_indexing(&mut self) {
        let input = self.hlo_input(1);
        let axis = self.rng.usize(..input.ty.rank());
        let count = self.rng.i64(1..=4);
        let indices = self.hlo_indices(&[count, 1], input.ty.shape[axis]);
        let mut sizes = input.ty.shape.clone();
        sizes[axis] = count;
        let windows = input.ty.with_shape(&sizes);
        let others = list((0..sizes.len()).filter(|&other| other != axis));
        if self.chance(50) {
            sizes[axis] = 1;
            let attributes = format!(
                "dimension_numbers = #stablehlo.gather<offset_dims = [{others}], \
                 collapsed_slice_dims = [{axis}], start_index_map = [{axis}], \
                 index_vector_dim = 1>, {}",
                array("slice_sizes", sizes)
            );
            self.hlo("gather", &[&input, &indices], &attributes, &windows);
            return;
        }
        let updates = self.hlo_value(&windows);
        let region = binary_region(
            self.word("add maximum minimum"),
            "",
            input.ty.lane,
            input.ty.lane,
        );
        let body = format!(
            "{region} {{scatter_dimension_numbers = #stablehlo.scatter<\
             update_window_dims = [{others}], inserted_window_dims = [{axis}], \
             scatter_dims_to_operand_dims = [{axis}], index_vector_dim = 1>}}"
        );
        self.hlo_with("scatter", &[&input, &indices, &updates], &body, &input.ty);
    }

    pub fn hlo_reduction(&mut self) {
        let input = self.hlo_input(1);
        let (region, init) = self.hlo_reducer(input.ty.lane);
        if self.chance(65) {
            let axes = 0..input.ty.rank();
            let (reduced, kept): (Vec<_>, Vec<_>) = axes.partition(|_| self.chance(55));
            let shape: Shape = kept.iter().map(|&axis| input.ty.shape[axis]).collect();
            let body = format!("{region} {{{}}}", array("dimensions", reduced));
            self.hlo_with(
                "reduce",
                &[&input, &init],
                &body,
                &input.ty.with_shape(&shape),
            );
            return;
        }
        let windows = self.hlo_windows(&input.ty.shape);
        let attributes = list([
            array("window_dimensions", &windows.sizes),
            array("window_strides", &windows.strides),
            array("base_dilations", &windows.base_dilations),
            array("window_dilations", &windows.dilations),
            windows.padding(),
        ]);
        let body = format!("{region} {{{attributes}}}");
        let result = input.ty.with_shape(&windows.counts);
        self.hlo_with("reduce_window", &[&input, &init], &body, &result);
    }

    pub fn hlo_sort(&mut self) {
        let input = self.hlo_input(1);
        let axis = self.rng.usize(..input.ty.rank());
        let mut attributes = comparison(self.word("LT GT"));
        if input.ty.lane.is_float() {
            attributes += ", compare_type = #stablehlo<comparison_type TOTALORDER>";
        }
        let region = binary_region("compare", &attributes, input.ty.lane, BOOL);
        let body = format!("{region} {{dimension = {axis} : i64, is_stable = true}}");
        self.hlo_with("sort", &[&input], &body, &input.ty);
    }

    pub fn hlo_dot(&mut self) {
        let lhs = self.hlo_input(1);
        let order = self.permutation(lhs.ty.rank());
        let (paired, rows) = order.split_at(self.rng.usize(1..=order.len().min(2)));
        let (&summed, batch) = paired.split_last().unwrap_or((&0, &[]));
        let columns = self.rng.i64(1..=3);
        let mut rows = rows.to_vec();
        rows.sort_unstable();
        let sizes =
            |axes: &[usize]| -> Shape { axes.iter().map(|&axis| lhs.ty.shape[axis]).collect() };
        let rhs = self.hlo_value(
            &lhs.ty
                .with_shape(&[&sizes(paired)[..], &[columns]].concat()),
        );
        let shape = [&sizes(batch)[..], &sizes(&rows), &[columns]].concat();
        let attributes = format!(
            "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{}], \
             rhs_batching_dimensions = [{}], lhs_contracting_dimensions = [{summed}], \
             rhs_contracting_dimensions = [{}]>",
            list(batch),
            list(0..batch.len()),
            batch.len()
        );
        self.hlo(
            "dot_general",
            &[&lhs, &rhs],
            &attributes,
            &lhs.ty.with_shape(&shape),
        );
    }

    pub fn hlo_convolution(&mut self) {
        let input = self.hlo_input(3);
        let [batch, extents @ .., features] = &input.ty.shape[..] else {
            return;
        };
        let windows = self.hlo_windows(extents);
        let groups = self.pick(&[1, 1, *features]);
        let outputs = groups * self.rng.i64(1..=2);
        let kernel = [&windows.sizes[..], &[features / groups, outputs]].concat();
        let kernel = self.hlo_value(&input.ty.with_shape(&kernel));
        let spatial = list(0..extents.len());
        let attributes = list([
            format!(
                "dimension_numbers = #stablehlo.conv<[b, {spatial}, f]x[{spatial}, i, o]->[b, {spatial}, f]>"
            ),
            format!("feature_group_count = {groups} : i64, batch_group_count = 1 : i64"),
            array("window_strides", &windows.strides),
            array("lhs_dilation", &windows.base_dilations),
            array("rhs_dilation", &windows.dilations),
            windows.padding(),
        ]);
        let shape = [&[*batch], &windows.counts[..], &[outputs]].concat();
        self.hlo(
            "convolution",
            &[&input, &kernel],
            &attributes,
            &input.ty.with_shape(&shape),
        );
    }

    /// A few turns of any statements, on one carried tensor.
    pub fn hlo_loop(&mut self) {
        if !self.can_nest() {
            return;
        }
        let initial = self.hlo_input(0);
        let ty = initial.ty.clone();
        let counter_type = tensor(INDEX, &[]);
        let turns = self.rng.i64(0..=3);
        let [zero, one, limit] =
            [0, 1, turns].map(|n| self.hlo_constant(&counter_type, |_| n.to_string()));
        let [counter, last_count, holds, next] = [(); 4].map(|()| self.fresh(&counter_type));
        let [carried, result] = [(); 2].map(|()| self.fresh(&ty));
        self.line(format_args!(
            "{last_count}, {result} = stablehlo.while({counter} = {zero}, {carried} = {initial}) : \
             {counter_type}, {ty} cond {{"
        ));
        self.line(format_args!(
            "  {holds} = stablehlo.compare LT, {counter}, {limit} : ({counter_type}, {counter_type}) -> tensor<i1>"
        ));
        self.line(format_args!("  stablehlo.return {holds} : tensor<i1>"));
        self.line("} do {");
        self.region(&[carried], |body| {
            body.some_statements();
            let outcome = body
                .existing(|candidate| *candidate == ty)
                .unwrap_or(initial);
            body.line(format_args!(
                "{next} = stablehlo.add {counter}, {one} : {counter_type}"
            ));
            body.line(format_args!(
                "stablehlo.return {next}, {outcome} : {counter_type}, {ty}"
            ));
        });
        self.line("}");
        self.scope.push(result);
    }
}
