//! Where each value of a function lies in its frame.
//!
//! The parameters come first, in order. On the block tier a block's argument shares its slots with
//! the values passed to it where their lives allow, and values that live within one block reuse
//! slots, which keeps frames small.

use std::sync::Arc;

use mliri_ir::{Block, BlockId, Op, OpId, Region, Type, ValueId};
use rustc_hash::FxHashMap;

use super::Place;
use super::liveness::{LiveRange, Liveness};
use super::outline::{IdMap, Outline, defining_block, regions_that_run};
use crate::engine::program::{Program, Tier};
use crate::instruction::Form;
use crate::meter;

/// Which places hold only values that never leave the block that defines them.
#[derive(Default)]
pub struct Locality {
    /// For each slot that values lie in. A terminator's operands count as leaving.
    outlasts_block: Vec<bool>,
    /// For each shared value, the other blocks of its region that use it.
    other_users: Vec<Vec<BlockId>>,
}

impl Locality {
    /// Whether a slot may hold something of use between two blocks.
    pub fn may_outlast_block(&self, slot: usize) -> bool {
        let scratch = self.outlasts_block.len()..self.outlasts_block.len() + SCRATCH_SLOTS as usize;
        let of_value = self.outlasts_block.get(slot).copied();
        of_value.unwrap_or(!scratch.contains(&slot))
    }

    pub fn other_users(&self, shared: u32) -> &[BlockId] {
        &self.other_users[shared as usize]
    }
}

/// Slots for what lies between two instructions of one op. They follow those of the values.
pub(super) const SCRATCH_SLOTS: u32 = 2;

pub(super) struct FramePlan {
    pub locality: Locality,
    pub places: IdMap<Place>,
    pub slots: u32,
    pub shared: u32,
    /// For each op, a bit for each of its first operands that is a shared value at its last use.
    pub dying: FxHashMap<OpId, u64>,
    /// Whether some op needs every value to keep a slot of its own.
    pub is_pinned: bool,
    /// At most how many slots the function's constants take.
    pub constant_slots: usize,
}

struct Planner<'o, 'p> {
    program: &'p Program,
    outline: &'o Outline<'p>,
    liveness: Liveness<'o, 'p>,
    plan: FramePlan,
    forms: FxHashMap<Type, Option<Arc<Form>>>,
    shares_slots: bool,
    /// Union-find over the values that share slots.
    leaders: FxHashMap<ValueId, ValueId>,
    group_slots: FxHashMap<ValueId, Option<u32>>,
    /// Reusable slots, by how many lie together.
    free: FxHashMap<usize, Vec<u32>>,
}

impl FramePlan {
    pub fn new<'p>(
        program: &'p Program,
        outline: &Outline<'p>,
        body: Region<'p>,
        tier: Tier,
    ) -> Self {
        let ops = || outline.order.iter().flat_map(|&block| outline.ops(block));
        let pins = |op: Op<'_>| {
            program
                .def(op)
                .and_then(|def| def.pins_values)
                .is_some_and(|pins| pins(op))
        };
        let places = IdMap::like(&outline.users);
        let is_pinned = ops().any(pins);
        let mut planner = Planner {
            program,
            outline,
            liveness: Liveness::new(outline),
            plan: Self {
                locality: Locality::default(),
                places,
                slots: 0,
                shared: 0,
                dying: FxHashMap::default(),
                is_pinned,
                constant_slots: 0,
            },
            forms: FxHashMap::default(),
            shares_slots: tier == Tier::Block && !is_pinned,
            leaders: FxHashMap::default(),
            group_slots: FxHashMap::default(),
            free: FxHashMap::default(),
        };
        if tier == Tier::Block {
            ops().for_each(|op| planner.evaluate(op));
        }
        if planner.shares_slots {
            planner.coalesce();
        }
        planner.place_region(body);
        if is_pinned {
            planner.plan.dying.clear();
        }
        planner.plan
    }
}

impl<'p> Planner<'_, 'p> {
    fn form(&mut self, ty: &Type) -> Option<Arc<Form>> {
        if let Some(known) = self.forms.get(ty) {
            return known.clone();
        }
        self.forms
            .entry(ty.clone())
            .or_insert(Form::of(ty, self.program.layout()).map(Arc::new))
            .clone()
    }

    /// A constant that cannot be evaluated stays an op, and says why if it is reached.
    fn evaluate(&mut self, op: Op<'p>) {
        if let Some(evaluate) = self.program.def(op).and_then(|def| def.constant)
            && let Ok(value) = meter::unmetered(|| evaluate(op, self.program))
        {
            self.plan.constant_slots += self.form(op.result(0).ty()).map_or(0, |form| form.slots());
            self.plan.places[op.result_ids()[0].0] = Place::Constant(Box::new(value));
        }
    }

    fn leader(&mut self, value: ValueId) -> ValueId {
        let leader = std::iter::successors(Some(value), |value| self.leaders.get(value).copied())
            .last()
            .unwrap_or(value);
        if leader != value {
            self.leaders.insert(value, leader);
        }
        leader
    }

    fn coalesce(&mut self) {
        let outline = self.outline;
        let mut copies = Vec::new();
        for op in outline
            .order
            .iter()
            .filter_map(|&block| outline.ops(block).next_back())
        {
            // An unknown terminator may produce its successors' arguments itself.
            if self.program.def(op).is_none() {
                continue;
            }
            for (successor, passed) in op.successors().zip(op.successor_operands()) {
                let is_forward =
                    outline.blocks[successor.id().0].points.first > outline.points[op.id().0].first;
                copies.extend(
                    passed
                        .zip(successor.arguments())
                        .map(|(from, to)| (is_forward, op.operand(from), to)),
                );
            }
        }
        // Back edges first: they are the ones in loops.
        copies.sort_by_key(|&(is_forward, ..)| is_forward);
        let mut ranges: FxHashMap<ValueId, Option<LiveRange>> = FxHashMap::default();
        for (_, from, to) in copies {
            let region = |value| defining_block(value).map(Block::region);
            let is_plain = matches!(self.plan.places.get(from.id().0), Some(Place::Nowhere))
                && region(from) == region(to)
                && from
                    .defining_op()
                    .is_none_or(|op| op.successors().len() == 0);
            if !is_plain || self.form(to.ty()).is_none() {
                continue;
            }
            let [one, other] = [from, to].map(|value| {
                let leader = self.leader(value.id());
                ranges
                    .entry(leader)
                    .or_insert_with(|| self.liveness.range(value));
                leader
            });
            if one != other
                && let (Some(first), Some(second)) = (&ranges[&one], &ranges[&other])
                && let Some(joined) = self.liveness.join(first, second)
            {
                ranges.remove(&one);
                ranges.insert(other, Some(joined));
                self.leaders.insert(one, other);
                self.group_slots.insert(other, None);
            }
        }
    }

    fn place_region(&mut self, region: Region<'p>) {
        let outline = self.outline;
        for block in region.blocks() {
            for argument in block.arguments() {
                self.place(argument, None);
                self.note_locality(argument, block, None);
            }
            let mut releases: FxHashMap<OpId, Vec<(usize, u32)>> = FxHashMap::default();
            for op in outline.ops(block.id()) {
                for result in op.results() {
                    let last_user = self.last_user_within(block, op, result.id());
                    let is_preset = self
                        .program
                        .def(op)
                        .is_some_and(|def| def.has_preset_result);
                    let releaser = last_user.filter(|_| self.shares_slots && !is_preset);
                    self.place(
                        result,
                        releaser.map(|user| releases.entry(user).or_default()),
                    );
                    self.note_locality(result, block, last_user);
                }
                regions_that_run(self.program, op).for_each(|region| self.place_region(region));
                for (count, first) in releases.remove(&op.id()).unwrap_or_default() {
                    self.free.entry(count).or_default().push(first);
                }
            }
        }
    }

    /// The op of the block after which the result is dead, if it never leaves the block.
    fn last_user_within(
        &self,
        block: Block<'p>,
        producer: Op<'p>,
        result: ValueId,
    ) -> Option<OpId> {
        let outline = self.outline;
        let later = |latest: OpId, user: &OpId| {
            let holder = outline.lift(outline.module.op(*user), block.region().id())?;
            let is_later = outline.points[holder.id().0].first > outline.points[latest.0].first;
            (holder.block() == Some(block)).then_some(if is_later { holder.id() } else { latest })
        };
        outline.users[result.0]
            .iter()
            .try_fold(producer.id(), later)
    }

    /// For a value of the block that has just been placed.
    fn note_locality(
        &mut self,
        value: mliri_ir::Value<'p>,
        block: Block<'p>,
        last_user: Option<OpId>,
    ) {
        let locality = &mut self.plan.locality;
        match &self.plan.places[value.id().0] {
            Place::Shared(_) => {
                let outline = self.outline;
                let users = outline.users[value.id().0].iter();
                let holders = users
                    .filter_map(|&user| outline.lift(outline.module.op(user), block.region().id()));
                let blocks = holders.filter_map(|holder| holder.block());
                let others = blocks.filter(|&other| other != block);
                locality.other_users.push(others.map(Block::id).collect());
            }
            Place::Slots(first, form) => {
                let terminator = block.terminator().map(|op| op.id());
                locality
                    .outlasts_block
                    .resize(self.plan.slots as usize, false);
                if last_user.is_none() || last_user == terminator || self.plan.is_pinned {
                    locality.outlasts_block[*first as usize..][..form.slots()].fill(true);
                }
            }
            Place::Constant(_) | Place::Nowhere => {}
        }
    }

    /// `release` is the list to which slots that can be reused are added.
    fn place(&mut self, value: mliri_ir::Value<'p>, release: Option<&mut Vec<(usize, u32)>>) {
        let id = value.id();
        if matches!(self.plan.places[id.0], Place::Constant(_)) {
            return;
        }
        let Some(form) = self.form(value.ty()) else {
            return self.place_shared(value);
        };
        let count = form.slots();
        let leader = self.leader(id);
        let mut fresh = || {
            self.plan.slots = self.plan.slots.saturating_add(count as u32);
            self.plan.slots - count as u32
        };
        let first = match (self.group_slots.get_mut(&leader), release) {
            (Some(group), _) => *group.get_or_insert_with(fresh),
            (None, None) => fresh(),
            (None, Some(release)) => {
                let first = self
                    .free
                    .get_mut(&count)
                    .and_then(Vec::pop)
                    .unwrap_or_else(&mut fresh);
                release.push((count, first));
                first
            }
        };
        self.plan.places[id.0] = Place::Slots(first, form);
    }

    fn place_shared(&mut self, value: mliri_ir::Value<'p>) {
        self.plan.places[value.id().0] = Place::Shared(self.plan.shared);
        self.plan.shared += 1;
        for user in self.liveness.last_users(self.program, value) {
            let operands = self
                .outline
                .module
                .op(user)
                .operand_ids()
                .iter()
                .take(u64::BITS as usize)
                .enumerate();
            let bits = operands
                .filter(|&(_, &id)| id == value.id())
                .fold(0, |bits, (index, _)| bits | 1 << index);
            *self.plan.dying.entry(user).or_default() |= bits;
        }
    }
}
