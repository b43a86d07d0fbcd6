//! A function decoded for the machine: a place for each value, and instructions for its ops.
//!
//! Every instruction names the ops that it stands for. Whatever it cannot do, their general
//! functions do, on the same frame. The reference tier is code in which no instruction can do
//! anything.

mod callable;
mod decoder;
mod frame_plan;
mod lifetimes;
mod liveness;
mod loops;
mod outline;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use mliri_ir::{BlockId, Op, OpId, ValueId};
use mliri_semantics::Word;

use crate::engine::block_tier::Linked;
use crate::engine::machine::{OpContext, RegisterCode, Step, run_monitored};
use crate::engine::program::{Program, Tier};
use crate::engine::registry::OpDef;
use crate::instruction::{Form, Instruction, Slot, Tables, Target};
use crate::meter;
use crate::stop::Result;
use crate::value::Value;
pub use callable::Callable;
pub use decoder::{Decoder, Transfer};
pub use frame_plan::Locality;
use lifetimes::Lifetimes;
pub use loops::{LoopIndex, Loops};
use outline::IdMap;

#[derive(Default)]
pub enum Place {
    /// Not a value of this function.
    #[default]
    Nowhere,
    Slots(u32, Arc<Form>),
    Shared(u32),
    Constant(Box<Value>),
}

/// What the general function of one op has worked out from the IR, one entry for each Rust type.
#[derive(Default)]
pub struct Cache(OnceLock<Box<(Box<dyn Any + Send + Sync>, Cache)>>);

impl Cache {
    pub fn get_or_try<T: Any + Send + Sync>(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let mut cache = self;
        let mut make = Some(make);
        loop {
            if let Some(entry) = cache.0.get() {
                match entry.0.downcast_ref() {
                    Some(found) => return Ok(found),
                    None => cache = &entry.1,
                }
            } else if let Some(make) = make.take() {
                let mut entry = Box::new((
                    Box::new(meter::unmetered(make)?) as Box<dyn Any + Send + Sync>,
                    Cache::default(),
                ));
                // Another host thread, or `make` itself, may have taken this link meanwhile.
                let mut link = cache;
                while let Err(refused) = link.0.set(entry) {
                    entry = refused;
                    link = link.0.get().map_or(link, |taken| &taken.1);
                }
            }
        }
    }
}

/// One op of the function.
pub struct Site {
    pub op: OpId,
    /// `None` if the op cannot run.
    pub def: Option<&'static OpDef>,
    /// A bit for each operand that is a shared value at its last use.
    pub dying: u64,
    pub cache: Cache,
}

/// What to do when an instruction declines.
#[derive(Clone, Copy)]
pub struct Fallback {
    pub site: u32,
    /// How many sites just before `site` are fused into the instruction, and run first.
    pub fused: u8,
    /// The steps to count.
    pub cost: u32,
    /// The instruction after the op.
    pub next: u32,
    /// Runs instead of the op's general function.
    pub run: Option<fn(&mut OpContext<'_>) -> Step>,
}

pub struct Code {
    pub function: OpId,
    tier: Tier,
    pub instructions: Vec<Instruction>,
    /// One for each instruction.
    pub fallbacks: Vec<Fallback>,
    /// The instructions as the block tier runs them.
    pub linked: Vec<Linked>,
    /// The instructions from here on make the moves of an edge and jump back, or enter a loop.
    pub first_stub: u32,
    pub sites: Vec<Site>,
    places: IdMap<Place>,
    starts: IdMap<u32>,
    /// The slots that each new frame gets filled.
    pub constants: Vec<(Slot, Word)>,
    /// The other constants, in the order of their slots. The block tier's handlers carry them
    /// along, so those slots hold nothing.
    pub immediates: Vec<(Slot, Word)>,
    pub slots: u32,
    pub register_code: Option<&'static RegisterCode>,
    /// The slots from here on are the registers of a [`RegisterCode`] symbol.
    pub first_register: u32,
    pub shared: u32,
    lifetimes: OnceLock<Lifetimes>,
    pub locality: Locality,
    pub loops: Loops,
    pub tables: Tables,
    pub callable: Option<Callable>,
    /// A call only copies slots, and tests them.
    pub is_plain_to_call: bool,
}

impl Code {
    pub fn of_function<'p>(program: &'p Program, function: Op<'p>, tier: Tier) -> Self {
        let Some(register_code) = program.def(function).and_then(|def| def.register_code) else {
            return Decoder::function(program, function, tier).monitored(program);
        };
        let code = Decoder::function(program, function, Tier::Reference);
        Self {
            register_code: Some(register_code),
            first_register: code.slots,
            slots: code.slots + (register_code.registers)(function),
            ..code
        }
    }

    /// Shows each op to the program's monitors, if it has any.
    fn monitored(mut self, program: &Program) -> Self {
        if !program.monitors.is_empty() {
            for fallback in &mut self.fallbacks {
                fallback.run.get_or_insert(run_monitored);
            }
        }
        self
    }

    /// Runs each op in turn, and then the machine's agenda.
    pub fn of_startup<'p>(program: &'p Program, ops: impl Iterator<Item = Op<'p>>) -> Self {
        let mut code = Self::empty(program.module().root().id());
        for op in ops {
            code.sites.push(Site {
                op: op.id(),
                def: program.def(op),
                dying: 0,
                cache: Cache::default(),
            });
        }
        code.sites.push(Site {
            op: code.function,
            def: None,
            dying: 0,
            cache: Cache::default(),
        });
        for site in 0..code.sites.len() as u32 {
            let run = (site as usize == code.sites.len() - 1)
                .then_some(crate::engine::machine::run_agenda as _);
            code.instructions.push(Instruction::General);
            code.fallbacks.push(Fallback {
                site,
                fused: 0,
                cost: 0,
                next: site + 1,
                run,
            });
        }
        code
    }

    fn empty(function: OpId) -> Self {
        Self {
            function,
            tier: Tier::Reference,
            lifetimes: OnceLock::new(),
            instructions: Vec::new(),
            fallbacks: Vec::new(),
            linked: Vec::new(),
            first_stub: 0,
            sites: Vec::new(),
            places: IdMap::default(),
            starts: IdMap::default(),
            constants: Vec::new(),
            immediates: Vec::new(),
            slots: 0,
            register_code: None,
            first_register: 0,
            shared: 0,
            locality: Locality::default(),
            loops: Loops::default(),
            tables: Tables::default(),
            callable: None,
            is_plain_to_call: false,
        }
    }

    #[inline]
    pub fn place(&self, value: ValueId) -> &Place {
        self.places.get(value.0).unwrap_or(&Place::Nowhere)
    }

    /// The first instruction of a block.
    pub fn start_of(&self, block: BlockId) -> u32 {
        self.starts[block.0]
    }

    /// Whether the instruction is among those that make the moves of an edge, and heads no loop.
    pub fn is_stub(&self, pc: Target) -> bool {
        pc >= self.first_stub
            && self.loops.headed_by(pc).is_none()
            && !matches!(self.instructions[pc as usize], Instruction::EnterLoop(_))
    }

    /// Where the edge to this instruction leads in the end.
    pub fn past_stub(&self, mut pc: Target) -> Target {
        while self.is_stub(pc) {
            pc = match self.instructions[pc as usize] {
                Instruction::Jump { target, .. } => target,
                _ => pc + 1,
            };
        }
        pc
    }

    /// The slots that an instruction of a stub writes.
    pub fn targets_of_moves(&self, pc: Target) -> impl Iterator<Item = Slot> {
        let moves = match &self.instructions[pc as usize] {
            Instruction::Move(one) => std::slice::from_ref(one),
            Instruction::Moves(run) => run.of(&self.tables.moves),
            Instruction::Jump { last, .. } => last.as_slice(),
            _ => &[],
        };
        moves.iter().map(|one| one.to)
    }

    /// Whether the instruction always declines.
    #[inline]
    pub fn starts_general(&self, pc: u32) -> bool {
        use Instruction::{Barrier, General, Shuffle, Update};
        matches!(
            self.instructions[pc as usize],
            General | Barrier | Update(_) | Shuffle { .. }
        )
    }

    #[inline]
    pub fn site_at(&self, pc: u32) -> &Site {
        &self.sites[self.fallbacks[pc as usize].site as usize]
    }
}
