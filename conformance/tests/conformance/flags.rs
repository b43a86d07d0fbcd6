//! Each flag, written as IR, makes poison exactly when LangRef's rule says, and changes no other
//! result.

use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};
use proptest::prelude::*;

use crate::inputs::Random;
use crate::kernel::{Kernel, parse_type};
use crate::seeded;

/// An operand of at most 63 bits, read both ways.
#[derive(Clone, Copy)]
struct Int {
    signed: i128,
    unsigned: i128,
}

fn fits_signed(value: i128, width: u32) -> bool {
    (-(1 << (width - 1))..1 << (width - 1)).contains(&value)
}

fn fits_unsigned(value: i128, width: u32) -> bool {
    (0..1 << width).contains(&value)
}

const NSW: &str = "overflowFlags = 1 : i32";
const NUW: &str = "overflowFlags = 2 : i32";

/// Whether the promise holds, given that the op without the flag has a value.
type Holds = fn(Int, Int, u32) -> bool;

const BINARY: [(&str, &str, Holds); 13] = [
    ("add", NSW, |a, b, width| {
        fits_signed(a.signed + b.signed, width)
    }),
    ("add", NUW, |a, b, width| {
        fits_unsigned(a.unsigned + b.unsigned, width)
    }),
    ("sub", NSW, |a, b, width| {
        fits_signed(a.signed - b.signed, width)
    }),
    ("sub", NUW, |a, b, width| {
        fits_unsigned(a.unsigned - b.unsigned, width)
    }),
    ("mul", NSW, |a, b, width| {
        fits_signed(a.signed * b.signed, width)
    }),
    ("mul", NUW, |a, b, width| {
        fits_unsigned(a.unsigned * b.unsigned, width)
    }),
    ("shl", NSW, |a, b, width| {
        fits_signed(a.signed << b.unsigned, width)
    }),
    ("shl", NUW, |a, b, width| {
        fits_unsigned(a.unsigned << b.unsigned, width)
    }),
    ("udiv", "isExact", |a, b, _| a.unsigned % b.unsigned == 0),
    ("sdiv", "isExact", |a, b, _| a.signed % b.signed == 0),
    ("lshr", "isExact", |a, b, _| {
        a.unsigned % (1 << b.unsigned) == 0
    }),
    ("ashr", "isExact", |a, b, _| {
        a.signed % (1 << b.unsigned) == 0
    }),
    ("or", "isDisjoint", |a, b, _| a.unsigned & b.unsigned == 0),
];

fn read(number: &Number) -> Int {
    Int {
        signed: number.to_i64().unwrap().into(),
        unsigned: number.to_u64().unwrap().into(),
    }
}

#[track_caller]
fn check(plain: &Kernel, flagged: &Kernel, input: &[Number], holds: impl FnOnce(&Number) -> bool) {
    let without = plain.call(input);
    let with = flagged.call(input);
    match (&without, &with) {
        (Ok(without), Ok(with)) if without[0].as_poison().is_some() || !holds(&without[0]) => {
            assert!(
                with[0].as_poison().is_some(),
                "{flagged} of {input:?} is {with:?}, not poison"
            );
        }
        _ => assert_eq!(with, without, "{flagged} of {input:?}"),
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn binary_integer_flags(width in prop_oneof![1..=8u32, 9..=63u32], seed: u64) {
        let ty = format!("i{width}");
        let mut random = Random::new(seed);
        for (op, flag, holds) in BINARY {
            let [plain, flagged] = [op, &format!("{op} {flag}")].map(|op| Kernel::op(op, &[&ty, &ty], &ty));
            let input = [(); 2].map(|()| random.number(&parse_type(&ty)));
            check(&plain, &flagged, &input, |_| holds(read(&input[0]), read(&input[1]), width));
        }
    }

    #[test]
    fn unary_integer_flags(width in 2..=63u32, seed: u64) {
        let ty = format!("i{width}");
        let mut random = Random::new(seed);
        let input = [random.number(&parse_type(&ty))];
        let a = read(&input[0]);
        let narrow = random.below(width as usize - 1) as u32 + 1;
        let narrower = format!("i{narrow}");
        for (op, flag, result, holds) in [
            ("trunc", NSW, &*narrower, fits_signed(a.signed, narrow)),
            ("trunc", NUW, &narrower, fits_unsigned(a.unsigned, narrow)),
            ("zext", "nonNeg", "i64", a.signed >= 0),
            ("uitofp", "nonNeg", "f32", a.signed >= 0),
        ] {
            let [plain, flagged] = [op, &format!("{op} {flag}")].map(|op| Kernel::op(op, &[&ty], result));
            check(&plain, &flagged, &input, |_| holds);
        }
        for (op, flag, holds) in [
            ("abs", "is_int_min_poison", fits_signed(-a.signed, width)),
            ("ctlz", "is_zero_poison", a.signed != 0),
            ("cttz", "is_zero_poison", a.signed != 0),
        ] {
            let [plain, flagged] = [false, true].map(|set| Kernel::op(&format!("intr.{op} {flag} = {set}"), &[&ty], &ty));
            check(&plain, &flagged, &input, |_| holds);
        }
    }

    #[test]
    fn nnan_and_ninf(format in prop::sample::select(&[Format::F16, Format::BF16, Format::F32, Format::F64]), seed: u64) {
        let ty = format.name();
        let mut random = Random::new(seed);
        let ops = [("fneg", 1), ("intr.sqrt", 1), ("intr.exp", 1), ("fadd", 2), ("fmul", 2), ("fdiv", 2), ("frem", 2), ("intr.maxnum", 2), ("intr.fma", 3)];
        for (op, arity) in ops {
            let input: Vec<_> = (0..arity).map(|_| random.number(&parse_type(ty))).collect();
            for (flag, breaks) in [("nnan", f64::is_nan as fn(f64) -> bool), ("ninf", f64::is_infinite)] {
                let flagged = format!("{op} fastmathFlags = #llvm.fastmath<{flag}>");
                let [plain, flagged] = [op, &flagged].map(|op| Kernel::op(op, &vec![ty; arity], ty));
                check(&plain, &flagged, &input, |result| {
                    !input.iter().chain([result]).any(|number| breaks(float::to_f64(format, number).unwrap()))
                });
            }
        }
    }
}
