//! The lanes of a tensor of pointers into one allocation.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use mliri_semantics::Word;

use super::Pointer;
use crate::host::vectorised;
use crate::meter;

/// Defined pointers of one provenance. A loop that moves a tile of pointers moves only `origin`, so
/// what is known about their pattern is worked out once.
#[derive(Clone, Debug)]
pub struct Addresses {
    origin: Pointer,
    pattern: Arc<Pattern>,
}

#[derive(Debug)]
struct Pattern {
    /// Of each lane from the origin. They wrap.
    offsets: Vec<u64>,
    /// The first size of an element that [`Addresses::run_ends`] was asked about, and the answer.
    run_ends: OnceLock<(u64, Vec<usize>)>,
}

impl Addresses {
    /// They have the provenance of `pointer`, which is defined.
    pub fn new(pointer: Pointer, addresses: Vec<u64>) -> Self {
        meter::note_made(size_of_val(&addresses[..]));
        let pattern = Pattern {
            offsets: addresses,
            run_ends: OnceLock::new(),
        };
        Self {
            origin: pointer.with_address(0),
            pattern: Arc::new(pattern),
        }
    }

    /// A pointer with the provenance of all.
    pub fn origin(&self) -> Pointer {
        self.origin
    }

    pub(super) fn count(&self) -> usize {
        self.pattern.offsets.len()
    }

    #[inline]
    pub fn get(&self, lane: usize) -> Pointer {
        let bits = self
            .origin
            .address()
            .wrapping_add(self.pattern.offsets[lane]);
        Pointer(Word {
            bits,
            ..self.origin.0
        })
    }

    /// The address in each lane.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = u64> {
        let origin = self.origin.address();
        let offsets = self.pattern.offsets.iter();
        offsets.map(move |offset| origin.wrapping_add(*offset))
    }

    /// Each lane, this many bytes on.
    pub fn moved(&self, distance: i64) -> Self {
        Self {
            origin: self.origin.offset(distance),
            pattern: Arc::clone(&self.pattern),
        }
    }

    /// The lane after each run of lanes that point to adjacent elements of `size` bytes.
    pub fn run_ends(&self, size: u64) -> Cow<'_, [usize]> {
        let Pattern { offsets, run_ends } = &*self.pattern;
        let (known_size, ends) = run_ends.get_or_init(|| (size, find_run_ends(offsets, size)));
        if *known_size == size {
            ends.into()
        } else {
            find_run_ends(offsets, size).into()
        }
    }
}

fn find_run_ends(offsets: &[u64], size: u64) -> Vec<usize> {
    let mut ends = Vec::new();
    vectorised(
        #[inline(always)]
        || {
            let mut end = 0;
            while end < offsets.len() {
                end += count_adjacent(&offsets[end..], size);
                ends.push(end);
            }
        },
    );
    ends
}

/// How many of the addresses, from the first on, each lie `size` bytes after the one before.
#[inline(always)]
fn count_adjacent(addresses: &[u64], size: u64) -> usize {
    // A block has no early exit, so that the host's compiler vectorises it. Most rows are a whole
    // number of blocks.
    const BLOCK: usize = 16;
    let expected = |lane: usize| addresses[0].wrapping_add(size.wrapping_mul(lane as u64));
    let mut count = 0;
    while let Some(block) = addresses[count..].first_chunk::<BLOCK>() {
        let gap = |lane: usize| block[lane] ^ expected(count + lane);
        if gap(0) != 0 || (0..BLOCK).fold(0, |gaps, lane| gaps | gap(lane)) != 0 {
            break;
        }
        count += BLOCK;
    }
    let rest = addresses.iter().enumerate().skip(count);
    count
        + rest
            .take_while(|&(lane, &address)| address == expected(lane))
            .count()
}
