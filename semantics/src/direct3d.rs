//! The arithmetic of Direct3D shaders, one lane at a time, in terms of [`int`] and [`float`].
//! Sections are those of the Direct3D 11.3 Functional Specification.

mod sincos;

use crate::Signedness::{self, Signed, Unsigned};
use crate::float::{
    self, BinaryOp as Float, FastMath, Format, Format::F32, Format::F64, Mode, Rounding, UnaryOp,
};
use crate::int::{self, BinaryOp::*, Flags, Predicate};
use crate::{Choice, Env, Number, Word, select};

const ZERO: Word = Word::defined(0);
const ALL: Word = Word::defined(0xFFFF_FFFF);

/// How an instruction reads a source or writes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    /// Denormals are flushed (§3.1.3.2).
    Float,
    /// A float if it has a modifier, and otherwise bits that are kept as they are.
    Moved,
    /// It takes two lanes of a register.
    Double,
}

/// From one lane of each source, after [`Class::source`], to one lane of a result.
pub type Function = fn(&[Word; 4], &mut Env) -> Word;

/// An instruction that works lane by lane.
#[derive(Clone, Copy)]
pub struct Rule {
    pub sources: &'static [Class],
    pub result: Class,
    /// One for each destination.
    pub functions: &'static [Function],
}

impl Class {
    fn format(self) -> Format {
        if self == Self::Double { F64 } else { F32 }
    }

    /// A source with its modifiers (§22.18). Integers have no absolute value.
    #[inline]
    pub fn source(self, word: Word, is_absolute: bool, is_negated: bool, env: &mut Env) -> Word {
        match self {
            _ if is_absolute || is_negated => self.modified(word, is_absolute, is_negated, env),
            Self::Float => flush(word),
            _ => word,
        }
    }

    fn modified(self, mut word: Word, is_absolute: bool, is_negated: bool, env: &mut Env) -> Word {
        if self == Self::Integer {
            return integer(Sub, ZERO, word, env);
        }
        if is_absolute {
            word = unary(UnaryOp::Abs, self.format(), word, env);
        }
        if is_negated {
            word = unary(UnaryOp::Neg, self.format(), word, env);
        }
        self.flushed(word)
    }

    fn flushed(self, word: Word) -> Word {
        if self == Self::Double {
            word
        } else {
            flush(word)
        }
    }

    /// A result as it is written. Saturation clamps to [0, 1], and makes NaN 0 (§22.19.1).
    #[inline]
    pub fn result(self, word: Word, saturates: bool, env: &mut Env) -> Word {
        match self {
            _ if saturates => {
                let format = self.format();
                let raised = binary(Float::MaximumNum, format, word, ZERO, env);
                let clamped = binary(Float::MinimumNum, format, raised, one(format), env);
                self.flushed(clamped)
            }
            Self::Float => flush(word),
            _ => word,
        }
    }
}

/// Makes a denormal `f32` the zero of its sign.
#[inline]
fn flush(word: Word) -> Word {
    const SIGN: u64 = 0x8000_0000;
    const EXPONENT: u64 = 0x7F80_0000;
    if word.is_defined() && word.bits & EXPONENT == 0 {
        Word::defined(word.bits & SIGN)
    } else {
        word
    }
}

fn one(format: Format) -> Word {
    word_of(float::from_f64(format, 1.0))
}

#[inline]
fn number(word: Word) -> Number {
    Number::from_word(32, word)
}

#[inline]
fn real(format: Format, word: Word) -> Number {
    Number::from_word(format.width(), word)
}

#[inline]
fn word_of(number: Number) -> Word {
    number.word().unwrap_or(Word::undef(32))
}

/// The double in two lanes.
pub fn join(low: Word, high: Word) -> Word {
    word_of(number(low).concat(&number(high)))
}

pub fn split(double: Word) -> [Word; 2] {
    [0, 32].map(|offset| word_of(real(F64, double).extract(offset, 32)))
}

#[inline(always)]
fn integer(op: int::BinaryOp, a: Word, b: Word, env: &mut Env) -> Word {
    let are_defined = a.meta | b.meta == 0;
    if are_defined && let Some(bits) = int::binary_word(op, 32, Flags::NONE, a.bits, b.bits) {
        return Word::defined(bits);
    }
    general_integer(op, a, b, env)
}

/// No integer instruction has undefined behaviour, so dividing by what may be 0 only gives an
/// unknown result.
#[cold]
fn general_integer(op: int::BinaryOp, a: Word, b: Word, env: &mut Env) -> Word {
    let a = number(a);
    let b = number(b);
    let result = int::binary(op, Flags::NONE, &a, &b, env);
    word_of(result.unwrap_or_else(|_| Number::indeterminate(32, &[&a, &b])))
}

fn bits(op: int::UnaryOp, a: Word, env: &mut Env) -> Word {
    word_of(int::unary(op, &number(a), env))
}

fn truth(bit: Number) -> Word {
    word_of(select(&bit, &number(ALL), &number(ZERO)))
}

#[inline(always)]
fn compare(predicate: Predicate, a: Word, b: Word, env: &mut Env) -> Word {
    match a.meta | b.meta {
        0 if int::compare_word(predicate, 32, a.bits, b.bits) => ALL,
        0 => ZERO,
        _ => truth(int::compare(predicate, &number(a), &number(b), env)),
    }
}

/// `a` if any bit of the condition is set, and otherwise `b`.
pub fn choose(condition: Word, width: u32, a: Word, b: Word, env: &mut Env) -> Word {
    match condition {
        ZERO => b,
        _ if condition.is_defined() => a,
        _ => {
            let bit = int::compare(Predicate::Ne, &number(condition), &number(ZERO), env);
            word_of(select(
                &bit,
                &Number::from_word(width, a),
                &Number::from_word(width, b),
            ))
        }
    }
}

#[inline(always)]
fn shift(op: int::BinaryOp, a: Word, count: Word, env: &mut Env) -> Word {
    integer(op, a, integer(And, count, Word::defined(31), env), env)
}

fn divide(op: int::BinaryOp, a: Word, b: Word, env: &mut Env) -> Word {
    if b == ZERO {
        ALL
    } else {
        integer(op, a, b, env)
    }
}

fn first_bit(count: int::UnaryOp, a: Word, env: &mut Env) -> Word {
    choose(a, 32, bits(count, a, env), ALL, env)
}

/// `ubfe` and `ibfe`: the field is moved to the top, unless it reaches past it, and then down.
fn extract(down: int::BinaryOp, [width, offset, value, _]: [Word; 4], env: &mut Env) -> Word {
    let [width, offset] = [width, offset].map(|count| integer(And, count, Word::defined(31), env));
    let end = integer(Add, width, offset, env);
    let bits_above = integer(USubSat, Word::defined(32), end, env);
    let at_top = shift(Shl, value, bits_above, env);
    let bits_below = integer(Add, bits_above, offset, env);
    let field = shift(down, at_top, bits_below, env);
    choose(width, 32, field, ZERO, env)
}

/// `bfi`: `base`, with `width` bits from `offset` on replaced by the low bits of `field`.
fn insert([width, offset, field, base]: [Word; 4], env: &mut Env) -> Word {
    let low_bits = integer(Xor, shift(Shl, ALL, width, env), ALL, env);
    let mask = shift(Shl, low_bits, offset, env);
    let kept = integer(And, base, integer(Xor, mask, ALL, env), env);
    let inserted = integer(And, shift(Shl, field, offset, env), mask, env);
    integer(Or, inserted, kept, env)
}

/// §22.12.15 lets the sum wrap or saturate.
fn masked_differences([reference, value, sum, _]: [Word; 4], env: &mut Env) -> Word {
    let differences = [0, 8, 16, 24].into_iter().fold(ZERO, |total, offset| {
        let [a, b] = [reference, value].map(|word| word_of(number(word).extract(offset, 8)));
        let distance = integer(Sub, integer(UMax, a, b, env), integer(UMin, a, b, env), env);
        integer(Add, total, choose(a, 32, distance, ZERO, env), env)
    });
    let [wrapped, saturated] = [Add, UAddSat].map(|op| integer(op, sum, differences, env));
    env.chooser.either(Choice::Unspecified, wrapped, saturated)
}

#[inline]
fn binary(op: Float, format: Format, a: Word, b: Word, env: &mut Env) -> Word {
    let a = real(format, a);
    let b = real(format, b);
    word_of(float::binary(op, format, FastMath::NONE, &a, &b, env))
}

/// Direct3D lets it be approximate.
fn reciprocal(format: Format, a: Word, env: &mut Env) -> Word {
    let one = real(format, one(format));
    let a = real(format, a);
    let quotient = float::binary(Float::Div, format, FastMath::AFN, &one, &a, env);
    word_of(quotient)
}

fn unary(op: UnaryOp, format: Format, a: Word, env: &mut Env) -> Word {
    let a = real(format, a);
    word_of(float::unary(op, format, FastMath::NONE, &a, env))
}

fn order(predicate: float::Predicate, format: Format, a: Word, b: Word, env: &mut Env) -> Word {
    let a = real(format, a);
    let b = real(format, b);
    let holds = float::compare(predicate, format, FastMath::NONE, &a, &b, env);
    truth(holds)
}

fn to_int(format: Format, signedness: Signedness, a: Word) -> Word {
    let a = real(format, a);
    let result = float::to_int_saturating(format, signedness, 32, Rounding::TowardZero, &a);
    word_of(result)
}

fn from_int(format: Format, signedness: Signedness, a: Word, env: &mut Env) -> Word {
    let a = number(a);
    word_of(float::from_int(format, signedness, FastMath::NONE, &a, env))
}

fn convert(from: Format, to: Format, rounding: Rounding, a: Word, env: &mut Env) -> Word {
    let a = number_of_low_bits(from, a);
    let mode = Mode::new(FastMath::NONE, rounding);
    word_of(float::convert(from, to, mode, &a, env))
}

fn number_of_low_bits(format: Format, word: Word) -> Number {
    Number::from_word(format.width().max(32), word).extract(0, format.width())
}

/// §22.17.1 lets a conversion between floats and doubles flush the float.
fn perhaps_flushed(word: Word, env: &mut Env) -> Word {
    env.chooser.either(Choice::Unspecified, word, flush(word))
}

/// `dp2`, `dp3` and `dp4`, whose products may be added in any order (§3.1.3.2).
pub fn dot(pairs: &[[Word; 2]], env: &mut Env) -> Word {
    let products: Vec<_> = pairs
        .iter()
        .map(|&[a, b]| number(flush(binary(Float::Mul, F32, a, b, env))))
        .collect();
    float::reduce(Float::Add, F32, FastMath::REASSOC, &products, env).map_or(ZERO, word_of)
}

/// A [`Function`] on defined lanes that makes the plain choices without asking, and may decline.
pub type Shortcut = fn([u64; 4]) -> Option<u64>;

/// For the commonest of the instructions whose [`rule`] is slow.
pub fn shortcut(name: &str) -> Option<Shortcut> {
    use float::binary_word;
    Some(match name {
        "add" => |[a, b, ..]| binary_word(Float::Add, F32, a, b),
        "mul" => |[a, b, ..]| binary_word(Float::Mul, F32, a, b),
        "div" => |[a, b, ..]| binary_word(Float::Div, F32, a, b),
        "mad" => {
            |[a, b, c, _]| binary_word(Float::Add, F32, binary_word(Float::Mul, F32, a, b)?, c)
        }
        "ftoi" => |[a, ..]| float::to_int_word(F32, Signed, 32, a),
        "ftou" => |[a, ..]| float::to_int_word(F32, Unsigned, 32, a),
        _ => return None,
    })
}

/// What an atomic instruction stores, by the last word of its name. It gets the old word, and then
/// its sources.
pub fn atomic(name: &str) -> Option<Function> {
    match name {
        "exch" => Some(|&[_, value, ..], _| value),
        "cmp_store" | "cmp_exch" => Some(|&[old, expected, value, _], env| {
            choose(
                compare(Predicate::Eq, old, expected, env),
                32,
                value,
                old,
                env,
            )
        }),
        "and" | "or" | "xor" | "iadd" | "imin" | "imax" | "umin" | "umax" => {
            rule(name).map(|rule| rule.functions[0])
        }
        _ => None,
    }
}

/// `"name" (operand: class, …) -> class = lane of each destination;`
macro_rules! rules {
    ($name:ident, $env:ident: $(
        $names:pat => ($($operand:ident: $class:ident),*) -> $result:ident = $($lane:expr),+;
    )*) => {
        match $name {
            $($names => {
                rules!(@rule $env, &[$($operand,)* ..], [$($class),*], $result, $($lane),+)
            })*
            _ => return None,
        }
    };
    (@rule $env:ident, $operands:pat, [$($class:ident),*], $result:ident, $($lane:expr),+) => {
        Rule {
            sources: &[$($class),*],
            result: $result,
            functions: &[$(
                #[allow(unused_variables, reason = "the rows share one pattern")]
                |$operands, $env| $lane
            ),+],
        }
    };
}

/// The instruction with this name, which has no `_sat`.
pub fn rule(name: &str) -> Option<Rule> {
    use Class::{Double as D, Float as F, Integer as I, Moved as M};
    use Rounding::{NearestEven, TowardZero};
    use float::Predicate::{Oeq, Oge, Olt, Une};
    Some(rules! { name, env:
        "mov" => (a: M) -> M = a;
        "movc" => (c: I, a: M, b: M) -> M = choose(c, 32, a, b, env);
        "swapc" => (c: I, a: M, b: M) -> M = choose(c, 32, b, a, env), choose(c, 32, a, b, env);
        "dmov" => (a: D) -> D = a;
        "dmovc" => (c: I, a: D, b: D) -> D = choose(c, 64, a, b, env);

        "iadd" => (a: I, b: I) -> I = integer(Add, a, b, env);
        "ineg" => (a: I) -> I = integer(Sub, ZERO, a, env);
        "imad" | "umad" => (a: I, b: I, c: I) -> I = integer(Add, integer(Mul, a, b, env), c, env);
        "imul" => (a: I, b: I) -> I = integer(MulHighS, a, b, env), integer(Mul, a, b, env);
        "umul" => (a: I, b: I) -> I = integer(MulHighU, a, b, env), integer(Mul, a, b, env);
        "udiv" => (a: I, b: I) -> I = divide(UDiv, a, b, env), divide(URem, a, b, env);
        "uaddc" => (a: I, b: I) -> I = integer(Add, a, b, env),
            integer(Sub, ZERO, compare(Predicate::Ult, integer(Add, a, b, env), a, env), env);
        "usubb" => (a: I, b: I) -> I = integer(Sub, a, b, env), integer(Sub, ZERO, compare(Predicate::Ult, a, b, env), env);
        "imin" => (a: I, b: I) -> I = integer(SMin, a, b, env);
        "imax" => (a: I, b: I) -> I = integer(SMax, a, b, env);
        "umin" => (a: I, b: I) -> I = integer(UMin, a, b, env);
        "umax" => (a: I, b: I) -> I = integer(UMax, a, b, env);
        "msad" => (a: I, b: I, c: I) -> I = masked_differences([a, b, c, ZERO], env);
        "ieq" => (a: I, b: I) -> I = compare(Predicate::Eq, a, b, env);
        "ine" => (a: I, b: I) -> I = compare(Predicate::Ne, a, b, env);
        "ilt" => (a: I, b: I) -> I = compare(Predicate::Slt, a, b, env);
        "ige" => (a: I, b: I) -> I = compare(Predicate::Sge, a, b, env);
        "ult" => (a: I, b: I) -> I = compare(Predicate::Ult, a, b, env);
        "uge" => (a: I, b: I) -> I = compare(Predicate::Uge, a, b, env);

        "and" => (a: I, b: I) -> I = integer(And, a, b, env);
        "or" => (a: I, b: I) -> I = integer(Or, a, b, env);
        "xor" => (a: I, b: I) -> I = integer(Xor, a, b, env);
        "not" => (a: I) -> I = integer(Xor, a, ALL, env);
        "ishl" => (a: I, b: I) -> I = shift(Shl, a, b, env);
        "ishr" => (a: I, b: I) -> I = shift(AShr, a, b, env);
        "ushr" => (a: I, b: I) -> I = shift(LShr, a, b, env);
        "bfrev" => (a: I) -> I = bits(int::UnaryOp::BitReverse, a, env);
        "countbits" => (a: I) -> I = bits(int::UnaryOp::Ctpop, a, env);
        "firstbit_lo" => (a: I) -> I = first_bit(int::UnaryOp::Cttz, a, env);
        "firstbit_hi" => (a: I) -> I = first_bit(int::UnaryOp::Ctlz, a, env);
        "firstbit_shi" => (a: I) -> I = first_bit(int::UnaryOp::Ctlz, integer(Xor, a, shift(AShr, a, ALL, env), env), env);
        "ubfe" => (width: I, offset: I, a: I) -> I = extract(LShr, [width, offset, a, ZERO], env);
        "ibfe" => (width: I, offset: I, a: I) -> I = extract(AShr, [width, offset, a, ZERO], env);
        "bfi" => (width: I, offset: I, a: I, b: I) -> I = insert([width, offset, a, b], env);

        "add" => (a: F, b: F) -> F = binary(Float::Add, F32, a, b, env);
        "mul" => (a: F, b: F) -> F = binary(Float::Mul, F32, a, b, env);
        "div" => (a: F, b: F) -> F = word_of(float::binary(Float::Div, F32, FastMath::ARCP, &number(a), &number(b), env));
        "mad" => (a: F, b: F, c: F) -> F = word_of(float::fmuladd(F32, FastMath::NONE, &number(a), &number(b), &number(c), env));
        "min" => (a: F, b: F) -> F = binary(Float::MinimumNum, F32, a, b, env);
        "max" => (a: F, b: F) -> F = binary(Float::MaximumNum, F32, a, b, env);
        "rcp" => (a: F) -> F = reciprocal(F32, a, env);
        "rsq" => (a: F) -> F = unary(UnaryOp::Rsqrt, F32, a, env);
        "sqrt" => (a: F) -> F = word_of(float::unary(UnaryOp::Sqrt, F32, FastMath::AFN, &number(a), env));
        "exp" => (a: F) -> F = unary(UnaryOp::Exp2, F32, a, env);
        "log" => (a: F) -> F = unary(UnaryOp::Log2, F32, a, env);
        "sincos" => (a: F) -> F = sincos::part(UnaryOp::Sin, a, env), sincos::part(UnaryOp::Cos, a, env);
        "round_ne" => (a: F) -> F = unary(UnaryOp::RoundEven, F32, a, env);
        "round_ni" => (a: F) -> F = unary(UnaryOp::Floor, F32, a, env);
        "round_pi" => (a: F) -> F = unary(UnaryOp::Ceil, F32, a, env);
        "round_z" => (a: F) -> F = unary(UnaryOp::Trunc, F32, a, env);
        "frc" => (a: F) -> F = binary(Float::Sub, F32, a, unary(UnaryOp::Floor, F32, a, env), env);
        "eq" => (a: F, b: F) -> I = order(Oeq, F32, a, b, env);
        "ne" => (a: F, b: F) -> I = order(Une, F32, a, b, env);
        "lt" => (a: F, b: F) -> I = order(Olt, F32, a, b, env);
        "ge" => (a: F, b: F) -> I = order(Oge, F32, a, b, env);
        "ftoi" => (a: F) -> I = to_int(F32, Signed, a);
        "ftou" => (a: F) -> I = to_int(F32, Unsigned, a);
        "itof" => (a: I) -> F = from_int(F32, Signed, a, env);
        "utof" => (a: I) -> F = from_int(F32, Unsigned, a, env);
        "f16tof32" => (a: I) -> F = convert(Format::F16, F32, NearestEven, a, env);
        "f32tof16" => (a: F) -> I = convert(F32, Format::F16, TowardZero, a, env);

        "dadd" => (a: D, b: D) -> D = binary(Float::Add, F64, a, b, env);
        "dmul" => (a: D, b: D) -> D = binary(Float::Mul, F64, a, b, env);
        "ddiv" => (a: D, b: D) -> D = binary(Float::Div, F64, a, b, env);
        "dmin" => (a: D, b: D) -> D = binary(Float::MinimumNum, F64, a, b, env);
        "dmax" => (a: D, b: D) -> D = binary(Float::MaximumNum, F64, a, b, env);
        "drcp" => (a: D) -> D = reciprocal(F64, a, env);
        "dfma" => (a: D, b: D, c: D) -> D =
            word_of(float::fma(F64, FastMath::NONE, &real(F64, a), &real(F64, b), &real(F64, c), env));
        "deq" => (a: D, b: D) -> I = order(Oeq, F64, a, b, env);
        "dne" => (a: D, b: D) -> I = order(Une, F64, a, b, env);
        "dlt" => (a: D, b: D) -> I = order(Olt, F64, a, b, env);
        "dge" => (a: D, b: D) -> I = order(Oge, F64, a, b, env);
        "dtoi" => (a: D) -> I = to_int(F64, Signed, a);
        "dtou" => (a: D) -> I = to_int(F64, Unsigned, a);
        "itod" => (a: I) -> D = from_int(F64, Signed, a, env);
        "utod" => (a: I) -> D = from_int(F64, Unsigned, a, env);
        "dtof" => (a: D) -> M = perhaps_flushed(convert(F64, F32, NearestEven, a, env), env);
        "ftod" => (a: M) -> D = convert(F32, F64, NearestEven, perhaps_flushed(a, env), env);
    })
}
