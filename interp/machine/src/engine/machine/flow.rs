//! What an op asks the machine to do next. An op never touches the stack itself.

use mliri_ir::{Op, OpId, Region, RegionId};
use smallvec::smallvec;

use super::OpContext;
use super::thread::{Owned, Pending};
use crate::engine::program::has_body;
use crate::memory::Effect;
use crate::stop::{Fault, Result, Stop};
use crate::value::{Pointer, Value, Values};

pub type Step = Result<Flow>;

pub enum Flow {
    /// The op is done and has these results, unless [`OpContext::then`] has more for it to do.
    Next(Values),
    /// Goes to a successor with its operands. `results` are the terminator's own.
    Branch {
        successor: usize,
        results: Values,
    },
    /// Runs a region in this frame. What it yields counts as `Next` of this op.
    Enter {
        region: RegionId,
        arguments: Values,
    },
    /// Leaves the region that was entered last.
    Yield(Values),
    /// Runs a symbol's first region in a new frame, which takes over `owned`. What it returns
    /// counts as `Next` of this op.
    Call {
        function: OpId,
        arguments: Values,
        owned: Vec<Owned>,
    },
    Return(Values),
    /// The thread has blocked or ended, and another runs. Only the scheduler makes this.
    Switch,
    /// The program has ended.
    Halt,
}

impl Flow {
    pub fn done() -> Step {
        Ok(Self::Next(Values::new()))
    }

    pub fn result(value: impl Into<Value>) -> Step {
        Ok(Self::Next(smallvec![value.into()]))
    }

    pub fn results(values: impl IntoIterator<Item = Value>) -> Step {
        Ok(Self::Next(values.into_iter().collect()))
    }

    pub fn branch(successor: usize) -> Step {
        Ok(Self::Branch {
            successor,
            results: Values::new(),
        })
    }

    pub fn enter(region: Region<'_>, arguments: Values) -> Step {
        Ok(Self::Enter {
            region: region.id(),
            arguments,
        })
    }
}

/// The rest of an op's work. It can be cloned, so that a whole machine can.
pub trait Continuation: Send + Sync + dyn_clone::DynClone {
    fn resume(self: Box<Self>, machine: &mut OpContext<'_>, values: Values) -> Step;
}

dyn_clone::clone_trait_object!(Continuation);

impl<F: FnOnce(&mut OpContext<'_>, Values) -> Step + Clone + Send + Sync> Continuation for F {
    fn resume(self: Box<Self>, machine: &mut OpContext<'_>, values: Values) -> Step {
        self(machine, values)
    }
}

impl<'p> OpContext<'p> {
    /// Gives the op's next results to `rest` instead, with this op running again. A loop is a
    /// function that calls `then` with itself and enters the body. The one added last goes first.
    pub fn then(
        &mut self,
        rest: impl FnOnce(&mut OpContext<'_>, Values) -> Step + Clone + Send + Sync + 'static,
    ) {
        self.thread.pending.push(Pending::Then(Box::new(rest)));
    }

    /// Calls a function of any dialect, or of the runtime library if it has no body.
    pub fn call(&mut self, function: Op<'p>, arguments: Values) -> Step {
        match self.program.def(function).map(|def| def.invoke) {
            Some(Some(invoke)) => invoke(self, function, arguments),
            Some(None) => self.call_plainly(function, arguments, Vec::new()),
            None => Err(super::cannot_run(function).at(function.id())),
        }
    }

    /// A call with nothing of the function's dialect added.
    pub fn call_plainly(&mut self, function: Op<'p>, arguments: Values, owned: Vec<Owned>) -> Step {
        if has_body(function) {
            return Ok(Flow::Call {
                function: function.id(),
                arguments,
                owned,
            });
        }
        self.thread.owned.extend(owned);
        let name = function.symbol_name().unwrap_or_default();
        if let Some(meaning) = self.program.extensions.functions.get(name) {
            self.let_escape(&arguments);
            return Flow::results(meaning(self, function, &arguments)?);
        }
        // The library may keep a pointer, but it only reads and writes a memref.
        for argument in arguments
            .iter()
            .filter(|argument| !matches!(argument, Value::MemRef(_)))
        {
            self.let_escape(std::slice::from_ref(argument));
        }
        let library = self.program.registry().library();
        let printed = self.bytes_printed();
        let flow = match library.find(name) {
            Some(native) => native(self, function, &arguments)?,
            None => {
                let message = || format!("a call of the external function `{name}`");
                let family = library.find_family(name);
                family.ok_or_else(|| Stop::unsupported(message()))?(self, name, &arguments)?
            }
        };
        if self.bytes_printed() != printed {
            self.memory.note_effect(Effect::Output)?;
        }
        Ok(flow)
    }

    /// The function that a call through this pointer reaches.
    pub fn function_at(&mut self, pointer: Pointer) -> Result<Op<'p>> {
        let pointer = self
            .memory
            .resolve(pointer.defined("the function pointer")?);
        let is_code = self
            .memory
            .extent(pointer)
            .is_some_and(|extent| extent.kind == crate::allocation::Kind::Code);
        self.program
            .symbol_at(pointer)
            .filter(|_| is_code)
            .ok_or_else(|| {
                Fault::NoFunction {
                    address: pointer.address(),
                }
                .into()
            })
    }
}
