//! Finding the arithmetic that overflowed, when an access is far outside its buffer. Triton
//! computes offsets in 32 bits unless the author widens them, and they wrap without a fault.

use mliri_ir::{AttrKind, Op, OpId, Value};
use mliri_kit::shape::indices_at;
use mliri_machine::OpContext;
use mliri_machine::stop::{Stop, Violation};

use super::extents;

/// How many ops are looked at, at most.
const BUDGET: u32 = 512;
/// Where no overflow can be proved, one is suspected this many bytes before the buffer.
const FAR_BEFORE: i64 = -(1 << 24);

/// Computes one lane of an address again, as far as it follows from the kernel's arguments.
struct Search<'c, 'p> {
    cx: &'c OpContext<'p>,
    budget: u32,
    overflow: Option<(OpId, String)>,
    /// A product of 32 bits whose factors are not known.
    suspect: Option<OpId>,
}

/// Adds the op that overflowed, if the lane of `pointers` is out of bounds because of one.
pub(super) fn explain(cx: &OpContext<'_>, stop: Stop, pointers: Value<'_>, lane: usize) -> Stop {
    let violation = stop.access_fault().map(|fault| fault.violation);
    let Some(Violation::OutOfBounds { offset, .. }) = violation else {
        return stop;
    };
    let mut search = Search {
        cx,
        budget: BUDGET,
        overflow: None,
        suspect: None,
    };
    search.evaluate(pointers, &indices_at(&extents(pointers.ty()), lane));
    match (search.overflow, search.suspect) {
        (Some((op, sum)), _) => {
            stop.with_note(op, format!("the offset overflows 32 bits here: {sum}"))
        }
        (None, Some(op)) if offset < FAR_BEFORE => stop.with_note(
            op,
            "the offset may have overflowed 32 bits in this multiplication",
        ),
        _ => stop,
    }
}

impl Search<'_, '_> {
    fn evaluate(&mut self, value: Value<'_>, indices: &[i64]) -> Option<i64> {
        self.budget = self.budget.checked_sub(1)?;
        let Some(op) = value.defining_op() else {
            return self.of_block_argument(value, indices);
        };
        let number = |name| op.attr(name)?.as_i64();
        let first = op.operands().next();
        match op.name() {
            "arith.constant" => constant(op),
            "tt.make_range" => Some(number("start")? + indices.first()?),
            "tt.get_program_id" => {
                let block = self.cx.position().ok()?.block;
                Some((*block.get(number("axis")? as usize)?).into())
            }
            "tt.splat" => self.evaluate(first?, &[]),
            "arith.extsi" | "ttg.convert_layout" => self.evaluate(first?, indices),
            "tt.expand_dims" => {
                let (before, after) = indices.split_at_checked(number("axis")? as usize)?;
                self.evaluate(first?, &[before, after.get(1..)?].concat())
            }
            "tt.broadcast" => {
                let source = extents(first?.ty());
                let wrapped = indices
                    .iter()
                    .zip(source)
                    .map(|(index, extent)| index % extent as i64);
                self.evaluate(first?, &wrapped.collect::<Vec<_>>())
            }
            "tt.addptr" | "arith.addi" | "arith.subi" | "arith.muli" | "arith.divsi"
            | "arith.remsi" => self.binary(op, indices),
            _ => None,
        }
    }

    /// Of a pointer that a loop carries, the value that it starts with is searched.
    fn of_block_argument(&mut self, value: Value<'_>, indices: &[i64]) -> Option<i64> {
        if let Some(argument) = self.cx.kernel_argument(value) {
            return argument.number().ok()?.to_i64();
        }
        let mut loops = std::iter::successors(self.cx.op().parent(), |op| op.parent());
        let initial = loops.find_map(|op| {
            let carried = op
                .region(0)
                .entry()
                .filter(|_| op.name() == "scf.for")?
                .arguments()
                .skip(1);
            let mut pairs = carried.rev().zip(op.operands().rev());
            pairs.find_map(|(argument, initial)| (argument == value).then_some(initial))
        })?;
        self.evaluate(initial, indices);
        None
    }

    fn binary(&mut self, op: Op<'_>, indices: &[i64]) -> Option<i64> {
        let [left, right] = [0, 1].map(|index| self.evaluate(op.operand(index), indices));
        let is_narrow = op.result(0).ty().lane().bit_width() == Some(32);
        let (Some(left), Some(right)) = (left, right) else {
            if is_narrow && op.name() == "arith.muli" {
                self.suspect = Some(op.id());
            }
            return None;
        };
        let (sign, exact) = match op.name() {
            "arith.addi" => ('+', left.checked_add(right)?),
            "arith.subi" => ('-', left.checked_sub(right)?),
            "arith.muli" => ('*', left.checked_mul(right)?),
            "arith.divsi" => ('/', left.checked_div(right)?),
            _ => ('%', left.checked_rem(right)?),
        };
        if !is_narrow || i32::try_from(exact).is_ok() {
            return Some(exact);
        }
        self.overflow
            .get_or_insert((op.id(), format!("{left} {sign} {right} is {exact}")));
        Some((exact as i32).into())
    }
}

/// A signed integer, or a tensor whose lanes are all the same one.
fn constant(op: Op<'_>) -> Option<i64> {
    let value = op.attr("value")?;
    match value.kind() {
        AttrKind::Dense(dense) if dense.splat => match dense.bytes.len() {
            4 => Some(i32::from_le_bytes(dense.bytes[..].try_into().ok()?).into()),
            _ => Some(i64::from_le_bytes(dense.bytes[..].try_into().ok()?)),
        },
        _ => value.as_i64(),
    }
}
