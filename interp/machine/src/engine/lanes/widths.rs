//! Chooses how many iterations of each loop run at a time.
//!
//! The lanes at a statement are the product of the widths of the loops around it. Inner loops get
//! theirs first, because their accesses tend to be adjacent, and outer ones make up what is
//! lacking.

use super::dependence::is_independent;
use super::nest::{Loop, LoopId, Nest, NodeId, Piece, Statement, touches};

/// The columns of a short body fit the host's first cache at this many lanes.
const LANES_OF_SHORT_BODY: u64 = 1024;
const LANES_OF_LONG_BODY: u64 = 256;
const LONGEST_SHORT_BODY: usize = 24;
const MAX_LANES: u64 = 2048;

/// What it takes to run some statements.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    /// How often a statement is chosen and started.
    pub dispatches: u64,
    /// How many numbers the statements handle.
    pub numbers: u64,
}

impl Effort {
    const ONE: Self = Self {
        dispatches: 1,
        numbers: 1,
    };

    fn add(&mut self, other: Self) {
        self.dispatches = self.dispatches.saturating_add(other.dispatches);
        self.numbers = self.numbers.saturating_add(other.numbers);
    }

    /// Of a loop with this as its body.
    fn repeated(self, count: u64, width: u64) -> Self {
        Self {
            dispatches: self.dispatches.saturating_mul(count.div_ceil(width)),
            numbers: self.numbers.saturating_mul(count),
        }
    }
}

struct Chooser<'a> {
    nest: &'a Nest,
    /// For each loop.
    widths: Vec<u64>,
    /// For each loop, whether a node of its body is used after it.
    is_escaped: Vec<bool>,
    /// For each node, the innermost loop around its definition.
    homes: Vec<Option<LoopId>>,
    parents: Vec<Option<LoopId>>,
    is_open: Vec<bool>,
}

/// Gives the width of each loop, and what the nest then takes.
pub fn choose(nest: &Nest) -> (Vec<u64>, Effort) {
    let loops = nest.counters.loops();
    let mut chooser = Chooser {
        nest,
        widths: vec![1; loops],
        is_escaped: vec![false; loops],
        homes: vec![None; nest.nodes.len()],
        parents: vec![None; loops],
        is_open: vec![false; loops],
    };
    chooser.find_escapes(&nest.body, None);
    chooser.wish(&nest.body);
    let effort = chooser.grant(&nest.body, 1);
    (chooser.widths, effort)
}

impl Chooser<'_> {
    fn find_escapes(&mut self, body: &[Statement], around: Option<LoopId>) {
        for statement in body {
            statement
                .operands()
                .iter()
                .for_each(|&node| self.note_use(node));
            if let Some(node) = statement.result() {
                self.homes[node.0 as usize] = around;
            }
            let Statement::Loop(inner) = statement else {
                continue;
            };
            for carried in &inner.carried {
                self.note_use(carried.initial);
                self.homes[carried.current.0 as usize] = Some(inner.id);
            }
            self.parents[inner.id.0] = around;
            self.is_open[inner.id.0] = true;
            self.find_escapes(&inner.body, Some(inner.id));
            inner
                .carried
                .iter()
                .for_each(|carried| self.note_use(carried.next));
            self.is_open[inner.id.0] = false;
        }
    }

    fn note_use(&mut self, node: NodeId) {
        let mut home = self.homes[node.0 as usize];
        while let Some(left) = home.filter(|id| !self.is_open[id.0]) {
            self.is_escaped[left.0] = true;
            home = self.parents[left.0];
        }
    }

    fn may_be_lanes(&self, the_loop: &Loop) -> bool {
        if !the_loop.carried.is_empty() || self.is_escaped[the_loop.id.0] {
            return false;
        }
        let mut whole = Piece {
            id: the_loop.id,
            first: 0,
            accesses: Vec::new(),
        };
        touches(&the_loop.body, &mut whole.accesses);
        is_independent(&self.nest.counters, &[whole])
    }

    /// Gives each loop the width that it would want if no loop around it had any. Gives the effort
    /// then, and the length of the longest body.
    fn wish(&mut self, body: &[Statement]) -> (Effort, usize) {
        let mut effort = Effort::default();
        let mut longest = body.len();
        for statement in body {
            let Statement::Loop(inner) = statement else {
                effort.add(Effort::ONE);
                continue;
            };
            let (of_body, length) = self.wish(&inner.body);
            let target = match length {
                0..=LONGEST_SHORT_BODY => LANES_OF_SHORT_BODY,
                _ => LANES_OF_LONG_BODY,
            };
            let count = self.nest.counters.count(inner.id);
            let mean_lanes = (of_body.numbers / of_body.dispatches.max(1)).max(1);
            let wanted = (target + mean_lanes / 2) / mean_lanes;
            if wanted > 1 && self.may_be_lanes(inner) {
                self.widths[inner.id.0] = count.div_ceil(count.div_ceil(wanted));
            }
            effort.add(of_body.repeated(count, self.widths[inner.id.0]));
            longest = longest.max(length);
        }
        (effort, longest)
    }

    /// Narrows the loops that have too many lanes around them. Only the outermost loop that has
    /// lanes may have fewer in its last turn, so that the lanes in use are always the first.
    fn grant(&mut self, body: &[Statement], lanes: u64) -> Effort {
        let mut effort = Effort::default();
        for statement in body {
            let Statement::Loop(inner) = statement else {
                effort.add(Effort::ONE);
                continue;
            };
            let count = self.nest.counters.count(inner.id);
            let mut width = self.widths[inner.id.0].min(MAX_LANES / lanes);
            while lanes > 1 && !count.is_multiple_of(width) {
                width -= 1;
            }
            self.widths[inner.id.0] = width;
            let mut of_body = self.grant(&inner.body, lanes * width);
            of_body.add(Effort::ONE);
            effort.add(of_body.repeated(count, width));
        }
        effort
    }
}
