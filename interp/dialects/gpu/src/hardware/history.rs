//! What threads have published at points of their execution, such as their fences. A thread gets
//! all that was published at the points which happen before it.

use std::collections::BTreeMap;

use mliri_machine::OpContext;
use mliri_machine::threads::{Progress, VectorClock};

/// So many points of one thread are told apart. An older one counts as having published what the
/// next one did, which can only order more.
const MAX_POINTS: usize = 64;

/// The points of each thread, oldest first. A later one publishes all that an earlier one does.
#[derive(Clone, Default)]
pub(super) struct History(BTreeMap<u32, Vec<Point>>);

#[derive(Clone)]
struct Point {
    at: Progress,
    published: VectorClock,
}

impl History {
    pub fn publish(&mut self, at: Progress, published: VectorClock) {
        let points = self.0.entry(at.thread).or_default();
        if points.len() == MAX_POINTS {
            points[0].published = points.remove(1).published;
        }
        points.push(Point { at, published });
    }

    /// All that has reached the running thread.
    pub fn received(&self, cx: &OpContext<'_>) -> VectorClock {
        let mut received = VectorClock::default();
        for points in self.0.values() {
            if let Some(latest) = points.iter().rfind(|point| cx.follows(point.at)) {
                received.join(&latest.published);
            }
        }
        received
    }
}
