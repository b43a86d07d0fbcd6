//! The pseudo-random sequences of glibc.

use std::collections::VecDeque;

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::value::Pointer;

use super::{load_integer, store_integer};
use crate::runtime::native::Define;

/// `random`: each term is the sum of those 31 and 3 before it.
#[derive(Clone)]
struct Additive(VecDeque<u32>);

impl Additive {
    const DEGREE: usize = 31;
    const SEPARATION: usize = 3;

    fn new(seed: u32) -> Self {
        let lehmer =
            |term: &u32| Some((16807 * i64::from(*term as i32)).rem_euclid(i32::MAX.into()) as u32);
        let mut generator = Self(
            std::iter::successors(Some(seed.max(1)), lehmer)
                .take(Self::DEGREE)
                .collect(),
        );
        generator.0.rotate_left(Self::SEPARATION);
        (0..10 * Self::DEGREE).for_each(|_| _ = generator.next());
        generator
    }

    fn next(&mut self) -> u64 {
        let term = self.0[0].wrapping_add(self.0[Self::DEGREE - Self::SEPARATION]);
        self.0.pop_front();
        self.0.push_back(term);
        (term >> 1).into()
    }
}

impl Default for Additive {
    fn default() -> Self {
        Self::new(1)
    }
}

/// POSIX's `drand48`.
#[derive(Clone, Default)]
struct Congruential(u64);

fn next_48_bits(cx: &mut OpContext<'_>) -> u64 {
    let Congruential(state) = cx.state();
    *state = state.wrapping_mul(0x5_DEEC_E66D).wrapping_add(11) % (1 << 48);
    *state
}

pub(super) fn register(library: &mut Library) {
    for name in ["rand", "random"] {
        library.define(name, |cx, ()| Ok(cx.state::<Additive>().next()));
        library.define(&format!("s{name}"), |cx, seed| {
            *cx.state() = Additive::new(seed);
            Ok(())
        });
    }
    library.define("rand_r", |cx, seed: Pointer| {
        let mut state = load_integer(cx, seed, 32, "the seed")? as u32;
        let result = [11, 10, 10].into_iter().fold(0, |result, bits| {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12345);
            result << bits | (state >> 16) & ((1 << bits) - 1)
        });
        store_integer(cx, seed, 32, state.into()).map(|()| result)
    });
    library.define("srand48", |cx, seed: u32| {
        *cx.state() = Congruential(u64::from(seed) << 16 | 0x330E);
        Ok(())
    });
    library.define("drand48", |cx, ()| {
        Ok(next_48_bits(cx) as f64 / (1u64 << 48) as f64)
    });
    library.define("lrand48", |cx, ()| Ok(next_48_bits(cx) >> 17));
    library.define("mrand48", |cx, ()| {
        Ok(i64::from((next_48_bits(cx) >> 16) as i32))
    });
}
