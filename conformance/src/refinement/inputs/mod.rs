//! The inputs to try: all of them where there are few, and otherwise those most likely to tell
//! programs apart.
//!
//! Each is a function of the seed and its index alone.

mod draw;
mod enumeration;
mod pool;

use std::collections::HashMap;
use std::ops::Range;

use mliri_interp::{Program, Result, Value};
use mliri_ir::{DataLayout, Dim, Type, TypeKind};

use self::draw::Draw;
use self::enumeration::Enumeration;
use self::pool::{Pool, constants_of};
use super::Settings;
use super::interface::Interface;
use super::leaves::{self, Leaf};

const DEFAULT_COUNT: u64 = 100_000;
/// Where all parameters are scalars, these inputs put the extremes of each type among the first.
const CORNER_INPUTS: Range<u64> = 4..4 + 2 * CORNERS;
const CORNERS: u64 = 5;
/// An enumeration starts with this many of the inputs that sampling would give.
const SAMPLED_FIRST: u64 = 1 << 10;
/// The elements behind a pointer.
const BUFFER_LENGTH: usize = 64;

struct Parameter {
    ty: Type,
    pattern: Vec<Leaf>,
    /// The extents of a tensor or buffer.
    extents: Option<Vec<Dim>>,
}

pub(crate) struct Inputs<'p> {
    layout: &'p DataLayout,
    given: Option<Vec<Value>>,
    parameters: Vec<Parameter>,
    pools: HashMap<Leaf, Pool>,
    seed: u64,
    asked: u64,
    /// The order of the inputs, if all are to be tried.
    all: Option<Enumeration>,
    has_poison: bool,
    quiets_nans: bool,
}

impl<'p> Inputs<'p> {
    pub fn new(
        interface: &Interface<'p>,
        programs: &[&Program],
        settings: &Settings,
    ) -> Result<Self> {
        let mut inputs = Self {
            layout: interface.layout,
            given: interface.given.clone(),
            parameters: Vec::new(),
            pools: HashMap::new(),
            seed: settings.options.seed,
            asked: settings.inputs.unwrap_or(DEFAULT_COUNT),
            all: None,
            has_poison: !settings.spares_poison,
            quiets_nans: settings.quiets_nans,
        };
        if inputs.is_given() {
            return Ok(inputs);
        }
        let constants = constants_of(programs);
        for parameter in &interface.parameters {
            let ty = parameter.held.clone();
            let pattern = leaves::of_type(&ty, inputs.layout)?;
            let extents = match ty.kind() {
                _ if leaves::is_pointer(&parameter.declared) => {
                    Some(vec![Some(BUFFER_LENGTH as i64)])
                }
                TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => {
                    Some(shape.clone().unwrap_or(vec![None]))
                }
                _ => None,
            };
            for &leaf in &pattern {
                inputs
                    .pools
                    .entry(leaf)
                    .or_insert_with(|| Pool::new(leaf, &constants));
            }
            inputs.parameters.push(Parameter {
                ty,
                pattern,
                extents,
            });
        }
        inputs.all = inputs.enumeration();
        Ok(inputs)
    }

    fn has_buffers(&self) -> bool {
        self.parameters
            .iter()
            .any(|parameter| parameter.extents.is_some())
    }

    fn leaves(&self) -> impl Iterator<Item = Leaf> {
        self.parameters
            .iter()
            .flat_map(|parameter| parameter.pattern.iter().copied())
    }

    /// How many values a scalar has. Poison counts as the last.
    fn values_of(&self, leaf: Leaf) -> Option<u64> {
        Some(1u64.checked_shl(leaf.width())? + u64::from(self.has_poison))
    }

    /// An order of all the inputs, if there are no more than were asked for.
    fn enumeration(&self) -> Option<Enumeration> {
        if self.has_buffers() {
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
            let base = self.values_of(leaf)?;
            number += place * draw.scalar(leaf).to_u64().unwrap_or(base - 1);
            place *= base;
        }
        Some(number)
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
        if self.has_buffers() {
            0
        } else {
            CORNER_INPUTS.end
        }
    }

    pub fn asked(&self) -> u64 {
        self.asked
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    pub fn is_exhaustive(&self) -> bool {
        self.all.is_some()
    }

    pub fn get(&self, index: u64) -> Result<Vec<Value>> {
        if let Some(given) = &self.given {
            return Ok(given.clone());
        }
        let mut draw = Draw::new(self, index);
        draw.digits = self.all.as_ref().map(|all| all.get(index));
        self.parameters
            .iter()
            .map(|parameter| draw.argument(parameter))
            .collect()
    }
}
