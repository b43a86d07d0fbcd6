//! The machine: it runs a program's ops on an explicit stack, and knows no dialect.
//!
//! It does no I/O. It runs for a budget of steps and keeps what the program prints for its caller
//! to take, so a run can be paused, cloned and resumed at any op.

mod agenda;
pub(crate) mod arguments;
mod collector;
mod controls;
mod flow;
mod frames;
mod general;
mod monitoring;
mod operands;
mod registers;
mod states;
mod stepping;
mod switching;
mod thread;

use std::any::Any;
use std::sync::atomic::AtomicBool;

use mliri_ir::OpId;
use mliri_semantics::{Chooser, Env, Strategy};
use rustc_hash::FxHashSet;

use crate::allocation::Kind;
use crate::engine::code::Site;
use crate::engine::lanes::Lanes;
use crate::engine::lockstep::Lockstep;
use crate::engine::program::{Program, Tier};
use crate::engine::threads::Threads;
use crate::instruction::Instruction;
use crate::memory::{Memory, Request};
use crate::meter::{self, Meter};
use crate::stop::{Result, Stop};
use crate::value::{Pointer, Value};
use agenda::Agenda;
pub(crate) use agenda::run_agenda;
use collector::Collector;
pub use controls::Machine;
pub use flow::{Flow, Step};
pub use frames::CodePosition;
use general::cannot_run;
pub use monitoring::Monitor;
pub(crate) use monitoring::run_monitored;
pub use operands::ResumePoint;
pub use registers::{Binding, Interface, Register, RegisterCode, RegisterPlace, Selection};
pub use states::{HoldsValues, States};
use stepping::Journal;
pub use stepping::{Activation, Assignment, Call, Event};
pub use switching::SavedFrame;
pub use thread::{Owned, Thread};
pub(crate) use thread::{Pending, WINDOW};

/// The run pauses when this much output waits to be taken.
const OUTPUT_CHUNK: usize = 1 << 16;
/// As `malloc` aligns on a GPU, so that any access to a buffer from outside can be aligned.
pub const BUFFER_ALIGNMENT: u64 = 256;

/// What may differ between runs of one program.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Decides every nondeterministic choice. Zero takes the plainest.
    pub seed: u64,
    /// It also bounds the elements that ops on tensors and vectors process.
    pub max_steps: u64,
    pub max_depth: usize,
    /// In bytes, for allocations and values together.
    pub max_memory: u64,
    /// Warnings are undefined behaviour.
    pub strict: bool,
    /// [`OpContext::chooser`] counts every choice. Otherwise a run with seed 0 takes some plain
    /// ones without asking.
    pub counts_choices: bool,
    /// A sum whose order is free starts with its accumulator, as plain loops do. Otherwise seed 0
    /// takes the order of the op's usual lowering.
    pub sums_in_order: bool,
    /// How a seed other than zero decides.
    pub strategy: Strategy,
    /// Memory that is allocated uninitialised holds this byte instead. Stack slots that the block
    /// tier keeps out of memory stay undef.
    pub filling: Option<u8>,
    /// Makes what an op sees of an operand that has undef bits, which may differ at each use. It
    /// also gets a number that tells the uses apart.
    pub resolve_undef: Option<fn(Value, u64) -> Result<Value>>,
    /// Once this is set the run stops with `Reason::Cancelled`, even in the middle of an op.
    pub cancel: Option<&'static AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            max_steps: u64::MAX,
            max_depth: 1_000_000,
            max_memory: 4 << 30,
            strict: false,
            counts_choices: false,
            sums_in_order: false,
            strategy: Strategy::Seeded,
            filling: None,
            resolve_undef: None,
            cancel: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The entry point returned these values.
    Returned(Vec<Value>),
    /// The program called `exit`.
    Exited(i32),
}

/// What a program has printed, and the warnings about it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// At most one for each op.
    pub warnings: Vec<Stop>,
}

/// What an op sees of a run: its operands, memory, the threads and the chooser. Starting, running
/// and stepping are for the [`Machine`] that owns it.
#[derive(Clone)]
pub struct OpContext<'p> {
    program: &'p Program,
    options: Options,
    pub memory: Memory,
    /// What `semantics` needs: the chooser, and the op to blame for poison.
    pub env: Env,
    /// The thread that is running.
    pub(crate) thread: Thread<'p>,
    /// The scheduler, and the threads that are not running.
    pub(crate) threads: Threads<'p>,
    /// Absent until it is first needed.
    pub(crate) lockstep: Option<Box<Lockstep>>,
    pub(crate) lanes: Lanes,
    /// The op that is running.
    site: &'p Site,
    /// The constructors, the entry point and the destructors that are yet to be called.
    agenda: Agenda,
    states: States,
    /// How often [`Self::state`] has been called. A kernel that calls it must run on one core.
    pub(crate) state_uses: u64,
    output: Output,
    /// The ops that have had their one warning.
    warned: FxHashSet<OpId>,
    steps: u64,
    /// As it stood when the machine last paused.
    pub(crate) meter: Meter,
    collector: Collector,
    /// The count of steps at which the caller or the scheduler next gets a turn.
    pause_at: u64,
    halted: bool,
    /// Why the run ended early. Each later attempt to run gives it again.
    stop: Option<Stop>,
    /// Present during an observed step.
    journal: Option<Box<Journal>>,
}

impl<'p> OpContext<'p> {
    fn new(program: &'p Program, options: Options) -> Self {
        let startup = program.startup();
        let mut memory = program.memory.clone();
        memory.limit = options.max_memory;
        memory.filling = options.filling;
        Self {
            program,
            options,
            memory,
            env: Env {
                chooser: Chooser::new(options.seed).with_strategy(options.strategy),
                op: 0,
            },
            thread: Thread::new(startup),
            threads: Threads::new(startup),
            lockstep: None,
            lanes: Lanes::default(),
            site: startup.site_at(0),
            agenda: Agenda::default(),
            states: States::default(),
            state_uses: 0,
            output: Output::default(),
            warned: FxHashSet::default(),
            steps: 0,
            meter: Meter::new(options.max_steps, options.max_memory, options.cancel)
                .allowing_shortcuts(program.tier != Tier::Reference),
            collector: Collector::default(),
            pause_at: 0,
            halted: false,
            stop: None,
            journal: None,
        }
    }

    /// Memory for an argument, holding these bytes. [`Memory::read_bytes`] reads it back.
    pub fn buffer(&mut self, bytes: &[u8]) -> Result<Pointer> {
        let pointer = self.zeroed_buffer(bytes.len() as u64)?;
        self.memory.write_bytes(pointer, bytes)?;
        Ok(pointer)
    }

    /// As [`Self::buffer`], holding `size` zeros.
    pub fn zeroed_buffer(&mut self, size: u64) -> Result<Pointer> {
        self.memory.op = self.program.module().root().id();
        self.memory
            .allocate(Request::new(Kind::External, size, BUFFER_ALIGNMENT).zeroed())
    }

    fn metered<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (result, reading) = self.meter.measure(|| work(self));
        self.meter = reading;
        result
    }

    fn advance(&mut self) -> Result<()> {
        while !self.halted && self.steps < self.pause_at {
            if self.threads.may_be_in_lockstep {
                crate::engine::lockstep::run(self, self.pause_at - self.steps)?;
                continue;
            }
            if self.program.tier == Tier::Block
                && !self.thread.frame.code.starts_general(self.thread.frame.pc)
            {
                let (steps, has_declined) =
                    crate::engine::block_tier::run(self, self.pause_at - self.steps)?;
                self.steps += steps;
                if !has_declined {
                    continue;
                }
                let frame = &self.thread.frame;
                if let Instruction::EnterLoop(index) = frame.code.instructions[frame.pc as usize] {
                    self.enter_loop(index);
                    continue;
                }
            }
            if let Err(stop) = self.fall_back() {
                self.defer_startup_failure(stop)?;
            }
        }
        if self.steps > self.options.max_steps {
            self.attend();
            return Err(Stop::limit(format!(
                "the run reached its limit of {} steps",
                self.options.max_steps
            )));
        }
        Ok(())
    }

    /// A global that cannot be set up matters only if the program touches it.
    fn defer_startup_failure(&mut self, stop: Stop) -> Result<()> {
        // A fast path that the meter stopped may have led to some other failure.
        meter::check()?;
        let bottom = self.thread.callers.first().unwrap_or(&self.thread.frame);
        let symbol = self.program.module().op(bottom.code.site_at(bottom.pc).op);
        let Some(id) = self
            .program
            .address_of(symbol)
            .ok()
            .and_then(Pointer::allocation)
        else {
            return Err(stop);
        };
        self.memory.make_unavailable(id, stop.at(self.site.op));
        while !self.thread.callers.is_empty() {
            self.thread.pop_frame(&mut self.memory);
        }
        self.thread.pending.clear();
        self.thread.frame.pc += 1;
        Ok(())
    }

    fn locate(&self, stop: Stop) -> Stop {
        // The root stands for the caller, as where an argument was made. Its line would say
        // nothing.
        let root = self.program.module().root().id();
        self.name_argument(self.attribute_to_thread(stop.at(self.site.op)))
            .without_notes_at(root)
            .called_from(self.backtrace().skip(1).collect())
    }

    /// The op that is running or runs next, then the call that is under way in each caller.
    pub fn backtrace(&self) -> impl Iterator<Item = OpId> {
        self.thread
            .frames()
            .take(self.thread.callers.len())
            .map(|frame| frame.code.site_at(frame.pc).op)
    }

    pub fn program(&self) -> &'p Program {
        self.program
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn takes_plain_choices(&self) -> bool {
        self.options.seed == 0 && !self.options.counts_choices
    }

    /// How many ops have run.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Counts the steps of an op that does the work of many.
    pub fn count_steps(&mut self, count: u64) {
        self.steps = self.steps.saturating_add(count);
    }

    /// It knows which choices the run has made.
    pub fn chooser(&self) -> &Chooser {
        &self.env.chooser
    }

    pub fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// Adds to the program's standard output.
    pub fn print(&mut self, bytes: &[u8]) {
        self.output.stdout.extend_from_slice(bytes);
        self.pause_for_output();
    }

    pub fn print_error(&mut self, bytes: &[u8]) {
        self.output.stderr.extend_from_slice(bytes);
        self.pause_for_output();
    }

    fn pause_for_output(&mut self) {
        if self.has_much_output() {
            self.pause_at = 0;
        }
    }

    fn has_much_output(&self) -> bool {
        self.bytes_printed() >= OUTPUT_CHUNK
    }

    /// Of the output that has not been taken.
    fn bytes_printed(&self) -> usize {
        self.output.stdout.len() + self.output.stderr.len()
    }

    /// Something that is undefined behaviour only under [`Options::strict`].
    pub fn warn(&mut self, stop: Stop) -> Result<()> {
        if self.options.strict {
            return Err(stop);
        }
        if self.warned.insert(self.site.op) {
            self.output.warnings.push(self.locate(stop));
        }
        Ok(())
    }

    /// The machine's one `T`, for state that a dialect or the runtime library keeps between ops.
    pub fn state<T: Any + Send + Sync + Clone + Default>(&mut self) -> &mut T {
        self.state_uses += 1;
        self.states.get()
    }

    /// As [`Self::state`], for a `T` whose values count against the memory limit, and keep
    /// collectable allocations alive.
    pub fn state_with_values<T: HoldsValues + Clone + Default>(&mut self) -> &mut T {
        self.state_uses += 1;
        self.states.get_surveyed()
    }

    /// The `T` of [`Self::state`], if it exists. Only reading it lets a kernel still run on several
    /// cores.
    #[inline]
    pub fn known_state<T: Any>(&self) -> Option<&T> {
        self.states.find()
    }
}
