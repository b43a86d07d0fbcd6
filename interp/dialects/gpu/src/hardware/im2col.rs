//! Tensor copies in im2col mode (PTX ISA, "im2col mode"). The tensor is a batch of images, whose
//! innermost dimension has the channels. A copy takes some channels of a run of pixels, which goes
//! through a bounding box row by row, and then on into the next image.

use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;

use super::broken;
use super::tensor_map::{Layout, MAX_RANK, MAX_WINDOW, TensorMap};

const MAX_SPATIAL_RANK: usize = MAX_RANK - 2;
const MAX_PIXELS: u64 = 1024;

/// For each spatial dimension, innermost first, how far the box lies from the first and from the
/// last pixel of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BoundingBox {
    lower: [i16; MAX_SPATIAL_RANK],
    upper: [i16; MAX_SPATIAL_RANK],
}

/// The bits that a corner or an offset has along each spatial dimension.
fn field_width(map: &TensorMap) -> usize {
    16 / (map.rank - 2)
}

impl BoundingBox {
    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        let (pairs, _) = bytes.as_chunks();
        let corner =
            |first: usize| std::array::from_fn(|axis| i16::from_le_bytes(pairs[first + axis]));
        Self {
            lower: corner(0),
            upper: corner(MAX_SPATIAL_RANK),
        }
    }

    pub(super) fn write_to(self, bytes: &mut [u8]) {
        let (pairs, _) = bytes.as_chunks_mut();
        for (pair, distance) in pairs
            .iter_mut()
            .zip(self.lower.into_iter().chain(self.upper))
        {
            *pair = distance.to_le_bytes();
        }
    }

    /// The first and the last coordinate in the box along a spatial dimension of the tensor.
    fn bounds(self, map: &TensorMap, axis: usize) -> (i64, i64) {
        let first = i64::from(self.lower[axis - 1]);
        let last = map.sizes[axis] as i64 - 1 + i64::from(self.upper[axis - 1]);
        (first, last)
    }

    /// The rules of `cuTensorMapEncodeIm2col`.
    pub(super) fn check(self, map: &TensorMap) -> Result<()> {
        let [channels, pixels, ..] = map.window;
        if map.rank < 3
            || !(1..=MAX_WINDOW).contains(&channels)
            || !(1..=MAX_PIXELS).contains(&pixels)
        {
            return Err(broken(
                "a tensor map for im2col needs a rank from 3 to 5, 1 to 256 channels and 1 to 1024 \
                 pixels",
            ));
        }
        let limit = 1_i32 << (field_width(map) - 1);
        let mut corners = self.lower.into_iter().chain(self.upper);
        let corners_fit = corners.all(|distance| (-limit..limit).contains(&distance.into()));
        let mut bounds = (1..map.rank - 1).map(|axis| self.bounds(map, axis));
        if corners_fit && bounds.all(|(first, last)| first <= last) {
            return Ok(());
        }
        Err(broken(format!(
            "a tensor map for im2col needs a bounding box that is not empty, with corners from \
             -{limit} to below {limit}"
        )))
    }
}

/// Makes a tiled map one for im2col. The arguments are the host's, and run outermost first.
pub(super) fn map(
    mut map: TensorMap,
    window: &[i64],
    [lower, upper]: [&[i64]; 2],
    steps: &[i64],
) -> Result<TensorMap> {
    let is_spatial = |list: &[i64]| list.len() + 2 == map.rank && list.len() <= MAX_SPATIAL_RANK;
    let (&[pixels, channels], true) = (window, [lower, upper, steps].into_iter().all(is_spatial))
    else {
        return Err(broken(
            "a tensor map for im2col needs a box of pixels by channels, and corners and steps for \
             each of 1 to 3 spatial dimensions",
        ));
    };
    let narrow = |distance: i64| {
        i16::try_from(distance).map_err(|_| broken("a corner of a bounding box has over 16 bits"))
    };
    let mut bounding_box = BoundingBox::default();
    for (inner, outer) in (0..steps.len()).rev().enumerate() {
        bounding_box.lower[inner] = narrow(lower[outer])?;
        bounding_box.upper[inner] = narrow(upper[outer])?;
        map.steps[inner + 1] = steps[outer] as u64;
    }
    map.window[0] = channels as u64;
    map.window[1] = pixels as u64;
    map.layout = Layout::Im2col(bounding_box);
    Ok(map)
}

/// The address of the first channel of each pixel that a copy takes, or `None` for one that lies
/// outside the tensor. `start` has a coordinate for each dimension, and `offsets` has one for each
/// spatial dimension, which is added to every pixel. Both run innermost first.
pub(crate) fn pixels(
    map: &TensorMap,
    start: &[i64],
    offsets: &[i64],
) -> Result<Vec<Option<Pointer>>> {
    map.check()?;
    let Layout::Im2col(bounding_box) = map.layout else {
        return Err(broken("a copy in im2col mode needs a tensor map for that"));
    };
    let image_axis = map.rank - 1;
    if start.len() != map.rank || offsets.len() != map.rank - 2 {
        return Err(broken(format!(
            "a copy gives {} coordinates and {} offsets to a tensor map of rank {}",
            start.len(),
            offsets.len(),
            map.rank
        )));
    }
    for axis in 1..image_axis {
        let (first, last) = bounding_box.bounds(map, axis);
        if !(first..=last).contains(&start[axis]) {
            return Err(broken(format!(
                "a copy in im2col mode starts at {}, outside its bounding box from {first} to {last}",
                start[axis]
            )));
        }
        let offset = offsets[axis - 1];
        if !(0..1 << field_width(map)).contains(&offset) {
            return Err(broken(format!(
                "the im2col offset {offset} is out of range"
            )));
        }
    }
    let mut position = start.to_vec();
    let mut pixels = Vec::new();
    for _ in 0..map.window[1] {
        pixels.push(address(map, &position, offsets));
        advance(map, bounding_box, &mut position);
    }
    Ok(pixels)
}

fn address(map: &TensorMap, position: &[i64], offsets: &[i64]) -> Option<Pointer> {
    let mut pixel = map.base;
    for (axis, unmoved) in position.iter().enumerate().skip(1) {
        let coordinate = unmoved + offsets.get(axis - 1).unwrap_or(&0);
        if !(0..map.sizes[axis] as i64).contains(&coordinate) {
            return None;
        }
        pixel = pixel.offset(coordinate.wrapping_mul(map.strides[axis] as i64));
    }
    Some(pixel)
}

/// Moves on to the next pixel in the box, or after its last to the first of the next image.
fn advance(map: &TensorMap, bounding_box: BoundingBox, position: &mut [i64]) {
    let image_axis = map.rank - 1;
    for (axis, coordinate) in position.iter_mut().enumerate().take(image_axis).skip(1) {
        let (first, last) = bounding_box.bounds(map, axis);
        *coordinate += map.steps[axis] as i64;
        if *coordinate <= last {
            return;
        }
        *coordinate = first;
    }
    position[image_axis] += 1;
}
