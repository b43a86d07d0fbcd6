//! Tracing the iterations of a loop all at once.
//!
//! A loop is cut into *pieces*: runs of iterations that take the same path. The tracer guesses how
//! each slot changes from one iteration to the next, traces the body once under that guess, and
//! accepts the piece if the slots end as the guess says. That proves it, by induction. Otherwise
//! the slots show a better guess. The machine remembers the guesses that held, so a nest that runs
//! again is traced only once.

use mliri_ir::OpId;
use rustc_hash::FxHashMap;

use super::frame::Time;
use super::{Bits, Cost, Scalar, TracedValues, Tracer};
use crate::engine::lanes::nest::{
    Affine, Carried, Loop, LoopId, NodeId, Packing, Piece, Statement, touches,
};
use crate::instruction::Target;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::provenance;

/// A loop is taken to have this many iterations until a branch ends it sooner.
pub(super) const MAX_ITERATIONS: u64 = 1 << 40;
/// Enough for a loop over the lanes of a vector, which takes a piece for each.
pub(super) const MAX_PIECES: usize = crate::instruction::MAX_LANES + 2;
const MAX_GUESSES: usize = 4;
/// The tracer recurses for each loop.
const MAX_DEPTH: usize = 32;

/// Traces one iteration of a nest, from its indices and the values that it carries.
type NestBody<'f, T> = dyn FnMut(&mut T, &[Scalar], TracedValues) -> Attempt<TracedValues> + 'f;

/// Names a loop of the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LoopKey {
    /// By its function and its header.
    Natural(OpId, Target),
    /// By the op whose hook traces it, and how many loops are around it.
    OfHook(OpId, usize),
}

/// How a slot changes from one iteration to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    /// It is an induction variable with this step.
    Step(i64),
    /// It depends on data, so a node carries it.
    Data(Packing),
}

/// The slots that an iteration reads and then changes.
type Guess = Vec<(usize, Change)>;

/// For each loop, the guess that held when it was last traced.
#[derive(Default)]
pub struct Guesses(FxHashMap<LoopKey, Guess>);

pub(super) struct OpenLoop {
    id: LoopId,
    /// The statements and the cost of the iteration around it, so far.
    outer_body: Vec<Statement>,
    outer_cost: Cost,
    outer_start: Time,
}

/// How an iteration ends.
pub(super) enum Ending {
    /// The loop is over, and the code goes on here.
    Leaves(Target),
    /// The next iteration begins here.
    Repeats(Target),
    /// As `Repeats`, but the last iteration of the piece is traced only as far as a branch.
    RepeatsFromBranch {
        branch: Target,
        branch_time: Time,
        edge_cost: Cost,
    },
}

/// A piece that has been traced.
pub(super) struct Accepted {
    id: LoopId,
    /// Where the code goes on.
    pub next: Target,
    /// How many statements came before it in the body that holds it.
    position: usize,
}

/// A slot's value at the start of an iteration, under a guess.
struct Assumption {
    slot: usize,
    change: Change,
    value: Scalar,
    /// For a slot that holds data, the node with its value before the loop.
    initial: Option<NodeId>,
}

/// What the iterations of a hook's loop may do to each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Sequential,
    /// It is undefined behaviour if two of them race, so the nest declines unless none can.
    Parallel,
}

/// The loop of a hook: its index runs from `lower` up to, but not including, `upper`.
#[derive(Clone, Copy)]
pub struct Iterations {
    pub lower: Scalar,
    pub upper: Scalar,
    pub step: Scalar,
    pub order: Order,
}

impl Tracer<'_, '_> {
    pub(super) fn innermost_loop(&self) -> Option<LoopId> {
        self.open_loops.last().map(|open| open.id)
    }

    /// Traces a loop over indices, and gives what it carries at the end. `body` gets the index and
    /// the carried values, and gives those for the next iteration. It may be called several times.
    pub fn repeat(
        &mut self,
        iterations: Iterations,
        inits: TracedValues,
        body: &mut dyn FnMut(&mut Self, Scalar, TracedValues) -> Attempt<TracedValues>,
    ) -> Attempt<TracedValues> {
        let step = iterations.step.literal()?;
        decline_unless(step > 0 && iterations.lower.meta | iterations.upper.meta == 0)?;
        let distance = self.add_multiple(iterations.upper, -1, iterations.lower)?;
        let count = (self.fixed(distance)?.max(0) as u64).div_ceil(step as u64);
        decline_unless(count <= MAX_ITERATIONS)?;
        if count == 0 {
            return Ok(inits);
        }
        let end_of_frame = self.frame.end;
        let carriers = inits.into_iter().map(|init| self.carry(init));
        let carriers = carriers.collect::<Attempt<Vec<_>>>()?;
        let key = LoopKey::OfHook(self.site.op, self.open_loops.len());
        let mut pieces = Vec::new();
        let mut first = 0;
        while first < count {
            decline_unless(pieces.len() < MAX_PIECES)?;
            let start = self.add_multiple(iterations.lower, step, Scalar::known(first))?;
            let piece = self.piece(key, count - first, &mut |tracer, id| {
                let counter = Scalar::number(Bits::Affine(tracer.nest.counters.counter(id)));
                let index = tracer.add_multiple(start, step, counter)?;
                let carried = carriers.iter().map(|carrier| tracer.take_from(carrier));
                let carried = carried.collect();
                let yielded = body(tracer, index, carried)?;
                decline_unless(yielded.len() == carriers.len())?;
                for (carrier, value) in carriers.iter().zip(yielded) {
                    tracer.give_to(carrier, value)?;
                }
                Ok(Ending::Repeats(0))
            })?;
            let mut accesses = Vec::new();
            if iterations.order == Order::Parallel {
                touches(&self.nest.body[piece.position..], &mut accesses);
            }
            pieces.push(Piece {
                id: piece.id,
                first,
                accesses,
            });
            first += self.nest.counters.count(piece.id);
        }
        if iterations.order == Order::Parallel && count > 1 {
            self.nest.parallel_loops.push(pieces);
        }
        let results: TracedValues = carriers
            .iter()
            .map(|carrier| self.take_from(carrier))
            .collect();
        self.frame.end = end_of_frame;
        Ok(results)
    }

    /// As [`Self::repeat`], for a nest of loops. `body` gets the index of each.
    pub fn repeat_nest(
        &mut self,
        loops: &[Iterations],
        inits: TracedValues,
        body: &mut NestBody<'_, Self>,
    ) -> Attempt<TracedValues> {
        let Some((&outermost, inner)) = loops.split_first() else {
            return body(self, &[], inits);
        };
        self.repeat(outermost, inits, &mut |tracer, index, carried| {
            tracer.repeat_nest(inner, carried, &mut |tracer, inner_indices, carried| {
                body(tracer, &[&[index], inner_indices].concat(), carried)
            })
        })
    }

    /// Traces as many iterations as take the same path as the next one, but at most `most`.
    pub(super) fn piece(
        &mut self,
        key: LoopKey,
        most: u64,
        iteration: &mut dyn FnMut(&mut Self, LoopId) -> Attempt<Ending>,
    ) -> Attempt<Accepted> {
        decline_unless(self.open_loops.len() < MAX_DEPTH)?;
        let remembered = self.guesses.0.remove(&key).unwrap_or_default();
        let mut guess = remembered.clone();
        for _ in 0..MAX_GUESSES {
            let time = self.frame.now();
            let position = self.nest.body.len();
            let parallel_loops = self.nest.parallel_loops.len();
            let first_inner_loop = self.nest.counters.loops();
            let id = self.nest.counters.add_loop(most);
            let assumptions = self.assume(&guess, id)?;
            self.open(id);
            let reads_before = self.frame.reads_so_far();
            let ending = iteration(self, id)?;
            if let Ending::Leaves(_) = ending {
                self.nest.counters.shorten(id, 1);
            }
            let verdict = match self.nest.counters.count(id) {
                1 => {
                    guess.clone_from(&remembered);
                    Ok(assumptions
                        .iter()
                        .filter_map(Assumption::unchanged)
                        .collect())
                }
                _ => self.verify(&assumptions, reads_before)?,
            };
            match verdict {
                Ok(carried) => {
                    self.guesses.0.insert(key, guess);
                    let next = self.accept(carried, ending, time)?;
                    return Ok(Accepted { id, next, position });
                }
                Err(better) => guess = better,
            }
            self.close();
            self.frame.go_back_to(time);
            self.nest.body.truncate(position);
            self.nest.parallel_loops.truncate(parallel_loops);
            // What was required of the counters of a discarded trace must not count.
            for discarded in first_inner_loop..self.nest.counters.loops() {
                self.nest.counters.shorten(LoopId(discarded), 1);
            }
        }
        Err(Declined)
    }

    /// Gives each slot of the guess its value at the start of any iteration.
    fn assume(&mut self, guess: &Guess, id: LoopId) -> Attempt<Vec<Assumption>> {
        let mut assumptions = Vec::new();
        for &(slot, mut change) in guess {
            if slot >= self.frame.end {
                continue;
            }
            let before = self.frame.read(slot);
            if change == Change::Data(Packing::U32) {
                change = Change::Data(self.packing_of(&[before]));
            }
            let (value, initial) = match (change, before.bits) {
                _ if before.meta & provenance::NOT_DEFINED != 0 => continue,
                (Change::Step(_), Bits::Node(_)) => continue,
                (Change::Step(step), Bits::Affine(start)) => {
                    let counter = self.nest.counters.counter(id);
                    let Some(value) = self.nest.counters.add_multiple(start, step, counter) else {
                        continue;
                    };
                    (Bits::Affine(value), None)
                }
                (Change::Data(packing), _) => {
                    let initial = self.node_of(before, packing)?;
                    (Bits::Node(self.nest.add_node(packing)), Some(initial))
                }
            };
            let value = Scalar {
                bits: value,
                ..before
            };
            self.frame.write(slot, value);
            assumptions.push(Assumption {
                slot,
                change,
                value,
                initial,
            });
        }
        Ok(assumptions)
    }

    /// Gives the nodes that the loop carries if the guess has held, and otherwise a better one.
    fn verify(
        &mut self,
        assumptions: &[Assumption],
        reads_before: usize,
    ) -> Attempt<Result<Vec<Carried>, Guess>> {
        let mut observed = Guess::new();
        let mut has_held = true;
        for assumption in assumptions {
            let after = self.frame.peek(assumption.slot);
            let change = match assumption.change {
                Change::Data(Packing::U32) => Change::Data(self.packing_of(&[after])),
                Change::Data(Packing::U64) => assumption.change,
                Change::Step(_) => self.change(assumption.value, after),
            };
            decline_unless(after.meta == assumption.value.meta)?;
            has_held &= change == assumption.change;
            observed.push((assumption.slot, change));
        }
        for (slot, before) in self.frame.changed_inputs(reads_before) {
            if assumptions.iter().all(|assumption| assumption.slot != slot) {
                has_held = false;
                observed.push((slot, self.change(before, self.frame.peek(slot))));
            }
        }
        if !has_held {
            return Ok(Err(observed));
        }
        let mut carried = Vec::new();
        for assumption in assumptions {
            if let Some(unchanged) = assumption.unchanged() {
                let packing = self.nest.node(unchanged.current).packing;
                let next = self.node_of(self.frame.peek(assumption.slot), packing)?;
                carried.push(Carried { next, ..unchanged });
            }
        }
        Ok(Ok(carried))
    }

    /// How a slot has changed in one iteration.
    fn change(&mut self, before: Scalar, after: Scalar) -> Change {
        let both = before.affine().zip(after.affine());
        let counters = &mut self.nest.counters;
        let difference = both.and_then(|(before, after)| counters.add_multiple(after, -1, before));
        match difference.and_then(Affine::as_constant) {
            Some(step) => Change::Step(step),
            None => Change::Data(self.packing_of(&[after])),
        }
    }

    fn open(&mut self, id: LoopId) {
        let now = self.frame.now();
        self.open_loops.push(OpenLoop {
            id,
            outer_body: std::mem::take(&mut self.nest.body),
            outer_cost: std::mem::take(&mut self.cost),
            outer_start: std::mem::replace(&mut self.frame.iteration_start, now),
        });
    }

    /// Gives the innermost open loop, with its statements and the cost of one iteration.
    fn close(&mut self) -> (LoopId, Vec<Statement>, Cost) {
        let open = self.open_loops.pop().expect("a loop was opened");
        self.frame.iteration_start = open.outer_start;
        let body = std::mem::replace(&mut self.nest.body, open.outer_body);
        (
            open.id,
            body,
            std::mem::replace(&mut self.cost, open.outer_cost),
        )
    }

    /// Adds the innermost open loop to the nest, and leaves the slots as its last iteration does.
    fn accept(&mut self, carried: Vec<Carried>, ending: Ending, start: Time) -> Attempt<Target> {
        let (id, mut body, cost) = self.close();
        let count = self.nest.counters.count(id);
        self.cost.add(cost, count);
        let next = match ending {
            Ending::Leaves(next) | Ending::Repeats(next) => next,
            Ending::RepeatsFromBranch {
                branch,
                branch_time,
                edge_cost,
            } => {
                self.frame.go_back_to(branch_time);
                self.cost.add(edge_cost, count - 1);
                branch
            }
        };
        if count == 1 {
            let initialise = |carried: Carried| Statement::Copy {
                to: carried.current,
                from: carried.initial,
            };
            self.nest.body.extend(carried.into_iter().map(initialise));
            self.nest.body.append(&mut body);
        } else {
            self.emit(Statement::Loop(Loop { id, carried, body }))?;
        }
        let varies = |(_, scalar): &(usize, Scalar)| scalar.word().is_none();
        let written: Vec<_> = self.frame.written_since(start).filter(varies).collect();
        for (slot, scalar) in written {
            if let Bits::Affine(value) = scalar.bits {
                let last = self
                    .nest
                    .counters
                    .at_last_iteration(value, id)
                    .ok_or(Declined)?;
                if last != value {
                    let bits = Bits::Affine(last);
                    self.frame.write(slot, Scalar { bits, ..scalar });
                }
            }
        }
        Ok(next)
    }
}

impl Assumption {
    /// For a slot that holds data, its nodes if no iteration changed it.
    fn unchanged(&self) -> Option<Carried> {
        let (Bits::Node(current), Some(initial)) = (self.value.bits, self.initial) else {
            return None;
        };
        Some(Carried {
            current,
            initial,
            next: current,
        })
    }
}
