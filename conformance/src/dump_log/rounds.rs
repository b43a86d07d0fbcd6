//! Grouping the dumps of single functions.
//!
//! A nested pipeline dumps each function after each pass. A stage for each dump would cost the size
//! of the module each time, so the dumps are sorted into rounds, in each of which a function
//! changes at most once, and a round is one stage. That order is one in which the compiler could
//! have run them, since a nested pass does not look at other functions.

use rustc_hash::FxHashMap;

use super::Part;

/// Changes of functions, in groups that each change a function at most once.
#[derive(Default)]
pub(super) struct Rounds {
    pub rounds: Vec<Vec<Part>>,
    /// For each function, the first round after its last change.
    next_free: FxHashMap<String, usize>,
    /// Whether no change may move ahead of one that the log has before it.
    keeps_order: bool,
}

impl Rounds {
    pub fn new(keeps_order: bool) -> Self {
        Self {
            keeps_order,
            ..Self::default()
        }
    }

    pub fn add(&mut self, part: Part) {
        let earliest = if self.keeps_order {
            self.rounds.len().saturating_sub(1)
        } else {
            0
        };
        let next_free = self.next_free.entry(part.symbol.clone()).or_default();
        let round = earliest.max(*next_free);
        *next_free = round + 1;
        if round == self.rounds.len() {
            self.rounds.push(Vec::new());
        }
        self.rounds[round].push(part);
    }
}
