//! Turns a function's ops into instructions. The thinking is done here, so that the loop does none.
//!
//! A dialect's `decode` function asks for its operands' slots and emits instructions. Any step may
//! decline, and then the op becomes one `General` instruction.

mod access;
mod arithmetic;
mod control;
mod moves;

use std::ops::Range;

use mliri_ir::{Block, BlockId, Op, OpId, Value};
use mliri_semantics::Word;
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame_plan::{FramePlan, SCRATCH_SLOTS};
use super::outline::{IdMap, Outline};
use super::{Cache, Code, Fallback, Place, Site};
use crate::engine::machine::{Flow, OpContext, Step};
use crate::engine::program::{Program, Tier};
use crate::instruction::{ADDRESSABLE, Expectation, Form, Instruction, Slot, Tables};
use crate::stop::{Attempt, Declined, decline_unless};
use control::{Label, Stub};
pub use moves::Transfer;

/// The most instructions between two of `Pause`.
const LONGEST_RUN: usize = 1 << 10;
/// A longer run of ops is ended by a jump, which counts them.
const HIGHEST_COST: u32 = 1 << 14;

pub struct Decoder<'p> {
    pub program: &'p Program,
    tier: Tier,
    outline: Outline<'p>,
    dying: FxHashMap<OpId, u64>,
    is_pinned: bool,
    code: Code,
    first_scratch: u32,
    /// Whether the frame has room for all constants, so that no op declines for want of a slot.
    everything_fits: bool,
    constant_slots: FxHashMap<Vec<Word>, Range<Slot>>,
    labels: Vec<u32>,
    block_labels: IdMap<Option<Label>>,
    stubs: Vec<Stub>,
    inlined: FxHashSet<BlockId>,
    /// Answers that dialects worked out about values, so that each use need not.
    verdicts: FxHashMap<mliri_ir::ValueId, bool>,
    /// The points of the ops with each name that was asked about.
    points_by_name: FxHashMap<&'static str, Vec<u32>>,
    /// The op that instructions are emitted for.
    site: u32,
    fused: u8,
    /// The instructions whose op is not finished, so that they do not know what follows it.
    open: Vec<usize>,
    /// The one instruction of the op before this one, if nothing jumps between them.
    previous: Option<usize>,
    /// The ops since the last branch.
    cost: u32,
}

impl<'p> Decoder<'p> {
    pub(super) fn function(program: &'p Program, function: Op<'p>, tier: Tier) -> Code {
        let outline = Outline::new(program, function.region(0), tier);
        let plan = FramePlan::new(program, &outline, function.region(0), tier);
        let slots = plan.slots.saturating_add(SCRATCH_SLOTS);
        let callable = program
            .def(function)
            .and_then(|def| def.callable?(function, program));
        let starts = IdMap::like(&outline.blocks);
        let mut decoder = Self {
            program,
            tier,
            dying: plan.dying,
            is_pinned: plan.is_pinned,
            code: Code {
                tier,
                places: plan.places,
                locality: plan.locality,
                starts,
                slots,
                shared: plan.shared,
                callable,
                ..Code::empty(function.id())
            },
            first_scratch: plan.slots,
            everything_fits: (slots as usize).saturating_add(plan.constant_slots) < ADDRESSABLE / 4,
            constant_slots: FxHashMap::default(),
            labels: Vec::new(),
            block_labels: IdMap::like(&outline.blocks),
            stubs: Vec::new(),
            inlined: FxHashSet::default(),
            verdicts: FxHashMap::default(),
            points_by_name: FxHashMap::default(),
            site: 0,
            fused: 0,
            open: Vec::new(),
            previous: None,
            cost: 0,
            outline,
        };
        for index in 0..decoder.outline.order.len() {
            let block = decoder.outline.order[index];
            if !decoder.inlined.contains(&block) {
                decoder.block(program.module().block(block));
            }
        }
        decoder.finish()
    }

    fn block(&mut self, block: Block<'p>) {
        let label = self.block_label(block);
        self.bind(label);
        self.code.starts[block.id().0] = self.code.instructions.len() as u32;
        let count = self.outline.blocks[block.id().0].ops.len();
        self.ops(block, 0..count, true);
        if block
            .terminator()
            .is_none_or(|last| last.successors().len() == 0)
        {
            // A region whose op needs no terminator ends by running off its block.
            self.attend(block.region().op());
            self.emit_with(Instruction::General, |_| {
                Ok(Flow::Yield(Default::default()))
            });
            self.open.clear();
        }
        self.cost = 0;
    }

    fn ops(&mut self, block: Block<'p>, range: Range<usize>, ends_block: bool) {
        for index in range.clone() {
            let op = self
                .program
                .module()
                .op(self.outline.blocks[block.id().0].ops[index]);
            self.op(op, ends_block && index + 1 == range.end);
        }
    }

    fn op(&mut self, op: Op<'p>, is_last: bool) {
        // Steps are counted where a block ends, which an endless recursion may never reach.
        let is_due = self.cost >= HIGHEST_COST || self.cost > 0 && is_unconditional_call(op);
        if is_due && !self.code.sites.is_empty() {
            let next = self.label();
            let open = self.open.len();
            self.jump(&Transfer::default(), next);
            self.open.truncate(open);
            self.bind(next);
        }
        self.cost += 1;
        if let [result] = op.result_ids()
            && matches!(self.code.place(*result), Place::Constant(_))
        {
            return;
        }
        let outer = std::mem::take(&mut self.open);
        let start = self.code.instructions.len();
        let cost = self.cost;
        self.attend(op);
        let decode = self
            .program
            .def(op)
            .and_then(|def| def.decode.as_ref())
            .filter(|_| self.tier == Tier::Block);
        let stubs = self.stubs.len();
        if decode.is_none_or(|decode| decode(self, op).is_err()) {
            self.code.instructions.truncate(start);
            self.code.fallbacks.truncate(start);
            self.stubs.truncate(stubs);
            self.open.clear();
            self.cost = cost;
            self.emit(Instruction::General);
        }
        let end = self.code.instructions.len();
        let is_general = matches!(self.code.instructions[start..], [Instruction::General]);
        // A general function counts the steps so far, since it may make a call that never returns.
        let charges = is_last || is_general || self.tier != Tier::Block;
        for index in std::mem::replace(&mut self.open, outer) {
            let fallback = &mut self.code.fallbacks[index];
            fallback.next = end as u32;
            fallback.cost = if charges { cost } else { 0 };
        }
        if charges {
            self.cost = 0;
        }
        self.previous =
            (end == start + 1 && self.fused == 0 && op.regions().len() == 0).then_some(start);
    }

    /// Makes the instructions that follow fall back on this op, which is the one being decoded or
    /// lies within it.
    pub fn attend(&mut self, op: Op<'p>) {
        let def = self.program.def(op);
        let dying = self.dying.get(&op.id()).copied().unwrap_or(0);
        self.site = self.code.sites.len() as u32;
        self.fused = 0;
        self.code.sites.push(Site {
            op: op.id(),
            def,
            dying,
            cache: Cache::default(),
        });
    }

    pub fn emit(&mut self, instruction: Instruction) {
        if self.tier == Tier::Block && self.code.instructions.len() % LONGEST_RUN == LONGEST_RUN - 1
        {
            self.code.instructions.push(Instruction::Pause);
            self.code.fallbacks.push(Fallback {
                site: self.site,
                fused: 0,
                cost: 0,
                next: 0,
                run: None,
            });
        }
        self.open.push(self.code.instructions.len());
        self.code.instructions.push(instruction);
        self.code.fallbacks.push(Fallback {
            site: self.site,
            fused: self.fused,
            cost: 0,
            next: 0,
            run: None,
        });
    }

    /// If the instruction declines, `run` does the rest of the op's work instead of its general
    /// function.
    fn emit_with(&mut self, instruction: Instruction, run: fn(&mut OpContext<'_>) -> Step) {
        self.emit(instruction);
        if let Some(fallback) = self.code.fallbacks.last_mut() {
            fallback.run = Some(run);
        }
    }

    /// Makes the last instruction go on to the next one after it fell back, instead of ending the
    /// op.
    fn continue_after_last(&mut self) {
        if let Some(index) = self.open.pop() {
            self.code.fallbacks[index].next = index as u32 + 1;
        }
    }

    pub fn tables(&mut self) -> &mut Tables {
        &mut self.code.tables
    }

    pub fn form(&self, value: Value<'p>) -> Attempt<Form> {
        Form::of(value.ty(), self.program.layout()).ok_or(Declined)
    }

    /// The first of the value's slots.
    pub fn slot(&mut self, value: Value<'p>) -> Attempt<Slot> {
        self.slots(value).map(|slots| slots.start)
    }

    pub fn slots(&mut self, value: Value<'p>) -> Attempt<Range<Slot>> {
        match self.code.place(value.id()) {
            Place::Slots(first, form) => within_window(*first, form.slots()),
            Place::Constant(constant) => {
                let form = self.form(value)?;
                let mut words = vec![Word::default(); form.slots()];
                form.write(constant, &mut words)?;
                self.constants(words)
            }
            Place::Shared(_) | Place::Nowhere => Err(Declined),
        }
    }

    /// A slot that holds this word in every frame.
    pub fn constant(&mut self, word: Word) -> Attempt<Slot> {
        decline_unless(self.has_room())?;
        Ok(self.constants(vec![word])?.start)
    }

    fn constants(&mut self, words: Vec<Word>) -> Attempt<Range<Slot>> {
        if let Some(slots) = self.constant_slots.get(&words) {
            return Ok(slots.clone());
        }
        let slots = self.new_slots(words.len())?;
        self.constant_slots.insert(words, slots.clone());
        Ok(slots)
    }

    /// A slot that nothing else uses.
    pub fn temporary(&mut self) -> Attempt<Slot> {
        decline_unless(self.has_room())?;
        Ok(self.new_slots(1)?.start)
    }

    /// Whether more slots are left than the function's own constants can need.
    fn has_room(&self) -> bool {
        (self.code.slots as usize) < ADDRESSABLE / 2
    }

    fn new_slots(&mut self, count: usize) -> Attempt<Range<Slot>> {
        let slots = within_window(self.code.slots, count)?;
        self.code.slots += count as u32;
        Ok(slots)
    }

    /// The value of a constant that is a defined number, read as signed.
    pub fn literal(&self, value: Value<'p>) -> Option<i64> {
        let Place::Constant(constant) = self.code.place(value.id()) else {
            return None;
        };
        constant.number().ok()?.to_i64()
    }

    /// One of a few slots that hold nothing from one op to the next. Moves use the first.
    pub fn scratch(&self, index: u32) -> Attempt<Slot> {
        decline_unless(index < SCRATCH_SLOTS)?;
        Ok(within_window(self.first_scratch + index, 1)?.start)
    }

    /// Whether each scalar of the function is sure to have a slot that only its own users touch.
    pub fn has_private_slots(&self) -> bool {
        self.everything_fits && !self.is_pinned
    }

    /// The ops that use a value, once for each use.
    pub fn users(&self, value: Value<'p>) -> impl Iterator<Item = Op<'p>> + use<'p, '_> {
        self.outline
            .users
            .get(value.id().0)
            .into_iter()
            .flatten()
            .map(|&user| self.program.module().op(user))
    }

    /// Whether an op with this name lies anywhere within `op`.
    pub fn holds(&mut self, op: Op<'p>, name: &'static str) -> bool {
        let within = self.outline.points[op.id().0];
        self.has_op_at(within.first + 1..within.last, name)
    }

    /// Whether an op with this name is written before `op` in the function.
    pub fn follows(&mut self, op: Op<'p>, name: &'static str) -> bool {
        self.has_op_at(0..self.outline.points[op.id().0].first, name)
    }

    fn has_op_at(&mut self, range: Range<u32>, name: &'static str) -> bool {
        let outline = &self.outline;
        let points = self.points_by_name.entry(name).or_insert_with(|| {
            let named = outline
                .order
                .iter()
                .flat_map(|&block| outline.ops(block))
                .filter(|op| op.name() == name);
            let mut points: Vec<_> = named.map(|op| outline.points[op.id().0].first).collect();
            points.sort_unstable();
            points
        });
        points
            .get(points.partition_point(|&point| point < range.start))
            .is_some_and(|point| range.contains(point))
    }

    /// What `judge` said of the value when this was first asked.
    pub fn verdict(&mut self, value: Value<'p>, judge: impl FnOnce(&mut Self) -> bool) -> bool {
        let verdict = self
            .verdicts
            .get(&value.id())
            .copied()
            .unwrap_or_else(|| judge(self));
        self.verdicts.insert(value.id(), verdict);
        verdict
    }

    /// The instruction just before, if it makes this value for this op alone.
    fn producer(&self, value: Value<'p>) -> Option<Instruction> {
        let index = self
            .previous
            .filter(|index| index + 1 == self.code.instructions.len() && !self.is_pinned)?;
        let site = self.code.fallbacks[index].site;
        let is_adjacent =
            site + 1 == self.site && value.defining_op()?.id() == self.code.sites[site as usize].op;
        (is_adjacent && self.outline.only_user(value.id()).is_some())
            .then(|| self.code.instructions[index])
    }

    /// Takes back the instruction that [`Self::producer`] gave. The op must not decline after this.
    fn absorb(&mut self) {
        self.code.instructions.pop();
        self.code.fallbacks.pop();
        self.fused = 1;
    }

    /// For an op that has no operands, and that gives one result to all threads of a block.
    pub fn once_for_block(&mut self, op: Op<'p>) -> Attempt {
        let to = self.slot(op.result(0))?;
        self.emit(Instruction::OnceForBlock { to });
        Ok(())
    }

    /// The instruction that declines unless the slot meets the expectation.
    fn expectation(&mut self, slot: Slot, expectation: Expectation) -> Instruction {
        self.code.tables.expectations.push(expectation);
        Instruction::Expect(slot, self.code.tables.expectations.len() as u32 - 1)
    }

    pub fn expect(&mut self, slot: Slot, expectation: Expectation) {
        let instruction = self.expectation(slot, expectation);
        self.emit(instruction);
    }

    /// If the expectation fails, `run` gives the op's results instead, and the instructions that
    /// follow still run.
    pub fn expect_or(
        &mut self,
        slot: Slot,
        expectation: Expectation,
        run: fn(&mut OpContext<'_>) -> Step,
    ) {
        let instruction = self.expectation(slot, expectation);
        self.emit_with(instruction, run);
        self.continue_after_last();
    }
}

fn within_window(first: u32, count: usize) -> Attempt<Range<Slot>> {
    let end = first as usize + count;
    decline_unless(end < ADDRESSABLE)?;
    Ok(first as Slot..end as Slot)
}

/// Whether the op is a call, direct or not, that its function reaches without a branch.
fn is_unconditional_call(op: Op<'_>) -> bool {
    let is_in_function = || op.parent().is_some_and(|it| it.symbol_name().is_some());
    let is_entry = |block: Block<'_>| block.region().entry() == Some(block);
    let is_call = op.name().ends_with(".call") || op.name() == "func.call_indirect";
    is_call && is_in_function() && op.block().is_some_and(is_entry)
}
