//! Running an instruction for an active set in [lockstep].
//!
//! It declines, with the registers unchanged, unless every word is defined and every access stays
//! within its memory. A column has a number for each thread, or just one if they all agree.

use mliri_machine::OpContext;
use mliri_machine::instruction::Slot;
use mliri_machine::lockstep::{self, Half, Numbers, Onward, Role};
use mliri_machine::memory::{Action, BlockAccess};
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::threads::Position;
use mliri_semantics::Word;
use mliri_semantics::direct3d::{self, Class};
use smallvec::{SmallVec, smallvec};

use super::compute::{Compute, Dot, Output};
use super::declarations::SHARED_FENCE;
use super::execute::{coordinates, running_shader, start_registers};
use super::instruction::{Condition, Instruction, Sync};
use super::memory::{Address, View};
use super::registers::{Destination, Index, Memory, Place, Source, lanes};
use super::shader::Shader;

/// Some lanes of a register, or the sources of an instruction.
type Columns = SmallVec<[Numbers; 4]>;

pub(super) fn role(cx: &OpContext<'_>, position: u32) -> Role {
    let Ok(shader) = running_shader(cx) else {
        return Role::Plain;
    };
    match shader.instructions[position as usize] {
        Instruction::Sync(Sync {
            is_barrier: true, ..
        }) => Role::Barrier,
        // Lockstep makes no calls, so this ends the thread.
        Instruction::Return(None) => Role::Return,
        _ => Role::Plain,
    }
}

pub(super) fn run<'a>(cx: &'a mut OpContext<'_>, active: lockstep::View<'a>) -> Option<Onward> {
    let shader = running_shader(cx).ok()?;
    let position = cx.op_position();
    let mut threads = ActiveThreads {
        first_slot: cx.first_register(),
        cx,
        active,
        shader,
    };
    threads.execute(position).ok()
}

/// The threads of a thread group that are at one instruction.
struct ActiveThreads<'a, 'p> {
    cx: &'a mut OpContext<'p>,
    active: lockstep::View<'a>,
    shader: &'p Shader,
    /// The slot of the first register.
    first_slot: Slot,
}

#[inline(always)]
fn defined_bits(word: Word) -> Attempt<u64> {
    decline_unless(word.is_defined())?;
    Ok(word.bits)
}

/// The one number of a column on which all threads agree.
fn uniform(column: &[u64]) -> Attempt<u64> {
    match *column {
        [number] => Ok(number),
        _ => Err(Declined),
    }
}

impl<'p> ActiveThreads<'_, 'p> {
    /// The position that follows one. Threads that run off the end do so alone.
    fn position_after(&self, position: u32) -> Attempt<u32> {
        let next = position + 1;
        decline_unless((next as usize) < self.shader.instructions.len())?;
        Ok(next)
    }

    fn execute(&mut self, position: u32) -> Attempt<Onward> {
        let mut next = self.position_after(position)?;
        match &self.shader.instructions[position as usize] {
            Instruction::Begin { after } => {
                next = self.position_after(*after)?;
                self.begin()?;
            }
            Instruction::Nothing => {}
            Instruction::Compute(compute) => self.compute(compute)?,
            Instruction::Dot(dot) => self.dot(dot)?,
            Instruction::Load {
                destination,
                address,
                swizzle,
            } => self.load(destination, address, *swizzle)?,
            Instruction::Store {
                address,
                value,
                words,
            } => self.store(address, value, *words)?,
            Instruction::Sync(sync) if sync.is_barrier && !sync.is_global => {
                self.pass_barrier(*sync);
            }
            Instruction::Jump { condition, after } => {
                let target = self.position_after(*after)?;
                let Some(condition) = condition else {
                    return Ok(Onward::At(target));
                };
                return Ok(Onward::Fork {
                    then: target,
                    otherwise: next,
                    outcomes: self.test(condition)?,
                });
            }
            Instruction::Return(Some(condition)) => {
                let some_thread_returns = self.test(condition)?.contains(&1);
                decline_unless(!some_thread_returns)?;
            }
            _ => return Err(Declined),
        }
        Ok(Onward::At(next))
    }

    fn slot(&self, register: usize) -> Slot {
        self.first_slot + register as Slot
    }

    /// Gives each thread its first registers. The active set is then the whole group.
    fn begin(&mut self) -> Attempt {
        let first = self.cx.position()?;
        start_registers(self.cx.registers(), first);
        for (slot, &word) in (self.first_slot..).zip(&*self.cx.registers()) {
            self.active.set_uniform(slot, word);
        }
        let inputs: Vec<_> = (0..first.launch.block_threads())
            .map(|index| coordinates(Position { index, ..first }))
            .collect();
        // The inputs are the registers before the first fence.
        for register in 0..SHARED_FENCE {
            let of_thread = |thread: usize| inputs[thread].as_flattened()[register];
            let is_uniform = (1..inputs.len()).all(|thread| of_thread(thread) == of_thread(0));
            if is_uniform {
                continue;
            }
            let mut column = self.active.columns.numbers(inputs.len());
            for (thread, number) in column.iter_mut().enumerate() {
                *number = of_thread(thread).unwrap_or(0).into();
            }
            self.active.set(self.slot(register), column, 0);
        }
        Ok(())
    }

    fn pass_barrier(&mut self, sync: Sync) {
        self.cx.memory.pass_block_barrier();
        let time = Word::defined(self.cx.barrier_time().into());
        for register in sync.fences() {
            self.active.set_uniform(self.slot(register), time);
        }
    }

    /// A function of each thread's row of at most `N` operands, whose other words are 0.
    #[inline(always)]
    fn map<const N: usize>(
        &mut self,
        operands: Columns,
        mut function: impl FnMut([u64; N], &mut OpContext<'p>) -> Attempt<u64>,
    ) -> Attempt<Numbers> {
        let row_count = operands.iter().map(Vec::len).max().ok_or(Declined)?;
        let mut results = self.active.columns.numbers(row_count);
        let columns: [&[u64]; N] =
            std::array::from_fn(|index| operands.get(index).map_or(&[0][..], |numbers| numbers));
        for (row, result) in results.iter_mut().enumerate() {
            // A uniform operand has only one row.
            let arguments = columns.map(|column| column[row.min(column.len() - 1)]);
            *result = function(arguments, self.cx)?;
        }
        for column in operands {
            self.active.columns.recycle(column);
        }
        Ok(results)
    }

    fn map_one(
        &mut self,
        operand: Numbers,
        function: impl Fn(u64) -> Attempt<u64>,
    ) -> Attempt<Numbers> {
        self.map(smallvec![operand], |[number], _| function(number))
    }

    fn index(&mut self, index: &Index) -> Attempt<Numbers> {
        let Some(register) = &index.register else {
            return Ok(vec![index.offset.into()]);
        };
        let column = self.read(register, Class::Integer, 0)?;
        self.map_one(column, |number| {
            Ok((number as u32).wrapping_add(index.offset).into())
        })
    }

    /// The position of lane x. All threads must name the same register, and it must have the lanes
    /// of the mask.
    fn register(&mut self, place: &Place, mask: u8) -> Attempt<usize> {
        match place {
            Place::Register(first) => Ok(*first as usize),
            Place::Element(array, index) => {
                let index = uniform(&self.index(index)?)?;
                let has_lanes = mask >> array.components == 0;
                decline_unless(index < array.len.into() && has_lanes)?;
                Ok(array.first as usize + 4 * index as usize)
            }
            _ => Err(Declined),
        }
    }

    /// A lane of a source, after its swizzle and its modifiers.
    fn read(&mut self, source: &Source, class: Class, lane: usize) -> Attempt<Numbers> {
        decline_unless(class != Class::Double)?;
        let lane = usize::from(source.swizzle[lane]);
        let mut column = match &source.place {
            Place::Immediate(words) => vec![words[lane].into()],
            Place::Constant(memory, index) => self.read_constant(memory, index, lane)?,
            place => {
                let first = self.register(place, 1 << lane)?;
                let slot = self.slot(first + lane);
                self.active.require_defined(slot)?;
                self.active.map([Half::bits(slot)], |[bits]| Some(bits))?
            }
        };
        for number in &mut column {
            let modified = source.modify(Word::defined(*number), class, &mut self.cx.env);
            *number = defined_bits(modified)?;
        }
        Ok(column)
    }

    /// A lane of an element of a constant buffer.
    fn read_constant(&mut self, memory: &Memory, index: &Index, lane: usize) -> Attempt<Numbers> {
        let view = self.view(memory)?;
        let elements = self.index(index)?;
        let addresses = self.map_one(elements, |element| {
            let pointer = view.pointer(16 * element + 4 * lane as u64);
            Ok(pointer.ok_or(Declined)?.address())
        })?;
        self.load_words(&view, addresses)
    }

    /// The position of the lane x of a destination. That of `null` is never used.
    fn locate(&mut self, destination: &Destination) -> Attempt<usize> {
        match &destination.place {
            Some(place) => self.register(place, destination.mask),
            None => Ok(0),
        }
    }

    /// `results` has a column for each lane of the mask.
    fn write(&mut self, first: usize, mask: u8, results: Columns) {
        for (lane, column) in lanes(mask).zip(results) {
            self.active.set(self.slot(first + lane), column, 0);
        }
    }

    /// Gives 1 for each thread in which the condition holds, and 0 for the others.
    fn test(&mut self, condition: &Condition) -> Attempt<Numbers> {
        let column = self.read(&condition.source, Class::Integer, 0)?;
        self.map_one(column, |number| {
            let holds = (number == 0) == condition.if_zero;
            Ok(holds.into())
        })
    }

    /// A column for each lane of one destination.
    fn evaluate(&mut self, compute: &Compute, output: &Output) -> Attempt<Columns> {
        let mut results = Columns::new();
        for route in &output.routes {
            let mut operands = Columns::new();
            for (source, class) in &compute.sources {
                operands.push(self.read(source, *class, route.from.into())?);
            }
            let column = self.map(operands, |row, cx| {
                defined_bits(compute.apply(cx, output, &row.map(Word::defined)))
            })?;
            results.push(column);
        }
        Ok(results)
    }

    /// Reads all sources before it writes.
    fn compute(&mut self, compute: &Compute) -> Attempt {
        decline_unless(compute.result != Class::Double)?;
        let mut pending = SmallVec::<[_; 2]>::new();
        for output in &compute.outputs {
            let results = self.evaluate(compute, output)?;
            let first = self.locate(&output.destination)?;
            pending.push((first, output.destination.mask, results));
        }
        for (first, mask, results) in pending {
            self.write(first, mask, results);
        }
        Ok(())
    }

    fn dot(&mut self, dot: &Dot) -> Attempt {
        let mut factors = Columns::new();
        for lane in 0..dot.len {
            for source in &dot.sources {
                factors.push(self.read(source, Class::Float, lane)?);
            }
        }
        let sums = self.map::<8>(factors, |row, cx| {
            let words = row.map(Word::defined);
            let (pairs, _) = words.as_chunks();
            let sum = direct3d::dot(&pairs[..dot.len], &mut cx.env);
            defined_bits(Class::Float.result(sum, dot.saturates, &mut cx.env))
        })?;
        let first = self.locate(&dot.destination)?;
        let mask = dot.destination.mask;
        self.write(first, mask, lanes(mask).map(|_| sums.clone()).collect());
        Ok(())
    }

    /// All threads must name the same memory, and no instruction may access that atomically.
    fn view(&mut self, memory: &Memory) -> Attempt<View<'p>> {
        let resource = &self.shader.declarations.resources[memory.resource];
        let mut number = None;
        if let Some(index) = &memory.number {
            number = Some(uniform(&self.index(index)?)? as u32);
        }
        let view = View::numbered(self.cx, resource, number)?;
        decline_unless(!resource.has_atomics)?;
        Ok(view)
    }

    /// The address in each thread of one word of an access.
    fn addresses(&mut self, view: &View<'_>, address: &Address, word: usize) -> Attempt<Numbers> {
        let mut operands: Columns = smallvec![self.read(&address.first, Class::Integer, 0)?];
        if let Some(second) = &address.second {
            operands.push(self.read(second, Class::Integer, 0)?);
        }
        self.map(operands, |[first, offset], _| {
            let window = view.window(first as u32, offset as u32)?;
            decline_unless(window.fault(word + 1).is_none())?;
            Ok(window.pointer(word).ok_or(Declined)?.address())
        })
    }

    /// `access` gets the threads, and the addresses as offsets in their allocation.
    fn access(
        &mut self,
        view: &View<'_>,
        addresses: &mut [u64],
        action: Action,
        access: impl FnOnce(&mut BlockAccess<'_>, &[u16], &mut [u64]) -> Attempt,
    ) -> Attempt {
        let fence = self.slot(view.fence());
        let fence_time = self.active.uniform(Half::bits(fence))?;
        let provenance = view.pointer(0).ok_or(Declined)?.0.meta;
        let op = self.cx.op().id();
        let threads = &self.active.active.threads;
        self.cx.as_of_barrier(fence_time as u32, |cx| {
            let mut memory = cx.memory.for_block(provenance, action, op)?;
            let locate = memory.locator(4);
            for address in &mut *addresses {
                let offset = locate(mliri_machine::memory::Address::of(*address, 0));
                *address = offset.ok_or(Declined)?;
            }
            access(&mut memory, threads, addresses)
        })
    }

    /// Replaces each address with the word that lies there.
    fn load_words(&mut self, view: &View<'_>, mut column: Numbers) -> Attempt<Numbers> {
        self.access(
            view,
            &mut column,
            Action::Read,
            |memory, threads, offsets| memory.load::<4>(threads, offsets),
        )?;
        Ok(column)
    }

    fn load(&mut self, destination: &Destination, address: &Address, swizzle: [u8; 4]) -> Attempt {
        // With no word to load, nothing would test that the address is defined.
        decline_unless(destination.mask != 0)?;
        let view = self.view(&address.memory)?;
        let first = self.locate(destination)?;
        let mut addresses = Columns::new();
        for lane in lanes(destination.mask) {
            addresses.push(self.addresses(&view, address, swizzle[lane].into())?);
        }
        let mut words = Columns::new();
        for column in addresses {
            words.push(self.load_words(&view, column)?);
        }
        self.write(first, destination.mask, words);
        Ok(())
    }

    fn store(&mut self, address: &Address, value: &Source, words: usize) -> Attempt {
        let view = self.view(&address.memory)?;
        let thread_count = self.active.active.threads.len();
        let words = view.words_to_store(words);
        decline_unless(words > 0)?;
        let mut addresses = Columns::new();
        for word in 0..words {
            addresses.push(self.addresses(&view, address, word)?);
        }
        // Threads that all store to one address are left to the race detector.
        decline_unless(addresses[0].len() == thread_count)?;
        let mut values = Columns::new();
        for lane in 0..words {
            values.push(self.read(value, Class::Moved, lane)?);
        }
        for (mut addresses, mut values) in addresses.into_iter().zip(values) {
            values.resize(thread_count, values[0]);
            self.access(
                &view,
                &mut addresses,
                Action::Write,
                |memory, threads, offsets| memory.store::<4>(threads, offsets, &values),
            )?;
            self.active.columns.recycle(addresses);
            self.active.columns.recycle(values);
        }
        Ok(())
    }
}
