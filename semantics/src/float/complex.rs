//! The operations of MLIR's complex dialect.
//!
//! Sums work part by part, and a product is the schoolbook formula. The other operations are
//! approximate: they are worked out with more precision than the format has and no limit on the
//! exponent, then rounded once.

mod derived;

use std::ops::{Add, Div, Mul, Neg, Sub};

pub use self::derived::{Derived, derived};
use super::encoding::Value;
use super::operation::{Accuracy, Operation, read_operands};
use super::{FastMath, Format, Predicate, Rounding, elementary, exact};
use crate::{Choice, Env, Number, float, select};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Complex {
    pub re: Number,
    pub im: Number,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Atan2,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum UnaryOp {
    Neg,
    Conj,
    Sign,
    Sqrt,
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Tanh,
}

/// `a op b`.
pub fn binary(
    op: BinaryOp,
    format: Format,
    fastmath: FastMath,
    a: &Complex,
    b: &Complex,
    env: &mut Env,
) -> Complex {
    let mut partwise = |op| Complex {
        re: float::binary(op, format, fastmath, &a.re, &b.re, env),
        im: float::binary(op, format, fastmath, &a.im, &b.im, env),
    };
    let rule: fn(Elementary, Z, Z) -> Option<Z> = match op {
        BinaryOp::Add => return partwise(float::BinaryOp::Add),
        BinaryOp::Sub => return partwise(float::BinaryOp::Sub),
        BinaryOp::Mul => return product(format, fastmath, a, b, env),
        BinaryOp::Div => |_, a, b| Some(a / b),
        BinaryOp::Pow => Elementary::pow,
        BinaryOp::Atan2 => Elementary::atan2,
    };
    approximate(
        format,
        fastmath,
        [&a.re, &a.im, &b.re, &b.im],
        env,
        |functions, [a, b, c, d]| rule(functions, Z::new(a, b), Z::new(c, d)),
    )
}

/// `op a`.
pub fn unary(
    op: UnaryOp,
    format: Format,
    fastmath: FastMath,
    a: &Complex,
    env: &mut Env,
) -> Complex {
    let negate =
        |part, env: &mut Env| float::unary(float::UnaryOp::Neg, format, fastmath, part, env);
    let rule: fn(Elementary, Z) -> Option<Z> = match op {
        UnaryOp::Neg => {
            return Complex {
                re: negate(&a.re, env),
                im: negate(&a.im, env),
            };
        }
        UnaryOp::Conj => {
            return Complex {
                re: float::apply_fastmath(format, fastmath, &a.re, env),
                im: negate(&a.im, env),
            };
        }
        UnaryOp::Sign => |_, z| {
            Some(if z.is_zero() {
                z
            } else {
                Z::new(z.re / z.abs(), z.im / z.abs())
            })
        },
        UnaryOp::Sqrt => |_, z| Some(z.sqrt()),
        UnaryOp::Rsqrt => |_, z| Some(Z::ONE / z.sqrt()),
        UnaryOp::Exp => Elementary::exp,
        UnaryOp::Expm1 => Elementary::expm1,
        UnaryOp::Log => Elementary::log,
        UnaryOp::Log1p => Elementary::log1p,
        UnaryOp::Sin => Elementary::sin,
        UnaryOp::Cos => Elementary::cos,
        UnaryOp::Tan => |functions, z| Some(functions.tanh(z.times_i())?.over_i()),
        UnaryOp::Tanh => Elementary::tanh,
    };
    approximate(
        format,
        fastmath,
        [&a.re, &a.im],
        env,
        |functions, [x, y]| rule(functions, Z::new(x, y)),
    )
}

/// `complex.powi`: `a` to a signed integer power.
pub fn powi(
    format: Format,
    fastmath: FastMath,
    a: &Complex,
    exponent: &Number,
    env: &mut Env,
) -> Complex {
    let Some(exponent) = exponent.to_bigint() else {
        return Complex::both(Number::indeterminate(
            format.width(),
            &[&a.re, &a.im, exponent],
        ));
    };
    let exponent = Z::new(Real(exact::integer(&exponent)), ZERO);
    approximate(
        format,
        fastmath,
        [&a.re, &a.im],
        env,
        |functions, [x, y]| functions.pow(Z::new(x, y), exponent),
    )
}

/// `complex.abs`.
pub fn abs(format: Format, fastmath: FastMath, a: &Complex, env: &mut Env) -> Number {
    float::binary(float::BinaryOp::Hypot, format, fastmath, &a.re, &a.im, env)
}

/// `complex.angle`.
pub fn angle(format: Format, fastmath: FastMath, a: &Complex, env: &mut Env) -> Number {
    float::binary(float::BinaryOp::Atan2, format, fastmath, &a.im, &a.re, env)
}

/// `complex.eq`, as an `i1`: both parts are ordered and equal.
pub fn equal(format: Format, a: &Complex, b: &Complex, env: &mut Env) -> Number {
    let re = float::compare(Predicate::Oeq, format, FastMath::NONE, &a.re, &b.re, env);
    let im = float::compare(Predicate::Oeq, format, FastMath::NONE, &a.im, &b.im, env);
    if im.as_poison().is_some() {
        im
    } else {
        select(&re, &im, &Number::from_bool(false))
    }
}

/// `complex.neq`, the opposite of [`equal`].
pub fn not_equal(format: Format, a: &Complex, b: &Complex, env: &mut Env) -> Number {
    select(
        &equal(format, a, b, env),
        &Number::from_bool(false),
        &Number::from_bool(true),
    )
}

impl Complex {
    fn both(part: Number) -> Self {
        Self {
            re: part.clone(),
            im: part,
        }
    }
}

/// The plain choice rounds each product and each sum. The other rounds each part once.
fn product(format: Format, fastmath: FastMath, a: &Complex, b: &Complex, env: &mut Env) -> Complex {
    use float::BinaryOp::{Add, Mul, Sub};
    let mut part = |op, [w, x, y, z]: [&Number; 4]| {
        let [left, right] =
            [(w, x), (y, z)].map(|(a, b)| float::binary(Mul, format, fastmath, a, b, env));
        let plain = float::binary(op, format, fastmath, &left, &right, env);
        let [Some(w), Some(x), Some(y), Some(z)] = [w, x, y, z].map(|part| format.read(part))
        else {
            return plain;
        };
        let y = if op == Sub { y.negated() } else { y };
        let once = w.mul_add(x, y.mul(z), Rounding::NearestEven);
        match format.encode(once, Rounding::NearestEven) {
            Some(bits) if plain.is_defined() && matches!(format.decode(bits), Value::Finite(_)) => {
                env.chooser.either(
                    Choice::Approximation,
                    plain,
                    Number::from_u128(format.width(), bits),
                )
            }
            _ => plain,
        }
    };
    Complex {
        re: part(Sub, [&a.re, &b.re, &a.im, &b.im]),
        im: part(Add, [&a.im, &b.re, &a.re, &b.im]),
    }
}

fn approximate<const N: usize>(
    format: Format,
    fastmath: FastMath,
    parts: [&Number; N],
    env: &mut Env,
    rule: impl FnOnce(Elementary, [Real; N]) -> Option<Z>,
) -> Complex {
    let values = match read_operands(format, fastmath, parts, format.width(), env) {
        Ok(values) => values,
        Err(part) => return Complex::both(part),
    };
    let functions = Elementary(if format.width() <= 32 {
        Format::F64
    } else {
        Format::F128
    });
    let Some(Z { re, im }) = rule(functions, values.map(Real)) else {
        return Complex::both(Number::undef(format.width()));
    };
    let operation = Operation::new(format, fastmath).function(Accuracy::Library);
    // An expansion is accurate next to the larger part, not next to each.
    let [re, im] = [re.0, im.0].map(|part| super::perturb::moved(format, part, &[re.0, im.0], env));
    Complex {
        re: operation.finish(re, &values, env),
        im: operation.finish(im, &values, env),
    }
}

/// A number of 126 bits, with IEEE 754's special values and no limit on its exponent.
#[derive(Clone, Copy)]
struct Real(Value);

const ZERO: Real = Real(Value::ZERO);
const HALF: Real = Real(Value::power_of_two(-1));
const ONE: Real = Real(Value::ONE);
const TWO: Real = Real(Value::power_of_two(1));
const INFINITY: Real = Real(Value::Infinite { negative: false });

macro_rules! operator {
    ($trait:ident $method:ident for $type:ty: |$a:pat_param, $b:pat_param| $body:expr) => {
        impl $trait for $type {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let $a = self;
                let $b = other;
                $body
            }
        }
    };
}

operator!(Add add for Real: |a, b| Real(a.0.add(b.0, Rounding::NearestEven)));
operator!(Sub sub for Real: |a, b| Real(a.0.add(b.0.negated(), Rounding::NearestEven)));
operator!(Mul mul for Real: |a, b| Real(a.0.mul(b.0)));
operator!(Div div for Real: |a, b| Real(a.0.div(b.0)));
operator!(Mul mul for Z: |a, b| Z::new(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re));
operator!(Div div for Z: |a, b| a.quotient(b));

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.negated())
    }
}

impl Real {
    fn with_sign_of(self, other: Self) -> Self {
        Self(self.0.with_sign(other.0.is_negative()))
    }

    /// A product in which an exact zero wins over an infinity or a NaN.
    fn times(self, other: Self) -> Self {
        let is_zero = self.0.is_zero() || other.0.is_zero();
        if is_zero {
            Self(Value::ZERO.with_sign(self.0.is_negative() != other.0.is_negative()))
        } else {
            self * other
        }
    }
}

/// A complex number in working precision.
#[derive(Clone, Copy)]
struct Z {
    re: Real,
    im: Real,
}

impl Z {
    const ONE: Self = Self::new(ONE, ZERO);

    const fn new(re: Real, im: Real) -> Self {
        Self { re, im }
    }

    fn is_zero(self) -> bool {
        self.re.0.is_zero() && self.im.0.is_zero()
    }

    fn is_infinite(self) -> bool {
        self.re.0.is_infinite() || self.im.0.is_infinite()
    }

    fn is_finite(self) -> bool {
        matches!((self.re.0, self.im.0), (Value::Finite(_), Value::Finite(_)))
    }

    fn times_i(self) -> Self {
        Self::new(-self.im, self.re)
    }

    fn over_i(self) -> Self {
        Self::new(self.im, -self.re)
    }

    fn norm(self) -> Real {
        if self.is_infinite() {
            INFINITY
        } else {
            self.re * self.re + self.im * self.im
        }
    }

    fn abs(self) -> Real {
        Real(self.norm().0.sqrt())
    }

    /// Zeros and infinities are as in Annex G of C.
    fn quotient(self, divisor: Self) -> Self {
        let scaled = |z: Self, by: Real| Self::new(z.re * by, z.im * by);
        let times_conjugate = |a: Self, b: Self| a * Self::new(b.re, -b.im);
        let direction = |z: Self| {
            let unit =
                |part: Real| if part.0.is_infinite() { ONE } else { ZERO }.with_sign_of(part);
            Self::new(unit(z.re), unit(z.im))
        };
        if divisor.is_zero() {
            scaled(self, INFINITY.with_sign_of(divisor.re))
        } else if self.is_infinite() && divisor.is_finite() {
            scaled(times_conjugate(direction(self), divisor), INFINITY)
        } else if self.is_finite() && divisor.is_infinite() {
            scaled(times_conjugate(self, direction(divisor)), ZERO)
        } else {
            let Self { re, im } = times_conjugate(self, divisor);
            Self::new(re / divisor.norm(), im / divisor.norm())
        }
    }

    fn sqrt(self) -> Self {
        let Self { re: x, im: y } = self;
        if y.0.is_infinite() || self.is_zero() {
            return Self::new(Real(y.0.abs()), y);
        }
        let greater = Real(((Real(x.0.abs()) + self.abs()) * HALF).0.sqrt());
        let lesser = Real(y.0.abs()) * HALF / greater;
        let (re, im) = if x.0.is_negative() {
            (lesser, greater)
        } else {
            (greater, lesser)
        };
        Self::new(re, im.with_sign_of(y))
    }
}

/// The elementary functions of complex numbers, built from the real ones of this format.
#[derive(Clone, Copy)]
struct Elementary(Format);

impl Elementary {
    fn of(self, op: float::UnaryOp, x: Real) -> Option<Real> {
        elementary::unary(op, self.0, x.0).map(Real)
    }

    fn sin_cos(self, x: Real) -> Option<(Real, Real)> {
        Some((
            self.of(float::UnaryOp::Sin, x)?,
            self.of(float::UnaryOp::Cos, x)?,
        ))
    }

    fn sinh_cosh(self, x: Real) -> Option<(Real, Real)> {
        Some((
            self.of(float::UnaryOp::Sinh, x)?,
            self.of(float::UnaryOp::Cosh, x)?,
        ))
    }

    fn angle(self, Z { re: x, im: y }: Z) -> Option<Real> {
        elementary::binary(float::BinaryOp::Atan2, self.0, y.0, x.0).map(Real)
    }

    fn exp(self, Z { re: x, im: y }: Z) -> Option<Z> {
        let modulus = self.of(float::UnaryOp::Exp, x)?;
        let (sin, cos) = self.sin_cos(y)?;
        Some(Z::new(modulus.times(cos), modulus.times(sin)))
    }

    /// The real part is `expm1(x) cos y - 2 sin²(y / 2)`, which does not cancel near 0.
    fn expm1(self, z @ Z { re: x, im: y }: Z) -> Option<Z> {
        let half_sin = self.of(float::UnaryOp::Sin, y * HALF)?;
        let re = self.of(float::UnaryOp::Expm1, x)? * self.of(float::UnaryOp::Cos, y)?
            - TWO * half_sin * half_sin;
        Some(Z::new(re, self.exp(z)?.im))
    }

    fn log(self, z: Z) -> Option<Z> {
        self.log_of(z, z.re - ONE)
    }

    fn log1p(self, Z { re: x, im: y }: Z) -> Option<Z> {
        self.log_of(Z::new(x + ONE, y), x)
    }

    /// The logarithm of `z`, whose real part is `1 + excess`.
    fn log_of(self, z: Z, excess: Real) -> Option<Z> {
        let norm = z.norm();
        let log_norm = if HALF.0.is_less(norm.0) && norm.0.is_less(TWO.0) {
            self.of(float::UnaryOp::Log1p, excess * (excess + TWO) + z.im * z.im)?
        } else {
            self.of(float::UnaryOp::Log, norm)?
        };
        Some(Z::new(log_norm * HALF, self.angle(z)?))
    }

    fn sin(self, Z { re: x, im: y }: Z) -> Option<Z> {
        let (sin, cos) = self.sin_cos(x)?;
        let (sinh, cosh) = self.sinh_cosh(y)?;
        Some(Z::new(sin.times(cosh), cos.times(sinh)))
    }

    fn cos(self, Z { re: x, im: y }: Z) -> Option<Z> {
        let (sin, cos) = self.sin_cos(x)?;
        let (sinh, cosh) = self.sinh_cosh(y)?;
        Some(Z::new(cos.times(cosh), -sin.times(sinh)))
    }

    fn tanh(self, Z { re: x, im: y }: Z) -> Option<Z> {
        let (sin, cos) = self.sin_cos(y)?;
        let (sinh, cosh) = self.sinh_cosh(x)?;
        if sinh.0.is_infinite() {
            return Some(Z::new(ONE.with_sign_of(x), ZERO.times(sin * cos)));
        }
        let inverse = ONE / (sinh * sinh + cos * cos);
        Some(Z::new(
            (sinh * cosh).times(inverse),
            (sin * cos).times(inverse),
        ))
    }

    fn pow(self, base: Z, exponent: Z) -> Option<Z> {
        /// Small integer powers are products, so that `i * i` has no imaginary part.
        const MULTIPLIED_OUT: i32 = 6;
        match exponent.re.0 {
            _ if exponent.is_zero() => Some(Z::ONE),
            real if base.is_zero() && Value::ZERO.is_less(real) => Some(Z::new(ZERO, ZERO)),
            Value::Finite(n)
                if exponent.im.0.is_zero()
                    && n.lowest_bit() >= Some(0)
                    && n.magnitude() <= MULTIPLIED_OUT =>
            {
                let power =
                    (1..n.in_units_of(0, Rounding::TowardZero)).fold(base, |power, _| power * base);
                Some(if n.negative { Z::ONE / power } else { power })
            }
            _ => {
                let Z { re: a, im: b } = exponent;
                let Z { re: c, im: d } = self.log(base)?;
                self.exp(Z::new(a.times(c) - b.times(d), a.times(d) + b.times(c)))
            }
        }
    }

    /// `-i log((x + iy) / sqrt(x² + y²))`, as the op's documentation says.
    fn atan2(self, y: Z, x: Z) -> Option<Z> {
        let sum = |a: Z, b: Z| Z::new(a.re + b.re, a.im + b.im);
        let quotient = sum(x, y.times_i()) / sum(x * x, y * y).sqrt();
        Some(self.log(quotient)?.over_i())
    }
}
