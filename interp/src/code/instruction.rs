//! The instructions of the block tier.
//!
//! Each handles the plain case, defined operands and a defined result, and otherwise declines before it has changed
//! anything that its ops' general functions read. Where an operation is common, its op and width are in the variant, so
//! that the one rule in `semantics` compiles to a few host instructions.

use mliri_semantics::Word;
use mliri_semantics::int::Flags;

use super::operation::Operation;
use crate::memory::Request;
use crate::value::provenance;

/// A position in the running frame.
pub(crate) type Slot = u16;
/// An instruction's index; while a function is being decoded, a label.
pub(crate) type Target = u32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binary {
    pub to: Slot,
    pub a: Slot,
    pub b: Slot,
    pub flags: Flags,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Unary {
    pub to: Slot,
    pub a: Slot,
}

/// The conditions to which every integer predicate reduces, by swapping operands or outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Equal,
    Below,
    Less,
    SameAddress,
    LowerAddress,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pair {
    pub a: Slot,
    pub b: Slot,
    pub width: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fork {
    pub then: Target,
    pub otherwise: Target,
    /// The ops since the last branch, which count as steps here.
    pub cost: u32,
}

/// A signed number of elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Index {
    pub slot: Slot,
    pub width: u8,
    pub may_be_negative: bool,
    pub scale: u32,
}

/// A load into, or a store from, `value`, at `offset` bytes past `base`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub value: Slot,
    pub base: Slot,
    pub offset: u32,
    /// The alignment less one.
    pub misaligned: u8,
    /// Whether every address on the way from `base` must lie in its allocation.
    pub in_bounds: bool,
}

/// A run of one of the tables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub start: u32,
    pub end: u32,
}

impl Run {
    #[inline(always)]
    pub fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Instruction {
    /// Always declines.
    General,

    /// Copies a slot, whatever it holds.
    Move(Unary),
    /// Copies slots one after another.
    Moves(Run),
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

    Add32(Binary),
    Add64(Binary),
    AddNsw32(Binary),
    AddNsw64(Binary),
    AddFlagged32(Binary),
    AddFlagged64(Binary),
    Sub32(Binary),
    Sub64(Binary),
    Mul32(Binary),
    Mul64(Binary),
    UDiv32(Binary),
    UDiv64(Binary),
    SDiv32(Binary),
    SDiv64(Binary),
    URem32(Binary),
    URem64(Binary),
    SRem32(Binary),
    SRem64(Binary),
    Shl32(Binary),
    Shl64(Binary),
    LShr32(Binary),
    LShr64(Binary),
    AShr32(Binary),
    AShr64(Binary),
    And(Binary),
    Or(Binary),
    Xor(Binary),
    AddF32(Binary),
    AddF64(Binary),
    SubF32(Binary),
    SubF64(Binary),
    MulF32(Binary),
    MulF64(Binary),
    DivF32(Binary),
    DivF64(Binary),
    Truncate {
        slots: Unary,
        from: u8,
        to: u8,
        flags: Flags,
    },
    ZeroExtend {
        slots: Unary,
        from: u8,
        flags: Flags,
    },
    SignExtend {
        slots: Unary,
        from: u8,
        to: u8,
    },
    Compare {
        to: Slot,
        test: Test,
        pair: Pair,
        negated: bool,
    },
    /// Any other operation on numbers. Operands that it does not take repeat the first.
    Compute {
        to: Slot,
        operands: [Slot; 3],
        operation: Operation,
    },
    ComputeLanes {
        to: Slot,
        operands: [Slot; 3],
        operation: Operation,
        lanes: u8,
    },

    PointerToInt {
        slots: Unary,
        width: u8,
    },
    IntToPointer(Unary),
    /// Moves a pointer, wrapping.
    Offset {
        slots: Unary,
        offset: i64,
    },
    OffsetIndexed {
        slots: Unary,
        index: Index,
        offset: u32,
    },
    /// Moves a pointer within its allocation.
    OffsetInBounds {
        slots: Unary,
        offset: i64,
    },
    OffsetIndexedInBounds {
        slots: Unary,
        index: Index,
        offset: u32,
    },
    /// The address of a memref's element of `size` bytes.
    Element {
        to: Slot,
        memref: Slot,
        indices: [Slot; 6],
        rank: u8,
        size: u16,
    },

    Load8(Access),
    Load16(Access),
    Load32(Access),
    Load64(Access),
    LoadPointer(Access),
    LoadIndexed8(Access, Index),
    LoadIndexed16(Access, Index),
    LoadIndexed32(Access, Index),
    LoadIndexed64(Access, Index),
    LoadIndexedPointer(Access, Index),
    Store8(Access),
    Store16(Access),
    Store32(Access),
    Store64(Access),
    StorePointer(Access),
    StoreIndexed8(Access, Index),
    StoreIndexed16(Access, Index),
    StoreIndexed32(Access, Index),
    StoreIndexed64(Access, Index),
    StoreIndexedPointer(Access, Index),
    /// A number of any other width.
    LoadBits(Access, u8),
    StoreBits(Access, u8),
    LoadLanes {
        access: Access,
        lanes: u8,
        size: u8,
    },
    StoreLanes {
        access: Access,
        lanes: u8,
        size: u8,
    },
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
    /// A stack object that lives in a slot. It uses up its addresses, so that others get the same on both tiers.
    AllocateInSlot {
        slots: Unary,
        request: u32,
    },
    StartLifetime(Slot),
    EndLifetime(Slot),

    Jump {
        target: Target,
        cost: u32,
    },
    MoveAndJump {
        slots: Unary,
        target: Target,
        cost: u32,
    },
    Branch(Slot, Fork),
    BranchEqual(Pair, Fork),
    BranchBelow(Pair, Fork),
    BranchLess(Pair, Fork),
    BranchSameAddress(Pair, Fork),
    BranchLowerAddress(Pair, Fork),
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

impl Instruction {
    pub fn fork_mut(&mut self) -> Option<&mut Fork> {
        match self {
            Self::Branch(_, fork)
            | Self::BranchEqual(_, fork)
            | Self::BranchBelow(_, fork)
            | Self::BranchLess(_, fork)
            | Self::BranchSameAddress(_, fork)
            | Self::BranchLowerAddress(_, fork)
            | Self::Iterate { fork, .. } => Some(fork),
            _ => None,
        }
    }
}

/// What is promised of a number or pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Expectation {
    /// The bits of `meta` that must be clear.
    pub flaws: u64,
    /// The bits lie in `low..=low + span`, wrapping.
    pub low: u64,
    pub span: u64,
    /// The alignment less one.
    pub misaligned: u64,
    /// How many bytes a pointer that is not null must reach.
    pub dereferenceable: u64,
}

impl Expectation {
    pub const NUMBER: Self = Self { flaws: !0, low: 0, span: !0, misaligned: 0, dereferenceable: 0 };
    pub const POINTER: Self = Self { flaws: provenance::FLAWED, ..Self::NUMBER };

    /// All but `dereferenceable`.
    #[inline(always)]
    pub fn admits(&self, word: Word) -> bool {
        (word.meta & self.flaws | word.bits & self.misaligned) == 0 && word.bits.wrapping_sub(self.low) <= self.span
    }
}

/// Equal for a call and a function that agree in types and convention: see `Program::signature_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SignatureId(pub u32);

/// A function that is called by copying its arguments' slots.
pub(crate) struct Callable {
    pub signature: SignatureId,
    /// By the position among the slots of the parameters.
    pub expectations: Vec<(usize, Expectation)>,
    /// It makes promises that need a watcher, as long as the run watches any.
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Symbol(u32),
    Pointer(Slot),
}

pub(crate) struct CallSite {
    pub callee: Callee,
    pub signature: SignatureId,
    pub arguments: Box<[Slot]>,
    pub result: Slot,
}

pub(crate) struct SwitchTable {
    /// The bits of `meta` that must be clear.
    pub flaws: u64,
    /// The targets of `low`, `low + 1` and so on.
    pub low: u64,
    pub dense: Vec<Target>,
    /// Sorted.
    pub sparse: Vec<(u64, Target)>,
    /// `None` declines.
    pub default: Option<Target>,
}

/// What does not fit in an instruction.
#[derive(Default)]
pub(crate) struct Tables {
    pub moves: Vec<Unary>,
    pub expectations: Vec<Expectation>,
    pub requests: Vec<Request>,
    pub switches: Vec<SwitchTable>,
    pub calls: Vec<CallSite>,
}
