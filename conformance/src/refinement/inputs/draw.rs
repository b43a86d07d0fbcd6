//! Making one input from its position and the seed.

use std::sync::Arc;

use fastrand::Rng;
use mliri_interp::invocation::{BufferId, Region};
use mliri_interp::{Result, Shape, Stop, Value, lane_count};
use mliri_ir::Dim;
use mliri_semantics::Number;
use num_integer::Roots;

use super::plan::{ArgumentPlan, ValuePlan};
use super::scalars::{ScalarSource, Scale, Style};
use super::{CORNER_INPUTS, CORNERS, Inputs, callers};
use crate::refinement::events::Answers;
use crate::refinement::input::{Contents, GlobalContents, Input, Passed, region_from};
use crate::refinement::leaves::Leaf;

/// The first inputs are small integers, but for a few with well-scaled floats.
const PLAIN_INPUTS: u64 = 16;
const FIRST_SCALES: [Scale; 3] = [Scale::FanIn, Scale::Tiny, Scale::Mixed];
const SCALES: [Scale; 4] = [Scale::FanIn, Scale::Tiny, Scale::Mixed, Scale::Positive];
/// From here on, every other input may be that of an unusual caller.
const FIRST_UNUSUAL: u64 = 5;
/// These plain inputs have extents from the programs' constants.
const LARGE_INPUTS: [u64; 3] = [6, 10, 14];
const MAX_ELEMENTS: usize = 1 << 24;
/// An extent that all dynamic dimensions share makes no tensor larger than this.
const USUAL_ELEMENTS: usize = 1 << 16;

/// The making of one input.
pub(super) struct Draw<'a> {
    inputs: &'a Inputs<'a>,
    pub source: ScalarSource<'a>,
    /// Whether the caller may be an unusual one.
    is_unusual: bool,
    /// Whether shapes follow the hints of the plan.
    follows_hints: bool,
}

fn style(inputs: &Inputs<'_>, index: u64, rng: &mut Rng) -> Style {
    let roll = rng.u8(0..8);
    if !inputs.has_buffers {
        return match roll {
            _ if CORNER_INPUTS.contains(&index) => Style::Corner {
                next: index,
                step: (index - CORNER_INPUTS.start) / CORNERS,
            },
            _ if index < PLAIN_INPUTS => Style::Small,
            0 => Style::Small,
            1 => Style::Moderate,
            _ => Style::Hostile,
        };
    }
    match (index, roll) {
        (1..=3, _) if inputs.has_float_buffers => Style::Scaled(FIRST_SCALES[index as usize - 1]),
        (..PLAIN_INPUTS, _) => Style::Small,
        (_, 2 | 3) if inputs.has_float_buffers => Style::Scaled(SCALES[rng.usize(..SCALES.len())]),
        (_, ..4) => Style::Small,
        (_, 4 | 5) => Style::Moderate,
        _ => Style::Hostile,
    }
}

/// The extent that most dynamic dimensions of an input share.
fn shared_extent(inputs: &Inputs<'_>, index: u64, rng: &mut Rng) -> usize {
    if !inputs.has_buffers {
        return 2 + index as usize % 8;
    }
    let fixed = &inputs.fixed_extents;
    let rank = inputs.dynamic_rank.max(1) as u32;
    let most = USUAL_ELEMENTS.nth_root(rank);
    match rng.u8(0..32) {
        _ if LARGE_INPUTS.contains(&index) => inputs.pools.size(rng).min(most),
        0..12 if !fixed.is_empty() => fixed[rng.usize(..fixed.len())],
        _ if index < PLAIN_INPUTS => 2 + index as usize / 4,
        26 | 27 => inputs.pools.size(rng).min(most),
        28.. => rng.u8(0..=33).into(),
        _ => rng.u8(1..=9).into(),
    }
}

impl<'a> Draw<'a> {
    pub fn new(inputs: &'a Inputs<'a>, index: u64) -> Self {
        let mut rng = Rng::with_seed(inputs.seed ^ index.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let style = style(inputs, index, &mut rng);
        let extent = shared_extent(inputs, index, &mut rng);
        let mut source = ScalarSource::new(&inputs.pools, rng.u64(..), style, extent);
        source.is_beside_buffers = inputs.has_buffers;
        let is_turn_of_unusual = match inputs.has_one_ordinary() {
            true => index > 0,
            false => index >= FIRST_UNUSUAL && index % 2 == 1,
        };
        let is_unusual = inputs.callers.are_unusual && is_turn_of_unusual;
        let may_be_flawed = match inputs.has_buffers {
            true => is_unusual,
            false => index >= PLAIN_INPUTS && index % 2 == 1,
        };
        if may_be_flawed && inputs.callers.pass_poison && rng.u8(0..4) == 0 {
            source.has_poison = true;
            source.has_undef = inputs.callers.pass_undef && rng.u8(0..3) == 0;
        }
        Self {
            inputs,
            source,
            is_unusual,
            follows_hints: index < PLAIN_INPUTS || rng.u8(0..4) > 0,
        }
    }

    /// Makes it the input of an ordinary caller.
    pub fn ordinary(mut self) -> Self {
        self.is_unusual = false;
        self.source.has_poison = false;
        self.source.has_undef = false;
        self
    }

    /// With a `model`, the input differs from that in little.
    pub fn input(mut self, model: Option<&Input>) -> Result<Input> {
        let plan = &self.inputs.plan;
        let mut input = Input::default();
        for (position, argument) in plan.arguments.iter().enumerate() {
            let earlier = model.map(|model| &model.arguments[position]);
            input.arguments.push(self.argument(argument, earlier)?);
        }
        for (index, buffer) in plan.buffers.iter().enumerate() {
            let earlier = model.map(|model| &model.buffers[index].elements);
            let elements = self.value(&buffer.contents, earlier)?;
            let ty = buffer.contents.ty.clone();
            input
                .buffers
                .push(Contents::new(elements, ty, buffer.parameter));
        }
        input.links.clone_from(&plan.links);
        self.surround(&mut input)?;
        if self.is_unusual {
            callers::add_quirks(&mut input, self.inputs, &mut self.source.rng);
        }
        Ok(input)
    }

    /// Adds the contents of globals and the answers of events.
    pub fn surround(&mut self, input: &mut Input) -> Result<()> {
        let inputs = self.inputs;
        let changes_globals = inputs.changes_all_globals
            || self.is_unusual && (inputs.has_one_ordinary() || self.source.rng.bool());
        for global in &inputs.plan.globals {
            if global.is_external || changes_globals {
                input.globals.push(GlobalContents {
                    name: Arc::clone(&global.name),
                    elements: self.value(&global.contents, None)?,
                    ty: global.contents.ty.clone(),
                    is_external: global.is_external,
                });
            }
        }
        if inputs.has_answers {
            input.answers = Some(Answers {
                seed: self.source.rng.u64(..),
                style: self.source.style,
                extent: self.source.extent,
                writes: inputs.may_answer_in_memory && self.source.rng.u8(0..4) > 0,
                pools: Arc::clone(&inputs.pools),
            });
        }
        Ok(())
    }

    fn argument(&mut self, plan: &ArgumentPlan, model: Option<&Passed>) -> Result<Passed> {
        let buffers = &self.inputs.plan.buffers;
        let mut parts = |plans: &[ArgumentPlan]| -> Result<Vec<Passed>> {
            plans.iter().map(|plan| self.argument(plan, None)).collect()
        };
        Ok(match plan {
            ArgumentPlan::Fields(fields) => Passed::Fields(parts(fields)?),
            ArgumentPlan::Elements(elements) => Passed::Elements(parts(elements)?),
            ArgumentPlan::Value(plan) => {
                let model = match model {
                    Some(Passed::Value(value)) => Some(value),
                    _ => None,
                };
                Passed::Value(self.value(plan, model)?)
            }
            &ArgumentPlan::Pointer(index) => {
                let lead = buffers[index].guess.map_or(0, |guess| guess.lead);
                Passed::Pointer(region_from(index, lead))
            }
            &ArgumentPlan::MemRef(index) => {
                let ty = buffers[index].contents.ty.clone();
                Passed::MemRef(Region::whole(BufferId::at(index)), ty)
            }
        })
    }

    /// Whether to depart from the model here. About two values of an input do.
    fn departs(&mut self) -> bool {
        self.source.rng.usize(..self.inputs.value_count.max(4)) < 2
    }

    fn value(&mut self, plan: &ValuePlan, model: Option<&Value>) -> Result<Value> {
        self.source.bounds = plan.bounds;
        let Some(extents) = &plan.extents else {
            return match (model, &plan.pattern[..]) {
                (Some(model), _) if !self.departs() => Ok(model.clone()),
                (_, &[leaf]) if plan.ty.bit_width().is_some() => Ok(self.scalar(leaf).into()),
                _ => self
                    .source
                    .value(&plan.ty, None, &plan.pattern, self.inputs.layout),
            };
        };
        let shape = match model.and_then(|model| model.tensor().ok()) {
            Some(earlier) => self.vary_shape(extents, earlier.shape()),
            None => self.shape(extents, &plan.hints),
        };
        // Ops rely on the strides of even an empty tensor to fit.
        let multiply = |count: i64, &extent: &usize| count.checked_mul(extent.max(1) as i64);
        let has_huge_strides = shape.iter().try_fold(1, multiply).is_none();
        if has_huge_strides || lane_count(&shape).saturating_mul(plan.pattern.len()) > MAX_ELEMENTS
        {
            let ty = &plan.ty;
            let message = format!("generating more than {MAX_ELEMENTS} elements for {ty}");
            return Err(Stop::limit(message));
        }
        // Integers in memory often decide where the run goes, and floats seldom do.
        let is_like_model = |model: &&Value| model.tensor().is_ok_and(|it| *it.shape() == *shape);
        if let Some(model) = model.filter(is_like_model)
            && matches!(plan.pattern[..], [Leaf::Integer(_)])
            && !self.departs()
        {
            return Ok(model.clone());
        }
        self.source
            .value(&plan.ty, Some(shape), &plan.pattern, self.inputs.layout)
    }

    pub fn scalar(&mut self, leaf: Leaf) -> Number {
        self.source.scalar(leaf)
    }

    fn shape(&mut self, extents: &[Dim], hints: &[Dim]) -> Shape {
        let may_differ = matches!(self.source.style, Style::Moderate | Style::Hostile);
        let rng = &mut self.source.rng;
        let mut has_large_extent = false;
        let extent = |(axis, extent): (usize, &Dim)| {
            let hint = hints
                .get(axis)
                .copied()
                .flatten()
                .filter(|_| self.follows_hints);
            match (extent.or(hint), rng.u8(0..16)) {
                (Some(extent), _) => extent as usize,
                (None, 0..4) if may_differ => rng.u8(0..=9).into(),
                (None, 4) if may_differ && self.source.extent < 10 && !has_large_extent => {
                    has_large_extent = true;
                    self.inputs.pools.size(rng).min(256)
                }
                (None, _) => self.source.extent,
            }
        };
        extents.iter().enumerate().map(extent).collect()
    }

    fn vary_shape(&mut self, extents: &[Dim], model: &[usize]) -> Shape {
        let mut shape = Shape::from(model);
        let dynamic: Vec<_> = (0..shape.len())
            .filter(|&axis| extents[axis].is_none())
            .collect();
        if dynamic.is_empty() || !self.departs() {
            return shape;
        }
        let rng = &mut self.source.rng;
        let axis = dynamic[rng.usize(..dynamic.len())];
        shape[axis] = match rng.u8(0..4) {
            0 => rng.usize(1..=9),
            1 => self.source.extent,
            _ => self.inputs.pools.size(rng),
        };
        shape
    }
}
