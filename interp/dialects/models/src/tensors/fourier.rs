//! The discrete Fourier transform, in `f64`.

use std::f64::consts::TAU;

use mliri_machine::meter;
use mliri_machine::stop::Result;

/// A real and an imaginary part.
pub type Pair = [f64; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    /// It does not divide by the length.
    Inverse,
}

/// Transforms each line along `axis` of a row-major tensor.
pub fn transform(
    lanes: &mut [Pair],
    shape: &[usize],
    axis: usize,
    direction: Direction,
) -> Result<()> {
    if lanes.is_empty() {
        return Ok(());
    }
    let length = shape[axis];
    let stride: usize = shape[axis + 1..].iter().product();
    let roots: Vec<_> = (0..length)
        .map(|step| root(step, length, direction))
        .collect();
    for block in lanes.chunks_mut(length * stride) {
        for first in 0..stride {
            let line: Vec<_> = block[first..].iter().step_by(stride).copied().collect();
            let places = block[first..].iter_mut().step_by(stride);
            for (place, value) in places.zip(transform_line(&line, &roots)?) {
                *place = value;
            }
        }
    }
    Ok(())
}

/// The point `step / length` of a turn around the unit circle. It is exact at the quarters.
fn root(step: usize, length: usize, direction: Direction) -> Pair {
    let (sin, cos) = if (4 * step).is_multiple_of(length) {
        [(0.0, 1.0), (1.0, 0.0), (0.0, -1.0), (-1.0, 0.0)][4 * step / length]
    } else {
        libm::sincos(TAU * step as f64 / length as f64)
    };
    match direction {
        Direction::Forward => [cos, -sin],
        Direction::Inverse => [cos, sin],
    }
}

/// Cooley and Tukey's method: it deals the line out to as many parts as the least factor of its
/// length, and joins their transforms. The length divides that of `roots`.
fn transform_line(line: &[Pair], roots: &[Pair]) -> Result<Vec<Pair>> {
    let length = line.len();
    let Some(radix) = (2..=length).find(|&factor| length.is_multiple_of(factor)) else {
        return Ok(line.to_vec());
    };
    meter::spend(length.saturating_mul(radix))?;
    let mut sums = vec![[0.0; 2]; length];
    for first in 0..radix {
        meter::check_at(first)?;
        let part: Vec<_> = line[first..].iter().step_by(radix).copied().collect();
        let part = transform_line(&part, roots)?;
        for (frequency, sum) in sums.iter_mut().enumerate() {
            let [re, im] = part[frequency % part.len()];
            let [cos, sin] = roots[first * frequency % length * (roots.len() / length)];
            sum[0] += re * cos - im * sin;
            sum[1] += re * sin + im * cos;
        }
    }
    Ok(sums)
}
