//! Poison, and the reasons for it.

use crate::described::described_enum;

/// A poison value, which remembers where and why it was made.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Poison {
    pub cause: Cause,
    /// The op that made it.
    pub op: u32,
}

described_enum! {
    /// The rule that made a value poison.
    Cause:
    Unknown => "poison of unknown origin",
    Constant => "a poison constant",
    Argument => "poison given as an argument",
    Supplied => "poison that a supplied op or function gave",
    Nsw => "signed overflow under `nsw`",
    Nuw => "unsigned overflow under `nuw`",
    ExactDivision => "a division with a remainder under `exact`",
    ExactShift => "a set bit shifted out under `exact`",
    Disjoint => "a bit set in both operands under `disjoint`",
    Nneg => "a negative operand under `nneg`",
    SameSign => "operands of different signs under `samesign`",
    ShiftTooFar => "a shift by the bit width or more",
    AbsOfMinimum => "the absolute value of the least integer under `is_int_min_poison`",
    CountOfZero => "a count of the zeros of 0 under `is_zero_poison`",
    Nnan => "a NaN under `nnan`",
    Ninf => "an infinity under `ninf`",
    FloatToInt => "a float that does not fit the integer type",
    NoNanInFormat => "a NaN in a float type that has none",
    AffineOverflow => "signed overflow in an affine expression",
    IndexOutsideBasis => "an index outside its basis under `disjoint`",
    GepInbounds => "an address outside its object under `inbounds`",
    GepNusw => "signed overflow of an address under `nusw`",
    GepNuw => "unsigned overflow of an address under `nuw`",
    Nonnull => "a null pointer under `nonnull`",
    Align => "a misaligned pointer under `align`",
    MisalignedMemRef => "a memref that lacks the alignment assumed of it",
    Range => "a value outside its `range`",
    NoFpClass => "a float of a class that `nofpclass` excludes",
    DeadStackObject => "a load from a stack object outside its lifetime",
    Tbaa => "a load of memory that was last written as a type which `tbaa` keeps apart from it",
    WriteOnly => "a read of memory that the call may only write",
    Initializes => "a read of memory under `initializes` before it is written",
    DeadAfterCall => "memory under `dead_on_return` or `dead_on_unwind`, after its call",
    BeyondOuterBound => "an index outside the basis that it is delinearized into",
    RacingLoad => "a load that races with a store",
    BrokenHint => "a value that is not what a hint to the compiler says",
    LaneOutOfRange => "a lane index past the end of the vector",
    DisabledLane => "a lane that the mask or the vector length disables",
    CountTooLarge => "a number of lanes that does not fit the result type",
    ShaderAccess =>
        "an access that is misaligned or out of range, to which Direct3D gives no result",
    ShuffleMask => "a poison element of a shuffle mask",
    AbsentLane => "a value from a lane of the subgroup that takes no part",
    WrongAddressSpace => "a cast to an address space that the memory is not in",
}
