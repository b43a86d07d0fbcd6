//! Intrinsics that combine the lanes of a vector.

use mliri_kit::combining::Combiner;
use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::lane_width;
use mliri_machine::lanes::{Traced, TracedValues, Tracer};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, decline_unless};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath, Format};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Choice, Env, Number};

use super::mask::MaskArguments;
use super::{Call, call_only, give_filled, give_lanes, read_numbers, with_op};

const COMBINERS: [(&str, Combiner); 17] = [
    ("add", Combiner::Int(Int::Add)),
    ("mul", Combiner::Int(Int::Mul)),
    ("and", Combiner::Int(Int::And)),
    ("or", Combiner::Int(Int::Or)),
    ("xor", Combiner::Int(Int::Xor)),
    ("smax", Combiner::Int(Int::SMax)),
    ("smin", Combiner::Int(Int::SMin)),
    ("umax", Combiner::Int(Int::UMax)),
    ("umin", Combiner::Int(Int::UMin)),
    ("fadd", Combiner::Float(Float::Add)),
    ("fmul", Combiner::Float(Float::Mul)),
    ("fmax", Combiner::Float(Float::MaxNum)),
    ("fmin", Combiner::Float(Float::MinNum)),
    ("fmaximum", Combiner::Float(Float::Maximum)),
    ("fminimum", Combiner::Float(Float::Minimum)),
    ("fmaximumnum", Combiner::Float(Float::MaximumNum)),
    ("fminimumnum", Combiner::Float(Float::MinimumNum)),
];

pub(super) fn register(ops: &mut Ops) {
    for (name, combiner) in COMBINERS {
        let (signature, predicated_signature) = match combiner {
            Combiner::Float(_) if combiner.rounds() => ("e F -> e", "e F M l -> e"),
            Combiner::Float(_) => ("F -> e", "e F M l -> e"),
            _ => ("I -> e", "e I M l -> e"),
        };
        with_op(format!("llvm.vector.reduce.{name}"), signature)
            .define(
                ops,
                move |call| Reduction::of_all_lanes(call, combiner),
                Reduction::run,
            )
            .traces(
                move |op| Reduction::of_all_lanes(&mut Call::new(op)?, combiner),
                Reduction::trace,
            );
        if name.ends_with("num") {
            continue;
        }
        with_op(format!("llvm.vp.reduce.{name}"), predicated_signature).define(
            ops,
            move |call| Reduction::of_enabled_lanes(call, combiner),
            Reduction::run,
        );
    }
    let add = Combiner::Int(Int::Add);
    let fadd = Combiner::Float(Float::Add);
    for (name, signature, combiner) in [
        ("llvm.vector.partial.reduce.add", "K W -> K", add),
        (
            "llvm.experimental.vector.partial.reduce.add",
            "K W -> K",
            add,
        ),
        ("llvm.vector.partial.reduce.fadd", "F W -> F", fadd),
    ] {
        call_only(name, signature).define(
            ops,
            move |call| PartialReduction::prepare(call, combiner),
            PartialReduction::run,
        );
    }
}

/// How an intrinsic makes one number, of its result's lane type, out of several.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    combiner: Combiner,
    /// Integers have none.
    pub format: Option<Format>,
    flags: FastMath,
}

impl Fold {
    pub fn new(call: &Call<'_>, combiner: Combiner) -> Result<Self> {
        Ok(Self {
            combiner,
            format: call.result_type()?.lane().float_format(),
            flags: fastmath(call.op()),
        })
    }

    pub fn in_any_order(self) -> Self {
        Self {
            flags: self.flags | FastMath::REASSOC,
            ..self
        }
    }

    /// Combines the terms from left to right, or under `reassoc` in any order.
    pub fn apply(self, terms: Vec<Number>, env: &mut Env) -> Result<Number> {
        let empty = || Stop::invalid("the vector has no lanes");
        if let (Combiner::Float(op), Some(format)) = (self.combiner, self.format) {
            return float::reduce(op, format, self.flags, &terms, env).ok_or_else(empty);
        }
        let mut terms = terms.into_iter();
        let first = terms.next().ok_or_else(empty)?;
        terms.try_fold(first, |result, term| {
            self.combiner.apply(None, &result, &term, env)
        })
    }
}

/// LangRef, `llvm.vector.reduce.*` and `llvm.vp.reduce.*`: combines the start value, if there is
/// one, and then each enabled lane.
struct Reduction {
    start: Option<Operand>,
    vector: Operand,
    mask: Option<MaskArguments>,
    fold: Fold,
}

impl Reduction {
    /// Only the reductions whose order matters, `fadd` and `fmul`, have a start value.
    fn of_all_lanes(call: &mut Call<'_>, combiner: Combiner) -> Result<Self> {
        Ok(Self {
            start: combiner.rounds().then(|| call.argument()).transpose()?,
            vector: call.argument()?,
            mask: None,
            fold: Fold::new(call, combiner)?,
        })
    }

    fn of_enabled_lanes(call: &mut Call<'_>, combiner: Combiner) -> Result<Self> {
        Ok(Self {
            start: Some(call.argument()?),
            vector: call.argument()?,
            mask: Some(MaskArguments::predicated(call)?),
            fold: Fold::new(call, combiner)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut terms = read_numbers(cx, self.vector)?;
        if let Some(mask) = self.mask {
            terms = match mask.read(cx)?.enabled_lanes() {
                Ok(lanes) => lanes.into_iter().map(|lane| terms[lane].clone()).collect(),
                Err(fill) => return give_filled(cx, fill),
            };
        }
        if let Some(start) = self.start {
            terms.insert(0, cx.read(start)?.number()?.clone());
        }
        Flow::result(self.fold.apply(terms, &mut cx.env)?)
    }

    /// For a reduction with no mask.
    fn trace(&self, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
        let Fold {
            combiner,
            format,
            flags,
        } = self.fold;
        if !flags.is_empty() {
            decline_unless(flags == FastMath::REASSOC)?;
            t.require_plain_choices()?;
        }
        let width = lane_width(t.op().result_type()?)?;
        let primitive = combiner.primitive(width, format).ok_or(Declined)?;
        let start = self.start.map(|start| t.scalar(start)).transpose()?;
        let vector = t.tile(self.vector)?;
        let mut terms = start.into_iter().chain(vector.lanes.iter().copied());
        let first = terms.next().ok_or(Declined)?;
        Traced::result(terms.try_fold(first, |total, term| t.compute(primitive, &[total, term]))?)
    }
}

/// LangRef, `llvm.vector.partial.reduce.*`: adds a long vector to a short one, and leaves open
/// which lane gets each term. The plain choice cuts the long vector into parts and adds those.
struct PartialReduction {
    accumulator: Operand,
    terms: Operand,
    fold: Fold,
}

impl PartialReduction {
    fn prepare(call: &mut Call<'_>, combiner: Combiner) -> Result<Self> {
        let [accumulator, terms] = call.arguments()?;
        Ok(Self {
            accumulator,
            terms,
            fold: Fold::new(call, combiner)?.in_any_order(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let sums = read_numbers(cx, self.accumulator)?;
        let terms = read_numbers(cx, self.terms)?;
        let lanes = sums.len();
        let is_vector = cx.type_of(self.accumulator).element().is_some();
        if !is_vector || !terms.len().is_multiple_of(lanes) {
            return Err(Stop::invalid(
                "the second vector must be a whole number of times as long as the first",
            ));
        }
        let mut groups: Vec<_> = sums.into_iter().map(|sum| vec![sum]).collect();
        for (position, term) in terms.into_iter().enumerate() {
            let shift = cx.env.chooser.choose(Choice::Unspecified, lanes as u64);
            groups[(position + shift as usize) % lanes].push(term);
        }
        give_lanes(cx, |cx, lane| {
            let group = std::mem::take(&mut groups[lane]);
            Ok(self.fold.apply(group, &mut cx.env)?.into())
        })
    }
}
