//! What `std::unordered_map` and its kin leave to the library. The hash and the sizes are those of
//! libstdc++, since they decide the order of iteration.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext};

use crate::runtime::c::{load_integer, store_integer};
use crate::runtime::native::{Define, Unchecked};

/// A `_Prime_rehash_policy` is the greatest load factor, then the size at which the table next
/// grows.
const NEXT_RESIZE: i64 = 8;
const POLICY: &str = "the policy of a hash table";
/// How many elements a table makes room for when it first grows.
const FIRST_SIZE: u64 = 11;

const BUCKET_COUNTS: &[u64] = &[
    2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89, 97,
    103, 109, 113, 127, 137, 139, 149, 157, 167, 179, 193, 199, 211, 227, 241, 257, 277, 293, 313,
    337, 359, 383, 409, 439, 467, 503, 541, 577, 619, 661, 709, 761, 823, 887, 953, 1031, 1109,
    1193, 1289, 1381, 1493, 1613, 1741, 1879, 2029, 2179, 2357, 2549, 2753, 2971, 3209, 3469, 3739,
    4027, 4349, 4703, 5087, 5503, 5953, 6427, 6949, 7517, 8123, 8783, 9497, 10273, 11113, 12011,
    12983, 14033, 15173, 16411, 17749, 19183, 20753, 22447, 24281, 26267, 28411, 30727, 33223,
    35933, 38873, 42043, 45481, 49201, 53201, 57557, 62233, 67307, 72817, 78779, 85229, 92203,
    99733, 107897, 116731, 126271, 136607, 147793, 159871, 172933, 187091, 202409, 218971, 236897,
    256279, 277261, 299951, 324503, 351061, 379787, 410857, 444487, 480881, 520241, 562841, 608903,
    658753, 712697, 771049, 834181, 902483, 976369, 1056323, 1142821, 1236397, 1337629, 1447153,
    1565659, 1693859, 1832561, 1982627, 2144977, 2320627, 2510653, 2716249, 2938679, 3179303,
    3439651, 3721303, 4026031, 4355707, 4712381, 5098259, 5515729, 5967347, 6456007, 6984629,
    7556579, 8175383, 8844859, 9569143, 10352717, 11200489, 12117689, 13109983, 14183539, 15345007,
    16601593, 17961079, 19431899, 21023161, 22744717, 24607243, 26622317, 28802401, 31160981,
    33712729, 36473443, 39460231, 42691603,
];

pub(super) fn register(library: &mut Library) {
    library.define(
        "_ZSt11_Hash_bytesPKvmm",
        |cx, (Unchecked(start), size, seed): (_, u64, u64)| {
            Ok(murmur(
                cx.memory.read_bytes(start, size, "a byte to hash")?,
                seed,
            ))
        },
    );
    library.define(
        "_ZNKSt8__detail20_Prime_rehash_policy11_M_next_bktEm",
        next_bucket_count,
    );
    library.define(
        "_ZNKSt8__detail20_Prime_rehash_policy14_M_need_rehashEmmm",
        |cx, (policy, buckets, elements, added): (Pointer, u64, u64, u64)| {
            let count = grown_bucket_count(cx, policy, buckets, elements.saturating_add(added))?;
            let fields = vec![
                Value::int(8, count.is_some().into()),
                Value::int(64, count.unwrap_or(0) as i64),
            ];
            Flow::result(Value::from_fields(fields))
        },
    );
}

/// MurmurHash64A.
fn murmur(bytes: &[u8], seed: u64) -> u64 {
    let multiply = |word: u64| word.wrapping_mul(0xC6A4_A793_5BD1_E995);
    let mix = |word: u64| word ^ word >> 47;
    let hash = bytes
        .chunks(8)
        .fold(seed ^ multiply(bytes.len() as u64), |hash, chunk| {
            let word = chunk
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte));
            multiply(
                hash ^ if chunk.len() == 8 {
                    multiply(mix(multiply(word)))
                } else {
                    word
                },
            )
        });
    mix(multiply(mix(hash)))
}

fn load_factor(cx: &mut OpContext<'_>, policy: Pointer) -> Result<f64> {
    Ok(f32::from_bits(load_integer(cx, policy, 32, POLICY)? as u32).into())
}

fn plan_next_resize(cx: &mut OpContext<'_>, policy: Pointer, buckets: u64) -> Result<()> {
    let size = buckets as f64 * load_factor(cx, policy)?;
    store_integer(cx, policy.offset(NEXT_RESIZE), 64, size as u64)
}

fn next_bucket_count(cx: &mut OpContext<'_>, (policy, least): (Pointer, u64)) -> Result<u64> {
    if least == 0 {
        return Ok(1);
    }
    let count = BUCKET_COUNTS.iter().copied().find(|&count| count >= least);
    let count =
        count.ok_or_else(|| Stop::unsupported(format!("a hash table of {least} buckets")))?;
    plan_next_resize(cx, policy, count).map(|()| count)
}

/// `None` if the table can hold `elements` as it is.
fn grown_bucket_count(
    cx: &mut OpContext<'_>,
    policy: Pointer,
    buckets: u64,
    elements: u64,
) -> Result<Option<u64>> {
    let next_resize = load_integer(cx, policy.offset(NEXT_RESIZE), 64, POLICY)?;
    if elements <= next_resize {
        return Ok(None);
    }
    let needed = (elements.max(if next_resize == 0 { FIRST_SIZE } else { 0 }) as f64
        / load_factor(cx, policy)?) as u64;
    if needed < buckets {
        return plan_next_resize(cx, policy, buckets).map(|()| None);
    }
    next_bucket_count(
        cx,
        (
            policy,
            needed.saturating_add(1).max(buckets.saturating_mul(2)),
        ),
    )
    .map(Some)
}
