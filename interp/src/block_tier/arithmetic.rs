//! Operations on numbers. A common one has handlers of its own, in which the one rule of `semantics` compiles to a few
//! host instructions.

use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, BinaryOp as Int, Cast, Flags};
use mliri_semantics::{Number, Signedness, Word};

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, Slots, attempt, decline};
use crate::code::{Instruction, MAX_LANES, Operation, Slot, specialise};

/// An operation that is known when its handlers are compiled, but for the parameters in `Linked::narrow`.
trait Rule {
    fn apply(a: u64, b: u64, parameters: [u32; 2]) -> Option<u64>;
}

/// `$handlers::<R>()`, for the rule whose body is given.
macro_rules! with_rule {
    ($handlers:ident, |$a:pat_param, $b:pat_param, $parameters:pat_param| $body:expr) => {{
        struct Own;
        impl Rule for Own {
            #[inline(always)]
            fn apply($a: u64, $b: u64, $parameters: [u32; 2]) -> Option<u64> {
                $body
            }
        }
        $handlers::<Own>()
    }};
}

/// Returns the handlers of the first row that is the integer operation.
macro_rules! integer_rows {
    ($handlers:ident, $operation:expr; $($op:ident $widths:tt $flags:tt),*) => {
        $(integer_rows!(@widths $handlers, $operation, $op, $widths, $flags);)*
    };
    (@widths $handlers:ident, $operation:expr, $op:ident, [$($width:literal)*], $flags:tt) => {
        $(integer_rows!(@flags $handlers, $operation, $op, $width, $flags);)*
    };
    (@flags $handlers:ident, $operation:expr, $op:ident, $width:literal, [$($flags:ident)*]) => {
        $(if $operation == (Operation::Int { op: Int::$op, width: $width, flags: $flags }) {
            return Some(with_rule!($handlers, |a, b, _| int::binary_word(Int::$op, $width, $flags, a, b)));
        })*
    };
}

macro_rules! float_rows {
    ($handlers:ident, $operation:expr; $($op:ident $format:ident),*) => {
        $(if $operation == (Operation::Float { op: float::BinaryOp::$op, format: Format::$format, flags: FastMath::NONE }) {
            return Some(with_rule!($handlers, |a, b, _| float::binary_word(float::BinaryOp::$op, Format::$format, a, b)));
        })*
    };
}

const PLAIN: Flags = Flags::NONE;
const NSW: Flags = Flags::NSW;
const NUW: Flags = Flags::NUW;
const BOTH: Flags = NSW.union(NUW);
const EXACT: Flags = Flags::EXACT;
const DISJOINT: Flags = Flags::DISJOINT;

/// With the second operand in a slot, and with it in `Linked::wide`.
fn scalar<R: Rule>() -> [Handler; 2] {
    [binary::<R, false>, binary::<R, true>]
}

/// For 4 lanes, and for 8.
fn vector<R: Rule>() -> [Handler; 2] {
    [lanewise::<R, 4>, lanewise::<R, 8>]
}

fn of_one_operand<R: Rule>() -> Handler {
    binary::<R, true>
}

/// A bitwise operation is the same at every width.
fn widened(operation: Operation) -> Operation {
    match operation {
        Operation::Int { op: op @ (Int::And | Int::Or | Int::Xor), flags, .. } => {
            Operation::Int { op, width: 64, flags }
        }
        // The two differ only where both decline.
        Operation::Int { op: Int::SRemWrap, width, flags } => Operation::Int { op: Int::SRem, width, flags },
        other => other,
    }
}

fn scalar_handlers(operation: Operation) -> Option<[Handler; 2]> {
    integer_rows!(scalar, operation;
        Add [32 64] [PLAIN NSW NUW BOTH], Sub [32 64] [PLAIN NSW NUW BOTH], Mul [32 64] [PLAIN NSW NUW BOTH],
        Shl [32 64] [PLAIN NSW NUW BOTH], LShr [32 64] [PLAIN EXACT], AShr [32 64] [PLAIN EXACT],
        UDiv [32 64] [PLAIN], SDiv [32 64] [PLAIN], URem [32 64] [PLAIN], SRem [32 64] [PLAIN],
        SMin [32 64] [PLAIN], SMax [32 64] [PLAIN], UMin [32 64] [PLAIN], UMax [32 64] [PLAIN],
        Add [8 16] [PLAIN], Sub [8 16] [PLAIN], LShr [8 16] [PLAIN], UMax [8 16] [PLAIN], UMin [8 16] [PLAIN],
        And [64] [PLAIN], Or [64] [PLAIN DISJOINT], Xor [64] [PLAIN]
    );
    float_rows!(scalar, operation; Add F32, Sub F32, Mul F32, Div F32, Add F64, Sub F64, Mul F64, Div F64);
    None
}

fn vector_handlers(operation: Operation) -> Option<[Handler; 2]> {
    integer_rows!(vector, operation;
        Add [32] [PLAIN NSW], Sub [32] [PLAIN], Shl [32] [PLAIN], LShr [32] [PLAIN],
        Mul [32] [PLAIN NSW], And [64] [PLAIN], Or [64] [PLAIN], Xor [64] [PLAIN]
    );
    float_rows!(vector, operation; Add F32, Sub F32, Mul F32, Add F64, Sub F64, Mul F64);
    None
}

/// For an integer operation with no flags, at the width in the first parameter and on as many lanes as the second says.
fn handler_at_any_width(operation: Operation) -> Option<(Handler, u8)> {
    fn any<R: Rule>() -> Handler {
        any_lanes::<R>
    }
    macro_rules! rows {
        ($($op:ident)*; $($predicate:ident)*) => {
            match operation {
                $(Operation::Int { op: Int::$op, width, flags: PLAIN } => {
                    Some((with_rule!(any, |a, b, [width, _]| int::binary_word(Int::$op, width % 128, PLAIN, a, b)), width))
                })*
                $(Operation::IntCompare { predicate: int::Predicate::$predicate, width } => {
                    let run = with_rule!(any, |a, b, [width, _]| Some(int::compare_word(int::Predicate::$predicate, width, a, b).into()));
                    Some((run, width))
                })*
                _ => None,
            }
        };
    }
    rows!(Add Sub Mul Shl LShr AShr And Or Xor SMin SMax UMin UMax; Eq Ne Slt Sgt Ult Ugt)
}

/// The handler of a conversion, and its parameters.
fn conversion(operation: Operation) -> Option<(Handler, [u32; 2])> {
    use Format::{F32, F64};
    use Signedness::Signed;
    macro_rules! cast {
        ($cast:ident, $flags:expr) => {
            with_rule!(of_one_operand, |a, _, [from, to]| int::cast_word(Cast::$cast, from % 128, to % 128, $flags, a))
        };
        ($cast:ident, $flags:expr, $from:expr, $to:expr) => {
            with_rule!(of_one_operand, |a, _, _| int::cast_word(Cast::$cast, $from, $to, $flags, a))
        };
    }
    let handler = match operation {
        Operation::IntCast { cast, from, to, flags } => {
            let handler = match (cast, flags, from, to) {
                (Cast::ZExt, PLAIN, ..) => cast!(ZExt, PLAIN, 64, 64),
                (Cast::ZExt, Flags::NNEG, 32, _) => cast!(ZExt, Flags::NNEG, 32, 64),
                (Cast::ZExt, Flags::NNEG, ..) => cast!(ZExt, Flags::NNEG),
                (Cast::SExt, _, 32, 64) => cast!(SExt, PLAIN, 32, 64),
                (Cast::SExt, ..) => cast!(SExt, PLAIN),
                (Cast::Trunc, PLAIN, _, 32) => cast!(Trunc, PLAIN, 64, 32),
                (Cast::Trunc, PLAIN, _, 8) => cast!(Trunc, PLAIN, 64, 8),
                (Cast::Trunc, PLAIN, ..) => cast!(Trunc, PLAIN),
                (Cast::Trunc, NSW, ..) => cast!(Trunc, NSW),
                (Cast::Trunc, NUW, ..) => cast!(Trunc, NUW),
                (Cast::Trunc, BOTH, ..) => cast!(Trunc, BOTH),
                _ => return None,
            };
            return Some((handler, [from.into(), to.into()]));
        }
        Operation::FromInt { format: F32, signedness: Signed, width: 32, flags: PLAIN } => {
            with_rule!(of_one_operand, |a, _, _| float::from_int_word(F32, Signed, 32, a))
        }
        Operation::FromInt { format: F64, signedness: Signed, width: 32, flags: PLAIN } => {
            with_rule!(of_one_operand, |a, _, _| float::from_int_word(F64, Signed, 32, a))
        }
        Operation::Convert { from: F32, to: F64 } => {
            with_rule!(of_one_operand, |a, _, _| float::convert_word(F32, F64, a))
        }
        Operation::Convert { from: F64, to: F32 } => {
            with_rule!(of_one_operand, |a, _, _| float::convert_word(F64, F32, a))
        }
        _ => return None,
    };
    Some((handler, [0; 2]))
}

fn commutes(operation: Operation) -> bool {
    matches!(
        operation,
        Operation::Int { op: Int::Add | Int::Mul | Int::And | Int::Or | Int::Xor, .. }
            | Operation::Float { op: float::BinaryOp::Add | float::BinaryOp::Mul, .. }
    )
}

pub(super) fn link(l: &mut Linker<'_>, to: Slot, operands: [Slot; 3], operation: Operation, lanes: u8) -> Linked {
    let ([a, b, c], operation) = (operands, widened(operation));
    if lanes != 1 {
        let special = vector_handlers(operation).filter(|_| matches!(lanes, 4 | 8));
        let special = special.map(|handlers| (handlers[usize::from(lanes == 8)], 0));
        let (run, width) = special.or(handler_at_any_width(operation)).unwrap_or((compute_lanes, 0));
        return Linked::new(run, [to, a, b, c].map(|slot| l.lanes(slot, lanes))).with(0, [width.into(), lanes.into()]);
    }
    if let Some([from_slot, from_immediate]) = scalar_handlers(operation) {
        let (a, b) = if commutes(operation) && l.immediate(a).is_some() { (b, a) } else { (a, b) };
        return match l.immediate(b) {
            Some(bits) => Linked::new(from_immediate, [l.at(to), l.at(a)]).with(bits, [0; 2]),
            None => Linked::new(from_slot, [l.at(to), l.at(a), l.at(b)]),
        };
    }
    if let Some((run, parameters)) = conversion(operation) {
        return Linked::new(run, [l.at(to), l.at(a)]).with(0, parameters);
    }
    let run: Handler = match operation {
        Operation::MultiplyAdd { format: Format::F32, flags: FastMath::NONE } => multiply_add::<false>,
        Operation::MultiplyAdd { format: Format::F64, flags: FastMath::NONE } => multiply_add::<true>,
        Operation::FloatCompare { format: Format::F32, flags: FastMath::NONE, .. } => compare_floats::<false>,
        Operation::FloatCompare { format: Format::F64, flags: FastMath::NONE, .. } => compare_floats::<true>,
        _ => compute,
    };
    Linked::new(run, [to, a, b, c].map(|slot| l.at(slot)))
}

fn binary<'a, 'p, R: Rule, const IMMEDIATE: bool>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), flawed::<IMMEDIATE>, |own, _| {
        let (a, b) = (s.get(own.at[1]), if IMMEDIATE { Word::defined(own.wide) } else { s.get(own.at[2]) });
        (a.meta | b.meta == 0).then_some(())?;
        s.give(own.at[0], R::apply(a.bits, b.bits, own.narrow))
    })
}

/// Optimisers compute poison on purpose, for a `select` to drop, so an integer op does not decline for that.
#[inline(never)]
fn flawed<'a, 'p, const IMMEDIATE: bool>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, s: Slots<'_>, c: &mut Context<'_, 'p>, is_immediate: bool) -> Option<()> {
        let Instruction::Compute { operation, is_whole_op: true, .. } = *c.instruction(rest)? else { return None };
        let (own, number) = (rest.first()?, |width: u8, word| Number::from_word(width.into(), word));
        let (a, b) = (s.get(own.at[1]), if is_immediate { Word::defined(own.wide) } else { s.get(own.at[2]) });
        c.env.op = c.thread.frame.code.site_at(c.pc(rest) as u32).op.0;
        let result = match operation {
            Operation::Int { op, width, flags } => {
                int::binary(op, flags, &number(width, a), &number(width, b), c.env).ok()?
            }
            Operation::IntCast { cast, from, to, flags } => int::cast(cast, to.into(), flags, &number(from, a), c.env),
            _ => return None,
        };
        result.word().map(|word| s.set(own.at[0], word))
    }
    attempt((rest, s, c), decline, |_, c| work(rest, s, c, IMMEDIATE))
}

/// The result may have an operand's slots, so it is written only when every lane is known.
#[inline(always)]
fn each_lane<R: Rule, const MOST: usize>(own: &Linked, s: Slots<'_>, lanes: u8) -> Option<()> {
    let (mut results, mut flaws) = ([0; MOST], 0);
    for lane in 0..lanes {
        let (a, b) = (s.get((own.at[1], lane)), s.get((own.at[2], lane)));
        flaws |= a.meta | b.meta;
        results[usize::from(lane) % MOST] = R::apply(a.bits, b.bits, own.narrow)?;
    }
    (flaws == 0).then_some(())?;
    for lane in 0..lanes {
        s.set((own.at[0], lane), Word::defined(results[usize::from(lane) % MOST]));
    }
    Some(())
}

fn lanewise<'a, 'p, R: Rule, const N: usize>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| each_lane::<R, N>(own, s, N as u8))
}

fn any_lanes<'a, 'p, R: Rule>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| each_lane::<R, MAX_LANES>(own, s, own.narrow[1] as u8))
}

#[inline(always)]
fn defined_operands(own: &Linked, s: Slots<'_>, lane: u8) -> Option<[u64; 3]> {
    let [a, b, c] = [s.get((own.at[1], lane)), s.get((own.at[2], lane)), s.get((own.at[3], lane))];
    (a.meta | b.meta | c.meta == 0).then_some([a.bits, b.bits, c.bits])
}

const fn format(is_double: bool) -> Format {
    if is_double { Format::F64 } else { Format::F32 }
}

fn multiply_add<'a, 'p, const DOUBLE: bool>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        let [a, b, addend] = defined_operands(own, s, 0).filter(|_| c.takes_plain_choices)?;
        let product = float::binary_word(float::BinaryOp::Mul, format(DOUBLE), a, b)?;
        s.give(own.at[0], float::binary_word(float::BinaryOp::Add, format(DOUBLE), product, addend))
    })
}

fn compare_floats<'a, 'p, const DOUBLE: bool>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        let Instruction::Compute { operation: Operation::FloatCompare { predicate, .. }, .. } = *c.instruction(rest)?
        else {
            return None;
        };
        let [a, b, _] = defined_operands(own, s, 0)?;
        s.give(own.at[0], float::compare_word(predicate, format(DOUBLE), a, b).map(u64::from))
    })
}

fn compute<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, own: &Linked, s: Slots<'_>, c: &mut Context<'_, 'p>) -> Option<()> {
        let Instruction::Compute { operation, .. } = *c.instruction(rest)? else { return None };
        s.give(own.at[0], operation.evaluate(defined_operands(own, s, 0)?, c.plain()))
    }
    attempt((rest, s, c), decline, |own, c| work(rest, own, s, c))
}

fn compute_lanes<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, own: &Linked, s: Slots<'_>, c: &mut Context<'_, 'p>) -> Option<()> {
        let Instruction::Compute { operation, lanes, .. } = *c.instruction(rest)? else { return None };
        let mut results = [0; MAX_LANES];
        let results = results.get_mut(..lanes.into())?;
        specialise!(operation, operation => {
            for (lane, result) in (0..).zip(&mut *results) {
                *result = operation.evaluate(defined_operands(own, s, lane)?, c.plain())?;
            }
        });
        (0..).zip(results).for_each(|(lane, bits)| s.set((own.at[0], lane), Word::defined(*bits)));
        Some(())
    }
    attempt((rest, s, c), decline, |own, c| work(rest, own, s, c))
}
