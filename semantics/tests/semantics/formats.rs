//! The small formats, on all their values.

use mliri_semantics::float::{self, FastMath, Format, Rounding, UnaryOp};
use mliri_semantics::{Cause, Number};

use crate::{cause, env, is_nan};

/// The least and the greatest positive number, and how many encodings are NaN.
const FACTS: [(&str, f64, f64, usize); 12] = [
    ("f16", 1.0 / 16777216.0, 65504.0, 2046),
    ("f8E5M2", 1.0 / 65536.0, 57344.0, 6),
    ("f8E4M3", 1.0 / 512.0, 240.0, 14),
    ("f8E3M4", 1.0 / 64.0, 15.5, 30),
    ("f8E4M3FN", 1.0 / 512.0, 448.0, 2),
    ("f8E5M2FNUZ", 1.0 / 131072.0, 57344.0, 1),
    ("f8E4M3FNUZ", 1.0 / 1024.0, 240.0, 1),
    ("f8E4M3B11FNUZ", 1.0 / 8192.0, 30.0, 1),
    (
        "f8E8M0FNU",
        1.0 / (1u128 << 127) as f64,
        (1u128 << 127) as f64,
        1,
    ),
    ("f6E2M3FN", 0.125, 7.5, 0),
    ("f6E3M2FN", 0.0625, 28.0, 0),
    ("f4E2M1FN", 0.5, 6.0, 0),
];

fn all(format: Format) -> impl Iterator<Item = (Number, f64)> {
    let numbers = (0..1 << format.width()).map(move |bits| Number::from_u64(format.width(), bits));
    numbers.map(move |number| (number.clone(), float::to_f64(format, &number).unwrap()))
}

fn positive(format: Format) -> Vec<(Number, f64)> {
    all(format)
        .filter(|(_, value)| value.is_finite() && *value > 0.0)
        .collect()
}

fn narrow(format: Format, rounding: Rounding, value: f64) -> Number {
    float::convert(
        Format::F64,
        format,
        rounding,
        &Number::from_f64(value),
        &mut env(),
    )
}

#[test]
fn ranges_are_as_specified() {
    for (name, least, greatest, nans) in FACTS {
        let format = Format::from_name(name).unwrap();
        let values = positive(format);
        assert_eq!(
            (values[0].1, values[values.len() - 1].1),
            (least, greatest),
            "{name}"
        );
        assert_eq!(
            all(format).filter(|(_, value)| value.is_nan()).count(),
            nans,
            "{name}"
        );
    }
}

#[test]
fn every_value_round_trips() {
    for &format in Format::ALL.iter().filter(|format| format.width() < 32) {
        for (number, value) in all(format) {
            assert_eq!(float::from_f64(format, value), number, "{format:?}");
        }
    }
}

#[test]
fn values_between_neighbours_round_in_every_mode() {
    for &format in Format::ALL.iter().filter(|format| format.width() <= 8) {
        for pair in positive(format).windows(2) {
            let [(low, a), (high, b)] = pair else {
                unreachable!()
            };
            let even = if low.to_u64().unwrap() % 2 == 0 && format.precision() > 1 {
                low
            } else {
                high
            };
            let middle = (a + b) / 2.0;
            for (value, nearest_even, nearest_away) in [
                (middle.next_down(), low, low),
                (middle, even, high),
                (middle.next_up(), high, high),
            ] {
                let got: Vec<_> = Rounding::ALL
                    .iter()
                    .map(|&rounding| narrow(format, rounding, value))
                    .collect();
                assert_eq!(
                    got,
                    [nearest_even, nearest_away, low, high, low].map(Clone::clone),
                    "{format:?} {value}"
                );
            }
        }
    }
}

#[test]
fn what_a_format_lacks() {
    let nearest = |format, value| narrow(format, Rounding::NearestEven, value);
    assert_eq!(nearest(Format::F8E4M3FN, 464.0).to_u64(), Some(0x7e));
    assert!(is_nan(Format::F8E4M3FN, &nearest(Format::F8E4M3FN, 465.0)));
    assert!(is_nan(
        Format::F8E4M3FNUZ,
        &nearest(Format::F8E4M3FNUZ, f64::INFINITY)
    ));
    assert_eq!(
        narrow(Format::F8E4M3FN, Rounding::Upward, -500.0).to_u64(),
        Some(0xfe)
    );
    assert!(is_nan(
        Format::F8E4M3FN,
        &narrow(Format::F8E4M3FN, Rounding::Downward, -449.0)
    ));
    assert_eq!(nearest(Format::F8E4M3FNUZ, -1e-9), Number::zero(8));
    assert_eq!(
        nearest(Format::F4E2M1FN, f64::NEG_INFINITY).to_u64(),
        Some(0xf)
    );
    assert_eq!(
        cause(&nearest(Format::F4E2M1FN, f64::NAN)),
        Some(Cause::NoNanInFormat)
    );
    assert_eq!(nearest(Format::F8E8M0FNU, 0.0), Number::zero(8));
    assert_eq!(nearest(Format::F8E8M0FNU, -2.0).to_u64(), Some(128));
    for (bits, negated) in [(0, 0), (0x80, 0x80), (1, 0x81)] {
        let result = float::unary(
            UnaryOp::Neg,
            Format::F8E5M2FNUZ,
            FastMath::NONE,
            &Number::from_u64(8, bits),
            &mut env(),
        );
        assert_eq!(result.to_u64(), Some(negated));
    }
}

#[test]
fn x87_takes_unnormals_as_nan_and_pseudo_denormals_at_their_value() {
    let canonical = |bits| {
        float::unary(
            UnaryOp::Canonicalize,
            Format::F80,
            FastMath::NONE,
            &Number::from_u128(80, bits),
            &mut env(),
        )
    };
    assert!(is_nan(Format::F80, &canonical(0x3fff_4000_0000_0000_0000)));
    assert_eq!(
        canonical(0x0000_8000_0000_0000_0001).to_u128(),
        Some(0x0001_8000_0000_0000_0001)
    );
}

#[test]
fn scales_are_powers_of_two() {
    let three = float::from_f64(Format::F4E2M1FN, 3.0);
    let scale = Number::from_f32(4.5);
    let scale = (Format::F32, &scale);
    let wide = float::scaling_extend(
        Format::F4E2M1FN,
        Format::F32,
        FastMath::NONE,
        &three,
        scale,
        &mut env(),
    );
    assert_eq!(wide, Number::from_f32(12.0));
    assert_eq!(
        float::scaling_truncate(
            Format::F32,
            Format::F4E2M1FN,
            Default::default(),
            &wide,
            scale,
            &mut env()
        ),
        three
    );
}
