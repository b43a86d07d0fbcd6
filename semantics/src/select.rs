//! The operations that do not care what the bits mean.

use crate::partial::Partial;
use crate::{Choice, Env, Number};

/// `select`: the arm that is not taken does not matter, even if it is poison.
///
/// Under an undef condition, the bits on which both arms agree stay defined.
pub fn select(condition: &Number, if_true: &Number, if_false: &Number) -> Number {
    let width = if_true.width();
    if let Some(poison) = condition.as_poison() {
        return Number::poison(width, poison);
    }
    if let Some(condition) = condition.to_bool() {
        return if condition { if_true } else { if_false }.clone();
    }
    match if_true.as_poison().and(if_false.as_poison()) {
        Some(poison) => Number::poison(width, poison),
        None => Partial::of(if_true).merge(&Partial::of(if_false)).into(),
    }
}

/// `freeze`: the chooser fills each undef bit, and all the bits of poison.
pub fn freeze(a: &Number, env: &mut Env) -> Number {
    if a.is_defined() {
        return a.clone();
    }
    let (mut bytes, undef) = a.to_le_bytes();
    if env.chooser.leaves_unknown(Choice::Freeze) {
        return Number::from_le_bytes(a.width(), &bytes, &undef);
    }
    for (bytes, undef) in bytes.chunks_mut(8).zip(undef.chunks(8)) {
        let mask = undef
            .iter()
            .rev()
            .fold(0, |mask, &byte| mask << 8 | u64::from(byte));
        let filling = env.chooser.bits_within(Choice::Freeze, mask).to_le_bytes();
        bytes
            .iter_mut()
            .zip(filling)
            .for_each(|(byte, filling)| *byte |= filling);
    }
    Number::from_le_bytes(a.width(), &bytes, &[])
}
