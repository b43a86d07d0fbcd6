//! The kernels: every op on numbers, with every flag. With `lanes` they work on vectors of that
//! length.
//!
//! Where an op is left out at some types, LLVM's x86-64 back end cannot compile or link it at all
//! of them.

use crate::kernel::{Kernel, list, parse_type, width};

const FLOATS: [&str; 6] = ["f16", "bf16", "f32", "f64", "f80", "f128"];
const OVERFLOW_FLAGS: [&str; 4] = [
    "",
    " overflowFlags = 1 : i32",
    " overflowFlags = 2 : i32",
    " overflowFlags = 3 : i32",
];

fn shaped(lane: &str, lanes: Option<usize>) -> String {
    lanes.map_or(lane.to_owned(), |lanes| format!("vector<{lanes}x{lane}>"))
}

fn structure(fields: &[&str]) -> String {
    format!("!llvm.struct<({})>", list(fields))
}

#[derive(Default)]
struct Suite(Vec<Kernel>);

impl Suite {
    /// Each of the ops in `names`, with each of the properties.
    fn flagged(&mut self, names: &str, properties: &[impl AsRef<str>], from: &[&str], to: &str) {
        for name in names.split_whitespace() {
            self.0.extend(
                properties
                    .iter()
                    .map(|own| Kernel::op(&format!("{name}{}", own.as_ref()), from, to)),
            );
        }
    }

    fn ops(&mut self, names: &str, from: &[&str], to: &str) {
        self.flagged(names, &[""], from, to);
    }

    fn intrinsic_ops(&mut self, names: &str, from: &[&str], to: &str) {
        names
            .split_whitespace()
            .for_each(|name| self.ops(&format!("intr.{name}"), from, to));
    }

    fn calls(&mut self, names: &str, arguments: &[&str], to: &str) {
        self.0.extend(
            names
                .split_whitespace()
                .map(|name| Kernel::intrinsic(name, arguments, to)),
        );
    }
}

fn predicates(count: usize) -> Vec<String> {
    (0..count)
        .map(|predicate| format!(" predicate = {predicate} : i64"))
        .collect()
}

pub fn integer(bits: u32, lanes: Option<usize>) -> Vec<Kernel> {
    let of = |bits: u32| shaped(&format!("i{bits}"), lanes);
    let mut suite = Suite::default();
    let ty = &*of(bits);
    let bool = &*of(1);
    let one = &[ty];
    let two = &[ty, ty];
    suite.flagged("add sub mul shl", &OVERFLOW_FLAGS, two, ty);
    suite.flagged("udiv sdiv lshr ashr", &["", " isExact"], two, ty);
    suite.flagged("or", &["", " isDisjoint"], two, ty);
    suite.ops("urem srem and xor", two, ty);
    suite.flagged("icmp", &predicates(10), two, bool);
    suite.ops("select", &[bool, ty, ty], ty);
    suite.ops("freeze", one, ty);

    suite.intrinsic_ops(
        "smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat",
        two,
        ty,
    );
    for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
        suite.intrinsic_ops(
            &format!("{name}.with.overflow"),
            two,
            &structure(&[ty, bool]),
        );
    }
    suite.intrinsic_ops("scmp ucmp", two, &of(8));
    if bits <= 128 || bits.is_power_of_two() {
        suite.intrinsic_ops("fshl fshr", &[ty, ty, ty], ty);
    }
    suite.intrinsic_ops(
        if bits.is_multiple_of(16) {
            "ctpop bitreverse bswap"
        } else {
            "ctpop bitreverse"
        },
        one,
        ty,
    );
    suite.flagged(
        "intr.abs",
        &[" is_int_min_poison = false", " is_int_min_poison = true"],
        one,
        ty,
    );
    suite.flagged(
        "intr.ctlz intr.cttz",
        &[" is_zero_poison = false", " is_zero_poison = true"],
        one,
        ty,
    );
    if (2..=32).contains(&bits) && lanes.is_none() {
        suite.calls("clmul", two, ty);
        let fixed = "smul.fix umul.fix smul.fix.sat umul.fix.sat sdiv.fix udiv.fix sdiv.fix.sat udiv.fix.sat";
        suite.calls(fixed, &[ty, ty, &format!("{} : i32", bits / 2)], ty);
    }

    if bits > 1 {
        suite.flagged("trunc", &OVERFLOW_FLAGS, one, &of(bits / 2));
    }
    suite.ops("sext", one, &of(bits + 7));
    suite.flagged("zext", &["", " nonNeg"], one, &of(bits + 7));
    for float in &FLOATS[if lanes.is_some() { 2..4 } else { 0..6 }] {
        suite.ops("sitofp", one, &shaped(float, lanes));
        suite.flagged("uitofp", &["", " nonNeg"], one, &shaped(float, lanes));
    }
    suite.0
}

pub fn unary_float(lane: &str, lanes: Option<usize>) -> Vec<Kernel> {
    let of = |lane: &str| shaped(lane, lanes);
    let mut suite = Suite::default();
    let ty = &*of(lane);
    let bits = width(&parse_type(lane));
    let one = &[ty];
    suite.flagged(
        "fneg",
        &["", " fastmathFlags = #llvm.fastmath<nnan, ninf>"],
        one,
        ty,
    );
    suite.intrinsic_ops(
        "fabs sqrt ceil floor trunc rint nearbyint round roundeven",
        one,
        ty,
    );
    suite.intrinsic_ops(
        "exp exp2 exp10 log log2 log10 sin cos tan asin acos atan sinh cosh tanh",
        one,
        ty,
    );
    suite.intrinsic_ops("sincos", one, &structure(&[ty, ty]));
    suite.intrinsic_ops("frexp", one, &structure(&[ty, &of("i32")]));
    if bits > 16 {
        suite.calls("modf", one, &structure(&[ty, ty]));
    }
    suite.calls("canonicalize", one, ty);
    let classes: Vec<_> = (0..10)
        .map(|class| format!(" bit = {} : i32", 1 << class))
        .collect();
    suite.flagged("intr.is.fpclass", &classes, one, &of("i1"));

    suite.ops("bitcast", one, &of(&format!("i{bits}")));
    suite.intrinsic_ops(
        if lanes.is_some() {
            "lrint llrint"
        } else {
            "lrint llrint lround llround"
        },
        one,
        &of("i64"),
    );
    for integer in ["i1", "i8", "i13", "i32", "i64", "i128"] {
        suite.ops("fptosi fptoui", one, &of(integer));
        suite.calls("fptosi.sat fptoui.sat", one, &of(integer));
    }
    for other in &FLOATS[if lanes.is_some() { 2..4 } else { 0..6 }] {
        match width(&parse_type(other)).cmp(&bits) {
            _ if (lane, *other) == ("f80", "bf16") => {}
            std::cmp::Ordering::Less => suite.ops("fptrunc", one, &of(other)),
            std::cmp::Ordering::Greater => suite.ops("fpext", one, &of(other)),
            std::cmp::Ordering::Equal => {}
        }
    }
    suite.0
}

pub fn other_float(lane: &str, lanes: Option<usize>) -> Vec<Kernel> {
    let ty = &*shaped(lane, lanes);
    let bool = &*shaped("i1", lanes);
    let mut suite = Suite::default();
    let two = &[ty, ty];
    suite.flagged(
        "fadd fsub fmul fdiv frem",
        &["", " fastmathFlags = #llvm.fastmath<nnan, ninf>"],
        two,
        ty,
    );
    suite.flagged("fcmp", &predicates(16), two, bool);
    suite.ops("select", &[bool, ty, ty], ty);
    suite.intrinsic_ops("copysign minnum maxnum pow atan2", two, ty);
    if width(&parse_type(lane)) <= 64 {
        suite.intrinsic_ops("minimum maximum", two, ty);
    }
    suite.calls("minimumnum maximumnum", two, ty);
    suite.intrinsic_ops("fma fmuladd", &[ty, ty, ty], ty);
    let exponents = &[ty, &shaped("i32", lanes)];
    if lanes.is_some() {
        suite.calls("ldexp", exponents, ty)
    } else {
        suite.intrinsic_ops("ldexp", exponents, ty)
    }
    // LangRef leaves the roundings of `powi` open, and LLVM does those of the 16-bit types in
    // `f32`.
    if !lane.ends_with("16") {
        suite.intrinsic_ops("powi", &[ty, "i32"], ty);
    }
    suite.0
}

/// The ops whose lanes depend on other lanes.
pub fn across_lanes(lane: &str, lanes: usize) -> Vec<Kernel> {
    let of = |lanes: usize| shaped(lane, Some(lanes));
    let mut suite = Suite::default();
    let ty = &*of(lanes);
    let double = &*of(2 * lanes);
    let mask = &*shaped("i1", Some(lanes));
    let mut reduce = |names: &str, from: &[&str]| {
        names
            .split(' ')
            .for_each(|name| suite.intrinsic_ops(&format!("vector.reduce.{name}"), from, lane));
    };
    if lane.starts_with('i') {
        reduce("add mul and or xor smax smin umax umin", &[ty]);
    } else {
        reduce("fmax fmin fmaximum fminimum", &[ty]);
        reduce("fadd fmul", &[lane, ty]);
    }
    suite.intrinsic_ops("vector.interleave2", &[ty, ty], double);
    suite.intrinsic_ops("vector.deinterleave2", &[double], &structure(&[ty, ty]));
    suite.flagged(
        "intr.vector.extract",
        &[format!(" pos = {lanes} : i64")],
        &[double],
        ty,
    );
    suite.flagged(
        "intr.vector.insert",
        &[format!(" pos = {lanes} : i64")],
        &[double, ty],
        double,
    );
    suite.calls("vector.reverse", &[ty], ty);
    suite.calls(
        "vector.splice.left vector.splice.right",
        &[ty, ty, "1 : i32"],
        ty,
    );
    suite.calls(
        "experimental.vector.extract.last.active",
        &[ty, mask, lane],
        lane,
    );
    suite.calls("experimental.cttz.elts", &[mask, "0 : i1"], "i32");
    suite.ops("intr.get.active.lane.mask", &["i32", "i32"], mask);
    suite.ops("extractelement", &[ty, "i2"], lane);
    suite.ops("insertelement", &[ty, lane, "i2"], ty);
    if lanes.is_power_of_two() && lane != "i1" {
        suite.calls("experimental.vector.compress", &[ty, mask, ty], ty);
    }
    suite.0
}
