//! Running one op through its general function, and acting on the `Flow` that it returns.

use mliri_ir::Op;

use super::thread::Pending;
use super::{Flow, OpContext, Step};
use crate::engine::code::Site;
use crate::engine::plan::Operands;
use crate::stop::{Attempt, Declined, Result, Stop};
use crate::value::Values;

pub(super) fn cannot_run(op: Op<'_>) -> Stop {
    if let Some(reason) = op.why_unreadable() {
        return Stop::unsupported(reason);
    }
    match op.unknown_property() {
        Some(property) => {
            Stop::unsupported(format!("the property `{property}` of `{}`", op.name()))
        }
        None => Stop::unsupported(format!("the op `{}`", op.name())),
    }
}

impl<'p> OpContext<'p> {
    #[inline]
    fn attend_to(&mut self, site: &'p Site) {
        self.site = site;
        self.env.op = site.op.0;
        self.memory.op = site.op;
    }

    /// Makes the op at the running frame's instruction the running op.
    #[inline]
    pub fn attend(&mut self) {
        self.attend_to(self.thread.frame.code.site_at(self.thread.frame.pc));
    }

    fn run_site(&mut self) -> Step {
        match self.site.def {
            Some(def) => (def.run)(self),
            None => Err(cannot_run(self.op())),
        }
    }

    /// The results of an op that has no operands, and that neither calls nor waits.
    pub(crate) fn results_of(&mut self, site: &'p Site) -> Attempt<Values> {
        self.attend_to(site);
        match self.run_site()? {
            Flow::Next(results) => Ok(results),
            _ => Err(Declined),
        }
    }

    /// Does what the current instruction declined to.
    pub(super) fn fall_back(&mut self) -> Result<()> {
        let code = self.thread.frame.code;
        let fallback = &code.fallbacks[self.thread.frame.pc as usize];
        let site = fallback.site as usize;
        self.steps += u64::from(fallback.cost);
        for fused in &code.sites[site - usize::from(fallback.fused)..site] {
            self.attend_to(fused);
            if let Flow::Next(results) = self.run_site()? {
                self.thread.write(self.op().result_ids(), results)?;
            }
        }
        self.attend_to(&code.sites[site]);
        self.watch_memory()?;
        let flow = match fallback.run {
            Some(run) => run(self)?,
            None => self.run_site()?,
        };
        self.follow(flow)
    }

    pub(crate) fn follow(&mut self, mut flow: Flow) -> Result<()> {
        let module = self.program.module();
        loop {
            let values = match flow {
                Flow::Next(values) => values,
                Flow::Yield(values) => self.leave_region(values)?,
                Flow::Return(values) => {
                    self.thread.pop_frame(&mut self.memory);
                    self.attend();
                    values
                }
                Flow::Branch { successor, results } => {
                    let op = self.op();
                    let passed = op.successor_operands().nth(successor).unwrap_or_default();
                    let arguments = self.consume_each(Operands::at(passed))?;
                    self.drop_dying();
                    if !results.is_empty() {
                        self.note_values(|| op.result_ids(), &results);
                        self.thread.write(op.result_ids(), results)?;
                    }
                    self.note_values(|| op.successor(successor).argument_ids(), &arguments);
                    return self
                        .thread
                        .go_to(op.successor(successor).id(), arguments, module);
                }
                Flow::Enter { region, arguments } => match module.region(region).entry() {
                    Some(entry) => {
                        self.thread.pending.push(Pending::Region {
                            pc: self.thread.frame.pc,
                        });
                        self.note_values(|| entry.argument_ids(), &arguments);
                        return self.thread.go_to(entry.id(), arguments, module);
                    }
                    None => Values::new(),
                },
                Flow::Call {
                    function,
                    arguments,
                    owned,
                } => {
                    let function = module.op(function);
                    let code = self.program.code(self.program.symbol_index(function)?);
                    if self.thread.callers.len() >= self.options.max_depth {
                        let limit = self.options.max_depth;
                        return Err(Stop::limit(format!(
                            "the call stack is deeper than the limit of {limit}"
                        )));
                    }
                    self.thread.reserve_slots(
                        self.thread.slots_used() + code.slots as usize,
                        self.options.max_memory,
                    )?;
                    self.thread.push_frame(code);
                    self.thread.owned.extend(owned);
                    let entry = function
                        .region(0)
                        .entry()
                        .map_or(&[][..], |entry| entry.argument_ids());
                    self.note_values(|| entry, &arguments);
                    return self
                        .thread
                        .write(entry, arguments)
                        .inspect_err(|_| self.thread.pop_frame(&mut self.memory));
                }
                Flow::Switch => {
                    let Some(resumed) = self.switch()? else {
                        return Ok(());
                    };
                    flow = resumed;
                    continue;
                }
                Flow::Halt => {
                    self.halted = true;
                    return Ok(());
                }
            };
            match self.thread.pop_continuation() {
                Some(rest) => flow = rest.resume(self, values)?,
                None => return self.complete(values),
            }
        }
    }

    fn leave_region(&mut self, values: Values) -> Result<Values> {
        self.drop_dying();
        let is_own = self.thread.pending.len() > self.thread.frame.pending as usize;
        let Some(Pending::Region { pc }) = self.thread.pending.pop_if(|_| is_own) else {
            return Err(Stop::invalid(format!(
                "`{}` has no region to leave here",
                self.op().name()
            )));
        };
        self.thread.frame.pc = pc;
        self.attend();
        Ok(values)
    }

    #[inline]
    fn complete(&mut self, results: Values) -> Result<()> {
        self.drop_dying();
        let targets = self.op().result_ids();
        self.note_values(|| targets, &results);
        self.thread.write(targets, results)?;
        let frame = &mut self.thread.frame;
        frame.pc = frame.code.fallbacks[frame.pc as usize].next;
        Ok(())
    }

    /// Lets go of shared operands that nothing will read again, so that a copy of one may become
    /// its only owner.
    #[inline]
    fn drop_dying(&mut self) {
        let mut dying = self.site.dying;
        while dying != 0 {
            self.thread
                .remove(self.op().operand_ids()[dying.trailing_zeros() as usize]);
            dying &= dying - 1;
        }
    }
}
