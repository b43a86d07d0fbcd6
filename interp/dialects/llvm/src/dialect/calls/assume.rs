//! `llvm.assume`, with its operand bundles.

use mliri_ir::Op;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Expectation;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::values::require_dereferenceable;
use crate::dialect::attributes::{array_attr, integers_attr};
use crate::dialect::intrinsics::call_only;

const SUBJECT: &str = "the subject of the assumption";

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.intr.assume", Assume::prepare, Assume::run)
        .decode(decode);
    call_only("llvm.assume", "b ->").same_as(ops, "llvm.intr.assume");
}

/// The tags of LangRef's "Assume Operand Bundles" that can be checked.
#[derive(Clone, Copy)]
enum Claim {
    NoUndef,
    NonNull,
    Align,
    Dereferenceable,
    DereferenceableOrNull,
    SeparateStorage,
}

impl Claim {
    fn from_tag(tag: &str) -> Option<Self> {
        Some(match tag {
            "noundef" => Self::NoUndef,
            "nonnull" => Self::NonNull,
            "align" => Self::Align,
            "dereferenceable" => Self::Dereferenceable,
            "dereferenceable_or_null" => Self::DereferenceableOrNull,
            "separate_storage" => Self::SeparateStorage,
            _ => return None,
        })
    }

    /// A bundle whose operands do not suit its tag claims nothing.
    fn check(self, cx: &mut OpContext<'_>, operands: &[Value]) -> Result<()> {
        match (self, operands) {
            (Self::NoUndef, [value, ..]) => value.require_defined(SUBJECT),
            (Self::NonNull, [Value::Pointer(pointer), ..]) => check_nonnull(*pointer),
            (Self::Align, [Value::Pointer(pointer), align, offset @ ..]) => {
                check_alignment(*pointer, align, offset.first())
            }
            (Self::DereferenceableOrNull, [Value::Pointer(pointer), ..]) if pointer.is_null() => {
                Ok(())
            }
            (Self::Dereferenceable | Self::DereferenceableOrNull, [Value::Pointer(at), size]) => {
                let size = size.to_u64("the assumed size")?;
                require_dereferenceable(cx, *at, size, Ub::Assume, || SUBJECT.into())
            }
            (Self::SeparateStorage, [Value::Pointer(one), Value::Pointer(other)]) => {
                check_separate(cx, *one, *other)
            }
            _ => Ok(()),
        }
    }
}

fn check_nonnull(pointer: Pointer) -> Result<()> {
    if pointer.defined(SUBJECT)?.is_null() {
        let message = "a pointer that is assumed `nonnull` is null";
        return Err(Stop::ub(Ub::Assume, message));
    }
    Ok(())
}

/// The address less the offset is aligned. Only null has an alignment that is no power of two.
fn check_alignment(pointer: Pointer, align: &Value, offset: Option<&Value>) -> Result<()> {
    let offset = offset.map_or(Ok(0), |offset| offset.to_i64("the assumed offset"))?;
    let address = pointer
        .defined(SUBJECT)?
        .address()
        .wrapping_sub(offset as u64);
    let align = align.to_u64("the assumed alignment")?;
    if address == 0 || (align.is_power_of_two() && address.is_multiple_of(align)) {
        return Ok(());
    }
    let message = format!("the address {address:#x} does not have the assumed alignment {align}");
    Err(Stop::ub(Ub::Assume, message))
}

fn check_separate(cx: &mut OpContext<'_>, one: Pointer, other: Pointer) -> Result<()> {
    let one = cx.memory.resolve(one).allocation();
    let other = cx.memory.resolve(other).allocation();
    if one.is_some() && one == other {
        let message = "pointers that are assumed `separate_storage` share an allocation";
        return Err(Stop::ub(Ub::Assume, message));
    }
    Ok(())
}

/// LangRef, `llvm.assume`: it is undefined for the condition, or the claim of a bundle, to be
/// false.
struct Assume {
    condition: Operand,
    bundles: Vec<(Claim, Operands)>,
}

impl Assume {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let (arguments, mut bundled) = op.all_operands().split_at(1);
        let [condition] = arguments.first()?;
        let tags = array_attr(*op, "op_bundle_tags");
        let mut bundles = Vec::new();
        for (tag, &size) in tags.iter().zip(integers_attr(*op, "op_bundle_sizes")) {
            let (operands, rest) = bundled.split_at(size as usize);
            bundled = rest;
            if let Some(claim) = tag.as_str().and_then(Claim::from_tag) {
                bundles.push((claim, operands));
            }
        }
        Ok(Self { condition, bundles })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if !cx.read(self.condition)?.to_bool("the assumed condition")? {
            return Err(Stop::ub(Ub::Assume, "the assumed condition is false"));
        }
        for &(claim, operands) in &self.bundles {
            let operands = cx.read_each(operands)?;
            claim.check(cx, &operands)?;
        }
        Flow::done()
    }
}

fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    const IS_TRUE: Expectation = Expectation {
        low: 1,
        span: 0,
        ..Expectation::NUMBER
    };
    let op = OpView::new(op, decoder.program);
    let plan = Assume::prepare(op)?;
    if !plan.bundles.is_empty() {
        return Err(Declined);
    }
    let condition = decoder.slot(op.value_of(plan.condition))?;
    decoder.expect(condition, IS_TRUE);
    Ok(())
}
