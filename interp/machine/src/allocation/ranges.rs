//! Sets of bytes, as the checks of promises remember them.

use std::collections::BTreeMap;
use std::ops::Range;

use mliri_ir::OpId;

/// Up to this many runs, those of different ops stay apart, so that a report can name the op.
const NAMED_RUNS: usize = 64;

/// Adjacent bytes of a [`ByteSet`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    start: u64,
    end: u64,
    /// The op that accessed them, unless several did.
    pub op: Option<OpId>,
}

impl Run {
    #[inline]
    fn overlaps(&self, bytes: &Range<u64>) -> bool {
        self.start < bytes.end && bytes.start < self.end
    }
}

/// Offsets or addresses, each with the op that added it.
#[derive(Clone, Debug, Default)]
pub struct ByteSet {
    /// The run that was added last. A loop that walks through memory only makes it longer. It may
    /// overlap the others.
    latest: Run,
    /// The other runs by their starts. They are disjoint.
    runs: BTreeMap<u64, Run>,
}

impl ByteSet {
    pub fn clear(&mut self) {
        self.latest = Run::default();
        self.runs.clear();
    }

    /// A run that has any of these bytes.
    #[inline]
    pub fn overlapping(&self, bytes: &Range<u64>) -> Option<Run> {
        if self.latest.overlaps(bytes) {
            return Some(self.latest);
        }
        if self.runs.is_empty() {
            return None;
        }
        self.last_overlapping(bytes)
    }

    fn last_overlapping(&self, bytes: &Range<u64>) -> Option<Run> {
        let (_, run) = self.runs.range(..bytes.end).next_back()?;
        run.overlaps(bytes).then_some(*run)
    }

    #[inline]
    pub fn insert(&mut self, bytes: Range<u64>, op: OpId) {
        let latest = &mut self.latest;
        let touches = latest.start <= bytes.end && bytes.start <= latest.end;
        let is_same_op = latest.op == Some(op);
        if touches && (is_same_op || self.runs.len() >= NAMED_RUNS) {
            latest.start = latest.start.min(bytes.start);
            latest.end = latest.end.max(bytes.end);
            latest.op = latest.op.filter(|_| is_same_op);
        } else if !bytes.is_empty() {
            self.file_latest();
            self.latest = Run {
                start: bytes.start,
                end: bytes.end,
                op: Some(op),
            };
        }
    }

    /// Moves the latest run among the others, in place of what they have of its bytes.
    fn file_latest(&mut self) {
        let mut run = std::mem::take(&mut self.latest);
        if run.start == run.end {
            return;
        }
        self.cut(&(run.start..run.end));
        let is_crowded = self.runs.len() > NAMED_RUNS;
        if let Some((_, before)) = self.runs.range(..run.start).next_back()
            && before.end == run.start
            && (before.op == run.op || is_crowded)
        {
            run.start = before.start;
            run.op = run.op.filter(|_| before.op == run.op);
        }
        self.runs.insert(run.start, run);
    }

    pub fn remove(&mut self, bytes: &Range<u64>) {
        if self.overlapping(bytes).is_some() {
            self.file_latest();
            self.cut(bytes);
        }
    }

    fn cut(&mut self, bytes: &Range<u64>) {
        while let Some(run) = self.last_overlapping(bytes) {
            self.runs.remove(&run.start);
            if run.start < bytes.start {
                let end = bytes.start;
                self.runs.insert(run.start, Run { end, ..run });
            }
            if bytes.end < run.end {
                let start = bytes.end;
                self.runs.insert(start, Run { start, ..run });
            }
        }
    }

    /// Whether the set has every one of these bytes.
    pub fn covers(&self, bytes: &Range<u64>) -> bool {
        let mut next = bytes.start;
        while next < bytes.end {
            match self.overlapping(&(next..next + 1)) {
                Some(run) => next = run.end,
                None => return false,
            }
        }
        true
    }

    /// The first stretch of these bytes that the set has, and the op that added it.
    pub fn first_part_of(&self, bytes: &Range<u64>) -> Option<(Range<u64>, Option<OpId>)> {
        let before = self.runs.range(..bytes.start).next_back();
        let within = self.runs.range(bytes.clone()).next();
        let filed = before.into_iter().chain(within).map(|(_, run)| run);
        let candidates = filed.chain([&self.latest]);
        let overlapping = candidates.filter(|run| !bytes.is_empty() && run.overlaps(bytes));
        let first = overlapping.min_by_key(|run| run.start)?;
        let part = first.start.max(bytes.start)..first.end.min(bytes.end);
        Some((part, first.op))
    }

    pub fn is_empty(&self) -> bool {
        self.all_runs().next().is_none()
    }

    /// As [`Self::append`], in time that grows only with the smaller set. Of bytes that both have,
    /// either op is kept.
    pub fn merge(&mut self, other: &mut Self) {
        if self.runs.len() < other.runs.len() {
            std::mem::swap(self, other);
        }
        self.append(other);
    }

    /// Moves all the bytes of `other` into this set.
    pub fn append(&mut self, other: &mut Self) {
        for run in other.all_runs() {
            self.file_latest();
            self.latest = run;
        }
        other.clear();
    }

    fn all_runs(&self) -> impl Iterator<Item = Run> {
        let runs = self.runs.values().chain([&self.latest]);
        runs.copied().filter(|run| run.start < run.end)
    }

    /// The bytes, as ranges that may overlap.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.all_runs().map(|run| run.start..run.end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_set_has_the_bytes_that_a_bitmap_has(
            steps in prop::collection::vec((0..2000u64, 1..12u64, 0..5u32), 0..600),
        ) {
            let mut set = ByteSet::default();
            let mut bitmap = [false; 2012];
            for (start, len, op) in steps {
                let bytes = start..start + len;
                let expected = &mut bitmap[start as usize..][..len as usize];
                prop_assert_eq!(set.overlapping(&bytes).is_some(), expected.contains(&true));
                prop_assert_eq!(set.covers(&bytes), !expected.contains(&false));
                let first = expected.iter().position(|&is_in| is_in);
                let part = set.first_part_of(&bytes);
                prop_assert_eq!(part.map(|(part, _)| (part.start - start) as usize), first);
                expected.fill(op > 0);
                if op > 0 {
                    set.insert(bytes, OpId(op));
                } else {
                    set.remove(&bytes);
                }
            }
        }
    }
}
