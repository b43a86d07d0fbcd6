//! Cluster launch control (PTX ISA, `clusterlaunchcontrol`): a running cluster cancels one that has
//! not started, and does its work.

use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_semantics::{Number, Word};

use super::copies::Delivery;
use super::require_shared;

/// The response is opaque. Ours has four words: x, y and z, and whether there was a cluster.
const RESPONSE_SIZE: u64 = 16;
const SUCCESS: u32 = 3;

/// `try_cancel`. With `is_for_all`, every block of the cluster gets the response.
pub(crate) fn try_cancel(
    cx: &mut OpContext<'_>,
    response: Pointer,
    barrier: Pointer,
    is_for_all: bool,
) -> Result<()> {
    require_shared(cx, response, RESPONSE_SIZE, "the response of try_cancel")?;
    let words = match cx.cancel_cluster() {
        Some([x, y, z]) => [x, y, z, 1],
        None => [0; 4],
    };
    let blocks = cx.position()?.launch.cluster_blocks();
    let delivery = Delivery {
        multicast: is_for_all.then(|| u32::MAX >> u32::BITS.saturating_sub(blocks)),
        ..Delivery::new(response, barrier)
    };
    delivery.complete(cx, RESPONSE_SIZE, |cx, target| {
        words.into_iter().zip(0..).try_for_each(|(word, index)| {
            let word = Word::defined(word.into());
            cx.memory.store_word(target.offset(4 * index), 32, 4, word)
        })
    })
}

pub(crate) fn load_response(cx: &mut OpContext<'_>, response: Pointer) -> Result<Number> {
    let low = cx.memory.load_word(response, 64, RESPONSE_SIZE)?;
    let high = cx.memory.load_word(response.offset(8), 64, 8)?;
    Ok(Number::from_word(64, low).concat(&Number::from_word(64, high)))
}

/// `query_cancel.is_canceled`.
pub(crate) fn is_cancelled(response: &Number) -> Number {
    response.extract(32 * SUCCESS, 1)
}

/// `query_cancel.get_first_ctaid`, which is undefined if nothing was cancelled.
pub(crate) fn first_block(response: &Number, axis: u32) -> Number {
    match is_cancelled(response).to_bool() {
        Some(false) => Number::undef(32),
        _ => response.extract(32 * axis, 32),
    }
}
