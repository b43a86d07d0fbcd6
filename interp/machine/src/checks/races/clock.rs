//! Sparse vector clocks.
//!
//! Each thread counts its own releases, and threads that meet at a barrier leave with one count.
//! Neighbours that do the same work therefore have the same count, and a clock over a million
//! threads is a few ranges.
//!
//! What a clock knows of CPU threads is exact. What it knows of a grid is coarsened once it has too
//! many ranges.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

/// Numbers from here on stand for asynchronous operations, not threads.
pub(crate) const FIRST_AGENT: u32 = 1 << 31;
/// How many spans a clock keeps apart for the threads of grids, and again for agents.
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
pub struct VectorClock {
    /// Of the threads of grids, and of agents.
    grid: Option<Arc<[Span]>>,
    cpu: Option<Arc<CpuSpans>>,
}

/// Two lists, each ascending and apart. A change copies only the short one, so the clocks of many
/// tasks share most of what they know.
#[derive(Clone, Debug, Default)]
struct CpuSpans {
    settled: Arc<[Span]>,
    recent: SmallVec<[Span; 4]>,
}

impl CpuSpans {
    fn add(&mut self, spans: &[Span]) {
        let Some(recent) = joined(&self.recent, spans) else {
            return;
        };
        if recent.len() <= MAX_SPANS {
            self.recent = recent.into();
            return;
        }
        if let Some(settled) = joined(&self.settled, &recent) {
            self.settled = settled.into();
        }
        self.recent.clear();
    }

    fn join(&mut self, other: &Self) {
        if !Arc::ptr_eq(&self.settled, &other.settled)
            && let Some(settled) = joined(&self.settled, &other.settled)
        {
            let is_theirs = settled[..] == other.settled[..];
            self.settled = if is_theirs {
                Arc::clone(&other.settled)
            } else {
                settled.into()
            };
        }
        self.add(&other.recent);
    }
}

/// The spans are in ascending order, and apart.
fn cover(spans: &[Span], thread: u32, time: u32) -> bool {
    let candidate = spans.get(spans.partition_point(|span| span.end <= thread));
    candidate.is_some_and(|span| span.covers(thread, time))
}

impl VectorClock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grid.is_none() && self.cpu.is_none()
    }

    /// Those that are not of CPU threads, in ascending order and apart.
    #[inline]
    fn spans(&self) -> &[Span] {
        self.grid.as_deref().unwrap_or_default()
    }

    #[inline(never)]
    pub(crate) fn covers(&self, thread: u32, time: u32) -> bool {
        let covers_it = |spans| cover(spans, thread, time);
        covers_it(self.spans())
            || self
                .cpu
                .as_ref()
                .is_some_and(|cpu| covers_it(&cpu.recent) || covers_it(&cpu.settled))
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        match (&self.grid, &other.grid) {
            (_, None) => {}
            (None, _) => self.grid.clone_from(&other.grid),
            (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            _ => self.add(other.spans()),
        }
        match (&mut self.cpu, &other.cpu) {
            (_, None) => {}
            (None, _) => self.cpu.clone_from(&other.cpu),
            (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            (Some(ours), Some(theirs)) => Arc::make_mut(ours).join(theirs),
        }
    }

    pub(crate) fn add_cpu_thread(&mut self, span: Span) {
        Arc::make_mut(self.cpu.get_or_insert_default()).add(&[span]);
    }

    pub(crate) fn union(clocks: impl Iterator<Item = Self>) -> Self {
        let mut union = Self::default();
        clocks.for_each(|clock| union.join(&clock));
        union
    }

    /// `spans` are in ascending order and apart, and are not of CPU threads.
    pub(crate) fn add(&mut self, spans: &[Span]) {
        let Some(mut joined) = joined(self.spans(), spans) else {
            return;
        };
        if joined.len() > MAX_SPANS {
            let agents = joined.partition_point(|span| span.first < FIRST_AGENT);
            coarsen(&mut joined, agents..usize::MAX);
            coarsen(&mut joined, 0..agents);
        }
        self.grid = Some(joined.into());
    }

    /// Leaves out what `known` covers.
    #[inline]
    pub(crate) fn without(&self, known: Span) -> Self {
        let is_news =
            |span: &&Span| !(known.covers(span.first, span.time) && span.end <= known.end);
        let grid = match self.spans().iter().filter(is_news).count() {
            0 => None,
            count if count == self.spans().len() => self.grid.clone(),
            _ => Some(self.spans().iter().filter(is_news).copied().collect()),
        };
        let has_news = |cpu: &Arc<CpuSpans>| {
            cpu.recent
                .iter()
                .chain(&*cpu.settled)
                .any(|it| is_news(&it))
        };
        let cpu = self.cpu.clone().filter(has_news);
        Self { grid, cpu }
    }
}

/// The pointwise maximum of two lists, or `None` if that is `ours`. Each is in ascending order and
/// apart. Clocks that meet mostly differ in a few spans, so only those are merged.
fn joined(ours: &[Span], spans: &[Span]) -> Option<Vec<Span>> {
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
        return None;
    };
    let (before, rest) = ours.split_at(ours.partition_point(|span| span.end < first.first));
    let (touched, after) = rest.split_at(rest.partition_point(|span| span.first <= last.end));
    if matches!(spans, [only] if include(touched, *only)) {
        return None;
    }
    let merged = pointwise_max(touched, spans);
    if merged[..] == *touched {
        return None;
    }
    Some([before, &merged, after].concat())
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
    fn a_clock_is_exact_for_any_number_of_cpu_threads() {
        let mut clock = VectorClock::default();
        for thread in 1..1000 {
            let mut task = clock.clone();
            task.add_cpu_thread(Span::new(2 * thread..2 * thread + 1, thread));
            clock.join(&task);
        }
        for thread in 1..1000 {
            assert!(clock.covers(2 * thread, thread));
            assert!(!clock.covers(2 * thread, thread + 1));
            assert!(!clock.covers(2 * thread + 1, 1));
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
