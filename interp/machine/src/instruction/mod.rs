//! The instructions of the block tier.
//!
//! Each handles the plain case, defined operands and a defined result, and otherwise declines
//! before it has changed anything that its ops' general functions read.

mod access;
mod columns;
mod condition;
mod form;
mod operation;
mod primitive;
pub mod rules;
mod tables;

pub(crate) use self::access::starts_of_rows;
pub use self::access::{Access, AtomicUpdate, Content, Direction, Index, scaled};
pub use self::columns::{ColumnLoop, Columns, each_row};
pub(crate) use self::condition::iterates_again;
pub use self::condition::{Compared, Fork, Pair, Test, comparison};
pub use self::form::{Form, MAX_LANES, WIDE, memref_slot};
pub use self::operation::{Custom, Operation, lane_width};
pub use self::primitive::{Primitive, padded};
pub use self::tables::{
    CallSite, Callee, Expectation, QuickFunction, SignatureId, SwitchTable, TableRange, Tables,
    VariadicArea,
};

/// A position in the running frame, below `ADDRESSABLE`.
pub type Slot = u16;
/// How many slots of a frame an instruction can name.
pub(crate) const ADDRESSABLE: usize = 1 << 15;
/// An instruction's index; while a function is being decoded, a label.
pub type Target = u32;

/// The slots of an instruction that reads `a` and writes `to`.
#[derive(Clone, Copy, Debug)]
pub struct Unary {
    pub to: Slot,
    pub a: Slot,
}

/// For a lane, the size of its subgroup and the operands of a shuffle, the lane whose value it
/// gets, and whether that is the one it asked for. `None` unless the whole warp takes part and the
/// value is a lane's.
pub type LaneRule = fn(u32, u32, [u64; 3]) -> Option<(u32, bool)>;

/// In every variant, `to` is the first slot of the result, and `cost` is the number of ops since
/// the last branch, which count as steps there.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    /// Always declines.
    General,
    /// Does nothing, but ends a chain of handlers.
    Pause,

    /// Waits for the whole block, and does nothing else. It declines outside lockstep.
    Barrier,
    /// Has the first thread of a block run the op's general function, and gives its result to all.
    /// It declines outside lockstep.
    OnceForBlock {
        to: Slot,
    },
    /// Makes one of `Tables::updates`. It declines outside lockstep.
    Update(u32),
    /// The results are the value, and whether its lane was valid. Operands that the rule does not
    /// take repeat the first. It declines outside lockstep.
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
    /// Copies `a` if the condition is true, and otherwise `b`.
    Select {
        to: Slot,
        condition: Slot,
        a: Slot,
        b: Slot,
    },
    /// As `Select`, with a condition for each lane.
    SelectLanes {
        to: Slot,
        conditions: Slot,
        a: Slot,
        b: Slot,
        lanes: u8,
    },
    /// Reads the lane of a vector whose position is in the slot `index`.
    ExtractLane {
        to: Slot,
        vector: Slot,
        index: Slot,
        lanes: u8,
    },
    /// Copies a vector, with `lane` at the position that is in the slot `index`.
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

    /// Applies a primitive to each lane of the operands, which are [`padded`].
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
    /// Gives the outcome of a test as an `i1`.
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
    /// Gives a coordinate of the running thread. It declines unless the thread is on a grid and the
    /// number lies within `bounds`.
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
    /// An access that declares a type for its bytes.
    Typed(Access, crate::memory::TypeTag),
    /// Enters one of `Tables::claims` in the frame's ledger, for an access of `size` bytes.
    Claim {
        pointer: Slot,
        size: u32,
        claim: u32,
    },
    /// `memcpy`, or `memmove` if the ranges may overlap.
    CopyBytes {
        target: Slot,
        source: Slot,
        size: Slot,
        may_overlap: bool,
    },
    /// `memset`.
    FillBytes {
        target: Slot,
        byte: Slot,
        size: Slot,
    },
    /// Allocates one of `Tables::requests` until the function returns. A dormant object has no
    /// lifetime until a `StartLifetime`.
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
    /// Begins the lifetime of the stack object that the slot points to.
    StartLifetime(Slot),
    /// Ends the lifetime of the stack object that the slot points to.
    EndLifetime(Slot),

    /// `last` is a move to make first.
    Jump {
        last: Option<Unary>,
        target: Target,
        cost: u32,
    },
    /// Branches on an `i1`.
    Branch(Slot, Fork),
    /// A `Compare` and the `Branch` on its outcome, as one instruction.
    BranchOn(Test, Pair, Fork),
    /// Adds the step to the counter `a`, and goes on while it is less than `b`. It never declines.
    Iterate {
        pair: Pair,
        step: Slot,
        fork: Fork,
    },
    /// Jumps by one of `Tables::switches`.
    Switch {
        value: Slot,
        table: u32,
        cost: u32,
    },
    /// Goes to the header of one of the function's loops, or runs all of that loop as lanes.
    EnterLoop(u32),
    /// Makes one of `Tables::calls`.
    Call(u32),
    /// Runs one of `Tables::quick_functions`, whose arguments are [`padded`].
    CallQuickly {
        to: Slot,
        arguments: [Slot; 3],
        function: u32,
    },
    /// Returns this many slots, from `first` on.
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

    pub fn fork(&self) -> Option<Fork> {
        match *self {
            Self::Branch(_, fork) | Self::BranchOn(.., fork) | Self::Iterate { fork, .. } => {
                Some(fork)
            }
            _ => None,
        }
    }

    /// Where a jump or a conditional branch goes.
    pub fn targets_mut(&mut self) -> impl Iterator<Item = &mut Target> {
        let targets = match self {
            Self::Jump { target, .. } => [Some(target), None],
            _ => match self.fork_mut() {
                Some(fork) => [Some(&mut fork.then), Some(&mut fork.otherwise)],
                None => [None, None],
            },
        };
        targets.into_iter().flatten()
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
