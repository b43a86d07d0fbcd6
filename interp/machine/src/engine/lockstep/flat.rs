//! Lockstep for a [`Flat`] symbol, whose dialect runs each op for a cohort.

use super::cohort::{Cohort, Numbers, View};
use super::{Exit, Lockstep, MAX_CREDIT, MAX_STEPS};
use crate::engine::machine::{Flat, Machine};
use crate::instruction::Fork;

/// What the op at a position means for the order of cohorts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It runs only when the whole block is there.
    Barrier,
    Return,
}

/// The positions at which a cohort goes on.
pub enum Onward {
    At(u32),
    /// An outcome is 1 for `then`, or 0.
    Fork {
        outcomes: Numbers,
        then: u32,
        otherwise: u32,
    },
}

impl Lockstep {
    pub(super) fn advance_flat(&mut self, m: &mut Machine<'_>, flat: &Flat, pause_at: u64) -> Exit {
        while self.credit > 0 && self.steps < MAX_STEPS {
            if self.steps >= pause_at {
                return Exit::Paused;
            }
            let role = |cohort: &Cohort| (flat.role)(m, cohort.pc);
            self.choose_cohort(|cohort| {
                if role(cohort) == Role::Plain {
                    cohort.pc
                } else {
                    u32::MAX
                }
            });
            match role(&self.running) {
                Role::Return
                    if self
                        .waiting
                        .iter()
                        .all(|cohort| role(cohort) == Role::Return) =>
                {
                    return Exit::Returning;
                }
                Role::Barrier if self.waiting.is_empty() => self.credit = MAX_CREDIT,
                Role::Return | Role::Barrier => break,
                Role::Plain => {}
            }
            m.thread.frame.pc = self.running.pc;
            m.attend();
            match (flat.run_together)(
                m,
                View {
                    cohort: &mut self.running,
                    columns: &mut self.columns,
                },
            ) {
                Some(Onward::At(target)) => self.go_to(target, 1),
                Some(Onward::Fork {
                    outcomes,
                    then,
                    otherwise,
                }) => {
                    self.branch(
                        &outcomes,
                        Fork {
                            then,
                            otherwise,
                            cost: 1,
                        },
                    );
                    self.columns.recycle(outcomes);
                }
                None => break,
            }
        }
        Exit::Declined
    }
}
