//! A quick way to run a function from numbers to numbers.
//!
//! Such a function leaves nothing behind in its machine, so one machine makes call after call. At
//! anything but a plain return the quick way declines, and the input gets a whole observation.

use mliri_interp::invocation::Launcher;
use mliri_interp::{Ending, Value};
use mliri_ir::Op;

use super::{Runner, Subject};
use crate::refinement::Input;
use crate::refinement::convention::Passing;
use crate::refinement::symbols::descendants;

/// A longer run gains nothing by it, and would be made twice if it did not return.
const MAX_STEPS: u64 = 1 << 12;

/// A call that has returned, and has made no choice.
pub(crate) struct PlainCall {
    pub results: Vec<Value>,
    pub steps: u64,
}

/// Whether the op uses no memory, no other thread and no output, given that no op makes a pointer.
fn is_stateless(op: Op<'_>) -> bool {
    let is_known = match op.name().split_once('.') {
        Some(("arith" | "math" | "index" | "ub" | "cf" | "func", _)) => true,
        Some(("llvm", name)) => !matches!(name, "call_intrinsic" | "inline_asm"),
        Some(("scf" | "affine", name)) => !matches!(name, "parallel" | "forall"),
        _ => false,
    };
    is_known && op.results().all(|it| it.ty().lane().bit_width().is_some())
}

impl Subject<'_> {
    fn is_on_numbers(&self) -> bool {
        *self.is_on_numbers.get_or_init(|| {
            let interface = self.interface;
            let mut results = self.convention.results.iter().zip(&interface.results);
            let gives_numbers = results.all(|(result, ty)| {
                matches!(result.passing, Passing::Unchanged) && ty.bit_width().is_some()
            });
            let has_only_functions = self.program.functions().count() == self.program.symbols.len();
            let mut ops = self.program.functions().flat_map(descendants);
            gives_numbers
                && !self.convention.is_packed
                && matches!(self.launcher, Launcher::Call)
                && interface.given.is_none()
                && interface.surroundings.is_none()
                // A machine counts its steps over all of its calls.
                && self.options.max_steps == u64::MAX
                && has_only_functions
                && ops.all(is_stateless)
        })
    }
}

impl Runner<'_> {
    pub fn call_on_numbers(&mut self, input: &Input) -> Option<PlainCall> {
        if !self.subject.is_on_numbers() || !input.quirks.is_empty() {
            return None;
        }
        let arguments = self.subject.plain_values(input)?;
        if !std::mem::take(&mut self.is_reusable) {
            self.machine.reset_to(&self.fresh);
        }
        let machine = &mut self.machine;
        let earlier_steps = machine.steps();
        machine.start(self.subject.function, arguments);
        let Ok(Some(Ending::Returned(results))) = machine.run(MAX_STEPS) else {
            return None;
        };
        self.is_reusable = machine.chooser().total() == 0 && !machine.has_output();
        self.is_reusable.then(|| PlainCall {
            results,
            steps: machine.steps() - earlier_steps,
        })
    }
}
