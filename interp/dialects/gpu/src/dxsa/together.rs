//! Running an instruction for an active set in [lockstep](mliri_machine::lockstep).
//!
//! It declines, with the registers unchanged, unless every word is defined and every access stays
//! within its memory.

use mliri_machine::OpContext;
use mliri_machine::instruction::Slot;
use mliri_machine::lockstep::{self, Half, Numbers, Onward, Role};
use mliri_machine::memory::{Action, BlockAccess};
use mliri_machine::stop::{Attempt, require};
use mliri_machine::threads::Position;
use mliri_machine::value::Pointer;
use mliri_semantics::Word;
use mliri_semantics::direct3d::{self, Class};
use smallvec::SmallVec;

use super::compute::{Compute, Dot};
use super::declarations::SHARED_FENCE;
use super::execute::{coordinates, running_shader, start_registers};
use super::instruction::{Condition, Instruction, Sync};
use super::memory::{Address, View};
use super::registers::{Destination, Index, Memory, Place, Source, lanes};
use super::shader::Shader;

/// Some lanes of a register, or the sources of an instruction.
type Several = SmallVec<[Numbers; 4]>;

pub(super) fn role(cx: &OpContext<'_>, position: u32) -> Role {
    match running_shader(cx).map(|shader| &shader.instructions[position as usize]) {
        Ok(Instruction::Sync(Sync { threads: true, .. })) => Role::Barrier,
        // Lockstep makes no calls, so this ends the thread.
        Ok(Instruction::Return(None)) => Role::Return,
        _ => Role::Plain,
    }
}

pub(super) fn run<'a>(cx: &'a mut OpContext<'_>, active: lockstep::View<'a>) -> Option<Onward> {
    let shader = running_shader(cx).ok()?;
    let position = cx.op_position();
    Group {
        first_slot: cx.first_register(),
        cx,
        active,
        shader,
    }
    .execute(position)
}

/// The threads of a thread group that are at one instruction.
struct Group<'a, 'p> {
    cx: &'a mut OpContext<'p>,
    active: lockstep::View<'a>,
    shader: &'p Shader,
    /// The slot of the first register.
    first_slot: Slot,
}

/// The bits of a word, if all are defined.
fn bits(word: Word) -> Option<u64> {
    word.is_defined().then_some(word.bits)
}

impl<'p> Group<'_, 'p> {
    fn execute(&mut self, position: u32) -> Option<Onward> {
        // Threads that run off the end do so alone.
        let instructions = &self.shader.instructions;
        let past =
            |position: u32| Some(position + 1).filter(|&next| (next as usize) < instructions.len());
        let next = past(position)?;
        match &instructions[position as usize] {
            Instruction::Begin { after } => {
                return past(*after)
                    .filter(|_| self.begin().is_some())
                    .map(Onward::At);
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
            Instruction::Sync(
                sync @ Sync {
                    threads: true,
                    is_global: false,
                    ..
                },
            ) => self.pass_barrier(*sync),
            Instruction::Jump {
                condition: None,
                after,
            } => return past(*after).map(Onward::At),
            Instruction::Jump {
                condition: Some(condition),
                after,
            } => {
                return Some(Onward::Fork {
                    then: past(*after)?,
                    otherwise: next,
                    outcomes: self.test(condition)?,
                });
            }
            Instruction::Return(Some(condition)) => require(!self.test(condition)?.contains(&1))?,
            _ => return None,
        }
        Some(Onward::At(next))
    }

    fn slot(&self, register: usize) -> Slot {
        self.first_slot + register as Slot
    }

    /// Gives each thread its first registers. The active set is then the whole group.
    fn begin(&mut self) -> Option<()> {
        let first = self.cx.position().ok()?;
        start_registers(self.cx.registers(), first);
        for (slot, &word) in (self.first_slot..).zip(&*self.cx.registers()) {
            self.active.set_uniform(slot, word);
        }
        let count = first.launch.block_threads();
        let all: Vec<_> = (0..count)
            .map(|index| coordinates(Position { index, ..first }))
            .collect();
        for register in 0..SHARED_FENCE {
            let of_row = |row: usize| all[row].as_flattened()[register];
            if (1..all.len()).any(|row| of_row(row) != of_row(0)) {
                let mut numbers = self.active.columns.numbers(all.len());
                for (row, number) in numbers.iter_mut().enumerate() {
                    *number = of_row(row).unwrap_or(0).into();
                }
                self.active.set(self.slot(register), numbers, 0);
            }
        }
        Some(())
    }

    fn pass_barrier(&mut self, sync: Sync) {
        self.cx.memory.pass_block_barrier();
        for register in sync.fences() {
            self.active.set_uniform(
                self.slot(register),
                Word::defined(self.cx.barrier_time().into()),
            );
        }
    }

    /// A function of each thread's row of at most `N` operands, whose other words are 0.
    #[inline(always)]
    fn map<const N: usize>(
        &mut self,
        operands: Several,
        mut function: impl FnMut([u64; N], &mut OpContext<'p>) -> Option<u64>,
    ) -> Option<Numbers> {
        let row_count = operands.iter().map(Vec::len).max()?;
        let mut results = self.active.columns.numbers(row_count);
        let columns: [&[u64]; N] =
            std::array::from_fn(|index| operands.get(index).map_or(&[0][..], |numbers| numbers));
        for (row, result) in results.iter_mut().enumerate() {
            // A uniform operand has only one row.
            let arguments = columns.map(|column| column[row.min(column.len() - 1)]);
            *result = function(arguments, self.cx)?;
        }
        for numbers in operands {
            self.active.columns.recycle(numbers);
        }
        Some(results)
    }

    fn map_one(
        &mut self,
        operand: Numbers,
        function: impl Fn(u64) -> Option<u64>,
    ) -> Option<Numbers> {
        self.map([operand].into_iter().collect(), |[number], _| {
            function(number)
        })
    }

    fn index(&mut self, index: &Index) -> Option<Numbers> {
        let Some(register) = &index.register else {
            return Some(vec![index.offset.into()]);
        };
        let numbers = self.read(register, Class::Integer, 0)?;
        self.map_one(numbers, |number| {
            Some((number as u32).wrapping_add(index.offset).into())
        })
    }

    /// The position of lane x, if all threads name the same register and it has these lanes.
    fn register(&mut self, place: &Place, mask: u8) -> Option<usize> {
        match place {
            Place::Register(first) => Some(*first as usize),
            Place::Element(array, index) => {
                let [index] = self.index(index)?[..] else {
                    return None;
                };
                let is_within = index < array.len.into() && mask >> array.components == 0;
                is_within.then(|| array.first as usize + 4 * index as usize)
            }
            _ => None,
        }
    }

    fn read(&mut self, source: &Source, class: Class, lane: usize) -> Option<Numbers> {
        let lane = usize::from(source.swizzle[lane]);
        let mut numbers = match &source.place {
            _ if class == Class::Double => return None,
            Place::Immediate(words) => vec![words[lane].into()],
            Place::Constant(memory, index) => {
                let view = self.view(memory)?;
                let elements = self.index(index)?;
                let addresses = self.map_one(elements, |element| {
                    view.pointer(16 * element + 4 * lane as u64)
                        .map(Pointer::address)
                })?;
                self.load_words(&view, addresses)?
            }
            place => {
                let slot = self
                    .register(place, 1 << lane)
                    .map(|first| self.slot(first + lane))?;
                self.active.require_defined(slot).ok()?;
                self.active
                    .map([Half::bits(slot)], |[number]| Some(number))
                    .ok()?
            }
        };
        for number in &mut numbers {
            *number = bits(source.modify(Word::defined(*number), class, &mut self.cx.env))?;
        }
        Some(numbers)
    }

    /// The position of the lane x of a destination. That of `null` is never used.
    fn locate(&mut self, destination: &Destination) -> Option<usize> {
        destination
            .place
            .as_ref()
            .map_or(Some(0), |place| self.register(place, destination.mask))
    }

    /// `results` has the numbers for each lane of the mask.
    fn write(&mut self, first: usize, mask: u8, results: Several) {
        for (lane, numbers) in lanes(mask).zip(results) {
            self.active.set(self.slot(first + lane), numbers, 0);
        }
    }

    fn test(&mut self, Condition { source, if_zero }: &Condition) -> Option<Numbers> {
        let numbers = self.read(source, Class::Integer, 0)?;
        self.map_one(numbers, |number| Some(((number == 0) == *if_zero).into()))
    }

    /// Reads all sources before it writes.
    fn compute(&mut self, compute: &Compute) -> Option<()> {
        require(compute.result != Class::Double)?;
        let mut pending = SmallVec::<[_; 2]>::new();
        for output in &compute.outputs {
            let mut results = Several::new();
            for &(unit, _) in &output.routes {
                let operands = compute
                    .sources
                    .iter()
                    .map(|(source, class)| self.read(source, *class, unit.into()));
                let operands = operands.collect::<Option<_>>()?;
                results.push(self.map(operands, |row, cx| {
                    bits(compute.apply(cx, output, &row.map(Word::defined)))
                })?);
            }
            let first = self.locate(&output.destination)?;
            pending.push((first, output.destination.mask, results));
        }
        for (first, mask, results) in pending {
            self.write(first, mask, results);
        }
        Some(())
    }

    fn dot(&mut self, dot: &Dot) -> Option<()> {
        let factors = (0..2 * dot.len)
            .map(|index| self.read(&dot.sources[index % 2], Class::Float, index / 2));
        let factors = factors.collect::<Option<_>>()?;
        let sums = self.map::<8>(factors, |row, cx| {
            let sum = direct3d::dot(
                &row.map(Word::defined).as_chunks().0[..dot.len],
                &mut cx.env,
            );
            bits(Class::Float.result(sum, dot.saturates, &mut cx.env))
        })?;
        let first = self.locate(&dot.destination)?;
        let mask = dot.destination.mask;
        self.write(first, mask, lanes(mask).map(|_| sums.clone()).collect());
        Some(())
    }

    fn view(&mut self, memory: &Memory) -> Option<View<'p>> {
        let resource = &self.shader.declarations.resources[memory.resource];
        let number = match &memory.number {
            Some(index) => match self.index(index)?[..] {
                [uniform] => Some(uniform as u32),
                _ => return None,
            },
            None => None,
        };
        let view = View::numbered(self.cx, resource, number).ok()?;
        (!resource.has_atomics).then_some(view)
    }

    /// For each of these words, its address in each thread.
    fn addresses(
        &mut self,
        view: &View<'_>,
        address: &Address,
        words: impl Iterator<Item = usize>,
    ) -> Option<Several> {
        let of_word = |word| {
            let sources = [Some(&address.first), address.second.as_ref()]
                .into_iter()
                .flatten();
            let operands = sources
                .map(|source| self.read(source, Class::Integer, 0))
                .collect::<Option<_>>()?;
            self.map(operands, |[first, offset], _| {
                let window = view.window(first as u32, offset as u32).ok()?;
                window
                    .pointer(word)
                    .filter(|_| window.fault(word + 1).is_none())
                    .map(Pointer::address)
            })
        };
        words.map(of_word).collect()
    }

    /// `access` gets the threads, and the addresses as offsets.
    fn access(
        &mut self,
        view: &View<'_>,
        addresses: &mut [u64],
        action: Action,
        access: impl FnOnce(&mut BlockAccess<'_>, &[u16], &mut [u64]) -> Attempt,
    ) -> Option<()> {
        let time = self
            .active
            .uniform(Half::bits(self.slot(view.fence())))
            .ok()?;
        let meta = view.pointer(0)?.0.meta;
        let op = self.cx.op().id();
        let threads = &self.active.active.threads;
        self.cx.as_of_barrier(time as u32, |cx| {
            let mut memory = cx.memory.for_block(meta, action, op).ok()?;
            let locate = memory.locator(4);
            for address in &mut *addresses {
                *address = locate(mliri_machine::memory::Address::of(*address, 0))?;
            }
            access(&mut memory, threads, addresses).ok()
        })
    }

    fn load_words(&mut self, view: &View<'_>, mut numbers: Numbers) -> Option<Numbers> {
        self.access(
            view,
            &mut numbers,
            Action::Read,
            |memory, threads, offsets| memory.load::<4>(threads, offsets),
        )?;
        Some(numbers)
    }

    fn load(
        &mut self,
        destination: &Destination,
        address: &Address,
        swizzle: [u8; 4],
    ) -> Option<()> {
        // With no word to load, nothing would test that the address is defined.
        require(destination.mask != 0)?;
        let view = self.view(&address.memory)?;
        let first = self.locate(destination)?;
        let addresses = self.addresses(
            &view,
            address,
            lanes(destination.mask).map(|lane| swizzle[lane].into()),
        )?;
        let words = addresses
            .into_iter()
            .map(|addresses| self.load_words(&view, addresses))
            .collect::<Option<_>>()?;
        self.write(first, destination.mask, words);
        Some(())
    }

    /// Threads that all store to one address are left to the race detector.
    fn store(&mut self, address: &Address, value: &Source, words: usize) -> Option<()> {
        let view = self.view(&address.memory)?;
        let count = self.active.active.threads.len();
        let words = view.words_to_store(words);
        require(words > 0)?;
        let addresses = self.addresses(&view, address, 0..words)?;
        require(addresses[0].len() == count)?;
        let values = (0..words)
            .map(|lane| self.read(value, Class::Moved, lane))
            .collect::<Option<Several>>()?;
        for (mut addresses, mut numbers) in addresses.into_iter().zip(values) {
            numbers.resize(count, numbers[0]);
            self.access(
                &view,
                &mut addresses,
                Action::Write,
                |memory, threads, at| memory.store::<4>(threads, at, &numbers),
            )?;
            self.active.columns.recycle(addresses);
            self.active.columns.recycle(numbers);
        }
        Some(())
    }
}
