//! Whether two sets of address ranges share a byte.

use std::ops::Range;

pub(super) fn overlap(mut one: Vec<Range<u64>>, mut other: Vec<Range<u64>>) -> bool {
    for ranges in [&mut one, &mut other] {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
    }
    // A range that ends before the other set's next one starts meets none of that set's later ones.
    let mut one = one.iter().peekable();
    let mut other = other.iter().peekable();
    while let (Some(left), Some(right)) = (one.peek(), other.peek()) {
        if left.end <= right.start {
            one.next();
        } else if right.end <= left.start {
            other.next();
        } else {
            return true;
        }
    }
    false
}
