//! The representation of numbers.

use dashu_int::UBig;
use mliri_semantics::{Cause, Number, Poison, Word};
use proptest::prelude::*;

#[test]
fn every_poison_survives_a_word_and_differs_from_undef() {
    for &cause in Cause::ALL {
        for op in [0, 7, u32::MAX] {
            let poison = Poison { cause, op };
            assert_eq!(Word::poison(poison).as_poison(), Some(poison));
            assert_eq!(
                Number::from_word(1, Word::poison(poison)).as_poison(),
                Some(poison)
            );
            assert_eq!(
                Number::poison(200, poison).extract(190, 8).as_poison(),
                Some(poison)
            );
        }
    }
    assert_eq!(Word::undef(64).as_poison(), None);
    assert_eq!(
        Number::from_le_bytes(64, &[1; 8], &[0xff; 8]),
        Number::undef(64)
    );
}

#[test]
fn accessors_refuse_what_does_not_fit_or_is_not_defined() {
    let minus_one = Number::from_i64(200, -1);
    assert_eq!(
        (minus_one.to_i64(), minus_one.to_u64(), minus_one.word()),
        (Some(-1), None, None)
    );
    assert_eq!(Number::from_u64(100, u64::MAX).to_i64(), None);
    assert_eq!(Number::from_u64(8, 2).to_bool(), None);
    assert_eq!(
        Number::from_word(8, Word { bits: 2, meta: 1 }).to_u64(),
        None
    );
    assert_eq!(Number::undef(0), Number::zero(0));
}

fn any_number() -> impl Strategy<Value = Number> {
    (0..200u32, any::<[u8; 25]>(), any::<Option<[u8; 25]>>()).prop_map(|(width, bits, undef)| {
        Number::from_masked(
            width,
            UBig::from_le_bytes(&bits),
            UBig::from_le_bytes(&undef.unwrap_or_default()),
        )
    })
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn bytes_round_trip(number in any_number()) {
        let (bytes, undef) = number.to_le_bytes();
        prop_assert_eq!([bytes.len(), undef.len()], [number.width().div_ceil(8) as usize; 2]);
        prop_assert_eq!(Number::from_le_bytes(number.width(), &bytes, &undef), number);
    }

    #[test]
    fn extract_undoes_concat(low in any_number(), high in any_number()) {
        let both = low.concat(&high);
        prop_assert_eq!(both.extract(low.width(), high.width()), high);
        prop_assert_eq!(both.extract(0, low.width()), low);
    }
}
