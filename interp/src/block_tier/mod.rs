//! The loop of the block tier. It runs instructions until one declines, and has no way to stop a run: every fault is
//! found and worded by a general function.

mod accesses;
mod arithmetic;
mod calls;

use std::ops::{Index, IndexMut};

use mliri_semantics::float::{BinaryOp as Float, Format};
use mliri_semantics::int::{self, BinaryOp as Int, Cast, Flags};
use mliri_semantics::{Chooser, Word};

use accesses::Accessor;

use crate::code::{Code, Fork, Instruction, Slot, Test};
use crate::machine::{Machine, Owned, WINDOW};
use crate::memory::Memory;
use crate::stop::Result;

/// The slots from the running frame's start on. A `Slot` cannot be out of bounds.
struct Slots<'a>(&'a mut [Word; WINDOW]);

impl Index<Slot> for Slots<'_> {
    type Output = Word;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Word {
        &self.0[usize::from(slot)]
    }
}

impl IndexMut<Slot> for Slots<'_> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Word {
        &mut self.0[usize::from(slot)]
    }
}

/// Why the loop left the running frame.
enum Exit {
    Declined,
    OutOfFuel,
    Call(u32),
    Return { first: Slot, slots: u8, cost: u32 },
}

/// What instructions other than arithmetic work on.
struct Context<'a> {
    code: &'a Code,
    memory: &'a mut Memory,
    owned: &'a mut Vec<Owned>,
    /// As `Operation::evaluate` takes it.
    plain: Option<&'a mut Chooser>,
}

#[cold]
fn unlikely() {}

/// Runs about `budget` steps. Gives how many it ran, and whether the instruction that is next has declined.
pub(crate) fn run(m: &mut Machine<'_>, budget: u64) -> Result<(u64, bool)> {
    let granted = budget.min(i64::MAX as u64) as i64;
    let (mut fuel, is_plain, program, options) = (granted, m.takes_plain_choices(), m.program(), *m.options());
    let declined = loop {
        let thread = &mut m.thread;
        let Some(window) = thread.slots.get_mut(thread.frame.slots as usize..).and_then(<[_]>::first_chunk_mut) else {
            thread.reserve_slots(thread.slots_used() + WINDOW, options.max_memory)?;
            continue;
        };
        let plain = is_plain.then_some(&mut m.env.chooser);
        let mut context = Context { code: thread.frame.code, memory: &mut m.memory, owned: &mut thread.owned, plain };
        let done = match run_frame(&mut context, Slots(window), &mut thread.frame.pc, &mut fuel) {
            Exit::Declined => None,
            Exit::OutOfFuel => break false,
            Exit::Call(site) => calls::call(thread, &m.memory, program, site, options.max_depth),
            Exit::Return { first, slots, cost } => {
                calls::ret(thread, &mut m.memory, first, slots).map(|()| fuel -= i64::from(cost))
            }
        };
        if done.is_none() || fuel <= 0 {
            break done.is_none();
        }
    };
    Ok((granted.abs_diff(fuel), declined))
}

#[inline(always)]
fn run_frame(context: &mut Context<'_>, mut slots: Slots<'_>, saved_pc: &mut u32, saved_fuel: &mut i64) -> Exit {
    use Instruction as I;
    let (code, s) = (context.code, &mut slots);
    let (instructions, mut pc, mut fuel) = (&code.instructions[..], *saved_pc as usize, *saved_fuel);
    let exit = 'frame: loop {
        macro_rules! or_decline {
            ($attempt:expr) => {
                match $attempt {
                    Some(value) => value,
                    None => {
                        unlikely();
                        break 'frame Exit::Declined;
                    }
                }
            };
        }
        macro_rules! go {
            ($target:expr, $cost:expr) => {{
                (pc, fuel) = ($target as usize, fuel - i64::from($cost));
                if fuel <= 0 {
                    unlikely();
                    break 'frame Exit::OutOfFuel;
                }
                continue 'frame;
            }};
        }
        macro_rules! fork {
            ($condition:expr, $fork:expr) => {{
                let Fork { then, otherwise, cost } = $fork;
                if or_decline!($condition) {
                    go!(then, cost)
                }
                // Keeps this a branch of the host, which predicts it, and not a choice of the next address.
                std::hint::black_box(());
                go!(otherwise, cost)
            }};
        }
        macro_rules! memory {
            () => {
                Accessor { context: &mut *context, slots: &mut *s, pc }
            };
        }
        match *or_decline!(instructions.get(pc)) {
            I::General => break Exit::Declined,

            I::Move(one) => s[one.to] = s[one.a],
            I::Moves(run) => run.of(&code.tables.moves).iter().for_each(|one| s[one.to] = s[one.a]),
            I::Expect(slot, index) => {
                or_decline!(
                    calls::meets(s[slot], &code.tables.expectations[index as usize], context.memory).then_some(())
                );
            }
            I::Select { to, condition, a, b } => s[to] = s[if or_decline!(s.defined(condition)) != 0 { a } else { b }],
            I::SelectLanes { to, conditions, a, b, lanes } => {
                or_decline!(s.select_lanes(to, conditions, [a, b], lanes))
            }
            I::ExtractLane { to, vector, index, lanes } => s[to] = s[vector + or_decline!(s.lane(index, lanes))],
            I::InsertLane { to, vector, lane, index, lanes } => {
                or_decline!(s.insert_lane(to, vector, lane, index, lanes))
            }

            I::Add32(x) => or_decline!(s.int(Int::Add, 32, Flags::NONE, x)),
            I::Add64(x) => or_decline!(s.int(Int::Add, 64, Flags::NONE, x)),
            I::AddNsw32(x) => or_decline!(s.int(Int::Add, 32, Flags::NSW, x)),
            I::AddNsw64(x) => or_decline!(s.int(Int::Add, 64, Flags::NSW, x)),
            I::AddFlagged32(x) => or_decline!(s.int_mostly_exact(Int::Add, 32, x)),
            I::AddFlagged64(x) => or_decline!(s.int_mostly_exact(Int::Add, 64, x)),
            I::Sub32(x) => or_decline!(s.int(Int::Sub, 32, x.flags, x)),
            I::Sub64(x) => or_decline!(s.int(Int::Sub, 64, x.flags, x)),
            I::Mul32(x) => or_decline!(s.int_mostly_unflagged(Int::Mul, 32, x)),
            I::Mul64(x) => or_decline!(s.int_mostly_unflagged(Int::Mul, 64, x)),
            I::UDiv32(x) => or_decline!(s.int(Int::UDiv, 32, x.flags, x)),
            I::UDiv64(x) => or_decline!(s.int(Int::UDiv, 64, x.flags, x)),
            I::SDiv32(x) => or_decline!(s.int(Int::SDiv, 32, x.flags, x)),
            I::SDiv64(x) => or_decline!(s.int(Int::SDiv, 64, x.flags, x)),
            I::URem32(x) => or_decline!(s.int(Int::URem, 32, Flags::NONE, x)),
            I::URem64(x) => or_decline!(s.int(Int::URem, 64, Flags::NONE, x)),
            I::SRem32(x) => or_decline!(s.int(Int::SRem, 32, Flags::NONE, x)),
            I::SRem64(x) => or_decline!(s.int(Int::SRem, 64, Flags::NONE, x)),
            I::Shl32(x) => or_decline!(s.int_mostly_unflagged(Int::Shl, 32, x)),
            I::Shl64(x) => or_decline!(s.int_mostly_unflagged(Int::Shl, 64, x)),
            I::LShr32(x) => or_decline!(s.int_mostly_unflagged(Int::LShr, 32, x)),
            I::LShr64(x) => or_decline!(s.int_mostly_unflagged(Int::LShr, 64, x)),
            I::AShr32(x) => or_decline!(s.int_mostly_unflagged(Int::AShr, 32, x)),
            I::AShr64(x) => or_decline!(s.int_mostly_unflagged(Int::AShr, 64, x)),
            I::And(x) => or_decline!(s.int(Int::And, 64, Flags::NONE, x)),
            I::Or(x) => or_decline!(s.int(Int::Or, 64, x.flags, x)),
            I::Xor(x) => or_decline!(s.int(Int::Xor, 64, Flags::NONE, x)),
            I::AddF32(x) => or_decline!(s.float(Float::Add, Format::F32, x)),
            I::AddF64(x) => or_decline!(s.float(Float::Add, Format::F64, x)),
            I::SubF32(x) => or_decline!(s.float(Float::Sub, Format::F32, x)),
            I::SubF64(x) => or_decline!(s.float(Float::Sub, Format::F64, x)),
            I::MulF32(x) => or_decline!(s.float(Float::Mul, Format::F32, x)),
            I::MulF64(x) => or_decline!(s.float(Float::Mul, Format::F64, x)),
            I::DivF32(x) => or_decline!(s.float(Float::Div, Format::F32, x)),
            I::DivF64(x) => or_decline!(s.float(Float::Div, Format::F64, x)),
            I::Truncate { slots, from, to, flags } => or_decline!(s.cast(Cast::Trunc, from, to, flags, slots)),
            I::ZeroExtend { slots, from, flags } => or_decline!(s.cast(Cast::ZExt, from, 64, flags, slots)),
            I::SignExtend { slots, from, to } => or_decline!(s.cast(Cast::SExt, from, to, Flags::NONE, slots)),
            I::Compare { to, test, pair, negated } => {
                s[to] = Word::defined((or_decline!(s.test(test, pair)) != negated).into())
            }
            I::Compute { to, ref operands, ref operation } => {
                or_decline!(arithmetic::compute(s.0, to, operands, operation, context))
            }
            I::ComputeLanes { to, ref operands, ref operation, lanes } => {
                or_decline!(arithmetic::compute_lanes(s.0, to, operands, operation, lanes, context));
            }

            I::PointerToInt { slots, width } => {
                s[slots.to] = Word::defined(or_decline!(s.pointer(slots.a)).bits & int::mask(width.into()));
            }
            I::IntToPointer(slots) => s[slots.to] = accesses::pointer_from_bits(context.memory, s[slots.a]),
            I::Offset { slots, offset } => or_decline!(memory!().offset(slots, offset, 0, false)),
            I::OffsetInBounds { slots, offset } => or_decline!(memory!().offset(slots, offset, 0, true)),
            I::OffsetIndexed { slots, index, offset } => {
                let delta = or_decline!(s.scaled(index));
                or_decline!(memory!().offset(slots, delta, offset, false));
            }
            I::OffsetIndexedInBounds { slots, index, offset } => {
                let delta = or_decline!(s.scaled(index));
                or_decline!(memory!().offset(slots, delta, offset, true));
            }
            I::Element { to, memref, ref indices, rank, size } => {
                or_decline!(s.element(to, memref, indices, rank, size))
            }

            I::Load8(ref at) => or_decline!(memory!().load::<1>(at, None)),
            I::Load16(ref at) => or_decline!(memory!().load::<2>(at, None)),
            I::Load32(ref at) => or_decline!(memory!().load::<4>(at, None)),
            I::Load64(ref at) => or_decline!(memory!().load::<8>(at, None)),
            I::LoadPointer(ref at) => or_decline!(memory!().load_pointer(at, None)),
            I::LoadIndexed8(ref at, index) => or_decline!(memory!().load::<1>(at, Some(index))),
            I::LoadIndexed16(ref at, index) => or_decline!(memory!().load::<2>(at, Some(index))),
            I::LoadIndexed32(ref at, index) => or_decline!(memory!().load::<4>(at, Some(index))),
            I::LoadIndexed64(ref at, index) => or_decline!(memory!().load::<8>(at, Some(index))),
            I::LoadIndexedPointer(ref at, index) => or_decline!(memory!().load_pointer(at, Some(index))),
            I::Store8(ref at) => or_decline!(memory!().store::<1>(at, None)),
            I::Store16(ref at) => or_decline!(memory!().store::<2>(at, None)),
            I::Store32(ref at) => or_decline!(memory!().store::<4>(at, None)),
            I::Store64(ref at) => or_decline!(memory!().store::<8>(at, None)),
            I::StorePointer(ref at) => or_decline!(memory!().store_pointer(at, None)),
            I::StoreIndexed8(ref at, index) => or_decline!(memory!().store::<1>(at, Some(index))),
            I::StoreIndexed16(ref at, index) => or_decline!(memory!().store::<2>(at, Some(index))),
            I::StoreIndexed32(ref at, index) => or_decline!(memory!().store::<4>(at, Some(index))),
            I::StoreIndexed64(ref at, index) => or_decline!(memory!().store::<8>(at, Some(index))),
            I::StoreIndexedPointer(ref at, index) => or_decline!(memory!().store_pointer(at, Some(index))),
            I::LoadBits(ref at, width) => or_decline!(accesses::load_checked(context, s.0, pc, at, 0, Some(width))),
            I::StoreBits(ref at, width) => or_decline!(accesses::store_checked(context, s.0, pc, at, 0, Some(width))),
            I::LoadLanes { ref access, lanes, size } => {
                or_decline!(accesses::load_lanes(context.memory, s.0, access, lanes, size))
            }
            I::StoreLanes { ref access, lanes, size } => {
                or_decline!(accesses::store_lanes(context.memory, s.0, access, lanes, size))
            }
            ref instruction @ (I::CopyBytes { .. }
            | I::FillBytes { .. }
            | I::Allocate { .. }
            | I::StartLifetime(_)
            | I::EndLifetime(_)) => or_decline!(accesses::manage(context, s.0, pc, instruction)),
            I::AllocateInSlot { slots, request } => {
                or_decline!(context.memory.skip(&code.tables.requests[request as usize]));
                s[slots.to] = s[slots.a];
            }

            I::Jump { target, cost } => go!(target, cost),
            I::MoveAndJump { slots, target, cost } => {
                s[slots.to] = s[slots.a];
                go!(target, cost)
            }
            I::Branch(condition, fork) => fork!(s.defined(condition).map(|bit| bit != 0), fork),
            I::BranchEqual(pair, fork) => fork!(s.test(Test::Equal, pair), fork),
            I::BranchBelow(pair, fork) => fork!(s.test(Test::Below, pair), fork),
            I::BranchLess(pair, fork) => fork!(s.test(Test::Less, pair), fork),
            I::BranchSameAddress(pair, fork) => fork!(s.test(Test::SameAddress, pair), fork),
            I::BranchLowerAddress(pair, fork) => fork!(s.test(Test::LowerAddress, pair), fork),
            I::Iterate { pair, step, fork } => fork!(Some(s.iterate(pair, step)), fork),
            I::Switch { value, table, cost } => {
                go!(or_decline!(code.tables.switches[table as usize].target(s[value])), cost)
            }
            I::Call(site) => break Exit::Call(site),
            I::Return { first, slots, cost } => break Exit::Return { first, slots, cost },
        }
        pc += 1;
    };
    (*saved_pc, *saved_fuel) = (pc as u32, fuel);
    exit
}
