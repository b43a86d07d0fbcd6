//! The types and values of a program under construction.

use std::fmt;

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Int(u32),
    Index,
    /// Its name and width.
    Float(&'static str, u32),
}

pub(super) const BOOL: Lane = Lane::Int(1);
pub(super) const F32: Lane = Lane::Float("f32", 32);
pub(super) const F64: Lane = Lane::Float("f64", 64);

impl Lane {
    pub fn width(self) -> u32 {
        match self {
            Self::Int(width) | Self::Float(_, width) => width,
            Self::Index => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(..))
    }

    pub fn scalar(self) -> Ty {
        self.shaped(Kind::Scalar, &[])
    }

    pub fn shaped(self, kind: Kind, shape: &[i64]) -> Ty {
        Ty {
            kind,
            lane: self,
            shape: shape.into(),
            layout: None,
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(width) => write!(f, "i{width}"),
            Self::Index => f.write_str("index"),
            Self::Float(name, _) => f.write_str(name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar,
    Vector,
    Tensor,
    MemRef,
    /// One `!tt.ptr`.
    TritonPointer,
}

pub(super) type Shape = SmallVec<[i64; 4]>;

/// An extent, a stride or an offset that the type does not give.
pub(super) const DYNAMIC: i64 = i64::MIN;

fn spelled(extent: i64) -> String {
    if extent == DYNAMIC {
        "?".into()
    } else {
        extent.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Ty {
    pub kind: Kind,
    pub lane: Lane,
    pub shape: Shape,
    /// The strides and offset of a view.
    pub layout: Option<(Shape, i64)>,
}

impl Ty {
    pub fn with_lane(&self, lane: Lane) -> Self {
        lane.shaped(self.kind, &self.shape)
    }

    pub fn with_shape(&self, shape: &[i64]) -> Self {
        self.lane.shaped(self.kind, shape)
    }

    pub fn with_first_extent(&self, extent: i64) -> Self {
        self.with_shape(&[&[extent], &self.shape[1..]].concat())
    }

    pub fn is_dynamic(&self) -> bool {
        self.shape.contains(&DYNAMIC)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    pub fn strides_and_offset(&self) -> (Shape, i64) {
        let row_major = || {
            (1..=self.rank())
                .map(|inner| self.shape[inner..].iter().product())
                .collect()
        };
        self.layout.clone().unwrap_or_else(|| (row_major(), 0))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.kind {
            Kind::Scalar => return self.lane.fmt(f),
            Kind::TritonPointer => return write!(f, "!tt.ptr<{}>", self.lane),
            Kind::Vector => "vector",
            Kind::Tensor => "tensor",
            Kind::MemRef => "memref",
        };
        write!(f, "{name}<")?;
        self.shape
            .iter()
            .try_for_each(|&extent| write!(f, "{}x", spelled(extent)))?;
        match &self.layout {
            Some((strides, offset)) => write!(
                f,
                "{}, strided<[{}], offset: {}>>",
                self.lane,
                list(strides.iter().copied().map(spelled)),
                spelled(*offset)
            ),
            None => write!(f, "{}>", self.lane),
        }
    }
}

/// An SSA value, which displays as its name.
#[derive(Clone, Debug)]
pub(super) struct Val {
    pub id: u32,
    pub ty: Ty,
}

impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.id)
    }
}

pub(super) fn list(items: impl IntoIterator<Item: fmt::Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn types(values: &[Val]) -> String {
    list(values.iter().map(|value| &value.ty))
}

/// `%a, %b : i8, i16`, or nothing.
pub(super) fn typed(values: &[Val]) -> String {
    if values.is_empty() {
        String::new()
    } else {
        format!("{} : {}", list(values), types(values))
    }
}

/// `affine_map<(d0, d1) -> (d1)>`.
pub(super) fn projection(rank: usize, kept: &[usize]) -> String {
    let name = |dimension: usize| format!("d{dimension}");
    format!(
        "affine_map<({}) -> ({})>",
        list((0..rank).map(name)),
        list(kept.iter().copied().map(name))
    )
}
