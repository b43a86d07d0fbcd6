//! The three transforms of a Winograd convolution, `Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A`. Each takes
//! tiles `X` to `M X Mᵀ`.
//!
//! Many triples of matrices give the same convolution, and the op documentation names none. These
//! are MLIR's.

use mliri_kit::shape::{Indices, element_type, for_each_index, position_in, show_shape, sizes_of};
use mliri_machine::stop::{Result, Stop, Ub};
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
const ALGORITHMS: [Algorithm; 3] = [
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

type Tile = Vec<Vec<Number>>;

/// `matrix × tile`, transposed. With no matrix, only the transposition.
fn half_transform(matrix: Option<&Tile>, tile: &Tile, format: Format, env: &mut Env) -> Tile {
    let zero = float::from_f64(format, 0.0);
    let mut column = |at: usize| {
        let terms = tile.iter().map(|row| &row[at]);
        let Some(matrix) = matrix else {
            return terms.cloned().collect();
        };
        let sum = |factors: &Vec<Number>| {
            factors
                .iter()
                .zip(terms.clone())
                .fold(zero.clone(), |sum, (factor, term)| {
                    let product =
                        float::binary(BinaryOp::Mul, format, FastMath::NONE, factor, term, env);
                    float::binary(BinaryOp::Add, format, FastMath::NONE, &sum, &product, env)
                })
        };
        matrix.iter().map(sum).collect()
    };
    (0..tile[0].len()).map(&mut column).collect()
}

impl Transform {
    /// For the input and the output, where the element `[y, x]` of a tile lies. `tile` is its row,
    /// its column, its batch or filter, and its channel; tiles of the image start `step` apart.
    fn indices(self, tile: &[i64], step: i64, [y, x]: [i64; 2]) -> [Indices; 2] {
        let row = tile[0];
        let column = tile[1];
        let batch = tile[2];
        let channel = tile[3];
        let image = Indices::from([batch, row * step + y, column * step + x, channel]);
        let tiled = Indices::from(&[y, x, row, column, batch, channel][..]);
        match self {
            Self::Filter => [image, Indices::from([y, x, channel, batch])],
            Self::Input => [image, tiled],
            Self::Output => [tiled, image],
        }
    }
}

/// A side of size 1 is not transformed. The output transform adds to what its output held.
pub(super) fn run(cx: &mut OpContext<'_>, transform: Transform) -> Step {
    let element = element_type(cx.operand_type(0))?;
    let format = element
        .float_format()
        .ok_or_else(|| Stop::unsupported(format!("a Winograd transform of {element}")))?;
    let algorithm = cx
        .attr("fmr")?
        .as_u64()
        .and_then(|fmr| ALGORITHMS.get(fmr as usize));
    let algorithm =
        algorithm.ok_or_else(|| Stop::invalid("the Winograd algorithm is not known"))?;
    let input = cx.operand(0)?;
    let mut result = cx.take(1)?;
    let input = input.tensor()?;
    let output = result.tensor_mut()?;
    let from = sizes_of(input.shape());
    let to = sizes_of(output.shape());
    let ((rows, denominator), tiles, sides, image) = match transform {
        Transform::Filter => (algorithm.g, [1, 1, to[3], to[2]], [to[0], to[1]], &from),
        Transform::Input => (
            algorithm.b_transposed,
            [to[2], to[3], to[4], to[5]],
            [to[0], to[1]],
            &from,
        ),
        Transform::Output => (
            algorithm.a_transposed,
            [from[2], from[3], from[4], from[5]],
            [from[0], from[1]],
            &to,
        ),
    };
    let step = algorithm.a_transposed.0.len() as i64;
    let side = algorithm.g.0.len() as i64;
    let window = if transform == Transform::Output {
        step
    } else {
        rows[0].len() as i64
    };
    let covered = [0, 1].map(|axis| {
        if sides[axis] == 1 {
            1
        } else {
            (tiles[axis] - 1)
                .saturating_mul(step)
                .saturating_add(window)
        }
    });
    if sides.iter().any(|&extent| extent != 1 && extent != side)
        || image[..] != [tiles[2], covered[0], covered[1], tiles[3]]
    {
        let from = show_shape(&from);
        let to = show_shape(&to);
        return Err(Stop::ub(
            Ub::Precondition,
            format!("the shape {from} does not transform into the shape {to}"),
        ));
    }

    let entry =
        |&numerator: &i8| float::from_f64(format, (f32::from(numerator) / denominator).into());
    let matrix: Tile = rows
        .iter()
        .map(|row| row.iter().map(entry).collect())
        .collect();
    let matrices = sides.map(|side| (side != 1).then_some(&matrix));
    let [height, width] = matrices.map(|matrix| matrix.map_or(1, |matrix| matrix[0].len() as i64));
    let scale = float::from_f64(
        format,
        matrices.iter().flatten().map(|_| algorithm.scale).product(),
    );
    let env = &mut cx.env;
    for_each_index(&tiles, |at| {
        let read = |y, x| {
            input
                .get(position_in(
                    input.shape(),
                    &transform.indices(at, step, [y, x])[0],
                )?)
                .number()
                .cloned()
        };
        let tile = (0..height)
            .map(|y| (0..width).map(|x| read(y, x)).collect())
            .collect::<Result<Tile>>()?;
        let tile = matrices.iter().fold(tile, |tile, &matrix| {
            half_transform(matrix, &tile, format, env)
        });
        for (y, x, mut number) in (0..)
            .zip(tile)
            .flat_map(|(y, row)| (0..).zip(row).map(move |(x, number)| (y, x, number)))
        {
            let position = position_in(output.shape(), &transform.indices(at, step, [y, x])[1])?;
            if transform == Transform::Output {
                let scaled =
                    float::binary(BinaryOp::Mul, format, FastMath::NONE, &scale, &number, env);
                number = float::binary(
                    BinaryOp::Add,
                    format,
                    FastMath::NONE,
                    &scaled,
                    output.get(position).number()?,
                    env,
                );
            }
            output.set(position, number.into())?;
        }
        Ok(())
    })?;
    Flow::result(result)
}
