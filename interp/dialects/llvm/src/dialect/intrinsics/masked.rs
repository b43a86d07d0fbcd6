//! Loads and stores of the enabled lanes of a vector. A disabled lane touches no memory.

use mliri_ir::Type;
use mliri_kit::select::select;
use mliri_machine::memory::{Action, layout_of};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Flags};
use mliri_semantics::{Choice, Number};

use super::mask::{Mask, MaskArguments, disabled};
use super::places::{Placement, Places, natural_alignment};
use super::{Call, call_only, give_struct, result_pair, with_op};

pub(super) fn register(ops: &mut Ops) {
    #[rustfmt::skip]
    let loads = [
        (with_op("llvm.masked.load", "p B V? -> V | p # B V -> V"), Form::Masked),
        (with_op("llvm.masked.gather", "P B V? -> V | P # B V -> V"), Form::MaskedListed),
        (with_op("llvm.vp.load", "p B i -> V"), Form::Predicated),
        (call_only("llvm.vp.gather", "P B i -> V"), Form::PredicatedListed),
        (with_op("llvm.experimental.vp.strided.load", "p i B i -> V"), Form::PredicatedStrided),
    ];
    for (intrinsic, form) in loads {
        intrinsic.define(ops, move |call| Load::prepare(call, form), Load::run);
    }
    #[rustfmt::skip]
    let stores = [
        (with_op("llvm.masked.store", "V p B -> | V p # B ->"), Form::Masked),
        (with_op("llvm.masked.scatter", "V P B -> | V P # B ->"), Form::MaskedListed),
        (with_op("llvm.vp.store", "V p B i ->"), Form::Predicated),
        (call_only("llvm.vp.scatter", "V P B i ->"), Form::PredicatedListed),
        (with_op("llvm.experimental.vp.strided.store", "V p i B i ->"), Form::PredicatedStrided),
    ];
    for (intrinsic, form) in stores {
        intrinsic.define(ops, move |call| Store::prepare(call, form), Store::run);
    }
    with_op("llvm.masked.expandload", "p B V -> V").define(
        ops,
        |call| Load::prepare(call, Form::Compressed),
        Load::expand,
    );
    with_op("llvm.masked.compressstore", "V p B ->").define(
        ops,
        |call| Store::prepare(call, Form::Compressed),
        Store::compress,
    );
    call_only("llvm.vp.load.ff", "p B i -> V l").define(ops, prepare_first_fault, load_until_fault);
    for (name, op) in [
        ("add", BinaryOp::Add),
        ("uadd.sat", BinaryOp::UAddSat),
        ("umax", BinaryOp::UMax),
        ("umin", BinaryOp::UMin),
    ] {
        let name = format!("llvm.experimental.vector.histogram.{name}");
        call_only(name, "P i M ->").define(
            ops,
            move |call| Histogram::prepare(call, op),
            Histogram::run,
        );
    }
}

/// The arguments by which a load, and the matching store, say where to access which lanes.
#[derive(Clone, Copy)]
enum Form {
    /// A pointer to a vector, and a mask.
    Masked,
    /// A vector of pointers, and a mask.
    MaskedListed,
    /// A pointer to an array that has only the enabled lanes, and a mask.
    Compressed,
    /// A pointer to a vector, a mask and an explicit vector length.
    Predicated,
    /// A vector of pointers, a mask and an explicit vector length.
    PredicatedListed,
    /// A pointer, a stride, a mask and an explicit vector length.
    PredicatedStrided,
}

/// The lanes that a load or a store accesses, and their places.
struct Access {
    placement: Placement,
    mask: MaskArguments,
}

impl Access {
    /// With no `align` attribute, a vector-predicated access promises the alignment of its type.
    fn take(call: &mut Call<'_>, form: Form, vector: &Type) -> Result<Self> {
        let placement = match form {
            Form::Masked => {
                let pointer = call.argument()?;
                let align = take_alignment(call, vector)?;
                Placement::packed(call, pointer, vector, align)?
            }
            Form::MaskedListed => {
                let pointers = call.argument()?;
                let align = take_alignment(call, vector)?;
                Placement::listed(call, pointers, vector, align)
            }
            Form::Compressed => {
                let pointer = call.argument()?;
                Placement::array(call, pointer, vector)?
            }
            Form::Predicated => {
                let pointer = call.argument()?;
                Placement::packed(call, pointer, vector, natural_alignment(call, vector)?)?
            }
            Form::PredicatedListed => {
                let pointers = call.argument()?;
                let align = natural_alignment(call, vector.lane())?;
                Placement::listed(call, pointers, vector, align)
            }
            Form::PredicatedStrided => Placement::take_strided(call, vector)?,
        };
        let mask = match form {
            Form::Masked | Form::MaskedListed | Form::Compressed => MaskArguments::plain(call)?,
            _ => MaskArguments::predicated(call)?,
        };
        Ok(Self { placement, mask })
    }

    fn read(&self, cx: &OpContext<'_>) -> Result<(Places<'_>, Mask)> {
        Ok((self.placement.read(cx)?, self.mask.read(cx)?))
    }
}

/// Up to LLVM 21 a call passes the alignment between the pointer and the mask, where 0 stands for
/// that of a lane. Later, only an attribute promises more than 1.
fn take_alignment(call: &mut Call<'_>, vector: &Type) -> Result<u64> {
    let is_mask_next = call.next_type()?.element().is_some();
    if is_mask_next {
        return Ok(1);
    }
    match call.immediate("alignment")? {
        0 => natural_alignment(call, vector.lane()),
        align if align.is_power_of_two() => Ok(align),
        align => Err(Stop::invalid(format!(
            "the alignment {align} is not a power of 2"
        ))),
    }
}

struct Load {
    access: Access,
    /// The values of the disabled lanes. Without it they are poison.
    pass_through: Option<Operand>,
}

impl Load {
    fn prepare(call: &mut Call<'_>, form: Form) -> Result<Self> {
        let vector = call.result_type()?;
        Ok(Self {
            access: Access::take(call, form, vector)?,
            pass_through: call.optional_argument(),
        })
    }

    fn disabled_lanes(&self, cx: &OpContext<'_>) -> Result<Value> {
        match self.pass_through {
            Some(pass_through) => cx.read(pass_through),
            None => disabled(cx, &self.access.placement.vector),
        }
    }

    /// LangRef, `llvm.masked.load`: each enabled lane comes from memory, and each other lane from
    /// the pass-through vector.
    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (places, mask) = self.access.read(cx)?;
        Flow::result(self.load(cx, &places, &mask)?)
    }

    fn load(&self, cx: &mut OpContext<'_>, places: &Places<'_>, mask: &Mask) -> Result<Value> {
        if let Some(whole) = places.whole_vector(mask) {
            let vector = &self.access.placement.vector;
            return cx.load(whole.start, vector, Some(whole.align));
        }
        let otherwise = self.disabled_lanes(cx)?;
        let otherwise = otherwise.tensor()?;
        let lane = |lane| mask.guard(lane, otherwise.get(lane), || places.load(cx, lane));
        Ok(Tensor::from_fn(otherwise.shape(), lane)?.into())
    }

    /// LangRef, `llvm.masked.expandload`: consecutive elements of memory go to the enabled lanes.
    fn expand(&self, cx: &mut OpContext<'_>) -> Step {
        let (places, mask) = self.access.read(cx)?;
        let mut result = self.disabled_lanes(cx)?;
        for (position, lane) in mask.defined_lanes()?.into_iter().enumerate() {
            let element = places.load(cx, position)?;
            result.tensor_mut()?.set(lane, element)?;
        }
        Flow::result(result)
    }
}

fn prepare_first_fault(call: &mut Call<'_>) -> Result<Load> {
    let [vector, _] = result_pair(call)?;
    Ok(Load {
        access: Access::take(call, Form::Predicated, vector)?,
        pass_through: None,
    })
}

/// LangRef, `llvm.vp.load.ff`: only the first lane must be readable. The plain choice reads all
/// that are, up to the first that is not; LangRef allows stopping earlier for any reason.
fn load_until_fault(plan: &Load, cx: &mut OpContext<'_>) -> Step {
    let (places, mask) = plan.access.read(cx)?;
    let lane_size = layout_of(plan.access.placement.vector.lane(), cx.layout())?.size;
    let faults = |&lane: &usize| {
        let probed = places
            .address(lane)
            .and_then(|address| cx.memory.probe(address, lane_size, 1, Action::Read));
        mask.may_enable(lane) && probed.is_err()
    };
    let readable = (1..mask.length).find(faults).unwrap_or(mask.length);
    let left_out = cx.env.chooser.choose(Choice::Unspecified, readable as u64);
    let length = readable - left_out as usize;
    let loaded = plan.load(cx, &places, &mask.cut(length))?;
    give_struct([loaded, Number::from_u64(32, length as u64).into()])
}

struct Store {
    vector: Operand,
    access: Access,
}

impl Store {
    fn prepare(call: &mut Call<'_>, form: Form) -> Result<Self> {
        let vector = call.argument()?;
        let ty = call.type_of(vector);
        let access = Access::take(call, form, ty)?;
        Ok(Self { vector, access })
    }

    /// LangRef, `llvm.masked.scatter`: the enabled lanes are stored from the lowest up, so the last
    /// of several at one address stays.
    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (places, mask) = self.access.read(cx)?;
        let vector = cx.read(self.vector)?;
        if let Some(whole) = places.whole_vector(&mask) {
            let ty = &self.access.placement.vector;
            cx.store(whole.start, &vector, ty, Some(whole.align))?;
            return Flow::done();
        }
        for lane in 0..mask.length {
            store_lane(cx, &places, &mask, lane, &vector.tensor()?.get(lane))?;
        }
        Flow::done()
    }

    /// LangRef, `llvm.masked.compressstore`: the enabled lanes go to consecutive elements of
    /// memory.
    fn compress(&self, cx: &mut OpContext<'_>) -> Step {
        let (places, mask) = self.access.read(cx)?;
        let vector = cx.read(self.vector)?;
        for (position, lane) in mask.defined_lanes()?.into_iter().enumerate() {
            places.store(cx, position, &vector.tensor()?.get(lane))?;
        }
        Flow::done()
    }
}

/// LangRef describes `llvm.masked.store` as a load, a `select` and a store, which says what a
/// poison or undef bit does.
fn store_lane(
    cx: &mut OpContext<'_>,
    places: &Places<'_>,
    mask: &Mask,
    lane: usize,
    value: &Value,
) -> Result<()> {
    match mask.enables(lane) {
        Some(true) => places.store(cx, lane, value),
        Some(false) => Ok(()),
        None => {
            let old = places.load(cx, lane)?;
            let merged = select(&mask.bit(lane), value, &old)?;
            places.store(cx, lane, &merged)
        }
    }
}

/// LangRef, `llvm.experimental.vector.histogram.*`: updates the bucket that each enabled lane
/// points to, as often as lanes point to it.
struct Histogram {
    buckets: Access,
    change: Operand,
    op: BinaryOp,
}

impl Histogram {
    fn prepare(call: &mut Call<'_>, op: BinaryOp) -> Result<Self> {
        let [pointers, change] = call.arguments()?;
        let buckets = Access {
            placement: Placement::listed(call, pointers, call.type_of(change), 1),
            mask: MaskArguments::plain(call)?,
        };
        Ok(Self {
            buckets,
            change,
            op,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (places, mask) = self.buckets.read(cx)?;
        let change = cx.read(self.change)?;
        let change = change.number()?;
        for lane in (0..mask.length).filter(|&lane| mask.may_enable(lane)) {
            let old = places.load(cx, lane)?;
            let new = int::binary(self.op, Flags::NONE, old.number()?, change, &mut cx.env)?;
            store_lane(cx, &places, &mask, lane, &new.into())?;
        }
        Flow::done()
    }
}
