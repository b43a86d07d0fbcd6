//! The instructions of the block tier.
//!
//! Each handles the plain case, defined operands and a defined result, and otherwise declines
//! before it has changed anything that its ops' general functions read.

mod columns;
mod form;
mod operation;
mod primitive;
pub mod rules;

use std::sync::Arc;

use mliri_semantics::{Word, int};

pub use self::columns::{Columns, each_row};
pub use self::form::{Form, MAX_LANES, WIDE, memref_slot};
pub use self::operation::{Custom, Operation, lane_width};
pub use self::primitive::{Primitive, padded};
use crate::allocation::Action;
use crate::checks::atomicity::Atomic;
use crate::memory::{Memory, Request};
use crate::stop::require;
use crate::value::provenance;

/// A position in the running frame, below `ADDRESSABLE`.
pub type Slot = u16;
pub(crate) const ADDRESSABLE: usize = 1 << 15;
/// An instruction's index; while a function is being decoded, a label.
pub type Target = u32;

#[derive(Clone, Copy, Debug)]
pub struct Unary {
    pub to: Slot,
    pub a: Slot,
}

/// The conditions to which every integer predicate reduces, by swapping operands or outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Equal,
    Below,
    Less,
    SameAddress,
    LowerAddress,
}

impl Test {
    /// The bits of an operand's `meta` that must be clear.
    pub const fn undef_mask(self) -> u64 {
        if matches!(self, Self::SameAddress | Self::LowerAddress) {
            provenance::NOT_DEFINED
        } else {
            !0
        }
    }

    #[inline(always)]
    pub fn holds(self, width: u32, a: u64, b: u64) -> bool {
        let predicate = match self {
            Self::Equal | Self::SameAddress => int::Predicate::Eq,
            Self::Below | Self::LowerAddress => int::Predicate::Ult,
            Self::Less => int::Predicate::Slt,
        };
        int::compare_word(predicate, width, a, b)
    }
}

/// Whether a counted loop goes on after this value of its counter, which is below the bound. So
/// their distance fits under the mask, whatever their signs are.
#[inline(always)]
pub(crate) fn iterates_again(mask: u64, counter: u64, bound: u64, step: u64) -> bool {
    step < bound.wrapping_sub(counter) & mask
}

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub a: Slot,
    pub b: Slot,
    pub width: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Fork {
    pub then: Target,
    pub otherwise: Target,
    /// The ops since the last branch, which count as steps here.
    pub cost: u32,
}

/// A signed number of elements.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub slot: Slot,
    pub width: u8,
    pub may_be_negative: bool,
    pub scale: u32,
}

impl Index {
    pub fn least(self) -> i64 {
        if self.may_be_negative { i64::MIN } else { 0 }
    }
}

/// The bytes that an [`Index`] with these bits stands for.
#[inline(always)]
pub fn scaled(width: u32, bits: u64, scale: u32, least: i64) -> Option<i64> {
    let count = int::sign_extend(width, bits);
    if count < least {
        std::hint::cold_path();
        return None;
    }
    count.checked_mul(scale.into())
}

/// How many indices of a memref's dimension start `count` adjacent elements.
#[inline(always)]
pub(crate) fn starts_of_rows(extent: u64, stride: u64, count: u32) -> Option<u64> {
    let is_possible = extent as i64 >= i64::from(count) && (count == 1 || stride == 1);
    is_possible.then(|| extent - u64::from(count - 1))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

impl Direction {
    #[inline(always)]
    pub fn action(self) -> Action {
        match self {
            Self::Load => Action::Read,
            Self::Store => Action::Write,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Number {
        width: u8,
    },
    /// Of 64 bits.
    Pointer,
    /// Numbers of `size` bytes.
    Lanes {
        lanes: u8,
        size: u8,
    },
}

/// A load into, or a store from, `value`, at the index and then `offset` bytes past `base`.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub direction: Direction,
    pub content: Content,
    pub value: Slot,
    pub base: Slot,
    pub index: Option<Index>,
    pub offset: u32,
    /// The alignment less one.
    pub misaligned: u8,
    /// Whether every address on the way from `base` must lie in its allocation.
    pub in_bounds: bool,
}

/// An atomic read-modify-write of a number of 4 or 8 bytes, which needs no more alignment than
/// that.
#[derive(Clone, Copy, Debug)]
pub struct AtomicUpdate {
    /// Absent if nothing uses the old value.
    pub to: Option<Slot>,
    pub pointer: Slot,
    pub operand: Slot,
    pub size: u8,
    /// Of the old value and the operand. With none, the operand is stored.
    pub operation: Option<Primitive>,
    pub atomic: Atomic,
}

impl AtomicUpdate {
    /// Whether no thread can tell in which order any number of the two are made.
    pub fn commutes_with(&self, other: &Self) -> bool {
        use int::BinaryOp::{Add, And, Mul, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        let commutes = |op| {
            matches!(
                op,
                Add | Sub | Mul | And | Or | Xor | SMax | SMin | UMax | UMin
            )
        };
        matches!(self.operation, Some(Primitive::Int { op, .. }) if commutes(op))
            && self.operation == other.operation
            && self.to.or(other.to).is_none()
    }
}

/// For a lane, the size of its subgroup and the operands of a shuffle, the lane whose value it
/// gets, and whether that is the one it asked for. `None` unless the whole warp takes part and the
/// value is a lane's.
pub type LaneRule = fn(u32, u32, [u64; 3]) -> Option<(u32, bool)>;

/// A run of one of the tables.
#[derive(Clone, Copy, Debug)]
pub struct TableRange {
    pub start: u32,
    pub end: u32,
}

impl TableRange {
    #[inline(always)]
    pub fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    /// Always declines.
    General,
    /// Does nothing, but ends a chain of handlers.
    Pause,

    /// Waits for the whole block, and does nothing else. It and the next two run only in lockstep,
    /// and decline elsewhere.
    Barrier,
    /// One of `Tables::updates`.
    Update(u32),
    /// The results are the value, and whether its lane was valid. Operands that the rule does not
    /// take repeat the first.
    Shuffle {
        results: (Slot, Option<Slot>),
        value: Slot,
        operands: [Slot; 3],
        rule: LaneRule,
    },

    /// Copies a slot, whatever it holds.
    Move(Unary),
    /// Copies slots one after another.
    Moves(TableRange),
    /// Declines unless the slot meets one of `Tables::expectations`.
    Expect(Slot, u32),
    Select {
        to: Slot,
        condition: Slot,
        a: Slot,
        b: Slot,
    },
    SelectLanes {
        to: Slot,
        conditions: Slot,
        a: Slot,
        b: Slot,
        lanes: u8,
    },
    ExtractLane {
        to: Slot,
        vector: Slot,
        index: Slot,
        lanes: u8,
    },
    InsertLane {
        to: Slot,
        vector: Slot,
        lane: Slot,
        index: Slot,
        lanes: u8,
    },
    /// Reads the bits of this many lanes of one width as lanes of another.
    Repack {
        slots: Unary,
        lanes: u8,
        widths: [u8; 2],
    },

    /// Operands that the operation does not take repeat the first.
    Compute {
        to: Slot,
        operands: [Slot; 3],
        operation: Primitive,
        lanes: u8,
        role: Role,
    },
    /// As `Compute`, for one of `Tables::customs`.
    ComputeCustom {
        to: Slot,
        operands: [Slot; 3],
        custom: u32,
        lanes: u8,
    },
    /// As `Compute` of one lane, where an operand or the result is [`Form::Wide`].
    ComputeWide {
        to: Slot,
        operands: [Slot; 2],
        operation: Primitive,
    },
    Compare {
        to: Slot,
        test: Test,
        pair: Pair,
        negated: bool,
    },

    PointerToInt {
        slots: Unary,
        width: u8,
    },
    IntToPointer(Unary),
    /// Of the running thread, if it is on a grid and the number lies within `bounds`.
    Coordinate {
        to: Slot,
        coordinate: crate::geometry::Coordinate,
        axis: u8,
        bounds: [u32; 2],
    },
    /// Moves a pointer by the index and then by the offset: wrapping, or within its allocation.
    Offset {
        slots: Unary,
        index: Option<Index>,
        offset: i64,
        in_bounds: bool,
    },
    /// The address of a memref's element of `size` bytes, if it starts a row of `count` adjacent
    /// ones.
    Element {
        to: Slot,
        memref: Slot,
        indices: [Slot; 6],
        rank: u8,
        size: u16,
        count: u8,
    },
    Access(Access),
    CopyBytes {
        target: Slot,
        source: Slot,
        size: Slot,
        may_overlap: bool,
    },
    FillBytes {
        target: Slot,
        byte: Slot,
        size: Slot,
    },
    /// One of `Tables::requests`, until the function returns.
    Allocate {
        to: Slot,
        request: u32,
        dormant: bool,
    },
    /// A stack object that lives in a slot, with these bits undef. It uses up its addresses, so
    /// that others get the same on both tiers.
    AllocateInSlot {
        to: Slot,
        undefined: u64,
        size: u32,
        align: u32,
    },
    StartLifetime(Slot),
    EndLifetime(Slot),

    /// `last` is a move to make first.
    Jump {
        last: Option<Unary>,
        target: Target,
        cost: u32,
    },
    Branch(Slot, Fork),
    BranchOn(Test, Pair, Fork),
    /// Adds the step to the counter `a`, and goes on while it is less than `b`. It never declines.
    Iterate {
        pair: Pair,
        step: Slot,
        fork: Fork,
    },
    Switch {
        value: Slot,
        table: u32,
        cost: u32,
    },
    /// One of `Tables::calls`.
    Call(u32),
    Return {
        first: Slot,
        slots: u8,
        cost: u32,
    },
}

/// How much of its op's work an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The op means nothing else, also for poison and undef.
    WholeOp,
    /// It is one step of the op, which may treat poison and undef in another way.
    Step,
}

impl Instruction {
    /// A comparison of scalars is a `Compare`, which a branch can absorb.
    pub(crate) fn computing(
        operation: Primitive,
        to: Slot,
        operands: [Slot; 3],
        lanes: u8,
        role: Role,
    ) -> Self {
        match operation {
            Primitive::IntCompare { predicate, width } if lanes == 1 => {
                let [a, b, _] = operands;
                let width = width as u8;
                comparison(to, predicate, Pair { a, b, width }, Compared::Numbers)
            }
            _ => Self::Compute {
                to,
                operands,
                operation,
                lanes,
                role,
            },
        }
    }

    pub fn fork_mut(&mut self) -> Option<&mut Fork> {
        match self {
            Self::Branch(_, fork) | Self::BranchOn(.., fork) | Self::Iterate { fork, .. } => {
                Some(fork)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compared {
    Numbers,
    Pointers,
}

/// A signed comparison of pointers declines: their provenance reads as undef bits.
pub fn comparison(
    to: Slot,
    predicate: int::Predicate,
    pair: Pair,
    compared: Compared,
) -> Instruction {
    use int::Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let of_pointers = compared == Compared::Pointers;
    let test = match predicate {
        Eq | Ne if of_pointers => Test::SameAddress,
        Eq | Ne => Test::Equal,
        Slt | Sle | Sgt | Sge => Test::Less,
        Ult | Ule | Ugt | Uge if of_pointers => Test::LowerAddress,
        Ult | Ule | Ugt | Uge => Test::Below,
    };
    let swapped = matches!(predicate, Sgt | Sle | Ugt | Ule);
    let pair = if swapped {
        Pair {
            a: pair.b,
            b: pair.a,
            ..pair
        }
    } else {
        pair
    };
    Instruction::Compare {
        to,
        test,
        pair,
        negated: matches!(predicate, Ne | Sle | Sge | Ule | Uge),
    }
}

/// What is promised of a number or pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// The bits of `meta` that must be clear.
    pub undef_mask: u64,
    /// The bits lie in `low..=low + span`, wrapping.
    pub low: u64,
    pub span: u64,
    /// The alignment less one.
    pub misaligned: u64,
    /// How many bytes a pointer that is not null must reach.
    pub dereferenceable: u64,
}

impl Expectation {
    pub const NUMBER: Self = Self {
        undef_mask: !0,
        low: 0,
        span: !0,
        misaligned: 0,
        dereferenceable: 0,
    };
    pub const POINTER: Self = Self {
        undef_mask: provenance::NOT_DEFINED,
        ..Self::NUMBER
    };

    pub(crate) fn is_only_of_definedness(&self) -> bool {
        *self
            == Self {
                undef_mask: self.undef_mask,
                ..Self::NUMBER
            }
    }

    #[inline(always)]
    pub fn is_met(&self, word: Word, memory: &Memory) -> bool {
        (word.meta & self.undef_mask | word.bits & self.misaligned) == 0
            && word.bits.wrapping_sub(self.low) <= self.span
            && (self.dereferenceable == 0
                || word.bits == 0
                || memory.reaches(word, self.dereferenceable))
    }
}

/// Equal for a call and a function that agree in types and convention: see `Program::signature_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignatureId(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Symbol(u32),
    Pointer(Slot),
}

pub struct CallSite {
    pub callee: Callee,
    pub signature: SignatureId,
    pub arguments: Box<[Slot]>,
    pub result: Slot,
}

pub struct SwitchTable {
    /// The bits of `meta` that must be clear.
    pub undef_mask: u64,
    pub low: u64,
    pub shift: u32,
    /// The targets of `low`, `low + (1 << shift)` and so on.
    pub dense: Vec<Option<Target>>,
    /// Sorted.
    pub sparse: Vec<(u64, Target)>,
    /// `None` declines.
    pub default: Option<Target>,
}

impl SwitchTable {
    #[inline(always)]
    pub fn target(&self, word: Word) -> Option<Target> {
        require(word.meta & self.undef_mask == 0)?;
        let distance = word.bits.wrapping_sub(self.low).rotate_right(self.shift);
        if let Some(&target) = self.dense.get(distance as usize) {
            return target;
        }
        match self
            .sparse
            .binary_search_by_key(&word.bits, |&(case, _)| case)
        {
            Ok(position) => self.sparse.get(position).map(|&(_, target)| target),
            Err(_) => self.default,
        }
    }
}

/// What does not fit in an instruction.
#[derive(Default)]
pub struct Tables {
    pub moves: Vec<Unary>,
    pub expectations: Vec<Expectation>,
    pub requests: Vec<Request>,
    pub switches: Vec<SwitchTable>,
    pub calls: Vec<CallSite>,
    pub updates: Vec<AtomicUpdate>,
    pub customs: Vec<Arc<Custom>>,
}
