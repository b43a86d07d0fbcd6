//! The functions of complex numbers that follow from the elementary ones. The inverse functions
//! are as in Kahan's "Branch Cuts for Complex Elementary Functions", so that the sign of a zero
//! chooses the side of a cut.

use super::{Complex, Elementary, HALF, ONE, Real, TWO, Z, ZERO, approximate};
use crate::Env;
use crate::float::{FastMath, Format, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Derived {
    Exp2,
    Log2,
    /// The principal cube root.
    Cbrt,
    /// `1 / (1 + exp(-z))`.
    Logistic,
    Sinh,
    Cosh,
    Asin,
    Acos,
    Atan,
    Asinh,
    Acosh,
    Atanh,
}

/// `function a`.
pub fn derived(function: Derived, format: Format, a: &Complex, env: &mut Env) -> Complex {
    let rule = |functions: Elementary, z: Z| match function {
        Derived::Exp2 => {
            let log_two = functions.of(UnaryOp::Log, TWO)?;
            functions.exp(Z::new(z.re * log_two, z.im * log_two))
        }
        Derived::Log2 => {
            let log_two = functions.of(UnaryOp::Log, TWO)?;
            let log = functions.log(z)?;
            Some(Z::new(log.re / log_two, log.im / log_two))
        }
        Derived::Cbrt => functions.pow(z, Z::new(ONE / (ONE + TWO), ZERO)),
        Derived::Logistic => Some(Z::ONE / functions.exp(z.negated())?.plus_one()),
        Derived::Sinh => Some(functions.sin(z.times_i())?.over_i()),
        Derived::Cosh => functions.cos(z.times_i()),
        Derived::Asin => functions.asin(z),
        Derived::Acos => functions.acos(z),
        Derived::Atan => Some(functions.atanh(z.times_i())?.over_i()),
        Derived::Asinh => Some(functions.asin(z.times_i())?.over_i()),
        Derived::Acosh => functions.acosh(z),
        Derived::Atanh => functions.atanh(z),
    };
    let parts = [&a.re, &a.im];
    approximate(format, FastMath::NONE, parts, env, |functions, [x, y]| {
        rule(functions, Z::new(x, y))
    })
}

impl Z {
    fn negated(self) -> Self {
        Self::new(-self.re, -self.im)
    }

    /// The imaginary part keeps its sign, even if it is zero.
    fn plus_one(self) -> Self {
        Self::new(self.re + ONE, self.im)
    }
}

impl Elementary {
    fn asin(self, z: Z) -> Option<Z> {
        let below = z.negated().plus_one().sqrt();
        let above = z.plus_one().sqrt();
        let re = self.angle(Z::new(below.re * above.re - below.im * above.im, z.re))?;
        let im = self.of(UnaryOp::Asinh, below.re * above.im - below.im * above.re)?;
        Some(Z::new(re, im))
    }

    fn acos(self, z: Z) -> Option<Z> {
        let below = z.negated().plus_one().sqrt();
        let above = z.plus_one().sqrt();
        let re = TWO * self.angle(Z::new(above.re, below.re))?;
        let im = self.of(UnaryOp::Asinh, above.re * below.im - above.im * below.re)?;
        Some(Z::new(re, im))
    }

    fn acosh(self, z: Z) -> Option<Z> {
        let below = Z::new(z.re - ONE, z.im).sqrt();
        let above = z.plus_one().sqrt();
        let re = self.of(UnaryOp::Asinh, below.re * above.re + below.im * above.im)?;
        let im = TWO * self.angle(Z::new(above.re, below.im))?;
        Some(Z::new(re, im))
    }

    /// `(log(1 + z) - log(1 - z)) / 2`. The real parts of those would cancel far from 0, so their
    /// difference is taken as one logarithm.
    fn atanh(self, z: Z) -> Option<Z> {
        let x = Real(z.re.0.abs());
        let distance_squared = (ONE - x) * (ONE - x) + z.im * z.im;
        let log_ratio = self.of(UnaryOp::Log1p, TWO * TWO * x / distance_squared)?;
        let re = (log_ratio * HALF * HALF).with_sign_of(z.re);
        let im = self.angle(z.plus_one())? - self.angle(z.negated().plus_one())?;
        Some(Z::new(re, im * HALF))
    }
}
