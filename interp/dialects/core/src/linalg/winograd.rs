//! The three transforms of a Winograd convolution, `Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A`. Each takes
//! tiles `X` to `M X Mᵀ`.
//!
//! Many triples of matrices give the same convolution, and the op documentation names none. These
//! are MLIR's.

use mliri_kit::shape::{Indices, element_type, for_each_index, position_in, show_shape, sizes_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Tensor;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format};
use mliri_semantics::{Env, Number};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transform {
    Filter,
    Input,
    Output,
}

/// Rows of numerators, and their one denominator.
type Matrix = (&'static [&'static [i8]], f32);

/// F(m, r), for `m` outputs of a filter of size `r`.
struct Algorithm {
    g: Matrix,
    b_transposed: Matrix,
    a_transposed: Matrix,
    /// What each multiplication by `a_transposed` is scaled by in the end.
    scale: f64,
}

/// In the order of the attribute `fmr`: F(2, 3), F(4, 3), F(2, 5).
#[rustfmt::skip]
static ALGORITHMS: [Algorithm; 3] = [
    Algorithm {
        g: (&[&[-2, 0, 0], &[1, -1, 1], &[1, 1, 1], &[0, 0, 2]], 2.0),
        b_transposed: (&[&[-1, 0, 1, 0], &[0, -1, 1, 0], &[0, 1, 1, 0], &[0, -1, 0, 1]], 1.0),
        a_transposed: (&[&[1, 1, 1, 0], &[0, -1, 1, 1]], 1.0),
        scale: 1.0,
    },
    Algorithm {
        g: (&[&[12, 0, 0], &[-4, 4, -4], &[-4, -4, -4], &[1, -2, 4], &[1, 2, 4], &[0, 0, 12]], 12.0),
        b_transposed: (&[
            &[4, 0, -5, 0, 1, 0], &[0, 4, -4, -1, 1, 0], &[0, -4, -4, 1, 1, 0],
            &[0, 4, -2, -4, 2, 0], &[0, -4, -2, 4, 2, 0], &[0, 4, 0, -5, 0, 1],
        ], 16.0),
        a_transposed: (&[&[1, 2, 2, 1, 1, 0], &[0, -2, 2, -2, 2, 0], &[0, 2, 2, 4, 4, 0], &[0, -2, 2, -8, 8, 4]], 8.0),
        scale: 32.0,
    },
    Algorithm {
        g: (&[
            &[60, 0, 0, 0, 0], &[10, -10, 10, -10, 10], &[-10, -10, -10, -10, -10],
            &[-16, 8, -4, 2, -1], &[1, 2, 4, 8, 16], &[0, 0, 0, 0, 60],
        ], 60.0),
        b_transposed: (&[
            &[2, 3, -4, -3, 2, 0], &[0, 2, 1, -5, 2, 0], &[0, -2, -5, -1, 2, 0],
            &[0, 4, -2, -4, 2, 0], &[0, -2, -4, 2, 4, 0], &[0, 2, 3, -4, -3, 2],
        ], 16.0),
        a_transposed: (&[&[1, 2, 2, 4, 2, 0], &[0, -2, 2, -2, 4, 1]], 2.0),
        scale: 16.0,
    },
];

/// Rows of floats.
type Tile = Vec<Vec<Number>>;

/// The indices of one element of a tile, in the op's input and in its output.
struct Location {
    input: Indices,
    output: Indices,
}

/// How the shapes of one execution divide into tiles.
struct Tiles {
    /// How many there are by row, by column, by batch or filter, and by channel.
    counts: [i64; 4],
    /// The height and width of a transformed tile. A side of size 1 is not transformed.
    sides: [i64; 2],
}

pub(super) struct Winograd {
    transform: Transform,
    algorithm: &'static Algorithm,
    input: Operand,
    output: Operand,
    format: Format,
    /// The `M` of this transform.
    matrix: Tile,
}

impl Winograd {
    pub fn prepare(op: OpView<'_>, transform: Transform) -> Result<Self> {
        let [input, output] = op.all_named(["input", "init"])?;
        let element = element_type(op.type_of(input))?;
        let format = element
            .float_format()
            .ok_or_else(|| Stop::unsupported(format!("a Winograd transform of {element}")))?;
        let fmr = op.required("fmr")?.as_u64();
        let algorithm = fmr
            .and_then(|fmr| ALGORITHMS.get(fmr as usize))
            .ok_or_else(|| Stop::invalid("the Winograd algorithm is not known"))?;
        let (numerators, denominator) = match transform {
            Transform::Filter => algorithm.g,
            Transform::Input => algorithm.b_transposed,
            Transform::Output => algorithm.a_transposed,
        };
        let entry =
            |&numerator: &i8| float::from_f64(format, (f32::from(numerator) / denominator).into());
        let matrix = numerators.iter().map(|row| row.iter().map(entry).collect());
        Ok(Self {
            transform,
            algorithm,
            input,
            output,
            format,
            matrix: matrix.collect(),
        })
    }

    /// The output transform adds to what its output held.
    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let input = cx.read(self.input)?;
        let input = input.tensor()?;
        let mut result = cx.consume(self.output)?;
        let output = result.tensor_mut()?;
        let tiles = self.tiles(&sizes_of(input.shape()), &sizes_of(output.shape()))?;

        let matrices = tiles.sides.map(|side| (side != 1).then_some(&self.matrix));
        let size = matrices.map(|matrix| matrix.map_or(1, |matrix| matrix[0].len() as i64));
        let scale = matrices.iter().flatten().map(|_| self.algorithm.scale);
        let scale = float::from_f64(self.format, scale.product());
        let env = &mut cx.env;
        for_each_index(&tiles.counts, |at| {
            let mut tile = self.read_tile(input, at, size)?;
            for matrix in matrices {
                tile = self.multiply_and_transpose(matrix, &tile, env);
            }
            for (y, row) in (0..).zip(tile) {
                for (x, mut number) in (0..).zip(row) {
                    let position = position_in(output.shape(), &self.locate(at, y, x).output)?;
                    if self.transform == Transform::Output {
                        let scaled = self.compute(BinaryOp::Mul, &scale, &number, env);
                        let old = output.get(position);
                        number = self.compute(BinaryOp::Add, &scaled, old.number()?, env);
                    }
                    output.set(position, number.into())?;
                }
            }
            Ok(())
        })?;
        Flow::result(result)
    }

    /// How far apart two tiles start in the image: the `m` of F(m, r).
    fn step(&self) -> i64 {
        self.algorithm.a_transposed.0.len() as i64
    }

    /// Undefined behaviour unless the tiles cover the image exactly.
    fn tiles(&self, from: &[i64], to: &[i64]) -> Result<Tiles> {
        let (image, transformed) = match self.transform {
            Transform::Filter | Transform::Input => (from, to),
            Transform::Output => (to, from),
        };
        let sides = [transformed[0], transformed[1]];
        let counts = match self.transform {
            Transform::Filter => [1, 1, transformed[3], transformed[2]],
            Transform::Input | Transform::Output => [2, 3, 4, 5].map(|axis| transformed[axis]),
        };
        let side_in_image = match self.transform {
            Transform::Filter | Transform::Input => self.matrix[0].len() as i64,
            Transform::Output => self.step(),
        };
        let covered = |axis: usize| {
            if sides[axis] == 1 {
                return 1;
            }
            let last_start = (counts[axis] - 1).saturating_mul(self.step());
            last_start.saturating_add(side_in_image)
        };
        let full_side = self.algorithm.g.0.len() as i64;
        let are_sides_valid = sides.iter().all(|&side| side == 1 || side == full_side);
        if !are_sides_valid || image != [counts[2], covered(0), covered(1), counts[3]] {
            let from = show_shape(from);
            let to = show_shape(to);
            let message = format!("the shape {from} does not transform into the shape {to}");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        Ok(Tiles { counts, sides })
    }

    /// Where the element `[y, x]` of a tile lies. `tile` has an index for each of
    /// [`Tiles::counts`].
    fn locate(&self, tile: &[i64], y: i64, x: i64) -> Location {
        let [row, column, batch, channel] = [0, 1, 2, 3].map(|axis| tile[axis]);
        let step = self.step();
        let image = Indices::from([batch, row * step + y, column * step + x, channel]);
        let tiled = Indices::from(&[y, x, row, column, batch, channel][..]);
        let (input, output) = match self.transform {
            Transform::Filter => (image, Indices::from([y, x, channel, batch])),
            Transform::Input => (image, tiled),
            Transform::Output => (tiled, image),
        };
        Location { input, output }
    }

    fn read_tile(&self, input: &Tensor, tile: &[i64], [height, width]: [i64; 2]) -> Result<Tile> {
        let element = |y, x| {
            let position = position_in(input.shape(), &self.locate(tile, y, x).input)?;
            input.get(position).number().cloned()
        };
        let row = |y| (0..width).map(|x| element(y, x)).collect();
        (0..height).map(row).collect()
    }

    /// `matrix × tile`, transposed. With no matrix, only the transposition.
    fn multiply_and_transpose(&self, matrix: Option<&Tile>, tile: &Tile, env: &mut Env) -> Tile {
        let mut transposed = Tile::new();
        for x in 0..tile[0].len() {
            let column: Vec<_> = tile.iter().map(|row| row[x].clone()).collect();
            transposed.push(match matrix {
                Some(rows) => rows.iter().map(|row| self.dot(row, &column, env)).collect(),
                None => column,
            });
        }
        transposed
    }

    fn dot(&self, factors: &[Number], terms: &[Number], env: &mut Env) -> Number {
        let mut sum = float::from_f64(self.format, 0.0);
        for (factor, term) in factors.iter().zip(terms) {
            let product = self.compute(BinaryOp::Mul, factor, term, env);
            sum = self.compute(BinaryOp::Add, &sum, &product, env);
        }
        sum
    }

    fn compute(&self, op: BinaryOp, lhs: &Number, rhs: &Number, env: &mut Env) -> Number {
        float::binary(op, self.format, FastMath::NONE, lhs, rhs, env)
    }
}
