//! Sums of products: matrix products, contractions and convolutions.

use mliri_kit::dot::Dot;
use mliri_machine::stop::{Result, require};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{OpContext, meter};
use mliri_semantics::complex::Complex;
use mliri_semantics::float::{self, FastMath, Format, FreeSum, UnaryOp};
use mliri_semantics::{Choice, Env};

use super::Element;
use super::nest::Nest;

/// At each point of the nest, `sum += lhs * rhs`. The sums start as `initial`, and all three
/// tensors have this element.
///
/// Floats may be summed in any order, and their products may be fused. The chooser is told so.
pub fn sum_products(
    cx: &mut OpContext<'_>,
    element: Element,
    mut nest: Nest<3>,
    factors: [&Tensor; 2],
    initial: Tensor,
) -> Result<Tensor> {
    if nest.is_empty() {
        return Ok(initial);
    }
    if let Some(format) = element.format() {
        if cx.env.chooser.perturbs() {
            return sum_perturbed(format, &nest, factors, initial, &mut cx.env);
        }
        nest.choose_direction(&mut cx.env.chooser);
    }
    let fused_format = match element {
        Element::Float(format) if cx.env.chooser.choose(Choice::Fusion, 2) == 1 => Some(format),
        _ => None,
    };
    if let Some(sums) = sum_packed(element, &nest, factors, &initial, fused_format.is_some()) {
        return Ok(sums);
    }
    let addition = element.addition();
    let multiplication = element.multiplication();
    let mut sums = initial;
    for (turn, [left, right, position]) in nest.points().enumerate() {
        meter::tick(turn)?;
        let lhs = factors[0].get(left as usize);
        let rhs = factors[1].get(right as usize);
        let sum = sums.get(position as usize);
        let sum = if let Some(format) = fused_format {
            let [lhs, rhs, sum] = [lhs.number()?, rhs.number()?, sum.number()?];
            float::fma(format, FastMath::NONE, lhs, rhs, sum, &mut cx.env).into()
        } else {
            let product = multiplication.of_elements(&[&lhs, &rhs], &mut cx.env)?;
            addition.of_elements(&[&sum, &product], &mut cx.env)?
        };
        sums.set(position as usize, sum)?;
    }
    Ok(sums)
}

/// Declines all but defined integers, and floats whose sums meet no NaN.
fn sum_packed(
    element: Element,
    nest: &Nest<3>,
    [lhs, rhs]: [&Tensor; 2],
    initial: &Tensor,
    is_fused: bool,
) -> Option<Tensor> {
    require(matches!(
        element,
        Element::Int(..=64, _) | Element::Float(_)
    ))?;
    let [lhs_place, rhs_place, sums_place] = &nest.places;
    let dot = Dot {
        extents: &nest.extents,
        operands: [(lhs, lhs_place), (rhs, rhs_place), (initial, sums_place)],
    };
    dot.sums(element.width(), element.format(), is_fused)
}

/// Shows how far regrouping and fusing could move each sum of real or complex products.
fn sum_perturbed(
    format: Format,
    nest: &Nest<3>,
    factors: [&Tensor; 2],
    mut sums: Tensor,
    env: &mut Env,
) -> Result<Tensor> {
    let (outer, reductions) = nest.split();
    for [left, right, position] in outer.points() {
        meter::spend(reductions.count())?;
        let pairs = reductions.points().map(|[left_offset, right_offset, _]| {
            let lhs = factors[0].get((left + left_offset) as usize);
            let rhs = factors[1].get((right + right_offset) as usize);
            (lhs, rhs)
        });
        let total = match sums.get(position as usize) {
            Value::Number(initial) => {
                let mut sum = FreeSum::new(format);
                sum.add(&initial);
                for (lhs, rhs) in pairs {
                    sum.add_product(lhs.number()?, rhs.number()?);
                }
                sum.perturbed(env).into()
            }
            initial => complex_sum_perturbed(format, initial.complex()?, pairs, env)?.into(),
        };
        sums.set(position as usize, total)?;
    }
    Ok(sums)
}

/// Each part of the result is a sum of real products.
fn complex_sum_perturbed(
    format: Format,
    initial: Complex,
    pairs: impl Iterator<Item = (Value, Value)>,
    env: &mut Env,
) -> Result<Complex> {
    let mut re = FreeSum::new(format);
    let mut im = FreeSum::new(format);
    re.add(&initial.re);
    im.add(&initial.im);
    for (lhs, rhs) in pairs {
        let lhs = lhs.complex()?;
        let rhs = rhs.complex()?;
        let negated = float::unary(UnaryOp::Neg, format, FastMath::NONE, &lhs.im, env);
        re.add_product(&lhs.re, &rhs.re);
        re.add_product(&negated, &rhs.im);
        im.add_product(&lhs.re, &rhs.im);
        im.add_product(&lhs.im, &rhs.re);
    }
    Ok(Complex {
        re: re.perturbed(env),
        im: im.perturbed(env),
    })
}
