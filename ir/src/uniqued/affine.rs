//! Affine expressions, maps and sets.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AffineOperator {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

/// As in MLIR, `a - b` is `a + b * -1`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AffineExpr {
    Constant(i64),
    Dim(u32),
    Symbol(u32),
    Binary(AffineOperator, Box<AffineExpr>, Box<AffineExpr>),
}

impl AffineExpr {
    /// The position of the dimension, if the expression is just one.
    pub fn as_dim(&self) -> Option<usize> {
        match self {
            Self::Dim(position) => Some(*position as usize),
            _ => None,
        }
    }

    pub(crate) fn depth(&self) -> u32 {
        if let Self::Binary(_, left, right) = self {
            left.depth().max(right.depth()) + 1
        } else {
            0
        }
    }

    /// Drops `exprs` with no recursion.
    pub(crate) fn dismantle(mut exprs: Vec<Self>) {
        while let Some(expr) = exprs.pop() {
            if let Self::Binary(_, left, right) = expr {
                exprs.extend([*left, *right]);
            }
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AffineMap {
    pub dims: u32,
    pub symbols: u32,
    pub results: Vec<AffineExpr>,
}

impl AffineMap {
    /// Whether its results are its dimensions, in order.
    pub fn is_identity(&self) -> bool {
        self.results
            .iter()
            .cloned()
            .eq((0..self.dims).map(AffineExpr::Dim))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct IntegerSet {
    pub dims: u32,
    pub symbols: u32,
    /// Each is zero at every point of the set.
    pub equalities: Vec<AffineExpr>,
    /// Each is at least zero at every point of the set.
    pub inequalities: Vec<AffineExpr>,
}
