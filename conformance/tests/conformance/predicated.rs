//! A vector-predicated op equals its plain op on the enabled lanes. The others are poison, and
//! never trap.

use mliri_interp::Ub;
use mliri_semantics::Number;
use proptest::prelude::*;

use crate::inputs::Random;
use crate::kernel::{Kernel, parse_type};
use crate::seeded;

const LANES: usize = 5;

fn vector(lane: &str) -> String {
    format!("vector<{LANES}x{lane}>")
}

/// A mask and a vector length, and the lanes that they enable.
fn predicate(random: &mut Random) -> (Vec<Number>, Vec<usize>) {
    let mask = [(); LANES].map(|()| random.below(4) > 0);
    let length = random.below(LANES + 3).min(LANES);
    let numbers = mask
        .into_iter()
        .map(Number::from_bool)
        .chain([Number::from_u64(32, length as u64)]);
    (
        numbers.collect(),
        (0..length).filter(|&lane| mask[lane]).collect(),
    )
}

/// Poison from two kernels names different ops.
fn without_origin(number: Number) -> Option<Number> {
    number.as_poison().is_none().then_some(number)
}

fn check_lanewise(predicated: &Kernel, plain: &Kernel, random: &mut Random) {
    let operands: Vec<Vec<_>> = plain
        .parameters
        .iter()
        .map(|ty| (0..LANES).map(|_| random.flawed_number(ty)).collect())
        .collect();
    let (predicate, enabled) = predicate(random);
    let lane = |lane: usize| {
        let input: Vec<_> = operands
            .iter()
            .map(|operand| operand[lane].clone())
            .collect();
        Ok(if enabled.contains(&lane) {
            without_origin(plain.call(&input)?.remove(0))
        } else {
            None
        })
    };
    let expected: Result<Vec<_>, Ub> = (0..LANES).map(lane).collect();
    let input = [operands.concat(), predicate].concat();
    let actual = predicated
        .call(&input)
        .map(|lanes| lanes.into_iter().map(without_origin).collect());
    assert_eq!(actual, expected, "{predicated} of {input:?}");
}

/// How to make a kernel, and what then starts the name of a predicated one.
type Route = (fn(&str, &[&str], &str) -> Kernel, &'static str);

const AS_OP: Route = (Kernel::op, "intr.vp");
const BY_NAME: Route = (Kernel::intrinsic, "vp");

/// `names` lists the plain ops.
fn check_family((make, prefix): Route, names: &str, from: &[&str], to: &str, random: &mut Random) {
    let types: Vec<_> = from
        .iter()
        .copied()
        .chain(["i1"])
        .map(vector)
        .chain(["i32".into()])
        .collect();
    let types: Vec<_> = types.iter().map(String::as_str).collect();
    for name in names.split_whitespace() {
        let plain = make(name, from, to);
        let bare = name.trim_start_matches("intr.");
        check_lanewise(
            &make(&format!("{prefix}.{bare}"), &types, &vector(to)),
            &plain,
            random,
        );
    }
}

fn check_reduction(name: &str, step: &str, ty: &str, random: &mut Random) {
    let predicated = Kernel::op(
        &format!("intr.vp.reduce.{name}"),
        &[ty, &vector(ty), &vector("i1"), "i32"],
        ty,
    );
    let step = Kernel::op(step, &[ty, ty], ty);
    let terms: Vec<_> = (0..=LANES)
        .map(|_| random.flawed_number(&parse_type(ty)))
        .collect();
    let (predicate, enabled) = predicate(random);
    let add = |sum: Number, lane: usize| {
        step.call(&[sum, terms[lane + 1].clone()])
            .unwrap()
            .remove(0)
    };
    let expected = enabled.into_iter().fold(terms[0].clone(), add);
    let input = [terms, predicate].concat();
    let actual = predicated.call(&input).unwrap().remove(0);
    assert_eq!(
        without_origin(actual),
        without_origin(expected),
        "{predicated} of {input:?}"
    );
}

fn integers() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["i3", "i8", "i32", "i64", "i65"])
}

fn floats() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["f16", "bf16", "f32", "f64", "f80"])
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn integer_lanes(ty in integers(), seed: u64) {
        let random = &mut Random::new(seed);
        let binary = "add sub mul sdiv udiv srem urem shl lshr ashr and or xor intr.smax intr.smin intr.umax intr.umin";
        check_family(AS_OP, binary, &[ty, ty], ty, random);
        check_family(AS_OP, "trunc", &[ty], "i2", random);
        check_family(AS_OP, "zext sext", &[ty], "i100", random);
        check_family(AS_OP, "sitofp uitofp", &[ty], "f32", random);
        check_family(BY_NAME, "bitreverse ctpop", &[ty], ty, random);
        check_family(BY_NAME, "bswap", &["i48"], "i48", random);
        check_family(BY_NAME, "sadd.sat uadd.sat ssub.sat usub.sat", &[ty, ty], ty, random);
        check_family(BY_NAME, "fshl fshr", &[ty, ty, ty], ty, random);
        for name in ["abs", "ctlz", "cttz"] {
            let flag = random.pick(&["0 : i1", "1 : i1"]);
            let lanes = &vector(ty);
            let predicated = Kernel::intrinsic(&format!("vp.{name}"), &[lanes, flag, &vector("i1"), "i32"], lanes);
            check_lanewise(&predicated, &Kernel::intrinsic(name, &[ty, flag], ty), random);
        }
    }

    #[test]
    fn float_lanes(ty in floats(), seed: u64) {
        let random = &mut Random::new(seed);
        check_family(AS_OP, "fneg", &[ty], ty, random);
        check_family(AS_OP, "fadd fsub fmul fdiv frem", &[ty, ty], ty, random);
        check_family(AS_OP, "intr.fma intr.fmuladd", &[ty, ty, ty], ty, random);
        check_family(AS_OP, "fpext", &[ty], "f128", random);
        check_family(AS_OP, "fptrunc", &["f128"], ty, random);
        check_family(AS_OP, "fptosi fptoui", &[ty], "i8", random);
        check_family(BY_NAME, "fabs sqrt ceil floor rint nearbyint round roundeven", &[ty], ty, random);
        check_family(BY_NAME, "copysign minnum maxnum minimum maximum", &[ty, ty], ty, random);
        check_family(BY_NAME, "lrint llrint", &[ty], "i64", random);
    }

    #[test]
    fn reductions(integer in integers(), float in floats(), seed: u64) {
        let random = &mut Random::new(seed);
        for step in ["add", "mul", "and", "or", "xor", "intr.smax", "intr.smin", "intr.umax", "intr.umin"] {
            check_reduction(step.trim_start_matches("intr."), step, integer, random);
        }
        for (name, step) in [("fadd", "fadd"), ("fmul", "fmul"), ("fmax", "intr.maxnum"), ("fmin", "intr.minnum")] {
            check_reduction(name, step, float, random);
        }
    }
}
