//! Runs a schedule.

use mliri_semantics::{Env, Number};

use super::nest::{Bounds, Packing};
use super::pattern::Pattern;
use super::schedule::{Computation, Register, Schedule, Step, Transfer, Turns};
use super::staging::Staged;
use crate::allocation::bytes::word_of;
use crate::instruction::{Primitive, Role};
use crate::meter;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Lane;

/// Storage for a number in each lane, in either packing.
pub type Column = Vec<u64>;

/// The columns after those of the registers: three operands and a result.
const SCRATCH_COLUMNS: usize = 4;

/// Evaluates `$body` with `$lane` as the host type of a packing.
macro_rules! with_packing {
    ($packing:expr, $lane:ident => $body:expr) => {
        match $packing {
            Packing::U32 => {
                type $lane = u32;
                $body
            }
            Packing::U64 => {
                type $lane = u64;
                $body
            }
        }
    };
}

/// Calls a function with the host type in which a column holds numbers of so many bytes.
macro_rules! by_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function::<u32, 1>($($argument),*),
            2 => $function::<u32, 2>($($argument),*),
            4 => $function::<u32, 4>($($argument),*),
            _ => $function::<u64, 8>($($argument),*),
        }
    };
}

#[inline]
fn view<L: Lane>(column: &Column, lanes: usize) -> &[L] {
    &bytemuck::cast_slice(column)[..lanes]
}

#[inline]
fn view_mut<L: Lane>(column: &mut Column, lanes: usize) -> &mut [L] {
    &mut bytemuck::cast_slice_mut(column)[..lanes]
}

pub struct Executor<'a, 'm> {
    schedule: &'a Schedule,
    buffers: &'a mut [Staged<'m>],
    registers: &'a mut [Column],
    scratch: &'a mut [Column; SCRATCH_COLUMNS],
    /// For each loop, the first iteration that it is running.
    counters: Vec<i64>,
    /// How many lanes the loops that are running have.
    lanes: usize,
    /// As `lanes`, outside each of those loops.
    outer_lanes: Vec<usize>,
    /// It is present if the run takes the plain side of every choice, and nobody counts them.
    plain: Option<&'a mut Env>,
    outputs: &'a mut [u64],
}

impl<'a, 'm> Executor<'a, 'm> {
    pub fn new(
        schedule: &'a Schedule,
        buffers: &'a mut [Staged<'m>],
        columns: &'a mut Vec<Column>,
        plain: Option<&'a mut Env>,
        outputs: &'a mut [u64],
    ) -> Self {
        let count = schedule.registers + SCRATCH_COLUMNS;
        columns.resize(columns.len().max(count), Column::new());
        for column in &mut columns[..count] {
            column.resize(column.len().max(schedule.most_lanes), 0);
        }
        let (registers, scratch) = columns[..count]
            .split_last_chunk_mut()
            .expect("they were just added");
        for &(register, bits) in &schedule.constants {
            let column = &mut registers[register.index as usize];
            with_packing!(register.packing, L => {
                view_mut(column, schedule.most_lanes).fill(L::truncate(bits));
            });
        }
        Self {
            schedule,
            buffers,
            registers,
            scratch,
            counters: vec![0; schedule.loops],
            lanes: 1,
            outer_lanes: Vec::new(),
            plain,
            outputs,
        }
    }

    pub fn run(mut self) -> Attempt {
        let mut position = 0;
        let mut turns_taken = 0;
        while let Some(step) = self.schedule.steps.get(position) {
            position += 1;
            match *step {
                Step::Begin(turns) => {
                    self.outer_lanes.push(self.lanes);
                    self.counters[turns.id.0] = 0;
                    self.lanes *= turns.width;
                }
                Step::End {
                    turns,
                    length,
                    ref carried,
                } => {
                    if self.next_turn(turns) {
                        for [current, next] in carried {
                            self.registers
                                .swap(current.index as usize, next.index as usize);
                        }
                        position -= length;
                        turns_taken += 1;
                        meter::check_at(turns_taken)?;
                    }
                }
                _ => self.step(step)?,
            }
        }
        Ok(())
    }

    /// Moves a loop on. Gives whether it has iterations left.
    fn next_turn(&mut self, Turns { id, count, width }: Turns) -> bool {
        self.counters[id.0] += width as i64;
        let left = count.saturating_sub(self.counters[id.0] as usize);
        self.lanes = match self.outer_lanes.pop_if(|_| left == 0) {
            Some(outer) => outer,
            None => self.outer_lanes.last().unwrap_or(&1) * left.min(width),
        };
        left > 0
    }

    /// Lets `work` write one column while it reads the others.
    #[inline]
    fn define<T>(&mut self, to: Register, work: impl FnOnce(&mut Self, &mut Column) -> T) -> T {
        let mut column = std::mem::take(&mut self.registers[to.index as usize]);
        let outcome = work(self, &mut column);
        self.registers[to.index as usize] = column;
        outcome
    }

    /// The pattern of a transfer, and where its first lane lies in its buffer's bytes.
    fn locate(&self, transfer: Transfer) -> (&'a Pattern, i64) {
        let pattern = &self.schedule.patterns[transfer.addresses.pattern];
        let address = transfer.addresses.constant + pattern.first(&self.counters);
        (pattern, address - self.buffers[transfer.buffer.0].origin)
    }

    fn step(&mut self, step: &Step) -> Attempt {
        let lanes = self.lanes;
        match *step {
            Step::Index { to, value } => {
                let pattern = &self.schedule.patterns[value.pattern];
                let first = value.constant + pattern.first(&self.counters);
                let column = &mut self.registers[to.index as usize];
                with_packing!(to.packing, L => pattern.count::<L>(first, view_mut(column, lanes)));
            }
            Step::Spread { to, from, times } => self.define(to, |this, column| {
                let source = &this.registers[from.index as usize];
                with_packing!(from.packing, From => with_packing!(to.packing, To => {
                    spread::<From, To>(view(source, lanes), view_mut(column, lanes * times), times)
                }))
            }),
            Step::Compute(ref computation) => {
                return self.define(computation.to, |this, column| {
                    this.compute(computation, column)
                });
            }
            Step::Load(transfer) => {
                let place = self.locate(transfer);
                let column = &mut self.registers[transfer.column.index as usize];
                let buffer = &self.buffers[transfer.buffer.0];
                return by_size!(transfer.size, load(buffer, place, column, lanes));
            }
            Step::Store(transfer) => {
                let place = self.locate(transfer);
                let column = &self.registers[transfer.column.index as usize];
                let buffer = &mut self.buffers[transfer.buffer.0];
                by_size!(
                    transfer.size,
                    store(buffer, place, column, lanes, &mut self.scratch[0])
                );
            }
            Step::Gather {
                to,
                addresses,
                buffer,
                size,
            } => {
                return self.define(to, |this, column| {
                    let addresses = view(&this.registers[addresses.index as usize], lanes);
                    by_size!(size, gather(&this.buffers[buffer.0], addresses, column))
                });
            }
            Step::Check { column, bounds } => {
                return check(view(&self.registers[column.index as usize], lanes), bounds);
            }
            Step::Keep { column, output } => {
                let numbers = &self.registers[column.index as usize];
                self.outputs[output] = with_packing!(column.packing, L => {
                    Into::<u64>::into(view::<L>(numbers, lanes)[lanes - 1])
                });
            }
            Step::Begin(_) | Step::End { .. } => unreachable!("`run` takes the turns of loops"),
        }
        Ok(())
    }

    fn compute(&mut self, computation: &Computation, result: &mut Column) -> Attempt {
        let lanes = self.lanes;
        let column =
            |position: usize| &self.registers[computation.operands[position].index as usize];
        let columns = [column(0), column(1), column(2)];
        if let Some(narrow_loop) = &computation.narrow_loop {
            let operands = [
                view(columns[0], lanes),
                view(columns[1], lanes),
                view(columns[2], lanes),
            ];
            let chooser = self.plain.as_deref_mut().map(|env| &mut env.chooser);
            if narrow_loop
                .run(operands, view_mut(result, lanes), chooser)
                .is_ok()
            {
                return Ok(());
            }
        }
        let [wide_operands @ .., wide_result] = &mut *self.scratch;
        let mut operands = columns.map(|column| &column[..lanes]);
        if computation.operands[0].packing == Packing::U32 {
            let widened = operands.iter_mut().zip(columns).zip(wide_operands);
            for ((operand, narrow), wide) in widened.take(computation.operation.arity()) {
                spread::<u32, u64>(view(narrow, lanes), &mut wide[..lanes], 1);
                *operand = &wide[..lanes];
            }
        }
        let plain = self.plain.as_deref_mut();
        if computation.to.packing == Packing::U64 {
            return compute_wide(computation, operands, &mut result[..lanes], plain);
        }
        compute_wide(computation, operands, &mut wide_result[..lanes], plain)?;
        spread::<u64, u32>(&wide_result[..lanes], view_mut(result, lanes), 1);
        Ok(())
    }
}

fn compute_wide(
    computation: &Computation,
    operands: [&[u64]; 3],
    results: &mut [u64],
    mut plain: Option<&mut Env>,
) -> Attempt {
    let operation = &computation.operation;
    let chooser = plain.as_deref_mut().map(|env| &mut env.chooser);
    if operation
        .evaluate_columns(operands, results, chooser)
        .is_ok()
    {
        return Ok(());
    }
    // Some lane is no plain case, as when it is a NaN. The general rule may still give a number.
    decline_unless(computation.role == Role::WholeOp)?;
    let env = plain.ok_or(Declined)?;
    let (width, _) = operation
        .as_primitive()
        .and_then(Primitive::widths)
        .ok_or(Declined)?;
    let arity = operation.arity();
    for (lane, result) in results.iter_mut().enumerate() {
        let row = std::array::from_fn(|position| operands[position % arity][lane]);
        *result = match operation.evaluate(row, Some(&mut env.chooser)) {
            Some(bits) => bits,
            None => {
                let numbers = row.map(|bits| Number::from_u64(width, bits));
                operation
                    .apply(&numbers.each_ref(), env)?
                    .to_u64()
                    .ok_or(Declined)?
            }
        };
    }
    Ok(())
}

fn spread<From: Lane, To: Lane>(from: &[From], to: &mut [To], times: usize) {
    if times == 1 {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = To::truncate(from.into());
        }
        return;
    }
    for (copies, &from) in to.chunks_exact_mut(times).zip(from) {
        copies.fill(To::truncate(from.into()));
    }
}

/// It declines if any bit is poison or undef.
fn load<L: Lane, const N: usize>(
    buffer: &Staged<'_>,
    (pattern, first): (&Pattern, i64),
    column: &mut Column,
    lanes: usize,
) -> Attempt {
    let column = view_mut::<L>(column, lanes);
    if let Some(mask) = &buffer.defined {
        pattern.load::<L, N>(mask, first, column);
        let all = column
            .iter()
            .fold(!0, |all, &lane| all & Into::<u64>::into(lane));
        decline_unless(all == word_of(&[!0; N]))?;
    }
    pattern.load::<L, N>(&buffer.bytes, first, column);
    Ok(())
}

fn store<L: Lane, const N: usize>(
    buffer: &mut Staged<'_>,
    (pattern, first): (&Pattern, i64),
    column: &Column,
    lanes: usize,
    scratch: &mut Column,
) {
    pattern.store::<L, N>(buffer.bytes.to_mut(), first, view(column, lanes));
    if let Some(mask) = &mut buffer.defined {
        let ones = view_mut::<L>(scratch, lanes);
        ones.fill(L::truncate(!0));
        pattern.store::<L, N>(mask.to_mut(), first, ones);
    }
}

fn gather<L: Lane, const N: usize>(
    buffer: &Staged<'_>,
    addresses: &[u64],
    column: &mut Column,
) -> Attempt {
    for (lane, &address) in view_mut::<L>(column, addresses.len())
        .iter_mut()
        .zip(addresses)
    {
        let at = address.wrapping_sub(buffer.origin as u64) as usize;
        let number_in = |bytes: &[u8]| Some(word_of::<N>(bytes.get(at..)?.first_chunk()?));
        if let Some(mask) = &buffer.defined {
            decline_unless(number_in(mask) == Some(word_of(&[!0; N])))?;
        }
        *lane = L::truncate(number_in(&buffer.bytes).ok_or(Declined)?);
    }
    Ok(())
}

fn check(column: &[u64], bounds: Bounds) -> Attempt {
    let passes =
        |bits: u64| bits.wrapping_sub(bounds.low) <= bounds.span && bits & bounds.misaligned == 0;
    decline_unless(column.iter().all(|&bits| passes(bits)))
}
