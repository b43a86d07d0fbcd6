//! Lockstep for a [`RegisterCode`] symbol, whose dialect runs each op for an active set.

use super::active_set::{ActiveSet, Numbers, View};
use super::{Exit, Lockstep, MAX_CREDIT, MAX_STEPS};
use crate::engine::machine::{OpContext, RegisterCode};
use crate::instruction::Fork;

/// What the op at a position means for the order of active sets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It runs only when the whole block is there.
    Barrier,
    Return,
}

/// The positions at which an active set goes on.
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
    pub(super) fn advance_registers(
        &mut self,
        cx: &mut OpContext<'_>,
        register_code: &RegisterCode,
        pause_at: u64,
    ) -> Exit {
        while self.credit > 0 && self.steps < MAX_STEPS {
            if self.steps >= pause_at {
                return Exit::Paused;
            }
            let role = |active: &ActiveSet| (register_code.role)(cx, active.pc);
            self.choose_active(|active| {
                if role(active) == Role::Plain {
                    active.pc
                } else {
                    u32::MAX
                }
            });
            match role(&self.running) {
                Role::Return
                    if self
                        .waiting
                        .iter()
                        .all(|active| role(active) == Role::Return) =>
                {
                    return Exit::Returning;
                }
                Role::Barrier if self.waiting.is_empty() => self.credit = MAX_CREDIT,
                Role::Return | Role::Barrier => break,
                Role::Plain => {}
            }
            cx.thread.frame.pc = self.running.pc;
            cx.attend();
            match (register_code.run_together)(
                cx,
                View {
                    active: &mut self.running,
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
