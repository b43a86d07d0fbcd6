//! Stepping through a run.

use std::fmt;

use mliri_interp::{self as interp, Action, values_in_scope};

use crate::call::Call;
use crate::conversion;
use crate::error::Error;
use crate::module::Op;
use crate::outcome::Outcome;
use crate::run::Run;
use crate::value::Value;

impl<'m> Call<'m> {
    /// Stops before the first op, to be stepped through.
    ///
    /// # Errors
    /// If the arguments do not fit.
    pub fn start(&self) -> Result<Execution<'m>, Error> {
        let program = self.module.stepped()?;
        let mut run = self.begin(program)?;
        mliri_ir::with_stack_for(program.module().depth(), || run.machine.settle());
        Ok(Execution(run))
    }
}

/// A run that is paused between two ops. A clone goes on by itself, so one that is kept is a way
/// back.
///
/// ```
/// use mliri::{Module, Value};
///
/// let module = Module::parse(
///     "func.func @square_plus(%x: i32) -> i32 {
///        %square = arith.muli %x, %x : i32
///        %sum = arith.addi %square, %x : i32
///        return %sum : i32
///      }",
/// )?;
/// let mut run = module.call("square_plus").arg(5).start()?;
/// let event = run.step()?.expect("an op ran");
/// assert_eq!(event.op().name(), "arith.muli");
/// assert_eq!(event.results()?, [("%square", Value::Int(25))]);
/// assert_eq!(run.next_op().map(|op| op.line()), Some(3));
/// assert_eq!(run.value("%x")?, Value::Int(5));
/// assert_eq!(run.finish()?.results(), [Value::Int(30)]);
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone)]
pub struct Execution<'m>(Run<'m>);

impl<'m> Execution<'m> {
    /// Runs one op, of whichever thread is next. `None` once the program has ended.
    ///
    /// # Errors
    /// If the op ends the run badly. The execution stays there, to be looked at.
    pub fn step(&mut self) -> Result<Option<Event<'m>>, Error> {
        let machine = &mut self.0.machine;
        let module = self.0.module;
        let ir = machine.program().module();
        let event = mliri_ir::with_stack_for(ir.depth(), || machine.step_observed());
        machine.outcome().map_err(|stop| module.error(stop))?;
        self.0.collect_output().map_err(|stop| module.error(stop))?;
        Ok(event.map(|event| Event {
            op: ir.op(event.op),
            event,
        }))
    }

    /// The op that runs next, or that ended the run badly.
    pub fn next_op(&self) -> Option<Op<'m>> {
        self.call_stack().into_iter().next()
    }

    /// [`Self::next_op`], and then the call that is under way in each caller.
    pub fn call_stack(&self) -> Vec<Op<'m>> {
        let module = self.0.machine.program().module();
        self.0
            .machine
            .backtrace()
            .map(|op| Op(module.op(op)))
            .collect()
    }

    /// A value that the next op can see, by its name in the text: `%x`, or `%x#1`. A memref gives
    /// its elements.
    ///
    /// # Errors
    /// If no such value is in scope, or it is a tensor whose last use has passed.
    pub fn value(&mut self, name: &str) -> Result<Value, Error> {
        let machine = &mut self.0.machine;
        let absent = || Error::invalid(format!("`{name}` has no value here"));
        let call = machine.current_call().ok_or_else(absent)?;
        let in_scope = values_in_scope(machine.program().module().op(call.op));
        let (group, index) = name.split_once('#').unwrap_or((name, "0"));
        let index = index.parse().map_err(|_| absent())?;
        let named = in_scope
            .into_iter()
            .filter(|value| value.name() == group)
            .nth(index)
            .ok_or_else(absent)?;
        let value = machine.value_in(call, named.id()).ok_or_else(absent)?;
        machine
            .inspect(|machine| conversion::read(&value, named.ty(), machine))
            .map_err(|stop| self.0.module.error(stop))
    }

    /// Runs the rest, unobserved.
    ///
    /// # Errors
    /// As [`Call::run`].
    pub fn finish(self) -> Result<Outcome, Error> {
        self.0.finish()
    }
}

impl fmt::Debug for Execution<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution")
            .field("steps", &self.0.machine.steps())
            .field("next_op", &self.next_op())
            .finish()
    }
}

/// What one step did. Among its values, a memref is the pointer that it is based on.
#[derive(Clone)]
pub struct Event<'m> {
    op: mliri_ir::Op<'m>,
    event: interp::Event,
}

impl<'m> Event<'m> {
    /// The op that ran.
    pub fn op(&self) -> Op<'m> {
        Op(self.op)
    }

    /// How many ops had run before.
    pub fn step(&self) -> u64 {
        self.event.time
    }

    /// The coordinates of the thread in its block. A CPU thread has its number as x, and the main
    /// thread is 0.
    pub fn thread(&self) -> [u32; 3] {
        self.event.thread.coordinates
    }

    /// The coordinates of the thread's block, within a kernel.
    pub fn block(&self) -> Option<[u32; 3]> {
        self.event.thread.block
    }

    /// Its operands, with their names.
    ///
    /// # Errors
    /// If one has no [`Value`], as a token does not.
    pub fn operands(&self) -> Result<Vec<(&'m str, Value)>, Error> {
        self.op
            .operands()
            .zip(&self.event.operands)
            .map(|(named, value)| self.pair(named, value))
            .collect()
    }

    /// The results and block arguments that got their values, with their names. A call or a loop
    /// gets its results in the step of the terminator that ends it, and an op that blocked in the
    /// last step of the thread before.
    ///
    /// # Errors
    /// As [`Self::operands`].
    pub fn results(&self) -> Result<Vec<(&'m str, Value)>, Error> {
        self.event
            .defined
            .iter()
            .map(|defined| self.pair(self.op.module().value(defined.value), &defined.content))
            .collect()
    }

    fn pair(
        &self,
        named: mliri_ir::Value<'m>,
        value: &interp::Value,
    ) -> Result<(&'m str, Value), Error> {
        let value = conversion::outward(value, named.ty())
            .map_err(|stop| Error::placed(stop.at(self.op.id()), self.op.module()))?;
        Ok((named.name(), value))
    }

    /// Its accesses to memory, in order. Adjacent ones are joined.
    pub fn accesses(&self) -> impl Iterator<Item = Access> {
        self.event.accesses.iter().map(|access| {
            let kind = match access.action {
                Action::Read => AccessKind::Read,
                Action::Write => AccessKind::Write,
                Action::Free => AccessKind::Free,
            };
            Access {
                kind,
                address: access.pointer.address(),
                offset: access.offset,
                size: access.size,
            }
        })
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("step", &self.step())
            .field("op", &self.op())
            .finish_non_exhaustive()
    }
}

/// One access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What it does.
    pub kind: AccessKind,
    /// Of its first byte.
    pub address: u64,
    /// In bytes, from the start of its allocation.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AccessKind {
    /// It reads bytes.
    Read,
    /// It writes bytes.
    Write,
    /// It frees the whole allocation.
    Free,
}
