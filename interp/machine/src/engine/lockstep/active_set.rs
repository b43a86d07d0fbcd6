//! Threads at one instruction, and their slots.
//!
//! An active set keeps a half of a slot itself while all of its threads agree on it. Otherwise the
//! half lies in a column, which has a row for each thread of the block.

use crate::stop::{Attempt, Declined, decline_unless};
use std::ops::Range;

use mliri_semantics::Word;

use crate::instruction::{Slot, Unary};

const MAX_OPERANDS: usize = 3;

/// Those that an operation does not take are empty.
pub type Operands<'a> = [&'a [u64]; MAX_OPERANDS];

/// The `bits` or the `meta` of a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Half(usize);

impl Half {
    pub fn bits(slot: Slot) -> Self {
        Self(2 * usize::from(slot))
    }

    pub fn meta(slot: Slot) -> Self {
        Self(2 * usize::from(slot) + 1)
    }
}

/// A number for each thread of an active set in order, or one for all of them.
pub type Numbers = Vec<u64>;

#[derive(Clone, Default)]
pub struct Columns {
    /// The threads of the block.
    pub rows: usize,
    /// Each is empty until it is used.
    of_halves: Vec<Vec<u64>>,
    operands: [Numbers; MAX_OPERANDS],
    spare: Vec<Numbers>,
}

impl Columns {
    pub fn prepare(&mut self, rows: usize, slots: usize) {
        self.rows = rows;
        self.of_halves
            .resize(self.of_halves.len().max(2 * slots), Vec::new());
    }

    fn column(&mut self, half: Half) -> &mut [u64] {
        let column = &mut self.of_halves[half.0];
        column.resize(self.rows, 0);
        column
    }

    /// They hold anything.
    pub fn numbers(&mut self, count: usize) -> Numbers {
        let mut numbers = self.spare.pop_if(|_| count > 1).unwrap_or_default();
        numbers.resize(count, 0);
        numbers
    }

    pub fn recycle(&mut self, numbers: Numbers) {
        if numbers.len() > 1 {
            self.spare.push(numbers);
        }
    }
}

#[derive(Clone, Default)]
pub struct ActiveSet {
    pub pc: u32,
    /// By their numbers in the block, in ascending order.
    pub threads: Vec<u16>,
    /// Absent where the column holds the half.
    halves: Vec<Option<u64>>,
}

impl ActiveSet {
    /// Becomes a whole block whose threads all have these slots.
    pub fn start(&mut self, pc: u32, size: usize, slots: &[Word]) {
        self.pc = pc;
        self.threads.clear();
        self.threads.extend(0..size as u16);
        self.halves.clear();
        self.halves.extend(
            slots
                .iter()
                .flat_map(|word| [Some(word.bits), Some(word.meta)]),
        );
    }

    /// The same threads, at the start of a callee with this many slots.
    pub fn in_new_frame(&self, slots: usize) -> Self {
        Self {
            pc: 0,
            threads: self.threads.clone(),
            halves: vec![Some(0); 2 * slots],
        }
    }

    /// Forgets the later slots, so that they cost nothing to reconverge.
    pub fn keep_only_first(&mut self, slots: Slot) {
        self.halves.truncate(2 * usize::from(slots));
    }

    pub fn give_slots_of(&self, thread: u16, columns: &Columns, slots: &mut [Word]) {
        let targets: &mut [u64] = bytemuck::cast_slice_mut(slots);
        for ((target, half), column) in targets.iter_mut().zip(&self.halves).zip(&columns.of_halves)
        {
            *target = half.unwrap_or_else(|| column[usize::from(thread)]);
        }
    }

    /// The threads, if they are consecutive.
    fn rows(&self) -> Option<Range<usize>> {
        let rows = usize::from(*self.threads.first()?)..usize::from(*self.threads.last()?) + 1;
        (rows.len() == self.threads.len()).then_some(rows)
    }

    fn fill(&self, column: &mut [u64], number: u64) {
        match self.rows() {
            Some(rows) => column[rows].fill(number),
            None => self
                .threads
                .iter()
                .for_each(|&thread| column[usize::from(thread)] = number),
        }
    }

    /// Gives the threads whose outcome is 0, as an active set at `pc`.
    pub fn split_off(&mut self, outcomes: &[u64], pc: u32) -> Self {
        let run = outcomes
            .iter()
            .take_while(|&&outcome| outcome == outcomes[0])
            .count();
        let mut leaving = self.threads.split_off(run);
        if outcomes[run..].contains(&outcomes[0]) {
            // With no branch, which the host could not predict.
            let mut kept = run;
            let mut left = 0;
            self.threads.resize(outcomes.len(), 0);
            for (index, &outcome) in outcomes[run..].iter().enumerate() {
                self.threads[kept] = leaving[index];
                leaving[left] = leaving[index];
                kept += usize::from(outcome == outcomes[0]);
                left += usize::from(outcome != outcomes[0]);
            }
            self.threads.truncate(kept);
            leaving.truncate(left);
        }
        if outcomes[0] == 0 {
            std::mem::swap(&mut self.threads, &mut leaving);
        }
        Self {
            pc,
            threads: leaving,
            halves: self.halves.clone(),
        }
    }

    /// Takes in threads that have reached the same instruction.
    pub(crate) fn reconverge(&mut self, other: &Self, columns: &mut Columns) {
        for index in 0..self.halves.len() {
            if self.halves[index] != other.halves[index] {
                for active in [self, other] {
                    active.halves[index]
                        .into_iter()
                        .for_each(|number| active.fill(columns.column(Half(index)), number));
                }
                self.halves[index] = None;
            }
        }
        merge(&mut self.threads, &other.threads);
    }
}

/// Both lists ascend, and neither is empty. They merge from the back, as far as they interleave.
fn merge(threads: &mut Vec<u16>, others: &[u16]) {
    let mut kept = threads.len();
    let mut other = others.len();
    threads.extend_from_slice(others);
    if others[other - 1] < threads[0] {
        return threads.rotate_left(kept);
    }
    while kept > 0 && other > 0 && threads[kept - 1] > others[0] {
        let takes_own = threads[kept - 1] > others[other - 1];
        threads[kept + other - 1] = threads[kept - 1].max(others[other - 1]);
        kept -= usize::from(takes_own);
        other -= usize::from(!takes_own);
    }
    threads[kept..][..other].copy_from_slice(&others[..other]);
}

/// The running set's slots.
pub struct View<'a> {
    pub active: &'a mut ActiveSet,
    pub columns: &'a mut Columns,
}

impl View<'_> {
    /// For a thread of an active set that has just been started.
    pub fn take_slots_of(&mut self, thread: usize, slots: &[Word]) {
        for (index, &number) in bytemuck::cast_slice(slots).iter().enumerate() {
            let half = &mut self.active.halves[index];
            if *half != Some(number) {
                let column = self.columns.column(Half(index));
                half.take()
                    .into_iter()
                    .for_each(|uniform| column.fill(uniform));
                column[thread] = number;
            }
        }
    }

    /// Present if the active set is known to agree on the half.
    #[inline]
    pub fn known(&self, half: Half) -> Option<u64> {
        self.active.halves[half.0]
    }

    /// Declines unless the active set agrees on the half.
    #[inline]
    pub fn uniform(&mut self, half: Half) -> Attempt<u64> {
        if self.known(half).is_none() {
            let mut numbers = self
                .active
                .threads
                .iter()
                .map(|&thread| self.columns.of_halves[half.0][usize::from(thread)]);
            self.active.halves[half.0] = numbers
                .next()
                .filter(|&first| numbers.all(|number| number == first));
        }
        self.known(half).ok_or(Declined)
    }

    #[inline]
    pub fn require_defined(&mut self, slot: Slot) -> Attempt {
        decline_unless(self.uniform(Half::meta(slot))? == 0)
    }

    /// How many numbers it takes to give a function of these halves.
    pub fn count_for(&self, operands: &[Half]) -> usize {
        if operands.iter().all(|&half| self.known(half).is_some()) {
            1
        } else {
            self.active.threads.len()
        }
    }

    /// The threads, and `count` numbers of each half.
    pub fn operands(&mut self, halves: &[Half], count: usize) -> (&[u16], Operands<'_>) {
        let active = &*self.active;
        let Columns {
            of_halves,
            operands: buffers,
            ..
        } = &mut *self.columns;
        let mut operands = [&[][..]; MAX_OPERANDS];
        for ((operand, buffer), half) in operands.iter_mut().zip(buffers).zip(halves) {
            let column = &of_halves[half.0];
            buffer.clear();
            match (active.halves[half.0], active.rows()) {
                (None, Some(rows)) => {
                    *operand = &column[rows];
                    continue;
                }
                (None, None) => gather(buffer, column, &active.threads),
                (Some(number), _) => buffer.resize(count, number),
            }
            *operand = buffer;
        }
        (&active.threads, operands)
    }

    /// A function of each thread's operands. It declines if that does for any.
    #[inline(always)]
    pub fn map<const N: usize>(
        &mut self,
        operands: [Half; N],
        function: impl FnMut([u64; N]) -> Option<u64>,
    ) -> Attempt<Numbers> {
        self.map_by(&operands, |operands, results| {
            each(operands, results, function)
        })
    }

    /// As [`Self::map`], where `work` fills in all results.
    #[inline(always)]
    pub fn map_by(
        &mut self,
        halves: &[Half],
        work: impl FnOnce(Operands<'_>, &mut [u64]) -> Attempt,
    ) -> Attempt<Numbers> {
        let count = self.count_for(halves);
        let mut results = self.columns.numbers(count);
        work(self.operands(halves, count).1, &mut results)?;
        Ok(results)
    }

    pub fn set_half(&mut self, half: Half, mut numbers: Numbers) {
        self.active.halves[half.0] = if let [number] = numbers[..] {
            Some(number)
        } else {
            None
        };
        match self.active.rows() {
            _ if numbers.len() == 1 => {}
            Some(rows) if rows.len() == self.columns.rows => {
                std::mem::swap(&mut self.columns.of_halves[half.0], &mut numbers)
            }
            Some(rows) => self.columns.column(half)[rows].copy_from_slice(&numbers),
            None => scatter(self.columns.column(half), &self.active.threads, &numbers),
        }
        self.columns.recycle(numbers);
    }

    pub fn set(&mut self, slot: Slot, bits: Numbers, meta: u64) {
        self.set_half(Half::bits(slot), bits);
        self.active.halves[Half::meta(slot).0] = Some(meta);
    }

    pub fn set_uniform(&mut self, slot: Slot, word: Word) {
        self.active.halves[Half::bits(slot).0] = Some(word.bits);
        self.active.halves[Half::meta(slot).0] = Some(word.meta);
    }

    /// Copies a slot from another frame of the same threads.
    pub fn copy_from(&mut self, to: Slot, source: &mut View<'_>, from: Slot) {
        for half in [Half::bits, Half::meta] {
            if let Some(number) = source.known(half(from)) {
                self.active.halves[half(to).0] = Some(number);
                continue;
            }
            let count = source.count_for(&[half(from)]);
            let mut numbers = self.columns.numbers(count);
            let (_, [given, ..]) = source.operands(&[half(from)], count);
            numbers.copy_from_slice(given);
            self.set_half(half(to), numbers);
        }
    }

    /// As [`Self::copy_from`], for a slot that is not read again. A whole block takes its columns.
    pub fn move_from(&mut self, to: Slot, source: &mut View<'_>, from: Slot) {
        if self.active.threads.len() < self.columns.rows {
            return self.copy_from(to, source, from);
        }
        for half in [Half::bits, Half::meta] {
            let known = source.known(half(from));
            self.active.halves[half(to).0] = known;
            if known.is_none() {
                let column = &mut source.columns.of_halves[half(from).0];
                std::mem::swap(&mut self.columns.of_halves[half(to).0], column);
            }
        }
    }

    pub fn copy(&mut self, Unary { to, a }: Unary) {
        for half in [Half::bits, Half::meta] {
            match self.known(half(a)) {
                Some(number) => self.active.halves[half(to).0] = Some(number),
                None => self
                    .map([half(a)], |[number]| Some(number))
                    .into_iter()
                    .for_each(|numbers| self.set_half(half(to), numbers)),
            }
        }
    }
}

#[inline(never)]
fn gather(numbers: &mut Numbers, column: &[u64], threads: &[u16]) {
    numbers.extend(threads.iter().map(|&thread| column[usize::from(thread)]));
}

#[inline(never)]
fn scatter(column: &mut [u64], threads: &[u16], numbers: &[u64]) {
    threads
        .iter()
        .zip(numbers)
        .for_each(|(&thread, &number)| column[usize::from(thread)] = number);
}

/// It does not stop at a refusal, so that the host can take several rows at a time.
#[inline(never)]
pub(super) fn each<const N: usize>(
    [a, b, c]: Operands<'_>,
    results: &mut [u64],
    mut function: impl FnMut([u64; N]) -> Option<u64>,
) -> Attempt {
    let count = results.len();
    let (a, b, c) = (
        &a[..count],
        &(if N > 1 { b } else { a })[..count],
        &(if N > 2 { c } else { a })[..count],
    );
    let mut is_plain = true;
    for row in 0..count {
        let result = function(*[a[row], b[row], c[row]].first_chunk().ok_or(Declined)?);
        results[row] = result.unwrap_or(0);
        is_plain &= result.is_some();
    }
    decline_unless(is_plain)
}
