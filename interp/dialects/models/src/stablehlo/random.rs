//! Random numbers. Their values are implementation-defined, so the seed of the run changes them.

use std::f64::consts::TAU;

use mliri_kit::shape::shape_of;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, Format};
use mliri_semantics::int::sign_extend;
use mliri_semantics::{Choice, Number, Signedness};

use super::boundary::{add, all_known, check_results, element, element_of, integers, keyword};
use crate::tensors::Element;

pub(super) fn register(ops: &mut Ops) {
    add(ops, "stablehlo.rng", rng);
    ops.add("stablehlo.rng_bit_generator", |cx| {
        let sizes = all_known(cx.result_type(1).ranked_shape().unwrap_or_default())?;
        let state = cx.consume_all()?.remove(0);
        cx.then(check_results);
        generate_bits(cx, state, &sizes)
    });
}

/// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
/// The low half of each number is its first word.
fn threefry(key: u64, counter: u64) -> u64 {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    const PARITY: u32 = 0x1BD1_1BDA;
    let halves = |number: u64| [number as u32, (number >> 32) as u32];
    let [first, second] = halves(key);
    let schedule = [first, second, first ^ second ^ PARITY];
    let [mut low, mut high] = halves(counter);
    for injection in 0..=5 {
        low = low.wrapping_add(schedule[injection % 3]);
        high = high
            .wrapping_add(schedule[(injection + 1) % 3])
            .wrapping_add(injection as u32);
        for rotation in ROTATIONS[injection % 2]
            .into_iter()
            .filter(|_| injection < 5)
        {
            low = low.wrapping_add(high);
            high = high.rotate_left(rotation) ^ low;
        }
    }
    u64::from(high) << 32 | u64::from(low)
}

/// What this run's implementation of randomness is.
#[derive(Clone, Default)]
struct Generator {
    /// Changes every key. It is chosen once, so that equal states give equal bits.
    variant: Option<u64>,
    /// How many numbers `rng` has drawn.
    drawn: u64,
}

fn variant(cx: &mut OpContext<'_>) -> u64 {
    let known = cx.state::<Generator>().variant;
    let variant = known.unwrap_or_else(|| cx.env.chooser.bits(Choice::Unspecified, 64));
    *cx.state::<Generator>().variant.insert(variant)
}

/// Every algorithm is Threefry here. The first 64 bits of the state are the key, and the next 64 a
/// counter, which advances once for each element.
pub(super) fn generate_bits(cx: &mut OpContext<'_>, mut state: Value, sizes: &[i64]) -> Step {
    let state_width = element(cx.result_type(0))?.width();
    let width = element(cx.result_type(1))?.width();
    let pieces = (64 / state_width) as usize;
    let words = state.tensor_mut()?;
    if words.len() < 2 * pieces {
        return Err(Stop::unsupported("a random state of fewer than 128 bits"));
    }
    let read = |first: usize| {
        (0..pieces).try_fold(0, |all, piece| {
            let bits = words.get(first + piece).to_u64("the random state")?;
            Ok::<_, Stop>(all | bits << (piece as u32 * state_width))
        })
    };
    let key = read(0)? ^ variant(cx);
    let counter = read(pieces)?;
    let bits = |position: usize| threefry(key, counter.wrapping_add(position as u64));
    let output = Tensor::from_fn(&shape_of(sizes)?, |position| {
        Ok(Number::from_u64(width, bits(position)).into())
    })?;
    let counter = Number::from_u64(64, counter.wrapping_add(output.len() as u64));
    for piece in 0..pieces {
        words.set(
            pieces + piece,
            counter
                .extract(piece as u32 * state_width, state_width)
                .into(),
        )?;
    }
    Flow::results([state, output.into()])
}

/// Uniform in `[a, b)`, or normal with the mean `a` and the standard deviation `b`.
fn rng(cx: &mut OpContext<'_>, operands: Values) -> Step {
    let shape = shape_of(&integers(cx, &operands, 2)?)?;
    let element = element(cx.result_type(0))?;
    let parameter = |position: usize| element_of(&operands[position])?.to_u64("the parameter");
    let parameters = [parameter(0)?, parameter(1)?];
    let distribution = match (element, keyword(cx.op(), "rng_distribution")) {
        (Element::Float(format), "NORMAL") => normal(format, parameters)?,
        (Element::Float(format), _) => uniform_float(format, parameters)?,
        (Element::Int(width, signedness), "UNIFORM") => {
            uniform_integer(width, signedness, parameters)?
        }
        (Element::Bool, "UNIFORM") => uniform_integer(1, Signedness::Unsigned, parameters)?,
        _ => {
            return Err(Stop::invalid(
                "the distribution does not suit the element type",
            ));
        }
    };
    let key = variant(cx);
    let drawn = &mut cx.state::<Generator>().drawn;
    Flow::result(Tensor::from_fn(&shape, |_| {
        *drawn += 1;
        Ok(distribution(threefry(key, *drawn)).into())
    })?)
}

/// Makes an element of 64 random bits.
type Distribution = Box<dyn Fn(u64) -> Number>;

fn require_interval(is_nonempty: bool) -> Result<()> {
    if is_nonempty {
        return Ok(());
    }
    Err(Stop::ub(
        Ub::Precondition,
        "the interval of a uniform distribution is empty",
    ))
}

fn uniform_integer(width: u32, signedness: Signedness, bounds: [u64; 2]) -> Result<Distribution> {
    let [low, high] = bounds.map(|bits| match signedness {
        Signedness::Signed => i128::from(sign_extend(width, bits)),
        Signedness::Unsigned => i128::from(bits),
    });
    require_interval(low < high)?;
    Ok(Box::new(move |bits| {
        let offset = (u128::from(bits) * (high - low) as u128) >> 64;
        Number::from_u64(width, (low + offset as i128) as u64)
    }))
}

fn value_of(format: Format, bits: u64) -> f64 {
    float::to_f64_word(format, bits).unwrap_or(f64::NAN)
}

/// In `[0, 1)`, from the high bits.
fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1_u64 << 53) as f64
}

fn uniform_float(format: Format, bounds: [u64; 2]) -> Result<Distribution> {
    let [low, high] = bounds.map(|bits| value_of(format, bits));
    require_interval(low < high)?;
    Ok(Box::new(move |bits| {
        let drawn = float::from_f64(format, low + fraction(bits) * (high - low));
        // Rounding may have reached the upper bound, which is excluded.
        let is_inside = float::to_f64(format, &drawn).is_some_and(|drawn| drawn < high);
        if is_inside {
            drawn
        } else {
            float::from_f64(format, low)
        }
    }))
}

/// By the method of Box and Muller.
fn normal(format: Format, parameters: [u64; 2]) -> Result<Distribution> {
    let [mean, deviation] = parameters.map(|bits| value_of(format, bits));
    if deviation < 0.0 {
        return Err(Stop::ub(
            Ub::Precondition,
            "the standard deviation is negative",
        ));
    }
    Ok(Box::new(move |bits| {
        let radius = (-2.0 * libm::log(1.0 - fraction(bits))).sqrt();
        let angle = TAU * fraction(threefry(0, bits));
        float::from_f64(format, mean + deviation * radius * libm::cos(angle))
    }))
}
