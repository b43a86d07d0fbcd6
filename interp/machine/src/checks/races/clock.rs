//! Sparse vector clocks.
//!
//! Each thread counts its own releases, and threads that meet at a barrier leave with one count.
//! Neighbours that do the same work therefore have the same count, and a clock over a million
//! threads is a few ranges.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

/// Numbers from here on stand for asynchronous operations, not threads.
pub(crate) const FIRST_AGENT: u32 = 1 << 31;
/// How many spans a clock keeps apart for threads, and again for agents.
const MAX_SPANS: usize = 128;

/// What some threads did up to a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub first: u32,
    pub end: u32,
    pub time: u32,
}

impl Span {
    pub fn new(threads: Range<u32>, time: u32) -> Self {
        Self {
            first: threads.start,
            end: threads.end,
            time,
        }
    }

    #[inline(always)]
    pub fn covers(self, thread: u32, time: u32) -> bool {
        thread.wrapping_sub(self.first) < self.end - self.first && time <= self.time
    }
}

/// A set of accesses that is closed under happens-before. Cheap to clone; the default is empty.
#[derive(Clone, Debug, Default)]
pub struct VectorClock(Option<Arc<[Span]>>);

impl VectorClock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// In ascending order, and apart.
    #[inline]
    fn spans(&self) -> &[Span] {
        self.0.as_deref().unwrap_or_default()
    }

    #[inline(never)]
    pub(crate) fn covers(&self, thread: u32, time: u32) -> bool {
        let spans = self.spans();
        spans
            .get(spans.partition_point(|span| span.end <= thread))
            .is_some_and(|span| span.covers(thread, time))
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (None, _) => self.clone_from(other),
            (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            _ => self.add(other.spans()),
        }
    }

    pub(crate) fn union(clocks: impl Iterator<Item = Self>) -> Self {
        let mut union = Self::default();
        clocks.for_each(|clock| union.join(&clock));
        union
    }

    /// `spans` are in ascending order, and apart. Clocks that meet mostly differ in a few, so only
    /// those are merged.
    pub(crate) fn add(&mut self, spans: &[Span]) {
        let ours = self.spans();
        let spans = &spans[ours
            .iter()
            .zip(spans)
            .take_while(|(known, other)| known == other)
            .count()..];
        let shared_end = ours
            .iter()
            .rev()
            .zip(spans.iter().rev())
            .take_while(|(known, other)| known == other)
            .count();
        let spans = &spans[..spans.len() - shared_end];
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
            return;
        };
        let (before, rest) = ours.split_at(ours.partition_point(|span| span.end < first.first));
        let (touched, after) = rest.split_at(rest.partition_point(|span| span.first <= last.end));
        if matches!(spans, [only] if include(touched, *only)) {
            return;
        }
        let merged = pointwise_max(touched, spans);
        if merged[..] == *touched {
            return;
        }
        let mut joined = [before, &merged, after].concat();
        if joined.len() > MAX_SPANS {
            let agents = joined.partition_point(|span| span.first < FIRST_AGENT);
            coarsen(&mut joined, agents..usize::MAX);
            // The first is the main thread, which is worth keeping exact.
            coarsen(&mut joined, 1..agents);
        }
        self.0 = Some(joined.into());
    }

    /// Leaves out what `known` covers.
    #[inline]
    pub(crate) fn without(&self, known: Span) -> Self {
        let is_news =
            |span: &&Span| !(known.covers(span.first, span.time) && span.end <= known.end);
        match self.spans().iter().filter(is_news).count() {
            0 => Self::default(),
            count if count == self.spans().len() => self.clone(),
            _ => Self(Some(self.spans().iter().filter(is_news).copied().collect())),
        }
    }
}

type Spans = SmallVec<[Span; 16]>;

/// Whether the spans, which touch `span`, leave no gap in it and are no earlier.
fn include(spans: &[Span], span: Span) -> bool {
    let reach = |at: u32, next: &Span| {
        if next.first <= at && next.time >= span.time {
            next.end.max(at)
        } else {
            at
        }
    };
    spans.iter().fold(span.first, reach) >= span.end
}

fn pointwise_max(mut one: &[Span], mut other: &[Span]) -> Spans {
    let mut joined = Spans::new();
    let mut at = 0;
    loop {
        // The time of a list at `at`, and where that changes.
        let look = |spans: &mut &[Span]| {
            while spans.split_first().is_some_and(|(span, _)| span.end <= at) {
                *spans = &spans[1..];
            }
            spans.first().map(|span| {
                if span.first <= at {
                    (span.time, span.end)
                } else {
                    (0, span.first)
                }
            })
        };
        let (time, end) = match (look(&mut one), look(&mut other)) {
            (Some(a), Some(b)) => (a.0.max(b.0), a.1.min(b.1)),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => return joined,
        };
        match joined.last_mut() {
            Some(last) if last.end == at && last.time == time => last.end = end,
            _ if time > 0 => joined.push(Span {
                first: at,
                end,
                time,
            }),
            _ => {}
        }
        at = end;
    }
}

/// Merges the oldest spans of a part that has too many. The clock then covers more, which can only
/// hide a race.
fn coarsen(spans: &mut Vec<Span>, part: Range<usize>) {
    let len = part.end.min(spans.len()).saturating_sub(part.start);
    if len > MAX_SPANS {
        let last = part.start + len - MAX_SPANS / 2;
        let first = spans[part.start];
        let merged = spans
            .drain(part.start + 1..=last)
            .fold(first, |merged, span| Span {
                end: span.end,
                time: merged.time.max(span.time),
                ..merged
            });
        spans[part.start] = merged;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_is_the_pointwise_maximum() {
        let mut chooser = mliri_semantics::Chooser::new(1);
        let mut draw = |bound| chooser.choose(mliri_semantics::Choice::Unspecified, bound) as u32;
        for _ in 0..200 {
            let mut clock = VectorClock::default();
            let mut other = VectorClock::default();
            let mut dense = [0; 48];
            for _ in 0..12 {
                let first = draw(40);
                let span = Span::new(first..first + 1 + draw(8), 1 + draw(4));
                // One of two clocks learns of it, and sometimes the second hears from the first.
                if draw(2) == 0 { &mut clock } else { &mut other }.add(&[span]);
                if draw(3) == 0 {
                    other.join(&clock);
                }
                dense[span.first as usize..span.end as usize]
                    .iter_mut()
                    .for_each(|time| *time = span.time.max(*time));
            }
            clock.join(&other);
            assert!(
                clock
                    .spans()
                    .array_windows()
                    .all(|[one, next]| one.end < next.first || one.time != next.time)
            );
            for (thread, time) in (0..48).flat_map(|thread| (1..6).map(move |time| (thread, time)))
            {
                assert_eq!(clock.covers(thread, time), time <= dense[thread as usize]);
            }
        }
    }

    #[test]
    fn a_full_clock_forgets_nothing() {
        let mut clock = VectorClock::default();
        (1..1000).for_each(|thread| clock.add(&[Span::new(2 * thread..2 * thread + 1, thread)]));
        assert!(clock.spans().len() <= MAX_SPANS + 1);
        assert!((1..1000).all(|thread| clock.covers(2 * thread, thread)));
        assert!(!clock.covers(2 * 999 - 1, 1));
    }
}
