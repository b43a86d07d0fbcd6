//! The geometry of padding, pooling and convolution, which gives both the shape of a result and
//! its elements.

/// How one dimension is padded. A negative `low` or `high` removes elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Padding {
    pub low: i64,
    pub high: i64,
    /// How many elements go between two neighbours. It is not negative.
    pub interior: i64,
}

impl Padding {
    /// The size of a dimension after padding. It saturates.
    pub fn padded(self, size: i64) -> i64 {
        let gaps = i128::from((size - 1).max(0)) * i128::from(self.interior);
        let padded = i128::from(size) + gaps + i128::from(self.low) + i128::from(self.high);
        padded.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

/// How a window moves along one dimension. The stride and the dilation are positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many elements it takes.
    pub size: i64,
    /// How far it moves from one result to the next.
    pub stride: i64,
    /// How far apart its elements lie.
    pub dilation: i64,
    /// What is done to the tensor first.
    pub padding: Padding,
}

impl Window {
    /// It takes each element alone.
    pub const POINT: Self = Self {
        size: 1,
        stride: 1,
        dilation: 1,
        padding: Padding {
            low: 0,
            high: 0,
            interior: 0,
        },
    };

    /// In how many places it fits a dimension of this size, once that is padded.
    pub fn count(self, size: i64) -> i64 {
        let travel = self.travel(size);
        travel.map_or(0, |travel| (travel / self.stride).saturating_add(1))
    }

    /// How far it can move along a dimension of this size, if it fits there.
    pub fn travel(self, size: i64) -> Option<i64> {
        let padded = self.padding.padded(size);
        let span = (self.size - 1).saturating_mul(self.dilation);
        let span = span.saturating_add(1).max(0);
        (padded > 0 && span <= padded).then(|| padded - span)
    }
}

/// Which dimension of a convolution's input, kernel or output has which role.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The dimension that the sum does not run along: the batch of the input and the output, and
    /// the output feature of the kernel.
    pub batch: usize,
    /// The feature, which for the kernel is the input's.
    pub feature: usize,
    pub spatial: Vec<usize>,
}
