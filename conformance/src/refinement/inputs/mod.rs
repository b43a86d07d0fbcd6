//! The inputs to try: all of them where there are few, and otherwise those most likely to tell
//! programs apart.
//!
//! Each is a function of the seed, its position, and the inputs that were kept before it.

mod callers;
mod draw;
mod enumeration;
mod fitting;
mod hints;
mod plan;
mod pool;
mod scalars;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{Pointer, Program, Result};
use mliri_ir::{DataLayout, Type};
use mliri_semantics::Number;

use self::callers::Callers;
use self::draw::Draw;
use self::enumeration::Enumeration;
use self::plan::{ArgumentPlan, Plan};
pub(crate) use self::pool::Pools;
pub(crate) use self::scalars::{ScalarSource, Style, resolve_undef};
use super::convention::Passing;
use super::execution::Subject;
use super::input::{Input, Passed};
use super::interface::Interface;
use super::leaves::{self, Leaf};
use super::{Assumption, Settings};

const DEFAULT_COUNT: u64 = 100_000;
/// The steps to spend for each input that was asked for.
const STEPS_PER_INPUT: u64 = 400;
const LEAST_BUDGET: u64 = 1 << 22;
/// A function that has no parameters differs only in its globals and its events.
const COUNT_WITHOUT_PARAMETERS: u64 = 1_000;
/// Where all parameters are scalars, these inputs put the extremes of each type among the first.
const CORNER_INPUTS: Range<u64> = 4..4 + 2 * CORNERS;
const CORNERS: u64 = 5;
/// So many inputs are tried however slow they are, and are the same for all stages of a pipeline.
pub(super) const EARLY_INPUTS: u64 = 4;
/// An enumeration starts with this many of the inputs that sampling would give.
const SAMPLED_FIRST: u64 = 1 << 10;

pub(crate) struct Inputs<'p> {
    layout: &'p DataLayout,
    given: Option<Input>,
    parameter_types: Vec<Type>,
    plan: Plan,
    callers: Callers,
    pools: Arc<Pools>,
    seed: u64,
    asked: u64,
    is_one_of_many: bool,
    deadline: Option<Instant>,
    /// The order of the inputs, if all are to be tried.
    all: Option<Enumeration>,
    /// The inputs that later ones vary, each with the first position that may.
    kept: Vec<(u64, Input)>,
    /// Few inputs are defined, unless they are like one that is kept.
    is_mostly_undefined: bool,
    /// Set while the inputs are fitted, to see what the function does with each global.
    changes_all_globals: bool,
    has_answers: bool,
    may_answer_in_memory: bool,
    has_buffers: bool,
    has_float_buffers: bool,
    /// The static extents of the parameters, which dynamic ones must often equal.
    fixed_extents: Vec<usize>,
    /// The most dynamic extents that a parameter has.
    dynamic_rank: usize,
    value_count: usize,
}

impl<'p> Inputs<'p> {
    /// `programs` are the one before, and any other whose constants are worth trying.
    pub fn new(
        interface: &Interface<'p>,
        programs: &[&Program],
        settings: &Settings,
    ) -> Result<Self> {
        let function = programs[0].entry(Some(interface.name)).ok();
        let has_pointers = interface
            .parameters
            .iter()
            .any(|it| it.ty.bit_width().is_none());
        let usual_element = match has_pointers {
            true => plan::usual_element(programs[0]),
            false => Type::integer(32),
        };
        let plan = Plan::new(interface, function, &usual_element, &settings.assumptions)?;
        let shaped: Vec<_> = plan
            .values()
            .filter(|value| value.extents.is_some())
            .collect();
        let shaped = || shaped.iter();
        let is_float = |leaf: &Leaf| matches!(leaf, Leaf::Float(_));
        let declared_extents = interface
            .parameters
            .iter()
            .filter_map(|it| it.ty.ranked_shape());
        let most = match interface.parameters.is_empty() {
            true => COUNT_WITHOUT_PARAMETERS,
            false => u64::MAX,
        };
        let mut inputs = Self {
            layout: interface.layout,
            given: interface.given.clone(),
            parameter_types: interface
                .parameters
                .iter()
                .map(|it| it.ty.clone())
                .collect(),
            callers: Callers::new(interface, function, settings),
            pools: Arc::default(),
            seed: Rng::with_seed(settings.options.seed).u64(..),
            asked: settings.inputs.unwrap_or(DEFAULT_COUNT).min(most),
            is_one_of_many: settings.is_one_of_many,
            deadline: Instant::now().checked_add(settings.time_limit()),
            all: None,
            kept: Vec::new(),
            is_mostly_undefined: false,
            changes_all_globals: false,
            has_answers: (interface.surroundings.as_ref()).is_some_and(|it| it.answers_back()),
            may_answer_in_memory: interface
                .surroundings
                .as_ref()
                .is_some_and(|it| it.may_write),
            has_buffers: shaped().count() > plan.globals.len(),
            has_float_buffers: shaped().any(|value| value.pattern.iter().any(is_float)),
            fixed_extents: declared_extents
                .flatten()
                .flatten()
                .map(|&it| it as usize)
                .collect(),
            dynamic_rank: shaped()
                .map(|value| value.dynamic_rank())
                .max()
                .unwrap_or(0),
            value_count: plan.values().count(),
            plan,
        };
        if inputs.value_count > 0 || inputs.has_answers {
            let mut pools = Pools::of_programs(programs);
            pools.is_finite = settings.assumptions.contains(&Assumption::Finite);
            pools.quiets_nans = settings.quiets_nans;
            inputs.pools = Arc::new(pools);
            inputs.gather_pools(interface);
        }
        inputs.all = inputs.enumeration();
        Ok(inputs)
    }

    /// Makes sure that there is a pool for each kind of scalar that is drawn.
    fn gather_pools(&mut self, interface: &Interface<'_>) {
        let answered = interface.surroundings.iter().flat_map(|it| &it.answered);
        let others = answered.chain(&self.parameter_types);
        let patterns = others.filter_map(|ty| leaves::of_type(ty, self.layout).ok());
        let patterns = patterns.chain(self.plan.values().map(|value| value.pattern.clone()));
        let pools = Arc::make_mut(&mut self.pools);
        patterns.flatten().for_each(|leaf| pools.add(leaf));
    }

    /// Makes no view of a memref that this side takes with another layout, which it might not fit.
    pub fn suit(&mut self, subject: &Subject<'_>) {
        let passings = subject.convention.passings().zip(&self.parameter_types);
        for (position, (passing, declared)) in passings.enumerate() {
            if matches!(passing, Passing::Buffer(ty, _) if ty != declared) {
                self.callers.pin(position);
            }
        }
    }

    /// Lets integers be the addresses of the public globals, and their negations. One that lies
    /// elsewhere on each side is left out, since the same code would then give two results.
    pub fn learn_addresses(&mut self, [before, after]: [&Subject<'_>; 2]) {
        if !before.interface.rules.is_llvm {
            return;
        }
        let address = |global: &PlacedBuffer| global.start().ok().map(Pointer::address);
        for (earlier, later) in before.globals.iter().zip(&after.globals) {
            if let Some(shared) = address(earlier).filter(|&it| Some(it) == address(later)) {
                Arc::make_mut(&mut self.pools).add_address(shared);
            }
        }
    }

    /// Those of the arguments, where they are all values.
    fn leaves(&self) -> impl Iterator<Item = Leaf> {
        self.plan
            .values()
            .flat_map(|value| value.pattern.iter().copied())
    }

    /// How many values a scalar has. Poison, and then undef, come after the numbers.
    fn values_of(&self, leaf: Leaf) -> Option<u64> {
        let flaws = u64::from(self.callers.pass_poison) + u64::from(self.callers.pass_undef);
        Some(1u64.checked_shl(leaf.width())? + flaws)
    }

    /// An order of all the inputs, if there are no more than were asked for.
    fn enumeration(&self) -> Option<Enumeration> {
        let is_narrowed = self.pools.is_finite || self.plan.values().any(|it| it.bounds.is_some());
        let has_surroundings = self.has_answers
            || !self.plan.globals.is_empty()
            || !self.callers.environments.is_empty();
        if self.is_given() || self.has_buffers || has_surroundings || is_narrowed {
            return None;
        }
        let count = self
            .leaves()
            .try_fold(1u64, |count, leaf| count.checked_mul(self.values_of(leaf)?))?;
        let samples = count.clamp(CORNER_INPUTS.end, SAMPLED_FIRST);
        let sampled = (0..samples).filter_map(|index| self.number_of_sample(index));
        (count <= self.asked).then(|| Enumeration::new(count, sampled))
    }

    /// The number that has the scalars of a sampled input as its digits, the first lowest.
    fn number_of_sample(&self, index: u64) -> Option<u64> {
        let mut draw = Draw::new(self, index);
        let mut number = 0;
        let mut place = 1;
        for leaf in self.leaves() {
            let scalar = draw.scalar(leaf);
            let flaw = (1 << leaf.width()) + u64::from(scalar.as_poison().is_none());
            number += place * scalar.to_u64().unwrap_or(flaw);
            place *= self.values_of(leaf)?;
        }
        Some(number)
    }

    /// The input that has the digits of this number as its scalars.
    fn numbered(&self, mut number: u64) -> Result<Input> {
        let mut input = Input::default();
        for argument in &self.plan.arguments {
            let ArgumentPlan::Value(plan) = argument else {
                continue;
            };
            let mut leaves = plan.pattern.iter();
            let value = leaves::build(&plan.ty, None, self.layout, &mut || {
                let leaf = leaves.next().copied().unwrap_or(Leaf::Integer(1));
                let width = leaf.width();
                let base = self.values_of(leaf).unwrap_or(u64::MAX);
                let digit = number % base;
                number /= base;
                Ok(match digit.checked_sub(1 << width) {
                    None => Number::from_u64(width, digit).into(),
                    Some(0) => Number::poison(width, scalars::POISON).into(),
                    Some(_) => Number::undef(width).into(),
                })
            })?;
            input.arguments.push(Passed::Value(value));
        }
        Ok(input)
    }

    pub fn len(&self) -> u64 {
        match &self.all {
            _ if self.is_given() => 1,
            Some(all) => all.len(),
            None => self.asked,
        }
    }

    /// How many inputs must be tried, however slow they are, to get past the extremes.
    pub fn essential_count(&self) -> u64 {
        match self.has_buffers || self.is_whole_program() {
            true => 0,
            false => CORNER_INPUTS.end,
        }
    }

    /// How many steps all the inputs together may take.
    pub fn budget(&self) -> u64 {
        let least = if self.is_one_of_many { 0 } else { LEAST_BUDGET };
        self.asked.saturating_mul(STEPS_PER_INPUT).max(least)
    }

    /// Whether the function is one of thousands, which must all be judged soon.
    pub fn is_one_of_many(&self) -> bool {
        self.is_one_of_many
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    /// Whether no generated number can make the first run long.
    pub fn is_whole_program(&self) -> bool {
        self.is_given() || self.parameter_types.is_empty() && !self.has_answers
    }

    pub fn is_exhaustive(&self) -> bool {
        self.all.is_some()
    }

    /// Whether the inputs could lack what the function needs: a size, a shape, or an answer.
    pub fn are_guesses(&self) -> bool {
        let has_pointers = self
            .plan
            .buffers
            .iter()
            .any(|buffer| buffer.guess.is_some());
        has_pointers || self.dynamic_rank > 0
    }

    /// Whether the program's external globals or its events get values that are made up.
    fn has_surroundings(&self) -> bool {
        self.has_answers || self.plan.globals.iter().any(|global| global.is_external)
    }

    /// Whether all ordinary callers make the same call.
    fn has_one_ordinary(&self) -> bool {
        self.parameter_types.is_empty() && !self.has_surroundings()
    }

    /// Lets the inputs from `position` on vary this one.
    pub fn keep(&mut self, position: u64, input: Input) {
        self.kept.push((position, input));
    }

    pub fn get(&self, position: u64) -> Result<Input> {
        let mut input = self.make(position)?;
        input.is_early = position < EARLY_INPUTS && (self.is_given() || self.is_plain(&input));
        Ok(input)
    }

    /// Whether it has tensors or memrefs, and nothing that is not among its values.
    fn is_plain(&self, input: &Input) -> bool {
        let has_pointers = self.plan.buffers.iter().any(|it| it.guess.is_some());
        self.has_buffers && !has_pointers && input.answers.is_none() && input.quirks.is_empty()
    }

    fn make(&self, position: u64) -> Result<Input> {
        if let Some(given) = &self.given {
            let mut input = given.clone();
            if input.answers.is_none() && input.globals.is_empty() {
                Draw::new(self, position).surround(&mut input)?;
            }
            return Ok(input);
        }
        if let Some(all) = &self.all {
            return self.numbered(all.get(position));
        }
        let mut draw = Draw::new(self, position);
        let models = &self.kept[..self.kept.partition_point(|&(first, _)| first <= position)];
        let odds = if self.is_mostly_undefined { 7 } else { 2 };
        match models {
            [(_, found), ..] if position == 0 => Ok(found.clone()),
            [_, ..] if draw.source.rng.u8(0..8) < odds => {
                let (_, model) = &models[draw.source.rng.usize(..models.len())];
                draw.input(Some(model))
            }
            _ => draw.input(None),
        }
    }
}
