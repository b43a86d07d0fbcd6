//! The ops of TOSA that move, reduce and convolve.

use super::builder::Builder;
use super::tosa::{F16, I8, I16, I32, tensor};
use super::types::{BOOL, F32, Lane, Shape, Val, list};

const ANY: &[Lane] = &[F32, F16, I8, I16, I32];

fn array(name: &str, values: &[i64]) -> String {
    format!("{name} = array<i64: {}>", list(values))
}

/// The type in which products of these lanes are summed.
fn accumulator(lane: Lane) -> Lane {
    if lane.is_float() { F32 } else { I32 }
}

/// How a window slides along some dimensions.
#[derive(Default)]
struct Sliding {
    kernel: Vec<i64>,
    stride: Vec<i64>,
    dilation: Vec<i64>,
    pad: Vec<i64>,
    /// Of the result.
    sizes: Vec<i64>,
}

impl Builder {
    pub fn tosa_layout(&mut self) {
        let input = self.tosa_input(ANY, None);
        let lane = input.ty.lane;
        let mut shape = input.ty.shape.clone();
        let axis = self.rng.usize(..shape.len());
        let on_axis = format!("axis = {axis} : i32");
        match self.word("transpose reshape slice pad tile concat reverse") {
            "transpose" => {
                let order = self.permutation(shape.len());
                let shape: Shape = order.iter().map(|&axis| shape[axis]).collect();
                let perms = format!("perms = array<i32: {}>", list(order));
                self.tosa("transpose", &[&input], &perms, &tensor(lane, &shape))
            }
            "reshape" => {
                self.rng.shuffle(&mut shape);
                match &mut shape[..] {
                    [.., second_last, last] if self.chance(50) => {
                        *second_last *= *last;
                        shape.pop();
                    }
                    _ if input.ty.rank() < 4 => shape.insert(axis, 1),
                    _ => {}
                }
                self.tosa_with_shapes(
                    "reshape",
                    (&input, &[&shape], &[]),
                    "",
                    &tensor(lane, &shape),
                )
            }
            "slice" => {
                let [start, size, _] = self.slice(&shape, 1);
                self.tosa_with_shapes(
                    "slice",
                    (&input, &[&start, &size], &[]),
                    "",
                    &tensor(lane, &size),
                )
            }
            "pad" => {
                let padding: Vec<_> = (0..2 * shape.len())
                    .map(|_| self.pick(&[0, 0, 1, 2]))
                    .collect();
                for (extent, amounts) in shape.iter_mut().zip(padding.chunks(2)) {
                    *extent += amounts[0] + amounts[1];
                }
                let filler = self.pick(&[0, 0, 3]);
                let filler = self.tosa_scalar(lane, filler);
                self.tosa_with_shapes(
                    "pad",
                    (&input, &[&padding], &[&filler]),
                    "",
                    &tensor(lane, &shape),
                )
            }
            "tile" => {
                let multiples: Vec<_> = shape.iter().map(|_| self.pick(&[1, 1, 2, 3])).collect();
                for (extent, multiple) in shape.iter_mut().zip(&multiples) {
                    *extent *= multiple;
                }
                self.tosa_with_shapes(
                    "tile",
                    (&input, &[&multiples], &[]),
                    "",
                    &tensor(lane, &shape),
                )
            }
            "concat" => {
                shape[axis] = self.rng.i64(1..=3);
                let other = self.tosa_value(&tensor(lane, &shape));
                shape[axis] += input.ty.shape[axis];
                self.tosa("concat", &[&input, &other], &on_axis, &tensor(lane, &shape))
            }
            _ => self.tosa("reverse", &[&input], &on_axis, &input.ty),
        };
    }

    pub fn tosa_gather(&mut self) {
        let values = self.tosa_input(ANY, Some(3));
        let lane = values.ty.lane;
        let [batch, rows, width] = [0, 1, 2].map(|axis| values.ty.shape[axis]);
        let count = self.rng.i64(1..=rows);
        // Consecutive rows differ, as those of a scatter must.
        let mut row = self.rng.i64(0..rows);
        let indices = self.tosa_constant(&tensor(I32, &[batch, count]), |_| {
            row = (row + 1) % rows;
            row
        });
        let part = tensor(lane, &[batch, count, width]);
        if self.chance(50) {
            self.tosa("gather", &[&values, &indices], "", &part);
        } else {
            let input = self.tosa_value(&part);
            self.tosa("scatter", &[&values, &indices, &input], "", &values.ty);
        }
    }

    pub fn tosa_reduction(&mut self) {
        let (lanes, names) = self.pick(&[
            (ANY, "reduce_max reduce_min"),
            (&[F32, F16, I32], "reduce_sum"),
            (&[F32], "reduce_product reduce_sum"),
            (&[F32, F16, I8], "argmax"),
            (&[BOOL], "reduce_all reduce_any"),
        ]);
        let input = self.tosa_input(lanes, None);
        let name = self.word(names);
        let mut lane = input.ty.lane;
        let mut shape = input.ty.shape.clone();
        let axis = self.rng.usize(..shape.len());
        let mut attributes = format!("axis = {axis} : i32");
        if ["reduce_max", "reduce_min", "argmax"].contains(&name) {
            attributes = format!("{attributes}, {}", self.nan_mode());
        }
        shape[axis] = 1;
        if name == "argmax" {
            shape.remove(axis);
            lane = I32;
        }
        self.tosa(name, &[&input], &attributes, &tensor(lane, &shape));
    }

    pub fn tosa_matmul(&mut self) {
        let lhs = self.tosa_input(&[F32, F16, I8], Some(3));
        let lane = lhs.ty.lane;
        let [batch, rows, depth] = [0, 1, 2].map(|axis| lhs.ty.shape[axis]);
        let columns = self.rng.i64(1..=4);
        let rhs = self.tosa_value(&tensor(lane, &[batch, depth, columns]));
        let zeros = [self.zero_point(lane), self.zero_point(lane)];
        let result = tensor(accumulator(lane), &[batch, rows, columns]);
        self.tosa("matmul", &[&lhs, &rhs, &zeros[0], &zeros[1]], "", &result);
    }

    /// A window whose last place ends with the padded input, and whose padding is narrower than it.
    fn sliding(&mut self, extents: &[i64], most_dilation: i64) -> Sliding {
        let mut sliding = Sliding::default();
        for &extent in extents {
            loop {
                let kernel = self.rng.i64(1..=3);
                let stride = self.rng.i64(1..=2);
                let dilation = self.rng.i64(1..=most_dilation);
                let pad = [self.rng.i64(0..kernel), self.rng.i64(0..kernel)];
                let room = extent - 1 + pad[0] + pad[1] - (kernel - 1) * dilation;
                if room >= 0 && room % stride == 0 {
                    sliding.kernel.push(kernel);
                    sliding.stride.push(stride);
                    sliding.dilation.push(dilation);
                    sliding.pad.extend(pad);
                    sliding.sizes.push(room / stride + 1);
                    break;
                }
            }
        }
        sliding
    }

    pub fn tosa_pooling(&mut self) {
        let input = self.tosa_input(&[F32, F16, I8], Some(4));
        let lane = input.ty.lane;
        let shape = &input.ty.shape;
        let sliding = self.sliding(&shape[1..3], 1);
        let result = tensor(lane, &[&shape[..1], &sliding.sizes, &shape[3..]].concat());
        let window = list([
            array("kernel", &sliding.kernel),
            array("stride", &sliding.stride),
            array("pad", &sliding.pad),
        ]);
        if self.chance(50) {
            let attributes = format!("{window}, {}", self.nan_mode());
            self.tosa("max_pool2d", &[&input], &attributes, &result);
        } else {
            let zeros = [self.zero_point(lane), self.zero_point(lane)];
            let attributes = format!("{window}, acc_type = {}", accumulator(lane));
            self.tosa(
                "avg_pool2d",
                &[&input, &zeros[0], &zeros[1]],
                &attributes,
                &result,
            );
        }
    }

    pub fn tosa_convolution(&mut self) {
        let name = self.word("conv2d depthwise_conv2d transpose_conv2d conv3d");
        let rank = if name == "conv3d" { 5 } else { 4 };
        let input = self.tosa_input(&[F32, F16, I8], Some(rank));
        let extents = &input.ty.shape[1..rank - 1];
        let channels = input.ty.shape[rank - 1];
        let mut outputs = self.rng.i64(1..=3);
        let mut sliding = self.sliding(extents, 2);
        let mut weight = [&[outputs], &sliding.kernel[..], &[channels]].concat();
        let mut window = list([
            array("pad", &sliding.pad),
            array("dilation", &sliding.dilation),
        ]);
        if name == "depthwise_conv2d" {
            weight = [&sliding.kernel[..], &[channels, outputs]].concat();
            outputs *= channels;
        } else if name == "transpose_conv2d" {
            window = array("out_pad", &sliding.pad);
            for (axis, pad) in sliding.pad.chunks(2).enumerate() {
                let spread = (extents[axis] - 1) * sliding.stride[axis];
                sliding.sizes[axis] = spread + pad[0] + pad[1] + sliding.kernel[axis];
            }
        }
        let shape = [&input.ty.shape[..1], &sliding.sizes, &[outputs]].concat();
        let window = format!("{window}, {}", array("stride", &sliding.stride));
        self.filter(name, &input, &weight, &window, &shape);
    }

    /// A convolution of `input` whose weight and result have these shapes.
    fn filter(&mut self, name: &str, input: &Val, weight: &[i64], window: &str, result: &[i64]) {
        let lane = input.ty.lane;
        let output = if lane == I8 { I32 } else { lane };
        let weight = self.tosa_value(&tensor(lane, weight));
        let biases = self.pick(&[1, result[result.len() - 1]]);
        let bias = self.tosa_value(&tensor(output, &[biases]));
        let zeros = [self.zero_point(lane), self.zero_point(lane)];
        let attributes = format!("{window}, acc_type = {}", accumulator(lane));
        let operands = [input, &weight, &bias, &zeros[0], &zeros[1]];
        self.tosa(name, &operands, &attributes, &tensor(output, result));
    }

    pub fn tosa_resize(&mut self) {
        let input = self.tosa_input(&[F32, F16, I8], Some(4));
        let mut shape = input.ty.shape.clone();
        let [mut scale, mut offsets, mut borders] = [(); 3].map(|()| Vec::new());
        for extent in &mut shape[1..3] {
            loop {
                let numerator = self.rng.i64(1..=4);
                let denominator = self.rng.i64(1..=3);
                let [offset, border] = [(); 2].map(|()| self.rng.i64(-numerator..numerator));
                let room = (*extent - 1) * numerator - offset + border;
                if room >= 0 && room % denominator == 0 {
                    scale.extend([numerator, denominator]);
                    offsets.push(offset);
                    borders.push(border);
                    *extent = room / denominator + 1;
                    break;
                }
            }
        }
        let (mode, lane) = match (self.chance(50), input.ty.lane) {
            (true, I8) => ("mode = #tosa.resize_mode<BILINEAR>", I32),
            (true, lane) => ("mode = #tosa.resize_mode<BILINEAR>", lane),
            (false, lane) => ("mode = #tosa.resize_mode<NEAREST_NEIGHBOR>", lane),
        };
        let operands = (&input, &[&scale[..], &offsets, &borders][..], &[][..]);
        self.tosa_with_shapes("resize", operands, mode, &tensor(lane, &shape));
    }
}
