//! The values that a program had on the input that shows its fault.

use std::collections::HashMap;

use mliri_conformance::{Mismatch, Settings};
use mliri_interp::{Machine, Program, Tier, Value};
use mliri_ir::ValueId;

const MAX_STEPS: u64 = 200_000;

#[derive(Default)]
pub(super) struct Trace {
    /// What each value held first, and last.
    pub values: HashMap<ValueId, [Value; 2]>,
    /// `None` if the run was not followed to its end.
    pub steps: Option<u64>,
}

impl Trace {
    pub fn of(program: &Program, mismatch: &Mismatch, settings: &Settings) -> Option<Self> {
        let program = program.on_tier(Tier::Stepping).ok()?;
        let mut options = settings.options();
        // The mismatch is that of the plain run, whatever seed its input came from.
        options.seed = 0;
        let mut machine = Machine::new(&program, options);
        mismatch.start(&mut machine, &program, settings).ok()?;
        machine.settle();
        let mut values: HashMap<_, [Value; 2]> = HashMap::new();
        while machine.steps() < MAX_STEPS {
            let Some(event) = machine.step_observed() else {
                return Some(Self {
                    values,
                    steps: Some(machine.steps()),
                });
            };
            for binding in event.defined {
                let both = || [binding.content.clone(), binding.content.clone()];
                values.entry(binding.value).or_insert_with(both)[1] = binding.content.clone();
            }
        }
        Some(Self {
            values,
            steps: None,
        })
    }
}
